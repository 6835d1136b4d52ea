//! From a Bookie and what exists, to the changes to make and the status to report.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;

use super::health::Health;
use super::observed::Observed;
use super::removal::{self, Removal};
use super::{FINALIZER, certificates, claims, etcd, growth, layout, recovery, stateful_set, stopping};
use crate::control::{Defaults, Finding, Reason, Verdict};
use crate::pki;
use crate::resources::{Bookie, BookieFacts, DeletionPolicy, is_paused};
use crate::workload::{Change, Component, Group, Roll, is_stalled_for, service};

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

pub(super) fn plan(bookie: &Bookie, defaults: &Defaults, observed: &Observed) -> Plan {
    let before = bookie.status.as_ref();
    let etcd_group = Group::of(bookie, Component::Etcd).keeping_restart(&observed.etcd);
    let bookie_group = Group::of(bookie, Component::Bookie).keeping_restart(&observed.bookies);
    let metadata_lost = recovery::check_has_etcd(bookie, observed).err();
    let fits = layout::check_fixed(bookie, observed).and(metadata_lost.clone().map_or(Ok(()), Err));
    let fits = fits.and_then(|()| etcd::check_size(bookie, &observed.claims));
    let shares = removal::shares(bookie, observed);
    let members = bookie.spec.etcd.members() as usize;
    let member = certificates::complete(bookie, observed);
    let bundle = member.and_then(|member| pki::text(member, pki::CA)).unwrap_or_default();
    let etcd_sets = fits
        .clone()
        .and_then(|()| (members > 0).then(|| etcd::stateful_set(bookie, &etcd_group, defaults, bundle)).transpose());
    let bookie_sets = fits.clone().and_then(|()| stateful_set::all(bookie, &bookie_group, defaults, &shares));
    let (etcd_sets, bookie_sets) = (etcd_sets.map(shared), bookie_sets.map(shared));

    // A part whose spec is refused is left as it is, and reported as it is.
    let mut etcd = Roll::new(etcd_sets.as_ref().unwrap_or(&observed.etcd.sets), &observed.etcd);
    let mut bookies = Roll::new(bookie_sets.as_ref().unwrap_or(&observed.bookies.sets), &observed.bookies);
    let care = etcd::care(bookie, observed);
    care.inform(&mut etcd);
    let has_quorum = care.has_quorum;
    let removal = match &bookie_sets {
        Ok(sets) if member.is_some() => {
            removal::plan(bookie, observed, sets, !has_quorum || recovery::is_under_way(&observed.recovery))
        }
        _ => Removal::default(),
    };
    stopping::heed(&mut bookies, observed);
    removal.hold(&mut bookies);
    let refusals = [Reason::InvalidSpec, Reason::Forbidden, Reason::Conflict];
    let was_refused = is_stalled_for(before, bookie.metadata.generation, &refusals);
    let etcd_goes_first =
        etcd_sets.is_ok() && (etcd.is_advancing(was_refused) || care.is_busy && etcd.trouble().is_none());
    bookies.hold = (etcd_goes_first || !has_quorum).then(|| "etcd is up to date and Ready".into());

    // So that bookies' claims without etcd's can only mean that those were lost.
    let awaits_etcd = members > 0 && observed.etcd.sets.is_empty() && observed.bookies.sets.is_empty();
    // Also for a part whose spec is refused, or a node drain would wait for that to be put right.
    let mut changes = [etcd.budgets(&etcd_group), bookies.budgets(&bookie_group), care.changes].concat();
    let mut replacements = Vec::new();
    for (group, ports, sets, roll, seen) in [
        (&etcd_group, etcd::PORTS, &etcd_sets, &etcd, &observed.etcd),
        (&bookie_group, stateful_set::PORTS, &bookie_sets, &bookies, &observed.bookies),
    ] {
        if member.is_none() || care.awaits_charter || group.component == Component::Bookie && awaits_etcd {
            continue;
        }
        let Some(sets) = sets.as_ref().ok().filter(|sets| !sets.is_empty()) else { continue };
        changes.push(Change::ApplyService(Arc::new(service::headless(group, ports))));
        changes.extend(sets.iter().flat_map(|set| claims::converge(set, seen, &observed.claims)));
        // One at a time is of no use among pods that already refuse each other.
        let cut_off = roll.replacements_of(|pod| member.is_some_and(|member| etcd::is_cut_off(pod, member)));
        replacements.extend(if cut_off.is_empty() { Vec::from_iter(roll.replacement()) } else { cut_off });
    }
    changes.extend(removal.changes);
    let etcd_call = care.call.filter(|_| replacements.is_empty());
    let is_releasing = changes.iter().any(|change| matches!(change, Change::ReleaseSet(_)));
    changes.extend(replacements.into_iter().filter(|_| !is_releasing));

    let total = shares.values().sum::<i32>() as usize;
    let needed = MIN_COPIES.min(bookie.spec.replicas as usize);
    let serving = has_quorum && bookies.serves(needed, before);
    let (of_etcd, of_bookies) = (care.verdict.or(etcd.verdict(before)), bookies.verdict(before));
    let refusal = [etcd_sets.as_ref().err(), bookie_sets.as_ref().err()].into_iter().flatten().next();
    let releasing = is_releasing.then(|| Finding::new(Reason::Scaling, "Applying the new size or class of volumes."));
    let reason = if refusal == metadata_lost.as_ref() { Reason::MetadataLost } else { Reason::InvalidSpec };
    let refusal = refusal.map(|why| Finding::new(reason, why));
    let of_volumes =
        growth::verdict(etcd_sets.iter().chain(&bookie_sets).flatten(), &observed.claims, observed.bookies.now);
    let of_bookies = removal.verdict.or(of_bookies).or(of_volumes);
    let Observed { answers, largest_topics, .. } = observed;
    let health = Health { bookie, answers, largest_topics, in_hand: &removal.in_hand, total, needed };
    let of_data = health.verdict();
    let verdict = Verdict {
        serving,
        stalled: refusal.or(of_etcd.stalled).or(of_bookies.stalled).or(of_data.stalled),
        reconciling: of_etcd.reconciling.or(of_bookies.reconciling).or(releasing).or(of_data.reconciling),
        degraded: of_etcd.degraded.or(of_bookies.degraded).or(of_data.degraded).filter(|_| serving),
    };
    let pool = fits.is_ok().then(|| Pool {
        metadata_flags: etcd::client_flags(bookie),
        zones: bookie.spec.zones.clone(),
        bookies: bookie.spec.replicas as usize,
        is_serving: serving,
        has_quorum,
        has_certificates: member.is_some(),
        is_unfinished: bookie_sets.is_err() || etcd.is_unfinished() || bookies.is_unfinished(),
        is_advancing: !is_paused(bookie)
            && (etcd_goes_first || bookie_sets.is_ok() && bookies.is_advancing(was_refused)),
    });
    let ready = bookies.ready();
    let facts = BookieFacts {
        bookies: Some(format!("{ready}/{total}")),
        ready_replicas: ready as i32,
        writable: health.writable().map(|count| count as i32),
        fullest: health.fullest(before.and_then(|status| status.facts.fullest.as_deref())),
        under_replicated: health.under_replicated().map(u64::cast_signed),
        ..BookieFacts::default()
    };
    Plan { changes, calls: removal.calls, etcd_call, facts, verdict, pool }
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
    if !deletes_volumes(bookie) || !bookie.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
        return Vec::new();
    }
    let sets = observed.bookies.sets.iter().chain(&observed.etcd.sets).cloned().map(Change::DeleteSet);
    sets.chain(observed.claims.iter().cloned().map(Change::DeleteClaim)).collect()
}

fn shared(sets: impl IntoIterator<Item = StatefulSet>) -> Vec<Arc<StatefulSet>> {
    sets.into_iter().map(Arc::new).collect()
}
