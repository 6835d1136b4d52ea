//! The ConfigMap that says who may start on an empty volume, and remembers what has been replaced.
//!
//! Only an empty member heeds etcd's `initial` flags, and it exits unless they have its name. Pods take those flags from
//! here. Like the claims, the charter has no owner: a Bookie that is applied again must not repeat a replacement.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::peer_url;
use crate::workload::{Change, Component, Group};

/// Each is a key of the ConfigMap.
pub(super) const FLAGS: [&str; 3] = ["initial-cluster", "initial-cluster-state", "initial-cluster-token"];
/// The key of the rest, with the version of its format.
const RECORD: &str = "record.v1";
/// What etcd says as it exits, if it is empty and not admitted.
pub(super) const TURNED_AWAY: &str = "couldn't find local name";

/// Members are known by the ordinals of their pods.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Charter {
    /// Different for each founding, so that a member of an earlier cluster cannot mix with this one.
    pub(super) token: String,
    pub(super) admission: Admission,
    /// As etcd last listed them.
    pub(super) voters: BTreeSet<i32>,
    /// The number of each member's last replacement.
    pub(super) replaced: BTreeMap<i32, u32>,
    /// The last restore for which etcd was emptied.
    pub(super) emptied_for: Option<String>,
    /// The UID of each claim that is being deleted. A later claim of the same name is safe from it.
    pub(super) discarding: BTreeMap<i32, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Admission {
    #[default]
    Nobody,
    /// All the voters, as a new cluster.
    Founders,
    /// One that etcd lists but that has never run. It has to be told of every member.
    Joiner { ordinal: i32, members: BTreeSet<i32> },
}

impl Charter {
    /// `None` if it is damaged, or of a format that this release does not know.
    pub(super) fn read(map: &ConfigMap) -> Option<Self> {
        serde_json::from_str(map.data.as_ref()?.get(RECORD)?).ok()
    }

    /// Only over the version that was seen, or an old view could admit the founders again.
    pub(super) fn write(&self, group: &Group, seen: Option<&Arc<ConfigMap>>) -> Change {
        let metadata = group.ownerless_metadata(group.name());
        let map = ConfigMap { metadata, data: Some(self.data(group)), ..ConfigMap::default() };
        Change::PutConfigMap { map: Arc::new(map), seen: seen.cloned() }
    }

    pub(super) fn data(&self, group: &Group) -> BTreeMap<String, String> {
        let values = self.flag_values(|ordinal| (group.pod_name(ordinal), peer_url(group, ordinal)));
        let entries = FLAGS.into_iter().zip(values).chain([(RECORD, json!(self).to_string())]);
        entries.map(|(key, value)| (key.into(), value)).collect()
    }

    /// For [`FLAGS`]. `peer` gives the name and the URL of a member.
    pub(super) fn flag_values(&self, peer: impl Fn(i32) -> (String, String)) -> [String; 3] {
        let (members, state) = match &self.admission {
            Admission::Nobody => (&BTreeSet::from([0]), "existing"),
            Admission::Founders => (&self.voters, "new"),
            Admission::Joiner { members, .. } => (members, "existing"),
        };
        // A joiner goes by the others' URLs alone, so they can have names that fit no pod.
        let entry = |&ordinal: &i32| match peer(ordinal) {
            (name, url) if self.admits(ordinal) => format!("{name}={url}"),
            (_, url) => format!("not-admitted-{ordinal}={url}"),
        };
        [Vec::from_iter(members.iter().map(entry)).join(","), state.into(), self.token.clone()]
    }

    pub(super) fn admits(&self, member: i32) -> bool {
        match self.admission {
            Admission::Nobody => false,
            Admission::Founders => self.voters.contains(&member),
            Admission::Joiner { ordinal, .. } => ordinal == member,
        }
    }

    pub(super) fn last_replacement(&self, member: i32) -> u32 {
        self.replaced.get(&member).copied().unwrap_or(0)
    }
}

/// Whether it last exited because it is empty and was not admitted, and has not been started since.
pub(super) fn was_turned_away(pod: &Pod) -> bool {
    let containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let ends = containers.filter(|container| container.name == Component::Etcd.name()).filter_map(|container| {
        let state = container.state.as_ref().filter(|state| state.running.is_none())?;
        state.terminated.as_ref().or_else(|| container.last_state.as_ref()?.terminated.as_ref())
    });
    ends.filter_map(|end| end.message.as_ref()).any(|log| log.contains(TURNED_AWAY))
}
