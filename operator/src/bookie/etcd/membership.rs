//! The next step towards the members that are wanted: founding, replacing one, joining one, or starting anew.
//!
//! A step either writes the charter or acts on the charter that was seen, never both. So whatever was done is on record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_etcd::Member;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;

use super::call::{Action, Call};
use super::charter::{Admission, Charter};
use super::observed::{Roster, Survey};
use super::request::Request;
use super::stateful_set::claim_name;
use super::{PLACES, peer_url};
use crate::bookie::Observed;
use crate::workload::member::State;
use crate::workload::{Change, Group, trouble};

pub(super) struct Membership<'a> {
    pub(super) group: &'a Group,
    pub(super) wanted: i32,
    pub(super) charter: &'a Charter,
    pub(super) survey: &'a Survey,
    pub(super) observed: &'a Observed,
    /// One that has not been acted on.
    pub(super) request: Option<Request>,
}

pub(super) enum Step {
    Write(Charter),
    Discard(Vec<Change>),
    Call(Call),
    Wait,
}

impl Membership<'_> {
    pub(super) fn next(&self) -> Step {
        if self.is_reprieved() {
            let (voters, discarding) = ((0..self.wanted).collect(), BTreeMap::new());
            return Step::Write(Charter { voters, discarding, emptied_for: None, ..self.charter.clone() });
        }
        if !self.charter.discarding.is_empty() {
            return self.discard();
        }
        if self.charter.voters.is_empty() {
            // Only now, or a member might found the new cluster on a volume that is about to go.
            let voters = (0..self.wanted).collect();
            return Step::Write(Charter { admission: Admission::Founders, voters, ..self.charter.clone() });
        }
        let Some(roster) = &self.survey.roster else {
            // Readiness shows as much, for an operator that cannot reach etcd.
            let is_founded = self.charter.admission == Admission::Founders
                && self.charter.voters.iter().all(|&ordinal| self.is_ready(ordinal));
            let closed = Charter { admission: Admission::Nobody, ..self.charter.clone() };
            return if is_founded { Step::Write(closed) } else { Step::Wait };
        };
        let in_line = self.in_line_with(roster);
        if in_line != *self.charter {
            return Step::Write(in_line);
        }
        match self.request.filter(|request| self.refusal(request.ordinal).is_none()) {
            Some(request) => self.replace(request, roster),
            None => self.join(roster),
        }
    }

    /// Why this member cannot be replaced now, with the next step.
    pub(super) fn refusal(&self, ordinal: i32) -> Option<String> {
        if self.wanted == 1 {
            return Some("it is the only member. Set spec.etcd.replicas to 3, or remove the annotation".into());
        }
        if self.survey.roster.is_none() {
            return Some("etcd has no leader. Bring a majority of its members back, or restore the metadata".into());
        }
        // Without a vote it is no part of any quorum.
        self.listed(ordinal).filter(|member| !member.is_learner)?;
        let needed = self.group.pod_name((0..self.wanted).find(|&other| other != ordinal && !self.is_healthy(other))?);
        Some(format!("etcd needs it while {needed} is not a healthy member. Put that pod right, or replace it, first"))
    }

    pub(super) fn listed(&self, ordinal: i32) -> Option<&Member> {
        let url = peer_url(self.group, ordinal);
        self.survey.roster.as_ref()?.members.iter().find(|member| member.peer_url == url)
    }

    /// One that was added by hand. It counts towards the quorum, and nothing is known of its health.
    pub(super) fn stranger(&self) -> Option<&Member> {
        let is_ours = |member: &Member| PLACES.into_iter().any(|it| member.peer_url == peer_url(self.group, it));
        self.survey.roster.as_ref()?.members.iter().find(|member| !is_ours(member))
    }

    /// It votes, and has applied all that is committed.
    pub(super) fn is_healthy(&self, ordinal: i32) -> bool {
        let both = self.listed(ordinal).zip(self.survey.status(ordinal));
        both.is_some_and(|(member, status)| !member.is_learner && status.id == member.id && status.is_current)
            && self.pod(ordinal).is_some_and(|pod| State::of(pod) != State::Stopping)
    }

    /// Whether no bookie is stopping or starting. One that is stuck so does not count.
    pub(super) fn is_calm(&self) -> bool {
        let bookies = &self.observed.bookies;
        bookies.pods.values().all(|pod| State::of(pod) == State::Ready || trouble::of(pod, bookies.now).is_some())
    }

    /// The charter for a new, empty etcd. It has no voters until the old claims have gone.
    pub(super) fn emptied(&self, restore: &str) -> Charter {
        Charter {
            token: format!("{}-{}", self.group.name(), self.observed.etcd.now.as_millisecond()),
            // An annotation that was meant for the old cluster.
            replaced: self.with_request_done(),
            emptied_for: Some(restore.into()),
            discarding: PLACES.filter_map(|ordinal| Some((ordinal, self.claim(ordinal)?.uid()?))).collect(),
            ..Charter::default()
        }
    }

    /// Whether it was to be emptied, but has a quorum again before any of its claims has been deleted.
    fn is_reprieved(&self) -> bool {
        let is_intact = |(&ordinal, uid): (&i32, &String)| {
            self.claim(ordinal)
                .is_some_and(|it| it.uid().as_ref() == Some(uid) && it.metadata.deletion_timestamp.is_none())
        };
        let ready = PLACES.filter(|&ordinal| self.is_ready(ordinal)).count();
        let Charter { voters, discarding, .. } = self.charter;
        voters.is_empty()
            && !discarding.is_empty()
            && discarding.iter().all(is_intact)
            && (self.survey.is_any_current() || ready > discarding.len() / 2)
    }

    fn in_line_with(&self, roster: &Roster) -> Charter {
        let listed = || PLACES.filter_map(|ordinal| Some((ordinal, self.listed(ordinal)?)));
        let members: BTreeSet<_> = listed().map(|(ordinal, _)| ordinal).collect();
        let joiner = listed().find(|(_, member)| !member.has_started).filter(|_| roster.members.len() == members.len());
        Charter {
            admission: joiner.map_or(Admission::Nobody, |(ordinal, _)| Admission::Joiner { ordinal, members }),
            voters: listed().filter(|(_, member)| !member.is_learner).map(|(ordinal, _)| ordinal).collect(),
            ..self.charter.clone()
        }
    }

    /// The successor is added only once the request is on record, so a member that is listed here is the old one.
    fn replace(&self, Request { ordinal, .. }: Request, roster: &Roster) -> Step {
        let Some(member) = self.listed(ordinal) else {
            let discarding = self.claim(ordinal).and_then(|claim| Some((ordinal, claim.uid()?))).into_iter().collect();
            return Step::Write(Charter { replaced: self.with_request_done(), discarding, ..self.charter.clone() });
        };
        if self.stranger().is_some() || (self.is_healthy(ordinal) && !self.is_calm()) {
            return Step::Wait;
        }
        let heir = PLACES.filter(|&other| other != ordinal).find_map(|other| Some((other, self.listed(other)?.id)));
        // A leader that removed itself would leave the others to time out.
        let action = match heir.filter(|_| roster.leader == ordinal) {
            Some((other, id)) => Action::MoveLeader(other, id),
            None => Action::Remove(ordinal, member.id),
        };
        Step::Call(Call { to: roster.leader, action })
    }

    /// A claim stays for as long as a pod on some node uses it. That node may be gone, so the pod is not waited for.
    fn discard(&self) -> Step {
        let is_left = |(&ordinal, uid): (&i32, &String)| {
            Some((ordinal, self.claim(ordinal).filter(|claim| claim.uid().as_ref() == Some(uid))?))
        };
        let left: Vec<_> = self.charter.discarding.iter().filter_map(is_left).collect();
        if left.is_empty() {
            return Step::Write(Charter { discarding: BTreeMap::new(), ..self.charter.clone() });
        }
        // The claim goes first, or the next pod would take it again.
        let change = |(ordinal, claim): (i32, &Arc<PersistentVolumeClaim>)| match claim.metadata.deletion_timestamp {
            None => Some(Change::DeleteClaim(claim.clone())),
            Some(_) => self.pod(ordinal).cloned().map(Change::ForcePod),
        };
        Step::Discard(left.into_iter().filter_map(change).collect())
    }

    fn join(&self, roster: &Roster) -> Step {
        let call = |action| Step::Call(Call { to: roster.leader, action });
        let learner = PLACES.into_iter().find_map(|it| Some((it, self.listed(it).filter(|member| member.is_learner)?)));
        // Two voters stop with either of them, which is worse than one. So the third must be sure of a node.
        let is_scheduled =
            |ordinal| self.pod(ordinal).is_some_and(|pod| pod.spec.iter().any(|it| it.node_name.is_some()));
        let mut vacant = (0..self.wanted).filter(|&ordinal| self.listed(ordinal).is_none());
        match learner {
            _ if self.stranger().is_some() || self.charter.admission != Admission::Nobody => Step::Wait,
            Some((ordinal, member)) => {
                let answers = self.survey.status(ordinal).is_some_and(|status| status.id == member.id);
                if answers && vacant.all(is_scheduled) { call(Action::Promote(ordinal, member.id)) } else { Step::Wait }
            }
            None => vacant.next().map_or(Step::Wait, |ordinal| call(Action::AddLearner(ordinal))),
        }
    }

    fn with_request_done(&self) -> BTreeMap<i32, u32> {
        let mut replaced = self.charter.replaced.clone();
        replaced.extend(self.request.map(|request| (request.ordinal, request.number)));
        replaced
    }

    fn is_ready(&self, ordinal: i32) -> bool {
        self.pod(ordinal).is_some_and(|pod| State::of(pod) == State::Ready)
    }

    pub(super) fn pod(&self, ordinal: i32) -> Option<&Arc<Pod>> {
        self.observed.etcd.pods.get(&self.group.pod_name(ordinal))
    }

    fn claim(&self, ordinal: i32) -> Option<&Arc<PersistentVolumeClaim>> {
        let name = claim_name(self.group, ordinal);
        self.observed.members.claims.iter().find(|claim| claim.name_any() == name)
    }
}
