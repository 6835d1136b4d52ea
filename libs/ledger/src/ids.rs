//! Names and numbers that must not be mixed up.

use std::fmt;
use std::sync::Arc;

use daybook_metadata::Revision;
use serde::{Deserialize, Serialize};

/// A set of disks that has forgotten nothing. It is random, and shown as 16 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct BookieId(pub u64);

/// Ledger ids rise in the order in which their records were created, which is what gives a bookie's horizon its
/// meaning. An id is the creating transaction's revision, under a generation that outranks it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LedgerId(pub u64);

impl LedgerId {
    const REVISION_BITS: u32 = 48;

    /// The id of the ledger created at `revision`.
    pub fn at(generation: Generation, revision: Revision) -> Self {
        assert!(revision.0 >> Self::REVISION_BITS == 0, "revision {revision} does not fit in a ledger id");
        Self(u64::from(generation.0) << Self::REVISION_BITS | revision.0)
    }

    pub fn generation(self) -> Generation {
        Generation((self.0 >> Self::REVISION_BITS) as u16)
    }
}

/// Counts the restores of the metadata store, after each of which revisions may be used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Generation(pub u16);

/// An entry's place in its ledger, from zero. As a bound it is exclusive, so it is also a count of entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub u32);

impl EntryId {
    pub const FIRST: Self = Self(0);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn previous(self) -> Option<Self> {
        self.0.checked_sub(1).map(Self)
    }
}

/// A place in a log. For a partition, an offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(pub u64);

/// A second key by which entries can be found. For a partition, a timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stamp(pub i64);

impl Stamp {
    pub const NONE: Self = Self(i64::MIN);
}

/// Counts the owners that a log has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Epoch(pub u32);

/// Names a log in metadata keys. It is never used again once the log is destroyed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogId(Arc<str>);

impl LogId {
    /// # Panics
    /// If `id` has a slash, since one log's keys could then lie under another's prefix.
    pub fn new(id: &str) -> Self {
        assert!(!id.contains('/'), "the log id {id:?} has a slash");
        Self(id.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

macro_rules! display_as_inner {
    ($($id:ty),*) => {$(
        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}
display_as_inner!(LedgerId, Generation, EntryId, Position, Epoch, LogId);

impl fmt::Debug for LogId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for BookieId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for BookieId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<BookieId> for String {
    fn from(id: BookieId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for BookieId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}
