//! Commits, aborts, fencing and timeouts on one server.

use daybook_tests::{eventually, topic_name, wait_until};
use daybook_wire::ResponseError::*;
use daybook_wire::messages::DeleteTopicsRequest;

use super::producer::{FIRST, LONG_MS, Producer, SECOND};
use super::reading::{committed, stable_offset};
use super::standalone;
use crate::groups::requests::{Group, outcome};

#[test]
fn records_and_offsets_are_committed_or_aborted_together() {
    for protocol in [FIRST, SECOND] {
        let server = standalone(&[]);
        let (mut producer, group) =
            (Producer::start(server.address(), "p", protocol), Group::new(server.address(), "g"));
        for (offset, value, commit) in [(1, "one", true), (2, "two", false), (3, "three", true), (4, "four", false)] {
            producer.write("t", 0, value).unwrap();
            producer.write("t", 1, value).unwrap();
            producer.send_offset(&group, offset).unwrap();
            assert_eq!(stable_offset(&group), Err(UnstableOffsetCommit));
            assert_eq!(server.metric("daybook_transactions_open"), 1.0);
            if commit { producer.commit() } else { producer.abort() }.unwrap();
        }
        for partition in 0..2 {
            assert_eq!(committed(server.address(), "t", partition), ["one", "three"]);
        }
        assert_eq!(eventually("a stable offset", || stable_offset(&group)), 3);
        let counts = || ["open", "committed", "aborted"].map(|it| server.metric(&format!("daybook_transactions_{it}")));
        wait_until("the metrics", || counts() == [0.0, 2.0, 2.0]);
    }
}

#[test]
fn a_new_producer_aborts_and_fences_the_old_one() {
    let server = standalone(&[]);
    for (partition, protocol) in [(0, FIRST), (1, SECOND)] {
        let mut zombie = Producer::start(server.address(), "p", protocol);
        zombie.write("t", partition, "zombie").unwrap();
        let mut heir = Producer::start(server.address(), "p", protocol);
        assert!(heir.id == zombie.id && heir.epoch > zombie.epoch);

        assert_eq!(zombie.write_without_adding("t", partition, "zombie"), Err(InvalidProducerEpoch));
        assert_eq!(zombie.commit(), Err(ProducerFenced));
        assert_eq!(zombie.init(LONG_MS), Err(ProducerFenced));
        heir.write("t", partition, "heir").unwrap();
        heir.commit().unwrap();
        assert_eq!(committed(server.address(), "t", partition), ["heir"]);
    }
}

#[test]
fn a_request_waits_for_markers_instead_of_sending_its_client_away() {
    let server = standalone(&[]);
    // Each of these finds markers under way, its own. On a busy machine they may outlast the wait.
    eventually("an answer at the first try", || {
        let previous = Producer::start(server.address(), "p", FIRST);
        previous.add("t", &[0]).unwrap();
        outcome(previous.coordinator().1.call(&previous.init_request(LONG_MS), 5).error_code)
    });
}

/// As Flink does when it recovers from a checkpoint.
#[test]
fn a_transaction_is_committed_twice_from_new_connections_with_its_saved_id_and_epoch() {
    let mut server = standalone(&[]);
    for (partition, protocol) in [(0, FIRST), (1, SECOND)] {
        let mut producer = Producer::start(server.address(), "sink", protocol);
        producer.write("t", partition, "once").unwrap();
        let recover = || producer.clone().commit();
        assert_eq!([recover(), recover()], [Ok(()); 2]);
        server.restart();
        assert_eq!(recover(), Ok(()));
        assert_eq!(committed(server.address(), "t", partition), ["once"]);
    }
}

#[test]
fn an_abandoned_transaction_is_aborted_at_its_timeout_even_after_a_restart() {
    let mut server = standalone(&[]);
    let group = Group::new(server.address(), "g");
    group.coordinator();
    // On a busy machine the timeout may pass before everything is in the transaction.
    let mut timeout_ms = 1000;
    let abandoned = eventually("a transaction to abandon", || {
        timeout_ms *= 2;
        let mut producer = Producer::new(server.address(), "gone", SECOND);
        producer.init(timeout_ms)?;
        producer.write("t", 0, "abandoned")?;
        producer.send_offset(&group, 5).map(|()| producer)
    });
    server.restart();
    server.client().produce("t", 0, &["later"]);

    assert_eq!(committed(server.address(), "t", 0), ["later"]);
    assert_eq!(eventually("a stable offset", || stable_offset(&group)), -1);
    abandoned.wait_for("CompleteAbort");
}

#[test]
fn a_transaction_ends_though_one_of_its_topics_is_gone() {
    let server = standalone(&["--topic=doomed:1"]);
    let mut producer = Producer::start(server.address(), "p", SECOND);
    producer.write("doomed", 0, "lost").unwrap();
    producer.write("t", 0, "kept").unwrap();
    let delete = DeleteTopicsRequest::default().with_topic_names(vec![topic_name("doomed")]).with_timeout_ms(LONG_MS);
    assert_eq!(server.connect().call(&delete, 5).responses[0].error_code, 0);

    producer.commit().unwrap();
    producer.wait_for("CompleteCommit");
    assert_eq!(committed(server.address(), "t", 0), ["kept"]);
}

#[test]
fn an_idle_id_is_forgotten_with_a_tombstone() {
    let server =
        standalone(&["--set=transactional.id.expiration.ms=1", "--set=transaction.state.log.num.partitions=1"]);
    let producer = Producer::start(server.address(), "p", FIRST);
    wait_until("the id to expire", || producer.describe() == Err(TransactionalIdNotFound));
    assert_eq!(producer.add("t", &[0]), Err(InvalidProducerIdMapping));

    let last = server.client().fetch("__transaction_state", 0, 0).unwrap().pop().unwrap();
    let records = last.records().unwrap();
    let record = records.iter().last().unwrap().unwrap();
    assert_eq!((record.key, record.value), (Some(&b"\0\0\0\x01p"[..]), None));
}
