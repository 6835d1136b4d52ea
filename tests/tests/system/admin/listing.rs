//! DescribeTopicPartitions, DescribeLogDirs and ListConfigResources.

use daybook_tests::{Connection, Server, topic_name, wait_until};
use daybook_wire::ApiKey;
use daybook_wire::ResponseError::*;
use daybook_wire::messages::describe_log_dirs_request::DescribableLogDirTopic;
use daybook_wire::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use daybook_wire::messages::{DescribeLogDirsRequest, DescribeTopicPartitionsRequest, ListConfigResourcesRequest};

use super::configs::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use super::{error, look_up, versions};

fn page_request(names: &[&str], limit: i32, cursor: Option<(&str, i32)>) -> DescribeTopicPartitionsRequest {
    let cursor = cursor.map(|(name, at)| Cursor::default().with_topic_name(topic_name(name)).with_partition_index(at));
    DescribeTopicPartitionsRequest::default()
        .with_topics(names.iter().map(|name| TopicRequest::default().with_name(topic_name(name))).collect())
        .with_response_partition_limit(limit)
        .with_cursor(cursor)
}

/// Each topic with its partitions or its error, and then the next cursor.
fn page(broker: &mut Connection, names: &[&str], limit: i32, cursor: Option<(&str, i32)>) -> String {
    let response = broker.call(&page_request(names, limit, cursor), 0);
    let topics = response.topics.iter().map(|topic| {
        let indexes: Vec<_> = topic.partitions.iter().map(|partition| partition.partition_index).collect();
        let outcome = error(topic.error_code).map_or(format!("{indexes:?}"), |error| format!("{error:?}"));
        format!("{} {outcome}", topic.name.as_deref().unwrap())
    });
    let next = response.next_cursor.as_ref().map(|it| format!("next {}-{}", *it.topic_name, it.partition_index));
    topics.chain(next).collect::<Vec<_>>().join("; ")
}

#[test]
fn partitions_are_described_a_page_at_a_time() {
    let server =
        Server::standalone(&["--topic=c:1", "--topic=a:2", "--topic=b:3", "--set=max.request.partition.size.limit=4"]);
    let broker = &mut server.connect();
    versions(broker, ApiKey::DescribeTopicPartitions, 0..=0);
    for (names, limit, cursor, expected) in [
        (&[][..], 2000, None, "a [0, 1]; b [0, 1]; next b-2"),
        (&[], 2000, Some(("b", 2)), "b [2]; c [0]"),
        (&[], 2, None, "a [0, 1]; next b-0"),
        (&[], -1, Some(("aa", 1)), "b [0]; next b-1"),
        (&["c", "a", "c"], 3, None, "a [0, 1]; c [0]"),
        (&["c", "b", "a"], 3, Some(("b", i32::MAX)), "b []; c [0]"),
        (&["x", "c", "b b"], 3, None, "b b InvalidTopicException; c [0]; x UnknownTopicOrPartition"),
        (&["a"], 3, Some(("b", 0)), "a InvalidRequest"),
        (&["a"], 3, Some(("a", -1)), "a InvalidRequest"),
    ] {
        assert_eq!(page(broker, names, limit, cursor), expected, "{names:?} {limit} {cursor:?}");
    }

    let (paged, whole) = (broker.call(&page_request(&["c"], 1, None), 0).topics.remove(0), look_up(broker, "c"));
    let (ours, theirs) = (&paged.partitions[0], &whole.partitions[0]);
    assert_eq!(
        (paged.topic_id, ours.leader_id, ours.leader_epoch),
        (whole.topic_id, theirs.leader_id, theirs.leader_epoch)
    );
    assert_eq!((&ours.replica_nodes, &ours.isr_nodes), (&theirs.replica_nodes, &theirs.isr_nodes));
    assert_eq!((&ours.eligible_leader_replicas, &ours.last_known_elr), (&Some(vec![]), &Some(vec![])));
}

#[test]
fn a_broker_gives_the_sizes_of_its_partitions_at_every_version() {
    let server = Server::standalone(&["--topic=a:2", "--topic=b"]);
    let broker = &mut server.connect();
    server.client().produce("a", 1, &["x".repeat(50_000)]);
    for version in versions(broker, ApiKey::DescribeLogDirs, 1..=4) {
        let mut tens_of_kilobytes = |topics| {
            let directory =
                broker.call(&DescribeLogDirsRequest::default().with_topics(topics), version).results.remove(0);
            let partitions =
                directory.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)));
            let size = partitions
                .map(|(topic, it)| format!("{}-{} {}", *topic.name, it.partition_index, it.partition_size / 10_000));
            size.collect::<Vec<_>>()
        };
        wait_until("every partition to be open", || tens_of_kilobytes(None) == ["a-0 0", "a-1 5", "b-0 0"]);
        let some = |name| DescribableLogDirTopic::default().with_topic(topic_name(name)).with_partitions(vec![1, 1, 9]);
        assert_eq!(tens_of_kilobytes(Some(vec![some("a"), some("missing")])), ["a-1 5"]);
        assert_eq!(tens_of_kilobytes(Some(vec![])), [""; 0]);
    }
}

#[test]
fn the_resources_that_have_settings_are_listed() {
    let server = Server::standalone(&["--topic=t"]);
    let broker = &mut server.connect();
    versions(broker, ApiKey::ListConfigResources, 0..=1);
    let mut list = |types: &[i8], version| {
        let response = broker.call(&ListConfigResourcesRequest::default().with_resource_types(types.into()), version);
        let resources = response.config_resources.iter().map(|it| (it.resource_type, it.resource_name.to_string()));
        error(response.error_code).map_or(Ok(resources.collect::<Vec<_>>()), Err)
    };
    let (this_broker, topic) = ((BROKER, server.broker_id().to_string()), (TOPIC, "t".to_owned()));
    assert_eq!(list(&[], 1), Ok(vec![this_broker, topic.clone()]));
    assert_eq!(list(&[TOPIC, GROUP, CLIENT_METRICS, BROKER_LOGGER], 1), Ok(vec![topic]));
    assert_eq!(list(&[TOPIC, 99], 1), Err(UnsupportedVersion));
    assert_eq!(list(&[], 0), Ok(vec![]));
}
