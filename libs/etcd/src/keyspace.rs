//! Translation between the store's vocabulary and etcd's messages, which puts every key under the prefix.

use daybook_metadata::{Guard, Item, KeyRange, Page, Revision, Txn, Write};

use crate::proto::{self, guard, write};

pub(crate) struct Keyspace {
    /// Ends with a slash, so that `/main` and `/main2` share no key.
    root: Vec<u8>,
}

impl Keyspace {
    pub(crate) fn new(prefix: &str) -> Self {
        Self { root: format!("{}/", prefix.trim_end_matches('/')).into() }
    }

    pub(crate) fn key(&self, relative: impl AsRef<[u8]>) -> Vec<u8> {
        [&self.root, relative.as_ref()].concat()
    }

    pub(crate) fn item(&self, pair: proto::Pair) -> Item {
        let key = String::from_utf8_lossy(pair.key.strip_prefix(&self.root[..]).unwrap_or(&pair.key)).into_owned();
        let (created, modified) = (Revision(pair.created), Revision(pair.modified));
        Item { key, value: pair.value.into(), created, modified, leased: pair.lease != 0 }
    }

    pub(crate) fn range(&self, keys: &KeyRange, limit: usize) -> proto::RangeRequest {
        // To etcd, a limit of zero means none.
        let limit = limit.max(1).try_into().unwrap_or(0);
        proto::RangeRequest { start: self.key(&keys.start), end: self.key(&keys.end), limit, ..Default::default() }
    }

    pub(crate) fn ranges(&self, ranges: &[KeyRange], limit: usize) -> proto::TxnRequest {
        let read = |keys| proto::Write { kind: Some(write::Kind::Read(self.range(keys, limit))) };
        proto::TxnRequest { guards: Vec::new(), writes: ranges.iter().map(read).collect() }
    }

    pub(crate) fn page(&self, response: proto::RangeResponse, limit: usize, revision: Revision) -> Page {
        Page {
            more: response.more || response.pairs.len() > limit,
            items: response.pairs.into_iter().take(limit).map(|pair| self.item(pair)).collect(),
            revision,
        }
    }

    pub(crate) fn txn(&self, txn: &Txn) -> proto::TxnRequest {
        let mut writes: Vec<_> = txn.writes.iter().map(|write| self.write(write)).collect();
        // A member tries the guards of an empty transaction on its own copy, however stale. A read makes it catch up.
        if writes.is_empty() {
            let read = proto::RangeRequest { start: self.root.clone(), ..Default::default() };
            writes.push(proto::Write { kind: Some(write::Kind::Read(read)) });
        }
        proto::TxnRequest { guards: txn.guards.iter().map(|guard| self.guard(guard)).collect(), writes }
    }

    fn guard(&self, guard: &Guard) -> proto::Guard {
        let (key, field, expected) = match guard {
            Guard::Modified(key, revision) => (key, guard::Field::Modified, guard::Expected::Modified(revision.0)),
            Guard::Created(key, revision) => (key, guard::Field::Created, guard::Expected::Created(revision.0)),
        };
        proto::Guard { field: field.into(), key: self.key(key), expected: Some(expected) }
    }

    fn write(&self, write: &Write) -> proto::Write {
        let kind = match write {
            Write::Put { key, value, lease } => {
                let lease = lease.map_or(0, |lease| lease.0);
                write::Kind::Put(proto::Put { key: self.key(key), value: value.to_vec(), lease })
            }
            Write::Delete { key } => write::Kind::Delete(proto::Delete { key: self.key(key) }),
        };
        proto::Write { kind: Some(kind) }
    }
}
