//! The coordinator's behaviour, as transcripts of the protocol. `transcript.rs` and `script.rs` explain how to read one.

mod consumers;
mod membership;
mod moves;
mod offsets;
mod pending_offsets;
mod random;
mod rebalances;
mod records;
mod removal;
mod script;
mod static_members;
mod transactions;
mod transcript;

use std::time::Duration;

use daybook_coordinator::{Assignor, Config, ConsumerConfig};

fn config() -> Config {
    Config {
        session_timeouts: Duration::from_secs(6)..=Duration::from_secs(1800),
        initial_rebalance_delay: Duration::ZERO,
        max_group_size: usize::MAX,
        max_offset_metadata: 16,
        max_write_bytes: 1 << 20,
        consumers: ConsumerConfig {
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(5),
            max_size: usize::MAX,
            assignors: vec![Assignor::Uniform, Assignor::Range],
        },
    }
}
