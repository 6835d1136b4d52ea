//! Chance: which faults strike, when, and where.
//!
//! A seed leaves out about half of the kinds. A run with every kind of trouble at once gets too little done to go wrong.

mod aim;
mod faults;
mod harm;
mod plots;
mod wounds;

use fastrand::Rng;
use tokio::sync::oneshot;

use self::aim::Aim;
use self::faults::{Fault, WEIGHTS};
use self::wounds::Wounds;
use super::ambush::{Ambush, Moment, Scene};
use super::cluster::Cluster;
use super::shape::pick;
use crate::rig::{pass, within};

const AMBUSH_MS: u64 = 700;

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

    /// Waits a while, or for a moment that matters, and then strikes.
    pub(super) async fn strike(&mut self) {
        let calm = if self.random.u8(..20) == 0 { 4_000 } else { 400 };
        self.wait(0..calm).await;
        let scene = match self.random.u8(..12) {
            0 => return self.plot().await,
            1..=3 => None,
            _ => self.provoke().await,
        };
        self.burst(scene.as_ref()).await;
    }

    /// Up to three faults in quick succession.
    async fn burst(&mut self, scene: Option<&Scene>) {
        for _ in 0..pick(&mut self.random, [1, 1, 2, 3]) {
            let (fault, aim) = (self.faults[self.random.usize(..self.faults.len())], self.aim(scene));
            self.inflict(fault, aim).await;
            if self.random.bool() {
                self.wait(0..6).await;
            }
        }
    }

    /// Picks a moment, and brings it about if it does not come by itself.
    async fn provoke(&mut self) -> Option<Scene> {
        let moment = pick(&mut self.random, Moment::ALL);
        let cause = match moment {
            Moment::Fencing | Moment::Fenced | Moment::Filling | Moment::Recovering => Some(Fault::Takeover),
            Moment::Repairing | Moment::Dropping => Some(pick(&mut self.random, [Fault::OtherCopies, Fault::Drain])),
            _ => None,
        };
        let aim = self.aim(None);
        self.ambush(moment, cause.map(|cause| (cause, aim))).await
    }

    async fn ambush(&mut self, moment: Moment, cause: Option<(Fault, Aim)>) -> Option<Scene> {
        let (sprung, mut scene) = oneshot::channel();
        self.cluster.watch.lock().ambush = Some(Ambush { moment, sprung });
        if let Some((fault, aim)) = cause {
            self.inflict(fault, aim).await;
        }
        let scene = self.cluster.run_until(within(AMBUSH_MS, &mut scene)).await?.ok()?;
        self.tell(format!("ambushes: {moment:?}"));
        Some(scene)
    }

    async fn wait(&mut self, milliseconds: std::ops::Range<u64>) {
        self.cluster.run_until(pass(self.random.u64(milliseconds))).await;
    }

    fn tell(&self, what: String) {
        self.cluster.world.trace.note(&what);
        self.cluster.watch.lock().tally.count(what);
    }
}
