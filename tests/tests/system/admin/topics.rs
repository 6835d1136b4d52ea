//! CreateTopics, CreatePartitions and DeleteTopics.

use daybook_tests::{Connection, Server, topic_name};
use daybook_wire::ApiKey;
use daybook_wire::ResponseError::{self, *};
use daybook_wire::messages::create_partitions_request::{CreatePartitionsAssignment, CreatePartitionsTopic};
use daybook_wire::messages::create_topics_request::CreatableReplicaAssignment;
use daybook_wire::messages::delete_topics_request::DeleteTopicState;
use daybook_wire::messages::{BrokerId, CreatePartitionsRequest, DeleteTopicsRequest};

use super::{
    OFFSETS_TOPIC, TIMEOUT_MS, create, create_request, error, exists, look_up, new_topic, versions, with_setting,
};

fn growth(name: &str, count: i32) -> CreatePartitionsTopic {
    CreatePartitionsTopic::default().with_name(topic_name(name)).with_count(count).with_assignments(None)
}

fn grow_request(topics: impl IntoIterator<Item = CreatePartitionsTopic>) -> CreatePartitionsRequest {
    CreatePartitionsRequest::default().with_topics(topics.into_iter().collect()).with_timeout_ms(TIMEOUT_MS)
}

fn named(name: &str) -> DeleteTopicState {
    DeleteTopicState::default().with_name(Some(topic_name(name)))
}

fn delete(broker: &mut Connection, names: &[&str], version: i16) -> Vec<Option<ResponseError>> {
    let request = DeleteTopicsRequest::default().with_timeout_ms(TIMEOUT_MS);
    let request = match version {
        ..6 => request.with_topic_names(names.iter().map(|name| topic_name(name)).collect()),
        _ => request.with_topics(names.iter().map(|name| named(name)).collect()),
    };
    broker.call(&request, version).responses.iter().map(|result| error(result.error_code)).collect()
}

#[test]
fn a_topic_is_created_at_every_version_and_has_leaders_when_the_answer_comes() {
    let server = Server::standalone(&["--set", "num.partitions=4"]);
    let broker = &mut server.connect();
    for version in versions(broker, ApiKey::CreateTopics, 2..=7) {
        let (given, default) = (format!("given-{version}"), format!("default-{version}"));
        let request = create_request([
            with_setting(new_topic(&given, 2, 3), "retention.ms", Some("1h")),
            new_topic(&default, -1, -1),
        ]);
        let validated = broker.call(&request.clone().with_validate_only(true), version).topics;
        assert!(validated.iter().all(|result| result.error_code == 0) && !exists(broker, &given));

        let results = broker.call(&request, version).topics;
        for (result, partitions) in results.iter().zip([2, 4]) {
            assert_eq!((result.error_code, &result.error_message), (0, &None));
            let topic = look_up(broker, &result.name);
            let leaders: Vec<_> = topic.partitions.iter().map(|partition| partition.leader_id.0).collect();
            assert_eq!(leaders, vec![server.broker_id(); partitions]);
            if version >= 5 {
                assert_eq!((result.num_partitions, result.replication_factor), (partitions as i32, 1));
            }
            assert_eq!(result.topic_id == topic.topic_id, version >= 7);
        }
        if version >= 5 {
            let retention = results[0].configs.iter().flatten().find(|config| &*config.name == "retention.ms").unwrap();
            assert_eq!((retention.value.as_deref(), retention.config_source), (Some("3600000"), 1));
        }
        assert!(
            broker
                .call(&request, version)
                .topics
                .iter()
                .all(|result| error(result.error_code) == Some(TopicAlreadyExists))
        );
    }
}

#[test]
fn a_bad_topic_is_refused_with_kafkas_code_and_a_reason_and_spoils_no_other() {
    let server = Server::standalone(&[]);
    let broker = &mut server.connect();
    create(broker, new_topic("a.b", 1, 1));
    let bad = || new_topic("bad", 1, 1);
    let id = server.broker_id();
    let assigned = |lists: &[(i32, &[i32])]| {
        let list = |&(index, brokers): &(i32, &[i32])| {
            let brokers = brokers.iter().copied().map(BrokerId).collect();
            CreatableReplicaAssignment::default().with_partition_index(index).with_broker_ids(brokers)
        };
        new_topic("bad", -1, -1).with_assignments(lists.iter().map(list).collect())
    };
    let cases = [
        (new_topic("", 1, 1), InvalidTopicException),
        (new_topic("..", 1, 1), InvalidTopicException),
        (new_topic("a/b", 1, 1), InvalidTopicException),
        (new_topic("é", 1, 1), InvalidTopicException),
        (new_topic(&"x".repeat(250), 1, 1), InvalidTopicException),
        (new_topic("a_b", 1, 1), InvalidTopicException),
        (new_topic("bad", 0, 1), InvalidPartitions),
        (new_topic("bad", -2, 1), InvalidPartitions),
        (new_topic("bad", 1, 0), InvalidReplicationFactor),
        (new_topic("bad", 1, -2), InvalidReplicationFactor),
        (with_setting(bad(), "retention.mss", Some("1")), InvalidConfig),
        (with_setting(bad(), "retention.ms", Some("soon")), InvalidConfig),
        (with_setting(bad(), "retention.ms", Some(&"\u{1}".repeat(30_000))), InvalidConfig),
        (with_setting(bad(), "retention.ms", None), InvalidConfig),
        (with_setting(bad(), "remote.storage.enable", Some("true")), InvalidConfig),
        (assigned(&[(0, &[id])]).with_num_partitions(1), InvalidRequest),
        (assigned(&[(0, &[])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[id + 1])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[id, id])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[id]), (0, &[id])]), InvalidReplicaAssignment),
        (assigned(&[(0, &[id]), (2, &[id])]), InvalidReplicaAssignment),
        (new_topic(OFFSETS_TOPIC, 1, 1), InvalidRequest),
    ];
    for (number, (topic, expected)) in cases.into_iter().enumerate() {
        let good = format!("good-{number}");
        let results = broker.call(&create_request([topic, new_topic(&good, 1, 1)]), 4).topics;
        let errors: Vec<_> = results.iter().map(|result| error(result.error_code)).collect();
        assert_eq!(errors, [Some(expected), None], "case {number}");
        assert!(results[0].error_message.as_ref().is_some_and(|message| !message.is_empty()) && exists(broker, &good));
    }

    let twice = broker.call(&create_request([bad(), bad()]), 7).topics;
    assert_eq!(twice.iter().map(|result| error(result.error_code)).collect::<Vec<_>>(), [Some(InvalidRequest)]);
    for too_many in [[i32::MAX, i32::MAX], [5000, 5001]] {
        let request = create_request([new_topic("bad", too_many[0], 1), new_topic("worse", too_many[1], 1)]);
        assert!(broker.call(&request, 7).topics.iter().all(|result| error(result.error_code) == Some(PolicyViolation)));
    }
    assert!(!exists(broker, "bad"));
    create(broker, new_topic(&"x".repeat(249), 1, 1));
}

#[test]
fn a_topic_grows_at_every_version_and_never_shrinks() {
    let server = Server::standalone(&[]);
    let broker = &mut server.connect();
    create(broker, new_topic("t", 1, 1));
    for version in versions(broker, ApiKey::CreatePartitions, 0..=3) {
        let count = i32::from(version) + 2;
        let request = grow_request([growth("t", count)]);
        assert_eq!(broker.call(&request.clone().with_validate_only(true), version).results[0].error_code, 0);
        assert_eq!(look_up(broker, "t").partitions.len() as i32, count - 1);
        assert_eq!(broker.call(&request, version).results[0].error_code, 0);
        assert_eq!(server.client().produce("t", count - 1, &["new"]), 0);

        let assignment = CreatePartitionsAssignment::default().with_broker_ids(vec![BrokerId(server.broker_id())]);
        for (topics, expected) in [
            (vec![growth("t", count)], InvalidPartitions),
            (vec![growth("t", i32::MIN)], InvalidPartitions),
            (vec![growth("t", 10_001)], PolicyViolation),
            (vec![growth("t", i32::MAX)], PolicyViolation),
            (vec![growth("t", 9), growth("t", 10)], InvalidRequest),
            (vec![growth("t", count + 2).with_assignments(Some(vec![assignment]))], InvalidReplicaAssignment),
            (vec![growth("missing", 2)], UnknownTopicOrPartition),
        ] {
            let results = broker.call(&grow_request(topics), version).results;
            assert_eq!(results.iter().map(|result| error(result.error_code)).collect::<Vec<_>>(), [Some(expected)]);
        }
        assert_eq!(look_up(broker, "t").partitions.len() as i32, count);
    }
}

#[test]
fn a_topic_is_deleted_at_every_version_and_its_name_starts_afresh() {
    let server = Server::standalone(&[]);
    let (broker, client) = (&mut server.connect(), server.client());
    for version in versions(broker, ApiKey::DeleteTopics, 1..=6) {
        create(broker, new_topic("t", 2, 1));
        assert_eq!(client.produce("t", 0, &[version.to_string()]), 0);
        assert_eq!(client.values("t", 0), [version.to_string()]);
        assert_eq!(delete(broker, &["t", "t"], version), [Some(InvalidRequest)]);
        assert_eq!(delete(broker, &["missing", "t"], version), [Some(UnknownTopicOrPartition), None]);
        assert!(!exists(broker, "t"));
    }
}

#[test]
fn a_topic_is_deleted_by_its_id_but_not_by_that_of_its_former_self() {
    let server = Server::standalone(&[]);
    let broker = &mut server.connect();
    let by_id = DeleteTopicState::default().with_topic_id(create(broker, new_topic("t", 1, 1)).topic_id);
    let delete = |broker: &mut Connection, topic| {
        let request = DeleteTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS);
        let result = broker.call(&request, 6).responses.remove(0);
        (error(result.error_code), result.name)
    };
    assert_eq!(delete(broker, DeleteTopicState::default().with_name(None)).0, Some(InvalidRequest));
    assert_eq!(delete(broker, by_id.clone().with_name(Some(topic_name("t")))).0, Some(InvalidRequest));
    assert_eq!(delete(broker, by_id.clone().with_name(None)), (None, Some(topic_name("t"))));

    create(broker, new_topic("t", 1, 1));
    assert_eq!(delete(broker, by_id.with_name(None)), (Some(UnknownTopicId), None));
    assert!(exists(broker, "t"));
}

#[test]
fn deletion_can_be_turned_off() {
    let server = Server::standalone(&["--set", "delete.topic.enable=false", "--topic", "t"]);
    let broker = &mut server.connect();
    assert_eq!(delete(broker, &["t"], 2), [Some(InvalidRequest)]);
    assert_eq!(delete(broker, &["t"], 3), [Some(TopicDeletionDisabled)]);
    assert!(exists(broker, "t"));
}

#[test]
fn the_offsets_topic_can_be_neither_grown_nor_deleted() {
    let server = Server::standalone(&["--set", "offsets.topic.num.partitions=2", "--topic", OFFSETS_TOPIC]);
    let broker = &mut server.connect();
    assert_eq!(
        error(broker.call(&grow_request([growth(OFFSETS_TOPIC, 3)]), 3).results[0].error_code),
        Some(InvalidRequest)
    );
    assert_eq!(delete(broker, &[OFFSETS_TOPIC], 6), [Some(InvalidRequest)]);
    assert_eq!(look_up(broker, OFFSETS_TOPIC).partitions.len(), 2);
}
