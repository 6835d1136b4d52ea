//! An episode's choices. They take `&self`, so that they can be made in the middle of a request.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use fastrand::Rng;

/// One field in this many is given an odd value, which leaves most requests right.
const ODD_ONE_IN: u32 = 12;

pub(crate) struct Dice(RefCell<Rng>);

impl Dice {
    pub(crate) fn new(seed: u64, episode: u64) -> Self {
        Self(Rng::with_seed(Rng::with_seed(seed).u64(..) ^ episode).fork().into())
    }

    pub(crate) fn within(&self, range: RangeInclusive<i64>) -> i64 {
        self.0.borrow_mut().i64(range)
    }

    pub(crate) fn one_in(&self, times: u32) -> bool {
        self.0.borrow_mut().u32(..times) == 0
    }

    pub(crate) fn flip(&self) -> bool {
        self.one_in(2)
    }

    pub(crate) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.0.borrow_mut().usize(..choices.len())].clone()
    }

    pub(crate) fn usually<T: Clone>(&self, usual: T, odd: &[T]) -> T {
        if self.one_in(ODD_ONE_IN) { self.pick(odd) } else { usual }
    }

    /// From one to `most` things, which may repeat.
    pub(crate) fn several<T>(&self, most: i64, mut make: impl FnMut() -> T) -> Vec<T> {
        (0..self.within(1..=most)).map(|_| make()).collect()
    }

    /// From one to `most` different things.
    pub(crate) fn distinct<T: PartialEq>(&self, most: i64, make: impl FnMut() -> T) -> Vec<T> {
        let mut kept = Vec::new();
        for thing in self.several(most, make) {
            if !kept.contains(&thing) {
                kept.push(thing);
            }
        }
        kept
    }
}
