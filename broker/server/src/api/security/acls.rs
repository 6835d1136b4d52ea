//! What the three APIs for ACLs share: the right to use them, and ACLs as the protocol spells them.

use std::ops::RangeInclusive;

use daybook_auth::{Acl, AclFilter, Effect, NameFilter, Operation, Pattern, ResourceType};
use daybook_wire::messages::delete_acls_request::DeleteAclsFilter;
use daybook_wire::{ResponseError, StrBytes};

use crate::api::Context;
use crate::api::admin::Refusal;

pub(super) const VERSIONS: RangeInclusive<i16> = 1..=3;
const USER: &str = "User:";
/// In a filter, for any of the four codes.
const ANY: i8 = 1;
/// In a filter, for the pattern.
const MATCH: i8 = 2;

pub(super) struct Filter {
    principal: Option<StrBytes>,
    acls: AclFilter,
}

pub(super) async fn require(context: &Context, operation: Operation) -> Result<(), Refusal> {
    super::require(context, operation).await?;
    if !context.access.is_enforced() {
        return Err(Refusal::new(ResponseError::SecurityDisabled, "ACLs are off: set authorizer.class.name"));
    }
    Ok(())
}

pub(super) fn principal(user: &str) -> StrBytes {
    format!("{USER}{user}").into()
}

pub(super) fn user_of(principal: &str) -> Option<&str> {
    principal.strip_prefix(USER)
}

pub(super) fn known<T>(what: &str, code: i8, of_code: fn(i8) -> Option<T>) -> Result<T, Refusal> {
    of_code(code).ok_or_else(|| Refusal::invalid_request(format!("{code} is not the code of one {what}")))
}

impl Filter {
    pub(super) fn new(sent: DeleteAclsFilter) -> Result<Self, Refusal> {
        fn wanted<T>(what: &str, code: i8, of_code: fn(i8) -> Option<T>) -> Result<Option<T>, Refusal> {
            (code != ANY).then(|| known(what, code, of_code)).transpose()
        }
        let names = match sent.pattern_type_filter {
            MATCH => NameFilter::Covering,
            code => NameFilter::Same(wanted("pattern type", code, Pattern::of_code)?),
        };
        let acls = AclFilter {
            resource: wanted("resource type", sent.resource_type_filter, ResourceType::of_code)?,
            name: sent.resource_name_filter.map(|name| name.to_string()),
            names,
            operation: wanted("operation", sent.operation, Operation::of_code)?,
            effect: wanted("permission type", sent.permission_type, Effect::of_code)?,
            host: sent.host_filter.map(|host| host.to_string()),
        };
        Ok(Self { principal: sent.principal_filter, acls })
    }

    pub(super) fn matches(&self, user: &str, acl: &Acl) -> bool {
        self.principal.as_ref().is_none_or(|principal| user_of(principal) == Some(user)) && self.acls.matches(acl)
    }
}
