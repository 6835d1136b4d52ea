//! A real etcd with bookies and brokers, each in its own process.

use daybook_test_etcd::EtcdCluster;

use crate::client::Client;
use crate::server::Server;
use crate::wait::wait_until;

pub struct Cluster {
    pub brokers: Vec<Server>,
    pub bookies: Vec<Server>,
    pub etcd: EtcdCluster,
    broker_flags: Vec<String>,
}

impl Cluster {
    /// Returns once every broker lists all the others.
    #[track_caller]
    pub fn start(bookies: usize, brokers: usize, broker_flags: &[&str]) -> Self {
        let broker_flags = broker_flags.iter().map(ToString::to_string).collect();
        let mut cluster = Self { broker_flags, ..Self::on(EtcdCluster::start(1)) };
        for _ in 0..bookies {
            cluster.add_bookie(&[]);
        }
        for _ in 0..brokers {
            cluster.add_broker(&[]);
        }
        for broker in &cluster.brokers {
            wait_until("the brokers to meet", || broker.client().metadata(&[]).brokers.len() == brokers);
        }
        cluster
    }

    /// With no servers yet.
    pub fn on(etcd: EtcdCluster) -> Self {
        Self { brokers: Vec::new(), bookies: Vec::new(), etcd, broker_flags: Vec::new() }
    }

    #[track_caller]
    pub fn add_bookie(&mut self, flags: &[&str]) -> &mut Server {
        let metadata = self.etcd.urls().join(",");
        self.bookies
            .push_mut(Server::start("bookie", &[&["--metadata", &metadata, "--data-dir=daybook-data"], flags].concat()))
    }

    /// `flags` come after those that all the brokers have.
    #[track_caller]
    pub fn add_broker(&mut self, flags: &[&str]) -> &mut Server {
        let metadata = self.etcd.urls().join(",");
        let shared: Vec<_> = self.broker_flags.iter().map(String::as_str).collect();
        self.brokers.push_mut(Server::start("broker", &[&["--metadata", &metadata], &shared[..], flags].concat()))
    }

    #[track_caller]
    pub fn broker_with_id(&mut self, id: i32) -> &mut Server {
        self.brokers.iter_mut().find(|broker| broker.broker_id() == id).expect("a broker has that id")
    }

    /// For `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        self.brokers.iter().map(|broker| broker.address().to_string()).collect::<Vec<_>>().join(",")
    }

    pub fn client(&self) -> Client {
        Client::new(self.brokers.iter().map(Server::address).collect())
    }
}
