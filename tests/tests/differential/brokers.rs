//! The two brokers under comparison, with the same settings.
//!
//! ACLs are on. A client that does not log in is a super user, and a second listener has the users who do.

use std::collections::BTreeMap;
use std::env;
use std::net::SocketAddr;
use std::ops::RangeInclusive;

use daybook_tests::{AUTHORIZER, Kafka, Server, now_ms, wait_until};
use daybook_wire::ApiKey;
use daybook_wire::messages::ApiVersionsRequest;
use serde_json::json;

use crate::link::{Link, succeeded};
use crate::protocol::{Api, Protocol};

const SETTINGS: [&str; 12] = [
    "super.users=User:ANONYMOUS",
    "sasl.enabled.mechanisms=PLAIN",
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

const DAYBOOK_LISTENERS: &str = "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0";

/// One for each of the episodes that run at once. They mostly wait for one broker or the other.
pub(crate) const USERS: [&str; 6] = ["diff_a", "diff_b", "diff_c", "diff_d", "diff_e", "diff_f"];
pub(crate) const PASSWORD: &str = "password";

/// Between them, these belong to every partition of an internal topic.
const KEY_OF_EACH_COORDINATOR: [&str; 4] = ["a", "b", "c", "d"];

/// Like Kafka, Daybook advertises older versions of Produce than it serves.
const OLDEST_PRODUCE: i16 = 3;

pub(crate) struct Brokers {
    pub(crate) protocol: Protocol,
    /// Kafka's, then Daybook's.
    pub(crate) addresses: [SocketAddr; 2],
    pub(crate) login_addresses: [SocketAddr; 2],
    /// Keeps names fresh in a Kafka that has seen other runs.
    pub(crate) run: String,
    advertised: BTreeMap<i16, RangeInclusive<i16>>,
    daybook: Server,
    _kafka: Option<Kafka>,
}

impl Brokers {
    pub(crate) fn start() -> Self {
        let authorizer = format!("authorizer.class.name={AUTHORIZER}");
        let settings = [&SETTINGS[..], &[&authorizer]].concat();
        let flags = settings.iter().chain([&DAYBOOK_LISTENERS]).flat_map(|setting| ["--set", setting]);
        let daybook = Server::standalone(&flags.collect::<Vec<_>>());
        USERS.iter().for_each(|user| daybook.connect().set_password(user, PASSWORD));
        let ([address, login_address], run, kafka) = match env::var("DIFFERENTIAL_KAFKA") {
            Ok(addresses) => (two_addresses(&addresses), format!("{:x}", now_ms()), None),
            Err(_) => {
                let users = USERS.map(|user| (user, PASSWORD));
                let kafka = Kafka::with_users(&[&settings[..], &KAFKA_SETTINGS].concat(), &users);
                ([kafka.address(), kafka.login_address()], String::new(), Some(kafka))
            }
        };
        let advertised = advertised(&daybook);
        let protocol = Protocol::load(&advertised.keys().copied().collect::<Vec<_>>());
        let addresses = [address, daybook.address()];
        let login_addresses = [login_address, two_addresses(daybook.announced("listen"))[1]];
        let brokers = Self { protocol, addresses, login_addresses, run, advertised, daybook, _kafka: kafka };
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
        let mut link = Link::new(address, "start", None);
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

fn two_addresses(list: &str) -> [SocketAddr; 2] {
    let (first, second) = list.split_once(',').expect("a comma separates two addresses");
    [first, second].map(|address| address.parse().unwrap())
}

/// By API key.
pub(crate) fn advertised(daybook: &Server) -> BTreeMap<i16, RangeInclusive<i16>> {
    let apis = daybook.connect().call(&ApiVersionsRequest::default(), 0).api_keys;
    apis.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect()
}

pub(crate) fn served(key: i16, advertised: &RangeInclusive<i16>) -> RangeInclusive<i16> {
    if key == ApiKey::Produce as i16 { OLDEST_PRODUCE..=*advertised.end() } else { advertised.clone() }
}
