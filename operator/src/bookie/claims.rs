//! PersistentVolumeClaims. StatefulSets make them from templates, and the operator grows them.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use serde_json::json;

use super::layout;
use crate::resources::{Bookie, Volume};
use crate::workload::{Change, Group, Observed, quantity, stateful_set, typed};

/// The class that the spec named, or nothing. A claim's own field cannot tell, since admission fills in the default.
const CLASS_ANNOTATION: &str = "daybook.dev/storage-class";

pub(super) fn template(bookie: &Bookie, group: &Group, name: &str, volume: &Volume) -> PersistentVolumeClaim {
    let mut annotations = layout::annotations(bookie);
    annotations.insert(CLASS_ANNOTATION.into(), volume.storage_class_name.clone().unwrap_or_default());
    typed(json!({
        "metadata": {"name": name, "labels": group.labels(), "annotations": annotations},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": volume.storage_class_name,
            "resources": {"requests": {"storage": volume.size}},
        },
    }))
}

/// Brings a StatefulSet and its claims to `wanted`.
///
/// Claim templates cannot be changed, so new ones take a new StatefulSet. The old one is first given the rest of the
/// change: the API server must have accepted that before the pods are left, for a moment, with no controller.
pub(super) fn converge(
    wanted: &Arc<StatefulSet>,
    observed: &Observed,
    claims: &[Arc<PersistentVolumeClaim>],
) -> Vec<Change> {
    let Some(existing) = observed.set(&wanted.name_any()) else {
        return adjustments(wanted, claims).into_iter().chain([Change::ApplySet(wanted.clone(), None)]).collect();
    };
    if existing.metadata.deletion_timestamp.is_some() {
        return Vec::new();
    }
    let kept = stateful_set::claim_templates(existing);
    let is_alike = has_templates_of(wanted, observed);
    if !is_alike && stateful_set::has_template_of(existing, wanted) {
        return vec![Change::ReleaseSet(existing.clone())];
    }
    let mut set = StatefulSet::clone(wanted);
    let spec = set.spec.as_mut().expect("a wanted StatefulSet has a spec");
    if !is_alike {
        spec.volume_claim_templates = Some(kept.to_vec());
        // New bookies are to get the new kind of volume.
        spec.replicas = Some(stateful_set::replicas(existing));
    }
    let mut changes = vec![Change::ApplySet(Arc::new(set), existing.metadata.generation)];
    if is_alike {
        changes.extend(adjustments(wanted, claims));
    }
    changes
}

/// Whether a claim that is made now is of the size and class that `wanted` asks for.
pub(super) fn has_templates_of(wanted: &StatefulSet, observed: &Observed) -> bool {
    let existing = observed.set(&wanted.name_any()).filter(|set| set.metadata.deletion_timestamp.is_none());
    let requests = |set| stateful_set::claim_templates(set).iter().map(request);
    existing.is_some_and(|existing| requests(existing).eq(requests(wanted)))
}

/// The claims of a StatefulSet's pods, each with the template for it.
pub(super) fn with_templates<'a>(
    set: &'a StatefulSet,
    claims: &'a [Arc<PersistentVolumeClaim>],
) -> Vec<(&'a Arc<PersistentVolumeClaim>, &'a PersistentVolumeClaim)> {
    let claims: BTreeMap<_, _> = claims.iter().map(|claim| (claim.name_any(), claim)).collect();
    let mut found = Vec::new();
    for template in stateful_set::claim_templates(set) {
        let names =
            (0..stateful_set::replicas(set)).map(|at| format!("{}-{}-{at}", template.name_any(), set.name_any()));
        found.extend(names.filter_map(|name| Some((*claims.get(&name)?, template))));
    }
    found
}

pub(super) fn has_volume(claim: &PersistentVolumeClaim) -> bool {
    claim.spec.as_ref().is_some_and(|spec| spec.volume_name.is_some())
}

/// One that a person has made, say from a snapshot, may be about to get records.
pub(super) fn is_ours_and_never_had_a_volume(claim: &PersistentVolumeClaim) -> bool {
    claim.annotations().contains_key(CLASS_ANNOTATION)
        && !has_volume(claim)
        && claim.metadata.deletion_timestamp.is_none()
}

fn adjustments(set: &StatefulSet, claims: &[Arc<PersistentVolumeClaim>]) -> Vec<Change> {
    with_templates(set, claims).into_iter().filter_map(|(claim, template)| adjustment(claim, template)).collect()
}

fn adjustment(claim: &Arc<PersistentVolumeClaim>, template: &PersistentVolumeClaim) -> Option<Change> {
    let wanted = size(template)?;
    match claim.status.as_ref()?.phase.as_deref()? {
        "Bound" if quantity::bytes(size(claim)?)? < quantity::bytes(wanted)? => {
            Some(Change::GrowClaim(claim.clone(), wanted.clone()))
        }
        // Unless it is made again, a mistake in the spec that it came from would stay.
        "Pending" if is_ours_and_never_had_a_volume(claim) => {
            let is_mistaken =
                template.annotations().iter().any(|(key, value)| claim.annotations().get(key) != Some(value));
            is_mistaken.then(|| Change::DeleteClaim(claim.clone()))
        }
        _ => None,
    }
}

fn request(template: &PersistentVolumeClaim) -> (Option<u64>, Option<&String>) {
    let class = template.spec.as_ref().and_then(|spec| spec.storage_class_name.as_ref());
    (size(template).and_then(quantity::bytes), class)
}

pub(super) fn size(claim: &PersistentVolumeClaim) -> Option<&Quantity> {
    claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")
}
