//! Requests that the network holds back until their transaction is over.

use std::io::Write;

use daybook_tests::{CLIENT_ID, Connection};
use daybook_wire::messages::EndTxnRequest;
use daybook_wire::{Request, ResponseError};

use super::producer::{FIRST, Producer, Protocol, SECOND};
use super::reading::committed;
use super::standalone;
use crate::groups::requests::outcome;

/// Sends all of a request but its last byte, and gives the means to let that through.
fn hold_back(
    mut connection: Connection,
    request: &EndTxnRequest,
    version: i16,
) -> impl FnOnce() -> Result<(), ResponseError> + use<> {
    let mut frame = request.encode(version, 0, CLIENT_ID).unwrap().into_bytes();
    connection.stream().write_all(&frame.split_to(frame.len() - 1)).unwrap();
    move || {
        connection.stream().write_all(&frame).unwrap();
        outcome(EndTxnRequest::decode_response(connection.read_frame().unwrap(), version).unwrap().1.error_code)
    }
}

/// What the late commit is told, what the next transaction's abort is told, and what readers see.
fn commit_late(protocol: Protocol) -> ([Result<(), ResponseError>; 2], Vec<String>) {
    let server = standalone(&[]);
    let mut producer = Producer::start(server.address(), "p", protocol);
    producer.write("t", 0, "first").unwrap();
    let release = hold_back(producer.coordinator().1, &producer.end_request(true), protocol.end);
    producer.commit().unwrap();
    producer.write("t", 0, "unfinished").unwrap();
    ([release(), producer.abort()], committed(server.address(), "t", 0))
}

#[test]
fn a_late_commit_cannot_end_the_next_transaction() {
    let (answers, read) = commit_late(SECOND);
    assert_eq!(answers, [Err(ResponseError::ProducerFenced), Ok(())]);
    assert_eq!(read, ["first"]);
}

/// The gap that the documentation describes: nothing in the request tells the two transactions apart.
#[test]
fn an_older_clients_late_commit_does_end_it() {
    let (answers, read) = commit_late(FIRST);
    assert_eq!(answers, [Ok(()), Err(ResponseError::InvalidTxnState)]);
    assert_eq!(read, ["first", "unfinished"]);
}

#[test]
fn a_late_write_cannot_open_a_transaction_that_nobody_will_end() {
    let server = standalone(&[]);
    for (partition, protocol, refusal) in
        [(0, FIRST, ResponseError::TransactionAbortable), (1, SECOND, ResponseError::InvalidProducerEpoch)]
    {
        let mut producer = Producer::start(server.address(), "p", protocol);
        producer.write("t", partition, "in time").unwrap();
        let mut straggler = producer.clone();
        producer.commit().unwrap();
        producer.wait_for("CompleteCommit");
        assert_eq!(straggler.write_without_adding("t", partition, "late"), Err(refusal));
        assert_eq!(committed(server.address(), "t", partition), ["in time"]);
    }
}
