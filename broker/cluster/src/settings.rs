//! The settings that were made while brokers ran, for one of them or for all. What they mean is the server's business.

use std::collections::BTreeMap;

use daybook_metadata::{Error, Guard, Revision, Txn, Value};

use crate::cluster::Cluster;
use crate::ids::BrokerId;
use crate::keys;
use crate::records::Settings;
use crate::topics::MAX_ATTEMPTS;

/// Whose settings they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    /// They stay with the id, whichever process has it.
    Broker(BrokerId),
}

impl Cluster {
    /// Stores what `change` makes of the settings as they are now. `change` runs again if someone else gets in first.
    pub async fn change_settings<E: From<Error>>(
        &self,
        scope: Scope,
        mut change: impl FnMut(&mut BTreeMap<String, String>) -> Result<(), E>,
    ) -> Result<(), E> {
        let key = keys::settings(scope);
        for _ in 0..MAX_ATTEMPTS {
            let stored =
                self.store().get(&key).await?.as_ref().map(Settings::decode).transpose().map_err(Error::from)?;
            let (before, modified) =
                stored.map_or((BTreeMap::new(), Revision::ABSENT), |it| (it.value.values, it.modified));
            let mut values = before.clone();
            change(&mut values)?;
            if values == before {
                return Ok(());
            }
            let txn = Txn::new().guard(Guard::Modified(key.clone(), modified));
            let settings = Settings { values };
            let txn = if settings.values.is_empty() { txn.delete(&key) } else { txn.put(&key, &settings) };
            if self.commit(txn).await? {
                tracing::info!(?scope, values = ?settings.values, "changed the live settings");
                return Ok(());
            }
        }
        Err(Error::Unavailable("too many other changes to the settings got in first".into()).into())
    }
}
