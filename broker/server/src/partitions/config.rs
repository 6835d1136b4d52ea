//! A topic's settings, in the terms of the log and of batch validation.

use daybook_cluster::Topic;
use daybook_ledger::Policy;
use daybook_log::{Compaction, PartitionConfig};
use daybook_settings::Problem;
use daybook_wire::{Levels, Rules, TimestampType};

use crate::clock::millis;
use crate::settings::BrokerSettings;

pub(crate) struct Resolved {
    pub(super) config: PartitionConfig,
    pub(crate) rules: Rules,
    pub(crate) deletable: bool,
}

pub(crate) fn resolve(topic: &Topic, broker: &BrokerSettings) -> Result<Resolved, Problem> {
    let settings = broker.topics.resolve(&topic.config)?;
    let copies = topic.replication_factor as usize;
    let config = PartitionConfig {
        policy: Policy {
            essential: topic.is_internal(),
            copies,
            minimum_copies: settings.min_insync_replicas.min(copies),
            roll_bytes: settings.segment_bytes,
            roll_age: settings.segment_age,
        },
        retention: settings.retention.filter(|_| settings.delete),
        retention_bytes: settings.retention_bytes.filter(|_| settings.delete),
        compaction: settings.compact.then(|| Compaction {
            delete_retention: settings.delete_retention,
            min_lag: settings.min_compaction_lag,
            max_lag: Some(settings.max_compaction_lag).filter(|&lag| millis(lag) < i64::MAX),
            min_dirty_ratio: settings.min_cleanable_dirty_ratio,
        }),
        producer_expiration: broker.log.producer_id_expiration,
    };
    let rules = Rules {
        max_bytes: settings.max_message_bytes,
        codec: settings.compression,
        levels: Levels { gzip: settings.gzip_level, zstd: settings.zstd_level },
        timestamp_type: if settings.log_append_time { TimestampType::LogAppendTime } else { TimestampType::CreateTime },
        timestamp_before_max_ms: millis(settings.timestamp_before_max),
        timestamp_after_max_ms: millis(settings.timestamp_after_max),
        zstd_allowed: true,
        keyed: settings.compact,
    };
    Ok(Resolved { config, rules, deletable: settings.delete })
}
