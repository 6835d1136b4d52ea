//! OffsetCommit, TxnOffsetCommit, and the markers that end transactions.

use std::sync::Arc;

use daybook_wire::{Marker, MarkerEpoch, ResponseError};

use super::{Committed, GroupOffsets, Guard, OffsetValue};
use crate::config::Now;
use crate::coordinator::{Context, Coordinator, check_named};
use crate::ids::{Generation, GroupId, Identity, Producer, ProducerId};
use crate::membership::Committer;
use crate::outbox::{Held, TooLarge, WriteKind};
use crate::records::MAX_STRING_BYTES;

#[derive(Debug)]
pub struct CommitRequest {
    pub group: GroupId,
    pub sender: Identity,
    pub generation: Generation,
    pub committer: Committer,
    /// Takes the place of `offsets.retention.minutes`, and runs from the commit.
    pub retention_ms: Option<i64>,
    /// Only partitions that exist: the caller knows the topics.
    pub offsets: Vec<PartitionCommit>,
}

#[derive(Debug)]
pub struct PartitionCommit {
    pub topic: Arc<str>,
    pub partition: i32,
    pub committed: Committed,
}

/// The refusal of a whole commit, or an outcome for each of its offsets, in order.
pub type CommitResult = Result<Vec<Result<(), ResponseError>>, ResponseError>;

impl Coordinator {
    /// OffsetCommit. As in Kafka, a group whose name is empty may keep offsets, though nobody can join it.
    pub fn commit(&mut self, now: Now, commit: &CommitRequest) -> Held<CommitResult> {
        let outcomes = self.try_commit(now, commit, None);
        self.outbox.hold(outcomes)
    }

    /// The first half of TxnOffsetCommit.
    pub fn guard(&self, producer: Producer) -> Result<Guard, ResponseError> {
        self.producers.guard(producer)
    }

    /// The second half, once the producer's coordinator has agreed. The offsets are pending until its marker comes.
    pub fn commit_in_transaction(&mut self, now: Now, commit: &CommitRequest, guard: Guard) -> Held<CommitResult> {
        let outcomes = check_named(&commit.group).and_then(|()| {
            self.producers.check_guard(guard)?;
            let outcomes = self.try_commit(now, commit, Some(guard.producer))?;
            // The name may be long, so what the producer keeps shares the group's own copy of it.
            let (group, _) = self.groups.get_key_value(&commit.group).expect("a commit founds its group");
            for offset in accepted(commit, &outcomes) {
                self.producers.touch(guard.producer, group, &offset.topic, offset.partition);
            }
            Ok(outcomes)
        });
        self.outbox.hold(outcomes)
    }

    /// WriteTxnMarkers. A marker that comes twice finds nothing left to settle.
    pub fn end_transaction(&mut self, now: Now, marker: Marker, epoch: MarkerEpoch) -> Held<Result<(), ResponseError>> {
        let outcome = self.producers.check_marker(&marker, epoch).and_then(|()| self.check_room()).map(|()| {
            self.outbox.write_marker(marker);
            for (group, topic, partition) in self.producers.end(&marker, now.unix_ms) {
                self.with_group(now, &group, |group, _| {
                    group.offsets.settle(&topic, partition, ProducerId(marker.producer_id), marker.outcome);
                });
            }
        });
        self.outbox.hold(outcome)
    }

    fn try_commit(&mut self, now: Now, commit: &CommitRequest, transaction: Option<Producer>) -> CommitResult {
        if commit.group.as_str().len() > MAX_STRING_BYTES {
            return Err(ResponseError::InvalidGroupId);
        }
        if commit.generation.0 >= 0 && !self.groups.contains_key(&commit.group) {
            return Err(match commit.committer {
                Committer::Current => ResponseError::GroupIdNotFound,
                Committer::Old | Committer::Transaction => ResponseError::IllegalGeneration,
            });
        }
        self.check_room()?;
        self.with_group(now, &commit.group, |group, cx| {
            group.membership.accept_commit(cx, &commit.sender, commit.generation, commit.committer)?;
            group.offsets.commit(cx, commit, transaction)
        })
    }
}

impl GroupOffsets {
    /// Writes and applies the offsets of a commit whose sender has been accepted.
    fn commit(&mut self, cx: &mut Context, commit: &CommitRequest, transaction: Option<Producer>) -> CommitResult {
        let (limit, committed_at) = (cx.config.max_offset_metadata, cx.now.unix_ms);
        let check = |metadata: &str| {
            let fits = metadata.len() <= MAX_STRING_BYTES && metadata.encode_utf16().count() <= limit;
            if fits { Ok(()) } else { Err(ResponseError::OffsetMetadataTooLarge) }
        };
        let outcomes: Vec<_> = commit.offsets.iter().map(|offset| check(&offset.committed.metadata)).collect();
        let expires_at = commit.retention_ms.map(|retention| committed_at.saturating_add(retention));
        let value =
            |offset: &PartitionCommit| OffsetValue { committed: offset.committed.clone(), committed_at, expires_at };

        let records = accepted(commit, &outcomes).map(|it| value(it).encode(&commit.group, &it.topic, it.partition));
        let kind = transaction.map_or(WriteKind::Plain, WriteKind::Transactional);
        cx.outbox.write_as(kind, records).map_err(|TooLarge| ResponseError::InvalidCommitOffsetSize)?;
        self.founded = true;
        for offset in accepted(commit, &outcomes) {
            self.put(&offset.topic, offset.partition, value(offset), transaction.map(|producer| producer.id));
        }
        Ok(outcomes)
    }
}

fn accepted<'a>(
    commit: &'a CommitRequest,
    outcomes: &'a [Result<(), ResponseError>],
) -> impl Iterator<Item = &'a PartitionCommit> {
    commit.offsets.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_ok()).map(|(offset, _)| offset)
}
