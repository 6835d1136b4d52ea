//! What a client and a bookie say to each other.
//!
//! After the [handshake](greet), a frame holds any number of messages, so that the entries of many ledgers share one
//! write. A bookie acts on a connection's requests in order, and may answer in any order. Nothing here assumes that a
//! message arrives, or arrives once: every request may be repeated.

mod codec;
mod handshake;

pub use codec::DecodeError;
pub use handshake::{HandshakeError, VERSIONS, greet, welcome};

use serde::{Deserialize, Serialize};

use crate::entry::{Entry, MAX_PAYLOAD_BYTES};
use crate::ids::{EntryId, LedgerId, Position, Stamp};

/// A sender ends a frame after the message that takes it past this size.
pub const FRAME_TARGET_BYTES: usize = 1 << 20;
/// The most that one read may ask for, and one fill may carry, besides the entry that takes it past this.
pub const MAX_READ_BYTES: usize = 8 << 20;
pub const MAX_FRAME_BYTES: usize = FRAME_TARGET_BYTES + MAX_READ_BYTES + MAX_PAYLOAD_BYTES + 4096;
pub const MAX_LISTED: usize = 16_384;

/// Pairs an answer with its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// A writer's entry. The bookie takes it only if it extends the gapless prefix, and answers [`Response::Synced`]
    /// once it is on disk. One that the bookie already has, or that would leave a gap, is dropped unanswered: the
    /// writer finds out by [`Call::Probe`]. Entry 0 creates a ledger whose id is above the bookie's horizon; an
    /// unknown ledger at or below the horizon is as good as fenced.
    Add(Entry, Need),
    Call(CallId, Call),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    /// Answered by [`Answer::Health`] with no wait for the disks. But a bookie whose journals are backed up stops
    /// reading the connections that add to them, so to a busy writer a hung disk looks like silence.
    Ping,
    /// Answered by [`Answer::Holding`] once every entry of the ledger accepted so far is synced. It changes nothing.
    /// An unknown ledger holds no entries, and is fenced if its id is at or below the horizon.
    Probe(LedgerId),
    /// Refuses the ledger's writer for ever. Answered by [`Answer::Holding`] once the fence is synced, counting every
    /// entry accepted before it. An unknown ledger above the horizon is created, empty and fenced.
    Fence(LedgerId),
    /// Answered by [`Answer::Entries`].
    Read(Read),
    /// Recovery's copy of consecutive entries of one ledger, which it also fences. On a spare they need not join the
    /// prefix. Answered by [`Answer::Holding`] once all are synced. A ledger unknown to the bookie is created only
    /// above the horizon: otherwise the answer is [`Refusal::Missing`], until the bookie has seen itself in the record.
    /// It may use the reserve.
    Fill(Vec<Entry>),
    /// Answered by [`Answer::Disks`], as last measured.
    Disks,
    /// Answered by [`Answer::Ledgers`]: at most [`MAX_LISTED`] of those whose ids are above this one.
    List(LedgerId),
    /// A ping from a client that has heard that the bookie is leaving, and asks it to wait no longer.
    Farewell,
}

/// How full a bookie may be, and still take an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Ordinary,
    /// It may use the reserve: without it, space could not be freed or a reader could not go on.
    Essential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    pub ledger: LedgerId,
    pub from: Seek,
    /// The ledger's end or commit point. Entries from here on are never looked at.
    pub until: EntryId,
    /// The answer ends with the entry that takes its encoded length to this, if not before. It has at least one.
    pub max_bytes: u32,
}

/// Finds an entry. A bookie with gaps, which cannot be sure that it has the first match, answers [`Refusal::Missing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seek {
    Entry(EntryId),
    /// The first entry that ends after this position.
    Position(Position),
    /// The first entry whose stamp is at least this.
    Stamp(Stamp),
    /// The first note from this entry on.
    Note(EntryId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// The ledger's entries below `entries` are on disk. One of these covers all that a journal's group held of it.
    Synced {
        ledger: LedgerId,
        entries: EntryId,
    },
    /// An add was turned away.
    Rejected {
        ledger: LedgerId,
        refusal: Refusal,
    },
    Answer(CallId, Result<Answer, Refusal>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Health(Health),
    Holding(Holding),
    /// Consecutive, synced, verified, and never none.
    Entries(Vec<Entry>),
    Disks(Vec<Disk>),
    /// In order of id, and empty only at the end.
    Ledgers(Vec<(LedgerId, Holding)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Health {
    pub room: Room,
    pub free_bytes: u64,
    /// It is about to stop, and serves on until its writers have said [`Call::Farewell`], or for a few seconds.
    pub leaving: bool,
}

/// Which entries a bookie takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    None,
    /// It is read-only, but for what is essential.
    Reserve,
    Plenty,
}

impl Room {
    pub fn admits(self, need: Need) -> bool {
        self == Self::Plenty || (self == Self::Reserve && need == Need::Essential)
    }
}

/// One of a bookie's directories, and the filesystem under it. It travels as JSON, so that fields can be added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    pub path: String,
    pub used_bytes: u64,
    pub total_bytes: u64,
    /// The bytes in use past which it is in the state of warning, and full.
    pub warning_bytes: u64,
    pub full_bytes: u64,
    pub state: DiskState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiskState {
    Fine,
    /// Above the warning threshold.
    Warning,
    /// It has passed the full threshold, and has not yet fallen below the warning.
    Full,
    /// A write or a sync has failed.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holding {
    /// The length of the gapless prefix that is on disk.
    pub entries: EntryId,
    pub fenced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the ledger is fenced")]
    Fenced,
    #[error("the bookie does not have it")]
    Missing,
    /// What was sent, or what is on disk, fails its checksum or cannot be read.
    #[error("the entry is damaged")]
    Damaged,
    #[error("the bookie cannot write")]
    Unwritable,
    #[error("the bookie is full")]
    Full,
}
