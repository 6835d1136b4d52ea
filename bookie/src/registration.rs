//! This bookie's key in the registry. The bookie says where it is, and others say what is wanted of it.

use std::time::Duration;

use daybook_ledger::registry::{self, Registration, Service};
use daybook_metadata::{ClusterId, Error, Outcome, Revision, SharedStore, Store, Txn, Value};
use daybook_service::Health;
use tokio::time::sleep;

use crate::mirror::Mirror;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Writes the address and the zone, unless they are there already. The service of `own` counts only for a new key.
pub(crate) async fn register(store: &dyn Store, own: &Registration) -> Result<(), Error> {
    let key = registry::key(own.id);
    loop {
        let (revision, service) = match store.get(&key).await?.as_ref().map(Registration::decode).transpose()? {
            Some(stored) if stored.value.service == Service::Retired || is_at(&stored.value, own) => return Ok(()),
            Some(stored) => (stored.modified, stored.value.service),
            None => (Revision::ABSENT, own.service),
        };
        let txn = Txn::new().if_unchanged(&key, revision).put(&key, &Registration { service, ..own.clone() });
        if store.transact(&txn).await? != Outcome::Refused {
            return Ok(());
        }
    }
}

/// Puts the key right if a restored store lacks it or has an old one, and ends the process once the bookie is retired.
pub(crate) async fn keep(store: SharedStore, cluster: ClusterId, mut own: Registration, health: Health) {
    let key = registry::key(own.id);
    let mut mirror = Mirror::<Registration>::start(store.clone(), &key).await;
    loop {
        match mirror.get(&key).map(|stored| &stored.value) {
            Some(stored) if stored.service == Service::Retired => {
                let reason = format!("its id {} has been retired. Start it again, and it takes a new one", own.id);
                return health.fail("the bookie", reason);
            }
            Some(stored) if is_at(stored, &own) => own.service = stored.service,
            // The wait comes first, so that two processes on copies of one disk cannot flood the store.
            _ => loop {
                sleep(RETRY_DELAY).await;
                if ClusterId::read(&*store).await == Ok(Some(cluster)) && register(&*store, &own).await.is_ok() {
                    tracing::warn!("this bookie's registration was missing or out of date, and is written again");
                    break;
                }
            },
        }
        mirror.advance().await;
    }
}

fn is_at(stored: &Registration, own: &Registration) -> bool {
    (&stored.address, &stored.zone) == (&own.address, &own.zone)
}
