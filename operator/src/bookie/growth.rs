//! How far the volumes are from the size that their claims have been given.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::claims;
use crate::control::{Finding, Reason, Verdict};
use crate::resources::{REPLACE_ANNOTATION, RESTART_ANNOTATION};
use crate::workload::quantity;

/// A driver that grows mounted filesystems does so within about two minutes. The others wait for a restart.
const FILESYSTEM_GRACE: SignedDuration = SignedDuration::from_mins(5);
const MAX_QUOTE_BYTES: usize = 400;

/// All but `serving`. Size is a minimum, so what someone has asked for beyond it is their own affair.
pub(super) fn verdict<'a>(
    sets: impl IntoIterator<Item = &'a Arc<StatefulSet>>,
    claims: &[Arc<PersistentVolumeClaim>],
    now: Timestamp,
) -> Verdict {
    let mut verdict = Verdict::default();
    for (claim, template) in sets.into_iter().flat_map(|set| claims::with_templates(set, claims)) {
        let capacity = claim.status.as_ref().and_then(|status| status.capacity.as_ref()?.get("storage"));
        let (Some(capacity), Some(size)) = (capacity, claims::size(template)) else { continue };
        if quantity::bytes(capacity) >= quantity::bytes(size) {
            continue;
        }
        let (name, size) = (claim.name_any(), &size.0);
        let growing = format!("Growing claim {name} to {size}. If that lasts, see kubectl describe pvc {name}.");
        verdict.reconciling.get_or_insert(Finding::new(Reason::Scaling, growing));
        let trouble = trouble(claim, now).map(|why| format!("Claim {name} does not grow to {size}: {why}."));
        verdict.stalled = verdict.stalled.or(trouble.map(|message| Finding::new(Reason::Scaling, message)));
    }
    verdict
}

fn trouble(claim: &PersistentVolumeClaim, now: Timestamp) -> Option<String> {
    let status = claim.status.as_ref()?;
    let condition = |kind| status.conditions.iter().flatten().find(|it| it.type_ == kind && it.status == "True");
    // The errors that the driver tries again have the same conditions, and not this.
    let progress = status.allocated_resource_statuses.as_ref().and_then(|statuses| statuses.get("storage"));
    if progress.is_some_and(|progress| progress.ends_with("Infeasible")) {
        let error = condition("ControllerResizeError").or_else(|| condition("NodeResizeError"));
        let why = error.and_then(|error| error.message.as_deref()).unwrap_or("its driver refuses");
        let why = why[..why.floor_char_boundary(MAX_QUOTE_BYTES)].trim_end_matches('.');
        return Some(format!("{why}. Put the size back and add bookies, or get new volumes with {REPLACE_ANNOTATION}"));
    }
    let since = condition("FileSystemResizePending")?.last_transition_time.as_ref()?;
    (now.duration_since(since.0) > FILESYSTEM_GRACE)
        .then(|| format!("its filesystem grows only when its pod restarts. Give {RESTART_ANNOTATION} a new value"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::workload::fixture::assert_says;
    use crate::workload::typed;

    /// Ten minutes after the epoch, for a spec of 2Gi.
    fn verdict_on(request: &str, status: Value) -> Verdict {
        let spec = |size| json!({"resources": {"requests": {"storage": size}}});
        let template = json!({"metadata": {"name": "data"}, "spec": spec("2Gi")});
        let set = json!({"metadata": {"name": "pod"}, "spec": {"replicas": 1, "volumeClaimTemplates": [template]}});
        let claim = json!({"metadata": {"name": "data-pod-0"}, "spec": spec(request), "status": status});
        verdict([&Arc::new(typed(set))], &[Arc::new(typed(claim))], Timestamp::from_second(600).unwrap())
    }

    fn small(condition: &str, since: &str, progress: &str) -> Verdict {
        let since = format!("1970-01-01T00:{since}Z");
        let condition =
            json!({"type": condition, "status": "True", "lastTransitionTime": since, "message": "Too big."});
        let (capacity, progress) = (json!({"storage": "1Gi"}), json!({"storage": progress}));
        verdict_on(
            "2Gi",
            json!({"capacity": capacity, "conditions": [condition], "allocatedResourceStatuses": progress}),
        )
    }

    #[test]
    fn a_volume_that_has_its_size_is_no_news_whatever_was_asked_for_by_hand() {
        assert_eq!(verdict_on("9Gi", json!({"capacity": {"storage": "2048Mi"}})), Verdict::default());
        assert_eq!(verdict_on("2Gi", json!({"phase": "Pending"})), Verdict::default());
    }

    #[test]
    fn a_resize_needs_a_person_only_if_it_is_refused_or_waits_for_a_restart() {
        for passing in [
            small("Resizing", "00:00", "ControllerResizeInProgress"),
            small("ControllerResizeError", "00:00", "ControllerResizeInProgress"),
            small("FileSystemResizePending", "09:00", "NodeResizePending"),
        ] {
            assert_says(&passing.reconciling, Reason::Scaling, "Growing claim data-pod-0 to 2Gi");
            assert_eq!(passing.stalled, None);
        }
        let waiting = small("FileSystemResizePending", "00:00", "NodeResizePending");
        assert_says(&waiting.stalled, Reason::Scaling, "Give daybook.dev/restart a new value");
        let refused = small("ControllerResizeError", "09:59", "ControllerResizeInfeasible");
        assert_says(&refused.stalled, Reason::Scaling, "does not grow to 2Gi: Too big. Put the size back");
    }
}
