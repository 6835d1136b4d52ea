//! The rules that every store holds a request to, so that what passes on one passes on the other.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::store::{Error, Guard, MAX_REQUEST_BYTES, MAX_TXN_OPS, Txn, Write};

/// Room for what etcd counts besides keys and values: an operation's framing, and the prefix of its key.
const BYTES_PER_OP: usize = 320;
/// The shortest lease that etcd grants with its default timings.
const MIN_LEASE_SECONDS: u64 = 2;

impl Txn {
    /// Fails with [`Error::Invalid`] if no store would take this transaction, whatever its guards find.
    pub fn validate(&self) -> Result<(), Error> {
        let longest = self.guards.len().max(self.writes.len());
        if longest > MAX_TXN_OPS {
            return Err(Error::Invalid(format!("a transaction lists {longest} operations, above {MAX_TXN_OPS}")));
        }
        let guards = self.guards.iter().map(|(Guard::Modified(key, _) | Guard::Created(key, _))| key.len());
        let bytes: usize = guards.chain(self.writes.iter().map(Write::bytes)).map(|bytes| bytes + BYTES_PER_OP).sum();
        if bytes > MAX_REQUEST_BYTES {
            return Err(Error::Invalid(format!("a transaction takes {bytes} bytes, above {MAX_REQUEST_BYTES}")));
        }
        let mut written = BTreeSet::new();
        for key in self.writes.iter().map(Write::key) {
            if !written.insert(key) {
                return Err(Error::Invalid(format!("a transaction writes {key:?} twice")));
            }
        }
        Ok(())
    }
}

/// How long a lease lasts when `ttl` is asked for.
pub fn lease_seconds(ttl: Duration) -> u64 {
    (ttl.as_secs() + u64::from(ttl.subsec_nanos() > 0)).max(MIN_LEASE_SECONDS)
}
