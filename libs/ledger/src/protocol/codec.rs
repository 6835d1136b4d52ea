//! Messages as bytes: a tag, then little-endian fields.

use bytes::{Buf, BufMut, TryGetError};
use daybook_transport::{Frame, FrameBuilder};

use super::{Answer, Call, CallId, Health, Holding, Need, Read, Refusal, Request, Response, Room, Seek};
use crate::entry::{Entry, EntryError};
use crate::ids::{EntryId, LedgerId, Position, Stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("a message is cut short")]
    Truncated,
    #[error("{1} is no known kind of {0}")]
    UnknownTag(&'static str, u8),
    #[error("a list of entries is empty, or not consecutive in one ledger")]
    NotARun,
    #[error("a list of disks is not valid")]
    Disks,
    #[error(transparent)]
    Entry(#[from] EntryError),
}

impl From<TryGetError> for DecodeError {
    fn from(_: TryGetError) -> Self {
        Self::Truncated
    }
}

impl Request {
    pub fn encode(&self, out: &mut FrameBuilder) {
        match self {
            Self::Add(entry, need) => Self::encode_add(entry, *need, out),
            Self::Call(id, call) => {
                put_tagged(out, 1, id.0);
                call.encode(out);
            }
        }
    }

    /// For a writer, which keeps the entry.
    pub(crate) fn encode_add(entry: &Entry, need: Need, out: &mut FrameBuilder) {
        out.fields().put_u8(if need == Need::Ordinary { 0 } else { 2 });
        put_entry(out, entry);
    }

    /// Takes the next message of a frame. Payloads are not verified.
    pub fn decode(from: &mut Frame) -> Result<Self, DecodeError> {
        match from.try_get_u8()? {
            0 => Ok(Self::Add(Entry::take(from)?, Need::Ordinary)),
            1 => Ok(Self::Call(CallId(from.try_get_u64_le()?), Call::decode(from)?)),
            2 => Ok(Self::Add(Entry::take(from)?, Need::Essential)),
            tag => Err(DecodeError::UnknownTag("request", tag)),
        }
    }
}

impl Call {
    fn encode(&self, out: &mut FrameBuilder) {
        match self {
            Self::Ping => out.fields().put_u8(0),
            Self::Probe(ledger) => put_tagged(out, 1, ledger.0),
            Self::Fence(ledger) => put_tagged(out, 2, ledger.0),
            Self::Read(read) => {
                put_tagged(out, 3, read.ledger.0);
                match read.from {
                    Seek::Entry(id) => put_tagged(out, 0, id.0.into()),
                    Seek::Position(position) => put_tagged(out, 1, position.0),
                    Seek::Stamp(stamp) => put_tagged(out, 2, stamp.0.cast_unsigned()),
                    Seek::Note(id) => put_tagged(out, 3, id.0.into()),
                }
                out.fields().put_u32_le(read.until.0);
                out.fields().put_u32_le(read.max_bytes);
            }
            Self::Fill(entries) => put_run(out, 4, entries),
            Self::Disks => out.fields().put_u8(5),
            Self::List(after) => put_tagged(out, 6, after.0),
            Self::Farewell => out.fields().put_u8(7),
        }
    }

    fn decode(from: &mut Frame) -> Result<Self, DecodeError> {
        match from.try_get_u8()? {
            0 => Ok(Self::Ping),
            1 => Ok(Self::Probe(ledger_id(from)?)),
            2 => Ok(Self::Fence(ledger_id(from)?)),
            3 => Ok(Self::Read(Read {
                ledger: ledger_id(from)?,
                from: match (from.try_get_u8()?, from.try_get_u64_le()?) {
                    (0, id) => Seek::Entry(EntryId(id.try_into().unwrap_or(u32::MAX))),
                    (1, position) => Seek::Position(Position(position)),
                    (2, stamp) => Seek::Stamp(Stamp(stamp.cast_signed())),
                    (3, id) => Seek::Note(EntryId(id.try_into().unwrap_or(u32::MAX))),
                    (tag, _) => return Err(DecodeError::UnknownTag("seek", tag)),
                },
                until: entry_id(from)?,
                max_bytes: from.try_get_u32_le()?,
            })),
            4 => Ok(Self::Fill(run(from)?)),
            5 => Ok(Self::Disks),
            6 => Ok(Self::List(ledger_id(from)?)),
            7 => Ok(Self::Farewell),
            tag => Err(DecodeError::UnknownTag("call", tag)),
        }
    }
}

impl Response {
    pub fn encode(&self, out: &mut FrameBuilder) {
        match self {
            Self::Synced { ledger, entries } => {
                put_tagged(out, 0, ledger.0);
                out.fields().put_u32_le(entries.0);
            }
            Self::Rejected { ledger, refusal } => {
                put_tagged(out, 1, ledger.0);
                refusal.encode(out);
            }
            Self::Answer(id, Ok(answer)) => {
                put_tagged(out, 2, id.0);
                answer.encode(out);
            }
            Self::Answer(id, Err(refusal)) => {
                put_tagged(out, 3, id.0);
                refusal.encode(out);
            }
        }
    }

    /// Takes the next message of a frame. Payloads are not verified.
    pub fn decode(from: &mut Frame) -> Result<Self, DecodeError> {
        match from.try_get_u8()? {
            0 => Ok(Self::Synced { ledger: ledger_id(from)?, entries: entry_id(from)? }),
            1 => Ok(Self::Rejected { ledger: ledger_id(from)?, refusal: Refusal::decode(from)? }),
            2 => Ok(Self::Answer(CallId(from.try_get_u64_le()?), Ok(Answer::decode(from)?))),
            3 => Ok(Self::Answer(CallId(from.try_get_u64_le()?), Err(Refusal::decode(from)?))),
            tag => Err(DecodeError::UnknownTag("response", tag)),
        }
    }
}

impl Answer {
    fn encode(&self, out: &mut FrameBuilder) {
        match self {
            Self::Health(health) => {
                put_tagged(out, 0, health.free_bytes);
                out.fields().put_u8(health.room as u8);
                out.fields().put_u8(health.leaving.into());
            }
            Self::Holding(holding) => {
                out.fields().put_u8(1);
                holding.encode(out);
            }
            Self::Entries(entries) => put_run(out, 2, entries),
            Self::Disks(disks) => {
                let json = serde_json::to_vec(disks).expect("it has no maps");
                put_tagged(out, 3, json.len() as u64);
                out.fields().put_slice(&json);
            }
            Self::Ledgers(ledgers) => {
                put_tagged(out, 4, ledgers.len() as u64);
                for (ledger, holding) in ledgers {
                    out.fields().put_u64_le(ledger.0);
                    holding.encode(out);
                }
            }
        }
    }

    fn decode(from: &mut Frame) -> Result<Self, DecodeError> {
        match from.try_get_u8()? {
            0 => Ok(Self::Health(Health {
                free_bytes: from.try_get_u64_le()?,
                room: Room::decode(from)?,
                leaving: from.try_get_u8()? != 0,
            })),
            1 => Ok(Self::Holding(Holding::decode(from)?)),
            2 => Ok(Self::Entries(run(from)?)),
            3 => {
                let length = from.try_get_u64_le()?;
                if length > from.remaining() as u64 {
                    return Err(DecodeError::Truncated);
                }
                serde_json::from_slice(&from.copy_to_bytes(length as usize))
                    .map(Self::Disks)
                    .or(Err(DecodeError::Disks))
            }
            4 => {
                let ledgers = (0..from.try_get_u64_le()?).map(|_| Ok((ledger_id(from)?, Holding::decode(from)?)));
                ledgers.collect::<Result<_, _>>().map(Self::Ledgers)
            }
            tag => Err(DecodeError::UnknownTag("answer", tag)),
        }
    }
}

impl Holding {
    fn encode(self, out: &mut FrameBuilder) {
        out.fields().put_u32_le(self.entries.0);
        out.fields().put_u8(self.fenced.into());
    }

    fn decode(from: &mut Frame) -> Result<Self, DecodeError> {
        Ok(Self { entries: entry_id(from)?, fenced: from.try_get_u8()? != 0 })
    }
}

impl Room {
    fn decode(from: &mut Frame) -> Result<Self, DecodeError> {
        let tag = from.try_get_u8()?;
        let known = [Self::None, Self::Reserve, Self::Plenty].into_iter().find(|&room| room as u8 == tag);
        known.ok_or(DecodeError::UnknownTag("room", tag))
    }
}

impl Refusal {
    fn encode(self, out: &mut FrameBuilder) {
        out.fields().put_u8(match self {
            Self::Fenced => 0,
            Self::Missing => 1,
            Self::Damaged => 2,
            Self::Unwritable => 3,
            Self::Full => 4,
        });
    }

    fn decode(from: &mut Frame) -> Result<Self, DecodeError> {
        match from.try_get_u8()? {
            0 => Ok(Self::Fenced),
            1 => Ok(Self::Missing),
            2 => Ok(Self::Damaged),
            3 => Ok(Self::Unwritable),
            4 => Ok(Self::Full),
            tag => Err(DecodeError::UnknownTag("refusal", tag)),
        }
    }
}

fn put_tagged(out: &mut FrameBuilder, tag: u8, field: u64) {
    out.fields().put_u8(tag);
    out.fields().put_u64_le(field);
}

fn put_entry(out: &mut FrameBuilder, entry: &Entry) {
    out.fields().put_slice(&entry.header.encode());
    entry.payload.0.iter().for_each(|piece| out.payload(piece));
}

fn put_run(out: &mut FrameBuilder, tag: u8, entries: &[Entry]) {
    put_tagged(out, tag, entries.len() as u64);
    entries.iter().for_each(|entry| put_entry(out, entry));
}

fn run(from: &mut Frame) -> Result<Vec<Entry>, DecodeError> {
    // The list grows as entries are found, so a false count reserves nothing.
    let entries = (0..from.try_get_u64_le()?).map(|_| Entry::take(from)).collect::<Result<Vec<_>, _>>()?;
    let follows = |[a, b]: &[Entry; 2]| (a.header.ledger, a.header.id.next()) == (b.header.ledger, b.header.id);
    if entries.is_empty() || !entries.array_windows().all(follows) {
        return Err(DecodeError::NotARun);
    }
    Ok(entries)
}

fn ledger_id(from: &mut Frame) -> Result<LedgerId, TryGetError> {
    from.try_get_u64_le().map(LedgerId)
}

fn entry_id(from: &mut Frame) -> Result<EntryId, TryGetError> {
    from.try_get_u32_le().map(EntryId)
}
