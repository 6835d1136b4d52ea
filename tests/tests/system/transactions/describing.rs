//! DescribeTransactions and ListTransactions.

use daybook_tests::{eventually, now_ms};
use daybook_wire::ResponseError::*;
use daybook_wire::messages::ListTransactionsRequest;

use super::producer::{FIRST, LONG_MS, Producer};
use super::standalone;
use crate::groups::requests::{outcome, text};

#[test]
fn a_transaction_is_described_with_its_producer_and_partitions() {
    let server = standalone(&[]);
    assert_eq!(Producer::new(server.address(), "p", FIRST).describe(), Err(TransactionalIdNotFound));
    assert_eq!(Producer::new(server.address(), "", FIRST).describe(), Err(InvalidRequest));

    let (producer, before) = (Producer::start(server.address(), "p", FIRST), now_ms());
    producer.add("t", &[1, 0]).unwrap();
    let it = producer.describe().unwrap();
    assert_eq!((it.transaction_state.as_str(), it.transaction_timeout_ms), ("Ongoing", LONG_MS));
    assert_eq!((it.producer_id, it.producer_epoch), (producer.id, producer.epoch));
    assert_eq!((it.topics[0].topic.as_str(), &it.topics[0].partitions[..]), ("t", &[0, 1][..]));
    assert!((before..=now_ms()).contains(&it.transaction_start_time_ms), "{it:?}");
}

#[test]
fn a_list_holds_the_ids_that_pass_every_filter() {
    let server = standalone(&[]);
    let [idle, open, also_open] =
        ["app-1", "app-2", "other"].map(|name| Producer::start(server.address(), name, FIRST));
    open.add("t", &[0]).unwrap();
    also_open.add("t", &[0]).unwrap();
    let ask = |request: &ListTransactionsRequest, version| {
        eventually("every coordinator to load", || match server.connect().call(request, version) {
            response if outcome(response.error_code) == Err(CoordinatorLoadInProgress) => Err(response),
            response => Ok(response),
        })
    };
    let list = |request, version| {
        let mut names: Vec<_> =
            ask(&request, version).transaction_states.iter().map(|it| it.transactional_id.to_string()).collect();
        names.sort();
        names
    };
    let all = ListTransactionsRequest::default;
    let ongoing = || all().with_state_filters(vec![text("Ongoing"), text("Dead"), text("Asleep")]);
    let matching = |pattern| Some(text(pattern));

    assert_eq!(list(all(), 0), ["app-1", "app-2", "other"]);
    assert_eq!(list(ongoing(), 0), ["app-2", "other"]);
    assert_eq!(ask(&ongoing(), 0).unknown_state_filters, [text("Asleep")]);
    assert_eq!(list(all().with_producer_id_filters(vec![idle.id, also_open.id]), 0), ["app-1", "other"]);
    assert!(list(ongoing().with_duration_filter(LONG_MS.into()), 1).is_empty());
    eventually("a millisecond to pass", || list(ongoing().with_duration_filter(0), 1).get(1).cloned().ok_or(()));
    assert_eq!(list(ongoing().with_transactional_id_pattern(matching(r"app-\d")), 2), ["app-2"]);
    assert!(list(all().with_transactional_id_pattern(matching("app")), 2).is_empty(), "the whole id must match");
    let refused = ask(&all().with_transactional_id_pattern(matching("(")), 2);
    assert_eq!(outcome(refused.error_code), Err(InvalidRegularExpression));
}
