//! Just enough of etcd, and of the claims under it. The plan keeps nothing, so each round is a new operator's first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_etcd::{Member, MemberId, MemberStatus};
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;

use super::super::call::{Action, Call};
use super::super::charter::{Admission, Charter, TURNED_AWAY};
use super::super::observed::{Roster, Survey};
use super::super::stateful_set::claim_name;
use super::super::{PLACES, peer_url};
use super::{NOTHING, bookie};
use crate::bookie::plan::{self, Plan};
use crate::bookie::{Observed, stopping, tests};
use crate::control::Verdict;
use crate::resources::Bookie;
use crate::workload::fixture::{defaults, today};
use crate::workload::{Change, Component, Group, stateful_set, typed};

const MAX_ROUNDS: usize = 50;
/// More than ever pass between two steps.
const IDLE_ROUNDS: usize = 5;

#[derive(Clone)]
pub(super) struct Model {
    pub(super) observed: Observed,
    group: Group,
    /// As the cluster lists them.
    pub(super) members: BTreeMap<i32, Member>,
    /// Whose data is on each volume, and how much. An empty one has no entry.
    pub(super) volumes: BTreeMap<i32, MemberStatus>,
    /// Their pods are stuck, until they are deleted by force.
    pub(super) on_dead_nodes: BTreeSet<i32>,
    pub(super) unschedulable: BTreeSet<i32>,
    /// They run, but serve no read.
    pub(super) behind: BTreeSet<i32>,
    pub(super) leader: i32,
    pub(super) space_alarms: Vec<MemberId>,
    /// The bytes in use that a compaction leaves.
    pub(super) live_bytes: u64,
    pub(super) foundings: usize,
    last_id: u64,
}

impl Model {
    pub(super) fn empty() -> Self {
        Self {
            observed: Observed {
                member: Some(tests::member()),
                etcd: today(),
                bookies: today(),
                ..Observed::default()
            },
            group: Group::of(&bookie(3), Component::Etcd),
            members: BTreeMap::new(),
            volumes: BTreeMap::new(),
            on_dead_nodes: BTreeSet::new(),
            unschedulable: BTreeSet::new(),
            behind: BTreeSet::new(),
            leader: 0,
            space_alarms: Vec::new(),
            live_bytes: 0,
            foundings: 0,
            last_id: 0,
        }
    }

    pub(super) fn running(members: i32) -> Self {
        let mut model = Self::empty();
        assert_eq!(model.settle(&bookie(members)), NOTHING);
        model.assert_whole(&bookie(members));
        model
    }

    #[track_caller]
    pub(super) fn assert_whole(&self, bookie: &Bookie) {
        assert_eq!(self.plan(bookie).verdict, Verdict { serving: true, ..Verdict::default() });
        assert_eq!(self.voters().filter(|&it| self.is_running(it)).count() as i32, bookie.spec.etcd.members());
        assert_eq!(self.charter().admission, Admission::Nobody);
    }

    pub(super) fn plan(&self, bookie: &Bookie) -> Plan {
        let mut observed = Observed { stops: stopping::tests::consent(&self.observed), ..self.observed.clone() };
        observed.members.survey = Some(self.survey());
        plan::plan(bookie, &defaults(), &observed)
    }

    /// Gives all that was done besides applying and writing.
    pub(super) fn settle(&mut self, bookie: &Bookie) -> Vec<String> {
        let mut rounds = Vec::new();
        while rounds.len() < MAX_ROUNDS && !rounds.ends_with(&[const { Vec::new() }; IDLE_ROUNDS]) {
            rounds.push(self.round(bookie));
        }
        rounds.concat()
    }

    pub(super) fn round(&mut self, bookie: &Bookie) -> Vec<String> {
        let Plan { changes, etcd_call, .. } = self.plan(bookie);
        changes.iter().for_each(|change| self.undergo(change));
        etcd_call.into_iter().for_each(|call| self.take(call));
        self.run();
        let done = changes.iter().map(Change::to_string).chain(etcd_call.map(|call| call.describe(&self.group)));
        done.filter(|it| !it.starts_with("apply") && !it.starts_with("write")).collect()
    }

    pub(super) fn wipe(&mut self, ordinal: i32) {
        self.volumes.remove(&ordinal);
        self.run();
    }

    pub(super) fn lose_node(&mut self, ordinal: i32) {
        self.on_dead_nodes.insert(ordinal);
        self.run();
    }

    /// With all that it owns.
    pub(super) fn delete_resource(&mut self) {
        (self.observed.etcd, self.observed.bookies) = (today(), today());
    }

    pub(super) fn charter(&self) -> Charter {
        self.observed.members.charter.as_ref().and_then(|map| Charter::read(map)).unwrap_or_default()
    }

    /// What Kubernetes and etcd do by themselves.
    pub(super) fn run(&mut self) {
        self.observed.etcd.now += SignedDuration::from_secs(1);
        self.observed.bookies.start_pods();
        self.observed.etcd.start_pods();
        for ordinal in 0..self.observed.etcd.sets.first().map_or(0, |set| stateful_set::replicas(set)) {
            self.keep_claim(ordinal);
            if self.has_node(ordinal) && !self.volumes.contains_key(&ordinal) {
                self.start_empty(ordinal);
            }
        }
        if !self.is_running(self.leader) {
            let successor = self.voters().find(|&it| self.is_running(it));
            self.leader = successor.unwrap_or(self.leader);
        }
        PLACES.for_each(|ordinal| self.show(ordinal));
        let claims = self.observed.members.claims.iter().filter(|claim| claim.metadata.deletion_timestamp.is_none());
        self.observed.claims = claims.cloned().collect();
    }

    fn keep_claim(&mut self, ordinal: i32) {
        let name = claim_name(&self.group, ordinal);
        if self.observed.members.claims.iter().all(|claim| claim.name_any() != name) {
            let mut claim = stateful_set::claim_templates(&self.observed.etcd.sets[0])[0].clone();
            (claim.metadata.name, claim.metadata.uid) = (Some(name), Some(self.new_id().0.to_string()));
            claim.spec.as_mut().unwrap().volume_name = claim.uid();
            self.observed.members.claims.push(Arc::new(claim));
        }
    }

    fn start_empty(&mut self, ordinal: i32) {
        let charter = self.charter();
        match &charter.admission {
            _ if !charter.admits(ordinal) => return,
            Admission::Founders if self.volumes.is_empty() => {
                self.foundings += 1;
                self.members.clear();
                charter.voters.iter().for_each(|&founder| self.add(founder, false));
            }
            Admission::Joiner { members, .. } => assert!(members.iter().eq(self.members.keys())),
            _ => {}
        }
        let member = self.members.get_mut(&ordinal).expect("one that is admitted is listed");
        assert!(!member.has_started, "{ordinal} is back under its old id, and has forgotten its votes");
        member.has_started = true;
        self.volumes.insert(ordinal, MemberStatus { id: member.id, ..MemberStatus::default() });
    }

    fn show(&mut self, ordinal: i32) {
        let (name, long_ago) = (self.group.pod_name(ordinal), "2000-01-01T00:00:00Z");
        let is_ready = self.is_running(ordinal) && self.has_quorum();
        let mut status = json!({"conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]});
        if self.unschedulable.contains(&ordinal) {
            status["conditions"] = json!([{"type": "PodScheduled", "status": "False", "lastTransitionTime": long_ago}]);
        } else if self.has_node(ordinal) && !self.is_running(ordinal) {
            let message = if self.volumes.contains_key(&ordinal) { "permanently removed" } else { TURNED_AWAY };
            let state = json!({"terminated": {"exitCode": 1, "message": message}});
            status["containerStatuses"] = json!([{"name": "etcd", "restartCount": 3, "state": state}]);
        }
        let Some(pod) = self.observed.etcd.pods.get_mut(&name).map(Arc::make_mut) else { return };
        pod.status = typed(status);
        pod.spec.as_mut().unwrap().node_name = (!self.unschedulable.contains(&ordinal)).then_some(name);
        pod.metadata.deletion_timestamp = typed(json!(self.on_dead_nodes.contains(&ordinal).then_some(long_ago)));
    }

    fn undergo(&mut self, change: &Change) {
        let ordinal_in = |name: String| name.rsplit('-').next().unwrap().parse::<i32>().unwrap();
        match change {
            Change::PutConfigMap { map, seen } => {
                assert_eq!(*seen, self.observed.members.charter);
                self.observed.members.charter = Some(map.clone());
            }
            Change::DeleteClaim(claim) => {
                let is_member = self.members.contains_key(&ordinal_in(claim.name_any()));
                assert!(!is_member || self.observed.members.restore.is_some(), "{change}, which is a member's");
                let claim = self.observed.members.claims.iter_mut().find(|it| *it == claim).unwrap();
                Arc::make_mut(claim).metadata.deletion_timestamp = typed(json!("2000-01-01T00:00:00Z"));
            }
            Change::ForcePod(pod) => {
                let ordinal = ordinal_in(pod.name_any());
                let (name, claims) = (claim_name(&self.group, ordinal), &mut self.observed.members.claims);
                let claim = claims.remove(claims.iter().position(|claim| claim.name_any() == name).unwrap());
                assert!(claim.metadata.deletion_timestamp.is_some(), "the next pod would take the old volume");
                self.observed.etcd.pods.remove(&pod.name_any());
                self.on_dead_nodes.remove(&ordinal);
                self.volumes.remove(&ordinal);
            }
            Change::StopPod(pod) => drop(self.observed.etcd.pods.remove(&pod.name_any())),
            _ if change.to_string().contains("main-etcd") => self.observed.etcd.undergo(change),
            _ => self.observed.bookies.undergo(change),
        }
    }

    fn take(&mut self, Call { to, action }: Call) {
        assert!(self.is_running(to) && (to == self.leader || action == Action::Defragment));
        match action {
            Action::AddLearner(ordinal) => {
                assert!(self.members.values().all(|member| !member.is_learner), "etcd takes one learner at a time");
                self.add(ordinal, true);
            }
            Action::Promote(ordinal, id) => {
                assert!(self.is_running(ordinal) && self.members[&ordinal].id == id);
                assert!(!self.charter().admits(ordinal), "it could come back empty, with a vote");
                self.members.get_mut(&ordinal).unwrap().is_learner = false;
            }
            Action::Remove(ordinal, id) => {
                assert_ne!(ordinal, self.leader);
                assert_eq!(self.members.remove(&ordinal).unwrap().id, id);
            }
            Action::MoveLeader(ordinal, _) => self.leader = ordinal,
            Action::Compact(_) => self.volumes.values_mut().for_each(|it| it.bytes_in_use = self.live_bytes),
            Action::Defragment => {
                let volume = self.volumes.get_mut(&to).unwrap();
                volume.bytes = volume.bytes_in_use;
            }
            Action::ClearSpaceAlarm(id) => self.space_alarms.retain(|it| *it != id),
        }
        assert!(self.has_quorum(), "{action:?} has cost the quorum");
    }

    fn survey(&self) -> Survey {
        let answer = |ordinal: i32| {
            let is_current = self.has_quorum() && !self.members[&ordinal].is_learner && !self.behind.contains(&ordinal);
            let is_leader = is_current && ordinal == self.leader;
            (ordinal, Some(MemberStatus { is_current, is_leader, ..self.volumes[&ordinal].clone() }))
        };
        let members = self.members.values().cloned().collect();
        let roster = Roster { leader: self.leader, members, space_alarms: self.space_alarms.clone() };
        let answers = PLACES.filter(|&it| self.is_running(it)).map(answer).collect();
        Survey { answers, roster: self.has_quorum().then_some(roster) }
    }

    fn add(&mut self, ordinal: i32, is_learner: bool) {
        let (id, peer_url) = (self.new_id(), peer_url(&self.group, ordinal));
        assert!(self.members.insert(ordinal, Member { id, peer_url, is_learner, has_started: false }).is_none());
    }

    fn new_id(&mut self) -> MemberId {
        self.last_id += 1;
        MemberId(self.last_id)
    }

    fn voters(&self) -> impl Iterator<Item = i32> {
        self.members.iter().filter(|(_, member)| !member.is_learner).map(|(&ordinal, _)| ordinal)
    }

    fn has_quorum(&self) -> bool {
        self.voters().filter(|&it| self.is_running(it)).count() > self.voters().count() / 2
    }

    fn has_node(&self, ordinal: i32) -> bool {
        self.observed.etcd.pods.contains_key(&self.group.pod_name(ordinal))
            && !self.on_dead_nodes.contains(&ordinal)
            && !self.unschedulable.contains(&ordinal)
    }

    fn is_running(&self, ordinal: i32) -> bool {
        let both = self.members.get(&ordinal).zip(self.volumes.get(&ordinal));
        self.has_node(ordinal) && both.is_some_and(|(member, volume)| member.id == volume.id)
    }
}
