//! How far groups are behind, in records and in time. Whatever shows lag takes it from here.
//!
//! Commits are with a group's coordinator and records with a partition's leader, so whoever has the commits asks
//! the leaders. Nothing happens until somebody wants to know, and what is not learnt by the deadline is unknown,
//! never zero.

mod call;
mod leader;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_cluster::{BrokerId, Cluster, PartitionId, Topic};
use daybook_coordinator::GroupId;
use daybook_wire::ResponseError;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::call::Question;
use self::call::{Answer, Waiting};
pub(crate) use self::leader::route;
use crate::clock::now_ms;
use crate::groups::Shard;
use crate::peers::Peers;

const QUESTIONS_PER_CALL: usize = 1000;

/// One group's lag in one topic.
pub(crate) struct TopicLag {
    pub(crate) topic: Arc<Topic>,
    /// Those in which the group has a commit, by index.
    pub(crate) partitions: BTreeMap<i32, Lag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lag {
    pub(crate) committed: i64,
    /// From there to the high watermark, as Kafka's tools count: with markers, and with what has been deleted.
    pub(crate) records: Option<i64>,
    /// That of the first record that is left at or after the commit, by its own timestamp. Zero if there is none.
    pub(crate) age: Option<Duration>,
}

pub(crate) struct Lags {
    cluster: Cluster,
    peers: Peers,
    random: Mutex<fastrand::Rng>,
}

impl Lags {
    pub(crate) fn new(cluster: Cluster, peers: Peers, random: fastrand::Rng) -> Self {
        Self { cluster, peers, random: Mutex::new(random) }
    }

    /// Every topic in which the group has a commit, in order of name, for [`Self::measure`] to fill in.
    pub(crate) fn commits(&self, coordinator: &Shard, group: &GroupId) -> Result<Vec<TopicLag>, ResponseError> {
        let commits = coordinator.commits(group)?;
        let (view, mut lags) = (self.cluster.view(), BTreeMap::new());
        for (partition, committed) in commits {
            let Some(topic) = view.topic_by_id(partition.topic) else { continue };
            let empty = || TopicLag { topic: topic.clone(), partitions: BTreeMap::new() };
            let lag = Lag { committed, records: None, age: None };
            lags.entry(&topic.name).or_insert_with(empty).partitions.insert(partition.index, lag);
        }
        Ok(lags.into_values().collect())
    }

    /// Groups that stand at the same offset cost one question between them.
    pub(crate) async fn measure(&self, mut lags: Vec<&mut TopicLag>, deadline: Instant) {
        let questions = lags.iter_mut().flat_map(|lag| lag.each()).map(|(question, _)| question).collect();
        let measured = self.look_up(questions, deadline).await;
        for (question, lag) in lags.into_iter().flat_map(TopicLag::each) {
            if let Some((_, found)) = measured.get(&question) {
                *lag = *found;
            }
        }
    }

    /// For each question that is answered in time, the offsets that its partition has, and the lag of a commit there.
    pub(crate) async fn look_up(
        &self,
        questions: BTreeSet<Question>,
        deadline: Instant,
    ) -> BTreeMap<Question, (Range<i64>, Lag)> {
        let calls = self.by_leader(questions);
        let calls = calls.iter().flat_map(|(&leader, all)| all.chunks(QUESTIONS_PER_CALL).map(move |it| (leader, it)));
        let answers = join_all(calls.map(|(leader, questions)| self.ask(leader, questions, deadline))).await;
        let now_ms = now_ms();
        let measured = |from, answer: Answer| (answer.start..answer.end, Lag::of(from, answer, now_ms));
        answers.into_iter().flatten().map(|(question, answer)| (question, measured(question.from, answer))).collect()
    }

    fn by_leader(&self, questions: BTreeSet<Question>) -> BTreeMap<BrokerId, Vec<Question>> {
        let (view, mut calls) = (self.cluster.view(), BTreeMap::<_, Vec<_>>::new());
        for question in questions {
            if let Some(leader) = view.leader(question.partition) {
                calls.entry(leader.broker.id).or_default().push(question);
            }
        }
        // A leader that runs out of time must not pass over the same ones every time.
        for questions in calls.values_mut() {
            let first = self.random.lock().unwrap().usize(..questions.len());
            questions.rotate_left(first);
        }
        calls
    }

    async fn ask(&self, leader: BrokerId, questions: &[Question], deadline: Instant) -> Vec<(Question, Answer)> {
        match timeout_at(deadline, self.peers.call(leader, call::VERSIONS, &call::request(questions))).await {
            Ok(Ok(response)) => {
                let answers = questions.iter().zip(call::answers(&response));
                answers.filter_map(|(&question, answer)| Some((question, answer?))).collect()
            }
            Ok(Err(_)) | Err(_) => Vec::new(),
        }
    }
}

impl TopicLag {
    fn each(&mut self) -> impl Iterator<Item = (Question, &mut Lag)> {
        let topic = self.topic.id;
        let question = move |index, from| Question { partition: PartitionId { topic, index }, from };
        self.partitions.iter_mut().map(move |(&index, lag)| (question(index, lag.committed), lag))
    }
}

impl Lag {
    /// A group may commit any offset, and a producer may give any time, so neither figure goes below zero.
    fn of(committed: i64, answer: Answer, now_ms: i64) -> Self {
        let age = match answer.waiting {
            Waiting::Nothing => Some(Duration::ZERO),
            Waiting::Since(timestamp) => Some(Duration::from_millis((now_ms - timestamp).try_into().unwrap_or(0))),
            Waiting::Unknown => None,
        };
        Self { committed, records: Some((answer.end - committed).max(0)), age }
    }
}
