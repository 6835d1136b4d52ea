//! The ways to share out partitions. Each is a function of its input alone.
//!
//! Every partition of a subscribed topic goes to exactly one of the members that subscribe to it.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use super::{Partitions, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    Uniform,
    Range,
}

pub(super) struct Problem<'a> {
    /// The topics of each distinct subscription. Some member has each.
    pub(super) subscriptions: Vec<Vec<Topic>>,
    pub(super) members: Vec<Candidate<'a>>,
}

pub(super) struct Candidate<'a> {
    /// An index into [`Problem::subscriptions`].
    pub(super) subscription: usize,
    /// Its last target. It may name partitions that are gone, or overlap another's if the log ended between the two.
    pub(super) previous: &'a Partitions,
}

impl Assignor {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Uniform, Self::Range].into_iter().find(|assignor| assignor.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    /// A target for each member, in order.
    pub(super) fn assign(self, problem: &Problem) -> Vec<Partitions> {
        match self {
            Self::Uniform => uniform::assign(problem),
            Self::Range => range::assign(problem),
        }
    }
}
