//! Throttling. Only lower bounds on time are asserted, which a slow machine cannot break.

use std::thread;
use std::time::{Duration, Instant};

use daybook_tests::{CLIENT_ID, Connection, batch_of, fetch_request, produce_request, wait_until};
use daybook_wire::Batch;
use daybook_wire::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use daybook_wire::messages::{AlterClientQuotasRequest, MetadataRequest};

use super::{Secured, admin, ann};

fn limit(admin: &mut Connection, (kind, name): (&'static str, &'static str), key: &'static str, value: f64) {
    let entity = EntityData::default().with_entity_type(kind.into()).with_entity_name(Some(name.into()));
    let op = OpData::default().with_key(key.into()).with_value(value);
    let entry = EntryData::default().with_entity(vec![entity]).with_ops(vec![op]);
    let response = admin.call(&AlterClientQuotasRequest::default().with_entries(vec![entry]), 1);
    assert_eq!(response.entries[0].error_code, 0, "{response:?}");
}

/// The throttle time.
fn send(connection: &mut Connection, bytes: usize) -> i32 {
    let response = connection.call(&produce_request("t", 0, &batch_of(&[vec![0; bytes]])), 12);
    assert_eq!(response.responses[0].partition_responses[0].error_code, 0);
    response.throttle_time_ms
}

#[test]
fn a_producer_that_ignores_its_throttle_is_held_on_one_connection_and_on_many_new_ones() {
    let server = Secured::new().standalone(&[]);
    limit(&mut admin(&server), ("user", "ann"), "producer_byte_rate", 100_000.0);
    let (mut steady, began) = (ann(&server), Instant::now());
    for bytes in [1, 200_000, 1] {
        send(&mut steady, bytes);
    }
    assert!(began.elapsed() >= Duration::from_secs(1), "one second's worth is free, and one was owed");

    let (newcomers, began) = ([(); 4].map(|()| ann(&server)), Instant::now());
    thread::scope(|scope| newcomers.map(|mut newcomer| scope.spawn(move || send(&mut newcomer, 100_000))).len());
    assert!(began.elapsed() >= Duration::from_secs(2), "the last waits for three, less the one that is free");
}

#[test]
fn a_new_connection_that_would_wait_too_long_is_closed_and_its_write_is_not_made() {
    let server = Secured::new().standalone(&[]);
    let mut admin = admin(&server);
    limit(&mut admin, ("user", "ann"), "producer_byte_rate", 100.0);
    send(&mut ann(&server), 100_000);
    let mut end = || admin.call(&fetch_request("t", 0, 0), 12).responses[0].partitions[0].high_watermark;
    let before = end();
    assert!(ann(&server).try_call(&produce_request("t", 0, &batch_of(&["a"])), 12).is_err());
    assert_eq!(end(), before);
}

#[test]
fn a_throttled_producer_is_answered_at_once_and_holds_up_nobody_else() {
    let server = Secured::new().standalone(&[]);
    let mut admin = admin(&server);
    limit(&mut admin, ("user", "ann"), "producer_byte_rate", 100.0);
    let throttle = send(&mut ann(&server), 100_000);
    assert!((900_000..=1_002_000).contains(&throttle), "{throttle}");
    assert_eq!(send(&mut admin, 100_000), 0);
    assert_eq!(ann(&server).call(&fetch_request("t", 0, 0), 12).throttle_time_ms, 0, "reading has its own quota");
    assert!(server.metric("daybook_throttled_seconds_total{quota=\"producer_byte_rate\"}") > 900.0);
}

#[test]
fn a_throttled_consumer_gets_one_batch_at_a_time_and_is_told_how_long_to_pause() {
    let server = Secured::new().standalone(&[]);
    let mut admin = admin(&server);
    let end = admin.call(&fetch_request("t", 0, 0), 12).responses[0].partitions[0].high_watermark;
    (0..3).for_each(|_| _ = send(&mut admin, 10_000));
    limit(&mut admin, ("client-id", CLIENT_ID), "consumer_byte_rate", 100.0);
    let mut response = ann(&server).call(&fetch_request("t", 0, end), 12);
    let batches = Batch::split_fetched(response.responses[0].partitions[0].records.take().unwrap()).unwrap();
    assert_eq!(batches.len(), 1);
    assert!((60_000..=101_000).contains(&response.throttle_time_ms), "{}", response.throttle_time_ms);
}

#[test]
fn requests_are_charged_for_their_work_and_not_for_their_waiting() {
    let server = Secured::new().standalone(&[]);
    let (mut admin, mut ann) = (admin(&server), ann(&server));
    limit(&mut admin, ("user", "ann"), "request_percentage", 50.0);
    let waiting = fetch_request("t", 0, 0).with_min_bytes(1 << 20).with_max_wait_ms(1000);
    assert_eq!(ann.call(&waiting, 12).throttle_time_ms, 0);
    limit(&mut admin, ("user", "ann"), "request_percentage", 0.05);
    wait_until("a throttle", || ann.call(&MetadataRequest::default(), 12).throttle_time_ms > 0);
}
