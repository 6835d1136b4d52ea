//! Whether metadata can be believed.
//!
//! A store that was restored from the past would hand out positions, epochs and ledger ids a second time. So every change
//! of a chain is guarded by this one key, and a bookie that finds the store behind its disks freezes it.

use daybook_metadata::{Error, Guard, Item, Revision, Store, Txn, Value};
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
    #[error("bookie {bookie} has followed metadata further than it now goes")]
    Behind { bookie: BookieId },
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
    pub fn decode(item: Option<&Item>) -> Result<Self, Error> {
        let Some(item) = item else { return Ok(Self::default()) };
        Ok(Self { era: Era::decode(item)?.value, revision: item.modified })
    }

    /// Holds for as long as the era is unchanged.
    pub fn guard(&self) -> Guard {
        Guard::Modified(KEY.into(), self.revision)
    }

    /// Stops every change of a chain until a restore, unless the era has changed since it was read.
    pub fn freeze(&self, witness: Witness) -> Txn {
        Txn::new().guard(self.guard()).put(KEY, &Era { frozen: Some(witness), ..self.era })
    }
}

pub async fn read(store: &dyn Store) -> Result<Known, Error> {
    Known::decode(store.get(KEY).await?.as_ref())
}
