//! The install by Helm: an operator with rights in a few namespaces only, and one bookie on an etcd that is given,
//! which has a CA of its own.

use daybook_tests::Authority;
use serde_json::{Value, json};

use super::command::{Run, helm};
use super::environment::ENVIRONMENT;
use super::install::{self, BROKERS, Install};
use super::kcat::Kcat;
use super::namespace::{Namespace, tls_secret};
use super::pods::{await_up, plain_pod};
use super::writes::count_writes;

const OPERATOR: Namespace = Namespace("daybook-test-helm-operator");
const HOME: Namespace = Namespace("daybook-test-helm");
/// It may own the topics and users whose names start with `shop.`.
pub(crate) const SHOP: Namespace = Namespace("daybook-test-shop");
/// It is watched, but may own nothing.
pub(crate) const STRANGER: Namespace = Namespace("daybook-test-stranger");
pub(crate) const NAMESPACES: &[Namespace] = &[OPERATOR, HOME, SHOP, STRANGER];

/// Helm reads it as a float, and prints it as `1e+10` unless a chart takes care.
pub(crate) const LARGE_NUMBER: u64 = 10_000_000_000;

pub(crate) fn install() -> Install {
    NAMESPACES.iter().for_each(|namespace| namespace.create());
    count_writes(OPERATOR);
    start_etcd();
    install_releases();
    Kcat::start_pod(HOME);
    let install = Install { operator: OPERATOR, home: HOME };
    install.await_settled();
    install
}

/// Those of every install, and one for each kind of User.
pub(crate) fn listeners() -> Vec<Value> {
    let with_login = [("password", 9097, "ScramSha512"), ("certificate", 9098, "Certificate")].map(|(name, port, login)| {
        json!({"name": name, "port": port, "tls": {"enabled": true}, "authentication": {"type": login}})
    });
    [install::listeners(), with_login.into()].concat()
}

pub(crate) fn allowed_namespaces() -> Vec<Value> {
    vec![json!({"name": SHOP.0, "prefixes": ["shop."]})]
}

pub(crate) fn install_releases() {
    let operator = json!({
        "image": ENVIRONMENT.image,
        "crds": {"install": false},
        "watchNamespaces": [HOME.0, SHOP.0, STRANGER.0],
    });
    release(OPERATOR, "operator", "charts/daybook-operator", &operator);
    let cluster = json!({
        "bookie": {
            "replicas": 1,
            "storage": {"size": "1Gi"},
            "etcd": {
                "endpoints": [format!("https://given-etcd.{}.svc:2379", HOME.0)],
                "tls": {"secretName": "etcd-client"},
                "prefix": "/given",
            },
        },
        "broker": {
            "replicas": BROKERS,
            "listeners": listeners(),
            "config": install::broker_config(),
            // So that only the scenarios about Users have to think of rights.
            "authorization": {"type": "Acl", "superUsers": ["ANONYMOUS", "CN=app"]},
            "allowedNamespaces": allowed_namespaces(),
            "podTemplate": {"metadata": {"labels": {"team": "streams"}}},
        },
        "topics": {"charted": {"partitions": 2, "config": {"retention.bytes": LARGE_NUMBER}}},
        "users": {"charted": {"acls": [
            {"resource": "Topic", "name": "charted", "operations": ["Read", "Write"]},
            {"resource": "Group", "name": "readers", "operations": ["Read"]},
        ]}},
    });
    release(HOME, "main", "charts/daybook-cluster", &cluster);
}

pub(crate) fn uninstall_releases() {
    helm(&format!("uninstall main --namespace={}", HOME.0)).run();
    helm(&format!("uninstall operator --namespace={}", OPERATOR.0)).run();
    OPERATOR.await_none("pods");
}

fn release(namespace: Namespace, name: &str, chart: &str, values: &Value) {
    helm(&format!("install {name} {chart} --namespace={} --values=-", namespace.0)).feed(&values.to_string());
}

fn start_etcd() {
    let command = [
        "/usr/local/bin/etcd",
        "--data-dir=/scratch/etcd",
        "--listen-client-urls=https://0.0.0.0:2379,http://127.0.0.1:2378",
        "--advertise-client-urls=https://given-etcd:2379",
        "--client-cert-auth",
        "--trusted-ca-file=/scratch/tls/ca.crt",
        "--cert-file=/scratch/tls/tls.crt",
        "--key-file=/scratch/tls/tls.key",
    ];
    let authority = Authority::new("given etcd");
    let own = authority.issue_for("etcd", &[&format!("given-etcd.{}.svc", HOME.0)]);
    HOME.apply(&[
        tls_secret("etcd", &authority, &own),
        tls_secret("etcd-client", &authority, &authority.issue("main")),
    ]);
    let mut pod = plain_pod("given-etcd", &ENVIRONMENT.etcd_image, &command);
    let spec = &mut pod["spec"];
    spec["volumes"].as_array_mut().unwrap().push(json!({"name": "tls", "secret": {"secretName": "etcd"}}));
    let mounts = spec["containers"][0]["volumeMounts"].as_array_mut().unwrap();
    mounts.push(json!({"name": "tls", "mountPath": "/scratch/tls"}));
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "given-etcd"},
        "spec": {"selector": {"app": "given-etcd"}, "ports": [{"port": 2379}]},
    });
    HOME.apply(&[service, pod]);
    await_up(HOME, "pods --selector=app=given-etcd", 1);
}
