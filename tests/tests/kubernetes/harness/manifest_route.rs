//! The install from plain manifests: a pool over three zones, with an etcd of three that the operator runs.

use std::collections::BTreeSet;
use std::fs;

use daybook_tests::repository;
use serde_json::{Value, json};

use super::command::{Run, kubectl, text};
use super::environment::ENVIRONMENT;
use super::install::{BROKERS, Install, broker_config, listeners};
use super::kcat::Kcat;
use super::namespace::{Namespace, resource};
use super::pods::{await_up, nodes};
use super::wait::eventually;
use super::writes::count_writes;

/// The one that `examples/operator.yaml` names.
pub(crate) const OPERATOR: Namespace = Namespace("daybook-system");
pub(crate) const HOME: Namespace = Namespace("daybook-test-manifests");
pub(crate) const NAMESPACES: &[Namespace] = &[OPERATOR, HOME];

pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// The name of the Argo CD application to which the resources seem to belong.
pub(crate) const APPLICATION: &str = "tracked-application";

pub(crate) fn install() -> Install {
    NAMESPACES.iter().for_each(|namespace| namespace.create());
    count_writes(OPERATOR);
    apply_operator(Some(HOME));
    HOME.apply(&cluster());
    Kcat::start_pod(HOME);
    let install = Install { operator: OPERATOR, home: HOME };
    install.await_settled();
    install
}

pub(crate) fn apply_crds() {
    kubectl("apply --filename=crds").run();
    await_crds();
}

pub(crate) fn await_crds() {
    // It fails at once on a CRD that has no conditions yet.
    eventually("the CRDs", || kubectl("wait --filename=crds --for=condition=Established").attempt(""));
}

/// The example as it is, but for its images and a quick change of CA. While another operator runs, it must be kept to
/// `only`.
pub(crate) fn apply_operator(only: Option<Namespace>) {
    let mut manifest = fs::read_to_string(repository().join("examples/operator.yaml")).unwrap();
    let line_of = |flag| manifest.lines().find(|line| line.contains(flag)).unwrap().to_owned();
    let (image_line, etcd_line) = (line_of("- --image="), line_of("- --etcd-image="));
    let (indent, etcd_image) = etcd_line.split_once("--etcd-image=").unwrap();
    let flags = only.map(|only| format!("--watch-namespace={}", only.0)).into_iter().chain(["--ca-overlap=5s".into()]);
    manifest =
        manifest.replace(&etcd_line, &flags.fold(etcd_line.clone(), |lines, flag| format!("{lines}\n{indent}{flag}")));
    manifest = manifest.replace(image_line.split_once('=').unwrap().1, &ENVIRONMENT.image);
    kubectl("apply --filename=-").feed(&manifest.replace(etcd_image, &ENVIRONMENT.etcd_image));
    eventually("the operator", || {
        OPERATOR.kubectl("rollout status deployment/daybook-operator --timeout=30s").attempt("")
    });
    await_up(OPERATOR, "pods", 1);
}

pub(crate) fn zones() -> Vec<String> {
    let zones: BTreeSet<_> = nodes().iter().map(|node| text(&node["metadata"]["labels"][ZONE_LABEL]).into()).collect();
    assert!(zones.len() == 3 && !zones.contains(""), "the nodes must lie in three zones, not in {zones:?}");
    zones.into_iter().collect()
}

/// The Bookie and the Broker, marked as Argo CD would mark them.
pub(crate) fn cluster() -> [Value; 2] {
    let bookie = json!({
        "replicas": 3,
        "zones": zones(),
        "storage": {"size": "2Gi", "volumes": 2},
        "journal": {"size": "1Gi"},
        "etcd": {"replicas": 3, "storage": {"size": "1Gi"}},
    });
    let broker = json!({"replicas": BROKERS, "bookieRef": {"name": "main"}, "listeners": listeners(), "config": broker_config()});
    [("Bookie", bookie), ("Broker", broker)].map(|(kind, spec)| {
        let mut resource = resource(kind, "main", spec);
        let tracking_id = format!("{APPLICATION}:daybook.dev/{kind}:{}/main", HOME.0);
        resource["metadata"]["labels"] = json!({"app.kubernetes.io/instance": APPLICATION});
        resource["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": tracking_id});
        resource
    })
}
