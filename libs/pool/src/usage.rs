//! Which topics fill the pool.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use daybook_admin::{Error, TopicBytes, Usage};
use daybook_ledger::LogId;
use daybook_ledger::record::State;
use futures_util::{StreamExt, stream};

use crate::Pool;
use crate::names::Names;
use crate::records::Recorded;
use crate::terms::store_failed;

const MAX_TOPICS: usize = 10;
/// Each holds one entry in memory.
const CONCURRENT_READS: usize = 16;

impl Pool {
    pub async fn usage(&self) -> Result<Usage, Error> {
        self.in_turn(async {
            let logs = self.bytes_by_log().await?;
            let names = Names::read(&*self.store, logs.keys()).await.map_err(store_failed)?;
            let mut topics = BTreeMap::<_, u64>::new();
            for (partition, bytes) in logs.iter().filter_map(|(log, bytes)| Some((names.of(log)?, bytes))) {
                *topics.entry(partition.topic.clone()).or_default() += bytes;
            }
            let mut largest_topics: Vec<_> =
                topics.into_iter().map(|(topic, bytes)| TopicBytes { topic, bytes }).collect();
            largest_topics.sort_by_key(|topic| Reverse(topic.bytes));
            largest_topics.truncate(MAX_TOPICS);
            Ok(Usage { largest_topics })
        })
        .await
    }

    async fn bytes_by_log(&self) -> Result<BTreeMap<LogId, u64>, Error> {
        let (mut logs, mut open) = (BTreeMap::<_, u64>::new(), Vec::new());
        self.scan(|ledger| match ledger.record.state {
            State::Closed(extent) => {
                let copies = ledger.record.keepers().count();
                *logs.entry(ledger.log).or_default() += extent.size * copies as u64;
            }
            State::Open | State::Deleted => open.push(ledger),
        })
        .await?;
        let measured = open.into_iter().map(|ledger| async move { (self.bytes_of_open(&ledger).await, ledger.log) });
        for (bytes, log) in stream::iter(measured).buffer_unordered(CONCURRENT_READS).collect::<Vec<_>>().await {
            *logs.entry(log).or_default() += bytes.unwrap_or(0);
        }
        Ok(logs)
    }

    /// No record has the size of an open ledger, and on small disks those hold most of the bytes. Each entry has it.
    async fn bytes_of_open(&self, ledger: &Recorded) -> Option<u64> {
        let (member, entries) = self.lengths(ledger).await.into_iter().max_by_key(|&(_, entries)| entries)?;
        let last = self.client.read_entries(ledger.id, [(member, true)], entries.previous()?, entries, 0).await.ok()?;
        Some(last.first()?.header.size * ledger.record.ensemble.len() as u64)
    }
}
