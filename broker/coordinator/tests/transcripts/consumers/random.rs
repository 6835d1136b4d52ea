//! Clients, topics and the coordinator come and go at random, and answers and writes are lost.
//!
//! No partition may ever be read by two members, and once things calm down every partition must be read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use daybook_coordinator::{Config, ConsumerHeartbeat, ConsumerResult, ConsumerState, Epoch, Partitions};
use daybook_wire::ResponseError;

use super::rig::{Rig, bare_heartbeat};

const SEEDS: u64 = 60;
const STEPS: usize = 300;
const CLIENTS: usize = 5;
const TOPICS: [&str; 3] = ["x1", "x2", "y"];

/// Behaves as a real consumer does: it starts on new partitions at once, and lets go of old ones when it pleases.
#[derive(Default)]
struct Client {
    id: String,
    instance: Option<String>,
    topics: Vec<&'static str>,
    /// It also subscribes to `x.`.
    has_pattern: bool,
    assignor: Option<&'static str>,
    epoch: Epoch,
    assigned: Partitions,
    reading: Partitions,
    /// Its last heartbeat was answered, and nothing has changed since.
    is_up_to_date: bool,
    must_acknowledge: bool,
}

impl Client {
    fn heartbeat(&self) -> ConsumerHeartbeat {
        let mut heartbeat = bare_heartbeat(&self.id, self.instance.as_deref(), self.epoch);
        if !self.is_up_to_date {
            heartbeat.rebalance_timeout_ms = Some(30_000);
            heartbeat.topics = Some(self.topics.iter().map(|&name| name.into()).collect());
            heartbeat.pattern = Some(if self.has_pattern { "x." } else { "" }.into());
            heartbeat.assignor = self.assignor.map(Into::into);
        }
        if !self.is_up_to_date || self.must_acknowledge {
            heartbeat.owned = Some(self.reading.by_topic());
        }
        heartbeat
    }

    fn hear(&mut self, result: ConsumerResult) {
        use ResponseError::{FencedInstanceId, FencedMemberEpoch, UnknownMemberId, UnreleasedInstanceId};
        match result {
            Ok(answer) => {
                (self.epoch, self.is_up_to_date) = (answer.epoch, true);
                self.must_acknowledge = answer.assignment.is_some();
                if let Some(assigned) = answer.assignment {
                    self.reading.0.extend(&assigned.0);
                    self.assigned = assigned;
                }
            }
            Err(refusal) => match refusal.error {
                FencedInstanceId | FencedMemberEpoch | UnknownMemberId | UnreleasedInstanceId => self.start_over(),
                // A successor's records may not fit in one of these small writes. It gets in as a newcomer later.
                ResponseError::UnknownServerError if self.epoch == Epoch::JOIN => self.start_over(),
                _ => panic!("{} got {refusal:?}", self.id),
            },
        }
    }

    fn let_go(&mut self) {
        self.must_acknowledge |= self.reading != self.assigned;
        self.reading = self.assigned.clone();
    }

    fn start_over(&mut self) {
        (self.epoch, self.is_up_to_date) = (Epoch::JOIN, false);
        (self.assigned, self.reading) = Default::default();
    }

    fn subscribe(&mut self, rng: &mut fastrand::Rng) {
        self.topics = TOPICS.into_iter().filter(|_| rng.u8(..3) > 0).collect();
        (self.has_pattern, self.is_up_to_date) = (rng.u8(..8) == 0, false);
    }

    fn wants(&self, topic: &str) -> bool {
        self.topics.contains(&topic) || (self.has_pattern && topic.starts_with('x'))
    }
}

struct World {
    rig: Rig,
    rng: fastrand::Rng,
    clients: Vec<Client>,
}

impl World {
    fn new(seed: u64) -> Self {
        // Writes are small, so that the log often ends in the middle of a request's.
        let rig = Rig::new(Config { max_write_bytes: 200, ..crate::config() });
        let mut world = Self { rig, rng: fastrand::Rng::with_seed(seed), clients: Vec::new() };
        world.clients = (0..CLIENTS).map(|number| world.new_client(number)).collect();
        world.rig.set_topic("y", 4);
        world
    }

    fn new_client(&mut self, number: usize) -> Client {
        let mut client = Client {
            id: format!("{:06x}", self.rng.u32(..1 << 24)),
            instance: (number < 2).then(|| number.to_string()),
            assignor: [None, Some("uniform"), Some("range")][self.rng.usize(..3)],
            ..Client::default()
        };
        client.subscribe(&mut self.rng);
        client
    }

    fn step(&mut self) {
        let number = self.rng.usize(..CLIENTS);
        match self.rng.u8(..100) {
            0..45 => self.heartbeat(number),
            45..65 => self.clients[number].let_go(),
            65..72 => self.send_unheard(number, None),
            72..77 => {
                self.send_unheard(number, None);
                self.move_coordinator();
            }
            77..80 => self.move_coordinator(),
            80..86 => {
                let is_static = self.clients[number].instance.is_some();
                match self.rng.u8(..4) {
                    0 => {}
                    1 | 2 if is_static => self.send_unheard(number, Some(Epoch::STEP_OUT)),
                    _ => self.send_unheard(number, Some(Epoch::LEAVE)),
                }
                self.clients[number] = self.new_client(number);
            }
            86..89 => self.clients[number].subscribe(&mut self.rng),
            89..94 => {
                let name = self.rng.choice(TOPICS).unwrap();
                let partitions = self.rig.existing.get(name).map_or(0, |topic| topic.partitions);
                self.rig.set_topic(name, if partitions > 3 { 0 } else { partitions + self.rng.i32(1..3) });
            }
            _ => self.rig.pass(Duration::from_secs(self.rng.u64(..20))),
        }
    }

    fn heartbeat(&mut self, number: usize) {
        let heartbeat = self.clients[number].heartbeat();
        let held = self.rig.coordinator.consumer_heartbeat(self.rig.now, &self.rig.topics, &heartbeat);
        self.clients[number].hear(self.rig.release(held));
        self.fence_the_removed();
    }

    /// Nobody waits for the answer, so its records may never reach the log.
    fn send_unheard(&mut self, number: usize, epoch: Option<Epoch>) {
        let mut heartbeat = self.clients[number].heartbeat();
        heartbeat.epoch = epoch.unwrap_or(heartbeat.epoch);
        _ = self.rig.coordinator.consumer_heartbeat(self.rig.now, &self.rig.topics, &heartbeat);
        self.clients[number].is_up_to_date = false;
    }

    fn move_coordinator(&mut self) {
        self.rig.write(self.rng.usize(..3));
        self.rig.compact();
        self.rig.reload();
    }

    /// A member that was removed for being late may read on until it hears so, but can commit nothing.
    fn fence_the_removed(&mut self) {
        let members = self.rig.describe().map(|group| group.members).unwrap_or_default();
        for client in self.clients.iter_mut().filter(|it| members.iter().all(|member| member.id.as_str() != it.id)) {
            (client.assigned, client.reading) = Default::default();
        }
    }

    fn check_single_ownership(&self) {
        let mut readers = BTreeMap::new();
        for client in &self.clients {
            for partition in &client.reading.0 {
                if let Some(other) = readers.insert(partition, &client.id) {
                    panic!("{other} and {} both read {partition:?}", client.id);
                }
            }
        }
    }

    /// Long enough for the sessions of those that crashed to end, and for a few rounds after that.
    fn calm_down(&mut self) {
        for _ in 0..16 {
            for number in 0..CLIENTS {
                self.heartbeat(number);
                self.check_single_ownership();
                self.clients[number].let_go();
            }
            self.rig.pass(Duration::from_secs(5));
        }
    }

    fn check_convergence(&self) {
        let group = self.rig.describe().unwrap();
        assert_eq!((group.state, group.members.len()), (ConsumerState::Stable, CLIENTS));
        let wanted = self.rig.existing.iter().filter(|(name, _)| self.clients.iter().any(|client| client.wants(name)));
        let wanted: BTreeSet<_> = wanted.flat_map(|(_, it)| (0..it.partitions).map(|index| (it.id, index))).collect();
        assert_eq!(wanted, self.clients.iter().flat_map(|client| client.reading.0.iter().copied()).collect());
        for client in &self.clients {
            assert!(client.reading.0.iter().all(|(topic, _)| client.wants(&self.rig.names[topic])));
        }
    }
}

#[test]
fn no_partition_has_two_readers_and_in_the_end_each_has_one() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for step in 1..=STEPS {
            world.step();
            world.check_single_ownership();
            if step % 100 == 0 {
                world.calm_down();
                world.check_convergence();
            }
        }
        let (before, records) = (world.rig.describe(), world.rig.log.len());
        world.rig.reload();
        (0..CLIENTS).for_each(|number| world.heartbeat(number));
        assert_eq!((world.rig.describe(), world.rig.log.len()), (before, records), "a move caused a rebalance");
    }
}
