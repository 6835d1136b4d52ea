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

pub use backup::{EtcdBackup, RestoreFacts, RestoreStep};
pub use bookie::{Bookie, BookieFacts, BookieSpec, CaFacts, CaStep, Etcd, EtcdTls, Storage, Volume};
pub use broker::{
    Advertise, AllowedNamespace, BookieRef, BootstrapService, Broker, BrokerFacts, BrokerServices, BrokerSpec, Expose,
    ExposeType, Listener, ListenerAddress,
};
pub use config::{Config, ConfigValue};
pub use pods::{PodTemplate, Resources};
pub use schema::definitions;
pub use security::{Authentication, AuthenticationType, Authorization, AuthorizationType, ListenerTls};
pub use status::{Condition, ConditionStatus, ConditionType, Status};
pub use topic::{BrokerRef, Topic, TopicFacts, TopicSpec};
pub use user::{
    AclEffect, AclOperation, AclResource, AclRule, LoginType, SUBJECT_PREFIX, SecretKey, User, UserAuthentication,
    UserFacts, UserQuotas, UserSecret, UserSpec,
};

/// With any value but `false`, the operator only reports on the resource.
pub const PAUSED_ANNOTATION: &str = "daybook.dev/paused";
/// A new value restarts the resource's pods, one at a time.
pub const RESTART_ANNOTATION: &str = "daybook.dev/restart";
/// On a Bookie: the id of a bookie, or the name of an etcd pod, that is to get new volumes.
pub const REPLACE_ANNOTATION: &str = "daybook.dev/replace";
/// A new value begins a change of both of a Bookie's CAs.
pub const CHANGE_CA_ANNOTATION: &str = "daybook.dev/change-ca";
/// A new value restores a Bookie's metadata, if that is lost.
pub const RESTORE_ANNOTATION: &str = "daybook.dev/restore";

/// On every child: `broker`, `bookie`, `etcd`, `backup` or `user`. The operator sees no child without it.
pub const COMPONENT_LABEL: &str = "daybook.dev/component";
/// On every child: the name of its resource.
pub const NAME_LABEL: &str = "daybook.dev/name";
pub const ZONE_LABEL: &str = "daybook.dev/zone";

/// The ports of a broker's pod that no listener may take.
pub const BROKER_HTTP_PORT: u16 = 9192;
pub const BROKER_HTTPS_PORT: u16 = 9193;
pub const BROKER_PEER_PORT: u16 = 9292;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

pub fn is_paused(resource: &impl ResourceExt) -> bool {
    resource.annotations().get(PAUSED_ANNOTATION).is_some_and(|value| value != "false")
}
