//! The cluster's topics in the form that consumer groups are assigned from.

use std::sync::{Arc, Mutex};

use daybook_cluster::Cluster;
use daybook_coordinator::{Topic, Topics};
use daybook_metadata::Revision;

/// One copy serves all of a broker's groups, so that no assignor runs while holding up the cluster's view.
#[derive(Clone)]
pub(crate) struct Catalog {
    cluster: Cluster,
    latest: Arc<Mutex<(Revision, Arc<Topics>)>>,
}

impl Catalog {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self { cluster, latest: Arc::default() }
    }

    /// Walks the topics only if the cluster has changed since the last call.
    pub(crate) fn topics(&self) -> Arc<Topics> {
        let (revision, topics) = &mut *self.latest.lock().unwrap();
        let view = self.cluster.view();
        if *revision != view.catalog_revision() {
            let all = view.topics().map(|it| (it.name.clone(), Topic { id: it.id.0, partitions: it.partitions }));
            (*revision, *topics) = (view.catalog_revision(), topics.followed_by(all.collect()));
        }
        topics.clone()
    }
}
