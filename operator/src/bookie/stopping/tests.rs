//! What the bookies say, and what a roll and the budgets make of it.

use std::sync::Arc;

use daybook_admin::{Audit, Hazard, Risk, Stop, Tally};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Stops, heed, is_at_rest, without_writers};
use crate::bookie::health::tests::answers;
use crate::bookie::observed::Observed;
use crate::control::{Reason, Verdict};
use crate::resources::{Bookie, BookieFacts};
use crate::workload::fixture::{BAD_IMAGE, assert_says, resource};
use crate::workload::{Change, Component, Group, Roll, is_caught_up, stateful_set, typed};

const ROUNDS: usize = 20;
const NOTHING: [&str; 0] = [];

/// Every bookie may stop.
pub(in crate::bookie) fn consent(observed: &Observed) -> Stops {
    said(observed, &|_| may_stop())
}

fn said(observed: &Observed, says: &dyn Fn(&str) -> Option<Stop>) -> Stops {
    Stops::Known(observed.bookies.pods.iter().map(|(name, pod)| (pod.uid().unwrap(), says(name))).collect())
}

fn may_stop() -> Option<Stop> {
    Some(Stop { may_stop: true, ..Stop::default() })
}

fn risk(reason: Hazard) -> Risk {
    let tally = Tally { ledgers: 1, partitions: 1, examples: typed(json!([{"topic": "orders", "partition": 0}])) };
    Risk { reason, tally, bookies: vec!["192.0.2.1:3181".into()] }
}

fn blocked(reason: Hazard) -> Option<Stop> {
    Some(Stop { blocked_by: vec![risk(reason)], ..Stop::default() })
}

/// The others have the copies that the last bookie is still making.
fn last_is_behind(pod: &str) -> Option<Stop> {
    if pod == "main-bookie-2" { may_stop() } else { blocked(Hazard::Repairing) }
}

struct Pool {
    observed: Observed,
    replicas: i32,
    image: &'static str,
    says: fn(&str) -> Option<Stop>,
}

fn group() -> Group {
    Group::of(&resource::<Bookie>(json!({"storage": {"size": "1Gi"}})), Component::Bookie)
}

impl Pool {
    fn of(replicas: i32) -> Self {
        let mut pool = Self { observed: Observed::default(), replicas, image: "old", says: |_| may_stop() };
        assert_eq!(pool.settle(), NOTHING);
        pool
    }

    /// A roll has restarted the last of three, which is Ready and behind.
    fn with_a_straggler() -> Self {
        let mut pool = Self { image: "new", ..Self::of(3) };
        while pool.step().is_empty() {}
        pool.says = last_is_behind;
        assert_eq!(pool.settle(), NOTHING);
        pool
    }

    fn set(&self) -> Arc<StatefulSet> {
        let template = typed(json!({"spec": {"containers": [{"name": "bookie", "image": self.image}]}}));
        Arc::new(stateful_set::build(&group(), self.replicas, &template, &[]))
    }

    fn roll(&self) -> Roll<'_> {
        let mut roll = Roll::new(&[self.set()], &self.observed.bookies);
        heed(&mut roll, &self.observed);
        roll
    }

    fn verdict(&self) -> Verdict {
        self.roll().verdict::<BookieFacts>(None)
    }

    /// Gives the restarts.
    fn step(&mut self) -> Vec<Change> {
        self.observed.stops = said(&self.observed, &self.says);
        let (budgets, restart) = (self.roll().budgets(&group()), self.roll().replacement());
        for change in budgets.into_iter().chain([Change::ApplySet(self.set(), None)]).chain(restart.clone()) {
            self.observed.bookies.undergo(&change);
        }
        self.observed.bookies.start_pods();
        Vec::from_iter(restart)
    }

    fn settle(&mut self) -> Vec<String> {
        let tell = |change| match change {
            Change::EvictPod(pod, None) => format!("evict {}", pod.name_any()),
            Change::EvictPod(_, Some(warning)) => warning,
            other => other.to_string().replace("restart pod", "delete"),
        };
        (0..ROUNDS).flat_map(|_| self.step()).map(tell).collect()
    }

    fn budgets(&self) -> Vec<Value> {
        let budgets = self.roll().budgets(&group()).into_iter();
        budgets.filter_map(|it| if let Change::ApplyBudget(it) = it { Some(json!(it.spec)) } else { None }).collect()
    }

    /// How many evictions Kubernetes would grant now, with no further word from the operator.
    fn evictions(&self) -> usize {
        let bookies = &self.observed.bookies;
        let least = json!(bookies.budget)["spec"]["minAvailable"].as_u64().unwrap() as usize;
        bookies.pods.values().filter(|pod| is_caught_up(pod)).count().saturating_sub(least)
    }

    /// As a node drain does.
    fn evict(&mut self, pod: &str) {
        self.observed.bookies.pods.remove(pod);
        self.observed.bookies.start_pods();
    }

    fn wait_for_long(&mut self) {
        let bookies = &mut self.observed.bookies;
        let since = bookies.now.to_string();
        let closed = json!({"type": "DisruptionAllowed", "status": "False", "lastTransitionTime": since});
        Arc::make_mut(bookies.budget.as_mut().unwrap()).status = typed(json!({"conditions": [closed]}));
        bookies.now += SignedDuration::from_mins(6);
    }
}

#[test]
fn the_next_bookie_waits_until_the_copies_are_back() {
    let mut pool = Pool::with_a_straggler();
    assert_says(&pool.verdict().reconciling, Reason::Rolling, "until the missing copies are back");
    assert_eq!(pool.evictions(), 0);
    pool.says = |_| may_stop();
    assert_eq!(pool.settle(), ["evict main-bookie-1", "evict main-bookie-0"]);
    assert_eq!(pool.evictions(), 1);
}

#[test]
fn a_topic_that_can_never_keep_its_minimum_is_named_and_the_roll_goes_on() {
    let says = |_: &str| Some(Stop { warnings: vec![risk(Hazard::NoSpareCopy)], ..may_stop()? });
    let warnings = Pool { image: "new", says, ..Pool::of(3) }.settle();
    assert_eq!(warnings.len(), 3);
    assert!(warnings[0].starts_with("Pod main-bookie-2 restarts, though a stop takes orders:0 below"), "{warnings:?}");
}

#[test]
fn a_revert_replaces_a_bookie_that_is_down_or_behind_but_not_one_that_is_needed() {
    let mut down = Pool { image: BAD_IMAGE, ..Pool::of(3) };
    assert_eq!(down.settle(), ["evict main-bookie-2"]);
    assert_eq!(Pool { image: "old", says: |_| blocked(Hazard::BookieAway), ..down }.settle(), ["delete main-bookie-2"]);

    let reverted = || Pool { image: "old", ..Pool::with_a_straggler() };
    assert_eq!(reverted().settle(), ["delete main-bookie-2"]);
    assert_eq!(Pool { says: |_| blocked(Hazard::Repairing), ..reverted() }.settle(), NOTHING);
}

#[test]
fn a_revert_replaces_every_added_bookie_that_never_joined() {
    let mut pool = Pool { replicas: 5, image: "new", ..Pool::of(3) };
    pool.says = |pod| may_stop().filter(|_| pod < "main-bookie-3");
    assert_eq!(pool.settle(), NOTHING);
    assert_eq!(Pool { image: "old", ..pool }.settle(), ["delete main-bookie-4", "delete main-bookie-3"]);
}

#[test]
fn after_a_long_wait_for_a_person_a_change_is_tried_on_one_bookie_that_may_stop() {
    let says = |pod: &str| if pod == "main-bookie-0" { blocked(Hazard::NoRoom) } else { may_stop() };
    let mut pool = Pool { image: "new", says, ..Pool::of(3) };
    assert_eq!(pool.settle(), NOTHING);
    pool.wait_for_long();
    assert_eq!(pool.settle(), ["delete main-bookie-2"]);
    pool.wait_for_long();
    assert_eq!(pool.settle(), NOTHING);
}

#[test]
fn a_pod_that_is_ready_again_holds_the_next_eviction_without_the_operator() {
    let mut pool = Pool::of(3);
    assert_eq!(pool.evictions(), 1);
    pool.evict("main-bookie-2");
    assert_eq!(pool.evictions(), 0);
    let [main, new] = &pool.budgets()[..] else { panic!() };
    let picks = |budget: &Value| budget["selector"]["matchExpressions"][0]["operator"].clone();
    assert_eq!(
        [picks(main), picks(new), new["maxUnavailable"].clone()],
        [json!("Exists"), json!("DoesNotExist"), json!(0)]
    );
}

#[test]
fn an_answer_from_before_a_restart_does_not_count_after_it() {
    let mut pool = Pool::of(3);
    pool.evict("main-bookie-2");
    assert!(pool.roll().budgets(&group()).iter().all(|change| !matches!(change, Change::MarkCaughtUp(_))));
}

#[test]
fn the_budget_closes_when_copies_go_missing_with_no_new_pod() {
    for says in [last_is_behind, |_: &str| None] {
        let mut pool = Pool { says, ..Pool::of(3) };
        pool.settle();
        assert_eq!(pool.evictions(), 0);
    }
}

#[test]
fn with_no_answer_no_bookie_stops() {
    let mut pool = Pool { image: "new", ..Pool::of(3) };
    pool.step();
    for stops in [Stops::NotAsked, Stops::Unknown("main-bookie-0".into(), "etcd is away".into())] {
        pool.observed.stops = stops;
        assert_eq!((pool.roll().replacement(), &pool.budgets()[0]["minAvailable"]), (None, &json!(3)));
    }
    assert_says(&pool.verdict().reconciling, Reason::Rolling, "may stop: etcd is away.");
}

#[test]
fn a_pod_that_is_scaled_away_is_the_one_that_the_budget_spares() {
    let mut pool = Pool { replicas: 3, image: "new", ..Pool::of(5) };
    assert_eq!((pool.settle().len(), pool.evictions()), (0, 0));
    pool.observed.bookies.pods.retain(|name, _| name.as_str() < "main-bookie-3");
    assert_eq!((pool.settle().len(), pool.evictions()), (3, 1));
}

#[test]
fn the_smallest_pools_hold_no_drain_for_ever() {
    assert_eq!(Pool::of(2).evictions(), 1);
    let mut alone = Pool { says: |_| blocked(Hazard::Open), ..Pool::of(1) };
    alone.settle();
    assert_eq!((alone.evictions(), &alone.budgets()[1]["maxUnavailable"]), (1, &json!(1)));
}

#[test]
fn a_long_wait_holds_up_nothing_else_and_stalls_only_if_it_needs_a_person() {
    let mut pool = Pool::with_a_straggler();
    assert!(pool.roll().is_advancing(false));
    pool.wait_for_long();
    assert_eq!((pool.roll().is_advancing(false), pool.verdict().stalled), (false, None));

    pool.says = |_| blocked(Hazard::NoRoom);
    pool.settle();
    assert_eq!(pool.verdict().stalled, None);
    pool.wait_for_long();
    assert_says(&pool.verdict().stalled, Reason::Rolling, "orders:0 are missing while 192.0.2.1:3181 is full");
}

#[test]
fn a_pool_with_no_broker_waits_for_repair_but_for_no_writer() {
    let restarts = |says| Pool { image: "new", says, ..Pool::of(3) }.settle().len();
    assert_eq!(restarts(|_| blocked(Hazard::Open).map(without_writers)), 3);
    assert_eq!(restarts(|_| blocked(Hazard::Repairing).map(without_writers)), 0);
}

#[test]
fn the_records_are_not_read_while_nothing_is_due_or_amiss() {
    let (mut pool, whole) = (Pool::of(3), answers(&Audit::default()));
    assert!(is_at_rest(&pool.observed.bookies, &whole));
    assert!(!is_at_rest(&pool.observed.bookies, &answers(&Audit { under_replicated: 1, ..Audit::default() })));
    let mut one_is_full = whole.clone();
    one_is_full.values_mut().flatten().next().unwrap().writable = false;
    assert!(!is_at_rest(&pool.observed.bookies, &one_is_full));
    pool.image = "new";
    pool.step();
    assert!(!is_at_rest(&pool.observed.bookies, &whole));
}
