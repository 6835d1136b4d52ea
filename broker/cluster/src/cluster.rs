//! The handle through which the rest of a broker sees and changes the cluster.

use std::sync::{Arc, RwLockReadGuard};

use daybook_metadata::{ClusterId, Error, SharedStore, Store};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use crate::catch_up::MarkReader;
use crate::ids::BrokerId;
use crate::mirror::{Mirror, Subscription};
use crate::producer_ids::ProducerIdBlock;
use crate::records::{Advertised, Broker};
use crate::topics::ECHO_TIMEOUT;
use crate::unavailable::Reasons;
use crate::view::View;

#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    cluster_id: ClusterId,
    id: BrokerId,
    me: watch::Sender<Arc<Broker>>,
    store: SharedStore,
    mirror: Arc<Mirror>,
    marks: MarkReader,
    producer_ids: ProducerIdBlock,
    reasons: Reasons,
    directory_writer: Mutex<()>,
}

impl Cluster {
    pub(crate) fn new(cluster_id: ClusterId, me: Broker, store: SharedStore, mirror: Arc<Mirror>) -> Self {
        let (marks, producer_ids, reasons, directory_writer) = Default::default();
        let (id, me) = (me.id, watch::Sender::new(Arc::new(me)));
        Self(Arc::new(Shared { cluster_id, id, me, store, mirror, marks, producer_ids, reasons, directory_writer }))
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.0.cluster_id
    }

    pub fn id(&self) -> BrokerId {
        self.0.id
    }

    /// This broker, whether or not it is registered just now.
    pub fn me(&self) -> Arc<Broker> {
        self.0.me.borrow().clone()
    }

    /// Has clients told of other addresses from now on. It waits briefly for its registration to show them.
    pub async fn advertise(&self, listeners: Vec<Advertised>) {
        self.0.me.send_modify(|me| Arc::make_mut(me).listeners = listeners.clone());
        let shown = |view: &View| view.broker(self.id()).is_some_and(|me| me.listeners == listeners);
        let _ = timeout(ECHO_TIMEOUT, self.mirror().until(shown)).await;
    }

    /// The guard holds up every change, so keep it briefly, take no second one, and never hold it across an `await`.
    pub fn view(&self) -> RwLockReadGuard<'_, View> {
        self.0.mirror.view()
    }

    pub fn subscribe(&self) -> Subscription {
        self.0.mirror.subscribe()
    }

    /// An id that no producer in this cluster has had before.
    pub async fn new_producer_id(&self) -> Result<i64, Error> {
        self.0.producer_ids.take(self.store()).await
    }

    pub(crate) fn watch_me(&self) -> watch::Receiver<Arc<Broker>> {
        self.0.me.subscribe()
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.0.store
    }

    pub(crate) fn mirror(&self) -> &Mirror {
        &self.0.mirror
    }

    pub(crate) fn reasons(&self) -> &Reasons {
        &self.0.reasons
    }

    pub(crate) fn directory_writer(&self) -> &Mutex<()> {
        &self.0.directory_writer
    }

    pub(crate) fn marks(&self) -> &MarkReader {
        &self.0.marks
    }
}
