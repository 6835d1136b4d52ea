//! Whether a bookie may be stopped for a while, as for an upgrade.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Tally;

/// Every bookie that is not retired, in order of id. Each answer supposes that no other bookie stops meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stops {
    pub bookies: Vec<Stop>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stop {
    pub id: String,
    /// The `HOST:PORT` that brokers are told to use.
    pub address: String,
    /// Whether `blocked_by` is empty.
    pub may_stop: bool,
    /// What needs a person comes first.
    pub blocked_by: Vec<Risk>,
    /// What a stop would cost, however long it were put off.
    pub warnings: Vec<Risk>,
}

/// It displays as a clause that names some partitions, and ends with the next step if there is one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Risk {
    pub reason: Hazard,
    #[serde(flatten)]
    pub tally: Tally,
    /// The addresses of the bookies that are away, full or stalled.
    pub bookies: Vec<String>,
}

/// What is the matter with a ledger that the bookie holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Hazard {
    /// It lacks a copy, because another bookie does not answer or is stopping.
    BookieAway,
    /// It lacks a copy, and the bookies that could take one are full. This blocks only if the minimum is at stake.
    NoRoom,
    /// It lacks a copy, and the bookie that is making one cannot go on. This blocks only if the minimum is at stake.
    Stalled,
    /// It is open on too few bookies, or one of them is behind. Its writer puts that right.
    Open,
    /// It lacks a copy, which is being made.
    Repairing,
    /// A warning: it wants no more copies than its minimum.
    NoSpareCopy,
    /// A warning: the pool has no more bookies than its minimum.
    TooFewBookies,
    /// A warning: no bookie has all of it.
    Unreadable,
    /// A client reads one of a later release as this.
    #[serde(other)]
    Other,
}

impl Stops {
    pub fn of(&self, id: &str) -> Option<&Stop> {
        self.bookies.iter().find(|stop| stop.id == id)
    }
}

impl Hazard {
    /// Whether it ends within moments, or once a copy is made, provided that brokers are running.
    pub fn passes_unaided(self) -> bool {
        matches!(self, Self::Open | Self::Repairing)
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (named, bookies) = (&self.tally, self.bookies.join(", "));
        match self.reason {
            Hazard::BookieAway => write!(
                f,
                "copies of {named} are missing while {bookies} is away. If it is gone for good, replace or retire it"
            ),
            Hazard::NoRoom => {
                write!(f, "copies of {named} are missing while {bookies} is full. Add space, or delete some records")
            }
            Hazard::Stalled => write!(f, "{bookies} cannot finish copying {named}. Its log says why"),
            Hazard::Open => {
                write!(f, "writes to {named} are not yet back on all copies. If this lasts, check the brokers")
            }
            Hazard::Repairing => write!(f, "copies of {named} are still being made"),
            Hazard::NoSpareCopy => write!(
                f,
                "a stop takes {named} below the minimum copies. Raise the replication factor above min.insync.replicas"
            ),
            Hazard::TooFewBookies => write!(f, "a stop takes {named} below the minimum copies. Add a bookie"),
            Hazard::Unreadable => {
                write!(f, "no bookie has all of {named}. `daybook cluster force-close` gives up on what is lost")
            }
            Hazard::Other => write!(f, "{named} would be at risk, for a reason that this release does not know"),
        }
    }
}
