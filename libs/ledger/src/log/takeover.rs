//! Becoming a log's owner: recover what was left open, then read the latest note and the entries after it.

use std::sync::Weak;

use bytes::Bytes;

use super::claim::{Claim, Lost};
use super::state::{self, Closed};
use super::swap::Unlinked;
use super::{Identity, Log, Machine, Policy, note, recovery};
use crate::client::{Client, Source, Unreadable};
use crate::entry::Entry;
use crate::ids::EntryId;
use crate::protocol::Seek;
use crate::record::{Ledger, State};

/// Enough that a note and what usually follows it come in one read.
const CHUNK_BYTES: usize = 2 << 20;

/// Sorted by what the caller should do next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// Give up.
    #[error("the log has another owner, or has been deleted")]
    Displaced,
    /// Try again later.
    #[error("{0}")]
    Unavailable(String),
    /// A person must act.
    #[error("{0}")]
    Format(String),
}

impl From<Lost> for OpenError {
    fn from(lost: Lost) -> Self {
        match lost {
            Lost::Displaced => Self::Displaced,
            Lost::Frozen(witness) => Self::Unavailable(witness.explain()),
            Lost::Metadata(error) if error.is_transient() => Self::Unavailable(error.to_string()),
            Lost::Metadata(error) => Self::Format(error.to_string()),
        }
    }
}

impl From<Unreadable> for OpenError {
    fn from(error: Unreadable) -> Self {
        Self::Unavailable(error.to_string())
    }
}

/// A log that no earlier owner can add to, with what is needed to rebuild its [`Machine`].
pub struct Takeover {
    /// The state in the latest note. A log that has never been written has none, nor one that has lost all but outputs.
    pub note: Option<Bytes>,
    unread: Option<(Source, EntryId)>,
    chunk: std::vec::IntoIter<Entry>,
    client: Client,
    identity: Identity,
    claim: Claim,
    closed: Vec<Closed>,
    unlinked: Vec<Ledger>,
}

impl Takeover {
    /// Makes one attempt. The log must have been [assigned](crate::chain::assign) under `identity.epoch`.
    pub async fn begin(client: &Client, identity: Identity) -> Result<Self, OpenError> {
        let (mut claim, mut ledgers) = Claim::read(client, identity.log.clone(), identity.epoch).await?;
        claim.set_name(&identity.name);
        let unlinked = ledgers.extract_if(.., |ledger| ledger.record.is_unlinked()).collect();
        if let Some(open) = ledgers.pop_if(|last| last.record.state == State::Open) {
            ledgers.push(recovery::recover(client, &mut claim, open).await?);
        }
        let closed: Vec<_> = ledgers.into_iter().filter_map(Closed::new).collect();

        // Every ledger starts with a note, so the latest is in the last.
        let unread = closed.last().map(|last| (last.source(client), last.extent.note));
        let in_output = closed.last().is_some_and(|last| last.ledger.record.output.is_some());
        let (client, chunk) = (client.clone(), Vec::new().into_iter());
        let mut takeover = Self { note: None, unread, chunk, client, identity, claim, closed, unlinked };
        if let Some(note) = takeover.next_entry().await? {
            takeover.note = note::decode(&note.payload, in_output).map_err(OpenError::Format)?;
        }
        Ok(takeover)
    }

    /// The entries after the note, in order. Only a chunk of them is in memory at a time.
    pub async fn next_entry(&mut self) -> Result<Option<Entry>, OpenError> {
        if self.chunk.len() == 0
            && let Some((source, next)) = self.unread.as_mut().filter(|(source, next)| *next < source.until())
        {
            self.chunk = source.read(Seek::Entry(*next), CHUNK_BYTES).await?.into_iter();
            next.0 += self.chunk.len() as u32;
        }
        Ok(self.chunk.next())
    }

    /// `machine` must be in the state that follows the last of the entries.
    pub fn finish<M: Machine>(self, machine: M, policy: Policy) -> Log<M> {
        let mut state = state::State::new(self.client, machine, policy.checked(), self.closed, self.claim.end());
        state.unlinked.extend(self.unlinked.into_iter().map(|ledger| Unlinked { ledger, wanted: Weak::new() }));
        Log::start(self.identity, self.claim, state)
    }
}
