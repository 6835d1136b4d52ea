//! The reconciler of `Bookie`: the bookies, their volumes, and the etcd that they register in.
//!
//! - A claim that may hold data is deleted only together with a resource whose `deletionPolicy` is `Delete`. Claims
//!   have no owner, and a later Bookie of the same name adopts them.
//! - The claims outlive the resource, so it is they that say how many bookies there are, and how they are laid out.
//! - A change reaches etcd before it reaches the bookies.

mod claims;
mod etcd;
mod health;
mod layout;
mod plan;
mod stateful_set;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use serde_json::json;
use tokio::time::timeout;

use crate::control::{self, Context, Error};
use crate::metrics;
use crate::resources::{Bookie, is_paused};
use crate::workload::member::State;
use crate::workload::{self, Component, Group};

use health::Answers;
use plan::Observed;
pub(crate) use plan::Pool;

const CONCURRENCY: u16 = 4;
const MAX_BOOKIES_ASKED_AT_ONCE: usize = 64;
/// A bookie answers within a second even while etcd is away, and one that is silent holds up its whole pool's plan.
const STATUS_TIMEOUT: Duration = Duration::from_secs(2);
/// Only a resource that asks for its volumes to be deleted has it, so that no other can hang on a missing operator.
const FINALIZER: &str = "daybook.dev/delete-volumes";

pub(crate) async fn run(context: Arc<Context>) {
    const COMPONENTS: &[&str] = &[Component::Bookie.name(), Component::Etcd.name()];
    let controller = (context.bookies.controller())
        .reconcile_on(context.stateful_sets.owners(COMPONENTS))
        .reconcile_on(context.pods.owners(COMPONENTS))
        .reconcile_on(context.claims.owners(COMPONENTS))
        .reconcile_on(context.services.owners(COMPONENTS));
    control::run(controller, CONCURRENCY, move |bookie| reconcile(bookie, context.clone())).await;
}

/// How the pool stands now. Its status may not yet tell of a change, such as a new default image.
pub(crate) async fn pool(context: &Context, bookie: &Bookie) -> Option<Pool> {
    plan::plan(bookie, &context.defaults, &observe(context, bookie).await).pool
}

async fn reconcile(mut bookie: Arc<Bookie>, context: Arc<Context>) -> Result<Action, Error> {
    // First, since it may take seconds, and the rest must be fresh when it is acted on.
    let answers = ask_the_bookies(&context, &Group::of(&*bookie, Component::Bookie)).await;
    let observed = Observed { answers, ..observe(&context, &bookie).await };
    let is_paused = is_paused(&*bookie);
    if plan::is_leaving(&bookie, &observed) {
        workload::apply(&context, &*bookie, &plan::farewell(&bookie, &observed)).await.into_result()?;
        set_finalizer(&context, &bookie, false).await?;
        return Ok(Action::await_change());
    }
    let plan = plan::plan(&bookie, &context.defaults, &observed);
    let changes = if is_paused { &[] } else { &plan.changes[..] };
    let mut failures = workload::apply(&context, &*bookie, changes).await;
    if !is_paused {
        let patched = set_finalizer(&context, &bookie, plan::deletes_volumes(&bookie)).await;
        bookie = failures.note("set the finalizer", patched).unwrap_or(bookie);
    }
    let next_look = workload::next_look(&plan.verdict);
    context.report(&*bookie, plan.facts, plan.verdict.with(&failures)).await?;
    failures.into_result().map(|()| next_look)
}

async fn observe(context: &Context, bookie: &Bookie) -> Observed {
    let (bookies, etcd) = (Group::of(bookie, Component::Bookie), Group::of(bookie, Component::Etcd));
    let claims =
        |group: &Group| context.claims.children(&group.namespace, group.component.name(), group.resource_name());
    Observed {
        bookies: workload::Observed::read(context, &bookies).await,
        etcd: workload::Observed::read(context, &etcd).await,
        claims: [&bookies, &etcd]
            .into_iter()
            .flat_map(claims)
            .filter(|it| it.metadata.deletion_timestamp.is_none())
            .collect(),
        answers: Answers::new(),
    }
}

async fn ask_the_bookies(context: &Context, group: &Group) -> Answers {
    let pods = context.pods.children(&group.namespace, group.component.name(), group.resource_name());
    let ready = pods.into_iter().filter(|pod| State::of(pod) == State::Ready);
    let asking: Vec<_> = ready.map(|pod| async move { (pod.name_any(), ask(context, &pod).await) }).collect();
    stream::iter(asking).buffer_unordered(MAX_BOOKIES_ASKED_AT_ONCE).collect().await
}

async fn ask(context: &Context, pod: &Pod) -> Option<daybook_admin::BookieStatus> {
    let host = pod.status.as_ref()?.pod_ip.clone()?;
    let server = context.admin.server(daybook_settings::Address { host, port: stateful_set::HTTP_PORT }.to_string());
    let answer = timeout(STATUS_TIMEOUT, server.bookie_status()).await.ok()?;
    answer.inspect_err(|error| tracing::debug!(pod = pod.name_any(), %error, "a bookie does not give its status")).ok()
}

async fn set_finalizer(context: &Context, bookie: &Arc<Bookie>, is_wanted: bool) -> Result<Arc<Bookie>, Error> {
    if bookie.finalizers().iter().any(|finalizer| finalizer == FINALIZER) == is_wanted {
        return Ok(bookie.clone());
    }
    let others = bookie.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
    let finalizers: Vec<_> = others.chain(is_wanted.then_some(FINALIZER)).collect();
    let patch = json!({"metadata": {"resourceVersion": bookie.resource_version(), "finalizers": finalizers}});
    metrics::count_write::<Bookie>("patch");
    let api = context.bookies.api(&bookie.namespace().expect("a Bookie is namespaced"));
    Ok(Arc::new(api.patch(&bookie.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await?))
}
