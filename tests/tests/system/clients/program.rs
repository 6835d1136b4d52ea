//! The programs in `tests/clients`, whose README says what they read and print.

use std::collections::BTreeSet;
use std::io::{self, PipeWriter, Write};
use std::process::Command;

use daybook_tests::{Process, installed, java, python, repository, wait_until};

#[derive(Clone, Copy, Debug)]
pub(super) enum Program {
    Librdkafka,
    Kcat,
    KafkaPython,
    KafkaPythonForKafka0,
    Java,
    FranzGo,
    KafkaGo,
    KafkaJs,
    /// Set to the release of Kafka that it assumes by default.
    Sarama,
    SaramaForTheNewestKafka,
    SaramaForKafka1,
    SaramaForKafka0,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Rebalancing {
    Eager,
    Cooperative,
    /// With `group.protocol=consumer`, under which the broker assigns.
    Consumer,
}

impl Program {
    pub(super) fn command(self) -> Command {
        match self {
            Self::Librdkafka => python("with_librdkafka.py"),
            Self::Kcat => python("with_kcat.py"),
            Self::KafkaPython => python("with_kafka_python.py"),
            Self::KafkaPythonForKafka0 => {
                let mut command = Self::KafkaPython.command();
                command.env("KAFKA_RELEASE", "0.11");
                command
            }
            Self::Java => java("java", "WithJava"),
            Self::FranzGo => go("franz-go"),
            Self::KafkaGo => go("kafka-go"),
            Self::KafkaJs => node("with_kafkajs.js"),
            Self::Sarama => go("sarama"),
            Self::SaramaForTheNewestKafka => go("sarama-newest"),
            Self::SaramaForKafka1 => go("sarama-1.0"),
            Self::SaramaForKafka0 => go("sarama-0.10"),
        }
    }

    pub(super) fn codecs(self) -> &'static [&'static str] {
        match self {
            Self::KafkaJs => &["gzip"],
            Self::SaramaForKafka1 | Self::SaramaForKafka0 => &["gzip", "snappy", "lz4"],
            _ => &["gzip", "snappy", "lz4", "zstd"],
        }
    }

    pub(super) fn is_idempotent(self) -> bool {
        !matches!(self, Self::KafkaGo | Self::SaramaForKafka1 | Self::SaramaForKafka0)
    }

    pub(super) fn run(self, arguments: &[&str]) -> Running {
        Running::start(self.command().args(arguments))
    }
}

fn go(library: &str) -> Command {
    let mut command = Command::new(installed("go").join("with_go"));
    command.arg(library);
    command
}

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.env("NODE_PATH", installed("node").join("node_modules"));
    command.arg(repository().join("tests/clients/node").join(script));
    command
}

pub(super) struct Running {
    process: Process,
    input: Option<PipeWriter>,
}

impl Running {
    pub(super) fn start(command: &mut Command) -> Self {
        let (reader, input) = io::pipe().unwrap();
        Self { process: Process::spawn_reading(command, reader), input: Some(input) }
    }

    pub(super) fn process(&mut self) -> &mut Process {
        &mut self.process
    }

    #[track_caller]
    pub(super) fn tell(&mut self, line: &str) {
        writeln!(self.input.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The same for a program that may have failed already.
    pub(super) fn offer(&mut self, line: &str) {
        let _ = writeln!(self.input.as_ref().unwrap(), "{line}");
    }

    /// Writes a line, and waits for one more that starts with `answer`. Gives all that was printed in between.
    #[track_caller]
    pub(super) fn ask(&mut self, line: &str, answer: &str) -> String {
        let (answers, printed) = (self.lines(answer).len(), self.process.stdout().len());
        self.tell(line);
        wait_until(&format!("the client to print {answer:?}"), || self.lines(answer).len() > answers);
        self.process.stdout().split_off(printed)
    }

    /// Has a producer send these records, and waits until all are acknowledged.
    #[track_caller]
    pub(super) fn produce(&mut self, records: &[String]) {
        self.ask(&(records.join("\n") + "\n"), "flushed");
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
