//! What a survey asks of one bookie. Each ledger is fenced on the way, so what is heard stays true.

use std::collections::BTreeMap;

use daybook_metadata::Revision;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::client::{CallError, Client};
use crate::entry::Entry;
use crate::ids::{BookieId, EntryId, Generation, LedgerId};
use crate::log::note::{self, Description};
use crate::protocol::{Answer, Call, Holding, Read, Refusal, Seek};
use crate::record::Extent;

pub(super) const CALLS_IN_FLIGHT: usize = 16;

/// One bookie's copy.
pub(super) struct Held {
    pub(super) entries: EntryId,
    pub(super) description: Result<Option<Description>, String>,
}

pub(super) type Holdings = BTreeMap<LedgerId, Held>;

/// Adds to `holdings` until they are all that the bookie has. Returns the latest generation that its horizon has
/// reached.
pub(super) async fn hear(client: &Client, bookie: BookieId, holdings: &mut Holdings) -> Result<Generation, CallError> {
    let remote = client.0.pool.get(bookie).ok_or(CallError::Down)?;
    loop {
        let page = client.list(bookie, holdings.last_key_value().map(|(id, _)| *id).unwrap_or_default()).await?;
        if page.is_empty() {
            break;
        }
        let examine = async |(ledger, listed): (LedgerId, Holding)| {
            let Holding { entries, .. } =
                if listed.fenced { listed } else { remote.holding(Call::Fence(ledger)).await? };
            let first =
                if entries > EntryId::FIRST { entry(client, bookie, ledger, EntryId::FIRST).await? } else { None };
            let description = first.map(|first| note::describe(&first.payload)).transpose();
            Ok::<_, CallError>((ledger, Held { entries, description }))
        };
        let mut examined = stream::iter(page).map(examine).buffered(CALLS_IN_FLIGHT);
        while let Some((ledger, held)) = examined.try_next().await? {
            holdings.insert(ledger, held);
        }
    }
    // No ledger has the first id of a generation, so it counts as fenced just where the horizon has passed it.
    for reached in 0..u16::MAX {
        if !remote.holding(Call::Probe(LedgerId::at(Generation(reached + 1), Revision::ABSENT))).await?.fenced {
            return Ok(Generation(reached));
        }
    }
    Ok(Generation(u16::MAX))
}

pub(super) async fn commit_point(
    client: &Client,
    bookie: BookieId,
    ledger: LedgerId,
    entries: EntryId,
) -> Result<Option<Extent>, CallError> {
    let Some(last) = entries.previous() else { return Ok(None) };
    let last = entry(client, bookie, ledger, last).await?;
    let Some(committed) = last.and_then(|last| last.header.committed.previous()) else { return Ok(None) };
    Ok(entry(client, bookie, ledger, committed).await?.map(|entry| Extent::through(&entry.header)))
}

pub(super) async fn closing_note(
    client: &Client,
    bookie: BookieId,
    ledger: LedgerId,
    entries: EntryId,
) -> Result<Option<Extent>, CallError> {
    let Some(last) = entries.previous().filter(|&last| last > EntryId::FIRST) else { return Ok(None) };
    let last = entry(client, bookie, ledger, last).await?;
    let closing = last.filter(|last| last.header.is_note() && note::has_description(&last.payload));
    Ok(closing.map(|closing| Extent::through(&closing.header)))
}

/// `None` only if the bookie itself says that it cannot read the entry: silence must not pass for damage.
async fn entry(client: &Client, bookie: BookieId, ledger: LedgerId, id: EntryId) -> Result<Option<Entry>, CallError> {
    let read = Read { ledger, from: Seek::Entry(id), until: id.next(), max_bytes: 0 };
    match client.0.pool.get(bookie).ok_or(CallError::Down)?.reads.call(Call::Read(read)).await {
        Ok(Answer::Entries(mut entries)) => {
            let fits = |entry: &Entry| (entry.header.ledger, entry.header.id) == (ledger, id) && entry.verify().is_ok();
            entries.pop().filter(fits).map(Some).ok_or(CallError::Unfitting)
        }
        Ok(_) => Err(CallError::Unfitting),
        Err(CallError::Refused(Refusal::Damaged | Refusal::Missing)) => Ok(None),
        Err(error) => Err(error),
    }
}
