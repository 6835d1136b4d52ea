//! DeleteGroups, OffsetDelete and expiry.

use daybook_tests::{Server, topic_name, wait_until};
use daybook_wire::ResponseError;
use daybook_wire::messages::offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic};
use daybook_wire::messages::{DeleteGroupsRequest, DeleteTopicsRequest, OffsetDeleteRequest};

use super::requests::{Group, commit, outcome};

const FLAGS: &[&str] = &["--topic=t:2", "--set=offsets.topic.num.partitions=1"];

fn group_with_offsets(server: &Server, name: &str) -> Group {
    let group = Group::new(server.address(), name);
    assert_eq!(commit(&mut group.connect(), &group.commit("t", &[(0, 5), (1, 7)]), 9), [Ok(()), Ok(())]);
    group
}

fn exists(group: &Group) -> bool {
    group.describe().group_state.as_str() != "Dead"
}

#[test]
fn at_every_version_only_groups_without_members_are_deleted() {
    let mut server = Server::standalone(FLAGS);
    let (busy, unknown) = (group_with_offsets(&server, "busy"), Group::new(server.address(), "unknown"));
    let _member = busy.sole_member(None);
    for version in 0..=2 {
        let idle = group_with_offsets(&server, "idle");
        let names = [&idle, &busy, &idle, &unknown].map(|group| group.id.clone());
        let response = idle.connect().call(&DeleteGroupsRequest::default().with_groups_names(names.into()), version);
        let results: Vec<_> =
            response.results.iter().map(|it| (it.group_id.as_str(), outcome(it.error_code))).collect();
        let refused = [("busy", Err(ResponseError::NonEmptyGroup)), ("unknown", Err(ResponseError::GroupIdNotFound))];
        assert_eq!(results, [("idle", Ok(())), refused[0], refused[1]]);
    }
    server.restart();
    assert!(!exists(&Group::new(server.address(), "idle")));
    assert_eq!(busy.offsets(), [(0, 5), (1, 7)]);
}

#[test]
fn offset_delete_removes_what_it_names() {
    let mut server = Server::standalone(FLAGS);
    let delete = |group: &Group| {
        let partitions = [2, 0].map(|index| OffsetDeleteRequestPartition::default().with_partition_index(index));
        let topic = OffsetDeleteRequestTopic::default().with_name(topic_name("t")).with_partitions(partitions.into());
        let request = OffsetDeleteRequest::default().with_group_id(group.id.clone()).with_topics(vec![topic]);
        let response = group.connect().call(&request, 0);
        let partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
        outcome(response.error_code).map(|()| partitions.map(|it| outcome(it.error_code)).collect::<Vec<_>>())
    };
    let group = group_with_offsets(&server, "g");
    assert_eq!(delete(&group), Ok(vec![Err(ResponseError::UnknownTopicOrPartition), Ok(())]));
    assert_eq!(delete(&Group::new(server.address(), "unknown")), Err(ResponseError::GroupIdNotFound));
    assert_eq!(delete(&Group::new(server.address(), "")), Err(ResponseError::InvalidGroupId));
    server.restart();
    assert_eq!(group.offsets(), [(1, 7)]);
}

#[test]
fn a_group_goes_once_its_offsets_have_expired_or_their_topic_is_deleted() {
    let mut server =
        Server::standalone(&[FLAGS, &["--topic=doomed:1", "--set=offsets.retention.check.interval.ms=50"]].concat());
    let lasting = group_with_offsets(&server, "lasting");
    let [brief, orphaned] = ["brief", "orphaned"].map(|name| Group::new(server.address(), name));
    assert_eq!(commit(&mut brief.connect(), &brief.commit("t", &[(0, 5)]).with_retention_time_ms(1), 4), [Ok(())]);
    assert_eq!(commit(&mut orphaned.connect(), &orphaned.commit("doomed", &[(0, 5)]), 9), [Ok(())]);
    let delete = DeleteTopicsRequest::default().with_topic_names(vec![topic_name("doomed")]).with_timeout_ms(30_000);
    assert_eq!(outcome(server.connect().call(&delete, 5).responses[0].error_code), Ok(()));

    wait_until("a sweep", || !exists(&brief) && !exists(&orphaned));
    assert_eq!(lasting.offsets(), [(0, 5), (1, 7)]);
    server.restart();
    assert_eq!([&lasting, &brief, &orphaned].map(exists), [true, false, false]);
}
