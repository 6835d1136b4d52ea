//! Topics, and the requests that make and change them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// In order of name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topics {
    pub topics: Vec<Topic>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Topic {
    pub name: String,
    /// A topic that is deleted and created again has a new one.
    pub id: String,
    /// Only the brokers manage it.
    pub internal: bool,
    pub partitions: i32,
    pub replication_factor: i16,
    /// Only the settings made on this topic, with plain values: `30d` reads back as `2592000000`. It is empty for a
    /// user that lacks DescribeConfigs on the topic.
    pub config: BTreeMap<String, String>,
}

/// What is left out takes the broker's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewTopic {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replication_factor: Option<i16>,
    #[serde(default)]
    pub config: BTreeMap<String, String>,
}

/// What is left out, or is so already, stays as it is. The rest is changed together or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TopicChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replication_factor: Option<i16>,
    /// `None` returns a key to its default.
    #[serde(default)]
    pub config: BTreeMap<String, Option<String>>,
    /// Leaves it to the controller again which brokers own the partitions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unassign: bool,
}
