//! Taking back what is no longer wanted or allowed. It walks each Broker's register, and needs nothing of a resource.

use std::sync::Arc;

use daybook_admin::{self as admin, Acl, CallError, Code, Server, UserChange};
use futures_util::future::join_all;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;

use super::Reconciler;
use super::register::Entry;
use super::rights::{check_name, within};
use super::roster::Roster;
use crate::control::{self, Error, Failures};
use crate::resources::{Broker, SUBJECT_PREFIX, User, is_paused};
use crate::tenancy::{Bounds, Claim, DRIFT_INTERVAL, Found, current_status, is_deleted};

/// Brokers at a time.
const CONCURRENCY: u16 = 4;
/// Users at a time. They share one write of the register, and the Broker's grants wait for them.
const BATCH: usize = 32;

/// What has become of the resource that an entry names.
pub(super) enum Fate {
    Exists(Arc<User>),
    Gone,
    /// The operator cannot see into its namespace, or cannot read it.
    Unknown,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Takes away the password, the ACLs and the quotas.
    Remove,
    /// Leaves only these ACLs. The brokers have taken each before, so no spec can make this fail.
    Narrow(Vec<Acl>),
    /// Frees a name whose certificates have all expired.
    Free,
}

pub(super) async fn run(reconciler: Arc<Reconciler>) {
    let (context, for_users) = (reconciler.context.clone(), reconciler.context.clone());
    let controller = context.brokers.controller().reconcile_on(context.users.triggers(move |user| {
        let is_there = for_users.users.get(user.own_namespace(), &user.name_any()).is_some_and(|it| !is_deleted(&*it));
        let broker = ObjectRef::new(&user.spec.broker_ref.name).within(user.broker_namespace());
        if is_there && current_status(user).is_some() { Vec::new() } else { vec![broker] }
    }));
    control::run_as("Withdrawal", controller, CONCURRENCY, |broker| reconciler.clone().withdraw(broker)).await;
}

pub(super) fn plan(
    broker: &Broker,
    (user, entry): (&str, &Entry),
    fate: &Fate,
    acls: &[Acl],
    now: Timestamp,
) -> Option<Step> {
    let namespace = match entry {
        Entry::Held { namespace, .. } => namespace,
        Entry::Reserved { until, .. } => return (*until < now).then_some(Step::Free),
    };
    let is_wanted = match fate {
        Fate::Exists(resource) => {
            // A paused resource does not get its new kind of login, so it keeps the old.
            let names_it = resource.principal() == user || is_paused(&**resource);
            names_it && resource.belongs_to(broker) && !is_deleted(&**resource)
        }
        Fate::Gone => false,
        Fate::Unknown => true,
    };
    if !is_wanted || check_name(broker, namespace, user).is_err() {
        return Some(Step::Remove);
    }
    let (kept, beyond) = within(Bounds::of(broker, namespace), acls);
    beyond.map(|_| Step::Narrow(kept))
}

/// What the register says of a user once it has been removed. A certificate that is signed now would expire at
/// `fresh`. One from before the lifetime was shortened may last longer, and the register has `noted` how long.
pub(super) fn left_behind(user: &str, entry: &Entry, fresh: Timestamp, noted: Option<Timestamp>) -> Option<Entry> {
    let until = noted.map_or(fresh, |noted| noted.max(fresh));
    user.starts_with(SUBJECT_PREFIX).then(|| Entry::Reserved { namespace: entry.namespace().into(), until })
}

impl Fate {
    /// For a resource that the cache lacks. `is_listed` says whether the cache has ever had all of its namespace.
    pub(super) fn of_uncached(answer: kube::Result<Option<User>>, is_listed: bool) -> Result<Self, Error> {
        match answer {
            Ok(resource) => Ok(resource.map_or(Self::Gone, |resource| Self::Exists(Arc::new(resource)))),
            // The watch saw it go, and our Role has gone too, as when their namespace is deleted.
            Err(kube::Error::Api(status)) if status.code == 403 && is_listed => Ok(Self::Gone),
            Err(error) => Err(error.into()),
        }
    }
}

impl Reconciler {
    async fn withdraw(self: Arc<Self>, broker: Arc<Broker>) -> Result<Action, Error> {
        self.rosters.forget_those_gone(&self.context.brokers);
        // A Broker that has lost its Bookie to another has no pods, and must leave their common register alone.
        let is_serving = broker.status.as_ref().is_some_and(|status| status.facts.ready_replicas > 0);
        if !is_serving || is_deleted(&*broker) || self.context.bookie_of(&broker).is_none() {
            return Ok(Action::requeue(DRIFT_INTERVAL));
        }
        let (roster, mut failures, mut due) = (self.rosters.of(&broker), Failures::default(), Vec::new());
        for (user, entry) in roster.register.read(&self.context).await?.iter() {
            if self.step(&broker, user, entry).await.is_some() {
                due.push(user.clone());
            }
        }
        for users in due.chunks(BATCH) {
            failures.note("withdraw users", self.withdraw_batch(&broker, &roster, users).await);
        }
        failures.into_result().map(|()| Action::requeue(DRIFT_INTERVAL))
    }

    /// Looks again, now that no grant is under way.
    async fn withdraw_batch(&self, broker: &Broker, roster: &Roster, users: &[String]) -> Result<(), Error> {
        let _alone = roster.gate.write().await;
        let current = self.context.brokers.get(&broker.namespace().unwrap_or_default(), &broker.name_any());
        let Some(broker) = current.filter(|current| current.uid() == broker.uid()) else { return Ok(()) };
        let entries = roster.register.read(&self.context).await?;
        let noted = roster.register.last_expiry(&self.context).await?;
        let entries: Vec<_> = users.iter().filter_map(|user| entries.get_key_value(user)).collect();
        let outcomes = join_all(entries.iter().map(|(user, entry)| self.take_step(&broker, roster, user, entry))).await;

        let fresh = Timestamp::now() + self.context.defaults.lifetimes.certificate;
        let (mut failures, mut changes) = (Failures::default(), Vec::new());
        for ((user, entry), outcome) in entries.into_iter().zip(outcomes) {
            match failures.note(format!("withdraw {user}"), outcome.map_err(Error::other)).flatten() {
                Some(Step::Remove) => changes.push((user.clone(), left_behind(user, entry, fresh, noted))),
                Some(Step::Free) => changes.push((user.clone(), None)),
                Some(Step::Narrow(_)) | None => {}
            }
        }
        if !changes.is_empty() {
            failures.note("change the register", roster.register.change(&self.context, &changes).await);
        }
        failures.into_result()
    }

    async fn take_step(
        &self,
        broker: &Broker,
        roster: &Roster,
        user: &str,
        entry: &Entry,
    ) -> Result<Option<Step>, CallError> {
        let step = self.step(broker, user, entry).await;
        let catalogs = &self.tenancy.catalogs;
        match &step {
            Some(Step::Remove) => {
                roster.note_sent(user, None);
                catalogs.change(broker, user, |server| remove(server, user)).await?;
                tracing::info!(kind = "User", user, of = %entry, "withdrew its login and rights");
            }
            Some(Step::Narrow(acls)) => {
                let change = UserChange { acls: Some(acls.clone()), ..UserChange::default() };
                let call = |server: Server| async move { server.set_user(user, &change).await.map(Some) };
                catalogs.change(broker, user, call).await?;
                tracing::info!(kind = "User", user, of = %entry, "withdrew the rights that its namespace may not give");
            }
            Some(Step::Free) | None => {}
        }
        Ok(step)
    }

    async fn step(&self, broker: &Broker, user: &str, entry: &Entry) -> Option<Step> {
        let fate = self.fate(entry).await;
        let acls = match self.tenancy.catalogs.look_up(broker, user).await {
            Found::Listed(Some(user)) => user.acls,
            _ => Vec::new(),
        };
        plan(broker, (user, entry), &fate, &acls, Timestamp::now())
    }

    async fn fate(&self, entry: &Entry) -> Fate {
        let Entry::Held { namespace, name } = entry else { return Fate::Gone };
        let is_listed = self.context.users.has_listed(namespace);
        if let Some(resource) = self.context.users.get(namespace, name) {
            return Fate::Exists(resource);
        }
        if !self.context.watches(namespace) {
            return Fate::Unknown;
        }
        // The cache also lacks what it has yet to list, and taking that for gone would lock every application out.
        Fate::of_uncached(self.context.users.api(namespace).get_opt(name).await, is_listed).unwrap_or_else(|error| {
            tracing::warn!(kind = "User", namespace, name, %error, "cannot tell if it is gone");
            Fate::Unknown
        })
    }
}

async fn remove(server: Server, user: &str) -> Result<Option<admin::User>, CallError> {
    match server.delete_user(user).await {
        Err(error) if error.code() != Some(Code::UnknownUser) => Err(error),
        _ => Ok(None),
    }
}
