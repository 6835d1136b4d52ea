//! Rebuilds a coordinator from its partition's records.

use std::collections::BTreeMap;

use super::{Config, Coordinator, Transaction, record};
use crate::config::Now;
use crate::ids::TransactionalId;
use crate::records::RecordError;

/// Holds only the latest value for each id, so its memory does not grow with the length of the log.
#[derive(Default)]
pub struct Loader {
    transactions: BTreeMap<TransactionalId, Transaction>,
}

impl Loader {
    /// Takes the next record, in the order of the log.
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), RecordError> {
        let id = record::decode_key(key)?;
        match value {
            Some(value) => self.transactions.insert(id, Transaction::decode(value)?),
            None => self.transactions.remove(&id),
        };
        Ok(())
    }

    /// Timeouts run on from where they were. A decided outcome's markers all go out again.
    pub fn finish(self, config: Config, now: Now) -> Coordinator {
        let mut coordinator = Coordinator::new(config);
        for (id, transaction) in self.transactions {
            coordinator.adopt(now, &id, transaction);
        }
        coordinator
    }
}
