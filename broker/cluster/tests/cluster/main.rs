//! Several brokers' membership on one embedded store and a paused clock, so times here are exact and cost nothing.

mod assignment;
mod controller;
mod joining;
mod link;
mod peers;
mod topics;
mod unavailable;
mod views;
mod warming;

use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{Advertised, BrokerId, Cluster, Config, JoinError, Membership, NewTopic, PeerPort, Topic};
use daybook_ledger::Epoch;
use daybook_metadata::{Embedded, list};
use daybook_service::Health;
use daybook_transport::{Memory, Transport};
use tokio::time::{Instant, sleep};

use crate::link::Link;

const LEASE: Duration = Duration::from_secs(9);
/// Far less than a lease.
const AT_ONCE: Duration = Duration::from_millis(200);

struct World {
    store: Arc<Embedded>,
    network: Memory,
    warm_up: Duration,
}

/// Dropping it is a crash.
struct Node {
    cluster: Cluster,
    membership: Membership,
    link: Link,
    health: Health,
}

impl World {
    fn new() -> Self {
        Self { store: Arc::new(Embedded::in_memory()), network: Memory::default(), warm_up: Duration::ZERO }
    }

    async fn try_join(&self, id: Option<i32>, host: &str, peer: &str, link: Link) -> Result<Node, JoinError> {
        // Lets the tasks of a node that was just dropped end, and free its port.
        sleep(Duration::from_millis(1)).await;
        let listeners = vec![Advertised { name: "PLAINTEXT".into(), host: host.into(), port: 9092 }];
        let config = Config { id: id.map(BrokerId), listeners, zone: None, lease: LEASE, warm_up: self.warm_up };
        let listener = self.network.listen(peer).await.unwrap();
        let (transport, (callers, _)) = (Arc::new(self.network.clone()), tokio::sync::mpsc::channel(1));
        let peers = PeerPort { transport, listener, advertised: peer.into(), callers };
        let (health, random) = (Health::default(), fastrand::Rng::with_seed(1));
        let (cluster, membership) = Cluster::join(config, Arc::new(link.clone()), Some(peers), &health, random).await?;
        Ok(Node { cluster, membership, link, health })
    }

    fn link(&self) -> Link {
        Link::new(self.store.clone())
    }

    async fn join(&self, id: Option<i32>, host: &str) -> Node {
        self.try_join(id, host, &format!("{host}:peer"), self.link()).await.unwrap()
    }

    /// Brokers 0 to `N - 1`, of which the first is the controller.
    async fn brokers<const N: usize>(&self) -> [Node; N] {
        let mut nodes = Vec::new();
        for id in 0..N {
            let node = self.join(None, &format!("host-{id}")).await;
            within(AT_ONCE, || node.controller() == Some(0)).await;
            nodes.push(node);
        }
        nodes.try_into().ok().unwrap()
    }

    async fn keys(&self, prefix: &str) -> Vec<String> {
        list(&*self.store, prefix, None).await.unwrap().items.into_iter().map(|item| item.key).collect()
    }
}

impl Node {
    fn controller(&self) -> Option<i32> {
        self.cluster.view().controller().map(|id| id.0)
    }

    fn broker_ids(&self) -> Vec<i32> {
        self.cluster.view().brokers().map(|broker| broker.id.0).collect()
    }

    async fn create(&self, name: &str, partitions: i32) -> Arc<Topic> {
        let topic = self.cluster.create_topic(new_topic(name, partitions)).await.unwrap();
        tokio::time::timeout(LEASE, self.cluster.await_leaders(&topic)).await.unwrap();
        topic
    }

    /// How many of the topic's partitions this broker believes that it owns.
    fn owns(&self, topic: &Topic) -> usize {
        let view = self.cluster.view();
        topic.partition_ids().filter(|&partition| view.owned(partition).is_some()).count()
    }

    fn epochs(&self, topic: &Topic) -> Vec<Epoch> {
        let view = self.cluster.view();
        topic.partition_ids().map(|partition| view.epoch(partition).unwrap()).collect()
    }
}

fn new_topic(name: &str, partitions: i32) -> NewTopic {
    NewTopic {
        name: name.into(),
        partitions,
        replication_factor: 3,
        config: Default::default(),
        assignment: Default::default(),
    }
}

async fn within(limit: Duration, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !condition() {
        assert!(Instant::now() < deadline, "it did not happen within {limit:?}");
        sleep(Duration::from_millis(5)).await;
    }
}
