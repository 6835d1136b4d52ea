//! Creating topics, whether a client asks for one or the broker finds that it needs one.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_cluster::{Assignment, Cluster, NewTopic, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic, TopicError};
use daybook_wire::ResponseError;

use super::each::await_leaders;
use super::{Refusal, rules};
use crate::settings::{BrokerSettings, Live, TopicDefaults};

/// How long new partitions' leaders are waited for, where no client says.
pub(super) const LEADER_WAIT_MS: i32 = 5000;

/// Knows this broker's defaults for a new topic.
#[derive(Clone)]
pub(crate) struct Creator {
    cluster: Cluster,
    live: Live,
    /// For the keys that cannot change.
    settings: Arc<BrokerSettings>,
}

/// A topic as it was asked for. What is left out takes the broker's default.
#[derive(Default)]
pub struct Wanted {
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    pub config: BTreeMap<String, String>,
}

impl Creator {
    pub(crate) fn new(cluster: Cluster, live: Live) -> Self {
        Self { cluster, settings: live.current(), live }
    }

    /// The topic of this name, which is created with the broker's defaults if there is none.
    pub(crate) async fn ensure(&self, name: &str, partitions: Option<i32>) -> Result<Arc<Topic>, Refusal> {
        let known = || self.cluster.view().topic(name).cloned();
        if let Some(topic) = known() {
            return Ok(topic);
        }
        let wanted = match name {
            OFFSETS_TOPIC => self.offsets_topic(),
            TRANSACTIONS_TOPIC => self.transactions_topic(),
            _ => Wanted { partitions, ..Wanted::default() },
        };
        let created = match self.plan(name, wanted, self.cluster.registered_bookies().await?) {
            Ok(new) => self.cluster.create_topic(new).await.map_err(Refusal::from),
            Err(refusal) => Err(refusal),
        };
        let topic = match created {
            Ok(topic) => topic,
            // Someone else may have created it meanwhile, and with settings that do suit the cluster.
            Err(refusal) => {
                self.cluster.catch_up().await?;
                known().ok_or(refusal)?
            }
        };
        await_leaders(&self.cluster, vec![topic.clone()], LEADER_WAIT_MS).await;
        Ok(topic)
    }

    fn offsets_topic(&self) -> Wanted {
        let groups = &self.settings.groups;
        let segment_bytes = groups.offsets_topic_segment_bytes.to_string();
        let config =
            [("cleanup.policy", "compact"), ("compression.type", "producer"), ("segment.bytes", &segment_bytes)];
        Wanted {
            partitions: Some(groups.offsets_topic_partitions),
            replication_factor: Some(groups.offsets_topic_replication_factor),
            config: config.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        }
    }

    fn transactions_topic(&self) -> Wanted {
        let transactions = &self.settings.transactions;
        let config = [
            ("cleanup.policy", "compact"),
            ("compression.type", "uncompressed"),
            ("min.insync.replicas", &transactions.topic_min_insync_replicas.to_string()),
            ("segment.bytes", &transactions.topic_segment_bytes.to_string()),
        ];
        Wanted {
            partitions: Some(transactions.topic_partitions),
            replication_factor: Some(transactions.topic_replication_factor),
            config: config.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        }
    }

    pub(super) fn topic_defaults(&self) -> TopicDefaults {
        self.live.current().topics.clone()
    }

    pub(super) fn default_partitions(&self) -> i32 {
        self.settings.admin.default_partitions
    }

    /// Fills in the defaults, and checks the result against the view and the number of registered bookies.
    pub(super) fn plan(&self, name: &str, wanted: Wanted, bookies: usize) -> Result<NewTopic, Refusal> {
        self.check_name_is_free(name)?;
        rules::check_config(name, &wanted.config, &self.topic_defaults())?;
        let asked = wanted.replication_factor.unwrap_or(self.settings.admin.default_replication_factor);
        let replication_factor = self.copies(asked, bookies)?;
        let partitions = wanted.partitions.unwrap_or(self.settings.admin.default_partitions);
        if partitions < 1 {
            let message = format!("a topic needs at least one partition, not {partitions}");
            return Err(Refusal::new(ResponseError::InvalidPartitions, message));
        }
        rules::check_partition_limit(partitions.into())?;
        Ok(NewTopic {
            name: name.into(),
            partitions,
            replication_factor,
            config: wanted.config,
            assignment: Assignment::new(),
        })
    }

    pub(super) fn check_name_is_free(&self, name: &str) -> Result<(), Refusal> {
        rules::check_name(name)?;
        let view = self.cluster.view();
        if view.topic(name).is_some() {
            return Err(TopicError::Exists.into());
        }
        if let Some(other) = view.topic_colliding_with(name) {
            let message = format!("{name:?} collides with the topic {other:?}: metrics do not tell '.' from '_'");
            return Err(Refusal::new(ResponseError::InvalidTopicException, message));
        }
        Ok(())
    }

    /// The replication factor that is stored for one that is asked for.
    pub(super) fn copies(&self, asked: i16, bookies: usize) -> Result<i16, Refusal> {
        let problem = match usize::try_from(asked) {
            Ok(0) | Err(_) => format!("a replication factor is at least 1, not {asked}"),
            // So that settings made for production run unchanged.
            Ok(_) if self.settings.standalone => return Ok(1),
            Ok(copies) if copies <= bookies => return Ok(asked),
            Ok(_) => format!(
                "a replication factor of {asked} needs as many bookies, and the cluster has {bookies}: \
                 start more, or ask for fewer copies"
            ),
        };
        Err(Refusal::new(ResponseError::InvalidReplicationFactor, problem))
    }
}
