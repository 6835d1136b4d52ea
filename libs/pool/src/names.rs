//! Which partition a log is. Its owner writes that into its chain, so a bookie can tell with no broker running.

use std::collections::{BTreeMap, BTreeSet};

use daybook_admin::{Partition, Tally};
use daybook_ledger::LogId;
use daybook_ledger::chain::{self, Chain};
use daybook_metadata::{Error, Store, Value, list};
use futures_util::future::try_join_all;

/// For more logs than this, all chains are listed.
const MAX_LOOKUPS: usize = 128;

/// Of logs that still have a chain. The records of a deleted one linger until its holders have dropped it.
#[derive(Default)]
pub(crate) struct Names(BTreeMap<LogId, Option<Partition>>);

impl Names {
    pub(crate) async fn read(store: &dyn Store, logs: impl Iterator<Item = &LogId>) -> Result<Self, Error> {
        let keys: BTreeSet<_> = logs.map(chain::key).collect();
        let items = if keys.len() <= MAX_LOOKUPS {
            try_join_all(keys.iter().map(|key| store.get(key))).await?.into_iter().flatten().collect()
        } else {
            list(store, chain::PREFIX, None).await?.items
        };
        let mut names = BTreeMap::new();
        for item in items {
            let partition = partition_in(&Chain::decode(&item)?.value.name);
            names.extend(chain::log_of(&item.key).map(|log| (log, partition)));
        }
        Ok(Self(names))
    }

    pub(crate) fn exists(&self, log: &LogId) -> bool {
        self.0.contains_key(log)
    }

    pub(crate) fn of(&self, log: &LogId) -> Option<&Partition> {
        self.0.get(log)?.as_ref()
    }

    /// In order of name.
    pub(crate) fn partitions<'a>(&self, logs: impl IntoIterator<Item = &'a LogId>) -> Vec<Partition> {
        let mut partitions: Vec<_> = logs.into_iter().filter_map(|log| self.of(log)).cloned().collect();
        partitions.sort();
        partitions
    }

    pub(crate) fn tally(&self, tally: &daybook_ledger::audit::Tally) -> Tally {
        Tally { ledgers: tally.ledgers, partitions: tally.logs, examples: self.partitions(&examples(tally)) }
    }
}

/// The auditor gives a whole key for a record that belongs to no log.
pub(crate) fn examples(tally: &daybook_ledger::audit::Tally) -> Vec<LogId> {
    tally.examples.iter().filter(|log| !log.contains('/')).map(|log| LogId::new(log)).collect()
}

/// A broker starts a log's name with the word `TOPIC:PARTITION`.
fn partition_in(name: &str) -> Option<Partition> {
    let (topic, partition) = name.split(' ').next()?.split_once(':')?;
    Some(Partition { topic: topic.into(), partition: partition.parse().ok()? })
}
