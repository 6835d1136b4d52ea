//! The keys of one part of Daybook, and its answers to the keys that only Kafka or BookKeeper has.

use crate::broker::OF_A_LISTENER;
use crate::error::Problem;
use crate::key::Key;

/// How alike, from 0 to 1, a known key must be to an unknown one to be suggested.
const MIN_LIKENESS: f64 = 0.6;
/// No key comes near this length, so a longer one is cut short rather than compared or repeated whole.
const MAX_KEY_BYTES: usize = 120;

pub struct Table {
    pub keys: &'static [Key],
    /// Consulted in order, for a name that is not among the keys.
    pub foreign: &'static [Foreign],
}

/// Keys that the system we replace has and we do not. In a name, `*` stands for any text.
pub struct Foreign {
    pub names: &'static [&'static str],
    /// Why not, and what takes their place.
    pub reason: &'static str,
    /// Whether going on without them gives up nothing that their author counts on. If not, they are refused.
    pub harmless: bool,
}

pub(crate) enum Found {
    Key(&'static Key),
    Foreign(&'static Foreign),
    Nothing,
}

/// How a name is matched.
#[derive(Clone, Copy)]
pub(crate) enum Spelling {
    Exact,
    /// Without case or punctuation, since the name of an environment variable keeps neither.
    Loose,
}

impl Spelling {
    pub(crate) fn of(self, name: &str) -> String {
        match self {
            Self::Exact => name.to_owned(),
            Self::Loose => bare(name),
        }
    }
}

impl Table {
    /// The key of this name. Every other name is refused, harmless or not.
    pub fn key(&'static self, name: &str) -> Result<&'static Key, Problem> {
        match find(&[self], name, Spelling::Exact) {
            Found::Key(key) => Ok(key),
            Found::Foreign(foreign) => Err(foreign.refusal(name)),
            Found::Nothing => Err(unknown(&[self], name)),
        }
    }
}

impl Foreign {
    pub(crate) const fn harmless(names: &'static [&'static str], reason: &'static str) -> Self {
        Self { names, reason, harmless: true }
    }

    pub(crate) const fn refused(names: &'static [&'static str], reason: &'static str) -> Self {
        Self { names, reason, harmless: false }
    }

    pub(crate) fn refusal(&self, name: &str) -> Problem {
        Problem::Unsupported { key: cut_short(name).into(), reason: self.reason }
    }
}

pub(crate) fn find(tables: &[&'static Table], name: &str, spelling: Spelling) -> Found {
    let name = spelling.of(cut_short(name));
    let matches = |pattern: &&str| fits(&name, &pattern.split('*').map(|piece| spelling.of(piece)).collect::<Vec<_>>());
    let key = tables.iter().flat_map(|table| table.keys).find(|key| matches(&key.name));
    let foreign = || tables.iter().flat_map(|table| table.foreign).find(|foreign| foreign.names.iter().any(matches));
    key.map(Found::Key).or_else(|| foreign().map(Found::Foreign)).unwrap_or(Found::Nothing)
}

/// Reads `listener.name.LISTENER.KEY`, if one listener may have that key for itself.
pub(crate) fn find_of_listener(
    tables: &[&'static Table],
    name: &str,
    spelling: Spelling,
) -> Option<(String, &'static Key)> {
    let name = spelling.of(cut_short(name));
    let rest = name.strip_prefix(&spelling.of("listener.name."))?;
    let mut keys = tables.iter().flat_map(|table| table.keys).filter(|key| OF_A_LISTENER.contains(&key.name));
    keys.find_map(|key| Some((rest.strip_suffix(&spelling.of(&format!(".{}", key.name)))?.to_lowercase(), key)))
}

/// Whether `name` is made of `pieces`, with any text between them.
fn fits(name: &str, pieces: &[String]) -> bool {
    let [first, middle @ .., last] = pieces else { return name == pieces[0] };
    let inner = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner.and_then(|inner| middle.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

pub(crate) fn unknown(tables: &[&'static Table], name: &str) -> Problem {
    let name = cut_short(name);
    let wanted = bare(name);
    let closest = (tables.iter().flat_map(|table| table.keys))
        .map(|key| (strsim::normalized_damerau_levenshtein(&wanted, &bare(key.name)), key.name))
        .filter(|&(likeness, _)| likeness >= MIN_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    Problem::Unknown { key: name.into(), closest: closest.map(|(_, name)| name) }
}

fn cut_short(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_KEY_BYTES)]
}

fn bare(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}
