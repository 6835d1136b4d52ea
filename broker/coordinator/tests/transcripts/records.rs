//! The records and the group hash, against what Kafka 4.1.2's own classes produce for the same values.

use std::time::{Duration, Instant};

use bytes::Bytes;
use daybook_coordinator::{
    Client, CommitRequest, Committed, Committer, Coordinator, FetchRequest, Generation, GroupId, Identity, JoinRequest,
    Loader, Now, Offsets, PartitionCommit, Protocol, Record, RecordError, Reply, SyncRequest, WriteId,
};
use uuid::Uuid;

const OFFSET_KEY: &str = "0001 000167 000174 00000003";
const OFFSET_VALUE: &str =
    "0004 000000000000002a 00000007 056e6f7465 0000018bcfe56800 01 00 10 00000000000000000000000000000009";
const GROUP_KEY: &str = "0002 000167";

fn group_value(member: &str) -> Vec<u8> {
    let id = [&(member.len() as i16).to_be_bytes(), member.as_bytes()].concat();
    let start = hex("0003 0008636f6e73756d6572 00000001 000572616e6765");
    let end = hex("00036f6e65 000163 00022f68 0000ea60 00002710 000000020102 0000000103");
    [start, id.clone(), hex("0000018bcfe56800 00000001"), id, end].concat()
}

pub(crate) fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn now() -> Now {
    Now { instant: Instant::now(), unix_ms: 1_700_000_000_000 }
}

fn committed() -> Committed {
    Committed { topic_id: Uuid::from_u128(9), offset: 42, leader_epoch: 7, metadata: "note".into() }
}

fn load(records: &[(&str, Option<Vec<u8>>)]) -> Coordinator {
    let mut loader = Loader::default();
    for (key, value) in records {
        loader.replay(&hex(key), value.as_deref()).unwrap();
    }
    loader.finish(crate::config(), fastrand::Rng::with_seed(0), now())
}

fn offsets(coordinator: &Coordinator) -> Offsets {
    let fetch = FetchRequest { group: "g".into(), member: None, epoch: Generation(-1), wanted: None };
    coordinator.fetch(&fetch).release(WriteId::default()).unwrap().stable
}

#[test]
fn an_offset_is_written_and_read_in_kafkas_format() {
    let mut coordinator = load(&[]);
    let commit = CommitRequest {
        group: "g".into(),
        sender: Identity { member: "".into(), instance: None },
        generation: Generation(-1),
        committer: Committer::Current,
        retention_ms: None,
        offsets: vec![PartitionCommit { topic: "t".into(), partition: 3, committed: committed() }],
    };
    _ = coordinator.commit(now(), &commit);
    assert_eq!(
        coordinator.poll_write().unwrap().records,
        [Record { key: hex(OFFSET_KEY), value: Some(hex(OFFSET_VALUE)) }]
    );
    assert_eq!(offsets(&load(&[(OFFSET_KEY, Some(hex(OFFSET_VALUE)))])).get("t", 3), Some(&committed()));
}

#[test]
fn a_group_is_written_and_read_in_kafkas_format() {
    let (mut coordinator, group, instance) = (load(&[]), GroupId::from("g"), Some("one".into()));
    let join = JoinRequest {
        group: group.clone(),
        sender: Identity { member: "".into(), instance: instance.clone() },
        client: Client { id: "c".into(), host: "/h".into() },
        session_timeout: Duration::from_secs(10),
        rebalance_timeout: Duration::from_secs(60),
        protocol_type: "consumer".into(),
        protocols: vec![Protocol { name: "range".into(), metadata: Bytes::from_static(&[1, 2]) }],
        reason: None,
        takes_id_first: true,
        can_skip_assignment: true,
    };
    coordinator.join(now(), join);
    coordinator.handle_timeout(now());
    let Some(Reply::Join(_, joined)) = coordinator.poll_reply() else { panic!("the join was not answered") };
    let member = joined.release(WriteId::default()).unwrap().member;
    let sync = SyncRequest {
        group: group.clone(),
        sender: Identity { member: member.clone(), instance },
        generation: Generation(1),
        protocol_type: None,
        protocol: None,
        assignments: vec![(member.clone(), Bytes::from_static(&[3]))],
    };
    coordinator.sync(now(), sync);

    let value = group_value(member.as_str());
    assert_eq!(coordinator.poll_write().unwrap().records, [Record { key: hex(GROUP_KEY), value: Some(value.clone()) }]);
    assert_eq!(load(&[(GROUP_KEY, Some(value))]).describe(&group), coordinator.describe(&group));
}

#[test]
fn a_group_belongs_to_the_partition_that_kafka_would_choose() {
    // The fourth hashes to the one 32-bit number that has no absolute value.
    let groups = ["", "orders", "console-consumer-12345", "polygenelubricants", "grüppe-😀"];
    assert_eq!(groups.map(|group| daybook_coordinator::partition_for(group, 50)), [0, 31, 6, 0, 14]);
}

#[test]
fn an_offset_does_not_carry_over_to_a_new_topic_of_the_same_name() {
    let stored = offsets(&load(&[(OFFSET_KEY, Some(hex(OFFSET_VALUE)))]));
    for (topic_id, kept) in [(Some(9), true), (Some(10), false), (None, false)] {
        let mut offsets = stored.clone();
        assert_eq!(offsets.are_current(|_| topic_id.map(Uuid::from_u128)), kept);
        offsets.retain_current(|_| topic_id.map(Uuid::from_u128));
        assert_eq!(offsets.topics().count() == 1, kept, "with the topic's id now {topic_id:?}");
    }
}

#[test]
fn a_null_value_deletes_and_a_record_of_another_type_is_passed_over() {
    let mut records = vec![
        (OFFSET_KEY, Some(hex(OFFSET_VALUE))),
        (GROUP_KEY, Some(group_value("m"))),
        ("000b 000167", Some(hex("0000 00000001 00"))),
    ];
    assert_eq!(load(&records).list().count(), 1);
    records.extend([(OFFSET_KEY, None), (GROUP_KEY, None)]);
    assert_eq!(load(&records).list().count(), 0);
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let error = Loader::default().replay(&hex(OFFSET_KEY), Some(&hex("0005"))).unwrap_err();
    assert_eq!(error, RecordError::UnknownVersion { kind: "an offset's", found: 5, known: 4 });
}

#[test]
fn a_record_cut_at_any_byte_is_refused() {
    for (key, value) in [(hex(OFFSET_KEY), hex(OFFSET_VALUE)), (hex(GROUP_KEY), group_value("m"))] {
        let cut_keys = (0..key.len()).map(|end| (&key[..end], &value[..]));
        for (key, value) in cut_keys.chain((0..value.len()).map(|end| (&key[..], &value[..end]))) {
            let result = Loader::default().replay(key, Some(value));
            assert!(matches!(result, Err(RecordError::Malformed(_))), "{key:?} {value:?} gave {result:?}");
        }
    }
}
