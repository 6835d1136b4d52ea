//! The names and ACLs that a namespace may give its users, and those that a spec asks for.

use std::collections::BTreeSet;

use daybook_admin::{Acl, Effect, Operation, Quotas, Resource};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::resources::{AclEffect, AclOperation, AclResource, AclRule, Broker, SUBJECT_PREFIX, UserQuotas};
use crate::tenancy::Bounds;
use crate::workload::quantity;

/// The super user that a broker's own flag makes, and the user of every client that does not log in.
const RESERVED_NAMES: [&str; 2] = ["admin", "ANONYMOUS"];
const EVERY_NAME: &str = "*";
const READING: [Operation; 3] = [Operation::Read, Operation::Describe, Operation::DescribeConfigs];

/// Tells a person why this namespace may not have this user.
pub(super) fn check_name(broker: &Broker, namespace: &str, user: &str) -> Result<(), String> {
    let (bounds, name) = (Bounds::of(broker, namespace), bare(user));
    bounds.check("users", name)?;
    let mut super_users = broker.spec.authorization.iter().flat_map(|it| &it.super_users);
    if !bounds.is_home() && (RESERVED_NAMES.contains(&name) || super_users.any(|each| bare(each) == name)) {
        return Err(format!("The name {name} is kept for the Broker's own namespace. Choose another."));
    }
    Ok(())
}

fn bare(user: &str) -> &str {
    user.strip_prefix(SUBJECT_PREFIX).unwrap_or(user)
}

/// The ACLs that lie within the bounds, and the first that does not. Each has one operation.
///
/// A denial needs the bounds too: where what no ACL covers is open to all, it would shut everyone else out. Leaving one
/// out must not open what it closed, so it takes with it every grant that it overlaps.
pub(super) fn within(bounds: Bounds, acls: &[Acl]) -> (Vec<Acl>, Option<Acl>) {
    let (inside, outside): (Vec<_>, Vec<_>) = acls.iter().cloned().partition(|acl| is_within(bounds, acl));
    let is_narrowed = |acl: &Acl| outside.iter().any(|lost| lost.effect == Effect::Deny && overlap(lost, acl));
    let kept = inside.into_iter().filter(|acl| acl.effect == Effect::Deny || !is_narrowed(acl)).collect();
    (kept, outside.into_iter().next())
}

fn is_within(bounds: Bounds, acl: &Acl) -> bool {
    let is_reading = acl.operations.iter().all(|operation| READING.contains(operation));
    match acl.resource {
        _ if bounds.is_home() => true,
        _ if acl.name.as_deref() == Some(EVERY_NAME) => false,
        Resource::Topic if is_reading => bounds.reads(start(acl)),
        Resource::Topic | Resource::Group | Resource::TransactionalId => bounds.owns(start(acl)),
        Resource::Cluster | Resource::DelegationToken | Resource::User => false,
    }
}

/// What every name that the ACL covers starts with.
fn start(acl: &Acl) -> &str {
    acl.name.as_deref().filter(|&name| name != EVERY_NAME).or(acl.prefix.as_deref()).unwrap_or_default()
}

fn overlap(a: &Acl, b: &Acl) -> bool {
    let reaches = |wide: &Acl, other: &Acl| match wide.name.as_deref() {
        None | Some(EVERY_NAME) => start(other).starts_with(start(wide)),
        name => name == other.name.as_deref(),
    };
    a.resource == b.resource && (reaches(a, b) || reaches(b, a))
}

/// Such as `Allow Write on the Topic prefix "shop."`.
pub(super) fn describe(acl: &Acl) -> String {
    let names = match (&acl.name, &acl.prefix) {
        (Some(name), _) => format!(" {name:?}"),
        (None, Some(prefix)) => format!(" prefix {prefix:?}"),
        (None, None) => String::new(),
    };
    let operations: Vec<_> = acl.operations.iter().map(|operation| format!("{operation:?}")).collect();
    format!("{:?} {} on the {:?}{names}", acl.effect, operations.join(", "), acl.resource)
}

/// Whatever their order, and however often one is repeated.
pub(super) fn are_the_same(a: &[Acl], b: &[Acl]) -> bool {
    fn set(acls: &[Acl]) -> BTreeSet<impl Ord> {
        let entries = acls.iter().flat_map(|acl| acl.operations.iter().map(move |&operation| (acl, operation as u8)));
        entries.map(|(it, op)| (it.resource as u8, &it.name, &it.prefix, op, it.effect as u8, &it.host)).collect()
    }
    set(a) == set(b)
}

/// One for each operation.
pub(super) fn acls(rules: &[AclRule]) -> Vec<Acl> {
    let acl = |rule: &AclRule, operation| Acl {
        resource: match rule.resource {
            AclResource::Topic => Resource::Topic,
            AclResource::Group => Resource::Group,
            AclResource::TransactionalId => Resource::TransactionalId,
            AclResource::Cluster => Resource::Cluster,
        },
        name: rule.name.clone(),
        prefix: rule.prefix.clone(),
        operations: vec![match operation {
            AclOperation::All => Operation::All,
            AclOperation::Read => Operation::Read,
            AclOperation::Write => Operation::Write,
            AclOperation::Create => Operation::Create,
            AclOperation::Delete => Operation::Delete,
            AclOperation::Alter => Operation::Alter,
            AclOperation::Describe => Operation::Describe,
            AclOperation::ClusterAction => Operation::ClusterAction,
            AclOperation::DescribeConfigs => Operation::DescribeConfigs,
            AclOperation::AlterConfigs => Operation::AlterConfigs,
            AclOperation::IdempotentWrite => Operation::IdempotentWrite,
        }],
        effect: if rule.effect == Some(AclEffect::Deny) { Effect::Deny } else { Effect::Allow },
        host: None,
    };
    rules.iter().flat_map(|rule| rule.operations.iter().map(move |&operation| acl(rule, operation))).collect()
}

pub(super) fn quotas(spec: Option<&UserQuotas>) -> Result<Quotas, String> {
    let Some(spec) = spec else { return Ok(Quotas::default()) };
    let rate = |field: &str, rate: &Option<Quantity>| {
        let refusal = || format!("spec.quotas.{field} is not a number of bytes below 8Ei. Give one such as 10Mi.");
        rate.as_ref().map(|rate| quantity::bytes(rate).ok_or_else(refusal)).transpose()
    };
    Ok(Quotas {
        producer_byte_rate: rate("producerByteRate", &spec.producer_byte_rate)?,
        consumer_byte_rate: rate("consumerByteRate", &spec.consumer_byte_rate)?,
        request_percentage: spec.request_percentage.map(i32::unsigned_abs),
    })
}
