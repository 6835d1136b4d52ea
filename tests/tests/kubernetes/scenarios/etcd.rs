//! The operator's own etcd, under load: members that are replaced or added, and space that is given back.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::command::{Run, items, text};
use crate::harness::install::{BOOKIE, Install};
use crate::harness::load::under_load;
use crate::harness::pods::{Watch, restarts_of, uid_of};
use crate::harness::runner::{Scenario, scenarios};
use crate::harness::site::Site;
use crate::harness::wait::{await_eq, eventually};

pub(crate) const CHORES: &[Scenario<Site>] =
    scenarios![a_member_is_replaced_once, one_member_grows_to_three, free_space_is_given_back];

const PODS: [&str; 3] = ["main-etcd-0", "main-etcd-1", "main-etcd-2"];
const MIB: u64 = 1 << 20;

fn a_member_is_replaced_once(site: &Site) {
    let install = &site.install(json!({"etcd": {"replicas": 3}}), json!({}));
    let home = install.home;
    let claim_of = |pod: &str| uid_of(&home.get(&format!("pvc/data-{pod}"))).to_owned();
    let ask = |value: &str| home.kubectl(&format!("annotate --overwrite {BOOKIE} daybook.dev/replace={value}")).run();
    let await_successor = |pod: &str, old: u64| {
        await_eq("a successor that votes", true, || voters(install).get(pod).is_some_and(|id| *id != old));
        install.await_settled();
    };
    under_load(install, "replaced", |load| {
        let (watch, founders, wiped) = (Watch::start(home), voters(install), PODS[2]);

        // With nobody to watch it, a member comes up on an empty volume.
        install.scale_operator(0);
        home.kubectl(&format!("delete pvc/data-{wiped} pod/{wiped} --wait=false")).run();
        await_eq("its refusal to start", true, || {
            let pods = home.list(&format!("pods --field-selector=metadata.name={wiped}"));
            pods.iter().any(|pod| restarts_of(pod) > 0 && pod["status"].to_string().contains("find local name"))
        });
        install.scale_operator(1);
        let message = home.await_stalled(BOOKIE, "VolumeLost");
        assert!(message.contains(&format!("daybook.dev/replace={wiped}.")), "{message}");

        ask(PODS[1]);
        assert!(home.await_stalled(BOOKIE, "NotAllowed").contains(wiped));
        assert_eq!(voters(install), founders);
        load.report("a member lost its volume");

        ask(wiped);
        await_eq("its removal", false, || voters(install).get(wiped) == Some(&founders[wiped]));
        install.kill_operator();
        await_successor(wiped, founders[wiped]);
        load.await_writes("with a new member");
        load.report("it was replaced");
        assert_eq!(BTreeSet::from_iter(watch.catch_up().deleted), [wiped.to_owned()].into());

        // A healthy one, and the leader at that. If that is the same pod again, it takes a number.
        let (before, claims) = (voters(install), PODS.map(claim_of));
        let leads = |pod: &&str| status(install, pod)["leader"] == before[*pod];
        let leader = eventually("a leader", || PODS.into_iter().find(leads).ok_or("there is none".into()));
        ask(&format!("{leader}/2"));
        await_successor(leader, before[leader]);
        load.await_writes("with a new leader");
        assert_eq!(PODS.map(|pod| claims.contains(&claim_of(pod))), PODS.map(|pod| pod != leader));

        // A revert brings the first value back. The new generation shows when the operator has seen it.
        let (members, claims) = (voters(install), PODS.map(claim_of));
        ask(wiped);
        home.patch(BOOKIE, json!({"spec": {"etcd": {"storage": {"size": "1024Mi"}}}}));
        install.await_settled();
        assert_eq!((voters(install), PODS.map(claim_of)), (members, claims));
    });
}

fn one_member_grows_to_three(site: &Site) {
    let install = &site.install(json!({"etcd": {"replicas": 1}}), json!({}));
    let home = install.home;
    under_load(install, "grown", |load| {
        let (first, founder) = (home.get("pod/main-etcd-0"), voters(install)[PODS[0]]);
        home.patch(BOOKIE, json!({"spec": {"etcd": {"replicas": 3}}}));
        await_eq("three voters", PODS.len(), || voters(install).len());
        load.report("etcd grew");
        await_eq("every server to be told of the third", true, || {
            let servers = home.list("pods --selector=daybook.dev/component,daybook.dev/component!=etcd");
            servers.iter().all(|pod| pod["spec"]["containers"][0]["args"].to_string().contains(PODS[2]))
        });
        install.await_settled();
        load.report("the servers restarted");
        let now = home.get("pod/main-etcd-0");
        assert_eq!((uid_of(&now), restarts_of(&now)), (uid_of(&first), restarts_of(&first)));
        assert_eq!(voters(install)[PODS[0]], founder);

        // The founder's data is no longer needed, and a new topic takes writes to etcd.
        home.kubectl("delete pvc/data-main-etcd-0 pod/main-etcd-0 --wait=false").run();
        home.await_stalled(BOOKIE, "VolumeLost");
        install.assert_serves(&install.inside(), "without-the-founder");
        load.await_writes("without the founder");
    });
}

fn free_space_is_given_back(site: &Site) {
    const WASTED_MIB: u64 = 20;
    let install = &site.install(json!({"etcd": {"replicas": 3}}), json!({}));
    let sizes = || PODS.map(|pod| status(install, pod)["dbSize"].as_u64().unwrap() / MIB);
    under_load(install, "defragmented", |load| {
        let watch = Watch::start(install.home);
        for _ in 0..WASTED_MIB {
            etcdctl(install, PODS[0], "put /waste").feed(&"x".repeat(MIB as usize));
        }
        await_eq("large databases", true, || sizes().iter().all(|size| *size >= WASTED_MIB));
        let revision = etcdctl(install, PODS[0], "del /waste").json()["header"]["revision"].take();
        etcdctl(install, PODS[0], &format!("compaction --physical {revision}")).run();
        await_eq("small databases", true, || {
            // etcd counts pages as free only after a later write.
            etcdctl(install, PODS[0], "put /later write").run();
            sizes().iter().all(|size| *size < WASTED_MIB / 4)
        });
        load.await_writes("after the defragmentation");
        assert_eq!(watch.catch_up().deleted, [""; 0]);
    });
}

fn etcdctl(install: &Install, pod: &str, line: &str) -> Command {
    install.etcdctl(pod, &format!("--command-timeout=30s --write-out=json {line}"))
}

fn status(install: &Install, pod: &str) -> Value {
    let answer = eventually("a member's status", || etcdctl(install, pod, "endpoint status").attempt(""));
    serde_json::from_str::<Value>(&answer).unwrap()[0]["Status"].take()
}

/// The id of each, by the name of its pod.
fn voters(install: &Install) -> BTreeMap<String, u64> {
    let list = |pod: &&str| etcdctl(install, pod, "member list").attempt("").ok();
    let answer = eventually("etcd's members", || PODS.iter().find_map(list).ok_or("none answers".into()));
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let voters = items(&answer["members"]).iter().filter(|member| member["isLearner"] != true);
    voters.map(|member| (text(&member["name"]).to_owned(), member["ID"].as_u64().unwrap())).collect()
}
