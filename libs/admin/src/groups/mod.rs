//! Consumer groups: their members, their commits and how far behind they are.

#[cfg(test)]
mod tests;
mod why;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Partition, Position};

const DOTS: &str = "...";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    /// In order of name.
    pub groups: Vec<GroupSummary>,
    /// Unless it is empty, groups may be missing, or lack their figures.
    pub unanswered: Vec<Unanswered>,
}

/// Coordinators that have not told of their groups. It is shown as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unanswered {
    /// `None` if they are on no broker now.
    pub broker: Option<i32>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupSummary {
    pub name: String,
    pub state: GroupState,
    pub protocol: GroupProtocol,
    pub coordinator: i32,
    /// `None` if the user may only list the group, or its coordinator has not said.
    pub members: Option<usize>,
    pub topics: Vec<String>,
    pub lag: Lag,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub name: String,
    pub state: GroupState,
    pub protocol: GroupProtocol,
    /// What its members are, such as `consumer` or `connect`. Empty if it has never had any.
    pub protocol_type: String,
    pub assignor: Option<String>,
    pub coordinator: i32,
    pub lag: Lag,
    /// In order of id.
    pub members: Vec<Member>,
    /// In order, every partition of the topics in which it has a commit or an assignment.
    pub partitions: Vec<GroupPartition>,
}

/// By their names in Kafka's protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Assigning,
    Reconciling,
    Stable,
    /// One of a later release.
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupProtocol {
    Classic,
    Consumer,
    /// One of a later release.
    #[serde(other)]
    Other,
}

/// The lag over some partitions. Zero says that all is well, so it needs every one of them to be known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lag {
    /// Their sum.
    pub records: Option<i64>,
    /// The largest.
    pub seconds: Option<u64>,
    /// Some could not be measured, so the figures are lower bounds.
    pub partial: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    pub assignment: Vec<Partition>,
    pub lag: Lag,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupPartition {
    pub topic: String,
    pub partition: i32,
    pub committed: Option<i64>,
    /// This and the end are `None` if its leader has not answered.
    pub start: Option<i64>,
    pub end: Option<i64>,
    /// From the commit to the end, with markers and with what has been deleted. `None` without either.
    pub lag_records: Option<i64>,
    /// The age of the first record that waits.
    pub lag_seconds: Option<u64>,
    /// A member's id.
    pub owner: Option<String>,
}

/// Where a group is to go on from. It has either `to` or `offsets`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seek {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Position>,
    /// Without one, every topic in which the group has a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    /// By topic and partition.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub offsets: BTreeMap<String, BTreeMap<i32, i64>>,
}

/// The effect of a [`Seek`], in order of partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moves {
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub topic: String,
    pub partition: i32,
    /// `None` if the group has no commit there.
    pub from: Option<i64>,
    pub to: i64,
    pub end: i64,
}

/// What stands for a group in a path, before it is percent-encoded.
///
/// A URL has no room for an empty segment, and takes `.` and `..` as steps however they are escaped. So a name that
/// has nothing but dots gets three more.
pub fn group_segment(name: &str) -> String {
    if is_only_dots(name) { format!("{DOTS}{name}") } else { name.into() }
}

/// Undoes [`group_segment`].
pub fn group_name(segment: &str) -> &str {
    segment.strip_prefix(DOTS).filter(|name| is_only_dots(name)).unwrap_or(segment)
}

fn is_only_dots(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'.')
}

impl Group {
    pub fn owner(&self, partition: &GroupPartition) -> Option<&Member> {
        let found = self.members.binary_search_by_key(&partition.owner.as_ref()?, |member| &member.id);
        found.ok().map(|at| &self.members[at])
    }
}

impl GroupState {
    pub fn is_rebalancing(self) -> bool {
        matches!(self, Self::PreparingRebalance | Self::CompletingRebalance | Self::Assigning | Self::Reconciling)
    }
}

impl Lag {
    /// Over those of `partitions` that have a commit. With none, it is unknown.
    pub fn over<'a>(partitions: impl IntoIterator<Item = &'a GroupPartition>) -> Self {
        let committed: Vec<_> = partitions.into_iter().filter(|it| it.committed.is_some()).collect();
        Self {
            records: at_least(committed.iter().map(|it| it.lag_records), i64::saturating_add),
            seconds: at_least(committed.iter().map(|it| it.lag_seconds), u64::max),
            partial: committed.iter().any(|it| it.lag_records.is_none() || it.lag_seconds.is_none()),
        }
    }
}

/// Combines the figures that are known, so that an alert goes on firing while one leader is away. But zero would say
/// that all is well, so it needs them all.
pub fn at_least<T: Default + PartialEq>(
    mut all: impl Iterator<Item = Option<T>> + Clone,
    add: fn(T, T) -> T,
) -> Option<T> {
    all.clone().flatten().reduce(add).filter(|known| *known != T::default() || all.all(|figure| figure.is_some()))
}

impl Moves {
    /// Asks for just these moves. A position such as `end` would stand for other offsets a moment later.
    pub fn exactly(&self) -> Seek {
        let mut seek = Seek::default();
        for Move { topic, partition, to, .. } in &self.moves {
            seek.offsets.entry(topic.clone()).or_default().insert(*partition, *to);
        }
        seek
    }
}

impl fmt::Display for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.broker {
            Some(broker) => write!(f, "Broker {broker} has not told of all its groups: {}.", self.reason),
            None => write!(f, "Some groups may be missing: {}.", self.reason),
        }
    }
}

impl fmt::Display for GroupState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// As a client's `group.protocol` has it.
impl fmt::Display for GroupProtocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
