//! Real processes on filesystems that are really small.

use daybook_tests::{
    Client, Cluster, Connection, Process, Server, SmallDisk, batch_of, daybook, eventually, produce_request,
    topic_name, wait_until,
};
use daybook_wire::ResponseError;
use daybook_wire::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use daybook_wire::messages::{DeleteTopicsRequest, GroupId, OffsetCommitRequest, OffsetFetchRequest};

const DISK_BYTES: u64 = 32 << 20;
const VALUE_BYTES: usize = 40_000;
const TOPICS: [&str; 2] = ["kept", "doomed"];

fn value(offset: i64) -> String {
    format!("{offset}{}", " ".repeat(VALUE_BYTES))
}

fn data_dir(disk: &SmallDisk) -> String {
    format!("--data-dir={}/data", disk.path().display())
}

/// One try, with no retry.
fn produce(leader: &mut Connection, topic: &str, offset: i64) -> Result<(), ResponseError> {
    let response = leader.call(&produce_request(topic, 0, &batch_of(&[value(offset)])).with_timeout_ms(5000), 12);
    let result = &response.responses[0].partition_responses[0];
    ResponseError::try_from_code(result.error_code).map_or_else(
        || {
            assert_eq!(result.base_offset, offset);
            Ok(())
        },
        Err,
    )
}

/// Writes to both topics in turn, so that they share every file, and returns how many values both have acknowledged.
fn interleave(client: &Client, most: i64) -> (i64, Option<ResponseError>) {
    let mut leaders = TOPICS.map(|topic| client.leader(topic, 0).1);
    for offset in 0..most {
        for (topic, leader) in TOPICS.iter().zip(&mut leaders) {
            if let Err(error) = produce(leader, topic, offset) {
                return (offset, Some(error));
            }
        }
    }
    (most, None)
}

/// Until producers are refused.
fn fill(client: &Client) -> i64 {
    let (count, refusal) = interleave(client, DISK_BYTES as i64 / VALUE_BYTES as i64);
    assert!(refusal.is_some_and(|error| error.is_retriable()), "{refusal:?}");
    assert!(count * 2 * VALUE_BYTES as i64 > DISK_BYTES as i64 * 2 / 3, "only {count} values fitted");
    count
}

#[track_caller]
fn expect_kept(client: &Client, count: i64) {
    let values = client.values("kept", 0);
    assert!(values.into_iter().take(count as usize).eq((0..count).map(value)), "values are missing or changed");
}

fn delete_doomed(broker: &Server) {
    let request = DeleteTopicsRequest::default().with_topic_names(vec![topic_name("doomed")]).with_timeout_ms(60_000);
    assert_eq!(broker.connect().call(&request, 5).responses[0].error_code, 0);
}

fn is_read_only(bookie: &Server) -> bool {
    bookie.metric("daybook_bookie_read_only") == 1.0
}

#[test]
#[ignore = "needs a mount namespace"]
fn deleting_a_topic_frees_a_full_disk_that_it_shares_with_another() {
    let disk = SmallDisk::new(DISK_BYTES);
    let server = Server::standalone(&[&data_dir(&disk), "--topic=kept:1", "--topic=doomed:1"]);
    let client = server.client();
    let count = fill(&client);
    wait_until("the bookie to say that it is read-only", || is_read_only(&server));
    assert_eq!(server.http_get("/readyz").0, 200);

    delete_doomed(&server);
    assert!(client.produce("kept", 0, &["more"]) >= count);
    expect_kept(&client, count);
}

#[test]
#[ignore = "needs etcd and a mount namespace"]
fn a_bookie_starts_on_a_disk_that_others_have_filled_and_frees_itself() {
    let disk = SmallDisk::new(DISK_BYTES);
    let mut cluster = Cluster::start(0, 0, &[]);
    cluster.bookies.push(Server::start("bookie", &["--metadata", &cluster.etcd.urls().join(","), &data_dir(&disk)]));
    cluster.add_broker(&[]);
    let client = cluster.client();
    TOPICS.iter().for_each(|topic| client.create_topic(topic, 1, 1, &[]));
    let (count, _) = interleave(&client, 150);
    assert_eq!(count, 150);

    let bookie = &mut cluster.bookies[0];
    let id = bookie.announced("id").to_owned();
    disk.fill(0);
    wait_until("the bookie to notice", || is_read_only(bookie));
    bookie.kill();
    disk.fill(0);
    bookie.restart();
    assert_eq!((bookie.announced("id"), bookie.http_get("/readyz").0), (&*id, 200));
    expect_kept(&client, count);

    delete_doomed(&cluster.brokers[0]);
    assert_eq!(client.produce("kept", 0, &["more"]), count);
    expect_kept(&client, count);
}

#[test]
#[ignore = "needs etcd and a mount namespace"]
fn with_every_bookie_full_all_but_producing_outlives_a_broker() {
    let disks = [(); 3].map(|()| SmallDisk::new(DISK_BYTES));
    let mut cluster = Cluster::start(0, 0, &["--set=offsets.topic.num.partitions=2"]);
    let metadata = cluster.etcd.urls().join(",");
    cluster.bookies =
        disks.iter().map(|it| Server::start("bookie", &["--metadata", &metadata, &data_dir(it)])).collect();
    (0..2).for_each(|_| _ = cluster.add_broker(&[]));
    let client = cluster.client();
    TOPICS.iter().for_each(|topic| client.create_topic(topic, 1, 3, &[("min.insync.replicas", "3")]));
    let count = fill(&client);
    // The first to fill has stopped the producers, and the others are a few blocks behind it.
    for (disk, bookie) in disks.iter().zip(&cluster.bookies) {
        disk.fill(DISK_BYTES / 32);
        wait_until("every bookie to be read-only", || is_read_only(bookie));
    }

    let (leader, _) = client.leader("kept", 0);
    cluster.brokers.retain(|broker| broker.broker_id() != leader);
    let survivor = &cluster.brokers[0];
    expect_kept(&client, count);
    let refusal = produce(&mut client.leader("kept", 0).1, "kept", count).unwrap_err();
    assert!(refusal.is_retriable(), "{refusal:?}");

    let group = GroupId("readers".into());
    let partition = OffsetCommitRequestPartition::default().with_committed_offset(count);
    let topic = OffsetCommitRequestTopic::default().with_name(topic_name("kept")).with_partitions(vec![partition]);
    let commit = OffsetCommitRequest::default().with_group_id(group.clone()).with_topics(vec![topic]);
    eventually("a commit", || {
        let response = client.coordinator("readers").1.call(&commit, 7);
        ResponseError::try_from_code(response.topics[0].partitions[0].error_code).map_or(Ok(()), Err)
    });
    let fetch = OffsetFetchRequest::default().with_group_id(group).with_topics(None);
    assert_eq!(client.coordinator("readers").1.call(&fetch, 7).topics[0].partitions[0].committed_offset, count);

    let mut status =
        Process::spawn(daybook().args(["status", "--server", &format!("http://{}", survivor.announced("http"))]));
    status.wait();
    for disk in &disks {
        assert!(status.stdout().contains(&format!("{}/data/ledgers", disk.path().display())), "{}", status.stdout());
    }

    delete_doomed(survivor);
    assert!(client.produce("kept", 0, &["more"]) >= count);
    expect_kept(&client, count);
}
