//! The consumer protocol on the wire: every version of its two APIs, and a coordinator that moves.

use daybook_tests::{CLIENT_ID, Cluster, Connection, Server, eventually, topic_name};
use daybook_wire::ResponseError;
use daybook_wire::messages::consumer_group_describe_response::DescribedGroup;
use daybook_wire::messages::consumer_group_heartbeat_request::TopicPartitions;
use daybook_wire::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupHeartbeatRequest, DeleteTopicsRequest, DescribeGroupsRequest,
    ListGroupsRequest,
};

use super::requests::{Group, commit, outcome, text};

/// No session ends while a test runs, and no answer gives up on a slow disk.
const PATIENT: &[&str] = &[
    "--set=group.consumer.session.timeout.ms=600000",
    "--set=group.consumer.max.session.timeout.ms=600000",
    "--set=offsets.commit.timeout.ms=600000",
];

fn standalone() -> Server {
    Server::standalone(&[PATIENT, &["--topic=t:4"]].concat())
}

/// Says everything in each heartbeat, and reads just what it was last assigned.
struct Consumer {
    connection: Connection,
    request: ConsumerGroupHeartbeatRequest,
    version: i16,
}

impl Consumer {
    fn new(group: &Group, id: &str, version: i16) -> Self {
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(group.id.clone())
            .with_member_id(text(id))
            .with_rebalance_timeout_ms(600_000)
            .with_subscribed_topic_names(Some(vec![topic_name("t")]))
            .with_topic_partitions(Some(Vec::new()));
        Self { connection: group.connect(), request, version }
    }

    /// Its epoch, and its partitions of whichever topics.
    #[track_caller]
    fn heartbeat(&mut self) -> Result<(i32, Vec<i32>), ResponseError> {
        let response = self.connection.call(&self.request, self.version);
        outcome(response.error_code)?;
        let topics = response.assignment.map(|assignment| assignment.topic_partitions).unwrap_or_default();
        let partitions = topics.iter().flat_map(|topic| topic.partitions.clone()).collect();
        let owned = topics.into_iter();
        let owned =
            owned.map(|it| TopicPartitions::default().with_topic_id(it.topic_id).with_partitions(it.partitions));
        self.request.topic_partitions = Some(owned.collect());
        (self.request.member_id, self.request.member_epoch) = (response.member_id.unwrap(), response.member_epoch);
        Ok((response.member_epoch, partitions))
    }

    /// Heartbeats until it is told this, which waits for a broker to learn of a topic or for a coordinator to settle.
    #[track_caller]
    fn reach(&mut self, epoch: i32, partitions: &[i32]) {
        eventually("an assignment", || match self.heartbeat() {
            Ok(told) if told == (epoch, partitions.to_vec()) => Ok(()),
            other => Err(other),
        });
    }
}

#[track_caller]
fn describe(group: &Group, version: i16) -> DescribedGroup {
    let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![group.id.clone(); 2]);
    let mut groups = group.connect().call(&request.with_include_authorized_operations(true), version).groups;
    assert_eq!(groups.len(), 1);
    groups.remove(0)
}

#[test]
fn two_members_share_a_topic_and_are_described_at_every_version() {
    let server = standalone();
    for version in 0..=1 {
        let group = Group::new(server.address(), &format!("g{version}"));
        let mut a = Consumer::new(&group, "a", version);
        a.request = a.request.with_instance_id(Some(text("one"))).with_rack_id(Some(text("east")));
        a.request.server_assignor = Some(text("range"));
        assert_eq!(a.heartbeat(), Ok((1, vec![0, 1, 2, 3])));
        // Only in version 0 does the coordinator make up an id.
        let mut b = Consumer::new(&group, "", version);
        if version > 0 {
            assert_eq!(b.heartbeat(), Err(ResponseError::InvalidRequest));
            b.request.member_id = text("b");
        }
        assert_eq!(b.heartbeat(), Ok((2, vec![])));

        let described = describe(&group, version);
        assert_eq!((described.group_state.as_str(), described.assignor_name.as_str()), ("Reconciling", "range"));
        assert_eq!((described.group_epoch, described.assignment_epoch, described.members.len()), (2, 2, 2));
        assert!(described.authorized_operations > 0);
        let member = described.members.iter().find(|member| member.member_id.as_str() == "a").unwrap();
        assert_eq!((member.instance_id.as_deref(), member.rack_id.as_deref()), (Some("one"), Some("east")));
        assert_eq!((member.client_id.as_str(), member.client_host.as_str()), (CLIENT_ID, "/127.0.0.1"));
        assert_eq!((member.member_epoch, member.member_type), (1, [-1, 1][version as usize]));
        assert_eq!(member.subscribed_topic_names, [topic_name("t")]);
        let (assigned, target) =
            (&member.assignment.topic_partitions[0], &member.target_assignment.topic_partitions[0]);
        assert_eq!((&assigned.topic_name, assigned.partitions.len()), (&topic_name("t"), 4));
        assert_eq!(target.partitions, [0, 1]);

        assert_eq!([a.heartbeat(), a.heartbeat()], [Ok((1, vec![0, 1])), Ok((2, vec![0, 1]))]);
        assert_eq!(b.heartbeat(), Ok((2, vec![2, 3])));
        assert_eq!(a.connection.call(&a.request, version).heartbeat_interval_ms, 5000);
        let request = group.commit("t", &[(0, 5)]).with_member_id(text("a")).with_generation_id_or_member_epoch(2);
        assert_eq!(commit(&mut a.connection, &request, 9), [Ok(())]);
        assert_eq!(commit(&mut a.connection, &request, 8), [Err(ResponseError::UnsupportedVersion)]);

        a.request.member_epoch = -1;
        assert_eq!(a.heartbeat(), Ok((-1, vec![])));
        assert_eq!(b.heartbeat(), Ok((3, vec![0, 1, 2, 3])));
    }
}

#[test]
fn each_kind_of_group_is_listed_by_type_and_described_only_by_its_own_api() {
    let server = standalone();
    let (classic, consumers) = (Group::new(server.address(), "classic"), Group::new(server.address(), "consumers"));
    let mut connection = classic.sole_member(None).connection;
    Consumer::new(&consumers, "a", 1).heartbeat().unwrap();
    let mut list = |types: &[&str], states: &[&str]| {
        let [types, states] = [types, states].map(|names| names.iter().map(|name| text(name)).collect());
        let request = ListGroupsRequest::default().with_types_filter(types).with_states_filter(states);
        let groups = eventually("a list of groups", || {
            let response = connection.call(&request, 5);
            outcome(response.error_code).map(|()| response.groups)
        });
        let each = groups.iter().map(|it| format!("{} {} {}", it.group_type, it.protocol_type, it.group_state));
        each.collect::<Vec<_>>()
    };
    assert_eq!(list(&["Consumer"], &[]), ["consumer consumer Stable"]);
    assert_eq!(list(&["classic", "share"], &["stable"]), ["classic chores Stable"]);
    assert_eq!((list(&[], &[]).len(), list(&[], &["Reconciling"]).len()), (2, 0));

    assert_eq!(outcome(describe(&classic, 1).error_code), Err(ResponseError::GroupIdNotFound));
    let request = DescribeGroupsRequest::default().with_groups(vec![consumers.id.clone()]);
    for (version, expected) in [(5, Ok(())), (6, Err(ResponseError::GroupIdNotFound))] {
        let described = connection.call(&request, version).groups.remove(0);
        assert_eq!((described.group_state.as_str(), outcome(described.error_code)), ("Dead", expected));
    }
}

#[test]
fn a_pattern_follows_the_clusters_topics() {
    let server = standalone();
    let mut a = Consumer::new(&Group::new(server.address(), "g"), "a", 1);
    a.request = a.request.with_subscribed_topic_names(None).with_subscribed_topic_regex(Some(text("logs-(")));
    assert_eq!(a.heartbeat(), Err(ResponseError::InvalidRegularExpression));
    a.request.subscribed_topic_regex = Some(text("logs-.*"));
    assert_eq!(a.heartbeat(), Ok((1, vec![])));
    server.client().create_topic("logs-a", 2, 1, &[]);
    a.reach(2, &[0, 1]);
    let request = DeleteTopicsRequest::default().with_topic_names(vec![topic_name("logs-a")]).with_timeout_ms(60_000);
    assert_eq!(outcome(server.connect().call(&request, 5).responses[0].error_code), Ok(()));
    a.reach(3, &[]);
}

#[test]
#[ignore = "needs etcd"]
fn a_hand_over_of_partitions_goes_on_after_the_coordinators_crash() {
    let mut cluster = Cluster::start(3, 2, &[PATIENT, &["--set=offsets.topic.num.partitions=4"]].concat());
    cluster.client().create_topic("t", 4, 3, &[]);
    // The offsets topic is made after `t`, so a broker that coordinates anything knows of `t`.
    let (coordinator, _) = Group::new(cluster.brokers[0].address(), "g").coordinator();
    let other = cluster.brokers.iter().find(|broker| broker.broker_id() != coordinator).unwrap();
    let group = Group::new(other.address(), "g");
    let (mut a, mut b) = (Consumer::new(&group, "a", 1), Consumer::new(&group, "b", 1));
    a.reach(1, &[0, 1, 2, 3]);
    b.reach(2, &[]);
    a.reach(1, &[0, 1]);
    let before = describe(&group, 1);

    cluster.broker_with_id(coordinator).kill();
    (a.connection, b.connection) = (group.connect(), group.connect());
    assert_eq!(describe(&group, 1), before);
    assert_eq!(b.heartbeat(), Ok((2, vec![])), "`a` has not said that it let go");
    a.reach(2, &[0, 1]);
    b.reach(2, &[2, 3]);
    let after = describe(&group, 1);
    assert_eq!((after.group_state.as_str(), after.group_epoch), ("Stable", 2));
}
