//! Every version of every group API, each with a success and a refusal.

use std::ops::RangeInclusive;

use daybook_tests::{CLIENT_ID, Server, eventually, topic_name};
use daybook_wire::messages::leave_group_request::MemberIdentity;
use daybook_wire::messages::list_groups_response::ListedGroup;
use daybook_wire::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use daybook_wire::messages::{
    ApiVersionsRequest, DescribeGroupsRequest, FindCoordinatorRequest, LeaveGroupRequest, ListGroupsRequest,
    OffsetFetchRequest,
};
use daybook_wire::{ApiKey, ResponseError};

use super::requests::{Group, Member, commit, outcome, text};

/// A server, and its versions of `api`, which must be those of Kafka 4.1.
#[track_caller]
fn serving(api: ApiKey, kafkas: RangeInclusive<i16>) -> (Server, RangeInclusive<i16>) {
    let server = Server::standalone(&[]);
    let apis = server.connect().call(&ApiVersionsRequest::default(), 0).api_keys;
    let advertised = apis.iter().find(|it| it.api_key == api as i16).map(|it| it.min_version..=it.max_version);
    assert_eq!(advertised.as_ref(), Some(&kafkas));
    (server, kafkas)
}

#[test]
fn find_coordinator() {
    let (server, versions) = serving(ApiKey::FindCoordinator, 0..=6);
    Group::new(server.address(), "found").coordinator();
    let mut connection = server.connect();
    let mut find = |key_type, version| {
        let request = FindCoordinatorRequest::default().with_key_type(key_type);
        if version < 4 {
            let it = connection.call(&request.with_key(text("found")), version);
            return outcome(it.error_code).map(|()| (it.node_id.0, format!("{}:{}", it.host, it.port)));
        }
        let found = connection.call(&request.with_coordinator_keys(vec![text("other"), text("found")]), version);
        let [other, it] = &found.coordinators[..] else { panic!("{found:?}") };
        assert_eq!([other.key.as_str(), it.key.as_str()], ["other", "found"]);
        outcome(it.error_code).map(|()| (it.node_id.0, format!("{}:{}", it.host, it.port)))
    };
    for version in versions {
        assert_eq!(find(0, version), Ok((server.broker_id(), server.address().to_string())), "version {version}");
        if version >= 1 {
            assert_eq!(find(1, version), Ok((server.broker_id(), server.address().to_string())), "a transaction's");
            assert_eq!(find(2, version), Err(ResponseError::InvalidRequest), "there are no share groups");
        }
    }
}

#[test]
fn join_group() {
    let (server, versions) = serving(ApiKey::JoinGroup, 0..=9);
    for version in versions {
        let mut member = Group::new(server.address(), &format!("join-{version}")).member();
        let refused = member.connection.call(&member.join().with_session_timeout_ms(-1), version);
        assert_eq!(
            (outcome(refused.error_code), refused.generation_id),
            (Err(ResponseError::InvalidSessionTimeout), -1)
        );

        let mut joined = member.connection.call(&member.join(), version);
        if version >= 4 {
            assert_eq!(outcome(joined.error_code), Err(ResponseError::MemberIdRequired));
            assert_eq!(joined.protocol_name, (version < 7).then(|| text("")), "null only from version 7");
            member.id = joined.member_id;
            joined = member.connection.call(&member.join(), version);
        }
        member.accept(&joined);
        assert!(member.id.starts_with(CLIENT_ID));
        assert_eq!((joined.generation_id, &joined.leader, joined.skip_assignment), (1, &member.id, false));
        assert_eq!(joined.protocol_name, Some(text("fair")));
        assert_eq!(joined.protocol_type, (version >= 7).then(|| text("chores")));
        let members: Vec<_> = joined.members.iter().map(|it| (&it.member_id, &it.metadata[..])).collect();
        assert_eq!(members, [(&member.id, &b"wishes"[..])]);
    }
}

#[test]
fn join_group_as_a_static_leader_that_restarted() {
    let (server, versions) = serving(ApiKey::JoinGroup, 0..=9);
    for version in versions.filter(|version| *version >= 5) {
        let group = Group::new(server.address(), &format!("static-{version}"));
        let mut old = group.sole_member(Some("one"));
        let mut new = Member { instance: old.instance.clone(), ..group.member() };
        let joined = new.connection.call(&new.join(), version);
        new.accept(&joined);
        let expected = if version >= 9 { (1, &new.id, true) } else { (1, &old.id, false) };
        assert_eq!((joined.generation_id, &joined.leader, joined.skip_assignment), expected);
        assert_eq!(new.connection.call(&new.sync(&[]), 5).assignment, "all");
        assert_eq!(old.heartbeat(4), Err(ResponseError::FencedInstanceId));
    }
}

#[test]
fn an_old_leader_can_be_told_of_static_members() {
    let server = Server::standalone(&[]);
    let group = Group::new(server.address(), "mixed");
    let mut old = group.member();
    let joined = old.connection.call(&old.join(), 0);
    old.accept(&joined);
    let mut new = Member { instance: Some(text("one")), ..group.member() };
    new.connection.send(&new.join(), 9);
    group.wait_for("PreparingRebalance", 2);
    assert_eq!(old.connection.call(&old.join(), 0).members.len(), 2);
    let described = old.connection.call(&DescribeGroupsRequest::default().with_groups(vec![group.id.clone()]), 0);
    assert_eq!(described.groups[0].members.len(), 2);
}

#[test]
fn sync_group() {
    let (server, versions) = serving(ApiKey::SyncGroup, 0..=5);
    for version in versions {
        let mut member = Group::new(server.address(), &format!("sync-{version}")).member();
        let joined = member.connection.call(&member.join(), 3);
        member.accept(&joined);
        let request = member.sync(&[(&member.id, "dishes")]);
        let refused = member.connection.call(&request.clone().with_generation_id(2), version);
        assert_eq!(outcome(refused.error_code), Err(ResponseError::IllegalGeneration));

        let synced = member.connection.call(&request, version);
        assert_eq!((outcome(synced.error_code), synced.assignment), (Ok(()), "dishes".into()));
        assert_eq!(
            synced.protocol_type.zip(synced.protocol_name),
            (version >= 5).then(|| (text("chores"), text("fair")))
        );
    }
}

#[test]
fn heartbeat() {
    let (server, versions) = serving(ApiKey::Heartbeat, 0..=4);
    let group = Group::new(server.address(), "heartbeat");
    let (mut member, mut stranger) = (group.sole_member(None), group.member());
    for version in versions {
        assert_eq!(member.heartbeat(version), Ok(()));
        assert_eq!(stranger.heartbeat(version), Err(ResponseError::UnknownMemberId));
    }
}

#[test]
fn leave_group() {
    let (server, versions) = serving(ApiKey::LeaveGroup, 0..=5);
    for version in versions {
        let group = Group::new(server.address(), &format!("leave-{version}"));
        let mut member = group.sole_member(Some("one"));
        let request = LeaveGroupRequest::default().with_group_id(group.id.clone());
        if version < 3 {
            let request = request.with_member_id(member.id.clone());
            let outcomes = [(); 2].map(|()| outcome(member.connection.call(&request, version).error_code));
            assert_eq!(outcomes, [Ok(()), Err(ResponseError::UnknownMemberId)]);
        } else {
            let leavers = ["two", "one"].map(|id| MemberIdentity::default().with_group_instance_id(Some(text(id))));
            let left = member.connection.call(&request.with_members(leavers.into()), version);
            assert_eq!(outcome(left.error_code), Ok(()));
            let each: Vec<_> =
                left.members.iter().map(|it| (it.group_instance_id.as_deref(), outcome(it.error_code))).collect();
            assert_eq!(each, [(Some("two"), Err(ResponseError::UnknownMemberId)), (Some("one"), Ok(()))]);
        }
        assert_eq!(group.describe().group_state.as_str(), "Empty");
    }
}

#[test]
fn offset_commit() {
    let (server, versions) = serving(ApiKey::OffsetCommit, 2..=9);
    server.client().create_topic("committed", 1, 1, &[]);
    for version in versions {
        let group = Group::new(server.address(), &format!("commit-{version}"));
        let (mut connection, offset) = (group.connect(), version.into());
        let from_nowhere = group.commit("committed", &[(0, 1)]).with_generation_id_or_member_epoch(1);
        let error = if version >= 9 { ResponseError::GroupIdNotFound } else { ResponseError::IllegalGeneration };
        assert_eq!(commit(&mut connection, &from_nowhere, version), [Err(error)]);

        let request = group.sole_member(None).commit("committed", &[(1, offset), (0, offset)]);
        assert_eq!(commit(&mut connection, &request, version), [Err(ResponseError::UnknownTopicOrPartition), Ok(())]);
        assert_eq!(group.offsets(), [(0, offset)]);
    }
}

#[test]
fn offset_fetch() {
    let (server, versions) = serving(ApiKey::OffsetFetch, 1..=9);
    server.client().create_topic("fetched", 2, 1, &[]);
    let (group, unknown) = (Group::new(server.address(), "fetch"), Group::new(server.address(), "never-used"));
    let (mut connection, mut request) = (group.connect(), group.commit("fetched", &[(0, 42)]));
    unknown.coordinator();
    request.topics[0].partitions[0].committed_leader_epoch = 7;
    request.topics[0].partitions[0].committed_metadata = Some(text("note"));
    assert_eq!(commit(&mut connection, &request, 9), [Ok(())]);

    // The two shapes of a response have the same fields, but not the same types.
    macro_rules! rows {
        ($response:expr) => {{
            assert_eq!(outcome($response.error_code), Ok(()));
            let rows = $response.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    let (index, offset, epoch) = (it.partition_index, it.committed_offset, it.committed_leader_epoch);
                    format!("{}/{index} {offset} {epoch} {:?} {}", topic.name.0, it.metadata.as_deref(), it.error_code)
                })
            });
            rows.collect::<Vec<_>>()
        }};
    }
    for version in versions {
        let committed = format!("fetched/0 42 {} Some(\"note\") 0", if version >= 5 { 7 } else { -1 });
        let (none_at_0, none_at_1) = ("fetched/0 -1 -1 Some(\"\") 0", "fetched/1 -1 -1 Some(\"\") 0");
        if version < 8 {
            let topic = OffsetFetchRequestTopic::default().with_name(topic_name("fetched"));
            let request = group.fetch_all().with_topics(Some(vec![topic.with_partition_indexes(vec![0, 1])]));
            let response = connection.call(&request, version);
            assert_eq!(rows!(response), [&committed, none_at_1]);
            if version >= 2 {
                let response = connection.call(&group.fetch_all(), version);
                assert_eq!(rows!(response), [committed]);
            }
        } else {
            let topic = OffsetFetchRequestTopics::default().with_name(topic_name("fetched"));
            let asked = [(&unknown, Some(vec![topic.with_partition_indexes(vec![0])])), (&group, None)];
            let groups = asked.map(|(it, topics)| {
                OffsetFetchRequestGroup::default().with_group_id(it.id.clone()).with_topics(topics)
            });
            let response = connection.call(&OffsetFetchRequest::default().with_groups(groups.into()), version);
            assert_eq!([&response.groups[0].group_id, &response.groups[1].group_id], [&unknown.id, &group.id]);
            assert_eq!(rows!(response.groups[0]), [none_at_0]);
            assert_eq!(rows!(response.groups[1]), [committed]);
        }
    }
}

#[test]
fn list_groups() {
    let (server, versions) = serving(ApiKey::ListGroups, 0..=5);
    server.client().create_topic("listed", 1, 1, &[]);
    let (busy, idle) = (Group::new(server.address(), "list-busy"), Group::new(server.address(), "list-idle"));
    let mut connection = busy.sole_member(None).connection;
    assert_eq!(commit(&mut idle.connect(), &idle.commit("listed", &[(0, 1)]), 9), [Ok(())]);
    let mut list = |request: ListGroupsRequest, version| {
        let listed = eventually("every coordinator to be loaded", || {
            let response = connection.call(&request, version);
            outcome(response.error_code).map(|()| response.groups)
        });
        let row =
            |it: &ListedGroup| format!("{},{},{},{}", it.group_id.0, it.protocol_type, it.group_state, it.group_type);
        let mut rows: Vec<_> = listed.iter().map(row).collect();
        rows.sort();
        rows
    };
    for version in versions {
        let expected = match version {
            0..4 => ["list-busy,chores,,", "list-idle,,,"],
            4 => ["list-busy,chores,Stable,", "list-idle,,Empty,"],
            _ => ["list-busy,chores,Stable,classic", "list-idle,,Empty,classic"],
        };
        assert_eq!(list(ListGroupsRequest::default(), version), expected);
        if version >= 4 {
            assert_eq!(
                list(ListGroupsRequest::default().with_states_filter(vec![text("EMPTY")]), version),
                expected[1..]
            );
        }
        if version >= 5 {
            assert_eq!(list(ListGroupsRequest::default().with_types_filter(vec![text("Classic")]), version), expected);
            assert_eq!(list(ListGroupsRequest::default().with_types_filter(vec![text("consumer")]), version), [""; 0]);
        }
    }
}

#[test]
fn describe_groups() {
    let (server, versions) = serving(ApiKey::DescribeGroups, 0..=6);
    let (group, unknown) = (Group::new(server.address(), "described"), Group::new(server.address(), "never-used"));
    let mut member = group.sole_member(Some("one"));
    unknown.coordinator();
    for version in versions {
        let request = DescribeGroupsRequest::default()
            .with_groups(vec![group.id.clone(), unknown.id.clone()])
            .with_include_authorized_operations(version >= 4);
        let response = member.connection.call(&request, version);
        let find = |group: &Group| response.groups.iter().find(|it| it.group_id == group.id).unwrap();

        let found = find(&group);
        assert_eq!(outcome(found.error_code), Ok(()));
        assert_eq!([&*found.group_state, &*found.protocol_type, &*found.protocol_data], ["Stable", "chores", "fair"]);
        // Read, Delete, Describe, DescribeConfigs and AlterConfigs.
        let all_operations = 1 << 3 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 11;
        assert_eq!(found.authorized_operations, if version >= 4 { all_operations } else { i32::MIN });
        let [only] = &found.members[..] else { panic!("{found:?}") };
        assert_eq!([&*only.member_id, &*only.client_id, &*only.client_host], [&*member.id, CLIENT_ID, "/127.0.0.1"]);
        assert_eq!(only.group_instance_id, member.instance.clone().filter(|_| version >= 4));
        assert_eq!([&only.member_metadata, &only.member_assignment], ["wishes", "all"]);

        let missing = find(&unknown);
        let error = if version >= 6 { Err(ResponseError::GroupIdNotFound) } else { Ok(()) };
        assert_eq!((outcome(missing.error_code), &*missing.group_state), (error, "Dead"));
    }
}
