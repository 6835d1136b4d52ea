//! What the coordinator is told by its caller: its settings, and the time.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use crate::consumer::Assignor;

#[derive(Clone, Debug)]
pub struct Config {
    /// From `group.min.session.timeout.ms` to `group.max.session.timeout.ms`.
    pub session_timeouts: RangeInclusive<Duration>,
    /// `group.initial.rebalance.delay.ms`.
    pub initial_rebalance_delay: Duration,
    /// `group.max.size`.
    pub max_group_size: usize,
    /// `offset.metadata.max.bytes`, which despite its name counts UTF-16 units, as it does in Kafka.
    pub max_offset_metadata: usize,
    /// The most bytes of keys and values in one [`Write`](crate::Write), and so in one commit or one group's record.
    pub max_write_bytes: usize,
    pub consumers: ConsumerConfig,
}

/// For groups under the consumer protocol, whose members have no say in these.
#[derive(Clone, Debug)]
pub struct ConsumerConfig {
    /// `group.consumer.session.timeout.ms`.
    pub session_timeout: Duration,
    /// `group.consumer.heartbeat.interval.ms`.
    pub heartbeat_interval: Duration,
    /// `group.consumer.max.size`.
    pub max_size: usize,
    /// `group.consumer.assignors`: at least one, of which the first is the default.
    pub assignors: Vec<Assignor>,
}

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Decides every timeout.
    pub instant: Instant,
    /// Milliseconds since 1970. Stamps records, and decides what has expired.
    pub unix_ms: i64,
}
