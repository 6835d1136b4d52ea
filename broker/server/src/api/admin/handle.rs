//! The same work for callers that do not speak Kafka's protocol, one topic at a time and by the same rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_cluster::{Cluster, Topic, TopicError};
use daybook_ledger::Client;
use daybook_settings::topic::{TOPIC_TABLE, plain_value};

use super::creator::{LEADER_WAIT_MS, Wanted};
use super::each::await_leaders;
use super::{Creator, Refusal, rules};
use crate::group_admin::GroupAdmin;
use crate::leaders::Leaders;
use crate::security::Security;
use crate::settings::BrokerSettings;
use crate::throughput::Throughput;

/// A running broker's hold on its cluster. Cheap to clone.
#[derive(Clone)]
pub struct Admin {
    pub(crate) cluster: Cluster,
    pub(crate) creator: Creator,
    pub(crate) bookies: Client,
    pub(crate) leaders: Leaders,
    pub(crate) groups: Arc<GroupAdmin>,
    pub(crate) settings: Arc<BrokerSettings>,
    pub(crate) security: Security,
    pub(crate) throughput: Throughput,
}

/// What is left out, or is so already, stays as it is.
pub struct Change {
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    /// `None` returns a key to its default.
    pub config: BTreeMap<String, Option<String>>,
    /// Forgets which brokers its partitions were assigned to.
    pub unassign: bool,
}

impl Admin {
    pub fn security(&self) -> &Security {
        &self.security
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn is_standalone(&self) -> bool {
        self.settings.standalone
    }

    pub fn leaders(&self) -> &Leaders {
        &self.leaders
    }

    pub fn groups(&self) -> &GroupAdmin {
        &self.groups
    }

    pub fn throughput(&self) -> &Throughput {
        &self.throughput
    }

    pub fn bookies(&self) -> &Client {
        &self.bookies
    }

    /// Whether a write to the topic needs more bookies than this.
    pub fn needs_more_bookies(&self, topic: &Topic, than: usize) -> bool {
        // The first test spares a healthy cluster the settings of every topic.
        topic.replication_factor as usize > than
            && self.creator.topic_defaults().resolve(&topic.config).is_ok_and(|it| it.min_insync_replicas > than)
    }

    /// While the metadata store is away, a topic that is known is still given, and none is said not to exist.
    pub async fn topic(&self, name: &str) -> Result<Arc<Topic>, Refusal> {
        if !self.cluster.refresh().await && self.known(name).is_err() {
            self.cluster.catch_up().await?;
        }
        self.known(name)
    }

    /// A list also says what does not exist, so it needs the metadata store.
    pub async fn topics(&self) -> Result<Vec<Arc<Topic>>, Refusal> {
        self.cluster.catch_up().await?;
        Ok(self.cluster.view().topics().cloned().collect())
    }

    pub async fn create_topic(&self, name: &str, mut wanted: Wanted) -> Result<Arc<Topic>, Refusal> {
        rules::check_not_internal(name)?;
        for (name, value) in &mut wanted.config {
            *value = plain_value(name, value)?;
        }
        self.cluster.catch_up().await?;
        let new = self.creator.plan(name, wanted, self.cluster.registered_bookies().await?)?;
        let topic = self.cluster.create_topic(new).await?;
        await_leaders(&self.cluster, vec![topic.clone()], LEADER_WAIT_MS).await;
        Ok(topic)
    }

    /// Makes all of the change or none of it.
    pub async fn change_topic(&self, name: &str, change: &Change) -> Result<Arc<Topic>, Refusal> {
        if change.partitions.is_some() {
            rules::check_not_internal(name)?;
        }
        self.cluster.catch_up().await?;
        let (before, bookies) = (self.known(name)?, self.cluster.registered_bookies().await?);
        let defaults = self.creator.topic_defaults();
        let change = |topic: &mut Topic| {
            self.apply(change, topic, bookies)?;
            if change.config.is_empty() { Ok(()) } else { rules::check_config(name, &topic.config, &defaults) }
        };
        let topic = self.cluster.change_topic(name, change).await?;
        if topic.partitions > before.partitions {
            await_leaders(&self.cluster, vec![topic.clone()], LEADER_WAIT_MS).await;
        }
        Ok(topic)
    }

    pub async fn delete_topic(&self, name: &str) -> Result<(), Refusal> {
        rules::check_deletion_is_enabled(self.settings.admin)?;
        rules::check_not_internal(name)?;
        self.cluster.catch_up().await?;
        Ok(self.cluster.delete_topic(name, self.known(name)?.id).await?)
    }

    fn known(&self, name: &str) -> Result<Arc<Topic>, Refusal> {
        Ok(self.cluster.view().topic(name).cloned().ok_or(TopicError::Unknown)?)
    }

    fn apply(&self, change: &Change, topic: &mut Topic, bookies: usize) -> Result<(), Refusal> {
        let copies_before = topic.replication_factor;
        if let Some(asked) = change.replication_factor {
            // The number of bookies has a say only if a copy is added.
            topic.replication_factor = self.creator.copies(asked, bookies.max(topic.replication_factor as usize))?;
        }
        // Lists of replicas would go on showing the old number.
        if change.unassign || topic.replication_factor != copies_before {
            topic.assignment.clear();
        }
        if let Some(partitions) = change.partitions.filter(|&partitions| partitions != topic.partitions) {
            rules::grow(topic, partitions)?;
        }
        for (name, value) in &change.config {
            match value {
                Some(value) => drop(topic.config.insert(name.clone(), plain_value(name, value)?)),
                // A key that a later release stored can be taken out. A misspelt one is refused.
                None if topic.config.remove(name).is_some() => {}
                None => drop(TOPIC_TABLE.key(name)?),
            }
        }
        Ok(())
    }
}
