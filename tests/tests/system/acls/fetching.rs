//! A fetch session, or a fetch that waits, must not carry a right further than its ACL goes.

use daybook_tests::{Connection, acl, batch_of, fetch_request, produce_request, wait_until};
use daybook_wire::ResponseError::{self, FetchSessionIdNotFound, TopicAuthorizationFailed};
use daybook_wire::messages::{FetchRequest, FetchResponse};

use super::{Site, error, requests};

const BY_NAME: i16 = 12;
const ANN_READS: &str = "allow ann Read Topic orders";

fn site() -> Site {
    let mut site = Site::start(&["ann", "bob"]);
    site.create_topic("orders");
    site.admin.create_acls(&[ANN_READS, "allow bob Read Topic orders"]);
    site
}

fn produce(site: &mut Site) {
    let response = site.admin.call(&produce_request("orders", 0, &batch_of(&["record"])), BY_NAME);
    assert_eq!(error(response.responses[0].partition_responses[0].error_code), None);
}

fn withdraw(site: &mut Site) {
    let response = site.admin.call(&requests::delete_acl(acl(ANN_READS)), 3);
    assert_eq!(response.filter_results[0].matching_acls.len(), 1);
}

/// For each partition that the response names, its error and whether it has records.
fn outcomes(response: &FetchResponse) -> Vec<(Option<ResponseError>, bool)> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions.map(|it| (error(it.error_code), it.records.as_ref().is_some_and(|bytes| !bytes.is_empty()))).collect()
}

fn open_session(connection: &mut Connection) -> i32 {
    connection.call(&fetch_request("orders", 0, 0).with_session_epoch(0), BY_NAME).session_id
}

fn fetch_in(connection: &mut Connection, session: i32, epoch: i32) -> FetchResponse {
    connection.call(&FetchRequest::default().with_session_id(session).with_session_epoch(epoch), BY_NAME)
}

#[test]
fn a_session_follows_the_rights_of_its_user_and_serves_no_other() {
    let mut site = site();
    let (mut ann, mut bob) = (site.connect("ann"), site.connect("bob"));
    let session = open_session(&mut ann);
    assert_eq!(error(fetch_in(&mut bob, session, 1).error_code), Some(FetchSessionIdNotFound));
    let closing_epoch = -1;
    fetch_in(&mut bob, session, closing_epoch);
    let quiet = fetch_in(&mut ann, session, 1);
    assert_eq!((error(quiet.error_code), outcomes(&quiet)), (None, vec![]));

    withdraw(&mut site);
    assert_eq!(outcomes(&fetch_in(&mut ann, session, 2)), [(Some(TopicAuthorizationFailed), false)]);
    produce(&mut site);
    assert_eq!(outcomes(&fetch_in(&mut ann, session, 3)), [(Some(TopicAuthorizationFailed), false)]);
    site.admin.create_acls(&[ANN_READS]);
    assert_eq!(outcomes(&fetch_in(&mut ann, session, 4)), [(None, true)]);
}

#[test]
fn a_fetch_that_waits_gets_nothing_once_its_right_is_withdrawn() {
    let mut site = site();
    let mut ann = site.connect("ann");
    let request = fetch_request("orders", 0, 0).with_session_epoch(0).with_min_bytes(1).with_max_wait_ms(500_000);
    let waiting = ann.send(&request, BY_NAME);
    wait_until("the fetch to start", || site.server.metric("daybook_fetch_sessions") == 1.0);
    withdraw(&mut site);
    produce(&mut site);
    assert_eq!(outcomes(&ann.receive(waiting)), [(Some(TopicAuthorizationFailed), false)]);
}
