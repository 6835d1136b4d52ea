//! From a Bookie and what its etcd says, to the next step and what to tell a person.

use std::collections::BTreeMap;

use super::call::Call;
use super::charter::{Admission, Charter, was_turned_away};
use super::membership::{Membership, Step};
use super::request::{self, Request};
use super::{CLIENT_PORT, PLACES, Survey, space};
use crate::bookie::{Observed, claims};
use crate::control::{Finding, Reason, Verdict};
use crate::resources::Bookie;
use crate::workload::member::State;
use crate::workload::{Change, Component, Group, Objection, Roll};

#[derive(Default)]
pub(in crate::bookie) struct Care {
    pub(in crate::bookie) changes: Vec<Change>,
    pub(in crate::bookie) call: Option<Call>,
    pub(in crate::bookie) verdict: Verdict,
    /// A new etcd gets no claims until its charter is seen. With claims and no charter, it would look like an old one.
    pub(in crate::bookie) awaits_charter: bool,
    /// Its members are being changed.
    pub(in crate::bookie) is_busy: bool,
    /// By the readiness of its voters. It has none while a restore is emptying it, whatever its pods still answer.
    pub(in crate::bookie) has_quorum: bool,
    /// It has no quorum, by the word of both its pods and its members.
    pub(in crate::bookie) is_down: bool,
    /// Why no quorum can return, as a clause.
    pub(in crate::bookie) lost: Option<String>,
    objection: Option<Objection>,
    notes: BTreeMap<String, Note>,
}

/// What is known of a pod, beyond what Kubernetes shows.
enum Note {
    /// It is being replaced, so whatever ails it is in hand.
    Leaving,
    /// It exits until it is admitted, and may have to wait for its last claim to go.
    AwaitingItsTurn,
    Empty(Finding),
    /// A sentence that says how.
    Replaceable(String),
}

pub(in crate::bookie) fn care(bookie: &Bookie, observed: &Observed) -> Care {
    let (group, wanted) = (&Group::of(bookie, Component::Etcd), bookie.spec.etcd.members());
    let request = request::read(bookie);
    let invalid = request.clone().err().map(|why| Finding::new(Reason::InvalidSpec, why));
    let mut care =
        Care { has_quorum: true, verdict: Verdict { stalled: invalid, ..Verdict::default() }, ..Care::default() };
    if wanted == 0 {
        return care;
    }
    let (seen, request) = (observed.members.charter.as_ref(), request.ok().flatten());
    let stored = seen.and_then(|map| Charter::read(map));
    let charter = &starting_point(group, wanted, observed, stored.as_ref(), request);
    let request = request.filter(|request| request.number > charter.last_replacement(request.ordinal));
    let not_asked = Survey::default();
    let survey = observed.members.survey.as_ref().unwrap_or(&not_asked);
    let members = Membership { group, wanted, charter, survey, observed, request };
    care.take_stock(&members);
    if observed.members.survey.is_none() {
        return care;
    }
    if seen.is_some() && stored.is_none() {
        let step = "Run the release of the operator that wrote it, or delete it to have it made again";
        let message = format!("ConfigMap {} cannot be read, so etcd is not looked after. {step}.", group.name());
        care.verdict.stalled = Some(Finding::new(Reason::Conflict, message));
        return care;
    }
    let restore =
        observed.members.restore.as_ref().filter(|it| care.is_down && charter.emptied_for.as_ref() != Some(it));
    let step = match restore {
        // Also if someone has edited the flags in it.
        _ if seen.is_none_or(|map| map.data != Some(charter.data(group))) => Step::Write(charter.clone()),
        Some(restore) => Step::Write(members.emptied(restore)),
        None => members.next(),
    };
    care.awaits_charter = observed.etcd.sets.is_empty() && stored.as_ref() != Some(charter);
    care.explain(&members);
    match step {
        Step::Write(next) => {
            care.changes.push(next.write(group, seen));
            // Its next try may be minutes away.
            let admitted = PLACES.filter(|&ordinal| next.admits(ordinal) && !charter.admits(ordinal));
            let waiting = admitted.filter_map(|ordinal| members.pod(ordinal)).filter(|pod| was_turned_away(pod));
            care.changes.extend(waiting.cloned().map(Change::StopPod));
        }
        Step::Discard(changes) => care.changes = changes,
        Step::Call(call) => care.call = Some(call),
        Step::Wait => {}
    }
    if let Some(roster) = &survey.roster {
        let (call, verdict) = space::plan(bookie, survey, roster, care.objection.is_none(), members.is_calm());
        care.call = care.call.or(call);
        care.verdict = care.verdict.or(verdict);
    }
    care
}

/// The stored charter, unless there is none or it is that of a cluster of which nothing is left.
fn starting_point(
    group: &Group,
    wanted: i32,
    observed: &Observed,
    stored: Option<&Charter>,
    request: Option<Request>,
) -> Charter {
    let is_new = observed.etcd.sets.is_empty() && !observed.claims.iter().any(|claim| claims::has_volume(claim));
    let fresh = Charter {
        token: format!("{}-{}", group.name(), observed.etcd.now.as_millisecond()),
        // Whether an etcd that has volumes was ever founded cannot be known, so it is taken to have been.
        admission: if is_new { Admission::Founders } else { Admission::Nobody },
        voters: (0..wanted).collect(),
        // The annotation is older than this charter, and may have acted already.
        replaced: request.map(|request| (request.ordinal, request.number)).into_iter().collect(),
        ..Charter::default()
    };
    let stands = |stored: &&Charter| !is_new || **stored == Charter { token: stored.token.clone(), ..fresh.clone() };
    stored.filter(stands).cloned().unwrap_or(fresh)
}

impl Care {
    /// Holds back restarts and node drains, and has the roll tell of each pod what is known here.
    pub(in crate::bookie) fn inform(&self, roll: &mut Roll) {
        if let Some(objection) = &self.objection {
            roll.object(objection.clone());
        }
        for member in &mut roll.members {
            member.trouble = match (self.notes.get(&member.name), member.trouble.take()) {
                (Some(Note::Leaving), _) => None,
                (Some(Note::AwaitingItsTurn), trouble) => {
                    trouble.filter(|it| it.reason != Reason::CrashLoop && !it.message.contains("is being deleted"))
                }
                (Some(Note::Empty(finding)), _) => Some(finding.clone()),
                (Some(Note::Replaceable(how)), Some(Finding { reason, message }))
                    if matches!(reason, Reason::CrashLoop | Reason::Unschedulable | Reason::PodsNotReady) =>
                {
                    Some(Finding::new(reason, format!("{message} {how}")))
                }
                (_, trouble) => trouble,
            };
        }
    }

    /// All that can be told without asking etcd.
    fn take_stock(&mut self, members: &Membership) {
        let Membership { group, charter, survey, .. } = members;
        let is_ready = |ordinal: &&i32| members.pod(**ordinal).is_some_and(|pod| State::of(pod) == State::Ready);
        self.has_quorum = charter.voters.iter().filter(is_ready).count() > charter.voters.len() / 2;
        self.is_down = !self.has_quorum && !survey.is_any_current();

        let is_turned_away = |ordinal| members.pod(ordinal).is_some_and(|pod| was_turned_away(pod));
        let is_new = |ordinal| {
            let has_started = members.listed(ordinal).is_some_and(|member| member.has_started);
            !has_started && (charter.admits(ordinal) || !charter.voters.contains(&ordinal))
        };
        let empty = charter.voters.iter().filter(|&&ordinal| is_turned_away(ordinal) && !is_new(ordinal));
        let empty: Vec<_> = empty.map(|&ordinal| group.pod_name(ordinal)).collect();
        if !empty.is_empty() && 2 * empty.len() >= charter.voters.len() {
            self.lost = Some(format!("etcd has lost its quorum with the data of {}", empty.join(" and ")));
        }
        for ordinal in 0..members.wanted {
            let (pod, annotation) = (group.pod_name(ordinal), request::next(group, charter, ordinal));
            let is_asked_for = members.request.is_some_and(|request| request.ordinal == ordinal);
            let note = if charter.discarding.contains_key(&ordinal)
                || is_asked_for && members.refusal(ordinal).is_none()
            {
                Note::Leaving
            } else if is_new(ordinal) && (is_turned_away(ordinal) || members.pod(ordinal).is_none()) {
                Note::AwaitingItsTurn
            } else if is_turned_away(ordinal) {
                Note::Empty(match &self.lost {
                    Some(cause) => Finding::new(Reason::MetadataLost, format!("{cause}. Restore the metadata.")),
                    None => Finding::new(
                        Reason::VolumeLost,
                        format!("Pod {pod} has an empty volume, and must join etcd as a new member. Set {annotation}."),
                    ),
                })
            } else if members.wanted > 1 && self.has_quorum {
                Note::Replaceable(format!("If its volume is lost or damaged, set {annotation}."))
            } else {
                continue;
            };
            self.notes.insert(pod, note);
        }
    }

    fn explain(&mut self, members: &Membership) {
        let Membership { group, charter, survey, .. } = members;
        let refusal = members.request.and_then(|request| {
            let (pod, why) = (group.pod_name(request.ordinal), members.refusal(request.ordinal)?);
            Some(Finding::new(Reason::NotAllowed, format!("Pod {pod} is not replaced, since {why}.")))
        });
        let stranger = members.stranger().map(|member| {
            let (id, url) = (member.id.0, &member.peer_url);
            let message =
                format!("etcd has a member at {url:?} that is not its pod. Run etcdctl member remove {id:x}.");
            Finding::new(Reason::Conflict, message)
        });
        let is_out_of_reach = self.has_quorum && survey.answers.values().all(Option::is_none);
        let silent = survey.answers.keys().next().filter(|_| is_out_of_reach).map(|&ordinal| {
            let step = "Let the operator reach that port, if a network policy is in the way";
            let message = format!("Pod {} does not answer on port {CLIENT_PORT}. {step}.", group.pod_name(ordinal));
            Finding::new(Reason::Retrying, message)
        });
        let chore = self.chore(members);
        let unhealthy = (0..members.wanted).find(|&ordinal| !members.is_healthy(ordinal));
        let waiting = unhealthy.map(|it| format!("Waiting for {} to catch up with etcd's leader.", group.pod_name(it)));
        self.objection = match stranger.as_ref().or(silent.as_ref()) {
            Some(finding) => Some(Objection { needs_a_person: true, ..Objection::new(&finding.message) }),
            None => chore.as_ref().map(|chore| chore.message.clone()).or(waiting).map(Objection::new),
        };
        self.is_busy = chore.is_some() && survey.roster.is_some() && stranger.is_none();
        let is_founding = charter.admission == Admission::Founders;
        let stalled = self.verdict.stalled.take().or(stranger).or(refusal.filter(|_| !is_founding));
        self.verdict = Verdict { serving: false, reconciling: chore, stalled, degraded: silent };
    }

    /// The change of members that is under way.
    fn chore(&self, members: &Membership) -> Option<Finding> {
        let Membership { group, charter, .. } = members;
        if let Some((pod, _)) = self.notes.iter().find(|(_, note)| matches!(note, Note::Leaving)) {
            return Some(Finding::new(Reason::Changing, format!("Replacing the member and the volume of pod {pod}.")));
        }
        let pod = group.pod_name((0..members.wanted).find(|ordinal| !charter.voters.contains(ordinal))?);
        Some(Finding::new(
            Reason::Scaling,
            format!("Pod {pod} is joining etcd. If that lasts, see kubectl logs {pod}."),
        ))
    }
}
