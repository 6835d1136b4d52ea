//! The records of `__consumer_offsets` and `__transaction_state`. Pieces are keys and values in turn, and an empty
//! value is a tombstone.

use std::iter::from_fn;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use daybook_coordinator::transactions::{self, EndRequest, InitRequest, Version};
use daybook_coordinator::*;
use daybook_wire::Outcome;
use uuid::Uuid;

use crate::targets::pieces;

const GROUP: &str = "g";
const TOPIC: &str = "t";
const TOPIC_ID: Uuid = Uuid::from_u128(7);
/// What a classic consumer says: a version, and a list with the one topic.
const SUBSCRIPTION: &[u8] = b"\0\0\0\0\0\x01\0\x01t";
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn load_groups(input: &[u8]) -> bool {
    let mut loader = Loader::default();
    if !replay(input, |key, value| loader.replay(key, value)) {
        return false;
    }
    let mut groups = finish(loader);
    for id in groups.list().map(|summary| summary.id).collect::<Vec<_>>() {
        assert_ne!(groups.describe(&id).is_some(), groups.describe_consumers(&id).is_some(), "a group has one kind");
        // This is what reads the subscriptions of classic members, which clients have written.
        drop(groups.delete_offsets(now(), &id, &[(TOPIC, 0)]));
    }
    true
}

pub(super) fn load_transactions(input: &[u8]) -> bool {
    let mut loader = transactions::Loader::default();
    if !replay(input, |key, value| loader.replay(key, value)) {
        return false;
    }
    let mut coordinator = loader.finish(transactions::Config { id_expiration: TIMEOUT }, now());
    // Each id is aborted or forgotten, and so written again.
    coordinator.handle_timeout(Now { instant: Instant::now() + Duration::from_hours(1000), unix_ms: i64::MAX / 2 });
    for Record { key, value } in from_fn(|| coordinator.poll_write()).flat_map(|write| write.records) {
        transactions::Loader::default().replay(&key, value.as_deref()).expect("what is written can be loaded");
    }
    true
}

fn replay(input: &[u8], mut take: impl FnMut(&[u8], Option<&[u8]>) -> Result<(), RecordError>) -> bool {
    let mut pieces = pieces(input);
    from_fn(|| pieces.next().zip(pieces.next()))
        .all(|(key, value)| take(key, (!value.is_empty()).then_some(value)).is_ok())
}

/// Of a classic group with an offset, and of a consumer group.
pub(super) fn group_records() -> impl Iterator<Item = Vec<Vec<u8>>> {
    [classic_group as fn(&mut Coordinator), consumer_group].into_iter().map(|act| {
        let mut groups = finish(Loader::default());
        act(&mut groups);
        keys_and_values(from_fn(|| groups.poll_write()))
    })
}

fn classic_group(groups: &mut Coordinator) {
    let join = JoinRequest {
        group: GROUP.into(),
        sender: Identity { member: "".into(), instance: Some("i".into()) },
        client: client(),
        session_timeout: TIMEOUT,
        rebalance_timeout: TIMEOUT,
        protocol_type: "consumer".into(),
        protocols: vec![Protocol { name: "range".into(), metadata: Bytes::from_static(SUBSCRIPTION) }],
        reason: None,
        takes_id_first: false,
        can_skip_assignment: false,
    };
    groups.join(now(), join);
    groups.handle_timeout(now());
    let Some(Reply::Join(_, held)) = groups.poll_reply() else { panic!("the join is not answered") };
    let until = held.until();
    let Joined { member, generation, .. } = held.release(until).unwrap();
    let (assignments, sender) = (vec![(member.clone(), "assigned".into())], Identity { member, instance: None });
    let (group, protocol_type, protocol) = (GROUP.into(), None, None);
    groups.sync(now(), SyncRequest { group, sender: sender.clone(), generation, protocol_type, protocol, assignments });

    let committed = Committed { topic_id: TOPIC_ID, offset: 5, leader_epoch: 1, metadata: "m".into() };
    let offsets = vec![PartitionCommit { topic: TOPIC.into(), partition: 0, committed }];
    let (group, committer, retention_ms) = (GROUP.into(), Committer::Current, Some(1000));
    drop(groups.commit(now(), &CommitRequest { group, sender, generation, committer, retention_ms, offsets }));
}

fn consumer_group(groups: &mut Coordinator) {
    let topics = Arc::<Topics>::default().followed_by([(TOPIC.into(), Topic { id: TOPIC_ID, partitions: 2 })].into());
    let heartbeat = ConsumerHeartbeat {
        group: GROUP.into(),
        sender: Identity { member: "m".into(), instance: Some("i".into()) },
        epoch: Epoch::JOIN,
        client: client(),
        viewer: Some(Viewer { user: "ann".into(), address: Ipv4Addr::LOCALHOST.into() }),
        rack: Some("r".into()),
        rebalance_timeout_ms: Some(1000),
        topics: Some([TOPIC.into()].into()),
        pattern: Some("t.*".into()),
        assignor: Some("range".into()),
        owned: Some(Vec::new()),
        brings_id: true,
    };
    drop(groups.consumer_heartbeat(now(), &topics.seen_by(|_, _| true), &heartbeat));
}

/// Of an id that is begun, opened and committed.
pub(super) fn transaction_records() -> Vec<Vec<u8>> {
    let mut coordinator =
        transactions::Loader::default().finish(transactions::Config { id_expiration: TIMEOUT }, now());
    let (id, producer, version) = ("x".into(), Producer::new(7, 0), Version::Second);
    let mut partitions = transactions::Partitions::default();
    partitions.insert(TOPIC, 0);
    drop(coordinator.init(now(), &id, InitRequest { timeout_ms: 1000, current: None }, Some(producer.id)));
    drop(coordinator.add(now(), &id, producer, &partitions, version));
    drop(coordinator.end(now(), &id, EndRequest { producer, outcome: Outcome::Commit, version }, None));
    keys_and_values(from_fn(|| coordinator.poll_write()))
}

fn keys_and_values(writes: impl Iterator<Item = Write>) -> Vec<Vec<u8>> {
    let records = writes.flat_map(|write| write.records);
    let pieces: Vec<_> = records.flat_map(|record| [record.key, record.value.unwrap_or_default()]).collect();
    assert!(pieces.len() >= 4, "a request was refused");
    pieces
}

fn finish(loader: Loader) -> Coordinator {
    let consumers = ConsumerConfig {
        session_timeout: TIMEOUT,
        heartbeat_interval: TIMEOUT,
        max_size: 2,
        assignors: vec![Assignor::Range],
    };
    let config = Config {
        session_timeouts: TIMEOUT..=TIMEOUT,
        initial_rebalance_delay: Duration::ZERO,
        max_group_size: 2,
        max_offset_metadata: 100,
        max_write_bytes: 1 << 20,
        consumers,
    };
    loader.finish(config, fastrand::Rng::with_seed(1), now())
}

fn client() -> Client {
    Client { id: "c".into(), host: "/127.0.0.1".into() }
}

fn now() -> Now {
    Now { instant: Instant::now(), unix_ms: 1_700_000_000_000 }
}
