//! `Topic`: a Kafka topic of one `Broker`.

use daybook_settings::topic::MAX_PARTITIONS;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::rule;
use super::{Config, DeletionPolicy, Status};

type TopicStatus = Status<TopicFacts>;

/// The topic that is wanted.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "daybook.dev", version = "v1alpha1", kind = "Topic", namespaced)]
#[kube(shortname = "dtopic", category = "daybook", status = "TopicStatus")]
#[kube(doc = "A Kafka topic of a Daybook cluster. It is created, or adopted if it exists.")]
#[kube(printcolumn(name = "Broker", type_ = "string", json_path = ".spec.brokerRef.name"))]
#[kube(printcolumn(name = "Topic", type_ = "string", json_path = ".status.topic"))]
#[kube(printcolumn(name = "Partitions", type_ = "integer", json_path = ".status.partitions"))]
#[kube(printcolumn(name = "Copies", type_ = "integer", json_path = ".status.replicationFactor"))]
#[kube(validation = (
    "has(self.spec.name) || size(self.metadata.name) <= 249",
    "A topic's name has at most 249 characters. Choose a shorter name, or give one as spec.name."
))]
#[kube(validation = (
    "(has(self.spec.name) ? self.spec.name : self.metadata.name) == \
     (has(oldSelf.spec.name) ? oldSelf.spec.name : self.metadata.name)",
    "spec.name is fixed, since a topic cannot be renamed. Undo this change, and create another Topic."
))]
#[serde(rename_all = "camelCase")]
pub(crate) struct TopicSpec {
    /// The Broker that serves the topic. Fixed.
    #[schemars(transform = rule(
        "self == oldSelf",
        "brokerRef is fixed, since a topic cannot move. Undo this change, and create another Topic.",
    ))]
    pub(crate) broker_ref: BrokerRef,
    /// The topic's name in Kafka. The default is the name of this resource. Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 249))]
    #[schemars(transform = rule(
        "self.matches('^[-_.a-zA-Z0-9]+$') && self != '.' && self != '..'",
        "Make a topic's name of letters, digits, dots, hyphens and underscores, and not just one or two dots.",
    ))]
    #[schemars(transform = rule(
        "!(self in ['__consumer_offsets', '__transaction_state'])",
        "The brokers look after this topic themselves. Change it through the config of the Broker.",
    ))]
    pub(crate) name: Option<String>,
    /// How many partitions it has, up to 10,000. It only grows. Without it, the broker's value stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_PARTITIONS))]
    #[schemars(transform = rule(
        "self >= oldSelf",
        "Partitions cannot be taken away. Keep their number, or create another topic with fewer.",
    ))]
    pub(crate) partitions: Option<i32>,
    /// How many bookies hold a copy of each record. Without it, the broker's value stands. After a change, the
    /// bookies add or drop copies of the records that they already hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 32_767))]
    pub(crate) replication_factor: Option<i32>,
    /// Settings of the topic, each a string, a boolean or a number. A change made to one of these by other means is
    /// reverted, and a key that is taken out returns to its default.
    #[serde(default, skip_serializing_if = "Config::is_empty")]
    pub(crate) config: Config,
    /// What becomes of the topic when this resource is deleted. With `Retain` it stays. With `Delete` it goes, and its
    /// records with it.
    #[serde(default)]
    pub(crate) deletion_policy: DeletionPolicy,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(crate) struct BrokerRef {
    /// The name of the Broker.
    #[schemars(length(min = 1, max = 253))]
    pub(crate) name: String,
    /// Its namespace, if that is not this resource's. The Broker must then list this one in `allowedNamespaces`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub(crate) namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TopicFacts {
    /// The topic's name in Kafka, for as long as this resource is the one that holds the topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) topic: Option<String>,
    /// How many partitions it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) partitions: Option<i32>,
    /// How many bookies hold a copy of each record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replication_factor: Option<i32>,
    /// The settings that this resource has set, and resets when they leave `config`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) config_keys: Vec<String>,
}

impl Topic {
    /// The topic's name in Kafka.
    pub(crate) fn topic_name(&self) -> &str {
        self.spec.name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}
