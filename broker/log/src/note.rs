//! What a partition keeps in a note: its state as of the note's own position. Numbers are big-endian.
//!
//! | bytes | field |
//! | --- | --- |
//! | 1 | format |
//! | 8 | the offset before which records have been deleted on request |
//! | 8 | the offset from which the list of aborts leaves none out |
//! | 4, and 16 each | open transactions: producer id, first offset |
//! | 4, and 24 each | aborts, in the order of their markers: producer id, first offset, the marker's offset |
//! | | producers, as [`Producers::encode`] has them |
//!
//! A note lists at least the aborts whose markers lie between the note before and itself. Lists may overlap.

use bytes::{Buf, BufMut, Bytes, TryGetError};

use crate::producers::Producers;

const FORMAT: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Open {
    pub(crate) producer_id: i64,
    pub(crate) first_offset: i64,
}

/// A transaction that had records in this partition, and was aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abort {
    pub producer_id: i64,
    pub first_offset: i64,
    pub marker_offset: i64,
}

/// The part of a note that readers need.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Transactions {
    pub(crate) open: Vec<Open>,
    pub(crate) aborts: Vec<Abort>,
}

/// All of a note but its producers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Note {
    pub(crate) start: i64,
    /// It stays 0 in a log that has never had an abort, so the readers of such a log read no notes.
    pub(crate) complete_from: i64,
    pub(crate) transactions: Transactions,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoteError {
    #[error("a note's state has format {0}, and this release reads format {FORMAT}: run the release that wrote it")]
    Format(u8),
    #[error("a note's state is malformed")]
    Malformed,
}

impl From<TryGetError> for NoteError {
    fn from(_: TryGetError) -> Self {
        Self::Malformed
    }
}

impl Note {
    pub(crate) fn encode(&self, producers: &Producers) -> Bytes {
        let Transactions { open, aborts } = &self.transactions;
        let mut out = vec![FORMAT];
        out.put_i64(self.start);
        out.put_i64(self.complete_from);
        out.put_u32(open.len() as u32);
        for open in open {
            out.put_i64(open.producer_id);
            out.put_i64(open.first_offset);
        }
        out.put_u32(aborts.len() as u32);
        for abort in aborts {
            out.put_i64(abort.producer_id);
            out.put_i64(abort.first_offset);
            out.put_i64(abort.marker_offset);
        }
        producers.encode(&mut out);
        out.into()
    }

    pub(crate) fn decode(mut state: &[u8]) -> Result<(Self, Producers), NoteError> {
        Ok((Self::take(&mut state)?, Producers::decode(state)?))
    }

    pub(crate) fn start_in(mut state: &[u8]) -> Result<i64, NoteError> {
        take_start(&mut state)
    }

    fn take(state: &mut &[u8]) -> Result<Self, NoteError> {
        let (start, complete_from) = (take_start(state)?, state.try_get_i64()?);
        let mut transactions = Transactions::default();
        for _ in 0..state.try_get_u32()? {
            transactions.open.push(Open { producer_id: state.try_get_i64()?, first_offset: state.try_get_i64()? });
        }
        for _ in 0..state.try_get_u32()? {
            transactions.aborts.push(Abort {
                producer_id: state.try_get_i64()?,
                first_offset: state.try_get_i64()?,
                marker_offset: state.try_get_i64()?,
            });
        }
        Ok(Self { start, complete_from, transactions })
    }
}

fn take_start(state: &mut &[u8]) -> Result<i64, NoteError> {
    match state.try_get_u8()? {
        FORMAT => Ok(state.try_get_i64()?),
        format => Err(NoteError::Format(format)),
    }
}

impl Transactions {
    pub(crate) fn of_note(state: Bytes) -> Result<Self, NoteError> {
        Ok(Note::take(&mut &state[..])?.transactions)
    }

    /// A note for a compaction's output, from which no takeover starts.
    pub(crate) fn into_note(self) -> Bytes {
        Note { transactions: self, ..Note::default() }.encode(&Producers::default())
    }
}

/// The fuzzer's way in: a note's state, read and written again.
#[doc(hidden)]
pub fn recode_note(state: &[u8]) -> Option<Bytes> {
    Note::decode(state).ok().map(|(note, producers)| note.encode(&producers))
}

#[cfg(test)]
mod tests {
    use daybook_wire::BatchBuilder;

    use super::*;

    #[test]
    fn a_note_gives_back_the_state_and_a_bad_one_is_refused() {
        let mut producers = Producers::default();
        for (id, sequence) in (0..7).map(|sequence| (7, sequence)).chain([(9, 5)]) {
            let batch = BatchBuilder::new().producer(id, 3, sequence).record(1, None, None).build();
            producers.record(&batch, None, 1000, |_| false);
        }
        let transactions = Transactions {
            open: vec![Open { producer_id: 7, first_offset: 20 }],
            aborts: vec![Abort { producer_id: 9, first_offset: 11, marker_offset: 15 }],
        };
        let note = Note { start: 4, complete_from: 10, transactions };
        let state = note.encode(&producers);

        assert_eq!(Transactions::of_note(state.clone()).as_ref(), Ok(&note.transactions));
        assert_eq!(Note::decode(&state), Ok((note, producers)));
        for length in 0..state.len() {
            assert_eq!(Note::decode(&state[..length]), Err(NoteError::Malformed));
        }
        assert_eq!(Note::decode(&[2]), Err(NoteError::Format(2)));
    }
}
