//! `produce` and `consume`, with Kafka's protocol on the other side.

mod outages;
mod relay;
mod secured;
mod terminal;

use std::io::{self, PipeWriter, Seek, Write};
use std::process::Command;

use daybook_tests::Process;

use super::Run;

/// Runs it with a file of these bytes as its input.
fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    Run::finish(Process::spawn_reading(command, file))
}

/// Starts it with an input that stays open.
fn start(command: &mut Command) -> (Process, PipeWriter) {
    let (reader, writer) = io::pipe().unwrap();
    (Process::spawn_reading(command, reader), writer)
}

fn numbers(range: std::ops::Range<usize>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}
