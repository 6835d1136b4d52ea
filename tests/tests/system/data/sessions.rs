//! Fetch sessions.

use std::time::{Duration, Instant};

use daybook_tests::{Server, batch_of, now_ms, wait_until};
use daybook_wire::ResponseError::*;
use daybook_wire::StrBytes;
use daybook_wire::messages::DeleteTopicsRequest;
use daybook_wire::messages::fetch_request::ForgottenTopic;

use super::*;

fn in_session(request: FetchRequest, id: i32, epoch: i32) -> FetchRequest {
    request.with_session_id(id).with_session_epoch(epoch)
}

#[test]
fn at_every_version_a_session_is_told_only_what_has_changed() {
    let server = Server::standalone(&["--topic=t:3"]);
    let topic_id = server.client().metadata(&["t"]).topics[0].topic_id;
    let mut connection = server.connect();
    for (end, version) in (0..).zip(7..=18) {
        let mut fetch = |mut request: FetchRequest, id, epoch| {
            request.topics.iter_mut().for_each(|topic| topic.topic_id = topic_id);
            connection.call(&in_session(request, id, epoch), version)
        };
        let opened = fetch(fetch_of("t", [(1, end), (0, end)]), 0, 0);
        let id = opened.session_id;
        assert_eq!(base_offsets(&opened), [(1, vec![]), (0, vec![])]);
        assert_eq!(base_offsets(&fetch(FetchRequest::default(), id, 1)), []);

        server.client().produce("t", 1, &["a"]);
        assert_eq!(base_offsets(&fetch(FetchRequest::default(), id, 2)), [(1, vec![end])]);
        assert_eq!(base_offsets(&fetch(fetch_of("t", [(1, end + 1), (2, 0)]), id, 3)), [(2, vec![])]);

        server.client().produce("t", 0, &["b"]);
        let forgotten = ForgottenTopic::default().with_topic(topic_name("t")).with_topic_id(topic_id);
        let forget = FetchRequest::default().with_forgotten_topics_data(vec![forgotten.with_partitions(vec![0])]);
        let last = fetch(forget, id, 4);
        assert_eq!((last.session_id, base_offsets(&last)), (id, vec![]));

        assert_eq!(error(fetch(FetchRequest::default(), id, 4).error_code), Some(InvalidFetchSessionEpoch));
        assert_eq!(fetch(FetchRequest::default(), id, -1).session_id, 0);
        assert_eq!(error(fetch(FetchRequest::default(), id, 5).error_code), Some(FetchSessionIdNotFound));
    }
    assert_eq!(server.metric("daybook_fetch_sessions"), 0.0);
}

#[test]
fn a_session_keeps_to_names_or_to_ids() {
    let server = Server::standalone(&["--topic=t:1"]);
    let mut connection = server.connect();
    let id = connection.call(&in_session(fetch_of("t", [(0, 0)]), 0, 0), 12).session_id;
    let response = connection.call(&in_session(FetchRequest::default(), id, 1), 13);
    assert_eq!(error(response.error_code), Some(FetchSessionTopicIdError));
}

#[test]
fn a_client_that_finds_the_cache_full_is_served_without_a_session() {
    let server = Server::standalone(&["--topic=t:1", "--set=max.incremental.fetch.session.cache.slots=1"]);
    server.client().produce("t", 0, &["a"]);
    let open = || server.connect().call(&in_session(fetch_of("t", [(0, 0)]), 0, 0), BY_NAME);
    assert_ne!(open().session_id, 0);
    let without = open();
    assert_eq!((without.session_id, base_offsets(&without)), (0, vec![(0, vec![0])]));
}

#[test]
fn an_idle_session_waits_its_full_time_and_a_record_wakes_it() {
    let server = Server::standalone(&["--topic=t:2"]);
    let mut connection = server.connect();
    let id = connection.call(&in_session(fetch_of("t", [(0, 0), (1, 0)]), 0, 0), BY_NAME).session_id;
    let waiting = |epoch, ms| in_session(FetchRequest::default().with_min_bytes(1).with_max_wait_ms(ms), id, epoch);
    let began = Instant::now();
    assert_eq!(base_offsets(&connection.call(&waiting(1, 300), BY_NAME)), []);
    assert!(began.elapsed() >= Duration::from_millis(300));

    let parked = connection.send(&waiting(2, FOR_EVER_MS), BY_NAME);
    server.client().produce("t", 1, &["a"]);
    assert_eq!(base_offsets(&connection.receive(parked)), [(1, vec![0])]);
}

#[test]
fn a_session_hears_of_a_partition_that_it_no_longer_names_when_that_is_trimmed_or_deleted() {
    let server = Server::standalone(&["--set=log.retention.check.interval.ms=50"]);
    server.client().create_topic("t", 1, 1, &[]);
    server.client().produce_batch("t", 0, &stamped(Codec::None, &[now_ms() - 7_200_000; 3])).unwrap();
    let (mut connection, mut epochs) = (server.connect(), 1..);
    let id = connection.call(&in_session(fetch_of("t", [(0, 3)]), 0, 0), BY_NAME).session_id;
    let mut news = || {
        let mut response = connection.call(&in_session(FetchRequest::default(), id, epochs.next().unwrap()), BY_NAME);
        response
            .responses
            .pop()
            .map(|topic| (error(topic.partitions[0].error_code), topic.partitions[0].log_start_offset))
    };
    assert_eq!(news(), None);

    set_topic_setting(&mut server.connect(), "t", "retention.ms", "1h");
    wait_until("the new start", || news() == Some((None, 3)));
    assert_eq!(news(), None);

    server.connect().call(&DeleteTopicsRequest::default().with_topic_names(vec![topic_name("t")]), 5);
    wait_until("the error", || news() == Some((Some(UnknownTopicOrPartition), -1)));
    assert_eq!(news(), Some((Some(UnknownTopicOrPartition), -1)), "an error is repeated");
}

#[test]
fn a_session_that_changes_its_isolation_level_gets_what_was_held_back() {
    let server = Server::standalone(&["--topic=t:1", "--set=transaction.partition.verification.enable=false"]);
    let open = BatchBuilder::new().producer(7, 0, 0).transactional().record(now_ms(), None, None).build();
    let (_, mut connection) = server.client().leader("t", 0);
    let request = produce_request("t", 0, &open).with_transactional_id(Some(StrBytes::from_static_str("id").into()));
    assert_eq!(produced(&connection.call(&request, 11)), Ok(0));

    let opened = connection.call(&in_session(fetch_of("t", [(0, 0)]).with_isolation_level(1), 0, 0), BY_NAME);
    assert_eq!(base_offsets(&opened), [(0, vec![])]);
    let uncommitted = in_session(FetchRequest::default().with_isolation_level(0), opened.session_id, 1);
    assert_eq!(base_offsets(&connection.call(&uncommitted, BY_NAME)), [(0, vec![0])]);
}

#[test]
fn a_session_gathers_until_it_has_its_minimum_from_partitions_that_it_no_longer_names() {
    let server = Server::standalone(&["--topic=t:3"]);
    let (mut connection, batch) = (server.connect(), batch_of(&["a"]));
    let id = connection.call(&in_session(fetch_of("t", [(0, 0), (1, 0), (2, 0)]), 0, 0), BY_NAME).session_id;
    let request = FetchRequest::default().with_min_bytes(3 * batch.size() as i32).with_max_wait_ms(FOR_EVER_MS);
    let parked = connection.send(&in_session(request, id, 1), BY_NAME);
    for partition in [2, 0, 2] {
        server.client().produce_batch("t", partition, &batch).unwrap();
    }
    assert_eq!(base_offsets(&connection.receive(parked)), [(0, vec![0]), (2, vec![0, 1])]);
}

/// The client never moves on, so every partition always has more. Some have a batch that fits only if it comes first,
/// and after the restart those are also the ones that must be read from the bookie.
#[test]
fn under_a_small_limit_none_of_a_hundred_busy_partitions_starves() {
    const PARTITIONS: i32 = 100;
    let mut server = Server::standalone(&["--topic=t:100"]);
    let (small, large) = (batch_of(&[[0; 200]]), batch_of(&[[0; 5000]]));
    let fill = |server: &Server, batch: &Batch, wanted: fn(&i32) -> bool| {
        for partition in (0..PARTITIONS).filter(wanted) {
            server.client().produce_batch("t", partition, batch).unwrap();
        }
    };
    fill(&server, &large, |partition| partition % 7 == 3);
    server.restart();
    fill(&server, &small, |partition| partition % 7 != 3);
    (3..PARTITIONS).step_by(7).for_each(|partition| drop(server.client().leader("t", partition)));

    let mut connection = server.connect();
    let (mut request, mut id) = (fetch_of("t", (0..PARTITIONS).map(|partition| (partition, 0))), 0);
    let mut starving: Vec<_> = (0..PARTITIONS).collect();
    for epoch in 0..PARTITIONS {
        let response = connection.call(&in_session(request.with_max_bytes(1000), id, epoch), BY_NAME);
        let served = base_offsets(&response);
        starving.retain(|partition| !served.contains(&(*partition, vec![0])));
        (request, id) = (FetchRequest::default(), response.session_id);
    }
    assert!(starving.is_empty(), "never served: {starving:?}");
}
