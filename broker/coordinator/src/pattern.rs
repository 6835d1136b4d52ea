//! A client's pattern: RE2's syntax, matched against the whole of a name, in time linear in the name.
//!
//! The `regex` crate speaks a close dialect. Where the two read the same text differently, the text is respelled.

use regex::{Regex, RegexBuilder};

/// Room for a long list of names joined by `|`.
const MAX_PATTERN_BYTES: usize = 32 << 10;
/// A short pattern can stand for a huge program, by repeating repetitions.
const MAX_COMPILED_BYTES: usize = 8 << 20;
/// Ignoring case in a class that spans Unicode takes milliseconds, before there is a program whose size could stop it.
const MAX_WIDE_ITEMS: usize = 32;

pub struct Pattern(Regex);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("it is longer than {MAX_PATTERN_BYTES} bytes")]
    TooLong,
    #[error("it takes more than {MAX_COMPILED_BYTES} bytes to compile: repeat less")]
    TooComplex,
    #[error("its classes reach beyond ASCII more than {MAX_WIDE_ITEMS} times: list the characters that are wanted")]
    TooWide,
    #[error("{0}")]
    Syntax(String),
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(PatternError::TooLong);
        }
        let (respelled, wide_items) = respell(text).map_err(|cause| PatternError::Syntax(cause.into()))?;
        if wide_items > MAX_WIDE_ITEMS {
            return Err(PatternError::TooWide);
        }
        let whole = format!(r"\A(?:{respelled})\z");
        let built = RegexBuilder::new(&whole).octal(true).size_limit(MAX_COMPILED_BYTES).build();
        built.map(Self).map_err(|error| match error {
            // The cause is the last line. Those before it draw the respelled text, which the client never sent.
            regex::Error::Syntax(report) => {
                PatternError::Syntax(report.lines().last().unwrap_or_default().trim_start_matches("error: ").into())
            }
            _ => PatternError::TooComplex,
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Also counts the classes, and items in classes, that may reach beyond ASCII.
fn respell(mut rest: &str) -> Result<(String, usize), &'static str> {
    let (mut respelled, mut wide_items) = (String::new(), 0);
    let (mut open_groups, mut follows_repetition) = (0_usize, false);
    while !rest.is_empty() {
        if let Some(repetition) = take_repetition(&mut rest) {
            if follows_repetition {
                return Err("a repetition is repeated");
            }
            respelled += repetition;
            follows_repetition = true;
            continue;
        }
        follows_repetition = false;
        match take_item(&mut rest) {
            r"\Q" => {
                let quoted;
                (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                respelled += &regex::escape(quoted);
            }
            "[" => wide_items += respell_class(&mut rest, &mut respelled)?,
            "{" => respelled += r"\{",
            // It would make spaces and comments of what is taken for items here.
            "(" if flags(rest).any(|flag| flag == 'x') => return Err("there is no flag x"),
            "(" => {
                open_groups += 1;
                respelled += "(";
            }
            // Left alone, this one would close the group that anchors the pattern.
            ")" => {
                open_groups = open_groups.checked_sub(1).ok_or("a group is closed that was never opened")?;
                respelled += ")";
            }
            item => {
                wide_items += usize::from(item.starts_with(r"\p") || item.starts_with(r"\P"));
                respelled += ascii_class(item).unwrap_or(item);
            }
        }
    }
    Ok((respelled, wide_items))
}

/// The flags of a group, given what follows its opening.
fn flags(group: &str) -> impl Iterator<Item = char> {
    group.strip_prefix('?').unwrap_or_default().chars().take_while(|&c| c.is_ascii_alphabetic() || c == '-')
}

/// In RE2 classes do not nest and have no operators, and a dash that makes no range stands for itself.
/// Returns how many of its items are wide.
fn respell_class(rest: &mut &str, respelled: &mut String) -> Result<usize, &'static str> {
    let mut wide_items = 0;
    let mut spell = |item: &str| {
        wide_items += usize::from(is_wide(item));
        if item.len() == 1 { regex::escape(item) } else { ascii_class(item).unwrap_or(item).into() }
    };
    respelled.push('[');
    if rest.starts_with('^') {
        *respelled += take(rest, 1);
    }
    loop {
        if rest.is_empty() {
            return Err("a class is never closed");
        }
        if let Some(length) = enclosed(rest, "[:", ":]", |c| c.is_ascii_alphabetic() || c == '^') {
            *respelled += &spell(take(rest, length));
        } else {
            let item = take_item(rest);
            *respelled += &spell(item);
            let is_class = item.strip_prefix('\\').is_some_and(|it| it.starts_with(|c| "dDsSwWpP".contains(c)));
            if !is_class && rest.len() > 1 && rest.starts_with('-') && !rest.starts_with("-]") {
                *respelled += take(rest, 1);
                *respelled += &spell(take_item(rest));
            }
        }
        if rest.starts_with(']') {
            *respelled += take(rest, 1);
            return Ok(wide_items);
        }
    }
}

/// Whether an item of a class may take it beyond ASCII.
fn is_wide(item: &str) -> bool {
    let openings = [r"\D", r"\S", r"\W", r"\p", r"\P", r"\x{", r"\u", r"\U", "[:^"];
    !item.is_ascii() || openings.iter().any(|opening| item.starts_with(opening))
}

/// In RE2 these are ASCII. With all of Unicode they would also be hundreds of times larger.
fn ascii_class(item: &str) -> Option<&'static str> {
    Some(match item {
        r"\d" => "[0-9]",
        r"\D" => "[^0-9]",
        r"\s" => r"[\t\n\f\r ]",
        r"\S" => r"[^\t\n\f\r ]",
        r"\w" => "[0-9A-Za-z_]",
        r"\W" => "[^0-9A-Za-z_]",
        _ => return None,
    })
}

/// Takes `*`, `+`, `?`, `{n}`, `{n,}` or `{n,m}`, with the `?` that makes it lazy. Any other brace is a literal.
fn take_repetition<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let length = if rest.starts_with(['*', '+', '?']) {
        1
    } else {
        let length = enclosed(rest, "{", "}", |c| c.is_ascii_digit() || c == ',')?;
        let counts = &rest[1..length - 1];
        (counts.starts_with(|c: char| c.is_ascii_digit()) && counts.matches(',').count() <= 1).then_some(length)?
    };
    Some(take(rest, length + usize::from(rest[length..].starts_with('?'))))
}

/// Takes one character, or one escape with its argument, such as `\.`, `\x2e` or `\p{Lu}`.
fn take_item<'a>(rest: &mut &'a str) -> &'a str {
    let is_argument = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let braced = [r"\p{", r"\P{", r"\x{"].into_iter().find_map(|open| enclosed(rest, open, "}", is_argument));
    let characters = match rest.as_bytes() {
        [b'\\', b'x', ..] => 4,
        [b'\\', b'p' | b'P', ..] => 3,
        [b'\\', ..] => 2,
        _ => 1,
    };
    take(rest, braced.unwrap_or_else(|| rest.chars().take(characters).map(char::len_utf8).sum()))
}

/// The length of the start of `text`, if that is `open`, characters that pass `inside`, and `close`.
fn enclosed(text: &str, open: &str, close: &str, inside: impl Fn(char) -> bool) -> Option<usize> {
    let after = text.strip_prefix(open)?.trim_start_matches(inside).strip_prefix(close)?;
    Some(text.len() - after.len())
}

fn take<'a>(rest: &mut &'a str, length: usize) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(length);
    taken
}
