//! Under a producer's load, nodes are drained, stopped and lost. These need the Kubernetes cluster to themselves.

use serde_json::{Value, json};

use crate::harness::command::{Run, condition, items, kubectl, name_of, text};
use crate::harness::install::{BOOKIE, BROKERS, Install};
use crate::harness::load::under_load;
use crate::harness::manifest_route::zones;
use crate::harness::namespace::sweep;
use crate::harness::nodes::{Drain, StoppedNode, await_readiness};
use crate::harness::pods::{SERVERS, Watch, await_up, is_up, nodes, restarts_of, uid_of};
use crate::harness::runner::{Scenario, scenarios};
use crate::harness::site::{Site, as_in_production};
use crate::harness::wait::{await_eq, eventually};

pub(crate) const CHORES: &[Scenario<Site>] =
    scenarios![every_node_is_drained_in_turn, a_node_is_lost_for_good_and_its_bookie_and_member_are_replaced];

pub(crate) fn a_drain_waits_until_the_one_before_is_made_good(install: &Install) {
    drain_in_turn(install, &nodes()[1..]);
}

fn every_node_is_drained_in_turn(site: &Site) {
    // The budgets of a cluster that a failure has left would hold the drains for ever.
    sweep(&[]);
    let install = site.install(json!({"replicas": 3, "zones": zones(), "etcd": {"replicas": 3}}), as_in_production());
    drain_in_turn(&install, &nodes());
}

/// As an impatient upgrade of Kubernetes would: each drain begins while the node before is still empty. A volume is
/// tied to its node or zone, so a pod that has one stays away until its node is uncordoned.
fn drain_in_turn(install: &Install, nodes: &[Value]) {
    const KINDS: [&str; 3] = ["bookie", "etcd", "broker"];
    let watches = KINDS.map(|kind| Watch::of(install.home, kind));
    under_load(install, "drained-nodes", |load| {
        let mut before: Option<Drain> = None;
        for node in nodes.iter().map(name_of) {
            let held = ["bookie", "etcd"].map(|kind| pods_on(install, node, kind).remove(0));
            let mut drain = Drain::start(node);
            if let Some(before) = before.take() {
                held.iter().for_each(|pod| drain.await_refusal_of(name_of(pod)));
                load.await_writes(&format!("while the drain of {node} is held"));
                for pod in &held {
                    let now = install.home.get(&format!("pod/{}", name_of(pod)));
                    assert!(uid_of(&now) == uid_of(pod) && now["metadata"]["deletionTimestamp"].is_null(), "{now}");
                }
                drop(before);
            }
            drain.await_end();
            load.report(&format!("until {node} was drained"));
            before = Some(drain);
        }
        drop(before);
        install.await_settled();
    });
    for (kind, watch) in KINDS.iter().zip(watches) {
        let history = watch.catch_up();
        assert!(
            history.most_down <= 1,
            "{} pods of {kind} were down at once: {:?}",
            history.most_down,
            history.deleted
        );
    }
}

pub(crate) fn a_node_stops_and_starts(install: &Install) {
    let brokers_on = |node: &str| pods_on(install, node, "broker").len();
    let nodes = nodes();
    let candidates = nodes[1..].iter().map(name_of).filter(|node| brokers_on(node) < BROKERS);
    let node = candidates.max_by_key(|node| brokers_on(node)).unwrap();
    let pods = install.home.list(&format!("{SERVERS} --field-selector=spec.nodeName={node}"));

    under_load(install, "stopped-node", |load| {
        let stopped = StoppedNode::stop(node);
        load.report(&format!("without {node}"));
        drop(stopped);
        // Until its kubelet is back, the pods still read as ready.
        for old in &pods {
            eventually(&format!("the return of {}", name_of(old)), || {
                let now = install.home.list(SERVERS);
                let pod = now.iter().find(|pod| name_of(pod) == name_of(old)).ok_or("it is missing")?;
                let started_again = uid_of(pod) != uid_of(old) || restarts_of(pod) > restarts_of(old);
                if started_again && is_up(pod) { Ok(()) } else { Err(pod["status"].to_string()) }
            });
        }
    });
    await_up(install.operator, "pods", 1);
    install.await_settled();
}

/// The bookie is replaced while Kubernetes still hopes for the node, and the member once the node has been deleted.
fn a_node_is_lost_for_good_and_its_bookie_and_member_are_replaced(site: &Site) {
    sweep(&[]);
    let pool = json!({"replicas": 4, "etcd": {"replicas": 3}, "config": {"lostBookieRecoveryDelay": "10s"}});
    let install = &site.install(pool, json!({"replicas": 3}));
    let (home, nodes) = (install.home, nodes());
    let has_one_of_each = |node: &&str| ["bookie", "etcd"].iter().all(|kind| pods_on(install, node, kind).len() == 1);
    let node = nodes[1..].iter().map(name_of).find(has_one_of_each).expect("the pods are not spread over the nodes");
    let [bookie, member] = ["bookie", "etcd"].map(|kind| name_of(&pods_on(install, node, kind)[0]).to_owned());
    let claims = [format!("pvc/ledgers-0-{bookie}"), format!("pvc/data-{member}")];
    let claim_uid = |at: usize| {
        let template = "--ignore-not-found --output=jsonpath={.metadata.uid}{.metadata.deletionTimestamp}";
        home.kubectl(&format!("get {} {template}", claims[at])).run()
    };
    let old_uids = [claim_uid(0), claim_uid(1)];
    let old_members = members(install, &member);

    under_load(install, "lost-node", |load| {
        let lost = eventually("the bookie to hold ledgers", || {
            let found = bookie_at(install, &bookie)?;
            if found["ledgers"].as_u64() > Some(0) { Ok(found) } else { Err(found.to_string()) }
        });
        let id = text(&lost["id"]);
        install.scale_operator(0);
        let stopped = StoppedNode::stop(node);
        load.report(&format!("without {node}"));
        await_readiness(node, "Unknown");
        await_every_ledger_on_each_survivor(install, &lost);

        install.scale_operator(1);
        let request = format!("daybook.dev/replace={id}");
        home.await_status(BOOKIE, "to ask for a replacement", |found| {
            text(&condition(found, "Stalled")["message"]).contains(&request)
        });
        load.report("while the copies returned");
        assert_eq!([claim_uid(0), claim_uid(1)], old_uids, "no volume goes unasked");

        home.kubectl(&format!("annotate {BOOKIE} {request}")).run();
        eventually("a new bookie in the pod", || {
            let found = bookie_at(install, &bookie)?;
            if found["id"] != id && found["writable"] == true { Ok(()) } else { Err(found.to_string()) }
        });
        assert_ne!(claim_uid(0), old_uids[0]);
        assert_eq!(claim_uid(1), old_uids[1], "only the volume that was named goes");
        load.report("while the bookie was replaced");

        kubectl(&format!("delete node/{node}")).run();
        home.kubectl(&format!("annotate {BOOKIE} --overwrite daybook.dev/replace={member}")).run();
        await_eq("a new volume for the member", true, || !claim_uid(1).starts_with(&old_uids[1]));
        install.await_settled();
        let new_members = members(install, &member);
        let kept = new_members.iter().filter(|id| old_members.contains(id)).count();
        assert_eq!((new_members.len(), kept), (3, 2), "one of {old_members:?} is replaced in {new_members:?}");
        assert!(install.bookies().unwrap().iter().all(|each| each["id"] != id || each["service"] == "Retired"));
        load.report("while the member was replaced");

        drop(stopped);
        await_readiness(node, "True");
    });
}

/// Three bookies are left for three copies.
fn await_every_ledger_on_each_survivor(install: &Install, lost: &Value) {
    eventually("the copies to return", || {
        let (gone, left): (Vec<_>, Vec<_>) = install.bookies()?.into_iter().partition(|each| each["id"] == lost["id"]);
        let counts: Vec<_> = left.iter().map(|each| each["ledgers"].as_u64()).collect();
        let status: Value = serde_json::from_str(&install.daybook("status -o json").attempt("")?).unwrap();
        let is_whole = gone[0]["reach"] == "Lost" && status["copies"]["underReplicated"]["ledgers"] == 0;
        let is_even = counts == [counts[0]; 3] && counts[0] >= lost["ledgers"].as_u64();
        if is_whole && is_even { Ok(()) } else { Err(format!("the others hold {counts:?} ledgers, in {status}")) }
    });
}

fn pods_on(install: &Install, node: &str, kind: &str) -> Vec<Value> {
    install.home.list(&format!("pods --selector=daybook.dev/component={kind} --field-selector=spec.nodeName={node}"))
}

/// The bookie that answers in this pod.
fn bookie_at(install: &Install, pod: &str) -> Result<Value, String> {
    let ip = install.home.kubectl(&format!("get pod/{pod} --output=jsonpath={{.status.podIP}}")).attempt("")?;
    let has_the_ip =
        |address: &str| address.rsplit_once(':').is_some_and(|(host, _)| host.trim_matches(['[', ']']) == ip);
    let is_there = |each: &Value| has_the_ip(text(&each["address"])) && each["connected"] == true;
    install.bookies()?.into_iter().find(is_there).ok_or(format!("no bookie answers in {pod}"))
}

/// The ids of etcd's voting members, as the one in this pod has them.
fn members(install: &Install, pod: &str) -> Vec<u64> {
    let list = eventually("etcd's members", || install.etcdctl(pod, "member list --write-out=json").attempt(""));
    let list: Value = serde_json::from_str(&list).unwrap();
    let voters = items(&list["members"]).iter().filter(|member| member["isLearner"] != true);
    voters.map(|member| member["ID"].as_u64().unwrap()).collect()
}
