//! `User`: a login to one `Broker`, with its ACLs and quotas, and the Secret that an application mounts.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::schema::rule;
use super::{BrokerRef, Status};

/// What the brokers put before the name of a user who logs in with a certificate.
pub(crate) const SUBJECT_PREFIX: &str = "CN=";
const SECRET_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

type UserStatus = Status<UserFacts>;

/// The user that is wanted.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "daybook.dev", version = "v1alpha1", kind = "User", namespaced)]
#[kube(shortname = "duser", category = "daybook", status = "UserStatus")]
#[kube(doc = "A login to a Daybook cluster, with its ACLs and quotas, and a Secret that has all that a client needs.")]
#[kube(printcolumn(name = "Broker", type_ = "string", json_path = ".spec.brokerRef.name"))]
#[kube(printcolumn(name = "User", type_ = "string", json_path = ".status.user"))]
#[kube(printcolumn(name = "Secret", type_ = "string", json_path = ".status.secret"))]
#[kube(validation = (
    "size(self.metadata.name) <= 63",
    "The name of a User is a label of its Secret. Use at most 63 characters."
))]
#[kube(validation = (
    "(has(self.spec.name) ? self.spec.name : self.metadata.name) == \
     (has(oldSelf.spec.name) ? oldSelf.spec.name : self.metadata.name)",
    "spec.name is fixed, since clients log in by it. Undo this change, and create another User."
))]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "!has(self.passwordFrom) || self.authentication.type == 'ScramSha512'",
    "A user with a certificate has no password. Remove passwordFrom, or set authentication.type to ScramSha512.",
))]
pub(crate) struct UserSpec {
    /// The Broker that the user logs in to. Fixed.
    #[schemars(transform = rule(
        "self == oldSelf",
        "brokerRef is fixed, since a user cannot move. Undo this change, and create another User.",
    ))]
    pub(crate) broker_ref: BrokerRef,
    /// The user's name in Kafka. The default is the name of this resource. Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    #[schemars(transform = rule(
        "self.matches('^[a-zA-Z0-9][-_.a-zA-Z0-9]*$')",
        "Start a user's name with a letter or a digit, and go on with those, dots, hyphens and underscores.",
    ))]
    pub(crate) name: Option<String>,
    /// How the user logs in.
    #[serde(default)]
    pub(crate) authentication: UserAuthentication,
    /// A Secret in this namespace that has the password, and is followed when it changes. Without it, a password is
    /// generated once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) password_from: Option<SecretKey>,
    /// All that the user may do. Any other ACL that names this user is removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub(crate) acls: Vec<AclRule>,
    /// The user's limits on each broker. One that is left out is removed, so that the cluster's default holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) quotas: Option<UserQuotas>,
    /// The Secret that is written beside this resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) secret: Option<UserSecret>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct UserAuthentication {
    /// `ScramSha512` for a password, or `Certificate`. The brokers know a user with a certificate as `CN=NAME`.
    #[serde(default)]
    pub(crate) r#type: LoginType,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum LoginType {
    #[default]
    ScramSha512,
    Certificate,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct SecretKey {
    /// The name of the Secret.
    #[schemars(length(max = 253), pattern(SECRET_NAME))]
    pub(crate) name: String,
    /// The key that has the password.
    #[schemars(length(min = 1, max = 253))]
    pub(crate) key: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(transform = rule(
    "self.resource == 'Cluster' ? !has(self.name) && !has(self.prefix) : has(self.name) != has(self.prefix)",
    "Give an ACL either a name or a prefix. One on the Cluster has neither.",
))]
#[schemars(transform = applies_to("Topic", "Read Write Create Delete Alter Describe DescribeConfigs AlterConfigs"))]
#[schemars(transform = applies_to("Group", "Read Delete Describe DescribeConfigs AlterConfigs"))]
#[schemars(transform = applies_to("TransactionalId", "Write Describe"))]
#[schemars(transform = applies_to(
    "Cluster",
    "Create Alter Describe ClusterAction DescribeConfigs AlterConfigs IdempotentWrite",
))]
pub(crate) struct AclRule {
    /// `Topic`, `Group`, `TransactionalId` or `Cluster`.
    pub(crate) resource: AclResource,
    /// The exact name, or `*` for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 249))]
    pub(crate) name: Option<String>,
    /// The start of the names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 249))]
    pub(crate) prefix: Option<String>,
    /// Kafka's operations, such as `Read`, `Write`, `Describe` or `All`.
    #[schemars(length(min = 1, max = 10))]
    pub(crate) operations: Vec<AclOperation>,
    /// `Allow`, which is the default, or `Deny`, which wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) effect: Option<AclEffect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum AclResource {
    Topic,
    Group,
    TransactionalId,
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum AclOperation {
    All,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    ClusterAction,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum AclEffect {
    Allow,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UserQuotas {
    /// The bytes that it may produce in a second, such as `10Mi`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "byte_rate")]
    pub(crate) producer_byte_rate: Option<Quantity>,
    /// The bytes that it may fetch in a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "byte_rate")]
    pub(crate) consumer_byte_rate: Option<Quantity>,
    /// The share of one thread's time that its requests may take, in per cent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub(crate) request_percentage: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct UserSecret {
    /// Its name. The default is the name of this resource, followed by `-kafka`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(SECRET_NAME))]
    pub(crate) name: Option<String>,
    /// The listener that it leads to. The default is the first that takes this kind of login, or the very first if none
    /// asks for any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 15))]
    pub(crate) listener: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct UserFacts {
    /// The name by which the brokers know the user, for as long as this resource is the one that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) user: Option<String>,
    /// The name of the Secret, once it is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) secret: Option<String>,
}

impl User {
    pub(crate) fn user_name(&self) -> &str {
        self.spec.name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }

    /// The name by which the brokers know the user.
    pub(crate) fn principal(&self) -> String {
        match self.spec.authentication.r#type {
            LoginType::ScramSha512 => self.user_name().into(),
            LoginType::Certificate => format!("{SUBJECT_PREFIX}{}", self.user_name()),
        }
    }

    pub(crate) fn secret_name(&self) -> String {
        let given = self.spec.secret.as_ref().and_then(|secret| secret.name.clone());
        given.unwrap_or_else(|| format!("{}-kafka", self.metadata.name.as_deref().unwrap_or_default()))
    }
}

/// A broker would store any other operation, and it would never have an effect.
fn applies_to(resource: &str, operations: &str) -> impl FnMut(&mut Schema) + use<> {
    let (quoted, listed) = (operations.replace(' ', "', '"), operations.replace(' ', ", "));
    rule(
        &format!("self.resource != '{resource}' || self.operations.all(each, each in ['{quoted}', 'All'])"),
        &format!("The operations on a {resource} are {listed} and All."),
    )
}

fn byte_rate(_: &mut SchemaGenerator) -> Schema {
    let mut schema = json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32});
    rule(
        "isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1'))",
        "Give a number of bytes, with a unit of Kubernetes, such as 10Mi.",
    )(&mut schema);
    schema
}
