//! Values as people read them. Templates pass some arguments by reference, so these take either.

use std::borrow::Borrow;
use std::fmt::Display;

use bytesize::ByteSize;

/// Spells out the characters that cannot be seen, or that would reorder the text around them.
pub(crate) fn visible(text: impl AsRef<str>) -> String {
    let mut shown = String::new();
    for character in text.as_ref().chars() {
        let is_unseen = matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
        );
        if is_unseen || character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// One of the API's messages or hints, with a capital and a full stop.
pub(crate) fn sentence(text: impl AsRef<str>) -> String {
    let mut text = visible(text);
    // A setting or a file keeps its spelling.
    if !text.split(' ').next().is_some_and(|word| word.contains(['.', '/'])) {
        text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    if text.ends_with(['.', '?']) { text } else { text + "." }
}

/// A whole number, with its thousands marked.
pub(crate) fn number(number: impl Display) -> String {
    let mut text = number.to_string();
    let sign = usize::from(text.starts_with('-'));
    for at in (sign + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}

pub(crate) fn counted(count: impl Display, noun: &str) -> String {
    daybook_admin::words::counted(number(count), noun)
}

pub(crate) fn bytes(bytes: impl Borrow<u64>) -> String {
    ByteSize(*bytes.borrow()).to_string()
}

/// In its two largest units.
pub(crate) fn span(seconds: impl Borrow<u64>) -> String {
    let seconds = *seconds.borrow();
    let (large, large_unit, small, small_unit) = match seconds {
        0..60 => return format!("{seconds}s"),
        60..3600 => (seconds / 60, 'm', seconds % 60, 's'),
        3600..86_400 => (seconds / 3600, 'h', seconds / 60 % 60, 'm'),
        _ => (seconds / 86_400, 'd', seconds / 3600 % 24, 'h'),
    };
    if small == 0 { format!("{large}{large_unit}") } else { format!("{large}{large_unit} {small}{small_unit}") }
}
