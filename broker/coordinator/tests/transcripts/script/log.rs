//! The script's log: what a loader is given, and what compaction may do to it.

use std::collections::{BTreeMap, BTreeSet};

use daybook_coordinator::{Loader, ProducerId, Record, Write, WriteKind};
use daybook_wire::Outcome;

use super::joined;

#[derive(Default)]
pub(super) struct Log(Vec<(WriteKind, Vec<Record>)>);

impl Log {
    /// Returns the line that a transcript shows for it.
    pub(super) fn append(&mut self, write: Write) -> String {
        let records = joined(write.records.iter().map(|record| {
            let kind = if record.key[1] == 2 { "group" } else { "offset" };
            if record.value.is_some() { kind.into() } else { format!("no-{kind}") }
        }));
        self.0.push((write.kind, write.records));
        match write.kind {
            WriteKind::Plain => format!("log: {records}"),
            WriteKind::Transactional(_) => format!("log: pending {records}"),
            WriteKind::Marker(marker) => format!("log: {:?} marker", marker.outcome),
        }
    }

    pub(super) fn load(&self, unix_ms: i64) -> Loader {
        let mut loader = Loader::default();
        for (kind, records) in &self.0 {
            let mut records = records.iter().map(|record| (&record.key[..], record.value.as_deref()));
            match kind {
                WriteKind::Plain => records.try_for_each(|(key, value)| loader.replay(key, value)).unwrap(),
                WriteKind::Transactional(producer) => {
                    records.try_for_each(|(key, value)| loader.replay_pending(*producer, key, value)).unwrap();
                }
                WriteKind::Marker(marker) => loader.replay_marker(marker, unix_ms),
            }
        }
        loader
    }

    /// Removes all that a cleaner ever may, before the first transaction that is still open and the last `spared` writes.
    pub(super) fn compact(&mut self, spared: usize) {
        let (mut outcomes, mut ending, mut stable) = (BTreeMap::new(), BTreeMap::new(), self.0.len());
        for (at, (kind, _)) in self.0.iter().enumerate().rev() {
            match kind {
                WriteKind::Plain => {}
                WriteKind::Marker(marker) => _ = ending.insert(ProducerId(marker.producer_id), marker.outcome),
                WriteKind::Transactional(producer) => match ending.get(&producer.id) {
                    Some(outcome) => _ = outcomes.insert(at, *outcome),
                    None => stable = at,
                },
            }
        }
        let (mut seen, stable) = (BTreeSet::new(), stable.min(self.0.len().saturating_sub(spared)));
        for (at, (_, records)) in self.0[..stable].iter_mut().enumerate().rev() {
            let aborted = outcomes.get(&at) == Some(&Outcome::Abort);
            records.reverse();
            records.retain(|record| !aborted && seen.insert(record.key.clone()) && record.value.is_some());
            records.reverse();
        }
        let (mut with_records, mut at) = (BTreeSet::new(), 0);
        self.0.retain(|(kind, records)| {
            at += 1;
            let needed = match kind {
                WriteKind::Marker(marker) => with_records.remove(&ProducerId(marker.producer_id)),
                WriteKind::Transactional(producer) if !records.is_empty() => {
                    with_records.insert(producer.id);
                    true
                }
                _ => !records.is_empty(),
            };
            needed || at > stable
        });
    }
}
