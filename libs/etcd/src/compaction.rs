//! Discarding old revisions, which etcd keeps until its database is full unless it is told otherwise.

use std::sync::Arc;
use std::time::Duration;

use daybook_metadata::{Error, KeyRange, Revision};

use crate::endpoints::needing_a_leader;
use crate::proto::kv_client::KvClient;
use crate::proto::{CompactRequest, RangeRequest};
use crate::store::{Client, Etcd, range};

/// Each round discards what was already history at the round before, so at least this much is always kept.
const INTERVAL: Duration = Duration::from_secs(5 * 60);
/// Every process compacts. Rounding down makes them ask for the same revisions, and only the first to ask causes work.
const STEP_REVISIONS: u64 = 1000;

impl Etcd {
    /// Discards the history before `keep`, as the store does by itself every few minutes, and returns true. If this
    /// etcd has keys outside the prefix, their owner may need that history: it then does nothing, and returns false.
    pub async fn compact(&self, keep: Revision) -> Result<bool, Error> {
        compact(&self.client, keep).await
    }
}

pub(crate) async fn run(client: Arc<Client>) {
    let (mut keep, mut warned) = (Revision::ABSENT, false);
    loop {
        let now = present_revision(&client).await.unwrap_or_default();
        tokio::time::sleep(INTERVAL).await;
        let rounded = Revision(now.0 - now.0 % STEP_REVISIONS);
        if rounded == keep || rounded == Revision::ABSENT {
            continue;
        }
        match compact(&client, rounded).await {
            Ok(true) => keep = rounded,
            Ok(false) if warned => {}
            Ok(false) => {
                warned = true;
                tracing::warn!(
                    "etcd has keys outside --metadata-prefix, so its history is left alone: \
                     see that it runs with --auto-compaction-retention"
                );
            }
            Err(error) => tracing::debug!(%error, "cannot compact etcd's history this time"),
        }
    }
}

async fn present_revision(client: &Client) -> Result<Revision, Error> {
    let request = RangeRequest { start: client.keyspace.key(""), ..Default::default() };
    Ok(Revision(client.call(|channel| range(channel, request.clone())).await?.header.unwrap_or_default().revision))
}

async fn compact(client: &Client, keep: Revision) -> Result<bool, Error> {
    let ours = KeyRange::prefix("");
    let (before, after) = ((vec![0], client.keyspace.key(ours.start)), (client.keyspace.key(ours.end), vec![0]));
    for (start, end) in [before, after] {
        let request = RangeRequest { start, end, limit: 1, revision: 0, keys_only: true };
        if !client.call(|channel| range(channel, request.clone())).await?.pairs.is_empty() {
            return Ok(false);
        }
    }
    let request = CompactRequest { keep: keep.0, waits: false };
    match client.call(|channel| async move { KvClient::new(channel).compact(needing_a_leader(request)).await }).await {
        // Someone else has got further.
        Ok(_) | Err(Error::Compacted) => Ok(true),
        Err(error) => Err(error),
    }
}
