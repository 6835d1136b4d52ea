//! Plans for a Broker, carried out until nothing is left to do.

mod security;
mod stopping;

use std::sync::Arc;

use daybook_admin::{BookieCounts, PartitionCounts};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::certificates::{self, Sources};
use super::claim::{Claimant, conflict};
use super::plan::{self, Backing, Observed, Plan};
use crate::bookie::Pool;
use crate::control::{Reason, Verdict};
use crate::pki::{Authority, Purpose};
use crate::resources::Broker;
use crate::workload::fixture::{assert_says, defaults, resource, stalled, today};
use crate::workload::{Change, typed};

const ROUNDS: usize = 30;
const NOTHING: [&str; 0] = [];
const FIRST_ALLOCATED_PORT: i32 = 32000;

struct Cluster(Observed, Sources);

fn broker(mut spec: Value) -> Broker {
    spec["bookieRef"] = json!({"name": "main"});
    resource(spec)
}

fn exposed(replicas: i32, expose: Value) -> Broker {
    let listeners = json!([{"name": "internal", "port": 9092}, {"name": "out", "port": 9094, "expose": expose}]);
    broker(json!({"replicas": replicas, "listeners": listeners}))
}

fn pool() -> Pool {
    Pool { bookies: 5, is_serving: true, has_quorum: true, has_certificates: true, ..Pool::default() }
}

impl Cluster {
    fn running(broker: &Broker) -> Self {
        let observed = Observed {
            backing: Backing::Pool(pool()),
            brokers: today(),
            services: [].into(),
            config_map: None,
            member: None,
            secret: None,
            cluster: None,
        };
        let authority = Authority::new(Purpose::Cluster, observed.brokers.now, defaults().lifetimes.ca);
        let mut cluster = Self(observed, Sources { authority: Some(authority), given: [].into() });
        assert_eq!(cluster.settle(broker), NOTHING);
        cluster
    }

    fn plan(&self, broker: &Broker) -> Plan {
        let certificates = certificates::plan(broker, &defaults().lifetimes, &self.1, &self.0);
        let cluster = self.0.cluster.clone().or_else(|| Some(Ok(self.at_ease())));
        let Plan { changes, facts, verdict } = plan::plan(broker, &defaults(), &Observed { cluster, ..self.0.clone() });
        let changes = [certificates.changes, changes].concat();
        Plan { changes, facts, verdict: verdict.with_secret(certificates.trouble) }
    }

    /// What a broker says when every pod has joined, and every partition has a leader.
    fn at_ease(&self) -> plan::Cluster {
        let status = typed(json!({
            "role": "Broker", "version": "1.2.3", "clusterId": "c", "id": 0, "metadataAvailable": true, "brokers": 3,
            "bookies": BookieCounts::default(), "topics": 1, "partitions": PartitionCounts::default(),
        }));
        plan::Cluster { status, joined: (0..).take(self.0.brokers.pods.len()).collect(), warming: None }
    }

    /// Gives all that was done besides applying and writing. Pods that are scaled away stay until a test removes them.
    fn settle(&mut self, broker: &Broker) -> Vec<String> {
        let mut done = Vec::new();
        let mut last = Vec::new();
        for _ in 0..ROUNDS {
            let changes = self.plan(broker).changes;
            if changes == std::mem::replace(&mut last, changes.clone()) {
                break;
            }
            for change in changes {
                self.undergo(&change);
                done.extend(
                    Some(change.to_string()).filter(|name| !name.starts_with("apply") && !name.starts_with("write")),
                );
            }
            self.0.brokers.start_pods();
            self.0.brokers.pods.keys().for_each(|pod| assert!(self.file(pod).contains("broker.id=")));
        }
        done
    }

    fn undergo(&mut self, change: &Change) {
        match change {
            Change::ApplyService(service) => {
                let (old, mut new) = (json!(self.0.services.get(&service.name_any())), json!(service));
                if new["spec"]["type"] == "NodePort" && new["spec"]["ports"][0]["nodePort"].is_null() {
                    let kept = old["spec"]["ports"][0]["nodePort"].as_i64();
                    let free = i64::from(FIRST_ALLOCATED_PORT) + self.0.services.len() as i64;
                    new["spec"]["ports"][0]["nodePort"] = json!(kept.unwrap_or(free));
                }
                new["status"] = old["status"].clone();
                self.0.services.insert(service.name_any(), typed(new));
            }
            Change::DeleteService(service) => drop(self.0.services.remove(&service.name_any())),
            Change::ApplyConfigMap(map) => self.0.config_map = Some(map.clone()),
            Change::PutSecret { secret, .. } => self.0.secret = Some(secret.clone()),
            other => self.0.brokers.undergo(other),
        }
    }

    fn file(&self, pod: &str) -> &str {
        &self.0.config_map.as_ref().unwrap().data.as_ref().unwrap()[&format!("{pod}.properties")]
    }

    fn balance(&mut self, service: &str, ingress: Value) {
        let service = Arc::make_mut(self.0.services.get_mut(service).unwrap());
        service.status = typed(json!({"loadBalancer": {"ingress": ingress}}));
    }
}

#[test]
fn the_smallest_broker_serves_inside_the_cluster() {
    let broker = broker(json!({}));
    let cluster = Cluster::running(&broker);
    let Plan { facts, verdict, .. } = cluster.plan(&broker);
    assert_eq!(verdict, Verdict { serving: true, ..Verdict::default() });
    assert_eq!(facts.bootstrap.unwrap(), "main-bootstrap.kafka.svc:9092");
    assert_eq!((facts.replicas, &*facts.selector.unwrap()), (3, "daybook.dev/component=broker,daybook.dev/name=main"));
    assert!(cluster.file("main-broker-1").contains("=internal://main-broker-1.main-broker.kafka.svc:9092\n"));
}

#[test]
fn default_copies_follow_a_small_pool_and_config_wins() {
    let mut cluster = Cluster::running(&broker(json!({})));
    assert!(cluster.0.brokers.has_argument("main-broker-0", "--set=default.replication.factor=3"));
    cluster.0.backing = Backing::Pool(Pool { bookies: 2, ..pool() });
    cluster.settle(&broker(json!({"config": {"default.replication.factor": 1, "broker.rack": "$(POD_IP)"}})));
    for setting in [
        "default.replication.factor=1",
        "offsets.topic.replication.factor=2",
        "transaction.state.log.replication.factor=2",
        "auto.create.topics.enable=false",
        "broker.warmup.ms=30s",
        "broker.rack=$$(POD_IP)",
    ] {
        assert!(cluster.0.brokers.has_argument("main-broker-0", &format!("--set={setting}")), "{setting}");
    }
}

#[test]
fn scaling_restarts_nothing_and_a_service_outlasts_its_pod() {
    let sized = |replicas| exposed(replicas, json!({"type": "NodePort"}));
    let mut cluster = Cluster::running(&sized(2));
    assert_eq!(cluster.settle(&sized(3)), NOTHING);
    assert!(cluster.file("main-broker-2").contains(",out://[${env:NODE_IP}]:32005\n"));
    assert_eq!(cluster.settle(&sized(2)), NOTHING);
    assert_says(&cluster.plan(&sized(2)).verdict.reconciling, Reason::Scaling, "2 brokers");
    cluster.0.brokers.pods.remove("main-broker-2");
    assert_eq!(cluster.settle(&sized(2)), ["delete Service main-out-2"]);
}

#[test]
fn the_services_of_a_removed_listener_go_after_the_pods_that_had_it() {
    let mut cluster = Cluster::running(&exposed(2, json!({"type": "ClusterIP"})));
    let expected = [
        "restart pod main-broker-1",
        "delete Service main-out-1",
        "restart pod main-broker-0",
        "delete Service main-out-0",
        "delete Service main-out-bootstrap",
    ];
    assert_eq!(cluster.settle(&broker(json!({"replicas": 2}))), expected);
}

#[test]
fn ids_expand_in_ports_annotations_and_addresses() {
    let brokers = json!({"firstNodePort": 30091, "annotations": {"dns": "k{id}"}});
    let mut broker = exposed(2, json!({"type": "NodePort", "bootstrap": {"nodePort": 30090}, "brokers": brokers}));
    broker.spec.listeners[1].advertise = typed(json!({"brokers": "k{id}.example.com:909{id}"}));
    let cluster = Cluster::running(&broker);
    let service = json!(cluster.0.services["main-out-1"]);
    assert_eq!(service["metadata"]["annotations"], json!({"dns": "k1"}));
    assert_eq!(service["spec"]["ports"], json!([{"name": "out", "port": 9094, "nodePort": 30092}]));
    assert!(cluster.file("main-broker-1").contains(",out://k1.example.com:9091\n"));
    assert_eq!(cluster.plan(&broker).facts.listeners[1].bootstrap, "192.0.2.1:30090");
}

#[test]
fn a_load_balancer_s_address_restarts_only_its_own_broker() {
    let sized = |replicas| exposed(replicas, json!({"type": "LoadBalancer"}));
    let mut cluster = Cluster::running(&sized(2));
    let verdict = cluster.plan(&sized(2)).verdict;
    assert_says(&verdict.reconciling, Reason::AddressPending, "main-out-0");
    assert!(verdict.serving && !cluster.file("main-broker-0").contains("out"));

    cluster.balance("main-out-0", json!([{"ip": "2001:db8::1"}]));
    assert_eq!(cluster.settle(&sized(2)), ["restart pod main-broker-0"]);
    assert!(cluster.file("main-broker-0").contains(",out://[2001:db8::1]:9094\n"));
    cluster.balance("main-out-0", json!([]));
    assert_eq!(cluster.settle(&sized(2)), NOTHING);
}

#[test]
fn a_new_broker_waits_for_its_address_if_the_listener_is_in_use() {
    let sized = |replicas| exposed(replicas, json!({"type": "LoadBalancer"}));
    let mut cluster = Cluster::running(&sized(1));
    cluster.balance("main-out-0", json!([{"hostname": "zero"}]));
    cluster.settle(&sized(2));
    assert_eq!(cluster.0.brokers.pods.len(), 1);
    cluster.balance("main-out-1", json!([{"hostname": "one"}]));
    assert_eq!(cluster.settle(&sized(2)), NOTHING);
    assert_eq!(cluster.0.brokers.pods.len(), 2);
}

#[test]
fn brokers_wait_for_the_bookies_but_for_stuck_ones_only_with_a_new_image_or_etcd() {
    let (upgraded, tuned) = (json!({"image": "daybook:2"}), json!({"config": {"num.partitions": 2}}));
    let rolling = Pool { is_unfinished: true, is_advancing: true, ..pool() };
    let stuck = Pool { is_unfinished: true, ..pool() };
    let moved = Pool { metadata_flags: vec!["--metadata=elsewhere".into()], ..stuck.clone() };
    let no_etcd = Pool { has_quorum: false, ..stuck.clone() };
    for (pool, spec, restarts) in [
        (&rolling, &tuned, 0),
        (&no_etcd, &tuned, 0),
        (&moved, &tuned, 0),
        (&stuck, &upgraded, 0),
        (&stuck, &tuned, 3),
        (&pool(), &upgraded, 3),
    ] {
        let mut cluster = Cluster::running(&broker(json!({})));
        cluster.0.backing = Backing::Pool(pool.clone());
        assert_eq!(cluster.settle(&broker(spec.clone())).len(), restarts, "{pool:?} {spec}");
    }
}

#[test]
fn a_bad_spec_or_reference_changes_nothing() {
    let mut cluster = Cluster::running(&broker(json!({})));
    let no_login = "listener.name.internal.ssl.client.auth";
    let overflowing = json!([{"name": "a", "port": 9092, "advertise": {"brokers": "h:7000{id}"}}]);
    for (backing, spec, reason, words) in [
        (Backing::Pool(pool()), json!({"config": {"num.partitons": 1}}), Reason::InvalidSpec, "num.partitons"),
        (Backing::Pool(pool()), json!({"config": {"num.io.threads": 1}}), Reason::InvalidSpec, "num.io.threads"),
        (Backing::Pool(pool()), json!({"config": {"listeners": "x"}}), Reason::InvalidSpec, "Use spec.listeners"),
        (Backing::Pool(pool()), json!({"config": {"super.users": "x"}}), Reason::InvalidSpec, "spec.authorization"),
        (Backing::Pool(pool()), json!({"config": {"cluster.tls.ca": "x"}}), Reason::InvalidSpec, "operator sets"),
        (Backing::Pool(pool()), json!({"config": {no_login: "none"}}), Reason::InvalidSpec, "operator sets"),
        (Backing::Pool(pool()), json!({"listeners": overflowing}), Reason::InvalidSpec, "h:70000"),
        (Backing::Missing, json!({}), Reason::RefNotReady, "no Bookie \"main\""),
        (Backing::Taken("Broker first".into()), json!({}), Reason::Conflict, "Broker first"),
    ] {
        cluster.0.backing = backing;
        let plan = cluster.plan(&broker(spec));
        assert_says(&plan.verdict.stalled.or(plan.verdict.reconciling), reason, words);
        assert!(plan.changes.iter().all(|change| matches!(change, Change::ApplyBudget(_))));
        assert_eq!(plan.facts.ready_replicas, 3);
    }
}

#[test]
fn a_partition_with_no_leader_is_named() {
    let mut cluster = Cluster::running(&broker(json!({})));
    let mut said = cluster.at_ease();
    said.status.partitions.offline = 3;
    said.status.partitions.offline_examples = typed(json!([{"topic": "orders", "partition": 4}]));
    cluster.0.cluster = Some(Ok(said));
    let plan = cluster.plan(&broker(json!({})));
    assert_says(&plan.verdict.degraded, Reason::PartitionsOffline, "Partition 4 of topic \"orders\"");
    assert_eq!(plan.facts.version.unwrap(), "1.2.3");

    let partitions = &mut cluster.0.cluster.as_mut().unwrap().as_mut().unwrap().status.partitions;
    partitions.unavailable_examples = typed(json!([{"topic": "orders", "partition": 7, "reason": ""}]));
    assert_says(
        &cluster.plan(&broker(json!({}))).verdict.degraded,
        Reason::PartitionsOffline,
        "orders:7 cannot be opened",
    );
}

#[test]
fn the_first_claim_wins_and_a_loser_never_steps_in_unasked() {
    let claimant = |name: &str, is_running, status| {
        let mut broker = Broker { status, ..broker(json!({})) };
        broker.metadata.name = Some(name.into());
        Claimant { broker: Arc::new(broker), is_running }
    };
    let winners = |claimants: &[Claimant]| -> Vec<_> {
        let winning = claimants.iter().filter(|it| conflict(&it.broker, claimants).is_none());
        winning.map(|it| it.broker.name_any()).collect()
    };
    let loser = || claimant("a", false, stalled(Reason::Conflict));
    assert_eq!(winners(&[claimant("a", false, None), claimant("b", false, None)]), ["a"]);
    assert_eq!(winners(&[claimant("a", false, None), claimant("b", true, None)]), ["b"]);
    assert_eq!(winners(&[loser()]), NOTHING);
    assert_eq!(winners(&[loser(), claimant("b", false, None)]), ["b"]);
}
