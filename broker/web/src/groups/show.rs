//! A group in the API's terms.

use std::collections::BTreeMap;

use daybook_admin::{self as api, GroupPartition, GroupProtocol, GroupState, GroupSummary, Lag, Partition};
use daybook_server::group_admin::{Group, Listed, Member, Progress};

pub(super) fn group(Group { listed, protocol_type, assignor, mut members, partitions }: Group) -> api::Group {
    members.sort_by(|one, other| one.id.cmp(&other.id));
    let owners = members.iter().flat_map(|member| member.assignment.iter().map(|place| (place, &member.id)));
    let owners: BTreeMap<_, _> = owners.collect();
    let shown = partitions.into_iter().map(|progress| {
        let place = (progress.topic.clone(), progress.id.index);
        let owner = owners.get(&place).copied().cloned();
        (place, partition(progress, owner))
    });
    let shown: BTreeMap<_, _> = shown.collect();
    let members = members.into_iter().map(|Member { id, instance, client_id, host, assignment }| api::Member {
        id,
        instance_id: instance,
        client_id,
        host,
        lag: Lag::over(assignment.iter().filter_map(|place| shown.get(place))),
        assignment: Vec::from_iter(
            assignment.into_iter().map(|(topic, partition)| Partition { topic: topic.to_string(), partition }),
        ),
    });
    let (members, lag) = (members.collect(), Lag::over(shown.values()));
    let GroupSummary { name, state, protocol, coordinator, .. } = bare_summary(listed);
    let partitions = shown.into_values().collect();
    api::Group { name, state, protocol, protocol_type, assignor, coordinator, lag, members, partitions }
}

pub(super) fn summary(group: api::Group) -> GroupSummary {
    let api::Group { name, state, protocol, coordinator, lag, members, partitions, .. } = group;
    let mut topics: Vec<_> = partitions.into_iter().map(|partition| partition.topic).collect();
    topics.dedup();
    GroupSummary { name, state, protocol, coordinator, members: Some(members.len()), topics, lag }
}

/// Of a group that was listed and not described.
pub(super) fn bare_summary(Listed { name, coordinator, is_classic, state }: Listed) -> GroupSummary {
    let state = match &*state {
        "Empty" => GroupState::Empty,
        "PreparingRebalance" => GroupState::PreparingRebalance,
        "CompletingRebalance" => GroupState::CompletingRebalance,
        "Assigning" => GroupState::Assigning,
        "Reconciling" => GroupState::Reconciling,
        "Stable" => GroupState::Stable,
        _ => GroupState::Other,
    };
    let protocol = if is_classic { GroupProtocol::Classic } else { GroupProtocol::Consumer };
    let lag = Lag { records: None, seconds: None, partial: true };
    GroupSummary { name, state, protocol, coordinator: coordinator.0, members: None, topics: Vec::new(), lag }
}

fn partition(
    Progress { topic, id, committed, offsets, records, age }: Progress,
    owner: Option<String>,
) -> GroupPartition {
    GroupPartition {
        topic: topic.to_string(),
        partition: id.index,
        committed,
        start: offsets.as_ref().map(|offsets| offsets.start),
        end: offsets.map(|offsets| offsets.end),
        lag_records: records,
        lag_seconds: age.map(|age| age.as_secs()),
        owner,
    }
}
