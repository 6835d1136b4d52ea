//! One suite for every store, and what only etcd can get wrong.

mod connecting;
mod contract;
mod failover;
mod history;
mod maintenance;

use std::time::Duration;

use daybook_metadata::{Change, Changes, Error, LeaseId, Outcome, Revision, Store, Txn, Watch, Write};

/// Only ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(60);
const PREFIX: &str = "/daybook";

fn put(key: &str, value: &str) -> Write {
    Write::Put { key: key.into(), value: value.to_owned().into(), lease: None }
}

fn put_leased(key: &str, lease: LeaseId) -> Write {
    Write::Put { key: key.into(), value: "leased".into(), lease: Some(lease) }
}

fn delete(key: &str) -> Write {
    Write::Delete { key: key.into() }
}

fn unguarded(writes: impl IntoIterator<Item = Write>) -> Txn {
    Txn { guards: Vec::new(), writes: writes.into_iter().collect() }
}

async fn apply(store: &dyn Store, writes: impl IntoIterator<Item = Write>) -> Revision {
    match store.transact(&unguarded(writes)).await {
        Ok(Outcome::Applied(revision)) => revision,
        other => panic!("an unguarded transaction gave {other:?}"),
    }
}

async fn value(store: &dyn Store, key: &str) -> Option<String> {
    store.get(key).await.unwrap().map(|item| String::from_utf8(item.value.into()).unwrap())
}

/// The next revision, with its changes written as `key=value` or `-key`.
async fn next(watch: &mut Box<dyn Watch>) -> Result<(Revision, Vec<String>), Error> {
    let Changes { revision, changes } = tokio::time::timeout(PATIENCE, watch.next()).await.expect("no change came")?;
    let describe = |change| match change {
        Change::Put(item) => format!("{}={}", item.key, String::from_utf8_lossy(&item.value)),
        Change::Delete { key } => format!("-{key}"),
    };
    Ok((revision, changes.into_iter().map(describe).collect()))
}
