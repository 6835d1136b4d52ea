//! A real Kafka client, inside the cluster or outside it.

use std::process::Command;

use serde_json::Value;

use super::command::Run;
use super::environment::ENVIRONMENT;
use super::namespace::Namespace;
use super::pods::{await_up, plain_pod};
use super::wait::eventually;

/// A new pod's name may not resolve yet, and librdkafka would wait ever longer before it tried again. Without `-E`,
/// kcat gives up as soon as it has no connection.
const PERSISTENCE: &str = "-E -m 60 -X reconnect.backoff.max.ms=1000 -X topic.metadata.refresh.interval.ms=2000";

pub(crate) struct Kcat {
    /// Where its pod is. Without one, it runs on this machine.
    pub(crate) pod_in: Option<Namespace>,
    pub(crate) bootstrap: String,
    /// librdkafka's, as `KEY=VALUE`.
    pub(crate) settings: Vec<String>,
}

impl Kcat {
    pub(crate) fn start_pod(namespace: Namespace) {
        namespace.apply(&[plain_pod("kcat", &ENVIRONMENT.kcat_image, &["sleep", "86400"])]);
        await_up(namespace, "pods --selector=app=kcat", 1);
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = match self.pod_in {
            Some(namespace) => namespace.kubectl("exec --stdin kcat -- kcat"),
            None => Command::new("kcat"),
        };
        command.args(self.settings.iter().flat_map(|setting| ["-X", setting]));
        command.args(["-b", &self.bootstrap]).args(PERSISTENCE.split(' ')).args(line.split_whitespace());
        command
    }

    #[track_caller]
    pub(crate) fn produce(&self, topic: &str, values: &[&str]) {
        self.command(&format!("-P -t {topic} -X enable.idempotence=true")).feed(&(values.join("\n") + "\n"));
    }

    /// Every value in the topic, sorted.
    #[track_caller]
    pub(crate) fn consume(&self, topic: &str) -> Vec<String> {
        sorted_lines(&self.command(&format!("-C -t {topic} -o beginning -e -q")).run())
    }

    /// For a topic whose writer may have tried again.
    #[track_caller]
    pub(crate) fn consume_distinct(&self, topic: &str) -> Vec<String> {
        let mut values = self.consume(topic);
        values.dedup();
        values
    }

    /// The values past the group's offsets, sorted. It commits them.
    #[track_caller]
    pub(crate) fn consume_in_group(&self, group: &str, topic: &str) -> Vec<String> {
        sorted_lines(&self.command(&format!("-X auto.offset.reset=earliest -e -q -G {group} {topic}")).run())
    }

    /// The addresses that the brokers advertise, sorted.
    #[track_caller]
    pub(crate) fn brokers(&self) -> Vec<String> {
        let metadata = eventually("metadata", || self.command("-L -J").attempt(""));
        let metadata: Value = serde_json::from_str(&metadata).unwrap();
        let brokers = metadata["brokers"].as_array().unwrap().iter();
        let mut addresses: Vec<_> = brokers.map(|broker| broker["name"].as_str().unwrap().to_owned()).collect();
        addresses.sort();
        addresses
    }

    /// Writes to each partition of an empty topic, so through each of its leaders, and reads it all back.
    #[track_caller]
    pub(crate) fn round_trip(&self, topic: &str, partitions: usize) {
        let values: Vec<_> = (0..partitions).map(|partition| format!("to-{partition}")).collect();
        for (partition, value) in values.iter().enumerate() {
            let line = format!("-P -t {topic} -p {partition} -X enable.idempotence=true");
            self.command(&line).feed(&format!("{value}\n"));
        }
        assert_eq!(self.consume(topic), values);
    }
}

fn sorted_lines(output: &str) -> Vec<String> {
    let mut lines: Vec<_> = output.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}
