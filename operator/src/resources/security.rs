//! The parts of a `Broker` that say who may connect, and do what.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{each, rule, secret_name};
use super::{BrokerSpec, Listener};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule("self.enabled || !has(self.secretName)", "Set enabled to true, or remove secretName."))]
pub(crate) struct ListenerTls {
    /// Whether its connections are encrypted.
    pub(crate) enabled: bool,
    /// A Secret with the `tls.crt` and `tls.key` to present, and perhaps a `ca.crt` for Users' Secrets, as cert-manager
    /// writes them. A new certificate in it needs no restart. Without it, the cluster's CA signs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "secret_name")]
    pub(crate) secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "self.type == 'Certificate' || !has(self.caSecretName)",
    "Set type to Certificate, or remove caSecretName.",
))]
pub(crate) struct Authentication {
    /// `None`, `ScramSha512` for a password, or `Certificate`, with which the user is the subject, such as `CN=app`.
    pub(crate) r#type: AuthenticationType,
    /// A Secret whose `ca.crt` has the CAs of clients' certificates. Without it, that is the clients' CA of the Bookie,
    /// which signs those of Users.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "secret_name")]
    pub(crate) ca_secret_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum AuthenticationType {
    None,
    ScramSha512,
    Certificate,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "self.type == 'Acl' || size(self.?superUsers.orValue([])) == 0",
    "Without ACLs every user may do everything. Set type to Acl, or remove superUsers.",
))]
pub(crate) struct Authorization {
    /// With `Acl`, a user may do only what an ACL allows. With `None`, whoever connects may do everything.
    pub(crate) r#type: AuthorizationType,
    /// The users whom no ACL binds, such as `admin` or `CN=admin`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 255)))]
    #[schemars(transform = each(rule(
        "self.matches('^[^;[:space:][:cntrl:]]([^;[:cntrl:]]*[^;[:space:][:cntrl:]])?$') && !self.startsWith('User:')",
        "Give the name of one user, without User: before it, a semicolon in it or spaces around it.",
    )))]
    pub(crate) super_users: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum AuthorizationType {
    Acl,
    None,
}

impl BrokerSpec {
    pub(crate) fn enforces_acls(&self) -> bool {
        self.authorization.as_ref().is_some_and(|authorization| authorization.r#type == AuthorizationType::Acl)
    }
}

impl Listener {
    pub(crate) fn is_encrypted(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.enabled)
    }

    pub(crate) fn login(&self) -> AuthenticationType {
        self.authentication.as_ref().map_or(AuthenticationType::None, |authentication| authentication.r#type)
    }

    /// What its clients give as `security.protocol`.
    pub(crate) fn protocol(&self) -> &'static str {
        match (self.login() == AuthenticationType::ScramSha512, self.is_encrypted()) {
            (false, false) => "PLAINTEXT",
            (false, true) => "SSL",
            (true, false) => "SASL_PLAINTEXT",
            (true, true) => "SASL_SSL",
        }
    }

    pub(crate) fn tls_secret(&self) -> Option<&str> {
        self.tls.as_ref()?.secret_name.as_deref()
    }

    pub(crate) fn ca_secret(&self) -> Option<&str> {
        self.authentication.as_ref()?.ca_secret_name.as_deref()
    }
}
