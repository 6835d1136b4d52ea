//! The parts of a `Bookie` that are about backing up and restoring its metadata.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PodTemplate;
use super::schema::rule;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EtcdBackup {
    /// When, as for a CronJob: `@hourly`, or five fields such as `0 3 * * *`.
    #[schemars(length(max = 200))]
    #[schemars(transform = rule(
        "self.matches('^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|@every [0-9][.0-9hms]*|\
         [-*?,/0-9]+( +[-*?,/0-9]+){2}( +[-*?,/0-9a-zA-Z]+){2})$')",
        "Write spec.etcd.backup.schedule as for a CronJob: @hourly, @daily, or five fields such as 0 3 * * *.",
    ))]
    pub(crate) schedule: String,
    /// A PersistentVolumeClaim of yours in this namespace, which keeps the last 48. The operator never deletes it.
    #[schemars(length(max = 253))]
    #[schemars(transform = rule(
        "self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",
        "Give the name of a PersistentVolumeClaim, as kubectl get pvc shows it.",
    ))]
    pub(crate) claim_name: String,
    /// Part of a pod template, merged into that of backups and restores, whose container is `backup`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pod_template: Option<PodTemplate>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RestoreFacts {
    /// The value of the annotation.
    pub(crate) request: String,
    /// `Checking` the backup, `Stopping` the brokers, `Emptying` etcd, `Restoring`, and then `Done`. It is `Declined` if
    /// there was nothing to restore.
    pub(crate) step: RestoreStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum RestoreStep {
    Checking,
    Stopping,
    Emptying,
    Restoring,
    Done,
    Declined,
}
