//! A group's offset is one that was committed, and that no acknowledged commit has certainly replaced.
//!
//! Offsets need not rise, since commits overlap, and one that failed may still take effect.

use std::collections::BTreeMap;

use super::Violation;
use super::event::{ConsumerId, Offset, Partition};

/// A line's number in the history.
pub(super) type Moment = usize;

#[derive(Default)]
pub(super) struct Commits {
    attempts: BTreeMap<(Partition, Offset), Attempts>,
    committing: BTreeMap<ConsumerId, (Moment, Vec<(Partition, Offset)>)>,
    /// Of the acknowledged commits, the one that began last.
    newest: BTreeMap<Partition, Acknowledged>,
    /// `newest`, as it was when each consumer began to fetch.
    fetching: BTreeMap<ConsumerId, BTreeMap<Partition, Acknowledged>>,
}

/// To commit one offset.
#[derive(Default)]
struct Attempts {
    /// Those that may yet take effect.
    open: usize,
    /// The others had taken effect by this time.
    settled: Moment,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Acknowledged {
    began: Moment,
    offset: Offset,
}

impl Commits {
    pub(super) fn committing(&mut self, consumer: ConsumerId, offsets: Vec<(Partition, Offset)>, now: Moment) {
        offsets.iter().for_each(|&each| self.attempts.entry(each).or_default().open += 1);
        self.committing.insert(consumer, (now, offsets));
    }

    pub(super) fn committed(&mut self, consumer: ConsumerId, slowly: bool, now: Moment) {
        let (began, offsets) = self.committing.remove(&consumer).expect("a commit is announced first");
        for (partition, offset) in offsets {
            let this = Acknowledged { began, offset };
            self.newest.entry(partition).and_modify(|newest| *newest = this.max(*newest)).or_insert(this);
            if !slowly {
                let attempts = self.attempts.get_mut(&(partition, offset)).unwrap();
                *attempts = Attempts { open: attempts.open - 1, settled: now };
            }
        }
    }

    pub(super) fn fetching(&mut self, consumer: ConsumerId) {
        self.fetching.insert(consumer, self.newest.clone());
    }

    pub(super) fn fetched(&self, consumer: ConsumerId, partition: Partition, found: Offset) -> Result<(), Violation> {
        let attempts = self.attempts.get(&(partition, found));
        if attempts.is_none() && found >= 0 {
            return Err(Violation::PhantomCommit { partition, found });
        }
        match self.fetching[&consumer].get(&partition) {
            Some(newest) if attempts.is_none_or(|it| it.open == 0 && it.settled < newest.began) => {
                Err(Violation::LostCommit { partition, acknowledged: newest.offset, found })
            }
            _ => Ok(()),
        }
    }
}
