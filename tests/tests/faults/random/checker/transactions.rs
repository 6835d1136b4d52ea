//! Every stored record has exactly one result in each stage, and a transaction is seen whole or not at all.

use std::collections::{BTreeMap, BTreeSet};

use super::Violation;
use super::event::{Key, Offset, RecordId, Stage, TransactionId};

const STAGES: usize = 2;

#[derive(Default)]
pub(super) struct Transactions {
    /// Those whose commit was asked for. No other may ever be seen.
    proposed: BTreeMap<TransactionId, Transaction>,
    /// In each stage, how many results are known to be committed.
    committed_results: [usize; STAGES],
    results: BTreeSet<(Stage, RecordId)>,
    /// The last value of each key, in the reading of everything.
    latest: BTreeMap<Key, Option<Offset>>,
}

struct Transaction {
    stage: Stage,
    results: usize,
    /// Its last value for each key: the offset of the record behind it, inverted for a tombstone.
    values: Vec<(Key, Offset)>,
    /// Its producer was told so, or somebody has read from it.
    committed: bool,
    found: usize,
}

impl Transactions {
    pub(super) fn proposed(&mut self, id: TransactionId, stage: Stage, results: usize, values: Vec<(Key, Offset)>) {
        self.proposed.insert(id, Transaction { stage, results, values, committed: false, found: 0 });
    }

    /// Gives its stage.
    pub(super) fn committed(&mut self, id: TransactionId) -> Result<Stage, Violation> {
        let transaction = self.proposed.get_mut(&id).ok_or(Violation::AbortedRead(id))?;
        if !std::mem::replace(&mut transaction.committed, true) {
            self.committed_results[transaction.stage] += transaction.results;
        }
        Ok(transaction.stage)
    }

    pub(super) fn result(&mut self, id: TransactionId, record: RecordId) -> Result<(), Violation> {
        let stage = self.committed(id)?;
        self.proposed.entry(id).and_modify(|transaction| transaction.found += 1);
        if self.results.insert((stage, record)) { Ok(()) } else { Err(Violation::DoubledResult(stage, record)) }
    }

    pub(super) fn latest(&mut self, id: TransactionId, key: Key, value: Option<Offset>) -> Result<(), Violation> {
        self.latest.insert(key, value);
        self.committed(id).map(drop)
    }

    /// How many results have come through every stage.
    pub(super) fn finished(&self) -> usize {
        self.committed_results[STAGES - 1]
    }

    /// What is wrong once all that is stored has been told.
    pub(super) fn finish(&self, stored: impl Iterator<Item = RecordId>) -> Result<(), Violation> {
        let committed = || self.proposed.iter().filter(|(_, transaction)| transaction.committed);
        if let Some((&id, it)) = committed().find(|(_, it)| it.found != it.results) {
            return Err(Violation::Torn { id, written: it.results, found: it.found });
        }
        let mut wanted = stored.flat_map(|record| (0..STAGES).map(move |stage| (stage, record)));
        if let Some((stage, record)) = wanted.find(|result| !self.results.contains(result)) {
            return Err(Violation::LostResult(stage, record));
        }
        let mut values: Vec<_> = committed().flat_map(|(_, it)| it.values.iter().copied()).collect();
        values.sort_by_key(|&(_, value)| value.max(!value));
        for (key, value) in BTreeMap::from_iter(values) {
            let (expected, found) = ((value >= 0).then_some(value), self.latest.get(&key).copied().flatten());
            if found != expected {
                return Err(Violation::NotLatest { key, expected, found });
            }
        }
        Ok(())
    }
}
