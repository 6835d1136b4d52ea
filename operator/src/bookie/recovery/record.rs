//! What the operator remembers of a cluster's metadata. Its ConfigMap has no owner, and outlives the Bookie as the
//! claims do. Otherwise a Bookie that was applied again would take the annotation in Git for a new one.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::resources::{Bookie, RestoreStep};
use crate::workload::{Change, Component, Group};

const KEY: &str = "record.json";
const MAX_REQUESTS_REMEMBERED: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    /// Unknown until a bookie has answered.
    pub(super) cluster_id: Option<String>,
    /// When etcd was first seen to be without the quorum that it still lacks.
    pub(super) down_since: Option<Timestamp>,
    pub(super) restore: Option<Restore>,
    /// The requests before that one, so that a revert in Git asks for nothing.
    earlier: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Restore {
    pub(super) request: String,
    /// Never that of another restore. It is in the names of the Jobs.
    pub(super) number: i64,
    pub(super) step: RestoreStep,
    /// Otherwise it goes on from what etcd holds.
    pub(super) from_backup: bool,
    /// The UIDs of the brokers' pods that ran before it.
    pub(super) brokers: Vec<String>,
}

pub(super) fn name(bookie: &str) -> String {
    format!("{bookie}-metadata")
}

impl Record {
    /// One that cannot be read counts as none, and that declines the request which is there.
    pub(super) fn read(map: &ConfigMap) -> Option<Self> {
        serde_json::from_str(map.data.as_ref()?.get(KEY)?).ok()
    }

    pub(super) fn put(&self, bookie: &Bookie, seen: Option<&Arc<ConfigMap>>) -> Change {
        let group = Group::of(bookie, Component::Bookie);
        let metadata = group.ownerless_metadata(name(group.resource_name()));
        let data = Some([(KEY.into(), json!(self).to_string())].into());
        Change::PutConfigMap {
            map: Arc::new(ConfigMap { metadata, data, ..ConfigMap::default() }),
            seen: seen.cloned(),
        }
    }

    pub(super) fn has_seen(&self, request: &str) -> bool {
        self.restore.iter().map(|restore| &restore.request).chain(&self.earlier).any(|seen| seen == request)
    }

    pub(super) fn under_way(&self) -> Option<&Restore> {
        self.restore.as_ref().filter(|it| !matches!(it.step, RestoreStep::Done | RestoreStep::Declined))
    }

    pub(super) fn forget_the_cluster(&mut self) {
        self.cluster_id = None;
        if let Some(restore) = self.under_way() {
            self.restore = Some(Restore { step: RestoreStep::Declined, ..restore.clone() });
        }
    }

    /// `second` is the time, which keeps numbers apart even if the record is deleted.
    pub(super) fn take_up(&mut self, request: &str, step: RestoreStep, from_backup: bool, second: i64) {
        let number = self.restore.as_ref().map_or(second, |last| second.max(last.number + 1));
        let restore = Restore { request: request.into(), number, step, from_backup, brokers: Vec::new() };
        self.earlier.extend(self.restore.replace(restore).map(|last| last.request));
        self.earlier.drain(..self.earlier.len().saturating_sub(MAX_REQUESTS_REMEMBERED));
    }
}
