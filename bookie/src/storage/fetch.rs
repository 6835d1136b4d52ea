//! From slots to verified entries, in few reads.

use std::io;

use bytes::{Bytes, BytesMut};
use daybook_ledger::{Entry, LedgerId};

use super::index::Slot;
use super::log_file::{Damaged, LogFile};
use crate::disk::{Caching, File, read_blocks};

const MAX_STRETCH_BYTES: u64 = 4 << 20;
/// Less than this is read through the page cache, since the same blocks hold what other ledgers' readers want next.
const MIN_DIRECT_BYTES: usize = 32 << 10;

pub(super) type Wanted = (LedgerId, Slot);

/// Where the entries are expected to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Whence {
    Disk,
    PageCache,
}

impl Whence {
    /// Reading over this much that is not wanted is cheaper than another read.
    fn max_gap_bytes(self) -> u64 {
        match self {
            Self::Disk => 32 << 10,
            Self::PageCache => 4 << 10,
        }
    }
}

/// Appends the entries to `out` in the order given, up to the first that is damaged.
pub(super) fn fetch(
    file: &LogFile,
    whence: Whence,
    mut wanted: &[Wanted],
    out: &mut Vec<Entry>,
) -> Result<(), Damaged> {
    let (cached, direct, gathered, scratch) = Default::default();
    let mut fetcher = Fetcher { file, whence, cached, direct, left_bytes: bytes_of(wanted), gathered, scratch };
    while !wanted.is_empty() {
        let stretch;
        (stretch, wanted) = wanted.split_at(stretch_length(wanted, whence));
        let pieces = fetcher.read(stretch).map_err(|error| file.report(error))?;
        for (&(ledger, slot), mut piece) in stretch.iter().zip(pieces) {
            let entry = Entry::take(&mut piece).map_err(|error| file.report(error))?;
            if (entry.header.ledger, entry.header.id) != (ledger, slot.id) {
                return Err(file.report(format_args!("entry {} of ledger {ledger} is not where it belongs", slot.id)));
            }
            entry.verify().map_err(|error| file.report(error))?;
            out.push(entry);
        }
    }
    Ok(())
}

/// How many from the front lie close enough together for one read.
fn stretch_length(wanted: &[Wanted], whence: Whence) -> usize {
    let start = wanted[0].1.offset;
    let joins = |[(_, before), (_, slot)]: &&[Wanted; 2]| {
        slot.offset.checked_sub(before.after()).is_some_and(|gap| gap <= whence.max_gap_bytes())
            && slot.after() - start <= MAX_STRETCH_BYTES
    };
    1 + wanted.array_windows().take_while(joins).count()
}

fn bytes_of(wanted: &[Wanted]) -> usize {
    wanted.iter().map(|(_, slot)| slot.length as usize).sum()
}

struct Fetcher<'a> {
    file: &'a LogFile,
    whence: Whence,
    cached: Option<Box<dyn File>>,
    direct: Option<Box<dyn File>>,
    /// Of the entries that are still to be read.
    left_bytes: usize,
    /// Scattered entries are gathered in one buffer. So they keep none of the bytes between them alive, and leave no
    /// trail of small allocations on each thread that reads.
    gathered: BytesMut,
    scratch: Vec<u8>,
}

impl Fetcher<'_> {
    /// The bytes of each slot, cut short if the file is.
    fn read(&mut self, stretch: &[Wanted]) -> io::Result<Vec<Bytes>> {
        let (start, end) = (stretch[0].1.offset, stretch[stretch.len() - 1].1.after());
        let (length, wanted_bytes) = ((end - start) as usize, bytes_of(stretch));
        let places = |read: usize| {
            let clamp = move |offset: u64| read.min((offset - start) as usize);
            stretch.iter().map(move |(_, slot)| clamp(slot.offset)..clamp(slot.after()))
        };
        let pieces = if self.whence == Whence::Disk && 2 * wanted_bytes >= length && wanted_bytes >= MIN_DIRECT_BYTES {
            let bytes = read_blocks(self.open(Caching::Direct)?, start..end)?;
            places(bytes.len()).map(|place| bytes.slice(place)).collect()
        } else {
            let mut scratch = std::mem::take(&mut self.scratch);
            // The allocator keeps pages for each size that a thread asks for, so it is asked for few.
            scratch.reserve(length.next_power_of_two().saturating_sub(scratch.len()));
            scratch.resize(scratch.len().max(length), 0);
            let read = self.open(Caching::Cached)?.read_at(&mut scratch[..length], start)?;
            if self.gathered.capacity() < self.left_bytes {
                self.gathered = BytesMut::with_capacity(self.left_bytes.next_power_of_two());
            }
            let keep = |place| {
                self.gathered.extend_from_slice(&scratch[place]);
                self.gathered.split().freeze()
            };
            let pieces = places(read).map(keep).collect();
            self.scratch = scratch;
            pieces
        };
        self.left_bytes -= wanted_bytes;
        Ok(pieces)
    }

    fn open(&mut self, caching: Caching) -> io::Result<&dyn File> {
        let handle = if caching == Caching::Direct { &mut self.direct } else { &mut self.cached };
        let file = handle.take().map_or_else(|| self.file.open(caching), Ok)?;
        Ok(&**handle.insert(file))
    }
}
