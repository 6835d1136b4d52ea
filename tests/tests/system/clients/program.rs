//! The programs in `tests/clients`, whose README says what they read and print.

use std::collections::BTreeSet;
use std::io::{self, PipeWriter, Write};
use std::process::Command;

use daybook_tests::{Process, eventually, java, python};

#[derive(Clone, Copy, Debug)]
pub(super) enum Program {
    Librdkafka,
    Kcat,
    KafkaPython,
    Java,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Rebalancing {
    Eager,
    Cooperative,
}

impl Program {
    pub(super) fn command(self) -> Command {
        let script = match self {
            Self::Librdkafka => "with_librdkafka.py",
            Self::Kcat => "with_kcat.py",
            Self::KafkaPython => "with_kafka_python.py",
            Self::Java => return java("java", "WithJava"),
        };
        python(script)
    }

    pub(super) fn run(self, arguments: &[&str]) -> Running {
        let (reader, input) = io::pipe().unwrap();
        Running { process: Process::spawn_reading(self.command().args(arguments), reader), input: Some(input) }
    }
}

pub(super) struct Running {
    process: Process,
    input: Option<PipeWriter>,
}

impl Running {
    /// Has a producer send these records, and waits until all are acknowledged.
    #[track_caller]
    pub(super) fn produce(&mut self, records: &[String]) {
        let before = self.lines("flushed").len();
        writeln!(self.input.as_ref().unwrap(), "{}\n", records.join("\n")).unwrap();
        eventually("acknowledgements", || (self.lines("flushed").len() > before).then_some(()).ok_or("not flushed"));
    }

    /// What a consumer has read, in the form in which producers take it.
    #[track_caller]
    pub(super) fn records(&mut self) -> Vec<String> {
        self.lines("record ")
    }

    /// The partitions that a consumer holds now, and how many times it has had one taken away.
    #[track_caller]
    pub(super) fn partitions(&mut self) -> (BTreeSet<i32>, usize) {
        let (mut held, mut revoked) = (BTreeSet::new(), 0);
        for line in self.lines("") {
            let mut words = line.split(' ');
            match words.next() {
                Some("assigned") => held.extend(words.map(|word| word.parse::<i32>().unwrap())),
                Some("revoked") => revoked += words.filter(|word| held.remove(&word.parse().unwrap())).count(),
                _ => {}
            }
        }
        (held, revoked)
    }

    /// Closes its input, which asks it to end. A consumer leaves its group, unless it is a static member.
    #[track_caller]
    pub(super) fn stop(&mut self) {
        self.input = None;
        assert!(self.process.wait().success());
    }

    /// The rest of each whole line that starts with `prefix`.
    #[track_caller]
    fn lines(&mut self, prefix: &str) -> Vec<String> {
        assert!(self.input.is_none() || self.process.status().is_none(), "the client ended early");
        let output = self.process.stdout();
        let whole = output.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        whole.filter_map(|line| line.strip_prefix(prefix)).map(Into::into).collect()
    }
}
