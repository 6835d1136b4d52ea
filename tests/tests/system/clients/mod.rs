//! Unchanged Kafka clients against a real server. `tests/clients` has a small program for each.

mod compaction;
mod frameworks;
mod groups;
mod logins;
mod program;
mod toolbox;
mod tools;
mod transactions;

use daybook_tests::{Process, Server, wait_until};

use self::groups::{
    follows_a_coordinator_that_is_killed, follows_a_coordinator_that_is_killed_during_a_rebalance,
    rebalances_cooperatively, rebalances_eagerly, restarts_as_a_static_member_without_a_rebalance,
};
use self::program::Program;
use self::transactions::copies_records_in_transactions;

/// A module with a test for each scenario that the client takes.
macro_rules! suite {
    ($client:ident, $program:ident, [$($scenario:ident),+ $(,)?]) => {
        mod $client {
            $(
                #[test]
                #[ignore = "needs what tests/run installs"]
                fn $scenario() {
                    super::$scenario(super::Program::$program);
                }
            )+
        }
    };
}

suite!(franz_go, FranzGo, [rebalances_eagerly, rebalances_cooperatively, copies_records_in_transactions]);
suite!(kafka_go, KafkaGo, [rebalances_eagerly]);
suite!(kafkajs, KafkaJs, [rebalances_eagerly, copies_records_in_transactions]);
suite!(kcat, Kcat, [rebalances_eagerly, rebalances_cooperatively]);
suite!(sarama, Sarama, [rebalances_eagerly, copies_records_in_transactions]);
suite!(sarama_for_kafka_1_0, SaramaForKafka1, [rebalances_eagerly]);
suite!(sarama_for_the_newest_kafka, SaramaForTheNewestKafka, [rebalances_eagerly, copies_records_in_transactions]);
suite!(
    kafka_python,
    KafkaPython,
    [
        rebalances_eagerly,
        rebalances_cooperatively,
        restarts_as_a_static_member_without_a_rebalance,
        copies_records_in_transactions,
    ]
);
suite!(
    librdkafka,
    Librdkafka,
    [
        rebalances_eagerly,
        rebalances_cooperatively,
        restarts_as_a_static_member_without_a_rebalance,
        follows_a_coordinator_that_is_killed,
        follows_a_coordinator_that_is_killed_during_a_rebalance,
        copies_records_in_transactions,
    ]
);
// Its transactions have a test of their own, which also looks at its requests.
suite!(
    java,
    Java,
    [
        rebalances_eagerly,
        rebalances_cooperatively,
        restarts_as_a_static_member_without_a_rebalance,
        follows_a_coordinator_that_is_killed,
        follows_a_coordinator_that_is_killed_during_a_rebalance,
    ]
);

#[test]
#[ignore = "needs kafka-python"]
fn kafka_python_infers_the_release_whose_versions_are_served() {
    let server = Server::standalone(&[]);
    let mut client = Process::spawn(Program::KafkaPython.command().args(["release", &server.address().to_string()]));
    assert_eq!(client.wait_for_line(|_| true), "4.1");
}

#[test]
#[ignore = "needs sarama"]
fn a_producer_of_an_older_message_format_fails_and_the_log_says_why() {
    let server = Server::standalone(&["--topic=old:1"]);
    let mut producer = Program::SaramaForKafka0.run(&["produce", &server.address().to_string(), "old"]);
    producer.tell("gzip key value\n");
    assert!(!producer.process().wait().success());
    wait_until("the reason in the log", || server.log().contains("version 2 of Produce"));
    assert!(server.client().values("old", 0).is_empty());
}
