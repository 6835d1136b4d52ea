//! Holds a spec to the pool that exists.
//!
//! The CRD's rules compare a Bookie with its previous version, but one that was deleted and applied again has none.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use super::claims::has_volume;
use super::observed::Observed;
use crate::resources::Bookie;

/// What the data on a volume depends on, as annotations for its claim, each with the field that decides it.
fn fixed(bookie: &Bookie) -> [(&'static str, &'static str, String); 5] {
    let spec = &bookie.spec;
    let presence = |is_present| if is_present { "present" } else { "absent" }.to_owned();
    [
        ("daybook.dev/zones", "spec.zones", presence(!spec.zones.is_empty())),
        ("daybook.dev/volumes", "spec.storage.volumes", spec.storage.volumes.to_string()),
        ("daybook.dev/journal", "spec.journal", presence(spec.journal.is_some())),
        ("daybook.dev/etcd-endpoints", "spec.etcd.endpoints", presence(!spec.etcd.endpoints.is_empty())),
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

/// A claim that never got a volume holds nothing, and must not make a mistake permanent.
fn bound(observed: &Observed) -> impl Iterator<Item = &Arc<PersistentVolumeClaim>> {
    observed.claims.iter().filter(|claim| has_volume(claim))
}
