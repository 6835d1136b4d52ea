//! Records as they are printed: whole and harmless for a person, and exact for a program.

use std::io::{self, IsTerminal};

use daybook_admin::{Data, Record, rfc3339};

use crate::client::words::counted;
use crate::terminal::{json_safe, plain};

const BYTES_IN_A_ROW: usize = 16;
/// Enough to tell what a binary value is. A pipe gets all of it.
const MAX_BYTES_SHOWN: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Style {
    Values,
    Json,
    TerminalText,
    TerminalJson,
}

impl Style {
    pub(super) fn of_stdout(is_json: bool) -> Self {
        match (io::stdout().is_terminal(), is_json) {
            (false, false) => Self::Values,
            (false, true) => Self::Json,
            (true, false) => Self::TerminalText,
            (true, true) => Self::TerminalJson,
        }
    }

    pub(super) fn render(self, records: &[Record]) -> Vec<u8> {
        let json = |record| serde_json::to_string(record).expect("a record is plain data");
        let mut output = Vec::new();
        for record in records {
            match self {
                Self::Values => output.extend(record.value.iter().flat_map(|value| &value.0)),
                Self::Json => output.extend(json(record).bytes()),
                Self::TerminalText => output.extend(described(record).bytes()),
                Self::TerminalJson => output.extend(json_safe(&json(record)).bytes()),
            }
            output.push(b'\n');
        }
        output
    }
}

/// Only the first line starts at the margin, so no value can pass for another record.
fn described(record: &Record) -> String {
    let time = rfc3339(record.timestamp).unwrap_or_else(|| format!("timestamp {}", record.timestamp));
    let mut heading = format!("partition {}  offset {}  {time}", record.partition, record.offset);
    if let Some(key) = &record.key {
        heading += &format!("  key {}", quoted(key));
    }
    for header in &record.headers {
        heading += &format!("  {}={}", quoted(&header.key), header.value.as_ref().map_or("null".into(), quoted));
    }
    let body = match record.value.as_ref().map(|value| (&value.0, readable(value))) {
        None => return heading + "  null value",
        Some((_, Some(""))) => return heading + "  empty value",
        Some((_, Some(text))) => text.lines().map(plain).collect(),
        Some((bytes, None)) => dump(bytes),
    };
    format!("{heading}\n  {}", body.join("\n  "))
}

/// Binary formats are often valid UTF-8 by chance, but seldom without a zero.
fn readable(data: &Data) -> Option<&str> {
    str::from_utf8(&data.0).ok().filter(|text| !text.contains('\0'))
}

fn quoted(data: &Data) -> String {
    match readable(data) {
        Some(text) => format!("{text:?}"),
        None => format!("\"{}\"", data.0.escape_ascii()),
    }
}

fn dump(bytes: &[u8]) -> Vec<String> {
    let (shown, rest) = bytes.split_at(bytes.len().min(MAX_BYTES_SHOWN));
    let row = |row: &[u8]| {
        let hex: String = row.iter().map(|byte| format!("{byte:02x} ")).collect();
        let text: String =
            row.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte.into() } else { '.' }).collect();
        format!("{hex:width$} {text}", width = 3 * BYTES_IN_A_ROW)
    };
    let more = (!rest.is_empty()).then(|| format!("and {}, which a pipe gets too", counted(rest.len(), "more byte")));
    shown.chunks(BYTES_IN_A_ROW).map(row).chain(more).collect()
}

#[cfg(test)]
mod tests {
    use daybook_admin::Header;

    use super::*;

    fn record(value: Option<&[u8]>) -> Record {
        let value = value.map(|bytes| Data(bytes.into()));
        Record { partition: 2, offset: 41, timestamp: 1500, key: None, value, headers: Vec::new() }
    }

    fn shown(style: Style, record: Record) -> String {
        String::from_utf8(style.render(&[record])).unwrap()
    }

    #[test]
    fn no_part_of_a_record_can_steer_a_terminal_or_forge_another() {
        let hostile = "\u{1b}[2J\u{9b}\u{202e}\rx\npartition 0";
        let headers = vec![Header { key: hostile.into(), value: Some(Data(b"\xff\x1b\n".into())) }];
        let record = Record { key: Some(hostile.into()), headers, ..record(Some(hostile.as_bytes())) };
        for style in [Style::TerminalText, Style::TerminalJson] {
            let shown = shown(style, record.clone());
            assert!(shown.chars().all(|it| matches!(it, ' '..='~' | '\n')), "{shown:?}");
            assert!(shown.lines().skip(1).all(|line| line.starts_with("  ")), "{shown:?}");
        }
    }

    #[test]
    fn a_person_can_tell_null_from_empty_from_binary() {
        let heading = "partition 2  offset 41  1970-01-01T00:00:01.500Z";
        let text = |value| shown(Style::TerminalText, record(value)).strip_prefix(heading).unwrap().to_owned();
        assert_eq!(text(None), "  null value\n");
        assert_eq!(text(Some(b"")), "  empty value\n");
        assert_eq!(text(Some("né\nnull".as_bytes())), "\n  né\n  null\n");
        assert_eq!(text(Some(b"\0\x1bid")), format!("\n  {:49}..id\n", "00 1b 69 64"));
        assert!(text(Some(&[0xff; 300])).ends_with("\n  and 44 more bytes, which a pipe gets too\n"));
    }
}
