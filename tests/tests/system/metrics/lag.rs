//! What lag comes to, on one server.

use std::slice::from_ref;

use daybook_tests::{Server, batch_of, eventually, produce_request, topic_name};
use daybook_wire::messages::DeleteRecordsRequest;
use daybook_wire::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};

use super::{FLAGS, Scrape, await_sums, commit, hours_old, lag_hours};
use crate::groups::requests::Group;
use crate::transactions::producer::{FIRST, Producer};

#[track_caller]
fn await_hours(server: &Server, wanted: &[(&str, f64)]) -> Scrape {
    eventually("the lag", || {
        let scrape = Scrape::of([server]);
        let found: Vec<_> = wanted.iter().map(|&(group, _)| (group, lag_hours(&scrape, group, "t"))).collect();
        let is_right = found.iter().zip(wanted).all(|(found, wanted)| found.1 == Some(wanted.1));
        if is_right { Ok(scrape) } else { Err(found) }
    })
}

#[test]
fn lag_in_time_is_the_age_of_the_first_record_that_is_left_after_the_commit() {
    // The cleaner rests, since its reads would be counted with those of the lag.
    let mut server = Server::standalone(&[FLAGS, &["--topic=t:3", "--set=log.cleaner.backoff.ms=1d"]].concat());
    server.client().produce_batch("t", 0, &hours_old(&[9, 8, 7])).unwrap();
    server.client().produce_batch("t", 1, &hours_old(&[5, 4])).unwrap();
    let mut producer = Producer::start(server.address(), "p", FIRST);
    producer.write("t", 2, "then a marker").unwrap();
    producer.commit().unwrap();
    producer.wait_for("CompleteCommit");

    commit(&server, "start", "t", &[(0, 0), (1, 0)]);
    commit(&server, "inside", "t", &[(0, 1), (1, 0)]);
    commit(&server, "other", "t", &[(0, 3), (1, 1)]);
    commit(&server, "done", "t", &[(0, 3), (1, 99), (2, 1)]);
    let scrape = await_hours(&server, &[("start", 9.0), ("inside", 8.0), ("other", 4.0), ("done", 0.0)]);
    assert_eq!(scrape.one(r#"daybook_group_lag_seconds{group="done",topic="t"}"#), Some(0.0));
    let each = |scrape: &Scrape, name, group| {
        let series =
            |index| format!(r#"kafka_consumergroup_{name}{{consumergroup="{group}",topic="t",partition="{index}"}}"#);
        [0, 1, 2].map(|index| scrape.one(&series(index)).unwrap())
    };
    assert_eq!(each(&scrape, "lag", "done"), [0.0, 0.0, 1.0]);
    assert_eq!(each(&scrape, "lag", "inside"), [2.0, 2.0, -1.0]);
    assert_eq!(each(&scrape, "current_offset", "inside"), [1.0, 0.0, -1.0]);
    assert_eq!(scrape.one(r#"kafka_consumergroup_lag_sum{consumergroup="inside",topic="t"}"#), Some(4.0));
    assert_eq!(scrape.one(r#"kafka_consumergroup_current_offset_sum{consumergroup="other",topic="t"}"#), Some(4.0));

    let partition = DeleteRecordsPartition::default().with_offset(2);
    let topic = DeleteRecordsTopic::default().with_name(topic_name("t")).with_partitions(vec![partition]);
    server.connect().call(&DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(60_000), 2);
    let scrape = await_hours(&server, &[("start", 7.0), ("inside", 7.0)]);
    assert_eq!(scrape.one(r#"kafka_topic_partition_oldest_offset{topic="t",partition="0"}"#), Some(2.0));

    // With the tail cache empty the records come from the bookie, and only once.
    server.restart();
    // Its coordinator reads from the bookie too, until it has loaded.
    producer.wait_for("CompleteCommit");
    await_hours(&server, &[("start", 7.0), ("inside", 7.0), ("other", 4.0), ("done", 0.0)]);
    let before = await_sums(from_ref(&server), &[("daybook_group_lag_unknown_partitions", Some(0.0))]);
    commit(&server, "late", "t", &[(1, 1)]);
    let read = |scrape: &Scrape| scrape.one("daybook_ledger_read_bytes_total").unwrap();
    assert_eq!(read(&await_hours(&server, &[("late", 4.0)])), read(&before));
}

#[test]
fn traffic_errors_and_members_are_counted_and_a_group_with_a_long_name_is_omitted() {
    let server = Server::standalone(&[FLAGS, &["--topic=t:2"]].concat());
    let batch = batch_of(&["one", "two", "three"]);
    for partition in [0, 1] {
        server.client().produce_batch("t", partition, &batch).unwrap();
    }
    server.client().fetch("t", 0, 0).unwrap();
    server.connect().call(&produce_request("missing", 0, &batch), 9);
    let _member = Group::new(server.address(), "g").sole_member(None);
    commit(&server, &"x".repeat(256), "t", &[(0, 0)]);

    let bytes = batch.size() as f64;
    let scrape = await_sums(
        from_ref(&server),
        &[
            (r#"daybook_topic_produced_records_total{topic="t"}"#, Some(6.0)),
            (r#"daybook_topic_produced_bytes_total{topic="t"}"#, Some(2.0 * bytes)),
            (r#"daybook_topic_fetched_records_total{topic="t"}"#, Some(3.0)),
            (r#"daybook_topic_fetched_bytes_total{topic="t"}"#, Some(bytes)),
            (r#"daybook_request_errors_total{api="Produce",error="UNKNOWN_TOPIC_OR_PARTITION"}"#, Some(1.0)),
            (r#"daybook_request_errors_total{api="Produce",error="NOT_ENOUGH_REPLICAS"}"#, Some(0.0)),
            (r#"daybook_group_state{group="g",state="Stable"}"#, Some(1.0)),
            (r#"daybook_group_rebalances_total{group="g"}"#, Some(1.0)),
            (r#"kafka_consumergroup_members{consumergroup="g"}"#, Some(1.0)),
            ("daybook_groups", Some(2.0)),
            ("daybook_groups_omitted", Some(1.0)),
            ("daybook_partitions_under_replicated", Some(0.0)),
            ("daybook_bookie_journal_queued_bytes", Some(0.0)),
        ],
    );
    assert!(!scrape.mentions("xxx") && !scrape.mentions("missing"));
    assert!(scrape.one("daybook_bookie_journal_group_bytes_sum") > Some(2.0 * bytes));
    assert!(scrape.one("process_resident_memory_bytes") > Some(1e6));
    let started = scrape.one("process_start_time_seconds").unwrap();
    assert!((daybook_tests::now_ms() as f64 / 1000.0 - started).abs() < super::HOUR, "{started}");
}

#[test]
fn groups_past_the_limit_on_partitions_are_counted_and_have_no_lag() {
    let server = Server::standalone(&[FLAGS, &["--topic=t:500"]].concat());
    for group in 0..101 {
        commit(&server, &format!("g{group}"), "t", &[(0, 0)]);
    }
    let scrape = await_sums(from_ref(&server), &[("daybook_groups_omitted", Some(1.0))]);
    let count = |name| scrape.0.keys().filter(|series| series.starts_with(name)).count();
    assert_eq!([count("kafka_consumergroup_members{"), count("kafka_consumergroup_current_offset{")], [101, 50_000]);
}
