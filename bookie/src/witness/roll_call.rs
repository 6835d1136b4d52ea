//! Comparing the ledgers on the disks with the records.
//!
//! A freeze stops the cluster, so no race may look like a misfit. None does, since:
//!
//! - A record names a bookie before anything makes the ledger there, be it a first entry, a fence or a copy. So the
//!   disks are read first, and the records after.
//! - A bookie leaves a record only by its own hand, after it has deleted its copy, and it writes no record during a
//!   roll call. Only a retired id is taken off by others.

use std::collections::BTreeSet;
use std::sync::Arc;

use daybook_ledger::era::Witness;
use daybook_ledger::record::{self, Ledger};
use daybook_ledger::registry::{self, Registration, Service};
use daybook_ledger::{BookieId, Generation, LedgerId};
use daybook_metadata::{Error, KeyRange, Store, Value};

use crate::storage::Shelf;

const PAGE_RECORDS: usize = 1000;

/// What shows the store to be behind the disks, if anything does. `generation` is the store's.
pub(super) async fn take(
    me: BookieId,
    shelves: &[Arc<Shelf>],
    store: &dyn Store,
    generation: Generation,
) -> Result<Option<Witness>, Error> {
    let (mut unaccounted, mut horizon) = (BTreeSet::new(), LedgerId::default());
    for shelf in shelves {
        shelf.with_catalog(|catalog| {
            unaccounted.extend(catalog.ledgers.keys().copied());
            horizon = horizon.max(catalog.horizon);
        });
    }

    let mut page = store.range(&KeyRange::prefix(record::PREFIX), PAGE_RECORDS, None).await?;
    loop {
        for item in &page.items {
            match Ledger::decode(item) {
                Ok(ledger) if ledger.record.holders.contains_key(&me) => drop(unaccounted.remove(&ledger.id)),
                Ok(_) => {}
                // A later release wrote it, and it may be the record of any of them.
                Err(_) => unaccounted.clear(),
            }
        }
        let Some(last) = page.items.last().filter(|_| page.more && !unaccounted.is_empty()) else { break };
        let rest = KeyRange::prefix(record::PREFIX).after(&last.key);
        page = store.range(&rest, PAGE_RECORDS, Some(page.revision)).await?;
    }

    let still_held = |ledger: &LedgerId| shelves.iter().any(|shelf| shelf.entries(*ledger).is_some());
    let witness = match unaccounted.into_iter().rfind(still_held) {
        Some(ledger) => Witness::Bookie { bookie: me, ledger },
        // It has deleted a ledger that this store has yet to create.
        None if horizon > LedgerId::at(generation, page.revision) => Witness::Behind { bookie: me },
        None => return Ok(None),
    };
    // Read last, so that it shows a retirement that took this id off the records.
    let registration = store.get(&registry::key(me)).await?.as_ref().map(Registration::decode).transpose()?;
    Ok(registration.is_none_or(|stored| stored.value.service != Service::Retired).then_some(witness))
}
