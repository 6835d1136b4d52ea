//! What fails, how, and under which load.

use daybook_tests::{Cluster, Server, Signal};

const TOPIC: &str = "t";
const GROUP: &str = "g";
const BOOKIES: usize = 3;
const BROKERS: usize = 3;

pub(super) struct Scenario {
    pub(super) name: &'static str,
    victim: Victim,
    fault: fn(&mut Server),
    traffic: Traffic,
}

enum Victim {
    /// One that is not the controller.
    Broker,
    Controller,
    Coordinator,
    /// It is in every ensemble, and there is no spare.
    Bookie,
}

enum Traffic {
    /// Two partitions on each broker, each with a record every 10 ms.
    Light,
    /// 1,000 partitions on each broker. Each of the victim's has a record every 200 ms.
    Wide,
    /// A member of a group commits, 10 ms after its last commit ended.
    Commits,
}

pub(super) const SCENARIOS: [Scenario; 9] = [
    Scenario::new("broker-killed", Victim::Broker, Server::kill, Traffic::Light),
    Scenario::new("controller-killed", Victim::Controller, Server::kill, Traffic::Light),
    Scenario::new("broker-silent", Victim::Broker, Server::pause, Traffic::Light),
    Scenario::new("controller-silent", Victim::Controller, Server::pause, Traffic::Light),
    Scenario::new("broker-terminated", Victim::Broker, |broker| broker.process().signal(Signal::TERM), Traffic::Light),
    Scenario::new("bookie-killed", Victim::Bookie, Server::kill, Traffic::Light),
    Scenario::new("bookie-paused", Victim::Bookie, Server::pause, Traffic::Light),
    Scenario::new("thousand-partitions", Victim::Broker, Server::kill, Traffic::Wide),
    Scenario::new("coordinator-killed", Victim::Coordinator, Server::kill, Traffic::Commits),
];

impl Scenario {
    const fn new(name: &'static str, victim: Victim, fault: fn(&mut Server), traffic: Traffic) -> Self {
        Self { name, victim, fault, traffic }
    }

    pub(super) fn named(name: &str) -> &'static Self {
        let found = SCENARIOS.iter().find(|scenario| scenario.name == name);
        found.unwrap_or_else(|| panic!("{name:?} is none of {:?}", SCENARIOS.map(|scenario| scenario.name)))
    }

    /// With default settings, but for a wait that precedes the measurement.
    pub(super) fn cluster(&self) -> Cluster {
        let cluster = Cluster::start(BOOKIES, BROKERS, &["--set=group.initial.rebalance.delay.ms=0"]);
        let each = if matches!(self.traffic, Traffic::Wide) { 1000 } else { 2 };
        cluster.client().create_topic(TOPIC, each * BROKERS as i32, 3, &[]);
        cluster
    }

    /// The arguments of the client.
    pub(super) fn load(&self, cluster: &Cluster, settings: &str) -> Vec<String> {
        let partitions = cluster.client().metadata(&[TOPIC]).topics.remove(0).partitions.into_iter();
        let (verb, pace_ms, subjects) = match self.traffic {
            Traffic::Light => ("produce", "10", partitions.map(|each| each.partition_index.to_string()).collect()),
            Traffic::Wide => {
                let victim = self.victim.broker(cluster);
                let led = partitions.filter(|each| Some(each.leader_id.0) == victim);
                ("produce", "200", led.map(|each| each.partition_index.to_string()).collect())
            }
            Traffic::Commits => ("commit", "10", vec![GROUP.to_owned()]),
        };
        [verb, &cluster.bootstrap(), TOPIC, settings, pace_ms].map(String::from).into_iter().chain(subjects).collect()
    }

    pub(super) fn strike(&self, cluster: &mut Cluster) {
        (self.fault)(match self.victim.broker(cluster) {
            Some(id) => cluster.broker_with_id(id),
            None => &mut cluster.bookies[0],
        });
    }
}

impl Victim {
    /// Its id, if it is a broker.
    fn broker(&self, cluster: &Cluster) -> Option<i32> {
        let controller = cluster.client().metadata(&[]).controller_id.0;
        match self {
            Self::Broker => cluster.brokers.iter().map(Server::broker_id).find(|&id| id != controller),
            Self::Controller => Some(controller),
            Self::Coordinator => Some(cluster.client().coordinator(GROUP).0),
            Self::Bookie => None,
        }
    }
}
