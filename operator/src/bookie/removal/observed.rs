//! The bookies' claims, and what the bookies say of the pool's members.

use std::sync::Arc;

use daybook_admin::{Retirement, Server, Service};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use crate::bookie::etcd;
use crate::bookie::health::Answers;
use crate::bookie::observed::bookie_in;
use crate::control::Context;
use crate::resources::{Bookie, REPLACE_ANNOTATION};
use crate::workload::Group;

#[derive(Clone, Default)]
pub(in crate::bookie) struct Observed {
    /// With those that are being deleted. They are read before any bookie is asked, so that an answer is never noted on
    /// a claim that was made after it.
    pub(super) claims: Vec<Arc<PersistentVolumeClaim>>,
    /// Every id that ever registered. `None` if no bookie tells.
    pub(super) roster: Option<Vec<daybook_admin::Bookie>>,
    /// What depends on the bookie that is to be replaced, from a fresh read of every record.
    pub(super) stake: Option<Retirement>,
}

impl Observed {
    pub(in crate::bookie) fn read(context: &Context, group: &Group) -> Self {
        let claims = group.children(&context.claims);
        Self { claims, ..Self::default() }
    }

    pub(in crate::bookie) async fn ask(&mut self, bookie: &Bookie, spokesman: Option<&Server>) {
        let Some(server) = spokesman else { return };
        let log = |error: &_| tracing::debug!(%error, "a bookie does not tell of its pool");
        self.roster = server.bookies().await.inspect_err(log).ok();
        let named = self.roster.iter().flatten().find(|it| Some(&*it.id) == to_replace(bookie));
        let is_due = |it: &&daybook_admin::Bookie| match it.service {
            Service::Retired => false,
            service => service == Service::Drained || !it.connected,
        };
        if let Some(named) = named.filter(is_due) {
            self.stake = server.effect_of_retiring(&named.id).await.inspect_err(log).ok();
        }
    }

    /// Any bookie that reaches etcd answers for all. The first pods are the last to be removed.
    pub(in crate::bookie) fn spokesman(context: &Context, group: &Group, answers: &Answers) -> Option<Server> {
        let (name, _) = answers.iter().find(|(_, answer)| answer.as_ref().is_some_and(|it| it.pool.is_some()))?;
        let pod = context.pods.get(&group.namespace, name)?;
        bookie_in(context, group, &pod)
    }
}

/// The id in the annotation. No id is ever used again, so one that stays in Git acts once.
pub(super) fn to_replace(bookie: &Bookie) -> Option<&str> {
    let value = bookie.annotations().get(REPLACE_ANNOTATION)?;
    (!value.is_empty() && !etcd::is_named_by(bookie, value)).then_some(value)
}
