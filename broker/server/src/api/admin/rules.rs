//! What a client may ask of a topic.

use daybook_cluster::{INTERNAL_TOPICS, Topic};
use daybook_settings::topic::MAX_PARTITIONS;
use daybook_wire::ResponseError;

use super::Refusal;
use crate::settings::{AdminSettings, Config, TopicDefaults};

const MAX_NAME_BYTES: usize = 249;

pub(crate) fn check_name(name: &str) -> Result<(), Refusal> {
    let problem = if name.is_empty() {
        "a topic's name cannot be empty".into()
    } else if name == "." || name == ".." {
        format!("a topic cannot be named {name:?}")
    } else if name.len() > MAX_NAME_BYTES {
        format!("a topic's name has at most {MAX_NAME_BYTES} characters")
    } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        format!("a topic's name has only ASCII letters, digits, '.', '_' and '-', unlike {name:?}")
    } else {
        return Ok(());
    };
    Err(Refusal::new(ResponseError::InvalidTopicException, problem))
}

/// Coordinators are found by the number of such a topic's partitions, and its records are their only state.
pub(super) fn check_not_internal(name: &str) -> Result<(), Refusal> {
    if INTERNAL_TOPICS.contains(&name) {
        return Err(Refusal::invalid_request(format!("{name} is internal, and only the brokers manage it")));
    }
    Ok(())
}

pub(crate) fn check_partition_limit(partitions: i64) -> Result<(), Refusal> {
    if partitions > MAX_PARTITIONS.into() {
        let message =
            format!("{partitions} partitions are too many: a topic, or one request, has at most {MAX_PARTITIONS}");
        return Err(Refusal::new(ResponseError::PolicyViolation, message));
    }
    Ok(())
}

pub(super) fn grow(topic: &mut Topic, partitions: i32) -> Result<(), Refusal> {
    if partitions <= topic.partitions {
        let message = format!("the topic has {} partitions, and can only be given more", topic.partitions);
        return Err(Refusal::new(ResponseError::InvalidPartitions, message));
    }
    check_partition_limit(partitions.into())?;
    topic.partitions = partitions;
    Ok(())
}

pub(super) fn check_deletion_is_enabled(settings: AdminSettings) -> Result<(), Refusal> {
    if !settings.delete_topics {
        let message = "topics cannot be deleted while delete.topic.enable is false";
        return Err(Refusal::new(ResponseError::TopicDeletionDisabled, message));
    }
    Ok(())
}

/// Whether the topic may have these settings, each of which is valid by itself.
pub(super) fn check_config(name: &str, config: &Config, defaults: &TopicDefaults) -> Result<(), Refusal> {
    if INTERNAL_TOPICS.contains(&name) && config.get("cleanup.policy").is_none_or(|policy| policy != "compact") {
        let message = format!("{name} must keep cleanup.policy=compact: its oldest records may still be needed");
        return Err(Refusal::new(ResponseError::InvalidConfig, message));
    }
    Ok(defaults.check(config)?)
}
