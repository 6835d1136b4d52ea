//! Lets errands to the same broker share a request. None waits for company: a request takes whatever has gathered.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use daybook_cluster::BrokerId;
use daybook_wire::ResponseError;
use tokio::sync::oneshot;

use crate::peers::Peers;

/// For each broker. There are many, so that an errand seldom queues behind a request that is held up by its slowest.
const MAX_REQUESTS_IN_FLIGHT: usize = 32;
const MAX_WAITING: usize = 10_000;
/// Keeps a request far below a peer's limits. A larger errand travels alone.
pub(super) const MAX_REQUEST_WEIGHT: usize = 2000;

/// What became of each of an errand's partitions, in order.
pub(super) type Outcomes = Vec<Result<(), ResponseError>>;

pub(super) trait Errand: Sized + Send + Sync + 'static {
    /// About one for each partition.
    fn weight(&self) -> usize;

    /// Makes one request of them all, and gives their outcomes in order. `None` if the broker gave no usable answer.
    fn run(peers: &Peers, broker: BrokerId, errands: Vec<Self>) -> impl Future<Output = Option<Vec<Outcomes>>> + Send;
}

pub(super) struct Batches<E> {
    peers: Peers,
    /// Only for brokers that have a request in flight.
    lanes: Mutex<BTreeMap<BrokerId, Lane<E>>>,
}

struct Lane<E> {
    waiting: VecDeque<(E, oneshot::Sender<Outcomes>)>,
    runners: usize,
}

impl<E: Errand> Batches<E> {
    pub(super) fn new(peers: Peers) -> Arc<Self> {
        Arc::new(Self { peers, lanes: Mutex::default() })
    }

    /// `None` if there is no answer, and then the errand may or may not have been done.
    pub(super) async fn send(self: &Arc<Self>, broker: BrokerId, errand: E) -> Option<Outcomes> {
        let (reply, replied) = oneshot::channel();
        {
            let mut lanes = self.lanes.lock().unwrap();
            let lane = lanes.entry(broker).or_insert_with(|| Lane { waiting: VecDeque::new(), runners: 0 });
            if lane.waiting.len() >= MAX_WAITING {
                return None;
            }
            lane.waiting.push_back((errand, reply));
            if lane.runners < MAX_REQUESTS_IN_FLIGHT {
                lane.runners += 1;
                tokio::spawn(self.clone().run(broker));
            }
        }
        replied.await.ok()
    }

    async fn run(self: Arc<Self>, broker: BrokerId) {
        while let Some((errands, replies)) = self.take(broker) {
            let outcomes = E::run(&self.peers, broker, errands).await.unwrap_or_default();
            for (reply, outcomes) in replies.into_iter().zip(outcomes) {
                _ = reply.send(outcomes);
            }
        }
    }

    /// The errands for one request. If there are none, the runner that asked is counted out.
    fn take(&self, broker: BrokerId) -> Option<(Vec<E>, Vec<oneshot::Sender<Outcomes>>)> {
        let mut lanes = self.lanes.lock().unwrap();
        let lane = lanes.get_mut(&broker).expect("a lane outlasts its runners");
        let (mut errands, mut replies, mut weight) = (Vec::new(), Vec::new(), 0);
        while let Some((errand, reply)) =
            lane.waiting.pop_front_if(|(next, _)| weight == 0 || weight + next.weight() <= MAX_REQUEST_WEIGHT)
        {
            // Whoever has given up may have sent it again since, or been replaced.
            if !reply.is_closed() {
                weight += errand.weight();
                errands.push(errand);
                replies.push(reply);
            }
        }
        if !errands.is_empty() {
            return Some((errands, replies));
        }
        lane.runners -= 1;
        if lane.runners == 0 {
            lanes.remove(&broker);
        }
        None
    }
}
