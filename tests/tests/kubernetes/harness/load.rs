//! A producer's load all through a scenario, and the check of what was stored.

use std::collections::BTreeSet;
use std::{mem, thread};

use serde_json::json;

use super::command::Run;
use super::install::Install;
use super::producer::{PARTITIONS, Producer};
use super::wait::eventually;

/// More acknowledgements than a partition can have had on their way to us when a fault struck.
const PROOF_OF_PROGRESS: u64 = 20;

pub(crate) struct Load {
    producer: Producer,
}

/// Runs `faults` under load. No write may fail, and every record must be stored once and in order.
pub(crate) fn under_load(install: &Install, topic: &str, faults: impl FnOnce(&mut Load)) {
    install.create_topic(topic, json!({"partitions": PARTITIONS}));
    let mut load = Load { producer: Producer::start(&install.outside(), topic) };
    load.report("before anything is done");
    faults(&mut load);
    load.report("up to the end");

    let sent = load.producer.finish();
    assert_eq!(load.acknowledged().iter().sum::<u64>(), sent, "every record is acknowledged");

    let stored = install.outside().command(&format!(r"-C -t {topic} -o beginning -e -q -f %p,%s\n")).run();
    let (mut numbers, mut latest) = (BTreeSet::new(), [None; PARTITIONS]);
    for line in stored.lines() {
        let (partition, number) = line.split_once(',').unwrap();
        let (partition, number): (usize, u64) = (partition.parse().unwrap(), number.parse().unwrap());
        assert!(numbers.insert(number), "record {number} is stored twice");
        assert!(latest[partition].replace(number) < Some(number), "record {number} is out of order");
    }
    let lost: Vec<_> = (0..sent).filter(|number| !numbers.contains(number)).collect();
    assert!(lost.is_empty(), "{} acknowledged records are lost, from number {}", lost.len(), lost[0]);
    assert_eq!(numbers.len() as u64, sent, "nothing else is stored");
}

impl Load {
    /// Waits until every partition has acknowledged new writes.
    #[track_caller]
    pub(crate) fn await_writes(&mut self, when: &str) {
        let before = self.acknowledged();
        eventually(&format!("writes to every partition {when}"), || {
            assert!(self.producer.is_running(), "the producer ended {when}");
            let now = self.acknowledged();
            let new: [_; PARTITIONS] = std::array::from_fn(|partition| now[partition] - before[partition]);
            if new.iter().all(|&count| count >= PROOF_OF_PROGRESS) { Ok(()) } else { Err(format!("only {new:?}")) }
        });
    }

    /// Prints the longest pause of any partition since the last report. One that still lasts is waited out, and counts.
    #[track_caller]
    pub(crate) fn report(&mut self, when: &str) {
        self.await_writes(when);
        let mut answers = self.producer.answers();
        let pause = mem::take(&mut answers.longest_pause).as_secs_f64();
        let resumed = humantime::format_rfc3339_millis(answers.resumed.unwrap());
        let scenario = thread::current();
        println!("    longest pause {pause:.2} s, until {resumed}: {}, {when}", scenario.name().unwrap_or_default());
    }

    /// How many records each partition has acknowledged, so long as no write has failed.
    #[track_caller]
    fn acknowledged(&self) -> [u64; PARTITIONS] {
        let answers = self.producer.answers();
        let (acknowledged, failed, first) =
            (answers.acknowledged, answers.failures.len(), answers.failures.first().cloned());
        drop(answers);
        assert!(failed == 0, "{failed} writes failed: {}", first.unwrap_or_default());
        acknowledged
    }
}
