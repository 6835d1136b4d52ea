//! `daybook metadata`, with an etcd that is lost or put back from its own snapshot.

use std::fs;
use std::path::Path;

use daybook_tests::{Cluster, Process, daybook, topic_name, wait_until};
use daybook_wire::messages::create_partitions_request::CreatePartitionsTopic;
use daybook_wire::messages::{CreatePartitionsRequest, DeleteTopicsRequest, InitProducerIdRequest};
use serde_json::{Value, json};

use crate::admin::live_settings::{chain, set_live};
use crate::groups::requests::{Group, commit};

fn metadata(cluster: &Cluster, folder: &Path, arguments: &[&str]) -> Process {
    let mut command = daybook();
    command.current_dir(folder).arg("metadata").args(arguments).args(["--metadata", &cluster.etcd.urls().join(",")]);
    Process::spawn(&mut command)
}

#[track_caller]
fn assert_fails(mut process: Process, code: i32, reason: &str) {
    assert_eq!(process.wait().code(), Some(code));
    assert!(process.stderr().contains(reason), "{}", process.stderr());
}

#[track_caller]
fn effect(mut process: Process) -> Value {
    assert!(process.wait().success());
    serde_json::from_str(&process.stdout()).unwrap()
}

fn producer_id(cluster: &Cluster) -> i64 {
    let request = InitProducerIdRequest::default().with_transactional_id(None);
    cluster.brokers[0].connect().call(&request, 4).producer_id.0
}

/// The leader epoch of each partition, once all have leaders.
fn epochs(cluster: &Cluster, topic: &str) -> Vec<i32> {
    let partitions = || cluster.client().metadata(&[topic]).topics.remove(0).partitions;
    wait_until("leaders", || partitions().iter().all(|partition| partition.leader_id.0 >= 0));
    partitions().iter().map(|partition| partition.leader_epoch).collect()
}

#[test]
#[ignore = "needs etcd"]
fn a_lost_etcd_is_restored_from_an_old_backup_with_all_that_was_acknowledged_since() {
    let mut cluster = Cluster::start(2, 1, &["--set", "offsets.topic.replication.factor=2"]);
    let (folder, client) = (tempfile::tempdir().unwrap(), cluster.client());
    for topic in ["old", "reborn"] {
        client.create_topic(topic, 1, 2, &[]);
        client.produce(topic, 0, &["before"]);
    }
    let id = cluster.brokers[0].broker_id().to_string();
    set_live(&cluster.brokers[0], "", "log.cleanup.policy", "compact,delete");
    set_live(&cluster.brokers[0], &id, "log.cleanup.policy", "delete");
    assert!(metadata(&cluster, folder.path(), &["backup", "file"]).wait().success());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert!(!fs::read_to_string(folder.path().join("file")).unwrap().contains("kafka/brokers/"));

    cluster.brokers[0].restart();
    let mut broker = cluster.brokers[0].connect();
    let growth = CreatePartitionsTopic::default().with_name(topic_name("old")).with_count(3).with_assignments(None);
    let growth = CreatePartitionsRequest::default().with_topics(vec![growth]).with_timeout_ms(60_000);
    assert_eq!(broker.call(&growth, 3).results[0].error_code, 0);
    let deletion = DeleteTopicsRequest::default().with_topic_names(vec![topic_name("reborn")]).with_timeout_ms(60_000);
    assert_eq!(broker.call(&deletion, 5).responses[0].error_code, 0);
    client.create_topic("reborn", 1, 2, &[]);
    client.create_topic("new", 4, 2, &[("retention.ms", "3600000")]);
    let written = [("old", 0), ("old", 1), ("reborn", 0), ("new", 2)];
    for (topic, partition) in written {
        client.produce(topic, partition, &["since"]);
    }
    let group = Group::new(cluster.brokers[0].address(), "readers");
    assert_eq!(commit(&mut group.connect(), &group.commit("new", &[(2, 1)]), 9), [Ok(())]);
    let (last_producer, last_epochs) = (producer_id(&cluster), epochs(&cluster, "old"));

    cluster.brokers[0].kill();
    cluster.etcd.replace(None);
    for bookie in &mut cluster.bookies {
        assert_eq!(bookie.process().wait().code(), Some(1));
        assert!(bookie.log().contains("it is empty"), "{}", bookie.log());
    }
    assert_fails(metadata(&cluster, folder.path(), &["restore", "--yes"]), 1, "holds no cluster");
    fs::write(folder.path().join("cut"), &fs::read(folder.path().join("file")).unwrap()[..300]).unwrap();
    assert_fails(metadata(&cluster, folder.path(), &["restore", "cut", "--yes"]), 1, "cut short");

    let unconfirmed = metadata(&cluster, folder.path(), &["restore", "file"]);
    for bookie in &mut cluster.bookies {
        let line = format!("Waiting for bookie {}", bookie.announced("id"));
        wait_until("the bookie to be named", || unconfirmed.stderr().contains(&line));
        bookie.restart_on_a_new_port();
    }
    assert_fails(unconfirmed, 2, "stays frozen");
    let restore = ["restore", "file", "--yes", "-o", "json"];
    let done = effect(metadata(&cluster, folder.path(), &restore));
    assert_eq!(done["topicsBroughtBack"], json!(["__consumer_offsets", "new", "reborn"]));
    assert_eq!([&done["topicsGrown"], &done["topicsReplaced"]], [&json!(["old"]), &json!(["reborn"])]);
    assert_eq!(done["losses"], json!([]));
    assert_eq!(effect(metadata(&cluster, folder.path(), &restore))["alreadyRestored"], true);

    cluster.brokers[0].restart();
    assert_eq!(group.offsets(), [(2, 1)]);
    assert_eq!(chain(&cluster.brokers[0], "old", "cleanup.policy"), ["2 delete", "3 compact,delete", "5 delete"]);
    assert_eq!(chain(&cluster.brokers[0], "__consumer_offsets", "cleanup.policy")[0], "1 compact");
    assert_eq!(chain(&cluster.brokers[0], "new", "cleanup.policy")[0], "1 delete");
    for (topic, partition) in written {
        client.produce(topic, partition, &["after"]);
        let skipped = usize::from((topic, partition) != ("old", 0));
        assert_eq!(client.values(topic, partition), ["before", "since", "after"][skipped..]);
    }
    assert_eq!((epochs(&cluster, "new").len(), client.produce("old", 2, &["first"])), (4, 0));
    assert!(epochs(&cluster, "old").iter().zip(last_epochs).all(|(now, before)| *now > before));
    assert!(producer_id(&cluster) > last_producer);
    assert!(cluster.brokers[0].http_get("/api/v1/topics/new").1.contains(r#""retention.ms":"-1""#));
}

#[test]
#[ignore = "needs etcd"]
fn an_etcd_put_back_from_a_snapshot_is_frozen_by_running_bookies_and_then_brought_up_to_date() {
    let mut cluster = Cluster::start(3, 1, &[]);
    let (folder, client) = (tempfile::tempdir().unwrap(), cluster.client());
    client.create_topic("orders", 1, 3, &[]);
    client.produce("orders", 0, &["before"]);
    assert_fails(metadata(&cluster, folder.path(), &["restore", "--yes"]), 1, "broker 0 is running");
    let snapshot = folder.path().join("snapshot");
    cluster.etcd.save_snapshot(&snapshot);
    cluster.brokers[0].restart();
    client.produce("orders", 0, &["since"]);

    cluster.brokers[0].kill();
    let lost = cluster.bookies.pop().unwrap().announced("id").to_owned();
    cluster.etcd.replace(Some(&snapshot));
    for bookie in &cluster.bookies {
        wait_until("the bookie to say why", || bookie.log().contains("which metadata does not know"));
    }
    let mistaken = format!("{lost},0123456789abcdef");
    assert_fails(metadata(&cluster, folder.path(), &["restore", "--give-up", &mistaken]), 1, "check the id");
    let done = effect(metadata(&cluster, folder.path(), &["restore", "--give-up", &lost, "--yes", "-o", "json"]));
    assert_eq!([&done["bookiesGivenUp"], &done["losses"]], [&json!([lost]), &json!([])]);
    assert!(done["ledgersAdopted"].as_u64() > Some(0));

    cluster.brokers[0].restart();
    assert_eq!(client.produce("orders", 0, &["after"]), 2);
    assert_eq!(client.values("orders", 0), ["before", "since", "after"]);
    assert!(cluster.bookies.iter_mut().all(|bookie| bookie.process().status().is_none()));
}

#[test]
#[ignore = "needs etcd"]
fn pinned_servers_found_nothing_and_an_unwatched_restore_misses_no_bookie_and_loses_nothing_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let (id_file, backups) = (folder.path().join("id"), folder.path().join("backups"));
    fs::create_dir(&backups).unwrap();
    let mut cluster = Cluster::start(1, 1, &[]);
    let client = cluster.client();
    client.create_topic("orders", 1, 1, &[]);
    client.produce("orders", 0, &["only here"]);
    let run = |cluster: &Cluster, line: &str| {
        metadata(cluster, folder.path(), &Vec::from_iter(line.split(' ').chain(["--cluster-id-file=id"])))
    };
    let back_up = "backup backups --keep=1 --output=json";
    fs::write(&id_file, "0".repeat(32)).unwrap();
    assert_fails(run(&cluster, back_up), 1, "and not 0000");
    fs::remove_file(&id_file).unwrap();
    let saved = effect(run(&cluster, back_up));
    fs::write(&id_file, saved["cluster"].as_str().unwrap()).unwrap();

    cluster.brokers[0].kill();
    let gone = cluster.bookies.pop().unwrap().announced("id").to_owned();
    cluster.etcd.replace(None);
    let server = |line: &str| {
        let mut command = daybook();
        command.current_dir(&folder).args(line.split(' ')).args(["--metadata", &cluster.etcd.urls().join(",")]);
        Process::spawn(command.args(["--cluster-id-file=id", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"]))
    };
    assert_fails(server("broker"), 1, "is empty");
    let (broker, blank) = (server("broker --metadata-wait"), server("bookie --data-dir=blank --metadata-wait"));
    wait_until("both to wait", || [&broker, &blank].iter().all(|server| server.stderr().contains("is empty")));
    assert_fails(run(&cluster, back_up), 1, "holds no cluster");

    assert_fails(run(&cluster, "restore backups --yes --patience=0s"), 1, "waited in vain for");
    assert_fails(run(&cluster, back_up), 1, "frozen");
    wait_until("the bookie to start, and not the broker", || {
        blank.stdout().contains("ready") && broker.stderr().contains("frozen")
    });
    let restore = format!("restore backups --yes --give-up={gone}");
    assert_fails(run(&cluster, &format!("{restore} --bookies=2 --patience=2s")), 1, "waited in vain for");
    assert_fails(run(&cluster, &format!("{restore} --refuse-loss")), 1, "data would be given up");
    assert_eq!(broker.stdout(), "");
    assert!(run(&cluster, &format!("{restore} --bookies=1")).wait().success());
    wait_until("the broker to start", || broker.stdout().contains("ready"));
    let mut verify = daybook();
    verify.current_dir(&folder).args(["metadata", "verify", "backups", "--output=json"]);
    assert_eq!(effect(Process::spawn(&mut verify)), saved);
}
