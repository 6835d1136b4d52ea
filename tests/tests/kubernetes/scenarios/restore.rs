//! Backups, and the way back from a lost etcd, by the commands of the manual.

use std::fs;
use std::process::Command;

use daybook_tests::repository;
use serde_json::json;

use super::topics::{DAY_MS, setting};
use crate::harness::application::Application;
use crate::harness::command::{Run, items, name_of, text};
use crate::harness::environment::ENVIRONMENT;
use crate::harness::install::{BOOKIE, Install, listeners};
use crate::harness::pods::{SERVERS, is_up, uid_of};
use crate::harness::runner::{Scenario, scenarios};
use crate::harness::site::Site;
use crate::harness::wait::{await_eq, eventually};

pub(crate) const CHORES: &[Scenario<Site>] =
    scenarios![every_record_outlives_all_of_etcd_s_volumes, a_bookie_that_is_gone_too_is_given_up_only_when_asked];

const BACKING_UP: &str = "Scheduled backups";
const RESTORING: &str = "When etcd is lost on Kubernetes";
const ETCD: &str = "--selector=daybook.dev/component=etcd";

/// One of the blocks of commands under this heading, as a person would run it in the cluster's namespace.
fn manual(install: &Install, heading: &str, block: usize) -> Command {
    let page = fs::read_to_string(repository().join("docs/restore.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.lines().next() == Some(heading)).unwrap();
    let commands = section.split("```sh\n").nth(block + 1).unwrap().split("```").next().unwrap();
    let kubectl = r#"kubectl() { command kubectl --kubeconfig "$KUBECONFIG" --namespace "$NAMESPACE" "$@"; }"#;
    let mut shell = Command::new("sh");
    shell.env("KUBECONFIG", &ENVIRONMENT.kubeconfig).env("NAMESPACE", install.home.0);
    shell.arg("-ec").arg(format!("{kubectl}\n{commands}"));
    shell
}

fn uids(install: &Install, objects: &str) -> Vec<String> {
    install.home.list(objects).iter().map(|object| uid_of(object).to_owned()).collect()
}

/// Their StatefulSet stays, and makes empty ones.
fn wipe(install: &Install, claims: &str, pods: &str) {
    let old = uids(install, &format!("persistentvolumeclaims {claims}"));
    install.home.kubectl(&format!("delete persistentvolumeclaims {claims} --wait=false")).run();
    install.home.kubectl(&format!("delete pods {pods} --wait=false")).run();
    let is_any_left = || uids(install, "persistentvolumeclaims").iter().any(|uid| old.contains(uid));
    await_eq("the end of the claims", false, is_any_left);
}

fn await_step(install: &Install, steps: &[&str]) {
    install.home.await_status(BOOKIE, &format!("to be at {steps:?}"), |bookie| {
        let restore = &bookie["status"]["restore"];
        restore["request"] == bookie["metadata"]["annotations"]["daybook.dev/restore"]
            && steps.contains(&text(&restore["step"]))
    });
}

fn schedule(install: &Install, schedule: &str) {
    install.home.patch(BOOKIE, json!({"spec": {"etcd": {"backup": {"schedule": schedule}}}}));
}

fn every_record_outlives_all_of_etcd_s_volumes(site: &Site) {
    let login = json!({"name": "secured", "port": 9095, "authentication": {"type": "ScramSha512"}});
    let (listeners, authorization) =
        ([listeners(), vec![login]].concat(), json!({"type": "Acl", "superUsers": ["ANONYMOUS"]}));
    let broker = json!({"listeners": listeners, "authorization": authorization});
    let install = site.install(json!({"etcd": {"replicas": 3}}), broker);
    let (home, kcat) = (install.home, install.inside());
    install.create_topic("old", json!({"partitions": 2}));
    kcat.produce("old", &["1", "2"]);
    let servers = uids(&install, SERVERS);
    manual(&install, BACKING_UP, 0).run();
    schedule(&install, "* * * * *");
    await_eq("a scheduled backup", true, || {
        home.get("cronjob/main-backup")["status"]["lastSuccessfulTime"].is_string()
    });
    schedule(&install, "@yearly");
    await_eq("the last backup to end", true, || {
        let cron_job = home.get("cronjob/main-backup");
        cron_job["spec"]["schedule"] == "@yearly" && items(&cron_job["status"]["active"]).is_empty()
    });
    manual(&install, RESTORING, 0).run();
    await_step(&install, &["Declined"]);
    assert_eq!(uids(&install, SERVERS), servers);

    install.create_topic("new", json!({"partitions": 2, "config": {"retention.ms": "1d"}}));
    let right = json!({"resource": "Topic", "name": "new", "operations": ["Write"]});
    home.apply(&[install.user("late", json!({"acls": [right]}))]);
    home.await_settled("duser/late");
    let application = Application::start(home, "late-kafka");
    kcat.produce("old", &["3"]);
    kcat.produce("new", &["a", "b"]);
    assert_eq!(kcat.consume_in_group("readers", "new"), ["a", "b"]);
    kcat.produce("new", &["c"]);

    let kept = "persistentvolumeclaims --selector=daybook.dev/component!=etcd";
    let claims = uids(&install, kept);
    install.scale_operator(0);
    wipe(&install, ETCD, ETCD);
    install.scale_operator(1);
    let message = home.await_stalled(BOOKIE, "MetadataLost");
    assert!(message.contains("daybook.dev/restore"), "{message}");

    manual(&install, RESTORING, 0).run();
    await_step(&install, &["Stopping", "Emptying", "Restoring", "Done"]);
    install.kill_operator();
    await_step(&install, &["Done"]);
    let report = manual(&install, RESTORING, 1).run();
    assert!(report.contains("Topics brought back") && report.contains("\n  new\n"), "{report}");
    install.await_settled();
    assert_eq!(kcat.consume("old"), ["1", "2", "3"]);
    assert_eq!(kcat.consume("new"), ["a", "b", "c"]);
    assert_eq!(kcat.consume_in_group("readers", "new"), ["c"]);
    application.produce("new", "d");
    await_eq("the resource's setting", DAY_MS, || setting(&install, "new", "retention.ms"));

    home.patch(BOOKIE, json!({"spec": {"etcd": {"backup": null}}}));
    home.await_none("cronjob/main-backup");
    assert_eq!(uids(&install, kept), claims);
}

fn a_bookie_that_is_gone_too_is_given_up_only_when_asked(site: &Site) {
    let backup = json!({"schedule": "@hourly", "claimName": "etcd-backups"});
    let install = site.install(json!({"etcd": {"backup": backup}}), json!({"replicas": 1}));
    let (home, kcat) = (install.home, install.inside());
    let message = home.await_reason(BOOKIE, "BackupFailing");
    assert!(message.contains("no claim etcd-backups"), "{message}");
    schedule(&install, "61 * * * *");
    let message = home.await_stalled(BOOKIE, "InvalidSpec");
    assert!(message.contains("spec.etcd.backup") && message.contains("61"), "{message}");
    manual(&install, BACKING_UP, 0).run();
    install.create_topic("orders", json!({}));
    kcat.produce("orders", &["1", "2"]);

    let claim = home.get("persistentvolumeclaim/ledgers-0-main-bookie-0");
    let gone = text(&claim["metadata"]["annotations"]["daybook.dev/bookie"]);
    wipe(&install, ETCD, ETCD);
    wipe(&install, &format!("--field-selector=metadata.name={}", name_of(&claim)), "main-bookie-0");
    home.await_stalled(BOOKIE, "MetadataLost");
    manual(&install, RESTORING, 0).run();
    await_step(&install, &["Restoring"]);
    eventually("the bookie to be named", || {
        let message = home.await_stalled(BOOKIE, "MetadataLost");
        message.contains(&format!("waited in vain for bookie {gone}")).then_some(()).ok_or(message)
    });
    assert!(!is_up(&home.get("pod/main-broker-0")));

    manual(&install, RESTORING, 2).env("BOOKIE_ID", gone).run();
    await_step(&install, &["Done"]);
    install.await_settled();
    kcat.produce("orders", &["3"]);
    assert_eq!(kcat.consume("orders"), ["1", "2", "3"]);
}
