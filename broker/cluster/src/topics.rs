//! Creating, changing and deleting topics. Any broker does it, in one guarded transaction, and the controller follows.
//!
//! Each call waits for this broker's view to show what it did. An unknown outcome is passed on and never retried: a
//! second attempt could bring back a topic, with its old id, that someone has deleted in between.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use daybook_metadata::{Error, Outcome, Stored, Txn, Value};
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::ids::TopicId;
use crate::keys;
use crate::records::{Assignment, Mark, Tombstone, Topic};

/// How often a change is worked out afresh because another got in first.
pub(crate) const MAX_ATTEMPTS: usize = 32;
/// How long a call waits for its own change to come back through the watch.
pub(crate) const ECHO_TIMEOUT: Duration = Duration::from_secs(2);

/// The caller has checked all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewTopic {
    pub name: Arc<str>,
    pub partitions: i32,
    pub replication_factor: i16,
    pub config: BTreeMap<String, String>,
    pub assignment: Assignment,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TopicError {
    #[error("the topic already exists")]
    Exists,
    #[error("the topic does not exist")]
    Unknown,
    #[error("too many other changes to the topic got in first")]
    Contended,
    #[error(transparent)]
    Store(#[from] Error),
}

impl Cluster {
    pub async fn create_topic(&self, new: NewTopic) -> Result<Arc<Topic>, TopicError> {
        let NewTopic { name, partitions, replication_factor, config, assignment } = new;
        let key = keys::topic(&name);
        let topic = Topic { name, id: TopicId::random(), partitions, replication_factor, config, assignment };
        if !self.commit(Txn::new().if_absent(&key).put(&key, &topic)).await? {
            return Err(TopicError::Exists);
        }
        tracing::info!(topic = ?topic.name, id = %topic.id, partitions, replication_factor, "created a topic");
        Ok(Arc::new(topic))
    }

    /// Stores what `change` makes of the topic as it is now. `change` runs again if someone else gets in first.
    ///
    /// # Panics
    /// If `change` alters the name or the id, or takes partitions away.
    pub async fn change_topic<E: From<TopicError>>(
        &self,
        name: &str,
        mut change: impl FnMut(&mut Topic) -> Result<(), E>,
    ) -> Result<Arc<Topic>, E> {
        let key = keys::topic(name);
        for _ in 0..MAX_ATTEMPTS {
            let Stored { value: before, modified, .. } = self.read_topic(&key).await?;
            let mut topic = before.clone();
            change(&mut topic)?;
            assert!(topic.name == before.name && topic.id == before.id && topic.partitions >= before.partitions);
            if topic == before {
                return Ok(Arc::new(topic));
            }
            if self.commit(Txn::new().if_unchanged(&key, modified).put(&key, &topic)).await.map_err(TopicError::from)? {
                let Topic { partitions, replication_factor, config, .. } = &topic;
                let assigned = topic.assignment.len();
                tracing::info!(topic = ?name, partitions, replication_factor, ?config, assigned, "changed a topic");
                return Ok(Arc::new(topic));
            }
        }
        Err(TopicError::Contended.into())
    }

    /// Swaps the topic's record for a tombstone, which frees the name at once. The controller then sweeps up its logs.
    pub async fn delete_topic(&self, name: &str, id: TopicId) -> Result<(), TopicError> {
        let key = keys::topic(name);
        for _ in 0..MAX_ATTEMPTS {
            let Stored { value: topic, modified, .. } = self.read_topic(&key).await?;
            if topic.id != id {
                return Err(TopicError::Unknown);
            }
            let tombstone = Tombstone { name: topic.name, id, partitions: topic.partitions };
            let txn = Txn::new().if_unchanged(&key, modified).delete(&key).put(keys::tombstone(id), &tombstone);
            if self.commit(txn).await? {
                tracing::info!(topic = ?name, %id, "deleted a topic");
                return Ok(());
            }
        }
        Err(TopicError::Contended)
    }

    /// Waits until each of the topic's partitions has had a leader, and the one that its assignment asks for, or the
    /// topic is gone. The caller sets the deadline.
    pub async fn await_leaders(&self, topic: &Topic) {
        let mut waiting = topic.partition_ids().peekable();
        let all_led = self.mirror().until(|view| {
            while waiting.next_if(|&partition| view.is_settled(partition)).is_some() {}
            waiting.peek().is_none() || view.topic_by_id(topic.id).is_none()
        });
        all_led.await;
    }

    async fn read_topic(&self, key: &str) -> Result<Stored<Topic>, TopicError> {
        let item = self.store().get(key).await?.ok_or(TopicError::Unknown)?;
        Ok(Topic::decode(&item).map_err(Error::from)?)
    }

    /// Whether the guards held.
    pub(crate) async fn commit(&self, txn: Txn) -> Result<bool, Error> {
        let Outcome::Applied(revision) = self.store().transact(&txn.put(keys::CATALOG_MARK, &Mark {})).await? else {
            return Ok(false);
        };
        // The change stands even if the watch is slow, and whoever needs to see it can catch up.
        let _ = timeout(ECHO_TIMEOUT, self.mirror().until(|view| view.catalog.revision >= revision)).await;
        Ok(true)
    }
}
