//! The store trait, as calls to etcd.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use daybook_metadata::{Error, KeyRange, LeaseId, Outcome, Page, Revision, Store, Txn, Watch, lease_seconds};
use futures_util::stream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::transport::Channel;

use crate::endpoints::{Endpoints, MAX_RESPONSE_BYTES, Repeat, needing_a_leader};
use crate::keyspace::Keyspace;
use crate::proto::kv_client::KvClient;
use crate::proto::lease_client::LeaseClient;
use crate::proto::{GrantRequest, LeaseRequest, RangeRequest, RangeResponse, TxnResponse};
use crate::{compaction, watch};

pub struct Etcd {
    pub(crate) client: Arc<Client>,
    _compaction: AbortOnDropHandle<()>,
}

/// What the store shares with its watches and its compaction task.
pub(crate) struct Client {
    pub endpoints: Endpoints,
    pub keyspace: Keyspace,
}

impl Etcd {
    pub(crate) fn new(client: Client) -> Self {
        let client = Arc::new(client);
        Self { _compaction: AbortOnDropHandle::new(tokio::spawn(compaction::run(client.clone()))), client }
    }
}

impl Client {
    /// Makes a call that does no harm if it is carried out twice.
    pub(crate) async fn call<T, F>(&self, send: impl Fn(Channel) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Status>>,
    {
        Ok(self.endpoints.call(Repeat::Harmless, send).await?.0)
    }
}

pub(crate) async fn range(channel: Channel, request: RangeRequest) -> Result<RangeResponse, Status> {
    let mut kv = KvClient::new(channel).max_decoding_message_size(MAX_RESPONSE_BYTES);
    Ok(kv.range(needing_a_leader(request)).await?.into_inner())
}

#[async_trait]
impl Store for Etcd {
    async fn range(&self, keys: &KeyRange, limit: usize, at: Option<Revision>) -> Result<Page, Error> {
        // To etcd, a revision of zero means now.
        if at == Some(Revision::ABSENT) {
            return Err(Error::Compacted);
        }
        let keyspace = &self.client.keyspace;
        let request = RangeRequest { revision: at.unwrap_or_default().0, ..keyspace.range(keys, limit) };
        let response = self.client.call(|channel| range(channel, request.clone())).await?;
        let revision = at.unwrap_or(Revision(response.header.unwrap_or_default().revision));
        Ok(keyspace.page(response, limit, revision))
    }

    async fn ranges(&self, ranges: &[KeyRange], limit: usize) -> Result<Vec<Page>, Error> {
        let keyspace = &self.client.keyspace;
        let send = |channel| async move {
            let mut kv = KvClient::new(channel).max_decoding_message_size(MAX_RESPONSE_BYTES);
            kv.txn(needing_a_leader(keyspace.ranges(ranges, limit))).await
        };
        let TxnResponse { header, replies, .. } = self.client.call(send).await?.into_inner();
        let revision = Revision(header.unwrap_or_default().revision);
        let reads = replies.into_iter().filter_map(|reply| reply.read);
        let pages: Vec<_> = reads.map(|read| keyspace.page(read, limit, revision)).collect();
        if pages.len() != ranges.len() {
            return Err(Error::Invalid(format!("{} reads got {} answers", ranges.len(), pages.len())));
        }
        Ok(pages)
    }

    async fn transact(&self, txn: &Txn) -> Result<Outcome, Error> {
        txn.validate()?;
        let send =
            |channel| async move { KvClient::new(channel).txn(needing_a_leader(self.client.keyspace.txn(txn))).await };
        let response = self.client.endpoints.call(Repeat::OnlyIfNotTaken, send).await?.0.into_inner();
        let revision = Revision(response.header.unwrap_or_default().revision);
        Ok(if response.applied { Outcome::Applied(revision) } else { Outcome::Refused })
    }

    fn watch(&self, prefix: &str, after: Revision) -> Box<dyn Watch> {
        watch::start(self.client.clone(), KeyRange::prefix(prefix), after)
    }

    async fn grant(&self, ttl: Duration) -> Result<LeaseId, Error> {
        // A lease whose grant was never heard of has no keys, and runs out.
        let request = GrantRequest { seconds: lease_seconds(ttl) };
        let send = |channel| async move { LeaseClient::new(channel).lease_grant(needing_a_leader(request)).await };
        Ok(LeaseId(self.client.call(send).await?.into_inner().lease))
    }

    async fn renew(&self, lease: LeaseId) -> Result<(), Error> {
        let send = |channel| async move {
            let requests = needing_a_leader(stream::iter([LeaseRequest { lease: lease.0 }]));
            let mut answers = LeaseClient::new(channel).lease_keep_alive(requests).await?.into_inner();
            answers.message().await?.ok_or_else(|| Status::unavailable("the stream ended without an answer"))
        };
        if self.client.call(send).await?.seconds > 0 { Ok(()) } else { Err(Error::LeaseExpired) }
    }

    async fn revoke(&self, lease: LeaseId) -> Result<(), Error> {
        let request = LeaseRequest { lease: lease.0 };
        let send = |channel| async move { LeaseClient::new(channel).lease_revoke(needing_a_leader(request)).await };
        match self.client.call(send).await {
            Ok(_) | Err(Error::LeaseExpired) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
