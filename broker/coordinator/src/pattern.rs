//! A client's pattern: RE2's syntax, matched against the whole of a name, in time linear in the name.
//!
//! The `regex` crate speaks a close dialect. Where the two read the same text differently, the text is respelled.

use regex::{Regex, RegexBuilder};

/// Room for a long list of names joined by `|`.
const MAX_PATTERN_BYTES: usize = 32 << 10;
/// A short pattern can stand for a huge program, by repeating repetitions.
const MAX_COMPILED_BYTES: usize = 8 << 20;

pub struct Pattern(Regex);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("it is longer than {MAX_PATTERN_BYTES} bytes")]
    TooLong,
    #[error("it takes more than {MAX_COMPILED_BYTES} bytes to compile: repeat less")]
    TooComplex,
    #[error("{0}")]
    Syntax(String),
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(PatternError::TooLong);
        }
        let whole = format!(r"\A(?:{})\z", respell(text).map_err(|cause| PatternError::Syntax(cause.into()))?);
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

fn respell(mut rest: &str) -> Result<String, &'static str> {
    let mut respelled = String::new();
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
            "[" => respell_class(&mut rest, &mut respelled)?,
            "{" => respelled += r"\{",
            "(" => {
                open_groups += 1;
                respelled += "(";
            }
            // Left alone, this one would close the group that anchors the pattern.
            ")" => {
                open_groups = open_groups.checked_sub(1).ok_or("a group is closed that was never opened")?;
                respelled += ")";
            }
            item => respelled += ascii_class(item).unwrap_or(item),
        }
    }
    Ok(respelled)
}

/// In RE2 classes do not nest and have no operators, and a dash that makes no range stands for itself.
fn respell_class(rest: &mut &str, respelled: &mut String) -> Result<(), &'static str> {
    let literal =
        |item: &str| if item.len() == 1 { regex::escape(item) } else { ascii_class(item).unwrap_or(item).into() };
    respelled.push('[');
    if rest.starts_with('^') {
        *respelled += take(rest, 1);
    }
    loop {
        if rest.is_empty() {
            return Err("a class is never closed");
        }
        if let Some(length) = enclosed(rest, "[:", ":]", |c| c.is_ascii_alphabetic() || c == '^') {
            *respelled += take(rest, length);
        } else {
            let item = take_item(rest);
            *respelled += &literal(item);
            let is_class = item.strip_prefix('\\').is_some_and(|it| it.starts_with(|c| "dDsSwWpP".contains(c)));
            if !is_class && rest.len() > 1 && rest.starts_with('-') && !rest.starts_with("-]") {
                *respelled += take(rest, 1);
                *respelled += &literal(take_item(rest));
            }
        }
        if rest.starts_with(']') {
            *respelled += take(rest, 1);
            return Ok(());
        }
    }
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
