//! The faults that chance may pick, and how each is mended.

use std::path::PathBuf;

use daybook_bookie::Fault as DiskFault;
use daybook_ledger::registry::Service;

use super::{Aim, Chaos};
use crate::random::actions::{Action, Node};
use crate::random::shape::{BROKERS, pick};
use crate::rig::{Mishap, Path};

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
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
    /// An orderly stop of one bookie, or of all at once.
    Termination,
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

pub(super) const WEIGHTS: [(Fault, usize); 25] = [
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
    (Fault::Termination, 3),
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

impl Chaos {
    /// Returns false, and does nothing, if the cluster could not bear it.
    pub(super) async fn inflict(&mut self, fault: Fault, aim: Aim) -> bool {
        let Some(steps) = self.steps(fault, aim) else { return false };
        self.tell(format!("faults: {fault:?}"));
        for (delay, action) in steps {
            if delay == 0 { self.cluster.act(action).await } else { self.cluster.schedule(delay, action) }
        }
        true
    }

    /// Each with its delay.
    fn steps(&mut self, fault: Fault, aim: Aim) -> Option<Vec<(u64, Action)>> {
        let Aim { place, broker, bookie, node, successor, .. } = aim;
        let longest = pick(&mut self.random, [30, 300, 1_000, self.longest]);
        let (lasting, random) = (self.random.u64(1..longest), &mut self.random.fork());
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
        Some(match fault {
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
            Fault::Termination => {
                let all = random.u8(..5) == 0;
                bookies.filter(|&it| all || it == bookie).map(|it| (0, Action::Terminate(it))).collect()
            }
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
            Fault::Rot => self.rot(bookie, aim.ledger.filter(|_| random.bool())).map(|()| Vec::new())?,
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
        })
    }

    fn directory(&mut self, bookie: usize) -> PathBuf {
        let config = &self.cluster.world.bookies[bookie].config;
        let all = [&config.journal_directories[..], &config.ledger_directories, &config.index_directories].concat();
        self.random.choice(all).expect("a bookie has directories")
    }

    /// Whether enough others would be left in service.
    fn can_do_without(&self, bookie: usize) -> bool {
        let others =
            (0..self.cluster.bookies.len()).filter(|&other| other != bookie).filter_map(|other| self.id(other));
        let active = others.filter(|&id| self.cluster.watch.lock().truth.service(id) != Some(Service::Draining));
        active.count() >= self.cluster.shape.most_copies
    }
}
