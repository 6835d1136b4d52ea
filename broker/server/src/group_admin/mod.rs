//! The groups of the whole cluster, for callers that do not speak Kafka's protocol.
//!
//! This broker asks the coordinators and the leaders as one of Kafka's tools would, so their rules hold. It asks as a
//! peer, which may do everything: rights are the caller's to check. Whoever does not answer in time is named.

mod calls;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{BrokerId, Cluster, OFFSETS_TOPIC, PartitionId, Topic};
use daybook_coordinator::partition_for;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use self::calls::{Call, Partitions};
use crate::lag::{Lags, Question};
use crate::peers::Peers;

/// For each round of questions. An answer takes at most three.
const ROUND_TIMEOUT: Duration = Duration::from_secs(2);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(10);
/// Few, since an answer has all that their members have told each other, and must fit in a frame.
const GROUPS_PER_CALL: usize = 32;
const MAX_CALLS: usize = 16;
const MAX_LISTS: usize = 2;

pub struct GroupAdmin {
    cluster: Cluster,
    peers: Peers,
    lags: Arc<Lags>,
    lists: Semaphore,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupError {
    Unknown,
    HasMembers,
    /// A change may have been made all the same.
    Unanswered(Silence),
}

/// Why coordinators have not answered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Silence {
    /// `None` if there is no broker to ask.
    pub broker: Option<BrokerId>,
    pub reason: String,
}

/// What there was to be had, and why there may be more.
pub struct Gathered<T> {
    pub found: BTreeMap<String, T>,
    pub silences: BTreeSet<Silence>,
}

pub struct Listed {
    pub name: String,
    pub coordinator: BrokerId,
    pub is_classic: bool,
    /// As Kafka's protocol names it.
    pub state: String,
}

pub struct Group {
    pub listed: Listed,
    pub protocol_type: String,
    pub assignor: Option<String>,
    pub members: Vec<Member>,
    /// In order, every partition of the topics in which it has a commit or an assignment.
    pub partitions: Vec<Progress>,
}

pub struct Member {
    pub id: String,
    pub instance: Option<String>,
    pub client_id: String,
    pub host: String,
    pub assignment: BTreeSet<(Arc<str>, i32)>,
}

/// A group's place in one partition. [`GroupAdmin::measure`] fills in what follows the commit.
pub struct Progress {
    pub topic: Arc<str>,
    pub id: PartitionId,
    pub committed: Option<i64>,
    /// From the start to the high watermark.
    pub offsets: Option<Range<i64>>,
    pub records: Option<i64>,
    pub age: Option<Duration>,
}

impl GroupAdmin {
    pub(crate) fn new(cluster: Cluster, peers: Peers, lags: Arc<Lags>) -> Self {
        Self { cluster, peers, lags, lists: Semaphore::new(MAX_LISTS) }
    }

    /// For whoever describes every group, which takes much memory, to hold until it has dropped them.
    pub async fn turn_to_list(&self) -> SemaphorePermit<'_> {
        self.lists.acquire().await.expect("the semaphore is never closed")
    }

    pub async fn list(&self) -> Gathered<Listed> {
        let mut gathered = Gathered { found: BTreeMap::new(), silences: BTreeSet::new() };
        let partitions = match self.offsets_topic().await {
            Ok(topic) => topic.iter().flat_map(|topic| topic.partition_ids()).collect(),
            Err(silence) => {
                gathered.silences.insert(silence);
                Vec::new()
            }
        };
        let brokers: BTreeSet<_> = partitions.into_iter().map(|partition| self.leader(partition)).collect();
        let deadline = Instant::now() + ROUND_TIMEOUT;
        let lists = brokers.into_iter().map(|broker| async move { self.call(broker?, deadline).list().await });
        for list in join_all(lists).await {
            match list {
                Ok(groups) => gathered.found.extend(groups.into_iter().map(|group| (group.name.clone(), group))),
                Err(silence) => _ = gathered.silences.insert(silence),
            }
        }
        gathered
    }

    /// A group that has gone since it was listed is left out. So is a partition with no commit and no owner.
    pub async fn describe_all(&self, mut groups: Vec<&Listed>) -> Gathered<Group> {
        groups.sort_by_key(|group| group.coordinator);
        let deadline = Instant::now() + ROUND_TIMEOUT;
        let batches = groups.chunk_by(|one, next| one.coordinator == next.coordinator);
        let calls = batches.flat_map(|groups| groups.chunks(GROUPS_PER_CALL)).map(|batch| {
            self.call(batch[0].coordinator, deadline)
                .describe(batch.iter().map(|it| &*it.name).collect(), Partitions::Used)
                .boxed()
        });
        let calls: Vec<_> = calls.collect();
        let answers: Vec<_> = stream::iter(calls).buffer_unordered(MAX_CALLS).collect().await;
        let mut gathered = Gathered { found: BTreeMap::new(), silences: BTreeSet::new() };
        for outcome in answers.into_iter().flat_map(|it| it.unwrap_or_else(|silence| vec![Err(silence.into())])) {
            match outcome {
                Ok(group) => _ = gathered.found.insert(group.listed.name.clone(), group),
                Err(GroupError::Unanswered(silence)) => _ = gathered.silences.insert(silence),
                Err(GroupError::Unknown | GroupError::HasMembers) => {}
            }
        }
        gathered
    }

    pub async fn describe(&self, name: &str) -> Result<Group, GroupError> {
        let call = self.call_about(name, ROUND_TIMEOUT).await?;
        call.describe(vec![name], Partitions::All).await?.pop().unwrap_or(Err(GroupError::Unknown))
    }

    /// What a leader does not say in time stays unknown.
    pub async fn measure(&self, partitions: Vec<&mut Progress>) {
        let questions = partitions.iter().map(|it| it.question()).collect();
        let measured = self.lags.look_up(questions, Instant::now() + ROUND_TIMEOUT).await;
        for progress in partitions {
            let Some((offsets, lag)) = measured.get(&progress.question()) else { continue };
            progress.offsets = Some(offsets.clone());
            if progress.committed.is_some() {
                (progress.records, progress.age) = (lag.records, lag.age);
            }
        }
    }

    /// Each offset comes after its topic and partition. The coordinator refuses them all if the group has members.
    pub async fn commit(&self, name: &str, offsets: &[(&str, i32, i64)]) -> Result<(), GroupError> {
        self.call_about(name, CHANGE_TIMEOUT).await?.commit(name, offsets).await
    }

    pub async fn delete(&self, name: &str) -> Result<(), GroupError> {
        self.call_about(name, CHANGE_TIMEOUT).await?.delete(name).await
    }

    async fn call_about(&self, name: &str, timeout: Duration) -> Result<Call<'_>, GroupError> {
        let topic = self.offsets_topic().await?.ok_or(GroupError::Unknown)?;
        let broker = self.leader(PartitionId { topic: topic.id, index: partition_for(name, topic.partitions) })?;
        Ok(self.call(broker, Instant::now() + timeout))
    }

    fn call(&self, broker: BrokerId, deadline: Instant) -> Call<'_> {
        Call { admin: self, broker, deadline }
    }

    /// `None` if there has never been a group, which only the metadata store can say.
    async fn offsets_topic(&self) -> Result<Option<Arc<Topic>>, Silence> {
        let is_fresh = self.cluster.refresh().await;
        match self.cluster.view().topic(OFFSETS_TOPIC) {
            None if !is_fresh => Err(Silence { broker: None, reason: "etcd does not answer".into() }),
            topic => Ok(topic.cloned()),
        }
    }

    fn leader(&self, partition: PartitionId) -> Result<BrokerId, Silence> {
        let leader = self.cluster.view().leader(partition).map(|leader| leader.broker.id);
        leader.ok_or_else(|| Silence { broker: None, reason: format!("a partition of {OFFSETS_TOPIC} has no leader") })
    }
}

impl Progress {
    /// No record waits past every offset, so without a commit the leader reads nothing.
    fn question(&self) -> Question {
        Question { partition: self.id, from: self.committed.unwrap_or(i64::MAX) }
    }
}

impl From<Silence> for GroupError {
    fn from(silence: Silence) -> Self {
        Self::Unanswered(silence)
    }
}
