//! Keeps a [`View`] in step with the store, and tells whoever waits for a change.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard, Weak};

use daybook_auth::Directory;
use daybook_ledger::chain::Owner;
use daybook_metadata::{Change, Follower, FormatError, SharedStore, Update};
use tokio::sync::Notify;

use crate::ids::PartitionId;
use crate::view::{Catalog, Chains, Part, View};

#[derive(Default)]
pub(crate) struct Mirror {
    view: RwLock<View>,
    /// Under a lock of its own, since rights are checked while the view is held. It changes before the view shows the
    /// revision, so whoever has caught up sees it too.
    directory: RwLock<Directory>,
    directory_edits: AtomicU64,
    changed: Notify,
    inboxes: Mutex<Vec<Weak<Inbox>>>,
}

#[derive(Default)]
struct Inbox {
    /// A set, so that a slow subscriber costs no more than one entry for each partition.
    partitions: Mutex<BTreeSet<PartitionId>>,
    filled: Notify,
}

/// Tells one consumer which partitions to look at again.
pub struct Subscription(Arc<Inbox>);

impl Subscription {
    /// The partitions whose owner, epoch, topic or settings may have changed since the last call. The first call gives
    /// every partition. Cancelling a call loses nothing.
    pub async fn next(&mut self) -> BTreeSet<PartitionId> {
        loop {
            let partitions = mem::take(&mut *self.0.partitions.lock().unwrap());
            if !partitions.is_empty() {
                return partitions;
            }
            self.0.filled.notified().await;
        }
    }
}

impl Mirror {
    pub(crate) fn view(&self) -> RwLockReadGuard<'_, View> {
        self.view.read().unwrap()
    }

    pub(crate) fn directory(&self) -> RwLockReadGuard<'_, Directory> {
        self.directory.read().unwrap()
    }

    pub(crate) fn directory_edits(&self) -> u64 {
        self.directory_edits.load(Ordering::Acquire)
    }

    fn edit_directory(&self, edit: impl FnOnce(&mut Directory)) {
        edit(&mut self.directory.write().unwrap());
        self.directory_edits.fetch_add(1, Ordering::Release);
    }

    pub(crate) fn subscribe(&self) -> Subscription {
        // Holding the view keeps a change from slipping between the first set and the next.
        let view = self.view();
        let inbox = Arc::new(Inbox { partitions: Mutex::new(view.partitions().collect()), filled: Notify::new() });
        self.inboxes.lock().unwrap().push(Arc::downgrade(&inbox));
        Subscription(inbox)
    }

    /// Runs `look` now and after every change, until it finds something.
    pub(crate) async fn find<T>(&self, mut look: impl FnMut(&View) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = look(&self.view()) {
                return found;
            }
            changed.await;
        }
    }

    pub(crate) async fn until(&self, mut holds: impl FnMut(&View) -> bool) {
        self.find(|view| holds(view).then_some(())).await;
    }

    pub(crate) fn set_incarnation(&self, me: Owner) {
        let mut view = self.view.write().unwrap();
        view.me = Some(me);
        let touched: Vec<_> = view.partitions().collect();
        drop(view);
        self.announce(&touched);
    }

    /// Returns only when it meets a record that it cannot read, since the view would be wrong from then on.
    pub(crate) async fn run(&self, store: &SharedStore) -> FormatError {
        let Err(error) = tokio::try_join!(self.follow::<Catalog>(store), self.follow::<Chains>(store));
        error
    }

    async fn follow<P: Part>(&self, store: &SharedStore) -> Result<Infallible, FormatError> {
        let mut follower = Follower::new(store.clone(), P::PREFIX);
        let mut listed = P::default();
        loop {
            let mut touched = Vec::new();
            match follower.next().await {
                Update::Changed(changes) => {
                    let mut view = self.view.write().unwrap();
                    let part = P::of(&mut view);
                    changes.changes.iter().try_for_each(|change| part.apply(change, &mut touched))?;
                    if let Some(edits) = part.take_edits().filter(|edits| !edits.is_empty()) {
                        self.edit_directory(|directory| edits.into_iter().for_each(|edit| edit.apply(directory)));
                    }
                    part.reach(changes.revision);
                }
                // A listing is built aside, so that nobody sees half of one.
                Update::Listed { items, revision, first, last } => {
                    if first {
                        listed = P::default();
                    }
                    items.into_iter().try_for_each(|item| listed.apply(&Change::Put(item), &mut Vec::new()))?;
                    if !last {
                        continue;
                    }
                    if let Some(edits) = listed.take_edits() {
                        let mut whole = Directory::default();
                        edits.into_iter().for_each(|edit| edit.apply(&mut whole));
                        self.edit_directory(|directory| mem::swap(directory, &mut whole));
                    }
                    listed.reach(revision);
                    touched.extend(listed.partitions());
                    let replaced = mem::replace(P::of(&mut self.view.write().unwrap()), mem::take(&mut listed));
                    touched.extend(replaced.partitions());
                }
            }
            self.announce(&touched);
        }
    }

    fn announce(&self, touched: &[PartitionId]) {
        if !touched.is_empty() {
            self.inboxes.lock().unwrap().retain(|inbox| {
                let Some(inbox) = inbox.upgrade() else { return false };
                inbox.partitions.lock().unwrap().extend(touched);
                inbox.filled.notify_one();
                true
            });
        }
        self.changed.notify_waiters();
    }
}
