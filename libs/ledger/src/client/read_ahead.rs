//! Keeps, for each reader of old entries, the chunk that it will ask for next.
//!
//! A chunk takes a fixed share of the memory that is free. So a few readers get large chunks, and many settle on equal
//! smaller ones, with no need to count them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Source, Unreadable};
use crate::entry::Entry;
use crate::ids::{LedgerId, Position};
use crate::protocol::Seek;

const MIN_CHUNK_BYTES: usize = 64 << 10;
const MAX_CHUNK_BYTES: usize = 1 << 20;
const SHARE_OF_FREE: usize = 16;
/// A chunk that has waited this long gives way to another. Evicting a younger one would make many readers thrash.
const ABANDONED_AFTER: Duration = Duration::from_secs(5);

pub(crate) struct ReadAhead {
    max_bytes: usize,
    /// By the position at which each starts.
    chunks: Mutex<BTreeMap<(LedgerId, Position), Chunk>>,
}

struct Chunk {
    since: Instant,
    /// What it is expected to come to.
    bytes: usize,
    reading: AbortOnDropHandle<Result<Vec<Entry>, Unreadable>>,
}

impl ReadAhead {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { max_bytes, chunks: Mutex::default() }
    }

    /// The entry that holds `from`, and as many after it as keep the payloads within `max_bytes`. Notes are left out.
    /// It reads ahead only below `ahead_until`, and only there does it take a chunk: a look-up must not take a reader's.
    pub(crate) async fn read(
        &self,
        source: Source,
        from: Position,
        max_bytes: usize,
        ahead_until: Position,
    ) -> Result<Vec<Entry>, Unreadable> {
        let kept = if from < ahead_until { self.chunks.lock().unwrap().remove(&(source.ledger(), from)) } else { None };
        let kept = match kept {
            Some(chunk) => chunk.reading.await.ok().and_then(Result::ok),
            None => None,
        };
        let mut entries = match kept {
            Some(entries) => entries,
            None => source.read(Seek::Position(from), max_bytes).await?,
        };
        entries.retain(|entry| !entry.header.is_note());

        let mut bytes = 0;
        let fitting = entries.iter().take_while(|entry| {
            bytes += entry.payload.len();
            bytes <= max_bytes
        });
        let left = entries.split_off(fitting.count().max(1));
        let next = entries[entries.len() - 1].header.end;
        if next < ahead_until {
            self.keep(source, next, left, bytes_of(&entries) / entries.len());
        }
        Ok(entries)
    }

    /// Entries come whole, so the chunk is planned in entries of the size that its reader has just had.
    fn keep(&self, source: Source, next: Position, left: Vec<Entry>, entry_bytes: usize) {
        let (mut chunks, since) = (self.chunks.lock().unwrap(), Instant::now());
        let free =
            |chunks: &BTreeMap<_, Chunk>| self.max_bytes.saturating_sub(chunks.values().map(|it| it.bytes).sum());
        if free(&chunks) < SHARE_OF_FREE * MAX_CHUNK_BYTES {
            chunks.retain(|_, chunk| since - chunk.since < ABANDONED_AFTER);
        }
        let (free, left_bytes) = (free(&chunks), bytes_of(&left));
        let share = (free / SHARE_OF_FREE).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        // What is left over is topped up, so that a reader is not given a chunk's last scrap alone.
        let exhausted = left.last().is_some_and(|last| last.header.id.next() >= source.until());
        let room = if exhausted || left_bytes > share / 2 { 0 } else { share - left_bytes };
        let bytes = share.max(left_bytes + room.next_multiple_of(entry_bytes));
        if bytes > free {
            return;
        }
        chunks.entry((source.ledger(), next)).or_insert_with(|| {
            let reading = async move {
                if room == 0 {
                    return Ok(left);
                }
                let from = left.last().map_or(Seek::Position(next), |last| Seek::Entry(last.header.id.next()));
                Ok([left, source.read(from, room).await?].concat())
            };
            Chunk { since, bytes, reading: AbortOnDropHandle::new(tokio::spawn(reading)) }
        });
    }
}

fn bytes_of(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::encoded_length).sum()
}
