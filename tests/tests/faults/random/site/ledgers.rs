//! What etcd says of the copies, read past the proxies. The auditor's own report is not trusted.

use std::collections::BTreeSet;

use daybook_etcd::Etcd;
use daybook_ledger::BookieId;
use daybook_ledger::record::{self, Copy, Ledger, State};
use daybook_ledger::registry::{self, Service};
use tokio::runtime::{Builder, Runtime};

use super::node::{Port, Role};

const COPIES: usize = 3;

pub(crate) struct Ledgers {
    store: Etcd,
    runtime: Runtime,
}

impl Ledgers {
    pub(crate) fn connect() -> Result<Self, String> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let urls: Vec<_> = Role::Etcd.nodes().map(|member| member.url(Port::Main)).collect();
        let store = runtime.block_on(Etcd::connect(&urls, "/daybook")).map_err(|error| error.to_string())?;
        Ok(Self { store, runtime })
    }

    /// Succeeds if every ledger has all its copies on these bookies, and no record names another. Gives their number.
    pub(crate) fn are_full_on(&self, bookies: &BTreeSet<BookieId>) -> Result<usize, String> {
        let is_full = |Ledger { record, .. }: &Ledger| {
            let enough = match record.state {
                State::Open => record.ensemble.len() >= COPIES,
                State::Closed(_) => record.holders.values().filter(|&&copy| copy == Copy::Complete).count() >= COPIES,
                State::Deleted => false,
            };
            enough && record.holders.keys().all(|holder| bookies.contains(holder))
        };
        let ledgers = self.all()?;
        match ledgers.iter().find(|ledger| !is_full(ledger)) {
            Some(ledger) => Err(format!("the bookies are {bookies:?}, and there is {ledger:?}")),
            None => Ok(ledgers.len()),
        }
    }

    pub(crate) fn any_is_compacted(&self) -> Result<(), String> {
        let is_linked = |Ledger { record, .. }: &Ledger| record.output.is_some() && !record.is_unlinked();
        self.all()?.iter().any(is_linked).then_some(()).ok_or("no ledger has been compacted".into())
    }

    fn all(&self) -> Result<Vec<Ledger>, String> {
        let listed = self.runtime.block_on(daybook_metadata::list(&self.store, record::PREFIX, None));
        Ok(listed.map_err(|error| error.to_string())?.items.iter().map(|item| Ledger::decode(item).unwrap()).collect())
    }

    pub(crate) fn set_service(&self, bookie: BookieId, service: Service) -> Result<(), String> {
        let set = self.runtime.block_on(registry::set_service(&self.store, bookie, service));
        assert_eq!(set.map_err(|error| error.to_string())?.map(|registration| registration.service), Some(service));
        Ok(())
    }
}
