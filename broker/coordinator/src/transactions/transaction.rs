//! What is known of one transactional id, and how partitions come to be in its transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_wire::{Outcome, ResponseError};

use crate::ids::{Producer, ProducerId};

impl Producer {
    /// The last epoch that a producer is given.
    pub(super) const LAST_EPOCH: i16 = i16::MAX - 1;

    pub fn new(id: i64, epoch: i16) -> Self {
        Self { id: ProducerId(id), epoch }
    }

    pub(super) fn first(id: ProducerId) -> Self {
        Self { id, epoch: 0 }
    }

    pub(super) fn is_exhausted(self) -> bool {
        self.epoch >= Self::LAST_EPOCH
    }

    /// Whether the epoch is the one that only fences.
    pub(super) fn is_spent(self) -> bool {
        self.epoch > Self::LAST_EPOCH
    }

    pub(super) fn bumped(self) -> Self {
        Self { epoch: self.epoch.checked_add(1).expect("a spent epoch begins no transaction"), ..self }
    }
}

/// The version of transactions that a request belongs to (KIP-890).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// A producer keeps its epoch from one transaction to the next.
    First,
    /// The end of each transaction raises the epoch, so a late request cannot pass for part of the next.
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Empty,
    Ongoing,
    /// The outcome is decided, and its markers are being written.
    Prepare(Outcome),
    Complete(Outcome),
}

impl State {
    /// A record stores a state as its place here.
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::Ongoing,
        Self::Prepare(Outcome::Commit),
        Self::Prepare(Outcome::Abort),
        Self::Complete(Outcome::Commit),
        Self::Complete(Outcome::Abort),
    ];

    /// As Kafka's tools show it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Ongoing => "Ongoing",
            Self::Prepare(Outcome::Commit) => "PrepareCommit",
            Self::Prepare(Outcome::Abort) => "PrepareAbort",
            Self::Complete(Outcome::Commit) => "CompleteCommit",
            Self::Complete(Outcome::Abort) => "CompleteAbort",
        }
    }

    /// Whether it may be holding readers back.
    pub(super) fn is_open(self) -> bool {
        matches!(self, Self::Ongoing | Self::Prepare(_))
    }
}

/// Partitions by the name of their topic.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partitions(BTreeMap<Arc<str>, BTreeSet<i32>>);

impl Partitions {
    pub fn topics(&self) -> impl ExactSizeIterator<Item = (&str, &BTreeSet<i32>)> {
        self.0.iter().map(|(topic, indexes)| (&**topic, indexes))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i32)> {
        self.topics().flat_map(|(topic, indexes)| indexes.iter().map(move |&index| (topic, index)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, topic: &str, index: i32) -> bool {
        self.0.get(topic).is_some_and(|indexes| indexes.contains(&index))
    }

    pub fn insert(&mut self, topic: &str, index: i32) {
        match self.0.get_mut(topic) {
            Some(indexes) => _ = indexes.insert(index),
            None => _ = self.0.insert(topic.into(), BTreeSet::from([index])),
        }
    }

    pub fn remove(&mut self, topic: &str, index: i32) {
        if self.0.get_mut(topic).is_some_and(|indexes| indexes.remove(&index) && indexes.is_empty()) {
            self.0.remove(topic);
        }
    }
}

impl<'a> Extend<(&'a str, i32)> for Partitions {
    fn extend<I: IntoIterator<Item = (&'a str, i32)>>(&mut self, partitions: I) {
        for (topic, index) in partitions {
            self.insert(topic, index);
        }
    }
}

impl<'a> FromIterator<(&'a str, i32)> for Partitions {
    fn from_iter<I: IntoIterator<Item = (&'a str, i32)>>(partitions: I) -> Self {
        let mut all = Self::default();
        all.extend(partitions);
        all
    }
}

/// A transactional id's producer, and its latest transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub producer: Producer,
    pub state: State,
    /// While the state is `Prepare`, those that still need their marker.
    pub partitions: Partitions,
    pub timeout_ms: i32,
    /// In milliseconds since 1970, or -1 if the state is `Empty`.
    pub started_at: i64,
    pub(super) updated_at: i64,
    pub(super) version: Version,
    /// The epoch before the latest bump, unless a new producer made that. Whoever shows it has missed an answer.
    pub(super) last_epoch: Option<i16>,
    /// The producer id whose epochs ran out, until its successor has been used.
    pub(super) previous_id: Option<ProducerId>,
    /// The producer id that takes over once the markers are written.
    pub(super) next_id: Option<ProducerId>,
}

/// What a request comes to, if it is not refused.
pub(super) enum Verdict<T> {
    /// The id is to become this.
    Change(Transaction, T),
    Same(T),
    AwaitMarkers,
    NeedsProducerId,
}

pub(super) type Judged<T> = Result<Verdict<T>, ResponseError>;

impl Transaction {
    pub(super) fn is_preparing(&self) -> bool {
        matches!(self.state, State::Prepare(_))
    }

    pub(super) fn check_producer(&self, producer: Producer) -> Result<(), ResponseError> {
        if producer.id != self.producer.id {
            Err(ResponseError::InvalidProducerIdMapping)
        } else if producer.epoch != self.producer.epoch || producer.is_spent() {
            Err(ResponseError::ProducerFenced)
        } else {
            Ok(())
        }
    }

    pub(super) fn add(&self, unix_ms: i64, producer: Producer, added: &Partitions, version: Version) -> Judged<()> {
        // This comes first: the sender may already have the producer id that takes over after the markers.
        if self.is_preparing() {
            return Ok(Verdict::AwaitMarkers);
        }
        self.check_producer(producer)?;
        let ongoing = self.state == State::Ongoing;
        if ongoing && added.iter().all(|(topic, index)| self.partitions.contains(topic, index)) {
            return Ok(Verdict::Same(()));
        }
        let started_at = if ongoing { self.started_at } else { unix_ms };
        let mut next = Self { state: State::Ongoing, started_at, version, previous_id: None, ..self.clone() };
        next.partitions.extend(added.iter());
        Ok(Verdict::Change(next, ()))
    }

    /// Those of `wanted` that are in the transaction.
    pub(super) fn verify(&self, producer: Producer, wanted: &Partitions) -> Judged<Partitions> {
        self.check_producer(producer)?;
        if self.is_preparing() {
            return Ok(Verdict::AwaitMarkers);
        }
        Ok(Verdict::Same(wanted.iter().filter(|&(topic, index)| self.partitions.contains(topic, index)).collect()))
    }
}
