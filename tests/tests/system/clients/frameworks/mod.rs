//! Frameworks on top of the Java client, against a cluster. They are slow, so only `tests/run --frameworks` runs them.

mod connect;
mod mirror_maker;
mod spring;
mod streams;

use std::fmt::Debug;
use std::process::Command;
use std::time::Duration;

use daybook_tests::{Cluster, Process, eventually_within};

use super::program::Running;

/// With default settings, a framework's own waits come to a minute or more.
const PATIENCE: Duration = Duration::from_secs(300);

/// A cluster whose cleaner soon gets to any compacted topic, so that a restart reads what compaction has left.
fn cluster() -> Cluster {
    Cluster::start(3, 3, &["--set=log.cleaner.backoff.ms=500", "--set=log.cleaner.max.compaction.lag.ms=2000"])
}

#[track_caller]
fn at_length<T, E: Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    // An attempt often starts a process, and the frameworks need the CPU more.
    eventually_within(PATIENCE, what, || attempt().inspect_err(|_| std::thread::sleep(Duration::from_millis(500))))
}

fn kcat(bootstrap: &str, topic: &str) -> Command {
    let mut kcat = Command::new("kcat");
    kcat.args(["-b", bootstrap, "-t", topic, "-K", " "]);
    kcat
}

/// Writes lines of `KEY VALUE`, each to the partition that the Java client would choose.
#[track_caller]
fn write(bootstrap: &str, topic: &str, records: &[String]) {
    let settings = ["-P", "-Xenable.idempotence=true", "-Xpartitioner=murmur2"];
    let mut producer = Running::start(kcat(bootstrap, topic).args(settings));
    producer.tell(&records.join("\n"));
    producer.stop();
}

/// The committed records as lines of `KEY VALUE`, in order within each partition. None if there is no such topic.
#[track_caller]
fn read(bootstrap: &str, topic: &str) -> Vec<String> {
    let mut consumer = Process::spawn(kcat(bootstrap, topic).args(["-C", "-e", "-Xisolation.level=read_committed"]));
    consumer.wait();
    consumer.stdout().lines().map(Into::into).collect()
}

/// Waits until the topic has committed as many records as these, which must then be just these.
#[track_caller]
fn await_exactly(bootstrap: &str, topic: &str, expected: &[String]) {
    let mut found = at_length(&format!("{} records in {topic}", expected.len()), || {
        let found = read(bootstrap, topic);
        if found.len() >= expected.len() { Ok(found) } else { Err(found.len()) }
    });
    let mut expected = expected.to_vec();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}
