//! What the operator's writes do. Each is checked against what is truly on the volumes.

use daybook_admin::Service;
use kube::ResourceExt;

use super::{World, is_scheduled};
use crate::bookie::removal::Call;
use crate::bookie::removal::observed::to_replace;
use crate::workload::member::State;
use crate::workload::{Change, stateful_set};

impl World {
    pub(super) fn call(&mut self, call: Call) {
        self.done.push(call.to_string());
        match call {
            Call::Drain(id) => self.entry(&id).service = Service::Draining,
            Call::Cancel(id) => self.entry(&id).service = Service::Active,
            Call::Retire(id) => {
                let entry = &self.roster[&id];
                assert!(!entry.connected, "{id} is retired while it runs");
                assert!(entry.service == Service::Drained || to_replace(&self.bookie) == Some(&id), "{entry:?}");
                assert!(!self.last_copies.contains(&id), "{id} has a last copy");
                self.entry(&id).service = Service::Retired;
            }
        }
    }

    pub(super) fn change(&mut self, change: Change) {
        match &change {
            Change::AnnotateClaim(claim, annotations) => {
                let all = self.claim(&claim.name_any()).annotations_mut();
                all.retain(|key, _| annotations.iter().all(|(changed, _)| key != changed));
                all.extend(annotations.iter().filter_map(|(key, value)| Some((key.to_string(), value.clone()?))));
            }
            Change::DeleteClaim(claim) => {
                let entry = self.volumes.get(&claim.uid().unwrap()).map(|id| &self.roster[id]);
                let is_empty = entry.is_none_or(|it| matches!(it.service, Service::Drained | Service::Retired));
                assert!(is_empty, "{change} loses the records of {entry:?}");
                self.claim(&claim.name_any()).metadata.deletion_timestamp = Some(self.now());
            }
            Change::StopPod(pod) => self.stop_pod(&pod.name_any()),
            Change::ForcePod(pod) => {
                let id = self.id_in(pod.name_any().trim_start_matches("main-bookie-"));
                assert_eq!(self.roster[&id].service, Service::Retired, "{change}");
                self.observed.bookies.pods.remove(&pod.name_any());
            }
            Change::DeleteSet(set) => {
                self.observed.bookies.sets.retain(|other| other != set);
                self.stop_pods_of(&set.name_any(), 0);
            }
            Change::ApplySet(set, _) => {
                self.observed.bookies.undergo(&change);
                self.stop_pods_of(&set.name_any(), stateful_set::replicas(set));
            }
            _ => self.observed.bookies.undergo(&change),
        }
        let text = change.to_string();
        self.done.extend((!text.starts_with("apply") && !text.starts_with("annotate")).then_some(text));
        let stopping = self.observed.bookies.pods.values().filter(|pod| State::of(pod) == State::Stopping);
        let disturbed = stopping.filter(|pod| is_scheduled(pod) && !self.is_lost(&***pod));
        assert!(disturbed.count() <= 1, "two pods stop at once, after {:?}", self.done);
    }

    fn stop_pods_of(&mut self, set: &str, from: i32) {
        for name in (from..10).map(|ordinal| format!("{set}-{ordinal}")) {
            if self.observed.bookies.pods.contains_key(&name) {
                self.stop_pod(&name);
            }
        }
    }
}
