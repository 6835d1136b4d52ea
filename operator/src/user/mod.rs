//! Keeps each `User`'s login, rights and Secret as its spec asks, through the HTTP API of its `Broker`.
//!
//! - A name gets nothing until it is in the Broker's register, and leaves that only once it has nothing again.
//! - Only `withdrawal` takes a user away. It goes by the register, which lies in the Broker's namespace, so no pause or
//!   forged status lets a tenant keep anything, and a resource needs no finalizer.
//! - A certificate cannot be recalled. So its name goes to no other namespace until it has expired.
//! - A Secret that is not ours is never written, and ours outlives its resource.
//! - A password or a key goes into that Secret and to the brokers. Nothing else holds even its hash.

mod apply;
mod login;
mod plan;
mod register;
mod rights;
mod roster;
mod secret;
#[cfg(test)]
mod tests;
mod withdrawal;

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_admin::{self as admin, CallError, Server};
use kube::runtime::controller::Action;

use self::plan::{Observed, Plan};
use self::roster::Rosters;
use crate::control::{self, Context, Error, Failures};
use crate::resources::{BrokerRef, User};
use crate::tenancy::{Claim, Cluster, DRIFT_INTERVAL, REPLAN_DELAY, Tenancy, WAITING_INTERVAL};

/// Fewer than for topics, since a broker spends milliseconds of a core on each password.
const CONCURRENCY: u16 = 8;
/// The component label of a User's Secret, and of a register.
const COMPONENT: &str = "user";

struct Reconciler {
    context: Arc<Context>,
    tenancy: Arc<Tenancy<User>>,
    rosters: Rosters,
}

impl Claim for User {
    type Named = admin::User;
    const PLURAL: &str = "users";

    fn broker_ref(&self) -> &BrokerRef {
        &self.spec.broker_ref
    }

    fn claimed(&self) -> String {
        self.principal()
    }

    async fn list(server: &Server) -> Result<BTreeMap<String, admin::User>, CallError> {
        Ok(server.users().await?.into_iter().map(|user| (user.name.clone(), user)).collect())
    }
}

pub(crate) async fn run(context: Arc<Context>) {
    let tenancy = Tenancy::new(&context, &context.users);
    let controller = tenancy.controller().reconcile_on(context.secrets.owners(&[COMPONENT]));
    let reconciler = Arc::new(Reconciler { context, tenancy, rosters: Rosters::default() });
    tokio::select! {
        () = control::run(controller, CONCURRENCY, |user| reconciler.clone().reconcile(user)) => {}
        () = withdrawal::run(reconciler.clone()) => {}
    }
}

impl Reconciler {
    async fn reconcile(self: Arc<Self>, resource: Arc<User>) -> Result<Action, Error> {
        let broker = self.context.brokers.get(resource.broker_namespace(), &resource.spec.broker_ref.name);
        let roster = broker.map(|broker| self.rosters.of(&broker));
        // Before all else is observed, so that nothing is granted on a view from before a withdrawal.
        let _granting = match &roster {
            Some(roster) => Some(roster.gate.read().await),
            None => None,
        };
        // Noting it will wake it again.
        let Some(claimants) = self.tenancy.claims.beside(&resource) else { return Ok(Action::await_change()) };
        let cluster = self.tenancy.observe(&resource).await;
        let mut failures = Failures::default();
        let entries = match (&cluster, &roster) {
            (Cluster::Present { .. }, None) => return Ok(Action::requeue(REPLAN_DELAY)),
            (Cluster::Present { .. }, Some(roster)) => {
                failures.note("read the register of users", roster.register.read(&self.context).await)
            }
            _ => None,
        };
        let observed = Observed { resource: &resource, claimants: &claimants, cluster: &cluster, entries };
        let plan = match plan::standing(&observed) {
            Ok(holder) => {
                let roster = roster.as_deref().expect("a Broker that is present has a roster");
                let Some(plan) = self.grant(&resource, holder, roster, &mut failures).await else {
                    return Ok(Action::requeue(REPLAN_DELAY));
                };
                plan
            }
            Err(plan) => *plan,
        };
        let next_look = self.next_look(&plan);
        if !plan.is_silent {
            self.context.report(&*resource, plan.facts, plan.verdict.with(&failures)).await?;
        }
        failures.into_result().map(|()| next_look)
    }

    fn next_look(&self, plan: &Plan) -> Action {
        let interval = if plan.verdict.reconciling.is_some() { WAITING_INTERVAL } else { DRIFT_INTERVAL };
        Action::requeue(interval.min(self.context.defaults.lifetimes.interval()))
    }
}
