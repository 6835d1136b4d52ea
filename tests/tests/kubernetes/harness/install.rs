//! An operator and the cluster that it runs, whichever route installed them.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use daybook_tests::Client;
use serde_json::{Value, json};

use super::command::{Run, items, name_of, text};
use super::kcat::Kcat;
use super::namespace::{Namespace, resource};
use super::pods::{SERVERS, await_up, is_up, nodes, restarts_of};
use super::wait::{await_eq, eventually};

pub(crate) const BOOKIE: &str = "dbookie/main";
pub(crate) const BROKER: &str = "dbroker/main";
/// Every scenario leaves this many brokers.
pub(crate) const BROKERS: usize = 2;

pub(crate) struct Install {
    /// It holds the operator and nothing else.
    pub(crate) operator: Namespace,
    /// It holds a Bookie and a Broker, both called `main`, and a client's pod.
    pub(crate) home: Namespace,
}

/// With the default, every restart of a broker would take half a minute longer.
pub(crate) fn broker_config() -> Value {
    json!({"broker.warmup.ms": "2s"})
}

/// The listeners that every install starts with.
pub(crate) fn listeners() -> Vec<Value> {
    vec![
        json!({"name": "internal", "port": 9092}),
        json!({"name": "outside", "port": 9094, "expose": {"type": "NodePort"}}),
        json!({"name": "encrypted", "port": 9093, "tls": {"enabled": true}, "expose": {"type": "NodePort"}}),
    ]
}

impl Install {
    /// Waits until both resources have settled, and their pods are up.
    #[track_caller]
    pub(crate) fn await_settled(&self) {
        await_up(self.home, SERVERS, self.servers());
        self.home.await_settled(BOOKIE);
        self.home.await_settled(BROKER);
    }

    /// How many pods the two specs ask for.
    pub(crate) fn servers(&self) -> usize {
        let both = self.home.list(&format!("{BOOKIE} {BROKER}"));
        let (bookie, broker) = (&both[0]["spec"], &both[1]["spec"]);
        let replicas = |spec: &Value| spec["replicas"].as_u64().unwrap_or(3) as usize;
        let etcd = if bookie["etcd"]["endpoints"].is_array() { 0 } else { replicas(&bookie["etcd"]) };
        etcd + replicas(bookie) + replicas(broker)
    }

    /// The command line, in the pod of a broker that is up.
    #[track_caller]
    pub(crate) fn daybook(&self, line: &str) -> Command {
        let broker = eventually("a broker that is up", || {
            let brokers = self.home.list("pods --selector=daybook.dev/component=broker");
            brokers.into_iter().find(is_up).ok_or("there is none".into())
        });
        self.home.kubectl(&format!("exec {} -- daybook {line}", name_of(&broker)))
    }

    /// As a broker lists them, so not on the operator's word.
    #[track_caller]
    pub(crate) fn bookies(&self) -> Result<Vec<Value>, String> {
        let nodes: Value = serde_json::from_str(&self.daybook("cluster nodes -o json").attempt("")?).unwrap();
        Ok(items(&nodes["bookies"]).to_vec())
    }

    /// In a pod of the operator's etcd, with the members' certificate.
    pub(crate) fn etcdctl(&self, pod: &str, line: &str) -> Command {
        let tls = "--cacert=DIR/ca.crt --cert=DIR/tls.crt --key=DIR/tls.key".replace("DIR", "/etc/daybook-cluster");
        self.home.kubectl(&format!("exec --stdin {pod} -- etcdctl --endpoints=https://localhost:2379 {tls} {line}"))
    }

    /// A Topic of this install's Broker, for any namespace.
    pub(crate) fn topic(&self, name: &str, mut spec: Value) -> Value {
        spec["brokerRef"] = json!({"name": "main", "namespace": self.home.0});
        resource("Topic", name, spec)
    }

    /// A User of this install's Broker, for any namespace.
    pub(crate) fn user(&self, name: &str, mut spec: Value) -> Value {
        spec["brokerRef"] = json!({"name": "main", "namespace": self.home.0});
        resource("User", name, spec)
    }

    #[track_caller]
    pub(crate) fn create_topic(&self, name: &str, spec: Value) {
        self.home.apply(&[self.topic(name, spec)]);
        self.home.await_settled(&format!("dtopic/{name}"));
    }

    /// Makes a topic with a partition for each broker, and has the client write and read it.
    #[track_caller]
    pub(crate) fn assert_serves(&self, kcat: &Kcat, topic: &str) {
        self.create_topic(topic, json!({"partitions": BROKERS}));
        kcat.round_trip(topic, BROKERS);
    }

    pub(crate) fn inside(&self) -> Kcat {
        Kcat { pod_in: Some(self.home), bootstrap: "main-bootstrap:9092".into(), settings: Vec::new() }
    }

    pub(crate) fn outside(&self) -> Kcat {
        let addresses: Vec<_> = self.outside_addresses().iter().map(SocketAddr::to_string).collect();
        Kcat { pod_in: None, bootstrap: addresses.join(","), settings: Vec::new() }
    }

    /// For a listener on node ports. It trusts the CAs in this file, and checks the brokers' addresses.
    pub(crate) fn outside_over_tls(&self, listener: &str, ca: &Path) -> Kcat {
        let found = self.home.get(BROKER);
        let known = items(&found["status"]["listeners"]).iter().find(|known| known["name"] == listener);
        let settings = vec![
            "security.protocol=ssl".into(),
            "ssl.endpoint.identification.algorithm=https".into(),
            format!("ssl.ca.location={}", ca.display()),
        ];
        Kcat { pod_in: None, bootstrap: text(&known.unwrap()["bootstrap"]).into(), settings }
    }

    /// For what kcat cannot ask. It speaks Kafka's protocol, so it does not take the operator's word.
    pub(crate) fn admin(&self) -> Client {
        Client::new(self.outside_addresses())
    }

    /// One on each node, since any of them may be gone.
    pub(crate) fn outside_addresses(&self) -> Vec<SocketAddr> {
        let (nodes, port) = (nodes(), self.node_port("main-outside-bootstrap"));
        let addresses = nodes.iter().flat_map(|node| items(&node["status"]["addresses"]));
        let internal = addresses.filter(|address| address["type"] == "InternalIP");
        internal.map(|address| SocketAddr::new(text(&address["address"]).parse().unwrap(), port)).collect()
    }

    pub(crate) fn node_port(&self, service: &str) -> u16 {
        self.home.get(&format!("service/{service}"))["spec"]["ports"][0]["nodePort"].as_u64().unwrap() as u16
    }

    /// Sets the number of the operator's pods, and returns them once they are up and the others are gone.
    #[track_caller]
    pub(crate) fn scale_operator(&self, replicas: usize) -> Vec<Value> {
        self.operator.kubectl(&format!("scale deployment --all --replicas={replicas}")).run();
        await_up(self.operator, "pods", replicas)
    }

    /// `kill -9`, for which only a chore's operator is fitted. Returns once it has been started again.
    #[track_caller]
    pub(crate) fn kill_operator(&self) {
        let old = await_up(self.operator, "pods", 1).remove(0);
        let mut shell = self.operator.kubectl(&format!("exec {} --container=shell -- sh -c", name_of(&old)));
        shell.arg("kill -9 $(pidof daybook-operator)").run();
        await_eq("the operator's next start", true, || {
            let pod = self.operator.get(&format!("pod/{}", name_of(&old)));
            restarts_of(&pod) > restarts_of(&old) && is_up(&pod)
        });
    }
}
