//! Where a fault strikes.

use daybook_ledger::LedgerId;

use super::Chaos;
use crate::random::actions::Node;
use crate::random::ambush::Scene;
use crate::random::shape::{BROKERS, pick};

#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub(super) place: usize,
    pub(super) ledger: Option<LedgerId>,
    pub(super) broker: usize,
    pub(super) bookie: usize,
    /// One of those two, or another bookie that acts in the scene.
    pub(super) node: Node,
    /// The broker that is to have the topic next. It is seldom the one that has it.
    pub(super) successor: usize,
}

impl Chaos {
    /// At those who take part in the scene, mostly.
    pub(super) fn aim(&mut self, scene: Option<&Scene>) -> Aim {
        let Self { cluster, random, .. } = self;
        let truth = &cluster.watch.lock().truth;
        let story = scene.map(|scene| truth.story(scene.ledger));
        let place = cluster.places.iter().position(|place| story.is_some_and(|story| story.log == place.topic.log));
        let place = place.unwrap_or(random.usize(..cluster.places.len()));
        let latest = truth.logs[&cluster.places[place].topic.log].ledgers.last().copied();
        let ledger = scene.map(|scene| scene.ledger).or(latest);

        let holder = ledger.and_then(|ledger| random.choice(truth.story(ledger).holders.keys().copied()));
        let target = scene.and_then(|scene| scene.bookie).filter(|_| random.bool()).or(holder);
        let target = target.filter(|_| random.u8(..5) != 0).and_then(|id| cluster.node(&truth.registry[&id].address));
        let actor = scene.and_then(|scene| cluster.node(scene.node.as_ref()?)).filter(|_| random.u8(..4) != 0);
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
        let successor = (cluster.places[place].owner + random.usize(1..BROKERS * 2)) % BROKERS;
        Aim { place, ledger, broker, bookie, node, successor }
    }
}
