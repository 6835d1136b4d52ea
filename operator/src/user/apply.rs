//! Carrying out a plan: the register before anything is granted, and the brokers before the Secret that leads to them.

use std::sync::Arc;

use daybook_admin::{self as admin, CallError, Code, UserChange};
use kube::ResourceExt;

use super::Reconciler;
use super::login::{self, Login};
use super::plan::{Holder, Plan, settle};
use super::register::Entry;
use super::roster::Roster;
use crate::control::{Error, Failures, Finding, Reason};
use crate::resources::{Broker, User};
use crate::tenancy::{Found, was_well};

impl Reconciler {
    /// Plans anew after each step, and gives the plan that is left. `None` if the view turned out to be old.
    pub(super) async fn grant(
        &self,
        resource: &User,
        holder: Holder<'_>,
        roster: &Roster,
        failures: &mut Failures,
    ) -> Option<Plan> {
        let mut login =
            match failures.note("read a Secret", login::observe(&self.context, resource, holder.broker).await) {
                Some(sources) => login::prepare(resource, holder.broker, sources),
                None => Err(Finding::new(Reason::Retrying, "A Secret cannot be read.")),
            };
        let (ours, listed);
        let mut holder = holder;
        let replan = |holder: Holder, login: &Result<Login, Finding>| {
            settle(resource, holder, login.as_ref(), roster.sent(&resource.principal()).as_ref())
        };
        let mut plan = replan(holder, &login);
        if plan.enters_register {
            let entered = roster.register.enter(&self.context, resource, holder.entry).await;
            match failures.note("enter it in the register of users", entered) {
                Some(true) => ours = Entry::held_by(resource),
                Some(false) => return None,
                None => return Some(plan),
            }
            holder.entry = Some(&ours);
            plan = replan(holder, &login);
        }
        let mut refusal = None;
        if let Some(change) = &plan.change {
            match self.change(resource, holder.broker, roster, change).await {
                Ok(user) => {
                    self.announce(resource, &plan, change).await;
                    listed = Found::Listed(user);
                    holder.found = &listed;
                    plan = replan(holder, &login);
                }
                Err(error) if error.code() == Some(Code::InvalidValue) => {
                    refusal = Some(Finding::new(Reason::InvalidSpec, format!("The brokers refuse the user: {error}.")));
                }
                Err(error) => drop(failures.note("change the user", Err::<(), _>(Error::other(error)))),
            }
        }
        if let Ok(login) = &mut login {
            let written = self.write(roster, login, &plan).await;
            failures.note(format!("write the Secret {}", resource.secret_name()), written);
        }
        let mut plan = replan(holder, &login);
        plan.verdict.stalled = refusal.or(plan.verdict.stalled);
        Some(plan)
    }

    async fn change(
        &self,
        resource: &User,
        broker: &Broker,
        roster: &Roster,
        change: &UserChange,
    ) -> Result<Option<admin::User>, CallError> {
        let name = &resource.principal();
        if change.password.is_some() {
            // A call that fails may have been carried out.
            roster.note_sent(name, None);
        }
        let call = |server: admin::Server| async move { server.set_user(name, change).await.map(Some) };
        let user = self.tenancy.catalogs.change(broker, name, call).await?;
        if change.password.is_some() {
            roster.note_sent(name, change.password.clone());
        }
        Ok(user)
    }

    /// The former Secret goes only once the new one has its password.
    async fn write(&self, roster: &Roster, login: &mut Login, plan: &Plan) -> Result<(), Error> {
        if plan.writes_secret {
            if let Some(expiry) = login.expiry {
                roster.register.note_expiry(&self.context, expiry).await?;
            }
            self.context.secrets.put(&login.secret, login.live.as_deref()).await?;
            login.live = Some(Arc::new(login.secret.clone()));
        }
        match &login.former {
            Some(former) if plan.deletes_former_secret => self.context.secrets.delete(former).await,
            _ => Ok(()),
        }
    }

    /// What the spec has just asked for shows in the status. Only undoing somebody's work deserves an event.
    async fn announce(&self, resource: &User, plan: &Plan, change: &UserChange) {
        let parts = [change.acls.as_ref().map(|_| "ACLs"), change.quotas.map(|_| "quotas")];
        let parts = parts.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        if !parts.is_empty() && was_well(resource) && plan.verdict.stalled.is_none() {
            let note = format!("The user's {parts} differed from its spec, and now do not.");
            return self.context.announce(resource, "DriftReverted", note).await;
        }
        let (namespace, name, password) = (resource.namespace(), resource.name_any(), change.password.is_some());
        tracing::info!(kind = "User", namespace, name, password, parts, "applied");
    }
}
