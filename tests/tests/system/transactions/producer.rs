//! A transactional producer, request by request. It finds its coordinator anew each time, and retries as clients do.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;

use daybook_tests::{Client, Connection, eventually, now_ms, produce_request, topic_name};
use daybook_wire::messages::add_partitions_to_txn_request::{AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction};
use daybook_wire::messages::describe_transactions_response::TransactionState;
use daybook_wire::messages::txn_offset_commit_request::{TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic};
use daybook_wire::messages::*;
use daybook_wire::{BatchBuilder, Request, ResponseError};

use crate::groups::requests::{Group, outcome, text};

/// No test waits for a timeout that it has not set itself.
pub(super) const LONG_MS: i32 = 600_000;

/// The versions of the requests in one version of transactions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Protocol {
    pub(super) end: i16,
    produce: i16,
    offsets: i16,
}

pub(crate) const FIRST: Protocol = Protocol { end: 4, produce: 11, offsets: 4 };
pub(crate) const SECOND: Protocol = Protocol { end: 5, produce: 12, offsets: 5 };

#[derive(Clone)]
pub(crate) struct Producer {
    pub(super) bootstrap: SocketAddr,
    pub(super) name: TransactionalId,
    pub(super) id: ProducerId,
    pub(super) epoch: i16,
    protocol: Protocol,
    sequences: HashMap<(String, i32), i32>,
}

impl Producer {
    /// One that has yet to ask for its id.
    pub(super) fn new(bootstrap: SocketAddr, name: &str, protocol: Protocol) -> Self {
        let name = TransactionalId(text(name));
        Self { bootstrap, name, id: ProducerId(-1), epoch: -1, protocol, sequences: HashMap::new() }
    }

    #[track_caller]
    pub(crate) fn start(bootstrap: SocketAddr, name: &str, protocol: Protocol) -> Self {
        let mut producer = Self::new(bootstrap, name, protocol);
        producer.init(LONG_MS).unwrap();
        producer
    }

    /// The id of the broker that has loaded the transactional id, once one has, and a new connection to it.
    #[track_caller]
    pub(crate) fn coordinator(&self) -> (i32, Connection) {
        eventually("a coordinator", || -> Result<_, Box<dyn Error>> {
            let (id, mut connection) = self.find()?;
            _ = settled(connection.try_call(&self.describe_request(), 0)?.transaction_states[0].error_code)?;
            Ok((id, connection))
        })
    }

    #[track_caller]
    pub(super) fn init(&mut self, timeout_ms: i32) -> Result<(), ResponseError> {
        let response = self.ask(&self.init_request(timeout_ms), 5, |it| it.error_code)?;
        self.carry_on_as(response.producer_id, response.producer_epoch);
        Ok(())
    }

    #[track_caller]
    pub(super) fn add(&self, topic: &str, partitions: &[i32]) -> Result<(), ResponseError> {
        self.ask(&self.add_request(topic, partitions), 3, |it| added(it)[0]).map(drop)
    }

    #[track_caller]
    pub(crate) fn write(&mut self, topic: &str, partition: i32, value: &str) -> Result<(), ResponseError> {
        if self.protocol == FIRST {
            self.add(topic, &[partition])?;
        }
        self.write_without_adding(topic, partition, value)
    }

    #[track_caller]
    pub(super) fn write_without_adding(
        &mut self,
        topic: &str,
        partition: i32,
        value: &str,
    ) -> Result<(), ResponseError> {
        let sequence = self.sequences.entry((topic.into(), partition)).or_default();
        let batch = BatchBuilder::new().producer(self.id.0, self.epoch, *sequence).transactional();
        let batch = batch.record(now_ms(), None, Some(value.as_bytes())).build();
        let request = produce_request(topic, partition, &batch).with_transactional_id(Some(self.name.clone()));
        let (client, version) = (Client::new(vec![self.bootstrap]), self.protocol.produce);
        eventually("a write", || -> Result<_, Box<dyn Error>> {
            let response = client.leader(topic, partition).1.try_call(&request, version)?;
            settled(response.responses[0].partition_responses[0].error_code)
        })?;
        *sequence += 1;
        Ok(())
    }

    /// Adds to the transaction the group's offset in partition 0 of `t`.
    #[track_caller]
    pub(super) fn send_offset(&self, group: &Group, offset: i64) -> Result<(), ResponseError> {
        if self.protocol == FIRST {
            self.ask(&self.add_offsets_request(&group.id), 4, |it| it.error_code)?;
        }
        let request = self.offsets_request(group, &[(0, offset)]);
        eventually("an offset in the transaction", || -> Result<_, Box<dyn Error>> {
            settled(group.connect().try_call(&request, self.protocol.offsets)?.topics[0].partitions[0].error_code)
        })
    }

    #[track_caller]
    pub(crate) fn commit(&mut self) -> Result<(), ResponseError> {
        self.end(true, self.protocol.end)
    }

    #[track_caller]
    pub(crate) fn abort(&mut self) -> Result<(), ResponseError> {
        self.end(false, self.protocol.end)
    }

    #[track_caller]
    pub(super) fn describe(&self) -> Result<TransactionState, ResponseError> {
        let mut response = self.ask(&self.describe_request(), 0, |it| it.transaction_states[0].error_code)?;
        Ok(response.transaction_states.remove(0))
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, state: &str) {
        eventually(state, || match self.describe() {
            Ok(described) if described.transaction_state.as_str() == state => Ok(()),
            other => Err(other.map(|it| it.transaction_state)),
        });
    }

    /// At any version of EndTxn.
    #[track_caller]
    pub(crate) fn end(&mut self, commit: bool, version: i16) -> Result<(), ResponseError> {
        let response = self.ask(&self.end_request(commit), version, |it| it.error_code)?;
        if version >= SECOND.end {
            self.carry_on_as(response.producer_id, response.producer_epoch);
        }
        Ok(())
    }

    fn carry_on_as(&mut self, id: ProducerId, epoch: i16) {
        (self.id, self.epoch) = (id, epoch);
        self.sequences.clear();
    }

    fn find(&self) -> Result<(i32, Connection), Box<dyn Error>> {
        let request = FindCoordinatorRequest::default().with_key_type(1).with_key(self.name.0.clone());
        let found = Connection::open(self.bootstrap)?.try_call(&request, 3)?;
        outcome(found.error_code)?;
        Ok((found.node_id.0, Connection::open((found.host.as_str(), found.port as u16))?))
    }

    /// The coordinator's first answer that is not one to retry.
    #[track_caller]
    pub(crate) fn ask<R: Request>(
        &self,
        request: &R,
        version: i16,
        code: impl Fn(&R::Response) -> i16,
    ) -> Result<R::Response, ResponseError> {
        eventually(&format!("an answer to {:?}", R::API), || -> Result<_, Box<dyn Error>> {
            let response = self.find()?.1.try_call(request, version)?;
            Ok(settled(code(&response))?.map(|()| response))
        })
    }
}

/// The requests, as the producer would send them now.
impl Producer {
    pub(super) fn init_request(&self, timeout_ms: i32) -> InitProducerIdRequest {
        InitProducerIdRequest::default()
            .with_transactional_id(Some(self.name.clone()))
            .with_transaction_timeout_ms(timeout_ms)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
    }

    /// For versions up to 3.
    pub(super) fn add_request(&self, topic: &str, partitions: &[i32]) -> AddPartitionsToTxnRequest {
        AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.name.clone())
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(self.errand(topic, partitions).topics)
    }

    /// Its part of a broker's AddPartitionsToTxn.
    pub(super) fn errand(&self, topic: &str, partitions: &[i32]) -> AddPartitionsToTxnTransaction {
        let topic = AddPartitionsToTxnTopic::default().with_name(topic_name(topic)).with_partitions(partitions.into());
        AddPartitionsToTxnTransaction::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_topics(vec![topic])
    }

    pub(crate) fn add_offsets_request(&self, group: &GroupId) -> AddOffsetsToTxnRequest {
        AddOffsetsToTxnRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_group_id(group.clone())
    }

    /// For these partitions of `t`.
    pub(crate) fn offsets_request(&self, group: &Group, offsets: &[(i32, i64)]) -> TxnOffsetCommitRequest {
        let partition = |&(index, offset)| {
            TxnOffsetCommitRequestPartition::default().with_partition_index(index).with_committed_offset(offset)
        };
        let partitions = offsets.iter().map(partition).collect();
        let topic = TxnOffsetCommitRequestTopic::default().with_name(topic_name("t")).with_partitions(partitions);
        TxnOffsetCommitRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_group_id(group.id.clone())
            .with_topics(vec![topic])
    }

    pub(crate) fn end_request(&self, commit: bool) -> EndTxnRequest {
        EndTxnRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_committed(commit)
    }

    pub(super) fn describe_request(&self) -> DescribeTransactionsRequest {
        DescribeTransactionsRequest::default().with_transactional_ids(vec![self.name.clone()])
    }
}

/// The code for each partition, in order, whatever the version.
pub(super) fn added(response: &AddPartitionsToTxnResponse) -> Vec<i16> {
    let batched = response.results_by_transaction.iter().flat_map(|result| &result.topic_results);
    let topics = batched.chain(&response.results_by_topic_v3_and_below);
    topics.flat_map(|topic| &topic.results_by_partition).map(|it| it.partition_error_code).collect()
}

/// Sorts an error code into success, a final error and one to retry.
fn settled(code: i16) -> Result<Result<(), ResponseError>, Box<dyn Error>> {
    match outcome(code) {
        Err(error) if error.is_retriable() || error == ResponseError::ConcurrentTransactions => Err(error.into()),
        settled => Ok(settled),
    }
}
