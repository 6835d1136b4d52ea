//! The settings of a broker and of its topics, under Kafka's names.
//!
//! Text is checked here, once. The rest of the broker sees only the typed values below. They are those of its start,
//! so whatever uses a key that can change asks `Live` for them afresh.

mod describe;
mod listeners;
mod live;
mod security;
#[cfg(test)]
mod tests;
mod topic;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::Advertised;
use daybook_settings::broker::{self, BROKER_TABLE};
use daybook_settings::topic::TOPIC_TABLE;
use daybook_settings::{Address, Error, Key, Value, Values};

pub use describe::{ConfigSource, ConfigType, Description, Synonym};
pub use listeners::Listener;
pub use live::is_live;
pub(crate) use live::{Config, Live, live_key};
use live::{Layers, Overrides};
pub use security::SecuritySettings;
pub(crate) use security::{Login, SaslTerms, Terms};
pub use topic::{TopicCompression, TopicDefaults, TopicSettings};

const MIB: u64 = 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Beside its one bookie, with no other broker.
    Standalone,
    Broker {
        peer_listen: Option<Address>,
    },
}

/// What some defaults depend on.
#[derive(Clone, Debug)]
pub struct Machine {
    pub cores: usize,
    pub memory_limit: Option<u64>,
    pub host_name: String,
}

#[derive(Clone, Debug)]
pub struct BrokerSettings {
    /// Any replication factor is accepted, and one copy is kept.
    pub standalone: bool,
    pub id: Option<i32>,
    pub rack: Option<String>,
    /// The time to live of the broker's lease: whole seconds, and at least two.
    pub session_timeout: Duration,
    pub warm_up: Duration,
    /// At least one.
    pub listeners: Vec<Listener>,
    /// A standalone server has none.
    pub peer_listener: Option<Listener>,
    pub security: SecuritySettings,
    pub network: NetworkSettings,
    pub fetch: FetchSettings,
    pub admin: AdminSettings,
    pub log: LogSettings,
    pub groups: GroupSettings,
    pub transactions: TransactionSettings,
    pub cleaner: CleanerSettings,
    pub topics: TopicDefaults,
    layers: Arc<Layers>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkSettings {
    pub threads: usize,
    pub queued_max_requests: usize,
    /// It may be less than `max_request_bytes`.
    pub queued_max_request_bytes: usize,
    pub max_request_bytes: usize,
    /// `None` leaves it to the kernel.
    pub send_buffer_bytes: Option<usize>,
    pub receive_buffer_bytes: Option<usize>,
    pub max_connections: usize,
    pub max_connections_per_ip: usize,
    pub max_connections_per_ip_overrides: BTreeMap<IpAddr, usize>,
    pub max_idle: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchSettings {
    pub max_bytes: usize,
    pub session_slots: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AdminSettings {
    pub default_partitions: i32,
    pub default_replication_factor: i16,
    pub auto_create_topics: bool,
    pub delete_topics: bool,
    pub max_page_partitions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogSettings {
    pub tail_cache_bytes: usize,
    pub retention_check_interval: Duration,
    pub replica_lag_max: Duration,
    pub producer_id_expiration: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    pub initial_rebalance_delay: Duration,
    pub min_session_timeout: Duration,
    pub max_session_timeout: Duration,
    pub max_size: usize,
    pub offset_metadata_max_bytes: usize,
    pub offsets_commit_timeout: Duration,
    pub offsets_topic_partitions: i32,
    pub offsets_topic_replication_factor: i16,
    pub offsets_topic_segment_bytes: u64,
    pub offsets_retention: Duration,
    pub offsets_retention_check_interval: Duration,
    pub consumer_session_timeout: Duration,
    pub consumer_heartbeat_interval: Duration,
    pub consumer_max_size: usize,
    /// One or both of `uniform` and `range`. The first is the default.
    pub consumer_assignors: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransactionSettings {
    pub max_timeout: Duration,
    pub id_expiration: Duration,
    pub verify_partitions: bool,
    pub topic_partitions: i32,
    pub topic_replication_factor: i16,
    pub topic_min_insync_replicas: usize,
    pub topic_segment_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanerSettings {
    pub backoff: Duration,
    pub dedupe_buffer_bytes: usize,
    pub max_bytes_per_second: Option<u64>,
}

impl BrokerSettings {
    /// `values` covers [`BROKER_TABLE`]. It is given the defaults that depend on the role and the machine.
    pub fn new(values: &mut Values, role: &Role, machine: &Machine) -> Result<Self, Error> {
        let share_of_memory = |share, otherwise| machine.memory_limit.map_or(otherwise, |limit| limit / share);
        let queue_bytes = share_of_memory(8, 128 * MIB);
        values.set_default("num.network.threads", Value::Number(machine.cores as i64));
        values.set_default("queued.max.request.bytes", Value::Number(queue_bytes as i64));

        let listeners = listeners::for_clients(values, role, machine)?;
        listeners::warn_of_stale_advertising(values);
        let peer_listener = match role {
            Role::Standalone => {
                values.set_default("group.initial.rebalance.delay.ms", Value::Number(0));
                None
            }
            Role::Broker { peer_listen } => {
                for name in ["log.dirs", "log.dir"] {
                    values.disregard(name, "a broker keeps no data. Give each bookie a --data-dir");
                }
                Some(listeners::for_peers(values, &listeners, peer_listen.as_ref(), machine)?)
            }
        };
        let security = SecuritySettings::new(values, &listeners, role)?;
        broker::check_topic_defaults(values)?;
        let at_start = Arc::new(values.clone());
        let layers = Arc::new(Layers { at_start, overrides: Overrides::default(), in_force: values.clone() });
        Ok(Self {
            standalone: *role == Role::Standalone,
            id: broker_id(values)?,
            rack: values.text("broker.rack").map(str::to_owned),
            session_timeout: Duration::from_secs(values.number::<u64>("broker.session.timeout.ms").div_ceil(1000)),
            warm_up: values.duration("broker.warmup.ms"),
            listeners,
            peer_listener,
            security,
            network: NetworkSettings::new(values, queue_bytes as usize)?,
            fetch: FetchSettings {
                max_bytes: values.number("fetch.max.bytes"),
                session_slots: values.number("max.incremental.fetch.session.cache.slots"),
            },
            admin: AdminSettings {
                default_partitions: values.number("num.partitions"),
                default_replication_factor: values.number("default.replication.factor"),
                auto_create_topics: values.flag("auto.create.topics.enable"),
                delete_topics: values.flag("delete.topic.enable"),
                max_page_partitions: values.number("max.request.partition.size.limit"),
            },
            log: LogSettings {
                tail_cache_bytes: share_of_memory(4, 64 * MIB) as usize,
                retention_check_interval: values.duration("log.retention.check.interval.ms"),
                replica_lag_max: values.duration("replica.lag.time.max.ms"),
                producer_id_expiration: values.duration("producer.id.expiration.ms"),
            },
            groups: GroupSettings::new(values)?,
            transactions: TransactionSettings {
                max_timeout: values.duration("transaction.max.timeout.ms"),
                id_expiration: values.duration("transactional.id.expiration.ms"),
                verify_partitions: values.flag("transaction.partition.verification.enable"),
                topic_partitions: values.number("transaction.state.log.num.partitions"),
                topic_replication_factor: values.number("transaction.state.log.replication.factor"),
                topic_min_insync_replicas: values.number("transaction.state.log.min.isr"),
                topic_segment_bytes: values.number("transaction.state.log.segment.bytes"),
            },
            cleaner: CleanerSettings::new(values),
            topics: TopicDefaults::new(layers.clone(), None),
            layers,
        })
    }

    /// What clients are told, once the listeners have their ports.
    pub(crate) fn advertised(&self) -> Vec<Advertised> {
        let advertised = |Listener { name, bind, advertised }: &Listener| {
            let Address { host, port } = advertised.or_port(bind.port);
            Advertised { name: name.clone(), host, port }
        };
        self.listeners.iter().map(advertised).collect()
    }

    /// Every broker key.
    pub fn describe(&self) -> Vec<Description> {
        // Flags and older keys may have set these, and tools expect Kafka's full form.
        let in_full = |address: fn(&Listener) -> &Address| {
            let items = self.listeners.iter().map(|listener| format!("{}://{}", listener.name, address(listener)));
            Some(Value::Text(items.collect::<Vec<_>>().join(",")))
        };
        let describe = |key: &Key| {
            let value = match key.name {
                "listeners" => in_full(|listener| &listener.bind),
                "advertised.listeners" => in_full(|listener| &listener.advertised),
                name => self.layers.in_force.get(name).cloned(),
            };
            // A key that is set shows those that it overrides, as log.retention.ms does log.retention.hours.
            let mut families = TOPIC_TABLE.keys.iter().map(topic::broker_keys);
            let family = families.find(|names| value.is_some() && names.first() == Some(&key.name));
            let synonyms = describe::synonyms(&self.layers, family.unwrap_or(&[key.name]));
            Description::new(key, value.as_ref(), synonyms, !is_live(key.name))
        };
        BROKER_TABLE.keys.iter().map(describe).collect()
    }

    /// Only what has been set for all brokers while they ran.
    pub fn describe_cluster(&self) -> Vec<Description> {
        let describe = |(name, value): (&String, &String)| {
            let key = BROKER_TABLE.key(name).ok()?;
            let synonym = Synonym { name: key.name, value: value.clone(), source: ConfigSource::LiveCluster };
            Some(Description::new(key, Some(&Value::Text(value.clone())), vec![synonym], !is_live(name)))
        };
        self.overrides().cluster.iter().filter_map(describe).collect()
    }

    /// What Kafka lets each group set for itself. Here all groups have the broker's values.
    pub fn describe_group(&self) -> Vec<Description> {
        let describe = |name: &'static str| {
            let (values, synonyms) = (&self.layers.in_force, describe::synonyms(&self.layers, &[name]));
            let own_name = name.trim_start_matches("group.");
            Description { name: own_name, ..Description::new(values.key(name), values.get(name), synonyms, true) }
        };
        ["group.consumer.heartbeat.interval.ms", "group.consumer.session.timeout.ms"].map(describe).into()
    }
}

fn broker_id(values: &Values) -> Result<Option<i32>, Error> {
    let (broker_id, node_id) = (values.optional_number("broker.id"), values.optional_number("node.id"));
    let undecided = values.deciding(&["broker.id", "node.id"]) != values.deciding(&["node.id", "broker.id"]);
    if undecided && broker_id.zip(node_id).is_some_and(|(a, b): (i32, i32)| a != b) {
        return Err(values.invalid("node.id", "broker.id gives another id. Remove one of them"));
    }
    Ok(values.optional_number(values.deciding(&["node.id", "broker.id"])))
}

impl NetworkSettings {
    fn new(values: &Values, default_queue_bytes: usize) -> Result<Self, Error> {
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

impl CleanerSettings {
    fn new(values: &Values) -> Self {
        Self {
            backoff: values.duration("log.cleaner.backoff.ms"),
            dedupe_buffer_bytes: values.number("log.cleaner.dedupe.buffer.size"),
            max_bytes_per_second: values.optional_number("log.cleaner.io.max.bytes.per.second"),
        }
    }
}

impl GroupSettings {
    fn new(values: &Values) -> Result<Self, Error> {
        let (min_session_timeout, max_session_timeout) = broker::session_timeouts(values)?.into_inner();
        broker::check_consumer_protocol(values)?;
        let assignors: Vec<_> = values.list("group.consumer.assignors").collect();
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
            consumer_assignors: match (assignors[0], assignors.iter().any(|&other| other != assignors[0])) {
                ("uniform", true) => &["uniform", "range"],
                ("uniform", false) => &["uniform"],
                (_, true) => &["range", "uniform"],
                (_, false) => &["range"],
            },
        })
    }
}
