//! Reading a log file from front to back, trusting nothing in it.

use std::io;

use bytes::Bytes;
use daybook_ledger::EntryError;

use super::group::{GroupHeader, Record};
use super::{FORMAT, Salt};
use crate::disk::{BLOCK_BYTES, File, read_blocks};

const CHUNK_BYTES: u64 = 4 << 20;

/// Yields every group whose header is intact. It passes over blocks that hold none, so a group that does not start
/// where the one before it ended means that something between them is lost.
pub(crate) struct Scanner {
    file: Box<dyn File>,
    salt: Salt,
    length: u64,
    offset: u64,
    /// The bytes from `offset` on that have been read already.
    ahead: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ScanError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it has format {0}, and this release reads format {FORMAT}")]
    Format(u32),
}

pub(crate) struct Group {
    pub(crate) offset: u64,
    /// Where the next group belongs.
    pub(crate) end: u64,
    /// Up to the first that is not intact.
    pub(crate) records: Vec<Record>,
    /// No record is missing. Payloads may still be bad.
    pub(crate) whole: bool,
}

impl Group {
    pub(crate) fn bad_payloads(&self) -> impl Iterator<Item = EntryError> {
        self.records
            .iter()
            .filter_map(|record| if let Record::Entry(entry) = record { entry.verify().err() } else { None })
    }

    /// What the group says if it is the last of its file.
    pub(crate) fn ends_file(&self) -> Option<Salt> {
        if let [Record::End(salt)] = self.records[..] { Some(salt) } else { None }
    }
}

impl Scanner {
    pub(crate) fn new(file: Box<dyn File>, salt: Salt) -> io::Result<Self> {
        Ok(Self { length: file.length()?, file, salt, offset: 0, ahead: Bytes::new() })
    }

    pub(crate) fn length(&self) -> u64 {
        self.length
    }

    pub(crate) fn file(&self) -> &dyn File {
        &*self.file
    }

    pub(crate) fn next(&mut self) -> Result<Option<Group>, ScanError> {
        // The file may have been cut short since it was opened.
        while self.offset < self.length && !self.peek(BLOCK_BYTES)?.is_empty() {
            let header = GroupHeader::decode(self.peek(BLOCK_BYTES)?);
            match header.filter(|header| (header.salt, header.offset) == (self.salt, self.offset)) {
                Some(header) => return self.group(header).map(Some),
                None => self.skip(BLOCK_BYTES),
            }
        }
        Ok(None)
    }

    fn group(&mut self, header: GroupHeader) -> Result<Group, ScanError> {
        if header.format != FORMAT {
            return Err(ScanError::Format(header.format));
        }
        let length = GroupHeader::BYTES + header.length as usize;
        let bytes = self.peek(length)?;
        let mut rest = bytes.slice(GroupHeader::BYTES.min(bytes.len())..length.min(bytes.len()));
        let records: Vec<_> = std::iter::from_fn(|| Record::decode(&mut rest)).collect();
        let whole = records.iter().map(Record::encoded_length).sum::<usize>() == header.length as usize;
        self.skip(length.next_multiple_of(BLOCK_BYTES));
        Ok(Group { offset: header.offset, end: self.offset, records, whole })
    }

    /// At least `wanted` bytes from `offset` on, unless the file ends first.
    fn peek(&mut self, wanted: usize) -> io::Result<&Bytes> {
        let left = self.length - self.offset;
        if (self.ahead.len() as u64) < left.min(wanted as u64) {
            // A large group gets a read of its own, so that little of the next one is read twice.
            let large = wanted as u64 > CHUNK_BYTES / 4;
            let length = if large { (wanted.next_multiple_of(BLOCK_BYTES) + BLOCK_BYTES) as u64 } else { CHUNK_BYTES };
            self.ahead = read_blocks(&*self.file, self.offset..self.offset + length.min(left))?;
        }
        Ok(&self.ahead)
    }

    fn skip(&mut self, length: usize) {
        self.ahead = self.ahead.slice(length.min(self.ahead.len())..);
        self.offset += length as u64;
    }
}
