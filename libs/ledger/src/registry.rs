//! Which bookies exist, and where.
//!
//! A bookie writes its own registration, with no lease: whether it is up, and how full, a client learns by asking it.
//! So an outage of the metadata store takes no bookie out of service.

use std::collections::BTreeMap;

use daybook_metadata::{Error, Outcome, Store, Txn, Value, list};
use serde::{Deserialize, Serialize};

use crate::ids::BookieId;

pub const PREFIX: &str = "bookies/";

pub fn key(id: BookieId) -> String {
    format!("{PREFIX}{id}")
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    pub id: BookieId,
    pub address: String,
    /// Bookies that may fail together share a zone. One with none is a zone to itself.
    pub zone: Option<String>,
    pub service: Service,
}

/// What is wanted of a bookie. It is kept when the bookie registers again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    #[default]
    Active,
    /// Its copies are being moved to others.
    Draining,
    /// Its copies count as gone. This is final, and the key stays to say so should the disks come back.
    Retired,
}

impl Value for Registration {
    const KIND: &'static str = "bookie registration";
    const FORMAT: u32 = 1;
}

/// Retired ones too.
pub async fn read(store: &dyn Store) -> Result<BTreeMap<BookieId, Registration>, Error> {
    let items = list(store, PREFIX, None).await?.items;
    items.iter().map(|item| Ok(Registration::decode(item).map(|it| (it.value.id, it.value))?)).collect()
}

/// Returns the registration as it then stands, which is unchanged if the bookie was retired, or `None` for an unknown id.
pub async fn set_service(store: &dyn Store, id: BookieId, service: Service) -> Result<Option<Registration>, Error> {
    loop {
        let Some(item) = store.get(&key(id)).await? else { return Ok(None) };
        let current = Registration::decode(&item)?.value;
        if current.service == service || current.service == Service::Retired {
            return Ok(Some(current));
        }
        let changed = Registration { service, ..current };
        let txn = Txn::new().if_unchanged(key(id), item.modified).put(key(id), &changed);
        if store.transact(&txn).await? != Outcome::Refused {
            return Ok(Some(changed));
        }
    }
}
