//! What a roll and an eviction wait for: the copies that the bookie before has missed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::command::{Run, condition, helm, items, kubectl, name_of, text};
use crate::harness::environment::ENVIRONMENT;
use crate::harness::install::{BOOKIE, BROKER, Install};
use crate::harness::load::under_load;
use crate::harness::pods::{SERVERS, Watch, await_up, is_up, uid_of};
use crate::harness::runner::{Scenario, scenarios};
use crate::harness::site::{Site, as_in_production};
use crate::harness::wait::{await_eq, eventually};

pub(crate) const CHORES: &[Scenario<Site>] = scenarios![
    everything_rolls_to_another_build_and_back,
    a_bookie_that_cannot_catch_up_holds_rolls_and_evictions_until_a_revert,
    the_smallest_pools_hold_no_eviction_for_ever,
];

const BOOKIES: &str = "pods --selector=daybook.dev/component=bookie";
const COPIES: usize = 3;

/// The operator is away at first, so nothing that it might do in time holds the second eviction.
pub(crate) fn a_second_eviction_waits_until_the_copies_are_back(install: &Install) {
    let bookies = install.home.list(BOOKIES);
    let (first, second) = (&bookies[0], &bookies[1]);
    under_load(install, "evicted", |load| {
        eventually("the budget to open", || ask_to_evict(install, first, "?dryRun=All"));
        install.scale_operator(0);
        evict(install, first);
        await_successor(install, first);
        assert_no_bookie_can_be_evicted(install);
        load.await_writes("while the second eviction is held");

        install.scale_operator(1);
        evict(install, second);
        eventually("the ledger records", || lacking_ensembles(install));
        await_successor(install, second);
        install.await_settled();
    });
}

/// By an upgrade of the operator, whose image the resources follow. Repair is slow, so a hasty roll would overtake it.
fn everything_rolls_to_another_build_and_back(site: &Site) {
    let pool = json!({"replicas": COPIES, "etcd": {"replicas": 3}, "config": {"replicationRateByBytes": "16KiB"}});
    let install = &site.install(pool, as_in_production());
    let home = install.home;
    under_load(install, "upgraded", |load| {
        for (way, image) in [("there", ENVIRONMENT.other_image()), ("back", ENVIRONMENT.image.clone())] {
            let watch = Watch::start(home);
            // There is only one etcd image, so a restart stands in for its upgrade. The pause makes that one change.
            home.kubectl(&format!("annotate {BOOKIE} daybook.dev/paused=true")).run();
            home.await_reason(BOOKIE, "Paused");
            let upgrade = "upgrade operator charts/daybook-operator --reuse-values";
            helm(&format!("{upgrade} --namespace={} --set=image={image}", install.operator.0)).run();
            home.await_reason(BROKER, "Rolling");
            home.kubectl(&format!("annotate {BOOKIE} --overwrite daybook.dev/restart={way} daybook.dev/paused-")).run();

            let mut repaired = BTreeSet::new();
            for count in 1..=install.servers() {
                await_eq(&format!("restart {count}"), true, || {
                    // This fails while the member that it asks restarts.
                    repaired.extend(lacking_ensembles(install).unwrap_or_default());
                    watch.so_far().deleted.len() >= count
                });
                load.report(&format!("on the way {way}, until {} stopped", watch.so_far().deleted[count - 1]));
            }
            install.await_settled();
            load.report(&format!("rolled {way}"));

            let history = watch.catch_up();
            let order = "etcd-2 etcd-1 etcd-0 bookie-2 bookie-1 bookie-0 broker-1 broker-0";
            assert_eq!(history.deleted.join(" ").replace("main-", ""), order);
            assert_eq!(history.most_down, 1);
            assert_eq!(repaired.len(), COPIES, "each bookie was seen to lack copies");
            for pod in home.list(&format!("{SERVERS},daybook.dev/component!=etcd")) {
                assert_eq!(pod["spec"]["containers"][0]["image"], image, "{}", name_of(&pod));
            }
        }
    });
}

/// At the lowest rate of repair, the first bookie to restart needs minutes for what it has missed.
fn a_bookie_that_cannot_catch_up_holds_rolls_and_evictions_until_a_revert(site: &Site) {
    let install = &site.install(json!({"replicas": COPIES}), json!({}));
    let (home, watch) = (install.home, Watch::start(install.home));
    let set_rate = |rate: Value| home.patch(BOOKIE, json!({"spec": {"config": {"replicationRateByBytes": rate}}}));
    under_load(install, "held", |load| {
        let first = home.get("pod/main-bookie-2");
        set_rate(json!("1KiB"));
        await_successor(install, &first);
        assert_no_bookie_can_be_evicted(install);
        home.await_status(BOOKIE, "to wait for the copies", |found| {
            text(&condition(found, "Reconciling")["message"]).contains("the missing copies are back")
        });
        load.await_writes("while the roll waits");
        assert_no_bookie_can_be_evicted(install);
        assert_eq!(watch.so_far().deleted, ["main-bookie-2"]);

        set_rate(Value::Null);
        install.await_settled();
    });
    assert_eq!(watch.catch_up().deleted, ["main-bookie-2"; 2]);
    assert_eq!(lacking_ensembles(install), Ok(BTreeSet::new()));
}

fn the_smallest_pools_hold_no_eviction_for_ever(site: &Site) {
    let install = &site.install(json!({"replicas": 1}), json!({"replicas": 1}));
    let evict_all = |pods: Vec<Value>| {
        for pod in pods {
            evict(install, &pod);
            await_successor(install, &pod);
        }
    };
    install.assert_serves(&install.inside(), "on-one");
    install.scale_operator(0);
    evict_all(install.home.list(SERVERS));
    install.scale_operator(1);

    install.home.patch(BOOKIE, json!({"spec": {"replicas": 2}}));
    install.await_settled();
    install.assert_serves(&install.inside(), "on-two");
    evict_all(await_up(install.home, BOOKIES, 2));
    install.await_settled();
    install.assert_serves(&install.inside(), "afterwards");
}

/// As a node drain does.
fn ask_to_evict(install: &Install, pod: &Value, query: &str) -> Result<String, String> {
    let (namespace, name) = (install.home.0, name_of(pod));
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction{query}");
    kubectl(&format!("create --raw={path} --filename=-")).attempt(&eviction.to_string())
}

#[track_caller]
fn evict(install: &Install, pod: &Value) {
    eventually(&format!("the eviction of {}", name_of(pod)), || ask_to_evict(install, pod, ""));
}

#[track_caller]
fn assert_no_bookie_can_be_evicted(install: &Install) {
    // One whose probe has just timed out may go.
    for pod in install.home.list(BOOKIES).iter().filter(|pod| is_up(pod)) {
        let answer = ask_to_evict(install, pod, "");
        assert!(answer.as_ref().is_err_and(|it| it.contains("disruption budget")), "{}: {answer:?}", name_of(pod));
    }
}

#[track_caller]
fn await_successor(install: &Install, old: &Value) {
    await_eq(&format!("a new {}", name_of(old)), true, || {
        install
            .home
            .list(SERVERS)
            .iter()
            .any(|pod| name_of(pod) == name_of(old) && uid_of(pod) != uid_of(old) && is_up(pod))
    });
}

/// The ensembles of the ledgers that were opened while one of three bookies was away, and still lack its copy. Two
/// ensembles mean that a bookie has stopped before the last one's copies were back, which fails the scenario.
///
/// It reads the records in etcd, so it takes neither the operator's word nor a bookie's.
#[track_caller]
fn lacking_ensembles(install: &Install) -> Result<BTreeSet<BTreeSet<String>>, String> {
    let values = install.etcdctl("main-etcd-0", "get / --prefix --print-value-only").attempt("")?;
    let records = values.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let records: Vec<_> = records.filter(|record| record["ensemble"].is_array()).collect();
    assert!(!records.is_empty(), "etcd shows no ledger's record");
    let is_lacking = |record: &&Value| {
        let complete = record["holders"].as_object().unwrap().values().filter(|copy| *copy == "complete").count();
        record["state"] != "deleted"
            && record["copies"] == COPIES
            && items(&record["ensemble"]).len() < COPIES
            && complete < COPIES
    };
    let ensemble = |record: &Value| items(&record["ensemble"]).iter().map(Value::to_string).collect();
    let ensembles: BTreeSet<_> = records.iter().filter(is_lacking).map(ensemble).collect();
    assert!(ensembles.len() <= 1, "copies are missing on two bookies at once: {ensembles:?}");
    Ok(ensembles)
}
