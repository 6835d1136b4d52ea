//! Under a producer's load, things come and go. Writes resume, and nothing acknowledged is lost or doubled.

use serde_json::json;

use crate::harness::command::{Run, items, name_of, text};
use crate::harness::environment::ENVIRONMENT;
use crate::harness::install::{BOOKIE, BROKER, BROKERS, Install};
use crate::harness::load::under_load;
use crate::harness::manifest_route::zones;
use crate::harness::pods::{SERVERS, Watch, replace, restarts_of};
use crate::harness::runner::{Scenario, scenarios};
use crate::harness::site::Site;
use crate::harness::wait::{await_eq, eventually};

pub(crate) const CHORES: &[Scenario<Site>] = scenarios![a_bad_image_takes_one_bookie_and_a_revert_brings_it_back];

pub(crate) fn brokers_scale_out_and_in(install: &Install) {
    let home = install.home;
    let watch = Watch::start(home);
    under_load(install, "scaled", |load| {
        for replicas in [4, 1, BROKERS] {
            home.kubectl(&format!("scale {BROKER} --replicas={replicas}")).run();
            install.await_settled();
            await_eq("the brokers that clients see", replicas, || install.outside().brokers().len());

            // What an autoscaler reads.
            let scale = || home.get(&format!("{BROKER} --subresource=scale"))["status"].take();
            await_eq("the scale's status", replicas, || scale()["replicas"].take());
            assert_eq!(home.list(&format!("pods --selector={}", text(&scale()["selector"]))).len(), replicas);
            load.await_writes(&format!("with {replicas} brokers"));
        }
    });
    let mut deleted = watch.catch_up().deleted;
    deleted.sort();
    assert_eq!(deleted, ["main-broker-1", "main-broker-2", "main-broker-3"], "scaling restarts no other pod");
}

pub(crate) fn a_pod_of_each_kind_is_deleted(install: &Install) {
    under_load(install, "deleted-pods", |load| {
        for pod in ["main-broker-0", &format!("main-bookie-{}-0", zones()[0]), "main-etcd-0"] {
            replace(install.home, &[pod]);
            load.await_writes(&format!("after {pod} was deleted"));
        }
    });
    install.await_settled();
}

pub(crate) fn the_data_path_needs_neither_the_operator_nor_the_kubernetes_api(install: &Install) {
    let home = install.home;
    for pod in home.list(SERVERS) {
        let has_token = items(&pod["spec"]["volumes"]).iter().any(|v| v.to_string().contains("serviceAccountToken"));
        assert!(!has_token, "{} has credentials for the Kubernetes API", name_of(&pod));
    }
    install.create_topic("unattended-outside", json!({"partitions": BROKERS}));
    under_load(install, "unattended", |load| {
        install.scale_operator(0);
        home.apply(&[install.topic("meanwhile", json!({}))]);
        replace(home, &["main-broker-1", &format!("main-bookie-{}-0", zones()[1]), "main-etcd-1"]);
        load.await_writes("with no operator");
        await_eq("both brokers", BROKERS, || install.outside().brokers().len());
        install.outside().round_trip("unattended-outside", BROKERS);
    });
    assert_eq!(home.get("dtopic/meanwhile")["status"]["observedGeneration"], -1);

    install.scale_operator(1);
    home.await_settled("dtopic/meanwhile");
    install.await_settled();
}

pub(crate) fn a_standby_operator_takes_over(install: &Install) {
    let holder = || text(&install.operator.get("lease/daybook-operator")["spec"]["holderIdentity"]).to_owned();
    let first = holder();
    let pods = install.scale_operator(2);
    assert_eq!(holder(), first, "a standby leaves the lease alone");

    // Scaling in takes the cheapest pod.
    let leader = pods.iter().map(name_of).find(|name| first.contains(name)).expect("the lease names a pod");
    install.operator.kubectl(&format!("annotate pod/{leader} controller.kubernetes.io/pod-deletion-cost=-1")).run();
    let standby = install.scale_operator(1).remove(0);
    assert_ne!(name_of(&standby), leader);
    install.create_topic("taken-over", json!({}));
    assert!(holder().contains(name_of(&standby)));
}

/// While that pod is down no bookie may stop, and yet the revert has to replace it. The client's image stands in for
/// the bad one.
fn a_bad_image_takes_one_bookie_and_a_revert_brings_it_back(site: &Site) {
    let install = site.install(json!({"replicas": 3}), json!({}));
    let (home, watch) = (install.home, Watch::start(install.home));
    let mut victim = String::new();
    under_load(&install, "bad-image", |load| {
        home.patch(BOOKIE, json!({"spec": {"image": ENVIRONMENT.kcat_image}}));
        victim = eventually("a pod that cannot start", || {
            let pods = home.list(SERVERS);
            let mut bad = pods.iter().filter(|pod| pod["spec"]["containers"][0]["image"] == ENVIRONMENT.kcat_image);
            Ok(name_of(bad.find(|pod| restarts_of(pod) > 0).ok_or("there is none")?).to_owned())
        });
        home.await_status(BOOKIE, "to name the pod", |found| {
            found["status"]["conditions"].to_string().contains(&victim)
        });
        load.await_writes("with a bad image");

        home.patch(BOOKIE, json!({"spec": {"image": null}}));
        install.await_settled();
    });
    let history = watch.catch_up();
    assert_eq!((history.deleted, history.most_down), (vec![victim; 2], 1));
}
