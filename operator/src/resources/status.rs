//! What the status of every kind has in common.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the operator last saw.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status<Facts> {
    /// The `metadata.generation` that this status describes. It is -1 until the operator has seen the resource.
    #[serde(default = "unobserved")]
    pub(crate) observed_generation: i64,
    /// One condition of each type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub(crate) conditions: Vec<Condition>,
    #[serde(flatten)]
    pub(crate) facts: Facts,
}

/// Tools such as Flux take a resource with no `observedGeneration` for healthy.
fn unobserved() -> i64 {
    -1
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Condition {
    /// `Ready`: it serves. `Reconciling`: a change is under way. `Stalled`: a person must act. `Degraded`: it serves
    /// with less safety.
    pub(crate) r#type: ConditionType,
    /// Whether the condition holds.
    pub(crate) status: ConditionStatus,
    /// The cause, in one word.
    pub(crate) reason: String,
    /// The cause and the next step, for a person.
    pub(crate) message: String,
    /// The `metadata.generation` that this condition describes.
    pub(crate) observed_generation: i64,
    /// When `status` last changed.
    pub(crate) last_transition_time: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    Degraded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum ConditionStatus {
    True,
    False,
}

impl<Facts> Status<Facts> {
    pub(crate) fn condition(&self, r#type: ConditionType) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    pub(crate) fn is(&self, r#type: ConditionType) -> bool {
        self.condition(r#type).is_some_and(|condition| condition.status == ConditionStatus::True)
    }
}
