//! InitProducerId.

use std::collections::BTreeSet;

use daybook_tests::Server;
use daybook_wire::ApiKey;
use daybook_wire::ResponseError::*;
use daybook_wire::messages::{InitProducerIdRequest, TransactionalId};

use super::{error, text, versions};

fn idempotent() -> InitProducerIdRequest {
    InitProducerIdRequest::default().with_transactional_id(None)
}

#[test]
fn every_request_gets_an_id_that_nobody_has_had_even_after_a_kill() {
    let mut server = Server::standalone(&[]);
    let mut given = BTreeSet::new();
    for _ in 0..2 {
        let broker = &mut server.connect();
        for version in versions(broker, ApiKey::InitProducerId, 0..=5) {
            let first = broker.call(&idempotent(), version);
            assert!(first.error_code == 0 && first.producer_epoch == 0 && given.insert(first.producer_id));
            if version >= 3 {
                let again =
                    broker.call(&idempotent().with_producer_id(first.producer_id).with_producer_epoch(4), version);
                assert!(again.error_code == 0 && again.producer_epoch == 0 && given.insert(again.producer_id));
            }
        }
        server.restart();
    }
}

#[test]
fn a_request_that_makes_no_sense_gets_no_id() {
    let server = Server::standalone(&[]);
    let broker = &mut server.connect();
    let transactional = |id| idempotent().with_transactional_id(Some(TransactionalId(text(id))));
    for (request, expected) in [
        (transactional("orders"), InvalidTransactionTimeout),
        (transactional(""), InvalidRequest),
        (idempotent().with_producer_epoch(0), InvalidRequest),
        (idempotent().with_producer_id(0.into()), InvalidRequest),
    ] {
        let response = broker.call(&request, 5);
        assert_eq!((error(response.error_code), response.producer_id.0), (Some(expected), -1));
    }
}
