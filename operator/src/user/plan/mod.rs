//! From what was observed to what is to be done, with no I/O: first whether the resource may have its user at all.

mod settle;

use std::sync::Arc;

use daybook_admin::{self as admin, UserChange};
use kube::ResourceExt;

pub(super) use self::settle::settle;
use super::register::{self, Entries, Entry, MAX_NAMES, MAX_NAMES_OF_A_TENANT};
use super::rights::check_name;
use crate::control::{Reason, Verdict};
use crate::resources::ConditionType::Ready;
use crate::resources::{Broker, User, UserFacts};
use crate::tenancy::{Bounds, Claim, Cluster, Found, first, is_deleted};

pub(super) struct Observed<'a> {
    pub(super) resource: &'a User,
    /// Every resource that names this user, this one included, in the order in which they were first seen.
    pub(super) claimants: &'a [Arc<User>],
    pub(super) cluster: &'a Cluster<admin::User>,
    /// `None` if the register could not be read.
    pub(super) entries: Option<Arc<Entries>>,
}

/// A resource that has its user, or is to get it.
#[derive(Clone, Copy)]
pub(super) struct Holder<'a> {
    pub(super) broker: &'a Broker,
    pub(super) found: &'a Found<admin::User>,
    pub(super) entry: Option<&'a Entry>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Plan {
    /// The steps, in their order.
    pub(super) enters_register: bool,
    pub(super) change: Option<UserChange>,
    pub(super) writes_secret: bool,
    pub(super) deletes_former_secret: bool,
    /// These two are as things stand before the steps.
    pub(super) facts: UserFacts,
    pub(super) verdict: Verdict,
    /// The status stays as it is, since nothing is known that would be worth a write.
    pub(super) is_silent: bool,
}

/// For a resource that is no holder, the plan is only what to say.
pub(super) fn standing<'a>(observed: &'a Observed) -> Result<Holder<'a>, Box<Plan>> {
    let &Observed { resource, claimants, cluster, ref entries } = observed;
    let say = |facts, verdict| Box::new(Plan { facts, verdict, ..Plan::default() });
    let (broker, _, found) = cluster.present(resource).map_err(|verdict| say(facts(resource), verdict))?;
    let Some(entries) = entries else {
        let serving = resource.status.as_ref().is_some_and(|status| status.is(Ready));
        return Err(say(facts(resource), Verdict { serving, ..Verdict::default() }));
    };
    if is_deleted(resource) {
        let message = "Its user is withdrawn without waiting for its finalizers, which are not the operator's.";
        return Err(say(facts(resource), Verdict::waiting(Reason::Deleting, message.to_owned())));
    }
    let ours = Entry::held_by(resource);
    let entry = entries.get(&resource.principal());
    let admitted = check_name(broker, resource.own_namespace(), &resource.principal())
        .map_err(|message| Verdict::stalled(Reason::NotAllowed, message))
        .and_then(|()| if entry == Some(&ours) { Ok(()) } else { may_enter(resource, claimants, broker, entries) });
    admitted.map(|()| Holder { broker, found, entry }).map_err(|verdict| say(UserFacts::default(), verdict))
}

fn may_enter(resource: &User, claimants: &[Arc<User>], broker: &Broker, entries: &Entries) -> Result<(), Verdict> {
    let (user, namespace) = (resource.principal(), resource.own_namespace());
    let taken_by = |holder: &Entry| {
        let message = format!("The User {holder} claimed the name {user} first. Delete one of the two.");
        Verdict::stalled(Reason::Conflict, message)
    };
    let entry = entries.get(&user);
    let mut eligible = claimants.iter().filter(|each| {
        let namespace = each.own_namespace();
        !is_deleted(&***each)
            && check_name(broker, namespace, &user).is_ok()
            && entry.is_none_or(|entry| entry.namespace() == namespace)
    });
    match entry {
        Some(held @ Entry::Held { .. }) if eligible.any(|each| Entry::held_by(each) == *held) => Err(taken_by(held)),
        Some(held @ Entry::Held { .. }) => {
            Err(Verdict::waiting(Reason::Changing, format!("The name {user} is being withdrawn from the User {held}.")))
        }
        Some(Entry::Reserved { namespace: theirs, until }) if theirs != namespace => {
            let message = format!(
                "The namespace {theirs} may have a certificate for {user} that is valid until {until:.0}, and would \
                 get this User's rights. Choose another name, or wait."
            );
            Err(Verdict::stalled(Reason::Conflict, message))
        }
        // The status decides only if the register has been lost.
        _ => match first(eligible, |each| facts(each).user.as_ref() == Some(&user)) {
            Some(rival) if rival.uid() != resource.uid() => Err(taken_by(&Entry::held_by(rival))),
            _ if entry.is_some() => Ok(()),
            _ => check_room(broker, namespace, entries),
        },
    }
}

fn check_room(broker: &Broker, namespace: &str, entries: &Entries) -> Result<(), Verdict> {
    let of_namespace = entries.values().filter(|entry| entry.namespace() == namespace);
    let full = if entries.len() >= MAX_NAMES {
        format!("The Broker has {MAX_NAMES} users")
    } else if !Bounds::of(broker, namespace).is_home() && of_namespace.count() >= MAX_NAMES_OF_A_TENANT {
        format!("This namespace has {MAX_NAMES_OF_A_TENANT} users in the Broker")
    } else {
        return Ok(());
    };
    let register = register::name(&broker.spec.bookie_ref.name);
    let message = format!("{full}, which is the most. Delete one. The Broker's ConfigMap {register} lists them.");
    Err(Verdict::stalled(Reason::NotAllowed, message))
}

fn facts(resource: &User) -> UserFacts {
    resource.status.as_ref().map(|status| status.facts.clone()).unwrap_or_default()
}
