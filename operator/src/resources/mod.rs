//! The resources of `daybook.dev/v1alpha1`, from which the files in `crds/` are generated.
//!
//! - The doc comment of a field is its description in the CRD, so it is written for users.
//! - What can be judged from a resource and its previous version is refused by a rule here, with a sentence that says
//!   what to do. What depends on anything else is for a reconciler, and shows in the status.

#![expect(clippy::duplicated_attributes, reason = "it takes two columns of one type for a repetition")]

mod backup;
mod bookie;
mod broker;
mod config;
mod pods;
mod schema;
mod security;
mod status;
mod topic;
mod user;

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use backup::{EtcdBackup, RestoreFacts, RestoreStep};
pub(crate) use bookie::{Bookie, BookieFacts, CaFacts, CaStep, Volume};
pub(crate) use broker::{
    AllowedNamespace, Broker, BrokerFacts, BrokerSpec, Expose, ExposeType, Listener, ListenerAddress,
};
pub(crate) use config::Config;
pub(crate) use pods::{PodTemplate, Resources};
pub(crate) use schema::definitions;
pub(crate) use security::{Authentication, AuthenticationType, Authorization, ListenerTls};
pub(crate) use status::{Condition, ConditionStatus, ConditionType, Status};
pub(crate) use topic::{BrokerRef, Topic, TopicFacts, TopicSpec};
pub(crate) use user::{
    AclEffect, AclOperation, AclResource, AclRule, LoginType, SUBJECT_PREFIX, SecretKey, User, UserFacts, UserQuotas,
};

/// With any value but `false`, the operator only reports on the resource.
pub(crate) const PAUSED_ANNOTATION: &str = "daybook.dev/paused";
/// A new value restarts the resource's pods, one at a time.
pub(crate) const RESTART_ANNOTATION: &str = "daybook.dev/restart";
/// On a Bookie: the id of a bookie, or the name of an etcd pod, that is to get new volumes.
pub(crate) const REPLACE_ANNOTATION: &str = "daybook.dev/replace";
/// A new value begins a change of both of a Bookie's CAs.
pub(crate) const CHANGE_CA_ANNOTATION: &str = "daybook.dev/change-ca";
/// A new value restores a Bookie's metadata, if that is lost.
pub(crate) const RESTORE_ANNOTATION: &str = "daybook.dev/restore";

/// On every child: `broker`, `bookie`, `etcd`, `backup` or `user`. The operator sees no child without it.
pub(crate) const COMPONENT_LABEL: &str = "daybook.dev/component";
/// On every child: the name of its resource.
pub(crate) const NAME_LABEL: &str = "daybook.dev/name";
pub(crate) const ZONE_LABEL: &str = "daybook.dev/zone";

/// The ports of a broker's pod that no listener may take.
pub(crate) const BROKER_HTTP_PORT: u16 = 9192;
pub(crate) const BROKER_HTTPS_PORT: u16 = 9193;
pub(crate) const BROKER_PEER_PORT: u16 = 9292;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

pub(crate) fn is_paused(resource: &impl ResourceExt) -> bool {
    resource.annotations().get(PAUSED_ANNOTATION).is_some_and(|value| value != "false")
}
