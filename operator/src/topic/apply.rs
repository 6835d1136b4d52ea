//! Carrying out a plan: the finalizer before a topic that it is to guard, and its removal only after the deletion.

use std::borrow::Cow;
use std::time::Duration;

use daybook_admin::{self as admin, CallError, Code, Server};
use kube::ResourceExt;

use super::Reconciler;
use super::finalizer::{has_finalizer, set_finalizer};
use super::plan::{Plan, Step};
use crate::control::{Error, Failures};
use crate::resources::Topic;
use crate::tenancy::{
    Cluster, DRIFT_INTERVAL, REPLAN_DELAY, WAITING_INTERVAL, is_deleted, shows_an_old_listing, was_well,
};

impl Reconciler {
    /// Says how soon the resource is to be looked at again.
    pub(super) async fn apply(
        &self,
        resource: &Topic,
        cluster: &Cluster<admin::Topic>,
        mut plan: Plan,
    ) -> Result<Duration, Error> {
        let (mut resource, mut failures) = (Cow::Borrowed(resource), Failures::default());
        let topics = &self.context.topics;
        let finalized =
            failures.note("change its finalizer", set_finalizer(topics, &mut resource, plan.finalizer).await);
        if let (Some(()), Some(step), Cluster::Present { broker, .. }) = (finalized, &plan.step, cluster) {
            // The cache may still show a resource that has let go, and whose topic a rival has since created anew.
            if *step == Step::Delete && !self.is_current(&resource).await? {
                return Ok(REPLAN_DELAY);
            }
            let name = resource.topic_name();
            let outcome = self.tenancy.catalogs.change(broker, name, |server| take(server, step, name)).await;
            match &outcome {
                Ok(_) => self.announce(&resource, step).await,
                Err(error) if shows_an_old_listing(error) => return Ok(REPLAN_DELAY),
                Err(_) => {}
            }
            plan = plan.after(&resource, &outcome);
            failures.note("change its finalizer", set_finalizer(topics, &mut resource, plan.finalizer).await);
        }
        let interval = if plan.verdict.reconciling.is_some() { WAITING_INTERVAL } else { DRIFT_INTERVAL };
        let is_released = is_deleted(&*resource) && !has_finalizer(&resource);
        if !plan.is_silent && !is_released {
            self.context.report(&*resource, plan.facts, plan.verdict.with(&failures)).await?;
        }
        failures.into_result().map(|()| interval)
    }

    async fn is_current(&self, resource: &Topic) -> Result<bool, Error> {
        let live =
            self.context.topics.api(&resource.namespace().unwrap_or_default()).get_opt(&resource.name_any()).await?;
        Ok(live.is_some_and(|live| live.resource_version() == resource.resource_version()))
    }

    /// What the spec has just asked for shows in the status. Only undoing somebody's work deserves an event.
    async fn announce(&self, resource: &Topic, step: &Step) {
        let (namespace, name) = (resource.namespace(), resource.name_any());
        let note = match step {
            Step::Create(_) if was_well(resource) => "The topic was missing, and was created again, empty.".into(),
            Step::Change(change) if was_well(resource) => {
                let changed = change.partitions.map(|_| "partitions").into_iter();
                let changed = changed.chain(change.replication_factor.map(|_| "replicationFactor"));
                let changed: Vec<_> = changed.chain(change.config.keys().map(String::as_str)).collect();
                format!("The topic differed from its spec in {}, and now does not.", changed.join(", "))
            }
            _ => return tracing::info!(kind = "Topic", namespace, name, ?step, "applied"),
        };
        self.context.announce(resource, "DriftReverted", note).await;
    }
}

/// Gives the topic as it then is.
async fn take(server: Server, step: &Step, name: &str) -> Result<Option<admin::Topic>, CallError> {
    match step {
        Step::Create(topic) => server.create_topic(topic).await.map(Some),
        Step::Change(change) => server.change_topic(name, change).await.map(Some),
        Step::Delete => match server.delete_topic(name).await {
            Err(error) if error.code() != Some(Code::UnknownTopic) => Err(error),
            _ => Ok(None),
        },
    }
}
