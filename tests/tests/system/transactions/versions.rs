//! Every version of the APIs that a producer or a broker sends to a coordinator, each with a success and a refusal.

use daybook_tests::eventually;
use daybook_wire::ResponseError::{self, *};
use daybook_wire::messages::{AddPartitionsToTxnRequest, ApiVersionsRequest, GroupId, InitProducerIdRequest};

use super::producer::{FIRST, LONG_MS, Producer, added};
use super::standalone;
use crate::groups::requests::{outcome, text};

fn fenced(version: i16, known_from: i16) -> ResponseError {
    if version >= known_from { ProducerFenced } else { InvalidProducerEpoch }
}

#[test]
fn the_features_tell_clients_to_use_the_newer_protocols() {
    let server = standalone(&[]);
    let request = ApiVersionsRequest::default().with_client_software_name(text("a"));
    for version in 3..=4 {
        let response = server.connect().call(&request.clone().with_client_software_version(text("1")), version);
        let finalized: Vec<_> =
            response.finalized_features.iter().map(|it| (&*it.name, it.max_version_level)).collect();
        let supported: Vec<_> = response.supported_features.iter().map(|it| (&*it.name, it.max_version)).collect();
        assert_eq!(finalized, [("group.version", 1), ("transaction.version", 2)]);
        assert_eq!(supported, finalized);
        assert!(response.finalized_features_epoch >= 0, "clients pass over features that have no epoch");
    }
}

#[test]
fn init_producer_id() {
    let server = standalone(&["--set=transaction.max.timeout.ms=600000"]);
    let (first, new) = (Producer::start(server.address(), "p", FIRST), Producer::new(server.address(), "p", FIRST));
    for version in 0..=5 {
        let init =
            |request: InitProducerIdRequest| new.ask(&request, version, |it| it.error_code).map(|it| it.producer_id);
        assert_eq!(init(new.init_request(LONG_MS)), Ok(first.id));
        assert_eq!(init(new.init_request(LONG_MS + 1)), Err(InvalidTransactionTimeout));
        assert_eq!(init(new.init_request(0)), Err(InvalidTransactionTimeout));
        if version >= 3 {
            assert_eq!(init(first.init_request(LONG_MS)), Err(fenced(version, 4)));
        }
    }
}

#[test]
fn adding_and_ending() {
    let server = standalone(&[]);
    let (zombie, group) = (Producer::start(server.address(), "p", FIRST), GroupId(text("g")));
    let producer = Producer::start(server.address(), "p", FIRST);
    for version in 0..=5 {
        let add = |it: &Producer| it.ask(&it.add_request("t", &[0]), version.min(3), |it| added(it)[0]).err();
        assert_eq!((add(&zombie), add(&producer)), (Some(fenced(version, 2)), None));
        let offsets = |it: &Producer| it.ask(&it.add_offsets_request(&group), version.min(4), |it| it.error_code).err();
        assert_eq!((offsets(&zombie), offsets(&producer)), (Some(fenced(version, 2)), None));

        let end =
            |it: &Producer| it.ask(&it.end_request(true), version, |it| it.error_code).map(|it| it.producer_epoch);
        let next_epoch = if version >= 5 { producer.epoch + 1 } else { -1 };
        assert_eq!((end(&zombie), end(&producer)), (Err(fenced(version, 2)), Ok(next_epoch)));
        producer.wait_for("CompleteCommit");
    }
}

#[test]
fn one_bad_partition_keeps_the_others_out() {
    let server = standalone(&[]);
    let producer = Producer::start(server.address(), "p", FIRST);
    let add = |topic, partitions| -> Vec<_> {
        let response = producer.coordinator().1.call(&producer.add_request(topic, partitions), 3);
        added(&response).into_iter().map(outcome).collect()
    };
    assert_eq!(add("t", &[0, 2]), [Err(OperationNotAttempted), Err(UnknownTopicOrPartition)]);
    assert_eq!(add("__transaction_state", &[0]), [Err(TopicAuthorizationFailed)]);
    assert_eq!(producer.describe().unwrap().transaction_state.as_str(), "Empty");
}

#[test]
fn a_broker_adds_and_verifies_for_many_transactions_at_once() {
    let server = standalone(&[]);
    for version in 4..=5 {
        let [adding, verifying, zombie, _] =
            ["a", "v", "z", "z"].map(|name| Producer::start(server.address(), name, FIRST));
        verifying.add("t", &[1]).unwrap();
        let request = AddPartitionsToTxnRequest::default().with_transactions(vec![
            adding.errand("t", &[0]),
            verifying.errand("t", &[0, 1]).with_verify_only(true),
            zombie.errand("t", &[0]),
        ]);
        let expected = [Ok(()), Err(TransactionAbortable), Ok(()), Err(ProducerFenced)];
        eventually("every answer", || {
            let outcomes: Vec<_> = added(&server.connect().call(&request, version)).into_iter().map(outcome).collect();
            if outcomes == expected { Ok(()) } else { Err(outcomes) }
        });
        assert_eq!(adding.describe().unwrap().topics[0].partitions, [0]);
        assert_eq!(verifying.describe().unwrap().topics[0].partitions, [1]);
    }
}
