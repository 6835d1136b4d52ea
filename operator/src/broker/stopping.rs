//! Whether the brokers can do without one of them for a while. A roll and a node drain both wait for that.

use std::collections::BTreeSet;

use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;

use super::plan::{Backing, Cluster, Observed};
use crate::resources::BROKER_HTTPS_PORT;
use crate::workload::{Group, Objection};

/// A partition that still has no leader this long after the last broker came back does not lack one for that reason.
const HANDOVER_LIMIT: SignedDuration = SignedDuration::from_mins(1);

/// A partition that its leader cannot open is no objection: it waits for bookies, whoever leads it.
pub(super) fn objection(group: &Group, observed: &Observed) -> Option<Objection> {
    let lasting = |message: String, but| Some(Objection { message, needs_a_person: true, but });
    let Cluster { status, joined, warming } = match &observed.cluster {
        // Without a Bookie they serve nobody.
        _ if matches!(observed.backing, Backing::Missing) => return None,
        None => return Some(Objection::new("Asking the brokers whether one of them may stop.")),
        Some(Err(pod)) => {
            let message = format!("Pod {pod} does not say on port {BROKER_HTTPS_PORT} whether a broker may stop.");
            return lasting(message, BTreeSet::from([pod.clone()]));
        }
        Some(Ok(cluster)) => cluster,
    };
    if !status.metadata_available {
        // Only a restart helps a broker whose etcd has moved.
        let has_moved = matches!(&observed.backing, Backing::Pool(pool) if !observed.all_have(&pool.metadata_flags));
        let message = format!("Waiting for broker {} to reach etcd. Check that etcd has a leader.", status.id);
        return lasting(message, BTreeSet::from([group.pod_name(status.id)])).filter(|_| !has_moved);
    }
    let joined: BTreeSet<_> = joined.iter().map(|id| group.pod_name(*id)).collect();
    let pods = observed.brokers.live_pods().map(|pod| pod.name_any());
    let outside: BTreeSet<_> = pods.filter(|pod| !joined.contains(pod)).collect();
    if let Some(pod) = outside.first() {
        let message = format!("Waiting for pod {pod} to join the cluster. If that lasts, see kubectl logs {pod}.");
        return lasting(message, outside);
    }
    if let Some(pod) = warming.map(|id| group.pod_name(id)) {
        return Some(Objection::new(format!("Waiting out broker.warmup.ms, for the address of pod {pod} to spread.")));
    }
    let is_handing_over = status.partitions.offline > 0 && observed.brokers.has_one_ready_within(HANDOVER_LIMIT);
    is_handing_over.then(|| Objection::new("Waiting until every partition has a leader."))
}
