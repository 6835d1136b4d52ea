//! Kafka Connect in distributed mode, with connectors that carry a file through a topic into another file.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use daybook_tests::{PATIENCE, Process, java, try_http};
use serde_json::{Value, json};

use super::{at_length, await_exactly, cluster, read};

/// What a worker has no default for, and then exactly-once sources, which use transactions and fence them.
const SETTINGS: &str = "
group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
listeners=http://127.0.0.1:0
plugin.discovery=service_load
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
";

struct Worker {
    process: Process,
    address: String,
}

impl Worker {
    #[track_caller]
    fn start(settings: &Path) -> Self {
        let process = Process::spawn(java("connect", "org.apache.kafka.connect.cli.ConnectDistributed").arg(settings));
        let address = at_length("the worker's address", || {
            let log = process.stderr();
            let rest = log.split_once("REST server listening at http://").and_then(|(_, rest)| rest.split_once('/'));
            rest.map(|(address, _)| address.to_owned()).ok_or("it has not logged one")
        });
        Self { process, address }
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: &str) -> Value {
        at_length(&format!("{method} {path}"), || match try_http(&self.address, method, path, body, PATIENCE) {
            Ok((200..300, answer)) => Ok(serde_json::from_str(&answer).unwrap()),
            failure => Err(failure),
        })
    }

    #[track_caller]
    fn await_running(&self, connector: &str) {
        at_length(&format!("the task of {connector} to run"), || {
            let status = self.call("GET", &format!("/connectors/{connector}/status"), "");
            let task = &status["tasks"][0];
            (task["state"] == "RUNNING" && task["worker_id"] == self.address.as_str()).then_some(()).ok_or(status)
        });
    }
}

#[test]
#[ignore = "needs etcd, kcat and Kafka Connect"]
fn a_second_worker_goes_on_where_the_first_stopped() {
    let (cluster, folder) = (cluster(), tempfile::tempdir().unwrap());
    let bootstrap = cluster.bootstrap();
    let [settings, source, sink] = ["worker.properties", "source", "sink"].map(|name| folder.path().join(name));
    fs::write(&settings, format!("bootstrap.servers={bootstrap}{SETTINGS}")).unwrap();
    let lines = |numbers: Range<i32>| numbers.map(|n| format!("line-{n}\n")).collect::<String>();
    let mut input = File::create(&source).unwrap();
    let mut carry = |numbers: Range<i32>| {
        input.write_all(lines(numbers.clone()).as_bytes()).unwrap();
        await_exactly(&bootstrap, "lines", &(0..numbers.end).map(|n| format!(" line-{n}")).collect::<Vec<_>>());
        at_length("the lines to reach the sink", || {
            let written = fs::read_to_string(&sink).unwrap_or_default();
            (written == lines(0..numbers.end)).then_some(()).ok_or(written)
        });
    };

    let mut first = Worker::start(&settings);
    let reader = json!({
        "connector.class": "FileStreamSource", "file": source, "topic": "lines",
        "topic.creation.default.partitions": 1, "topic.creation.default.replication.factor": 3,
    });
    first.call("PUT", "/connectors/reader/config", &reader.to_string());
    let writer = json!({"connector.class": "FileStreamSink", "file": sink, "topics": "lines"});
    first.call("PUT", "/connectors/writer/config", &writer.to_string());
    carry(0..100);
    carry(100..200);
    first.process.terminate();
    at_length("the source's offsets to be compacted", || {
        let offsets = read(&bootstrap, "connect-offsets");
        (offsets.len() == 1).then_some(()).ok_or(offsets)
    });

    // All that it knows of the connectors and their progress comes from the internal topics.
    let second = Worker::start(&settings);
    second.await_running("reader");
    second.await_running("writer");
    carry(200..300);
}
