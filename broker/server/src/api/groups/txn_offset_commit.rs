//! TxnOffsetCommit: offsets that count only if their transaction commits.
//!
//! A transaction's first write to a partition of `__consumer_offsets` is checked with the transaction's coordinator, as
//! a Produce is. A write that it did not know of would never get its marker.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, OFFSETS_TOPIC};
use daybook_coordinator::{CommitRequest, CommitResult, Committer, Generation, Producer, ProducerId};
use daybook_wire::ResponseError;
use daybook_wire::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use daybook_wire::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};

use super::identity;
use super::known::Known;
use crate::api::Context;
use crate::groups::Groups;
use crate::transactions::{Check, Verifier};

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=5;
const RETRIES_LOADING_FROM: i16 = 2;
const ABORTABLE_FROM: i16 = 4;
const ADDS_PARTITION_FROM: i16 = 5;

#[derive(Clone)]
pub(super) struct Parts {
    pub(super) groups: Groups,
    pub(super) cluster: Cluster,
    pub(super) verifier: Verifier,
    /// `transaction.partition.verification.enable`.
    pub(super) verifies: bool,
}

pub(super) async fn handle(parts: Parts, context: Context, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse {
    let allowed = async {
        context.access.require(Operation::Write, Resource::transactional_id(&request.transactional_id)).await?;
        context.access.require(Operation::Read, Resource::group(&request.group_id)).await
    };
    let allowed = allowed.await;
    let sent = request.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|it| {
            let offset = (it.committed_offset, it.committed_leader_epoch, &it.committed_metadata);
            ((topic.name.as_str(), it.partition_index), offset)
        })
    });
    let (known, offsets) = Known::find_commits(&parts.cluster, &context.access, allowed, sent.collect()).await;
    let commit = CommitRequest {
        group: request.group_id.as_str().into(),
        sender: identity(&request.member_id, &request.group_instance_id),
        generation: Generation(request.generation_id),
        committer: Committer::Transaction,
        retention_ms: None,
        offsets,
    };
    let producer = Producer { id: ProducerId(request.producer_id.0), epoch: request.producer_epoch };
    let check = match context.version {
        ADDS_PARTITION_FROM.. => Some(Check::Add),
        _ => parts.verifies.then_some(Check::Verify),
    };
    let answer = write(&parts, &commit, (&request.transactional_id, producer), check).await;

    let mut codes = known.codes(answer.map_err(|error| for_version(error, context.version)));
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(it, code)| {
            TxnOffsetCommitResponsePartition::default().with_partition_index(it.partition_index).with_error_code(code)
        });
        TxnOffsetCommitResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
    });
    TxnOffsetCommitResponse::default().with_topics(topics.collect())
}

async fn write(
    parts: &Parts,
    commit: &CommitRequest,
    (transactional_id, producer): (&str, Producer),
    check: Option<Check>,
) -> CommitResult {
    if commit.offsets.is_empty() {
        return Ok(Vec::new());
    }
    if commit.group.as_str().is_empty() {
        return Err(ResponseError::InvalidGroupId);
    }
    let index = parts.groups.index(&commit.group)?;
    let shard = parts.groups.shard(&commit.group).await?;
    let attempt = || async {
        let guard = shard.guard(producer)?;
        if let Some(check) = check.filter(|_| !guard.is_open()) {
            let (producer, partitions) = ((producer.id.0, producer.epoch), [(OFFSETS_TOPIC, index)]);
            let outcomes = parts.verifier.check(check, transactional_id, producer, &partitions).await;
            outcomes.into_iter().collect::<Result<(), _>>()?;
        }
        shard.commit_in_transaction(commit, guard).await
    };
    match attempt().await {
        // Adding waits for the markers of the transaction before, so one of those may be what landed meanwhile. The
        // marker of this transaction would have raised the epoch.
        Err(ResponseError::InvalidTxnState) if check == Some(Check::Add) => attempt().await,
        answer => answer,
    }
}

/// An error that clients of this version expect.
fn for_version(error: ResponseError, version: i16) -> ResponseError {
    match error {
        ResponseError::TransactionAbortable if version < ABORTABLE_FROM => ResponseError::InvalidTxnState,
        ResponseError::NetworkException | ResponseError::CoordinatorLoadInProgress => match version {
            RETRIES_LOADING_FROM.. => ResponseError::CoordinatorLoadInProgress,
            _ => ResponseError::CoordinatorNotAvailable,
        },
        ResponseError::UnknownTopicOrPartition => ResponseError::CoordinatorNotAvailable,
        error => error,
    }
}
