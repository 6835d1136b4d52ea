//! A group: what one write and one sync put on disk. It is a header, records, and zeros up to a block boundary, so the
//! next group never shares a block with it.

use bytes::{Buf, BufMut, Bytes};
use daybook_ledger::{Entry, LedgerId, checksum};

use super::{FORMAT, Salt};
use crate::disk::{AlignedBuffer, BLOCK_BYTES};

const MAGIC: [u8; 4] = *b"DBKG";
/// A tag, one number and a checksum.
const CONTROL_BYTES: usize = 13;
const ENTRY_TAG: u8 = 1;
/// A buffer that an unusually large group has stretched past this is not kept.
const KEPT_BUFFER_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    /// Creates its ledger if need be, as does a fence.
    Entry(Entry),
    Create(LedgerId),
    Fence(LedgerId),
    Delete(LedgerId),
    Horizon(LedgerId),
    /// Alone in a file's last group. A journal goes on in the file with this salt; a rewritten file gives its own.
    End(Salt),
}

impl Record {
    /// From a record's first byte to the entry in it.
    pub(crate) const ENTRY_OFFSET: u64 = 1;

    pub(crate) fn encoded_length(&self) -> usize {
        match self {
            Self::Entry(entry) => Self::ENTRY_OFFSET as usize + entry.encoded_length(),
            _ => CONTROL_BYTES,
        }
    }

    fn encode(&self, out: &mut AlignedBuffer) {
        // No tag is zero, so a sector that never reached the disk holds no record.
        let (tag, number) = match self {
            Self::Entry(entry) => {
                out.extend(&[ENTRY_TAG]);
                out.extend(&entry.header.encode());
                return entry.payload.0.iter().for_each(|piece| out.extend(piece));
            }
            Self::Create(ledger) => (2, ledger.0),
            Self::Fence(ledger) => (3, ledger.0),
            Self::Delete(ledger) => (4, ledger.0),
            Self::Horizon(ledger) => (5, ledger.0),
            Self::End(salt) => (6, salt.0),
        };
        let start = out.len();
        out.extend(&[tag]);
        out.extend(&number.to_le_bytes());
        out.extend(&checksum(&out[start..]).to_le_bytes());
    }

    /// Takes the next record, if it is intact. An entry's payload is not checked.
    pub(super) fn decode(from: &mut Bytes) -> Option<Self> {
        if *from.first()? == ENTRY_TAG {
            from.advance(1);
            return Entry::take(from).ok().map(Self::Entry);
        }
        let expected = checksum(from.get(..CONTROL_BYTES)?.split_at(CONTROL_BYTES - 4).0);
        let (tag, number) = (from.get_u8(), from.get_u64_le());
        let record = match tag {
            2 => Self::Create(LedgerId(number)),
            3 => Self::Fence(LedgerId(number)),
            4 => Self::Delete(LedgerId(number)),
            5 => Self::Horizon(LedgerId(number)),
            6 => Self::End(Salt(number)),
            _ => return None,
        };
        (from.get_u32_le() == expected).then_some(record)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GroupHeader {
    pub(super) format: u32,
    pub(super) salt: Salt,
    /// Where the group starts. A journal writes a group only when all before it is synced, so this is also the mark
    /// that separates damage from a torn tail.
    pub(super) offset: u64,
    /// Of the records.
    pub(super) length: u32,
}

impl GroupHeader {
    pub(super) const BYTES: usize = 32;

    fn encode(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let (fields, sum) = bytes.split_at_mut(Self::BYTES - 4);
        let mut out = &mut *fields;
        out.put_slice(&MAGIC);
        out.put_u32_le(self.format);
        out.put_u64_le(self.salt.0);
        out.put_u64_le(self.offset);
        out.put_u32_le(self.length);
        sum.copy_from_slice(&checksum(fields).to_le_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (fields, mut sum) = bytes.get(..Self::BYTES)?.split_at(Self::BYTES - 4);
        let mut from = fields.strip_prefix(&MAGIC).filter(|_| checksum(fields) == sum.get_u32_le())?;
        Some(Self {
            format: from.get_u32_le(),
            salt: Salt(from.get_u64_le()),
            offset: from.get_u64_le(),
            length: from.get_u32_le(),
        })
    }
}

/// Lays out groups in a buffer that it uses again and again.
#[derive(Default)]
pub(crate) struct GroupBuffer(AlignedBuffer);

impl GroupBuffer {
    /// The group that starts at `offset` in the file with this salt. This is the one copy that a payload undergoes.
    pub(crate) fn encode<'a>(
        &mut self,
        salt: Salt,
        offset: u64,
        records: impl Iterator<Item = &'a Record> + Clone,
    ) -> &[u8] {
        let length: usize = records.clone().map(Record::encoded_length).sum();
        let padded = padded_length(length);
        if !(padded..=KEPT_BUFFER_BYTES).contains(&self.0.capacity()) {
            self.0 = AlignedBuffer::with_capacity(padded.next_power_of_two());
        }
        self.0.clear();
        let length = length.try_into().expect("a group is far smaller than 4 GiB");
        self.0.extend(&GroupHeader { format: FORMAT, salt, offset, length }.encode());
        records.for_each(|record| record.encode(&mut self.0));
        self.0.pad();
        &self.0
    }
}

/// What a group takes up whose records have this many bytes.
pub(crate) fn padded_length(record_bytes: usize) -> usize {
    (GroupHeader::BYTES + record_bytes).next_multiple_of(BLOCK_BYTES)
}

/// Pairs each record of the group that starts at `offset` with its own offset.
pub(crate) fn place<'a>(
    offset: u64,
    records: impl Iterator<Item = &'a Record>,
) -> impl Iterator<Item = (u64, &'a Record)> {
    records.scan(offset + GroupHeader::BYTES as u64, |next, record| {
        Some((std::mem::replace(next, *next + record.encoded_length() as u64), record))
    })
}
