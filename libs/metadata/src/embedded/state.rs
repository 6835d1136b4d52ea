//! Keys, leases and recent history: the rules of the embedded store, with no I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;
use std::time::Duration;

use tokio::time::Instant;

use crate::store::{Change, Changes, Error, Guard, Item, KeyRange, LeaseId, Outcome, Page, Revision, Txn, Write};

const MAX_HISTORY_REVISIONS: usize = 10_000;
const MAX_HISTORY_BYTES: usize = 4 << 20;

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub item: Item,
    pub lease: Option<LeaseId>,
}

/// What one revision did to one key.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub key: String,
    before: Option<Item>,
    pub after: Option<Entry>,
}

impl Edit {
    fn bytes(&self) -> usize {
        let items = self.before.iter().chain(self.after.iter().map(|entry| &entry.item));
        size_of::<Self>() + self.key.len() + items.map(|item| item.key.len() + item.value.len()).sum::<usize>()
    }
}

struct Lease {
    ttl: Duration,
    deadline: Instant,
    keys: BTreeSet<String>,
}

pub(super) struct State {
    /// The keys as of `latest()`.
    entries: BTreeMap<Vec<u8>, Entry>,
    /// The oldest revision that can be read. `history[n]` leads from `oldest + n` to the revision after it.
    oldest: Revision,
    history: VecDeque<Vec<Edit>>,
    history_bytes: usize,
    /// The newest revision that would survive a crash, and so the newest that anyone is shown.
    durable: Revision,
    leases: BTreeMap<LeaseId, Lease>,
    last_lease: LeaseId,
}

impl State {
    pub(super) fn new(items: Vec<Item>, revision: Revision) -> Self {
        Self {
            entries: items.into_iter().map(|item| (item.key.clone().into(), Entry { item, lease: None })).collect(),
            oldest: revision,
            history: VecDeque::new(),
            history_bytes: 0,
            durable: revision,
            leases: BTreeMap::new(),
            last_lease: LeaseId(0),
        }
    }

    pub(super) fn latest(&self) -> Revision {
        Revision(self.oldest.0 + self.history.len() as u64)
    }

    pub(super) fn durable(&self) -> Revision {
        self.durable
    }

    /// The edits that a crash would lose, oldest first.
    pub(super) fn unsynced(&self) -> Vec<Edit> {
        self.since(self.durable).flatten().cloned().collect()
    }

    pub(super) fn mark_durable(&mut self, revision: Revision) {
        self.durable = revision;
        while self.oldest < self.durable
            && (self.history.len() > MAX_HISTORY_REVISIONS || self.history_bytes > MAX_HISTORY_BYTES)
        {
            self.forget_oldest();
        }
    }

    pub(super) fn compact(&mut self, keep: Revision) {
        while self.oldest < keep.min(self.durable) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let edits = self.history.pop_front().expect("history reaches the durable revision");
        self.history_bytes -= edits.iter().map(Edit::bytes).sum::<usize>();
        self.oldest.0 += 1;
    }

    fn since(&self, revision: Revision) -> impl Iterator<Item = &Vec<Edit>> {
        self.history.range((revision.0 - self.oldest.0) as usize..)
    }

    fn check_readable(&self, revision: Revision) -> Result<(), Error> {
        if (self.oldest..=self.durable).contains(&revision) { Ok(()) } else { Err(Error::Compacted) }
    }

    pub(super) fn range(&self, range: &KeyRange, limit: usize, at: Option<Revision>) -> Result<Page, Error> {
        let revision = at.unwrap_or(self.durable);
        self.check_readable(revision)?;
        let (start, end) = (&range.start[..], range.end.as_slice().max(&range.start));

        // The first later edit of a key remembers what the key held at `revision`.
        let mut past = BTreeMap::new();
        for edit in self.since(revision).flatten().filter(|edit| (start..end).contains(&edit.key.as_bytes())) {
            past.entry(&edit.key).or_insert(edit.before.as_ref());
        }
        let present = self.entries.range::<[u8], _>((Bound::Included(start), Bound::Excluded(end)));
        let unchanged = present.map(|(_, entry)| &entry.item).filter(|item| item.modified <= revision);

        let wanted = limit.saturating_add(1);
        let mut items: Vec<&Item> = unchanged.take(wanted).chain(past.into_values().flatten().take(wanted)).collect();
        items.sort_by_key(|item| &item.key);
        Ok(Page { more: items.len() > limit, items: items.into_iter().take(limit).cloned().collect(), revision })
    }

    /// The first changes under `prefix` after `cursor`, which moves past every revision that was looked at.
    pub(super) fn next_changes(&self, prefix: &str, cursor: &mut Revision) -> Result<Option<Changes>, Error> {
        self.check_readable(*cursor)?;
        for edits in self.since(*cursor).take((self.durable.0 - cursor.0) as usize) {
            cursor.0 += 1;
            let watched = edits.iter().filter(|edit| edit.key.starts_with(prefix));
            let changes: Vec<_> = watched
                .map(|edit| match &edit.after {
                    Some(entry) => Change::Put(entry.item.clone()),
                    None => Change::Delete { key: edit.key.clone() },
                })
                .collect();
            if !changes.is_empty() {
                return Ok(Some(Changes { revision: *cursor, changes }));
            }
        }
        Ok(None)
    }

    pub(super) fn transact(&mut self, txn: &Txn) -> Result<Outcome, Error> {
        if !txn.guards.iter().all(|guard| self.holds(guard)) {
            return Ok(Outcome::Refused);
        }
        let expired =
            |write: &Write| matches!(write, Write::Put { lease: Some(id), .. } if !self.leases.contains_key(id));
        if txn.writes.iter().any(expired) {
            return Err(Error::LeaseExpired);
        }
        self.apply(&txn.writes);
        Ok(Outcome::Applied(self.latest()))
    }

    fn holds(&self, guard: &Guard) -> bool {
        let item = |key: &String| self.entries.get(key.as_bytes()).map(|entry| &entry.item);
        match guard {
            Guard::Modified(key, revision) => item(key).map_or(Revision::ABSENT, |item| item.modified) == *revision,
            Guard::Created(key, revision) => item(key).map_or(Revision::ABSENT, |item| item.created) == *revision,
        }
    }

    /// As in etcd, writes that change nothing take no revision.
    fn apply(&mut self, writes: &[Write]) {
        let revision = Revision(self.latest().0 + 1);
        let edits: Vec<_> = writes.iter().filter_map(|write| self.write(write, revision)).collect();
        if !edits.is_empty() {
            self.history_bytes += edits.iter().map(Edit::bytes).sum::<usize>();
            self.history.push_back(edits);
        }
    }

    fn write(&mut self, write: &Write, revision: Revision) -> Option<Edit> {
        let (Write::Put { key, .. } | Write::Delete { key }) = write;
        let before = self.entries.remove(key.as_bytes());
        if let Some(lease) = before.as_ref().and_then(|entry| self.leases.get_mut(&entry.lease?)) {
            lease.keys.remove(key);
        }
        let before = before.map(|entry| entry.item);
        let Write::Put { value, lease, .. } = write else {
            return before.is_some().then(|| Edit { key: key.clone(), before, after: None });
        };

        if let Some(lease) = lease.and_then(|id| self.leases.get_mut(&id)) {
            lease.keys.insert(key.clone());
        }
        let created = before.as_ref().map_or(revision, |item| item.created);
        let item =
            Item { key: key.clone(), value: value.clone(), created, modified: revision, leased: lease.is_some() };
        let entry = Entry { item, lease: *lease };
        self.entries.insert(key.clone().into(), entry.clone());
        Some(Edit { key: key.clone(), before, after: Some(entry) })
    }

    pub(super) fn grant(&mut self, ttl: Duration, now: Instant) -> LeaseId {
        self.last_lease.0 += 1;
        self.leases.insert(self.last_lease, Lease { ttl, deadline: now + ttl, keys: BTreeSet::new() });
        self.last_lease
    }

    pub(super) fn renew(&mut self, id: LeaseId, now: Instant) -> Result<(), Error> {
        let lease = self.leases.get_mut(&id).ok_or(Error::LeaseExpired)?;
        lease.deadline = now + lease.ttl;
        Ok(())
    }

    pub(super) fn revoke(&mut self, id: LeaseId) {
        if let Some(lease) = self.leases.remove(&id) {
            self.apply(&lease.keys.into_iter().map(|key| Write::Delete { key }).collect::<Vec<_>>());
        }
    }

    pub(super) fn expire(&mut self, now: Instant) {
        while let Some((&id, _)) = self.leases.iter().find(|(_, lease)| lease.deadline <= now) {
            self.revoke(id);
        }
    }

    pub(super) fn next_expiry(&self) -> Option<Instant> {
        self.leases.values().map(|lease| lease.deadline).min()
    }
}
