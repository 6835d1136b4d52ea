//! Clients get past what compaction leaves: gaps, batches whose last records have gone, and batches that have none.

use daybook_tests::{Server, now_ms, wait_until};
use daybook_wire::{BatchBuilder, Codec, Header};

use super::groups::assert_read;
use super::program::Program;
use crate::data::set_topic_setting;
use crate::groups::requests::Group;

/// Each has a reader of batches of its own. Kafka's Java client defines what is right, and is slow to start.
const PROGRAMS: [Program; 6] =
    [Program::KafkaGo, Program::Sarama, Program::FranzGo, Program::KafkaPython, Program::Librdkafka, Program::KafkaJs];

fn write(server: &Server, records: &[(&str, Option<&str>)]) {
    let headers = [Header { key: b"codec", value: Some(b"gzip") }];
    let record = |batch: BatchBuilder, (key, value): &(&str, Option<&str>)| {
        batch.record_with_headers(now_ms(), Some(key.as_bytes()), value.map(str::as_bytes), &headers)
    };
    let batch = records.iter().fold(BatchBuilder::new().codec(Codec::Gzip), record).build();
    server.client().produce_batch("t", 0, &batch).unwrap();
}

#[test]
#[ignore = "needs what tests/run installs"]
fn each_reads_a_compacted_log_once() {
    let flags = ["--set=offsets.topic.num.partitions=1", "--set=log.cleaner.backoff.ms=20"];
    let mut server = Server::standalone(&flags);
    let settings = [("max.compaction.lag.ms", "50"), ("delete.retention.ms", "0")];
    server.client().create_topic("t", 1, 1, &settings);
    write(&server, &[("a", Some("1")), ("b", Some("1")), ("c", None)]);
    server.client().produce("t", 0, &["no key", "none either"]);
    set_topic_setting(&mut server.connect(), "t", "cleanup.policy", "compact");
    wait_until("all but two records to go", || {
        let batches = server.client().fetch("t", 0, 0).unwrap_or_default();
        batches.iter().map(|batch| batch.record_count()).sum::<i32>() == 2
    });
    // So that the ledger which ends in an emptied batch is not merged with the next.
    set_topic_setting(&mut server.connect(), "t", "cleanup.policy", "delete");
    server.restart();
    write(&server, &[("f", Some("1"))]);

    let (bootstrap, expected) = (server.address().to_string(), ["gzip a 1", "gzip b 1", "gzip f 1"].map(String::from));
    Group::new(server.address(), "any").coordinator();
    for program in PROGRAMS {
        println!("{program:?}");
        let mut reader = program.run(&["consume", &bootstrap, "t", &format!("{program:?}"), "eager"]);
        assert_read(&mut [&mut reader], &expected);
        reader.stop();
    }
}
