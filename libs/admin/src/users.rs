//! Users: their passwords, ACLs and quotas.

use std::fmt;

use serde::{Deserialize, Serialize};

/// In order of name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Users {
    pub users: Vec<User>,
}

/// A name that has a password, an ACL or a quota.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// Without `User:`.
    pub name: String,
    /// The SCRAM mechanisms for which it has a password. PLAIN works with any.
    pub mechanisms: Vec<String>,
    /// In order, with one operation each.
    pub acls: Vec<Acl>,
    pub quotas: Quotas,
}

/// What is left out, or is so already, stays as it is. The rest is changed together or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UserChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Password>,
    /// Takes the password away, so that only a certificate can log in under this name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remove_password: bool,
    /// Takes the place of all the ACLs that name this user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acls: Option<Vec<Acl>>,
    /// Takes the place of the quotas of the user as a whole. Those of its client ids stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quotas: Option<Quotas>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Password(pub String);

/// It has either a `name` or a `prefix`, except on the cluster, where it has neither.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Acl {
    pub resource: Resource,
    /// `*` stands for every name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    pub operations: Vec<Operation>,
    #[serde(default)]
    pub effect: Effect,
    /// The client's IP address. Without one, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    Topic,
    Group,
    Cluster,
    TransactionalId,
    DelegationToken,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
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
    CreateTokens,
    DescribeTokens,
    TwoPhaseCommit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    #[default]
    Allow,
    Deny,
}

/// Each holds on each broker. What is left out has no limit of the user's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Quotas {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub producer_byte_rate: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumer_byte_rate: Option<u64>,
    /// Of one thread's time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_percentage: Option<u32>,
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}
