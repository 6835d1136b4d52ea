//! Offsets in transactions, from TxnOffsetCommit to the marker that settles them.

use std::error::Error;

use daybook_tests::{Client, Cluster, Connection, Server, eventually, wait_until};
use daybook_wire::messages::{TransactionalId, TxnOffsetCommitRequest};
use daybook_wire::{Batch, ResponseError};

use super::requests::{Group, commit, outcome, text};
use crate::transactions::producer::{Producer, SECOND};
use crate::transactions::reading::stable_offset;

const FLAGS: &[&str] = &["--set=offsets.topic.num.partitions=4", "--set=transaction.state.log.num.partitions=4"];
const UNSTABLE: Result<i64, ResponseError> = Err(ResponseError::UnstableOffsetCommit);

type Attempt<T> = Result<T, Box<dyn Error>>;

/// The outcome for each partition, once it is not one that clients retry.
fn pend(group: &Group, request: &TxnOffsetCommitRequest, version: i16) -> Vec<Result<(), ResponseError>> {
    use ResponseError::{ConcurrentTransactions, CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator};
    eventually("an answer that is final", || -> Attempt<_> {
        let response = group.connect().try_call(request, version)?;
        let outcomes: Vec<_> = response.topics[0].partitions.iter().map(|it| outcome(it.error_code)).collect();
        match outcomes[0] {
            Err(
                error @ (ConcurrentTransactions | CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator),
            ) => Err(error.into()),
            _ => Ok(outcomes),
        }
    })
}

/// Markers follow the answer to EndTxn.
fn settled(group: &Group) -> i64 {
    eventually("a marker", || stable_offset(group))
}

fn standalone(flags: &[&str]) -> (Server, Group, Producer) {
    let server = Server::standalone(&[&["--topic=t:2"], FLAGS, flags].concat());
    let (group, producer) = (Group::new(server.address(), "g"), Producer::start(server.address(), "p", SECOND));
    (server, group, producer)
}

#[test]
fn at_every_version_offsets_wait_for_their_transaction() {
    let (_server, group, mut producer) = standalone(&[]);
    let mut expected = -1;
    for (version, committed) in (0..=5).flat_map(|version| [(version, true), (version, false)]) {
        let offset = i64::from(10 * version) + i64::from(committed);
        if version < 5 {
            producer.ask(&producer.add_offsets_request(&group.id), 3, |it| it.error_code).unwrap();
        }
        let outcomes = pend(&group, &producer.offsets_request(&group, &[(0, offset), (2, offset)]), version);
        assert_eq!(outcomes, [Ok(()), Err(ResponseError::UnknownTopicOrPartition)], "version {version}");
        assert_eq!(stable_offset(&group), UNSTABLE);
        assert_eq!(group.offsets().first().map_or(-1, |(_, offset)| *offset), expected);

        producer.end(committed, version).unwrap();
        expected = if committed { offset } else { expected };
        assert_eq!(settled(&group), expected, "version {version}");
    }
}

#[test]
fn offsets_are_refused_outside_a_transaction_and_from_a_fenced_producer_or_member() {
    let (server, group, producer) = standalone(&[]);
    let request = producer.offsets_request(&group, &[(0, 5)]);
    assert_eq!(pend(&group, &request, 3), [Err(ResponseError::InvalidTxnState)]);
    assert_eq!(pend(&group, &request, 4), [Err(ResponseError::TransactionAbortable)]);

    let successor = Producer::start(server.address(), "p", SECOND);
    assert_eq!(pend(&group, &request, 5), [Err(ResponseError::InvalidProducerEpoch)]);

    let member = group.sole_member(None);
    let request = successor.offsets_request(&group, &[(0, 5)]).with_member_id(member.id.clone());
    let stale = request.clone().with_generation_id(member.generation - 1);
    assert_eq!(pend(&group, &stale, 5), [Err(ResponseError::IllegalGeneration)]);
    assert_eq!(stable_offset(&group), Ok(-1));
    assert_eq!(pend(&group, &request.with_generation_id(member.generation), 5), [Ok(())]);
}

#[test]
fn without_verification_only_the_second_version_asks_the_coordinator() {
    let (_server, group, producer) = standalone(&["--set=transaction.partition.verification.enable=false"]);
    let request = producer.offsets_request(&group, &[(0, 5)]).with_transactional_id(TransactionalId(text("unknown")));
    assert_eq!(pend(&group, &request, 5), [Err(ResponseError::InvalidProducerIdMapping)]);
    assert_eq!(pend(&group, &request, 4), [Ok(())]);
}

#[test]
fn pending_offsets_survive_a_crash_and_lose_to_a_later_plain_commit() {
    let (mut server, group, mut producer) = standalone(&[]);
    assert_eq!(pend(&group, &producer.offsets_request(&group, &[(0, 5), (1, 5)]), 5), [Ok(()), Ok(())]);
    assert_eq!(commit(&mut group.connect(), &group.commit("t", &[(1, 3)]), 9), [Ok(())]);
    server.restart();
    assert_eq!(stable_offset(&group), UNSTABLE);
    producer.commit().unwrap();
    assert_eq!(settled(&group), 5);
    assert_eq!(group.offsets(), [(0, 5), (1, 3)]);
    server.restart();
    assert_eq!(group.offsets(), [(0, 5), (1, 3)]);
}

#[test]
fn compaction_keeps_the_offsets_that_count_and_those_that_are_pending() {
    let eager = [
        "--set=offsets.topic.num.partitions=1",
        "--set=log.cleaner.backoff.ms=20",
        "--set=log.cleaner.max.compaction.lag.ms=50",
        "--set=log.cleaner.delete.retention.ms=0",
    ];
    let (mut server, group, mut producer) = standalone(&eager);
    assert_eq!(commit(&mut group.connect(), &group.commit("t", &[(0, 1)]), 9), [Ok(())]);
    assert_eq!(pend(&group, &producer.offsets_request(&group, &[(0, 2), (1, 2)]), 5), [Ok(()), Ok(())]);
    assert_eq!(commit(&mut group.connect(), &group.commit("t", &[(1, 3)]), 9), [Ok(())]);
    producer.commit().unwrap();
    assert_eq!(pend(&group, &producer.offsets_request(&group, &[(0, 4), (1, 4)]), 5), [Ok(()), Ok(())]);
    producer.abort().unwrap();
    wait_until("one record for each partition", || {
        let batches = server.client().fetch("__consumer_offsets", 0, 0).unwrap();
        batches.iter().filter(|batch| !batch.is_control()).map(Batch::record_count).sum::<i32>() == 2
    });
    assert_eq!(pend(&group, &producer.offsets_request(&group, &[(0, 5)]), 5), [Ok(())]);

    server.restart();
    assert_eq!((group.offsets(), stable_offset(&group)), (vec![(0, 2), (1, 3)], UNSTABLE));
    producer.commit().unwrap();
    assert_eq!(settled(&group), 5);
}

/// The group's coordinator is on one broker and the transaction's on another, so each calls the other.
#[test]
#[ignore = "needs etcd"]
fn transactions_reach_a_group_coordinator_that_dies_returns_on_another_port_and_freezes() {
    let mut cluster = Cluster::start(3, 2, &[FLAGS, &["--set=broker.session.timeout.ms=3000"]].concat());
    cluster.client().create_topic("t", 1, 3, &[]);
    let (steady, other) = (cluster.brokers[0].address(), cluster.brokers[1].broker_id());
    let client = Client::new(vec![steady]);
    let mut names = (0..4).cycle().map(|name| name.to_string());
    let mut apart = || {
        eventually("a coordinator on each broker", || -> Attempt<_> {
            let group = (0..4).map(|name| Group::new(steady, &name.to_string())).find(|it| it.coordinator().0 == other);
            let producer = Producer::start(steady, &names.next().unwrap(), SECOND);
            let group = group.filter(|_| producer.coordinator().0 != other);
            Ok((group.ok_or("they are together")?, producer))
        })
    };

    let (group, mut producer) = apart();
    assert_eq!(pend(&group, &producer.offsets_request(&group, &[(0, 5)]), 5), [Ok(())]);
    cluster.brokers[1].kill();
    assert_eq!(stable_offset(&group), UNSTABLE);
    producer.commit().unwrap();
    assert_eq!(settled(&group), 5);

    cluster.brokers[1].restart();
    assert_eq!(cluster.brokers[1].broker_id(), other);
    let (group, mut producer) = apart();
    assert_eq!(pend(&group, &producer.offsets_request(&group, &[(0, 6)]), 5), [Ok(())]);
    producer.commit().unwrap();
    assert_eq!(settled(&group), 6);

    assert_eq!(pend(&group, &producer.offsets_request(&group, &[(0, 7)]), 5), [Ok(())]);
    cluster.brokers[1].pause();
    // The sleeper may have been given this coordinator too by now, and would never answer.
    eventually("the transaction to end", || -> Attempt<_> {
        Ok(outcome(Connection::open(steady)?.try_call(&producer.end_request(true), 5)?.error_code)?)
    });
    wait_until("the sleeper's eviction", || client.metadata(&[]).brokers.len() == 1);
    assert_eq!(settled(&group), 7);
}
