//! The values of `daybook.dev/replace` that name a member: `POD` the first time, then `POD/2`, `POD/3` and so on.
//!
//! The annotation stays in Git. Only a number above the last one acts, so neither that nor a revert repeats anything.

use kube::ResourceExt;

use super::charter::Charter;
use crate::resources::{Bookie, REPLACE_ANNOTATION};
use crate::workload::{Component, Group};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Request {
    pub(super) ordinal: i32,
    pub(super) number: u32,
}

/// Whether this value is meant for etcd, rightly written or not.
pub(in crate::bookie) fn is_named_by(bookie: &Bookie, value: &str) -> bool {
    value.trim().starts_with(&format!("{}-", Group::of(bookie, Component::Etcd).name()))
}

pub(super) fn read(bookie: &Bookie) -> Result<Option<Request>, String> {
    let value = bookie.annotations().get(REPLACE_ANNOTATION).map(|value| value.trim());
    let Some(value) = value.filter(|value| is_named_by(bookie, value)) else { return Ok(None) };
    let group = Group::of(bookie, Component::Etcd);
    let (pod, number) = value.split_once('/').unwrap_or((value, "1"));
    let ordinal = (0..bookie.spec.etcd.members()).find(|&ordinal| group.pod_name(ordinal) == pod);
    let problem = match (ordinal, number.parse()) {
        (Some(ordinal), Ok(number @ 1..)) => return Ok(Some(Request { ordinal, number })),
        (Some(_), _) => format!("Write {pod} for its first replacement, {pod}/2 for its second, and so on"),
        (None, _) => "Name a pod of the etcd that the operator runs for this Bookie, or remove it".into(),
    };
    Err(format!("The annotation {REPLACE_ANNOTATION} is {value:?}. {problem}."))
}

/// What to set, to have this member replaced now.
pub(super) fn next(group: &Group, charter: &Charter, ordinal: i32) -> String {
    match charter.last_replacement(ordinal) {
        0 => format!("{REPLACE_ANNOTATION}={}", group.pod_name(ordinal)),
        last => format!("{REPLACE_ANNOTATION}={}/{}", group.pod_name(ordinal), last.saturating_add(1)),
    }
}
