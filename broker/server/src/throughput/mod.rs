//! Recent throughput. Each broker samples its topics' counters, and any broker adds up what the others remember.
//!
//! - Produce and Fetch do nothing for it, and a broker that has answered neither does not visit its topics.
//! - Samples are matched by their age, so the brokers' clocks need not agree.
//! - It is only in memory. A broker that stops takes its share with it.

mod call;
mod history;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_cluster::{BrokerId, Cluster, TopicId};
use daybook_wire::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};
use futures_util::future::join_all;
use tokio::time::{Instant, interval_at, timeout};

use self::history::{History, Series};
use crate::api::{Context, Route};
use crate::metrics::HANDLE_SECONDS;
use crate::partitions::{Amounts, Partitions};
use crate::peers::Peers;

const INTERVAL: Duration = Duration::from_secs(5);
/// A page is waiting, and is better without one broker's share than late.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Throughput {
    cluster: Cluster,
    peers: Peers,
    history: Arc<Mutex<History>>,
}

pub struct Recent {
    pub interval: Duration,
    /// The newest last. `None` where a broker has not kept the topic's share.
    pub samples: Vec<Option<Amounts>>,
    pub silent: Vec<BrokerId>,
}

impl Throughput {
    pub(crate) fn new(cluster: Cluster, peers: Peers) -> Self {
        Self { cluster, peers, history: Arc::default() }
    }

    /// Missed ticks are made up for, so that a sample's place still gives its age.
    pub(crate) async fn sample(self, partitions: Partitions) -> Infallible {
        let handled = ["Produce", "Fetch"].map(|api| HANDLE_SECONDS.with_label_values(&[api]));
        let (mut ticks, mut before) = (interval_at(Instant::now() + INTERVAL, INTERVAL), 0);
        loop {
            ticks.tick().await;
            let requests = handled.iter().map(|api| api.get_sample_count()).sum();
            let moved = if requests == before { Vec::new() } else { partitions.take_traffic() };
            self.history.lock().unwrap().push(moved);
            before = requests;
        }
    }

    pub(crate) fn route(&self) -> Route {
        Route::new(call::VERSIONS, self.history.clone(), answer)
    }

    /// Of one topic, or of all.
    pub async fn recent(&self, topic: Option<TopicId>) -> Recent {
        let brokers: Vec<_> = self.cluster.view().brokers().map(|broker| broker.id).collect();
        let answers = join_all(brokers.iter().map(|&broker| self.ask(broker, topic))).await;
        let silent = brokers.iter().zip(&answers).filter(|(_, answer)| answer.is_none()).map(|(&id, _)| id).collect();
        Recent { interval: INTERVAL, samples: history::sum(answers.into_iter().flatten()), silent }
    }

    async fn ask(&self, broker: BrokerId, topic: Option<TopicId>) -> Option<Series> {
        let request = call::request(topic);
        call::series(&timeout(PATIENCE, self.peers.call(broker, call::VERSIONS, &request)).await.ok()?.ok()?)
    }
}

async fn answer(history: Arc<Mutex<History>>, _: Context, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse {
    call::response(&history.lock().unwrap().series(call::topic(&request)))
}
