//! What every set holds. No check depends on the date, which may be before a set was made or years after.

use daybook_tests::{Connection, Server, eventually, fetch_request, topic_name};
use daybook_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use daybook_wire::messages::{ConsumerGroupDescribeRequest, ListOffsetsRequest};
use daybook_wire::{Batch, BatchBuilder, Codec, Header, ResponseError};
use serde_json::{Value, json};

use crate::admin::live_settings::chain;
use crate::groups::requests::{Group, outcome};
use crate::transactions::producer::{Producer, SECOND};
use crate::transactions::reading::committed;

/// The first timestamp: the start of 2020.
pub(super) const EPOCH_MS: i64 = 1_577_836_800_000;
pub(super) const CODECS: [Codec; 5] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];
pub(super) const COMPACTED: [&str; 3] = ["2 c=1", "3 a=2", "4 b"];
pub(super) const NUMBERS: i32 = 300;
/// The records before this one have been deleted.
pub(super) const NUMBERS_START: i32 = 100;
pub(super) const PASSWORD: &str = "kept for tests";

pub(super) fn sample(codec: Codec) -> Batch {
    let headers = [Header { key: b"twice", value: Some(b"1") }, Header { key: b"twice", value: None }];
    (BatchBuilder::new().codec(codec))
        .record_with_headers(EPOCH_MS, Some(b"key"), Some(format!("{codec:?} ").repeat(20).as_bytes()), &headers)
        .record(EPOCH_MS + 1, None, Some(b"\x00\xff\r\n"))
        .record(EPOCH_MS + 2, Some(b""), None)
        .build()
}

/// From an idempotent producer.
pub(super) fn numbered(number: i32) -> Batch {
    let (batch, timestamp) = (BatchBuilder::new().producer(7_000_000, 0, number), EPOCH_MS + i64::from(number));
    batch.record(timestamp, None, Some(number.to_string().as_bytes())).build()
}

pub(super) fn acls() -> Value {
    json!([
        {"resource": "Topic", "prefix": "co", "operations": ["Read"], "effect": "Allow"},
        {"resource": "Topic", "name": "compacted", "operations": ["Read"], "effect": "Deny"},
    ])
}

pub(super) fn quotas() -> Value {
    json!({"producerByteRate": 1_000_000, "consumerByteRate": 2_000_000, "requestPercentage": 300})
}

/// Each record as `offset key=value`, or as `offset key` if it is a tombstone.
pub(super) fn compacted(broker: &Server) -> Vec<String> {
    let mut found = Vec::new();
    for batch in broker.client().fetch("compacted", 0, 0).unwrap() {
        for record in batch.records().unwrap().iter().map(Result::unwrap) {
            let value = record.value.map(|value| format!("={}", value.escape_ascii())).unwrap_or_default();
            found.push(format!("{} {}{value}", record.offset, record.key.unwrap().escape_ascii()));
        }
    }
    found
}

/// All that a consumer sees of a batch but its place. A later release of a codec may compress it to other bytes.
fn seen(batch: &Batch) -> (Codec, Vec<String>) {
    let records = batch.records().unwrap();
    let records = records.iter().map(Result::unwrap);
    let shown = records.map(|it| format!("{:?}", (it.timestamp, it.key, it.value, Vec::from_iter(it.headers()))));
    (batch.codec().unwrap(), shown.collect())
}

/// It writes too, so a copy can be checked only once.
pub(super) fn check(broker: &Server) {
    check_records(broker);
    check_numbers(broker);
    check_transactions(broker);
    check_groups(broker);
    check_settings_and_user(broker);
}

fn check_records(broker: &Server) {
    let client = broker.client();
    for partition in [0, 1] {
        let batches = client.fetch("codecs", partition, 0).unwrap();
        assert_eq!(Vec::from_iter(batches.iter().map(seen)), CODECS.map(|codec| seen(&sample(codec))));
        assert_eq!(Vec::from_iter(batches.iter().map(Batch::base_offset)), [0, 3, 6, 9, 12]);
        assert_eq!(client.produce("codecs", partition, &["new"]), 15);
    }
    assert_eq!(compacted(broker), COMPACTED);
    assert_eq!(client.values("late", 0), ["after the backup"]);
}

fn check_numbers(broker: &Server) {
    let (client, start) = (broker.client(), i64::from(NUMBERS_START));
    assert_eq!(client.fetch("numbers", 0, start - 1).err(), Some(ResponseError::OffsetOutOfRange));
    let mut batches = client.fetch("numbers", 0, start).unwrap();
    assert_eq!(batches.pop().unwrap().base_offset(), i64::from(NUMBERS));
    let expected = (NUMBERS_START..NUMBERS).map(|number| seen(&numbered(number)));
    assert_eq!(Vec::from_iter(batches.iter().map(seen)), Vec::from_iter(expected));

    let partitions = vec![ListOffsetsPartition::default().with_timestamp(EPOCH_MS + 150)];
    let topic = ListOffsetsTopic::default().with_name(topic_name("numbers")).with_partitions(partitions);
    let request = ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(vec![topic]);
    assert_eq!(client.leader("numbers", 0).1.call(&request, 7).topics[0].partitions[0].offset, 150);

    let retried = NUMBERS - 1;
    assert_eq!(client.produce_batch("numbers", 0, &numbered(retried)), Ok(retried.into()), "it is a duplicate");
}

/// The open one is aborted by its timeout if that has passed, and otherwise by its producer's successor. Either way
/// both its coordinator and its partition must remember it.
fn check_transactions(broker: &Server) {
    Producer::start(broker.address(), "open", SECOND);
    assert_eq!(committed(broker.address(), "transactions", 0), ["committed", "plain"]);
    let batches = broker.client().fetch("transactions", 0, 0).unwrap();
    assert_eq!(Vec::from_iter(batches.iter().map(Batch::is_control)), [false, true, false, true, false, false, true]);
    let values = broker.client().values("transactions", 0);
    assert_eq!([&values[2], &values[4]], ["aborted", "open"]);
}

fn check_groups(broker: &Server) {
    let classic = Group::new(broker.address(), "classic");
    assert_eq!(classic.offsets(), [(0, 7), (1, 0)]);
    let described = classic.describe();
    let [member] = &described.members[..] else { panic!("{described:?}") };
    assert_eq!(described.group_state.as_str(), "Stable");
    assert_eq!((member.group_instance_id.as_deref(), &member.member_assignment[..]), (Some("static"), &b"all"[..]));

    let consumer = Group::new(broker.address(), "consumer");
    assert_eq!(consumer.offsets(), [(0, 15)]);
    let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![consumer.id.clone()]);
    let described = consumer.connect().call(&request, 1).groups.remove(0);
    let [member] = &described.members[..] else { panic!("{described:?}") };
    assert_eq!(member.member_id.as_str(), "reader");
    assert_eq!(member.assignment.topic_partitions[0].partitions, [0, 1]);
}

fn check_settings_and_user(broker: &Server) {
    assert_eq!(chain(broker, "compacted", "cleanup.policy")[0], "1 compact");
    assert_eq!(chain(broker, "codecs", "retention.ms")[0], "1 -1");
    assert_eq!(chain(broker, "codecs", "max.message.bytes")[0], "3 2097152");

    let user: Value = serde_json::from_str(&broker.http_get("/api/v1/users/ann").1).unwrap();
    assert_eq!(user["mechanisms"], json!(["SCRAM-SHA-256", "SCRAM-SHA-512"]));
    assert_eq!(user["quotas"], quotas());
    let (found, expected) = (user["acls"].as_array().unwrap(), acls());
    assert!(found.len() == 2 && expected.as_array().unwrap().iter().all(|acl| found.contains(acl)), "{found:?}");
}

/// For a broker that has logins and ACLs.
pub(super) fn check_login(broker: &Server) {
    assert!(Connection::open(broker.address()).unwrap().log_in("ann", "another").is_err());
    let mut ann = Connection::open_as(broker.address(), "ann", PASSWORD);
    let mut read = |topic| outcome(ann.call(&fetch_request(topic, 0, 0), 12).responses[0].partitions[0].error_code);
    eventually("a read that is allowed", || read("codecs"));
    assert_eq!(["compacted", "late"].map(read), [Err(ResponseError::TopicAuthorizationFailed); 2]);
}
