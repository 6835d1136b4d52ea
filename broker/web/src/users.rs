//! Listing, changing and deleting users.

use std::collections::BTreeSet;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use daybook_admin::serve::{Body, Segments};
use daybook_admin::{self as api, Code, Error, Quotas, Users, did_you_mean};
use daybook_auth::{Acl, CLUSTER_NAME, Effect, Limits, Operation, Pattern, Quota, ResourceType, User, WILDCARD};
use daybook_server::{Access, Admin, PasswordChange, Refusal, UserChange};
use daybook_wire::ResponseError;

use crate::refusals::{self, of_a_change};

const SEE_USERS: &str = "docs/http-api.md says what a user has";

/// Both ways between one of the API's enums and the broker's, which have the same variants.
macro_rules! twins {
    ($read:ident, $show:ident, $theirs:ident, $ours:ident: $($variant:ident)*) => {
        fn $read(theirs: api::$theirs) -> $ours {
            match theirs { $(api::$theirs::$variant => $ours::$variant,)* }
        }

        fn $show(ours: $ours) -> api::$theirs {
            match ours { $($ours::$variant => api::$theirs::$variant,)* }
        }
    };
}

twins!(read_effect, show_effect, Effect, Effect: Allow Deny);
twins!(read_resource, show_resource, Resource, ResourceType: Topic Group Cluster TransactionalId DelegationToken User);
twins!(read_operation, show_operation, Operation, Operation: All Read Write Create Delete Alter Describe ClusterAction
    DescribeConfigs AlterConfigs IdempotentWrite CreateTokens DescribeTokens TwoPhaseCommit);

pub(crate) async fn list(State(admin): State<Admin>) -> Result<Json<Users>, Error> {
    Ok(Json(Users { users: admin.users().await.map_err(refused)?.into_iter().map(describe).collect() }))
}

pub(crate) async fn get(
    State(admin): State<Admin>,
    Segments(name): Segments<String>,
) -> Result<Json<api::User>, Error> {
    match admin.user(&name).await {
        Ok(user) => Ok(Json(describe(user))),
        Err(refusal) => Err(suggest(refused(refusal), &admin, &name).await),
    }
}

pub(crate) async fn change(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
    Body(api::UserChange { password, remove_password, acls, quotas }): Body<api::UserChange>,
) -> Result<Json<api::User>, Error> {
    let password = match (password, remove_password) {
        (Some(_), true) => return Err(invalid("a password cannot be both set and removed")),
        (Some(api::Password(password)), false) => Some(PasswordChange::Set(password)),
        (None, remove) => remove.then_some(PasswordChange::Remove),
    };
    let acls = acls.map(|acls| acls.into_iter().map(read_acl).collect::<Result<Vec<_>, _>>()).transpose()?;
    let acls = acls.map(|acls| acls.into_iter().flatten().collect());
    let change = UserChange { password, acls, limits: quotas.map(read_quotas) };
    let user = admin.change_user(&name, change, access.user()).await.map_err(refused).map_err(of_a_change)?;
    Ok(Json(describe(user)))
}

pub(crate) async fn delete(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
) -> Result<StatusCode, Error> {
    admin.delete_user(&name, access.user()).await.map_err(refused).map_err(of_a_change)?;
    Ok(StatusCode::NO_CONTENT)
}

fn read_acl(api::Acl { resource, name, prefix, operations, effect, host }: api::Acl) -> Result<Vec<Acl>, Error> {
    let (pattern, name) = match (resource, name, prefix) {
        (api::Resource::Cluster, None, None) => (Pattern::Literal, CLUSTER_NAME.into()),
        (_, Some(name), None) => (Pattern::Literal, name),
        (_, None, Some(prefix)) => (Pattern::Prefixed, prefix),
        _ => return Err(invalid("an ACL has either a name or a prefix")),
    };
    let (resource, effect, host) = (read_resource(resource), read_effect(effect), host.unwrap_or(WILDCARD.into()));
    let operations: BTreeSet<_> = operations.into_iter().map(read_operation).collect();
    let &operation = operations.first().ok_or_else(|| invalid("an ACL has at least one operation"))?;
    let first = Acl { resource, pattern, name, operation, effect, host };
    // Before it is copied for each operation.
    first.check().map_err(|error| invalid(error.to_string()))?;
    Ok(operations.into_iter().map(|operation| Acl { operation, ..first.clone() }).collect())
}

fn show_acl(Acl { resource, pattern, name, operation, effect, host }: Acl) -> api::Acl {
    let (name, prefix) = match pattern {
        Pattern::Literal => ((resource != ResourceType::Cluster).then_some(name), None),
        Pattern::Prefixed => (None, Some(name)),
    };
    let (resource, operations, effect) =
        (show_resource(resource), vec![show_operation(operation)], show_effect(effect));
    api::Acl { resource, name, prefix, operations, effect, host: (host != WILDCARD).then_some(host) }
}

fn read_quotas(Quotas { producer_byte_rate, consumer_byte_rate, request_percentage }: Quotas) -> Limits {
    let limits = [producer_byte_rate, consumer_byte_rate, request_percentage.map(u64::from)];
    Quota::ALL.into_iter().zip(limits).filter_map(|(quota, limit)| Some((quota, limit? as f64))).collect()
}

fn describe((user, limits): (User, Limits)) -> api::User {
    let limit = |quota| limits.get(&quota).map(|limit| limit.ceil());
    api::User {
        mechanisms: user.credentials().iter().map(|credential| credential.hash.mechanism().into()).collect(),
        name: user.name,
        acls: user.acls.into_iter().map(show_acl).collect(),
        quotas: Quotas {
            producer_byte_rate: limit(Quota::ProducerByteRate).map(|limit| limit as u64),
            consumer_byte_rate: limit(Quota::ConsumerByteRate).map(|limit| limit as u64),
            request_percentage: limit(Quota::RequestPercentage).map(|limit| limit as u32),
        },
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidValue, message, SEE_USERS)
}

/// Only for an asker that may list the users.
async fn suggest(error: Error, admin: &Admin, name: &str) -> Error {
    if error.code != Code::UnknownUser {
        return error;
    }
    let users = admin.users().await.unwrap_or_default();
    let hint = did_you_mean(name, users.iter().map(|(user, _)| &*user.name));
    Error { hint: hint.unwrap_or(error.hint), ..error }
}

fn refused(refusal: Refusal) -> Error {
    match refusal.error {
        ResponseError::ResourceNotFound => {
            Error::new(Code::UnknownUser, refusal.message, "`daybook user list` shows those that exist")
        }
        ResponseError::InvalidRequest => invalid(refusal.message),
        _ => refusals::refused(refusal),
    }
}
