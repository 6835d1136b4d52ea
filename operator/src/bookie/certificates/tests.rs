//! A Bookie's certificates over the years, under an operator that may die after any write.

use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::bookie::plan as pods;
use crate::resources::CaStep;
use crate::workload::fixture::{assert_says, days, defaults, resource, secret, today};
use crate::workload::typed;

const ROUNDS: usize = 60;
const ETCD: [&str; 3] = ["main-etcd-2", "main-etcd-1", "main-etcd-0"];
const NOTHING: [&str; 0] = [];

#[derive(Clone)]
struct World {
    bookie: Bookie,
    secrets: Secrets,
    observed: Observed,
    /// By pod, the CAs that etcd read when it started.
    etcd_trusts: BTreeMap<String, String>,
    user: Option<Identity>,
    restarted: Vec<String>,
    snapshots: Vec<Snapshot>,
}

/// What a server or an application took from the Secrets at one moment.
#[derive(Clone)]
struct Snapshot {
    files: Files,
    user: Identity,
    replaced: Timestamp,
}

fn trusts(bundle: &str, certificate: &str, now: Timestamp) -> bool {
    let certificate = &Certificate::all_in(certificate).unwrap()[0];
    let vouches = |ca: &Certificate| now < ca.expires() && certificate.is_signed_by(ca);
    now < certificate.expires() && Certificate::all_in(bundle).unwrap().iter().any(vouches)
}

fn restarted(change: &Change) -> Option<String> {
    match change {
        Change::ReplacePod(pod) | Change::EvictPod(pod, _) => Some(pod.name_any()),
        _ => None,
    }
}

impl World {
    fn new(etcd: Value) -> Self {
        Self {
            bookie: resource(json!({"replicas": 1, "storage": {"size": "1Gi"}, "etcd": etcd})),
            secrets: Secrets::default(),
            observed: Observed { bookies: today(), ..Observed::default() },
            etcd_trusts: [].into(),
            user: None,
            restarted: Vec::new(),
            snapshots: Vec::new(),
        }
    }

    fn running() -> Self {
        let mut world = Self::new(json!({}));
        assert_eq!(world.settle(), NOTHING);
        assert_eq!(world.etcd_trusts.len(), 3);
        world
    }

    fn now(&self) -> Timestamp {
        self.observed.bookies.now
    }

    fn wait(&mut self, time: SignedDuration) {
        self.observed.bookies.now += time;
    }

    fn plan(&self) -> Plan {
        plan(&self.bookie, &defaults().lifetimes, &self.secrets, &self.observed)
    }

    fn member(&self) -> Files {
        pki::files(self.observed.member.as_ref().unwrap())
    }

    /// One reconcile, which ends early after `limit` writes of Secrets or restarts. Gives their number.
    fn reconcile(&mut self, limit: usize) -> usize {
        let mut writes = 0;
        for change in [self.plan().changes, pods::plan(&self.bookie, &defaults(), &self.observed).changes].concat() {
            if writes == limit {
                break;
            }
            writes += usize::from(matches!(change, Change::PutSecret { .. }) || restarted(&change).is_some());
            self.undergo(&change);
        }
        self.observed.etcd.start_pods();
        self.observed.bookies.start_pods();
        for pod in self.observed.etcd.pods.keys() {
            let bundle = || pki::text(self.observed.member.as_ref().unwrap(), CA).unwrap().into();
            self.etcd_trusts.entry(pod.clone()).or_insert_with(bundle);
        }
        let clients = self.secrets.clients_ca.as_ref().and_then(|secret| Authority::read(Purpose::Clients, secret));
        if let Some(clients) = clients.filter(|_| writes < limit) {
            self.user = Some(clients.certify(self.user.take(), &Request::client("app"), self.now(), days(365)));
        }
        writes
    }

    fn undergo(&mut self, change: &Change) {
        if let Some(pod) = restarted(change) {
            self.etcd_trusts.remove(&pod);
            self.restarted.push(pod);
        }
        match change {
            Change::PutSecret { secret, .. } => match &*secret.name_any() {
                "main-cluster-ca" => self.secrets.cluster_ca = Some(secret.clone()),
                "main-clients-ca" => self.secrets.clients_ca = Some(secret.clone()),
                _ => self.observed.member = Some(secret.clone()),
            },
            _ if change.to_string().contains("main-etcd") => self.observed.etcd.undergo(change),
            _ => self.observed.bookies.undergo(change),
        }
    }

    /// Does all that is due, while no time passes. Gives the pods that were restarted.
    fn settle(&mut self) -> Vec<String> {
        let mut idle = 0;
        let is_done = (0..ROUNDS).any(|_| {
            idle = if self.reconcile(usize::MAX) == 0 { idle + 1 } else { 0 };
            idle == 4
        });
        assert!(is_done, "the operator never stops writing");
        std::mem::take(&mut self.restarted)
    }

    fn steps(&self) -> [Option<CaStep>; 2] {
        let plan = self.plan();
        [plan.cluster_ca, plan.clients_ca].map(|facts| facts.and_then(|facts| facts.step))
    }

    fn ask_for_a_change(&mut self) {
        self.bookie.annotations_mut().insert(CHANGE_CA_ANNOTATION.into(), "1".into());
    }

    #[track_caller]
    fn assert_all_connect(&self) {
        let (member, now) = (self.member(), self.now());
        assert!(self.etcd_trusts.values().chain([&member[CA]]).all(|bundle| trusts(bundle, &member[pki::CERT], now)));
        assert!(trusts(&member[CLIENTS_CA], &self.user.as_ref().unwrap().cert, now));
    }

    /// One reconcile, after which whoever is less than one overlap behind must still connect.
    fn reconcile_safely(&mut self, limit: usize) -> usize {
        let (files, user, now) = (self.member(), self.user.clone().unwrap(), self.now());
        let writes = self.reconcile(limit);
        let member = self.member();
        if member != files || self.user.as_ref() != Some(&user) {
            self.snapshots.push(Snapshot { files, user, replaced: now });
        }
        self.snapshots.retain(|it| now.duration_since(it.replaced) < defaults().lifetimes.overlap);
        self.assert_all_connect();
        for Snapshot { files, user, .. } in &self.snapshots {
            assert!(trusts(&files[CA], &member[pki::CERT], now), "a server that lags refuses the others");
            assert!(trusts(&member[CA], &files[pki::CERT], now), "a server that lags is refused");
            assert!(trusts(&member[CLIENTS_CA], &user.cert, now), "an application that lags is refused");
        }
        writes
    }

    /// Runs a change of CA to its end. `observe` gets the world before each reconcile, and its number of writes.
    fn see_through(&mut self, mut observe: impl FnMut(&Self, usize)) {
        for _ in 0..ROUNDS {
            let before = self.clone();
            let writes = self.reconcile_safely(usize::MAX);
            observe(&before, writes);
            // Time passes only while the operator has nothing to do.
            if writes == 0 && self.observed.etcd.pods.values().all(|pod| etcd::trusts_just(pod, &self.member()[CA])) {
                if self.steps() == [None; 2] {
                    return;
                }
                self.wait(days(16));
            }
        }
        panic!("the change does not end");
    }

    #[track_caller]
    fn assert_trusts_nothing_of(&self, old: &Self) {
        self.assert_all_connect();
        let (member, then) = (self.member(), old.now());
        let mut bundles = self.etcd_trusts.values().chain([&member[CA]]);
        assert!(!bundles.any(|bundle| trusts(bundle, &old.member()[pki::CERT], then)));
        assert!(!trusts(&member[CLIENTS_CA], &old.user.as_ref().unwrap().cert, then));
    }
}

#[test]
fn an_application_s_certificate_is_no_member_s_and_the_authorities_outlive_the_bookie() {
    let mut world = World::running();
    assert!(!trusts(&world.member()[CA], &world.user.as_ref().unwrap().cert, world.now()));
    for secret in [&world.secrets.cluster_ca, &world.secrets.clients_ca] {
        assert_eq!(secret.as_ref().unwrap().metadata.owner_references, None);
    }
    let before = world.member();
    world.observed = Observed { bookies: today(), ..Observed::default() };
    world.bookie.metadata.uid = Some("2".into());
    world.settle();
    assert_eq!([&world.member()[CA], &world.member()[CLIENTS_CA]], [&before[CA], &before[CLIENTS_CA]]);
}

#[test]
fn a_certificate_is_renewed_when_due_or_long_expired_and_restarts_nothing() {
    let mut world = World::running();
    for (wait, is_renewed) in [(243, false), (1, true), (1000, true)] {
        let before = world.member();
        world.wait(days(wait));
        assert_eq!(world.settle(), NOTHING);
        assert_eq!(world.member()[pki::KEY] != before[pki::KEY], is_renewed, "after {wait} more days");
        world.assert_all_connect();
    }
}

#[test]
fn renewal_needs_no_pod_and_no_valid_spec() {
    let mut world = World::running();
    world.bookie.spec.config.insert("misspelt".into(), typed(json!(1)));
    world.observed.etcd.pods.clear();
    world.wait(days(400));
    let [Change::PutSecret { secret, .. }, ..] = &world.plan().changes[..] else { panic!("nothing is renewed") };
    assert!(trusts(&world.member()[CA], pki::text(secret, pki::CERT).unwrap(), world.now()));
}

#[test]
fn a_change_of_ca_cuts_nobody_off_after_whichever_write_the_operator_dies() {
    let start = World::running();
    let (mut world, mut deaths) = (start.clone(), 0);
    world.ask_for_a_change();
    world.see_through(|before, writes| {
        for last in 1..=writes {
            let mut world = before.clone();
            world.reconcile_safely(last);
            world.wait(days(100));
            world.see_through(|_, _| ());
            world.assert_trusts_nothing_of(&start);
            assert_eq!(world.restarted, [ETCD, ETCD].concat(), "etcd rolls to trust the new, and to drop the old");
            deaths += 1;
        }
    });
    assert!(deaths > 15, "only {deaths} writes");
}

#[test]
fn a_ca_is_changed_unasked_after_two_thirds_of_its_life() {
    let mut world = World::running();
    world.wait(days(2433));
    world.settle();
    assert_eq!(world.steps(), [None; 2]);
    world.wait(days(1));
    let start = world.clone();
    world.see_through(|_, _| ());
    world.assert_trusts_nothing_of(&start);
}

#[test]
fn a_change_waits_for_the_listeners_of_a_paused_broker() {
    let mut world = World::running();
    world.secrets.listeners.push(Arc::new(secret(world.member())));
    world.ask_for_a_change();
    for _ in 0..3 {
        world.settle();
        world.wait(days(31));
    }
    assert_eq!(world.steps(), [Some(CaStep::Announcing), None]);
}

#[test]
fn lost_authorities_are_replaced_with_nobody_cut_off() {
    let start = World::running();
    let mut world = World { secrets: Secrets::default(), ..start.clone() };
    world.see_through(|_, _| ());
    world.assert_trusts_nothing_of(&start);
}

#[test]
fn once_all_is_expired_or_lost_etcd_restarts_all_at_once_and_nothing_else_does() {
    let expire = |world: &mut World| world.wait(days(3651));
    let expire_during_a_change = |world: &mut World| {
        world.wait(days(3640));
        world.settle();
        world.wait(days(11));
    };
    let lose = |world: &mut World| (world.secrets, world.observed.member) = (Secrets::default(), None);
    for (harm, cuts_etcd_off) in [(expire as fn(&mut World), true), (lose, true), (expire_during_a_change, false)] {
        let start = World::running();
        let mut world = start.clone();
        harm(&mut world);
        (0..ROUNDS).any(|_| {
            world.reconcile(usize::MAX);
            !world.restarted.is_empty()
        });
        assert_eq!(world.restarted.len(), if cuts_etcd_off { 3 } else { 1 });
        assert_eq!(world.settle().len(), 3);
        world.assert_trusts_nothing_of(&start);
    }
}

#[test]
fn a_damaged_authority_is_never_overwritten() {
    let mut world = World::running();
    let mut files = pki::files(world.secrets.cluster_ca.as_ref().unwrap());
    files.insert("signer.key".into(), world.member()[pki::KEY].clone());
    world.secrets.cluster_ca = Some(Arc::new(secret(files)));
    assert_eq!(world.reconcile(usize::MAX), 0);
    assert_says(&world.plan().trouble, Reason::BadSecret, "main-cluster-ca is damaged");
}

#[test]
fn no_pod_is_made_before_the_secret_of_a_given_etcd_is_there() {
    let mut world = World::new(json!({"endpoints": ["https://etcd:2379"], "tls": {"secretName": "etcd"}}));
    world.secrets.etcd = Some(Given { name: "etcd".into(), found: Ok(None) });
    world.settle();
    assert_says(&world.plan().trouble, Reason::SecretMissing, "Secret etcd does not exist");
    assert!(world.observed.bookies.sets.is_empty());

    let given = World::running().member();
    world.secrets.etcd = Some(Given { name: "etcd".into(), found: Ok(Some(secret(given.clone()))) });
    world.settle();
    assert_eq!(world.member()["etcd-ca.crt"], given[CA]);
    let flag = "--set=metadata.tls.key=/etc/daybook-cluster/etcd.key";
    assert!(world.observed.bookies.has_argument("main-bookie-0", flag));
}
