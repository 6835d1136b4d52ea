//! The file at the top of each directory that says whose it is.

use std::collections::BTreeSet;

use bytes::{Buf, BufMut};
use daybook_ledger::BookieId;
use daybook_metadata::ClusterId;

use crate::format::JournalId;
use crate::format::envelope::{self, Unreadable};

pub(crate) const FILE: &str = "identity";
const MAGIC: &[u8; 8] = b"DAYBOOKD";

/// Random, so that a directory is known whatever its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DirectoryId(pub(super) u64);

/// The kinds of directory that a bookie cannot do without. Indexes can be rebuilt, so theirs is not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Journal = 1,
    Ledger = 2,
}

pub(crate) type Parts = BTreeSet<(DirectoryId, Role)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub(crate) cluster: ClusterId,
    pub(crate) bookie: BookieId,
    pub(crate) directory: DirectoryId,
    /// The ids that this one has replaced, oldest first.
    pub(crate) former: Vec<BookieId>,
    /// Every directory that the bookie may have written to, so that any one of them reveals the loss of another.
    pub(crate) parts: Parts,
}

impl From<DirectoryId> for JournalId {
    fn from(directory: DirectoryId) -> Self {
        Self(directory.0)
    }
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Journal => "journal",
            Self::Ledger => "ledger",
        }
    }
}

impl Label {
    pub(super) fn encode(&self) -> Vec<u8> {
        envelope::wrap(MAGIC, |out| {
            out.put_u128_le(self.cluster.0);
            out.put_u64_le(self.bookie.0);
            out.put_u64_le(self.directory.0);
            out.put_u32_le(self.former.len() as u32);
            self.former.iter().for_each(|id| out.put_u64_le(id.0));
            for (directory, role) in &self.parts {
                out.put_u64_le(directory.0);
                out.put_u8(*role as u8);
            }
        })
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        let mut from = envelope::open(MAGIC, bytes)?;
        let mut label = Self {
            cluster: ClusterId(from.try_get_u128_le()?),
            bookie: BookieId(from.try_get_u64_le()?),
            directory: DirectoryId(from.try_get_u64_le()?),
            former: (0..from.try_get_u32_le()?)
                .map(|_| from.try_get_u64_le().map(BookieId))
                .collect::<Result<_, _>>()?,
            parts: Parts::new(),
        };
        while from.has_remaining() {
            let (directory, role) = (DirectoryId(from.try_get_u64_le()?), from.try_get_u8()?);
            let role = [Role::Journal, Role::Ledger].into_iter().find(|known| *known as u8 == role);
            label.parts.insert((directory, role.ok_or(Unreadable::Damaged)?));
        }
        Ok(label)
    }
}
