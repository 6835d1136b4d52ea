//! The id that tells one cluster's metadata, disks and connections from another's.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::store::{Error, Item, Store, Txn};
use crate::value::{FormatError, Value};

/// Random, and shown as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ClusterId(pub u128);

#[derive(Serialize, Deserialize)]
struct ClusterRecord {
    id: ClusterId,
}

impl Value for ClusterRecord {
    const KIND: &'static str = "cluster record";
    const FORMAT: u32 = 1;
}

impl ClusterId {
    pub const KEY: &str = "cluster";

    pub fn decode(item: &Item) -> Result<Self, FormatError> {
        Ok(ClusterRecord::decode(item)?.value.id)
    }

    /// The cluster that this store belongs to, unless the store is empty.
    pub async fn read(store: &dyn Store) -> Result<Option<Self>, Error> {
        let Some(item) = store.get(Self::KEY).await? else { return Ok(None) };
        Ok(Some(Self::decode(&item)?))
    }

    /// The cluster that this store belongs to. The first caller founds it.
    pub async fn read_or_found(store: &dyn Store, random: &mut fastrand::Rng) -> Result<Self, Error> {
        loop {
            if let Some(id) = Self::read(store).await? {
                return Ok(id);
            }
            let record = ClusterRecord { id: Self(random.u128(..)) };
            // Whoever wins, the next read says so.
            let _ = store.transact(&Txn::new().if_absent(Self::KEY).put(Self::KEY, &record)).await?;
        }
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl From<ClusterId> for String {
    fn from(id: ClusterId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ClusterId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&text, 16).map(Self)
    }
}
