//! The objects of one kind, from one watch of the cluster or from a watch of each namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures_util::{Stream, StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use kube::core::DeserializeGuard;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{self, Event, watcher};
use kube::runtime::{Controller, WatchStreamExt};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::status::report_malformed;
use crate::metrics;
use crate::resources::{COMPONENT_LABEL, NAME_LABEL};

/// Changes that a subscriber may fall behind by before the watch waits for it.
const BACKLOG: usize = 256;
/// Objects in one page of a list. A page is in memory several times over while it is parsed.
const PAGE_SIZE: u32 = 100;

/// A namespaced kind that is known at compile time.
pub(crate) trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Serialize
    + Send
    + Sync
    + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Serialize
        + Send
        + Sync
        + 'static
{
}

#[derive(Clone)]
pub(crate) struct Cache<K: Object> {
    client: Client,
    holds_children: bool,
    store: Store<K>,
    writer: Arc<Mutex<Writer<K>>>,
    subscribers: Arc<Mutex<Vec<mpsc::Sender<Arc<K>>>>>,
    /// The namespaces that have a watch of their own, and have been listed.
    listed: Arc<Mutex<BTreeSet<String>>>,
    /// By UID, a digest of each child as our last apply left it.
    pub(super) applied: Arc<Mutex<BTreeMap<String, String>>>,
}

impl<K: Object> Cache<K> {
    pub(super) fn of_resources(client: &Client) -> Self {
        let mut writer = Writer::default();
        // To the store a list replaces everything, but ours cover one namespace each. So it hears of none but this one.
        writer.apply_watcher_event(&Event::InitDone);
        Self {
            client: client.clone(),
            holds_children: false,
            store: writer.as_reader(),
            writer: Arc::new(Mutex::new(writer)),
            subscribers: Arc::default(),
            listed: Arc::default(),
            applied: Arc::default(),
        }
    }

    /// Holds only what carries our label, however much else the cluster has.
    pub(super) fn of_children(client: &Client) -> Self {
        Self { holds_children: true, ..Self::of_resources(client) }
    }

    pub(crate) fn api(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub(super) fn api_of(&self, object: &K) -> Api<K> {
        self.api(object.meta().namespace.as_ref().expect("a stored object has a namespace"))
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    /// Whether this namespace has a watch of its own, which has listed it.
    pub(crate) fn has_listed(&self, namespace: &str) -> bool {
        self.listed.lock().unwrap().contains(namespace)
    }

    /// In order of namespace and name. It looks at every object.
    pub(crate) fn filter(&self, wanted: impl Fn(&K) -> bool) -> Vec<Arc<K>> {
        let mut found = self.store.state_filter(wanted);
        found.sort_by(|a, b| (&a.meta().namespace, &a.meta().name).cmp(&(&b.meta().namespace, &b.meta().name)));
        found
    }

    /// The children of one component of the resource with this name.
    pub(crate) fn children(&self, namespace: &str, component: &str, name: &str) -> Vec<Arc<K>> {
        self.filter(|child| parent(child) == Some((namespace, component, name)))
    }

    /// One of those children, and never another resource's that has its name.
    pub(crate) fn child(&self, namespace: &str, component: &str, name: &str, child: &str) -> Option<Arc<K>> {
        self.get(namespace, child).filter(|child| parent(&**child) == Some((namespace, component, name)))
    }

    /// Every object there is, and then each one that changes or goes. A stream that is not polled stops the watch.
    pub(crate) fn changes(&self) -> impl Stream<Item = Arc<K>> + Send + use<K> {
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        // In this order, a change made meanwhile is seen twice rather than never.
        self.subscribers.lock().unwrap().push(sender);
        stream::iter(self.store.state()).chain(stream::poll_fn(move |context| receiver.poll_recv(context)))
    }

    /// A controller that every change of an object wakes.
    pub(crate) fn controller(&self) -> Controller<K> {
        Controller::for_stream(self.changes().map(|object| Ok(K::clone(&object))), self.store.clone())
    }

    /// For [`Controller::reconcile_on`]: the resources that each change bears on.
    pub(crate) fn triggers<O: Object, F>(&self, affected: F) -> impl Stream<Item = ObjectRef<O>> + Send + use<K, O, F>
    where
        F: Fn(&K) -> Vec<ObjectRef<O>> + Send + 'static,
    {
        self.changes().flat_map(move |object| stream::iter(affected(&object)))
    }

    /// The resource of each child that changes, among these components. Labels tell, since claims have no owner.
    pub(crate) fn owners<O: Object>(
        &self,
        components: &'static [&'static str],
    ) -> impl Stream<Item = ObjectRef<O>> + Send + use<K, O> {
        self.triggers(move |child| {
            let parent = parent(child).filter(|(_, component, _)| components.contains(component));
            parent.map(|(namespace, _, name)| ObjectRef::new(name).within(namespace)).into_iter().collect()
        })
    }

    /// Returns once the namespace, or the cluster, has been listed. The watch lasts as long as the handle.
    pub(super) async fn watch(&self, namespace: Option<&str>) -> AbortOnDropHandle<()> {
        let (listed, is_listed) = oneshot::channel();
        let task = AbortOnDropHandle::new(tokio::spawn(self.clone().follow(namespace.map(String::from), listed)));
        is_listed.await.expect("a watch never ends");
        self.listed.lock().unwrap().extend(namespace.map(String::from));
        task
    }

    async fn follow(self, namespace: Option<String>, listed: oneshot::Sender<()>) {
        // Without the guard, one object that does not parse would fail the whole list, again and again.
        let api: Api<DeserializeGuard<K>> = match &namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        };
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        let config = if self.holds_children { config.labels(COMPONENT_LABEL) } else { config };
        let events = watcher(api, config).default_backoff().modify(|object| object.meta_mut().managed_fields = None);
        let mut events = pin!(events);
        let (mut listed, mut listing) = (Some(listed), BTreeMap::new());
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listing.clear(),
                Ok(Event::InitApply(object)) => {
                    listing.extend(self.readable(object).await.map(|object| (key(&object), object)));
                }
                Ok(Event::InitDone) => {
                    let in_scope = |known: &K| namespace.is_none() || known.meta().namespace == namespace;
                    let gone = self.filter(|known| in_scope(known) && !listing.contains_key(&key(known)));
                    let gone = gone.into_iter().map(|known| Event::Delete(Arc::unwrap_or_clone(known)));
                    self.record(gone.chain(std::mem::take(&mut listing).into_values().map(Event::Apply))).await;
                    listed.take().map(|listed| listed.send(()));
                }
                Ok(Event::Apply(object)) => {
                    let key = key(&object);
                    match self.readable(object).await {
                        Some(object) => self.record([Event::Apply(object)]).await,
                        None => self.forget(key).await,
                    }
                }
                Ok(Event::Delete(object)) => self.forget(key(&object)).await,
                Err(error) => {
                    metrics::WATCH_ERRORS.with_label_values(&[K::kind(&())]).inc();
                    tracing::warn!(kind = %K::kind(&()), namespace, %error, "cannot watch, and will try again");
                }
            }
        }
    }

    async fn readable(&self, object: DeserializeGuard<K>) -> Option<K> {
        let invalid = match object.0 {
            Ok(object) => return Some(object),
            Err(invalid) => invalid,
        };
        let (kind, namespace, name) = (K::kind(&()), &invalid.metadata.namespace, &invalid.metadata.name);
        tracing::warn!(%kind, namespace, name, error = ?invalid.error, "passing over an object that cannot be read");
        if !self.holds_children
            && let Err(error) = report_malformed::<K>(&self.client, &invalid).await
        {
            tracing::warn!(%kind, namespace, name, %error, "cannot say so in its status");
        }
        None
    }

    async fn forget(&self, (namespace, name): (String, String)) {
        self.record(self.get(&namespace, &name).map(|known| Event::Delete(Arc::unwrap_or_clone(known)))).await;
    }

    /// Stores all the changes before it tells of any, so that nobody acts on half of a list.
    async fn record(&self, events: impl IntoIterator<Item = Event<K>>) {
        let changed: Vec<_> = events.into_iter().filter_map(|event| self.store(event)).collect();
        let subscribers = self.subscribers.lock().unwrap().clone();
        for object in changed {
            for subscriber in &subscribers {
                // A subscriber goes only when the operator stops.
                let _ = subscriber.send(object.clone()).await;
            }
        }
    }

    fn store(&self, event: Event<K>) -> Option<Arc<K>> {
        self.writer.lock().unwrap().apply_watcher_event(&event);
        metrics::OBJECTS.with_label_values(&[K::kind(&())]).set(self.store.len() as i64);
        match event {
            Event::Apply(object) => self.store.get(&ObjectRef::from_obj(&object)),
            Event::Delete(object) => {
                self.applied.lock().unwrap().remove(&object.uid().unwrap_or_default());
                Some(Arc::new(object))
            }
            Event::Init | Event::InitApply(_) | Event::InitDone => None,
        }
    }
}

fn key(object: &impl ResourceExt) -> (String, String) {
    (object.namespace().unwrap_or_default(), object.name_any())
}

/// The namespace, component and resource name of a child.
pub(super) fn parent(child: &impl ResourceExt) -> Option<(&str, &str, &str)> {
    let labels = child.labels();
    Some((child.meta().namespace.as_deref()?, labels.get(COMPONENT_LABEL)?, labels.get(NAME_LABEL)?))
}
