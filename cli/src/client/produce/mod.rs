//! `daybook produce`: a record for each line of the input.
//!
//! - One request is under way at a time, with all that was read during the one before. So records keep their order, a
//!   slow line leaves at once, and fast ones leave together.
//! - A request is repeated only if it surely wrote nothing.
//! - A failure names a line. Every record before that line was written.

mod form;
mod input;
mod lines;
#[cfg(test)]
mod tests;
mod writer;

use std::io::{self, IsTerminal};

use clap::Args;
use daybook_admin::{Header, NewRecords, Server};
use serde::Serialize;

use self::form::Form;
use self::input::Input;
use self::writer::Writer;
use super::ClientFlags;
use super::words::counted;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::terminal::tell;

const EXAMPLES: &str = "Examples:
  echo hello | daybook produce orders
  daybook produce orders --key shop-7 --header source=import < orders.txt
  # Copy a topic, with its keys, headers, timestamps and binary data
  daybook consume orders -o json | daybook produce orders-copy --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ProduceFlags {
    /// The topic, which must exist
    topic: String,
    /// The key of every record. It decides their partition
    #[arg(long, value_name = "KEY", conflicts_with = "json")]
    key: Option<String>,
    /// A header of every record. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_header, conflicts_with = "json")]
    header: Vec<Header>,
    /// Each line is a whole record, as `consume -o json` prints it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: ClientFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    records: u64,
    blank_lines: u64,
}

/// Why not all of the input was written.
#[derive(Debug)]
enum Stop {
    /// Nothing from this line on was written.
    At { line: u64, reason: String },
    /// Any of these lines may have been written, and none after them was.
    Unsure { first: u64, last: u64, reason: String },
}

pub(crate) fn run(flags: &ProduceFlags) -> Result<(), Failure> {
    flags.client.with_server(async |server| produce(server, flags).await)
}

async fn produce(server: &Server, flags: &ProduceFlags) -> Result<(), Failure> {
    // A wrong topic or a missing right is told before anything has been typed, or taken from a pipe.
    server.append(&flags.topic, &NewRecords::default()).await?;
    let is_typed = io::stdin().is_terminal();
    if is_typed {
        tell(&["Each line becomes a record. Ctrl-D ends.".into()]);
    }
    let progress = (!is_typed).then(|| Progress::spinner("Waiting for input"));
    let append = async |records: &NewRecords| server.append(&flags.topic, records).await;
    let mut writer = Writer::new(append, progress.as_ref());
    let mut input = Input::start(|| io::stdin().lock(), flags.form());
    while let Some(batch) = input.next_batch().await {
        writer.write(&batch).await.map_err(|stop| stop.explain(writer.written()))?;
    }
    let records = writer.written();
    let blank_lines = input.finish().map_err(|stop| stop.explain(records))?;
    drop(progress);

    let mut line = format!("Wrote {} to {}.", counted(records, "record"), flags.topic);
    if blank_lines > 0 {
        line += &format!(" Passed over {}.", counted(blank_lines, "blank line"));
    }
    flags.client.output.show(&Summary { records, blank_lines }, &[line])
}

impl ProduceFlags {
    fn form(&self) -> Form {
        if self.json {
            return Form::Json;
        }
        Form::Value { key: self.key.as_deref().map(Into::into), headers: self.header.clone() }
    }
}

fn parse_header(text: &str) -> Result<Header, &'static str> {
    let (key, value) = text.split_once('=').ok_or("a header is KEY=VALUE, such as source=import")?;
    Ok(Header { key: key.into(), value: Some(value.into()) })
}

impl Stop {
    fn explain(self, written: u64) -> Failure {
        let written = counted(written, "record");
        Failure::Failed(match self {
            Self::At { line, reason } => {
                format!("line {line}: {reason}\nWrote {written} before that line, and nothing from it on")
            }
            Self::Unsure { first, last, reason } => {
                let lines = if first == last { format!("line {first}") } else { format!("lines {first} to {last}") };
                format!(
                    "the outcome of {lines} is unknown: {reason}\nWrote {written} before that, and sent nothing \
                     twice. See what arrived with daybook consume before you go on"
                )
            }
        })
    }
}
