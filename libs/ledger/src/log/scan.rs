//! Going through a log's notes, or through whole ledgers. Both bypass the chunks that are kept for readers.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{Log, Machine, ReadError, Segment, note};
use crate::client::Source;
use crate::entry::Entry;
use crate::ids::{EntryId, LedgerId, Position};
use crate::protocol::Seek;
use crate::record::Extent;

const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub position: Position,
    pub state: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scanned {
    Entry(Entry),
    Note(Note),
}

/// A ledger, and the bookies to ask for it.
type Located = (Source, Segment);

/// The committed notes from some position on. The entries between them are not read.
pub struct Notes<'a, M: Machine> {
    log: &'a Log<M>,
    from: Position,
    /// The position of the last note that was given, or else `from`.
    reached: Position,
    /// The first entry that has not been looked at.
    cursor: Option<(LedgerId, EntryId)>,
}

/// The entries and notes of some ledgers.
pub struct Scan<'a, M: Machine> {
    log: &'a Log<M>,
    /// Each with the place from which it has yet to be read.
    unread: VecDeque<(Segment, Seek)>,
    chunk: std::vec::IntoIter<Scanned>,
}

impl<M: Machine> Log<M> {
    pub fn notes(&self, from: Position) -> Notes<'_, M> {
        Notes { log: self, from, reached: from, cursor: None }
    }

    /// Starts with the entry that holds `from`. A ledger that starts there or later is read from its first note.
    pub fn scan(&self, segments: &[Segment], from: Position) -> Scan<'_, M> {
        let start = |&segment: &Segment| match () {
            () if from <= segment.first => Some((segment, Seek::Entry(EntryId::FIRST))),
            () => (from < segment.extent.end).then_some((segment, Seek::Position(from))),
        };
        Scan { log: self, unread: segments.iter().filter_map(start).collect(), chunk: Default::default() }
    }

    /// `None` if the ledger is to be sought again, since it has moved or has left the log.
    async fn read_or_relocate(
        &self,
        (source, segment): &Located,
        from: Seek,
        max_bytes: usize,
    ) -> Result<Option<Vec<Entry>>, ReadError> {
        match source.read(from, max_bytes).await {
            Ok(entries) => Ok(Some(entries)),
            Err(error) => self.look_elsewhere(source, segment.first, &error).await.map(|()| None),
        }
    }
}

impl<M: Machine> Notes<'_, M> {
    /// `None` after the latest note. If a rewrite replaces the ledger in hand, it goes on in the output from the
    /// position that it had reached. It fails once `from` has been trimmed, since notes may have gone unseen.
    pub async fn next(&mut self) -> Result<Option<Note>, ReadError> {
        while let Some((ledger @ (_, segment), from)) = &self.locate()? {
            let Some(entries) = self.log.read_or_relocate(ledger, *from, 0).await? else { continue };
            let entry = &entries[0];
            self.cursor = Some((segment.ledger, entry.header.id.next()));
            if let Some(note) = note_in(entry, segment)?.filter(|note| note.position >= self.reached) {
                self.reached = note.position;
                return Ok(Some(note));
            }
        }
        Ok(None)
    }

    fn locate(&self) -> Result<Option<(Located, Seek)>, ReadError> {
        let state = self.log.readable()?;
        if self.from < state.start() {
            return Err(ReadError::Trimmed);
        }
        let in_hand = self.cursor.and_then(|(ledger, next)| Some((state.index_of(ledger)?, next)));
        let (index, next) = match in_hand {
            Some((index, next)) if state.source(index).is_some_and(|(_, it)| next <= it.extent.note) => {
                (index, Some(next))
            }
            Some((index, _)) => (index + 1, Some(EntryId::FIRST)),
            None => (state.closed.partition_point(|closed| closed.extent.end < self.reached), None),
        };
        let reaches = |extent: Extent| extent.entries > EntryId::FIRST && extent.end >= self.reached;
        let ledger = state.source(index).filter(|(_, segment)| reaches(segment.extent));
        Ok(ledger.map(|(source, segment)| {
            let from = match next {
                None if self.reached > segment.first => Seek::Position(Position(self.reached.0 - 1)),
                _ => Seek::Note(next.unwrap_or(EntryId::FIRST)),
            };
            ((source, segment), from)
        }))
    }
}

impl<M: Machine> Scan<'_, M> {
    /// Fails with [`ReadError::Trimmed`] if one of the ledgers has left the log.
    pub async fn next(&mut self) -> Result<Option<Scanned>, ReadError> {
        while self.chunk.len() == 0
            && let Some((segment, from)) = self.unread.front_mut()
        {
            let ledger = {
                let state = self.log.readable()?;
                state.index_of(segment.ledger).and_then(|index| state.source(index)).ok_or(ReadError::Trimmed)?
            };
            let Some(mut entries) = self.log.read_or_relocate(&ledger, *from, CHUNK_BYTES).await? else { continue };
            let next = entries[entries.len() - 1].header.id.next();
            *from = Seek::Entry(next);
            // An open ledger may have grown.
            entries.retain(|entry| entry.header.id < segment.extent.entries);
            let sort = |entry: Entry| match entry.header.is_note() {
                true => note_in(&entry, segment).map(|note| note.map(Scanned::Note)).transpose(),
                false => Some(Ok(Scanned::Entry(entry))),
            };
            self.chunk = entries.into_iter().filter_map(sort).collect::<Result<Vec<_>, _>>()?.into_iter();
            if next >= segment.extent.entries {
                self.unread.pop_front();
            }
        }
        Ok(self.chunk.next())
    }
}

fn note_in(entry: &Entry, segment: &Segment) -> Result<Option<Note>, ReadError> {
    if !entry.header.is_note() {
        return Ok(None);
    }
    let state = note::decode(&entry.payload, segment.rewritten.is_some()).map_err(ReadError::Unavailable)?;
    Ok(state.map(|state| Note { position: entry.header.end, state }))
}
