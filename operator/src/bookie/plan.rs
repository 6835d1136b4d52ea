//! From a Bookie and what exists, to the changes to make and the status to report.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Secret;

use super::etcd::{self, Care};
use super::health::Health;
use super::observed::Observed;
use super::removal::{self, Removal, Shares};
use super::{FINALIZER, certificates, claims, growth, layout, recovery, stateful_set, stopping};
use crate::control::{Defaults, Finding, Reason, Verdict, has_finalizer};
use crate::pki;
use crate::resources::{Bookie, BookieFacts, DeletionPolicy, is_paused};
use crate::workload::{self, Change, Component, Group, Roll, is_stalled_for, service};

/// The default of `min.insync.replicas`: with fewer bookies, a topic with default settings takes no writes.
pub(super) const MIN_COPIES: usize = 2;

pub(super) struct Plan {
    pub(super) changes: Vec<Change>,
    pub(super) calls: Vec<removal::Call>,
    pub(super) etcd_call: Option<etcd::Call>,
    pub(super) facts: BookieFacts,
    pub(super) verdict: Verdict,
    /// `None` if the spec does not describe the pool that exists.
    pub(super) pool: Option<Pool>,
    /// For the plan of a restore.
    pub(super) members: recovery::Members,
}

/// What brokers need to know of their Bookie.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pool {
    pub(crate) metadata_flags: Vec<String>,
    pub(crate) zones: Vec<String>,
    /// As the spec asks, so without a spare and those that are being drained away.
    pub(crate) bookies: usize,
    pub(crate) is_serving: bool,
    /// Without it, no server can start.
    pub(crate) has_quorum: bool,
    /// Nor without these.
    pub(crate) has_certificates: bool,
    /// A change has yet to reach all its pods, or one is not Ready.
    pub(crate) is_unfinished: bool,
    /// That will pass without a person's help.
    pub(crate) is_advancing: bool,
}

/// The pods of etcd, or those of the bookies.
struct Part<'a> {
    group: Group,
    ports: &'static [(&'static str, u16)],
    /// Or why the spec is refused.
    sets: Result<Vec<Arc<StatefulSet>>, Finding>,
    roll: Roll<'a>,
    seen: &'a workload::Observed,
}

struct Planner<'a> {
    bookie: &'a Bookie,
    observed: &'a Observed,
    /// The Secret that every server mounts, once it has all their files.
    member: Option<&'a Arc<Secret>>,
    etcd: Part<'a>,
    bookies: Part<'a>,
    care: Care,
    removal: Removal,
    etcd_goes_first: bool,
    /// Whether the last attempt to apply this very spec was refused.
    was_refused: bool,
}

pub(super) fn plan(bookie: &Bookie, defaults: &Defaults, observed: &Observed) -> Plan {
    let (fit, shares) = (check_fit(bookie, observed), removal::shares(bookie, observed));
    let planner = Planner::new(bookie, defaults, observed, &fit, &shares);

    let (mut changes, replacements) = planner.changes();
    let etcd_call = planner.care.call.filter(|_| replacements.is_empty());
    let is_releasing = changes.iter().any(|change| matches!(change, Change::ReleaseSet(_)));
    changes.extend(replacements.into_iter().filter(|_| !is_releasing));

    let health = Health {
        bookie,
        answers: &observed.answers,
        largest_topics: &observed.largest_topics,
        in_hand: &planner.removal.in_hand,
        total: shares.values().sum::<i32>() as usize,
        needed: MIN_COPIES.min(bookie.spec.replicas as usize),
    };
    let (facts, verdict) = (planner.facts(&health), planner.verdict(&health, is_releasing));
    let pool = fit.is_ok().then(|| planner.pool(verdict.serving));
    let members = recovery::Members::of(bookie, observed, &planner.care);
    Plan { changes, calls: planner.removal.calls, etcd_call, facts, verdict, pool, members }
}

/// Whether the spec describes the pool that exists.
fn check_fit(bookie: &Bookie, observed: &Observed) -> Result<(), Finding> {
    layout::check_fixed(bookie, observed).map_err(invalid)?;
    recovery::check_has_etcd(bookie, observed)?;
    etcd::check_size(bookie, &observed.claims).map_err(invalid)
}

fn invalid(why: String) -> Finding {
    Finding::new(Reason::InvalidSpec, why)
}

impl<'a> Part<'a> {
    fn new(
        group: Group,
        ports: &'static [(&'static str, u16)],
        seen: &'a workload::Observed,
        fit: &Result<(), Finding>,
        build: impl FnOnce(&Group) -> Result<Vec<StatefulSet>, String>,
    ) -> Self {
        let group = group.keeping_restart(seen);
        let sets = fit.clone().and_then(|()| build(&group).map_err(invalid));
        let sets = sets.map(|sets| Vec::from_iter(sets.into_iter().map(Arc::new)));
        // A part whose spec is refused is left as it is, and reported as it is.
        let roll = Roll::new(sets.as_ref().unwrap_or(&seen.sets), seen);
        Self { group, ports, sets, roll, seen }
    }
}

impl<'a> Planner<'a> {
    /// Tells each roll of all that it has to wait for.
    fn new(
        bookie: &'a Bookie,
        defaults: &Defaults,
        observed: &'a Observed,
        fit: &Result<(), Finding>,
        shares: &Shares,
    ) -> Self {
        let member = certificates::complete(bookie, observed);
        let bundle = member.and_then(|member| pki::text(member, pki::CA)).unwrap_or_default();
        let etcd_sets = |group: &Group| {
            let set = (bookie.spec.etcd.members() > 0).then(|| etcd::stateful_set(bookie, group, defaults, bundle));
            set.into_iter().collect()
        };
        let bookie_sets = |group: &Group| stateful_set::all(bookie, group, defaults, shares);
        let group = |component| Group::of(bookie, component);
        let mut etcd = Part::new(group(Component::Etcd), etcd::PORTS, &observed.etcd, fit, etcd_sets);
        let mut bookies = Part::new(group(Component::Bookie), stateful_set::PORTS, &observed.bookies, fit, bookie_sets);

        let care = etcd::care(bookie, observed);
        care.inform(&mut etcd.roll);
        let removal = match &bookies.sets {
            Ok(sets) if member.is_some() => {
                removal::plan(bookie, observed, sets, !care.has_quorum || recovery::is_under_way(&observed.recovery))
            }
            _ => Removal::default(),
        };
        stopping::heed(&mut bookies.roll, observed);
        removal.hold(&mut bookies.roll);

        let refusals = [Reason::InvalidSpec, Reason::Forbidden, Reason::Conflict];
        let was_refused = is_stalled_for(bookie.status.as_ref(), bookie.metadata.generation, &refusals);
        let etcd_goes_first =
            etcd.sets.is_ok() && (etcd.roll.is_advancing(was_refused) || care.is_busy && etcd.roll.trouble().is_none());
        bookies.roll.hold = (etcd_goes_first || !care.has_quorum).then(|| "etcd is up to date and Ready".into());
        Self { bookie, observed, member, etcd, bookies, care, removal, etcd_goes_first, was_refused }
    }

    /// All but the restarts of pods, and then those.
    fn changes(&self) -> (Vec<Change>, Vec<Change>) {
        let Self { bookie, observed, etcd, bookies, care, .. } = self;
        // So that bookies' claims without etcd's can only mean that those were lost.
        let awaits_etcd = bookie.spec.etcd.members() > 0 && etcd.seen.sets.is_empty() && bookies.seen.sets.is_empty();
        // Also for a part whose spec is refused, or a node drain would wait for that to be put right.
        let mut changes =
            [etcd.roll.budgets(&etcd.group), bookies.roll.budgets(&bookies.group), care.changes.clone()].concat();
        let mut replacements = Vec::new();
        for Part { group, ports, sets, roll, seen } in [etcd, bookies] {
            let is_waiting = care.awaits_charter || group.component == Component::Bookie && awaits_etcd;
            let Some(member) = self.member.filter(|_| !is_waiting) else { continue };
            let Some(sets) = sets.as_ref().ok().filter(|sets| !sets.is_empty()) else { continue };
            changes.push(Change::ApplyService(Arc::new(service::headless(group, ports))));
            changes.extend(sets.iter().flat_map(|set| claims::converge(set, seen, &observed.claims)));
            // One at a time is of no use among pods that already refuse each other.
            let cut_off = roll.replacements_of(|pod| etcd::is_cut_off(pod, member));
            replacements.extend(if cut_off.is_empty() { Vec::from_iter(roll.replacement()) } else { cut_off });
        }
        changes.extend_from_slice(&self.removal.changes);
        (changes, replacements)
    }

    /// Of each kind of finding, the first stands.
    fn verdict(&self, health: &Health, is_releasing: bool) -> Verdict {
        let Self { bookie, observed, etcd, bookies, care, removal, .. } = self;
        let before = bookie.status.as_ref();
        let refusal = etcd.sets.as_ref().err().or(bookies.sets.as_ref().err()).cloned();
        let sets = etcd.sets.iter().chain(&bookies.sets).flatten();
        let releasing =
            is_releasing.then(|| Finding::new(Reason::Scaling, "Applying the new size or class of volumes."));
        let verdict = Verdict { stalled: refusal, ..Verdict::default() }
            .or(care.verdict.clone())
            .or(etcd.roll.verdict(before))
            .or(removal.verdict.clone())
            .or(bookies.roll.verdict(before))
            .or(growth::verdict(sets, &observed.claims, observed.bookies.now))
            .or(Verdict { reconciling: releasing, ..Verdict::default() })
            .or(health.verdict());
        let serving = care.has_quorum && bookies.roll.serves(health.needed, before);
        Verdict { serving, degraded: verdict.degraded.filter(|_| serving), ..verdict }
    }

    fn facts(&self, health: &Health) -> BookieFacts {
        let ready = self.bookies.roll.ready();
        BookieFacts {
            bookies: Some(format!("{ready}/{}", health.total)),
            ready_replicas: ready as i32,
            writable: health.writable().map(|count| count as i32),
            fullest: health.fullest(self.bookie.status.as_ref().and_then(|status| status.facts.fullest.as_deref())),
            under_replicated: health.under_replicated().map(u64::cast_signed),
            ..BookieFacts::default()
        }
    }

    fn pool(&self, is_serving: bool) -> Pool {
        let Self { bookie, etcd, bookies, .. } = self;
        let are_bookies_advancing = bookies.sets.is_ok() && bookies.roll.is_advancing(self.was_refused);
        Pool {
            metadata_flags: etcd::client_flags(bookie),
            zones: bookie.spec.zones.clone(),
            bookies: bookie.spec.replicas as usize,
            is_serving,
            has_quorum: self.care.has_quorum,
            has_certificates: self.member.is_some(),
            is_unfinished: bookies.sets.is_err() || etcd.roll.is_unfinished() || bookies.roll.is_unfinished(),
            is_advancing: !is_paused(*bookie) && (self.etcd_goes_first || are_bookies_advancing),
        }
    }
}

pub(super) fn deletes_volumes(bookie: &Bookie) -> bool {
    bookie.spec.deletion_policy == DeletionPolicy::Delete
}

/// A pause holds a deletion back only while there are volumes for it to save.
pub(super) fn is_leaving(bookie: &Bookie, observed: &Observed) -> bool {
    let is_held = is_paused(bookie) && deletes_volumes(bookie) && !observed.claims.is_empty();
    bookie.metadata.deletion_timestamp.is_some() && !is_held
}

/// For a Bookie that is leaving. The StatefulSets go first, or they would make the claims again.
pub(super) fn farewell(bookie: &Bookie, observed: &Observed) -> Vec<Change> {
    // Without the finalizer this may be a late view, and the claims those of a successor.
    if !deletes_volumes(bookie) || !has_finalizer(bookie, FINALIZER) {
        return Vec::new();
    }
    let sets = observed.bookies.sets.iter().chain(&observed.etcd.sets).cloned().map(Change::DeleteSet);
    sets.chain(observed.claims.iter().cloned().map(Change::DeleteClaim)).collect()
}
