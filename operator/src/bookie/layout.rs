//! Holds a spec to the pool that exists.
//!
//! The CRD's rules compare a Bookie with its previous version, but one that was deleted and applied again has none.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use super::plan::Observed;
use crate::resources::{Bookie, COMPONENT_LABEL, ZONE_LABEL};
use crate::workload::Component;

/// The number of bookies in each zone. A pool without zones has one entry, `None`.
pub(super) type Shares = BTreeMap<Option<String>, i32>;

/// What the data on a volume depends on, as annotations for its claim, each with the field that decides it.
fn fixed(bookie: &Bookie) -> [(&'static str, &'static str, String); 5] {
    let spec = &bookie.spec;
    let presence = |is_present| if is_present { "present" } else { "absent" }.to_owned();
    let members = if spec.etcd.endpoints.is_empty() { spec.etcd.members().to_string() } else { "external".into() };
    [
        ("daybook.dev/zones", "spec.zones", presence(!spec.zones.is_empty())),
        ("daybook.dev/volumes", "spec.storage.volumes", spec.storage.volumes.to_string()),
        ("daybook.dev/journal", "spec.journal", presence(spec.journal.is_some())),
        ("daybook.dev/etcd-members", "spec.etcd.replicas", members),
        ("daybook.dev/etcd-prefix", "spec.etcd.prefix", bookie.metadata_prefix()),
    ]
}

pub(super) fn annotations(bookie: &Bookie) -> BTreeMap<String, String> {
    fixed(bookie).into_iter().map(|(annotation, _, value)| (annotation.into(), value)).collect()
}

/// A bookie that started on only some of its volumes would take a new id, and serve none of its records again.
pub(super) fn check_fixed(bookie: &Bookie, observed: &Observed) -> Result<(), String> {
    for (annotation, field, wanted) in fixed(bookie) {
        for claim in bound(observed) {
            if let Some(kept) = claim.annotations().get(annotation).filter(|kept| **kept != wanted) {
                return Err(format!(
                    "{field} is {wanted}, but was {kept} when claim {} was made. Delete this Bookie, with \
                     deletionPolicy Retain, and apply it as it was, or else under another name.",
                    claim.name_any()
                ));
            }
        }
    }
    Ok(())
}

pub(super) fn check_has_etcd(bookie: &Bookie, observed: &Observed) -> Result<(), String> {
    let has_etcd = bookie.spec.etcd.members() == 0
        || !observed.etcd.sets.is_empty()
        || observed.claims.iter().any(|claim| is_of(claim, Component::Etcd));
    match bound(observed).next() {
        Some(claim) if !has_etcd => Err(format!(
            "Claim {} is kept, but none of etcd's is, so no etcd is made. Restore etcd's claims. Failing that, keep \
             the bookies': daybook metadata restore can bring their records back from a backup, and deleting them \
             destroys the records.",
            claim.name_any()
        )),
        _ => Ok(()),
    }
}

/// The bookies to run. If the spec would leave one out, that is those that exist, and a sentence to say so.
pub(super) fn shares(bookie: &Bookie, observed: &Observed) -> (Shares, Option<String>) {
    let wanted: Shares = bookie.spec.shares().into_iter().map(|(zone, count)| (zone.map(Into::into), count)).collect();
    let existing = existing(observed);
    let Some((zone, count)) = existing.iter().find(|(zone, count)| wanted.get(zone).unwrap_or(&0) < count) else {
        return (wanted, None);
    };
    let (place, step) = match zone {
        Some(zone) => (format!("Zone {zone}"), "List the zones as they were, and raise spec.replicas".into()),
        None => ("This pool".into(), format!("Set spec.replicas to {count} or more")),
    };
    let refusal = format!("{place} has the volumes of {count} bookies, and fewer would lose records. {step}.");
    (existing, Some(refusal))
}

fn existing(observed: &Observed) -> Shares {
    let mut shares = Shares::new();
    for claim in bound(observed).filter(|claim| is_of(claim, Component::Bookie)) {
        if let Some(Ok(ordinal)) = claim.name_any().rsplit('-').next().map(str::parse::<u16>) {
            let share = shares.entry(claim.labels().get(ZONE_LABEL).cloned()).or_default();
            *share = (i32::from(ordinal) + 1).max(*share);
        }
    }
    shares
}

/// A claim that never got a volume holds nothing, and must not make a mistyped zone or count permanent.
fn bound(observed: &Observed) -> impl Iterator<Item = &Arc<PersistentVolumeClaim>> {
    observed.claims.iter().filter(|claim| claim.spec.as_ref().is_some_and(|spec| spec.volume_name.is_some()))
}

fn is_of(claim: &PersistentVolumeClaim, component: Component) -> bool {
    claim.labels().get(COMPONENT_LABEL).is_some_and(|label| label == component.name())
}
