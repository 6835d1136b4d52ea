//! Seeing that a cluster's metadata is lost, and the way back that `daybook.dev/restore` asks for.
//!
//! - Every server is given its cluster's id, and waits for an etcd that holds it. A broker also waits while that is
//!   frozen. So nothing is founded or written on the wrong etcd, even with the operator away, and to restart a broker
//!   is to stop it until the restore is done.
//! - A value of the annotation is taken up once. One that finds the metadata whole is spent, and lies in wait for nothing.
//! - etcd is made anew only if it has no leader, and after a backup has been read to its end.
//! - Each step is recorded before it is taken, so an operator that is killed goes on where it was.

mod diagnosis;
mod plan;
mod record;
mod request;
#[cfg(test)]
pub(super) mod tests;

use std::sync::Arc;

use daybook_admin::Code;
use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use tokio::time::timeout;

pub(super) use self::diagnosis::Members;
use self::diagnosis::Metadata;
pub(super) use self::plan::plan;
use self::record::Record;
use super::observed::{MAX_BOOKIES_ASKED_AT_ONCE, STATUS_TIMEOUT, bookie_in};
use super::{claims, etcd};
use crate::control::{Context, Finding};
use crate::pki;
use crate::resources::{Bookie, COMPONENT_LABEL, RestoreStep};
use crate::workload::member::State;
use crate::workload::{Component, Group, secrets};

/// The key of the members' Secret. Every pod mounts that already, and hears of a change without a restart.
pub(super) const CLUSTER_ID: &str = "cluster-id";
const NO_CLAIM: &str = "The bookies' claims are kept, but none of etcd's is";

#[derive(Clone, Default)]
pub(super) struct Observed {
    map: Option<Arc<ConfigMap>>,
    record: Option<Record>,
    /// The pods of every Broker on this Bookie.
    brokers: Vec<Arc<Pod>>,
    /// Why bookies that run are not Ready.
    pub(super) excuses: Vec<Code>,
}

impl Observed {
    pub(super) fn read(context: &Context, bookie: &Bookie) -> Self {
        let group = Group::of(bookie, Component::Bookie);
        let map = group.child(&context.config_maps, &record::name(group.resource_name()));
        let brokers = context.brokers_on(&group.namespace, group.resource_name());
        let pods = brokers.iter().flat_map(|it| Group::of(&**it, Component::Broker).children(&context.pods));
        Self { record: map.as_deref().and_then(Record::read), map, brokers: pods.collect(), excuses: Vec::new() }
    }
}

/// Asks the bookies that wait to start.
pub(super) async fn excuses(context: &Context, group: &Group) -> Vec<Code> {
    let pods = group.children(&context.pods);
    let ask = async |pod: Arc<Pod>| {
        let server = bookie_in(context, group, &pod)?;
        timeout(STATUS_TIMEOUT, server.bookie_status()).await.ok()?.err()?.code()
    };
    let waiting = pods.into_iter().filter(|pod| State::of(pod) == State::Unready);
    let asking: Vec<_> = waiting.map(ask).collect();
    let codes: Vec<_> = stream::iter(asking).buffer_unordered(MAX_BOOKIES_ASKED_AT_ONCE).collect().await;
    codes.into_iter().flatten().collect()
}

impl Members {
    pub(super) fn of(bookie: &Bookie, observed: &super::Observed, care: &etcd::Care) -> Self {
        match check_has_etcd(bookie, observed) {
            Ok(()) => Self { are_down: care.is_down, lost: care.lost.clone(), lack_quorum: !care.has_quorum },
            Err(_) => Self { are_down: true, lost: Some(NO_CLAIM.into()), lack_quorum: true },
        }
    }
}

/// Beside kept records, only a restore may have a blank etcd made. Someone may be about to bring its volumes back.
pub(super) fn check_has_etcd(bookie: &Bookie, observed: &super::Observed) -> Result<(), Finding> {
    let has_etcd = bookie.spec.etcd.members() == 0
        || !observed.etcd.sets.is_empty()
        || claims_of(observed, Component::Etcd).next().is_some()
        || wants_new_etcd(&observed.recovery).is_some();
    let has_records = claims_of(observed, Component::Bookie).any(|claim| claims::has_volume(claim));
    let lost = Metadata::Gone(NO_CLAIM.into()).finding(bookie).filter(|_| has_records && !has_etcd);
    lost.map_or(Ok(()), Err)
}

pub(super) fn cluster_id_flag() -> String {
    format!("--cluster-id-file={}", secrets::member_file(CLUSTER_ID))
}

/// The servers' copy counts too, so that a record which is deleted lets none of them found another cluster.
pub(super) fn cluster_id(observed: &super::Observed) -> Option<&str> {
    let recorded = observed.recovery.record.as_ref().and_then(|record| record.cluster_id.as_deref());
    recorded.or_else(|| pki::text(observed.member.as_ref()?, CLUSTER_ID)).filter(|_| has_past(observed))
}

pub(super) fn is_under_way(observed: &Observed) -> bool {
    observed.record.as_ref().is_some_and(|record| record.under_way().is_some())
}

/// While etcd is to be made anew, a value that no other restore has.
pub(super) fn wants_new_etcd(observed: &Observed) -> Option<String> {
    let restore = observed.record.as_ref()?.restore.as_ref()?;
    (restore.step == RestoreStep::Emptying).then(|| restore.number.to_string())
}

/// Changes with each restore that is carried out.
pub(super) fn last_restored(observed: &Observed) -> Option<i64> {
    observed.record.as_ref()?.restore.as_ref().filter(|it| it.step == RestoreStep::Done).map(|it| it.number)
}

/// If not, any record is that of a pool with this name which was deleted with its volumes.
fn has_past(observed: &super::Observed) -> bool {
    !observed.bookies.sets.is_empty() || claims_of(observed, Component::Bookie).next().is_some()
}

fn claims_of(observed: &super::Observed, component: Component) -> impl Iterator<Item = &Arc<PersistentVolumeClaim>> {
    observed
        .claims
        .iter()
        .filter(move |claim| claim.labels().get(COMPONENT_LABEL).is_some_and(|it| it == component.name()))
}
