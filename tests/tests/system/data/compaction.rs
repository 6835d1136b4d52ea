//! Compaction, from a topic's settings to what a consumer can read. Its rules are tested in the simulator.

use daybook_tests::{Cluster, Server, now_ms, wait_until};
use daybook_wire::ResponseError::InvalidRecord;

use super::*;
use crate::admin::live_settings::set_live;
use crate::groups::requests::{Group, commit};

const EAGER: [&str; 2] = ["--set=log.cleaner.backoff.ms=20", "--set=log.retention.check.interval.ms=20"];
const HOUR_MS: i64 = 3_600_000;

fn write(server: &Server, topic: &str, timestamp: i64, records: &[(&str, Option<&str>)]) -> i64 {
    let record = |batch: BatchBuilder, (key, value): &(&str, Option<&str>)| {
        batch.record(timestamp, Some(key.as_bytes()), value.map(str::as_bytes))
    };
    let batch = records.iter().fold(BatchBuilder::new().codec(Codec::Zstd), record).build();
    server.client().produce_batch(topic, 0, &batch).unwrap()
}

/// Each record as `offset key=value`, or as `offset key` if it is a tombstone.
fn contents(server: &Server, topic: &str) -> Vec<String> {
    let start = list_offset(&mut server.client().leader(topic, 0).1, topic, EARLIEST, 10).unwrap().0;
    let mut found = Vec::new();
    for batch in server.client().fetch(topic, 0, start).unwrap_or_default() {
        for record in batch.records().unwrap().iter().map(Result::unwrap) {
            let value = record.value.map(|value| format!("={}", value.escape_ascii())).unwrap_or_default();
            found.push(format!("{} {}{value}", record.offset, record.key.unwrap().escape_ascii()));
        }
    }
    found
}

#[test]
fn a_quiet_topic_comes_down_to_the_latest_value_of_each_key_however_old() {
    let mut server = Server::standalone(&EAGER);
    let settings = [("cleanup.policy", "compact"), ("max.compaction.lag.ms", "50"), ("retention.ms", "1")];
    server.client().create_topic("t", 1, 1, &settings);
    assert_eq!(server.client().produce_batch("t", 0, &stamped(Codec::None, &[now_ms()])), Err(InvalidRecord));

    let long_ago = now_ms() - 100 * HOUR_MS;
    write(&server, "t", long_ago, &[("a", Some("1")), ("b", Some("1")), ("c", Some("1"))]);
    write(&server, "t", long_ago, &[("a", Some("2")), ("b", None)]);
    wait_until("the older values to go", || contents(&server, "t") == ["2 c=1", "3 a=2", "4 b"]);
    let batches = server.client().fetch("t", 0, 0).unwrap();
    assert!(batches.iter().all(|batch| batch.codec() == Ok(Codec::Zstd)));
    assert!(batches[1].delete_horizon() > Some(now_ms() + 23 * HOUR_MS));

    assert!(server.metric("daybook_compaction_written_bytes_total") > 0.0);

    server.restart();
    assert_eq!(contents(&server, "t"), ["2 c=1", "3 a=2", "4 b"]);
    assert_eq!(write(&server, "t", long_ago, &[("d", Some("1"))]), 5);
}

#[test]
fn a_live_setting_cuts_short_the_cleaners_rest_and_a_throttled_round() {
    const RATE: &str = "log.cleaner.io.max.bytes.per.second";
    let server = Server::standalone(&["--set=log.cleaner.backoff.ms=1d", &format!("--set={RATE}=1")]);
    server.client().create_topic("t", 1, 1, &[("cleanup.policy", "compact"), ("max.compaction.lag.ms", "50")]);
    write(&server, "t", now_ms() - HOUR_MS, &[("a", Some("1")), ("a", Some("2"))]);

    set_live(&server, "", "log.cleaner.backoff.ms", "20");
    wait_until("a round", || server.metric("daybook_compaction_waiting_partitions") == 1.0);
    set_live(&server, "", RATE, "1GiB");
    wait_until("the older value to go", || contents(&server, "t") == ["1 a=2"]);
}

#[test]
fn compact_and_delete_does_both() {
    let server = Server::standalone(&EAGER);
    let settings = [("cleanup.policy", "compact,delete"), ("segment.ms", "50"), ("delete.retention.ms", "0")];
    server.client().create_topic("t", 1, 1, &settings);
    write(&server, "t", now_ms() - 2 * HOUR_MS, &[("a", Some("1")), ("a", Some("2")), ("b", None)]);
    write(&server, "t", now_ms() - 2 * HOUR_MS, &[("c", Some("1"))]);
    wait_until("the older value and the tombstone to go", || contents(&server, "t") == ["1 a=2", "3 c=1"]);

    set_topic_setting(&mut server.connect(), "t", "retention.ms", "1h");
    let mut connection = server.connect();
    wait_until("the latest to go too", || list_offset(&mut connection, "t", EARLIEST, 10).unwrap().0 == 4);
}

#[test]
#[ignore = "needs etcd"]
fn a_partition_that_cannot_be_compacted_holds_no_other_up() {
    let mut cluster = Cluster::start(2, 1, &EAGER);
    let (broker, twice) = (&cluster.brokers[0], [("a", Some("1")), ("a", Some("2"))]);
    broker.client().create_topic("stuck", 1, 2, &[("min.insync.replicas", "2"), ("segment.ms", "50")]);
    write(broker, "stuck", now_ms(), &twice);
    wait_until("its ledger to roll", || broker.metric("daybook_ledger_rolls_total") > 0.0);
    // Once this is committed, the first ledger is not the latest.
    write(broker, "stuck", now_ms(), &[("b", Some("1"))]);
    cluster.bookies[0].kill();
    set_topic_setting(&mut broker.connect(), "stuck", "cleanup.policy", "compact");
    wait_until("a failure", || broker.log().contains("cannot compact a partition"));

    broker.client().create_topic("fine", 1, 1, &[("cleanup.policy", "compact"), ("segment.ms", "50")]);
    write(broker, "fine", now_ms(), &twice);
    wait_until("the other to be compacted", || contents(broker, "fine") == ["1 a=2"]);
    wait_until("one failure to be counted", || broker.metric("daybook_compaction_failing_partitions") == 1.0);

    cluster.bookies[0].restart();
    wait_until("the first to be compacted", || contents(broker, "stuck") == ["1 a=2", "2 b=1"]);
    wait_until("no failure to be left", || broker.metric("daybook_compaction_failing_partitions") == 0.0);
}

#[test]
fn what_a_coordinator_has_to_load_stays_small_under_a_stream_of_commits() {
    const SEGMENT_BYTES: usize = 1 << 20;
    const PARTITIONS: i32 = 20;
    const COMMITS: i64 = 80;

    let flags = ["--set=offsets.topic.num.partitions=1", "--set=offsets.topic.segment.bytes=1MiB", EAGER[0]];
    let mut server = Server::standalone(&flags);
    server.client().create_topic("t", PARTITIONS, 1, &[]);
    let group = Group::new(server.address(), "g");
    assert_eq!(group.offsets(), []);
    let (mut connection, at) = (group.connect(), |offset| Vec::from_iter((0..PARTITIONS).map(|index| (index, offset))));
    // Six times the size of a ledger.
    for offset in 1..=COMMITS {
        let mut request = group.commit("t", &at(offset));
        for partition in &mut request.topics[0].partitions {
            partition.committed_metadata = Some("x".repeat(4000).into());
        }
        assert!(commit(&mut connection, &request, 8).iter().all(Result::is_ok));
    }
    let stored = || server.client().fetch("__consumer_offsets", 0, 0).unwrap().iter().map(Batch::size).sum::<usize>();
    wait_until("little but the open ledger to be left", || stored() < SEGMENT_BYTES * 3 / 2);

    server.restart();
    assert_eq!(Group::new(server.address(), "g").offsets(), at(COMMITS));
}
