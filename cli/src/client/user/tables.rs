//! Users, for a person.

use bytesize::ByteSize;
use daybook_admin::{Acl, Effect, Quotas, User};

use super::rule::Rule;
use crate::client::words::{counted, listed, or_dash};
use crate::terminal::table;

pub(super) fn list(users: &[User]) -> Vec<String> {
    let rows = users.iter().map(|User { name, mechanisms, acls, quotas }| {
        let password = if mechanisms.is_empty() { "no" } else { "yes" };
        let [produce, consume, requests] = limits(quotas).map(or_dash);
        [name.clone(), password.into(), acls.len().to_string(), produce, consume, requests]
    });
    table(["USER", "PASSWORD", "ACLS", "PRODUCE", "CONSUME", "REQUESTS"], rows)
}

pub(super) fn description(User { name, mechanisms, acls, quotas }: &User) -> Vec<String> {
    let password = if mechanisms.is_empty() { "none".into() } else { format!("for {}", listed(mechanisms)) };
    let limits = ["produce", "consume", "requests"].into_iter().zip(limits(quotas));
    let limits: Vec<_> = limits.filter_map(|(what, limit)| Some(format!("{what} {}", limit?))).collect();
    let quotas = if limits.is_empty() { "none".into() } else { format!("{}, on each broker", listed(&limits)) };
    let mut lines =
        vec![format!("User:      {name}"), format!("Password:  {password}"), format!("Quotas:    {quotas}")];
    if acls.is_empty() {
        lines.push("ACLs:      none".into());
        return lines;
    }
    let rows = merged(acls).into_iter().map(|acl| {
        let effect = if acl.effect == Effect::Allow { "allow" } else { "deny" };
        [effect.into(), Rule::of(&acl).to_string(), acl.host.unwrap_or("any".into())]
    });
    [lines, table(["EFFECT", "RULE", "HOST"], rows)].join(&String::new())
}

pub(super) fn effect_of_deleting(user: &User) -> Vec<String> {
    let mut lines = description(user);
    lines.extend([String::new(), "All of this is taken away.".into()]);
    if let denials @ 1.. = user.acls.iter().filter(|acl| acl.effect == Effect::Deny).count() {
        let denials = counted(denials, "denial");
        lines.push(format!("That lifts {denials}, also for whoever has a certificate of this name."));
    }
    lines
}

pub(super) fn has_nothing(user: &User) -> bool {
    user.mechanisms.is_empty() && user.acls.is_empty() && user.quotas == Quotas::default()
}

fn limits(quotas: &Quotas) -> [Option<String>; 3] {
    let rate = |bytes| format!("{}/s", ByteSize(bytes));
    let share = quotas.request_percentage.map(|percent| format!("{percent}%"));
    [quotas.producer_byte_rate.map(rate), quotas.consumer_byte_rate.map(rate), share]
}

/// Neighbours that differ only in their operations become one.
fn merged(acls: &[Acl]) -> Vec<Acl> {
    let are_alike = |one: &Acl, other: &Acl| *one == Acl { operations: one.operations.clone(), ..other.clone() };
    let merge = |alike: &[Acl]| Acl {
        operations: alike.iter().flat_map(|acl| acl.operations.clone()).collect(),
        ..alike[0].clone()
    };
    acls.chunk_by(are_alike).map(merge).collect()
}
