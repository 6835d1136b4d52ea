//! The index of a sealed file, on disk.
//!
//! It is one array of 32-byte cells: a header, a row for each ledger in order, and the slots of each ledger in order.
//! The array is cut into pages, each of which ends with the file's salt, its own number and a checksum. So any page
//! can be read and trusted alone, and a look-up is two binary searches through a cache.

use std::io;
use std::sync::{Arc, Mutex};

use bytes::{Buf, BufMut, Bytes};
use daybook_ledger::{EntryId, Header, LedgerId, MAX_PAYLOAD_BYTES, Position, Stamp, checksum};
use quick_cache::unsync::Cache;

use super::crowd::Portion;
use super::index::{self, Lookup, MemoryIndex, Query, Slot, search};
use super::losses::Run;
use crate::directory::Directory;
use crate::disk::{BLOCK_BYTES, Caching, File, read_blocks};
use crate::format::{FORMAT, FileKind, LogName, Salt};
use crate::metrics;

const MAGIC: u32 = u32::from_le_bytes(*b"DBKI");
const CELL_BYTES: usize = 32;
/// In the header, after the magic, the format, the rows and the summary.
const LAYOUT_AT: usize = 25;
/// The last cell's worth of a page is its trailer.
const PAGE_CELLS: u64 = (BLOCK_BYTES / CELL_BYTES - 1) as u64;
/// Far more than any log file has, and so little that sums of offsets and lengths cannot overflow.
const MAX_LOG_BYTES: u64 = 1 << 40;

type Cell = [u8; CELL_BYTES];
type Page = Arc<[u8]>;

/// Counts the times that an index has been rebuilt, so that cached pages of the old one are not used with the new.
pub(super) type Generation = u32;

pub(crate) struct PageCache(Mutex<Cache<(Salt, Generation, u64), Page>>);

impl PageCache {
    pub(crate) fn new(bytes: usize) -> Self {
        Self(Mutex::new(Cache::new((bytes / BLOCK_BYTES).max(1))))
    }
}

/// The index is missing or damaged, for this reason.
#[derive(Debug)]
pub(crate) struct BadIndex(pub(crate) String);

/// What an index says of its log as a whole.
#[derive(Clone, Copy, Debug)]
pub(super) struct Summary {
    pub(super) length: u64,
    /// The log is damaged, and the index lists only what is good in it.
    pub(super) partial: bool,
}

/// How a log's entries lie in it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// It holds deleted entries that the rows do not list.
    pub(super) has_dead: bool,
    /// See [`MemoryIndex::is_interleaved`].
    pub(super) interleaved: bool,
}

/// One ledger's slots.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub(super) ledger: LedgerId,
    first_cell: u64,
    pub(super) count: u64,
    pub(super) bytes: u64,
    /// The lowest id and the highest.
    ids: [EntryId; 2],
}

impl Row {
    fn decode(mut from: &[u8]) -> Result<Self, BadIndex> {
        let row = Self {
            ledger: LedgerId(from.get_u64_le()),
            first_cell: from.get_u32_le().into(),
            count: from.get_u32_le().into(),
            bytes: from.get_u64_le(),
            ids: [EntryId(from.get_u32_le()), EntryId(from.get_u32_le())],
        };
        let [first, last] = row.ids;
        possible("a row", row, row.bytes <= MAX_LOG_BYTES && first <= last && last.0 < u32::MAX)
    }
}

/// Of an index with this many entries, each of which could be of another ledger.
pub(super) fn max_length(entries: u64) -> u64 {
    (1 + 2 * entries).div_ceil(PAGE_CELLS) * BLOCK_BYTES as u64
}

pub(super) fn encode(index: &MemoryIndex, salt: Salt, summary: Summary) -> Vec<u8> {
    let rows = index.ledgers.len() as u64;
    let mut pages = PageWriter { salt, bytes: Vec::new() };
    pages.cell(|out| {
        out.put_u32_le(MAGIC);
        out.put_u32_le(FORMAT);
        out.put_u64_le(rows);
        out.put_u64_le(summary.length);
        out.put_u8(summary.partial.into());
        out.put_u8(index.has_dead.into());
        out.put_u8(index.is_interleaved().into());
    });
    let mut first_cell = 1 + rows;
    for (ledger, slots) in &index.ledgers {
        pages.cell(|out| {
            out.put_u64_le(ledger.0);
            out.put_u32_le(first_cell as u32);
            out.put_u32_le(slots.len() as u32);
            out.put_u64_le(slots.iter().map(Slot::record_bytes).sum());
            out.put_u32_le(slots[0].id.0);
            out.put_u32_le(slots[slots.len() - 1].id.0);
        });
        first_cell += slots.len() as u64;
    }
    for slot in index.ledgers.values().flatten() {
        pages.cell(|out| {
            out.put_u32_le(slot.id.0);
            out.put_u32_le(slot.length);
            out.put_u64_le(slot.offset);
            out.put_u64_le(slot.end.0);
            out.put_i64_le(slot.stamp.0);
        });
    }
    while !pages.bytes.len().is_multiple_of(BLOCK_BYTES) {
        pages.cell(|_| {});
    }
    pages.bytes
}

struct PageWriter {
    salt: Salt,
    bytes: Vec<u8>,
}

impl PageWriter {
    fn cell(&mut self, fill: impl FnOnce(&mut &mut [u8])) {
        let mut cell = [0; CELL_BYTES];
        fill(&mut &mut cell[..]);
        self.bytes.extend_from_slice(&cell);
        let number = self.bytes.len() / BLOCK_BYTES;
        let page = &self.bytes[number * BLOCK_BYTES..];
        if page.len() == BLOCK_BYTES - CELL_BYTES {
            let trailer = trailer(page, self.salt, number as u64);
            self.bytes.extend_from_slice(&trailer);
        }
    }
}

fn trailer(cells: &[u8], salt: Salt, number: u64) -> Cell {
    let mut trailer = [0; CELL_BYTES];
    let mut out = &mut trailer[..];
    out.put_u64_le(salt.0);
    out.put_u64_le(number);
    out.put_u32_le(checksum(cells));
    trailer
}

/// Returns the page's cells.
fn verify(page: &[u8], salt: Salt, number: u64) -> Result<&[u8], BadIndex> {
    let parts =
        page.split_at_checked(BLOCK_BYTES - CELL_BYTES).filter(|(cells, found)| *found == trailer(cells, salt, number));
    Ok(parts.ok_or_else(|| BadIndex(format!("page {number} does not match its checksum")))?.0)
}

fn decode_header(mut from: &[u8]) -> Result<(u64, Summary), BadIndex> {
    match (from.get_u32_le(), from.get_u32_le()) {
        (MAGIC, FORMAT) => {
            let (rows, length, partial) = (from.get_u64_le(), from.get_u64_le(), from.get_u8() != 0);
            possible("a header", (rows, Summary { length, partial }), length <= MAX_LOG_BYTES)
        }
        (_, format) => Err(BadIndex(format!("it has format {format}, and this release reads format {FORMAT}"))),
    }
}

fn decode_slot(mut from: &[u8]) -> Result<Slot, BadIndex> {
    let slot = Slot {
        id: EntryId(from.get_u32_le()),
        length: from.get_u32_le(),
        offset: from.get_u64_le(),
        end: Position(from.get_u64_le()),
        stamp: Stamp(from.get_i64_le()),
    };
    let fits = slot.length as usize <= Header::BYTES + MAX_PAYLOAD_BYTES && slot.offset <= MAX_LOG_BYTES;
    possible("a slot", slot, fits && slot.id.0 < u32::MAX)
}

/// A checksum shows only that a page is as it was written, and a read reserves as much as a slot says.
fn possible<T>(what: &str, cell: T, is_possible: bool) -> Result<T, BadIndex> {
    if is_possible { Ok(cell) } else { Err(BadIndex(format!("it has {what} that fits no log file"))) }
}

/// The whole of an index, past the cache of pages.
pub(super) fn read(file: io::Result<Box<dyn File>>) -> Result<Bytes, BadIndex> {
    file.and_then(|file| read_blocks(&*file, 0..file.length()?)).map_err(|error| BadIndex(error.to_string()))
}

/// Verifies every page.
pub(super) fn decode(bytes: &[u8], salt: Salt) -> Result<MemoryIndex, BadIndex> {
    let pages = (0..).zip(bytes.chunks(BLOCK_BYTES)).map(|(number, page)| verify(page, salt, number));
    let mut cells = pages.collect::<Result<Vec<_>, _>>()?.into_iter().flat_map(|page| page.chunks(CELL_BYTES));
    let mut next = || cells.next().ok_or_else(|| BadIndex("it is cut short".into()));
    let (rows, _) = decode_header(next()?)?;
    let rows: Vec<_> = (0..rows).map(|_| Row::decode(next()?)).collect::<Result<_, _>>()?;
    let ledgers = rows.iter().flat_map(|row| (0..row.count).map(|_| row.ledger));
    let slots: Vec<_> = ledgers.map(|ledger| Ok((ledger, decode_slot(next()?)?))).collect::<Result<_, _>>()?;
    let mut index = MemoryIndex::default();
    index.extend(slots);
    Ok(index)
}

/// What an index lists, for those that work on files which no shelf has.
pub(crate) fn load_index(file: io::Result<Box<dyn File>>, salt: Salt) -> Result<MemoryIndex, BadIndex> {
    decode(&read(file)?, salt)
}

/// Reads one index for one purpose. It opens the file only if the cache lacks a page.
pub(super) struct PagedIndex<'a> {
    cache: &'a PageCache,
    directory: &'a Directory,
    name: LogName,
    generation: Generation,
    file: Option<Box<dyn File>>,
    last_page: Option<(u64, Page)>,
}

impl<'a> PagedIndex<'a> {
    pub(super) fn new(cache: &'a PageCache, directory: &'a Directory, name: LogName, generation: Generation) -> Self {
        Self { cache, directory, name, generation, file: None, last_page: None }
    }

    pub(super) fn lookup(&mut self, query: &Query) -> Result<Lookup, BadIndex> {
        match self.row_of(query.ledger)? {
            Some(row) => query.run(row.count, |index| self.slot(&row, index)),
            None => Ok(Lookup::Absent),
        }
    }

    /// How much of the log is the ledger's, if the log is interleaved.
    pub(super) fn scattered(&mut self, ledger: LedgerId) -> Result<Option<Portion>, BadIndex> {
        let (_, Summary { length: file_bytes, .. }) = self.header()?;
        let row = if self.layout()?.interleaved { self.row_of(ledger)? } else { None };
        Ok(row.map(|row| Portion { entries: row.count, bytes: row.bytes, file_bytes }))
    }

    pub(super) fn rows(&mut self) -> Result<(Summary, Vec<Row>), BadIndex> {
        let (rows, summary) = self.header()?;
        Ok((summary, (0..rows).map(|index| self.row(index)).collect::<Result<_, _>>()?))
    }

    pub(super) fn layout(&mut self) -> Result<Layout, BadIndex> {
        let mut from = &self.cell(0)?[LAYOUT_AT..];
        Ok(Layout { has_dead: from.get_u8() != 0, interleaved: from.get_u8() != 0 })
    }

    pub(super) fn slot(&mut self, row: &Row, index: u64) -> Result<Slot, BadIndex> {
        self.cell(row.first_cell + index).and_then(decode_slot)
    }

    /// The slots are read only for a ledger with gaps.
    pub(super) fn runs(&mut self) -> Result<(Summary, Vec<Run>), BadIndex> {
        let ((summary, rows), mut runs) = (self.rows()?, Vec::new());
        for row @ Row { ledger, count, ids: [first, last], .. } in rows {
            if u64::from(last.0 - first.0) + 1 == count {
                runs.push((ledger, first..last.next()));
            } else {
                let slots: Vec<_> = (0..count).map(|index| self.slot(&row, index)).collect::<Result<_, _>>()?;
                runs.extend(index::runs(ledger, &slots));
            }
        }
        Ok((summary, runs))
    }

    fn header(&mut self) -> Result<(u64, Summary), BadIndex> {
        decode_header(self.cell(0)?)
    }

    fn row_of(&mut self, ledger: LedgerId) -> Result<Option<Row>, BadIndex> {
        let (rows, _) = self.header()?;
        let index = search(rows, |index| Ok(self.row(index)?.ledger >= ledger))?;
        Ok((index < rows).then(|| self.row(index)).transpose()?.filter(|row| row.ledger == ledger))
    }

    fn row(&mut self, index: u64) -> Result<Row, BadIndex> {
        self.cell(1 + index).and_then(Row::decode)
    }

    fn cell(&mut self, index: u64) -> Result<&[u8], BadIndex> {
        let number = index / PAGE_CELLS;
        let page = match self.last_page.take() {
            Some((last, page)) if last == number => page,
            _ => self.page(number)?,
        };
        let (_, page) = self.last_page.insert((number, page));
        Ok(&page[(index % PAGE_CELLS) as usize * CELL_BYTES..][..CELL_BYTES])
    }

    fn page(&mut self, number: u64) -> Result<Page, BadIndex> {
        let key = (self.name.salt, self.generation, number);
        if let Some(page) = self.cache.0.lock().unwrap().get(&key) {
            return Ok(page.clone());
        }
        metrics::INDEX_MISSES.inc();
        let open = || self.directory.open_to_read(&self.name.file(FileKind::Index), Caching::Cached);
        let unreadable = |error: io::Error| BadIndex(error.to_string());
        let file = self.file.take().map_or_else(open, Ok).map_err(unreadable)?;
        let mut page = [0; BLOCK_BYTES];
        self.file.insert(file).read_at(&mut page, number * BLOCK_BYTES as u64).map_err(unreadable)?;
        verify(&page, self.name.salt, number)?;
        let page = Page::from(page);
        self.cache.0.lock().unwrap().insert(key, page.clone());
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_fit_no_log_are_refused_though_their_checksum_is_right() {
        let (salt, mut index) = (Salt(1), MemoryIndex::default());
        let slot = Slot { id: EntryId(1), length: 70, offset: 33, end: Position(0), stamp: Stamp(0) };
        index.extend([(LedgerId(1), slot)]);
        let sound = encode(&index, salt, Summary { length: 8192, partial: false });
        assert!(decode(&sound, salt).is_ok());

        let (row, slot) = (CELL_BYTES, 2 * CELL_BYTES);
        let row = [("a row's bytes", row + 20), ("its first id", row + 24), ("its last id", row + 28)];
        let slot = [("a slot's id", slot), ("its length", slot + 4), ("its offset", slot + 12)];
        for (field, at) in [("the log's length", 20)].into_iter().chain(row).chain(slot) {
            let mut cells = sound[..BLOCK_BYTES - CELL_BYTES].to_vec();
            cells[at..at + 4].fill(0xff);
            let page = [&cells[..], &trailer(&cells, salt, 0)].concat();
            assert!(decode(&page, salt).is_err_and(|bad| bad.0.ends_with("fits no log file")), "{field}");
        }
    }
}
