//! Telling people what is going on: the status of a resource, and its events.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::core::error_boundary::InvalidObject;
use kube::core::object::HasStatus;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cache::Object;
use super::verdict::shortened;
use super::{Context, Error, Finding, OPERATOR, Reason, Verdict};
use crate::metrics;
use crate::resources::{Condition, ConditionStatus, ConditionType, Status, is_paused};

impl Context {
    /// Writes the status if it differs, and an event for each transition. It fails if `resource` is not the newest
    /// version, so an old view can neither undo a status nor repeat an event.
    pub(crate) async fn report<K, Facts>(&self, resource: &K, facts: Facts, verdict: Verdict) -> Result<(), Error>
    where
        K: Object + HasStatus<Status = Status<Facts>>,
        Facts: PartialEq + Serialize,
    {
        let previous = resource.status().map_or(&[][..], |status| &status.conditions);
        let generation = resource.meta().generation.unwrap_or_default();
        let conditions = verdict.conditions(is_paused(resource), generation, previous, &Time(Timestamp::now()));
        let status = Status { observed_generation: generation, conditions, facts };
        if resource.status() == Some(&status) {
            return Ok(());
        }
        let patch = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"resourceVersion": resource.resource_version()},
            "status": status,
        });
        let api = Api::<K>::namespaced(self.client.clone(), &resource.namespace().unwrap_or_default());
        metrics::count_write::<K>("status");
        match api.patch_status(&resource.name_any(), &PatchParams::apply(OPERATOR).force(), &Patch::Apply(patch)).await
        {
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => return Ok(()),
            outcome => outcome?,
        };
        for (r#type, condition) in transitions(previous, &status.conditions) {
            let note = if condition.message.is_empty() { "It is as its spec asks." } else { &condition.message };
            self.publish(resource, r#type, &condition.reason, note).await;
        }
        Ok(())
    }

    /// An event for something that the operator has done.
    pub(crate) async fn announce<K: Object>(&self, resource: &K, reason: &str, note: String) {
        self.publish(resource, EventType::Normal, reason, &note).await;
    }

    /// An event for a cost of something that the operator has done.
    pub(crate) async fn warn<K: Object>(&self, resource: &K, reason: &str, note: &str) {
        self.publish(resource, EventType::Warning, reason, note).await;
    }

    /// Events are a courtesy, so one that is lost fails nothing.
    async fn publish<K: Object>(&self, resource: &K, type_: EventType, reason: &str, note: &str) {
        tracing::info!(kind = %K::kind(&()), namespace = resource.namespace(), name = resource.name_any(), ?note, "{reason}");
        let event = Event {
            type_,
            reason: reason.into(),
            note: Some(shortened(note)),
            action: "Reconcile".into(),
            secondary: None,
        };
        // A recorder that lived on would fold events of one reason into the first, and lose their notes.
        let recorder = Recorder::new(self.client.clone(), OPERATOR.into());
        metrics::count_write::<K>("event");
        if let Err(error) = recorder.publish(&event, &resource.object_ref(&())).await {
            tracing::warn!(error = %Error::from(error), "cannot record an event");
        }
    }
}

/// The conditions that have begun to hold or have a new reason, and `Ready` when all has become well or is paused.
fn transitions<'a>(previous: &[Condition], current: &'a [Condition]) -> Vec<(EventType, &'a Condition)> {
    let is_new = |new: &&Condition| {
        !previous.iter().any(|old| (old.r#type, old.status, &old.reason) == (new.r#type, new.status, &new.reason))
    };
    let holds = |condition: &Condition| condition.status == ConditionStatus::True;
    let told_by_another =
        |ready: &Condition| current.iter().any(|c| c.r#type != ready.r#type && holds(c) && c.reason == ready.reason);
    let event = |condition: &'a Condition| match condition.r#type {
        // One that is ready at first sight has made no transition. This halves the writes for a batch of topics.
        ConditionType::Ready if previous.is_empty() || told_by_another(condition) => None,
        ConditionType::Ready => Some((EventType::Normal, condition)),
        ConditionType::Reconciling => holds(condition).then_some((EventType::Normal, condition)),
        ConditionType::Stalled | ConditionType::Degraded => holds(condition).then_some((EventType::Warning, condition)),
    };
    current.iter().filter(is_new).filter_map(event).collect()
}

/// Stalls a resource that the API server holds but that does not parse, as one stored under another release's CRD.
pub(super) async fn report_malformed<K: Object>(client: &Client, invalid: &InvalidObject) -> Result<(), Error> {
    let (namespace, name) = (invalid.metadata.namespace.as_deref(), invalid.metadata.name.as_deref());
    let (namespace, name) = (namespace.unwrap_or_default(), name.unwrap_or_default());
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &ApiResource::erase::<K>(&()));
    let resource = api.get(name).await?;
    if resource.meta().resource_version != invalid.metadata.resource_version {
        // The watch will bring the newer version, which may be sound.
        return Ok(());
    }
    let previous = Vec::<Condition>::deserialize(&resource.data["status"]["conditions"]).unwrap_or_default();
    let message =
        format!("The operator cannot read this resource, and leaves it alone until it is corrected: {invalid}.");
    let verdict = Verdict { stalled: Some(Finding::new(Reason::InvalidSpec, message)), ..Verdict::default() };
    let generation = resource.meta().generation.unwrap_or_default();
    let conditions = verdict.conditions(false, generation, &previous, &Time(Timestamp::now()));
    if conditions != previous {
        // A merge, to keep the facts: a Topic's hold on its topic is among them.
        let patch = json!({
            "metadata": {"resourceVersion": resource.resource_version()},
            "status": {"observedGeneration": generation, "conditions": conditions},
        });
        let params = PatchParams { field_manager: Some(OPERATOR.into()), ..PatchParams::default() };
        metrics::count_write::<K>("status");
        api.patch_status(name, &params, &Patch::Merge(patch)).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_transition_is_one_event_and_a_new_message_is_none() {
        let mut previous = Vec::new();
        let mut events = |verdict: Verdict, paused| {
            let current = verdict.conditions(paused, 1, &previous, &Time(Timestamp::UNIX_EPOCH));
            let events = transitions(&previous, &current).into_iter();
            let events: Vec<_> = events.map(|(r#type, condition)| format!("{type:?} {}", condition.reason)).collect();
            previous = current;
            events.join(", ")
        };
        let well = Verdict { serving: true, ..Verdict::default() };
        let rolling = |pod| Verdict { reconciling: Some(Finding::new(Reason::Rolling, pod)), ..well.clone() };
        let stalled = Verdict { stalled: Some(Finding::new(Reason::InvalidSpec, "")), ..well.clone() };
        assert_eq!(events(well.clone(), false), "");
        assert_eq!(events(rolling("a"), false), "Normal Rolling");
        assert_eq!(events(rolling("b"), false), "");
        assert_eq!(events(stalled.clone(), false), "Warning InvalidSpec");
        assert_eq!(events(stalled, false), "");
        assert_eq!(events(well.clone(), false), "Normal Ready");
        assert_eq!(events(well.clone(), true), "Normal Paused");
    }
}
