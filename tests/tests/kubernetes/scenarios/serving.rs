//! What a fresh install looks like, and the ways in which clients reach it.

use serde_json::json;

use crate::harness::command::{Run, items, name_of, text};
use crate::harness::helm_route::listeners;
use crate::harness::install::{BOOKIE, BROKER, BROKERS, Install};
use crate::harness::kcat::Kcat;
use crate::harness::manifest_route::{ZONE_LABEL, apply_operator, zones};
use crate::harness::namespace::Namespace;
use crate::harness::pods::{SERVERS, nodes};
use crate::harness::wait::{await_eq, eventually};

pub(crate) fn a_client_in_the_cluster_is_served(install: &Install) {
    install.assert_serves(&install.inside(), "inside");
}

pub(crate) fn a_client_outside_is_served_through_node_ports(install: &Install) {
    let kcat = install.outside();
    install.assert_serves(&kcat, "outside");
    let advertised = kcat.brokers();
    for id in 0..BROKERS {
        let port = format!(":{}", install.node_port(&format!("main-outside-{id}")));
        assert!(advertised.iter().any(|address| address.ends_with(&port)), "none of {advertised:?} is on {port}");
    }
}

pub(crate) fn each_zone_has_a_bookie_with_a_journal_and_two_ledger_volumes(install: &Install) {
    let nodes = nodes();
    for zone in zones() {
        let pod = install.home.get(&format!("pod/main-bookie-{zone}-0"));
        let node = nodes.iter().find(|node| pod["spec"]["nodeName"] == name_of(node)).unwrap();
        assert_eq!(node["metadata"]["labels"][ZONE_LABEL], zone);

        let claims = items(&pod["spec"]["volumes"]).iter().map(|volume| &volume["persistentVolumeClaim"]["claimName"]);
        let claims = claims.filter_map(|name| name.as_str()).map(|name| install.home.get(&format!("pvc/{name}")));
        let mut sizes: Vec<_> =
            claims.map(|claim| text(&claim["spec"]["resources"]["requests"]["storage"]).to_owned()).collect();
        sizes.sort();
        assert_eq!(sizes, ["1Gi", "2Gi", "2Gi"]);
    }
    install.create_topic("copied", json!({}));
    let table = install.home.kubectl("get dtopic/copied --no-headers").run();
    let columns: Vec<_> = table.split_whitespace().take(6).collect();
    assert_eq!(columns, ["copied", "main", "copied", "1", "3", "True"], "a topic has three copies by default");

    eventually("what the bookies say of themselves", || {
        let table = install.home.kubectl(&format!("get {BOOKIE} --no-headers")).run();
        match table.split_whitespace().collect::<Vec<_>>()[..] {
            ["main", "3/3", "3", fullest, "0", "True", ..] if fullest.ends_with('%') => Ok(()),
            _ => Err(table),
        }
    });
}

pub(crate) fn given_endpoints_and_a_pod_template_are_used(install: &Install) {
    let names = |pods| install.home.list(pods).iter().map(|pod| name_of(pod).to_owned()).collect::<Vec<_>>();
    assert_eq!(names(SERVERS), ["main-bookie-0", "main-broker-0", "main-broker-1"]);
    assert_eq!(names("pods --selector=team=streams"), ["main-broker-0", "main-broker-1"]);
    let keys =
        install.home.kubectl("exec given-etcd -- etcdctl --endpoints=127.0.0.1:2378 get / --prefix --keys-only").run();
    assert!(keys.contains("/given/") && keys.split_whitespace().all(|key| key.starts_with("/given/")), "{keys}");
}

/// Each Service is given its own name as its address, so that the address leads to it.
pub(crate) fn a_load_balancer_is_advertised_once_it_has_an_address(install: &Install) {
    let home = install.home;
    let mut listeners = listeners();
    listeners.push(json!({"name": "balanced", "port": 9095, "expose": {"type": "LoadBalancer"}}));
    home.patch(BROKER, json!({"spec": {"listeners": listeners}}));
    let message = home.await_reason(BROKER, "AddressPending");
    assert!(message.contains("main-balanced-"), "{message}");
    install.assert_serves(&install.inside(), "while-pending");

    let host = |suffix: &str| format!("main-balanced-{suffix}.{}.svc", home.0);
    for suffix in ["bootstrap", "0", "1"] {
        let service = format!("service/main-balanced-{suffix}");
        eventually(&service, || home.kubectl(&format!("get {service}")).attempt(""));
        let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": host(suffix)}]}}});
        home.patch(&format!("{service} --subresource=status"), status);
    }
    install.await_settled();

    let kcat = Kcat { pod_in: Some(home), bootstrap: format!("{}:9095", host("bootstrap")), settings: Vec::new() };
    await_eq("the balancers' addresses", ["0", "1"].map(|id| format!("{}:9095", host(id))), || kcat.brokers());
    install.assert_serves(&kcat, "balanced");
}

/// So far it was kept to one namespace, since the other route's operator ran beside it.
pub(crate) fn the_operator_serves_every_namespace_by_default(install: &Install) {
    let elsewhere = Namespace("daybook-test-elsewhere");
    elsewhere.create();
    apply_operator(None);
    install.home.patch(BROKER, json!({"spec": {"allowedNamespaces": [{"name": elsewhere.0, "prefixes": ["far"]}]}}));
    elsewhere.apply(&[install.topic("far", json!({}))]);
    elsewhere.await_settled("dtopic/far");
    install.inside().round_trip("far", 1);
}
