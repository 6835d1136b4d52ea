//! What is asked of a coordinator's broker: the requests of Kafka's own tools, on the peer port.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_cluster::{BrokerId, View};
use daybook_coordinator::read_assignment;
use daybook_wire::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use daybook_wire::messages::offset_fetch_request::OffsetFetchRequestGroup;
use daybook_wire::messages::offset_fetch_response::OffsetFetchResponseGroup;
use daybook_wire::messages::{
    ConsumerGroupDescribeRequest, DeleteGroupsRequest, DescribeGroupsRequest, GroupId, ListGroupsRequest,
    OffsetCommitRequest, OffsetFetchRequest, TopicName, consumer_group_describe_response, describe_groups_response,
};
use daybook_wire::{Request, ResponseError};
use tokio::time::{Instant, timeout_at};

use super::{Group, GroupAdmin, GroupError, Listed, Member, Progress, Silence};
use crate::peers::CallError;

type Classic = describe_groups_response::DescribedGroup;
type Consumer = consumer_group_describe_response::DescribedGroup;

/// The protocol type of a classic group whose assignments are partitions.
const CONSUMERS: &str = "consumer";

/// Which partitions of its topics a group is described with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Partitions {
    All,
    /// Those with a commit or an owner.
    Used,
}

/// One broker, and when to give up on it.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) admin: &'a GroupAdmin,
    pub(super) broker: BrokerId,
    pub(super) deadline: Instant,
}

impl Call<'_> {
    pub(super) async fn list(self) -> Result<Vec<Listed>, Silence> {
        let response = self.send(5..=5, &ListGroupsRequest::default()).await?;
        if let Some(error) = ResponseError::try_from_code(response.error_code) {
            return Err(self.refusal(error));
        }
        let listed = response.groups.iter().map(|group| Listed {
            name: group.group_id.as_str().into(),
            coordinator: self.broker,
            is_classic: group.group_type.as_str() == "classic",
            state: group.group_state.as_str().into(),
        });
        Ok(listed.collect())
    }

    /// An outcome for each of `names`, which are distinct. Nothing is measured yet.
    pub(super) async fn describe(
        self,
        names: Vec<&str>,
        wanted: Partitions,
    ) -> Result<Vec<Result<Group, GroupError>>, Silence> {
        let ids: Vec<_> = names.iter().copied().map(id).collect();
        let all_offsets = |id: &GroupId| OffsetFetchRequestGroup::default().with_group_id(id.clone()).with_topics(None);
        let offsets = OffsetFetchRequest::default().with_groups(ids.iter().map(all_offsets).collect());
        let classic = DescribeGroupsRequest::default().with_groups(ids.clone());
        let consumer = ConsumerGroupDescribeRequest::default().with_group_ids(ids);
        let (classic, consumer, offsets) =
            tokio::try_join!(self.send(6..=6, &classic), self.send(1..=1, &consumer), self.send(9..=9, &offsets))?;
        let view = self.admin.cluster.view();
        let each = classic.groups.iter().zip(&consumer.groups).zip(&offsets.groups);
        Ok(each
            .map(|((classic, consumer), offsets)| self.assemble(&view, classic, consumer, offsets, wanted))
            .collect())
    }

    /// With no member and no generation, which a coordinator takes only while the group has no members.
    pub(super) async fn commit(self, name: &str, offsets: &[(&str, i32, i64)]) -> Result<(), GroupError> {
        let topics = offsets.chunk_by(|one, next| one.0 == next.0).map(|run| {
            let partitions = run.iter().map(|&(_, index, offset)| {
                OffsetCommitRequestPartition::default().with_partition_index(index).with_committed_offset(offset)
            });
            let topic = OffsetCommitRequestTopic::default().with_partitions(partitions.collect());
            topic.with_name(TopicName(run[0].0.to_owned().into()))
        });
        let request = OffsetCommitRequest::default().with_group_id(id(name)).with_topics(topics.collect());
        let response = self.send(9..=9, &request).await?;
        response.topics.iter().flat_map(|topic| &topic.partitions).try_for_each(|it| self.check(it.error_code))
    }

    pub(super) async fn delete(self, name: &str) -> Result<(), GroupError> {
        let response = self.send(2..=2, &DeleteGroupsRequest::default().with_groups_names(vec![id(name)])).await?;
        response.results.iter().try_for_each(|result| self.check(result.error_code))
    }

    fn assemble(
        self,
        view: &View,
        classic: &Classic,
        consumer: &Consumer,
        offsets: &OffsetFetchResponseGroup,
        wanted: Partitions,
    ) -> Result<Group, GroupError> {
        let mut group = match self.check(classic.error_code) {
            Err(GroupError::Unknown) => self.check(consumer.error_code).map(|()| self.consumer(view, consumer))?,
            outcome => outcome.map(|()| self.classic(view, classic))?,
        };
        self.check(offsets.error_code)?;
        let commits = offsets.topics.iter().flat_map(|topic| {
            // A negative offset is how a client takes its commit back.
            let standing = topic.partitions.iter().filter(|it| it.committed_offset >= 0);
            standing.map(|it| ((topic.name.as_str(), it.partition_index), it.committed_offset))
        });
        let commits: BTreeMap<_, _> = commits.collect();
        let assigned = group.members.iter().flat_map(|member| &member.assignment);
        let used: BTreeSet<_> =
            assigned.map(|(topic, index)| (&**topic, *index)).chain(commits.keys().copied()).collect();
        let topics: BTreeSet<_> = used.iter().map(|&(topic, _)| topic).collect();
        for topic in topics.into_iter().filter_map(|name| view.topic(name)) {
            let ids = topic
                .partition_ids()
                .filter(|id| wanted == Partitions::All || used.contains(&(&*topic.name, id.index)));
            group.partitions.extend(ids.map(|id| Progress {
                topic: topic.name.clone(),
                id,
                committed: commits.get(&(&*topic.name, id.index)).copied(),
                offsets: None,
                records: None,
                age: None,
            }));
        }
        Ok(group)
    }

    fn classic(self, view: &View, group: &Classic) -> Group {
        let is_of_consumers = group.protocol_type.as_str() == CONSUMERS;
        let members = group.members.iter().map(|member| Member {
            id: member.member_id.as_str().into(),
            instance: member.group_instance_id.as_deref().map(Into::into),
            client_id: member.client_id.as_str().into(),
            host: host(&member.client_host),
            // Its leader may have sent anything, and has sent nothing while the group is new.
            assignment: match read_assignment(&member.member_assignment) {
                Ok(partitions) if is_of_consumers => existing(view, partitions),
                _ => BTreeSet::new(),
            },
        });
        Group {
            listed: self.listed(&group.group_id, true, &group.group_state),
            protocol_type: group.protocol_type.as_str().into(),
            assignor: Some(group.protocol_data.as_str()).filter(|name| !name.is_empty()).map(Into::into),
            members: members.collect(),
            partitions: Vec::new(),
        }
    }

    fn consumer(self, view: &View, group: &Consumer) -> Group {
        let members = group.members.iter().map(|member| {
            let assignment = member
                .assignment
                .topic_partitions
                .iter()
                .flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_name.as_str(), index)));
            Member {
                id: member.member_id.as_str().into(),
                instance: member.instance_id.as_deref().map(Into::into),
                client_id: member.client_id.as_str().into(),
                host: host(&member.client_host),
                assignment: existing(view, assignment),
            }
        });
        Group {
            listed: self.listed(&group.group_id, false, &group.group_state),
            protocol_type: CONSUMERS.into(),
            assignor: Some(group.assignor_name.as_str().into()),
            members: members.collect(),
            partitions: Vec::new(),
        }
    }

    fn listed(self, name: &str, is_classic: bool, state: &str) -> Listed {
        Listed { name: name.into(), coordinator: self.broker, is_classic, state: state.into() }
    }

    async fn send<R: Request>(self, versions: RangeInclusive<i16>, request: &R) -> Result<R::Response, Silence> {
        let answer = timeout_at(self.deadline, self.admin.peers.call(self.broker, versions, request)).await;
        let answer = answer.unwrap_or(Err(CallError::TimedOut));
        answer.map_err(|error| Silence { broker: Some(self.broker), reason: error.to_string() })
    }

    fn check(self, code: i16) -> Result<(), GroupError> {
        use ResponseError::*;
        match ResponseError::try_from_code(code) {
            None => Ok(()),
            Some(GroupIdNotFound | InvalidGroupId) => Err(GroupError::Unknown),
            Some(NonEmptyGroup | UnknownMemberId) => Err(GroupError::HasMembers),
            Some(error) => Err(self.refusal(error).into()),
        }
    }

    fn refusal(self, error: ResponseError) -> Silence {
        let reason = match error {
            ResponseError::CoordinatorLoadInProgress => "it is still loading its groups".into(),
            ResponseError::NotCoordinator => "the coordinator is moving to another broker".into(),
            ResponseError::CoordinatorNotAvailable => "it cannot reach its bookies or etcd".into(),
            error => format!("it answered {error:?}"),
        };
        Silence { broker: Some(self.broker), reason }
    }
}

fn existing<'a>(view: &View, partitions: impl IntoIterator<Item = (&'a str, i32)>) -> BTreeSet<(Arc<str>, i32)> {
    let find = |(name, index)| view.topic(name).and_then(|it| it.partition(index).map(|_| (it.name.clone(), index)));
    partitions.into_iter().filter_map(find).collect()
}

fn id(name: &str) -> GroupId {
    GroupId(name.to_owned().into())
}

/// Kafka's protocol puts a slash before the address.
fn host(host: &str) -> String {
    host.trim_start_matches('/').into()
}
