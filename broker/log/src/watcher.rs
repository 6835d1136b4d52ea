//! How a reader that has caught up with many partitions learns which of them have more.

use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;

/// One reader's watchers report here. Each does so once, which bounds what is kept.
#[derive(Default)]
pub struct News(Arc<Inbox>);

#[derive(Default)]
struct Inbox {
    labels: Mutex<Vec<u64>>,
    filled: Notify,
}

/// Once given to a partition, it reports the next change of that partition's offsets, or that it is no longer
/// served, and is then forgotten. Dropping it withdraws it.
pub struct Watcher(Arc<Report>);

struct Report {
    label: u64,
    inbox: Arc<Inbox>,
}

impl News {
    pub fn watcher(&self, label: u64) -> Watcher {
        Watcher(Arc::new(Report { label, inbox: self.0.clone() }))
    }

    /// The labels of the watchers that have reported since the last call.
    pub fn take(&self) -> Vec<u64> {
        std::mem::take(&mut self.0.labels.lock().unwrap())
    }

    /// Waits until there is something to take.
    pub async fn arrived(&self) {
        while self.0.labels.lock().unwrap().is_empty() {
            self.0.filled.notified().await;
        }
    }
}

#[derive(Default)]
pub(crate) struct Watchers(Vec<Weak<Report>>);

impl Watchers {
    pub(crate) fn add(&mut self, watcher: &Watcher) {
        // Sweeping out the withdrawn only when full keeps the cost of an addition constant, however many watch.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|known| known.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(&watcher.0));
    }

    pub(crate) fn wake(&mut self) {
        for report in self.0.drain(..).filter_map(|watcher| watcher.upgrade()) {
            report.inbox.labels.lock().unwrap().push(report.label);
            report.inbox.filled.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn withdrawn_watchers_neither_report_nor_pile_up() {
        let (news, mut watchers) = (News::default(), Watchers::default());
        let kept = news.watcher(0);
        watchers.add(&kept);
        (1..1000).for_each(|label| watchers.add(&news.watcher(label)));
        assert!(watchers.0.len() < 10);
        watchers.wake();
        watchers.wake();
        assert_eq!(news.take(), [0]);
    }
}
