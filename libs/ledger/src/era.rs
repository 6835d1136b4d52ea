//! Whether metadata can be believed.
//!
//! A store that was restored from the past would hand out positions, epochs and ledger ids a second time. So every change
//! of a chain is guarded by this one key, and a bookie that finds the store behind its disks freezes it.

use daybook_metadata::{Error, Guard, Outcome, Revision, Store, Txn, Value};
use serde::{Deserialize, Serialize};

use crate::ids::{BookieId, Generation, LedgerId};

/// Absent in a store that has never been frozen or restored.
pub const KEY: &str = "era";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Era {
    /// That of the ledgers created from now on.
    pub generation: Generation,
    pub frozen: Option<Witness>,
}

impl Value for Era {
    const KIND: &'static str = "era record";
    const FORMAT: u32 = 1;
}

/// Why the chains are frozen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    #[error("bookie {bookie} holds ledger {ledger}, which metadata does not know")]
    Bookie { bookie: BookieId, ledger: LedgerId },
    #[error("a restore has begun and is not finished")]
    Restore,
}

impl Witness {
    pub fn explain(&self) -> String {
        format!("metadata is frozen, since {self}: stop the brokers and run `daybook metadata restore`")
    }
}

/// The era as it was read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub era: Era,
    pub revision: Revision,
}

impl Known {
    /// Holds for as long as the era is unchanged.
    pub fn guard(&self) -> Guard {
        Guard::Modified(KEY.into(), self.revision)
    }
}

pub async fn read(store: &dyn Store) -> Result<Known, Error> {
    let Some(item) = store.get(KEY).await? else { return Ok(Known::default()) };
    Ok(Known { era: Era::decode(&item)?.value, revision: item.modified })
}

/// Stops every change of a chain until a restore. An earlier witness is kept.
pub async fn freeze(store: &dyn Store, witness: Witness) -> Result<(), Error> {
    loop {
        let known = read(store).await?;
        if known.era.frozen.is_some() {
            return Ok(());
        }
        let frozen = Era { frozen: Some(witness.clone()), ..known.era };
        if store.transact(&Txn::new().guard(known.guard()).put(KEY, &frozen)).await? != Outcome::Refused {
            return Ok(());
        }
    }
}
