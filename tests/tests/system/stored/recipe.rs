//! How a set is made. Its servers end by `kill -9`, so that opening it takes a replay and a recovery.

use std::path::Path;
use std::process::Command;

use daybook_test_etcd::EtcdCluster;
use daybook_tests::{Cluster, PATIENCE, Process, Server, topic_name, try_http, wait_until};
use daybook_wire::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use daybook_wire::messages::{ConsumerGroupHeartbeatRequest, DeleteRecordsRequest};
use daybook_wire::{BatchBuilder, Codec};
use serde_json::json;

use super::contents::{self, COMPACTED, EPOCH_MS, NUMBERS, NUMBERS_START, PASSWORD};
use super::*;
use crate::admin::live_settings::set_live;
use crate::groups::requests::{Group, commit, outcome, text};
use crate::transactions::producer::{FIRST, Producer, SECOND};

const BROKER: [&str; 5] = [
    "--set=log.cleaner.backoff.ms=20",
    "--set=offsets.topic.num.partitions=1",
    "--set=offsets.topic.replication.factor=1",
    "--set=transaction.state.log.num.partitions=1",
    "--set=transaction.state.log.replication.factor=1",
];
const NO_DELAY: &str = "--set=group.initial.rebalance.delay.ms=0";
const SEAL_SOON: &str = "--set=flushInterval=100ms";
const KEEP: (&str, &str) = ("retention.ms", "-1");

pub(super) fn standalone(set: &Path) {
    let data = tempfile::tempdir().unwrap();
    let mut server = Server::standalone(&[&BROKER[..], &TIMELESS, &[SEAL_SOON, &data_dir_flag(&data)]].concat());
    fill(&mut server, data.path());
    add_a_late_topic(&server);
    server.kill();
    pack(data.path(), &set.join(STANDALONE));
}

pub(super) fn cluster(set: &Path) {
    let (_reserved, data) = (reserve_the_address(), tempfile::tempdir().unwrap());
    let mut cluster = Cluster::on(EtcdCluster::start(1));
    cluster.add_bookie(&[SEAL_SOON, &data_dir_flag(&data), "--listen", BOOKIE_ADDRESS]);
    fill(cluster.add_broker(&[&BROKER[..], &TIMELESS, &[NO_DELAY]].concat()), data.path());
    succeed(metadata(&cluster, "backup", &set.join(BACKUP), &[]));
    add_a_late_topic(&cluster.brokers[0]);
    cluster.brokers[0].kill();
    cluster.bookies[0].kill();
    pack(data.path(), &set.join(BOOKIE));
}

fn pack(data: &Path, archive: &Path) {
    let mut tar = Command::new("tar");
    tar.args(["--sparse", "--owner=0", "--group=0", "--numeric-owner", "--mtime=@0", "-czf"]);
    succeed(Process::spawn(tar.arg(archive).arg("-C").arg(data).arg(".")));
}

fn fill(broker: &mut Server, data: &Path) {
    let client = broker.client();
    client.create_topic("codecs", 2, 1, &[KEEP]);
    let write_codecs = |partition| {
        for codec in contents::CODECS {
            client.produce_batch("codecs", partition, &contents::sample(codec)).unwrap();
        }
    };
    write_codecs(0);
    add_a_compacted_topic(broker);
    add_transactions(broker);
    add_groups(broker);
    add_a_user(broker);
    set_live(broker, "", "message.max.bytes", "2097152");
    // A block for each batch makes the journal file so wasteful that it is sealed, and then rewritten.
    add_numbers(broker);
    wait_until("a sealed file to be rewritten", || {
        let is_small = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() < 1 << 19);
        matches!(&files(&data.join("ledgers"), "log")[..], [only] if is_small(only))
    });

    // What is written now goes into new ledgers, whose first notes hold the producers, the abort and the open transaction.
    broker.restart();
    write_codecs(1);
    client.produce("transactions", 0, &["plain"]);
    client.produce("numbers", 0, &["last"]);
}

fn add_a_compacted_topic(broker: &Server) {
    let settings = [("cleanup.policy", "compact"), ("max.compaction.lag.ms", "50"), ("delete.retention.ms", "36500d")];
    broker.client().create_topic("compacted", 1, 1, &settings);
    let record = |batch: BatchBuilder, (key, value): (&str, Option<&str>)| {
        batch.record(EPOCH_MS, Some(key.as_bytes()), value.map(str::as_bytes))
    };
    let records = [("a", Some("1")), ("b", Some("1")), ("c", Some("1")), ("a", Some("2")), ("b", None)];
    let batch = records.into_iter().fold(BatchBuilder::new().codec(Codec::Zstd), record).build();
    broker.client().produce_batch("compacted", 0, &batch).unwrap();
    wait_until("the older values to go", || contents::compacted(broker) == COMPACTED);
}

fn add_transactions(broker: &Server) {
    broker.client().create_topic("transactions", 1, 1, &[KEEP]);
    let begin = |name, protocol| {
        let mut producer = Producer::start(broker.address(), name, protocol);
        producer.write("transactions", 0, name).unwrap();
        producer
    };
    let mut committed = begin("committed", FIRST);
    committed.commit().unwrap();
    committed.wait_for("CompleteCommit");
    let mut aborted = begin("aborted", SECOND);
    aborted.abort().unwrap();
    aborted.wait_for("CompleteAbort");
    begin("open", SECOND);
}

fn add_groups(broker: &Server) {
    let mut member = Group::new(broker.address(), "classic").sole_member(Some("static"));
    let request = member.commit("codecs", &[(0, 7), (1, 0)]);
    assert_eq!(commit(&mut member.connection, &request, 9), [Ok(()), Ok(())]);

    let group = Group::new(broker.address(), "consumer");
    assert_eq!(commit(&mut group.connect(), &group.commit("codecs", &[(0, 15)]), 9), [Ok(())]);
    let join = ConsumerGroupHeartbeatRequest::default()
        .with_group_id(group.id.clone())
        .with_member_id(text("reader"))
        .with_rebalance_timeout_ms(600_000)
        .with_subscribed_topic_names(Some(vec![topic_name("codecs")]))
        .with_topic_partitions(Some(Vec::new()));
    assert_eq!(outcome(group.connect().call(&join, 1).error_code), Ok(()));
}

fn add_a_user(broker: &Server) {
    let user = json!({"password": PASSWORD, "acls": contents::acls(), "quotas": contents::quotas()}).to_string();
    let (status, body) = try_http(broker.announced("http"), "PATCH", "/api/v1/users/ann", &user, PATIENCE).unwrap();
    assert_eq!(status, 200, "{body}");
}

fn add_numbers(broker: &Server) {
    let client = broker.client();
    client.create_topic("numbers", 1, 1, &[KEEP]);
    for number in 0..NUMBERS {
        assert_eq!(client.produce_batch("numbers", 0, &contents::numbered(number)), Ok(number.into()));
    }
    let partitions = vec![DeleteRecordsPartition::default().with_offset(NUMBERS_START.into())];
    let topic = DeleteRecordsTopic::default().with_name(topic_name("numbers")).with_partitions(partitions);
    let request = DeleteRecordsRequest::default().with_timeout_ms(600_000).with_topics(vec![topic]);
    assert_eq!(outcome(broker.connect().call(&request, 2).topics[0].partitions[0].error_code), Ok(()));
}

fn add_a_late_topic(broker: &Server) {
    broker.client().create_topic("late", 1, 1, &[KEEP]);
    broker.client().produce("late", 0, &["after the backup"]);
}
