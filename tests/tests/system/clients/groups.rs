//! The steps in a group that each client is put through.

use std::collections::BTreeSet;

use daybook_tests::{Client, Cluster, Server, Signal, eventually};
use daybook_wire::messages::ConsumerGroupDescribeRequest;

use super::program::{Program, Rebalancing, Running};
use crate::groups::requests::Group;

const PARTITIONS: usize = 4;
const RECORDS_PER_CODEC: usize = 50;

/// A topic with a producer, a group of the same name, and all that has been produced.
struct Stage {
    program: Program,
    name: String,
    bootstrap: String,
    client: Client,
    group: Group,
    producer: Running,
    produced: Vec<String>,
}

impl Stage {
    fn new(program: Program, name: &str, brokers: &[Server]) -> Self {
        let name = format!("{program:?}-{name}");
        let bootstrap = brokers.iter().map(|broker| broker.address().to_string()).collect::<Vec<_>>().join(",");
        let client = Client::new(brokers.iter().map(Server::address).collect());
        client.create_topic(&name, PARTITIONS as i32, -1, &[]);
        let producer = program.run(&["produce", &bootstrap, &name]);
        let group = Group::new(brokers[0].address(), &name);
        // Some clients give up on a coordinator within seconds, and a busy machine may need longer for the first.
        group.coordinator();
        Self { program, name, bootstrap, client, group, producer, produced: Vec::new() }
    }

    fn consumer(&self, rebalancing: Rebalancing, instance: Option<&str>) -> Running {
        let rebalancing = format!("{rebalancing:?}").to_lowercase();
        let arguments = ["consume", &self.bootstrap, &self.name, &self.name, &rebalancing];
        self.program.run(&[&arguments, instance.as_slice()].concat())
    }

    /// Produces a round of records with every codec. Each value shrinks, or a client might not compress it.
    #[track_caller]
    fn produce(&mut self) -> Vec<String> {
        let numbered = (self.produced.len()..).zip(self.program.codecs().repeat(RECORDS_PER_CODEC));
        let round: Vec<_> =
            numbered.map(|(n, codec)| format!("{codec} key-{n} value-{n}{}", ".".repeat(300))).collect();
        self.producer.produce(&round);
        self.produced.extend_from_slice(&round);
        round
    }

    /// Once the group has committed everything, a change of members gives nobody a reason to read a record twice.
    #[track_caller]
    fn await_commits(&self) {
        eventually("every record to be committed", || {
            let offsets = self.group.offsets();
            let committed = offsets.iter().map(|(_, offset)| *offset as usize).sum::<usize>();
            (committed >= self.produced.len()).then_some(()).ok_or(offsets)
        });
    }

    #[track_caller]
    fn kill_the_coordinator(&mut self, cluster: &mut Cluster) {
        let (coordinator, _) = self.group.coordinator();
        let survivor = cluster.brokers.iter().find(|broker| broker.broker_id() != coordinator).unwrap();
        self.group.bootstrap = survivor.address();
        cluster.broker_with_id(coordinator).kill();
    }

    /// For a group with `group.protocol=consumer`.
    #[track_caller]
    fn await_state(&self, state: &str, members: usize) {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![self.group.id.clone()]);
        eventually(&format!("a group that is {state} with {members} members"), || {
            let group = self.group.connect().call(&request, 1).groups.remove(0);
            let found = (group.group_state.to_string(), group.members.len());
            (found == (state.into(), members)).then_some(()).ok_or(found)
        });
    }

    /// Every batch is numbered if the client can do that, and has the codec that its records' header names.
    #[track_caller]
    fn assert_stored_as_asked(&self) {
        let mut codecs = BTreeSet::new();
        for batch in (0..PARTITIONS).flat_map(|index| self.client.fetch(&self.name, index as i32, 0).unwrap()) {
            assert_eq!(batch.producer_id() >= 0 && batch.base_sequence() >= 0, self.program.is_idempotent());
            let codec = format!("{:?}", batch.codec().unwrap()).to_lowercase();
            for record in batch.records().unwrap().iter() {
                let record = record.unwrap();
                let headers: Vec<_> = record.headers().map(|header| header.value).collect();
                assert_eq!(headers, [Some(codec.as_bytes())], "a batch arrived with the codec {codec}");
            }
            codecs.insert(codec);
        }
        assert_eq!(codecs.len(), self.program.codecs().len());
    }
}

/// Waits until these consumers hold equal shares of the topic, with no partition held twice.
#[track_caller]
fn await_even_shares(consumers: &mut [&mut Running]) {
    eventually("even shares", || {
        let shares: Vec<_> = consumers.iter_mut().map(|consumer| consumer.partitions().0).collect();
        let all: BTreeSet<_> = shares.iter().flatten().collect();
        let even = all.len() == PARTITIONS && shares.iter().all(|share| share.len() == PARTITIONS / shares.len());
        if even { Ok(()) } else { Err(shares.clone()) }
    });
}

/// Between them, the consumers have read exactly these records, each once.
#[track_caller]
pub(super) fn assert_read(consumers: &mut [&mut Running], expected: &[String]) {
    let mut read = eventually("the records to be printed", || {
        let read: Vec<_> = consumers.iter_mut().flat_map(|consumer| consumer.records()).collect();
        if read.len() >= expected.len() { Ok(read) } else { Err(read.len()) }
    });
    let mut expected = expected.to_vec();
    read.sort();
    expected.sort();
    assert!(read == expected, "{} records were read, and they are not the {} expected", read.len(), expected.len());
}

pub(super) fn rebalances_eagerly(program: Program) {
    members_come_and_go(program, Rebalancing::Eager);
}

pub(super) fn rebalances_cooperatively(program: Program) {
    members_come_and_go(program, Rebalancing::Cooperative);
}

fn members_come_and_go(program: Program, rebalancing: Rebalancing) {
    let server = [Server::standalone(&[])];
    let mut stage = Stage::new(program, &format!("{rebalancing:?}"), &server);
    let mut first = stage.consumer(rebalancing, None);
    stage.produce();
    stage.await_commits();
    assert_read(&mut [&mut first], &stage.produced);

    let revoked_before = first.partitions().1;
    let mut second = stage.consumer(rebalancing, None);
    await_even_shares(&mut [&mut first, &mut second]);
    let revoked = first.partitions().1 - revoked_before;
    match rebalancing {
        Rebalancing::Eager => assert!(revoked >= PARTITIONS, "it gave up only {revoked} partitions"),
        Rebalancing::Cooperative | Rebalancing::Consumer => {
            assert_eq!(revoked, PARTITIONS / 2, "only what moves")
        }
    }
    stage.produce();
    stage.await_commits();
    assert_read(&mut [&mut first, &mut second], &stage.produced);
    assert!(!second.records().is_empty());

    first.stop();
    await_even_shares(&mut [&mut second]);
    stage.produce();
    stage.await_commits();
    second.stop();
    assert_read(&mut [&mut first, &mut second], &stage.produced);

    stage.group.wait_for("Empty", 0);
    let unread = stage.produce();
    let mut third = stage.consumer(rebalancing, None);
    stage.await_commits();
    third.stop();
    assert_read(&mut [&mut third], &unread);

    stage.producer.stop();
    stage.assert_stored_as_asked();
}

pub(super) fn restarts_as_a_static_member_without_a_rebalance(program: Program) {
    let server = [Server::standalone(&[])];
    let mut stage = Stage::new(program, "static", &server);
    // The first to join leads, and a leader's restart is the harder case.
    let mut leader = stage.consumer(Rebalancing::Eager, Some("one"));
    await_even_shares(&mut [&mut leader]);
    let mut bystander = stage.consumer(Rebalancing::Eager, Some("two"));
    await_even_shares(&mut [&mut leader, &mut bystander]);
    stage.produce();
    stage.await_commits();

    let before = bystander.partitions();
    leader.stop();
    stage.produce();
    let mut restarted = stage.consumer(Rebalancing::Eager, Some("one"));
    await_even_shares(&mut [&mut restarted, &mut bystander]);
    stage.await_commits();
    assert_read(&mut [&mut leader, &mut restarted, &mut bystander], &stage.produced);
    assert_eq!(bystander.partitions(), before, "the other member noticed the restart");
}

pub(super) fn follows_a_coordinator_that_is_killed(program: Program) {
    let mut cluster = Cluster::start(3, 2, &["--set=offsets.topic.num.partitions=4"]);
    let mut stage = Stage::new(program, "move", &cluster.brokers);
    let mut consumer = stage.consumer(Rebalancing::Eager, None);
    stage.produce();
    stage.await_commits();

    let before = consumer.partitions();
    stage.kill_the_coordinator(&mut cluster);
    stage.produce();
    stage.await_commits();
    assert_read(&mut [&mut consumer], &stage.produced);
    assert_eq!(consumer.partitions(), before, "the move caused a rebalance");
}

pub(super) fn follows_a_coordinator_that_is_killed_during_a_rebalance(program: Program) {
    let flags = [
        "--set=offsets.topic.num.partitions=4",
        "--set=group.consumer.min.heartbeat.interval.ms=200",
        "--set=group.consumer.heartbeat.interval.ms=200",
        "--set=group.consumer.max.session.timeout.ms=600000",
        "--set=group.consumer.session.timeout.ms=600000",
    ];
    let mut cluster = Cluster::start(3, 2, &flags);
    let mut stage = Stage::new(program, "rebalance", &cluster.brokers);
    let mut first = stage.consumer(Rebalancing::Consumer, None);
    stage.produce();
    stage.await_commits();
    stage.await_state("Stable", 1);

    // While it is frozen it gives nothing up, so the next coordinator has to finish the rebalance.
    first.process().freeze();
    let mut second = stage.consumer(Rebalancing::Consumer, None);
    stage.await_state("Reconciling", 2);
    stage.kill_the_coordinator(&mut cluster);
    stage.await_state("Reconciling", 2);
    assert!(second.partitions().0.is_empty(), "it was given what another still holds");

    first.process().signal(Signal::CONT);
    await_even_shares(&mut [&mut first, &mut second]);
    assert_eq!(first.partitions().1, PARTITIONS / 2, "it gives up only what moves");
    stage.produce();
    stage.await_commits();
    assert_read(&mut [&mut first, &mut second], &stage.produced);

    first.stop();
    await_even_shares(&mut [&mut second]);
    stage.produce();
    stage.await_commits();
    second.stop();
    assert_read(&mut [&mut first, &mut second], &stage.produced);
    stage.await_state("Empty", 0);
}
