//! Keeps each `Topic`'s topic as its spec asks, through the HTTP API of its `Broker`.
//!
//! - Of the resources that name one topic, one holds it. No other changes or deletes it, or takes over unasked.
//! - A topic is deleted only when its holder is, with `deletionPolicy: Delete`. In any doubt it stays.
//! - Only such a holder has a finalizer, and only while there is a cluster to delete the topic from.
//! - A setting that the resource never set is never touched.

mod apply;
mod finalizer;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_admin::{self as admin, CallError, Server};
use kube::runtime::controller::Action;

use self::plan::Observed;
use crate::control::{self, Context, Error};
use crate::resources::{BrokerRef, Topic};
use crate::tenancy::{Claim, Tenancy};

/// Creating a topic is mostly waiting, and those that wait together share their syncs in etcd.
const CONCURRENCY: u16 = 32;

struct Reconciler {
    context: Arc<Context>,
    tenancy: Arc<Tenancy<Topic>>,
}

impl Claim for Topic {
    type Named = admin::Topic;
    const PLURAL: &str = "topics";

    fn broker_ref(&self) -> &BrokerRef {
        &self.spec.broker_ref
    }

    fn claimed(&self) -> String {
        self.topic_name().into()
    }

    async fn list(server: &Server) -> Result<BTreeMap<String, admin::Topic>, CallError> {
        Ok(server.topics().await?.into_iter().map(|topic| (topic.name.clone(), topic)).collect())
    }
}

pub(crate) async fn run(context: Arc<Context>) {
    let reconciler = Arc::new(Reconciler { tenancy: Tenancy::new(&context, &context.topics), context });
    control::run(reconciler.tenancy.controller(), CONCURRENCY, |topic| reconciler.clone().reconcile(topic)).await;
}

impl Reconciler {
    async fn reconcile(self: Arc<Self>, resource: Arc<Topic>) -> Result<Action, Error> {
        // Noting it will wake it again.
        let Some(claimants) = self.tenancy.claims.beside(&resource) else { return Ok(Action::await_change()) };
        let cluster = self.tenancy.observe(&resource).await;
        let plan = plan::plan(&Observed { resource: &resource, claimants: &claimants, cluster: &cluster });
        self.apply(&resource, &cluster, plan).await.map(Action::requeue)
    }
}
