//! The faults that chance may pick, where it aims them, and how each is mended.
//!
//! A seed leaves out about half of the kinds. A run with every kind of trouble at once gets too little done to go wrong.

use std::path::PathBuf;

use daybook_bookie::Fault as DiskFault;
use daybook_ledger::registry::Service;
use daybook_ledger::{BookieId, LedgerId};
use fastrand::Rng;
use tokio::sync::oneshot;

use super::actions::{Action, Node};
use super::ambush::{Ambush, Moment, Scene};
use super::cluster::Cluster;
use super::shape::{BROKERS, pick};
use super::wounds::{Rot, Wounds};
use crate::rig::{Mishap, Path, pass, within};

const AMBUSH_MS: u64 = 700;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Takeover,
    Handover,
    BrokerCrash,
    Pause,
    /// One path, one way.
    BadPath,
    /// All that a broker sends to some of the bookies, or all that it hears from them.
    BadPaths,
    /// Two sides that cannot hear each other, and the store on one of them.
    Split,
    StoreAway,
    Doubt,
    Compaction,
    BookieCrash,
    PowerCut,
    CrashMidway,
    Blackout,
    StalledDisk,
    FailingDisk,
    FullDisk,
    Rot,
    Wipe,
    /// A wipe after which the machine never comes back.
    Scrap,
    Drain,
    Retirement,
    OtherCopies,
    TopicDeletion,
}

const WEIGHTS: [(Fault, usize); 24] = [
    (Fault::Takeover, 6),
    (Fault::Handover, 1),
    (Fault::BrokerCrash, 2),
    (Fault::Pause, 3),
    (Fault::BadPath, 4),
    (Fault::BadPaths, 5),
    (Fault::Split, 2),
    (Fault::StoreAway, 3),
    (Fault::Doubt, 4),
    (Fault::Compaction, 1),
    (Fault::BookieCrash, 2),
    (Fault::PowerCut, 4),
    (Fault::CrashMidway, 2),
    (Fault::Blackout, 1),
    (Fault::StalledDisk, 2),
    (Fault::FailingDisk, 2),
    (Fault::FullDisk, 2),
    (Fault::Rot, 4),
    (Fault::Wipe, 2),
    (Fault::Scrap, 1),
    (Fault::Drain, 2),
    (Fault::Retirement, 1),
    (Fault::OtherCopies, 2),
    (Fault::TopicDeletion, 1),
];

#[derive(Clone, Copy)]
struct Aim {
    place: usize,
    ledger: Option<LedgerId>,
    broker: usize,
    bookie: usize,
    /// One of those two.
    node: Node,
}

pub(super) struct Chaos {
    cluster: Cluster,
    random: Rng,
    /// Each as often as its weight.
    faults: Vec<Fault>,
    /// The longest that a fault lasts, in milliseconds.
    longest: u64,
    wounds: Wounds,
}

impl Chaos {
    pub(super) fn new(mut cluster: Cluster) -> Self {
        let mut random = cluster.world.random.fork();
        let picked = WEIGHTS.into_iter().filter(|(fault, _)| matches!(fault, Fault::Takeover) || random.bool());
        let faults = picked.flat_map(|(fault, weight)| std::iter::repeat_n(fault, weight)).collect();
        cluster.world.network.set_odds_of_accidents(pick(&mut random, [None, Some(30), Some(100), Some(500)]));
        let odds = pick(&mut random, [None, Some(6), Some(30)]);
        cluster.nodes().into_iter().for_each(|node| cluster.store_of(node).set_odds_of_mishaps(odds));
        let (longest, wounds) = (pick(&mut random, [2_000, 8_000]), Wounds::new(cluster.shape.minimum_copies));
        Self { cluster, random, faults, longest, wounds }
    }

    pub(super) fn finish(self) -> Cluster {
        self.cluster
    }

    /// Waits a while, or for a moment that matters, and then does up to three things in quick succession.
    pub(super) async fn strike(&mut self) {
        let calm = if self.random.u8(..20) == 0 { 4_000 } else { 400 };
        self.cluster.run_until(pass(self.random.u64(..calm))).await;
        let scene = if self.random.u8(..4) == 0 { None } else { self.ambush().await };
        for _ in 0..pick(&mut self.random, [1, 1, 2, 3]) {
            let (fault, aim) = (self.faults[self.random.usize(..self.faults.len())], self.aim(scene.as_ref()));
            self.cluster.world.trace.note(format_args!("chance picks {fault:?}"));
            if self.inflict(fault, aim).await.is_some() {
                self.cluster.watch.lock().tally.count(format!("faults: {fault:?}"));
            }
            if self.random.bool() {
                self.cluster.run_until(pass(self.random.u64(..6))).await;
            }
        }
    }

    async fn ambush(&mut self) -> Option<Scene> {
        let (moment, (sprung, mut scene)) = (pick(&mut self.random, Moment::ALL), oneshot::channel());
        self.cluster.watch.lock().ambush = Some(Ambush { moment, sprung });
        if matches!(moment, Moment::Fencing | Moment::Fenced | Moment::Filling | Moment::Recovering) {
            let aim = self.aim(None);
            self.inflict(Fault::Takeover, aim).await;
        }
        let scene = self.cluster.run_until(within(AMBUSH_MS, &mut scene)).await?.ok()?;
        self.cluster.world.trace.note(format_args!("an ambush at {moment:?} of ledger {}", scene.ledger));
        self.cluster.watch.lock().tally.count(format!("ambushes: {moment:?}"));
        Some(scene)
    }

    /// At those who take part in the scene, mostly.
    fn aim(&mut self, scene: Option<&Scene>) -> Aim {
        let Self { cluster, random, .. } = self;
        let truth = &cluster.watch.lock().truth;
        let named = |name: &str| cluster.nodes().into_iter().find(|node| node.name() == name);
        let story = scene.map(|scene| truth.story(scene.ledger));
        let place = cluster.places.iter().position(|place| story.is_some_and(|story| story.log == place.topic.log));
        let place = place.unwrap_or(random.usize(..cluster.places.len()));
        let latest = truth.logs[&cluster.places[place].topic.log].ledgers.last().copied();
        let ledger = scene.map(|scene| scene.ledger).or(latest);

        let holder = ledger.and_then(|ledger| random.choice(truth.story(ledger).holders.keys().copied()));
        let target = scene.and_then(|scene| scene.bookie).filter(|_| random.bool()).or(holder);
        let target = target.filter(|_| random.u8(..5) != 0).and_then(|id| named(&truth.registry[&id].address));
        let actor = scene.and_then(|scene| named(scene.node.as_ref()?)).filter(|_| random.u8(..4) != 0);
        let broker = match actor {
            Some(Node::Broker(broker)) => broker,
            _ if random.u8(..4) == 0 => random.usize(..BROKERS),
            _ => cluster.places[place].owner,
        };
        let bookie = match (actor, target) {
            (Some(Node::Bookie(bookie)), _) if random.bool() => bookie,
            (_, Some(Node::Bookie(bookie))) => bookie,
            _ => random.usize(..cluster.bookies.len()),
        };
        let node = actor.unwrap_or(pick(random, [Node::Broker(broker), Node::Bookie(bookie)]));
        Aim { place, ledger, broker, bookie, node }
    }

    /// Returns `None` if the cluster could not bear it.
    async fn inflict(&mut self, fault: Fault, aim: Aim) -> Option<()> {
        let Aim { place, broker, bookie, node, .. } = aim;
        let longest = pick(&mut self.random, [30, 300, 1_000, self.longest]);
        let (lasting, random) = (self.random.u64(1..longest), &mut self.random.fork());
        let successor = (self.cluster.places[place].owner + random.usize(1..=BROKERS * 2 - 1)) % BROKERS;
        let (cluster, path) =
            (&self.cluster, pick(random, [Path::Cut, Path::Cut, Path::Held, Path::Held, Path::Slow(40)]));
        let bookies = 0..cluster.bookies.len();
        let route = |from, to| {
            [(0, Action::Route { from, to, path }), (lasting, Action::Route { from, to, path: Path::Clear })]
        };
        let for_a_while = |first, last| vec![(0, first), (lasting, last)];
        // A directory that has failed takes nothing more until a restart.
        let mended = |first| {
            let mending = [Action::HealDisk(bookie), Action::Kill(bookie), Action::Start(bookie)];
            [(0, first)].into_iter().chain(mending.map(|action| (lasting, action))).collect()
        };
        let steps: Vec<(u64, Action)> = match fault {
            Fault::Takeover => vec![(0, Action::Assign { place, broker: successor })],
            Fault::Handover => {
                vec![(0, Action::Close { place }), (lasting.min(50), Action::Assign { place, broker: successor })]
            }
            Fault::BrokerCrash => {
                let owned = (0..cluster.places.len()).filter(|&place| cluster.places[place].owner == broker);
                let moves = owned.map(|place| (lasting, Action::Assign { place, broker: random.usize(..BROKERS) }));
                [(0, Action::RestartBroker(broker))].into_iter().chain(moves).collect()
            }
            Fault::Pause => for_a_while(Action::Pause(node, true), Action::Pause(node, false)),
            Fault::BadPath => {
                let other = if node == Node::Bookie(bookie) { Node::Broker(broker) } else { node };
                if random.bool() { route(other, Node::Bookie(bookie)) } else { route(Node::Bookie(bookie), other) }
                    .into()
            }
            Fault::BadPaths => {
                let (broker, outward, all) = (Node::Broker(broker), random.u8(..3) != 0, random.u8(..3) == 0);
                let some = bookies.filter(|_| all || random.bool()).map(Node::Bookie);
                some.flat_map(|bookie| if outward { route(broker, bookie) } else { route(bookie, broker) }).collect()
            }
            Fault::Split => {
                let (far, near): (Vec<_>, Vec<_>) =
                    cluster.nodes().into_iter().partition(|&it| it == node || random.u8(..3) == 0);
                let cuts =
                    far.iter().flat_map(|&a| near.iter().flat_map(move |&b| [route(a, b), route(b, a)])).flatten();
                let away = |&node| for_a_while(Action::StoreAway(node, true), Action::StoreAway(node, false));
                cuts.chain(far.iter().flat_map(away)).collect()
            }
            Fault::StoreAway => for_a_while(Action::StoreAway(node, true), Action::StoreAway(node, false)),
            Fault::Doubt => {
                let first = pick(random, [Mishap::AnswerLost, Mishap::LandsLate(lasting), Mishap::LandsLate(lasting)]);
                let retries = std::iter::repeat_n(Mishap::RequestLost, pick(random, [0, 0, 2, 10]));
                vec![(0, Action::Mishaps(node, [first].into_iter().chain(retries).collect()))]
            }
            Fault::Compaction => vec![(0, Action::Compact), (lasting, Action::Compact)],
            Fault::BookieCrash => for_a_while(Action::Kill(bookie), Action::Start(bookie)),
            Fault::PowerCut => for_a_while(Action::CutPower(bookie), Action::Start(bookie)),
            Fault::CrashMidway => {
                let crash = pick(random, [Action::KillAfter, Action::CutPowerAfter])(bookie, random.u64(..40));
                // Half of the time, it is a start that is cut short.
                let restart = random.bool().then_some([(0, Action::Kill(bookie)), (0, Action::Start(bookie))]);
                let mut steps: Vec<_> = mended(crash);
                steps.extend(restart.into_iter().flatten());
                steps
            }
            Fault::Blackout => bookies.flat_map(|it| for_a_while(Action::CutPower(it), Action::Start(it))).collect(),
            Fault::StalledDisk => for_a_while(Action::Stall(bookie, self.directory(bookie)), Action::HealDisk(bookie)),
            Fault::FailingDisk => {
                mended(Action::Fail(bookie, self.directory(bookie), pick(random, [DiskFault::Write, DiskFault::Sync])))
            }
            Fault::FullDisk => {
                let full = if random.u8(..4) == 0 { bookies.collect() } else { vec![bookie] };
                let left_bytes = pick(random, [0, 100 << 10, 1 << 20, 10 << 20, 20 << 20]);
                let paths: Vec<_> = full.into_iter().map(|bookie| (bookie, self.directory(bookie))).collect();
                let fill = |(bookie, path): (usize, PathBuf)| {
                    [
                        (0, Action::Fill { bookie, path: path.clone(), left_bytes }),
                        (lasting * 2, Action::Vacate(bookie, path)),
                    ]
                };
                paths.into_iter().flat_map(fill).collect()
            }
            Fault::Rot => return self.rot(aim),
            Fault::Wipe => {
                let path = if random.bool() { self.directory(bookie) } else { "/data".into() };
                self.wipe(bookie, path)?;
                vec![(lasting, Action::Start(bookie))]
            }
            Fault::Scrap => {
                self.can_do_without(bookie).then_some(())?;
                let id = self.wipe(bookie, "/data".into())?;
                self.cluster.bookies[bookie].scrapped = true;
                vec![(lasting * 2, Action::SetService(id, Service::Retired))]
            }
            Fault::Drain => {
                let id = self.id(bookie)?;
                let cancel =
                    (random.bool() || !self.can_do_without(bookie)).then_some(Action::SetService(id, Service::Active));
                [(0, Action::SetService(id, Service::Draining))]
                    .into_iter()
                    .chain(cancel.map(|it| (lasting * 2, it)))
                    .collect()
            }
            Fault::Retirement => vec![(0, Action::SetService(self.wound(bookie, None)?, Service::Retired))],
            Fault::OtherCopies => {
                let (copies, minimum) = cluster.shape.copies(random);
                vec![(0, Action::SetCopies { place, copies, minimum })]
            }
            Fault::TopicDeletion => vec![(0, Action::Replace { place, broker: successor })],
        };
        for (delay, action) in steps {
            if delay == 0 { self.cluster.act(action).await } else { self.cluster.schedule(delay, action) }
        }
        Some(())
    }

    fn directory(&mut self, bookie: usize) -> PathBuf {
        let config = &self.cluster.world.bookies[bookie].config;
        let all = [&config.journal_directories[..], &config.ledger_directories, &config.index_directories].concat();
        self.random.choice(all).expect("a bookie has directories")
    }

    fn id(&self, bookie: usize) -> Option<BookieId> {
        let id = self.cluster.watch.lock().truth.ids.get(&Node::Bookie(bookie).name()).copied();
        id.filter(|_| !self.cluster.bookies[bookie].scrapped)
    }

    /// Whether enough others would be left in service.
    fn can_do_without(&self, bookie: usize) -> bool {
        let others =
            (0..self.cluster.bookies.len()).filter(|&other| other != bookie).filter_map(|other| self.id(other));
        let active = others.filter(|&id| self.cluster.watch.lock().truth.service(id) != Some(Service::Draining));
        active.count() >= self.cluster.shape.most_copies
    }

    fn wound(&mut self, bookie: usize, rot: Option<Rot>) -> Option<BookieId> {
        let (id, watched) = (self.id(bookie)?, &mut *self.cluster.watch.lock());
        (0..self.wounds.review(&watched.truth)).for_each(|_| watched.tally.count("wounds healed in time for another"));
        self.wounds.admit(&mut watched.truth, id, rot).then_some(id)
    }

    fn wipe(&mut self, bookie: usize, path: PathBuf) -> Option<BookieId> {
        let only_indexes = self.cluster.world.bookies[bookie].config.index_directories.contains(&path);
        let id = if only_indexes { self.id(bookie) } else { self.wound(bookie, None) }?;
        self.cluster.world.trace.note(format_args!("{} of bookie-{bookie}, {id}, is wiped", path.display()));
        self.cluster.cut_power(bookie);
        self.cluster.world.bookies[bookie].disk.wipe(path);
        Some(id)
    }

    fn rot(&mut self, Aim { bookie, ledger, .. }: Aim) -> Option<()> {
        let (disk, ledger) = (self.cluster.world.bookies[bookie].disk.clone(), ledger.filter(|_| self.random.bool()));
        let rot = Rot::choose(&disk, self.id(bookie)?, ledger, &mut self.random)?;
        let (file, bit) = (rot.file.clone(), rot.bit);
        self.wound(bookie, Some(rot))?;
        self.cluster.world.trace.note(format_args!("bit {bit} of {} flips on bookie-{bookie}", file.display()));
        disk.flip_bit(file, bit);
        Some(())
    }
}
