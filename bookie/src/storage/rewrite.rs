//! Writing what is live in adjacent files into one new file, sorted by ledger and with next to no padding. Or
//! what is live in one file, into a file for each ledger.

use std::sync::Arc;

use super::crowd::{Loaded, Portion};
use super::fetch::{Wanted, Whence, fetch};
use super::index::MemoryIndex;
use super::log_file::{Damaged, Home, LogFile};
use super::paged::{self, Summary};
use super::{Shelf, Storage, all_failed};
use crate::directory::{Directory, UNFINISHED};
use crate::disk::{AlignedBuffer, BLOCK_BYTES, File, Mode};
use crate::error::DiskError;
use crate::format::group::{self, GroupBuffer, Record};
use crate::format::{FileKind, LogName, Salt};
use crate::metrics;

/// How much of the new file is in memory at once. It becomes one group.
const WINDOW_BYTES: u64 = 8 << 20;
/// Smaller groups than this are gathered into one write.
const WRITE_BYTES: usize = 1 << 20;

pub(super) enum CopyError {
    /// The original cannot be read.
    Damaged,
    /// A directory has failed, or is full.
    Disk(DiskError),
}

impl From<Damaged> for CopyError {
    fn from(_: Damaged) -> Self {
        Self::Damaged
    }
}

impl From<DiskError> for CopyError {
    fn from(error: DiskError) -> Self {
        Self::Disk(error)
    }
}

/// The most that `files` new files take, and their indexes, if they hold this much.
pub(super) fn space_for(bytes: u64, entries: u64, files: u64) -> (u64, u64) {
    const BLOCK: u64 = BLOCK_BYTES as u64;
    // Each window's group has a header and padding, and so has the group that ends a file.
    let log = bytes + 2 * BLOCK * (bytes / WINDOW_BYTES + 2 * files);
    (log, paged::max_length(entries) + BLOCK * files)
}

/// Returns the new file once it, its index and their names are all durable. From then on a restart removes `inputs`.
pub(super) async fn rewrite(shelf: &Shelf, inputs: &[Arc<LogFile>], salt: Salt) -> Result<Arc<LogFile>, CopyError> {
    let (first, last) = (inputs[0].name, inputs[inputs.len() - 1].name);
    let name = LogName { span: first.span.join(last.span), salt, ..first };
    let (inputs, mut live) = gather(shelf, inputs)?;
    write(&shelf.storage, name, &inputs, &mut live).await
}

/// Adds a durable file for each live ledger to `parts`, in order. Until `input` is gone, a restart removes them instead.
pub(super) async fn split(
    shelf: &Shelf,
    input: &Arc<LogFile>,
    random: &mut fastrand::Rng,
    parts: &mut Vec<Arc<LogFile>>,
) -> Result<(), CopyError> {
    let (inputs, mut live) = gather(shelf, std::slice::from_ref(input))?;
    for live in live.chunk_by_mut(|(_, (a, _)), (_, (b, _))| a == b) {
        let (_, (ledger, _)) = live[0];
        let name = LogName { ledger: Some(ledger), salt: Salt(random.u64(..)), ..input.name };
        parts.push(write(&shelf.storage, name, &inputs, live).await?);
    }
    Ok(())
}

/// A file to be copied from.
type Input<'a> = (&'a LogFile, Whence);
/// An entry, and the number of its input.
type Live = (usize, Wanted);

/// The inputs, ready to be read, and their live entries in order.
fn gather<'a>(shelf: &Shelf, files: &'a [Arc<LogFile>]) -> Result<(Vec<Input<'a>>, Vec<Live>), Damaged> {
    let (mut inputs, mut live) = (Vec::new(), Vec::new());
    for (number, file) in files.iter().enumerate() {
        let slots = live_slots(shelf, file)?;
        inputs.push((&**file, prepare(shelf, file, &slots)?));
        live.extend(slots.into_iter().map(|wanted| (number, wanted)));
    }
    live.sort_unstable_by_key(|(_, (ledger, slot))| (*ledger, slot.id));
    // An entry is in two files if it was mended, and its first copy then turned out to be readable.
    live.dedup_by_key(|(_, (ledger, slot))| (*ledger, slot.id));
    Ok((inputs, live))
}

/// Each window takes small pieces from all over an interleaved file, so that is read once beforehand.
fn prepare(shelf: &Shelf, file: &LogFile, live: &[Wanted]) -> Result<Whence, Damaged> {
    let bytes = live.iter().map(|(_, slot)| slot.record_bytes()).sum();
    let file_bytes = live.iter().map(|(_, slot)| slot.after()).max().unwrap_or(0);
    let interleaved = file.consult(&shelf.storage, |index| index.layout())?.interleaved;
    if !(interleaved && Portion { entries: live.len() as u64, bytes, file_bytes }.is_worth_loading()) {
        return Ok(Whence::Disk);
    }
    Loaded::default().cover(file, 0..file_bytes);
    Ok(Whence::PageCache)
}

async fn write(
    storage: &Storage,
    name: LogName,
    inputs: &[Input<'_>],
    live: &mut [Live],
) -> Result<Arc<LogFile>, CopyError> {
    let directory = storage.directories.for_log(None, name.span.last.0).ok_or_else(|| all_failed(name))?;
    directory.pause().await;
    let mut output = Output::create(directory, name)?;
    let indexed = async {
        let index = fill(&mut output, inputs, live).await?;
        output.append(&[Record::End(name.salt)])?;
        output.flush()?;
        let pages = paged::encode(&index, name.salt, Summary { length: output.length(), partial: false });
        directory.pause().await;
        Ok::<_, CopyError>(storage.write_index(name, &pages)?)
    };
    let indexes = match indexed.await {
        Ok(indexes) => indexes,
        Err(error) => {
            output.abandon();
            return Err(error);
        }
    };
    directory.pause().await;
    output.finish()?;
    Ok(LogFile::sealed(name, Home { directory: directory.clone(), kind: FileKind::Log }, Some(indexes)))
}

fn live_slots(shelf: &Shelf, file: &LogFile) -> Result<Vec<Wanted>, Damaged> {
    let (summary, slots) = file.consult(&shelf.storage, |index| {
        let (summary, mut rows) = index.rows()?;
        shelf.with_catalog(|catalog| rows.retain(|row| catalog.is_live(row.ledger, file.name.span)));
        let slots = rows.iter().flat_map(|row| (0..row.count).map(move |slot| (row, slot)));
        Ok((summary, slots.map(|(row, slot)| Ok((row.ledger, index.slot(row, slot)?))).collect::<Result<_, _>>()?))
    })?;
    if summary.partial && !file.is_mended() { Err(file.report("some of its records are lost")) } else { Ok(slots) }
}

async fn fill(output: &mut Output, inputs: &[Input<'_>], mut live: &mut [Live]) -> Result<MemoryIndex, CopyError> {
    let mut index = MemoryIndex::default();
    while !live.is_empty() {
        output.directory().pause().await;
        let mut bytes = 0;
        let last = live.iter().position(|(_, (_, slot))| {
            bytes += slot.record_bytes();
            bytes >= WINDOW_BYTES
        });
        let window;
        (window, live) = live.split_at_mut(last.map_or(live.len(), |last| last + 1));

        // Read in the order of the disk, and write in the order of the ledgers.
        window.sort_unstable_by_key(|(input, (_, slot))| (*input, slot.offset));
        let mut entries = Vec::with_capacity(window.len());
        for part in window.chunk_by(|a, b| a.0 == b.0) {
            let wanted: Vec<_> = part.iter().map(|(_, wanted)| *wanted).collect();
            let (file, whence) = inputs[part[0].0];
            fetch(file, whence, &wanted, &mut entries)?;
        }
        entries.sort_unstable_by_key(|entry| (entry.header.ledger, entry.header.id));
        let records: Vec<_> = entries.into_iter().map(Record::Entry).collect();
        group::place(output.length(), records.iter()).for_each(|(offset, record)| index.apply(offset, record));
        output.append(&records)?;
    }
    Ok(index)
}

/// An entry log that has no proper name until all of it is durable.
pub(super) struct Output {
    directory: Arc<Directory>,
    name: LogName,
    unfinished: String,
    file: Box<dyn File>,
    group: GroupBuffer,
    /// Groups that follow the `written` bytes.
    gathered: AlignedBuffer,
    written: u64,
}

impl Output {
    pub(super) fn create(directory: &Arc<Directory>, name: LogName) -> Result<Self, DiskError> {
        let unfinished = name.file(FileKind::Log) + UNFINISHED;
        let file = directory.open_to_write(&unfinished, Mode::Create)?;
        let (group, gathered) = (GroupBuffer::default(), AlignedBuffer::with_capacity(2 * WRITE_BYTES));
        Ok(Self { directory: directory.clone(), name, unfinished, file, group, gathered, written: 0 })
    }

    pub(super) fn directory(&self) -> &Directory {
        &self.directory
    }

    pub(super) fn length(&self) -> u64 {
        self.written + self.gathered.len() as u64
    }

    /// Adds one group.
    pub(super) fn append(&mut self, records: &[Record]) -> Result<(), DiskError> {
        let large = records.iter().map(Record::encoded_length).sum::<usize>() >= WRITE_BYTES / 2;
        if large || self.gathered.len() >= WRITE_BYTES {
            self.flush()?;
        }
        let offset = self.length();
        let bytes = self.group.encode(self.name.salt, offset, records.iter());
        metrics::COPIED_BYTES.inc_by(bytes.len() as u64);
        if large {
            self.directory.write(&self.unfinished, &*self.file, bytes, offset)?;
            self.written += bytes.len() as u64;
        } else {
            self.gathered.extend(bytes);
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), DiskError> {
        if !self.gathered.is_empty() {
            self.directory.write(&self.unfinished, &*self.file, &self.gathered, self.written)?;
            self.written = self.length();
            self.gathered.clear();
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<(), DiskError> {
        let named = self.flush().and_then(|()| {
            self.directory.change("sync", &self.unfinished, |_| self.file.sync())?;
            self.directory.rename(&self.unfinished, &self.name.file(FileKind::Log))
        });
        if named.is_err() {
            self.abandon();
            return named;
        }
        self.directory.sync()
    }

    pub(super) fn abandon(self) {
        // If the directory has failed, the next start removes the file.
        let _ = self.directory.remove(&self.unfinished);
    }
}
