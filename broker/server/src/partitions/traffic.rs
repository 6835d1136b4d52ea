//! What goes into and out of one topic on this broker. Its open partitions share the counts, so a request looks up nothing.

use std::ops::{Add, Sub};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use daybook_wire::Batch;

#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) produced: Flow,
    pub(crate) fetched: Flow,
    taken: Mutex<Amounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    pub produced_bytes: u64,
    pub produced_records: u64,
    pub fetched_bytes: u64,
    pub fetched_records: u64,
}

#[derive(Default)]
pub(crate) struct Flow {
    bytes: AtomicU64,
    records: AtomicU64,
}

impl Traffic {
    /// What has been counted since the last call, if anything.
    pub(super) fn take(&self) -> Option<Amounts> {
        let mut taken = self.taken.lock().unwrap();
        let now = Amounts {
            produced_bytes: self.produced.bytes(),
            produced_records: self.produced.records(),
            fetched_bytes: self.fetched.bytes(),
            fetched_records: self.fetched.records(),
        };
        (now != *taken).then(|| now.combine(std::mem::replace(&mut taken, now), u64::sub))
    }
}

impl Amounts {
    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            produced_bytes: by(self.produced_bytes, other.produced_bytes),
            produced_records: by(self.produced_records, other.produced_records),
            fetched_bytes: by(self.fetched_bytes, other.fetched_bytes),
            fetched_records: by(self.fetched_records, other.fetched_records),
        }
    }
}

impl Add for Amounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Flow {
    pub(crate) fn count(&self, batches: &[Batch]) {
        if !batches.is_empty() {
            let records = batches.iter().filter(|batch| !batch.is_control()).map(|batch| batch.record_count() as u64);
            self.records.fetch_add(records.sum(), Relaxed);
            self.bytes.fetch_add(batches.iter().map(|batch| batch.size() as u64).sum(), Relaxed);
        }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub(crate) fn records(&self) -> u64 {
        self.records.load(Relaxed)
    }
}
