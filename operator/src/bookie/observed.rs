//! What a Bookie's plan is made from: its children in Kubernetes, and what its servers say.

use std::sync::Arc;
use std::time::Duration;

use daybook_admin::Server;
use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::ResourceExt;
use tokio::time::{Instant, timeout};

use super::health::{self, Answers};
use super::stopping::{self, Stops};
use super::{backup, etcd, member_secret, recovery, removal, stateful_set};
use crate::control::Context;
use crate::resources::Bookie;
use crate::workload::member::State;
use crate::workload::{self, Component, Group};

pub(super) const MAX_BOOKIES_ASKED_AT_ONCE: usize = 64;
/// A bookie answers within a second even while etcd is away, and one that is silent holds up its whole pool's plan.
pub(super) const STATUS_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(super) struct Observed {
    pub(super) bookies: workload::Observed,
    pub(super) etcd: workload::Observed,
    pub(super) members: etcd::Observed,
    /// Of both, without those that are being deleted.
    pub(super) claims: Vec<Arc<PersistentVolumeClaim>>,
    /// The Secret that every server mounts.
    pub(super) member: Option<Arc<Secret>>,
    pub(super) removal: removal::Observed,
    pub(super) backup: backup::Observed,
    pub(super) recovery: recovery::Observed,
    /// Known only while the pool is full.
    pub(super) largest_topics: Vec<String>,
    pub(super) answers: Answers,
    pub(super) stops: Stops,
}

pub(super) struct Inquiry {
    pub(super) observed: Observed,
    /// The bookie that has answered for the pool.
    pub(super) spokesman: Option<Server>,
    /// How long the pool took to say who may stop.
    pub(super) asking: Duration,
}

impl Observed {
    /// From Kubernetes alone. `removal` is given, since it has to be read before any bookie is asked.
    pub(super) async fn read(context: &Context, bookie: &Bookie, removal: removal::Observed) -> Observed {
        let (bookies, etcd) = (Group::of(bookie, Component::Bookie), Group::of(bookie, Component::Etcd));
        let recovery = recovery::Observed::read(context, bookie);
        let mut members = etcd::Observed::read(context, &etcd);
        members.restore = recovery::wants_new_etcd(&recovery);
        Observed {
            bookies: workload::Observed::read(context, &bookies).await,
            etcd: workload::Observed::read(context, &etcd).await,
            members,
            backup: backup::Observed::read(context, bookie),
            recovery,
            claims: [&bookies, &etcd]
                .into_iter()
                .flat_map(|group| group.children(&context.claims))
                .filter(|it| it.metadata.deletion_timestamp.is_none())
                .collect(),
            member: member_secret(context, &bookies.namespace, bookies.resource_name()),
            answers: Answers::new(),
            removal,
            largest_topics: Vec::new(),
            stops: Stops::NotAsked,
        }
    }
}

impl Inquiry {
    /// The servers are asked first, since that may take seconds, and the rest must be fresh when it is acted on.
    pub(super) async fn make(context: &Context, bookie: &Bookie) -> Self {
        let group = Group::of(bookie, Component::Bookie);
        let (excuses, lacks_claim) =
            tokio::join!(recovery::excuses(context, &group), backup::lacks_claim(context, bookie));
        let mut removal = removal::Observed::read(context, &group);
        let (answers, survey) = tokio::join!(ask_the_bookies(context, &group), etcd::Survey::take(context, bookie));
        let spokesman = removal::Observed::spokesman(context, &group, &answers);
        removal.ask(bookie, spokesman.as_ref()).await;
        let largest_topics = health::largest_topics(spokesman.as_ref(), &answers).await;
        let asked = Instant::now();
        let stops = stopping::ask(context, &group, &answers).await;
        let asking = asked.elapsed();

        let mut observed =
            Observed { answers, largest_topics, stops, ..Observed::read(context, bookie, removal).await };
        observed.members.survey = Some(survey);
        observed.recovery.excuses = excuses;
        observed.backup.lacks_claim = lacks_claim;
        Self { observed, spokesman, asking }
    }
}

async fn ask_the_bookies(context: &Context, group: &Group) -> Answers {
    let pods = group.children(&context.pods);
    let ready = pods.into_iter().filter(|pod| State::of(pod) == State::Ready);
    let asking: Vec<_> = ready.map(|pod| async move { (pod.name_any(), ask(context, group, &pod).await) }).collect();
    stream::iter(asking).buffer_unordered(MAX_BOOKIES_ASKED_AT_ONCE).collect().await
}

/// The API of the bookie in this pod.
pub(super) fn bookie_in(context: &Context, group: &Group, pod: &Pod) -> Option<Server> {
    context.server_in(pod, stateful_set::HTTPS_PORT, group.resource_name())
}

async fn ask(context: &Context, group: &Group, pod: &Pod) -> Option<daybook_admin::BookieStatus> {
    let server = bookie_in(context, group, pod)?;
    let answer = timeout(STATUS_TIMEOUT, server.bookie_status()).await.ok()?;
    answer.inspect_err(|error| tracing::debug!(pod = pod.name_any(), %error, "a bookie does not give its status")).ok()
}
