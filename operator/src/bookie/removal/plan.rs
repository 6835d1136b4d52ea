//! The next step for each bookie that is to go, or to get new volumes.

use std::collections::BTreeSet;
use std::sync::Arc;

use daybook_admin::{Bookie as Entry, Reach, Retirement, Service};
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;

use super::calls::Call;
use super::observed::to_replace;
use super::place::{self, CANCELLED, DRAINED_ANNOTATION, DRAINING_ANNOTATION, Place};
use super::report::Report;
use super::{Shares, shares};
use crate::bookie::claims;
use crate::bookie::observed::Observed;
use crate::control::Verdict;
use crate::resources::Bookie;
use crate::workload::member::State;
use crate::workload::{Change, Objection, Roll};

#[derive(Default)]
pub(in crate::bookie) struct Removal {
    pub(in crate::bookie) changes: Vec<Change>,
    pub(in crate::bookie) calls: Vec<Call>,
    /// All but `serving`.
    pub(in crate::bookie) verdict: Verdict,
    /// The pod that is being stopped, which no other may be meanwhile.
    stopping: Option<String>,
    /// The ids that the verdict speaks for, so that nobody is told to drain or retire them by hand.
    pub(in crate::bookie) in_hand: BTreeSet<String>,
}

impl Removal {
    /// Holds back restarts and node drains while it is this one's turn.
    pub(in crate::bookie) fn hold(&self, roll: &mut Roll) {
        if let Some(pod) = &self.stopping {
            roll.object(Objection::new(format!("Waiting until pod {pod}, which is drained, has stopped.")));
        }
    }
}

struct Planner<'a> {
    observed: &'a Observed,
    places: &'a [Place<'a>],
    wanted: Shares,
    running: Shares,
    roster: &'a [Entry],
    /// The id in the annotation.
    named: Option<&'a str>,
    /// Whether new claims would be made as the spec now asks.
    has_current_templates: bool,
    report: Report<'a>,
    removal: Removal,
}

/// `sets` are those of [`shares`]. While `is_held`, something else is under way that must not lose a bookie.
pub(in crate::bookie) fn plan(
    bookie: &Bookie,
    observed: &Observed,
    sets: &[Arc<StatefulSet>],
    is_held: bool,
) -> Removal {
    let wanted = shares::wanted(bookie, observed);
    let places = place::all(bookie, observed, &wanted);
    let running = shares::running(&wanted, &places);
    let roster = sound_roster(observed).filter(|_| !is_held);

    let mut changes: Vec<_> = places.iter().flat_map(Place::notes).collect();
    let vacant = places.iter().filter(|place| !place.is_within(&running) && place.pod.is_none());
    let unused = vacant.flat_map(|place| &place.claims).filter(|claim| claims::is_ours_and_never_had_a_volume(claim));
    changes.extend(unused.map(|&claim| Change::DeleteClaim(claim.clone())));
    let emptied = observed.bookies.sets.iter().filter(|old| sets.iter().all(|set| set.name_any() != old.name_any()));
    changes.extend(emptied.cloned().map(Change::DeleteSet));

    let is_stopping = |place: &&Place| {
        let is_going = !place.is_within(&running) || place.claim_being_deleted().is_some();
        is_going && place.pod.is_some() && !place.is_down()
    };
    let stopping = places.iter().find(is_stopping).map(|place| place.name.clone());
    let mut planner = Planner {
        observed,
        places: &places,
        wanted,
        running,
        roster: roster.unwrap_or_default(),
        named: to_replace(bookie),
        has_current_templates: sets.iter().all(|set| claims::has_templates_of(set, &observed.bookies)),
        report: Report::new(bookie, observed.bookies.now),
        removal: Removal { changes, stopping, ..Removal::default() },
    };
    for place in &places {
        if place.is_within(&planner.running) && !planner.is_named(place) {
            planner.report.if_lost(place);
        }
    }
    // The last first, since only the last pod of a StatefulSet can be taken out.
    places.iter().rev().for_each(|place| planner.look_after(place));
    if roster.is_some() {
        planner.look_after_ids_without_volumes();
    }
    Removal { verdict: planner.report.verdict, ..planner.removal }
}

/// Metadata that awaits a restore may lack the records that name a bookie. With no auditor, no drain looks finished.
fn sound_roster(observed: &Observed) -> Option<&[Entry]> {
    let pools = || observed.answers.values().flatten().filter_map(|answer| answer.pool.as_ref());
    let is_sound = pools().all(|pool| pool.metadata_frozen.is_none()) && pools().any(|pool| pool.audit.is_some());
    observed.removal.roster.as_deref().filter(|_| is_sound)
}

impl<'a> Planner<'a> {
    fn look_after(&mut self, place: &'a Place<'a>) {
        let is_leaving = !place.is_within(&self.wanted) || !place.is_within(&self.running);
        let is_named = self.is_named(place);
        let is_given_up = |entry: &Entry| is_named && entry.service == Service::Retired && place.is_down();
        let entry = place.id().and_then(|id| self.roster.iter().find(|it| it.id == id));
        let Some(entry) = entry else {
            // A restored etcd may lack it. Its pod comes back, and registers again.
            if place.is_marked_drained() && !self.roster.is_empty() {
                self.removal.changes.extend(place.mark(DRAINED_ANNOTATION, None));
            }
            if is_leaving || is_named {
                self.removal.in_hand.extend(place.id().map(Into::into));
                self.report.unknown(place, !self.roster.is_empty());
            }
            return;
        };
        let is_empty = matches!(entry.service, Service::Drained | Service::Retired);
        match () {
            () if place.is_marked_drained() => self.finish_removing(place, entry),
            // Whether or not the annotation is still there.
            () if is_empty && place.claim_being_deleted().is_some() => self.renew(place, entry),
            () if !is_named && !is_leaving => return self.keep(place, entry),
            () if is_given_up(entry) && is_leaving => self.take_out(place, entry),
            () if is_given_up(entry) => self.renew(place, entry),
            // If its pod can start, it is about to take a new id.
            () if entry.service == Service::Retired => self.report.retired(place, entry),
            () if is_named && !entry.connected => self.give_up(Some(place), entry),
            () if entry.service != Service::Drained || place.is_marked_cancelled() => self.drain(place, entry),
            () if is_leaving => self.take_out(place, entry),
            () => self.begin_renewing(place, entry),
        }
        self.removal.in_hand.insert(entry.id.clone());
    }

    fn look_after_ids_without_volumes(&mut self) {
        if let Some(id) = self.named.filter(|id| self.roster.iter().all(|it| it.id != *id)) {
            self.report.names_nothing(id);
        }
        for entry in self.ids_without_volumes() {
            match entry.service {
                // The last step of a replacement.
                Service::Drained if !entry.connected => self.retire(entry),
                _ if self.named == Some(&entry.id) => self.give_up(None, entry),
                _ => continue,
            }
            self.removal.in_hand.insert(entry.id.clone());
        }
    }

    /// Calls off a drain that the operator began. The mark goes last, or a killed operator would take it for a person's.
    fn keep(&mut self, place: &Place, entry: &Entry) {
        self.report.if_claims_are_deleted(place, entry);
        if place.draining_since().is_some() {
            // A call has no precondition. But a view that shows this write also shows any deletion of a claim before it.
            self.removal.changes.extend(place.mark(DRAINING_ANNOTATION, Some(CANCELLED.into())));
        } else if !place.is_marked_cancelled() {
            return;
        } else if matches!(entry.service, Service::Draining | Service::Drained) {
            self.removal.calls.push(Call::Cancel(entry.id.clone()));
        } else {
            self.removal.changes.extend(place.mark(DRAINING_ANNOTATION, None));
        }
        self.removal.in_hand.insert(entry.id.clone());
        self.report.under_way(format!("Cancelling the drain of pod {}.", place.name));
    }

    fn drain(&mut self, place: &Place, entry: &Entry) {
        // Or copies would go to the wrong zones, or find no place at all.
        if let Some(newcomer) = self.places.iter().find(|it| it.is_within(&self.wanted) && it.id().is_none()) {
            return self.report.awaits_newcomer(place, newcomer);
        }
        match (entry.service, place.draining_since()) {
            (service, None) if service == Service::Active || place.is_marked_cancelled() => {
                let now = self.observed.bookies.now.to_string();
                self.removal.changes.extend(place.mark(DRAINING_ANNOTATION, Some(now)));
            }
            (Service::Active, Some(_)) => self.removal.calls.push(Call::Drain(entry.id.clone())),
            _ => {}
        }
        self.report.draining(place, entry, self.restless().is_none());
    }

    fn take_out(&mut self, place: &Place, entry: &Entry) {
        let is_last = self.running[&place.zone] == place.ordinal + 1;
        if !is_last {
            self.report.under_way(format!("Pod {} is drained, and goes after the pods that follow it.", place.name));
        } else if self.has_no_stranger(place) && self.may_stop(place) {
            self.removal.changes.extend(place.mark(DRAINED_ANNOTATION, Some(entry.id.clone())));
            self.report.under_way(format!("Stopping pod {}, which is drained.", place.name));
        }
    }

    fn finish_removing(&mut self, place: &Place, entry: &Entry) {
        let is_empty = matches!(entry.service, Service::Drained | Service::Retired);
        // The drain was cancelled, or the bookie may have changed its id. Only the pod can tell, so it comes back.
        if !is_empty || place.is_within(&self.running) || self.strangers().any(|it| !it.connected) {
            self.removal.changes.extend(place.mark(DRAINED_ANNOTATION, None));
            return self.report.under_way(format!("Starting pod {} again, since it may hold records.", place.name));
        }
        let has_stopped = !entry.connected && (place.pod.is_none() || place.is_down());
        match place.pod {
            _ if !has_stopped => self.report.under_way(format!("Stopping pod {}, which is drained.", place.name)),
            _ if entry.service == Service::Drained => self.retire(entry),
            Some(pod) => {
                self.removal.changes.push(Change::ForcePod(pod.clone()));
                self.report.under_way(format!("Deleting pod {}, whose bookie is retired.", place.name));
            }
            None if self.has_no_stranger(place) => {
                self.removal.changes.extend(place.claim_to_delete());
                self.report.deleting_claims(place);
            }
            None => {}
        }
    }

    /// Here the claims go before the id is retired, so the auditor's word that it is drained is checked first.
    fn begin_renewing(&mut self, place: &Place, entry: &Entry) {
        if self.stake(entry).is_none_or(|stake| stake.ledgers > 0) {
            self.report.draining(place, entry, false);
        } else if self.has_no_stranger(place) && self.may_stop(place) {
            self.renew(place, entry);
        }
    }

    /// The claims are deleted before the pod, which would otherwise come back on them. They last until it has stopped.
    fn renew(&mut self, place: &Place, entry: &Entry) {
        if !self.has_no_stranger(place) {
            return;
        }
        self.report.deleting_claims(place);
        if let Some(deletion) = place.claim_to_delete() {
            return self.removal.changes.extend(self.has_current_templates.then_some(deletion));
        }
        let Some(pod) = place.pod_on_deleted_claims() else { return };
        match (entry.service, place.state()) {
            (Service::Retired, _) => self.removal.changes.push(Change::ForcePod(pod.clone())),
            (_, State::Stopping) if place.is_down() && !entry.connected => self.retire(entry),
            (_, State::Stopping) => {}
            _ => self.removal.changes.push(Change::StopPod(pod.clone())),
        }
    }

    /// Retires a bookie that cannot be drained, unless that may lose records.
    fn give_up(&mut self, place: Option<&Place>, entry: &Entry) {
        let id = &entry.id;
        // The pool counts on the copies of one that is only away. If that is lost too, these may be the last.
        let mut others = self.roster.iter().filter(|it| it.id != *id && it.service != Service::Retired);
        let in_doubt =
            others.find(|it| !it.connected && matches!(it.reach, None | Some(Reach::Away | Reach::Connected)));
        match (self.stake(entry), in_doubt) {
            _ if entry.connected => self.report.under_way(format!("Waiting for a pod to say that it is bookie {id}.")),
            _ if place.is_some_and(|place| !place.is_down()) => {
                self.report.under_way(format!("Waiting to see whether bookie {id} comes back, to be drained."));
            }
            (None, _) => self.report.under_way(format!("Finding out which records depend on bookie {id}.")),
            (Some(stake), _) if stake.last_copies > 0 => self.report.has_last_copies(stake),
            (Some(stake), Some(other)) if stake.ledgers > 0 => self.report.another_is_away(entry, other),
            (Some(_), _) => self.retire(entry),
        }
    }

    fn retire(&mut self, entry: &Entry) {
        self.removal.calls.push(Call::Retire(entry.id.clone()));
        self.report.under_way(format!("Retiring bookie {}.", entry.id));
    }

    /// Takes the one turn to stop a pod, or reports what it waits for. A pod that is down disturbs nothing further.
    fn may_stop(&mut self, place: &Place) -> bool {
        let restless = self.restless().map(|it| &it.name).filter(|name| **name != place.name);
        match self.removal.stopping.as_ref().or(restless) {
            _ if place.is_down() => true,
            Some(other) => {
                self.report.under_way(format!("Pod {} is drained, and waits for pod {other}.", place.name));
                false
            }
            None => {
                self.removal.stopping = Some(place.name.clone());
                true
            }
        }
    }

    /// A pod that is starting or stopping. One that is down for good holds up no drained bookie, which has no copies.
    fn restless(&self) -> Option<&'a Place<'a>> {
        self.places.iter().find(|it| it.is_within(&self.running) && it.state() != State::Ready && !it.is_down())
    }

    /// Reports the first, if there is one.
    fn has_no_stranger(&mut self, place: &Place) -> bool {
        let stranger = self.strangers().next();
        stranger.inspect(|stranger| self.report.stranger(place, stranger, self.places)).is_none()
    }

    /// Ids that records may name, and that could be on any volume.
    fn strangers(&self) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.ids_without_volumes().filter(|it| it.service != Service::Drained)
    }

    fn ids_without_volumes(&self) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let places = self.places;
        let is_placed = move |entry: &Entry| places.iter().any(|place| place.accounts_for(&entry.id));
        self.roster.iter().filter(move |it| it.service != Service::Retired && !is_placed(it))
    }

    fn is_named(&self, place: &Place) -> bool {
        self.named.is_some_and(|id| place.accounts_for(id))
    }

    fn stake(&self, entry: &Entry) -> Option<&'a Retirement> {
        self.observed.removal.stake.as_ref().filter(|stake| stake.bookie.id == entry.id)
    }
}
