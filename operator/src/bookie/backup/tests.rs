//! Plans for backups.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::SignedDuration;
use serde_json::{Value, json};

use super::job::Run;
use super::{Plan, plan};
use crate::bookie::recovery::tests::Cluster;
use crate::control::{Reason, Verdict};
use crate::workload::fixture::{assert_says, defaults};
use crate::workload::{Change, typed};

const NOTHING: [&str; 0] = [];

/// Carries out one plan, a minute after the last. Gives what it did besides applying the CronJob.
fn step(Cluster { bookie, observed, .. }: &mut Cluster, is_lost: bool) -> Vec<&'static str> {
    observed.bookies.now += SignedDuration::from_mins(1);
    let mut done = Vec::new();
    for change in plan(bookie, &defaults(), observed, is_lost).changes {
        let backup = &mut observed.backup;
        match change {
            Change::ApplyCronJob(cron_job) => backup.cron_job = Some(cron_job),
            Change::DeleteCronJob(_) => done.extend(backup.cron_job.take().map(|_| "delete CronJob")),
            Change::CreateJob(job) => {
                backup.runs.push(Run::started(&job, observed.bookies.now));
                done.push("create Job");
            }
            Change::DeleteJob(job) => {
                backup.runs.retain(|run| run.job != job);
                done.push("delete Job");
            }
            other => panic!("{other}"),
        }
    }
    done
}

fn planned(cluster: &Cluster) -> Plan {
    plan(&cluster.bookie, &defaults(), &cluster.observed, false)
}

fn verdict(cluster: &Cluster) -> Verdict {
    planned(cluster).amend(Verdict { serving: true, ..Verdict::default() })
}

fn cron_job(cluster: &Cluster) -> Value {
    json!(cluster.observed.backup.cron_job.as_ref().unwrap().spec)
}

fn backed_up() -> Cluster {
    let mut cluster = Cluster::running();
    assert_eq!(step(&mut cluster, false), ["create Job"]);
    assert_eq!(planned(&cluster).last, None);
    cluster.observed.backup.runs[0].succeed(cluster.observed.bookies.now);
    assert_eq!(planned(&cluster).last, Some(Time(cluster.observed.bookies.now)));
    assert_eq!(step(&mut cluster, false), NOTHING);
    cluster
}

#[test]
fn a_backup_is_taken_at_once_and_again_when_the_pool_has_settled_on_other_bookies() {
    let mut cluster = backed_up();
    assert_eq!([&cron_job(&cluster)["schedule"], &cron_job(&cluster)["suspend"]], [&json!("@hourly"), &json!(false)]);
    let set_away = |cluster: &mut Cluster, away: &[&str]| {
        let bookie = cluster.observed.answers.values_mut().flatten().next().unwrap();
        bookie.id = "new".into();
        bookie.pool.as_mut().unwrap().audit.as_mut().unwrap().away = away.iter().map(|&id| id.into()).collect();
    };
    set_away(&mut cluster, &["id0"]);
    assert_eq!(step(&mut cluster, false), NOTHING);
    set_away(&mut cluster, &[]);
    assert_eq!(step(&mut cluster, false), ["delete Job", "create Job"]);
}

#[test]
fn a_backup_is_held_to_its_cluster_and_reaches_a_given_etcd_with_that_etcd_s_files() {
    let mut cluster = Cluster::running();
    cluster.bookie.spec.etcd.endpoints = vec!["https://etcd:2379".into()];
    cluster.bookie.spec.etcd.tls = typed(json!({"secretName": "etcd"}));
    step(&mut cluster, false);
    let arguments = cluster.observed.backup.runs[0].arguments();
    for argument in [
        "metadata backup --cluster-id-file=/etc/daybook-cluster/cluster-id --metadata=https://etcd:2379 ",
        "--metadata-prefix=/daybook.dev/kafka/main ",
        "--metadata-cert-key=/etc/daybook-cluster/etcd.key --keep=48 /var/lib/daybook/backups",
    ] {
        assert!(arguments.contains(argument), "{arguments}");
    }
}

#[test]
fn none_is_taken_while_the_metadata_is_lost() {
    let mut cluster = Cluster::running();
    step(&mut cluster, false);
    assert_eq!(step(&mut cluster, true), ["delete Job"]);
    assert_eq!((step(&mut cluster, true), &cron_job(&cluster)["suspend"]), (vec![], &json!(true)));
}

#[test]
fn a_failure_degrades_until_a_later_backup_succeeds() {
    let mut cluster = Cluster::running();
    step(&mut cluster, false);
    assert_eq!(verdict(&cluster).degraded, None);
    step(&mut cluster, false);
    assert_says(&verdict(&cluster).degraded, Reason::BackupFailing, "has no pod");
    cluster.observed.backup.runs[0].fail("cannot write: no space left");
    assert_says(&verdict(&cluster).degraded, Reason::BackupFailing, "fails: cannot write: no space left. See");
    let now = Time(cluster.observed.bookies.now);
    Arc::make_mut(cluster.observed.backup.cron_job.as_mut().unwrap()).status =
        typed(json!({"lastSuccessfulTime": now}));
    assert_eq!((verdict(&cluster).degraded, planned(&cluster).last), (None, Some(now)));
}

#[test]
fn a_missing_claim_is_named_and_nothing_waits_for_it() {
    let mut cluster = backed_up();
    cluster.observed.backup.lacks_claim = true;
    assert_eq!(step(&mut cluster, false), ["delete Job"]);
    assert_says(&verdict(&cluster).degraded, Reason::BackupFailing, "no claim backups");
    assert_eq!(cron_job(&cluster)["suspend"], true);
    cluster.observed.backup.lacks_claim = false;
    assert_eq!(step(&mut cluster, false), ["create Job"]);
}

#[test]
fn a_bad_pod_template_is_refused_and_all_goes_with_the_field() {
    let mut cluster = backed_up();
    cluster.bookie.spec.etcd.backup.as_mut().unwrap().pod_template = typed(json!({"spec": {"nodeSelektor": {}}}));
    assert_says(&verdict(&cluster).stalled, Reason::InvalidSpec, "spec.etcd.backup.podTemplate");
    cluster.bookie.spec.etcd.backup = None;
    assert_eq!(step(&mut cluster, false), ["delete CronJob", "delete Job"]);
    assert_eq!((step(&mut cluster, false), planned(&cluster).last), (vec![], None));
}
