//! The reconciler of `Bookie`: the bookies, their volumes, and the etcd that they register in.
//!
//! - A claim that may hold records is deleted only by [`removal`] or [`etcd`], or together with a resource whose
//!   `deletionPolicy` is `Delete`. Claims have no owner, and a later Bookie of the same name adopts them.
//! - The claims outlive the resource, so it is they that say how many bookies there are, and how they are laid out.
//! - A change reaches etcd before it reaches the bookies.

mod backup;
mod certificates;
mod claims;
mod etcd;
mod growth;
mod health;
mod layout;
mod observed;
mod plan;
mod recovery;
mod removal;
mod stateful_set;
mod stopping;
#[cfg(test)]
mod tests;

use std::mem::take;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::runtime::controller::Action;

use crate::broker;
use crate::control::{self, Context, Error};
use crate::pki::Purpose;
use crate::pki::given::Given;
use crate::resources::{Bookie, BookieFacts, is_paused};
use crate::workload::{self, Component, Group, secrets};

pub(crate) use certificates::CLIENTS_CA;
use certificates::Secrets;
use observed::{Inquiry, Observed};
pub(crate) use plan::Pool;

/// Of a topic that does not say, in a pool of at least as many bookies.
pub(crate) const DEFAULT_COPIES: usize = 3;
const CONCURRENCY: u16 = 4;
/// Only a resource that asks for its volumes to be deleted has it, so that no other can hang on a missing operator.
const FINALIZER: &str = "daybook.dev/delete-volumes";

pub(crate) async fn run(context: Arc<Context>) {
    const COMPONENTS: &[&str] = &[Component::Bookie.name(), Component::Etcd.name(), Component::Backup.name()];
    let controller = (context.bookies.controller())
        .reconcile_on(context.stateful_sets.owners(COMPONENTS))
        .reconcile_on(context.pods.owners(COMPONENTS))
        .reconcile_on(context.budgets.owners(COMPONENTS))
        .reconcile_on(context.claims.owners(COMPONENTS))
        .reconcile_on(context.config_maps.owners(COMPONENTS))
        .reconcile_on(context.cron_jobs.owners(COMPONENTS))
        .reconcile_on(context.jobs.owners(COMPONENTS))
        .reconcile_on(context.secrets.owners(COMPONENTS))
        .reconcile_on(context.services.owners(COMPONENTS));
    control::run(controller, CONCURRENCY, move |bookie| reconcile(bookie, context.clone())).await;
}

/// How the pool stands now. Its status may not yet tell of a change, such as a new default image.
pub(crate) async fn pool(context: &Context, bookie: &Bookie) -> Option<Pool> {
    let removal = removal::Observed::read(context, &Group::of(bookie, Component::Bookie));
    plan::plan(bookie, &context.defaults, &Observed::read(context, bookie, removal).await).pool
}

async fn reconcile(mut bookie: Arc<Bookie>, context: Arc<Context>) -> Result<Action, Error> {
    let group = Group::of(&*bookie, Component::Bookie);
    let etcd = match &bookie.spec.etcd.tls {
        Some(tls) => Some(Given::read(&context, &group.namespace, &tls.secret_name).await),
        None => None,
    };
    let Inquiry { observed, spokesman, asking } = Inquiry::make(&context, &bookie).await;
    // Last, so that no certificate seems to be newer than its authority.
    let secrets = observe_secrets(&context, &group, etcd);
    let is_paused = is_paused(&*bookie);
    if plan::is_leaving(&bookie, &observed) {
        workload::apply(&context, &*bookie, &plan::farewell(&bookie, &observed)).await.into_result()?;
        context.bookies.set_finalizer(&bookie, FINALIZER, false).await?;
        return Ok(Action::await_change());
    }
    let plan = plan::plan(&bookie, &context.defaults, &observed);
    let certificates = certificates::plan(&bookie, &context.defaults.lifetimes, &secrets, &observed);
    let mut recovery = recovery::plan(&bookie, &context.defaults, &observed, &plan.members);
    let mut backup = backup::plan(&bookie, &context.defaults, &observed, recovery.is_lost);
    let changes = [certificates.changes, take(&mut recovery.changes), take(&mut backup.changes), plan.changes];
    let changes = if is_paused { Vec::new() } else { changes.concat() };
    let mut failures = workload::apply(&context, &*bookie, &changes).await;
    if !is_paused {
        removal::make_calls(&context, &bookie, spokesman.as_ref(), &plan.calls, &mut failures).await;
        if let Some(call) = plan.etcd_call {
            call.make(&context, &bookie, &mut failures).await;
        }
        let patched = context.bookies.set_finalizer(&bookie, FINALIZER, plan::deletes_volumes(&bookie)).await;
        bookie = failures.note("set the finalizer", patched).flatten().map_or(bookie, Arc::new);
    }
    let verdict = recovery.amend(backup.amend(plan.verdict)).with_secret(certificates.trouble);
    let facts = BookieFacts {
        cluster_ca: certificates.cluster_ca,
        clients_ca: certificates.clients_ca,
        last_backup: backup.last,
        restore: recovery.facts,
        ..plan.facts
    };
    let next_look =
        workload::next_look(&verdict, &[&observed.etcd, &observed.bookies], asking, &context.defaults.lifetimes);
    context.report(&*bookie, facts, verdict.with(&failures)).await?;
    failures.into_result().map(|()| next_look)
}

pub(crate) fn member_secret(context: &Context, namespace: &str, bookie: &str) -> Option<Arc<Secret>> {
    context.secrets.child(namespace, Component::Bookie.name(), bookie, &secrets::member_name(bookie))
}

fn observe_secrets(context: &Context, group: &Group, etcd: Option<Given>) -> Secrets {
    let (namespace, name) = (&group.namespace, group.resource_name());
    let ca = |it: Purpose| group.child(&context.secrets, &it.secret_name(name));
    let listeners = broker::listener_secrets(context, namespace, name);
    Secrets { listeners, cluster_ca: ca(Purpose::Cluster), clients_ca: ca(Purpose::Clients), etcd }
}
