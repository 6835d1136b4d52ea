//! One key: its name, the values that it takes, and how text becomes one of them.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;

use crate::error::Problem;

/// No value is longer. It is what a string in Kafka's protocol can hold.
pub(crate) const MAX_VALUE_BYTES: usize = i16::MAX as usize;

/// The largest numbers of Java's types, which bound Kafka's and BookKeeper's keys.
pub(crate) const SHORT: i64 = i16::MAX as i64;
pub(crate) const INT: i64 = i32::MAX as i64;
pub(crate) const LONG: i64 = i64::MAX;
pub(crate) const MS: Unit = Unit::MILLISECONDS;

#[derive(Clone, Debug)]
pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    /// As a person would write it.
    pub default: Option<&'static str>,
    /// One line.
    pub doc: &'static str,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Bool,
    /// A whole number of the unit.
    Number(Unit, RangeInclusive<i64>),
    /// One of these words, in any case.
    Choice(&'static [&'static str]),
    /// Any of these words, or none, with commas between them.
    Choices(&'static [&'static str]),
    /// A number from 0 to 1.
    Fraction,
    /// A list of `PARTITION:BROKER`, or `*` for all.
    Replicas,
    /// Text that its owner makes sense of.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Bytes,
    /// What a bare number counts: milliseconds, seconds, minutes or hours.
    Time(Duration),
}

/// It is shown as Kafka's protocol shows it: plain, with no unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Bool(bool),
    Number(i64),
    Text(String),
}

impl Unit {
    pub const MILLISECONDS: Self = Self::Time(Duration::from_millis(1));
    pub(crate) const SECONDS: Self = Self::Time(Duration::from_secs(1));
    pub(crate) const MINUTES: Self = Self::Time(Duration::from_secs(60));
    pub(crate) const HOURS: Self = Self::Time(Duration::from_secs(3600));

    fn parse(self, text: &str) -> Option<i64> {
        if let Ok(number) = text.parse() {
            return Some(number);
        }
        match self {
            Self::Count => None,
            // Without the check, the parser would take "1.024" for one byte.
            Self::Bytes if !text.ends_with(char::is_alphabetic) => None,
            Self::Bytes => text.parse::<ByteSize>().ok()?.as_u64().try_into().ok(),
            Self::Time(step) => {
                let (time, step) = (humantime::parse_duration(text).ok()?.as_nanos(), step.as_nanos());
                (time / step).try_into().ok().filter(|_| time % step == 0)
            }
        }
    }
}

impl Key {
    pub const fn new(name: &'static str, kind: Kind, default: &'static str, doc: &'static str) -> Self {
        Self { name, kind, default: Some(default), doc }
    }

    /// A key that has no value unless it is given one.
    pub const fn optional(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self { name, kind, default: None, doc }
    }

    pub fn parse(&self, text: &str) -> Result<Value, Problem> {
        let text = text.trim();
        // Values are shown and logged, and this may be a private key.
        if text.contains("-----BEGIN") {
            return Err(self.invalid("-----BEGIN...", "expected the path of a PEM file, not its contents"));
        }
        if text.len() > MAX_VALUE_BYTES {
            let start = format!("{}...", &text[..text.floor_char_boundary(40)]);
            return Err(self.invalid(start, format!("a value has at most {MAX_VALUE_BYTES} bytes")));
        }
        // Either would make a path or a name that its author did not mean.
        if text.starts_with(['"', '\'']) {
            return Err(self.invalid(text, "a value takes no quotes"));
        }
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.invalid(text, "it is not UTF-8. Save it in that encoding"));
        }
        let value = match &self.kind {
            Kind::Bool => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
            Kind::Number(unit, range) => unit.parse(text).filter(|number| range.contains(number)).map(Value::Number),
            Kind::Choice(words) => choose(words, text).map(|word| Value::Text(word.into())),
            Kind::Choices(words) => list(text, |item| choose(words, item)),
            Kind::Fraction => {
                let share = text.parse::<f64>().ok().filter(|share| (0.0..=1.0).contains(share));
                share.map(|share| Value::Text(format!("{share:?}")))
            }
            Kind::Replicas if text == "*" => Some(Value::Text(text.into())),
            Kind::Replicas => list(text, |item| {
                let (partition, broker) = item.split_once(':')?;
                (partition.parse::<u32>().is_ok() && broker.parse::<u32>().is_ok()).then_some(item)
            }),
            Kind::Text => Some(Value::Text(text.into())),
        };
        value.ok_or_else(|| self.invalid(text, format!("expected {}", self.kind)))
    }

    pub(crate) fn default_value(&self) -> Option<Value> {
        self.default.map(|text| self.parse(text).expect("a key takes its own default"))
    }

    pub fn invalid(&self, value: impl ToString, reason: impl Into<String>) -> Problem {
        Problem::Invalid { key: self.name, value: value.to_string(), reason: reason.into() }
    }
}

/// The items of a comma-separated list.
pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn list<'a>(text: &'a str, check: impl Fn(&'a str) -> Option<&'a str>) -> Option<Value> {
    Some(Value::Text(items(text).map(check).collect::<Option<Vec<_>>>()?.join(",")))
}

fn choose(words: &[&'static str], text: &str) -> Option<&'static str> {
    words.iter().copied().find(|word| word.eq_ignore_ascii_case(text))
}

/// What a key of this kind takes, in words.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, range) = match self {
            Self::Bool => return f.write_str("true or false"),
            Self::Choice([only]) => return write!(f, "{only}, the only one that is supported"),
            Self::Choice(words) => return write!(f, "one of {}", words.join(", ")),
            Self::Choices(words) => return write!(f, "a list of any of {}", words.join(", ")),
            Self::Fraction => return f.write_str("a number from 0 to 1"),
            Self::Replicas => return f.write_str("a list of PARTITION:BROKER, or *"),
            Self::Text => return f.write_str("text"),
            Self::Number(unit, range) => (*unit, range),
        };
        let (of, example) = match unit {
            Unit::Count => ("", ""),
            Unit::Bytes => (" of bytes", ", or a size such as 16MiB"),
            Unit::HOURS => (" of hours", ", or a time such as 7d"),
            Unit::SECONDS => (" of seconds", ", or a time such as 7d"),
            Unit::MINUTES => (" of minutes", ", or a time such as 7d"),
            Unit::Time(_) => (" of milliseconds", ", or a time such as 30s or 7d"),
        };
        match (range.start(), range.end()) {
            (min, &i64::MAX) => write!(f, "a whole number{of} from {min} up{example}"),
            (min, max) => write!(f, "a whole number{of} from {min} to {max}{example}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}
