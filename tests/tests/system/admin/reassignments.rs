//! Placing partitions by hand: assignments, reassignments and elections.

use daybook_tests::{Cluster, Connection, Server, topic_name, wait_until};
use daybook_wire::ApiKey;
use daybook_wire::ResponseError::{self, *};
use daybook_wire::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use daybook_wire::messages::create_partitions_request::{CreatePartitionsAssignment, CreatePartitionsTopic};
use daybook_wire::messages::create_topics_request::CreatableReplicaAssignment;
use daybook_wire::messages::elect_leaders_request::TopicPartitions;
use daybook_wire::messages::{
    AlterPartitionReassignmentsRequest, BrokerId, CreatePartitionsRequest, ElectLeadersRequest,
    ListPartitionReassignmentsRequest,
};
use serde_json::json;

use super::{LONG_LEASE, TIMEOUT_MS, create, error, look_up, new_topic, versions};
use crate::http::{ask, tell};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

type Errors = Vec<Option<ResponseError>>;

fn ids(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}

/// A partition with no list has its reassignment cancelled.
fn request(topic: &str, lists: &[(i32, Option<&[i32]>)]) -> AlterPartitionReassignmentsRequest {
    let partition = |&(index, list): &(i32, Option<&[i32]>)| {
        ReassignablePartition::default().with_partition_index(index).with_replicas(list.map(ids))
    };
    let topic = ReassignableTopic::default().with_name(topic_name(topic));
    AlterPartitionReassignmentsRequest::default()
        .with_topics(vec![topic.with_partitions(lists.iter().map(partition).collect())])
        .with_timeout_ms(TIMEOUT_MS)
}

fn send(broker: &mut Connection, request: &AlterPartitionReassignmentsRequest, version: i16) -> Errors {
    broker.call(request, version).responses[0].partitions.iter().map(|it| error(it.error_code)).collect()
}

#[track_caller]
fn reassign(broker: &mut Connection, partition: i32, list: &[i32]) {
    assert_eq!(send(broker, &request("t", &[(partition, Some(list))]), 1), [None]);
}

/// Without `partitions`, it is for all of every topic.
fn elect(broker: &mut Connection, kind: i8, partitions: Option<&[i32]>, version: i16) -> Errors {
    let topic =
        |indexes: &[i32]| vec![TopicPartitions::default().with_topic(topic_name("t")).with_partitions(indexes.into())];
    let request = ElectLeadersRequest::default().with_election_type(kind).with_topic_partitions(partitions.map(topic));
    let results = broker.call(&request, version).replica_election_results;
    results[0].partition_result.iter().map(|it| error(it.error_code)).collect()
}

/// Of each partition, the leader and the replicas.
fn layout(broker: &mut Connection) -> Vec<(i32, Vec<i32>)> {
    let partitions = look_up(broker, "t").partitions;
    partitions.iter().map(|it| (it.leader_id.0, it.replica_nodes.iter().map(|id| id.0).collect())).collect()
}

fn copies(server: &Server) -> i64 {
    ask(server, "GET /topics/t").of(200)["replicationFactor"].as_i64().unwrap()
}

#[test]
fn each_partition_of_a_request_gets_its_own_answer_at_every_version() {
    let server = Server::standalone(&[]);
    let (broker, id) = (&mut server.connect(), server.broker_id());
    create(broker, new_topic("t", 2, 1));
    for version in versions(broker, ApiKey::AlterPartitionReassignments, 0..=1) {
        let lists: [(i32, Option<&[i32]>); _] =
            [(0, Some(&[id])), (1, Some(&[])), (1, Some(&[id, id])), (1, Some(&[id + 1])), (2, Some(&[id])), (0, None)];
        let invalid = Some(InvalidReplicaAssignment);
        let expected = [None, invalid, invalid, invalid, Some(UnknownTopicOrPartition), Some(NoReassignmentInProgress)];
        assert_eq!(send(broker, &request("t", &lists), version), expected);
        let mut twice = request("t", &lists[..1]);
        twice.topics.extend(request("t", &lists[1..2]).topics);
        let answers = broker.call(&twice, version).responses;
        assert_eq!(answers.iter().map(|it| error(it.partitions[0].error_code)).collect::<Vec<_>>(), [None, invalid]);
        assert_eq!(send(broker, &request("missing", &lists[..1]), version), [Some(UnknownTopicOrPartition)]);
    }
    for version in versions(broker, ApiKey::ListPartitionReassignments, 0..=0) {
        let response = broker.call(&ListPartitionReassignmentsRequest::default().with_topics(None), version);
        assert_eq!((response.error_code, response.topics), (0, vec![]));
    }
    for version in versions(broker, ApiKey::ElectLeaders, 0..=2) {
        let expected = [Some(ElectionNotNeeded), Some(ElectionNotNeeded), Some(UnknownTopicOrPartition)];
        assert_eq!(elect(broker, PREFERRED, Some(&[0, 1, 2]), version), expected);
        assert_eq!(elect(broker, PREFERRED, None, version), []);
    }
    assert_eq!(elect(broker, UNCLEAN, Some(&[0]), 2), [Some(ElectionNotNeeded)]);
    assert_eq!(elect(broker, 2, Some(&[0]), 2), [Some(InvalidRequest)]);
}

#[test]
#[ignore = "needs etcd"]
fn a_partition_is_owned_by_the_first_running_broker_on_its_list_until_it_is_unassigned() {
    let mut cluster = Cluster::start(2, 2, &[LONG_LEASE]);
    let (client, broker) = (cluster.client(), &mut cluster.brokers[0].connect());
    let [a, b] = [0, 1].map(|place| cluster.brokers[place].broker_id());
    let list = CreatableReplicaAssignment::default().with_broker_ids(ids(&[b, a]));
    let created = create(broker, new_topic("t", -1, -1).with_assignments(vec![list]));
    assert_eq!((created.num_partitions, created.replication_factor), (1, 2));
    let mut grow = |list: &[i32]| {
        let lists = vec![CreatePartitionsAssignment::default().with_broker_ids(ids(list))];
        let topic = CreatePartitionsTopic::default().with_name(topic_name("t")).with_count(2);
        let request = CreatePartitionsRequest::default().with_topics(vec![topic.with_assignments(Some(lists))]);
        error(broker.call(&request.with_timeout_ms(TIMEOUT_MS), 3).results[0].error_code)
    };
    assert_eq!([grow(&[b]), grow(&[b, a])], [Some(InvalidReplicaAssignment), None]);
    wait_until("the assigned leaders", || layout(broker) == [(b, vec![b, a]), (b, vec![b, a])]);
    client.produce("t", 0, &["kept"]);

    assert!(cluster.brokers[1].terminate().success());
    wait_until("the second choice", || layout(broker) == [(a, vec![a]), (a, vec![a])]);
    assert_eq!(elect(broker, PREFERRED, Some(&[0]), 2), [Some(PreferredLeaderNotAvailable)]);
    cluster.brokers[1].restart();
    wait_until("the first choice again", || layout(broker) == [(b, vec![b, a]), (b, vec![b, a])]);

    reassign(broker, 0, &[a, b]);
    reassign(broker, 1, &[a, b]);
    wait_until("the new leaders", || layout(broker) == [(a, vec![a, b]), (a, vec![a, b])]);
    assert_eq!(client.values("t", 0), ["kept"]);
    tell(&cluster.brokers[0], "PATCH /topics/t", json!({"unassign": true})).of(200);
    wait_until("an even spread", || layout(broker).iter().any(|(leader, _)| *leader == b));
}

#[test]
#[ignore = "needs etcd"]
fn the_longest_list_sets_the_copies_and_a_list_of_the_length_shown_changes_none() {
    let cluster = Cluster::start(3, 2, &[LONG_LEASE]);
    let (server, broker) = (&cluster.brokers[0], &mut cluster.brokers[0].connect());
    let [a, b] = [0, 1].map(|place| cluster.brokers[place].broker_id());
    create(broker, new_topic("t", 2, 3));
    wait_until("both brokers to be shown", || layout(broker)[0].1.len() == 2);
    reassign(broker, 0, &[a, b]);
    reassign(broker, 1, &[b, a]);
    assert_eq!(copies(server), 3);

    let forbidden = request("t", &[(0, Some(&[a]))]).with_allow_replication_factor_change(false);
    assert_eq!(send(broker, &forbidden, 1), [Some(InvalidReplicationFactor)]);
    tell(server, "PATCH /topics/t", json!({"unassign": true})).of(200);
    reassign(broker, 0, &[a]);
    assert_eq!(copies(server), 3, "the other partition has not asked for fewer");
    reassign(broker, 1, &[a]);
    assert_eq!(copies(server), 1);
    reassign(broker, 1, &[b, a]);
    assert_eq!(copies(server), 2);
    wait_until("the lists as they were given", || layout(broker) == [(a, vec![a]), (b, vec![b, a])]);
}
