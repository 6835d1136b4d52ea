//! Every record that a partition has ever committed, against which what is stored and what is fetched are judged.
//!
//! It says what may be missing, never what must be, so it holds at every step of a compaction.

use std::collections::{BTreeMap, BTreeSet};

use daybook_log::{Fetched, Partition, ReadError, ReadLimit};
use daybook_wire::{Batch, Outcome};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) value: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Model {
    end: i64,
    /// Each with its transaction's outcome, once there is one. A plain record counts as committed.
    rows: BTreeMap<i64, (Row, Option<Outcome>)>,
    /// The offsets of a transaction's records: by its producer while it is open, and then by its marker's offset.
    open: BTreeMap<i64, Vec<i64>>,
    markers: BTreeMap<i64, Vec<i64>>,
    /// The offsets of each key's committed records.
    keys: BTreeMap<Option<Vec<u8>>, BTreeSet<i64>>,
}

/// None for a marker.
pub(crate) fn rows(batch: &Batch) -> Vec<Row> {
    let records = batch.records().unwrap();
    let data = records.iter().map(Result::unwrap).filter(|_| !batch.is_control());
    let owned = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
    data.map(|it| Row { offset: it.offset, timestamp: it.timestamp, key: owned(it.key), value: owned(it.value) })
        .collect()
}

/// One fetch, and what Kafka's consumer of committed records would make of it.
pub(crate) async fn fetch_committed(
    partition: &Partition,
    from: i64,
    max_bytes: usize,
) -> Result<(Vec<Batch>, Vec<Row>), ReadError> {
    let Fetched { batches, mut aborts, .. } =
        partition.read_committed(from, ReadLimit { max_bytes, at_least_one: true }).await?;
    let (mut aborting, mut shown) = (BTreeSet::new(), Vec::new());
    for batch in &batches {
        aborting.extend(aborts.extract_if(.., |it| it.first_offset < batch.next_offset()).map(|it| it.producer_id));
        if batch.marker().unwrap().is_some_and(|marker| marker.outcome == Outcome::Abort) {
            aborting.remove(&batch.producer_id());
        } else if !(batch.is_transactional() && aborting.contains(&batch.producer_id())) {
            shown.extend(rows(batch));
        }
    }
    Ok((batches, shown))
}

impl Model {
    pub(crate) fn end(&self) -> i64 {
        self.end
    }

    pub(crate) fn last_stable(&self) -> i64 {
        self.open.values().map(|offsets| offsets[0]).min().unwrap_or(self.end)
    }

    /// `batch` has been given its offsets.
    pub(crate) fn push(&mut self, batch: &Batch) {
        assert_eq!(batch.base_offset(), self.end);
        self.end = batch.next_offset();
        if let Some(marker) = batch.marker().unwrap() {
            let offsets = self.open.remove(&marker.producer_id).unwrap_or_default();
            offsets.iter().for_each(|&offset| self.decide(offset, marker.outcome));
            self.markers.insert(batch.base_offset(), offsets);
        }
        for row @ Row { offset, .. } in rows(batch) {
            self.rows.insert(offset, (row, None));
            if batch.is_transactional() {
                self.open.entry(batch.producer_id()).or_default().push(offset);
            } else {
                self.decide(offset, Outcome::Commit);
            }
        }
    }

    fn decide(&mut self, offset: i64, outcome: Outcome) {
        let (row, decided) = self.rows.get_mut(&offset).expect("it was pushed");
        *decided = Some(outcome);
        if outcome == Outcome::Commit {
            self.keys.entry(row.key.clone()).or_default().insert(offset);
        }
    }

    /// The latest committed value of each key that is not deleted, in the order of the log.
    pub(crate) fn latest(&self) -> Vec<Row> {
        let last: BTreeSet<_> = self.keys.values().filter_map(BTreeSet::last).collect();
        last.into_iter().map(|offset| self.rows[offset].0.clone()).filter(|row| row.value.is_some()).collect()
    }

    /// `batches` are all that a compacted log holds from `start` on.
    pub(crate) fn check_stored(&self, start: i64, batches: &[Batch]) {
        assert!(batches.is_sorted_by(|one, next| one.next_offset() <= next.base_offset()), "batches overlap");
        let batches = || batches.iter().filter(|batch| batch.base_offset() < self.end);
        let stored: BTreeSet<_> = batches().flat_map(rows).map(|row| self.identify(&row)).collect();
        let last_stable = self.last_stable();
        for (offset, (row, outcome)) in self.rows.range(start..).filter(|(offset, _)| !stored.contains(offset)) {
            assert!(*offset < last_stable, "{row:?} is gone, and the log is stable only up to {last_stable}");
            if *outcome == Some(Outcome::Commit) && !self.is_superseded(row) {
                assert!(row.value.is_none(), "{row:?} is gone, and is its key's latest committed value");
                let older = self.keys[&row.key].range(..offset).find(|older| stored.contains(older));
                assert_eq!(older, None, "the tombstone {row:?} is gone, and a value that it deleted is back");
            }
        }
        let kept: BTreeSet<_> = batches().filter(|batch| batch.record_count() > 0).map(Batch::base_offset).collect();
        for (marker, offsets) in self.markers.range(start..).filter(|(marker, _)| !kept.contains(marker)) {
            assert!(
                !offsets.iter().any(|it| stored.contains(it)),
                "the marker at {marker} has gone before its records"
            );
        }
    }

    /// `shown` is what a consumer of committed records has made of the offsets `from` to `until`.
    pub(crate) fn check_consumed(&self, from: i64, until: i64, shown: &[Row], compacted: bool) {
        assert!(until <= self.last_stable(), "a fetch reaches {until}, past the stable {}", self.last_stable());
        let shown: BTreeSet<_> = shown.iter().map(|row| self.identify(row)).collect();
        for (offset, (row, outcome)) in self.rows.range(from..until) {
            if *outcome != Some(Outcome::Commit) {
                assert!(!shown.contains(offset), "{row:?} is shown, and its outcome is {outcome:?}");
            } else if !shown.contains(offset) {
                assert!(
                    compacted && (row.value.is_none() || self.is_superseded(row)),
                    "the committed {row:?} is missed"
                );
            }
        }
    }

    fn identify(&self, row: &Row) -> i64 {
        assert_eq!(
            Some(row),
            self.rows.get(&row.offset).map(|(written, _)| written),
            "a record is not as it was written"
        );
        row.offset
    }

    fn is_superseded(&self, row: &Row) -> bool {
        self.keys[&row.key].range(row.offset + 1..).next().is_some_and(|&later| later < self.last_stable())
    }
}
