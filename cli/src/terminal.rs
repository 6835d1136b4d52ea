//! How every verb talks to a person: its output, and the question before something that cannot be undone.
//!
//! Text leaves as lines, each of which is made plain here. So no name, path or message can steer the terminal.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use clap::{Args, ValueEnum};
use serde::Serialize;

use crate::failure::Failure;

const MAX_REPLY_BYTES: u64 = 64;

#[derive(Args)]
pub(crate) struct OutputFlags {
    /// The form of the output. Only JSON is stable
    #[arg(short, long, value_name = "FORMAT", default_value = "text", global = true, display_order = 100)]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub(crate) struct ConfirmFlags {
    /// Go ahead without asking
    #[arg(long)]
    yes: bool,
}

impl OutputFlags {
    /// Prints the result on stdout: `value` as JSON, or else `lines`.
    pub(crate) fn show(&self, value: &impl Serialize, lines: &[String]) -> Result<(), Failure> {
        let text = match self.output {
            Format::Text => joined(lines),
            Format::Json => json_safe(&serde_json::to_string_pretty(value).map_err(Failure::failed)?) + "\n",
        };
        match print(text.as_bytes()) {
            // The verb may yet fail, and its exit code must say so.
            Err(Failure::PipeClosed) => Ok(()),
            outcome => outcome,
        }
    }

    pub(crate) fn is_json(&self) -> bool {
        matches!(self.output, Format::Json)
    }
}

impl ConfirmFlags {
    /// Shows `effect` on stderr. Then, without `--yes`, it asks `question`, or fails if there is nobody to ask.
    pub(crate) fn confirm(&self, effect: &[String], question: &str) -> Result<(), Failure> {
        tell(effect);
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Failure::Usage("nothing was changed, since there is no terminal to ask. Add --yes".into()));
        }
        let _ = write!(io::stderr(), "{} [y/N] ", plain(question));
        let mut reply = String::new();
        io::stdin().lock().take(MAX_REPLY_BYTES).read_line(&mut reply).map_err(Failure::failed)?;
        match reply.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::failed("nothing was changed")),
        }
    }
}

/// Writes to stdout at once, and makes nothing plain.
pub(crate) fn print(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::PipeClosed,
        _ => Failure::Failed(format!("cannot write the output: {error}")),
    })
}

/// For what is not the result, such as progress. Nobody need be reading.
pub(crate) fn tell(lines: &[String]) {
    let _ = io::stderr().write_all(joined(lines).as_bytes());
}

fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| plain(line) + "\n").collect()
}

/// Spells out every character that is not printable.
pub(crate) fn plain(text: &str) -> String {
    let mut plain = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => plain.push(character),
            _ => plain.extend(character.escape_debug()),
        }
    }
    plain
}

/// The same JSON, with escapes for what it may hold bare and a terminal would act on, such as U+009B.
pub(crate) fn json_safe(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if character <= '~' || character.escape_debug().len() == 1 {
            safe.push(character);
        } else {
            safe.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    safe
}

/// Lines in which the columns are aligned.
pub(crate) fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows = rows.into_iter().map(|row| row.map(|cell| plain(&cell)));
    let rows: Vec<_> = std::iter::once(heading.map(String::from)).chain(rows).collect();
    let widths: [_; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let padded = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
    rows.iter().map(|row| row.iter().zip(widths).map(padded).collect::<String>().trim_end().into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_the_terminal_or_forge_a_line() {
        let lines = ["\u{1b}[2J\u{9b}a\r\nb\u{202e}".into(), r#"Zürich's "C:\""#.into()];
        assert_eq!(joined(&lines), "\\u{1b}[2J\\u{9b}a\\r\\nb\\u{202e}\nZürich's \"C:\\\"\n");
    }

    #[test]
    fn json_cannot_either_and_keeps_its_value() {
        let name = "é\u{1b}\u{7f}\u{9b}\u{202e}\u{e0001}";
        let json = json_safe(&serde_json::to_string(name).unwrap());
        assert_eq!(json, r#""é\u001b\u007f\u009b\u202e\udb40\udc01""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), name);
    }

    #[test]
    fn columns_are_aligned_as_they_will_be_shown() {
        let rows = [["\t".into(), "1".into()], ["éééé".into(), String::new()]];
        assert_eq!(table(["A", "B"], rows), ["A     B", "\\t    1", "éééé"]);
    }
}
