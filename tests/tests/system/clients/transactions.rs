//! Each client that has transactions consumes, transforms and produces in them, and reads only what was committed.

use std::process::Command;

use daybook_tests::{Server, eventually, wait_until};
use daybook_wire::ResponseError::TransactionalIdNotFound;
use daybook_wire::messages::{DescribeTransactionsRequest, FindCoordinatorRequest};

use super::groups::assert_read;
use super::program::{Program, Running};
use crate::groups::requests::{Group, outcome, text};

const TRANSACTION_KEY: i8 = 1;
/// It ends with a commit, so a consumer that has read the last record has passed every abort.
const ENDINGS: [&str; 6] = ["abort", "commit", "commit", "abort", "abort", "commit"];

pub(super) fn copies_records_in_transactions(program: Program) {
    copy_and_read_back(program, &mut program.command());
}

#[test]
#[ignore = "needs Kafka's Java client"]
fn java_copies_records_with_the_second_version_of_transactions() {
    let log_requests = "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.clients.NetworkClient=debug";
    let log = copy_and_read_back(Program::Java, Program::Java.command().env("JDK_JAVA_OPTIONS", log_requests));
    let sent = |request: &str| log.matches(&format!("request with header RequestHeader(apiKey={request}")).count();
    assert!(sent("END_TXN, apiVersion=5,") >= ENDINGS.len(), "{log}");
    assert_eq!(sent("END_TXN, apiVersion=5,"), sent("END_TXN,"));
    assert_eq!(sent("ADD_PARTITIONS_TO_TXN,") + sent("ADD_OFFSETS_TO_TXN,"), 0);
}

/// Gives the log of the program that copied.
fn copy_and_read_back(program: Program, copier: &mut Command) -> String {
    let server = Server::standalone(&[
        "--topic=from:1",
        "--topic=to:1",
        "--set=offsets.topic.num.partitions=1",
        "--set=transaction.state.log.num.partitions=1",
    ]);
    let (bootstrap, group) = (server.address().to_string(), Group::new(server.address(), "copier"));
    await_coordinators(&server);
    let records = ["gzip a first", "gzip b second", "gzip c third"].map(String::from);
    Program::Librdkafka.run(&["produce", &bootstrap, "from"]).produce(&records);

    let mut copier = Running::start(copier.args(["transact", &bootstrap, "from", "to", "copier"]));
    let mut reader = program.run(&["consume", &bootstrap, "to", "reader", "eager"]);
    let mut committed = 0;
    for ending in ENDINGS {
        copier.ask(ending, "ended");
        committed += i64::from(ending == "commit");
        assert_eq!(stable_offset(&group), committed, "after this ending: {ending}");
    }
    copier.stop();

    eventually("the last record", || Some(reader.records()).filter(|read| read.contains(&records[2])).ok_or("unread"));
    reader.stop();
    assert_read(&mut [&mut reader], &records);

    // The aborted records were really written, so the reader has really passed over them.
    let batches = server.client().fetch("to", 0, 0).unwrap();
    let written = batches.iter().filter(|batch| !batch.is_control());
    assert_eq!(written.map(|batch| batch.is_transactional()).collect::<Vec<_>>(), [true; ENDINGS.len()]);
    copier.process().stderr()
}

/// Some clients give up on a coordinator within seconds, and a busy machine may need longer for the first.
fn await_coordinators(server: &Server) {
    Group::new(server.address(), "any").coordinator();
    let find = FindCoordinatorRequest::default().with_key_type(TRANSACTION_KEY).with_key(text("any"));
    let describe = DescribeTransactionsRequest::default().with_transactional_ids(vec![text("any").into()]);
    wait_until("a transaction coordinator", || {
        let mut connection = server.connect();
        connection.call(&find, 3);
        outcome(connection.call(&describe, 0).transaction_states[0].error_code) == Err(TransactionalIdNotFound)
    });
}

/// The group's offset in its one partition, or 0 if it has none, once no transaction has one pending.
#[track_caller]
fn stable_offset(group: &Group) -> i64 {
    eventually("the transaction's end to reach the group", || {
        let response = group.connect().call(&group.fetch_all().with_require_stable(true), 7);
        match response.topics.iter().flat_map(|topic| &topic.partitions).next() {
            Some(partition) if partition.error_code != 0 => Err(partition.error_code),
            found => Ok(found.map_or(0, |partition| partition.committed_offset.max(0))),
        }
    })
}
