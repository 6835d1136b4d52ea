//! Faults that take a whole tier at once.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use daybook_etcd::Etcd;
use daybook_ledger::{audit, record};
use daybook_metadata::{Revision, list};
use daybook_tests::{Cluster, Connection, Server, batch_of, eventually, produce_request, topic_name, wait_until};
use daybook_wire::ResponseError;
use daybook_wire::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
use daybook_wire::messages::{DeleteTopicsRequest, MetadataRequest, OffsetForLeaderEpochRequest};

/// The auditor's is the longest, at 10 s.
const PAST_EVERY_LEASE: Duration = Duration::from_secs(12);
const PARTITIONS: i32 = 4;

/// When each key under `prefix` was created.
fn creations(cluster: &Cluster, prefix: &str) -> Vec<Revision> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let read = async || -> Result<_, Box<dyn Error>> {
        Ok(list(&Etcd::connect(&cluster.etcd.urls(), "/daybook").await?, prefix, None).await?.items)
    };
    eventually("etcd", || runtime.block_on(read())).iter().map(|item| item.created).collect()
}

#[test]
#[ignore = "needs etcd"]
fn brokers_and_bookies_rejoin_unaided_after_etcd_slept_past_every_lease() {
    let cluster = Cluster::start(2, 2, &[]);
    let client = cluster.client();
    client.create_topic("old", 1, 2, &[]);
    client.produce("old", 0, &["before"]);
    wait_until("an auditor", || !creations(&cluster, audit::KEY).is_empty());
    let before = creations(&cluster, "").into_iter().max().unwrap();

    cluster.etcd.pause(0);
    thread::sleep(PAST_EVERY_LEASE);
    assert_eq!(client.produce("old", 0, &["during"]), 1);
    cluster.etcd.resume(0);
    for (prefix, count) in [("kafka/brokers/", 2), ("kafka/controller", 1), (audit::KEY, 1)] {
        let anew = || creations(&cluster, prefix).into_iter().filter(|&created| created > before).count();
        wait_until(&format!("new leases on {prefix}"), || anew() == count);
    }

    assert_eq!(client.values("old", 0), ["before", "during"]);
    let deletion = DeleteTopicsRequest::default().with_topic_names(vec![topic_name("old")]).with_timeout_ms(60_000);
    assert_eq!(cluster.brokers[0].connect().call(&deletion, 5).responses[0].error_code, 0);
    wait_until("both bookies to act on the records", || creations(&cluster, record::PREFIX).is_empty());
    client.create_topic("new", 1, 2, &[]);
    assert_eq!(client.produce("new", 0, &["after"]), 0);
}

/// Writes through one address, whichever broker has it, and checks all that a Java consumer would rely on.
struct Witness {
    address: SocketAddr,
    epochs: BTreeMap<i32, i32>,
    /// For each partition, the offsets that were acknowledged, and the epochs that were current before.
    written: BTreeMap<i32, Vec<(i64, i32)>>,
}

impl Witness {
    /// The number of records that it could write.
    fn visit(&mut self) -> std::io::Result<usize> {
        let mut broker = Connection::open(self.address)?;
        let metadata = broker.try_call(&MetadataRequest::default().with_topics(None), 12)?;
        assert!(!metadata.brokers.is_empty(), "the list of brokers is empty");
        let mut written = 0;
        for partition in &metadata.topics[0].partitions {
            let (index, epoch) = (partition.partition_index, partition.leader_epoch);
            let earlier = self.epochs.insert(index, epoch).unwrap_or(0);
            assert!(epoch >= earlier, "the epoch of partition {index} went from {earlier} to {epoch}");

            let history = self.written.entry(index).or_default();
            for &(offset, written_in) in history.first().into_iter().chain(history.last()) {
                let asked = OffsetForLeaderPartition::default().with_partition(index).with_leader_epoch(written_in);
                let partitions = vec![asked.with_current_leader_epoch(epoch)];
                let topic = OffsetForLeaderTopic::default().with_topic(topic_name("t")).with_partitions(partitions);
                let response = broker.try_call(&OffsetForLeaderEpochRequest::default().with_topics(vec![topic]), 4)?;
                let answer = &response.topics[0].partitions[0];
                match ResponseError::try_from_code(answer.error_code) {
                    Some(error) => assert!(error.is_retriable(), "{answer:?}"),
                    None => assert!(answer.leader_epoch >= 0 && answer.end_offset > offset, "{offset}: {answer:?}"),
                }
            }

            let response = broker.try_call(&produce_request("t", index, &batch_of(&["record"])), 12)?;
            let result = &response.responses[0].partition_responses[0];
            if result.error_code == 0 {
                let mut request = daybook_tests::fetch_request("t", index, result.base_offset);
                request.topics[0].partitions[0].partition_max_bytes = 1;
                let fetched = broker.try_call(&request, 12)?.responses.remove(0).partitions.remove(0);
                let batches = daybook_wire::Batch::split_fetched(fetched.records.unwrap_or_default()).unwrap();
                history.extend(batches.first().map(|batch| (result.base_offset, batch.leader_epoch())));
                written += 1;
            }
        }
        Ok(written)
    }
}

#[test]
#[ignore = "needs etcd"]
fn brokers_that_all_restart_under_load_on_swapped_addresses_never_give_a_consumer_cause_to_reset() {
    let mut cluster = Cluster::start(1, 0, &[]);
    for id in ["--id=0", "--id=1"] {
        cluster.add_broker(&[id]);
    }
    cluster.client().create_topic("t", PARTITIONS, 1, &[]);
    let mut addresses: Vec<_> = cluster.brokers.iter().map(Server::address).collect();
    let (written, ended) = ([AtomicUsize::new(0), AtomicUsize::new(0)], AtomicBool::new(false));

    thread::scope(|scope| {
        for (&address, written) in addresses.clone().iter().zip(&written) {
            let (mut witness, ended) = (Witness { address, epochs: BTreeMap::new(), written: BTreeMap::new() }, &ended);
            scope.spawn(move || {
                while !ended.load(Relaxed) {
                    written.fetch_add(witness.visit().unwrap_or(0), Relaxed);
                    thread::sleep(Duration::from_millis(2));
                }
            });
        }
        let restarts = scope.spawn(|| {
            for stop in [Server::kill, |broker: &mut Server| assert!(broker.terminate().success()), Server::kill] {
                await_writes(&written);
                thread::scope(|scope| cluster.brokers.iter_mut().for_each(|it| drop(scope.spawn(move || stop(it)))));
                addresses.reverse();
                thread::scope(|scope| {
                    for (broker, address) in cluster.brokers.iter_mut().zip(&addresses) {
                        scope.spawn(move || broker.restart_at(&address.to_string()));
                    }
                });
            }
            await_writes(&written);
        });
        let outcome = restarts.join();
        ended.store(true, Relaxed);
        outcome.unwrap();
    });
}

fn await_writes(written: &[AtomicUsize]) {
    for count in written {
        let before = count.load(Relaxed);
        wait_until("writes through each address", || count.load(Relaxed) >= before + 10);
    }
}
