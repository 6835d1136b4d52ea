//! A place in a partition, as a person writes it.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The first millisecond of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME_MS: u64 = 253_402_300_800_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Position {
    Start,
    End,
    Offset(i64),
    /// The first record stamped at or after this, in milliseconds since 1970.
    Time(i64),
    /// The same for so long ago, by the server's clock.
    Age(Duration),
}

/// A timestamp in UTC. `None` if it is before 1970 or after 9999.
pub fn rfc3339(milliseconds: i64) -> Option<String> {
    let since = u64::try_from(milliseconds).ok().filter(|&since| since < END_OF_TIME_MS)?;
    Some(humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(since)).to_string())
}

/// The library reads only UTC, so the zone is taken off here.
fn parse_time(text: &str) -> Option<i64> {
    let text = text.to_ascii_uppercase();
    let (local, minutes_ahead) = match text.strip_suffix('Z') {
        Some(local) => (local, 0),
        None => {
            let (local, zone) = text.split_at(text.rfind(['+', '-'])?);
            let two_digits = |digits: &str| digits.parse::<u8>().ok().filter(|_| digits.len() == 2).map(i64::from);
            let (hours, minutes) = zone[1..].split_once(':')?;
            let ahead = two_digits(hours).filter(|&it| it < 24)? * 60 + two_digits(minutes).filter(|&it| it < 60)?;
            (local, if zone.starts_with('-') { -ahead } else { ahead })
        }
    };
    let as_utc = humantime::parse_rfc3339(&format!("{}Z", local.replacen(' ', "T", 1))).ok()?;
    let milliseconds = as_utc.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64 - minutes_ahead * 60_000;
    Some(milliseconds.clamp(0, END_OF_TIME_MS as i64 - 1))
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let position = match text.trim() {
            "start" => Some(Self::Start),
            "end" => Some(Self::End),
            digits if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().ok().map(Self::Offset),
            other => parse_time(other).map(Self::Time).or_else(|| humantime::parse_duration(other).ok().map(Self::Age)),
        };
        position.ok_or_else(|| {
            "a position is start, end, an offset, a time such as 2026-05-01T09:30:00Z, or an age such as 15m".into()
        })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Start => f.write_str("start"),
            Self::End => f.write_str("end"),
            Self::Offset(offset) => write!(f, "{offset}"),
            Self::Time(time) => f.write_str(&rfc3339(time).unwrap_or_else(|| format!("{time} ms from 1970"))),
            Self::Age(age) => write!(f, "{}", humantime::format_duration(age)),
        }
    }
}

impl TryFrom<String> for Position {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Position> for String {
    fn from(position: Position) -> Self {
        position.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_survives_being_written() {
        let noon = Position::Time(43_200_000);
        let forms = [
            ("start", Position::Start),
            (" end\r\n", Position::End),
            ("0", Position::Offset(0)),
            ("1h 30m", Position::Age(Duration::from_secs(5400))),
            ("0s", Position::Age(Duration::ZERO)),
            ("1970-01-01T12:00:00Z", noon),
            ("1970-01-01 14:30:00+02:30", noon),
            ("1970-01-01t07:00:00.250-05:00", Position::Time(43_200_250)),
        ];
        for (text, position) in forms {
            assert_eq!(text.parse(), Ok(position), "{text:?}");
            assert_eq!(position.to_string().parse(), Ok(position));
        }
    }

    #[test]
    fn what_could_mean_two_things_or_nothing_is_refused() {
        let unzoned = "2026-05-01T09:30:00";
        for text in ["", "-1", "1.5", "9223372036854775808", "2026-05-01", unzoned, "2026-05-01T09:30:00+25:00", "é-é"]
        {
            assert!(text.parse::<Position>().is_err(), "{text:?}");
        }
    }
}
