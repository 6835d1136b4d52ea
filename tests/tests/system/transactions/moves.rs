//! Transactions across brokers, and through the loss of their coordinator.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use daybook_tests::{Cluster, Connection, Server, batch_of, eventually, produce_request, wait_until};
use daybook_wire::ResponseError::{self, *};
use daybook_wire::messages::AddPartitionsToTxnRequest;

use super::FLAGS;
use super::producer::{FIRST, Producer, SECOND, added};
use super::reading::{committed, stable_offset};
use crate::groups::requests::{Group, outcome};

const PARTITIONS: i32 = 4;

/// Three bookies, two brokers and a topic `t`. Gives a producer that is reached through the broker that does not
/// coordinate it, and the id of the one that does.
fn cluster_with_producer() -> (Cluster, Producer, i32) {
    let cluster = Cluster::start(3, 2, &FLAGS);
    cluster.client().create_topic("t", PARTITIONS, 3, &[]);
    let (coordinator, _) = Producer::new(cluster.brokers[0].address(), "p", SECOND).coordinator();
    let other = cluster.brokers.iter().find(|broker| broker.broker_id() != coordinator).unwrap();
    let producer = Producer::start(other.address(), "p", SECOND);
    (cluster, producer, coordinator)
}

#[track_caller]
fn write_everywhere(producer: &mut Producer, value: &str) {
    for partition in 0..PARTITIONS {
        producer.write("t", partition, value).unwrap();
    }
}

#[track_caller]
fn assert_everywhere(bootstrap: SocketAddr, values: &[&str]) {
    for partition in 0..PARTITIONS {
        assert_eq!(committed(bootstrap, "t", partition), values, "in partition {partition}");
    }
}

#[test]
#[ignore = "needs etcd"]
fn transactions_span_brokers_and_an_open_one_outlives_its_coordinator() {
    let (mut cluster, mut producer, coordinator) = cluster_with_producer();
    let leaders: BTreeSet<_> = (0..PARTITIONS).map(|partition| cluster.client().leader("t", partition).0).collect();
    assert_eq!(leaders.len(), 2);
    let elsewhere = Connection::open(producer.bootstrap).unwrap().call(&producer.end_request(true), 5);
    assert_eq!(outcome(elsewhere.error_code), Err(NotCoordinator));

    let mut older = Producer::start(producer.bootstrap, "older", FIRST);
    write_everywhere(&mut older, "older");
    write_everywhere(&mut producer, "aborted");
    producer.abort().unwrap();
    older.commit().unwrap();
    write_everywhere(&mut producer, "before");
    cluster.broker_with_id(coordinator).kill();
    write_everywhere(&mut producer, "after");
    producer.commit().unwrap();
    assert_everywhere(producer.bootstrap, &["older", "before", "after"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_commit_is_finished_after_its_coordinator_crashes_between_the_decision_and_the_markers() {
    finish_commit_after(Server::kill);
}

#[test]
#[ignore = "needs etcd"]
fn a_commit_is_finished_after_its_coordinator_hands_over_between_the_decision_and_the_markers() {
    finish_commit_after(|broker| assert!(broker.terminate().success()));
}

fn finish_commit_after(end: fn(&mut Server)) {
    let (mut cluster, mut producer, coordinator) = cluster_with_producer();
    cluster.client().create_topic("fussy", 1, 3, &[("min.insync.replicas", "3")]);
    write_everywhere(&mut producer, "decided");
    producer.write("fussy", 0, "decided").unwrap();

    // With two bookies left, the decision and all the markers but one can be written.
    cluster.bookies[0].kill();
    let probe = produce_request("fussy", 0, &batch_of(&["probe"])).with_timeout_ms(100);
    wait_until("the partition to refuse writes", || {
        let response = cluster.client().leader("fussy", 0).1.call(&probe, 12);
        outcome(response.responses[0].partition_responses[0].error_code) == Err(NotEnoughReplicas)
    });
    let mut unanswered = producer.clone();
    producer.commit().unwrap();
    wait_until("the other markers", || producer.describe().unwrap().topics.len() == 1);
    wait_until("the next transaction to be told to wait", || {
        outcome(added(&producer.coordinator().1.call(&producer.add_request("t", &[0]), 3))[0])
            == Err(ConcurrentTransactions)
    });

    end(cluster.broker_with_id(coordinator));
    producer.wait_for("PrepareCommit");
    cluster.bookies[0].restart();
    assert_eq!(committed(producer.bootstrap, "fussy", 0).first().unwrap(), "decided");
    assert_eq!((unanswered.commit(), unanswered.epoch), (Ok(()), producer.epoch));

    write_everywhere(&mut producer, "next");
    producer.abort().unwrap();
    assert_everywhere(producer.bootstrap, &["decided"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_member_that_takes_over_gets_no_offset_until_the_commit_that_was_cut_off_is_resolved() {
    let (mut cluster, mut producer, coordinator) = cluster_with_producer();
    let mut groups = ('a'..='z').map(|name| Group::new(producer.bootstrap, &name.to_string()));
    let group = groups.find(|group| group.coordinator().0 != coordinator).unwrap();
    producer.send_offset(&group, 5).unwrap();
    producer.commit().unwrap();
    producer.write("t", 0, "result").unwrap();
    producer.send_offset(&group, 6).unwrap();

    let (_, mut connection) = producer.coordinator();
    cluster.broker_with_id(coordinator).pause();
    connection.send(&producer.end_request(true), SECOND.end);
    group.sole_member(None);
    assert_eq!(stable_offset(&group), Err(UnstableOffsetCommit));
    assert_eq!(group.offsets(), [(0, 5)]);

    cluster.broker_with_id(coordinator).kill();
    producer.wait_for("Ongoing");
    assert_eq!(stable_offset(&group), Err(UnstableOffsetCommit));
    producer.commit().unwrap();
    assert_eq!(eventually("a stable offset", || stable_offset(&group)), 6);
    assert_eq!(committed(producer.bootstrap, "t", 0), ["result"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_coordinator_that_cannot_confirm_that_it_is_one_neither_vouches_nor_fences() {
    let (mut cluster, producer, _) = cluster_with_producer();
    producer.add("t", &[0]).unwrap();
    let (_, mut connection) = producer.coordinator();
    let request = AddPartitionsToTxnRequest::default().with_transactions(vec![
        producer.errand("t", &[0]).with_verify_only(true),
        producer.errand("t", &[0]),
        // The epoch that a newer coordinator might have given out.
        producer.errand("t", &[0]).with_producer_epoch(producer.epoch + 1),
    ]);
    let mut ask = || -> Vec<_> { added(&connection.call(&request, 5)).into_iter().map(outcome).collect() };
    let is_about_the_coordinator = |answer: &Result<(), ResponseError>| {
        matches!(answer, Err(CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator))
    };
    wait_until("the usual answers", || ask() == [Ok(()), Ok(()), Err(ProducerFenced)]);

    // Either could vouch for the coordinator.
    cluster.etcd.pause(0);
    cluster.bookies[..2].iter_mut().for_each(Server::pause);
    let answers = ask();
    assert!(answers.iter().all(is_about_the_coordinator), "{answers:?}");
}

/// Markers share requests, so otherwise one such partition would hold up transactions that never wrote to it.
#[test]
#[ignore = "needs etcd"]
fn a_marker_that_has_to_wait_does_not_hide_that_the_others_in_its_request_are_written() {
    let cluster = Cluster::start(3, 1, &FLAGS);
    let bootstrap = cluster.brokers[0].address();
    for topic in ["busy", "idle"] {
        cluster.client().create_topic(topic, 1, 3, &[]);
    }
    assert!(committed(bootstrap, "idle", 0).is_empty());
    let mut producer = Producer::start(bootstrap, "p", FIRST);
    producer.add("idle", &[0]).unwrap();
    producer.write("busy", 0, "value").unwrap();

    // The idle partition has no ledger, and cannot open one.
    cluster.etcd.pause(0);
    producer.commit().unwrap();
    wait_until("only the idle partition to lack its marker", || {
        producer.describe().unwrap().topics.iter().map(|it| it.topic.as_str()).eq(["idle"])
    });
    cluster.etcd.resume(0);
    producer.wait_for("CompleteCommit");
    assert_eq!(committed(bootstrap, "busy", 0), ["value"]);
}
