//! A running `tests/clients/gaps.py`.

use std::io::{self, PipeWriter, Write};
use std::time::Duration;

use daybook_tests::{Process, eventually_within, python};

/// With its defaults, librdkafka may wait a minute at a time for a silent broker, and gives a record up after five.
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Load {
    process: Process,
    input: PipeWriter,
}

impl Load {
    pub(super) fn start(arguments: &[String]) -> Self {
        let (reader, input) = io::pipe().unwrap();
        Self { process: Process::spawn_reading(python("gaps.py").args(arguments), reader), input }
    }

    /// In seconds, since the last call. It waits for an acknowledgement on every partition.
    pub(super) fn longest_gap(&mut self) -> f64 {
        let answered = self.process.stdout().len();
        writeln!(self.input).unwrap();
        eventually_within(PATIENCE, "an acknowledgement on every partition", || {
            assert_eq!(self.process.status(), None, "the client ended");
            self.process.stdout()[answered..].trim().parse()
        })
    }

    pub(super) fn log(&self) -> String {
        self.process.stderr()
    }
}
