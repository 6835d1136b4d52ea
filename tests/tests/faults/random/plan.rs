//! The faults, and their timing. They follow from the seed alone.

use std::time::Duration;

use fastrand::Rng;

use super::site::{Node, Role, Way};

const MAX_FAULTS_AT_ONCE: usize = 3;
/// Twice the waits of the servers, so that they give up on half the faults and sit the others out.
const LONGEST_OVERLAP_MS: u64 = 6000;

#[derive(Clone, Debug)]
pub(super) enum Fault {
    Kill(Vec<Node>),
    Terminate(Vec<Node>),
    Pause(Vec<Node>),
    Cut(Vec<Way>),
    WipeBookie(Node),
    WipeMember(Node),
    /// It is cancelled, or else it finishes and the bookie gets new disks.
    Drain {
        bookie: Node,
        cancelled: bool,
    },
}

/// Faults that begin one after another, and end in another order.
pub(super) struct Round {
    /// Each with the time that passes before the next step.
    pub(super) beginnings: Vec<(Fault, Duration)>,
    /// For how long they are all in force.
    pub(super) overlap: Duration,
    pub(super) endings: Vec<(Fault, Duration)>,
    /// If not, the next round meets a cluster that is still recovering.
    pub(super) settles: bool,
}

type Card = fn(&mut Rng) -> Fault;

/// It is dealt in full before it is shuffled again, so that a short run meets many kinds too.
const DECK: [Card; 21] = [
    |random| Fault::Kill(some(random, Role::Broker)),
    |random| Fault::Kill(some(random, Role::Broker)),
    |random| Fault::Kill(some(random, Role::Bookie)),
    |random| Fault::Kill(some(random, Role::Bookie)),
    |random| Fault::Kill(some(random, Role::Etcd)),
    |random| Fault::Terminate(some(random, Role::Broker)),
    |random| Fault::Terminate(some(random, Role::Bookie)),
    |random| Fault::Terminate(vec![one(random, Role::Etcd)]),
    |random| Fault::Pause(some(random, Role::Broker)),
    |random| Fault::Pause(some(random, Role::Bookie)),
    |random| Fault::Pause(some(random, Role::Etcd)),
    |random| Fault::Pause(vec![one(random, Role::Consumer)]),
    |random| Fault::Kill(vec![transformer(random)]),
    |random| Fault::Pause(vec![transformer(random)]),
    |random| cut(random, Role::Broker, &[Role::Bookie]),
    |random| cut(random, Role::Broker, &[Role::Etcd, Role::Producer, Role::Consumer, Role::First, Role::Second]),
    |random| cut(random, Role::Bookie, &Role::SERVERS),
    |random| cut(random, Role::Etcd, &Role::SERVERS),
    |random| Fault::WipeBookie(one(random, Role::Bookie)),
    |random| Fault::WipeMember(one(random, Role::Etcd)),
    |random| Fault::Drain { bookie: one(random, Role::Bookie), cancelled: random.bool() },
];

pub(super) struct Plan {
    random: Rng,
    deck: Vec<Card>,
}

impl Plan {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), deck: Vec::new() }
    }

    pub(super) fn next_round(&mut self) -> Round {
        let mut faults: Vec<Fault> = Vec::new();
        for _ in 0..self.random.usize(1..=MAX_FAULTS_AT_ONCE) {
            if self.deck.is_empty() {
                self.deck.extend(DECK);
                self.random.shuffle(&mut self.deck);
            }
            let fault = self.deck[self.deck.len() - 1](&mut self.random);
            if !faults.iter().any(|other| other.clashes_with(&fault)) {
                self.deck.pop();
                faults.push(fault);
            }
        }
        faults.sort_by_key(|fault| !matches!(fault, Fault::Drain { .. }));
        let beginnings = self.timed(&faults);
        self.random.shuffle(&mut faults);
        faults.sort_by_key(|fault| (fault.needs_etcd_to_end(), matches!(fault, Fault::Drain { .. })));
        let overlap = Duration::from_millis(self.random.u64(..LONGEST_OVERLAP_MS));
        Round { beginnings, overlap, endings: self.timed(&faults), settles: self.random.bool() }
    }

    /// Half the steps follow so soon that they meet the recovery from the one before.
    fn timed(&mut self, faults: &[Fault]) -> Vec<(Fault, Duration)> {
        let mut pause = || {
            let longest_ms = if self.random.bool() { 100 } else { 1000 };
            Duration::from_millis(self.random.u64(..longest_ms))
        };
        faults.iter().map(|fault| (fault.clone(), pause())).collect()
    }
}

impl Fault {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Kill(_) => "kills",
            Self::Terminate(_) => "terminations",
            Self::Pause(_) => "pauses",
            Self::Cut(_) => "cuts",
            Self::WipeBookie(_) | Self::WipeMember(_) => "wipes",
            Self::Drain { .. } => "drains",
        }
    }

    fn needs_etcd_to_end(&self) -> bool {
        matches!(self, Self::WipeMember(_) | Self::Drain { .. })
    }

    fn processes(&self) -> &[Node] {
        match self {
            Self::Kill(nodes) | Self::Terminate(nodes) | Self::Pause(nodes) => nodes,
            Self::WipeBookie(node) | Self::WipeMember(node) => std::slice::from_ref(node),
            Self::Cut(_) | Self::Drain { .. } => &[],
        }
    }

    /// A process takes one fault at a time. And with a minimum of two copies, only one set of disks may go at a time.
    fn clashes_with(&self, other: &Self) -> bool {
        let disks = |fault: &Self| match fault {
            Self::WipeBookie(node) | Self::WipeMember(node) | Self::Drain { bookie: node, .. } => Some(node.role),
            _ => None,
        };
        self.processes().iter().any(|node| other.processes().contains(node))
            || disks(self).is_some_and(|role| disks(other) == Some(role))
    }
}

fn one(random: &mut Rng, role: Role) -> Node {
    random.choice(role.nodes()).unwrap()
}

fn transformer(random: &mut Rng) -> Node {
    random.choice(Vec::from_iter(Role::First.nodes().chain(Role::Second.nodes()))).unwrap()
}

/// Usually one, and sometimes as many as all.
fn some(random: &mut Rng, role: Role) -> Vec<Node> {
    let mut nodes: Vec<_> = role.nodes().collect();
    random.shuffle(&mut nodes);
    nodes.truncate(if random.u8(..3) == 0 { random.usize(2..=nodes.len()) } else { 1 });
    nodes
}

/// One node is deaf or mute to most of the nodes in these roles.
fn cut(random: &mut Rng, role: Role, roles: &[Role]) -> Fault {
    let (node, mute) = (one(random, role), random.bool());
    let others = roles.iter().flat_map(|role| role.nodes()).filter(|&other| other != node && random.u8(..4) > 0);
    Fault::Cut(others.map(|other| if mute { (node, other) } else { (other, node) }).collect())
}
