//! The settings of a broker and of its topics, under Kafka's names.
//!
//! Text is checked here, once. The rest of the broker sees only typed values. They are those of its start, so
//! whatever uses a key that can change asks `Live` for them afresh.

mod describe;
mod listeners;
mod live;
mod parts;
mod security;
#[cfg(test)]
mod tests;
mod topic;

use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{Advertised, BrokerId};
use daybook_settings::{Address, Error, Value, Values, broker};

pub(crate) use describe::Description;
pub(crate) use listeners::Listener;
pub use live::is_live;
pub(crate) use live::{Config, Live, live_key};
use live::{Layers, Overrides};
pub use parts::NetworkSettings;
pub(crate) use parts::{AdminSettings, CleanerSettings, TransactionSettings};
use parts::{FetchSettings, GroupSettings, LogSettings};
pub use security::SecuritySettings;
pub(crate) use security::{Login, SaslTerms, Terms};
pub(crate) use topic::TopicDefaults;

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
    pub(crate) standalone: bool,
    pub(crate) id: Option<i32>,
    pub(crate) rack: Option<String>,
    /// The time to live of the broker's lease: whole seconds, and at least two.
    pub(crate) session_timeout: Duration,
    pub(crate) warm_up: Duration,
    /// At least one.
    pub(crate) listeners: Vec<Listener>,
    /// A standalone server has none.
    pub(crate) peer_listener: Option<Listener>,
    pub security: SecuritySettings,
    pub network: NetworkSettings,
    pub(crate) fetch: FetchSettings,
    pub(crate) admin: AdminSettings,
    pub(crate) log: LogSettings,
    pub(crate) groups: GroupSettings,
    pub(crate) transactions: TransactionSettings,
    pub(crate) cleaner: CleanerSettings,
    pub(crate) topics: TopicDefaults,
    layers: Arc<Layers>,
}

impl BrokerSettings {
    /// `values` covers [`broker::BROKER_TABLE`]. It is given the defaults that depend on the role and the machine.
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
            fetch: FetchSettings::new(values),
            admin: AdminSettings::new(values),
            log: LogSettings::new(values, share_of_memory(4, 64 * MIB) as usize),
            groups: GroupSettings::new(values)?,
            transactions: TransactionSettings::new(values),
            cleaner: CleanerSettings::new(values),
            topics: TopicDefaults::new(layers.clone(), None),
            layers,
        })
    }

    /// What the broker joins with, once the listeners have their ports.
    pub(crate) fn for_cluster(&self) -> daybook_cluster::Config {
        daybook_cluster::Config {
            id: self.id.map(BrokerId),
            listeners: self.advertised(),
            zone: self.rack.clone(),
            lease: self.session_timeout,
            warm_up: self.warm_up,
        }
    }

    /// What clients are told, once the listeners have their ports.
    pub(crate) fn advertised(&self) -> Vec<Advertised> {
        let advertised = |Listener { name, bind, advertised }: &Listener| {
            let Address { host, port } = advertised.or_port(bind.port);
            Advertised { name: name.clone(), host, port }
        };
        self.listeners.iter().map(advertised).collect()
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
