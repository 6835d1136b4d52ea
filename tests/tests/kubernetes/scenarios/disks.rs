//! Bookies that go, and volumes that are replaced or grow.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::command::{Run, items, name_of, text};
use crate::harness::install::{BOOKIE, Install};
use crate::harness::load::under_load;
use crate::harness::manifest_route::zones;
use crate::harness::pods::{Watch, uid_of};
use crate::harness::runner::{Scenario, scenarios};
use crate::harness::site::Site;
use crate::harness::wait::{await_eq, eventually};

pub(crate) const CHORES: &[Scenario<Site>] = scenarios![
    bookies_go_from_five_to_three_to_five,
    a_disk_is_replaced_where_every_bookie_has_a_copy,
    a_zone_is_taken_away,
    a_pool_of_one_grows_in_size_and_number,
];

const CLAIMS: &str = "pvc --selector=daybook.dev/component=bookie";

/// The id on each of the bookies' claims, by the claim's name, once there are so many and all have one.
#[track_caller]
fn await_ids(install: &Install, count: usize) -> BTreeMap<String, String> {
    eventually(&format!("{count} claims, each with an id"), || {
        let claims = install.home.list(CLAIMS);
        let id = |claim: &Value| text(&claim["metadata"]["annotations"]["daybook.dev/bookie"]).to_owned();
        let ids: BTreeMap<_, _> = claims.iter().map(|claim| (name_of(claim).to_owned(), id(claim))).collect();
        if ids.len() == count && ids.values().all(|id| !id.is_empty()) { Ok(ids) } else { Err(format!("{ids:?}")) }
    })
}

#[track_caller]
fn await_service(install: &Install, id: &str, service: &str) {
    eventually(&format!("bookie {id} to be {service}"), || {
        let found = install.bookies()?.into_iter().find(|bookie| bookie["id"] == id).ok_or("it is not listed")?;
        if found["service"] == service { Ok(()) } else { Err(found.to_string()) }
    });
}

fn set_replicas(install: &Install, replicas: usize) {
    install.home.patch(BOOKIE, json!({"spec": {"replicas": replicas}}));
}

/// A topic with a copy on each of the five holds the drains up, so that they are sure to be under way.
fn bookies_go_from_five_to_three_to_five(site: &Site) {
    let install = &site.install(json!({"replicas": 5}), json!({}));
    let (home, before) = (install.home, await_ids(install, 5));
    let leaving = [&before["ledgers-0-main-bookie-3"], &before["ledgers-0-main-bookie-4"]];
    install.create_topic("wide", json!({"partitions": 1, "replicationFactor": 5}));
    install.inside().produce("wide", &["on-all-five"]);
    under_load(install, "shrunk", |load| {
        set_replicas(install, 3);
        let message = home.await_stalled(BOOKIE, "Draining");
        assert!(message.contains("wide:0"), "{message}");
        set_replicas(install, 5);
        install.await_settled();
        leaving.iter().for_each(|id| await_service(install, id, "Active"));
        assert_eq!(await_ids(install, 5), before);
        load.report("a drain that was cancelled");

        let watch = Watch::of(home, "bookie");
        set_replicas(install, 3);
        leaving.iter().for_each(|id| await_service(install, id, "Draining"));
        install.kill_operator();
        home.patch("dtopic/wide", json!({"spec": {"replicationFactor": 3}}));
        install.await_settled();
        leaving.iter().for_each(|id| await_service(install, id, "Retired"));
        assert!(await_ids(install, 3).iter().eq(before.iter().take(3)));
        assert_eq!(watch.catch_up().deleted, ["main-bookie-4", "main-bookie-3"]);
        load.await_writes("with three");
        load.report("five to three");

        set_replicas(install, 5);
        install.await_settled();
        assert!(await_ids(install, 5).values().all(|id| !leaving.contains(&id)));
        load.await_writes("with five again");
    });
    assert_eq!(install.inside().consume("wide"), ["on-all-five"]);
}

/// Afterwards new labels roll the pods, with the annotation still there, and no volume is the worse for either.
fn a_disk_is_replaced_where_every_bookie_has_a_copy(site: &Site) {
    const CLAIM: &str = "ledgers-0-main-bookie-1";
    let install = &site.install(json!({"replicas": 3, "journal": {"size": "1Gi"}}), json!({}));
    let (home, before) = (install.home, await_ids(install, 6));
    let annotate =
        |value: &str| home.kubectl(&format!("annotate {BOOKIE} --overwrite daybook.dev/replace={value}")).run();
    let uids = || home.list(CLAIMS).iter().map(|claim| uid_of(claim).to_owned()).collect::<Vec<_>>();
    annotate("main-bookie-1");
    assert!(home.await_stalled(BOOKIE, "InvalidSpec").contains("no bookie of this pool"));

    under_load(install, "replaced", |load| {
        let (old, watch) = (&before[CLAIM], Watch::of(home, "bookie"));
        annotate(old);
        await_service(install, old, "Retired");
        install.await_settled();
        let after = await_ids(install, 6);
        let renewed: Vec<_> = before.keys().filter(|claim| after[*claim] != before[*claim]).collect();
        assert_eq!(renewed, ["journal-main-bookie-1", CLAIM]);
        assert_eq!(watch.catch_up().deleted, ["main-bookie-1", "main-bookie-3"], "the bookie, and then the spare");
        load.await_writes("on the new disk");
        load.report("a replaced disk");

        let (kept, watch) = (uids(), Watch::of(home, "bookie"));
        let labels = json!({"labels": {"app.kubernetes.io/instance": "renamed", "helm.sh/chart": "daybook-9"}});
        home.kubectl(&format!("label pvc/{CLAIM} --overwrite app.kubernetes.io/name=other daybook.dev/zone=gone"))
            .run();
        home.patch(BOOKIE, json!({"metadata": labels, "spec": {"podTemplate": {"metadata": labels}}}));
        await_eq("the roll", 3, || watch.so_far().deleted.len());
        install.await_settled();
        assert_eq!(uids(), kept);
        load.await_writes("under the new labels");
    });
}

fn a_zone_is_taken_away(site: &Site) {
    let zones = zones();
    let install = &site.install(json!({"replicas": 3, "zones": zones}), json!({}));
    let (home, gone) = (install.home, format!("main-bookie-{}", zones[2]));
    let id = &await_ids(install, 3)[&format!("ledgers-0-{gone}-0")];
    under_load(install, "rezoned", |load| {
        home.patch(BOOKIE, json!({"spec": {"zones": zones[..2]}}));
        await_service(install, id, "Retired");
        install.await_settled();
        load.await_writes("in two zones");
    });
    assert!(await_ids(install, 3).keys().all(|claim| !claim.contains(&gone)));
    home.await_none(&format!("statefulset/{gone}"));
    home.await_status(BOOKIE, "to have all its copies", |found| found["status"]["underReplicated"] == 0);
}

fn a_pool_of_one_grows_in_size_and_number(site: &Site) {
    const CLAIM: &str = "pvc/ledgers-0-main-bookie-0";
    let install = &site.install(json!({"replicas": 1}), json!({}));
    let home = install.home;
    let request = || home.get(CLAIM)["spec"]["resources"]["requests"]["storage"].take();
    let certificate = || home.secret_text("main-cluster-tls", "tls.crt");
    under_load(install, "grown", |load| {
        let watch = Watch::start(home);
        // A quota refuses as a class that cannot expand does, and concerns only this namespace.
        home.kubectl("create quota volumes --hard=requests.storage=2Gi").run();
        await_eq("the quota to count", "2Gi", || {
            home.get("quota/volumes")["status"]["used"]["requests.storage"].take()
        });
        home.patch(BOOKIE, json!({"spec": {"storage": {"size": "2Gi"}}}));
        let message = home.await_stalled(BOOKIE, "Forbidden");
        assert!(message.contains("Allow that in its StorageClass or quota"), "{message}");
        home.delete("quota/volumes");
        await_eq("the claim to grow", "2Gi", request);
        home.await_status(BOOKIE, "to name the claim", |found| found["status"].to_string().contains("Growing claim"));
        // The volumes of a test cluster have no driver to resize them, so this stands in for one.
        let grown = json!({"status": {"capacity": {"storage": "2Gi"}}});
        home.kubectl(&format!("patch {CLAIM} --subresource=status --type=merge --patch")).arg(grown.to_string()).run();
        install.await_settled();
        load.await_writes("on the larger volume");
        assert_eq!(watch.catch_up().deleted, [""; 0]);
    });

    install.inside().consume_in_group("early", "grown");
    set_replicas(install, 3);
    install.await_settled();
    let offsets = format!("/api/v1/namespaces/{}/pods/main-broker-0:9192/proxy/api/v1/topics", home.0);
    await_eq("the offsets to follow the pool", 3, || {
        let topics = home.kubectl(&format!("get --raw {offsets}")).json();
        let topic = items(&topics["topics"]).iter().find(|topic| topic["name"] == "__consumer_offsets");
        topic.unwrap()["replicationFactor"].clone()
    });

    // A claim that is grown by hand, while a short lifetime makes every certificate due.
    let old = certificate();
    home.patch(CLAIM, json!({"spec": {"resources": {"requests": {"storage": "5Gi"}}}}));
    install.operator.kubectl("set env deployment --all --containers=operator DAYBOOK_CERTIFICATE_LIFETIME=2m").run();
    await_eq("a new certificate", true, || certificate() != old);
    install.await_settled();
    assert_eq!(request(), "5Gi");
}
