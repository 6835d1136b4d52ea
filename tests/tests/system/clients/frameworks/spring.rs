//! Spring Boot's `KafkaAdmin`, `@KafkaListener` and `KafkaTemplate`.

use daybook_tests::{Process, java};

use super::{await_exactly, cluster, write};

/// The request `fail` is answered, fails, and is answered again. `answers` is how many of the two a reader sees.
fn requests_are_answered(settings: &[&str], answers: usize) {
    let cluster = cluster();
    let bootstrap = cluster.bootstrap();
    let mut command = java("spring", "shop.WithSpring");
    command.arg(format!("--spring.kafka.bootstrap-servers={bootstrap}"));
    command.arg("--spring.kafka.consumer.auto-offset-reset=earliest").args(settings);
    let mut application = Process::spawn(&mut command);
    application.wait_for_line(|line| line == "started");

    let mut requests: Vec<_> = (0..30).map(|n| format!("{n} request-{n}")).collect();
    requests.insert(15, "99 fail".into());
    write(&bootstrap, "requests", &requests);
    let mut replies: Vec<_> = requests.iter().map(|request| request.to_uppercase()).collect();
    replies.extend(vec!["99 FAIL".to_owned(); answers - 1]);
    await_exactly(&bootstrap, "replies", &replies);
    assert_eq!(cluster.client().metadata(&["replies"]).topics[0].partitions.len(), 3, "it did not create its topic");
}

#[test]
#[ignore = "needs etcd, kcat and Spring Boot"]
fn a_listener_answers_through_a_template() {
    requests_are_answered(&[], 2);
}

#[test]
#[ignore = "needs etcd, kcat and Spring Boot"]
fn in_transactions_a_failed_listeners_answer_is_not_seen() {
    requests_are_answered(&["--spring.kafka.producer.transaction-id-prefix=shop-"], 1);
}
