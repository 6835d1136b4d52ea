//! The settings that belong to one part of a broker, each beside the keys that it is read from.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use daybook_coordinator::Assignor;
use daybook_settings::{Error, Values, broker};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkSettings {
    pub threads: usize,
    pub(crate) queued_max_requests: usize,
    /// It may be less than `max_request_bytes`.
    pub(crate) queued_max_request_bytes: usize,
    pub(crate) max_request_bytes: usize,
    /// `None` leaves it to the kernel.
    pub(crate) send_buffer_bytes: Option<usize>,
    pub(crate) receive_buffer_bytes: Option<usize>,
    pub(crate) max_connections: usize,
    pub(crate) max_connections_per_ip: usize,
    pub(crate) max_connections_per_ip_overrides: BTreeMap<IpAddr, usize>,
    pub(crate) max_idle: Option<Duration>,
}

impl NetworkSettings {
    pub(super) fn new(values: &Values, default_queue_bytes: usize) -> Result<Self, Error> {
        let positive = |name| values.optional_number(name).filter(|&bytes: &usize| bytes > 0);
        Ok(Self {
            threads: values.number("num.network.threads"),
            queued_max_requests: values.number("queued.max.requests"),
            // Kafka's default of -1 means no bound, but here every queue has one.
            queued_max_request_bytes: positive("queued.max.request.bytes").unwrap_or(default_queue_bytes),
            max_request_bytes: values.number("socket.request.max.bytes"),
            send_buffer_bytes: positive("socket.send.buffer.bytes"),
            receive_buffer_bytes: positive("socket.receive.buffer.bytes"),
            max_connections: values.number("max.connections"),
            max_connections_per_ip: values.number("max.connections.per.ip"),
            max_connections_per_ip_overrides: broker::connection_overrides(values)?,
            max_idle: values.optional_duration("connections.max.idle.ms"),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FetchSettings {
    pub(crate) max_bytes: usize,
    pub(crate) session_slots: usize,
}

impl FetchSettings {
    pub(super) fn new(values: &Values) -> Self {
        Self {
            max_bytes: values.number("fetch.max.bytes"),
            session_slots: values.number("max.incremental.fetch.session.cache.slots"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AdminSettings {
    pub(crate) default_partitions: i32,
    pub(crate) default_replication_factor: i16,
    pub(crate) auto_create_topics: bool,
    pub(crate) delete_topics: bool,
    pub(crate) max_page_partitions: usize,
}

impl AdminSettings {
    pub(super) fn new(values: &Values) -> Self {
        Self {
            default_partitions: values.number("num.partitions"),
            default_replication_factor: values.number("default.replication.factor"),
            auto_create_topics: values.flag("auto.create.topics.enable"),
            delete_topics: values.flag("delete.topic.enable"),
            max_page_partitions: values.number("max.request.partition.size.limit"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LogSettings {
    pub(crate) tail_cache_bytes: usize,
    pub(crate) retention_check_interval: Duration,
    pub(crate) replica_lag_max: Duration,
    pub(crate) producer_id_expiration: Duration,
}

impl LogSettings {
    pub(super) fn new(values: &Values, tail_cache_bytes: usize) -> Self {
        Self {
            tail_cache_bytes,
            retention_check_interval: values.duration("log.retention.check.interval.ms"),
            replica_lag_max: values.duration("replica.lag.time.max.ms"),
            producer_id_expiration: values.duration("producer.id.expiration.ms"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GroupSettings {
    pub(crate) initial_rebalance_delay: Duration,
    pub(crate) min_session_timeout: Duration,
    pub(crate) max_session_timeout: Duration,
    pub(crate) max_size: usize,
    pub(crate) offset_metadata_max_bytes: usize,
    pub(crate) offsets_commit_timeout: Duration,
    pub(crate) offsets_topic_partitions: i32,
    pub(crate) offsets_topic_replication_factor: i16,
    pub(crate) offsets_topic_segment_bytes: u64,
    pub(crate) offsets_retention: Duration,
    pub(crate) offsets_retention_check_interval: Duration,
    pub(crate) consumer_session_timeout: Duration,
    pub(crate) consumer_heartbeat_interval: Duration,
    pub(crate) consumer_max_size: usize,
    /// At least one. The first is the default.
    pub(crate) consumer_assignors: Vec<Assignor>,
}

impl GroupSettings {
    pub(super) fn new(values: &Values) -> Result<Self, Error> {
        let (min_session_timeout, max_session_timeout) = broker::session_timeouts(values)?.into_inner();
        broker::check_consumer_protocol(values)?;
        Ok(Self {
            initial_rebalance_delay: values.duration("group.initial.rebalance.delay.ms"),
            min_session_timeout,
            max_session_timeout,
            max_size: values.number("group.max.size"),
            offset_metadata_max_bytes: values.number("offset.metadata.max.bytes"),
            offsets_commit_timeout: values.duration("offsets.commit.timeout.ms"),
            offsets_topic_partitions: values.number("offsets.topic.num.partitions"),
            offsets_topic_replication_factor: values.number("offsets.topic.replication.factor"),
            offsets_topic_segment_bytes: values.number("offsets.topic.segment.bytes"),
            offsets_retention: values.duration("offsets.retention.minutes"),
            offsets_retention_check_interval: values.duration("offsets.retention.check.interval.ms"),
            consumer_session_timeout: values.duration("group.consumer.session.timeout.ms"),
            consumer_heartbeat_interval: values.duration("group.consumer.heartbeat.interval.ms"),
            consumer_max_size: values.number("group.consumer.max.size"),
            consumer_assignors: values.list("group.consumer.assignors").filter_map(Assignor::named).collect(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TransactionSettings {
    pub(crate) max_timeout: Duration,
    pub(crate) id_expiration: Duration,
    pub(crate) verify_partitions: bool,
    pub(crate) topic_partitions: i32,
    pub(crate) topic_replication_factor: i16,
    pub(crate) topic_min_insync_replicas: usize,
    pub(crate) topic_segment_bytes: u64,
}

impl TransactionSettings {
    pub(super) fn new(values: &Values) -> Self {
        Self {
            max_timeout: values.duration("transaction.max.timeout.ms"),
            id_expiration: values.duration("transactional.id.expiration.ms"),
            verify_partitions: values.flag("transaction.partition.verification.enable"),
            topic_partitions: values.number("transaction.state.log.num.partitions"),
            topic_replication_factor: values.number("transaction.state.log.replication.factor"),
            topic_min_insync_replicas: values.number("transaction.state.log.min.isr"),
            topic_segment_bytes: values.number("transaction.state.log.segment.bytes"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CleanerSettings {
    pub(crate) backoff: Duration,
    pub(crate) dedupe_buffer_bytes: usize,
    pub(crate) max_bytes_per_second: Option<u64>,
}

impl CleanerSettings {
    pub(super) fn new(values: &Values) -> Self {
        Self {
            backoff: values.duration("log.cleaner.backoff.ms"),
            dedupe_buffer_bytes: values.number("log.cleaner.dedupe.buffer.size"),
            max_bytes_per_second: values.optional_number("log.cleaner.io.max.bytes.per.second"),
        }
    }
}
