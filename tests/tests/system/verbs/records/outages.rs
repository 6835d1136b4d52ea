//! Leaders that move, brokers that restart and answers that are lost, in the middle of a stream.

use std::io::Write;

use daybook_tests::{Cluster, Process, Server, wait_until};

use super::relay::Relay;
use super::{feed, numbers, start};
use crate::verbs::Run;

#[test]
#[ignore = "needs etcd"]
fn a_stream_outlasts_a_leader_and_the_broker_that_it_asks() {
    let mut cluster = Cluster::start(1, 2, &[]);
    cluster.client().create_topic("t", 1, 1, &[]);
    let leader = cluster.client().leader("t", 0).0;
    let other = cluster.brokers.iter().map(Server::broker_id).find(|&id| id != leader).unwrap();
    let relay = Relay::to(cluster.broker_with_id(other));
    let mut consumer = Process::spawn(&mut relay.verb("consume t --follow --limit 400"));
    let (producer, mut input) = start(&mut relay.verb("produce t"));
    // By a run of its own, whose end shows that the kill will find no write unanswered.
    feed(&mut relay.verb("produce t"), numbers(0..100)).assert(0, &[]);
    consumer.wait_for_line(|line| line == "99");

    cluster.broker_with_id(leader).kill();
    relay.lose_an_answer_with(r#""value":"100""#);
    wait_until("a new leader", || cluster.client().leader("t", 0).0 == other);
    input.write_all(numbers(100..200).as_bytes()).unwrap();
    consumer.wait_for_line(|line| line == "199");
    assert!(relay.has_lost_it());
    drop(input);
    Run::finish(producer).assert(0, &["Wrote 100 records"]);

    // The relay still leads to the old port, so these are written while the consumer is cut off.
    cluster.broker_with_id(other).restart();
    cluster.client().produce("t", 0, &Vec::from_iter(numbers(200..300).lines()));
    relay.turn_to(cluster.broker_with_id(other));
    feed(&mut relay.verb("produce t"), numbers(300..400)).assert(0, &[]);
    let consumed = Run::finish(consumer);
    assert_eq!((consumed.code, consumed.stdout), (0, numbers(0..400)));
}

#[test]
fn a_write_whose_answer_is_lost_is_told_and_not_repeated() {
    let server = Server::standalone(&["--topic=t"]);
    let relay = Relay::to(&server);
    relay.lose_an_answer_with(r#""offset":1"#);
    let (producer, mut input) = start(&mut relay.verb("produce t"));
    input.write_all(b"a\n").unwrap();
    wait_until("the first record", || server.client().values("t", 0) == ["a"]);
    input.write_all(b"b\n").unwrap();
    Run::finish(producer).assert(1, &["the outcome of line 2 is unknown", "Wrote 1 record before"]);
    assert_eq!(server.client().values("t", 0), ["a", "b"]);
}

#[test]
fn a_lost_answer_leaves_a_change_in_doubt_and_a_read_in_none() {
    let server = Server::standalone(&[]);
    let relay = Relay::to(&server);
    for (line, words) in [("topic create t", "may have acted on the request"), ("topic list", "Give --server")] {
        relay.lose_an_answer_with(r#""name":"t""#);
        Run::of(&mut relay.verb(line)).assert(1, &["no answer from", words]);
    }
}
