//! The two brokers under comparison, with the same settings.

use std::collections::BTreeMap;
use std::env;
use std::net::SocketAddr;
use std::ops::RangeInclusive;

use daybook_tests::{Kafka, Server, now_ms, wait_until};
use daybook_wire::ApiKey;
use daybook_wire::messages::ApiVersionsRequest;
use serde_json::json;

use crate::link::{Link, succeeded};
use crate::protocol::{Api, Protocol};

const SETTINGS: [&str; 10] = [
    "offsets.commit.timeout.ms=90000",
    "node.id=1",
    "default.replication.factor=1",
    "min.insync.replicas=1",
    "group.initial.rebalance.delay.ms=0",
    "offsets.topic.num.partitions=4",
    "offsets.topic.replication.factor=1",
    "transaction.state.log.num.partitions=4",
    "transaction.state.log.replication.factor=1",
    "transaction.state.log.min.isr=1",
];

/// One makes Kafka quicker, and the other keeps it from fencing its own broker on a busy machine.
const KAFKA_SETTINGS: [&str; 2] = ["group.coordinator.append.linger.ms=0", "broker.session.timeout.ms=90000"];

/// Between them, these belong to every partition of an internal topic.
const KEY_OF_EACH_COORDINATOR: [&str; 4] = ["a", "b", "c", "d"];

/// Like Kafka, Daybook advertises older versions of Produce than it serves.
const OLDEST_PRODUCE: i16 = 3;

pub(crate) struct Brokers {
    pub(crate) protocol: Protocol,
    /// Kafka's, then Daybook's.
    pub(crate) addresses: [SocketAddr; 2],
    /// Keeps names fresh in a Kafka that has seen other runs.
    pub(crate) run: String,
    advertised: BTreeMap<i16, RangeInclusive<i16>>,
    daybook: Server,
    _kafka: Option<Kafka>,
}

impl Brokers {
    pub(crate) fn start() -> Self {
        let flags: Vec<_> = SETTINGS.iter().flat_map(|setting| ["--set", setting]).collect();
        let daybook = Server::standalone(&flags);
        let (address, run, kafka) = match env::var("DIFFERENTIAL_KAFKA") {
            Ok(address) => (address.parse().unwrap(), format!("{:x}", now_ms()), None),
            Err(_) => {
                let kafka = Kafka::start(&[&SETTINGS[..], &KAFKA_SETTINGS].concat());
                (kafka.address(), String::new(), Some(kafka))
            }
        };
        let advertised = advertised(&daybook);
        let protocol = Protocol::load(&advertised.keys().copied().collect::<Vec<_>>());
        let addresses = [address, daybook.address()];
        let brokers = Self { protocol, addresses, run, advertised, daybook, _kafka: kafka };
        addresses.into_iter().for_each(|address| brokers.await_coordinators(address));
        brokers
    }

    pub(crate) fn advertised(&self, api: &Api) -> RangeInclusive<i16> {
        self.advertised[&api.key].clone()
    }

    pub(crate) fn served(&self, api: &Api) -> RangeInclusive<i16> {
        served(api.key, &self.advertised(api))
    }

    pub(crate) fn daybook_log(&self) -> String {
        self.daybook.log()
    }

    fn await_coordinators(&self, address: SocketAddr) {
        let mut link = Link::new(address, "start");
        let keys = KEY_OF_EACH_COORDINATOR;
        for (api, version, request) in [
            ("FindCoordinator", 4, json!({"KeyType": 0, "CoordinatorKeys": keys})),
            ("FindCoordinator", 4, json!({"KeyType": 1, "CoordinatorKeys": keys})),
            ("DescribeGroups", 5, json!({"Groups": keys})),
            ("InitProducerId", 0, json!({"TransactionalId": null})),
        ] {
            wait_until(api, || succeeded(&link.call(self.protocol.api(api), version, &request)));
        }
        for key in keys {
            let request = json!({"TransactionalId": key, "TransactionTimeoutMs": 1000});
            wait_until("a transaction coordinator", || {
                succeeded(&link.call(self.protocol.api("InitProducerId"), 0, &request))
            });
        }
    }
}

/// By API key.
pub(crate) fn advertised(daybook: &Server) -> BTreeMap<i16, RangeInclusive<i16>> {
    let apis = daybook.connect().call(&ApiVersionsRequest::default(), 0).api_keys;
    apis.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect()
}

pub(crate) fn served(key: i16, advertised: &RangeInclusive<i16>) -> RangeInclusive<i16> {
    if key == ApiKey::Produce as i16 { OLDEST_PRODUCE..=*advertised.end() } else { advertised.clone() }
}
