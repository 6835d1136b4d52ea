//! Losses of metadata, and restores carried out step by step.

use std::sync::Arc;

use daybook_admin::{Audit, Code, PoolStatus};
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;

use super::diagnosis::Members;
use super::plan::{Plan, plan};
use super::record::Record;
use super::request::Request;
use super::{CLUSTER_ID, cluster_id, wants_new_etcd};
use crate::bookie::backup::job::Run;
use crate::bookie::health::tests::answers;
use crate::bookie::observed::Observed;
use crate::control::{Finding, Reason, Verdict};
use crate::resources::{Bookie, RESTORE_ANNOTATION, RestoreStep};
use crate::workload::fixture::{assert_says, defaults, resource, secret, today};
use crate::workload::{Change, typed};

const CLUSTER: &str = "c1";
const GONE: &str = "7f3a9c0d5e1b2a48";
const NOTHING: [&str; 0] = [];
const STOPS: [&str; 2] = ["stop pod main-broker-0", "stop pod main-broker-1"];

/// Nothing is kept between plans but what Kubernetes keeps, so it is as if the operator were killed after each.
pub(in crate::bookie) struct Cluster {
    pub(in crate::bookie) bookie: Bookie,
    pub(in crate::bookie) observed: Observed,
    members: Members,
}

impl Cluster {
    pub(in crate::bookie) fn running() -> Self {
        let etcd = json!({"backup": {"schedule": "@hourly", "claimName": "backups"}});
        let bookie = resource(json!({"storage": {"size": "1Gi"}, "etcd": etcd}));
        let mut observed = Observed { bookies: today(), ..Observed::default() };
        let spec = json!({"replicas": 3, "selector": {}, "template": {}});
        observed.bookies.sets.push(Arc::new(typed(json!({"spec": spec}))));
        let mut cluster = Self { bookie, observed, members: Members::default() };
        cluster.heal();
        assert_eq!(cluster.settle(), NOTHING);
        cluster
    }

    fn heal(&mut self) {
        (self.members, self.observed.recovery.excuses) = Default::default();
        self.observed.answers = answers(&Audit::default());
        self.observed.answers.values_mut().flatten().for_each(|bookie| bookie.cluster_id = CLUSTER.into());
        let pod = |name| Arc::new(typed(json!({"metadata": {"name": name, "uid": name}})));
        self.observed.recovery.brokers = vec![pod("main-broker-0"), pod("main-broker-1")];
    }

    fn lose_quorum(&mut self, lost: Option<&str>) {
        self.observed.answers.values_mut().flatten().for_each(|bookie| bookie.pool = None);
        self.members = Members { are_down: true, lost: lost.map(Into::into), lack_quorum: true };
    }

    fn meet(&mut self, excuse: Code) {
        self.observed.answers.clear();
        (self.members, self.observed.recovery.excuses) = (Members::default(), vec![excuse]);
    }

    fn freeze(&mut self) {
        self.heal();
        let mut pools = self.observed.answers.values_mut().flatten().filter_map(|bookie| bookie.pool.as_mut());
        pools.next_back().unwrap().metadata_frozen = Some("it is old".into());
    }

    fn ask(&mut self, value: &str) -> Vec<String> {
        self.bookie.annotations_mut().insert(RESTORE_ANNOTATION.into(), value.into());
        self.settle()
    }

    fn plan(&self) -> Plan {
        plan(&self.bookie, &defaults(), &self.observed, &self.members)
    }

    /// Gives all that was done besides recording, with the numbers of Jobs left out.
    fn settle(&mut self) -> Vec<String> {
        let mut done = Vec::new();
        for _ in 0..10 {
            for change in self.plan().changes {
                let Observed { recovery, backup, bookies, .. } = &mut self.observed;
                match &change {
                    Change::PutConfigMap { map, .. } => {
                        assert!(map.owner_references().is_empty());
                        (recovery.record, recovery.map) = (Record::read(map), Some(map.clone()));
                        assert!(wants_new_etcd(recovery).is_none() || self.members.lack_quorum);
                        continue;
                    }
                    Change::CreateJob(job) => backup.runs.push(Run::started(job, bookies.now)),
                    Change::DeleteJob(job) => backup.runs.retain(|run| run.job != *job),
                    Change::StopPod(pod) => {
                        let successor = recovery.brokers.iter_mut().find(|it| *it == pod).unwrap();
                        Arc::make_mut(successor).metadata.uid = Some("successor".into());
                    }
                    other => panic!("{other}"),
                }
                done.push(change.to_string().split("-189").next().unwrap().to_owned());
            }
        }
        assert!(self.plan().changes.is_empty());
        done
    }

    fn after(&mut self, minutes: i64) -> Vec<String> {
        let done = self.settle();
        self.observed.bookies.now += SignedDuration::from_mins(minutes);
        [done, self.settle()].concat()
    }

    fn job(&mut self) -> &mut Run {
        self.observed.backup.runs.last_mut().unwrap()
    }

    fn finish_job(&mut self) -> Vec<String> {
        self.job().succeed(today().now);
        self.settle()
    }

    fn step(&self) -> RestoreStep {
        self.plan().facts.unwrap().step
    }

    fn verdict(&self) -> Verdict {
        self.plan().amend(Verdict::default())
    }

    fn empties_etcd(&self) -> bool {
        wants_new_etcd(&self.observed.recovery).is_some()
    }

    fn restored(value: &str) -> Self {
        let mut cluster = Self::running();
        cluster.lose_quorum(Some("It is wiped"));
        assert_eq!(cluster.ask(value), ["create Job main-verify"]);
        assert!(!cluster.empties_etcd());
        assert_eq!(cluster.finish_job(), STOPS);
        assert!(cluster.empties_etcd());
        // The bookies answer from the new etcd before they have noticed that it is empty.
        cluster.members = Members::default();
        cluster.observed.answers.values_mut().flatten().for_each(|bookie| bookie.pool = Some(PoolStatus::default()));
        assert_eq!(cluster.settle(), ["create Job main-restore"]);
        cluster.meet(Code::MetadataEmpty);
        assert_eq!(cluster.settle(), NOTHING);
        assert!(!cluster.empties_etcd() && cluster.plan().is_lost);
        assert!(!cluster.plan().amend(Verdict { serving: true, ..Verdict::default() }).serving);
        // The Job ends a moment after it has thawed the metadata.
        cluster.heal();
        assert_eq!(cluster.settle(), NOTHING);
        assert_eq!(cluster.finish_job(), NOTHING);
        assert_eq!((cluster.step(), cluster.verdict()), (RestoreStep::Done, Verdict::default()));
        cluster
    }
}

#[test]
fn each_way_of_losing_the_metadata_is_reported_before_the_trouble_of_pods() {
    let losses: [(fn(&mut Cluster), _); 4] = [
        (|it| it.lose_quorum(Some("It is wiped")), "It is wiped. If"),
        (|it| it.meet(Code::MetadataEmpty), "etcd is empty"),
        (|it| it.meet(Code::MetadataForeign), "another cluster than ConfigMap main-metadata"),
        (Cluster::freeze, "since it is old"),
    ];
    for (lose, words) in losses {
        let mut cluster = Cluster::running();
        lose(&mut cluster);
        assert_eq!(cluster.settle(), NOTHING);
        let stalled = cluster.plan().amend(Verdict::stalled(Reason::CrashLoop, String::new())).stalled;
        assert_says(&stalled, Reason::MetadataLost, words);
        assert_says(&stalled, Reason::MetadataLost, RESTORE_ANNOTATION);
        assert_eq!(cluster_id(&cluster.observed).unwrap(), CLUSTER);
    }
}

#[test]
fn a_quorum_counts_as_lost_only_once_it_has_long_been_away() {
    let mut cluster = Cluster::running();
    cluster.lose_quorum(None);
    assert_eq!(cluster.after(4), NOTHING);
    cluster.meet(Code::Unavailable);
    assert_eq!(cluster.ask("a"), NOTHING);
    assert_says(&cluster.verdict().reconciling, Reason::Restoring, "waits until");
    cluster.lose_quorum(None);
    assert_eq!((cluster.after(4), cluster.verdict().stalled), (vec![], None));
    assert_eq!(cluster.after(2), ["create Job main-verify"]);
}

#[test]
fn a_restore_outlasts_members_that_flicker() {
    let mut cluster = Cluster::running();
    cluster.lose_quorum(Some("It is wiped"));
    cluster.ask("a");
    cluster.lose_quorum(None);
    assert_eq!((cluster.finish_job(), cluster.step()), (STOPS.map(String::from).into(), RestoreStep::Stopping));
    cluster.lose_quorum(Some("It is wiped"));
    cluster.settle();
    cluster.heal();
    cluster.members.lack_quorum = true;
    assert_eq!((cluster.settle(), cluster.step()), (vec![], RestoreStep::Emptying));
    cluster.meet(Code::MetadataEmpty);
    assert_eq!(cluster.settle(), ["create Job main-restore"]);
    cluster.lose_quorum(Some("It is wiped again"));
    assert_says(&cluster.verdict().stalled, Reason::MetadataLost, "a new value");
}

#[test]
fn the_servers_keep_their_cluster_s_id_though_the_record_is_deleted() {
    let mut cluster = Cluster::running();
    cluster.observed.member = Some(Arc::new(secret([(CLUSTER_ID, CLUSTER)])));
    cluster.meet(Code::MetadataEmpty);
    (cluster.observed.recovery.record, cluster.observed.recovery.map) = (None, None);
    assert_eq!(cluster_id(&cluster.observed), Some(CLUSTER));
    cluster.settle();
    assert_eq!(cluster.observed.recovery.record.unwrap().cluster_id.unwrap(), CLUSTER);
}

#[test]
fn a_restore_takes_the_newest_backup_hears_every_bookie_and_accepts_no_loss() {
    let arguments = Cluster::restored("a").job().arguments();
    assert!(
        arguments.ends_with("--yes --bookies=3 --patience=1m --refuse-loss /var/lib/daybook/backups"),
        "{arguments}"
    );
}

#[test]
fn a_request_that_stays_in_git_or_returns_by_a_revert_does_nothing_at_the_next_loss() {
    let mut cluster = Cluster::restored("a");
    cluster.lose_quorum(Some("It is wiped"));
    assert_eq!(cluster.settle(), NOTHING);
    assert_says(&cluster.verdict().stalled, Reason::MetadataLost, "a new value");
    cluster.heal();
    assert_eq!(cluster.ask("b"), ["delete Job main-verify", "delete Job main-restore"]);
    assert_eq!(cluster.step(), RestoreStep::Declined);
    cluster.lose_quorum(Some("It is wiped"));
    for spent in ["b", "a"] {
        assert_eq!(cluster.ask(spent), NOTHING);
    }
    // Nor if the operator has forgotten it.
    (cluster.observed.recovery.record, cluster.observed.recovery.map) = (None, None);
    assert_eq!((cluster.settle(), cluster.step()), (vec![], RestoreStep::Declined));
    assert_eq!(cluster.ask("c"), ["create Job main-verify"]);
}

#[test]
fn nothing_is_stopped_or_emptied_without_a_sound_backup() {
    let mut cluster = Cluster::running();
    cluster.lose_quorum(Some("It is wiped"));
    let backup = cluster.bookie.spec.etcd.backup.take();
    assert_eq!(cluster.ask("a"), NOTHING);
    assert_says(&cluster.verdict().stalled, Reason::MetadataLost, "no backup to restore");
    (cluster.bookie.spec.etcd.backup, cluster.observed.backup.lacks_claim) = (backup, true);
    assert_eq!(cluster.settle(), NOTHING);
    assert_says(&cluster.verdict().stalled, Reason::MetadataLost, "no claim backups");
    cluster.observed.backup.lacks_claim = false;
    assert_eq!(cluster.settle(), ["create Job main-verify"]);
    cluster.job().fail("it is cut short");
    assert_eq!(cluster.settle(), NOTHING);
    assert_says(&cluster.verdict().stalled, Reason::MetadataLost, "fails: it is cut short. See");
    assert!(!cluster.empties_etcd());
}

#[test]
fn an_etcd_that_comes_back_meanwhile_is_left_alone() {
    let mut cluster = Cluster::running();
    cluster.lose_quorum(Some("It is wiped"));
    cluster.ask("a");
    cluster.heal();
    assert_eq!(cluster.finish_job(), NOTHING);
    assert_eq!((cluster.step(), cluster.empties_etcd()), (RestoreStep::Declined, false));
}

#[test]
fn an_etcd_that_answers_is_never_emptied() {
    let mut cluster = Cluster::running();
    cluster.meet(Code::MetadataForeign);
    assert_eq!(cluster.ask("a"), NOTHING);
    cluster.meet(Code::MetadataEmpty);
    assert_eq!(cluster.settle(), ["create Job main-verify"]);
    assert_eq!(cluster.finish_job(), [STOPS[0], STOPS[1], "create Job main-restore"]);
}

#[test]
fn frozen_metadata_is_restored_from_the_bookies_alone_and_not_emptied_if_etcd_then_goes() {
    let mut cluster = Cluster::running();
    cluster.observed.backup.lacks_claim = true;
    cluster.freeze();
    cluster.bookie.annotations_mut().insert(RESTORE_ANNOTATION.into(), "a".into());
    let [Change::PutConfigMap { map, .. }] = &cluster.plan().changes[..] else { panic!("the record comes first") };
    cluster.observed.recovery.record = Record::read(map);
    cluster.lose_quorum(Some("It is wiped"));
    assert_eq!(cluster.settle(), [STOPS[0], STOPS[1], "create Job main-restore"]);
    assert!(cluster.job().arguments().ends_with("--refuse-loss") && !cluster.empties_etcd());
    assert!(!json!(cluster.job().job).to_string().contains("claimName"));
}

#[test]
fn a_bookie_is_given_up_and_a_loss_accepted_only_by_a_further_request() {
    let mut cluster = Cluster::running();
    cluster.meet(Code::MetadataEmpty);
    cluster.ask("a file=old.backup");
    cluster.finish_job();
    assert!(cluster.job().arguments().ends_with(" /var/lib/daybook/backups/old.backup"));
    cluster.freeze();
    cluster.job().fail(&format!("waited in vain for bookie {GONE}"));
    assert_eq!(cluster.settle(), NOTHING);
    let stalled = cluster.plan().amend(Verdict::stalled(Reason::CrashLoop, String::new())).stalled;
    assert_says(&stalled, Reason::MetadataLost, GONE);
    assert_says(&stalled, Reason::MetadataLost, "give-up=ID");

    let done = cluster.ask(&format!("a give-up={GONE} accept-loss=true"));
    assert_eq!(done[2..], ["delete Job main-verify", "delete Job main-restore", "create Job main-restore"]);
    // The id may be an old one, of a pod that runs. Here that pod then dies.
    assert!(cluster.job().arguments().contains("--bookies=3"));
    cluster.observed.answers.pop_first();
    assert_eq!(cluster.settle(), NOTHING);
    cluster.job().fail("waited in vain");
    assert_eq!(cluster.settle(), ["delete Job main-restore", "create Job main-restore"]);
    let arguments = cluster.job().arguments();
    assert!(arguments.ends_with(&format!("--bookies=2 --patience=1m --give-up={GONE}")), "{arguments}");
    let crashing = Verdict::stalled(Reason::CrashLoop, String::new());
    assert!(matches!(
        cluster.plan().amend(crashing),
        Verdict { stalled: None, reconciling: Some(Finding { reason: Reason::Restoring, .. }), .. }
    ));
}

#[test]
fn a_job_that_fails_is_taken_away_once_a_person_has_restored_the_metadata() {
    let mut cluster = Cluster::running();
    cluster.freeze();
    cluster.ask("a");
    cluster.job().fail("no");
    cluster.heal();
    assert_eq!(cluster.settle(), ["delete Job main-restore"]);
    assert_eq!(cluster.verdict(), Verdict::default());
}

#[test]
fn a_new_pool_of_the_same_name_may_found_a_cluster_whatever_is_in_git() {
    let mut cluster = Cluster::restored("a");
    let sets = std::mem::take(&mut cluster.observed.bookies.sets);
    cluster.observed.answers.clear();
    assert_eq!(cluster_id(&cluster.observed), None);
    cluster.ask("b");
    cluster.observed.bookies.sets = sets;
    assert_eq!((cluster.settle(), cluster.step()), (vec![], RestoreStep::Declined));
    assert_eq!(cluster_id(&cluster.observed), None);
}

#[test]
fn a_request_that_cannot_be_read_is_refused_by_its_word() {
    for (value, words) in [
        ("", "label"),
        ("file=a", "label"),
        ("old.backup", "label"),
        ("a file=../tls.key", "../tls.key"),
        ("a file=x$(POD_IP)", "POD_IP"),
        ("a file=x file=y", "file=y"),
        ("a give-up=7f3a", "give-up=7f3a"),
        ("a accept-loss=false", "accept-loss=false"),
        ("a --yes", "--yes"),
        (&"a".repeat(1001), "longer"),
    ] {
        assert!(Request::parse(value).unwrap_err().contains(words), "{value}");
        let mut cluster = Cluster::running();
        cluster.freeze();
        assert_eq!(cluster.ask(value), NOTHING);
        assert_says(&cluster.verdict().stalled, Reason::InvalidSpec, RESTORE_ANNOTATION);
    }
}
