//! Kubernetes and a pool of bookies, just far enough to know what is truly on each volume.

mod time;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_admin::{Audit, Bookie as Entry, Partition, Reach, Retirement, Service};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::bookie::health::tests::answers;
use crate::bookie::observed::Observed;
use crate::bookie::plan::{self, Plan};
use crate::bookie::removal::observed::to_replace;
use crate::bookie::stateful_set::pod_of_claim;
use crate::bookie::tests::member;
use crate::control::Verdict;
use crate::resources::{Bookie, REPLACE_ANNOTATION};
use crate::workload::fixture::{defaults, resource, today};
use crate::workload::member::State;
use crate::workload::{Change, typed};

/// A pod in this zone gets no node, and its claims no volume.
pub(super) const NO_SUCH_ZONE: &str = "typo";
/// Enough for every grace to pass.
const QUIET_TICKS: usize = 12;
const MAX_PASSES: usize = 250;

#[derive(Clone)]
pub(super) struct World {
    pub(super) bookie: Bookie,
    pub(super) observed: Observed,
    pub(super) roster: BTreeMap<String, Entry>,
    /// Of every ledger.
    pub(super) copies: usize,
    /// The ids that have the last copy of something.
    pub(super) last_copies: BTreeSet<String>,
    pub(super) is_frozen: bool,
    /// The pods that get no node while this holds.
    pub(super) unwelcome: BTreeSet<String>,
    /// The calls, and the deletions of claims and pods.
    pub(super) done: Vec<String>,
    /// The fewest bookies that took writes at any time.
    pub(super) fewest: usize,
    /// The id on each volume, by the UID of its claim.
    volumes: BTreeMap<String, String>,
    /// The UIDs of the claims and pods on lost nodes.
    lost: BTreeSet<String>,
    serial: usize,
    /// How many writes the operator gets in before the world moves on, and whether it makes the last of a plan's.
    pace: (usize, bool),
}

/// Runs the story on a pool of this spec, once for each order in which writes may land.
pub(super) fn at_every_pace(spec: Value, story: impl Fn(World)) {
    let world = World::running(spec);
    for pace in [(1, false), (1, true), (9, false)] {
        story(World { pace, ..world.clone() });
    }
}

impl World {
    pub(super) fn running(spec: Value) -> Self {
        let base =
            json!({"storage": {"size": "1Gi"}, "journal": {"size": "1Gi"}, "etcd": {"endpoints": ["http://a:1"]}});
        let mut world = Self {
            bookie: resource(base),
            observed: Observed { member: Some(member()), bookies: today(), ..Observed::default() },
            roster: BTreeMap::new(),
            copies: 3,
            last_copies: BTreeSet::new(),
            is_frozen: false,
            unwelcome: BTreeSet::new(),
            done: Vec::new(),
            fewest: 0,
            volumes: BTreeMap::new(),
            lost: BTreeSet::new(),
            serial: 0,
            pace: (9, false),
        };
        world.edit(spec).settle();
        Self { fewest: usize::MAX, ..world }
    }

    pub(super) fn edit(&mut self, fields: Value) -> &mut Self {
        let mut spec = json!(self.bookie.spec);
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.bookie.spec = typed(spec);
        self
    }

    pub(super) fn replace(&mut self, value: &str) -> &mut Self {
        self.bookie.annotations_mut().insert(REPLACE_ANNOTATION.into(), value.into());
        self
    }

    pub(super) fn plan(&self) -> Plan {
        plan::plan(&self.bookie, &defaults(), &self.observed)
    }

    /// Goes on until nothing more is written, and gives what the status then says.
    pub(super) fn settle(&mut self) -> Verdict {
        let mut quiet = 0;
        for pass in 0..MAX_PASSES {
            quiet = if self.pass(pass) { 0 } else { quiet + 1 };
            if quiet == QUIET_TICKS {
                return self.plan().verdict;
            }
        }
        panic!("it never settles, after {:?}", self.done);
    }

    #[track_caller]
    pub(super) fn finish(&mut self) {
        assert_eq!(self.settle(), Verdict { serving: true, ..Verdict::default() }, "after {:?}", self.done);
        let is_settled = |it: &Entry| it.service == if it.connected { Service::Active } else { Service::Retired };
        assert!(self.roster.values().all(is_settled), "{:?}", self.roster);
        assert_eq!(self.observed.removal.claims.len(), 2 * self.observed.bookies.pods.len());
    }

    #[track_caller]
    pub(super) fn run_until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        for pass in 0..MAX_PASSES {
            if is_reached(self) {
                return;
            }
            self.pass(pass);
        }
        panic!("it never comes to that, after {:?}", self.done);
    }

    /// One write, or else a step of the world. Gives whether the plan had a write.
    pub(super) fn pass(&mut self, number: usize) -> bool {
        let Plan { mut changes, mut calls, .. } = self.plan();
        changes.retain(|change| match change {
            Change::ApplySet(set, _) => self.observed.bookies.set(&set.name_any()).is_none_or(|it| it.spec != set.spec),
            Change::ApplyService(_) | Change::ApplyBudget(_) => {
                self.observed.bookies.undergo(change);
                false
            }
            _ => true,
        });
        let has_write = !changes.is_empty() || !calls.is_empty();
        match self.pace {
            (_, true) if !calls.is_empty() => self.call(calls.pop().unwrap()),
            (_, true) if has_write => self.change(changes.pop().unwrap()),
            _ if !changes.is_empty() => self.change(changes.remove(0)),
            _ if has_write => self.call(calls.remove(0)),
            _ => {}
        }
        if !has_write || number.is_multiple_of(self.pace.0) {
            self.tick();
        }
        self.observe();
        has_write
    }

    pub(super) fn pods(&self) -> Vec<&str> {
        self.observed.bookies.pods.keys().map(|name| name.trim_start_matches("main-bookie-")).collect()
    }

    /// What is truly on the pod's ledger volume.
    pub(super) fn id_in(&self, pod: &str) -> String {
        let claims = self.claims_of(&format!("main-bookie-{pod}"));
        self.volumes[&claims.last().unwrap().uid().unwrap()].clone()
    }

    pub(super) fn entry(&mut self, id: &str) -> &mut Entry {
        self.roster.get_mut(id).unwrap()
    }

    pub(super) fn claim(&mut self, name: &str) -> &mut PersistentVolumeClaim {
        Arc::make_mut(self.observed.removal.claims.iter_mut().find(|claim| claim.name_any() == name).unwrap())
    }

    pub(super) fn has_done(&self, words: &str) -> bool {
        self.done.iter().any(|done| done.contains(words))
    }

    /// Its pod stays as the kubelet last reported it, and would never finish stopping.
    pub(super) fn lose_node_of(&mut self, pod: &str) {
        let (name, now) = (format!("main-bookie-{pod}"), self.now());
        self.lost.extend(self.claims_of(&name).iter().filter_map(|claim| claim.uid()));
        let pod = self.observed.bookies.edit_pod(&name);
        let unready = json!({"type": "Ready", "status": "False", "lastTransitionTime": now});
        pod.status = typed(json!({"conditions": [unready, {"type": "ContainersReady", "status": "True"}]}));
        self.lost.extend(pod.uid());
        self.observe();
    }

    pub(super) fn stop_pod(&mut self, name: &str) {
        let now = self.now();
        self.observed.bookies.edit_pod(name).metadata.deletion_timestamp.get_or_insert(now);
    }

    /// As the loss of a journal would, with no pod to be seen restarting.
    pub(super) fn change_id_in(&mut self, pod: &str) -> String {
        let id = self.register(&format!("main-bookie-{pod}"));
        self.observe();
        id
    }

    pub(super) fn observe(&mut self) {
        let ready = self.observed.bookies.pods.iter().filter(|(_, pod)| State::of(pod) == State::Ready);
        let ids: BTreeMap<_, _> =
            ready.map(|(name, _)| (name.clone(), self.id_in(name.trim_start_matches("main-bookie-")))).collect();
        let mut status = answers(&Audit::default()).into_values().flatten().next().unwrap();
        status.pool.as_mut().unwrap().metadata_frozen = self.is_frozen.then(String::new);
        let answer = |id: &String| Some(daybook_admin::BookieStatus { id: id.clone(), ..status.clone() });
        self.observed.answers = ids.iter().map(|(name, id)| (name.clone(), answer(id))).collect();
        for entry in self.roster.values_mut() {
            entry.connected = ids.values().any(|id| *id == entry.id);
            let away = entry.reach.filter(|reach| *reach == Reach::Lost).unwrap_or(Reach::Away);
            entry.reach = Some(if entry.connected { Reach::Connected } else { away });
        }
        let taking = self.roster.values().filter(|it| it.connected && it.service == Service::Active);
        self.fewest = self.fewest.min(taking.count());

        let removal = &mut self.observed.removal;
        removal.roster = Some(self.roster.values().cloned().collect());
        removal.stake = to_replace(&self.bookie).and_then(|id| self.roster.get(id)).map(|entry| {
            let last = Vec::from_iter(self.last_copies.contains(&entry.id).then(orders));
            let ledgers = entry.ledgers.unwrap();
            Retirement { bookie: entry.clone(), ledgers, last_copies: last.len(), last_copy_examples: last }
        });
        self.observed.claims =
            removal.claims.iter().filter(|it| it.metadata.deletion_timestamp.is_none()).cloned().collect();
    }

    /// In order of name.
    fn claims_of(&self, pod: &str) -> Vec<Arc<PersistentVolumeClaim>> {
        let claims = self.observed.removal.claims.iter().filter(|claim| pod_of_claim(&claim.name_any()) == Some(pod));
        let mut claims: Vec<_> = claims.cloned().collect();
        claims.sort_by_key(|claim| claim.name_any());
        claims
    }

    fn is_lost(&self, object: &impl ResourceExt) -> bool {
        self.lost.contains(&object.uid().unwrap())
    }

    fn now(&self) -> Time {
        Time(self.observed.bookies.now)
    }
}

fn is_scheduled(pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some())
}

fn orders() -> Partition {
    Partition { topic: "orders".into(), partition: 0 }
}
