//! What metadata says of a log as a whole: who owns it, and how far its closed ledgers reach.
//!
//! The key's revision is the chain's version. Owner and epoch share that key, so they are read together with the
//! chain, and assigning a new owner makes every transaction of the old one fail.

use daybook_metadata::{Error, Guard, KeyRange, MAX_TXN_OPS, Outcome, Revision, Store, Stored, Txn, Value};
use serde::{Deserialize, Serialize};

use crate::era;
use crate::ids::{Epoch, LogId, Position};
use crate::record::{self, Ledger, State};

pub const PREFIX: &str = "chains/";

pub fn key(log: &LogId) -> String {
    format!("{PREFIX}{log}")
}

/// The log that a key under [`PREFIX`] belongs to.
pub fn log_of(key: &str) -> Option<LogId> {
    key.strip_prefix(PREFIX).filter(|id| !id.contains('/')).map(LogId::new)
}

/// One life of one process. What the numbers mean is up to whoever assigns logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Owner {
    pub node: i32,
    pub incarnation: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    pub owner: Option<Owner>,
    pub epoch: Epoch,
    /// What people call the log. An owner writes it with each change, so a log that has a ledger has a name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Where the last closed ledger ends.
    pub(crate) end: Position,
    /// How many ledgers the log has ever had, which is the number of the next.
    pub(crate) ledgers: u64,
    /// Random for each of an owner's transactions, so that it can recognize one whose answer was lost.
    pub(crate) token: u64,
}

impl Value for Chain {
    const KIND: &'static str = "chain record";
    const FORMAT: u32 = 1;
}

/// Adds one guard and one write to `txn`, which give the log to `owner` under a new epoch. `current` is the chain as
/// last read. With none, the log is created, at epoch 0.
pub fn assign(txn: Txn, log: &LogId, current: Option<&Stored<Chain>>, owner: Option<Owner>) -> Txn {
    let (version, chain) = match current {
        Some(Stored { value, modified, .. }) => (*modified, Chain { epoch: Epoch(value.epoch.0 + 1), ..value.clone() }),
        None => (Revision::ABSENT, Chain::default()),
    };
    txn.if_unchanged(key(log), version).put(key(log), &Chain { owner, ..chain })
}

/// Deletes a log: its chain first, so that no owner can add to it, then every ledger, an open one too.
///
/// Each transaction also carries `guards`, and `Refused` means that they did not hold. After that or any error, calling
/// it again finishes the job. So the caller must remember the log until it gets `Applied`.
pub async fn destroy(store: &dyn Store, log: &LogId, guards: &[Guard]) -> Result<Outcome, Error> {
    let known = era::read(store).await?;
    if let Some(witness) = &known.era.frozen {
        return Err(Error::Unavailable(witness.explain()));
    }
    let guarded = || Txn { guards: guards.to_vec(), writes: Vec::new() }.guard(known.guard());
    'attempt: loop {
        let outcome @ Outcome::Applied(_) = store.transact(&guarded().delete(key(log))).await? else {
            return Ok(Outcome::Refused);
        };
        let mut rest = KeyRange::prefix(&record::prefix(log));
        loop {
            let page = store.range(&rest, MAX_TXN_OPS - guarded().guards.len(), None).await?;
            let mut txn = guarded();
            for item in &page.items {
                let mut ledger = Ledger::decode(item)?;
                if ledger.record.state != State::Deleted {
                    ledger.record.delete();
                    txn = ledger.write(txn);
                }
            }
            if !txn.writes.is_empty() && store.transact(&txn).await? == Outcome::Refused {
                continue 'attempt;
            }
            let Some(last) = page.items.last().filter(|_| page.more) else { return Ok(outcome) };
            rest = rest.after(&last.key);
        }
    }
}
