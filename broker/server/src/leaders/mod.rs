//! Work on partitions wherever they are led, for callers that do not speak Kafka's protocol.
//!
//! - The leaders' own handlers do it, over the peer port. There a caller has every right and no quota, so whoever uses
//!   this checks the asker's rights first.
//! - Each partition has an answer of its own, within a bounded time. One that is moving is followed for a while.

mod offsets;
mod read;
mod write;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use daybook_cluster::{BrokerId, Cluster, Topic};
use daybook_wire::messages::TopicName;
use daybook_wire::{Request, ResponseError};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

pub use self::offsets::Place;
pub use self::read::Slice;
use crate::api::admin::Refusal;
use crate::peers::Peers;
use crate::settings::Live;

/// Longer than a hand-over takes.
const FOLLOWING: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);
const READ_TIMEOUT: Duration = Duration::from_secs(4);

/// By partition.
pub type Answers<T> = BTreeMap<i32, Result<T, Refusal>>;

#[derive(Clone)]
pub struct Leaders {
    cluster: Cluster,
    peers: Peers,
    settings: Live,
}

struct Terms {
    versions: RangeInclusive<i16>,
    timeout: Duration,
    /// Whether a call that has had no answer may be made again.
    repeatable: bool,
}

impl Leaders {
    pub(crate) fn new(cluster: Cluster, peers: Peers, settings: Live) -> Self {
        Self { cluster, peers, settings }
    }

    /// Sends each leader one `request`, made of the questions about its partitions.
    async fn ask<Q: Clone, R: Request, A>(
        &self,
        topic: &Topic,
        mut questions: BTreeMap<i32, Q>,
        terms: Terms,
        request: impl Fn(Vec<(i32, Q)>) -> R,
        read: fn(R::Response) -> Answers<A>,
    ) -> Answers<A> {
        let (mut answers, began) = (Answers::new(), Instant::now());
        loop {
            let mut calls = Vec::new();
            for (leader, asked) in self.by_leader(topic, &questions) {
                let indexes = asked.iter().map(|&(index, _)| index).collect();
                calls.push(self.ask_one(leader, indexes, &terms, request(asked), read));
            }
            answers.extend(join_all(calls).await.into_iter().flatten());
            questions.retain(|index, _| answers[index].as_ref().is_err_and(|refusal| terms.asks_again(refusal)));
            if questions.is_empty() || began.elapsed() >= FOLLOWING {
                return answers;
            }
            sleep(PAUSE).await;
        }
    }

    fn by_leader<Q: Clone>(
        &self,
        topic: &Topic,
        asked: &BTreeMap<i32, Q>,
    ) -> BTreeMap<Option<BrokerId>, Vec<(i32, Q)>> {
        let (view, mut by_leader) = (self.cluster.view(), BTreeMap::<_, Vec<_>>::new());
        for (&index, question) in asked {
            let leader = topic.partition(index).and_then(|id| view.leader(id)).map(|leader| leader.broker.id);
            by_leader.entry(leader).or_default().push((index, question.clone()));
        }
        by_leader
    }

    async fn ask_one<R: Request, A>(
        &self,
        leader: Option<BrokerId>,
        indexes: Vec<i32>,
        terms: &Terms,
        request: R,
        read: fn(R::Response) -> Answers<A>,
    ) -> Answers<A> {
        let (mut given, otherwise) = match self.call(leader, terms, request).await {
            Ok(response) => (read(response), refusal(ResponseError::NotLeaderOrFollower)),
            Err(refusal) => (Answers::new(), refusal),
        };
        indexes
            .into_iter()
            .map(|index| (index, given.remove(&index).unwrap_or_else(|| Err(otherwise.clone()))))
            .collect()
    }

    async fn call<R: Request>(
        &self,
        leader: Option<BrokerId>,
        terms: &Terms,
        request: R,
    ) -> Result<R::Response, Refusal> {
        let leader = leader.ok_or_else(|| refusal(ResponseError::LeaderNotAvailable))?;
        let reason = match timeout(terms.timeout, self.peers.call(leader, terms.versions.clone(), &request)).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => error.to_string(),
            Err(_elapsed) => format!("it took over {:?}", terms.timeout),
        };
        let message = format!("its leader, broker {}, gave no answer: {reason}", leader.0);
        Err(Refusal::new(ResponseError::NetworkException, message))
    }
}

impl Terms {
    fn reading(versions: RangeInclusive<i16>) -> Self {
        Self { versions, timeout: READ_TIMEOUT, repeatable: true }
    }

    fn asks_again(&self, refusal: &Refusal) -> bool {
        match refusal.error {
            ResponseError::LeaderNotAvailable | ResponseError::NotLeaderOrFollower => true,
            ResponseError::NetworkException => self.repeatable,
            _ => false,
        }
    }
}

fn name_of(topic: &Topic) -> TopicName {
    TopicName(topic.name.to_string().into())
}

fn check(error_code: i16) -> Result<(), Refusal> {
    ResponseError::try_from_code(error_code).map_or(Ok(()), |error| Err(refusal(error)))
}

/// Most responses have no room for a reason.
fn refusal(error: ResponseError) -> Refusal {
    let reason = match error {
        ResponseError::LeaderNotAvailable => "it has no leader",
        ResponseError::NotLeaderOrFollower => "its leader does not have it open",
        ResponseError::KafkaStorageError => "its leader cannot read it from the bookies",
        ResponseError::RequestTimedOut => "its bookies did not answer in time",
        ResponseError::OffsetOutOfRange => "it has no such offset",
        ResponseError::UnknownTopicOrPartition | ResponseError::UnknownTopicId => "its topic has been deleted",
        _ => return Refusal::new(error, format!("its leader answered {error}")),
    };
    Refusal::new(error, reason)
}
