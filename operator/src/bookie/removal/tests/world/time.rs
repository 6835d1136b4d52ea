//! What Kubernetes and the bookies do by themselves.

use std::collections::BTreeSet;
use std::sync::Arc;

use daybook_admin::{Blocker, Obstacle, Service, Tally};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;

use super::{NO_SUCH_ZONE, World, is_scheduled, orders};
use crate::bookie::observed::Observed;
use crate::bookie::stateful_set::pod_of_claim;
use crate::workload::member::State;
use crate::workload::{stateful_set, typed};

const LEDGERS: u64 = 3;
const TICK: SignedDuration = SignedDuration::from_secs(10);

impl World {
    pub(super) fn tick(&mut self) {
        self.observed.bookies.now += TICK;
        self.make_pods();
        let Observed { bookies, removal, .. } = &mut self.observed;
        let is_in_use = |claim: &PersistentVolumeClaim| {
            bookies.pods.get(pod_of_claim(&claim.name_any()).unwrap()).is_some_and(|pod| is_scheduled(pod))
        };
        removal.claims.retain(|claim| claim.metadata.deletion_timestamp.is_none() || is_in_use(claim));
        bookies.pods.retain(|_, pod| State::of(pod) != State::Stopping || self.lost.contains(&pod.uid().unwrap()));

        let targets = self.roster.values().filter(|it| it.connected && it.service == Service::Active).count();
        for entry in self.roster.values_mut().filter(|it| it.service == Service::Draining) {
            let reason = if entry.connected { Obstacle::NoTarget } else { Obstacle::HolderAway };
            let tally = Tally { ledgers: 1, partitions: 1, examples: vec![orders()] };
            entry.blocked_by =
                Vec::from_iter((targets < self.copies || !entry.connected).then_some(Blocker { reason, tally }));
            entry.ledgers = entry.ledgers.map(|count| count - u64::from(entry.blocked_by.is_empty()));
            entry.service = if entry.ledgers == Some(0) { Service::Drained } else { Service::Draining };
        }
        for entry in self.roster.values_mut().filter(|it| it.service == Service::Active) {
            (entry.ledgers, entry.blocked_by) = (Some(LEDGERS), Vec::new());
        }
    }

    /// The StatefulSet controller, the scheduler and the kubelet.
    fn make_pods(&mut self) {
        let mut made = self.observed.bookies.clone();
        made.pods.clear();
        made.start_pods();
        for (name, pod) in made.pods {
            let old = self.observed.bookies.pods.get(&name).cloned();
            let is_being_deleted = |claim: &Arc<PersistentVolumeClaim>| claim.metadata.deletion_timestamp.is_some();
            let is_placed = old.as_ref().is_some_and(|pod| is_scheduled(pod) || State::of(pod) == State::Stopping);
            if is_placed || self.claims_of(&name).iter().any(is_being_deleted) {
                continue;
            }
            let set = self.observed.bookies.set(name.rsplit_once('-').unwrap().0).unwrap().clone();
            for mut claim in stateful_set::claim_templates(&set).iter().cloned() {
                self.serial += 1;
                claim.metadata.name = Some(format!("{}-{name}", claim.name_any()));
                claim.metadata.uid = Some(format!("claim {}", self.serial));
                if self.claims_of(&name).iter().all(|it| it.metadata.name != claim.metadata.name) {
                    self.observed.removal.claims.push(Arc::new(claim));
                }
            }
            let mut pod = Pod::clone(&pod);
            pod.metadata.creation_timestamp = old.and_then(|old| old.creation_timestamp()).or(Some(self.now()));
            let claims = self.claims_of(&name);
            if name.contains(NO_SUCH_ZONE)
                || self.unwelcome.contains(&name)
                || claims.iter().any(|it| self.is_lost(&**it))
            {
                let since = pod.creation_timestamp();
                let condition = json!({"type": "PodScheduled", "status": "False", "lastTransitionTime": since});
                pod.status = typed(json!({"conditions": [condition]}));
            } else {
                pod.spec.as_mut().unwrap().node_name = Some("node".into());
                for claim in &claims {
                    self.claim(&claim.name_any()).spec.as_mut().unwrap().volume_name = claim.uid();
                }
                let ids: BTreeSet<_> = claims.iter().map(|claim| self.volumes.get(&claim.uid().unwrap())).collect();
                if !matches!(Vec::from_iter(ids)[..], [Some(id)] if self.roster[id].service != Service::Retired) {
                    self.register(&name);
                }
            }
            self.observed.bookies.pods.insert(name, Arc::new(pod));
        }
    }

    pub(super) fn register(&mut self, pod: &str) -> String {
        let id = format!("id{}", self.roster.len());
        let entry = json!({
            "id": id, "address": "", "connected": true, "writable": true, "service": "Active", "disks": [],
            "ledgers": LEDGERS, "blockedBy": [],
        });
        self.roster.insert(id.clone(), typed(entry));
        self.volumes.extend(self.claims_of(pod).iter().map(|claim| (claim.uid().unwrap(), id.clone())));
        id
    }
}
