//! Why a pod will not come up by itself, in a sentence that names it and the next step.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use crate::control::{Finding, Reason};

/// A new pod is often unschedulable for a moment, while its volumes are made.
const SCHEDULING_GRACE: SignedDuration = SignedDuration::from_secs(15);
/// How long a pod may outlast its own deadline for stopping before its node is suspected.
const STOPPING_GRACE: SignedDuration = SignedDuration::from_secs(30);
/// Enough to pull an image, attach a volume and replay a journal.
const STARTING_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// Longer than the kubelet's longest back-off, so that a crash loop does not seem to end between two crashes.
const RECENT_CRASH: SignedDuration = SignedDuration::from_mins(6);
const MAX_QUOTE_BYTES: usize = 400;

/// For a pod that does not exist, since the API server gave its StatefulSet this answer.
pub(super) fn refused(pod: &str, answer: &str) -> Finding {
    let message = format!("Pod {pod} cannot be created: {}. Change the spec, or the policy or quota.", quote(answer));
    Finding::new(Reason::PodRefused, message)
}

/// For a pod that is not Ready. `None` if it may be on its way.
pub(crate) fn of(pod: &Pod, now: Timestamp) -> Option<Finding> {
    let name = pod.name_any();
    let is_past = |time: &Time, grace| now.duration_since(time.0) > grace;
    if let Some(deadline) = &pod.metadata.deletion_timestamp {
        let node = pod.spec.as_ref()?.node_name.as_deref()?;
        let message = format!("Pod {name} does not stop. Bring node {node} back, or delete that Node if it is gone.");
        return is_past(deadline, STOPPING_GRACE).then(|| Finding::new(Reason::PodsNotReady, message));
    }
    let status = pod.status.as_ref()?;
    let lacks = |kind: &str, grace| {
        status.conditions.iter().flatten().find(|condition| {
            let has_lasted = condition.last_transition_time.as_ref().is_some_and(|since| is_past(since, grace));
            condition.type_ == kind && condition.status != "True" && has_lasted
        })
    };
    if let Some(condition) = lacks("PodScheduled", SCHEDULING_GRACE) {
        let why = condition.message.as_deref().unwrap_or_default();
        let why = quote(why.split_once(" preemption:").map_or(why, |(why, _)| why));
        let message = format!("Pod {name} fits no node: {why}. Add a node, or change what the pod asks for.");
        return Some(Finding::new(Reason::Unschedulable, message));
    }
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    containers.filter(|container| !container.ready).find_map(|container| of_container(&name, container, now)).or_else(
        || {
            lacks("Ready", STARTING_GRACE)?;
            let message = format!("Pod {name} has long been unready. See kubectl describe pod {name}, and its logs.");
            Some(Finding::new(Reason::PodsNotReady, message))
        },
    )
}

fn of_container(pod: &str, container: &ContainerStatus, now: Timestamp) -> Option<Finding> {
    let (name, state) = (&container.name, container.state.as_ref()?);
    let waiting = state.waiting.as_ref();
    match waiting.and_then(|waiting| waiting.reason.as_deref()) {
        // The kubelet alternates between the first two, so its own words would rewrite the status for ever.
        Some("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName") => {
            let image = &container.image;
            let message = format!("Pod {pod} cannot pull the image {image:?}. Check its name and the pull secrets.");
            return Some(Finding::new(Reason::ImagePullFailed, message));
        }
        Some("CreateContainerConfigError" | "CreateContainerError") => {
            let why = quote(waiting?.message.as_deref().unwrap_or_default());
            let message = format!("Pod {pod} cannot create its container {name}: {why}. Check podTemplate.");
            return Some(Finding::new(Reason::PodRefused, message));
        }
        _ => {}
    }
    let end = state.terminated.as_ref().or_else(|| container.last_state.as_ref()?.terminated.as_ref())?;
    let is_recent = end.finished_at.as_ref().is_some_and(|time| now.duration_since(time.0) < RECENT_CRASH);
    // After one end the restart is immediate, and may well succeed.
    let ends = container.restart_count + i32::from(state.running.is_none());
    if ends < 2 || (state.running.is_some() && !is_recent) {
        return None;
    }
    let message = if end.reason.as_deref() == Some("OOMKilled") {
        format!("Pod {pod} keeps running out of memory in its container {name}. Raise the memory limit.")
    } else {
        let last_line = end.message.as_deref().and_then(|log| log.trim_end().lines().next_back());
        let why = last_line.map(|line| format!(": {}", quote(line))).unwrap_or_default();
        format!("Pod {pod} keeps exiting with code {}{why}. See kubectl logs {pod} -c {name}.", end.exit_code)
    };
    Some(Finding::new(Reason::CrashLoop, message))
}

fn quote(text: &str) -> &str {
    text[..text.floor_char_boundary(MAX_QUOTE_BYTES)].trim().trim_end_matches('.')
}
