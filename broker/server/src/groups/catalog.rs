//! The cluster's topics, and who may see them, in the form that consumer groups are assigned from.

use std::sync::{Arc, Mutex};

use daybook_auth::{Operation, Resource};
use daybook_cluster::Cluster;
use daybook_coordinator::{Topic, Topics, Viewer};
use daybook_metadata::Revision;

use crate::security::Security;

/// One copy serves all of a broker's groups, so that no assignor runs while holding up the cluster's view.
#[derive(Clone)]
pub(crate) struct Catalog {
    cluster: Cluster,
    security: Security,
    latest: Arc<Mutex<Latest>>,
}

#[derive(Default)]
struct Latest {
    topics: Arc<Topics>,
    catalog_revision: Revision,
    directory_edits: Option<u64>,
}

impl Catalog {
    pub(crate) fn new(cluster: Cluster, security: Security) -> Self {
        Self { cluster, security, latest: Arc::default() }
    }

    /// Walks the topics only if the cluster has changed since the last call.
    pub(crate) fn topics(&self) -> Arc<Topics> {
        let latest = &mut *self.latest.lock().unwrap();
        let edits = Some(self.cluster.directory_edits());
        if std::mem::replace(&mut latest.directory_edits, edits) != edits {
            let security = self.security.clone();
            latest.topics = latest.topics.seen_by(move |Viewer { user, address }, topic| {
                security.access_of(user, *address).sees(Operation::Describe, Resource::topic(topic))
            });
        }
        let view = self.cluster.view();
        if latest.catalog_revision != view.catalog_revision() {
            let all = view.topics().map(|it| (it.name.clone(), Topic { id: it.id.0, partitions: it.partitions }));
            latest.topics = latest.topics.followed_by(all.collect());
            latest.catalog_revision = view.catalog_revision();
        }
        latest.topics.clone()
    }
}
