//! Producers and readers against several would-be owners of several partitions, while chance breaks things.
//!
//! A seed picks a [`shape`] for the [`cluster`], and the [`chaos`] that strikes it, often from an [`ambush`]. The
//! [`watch`] turns all that the nodes say and store into events, which the [`checks`] hold against the [`truth`] so
//! far. Then comes [`healing`], which demands progress, full copies and no leftovers. [`seeds`] says how to run more.

mod actions;
mod ambush;
mod census;
mod chaos;
mod checks;
mod clients;
mod cluster;
mod healing;
mod nodes;
pub(crate) mod seeds;
mod shape;
mod truth;
mod watch;

use self::chaos::Chaos;
use self::cluster::Cluster;
use self::seeds::Tally;
use crate::rig::{World, simulate};

const STRIKES: usize = 30;

async fn run(world: World) -> Tally {
    let mut chaos = Chaos::new(Cluster::start(world).await);
    for _ in 0..STRIKES {
        chaos.strike().await;
    }
    healing::demand(chaos.finish()).await
}

#[test]
fn nothing_acknowledged_is_lost_and_the_cluster_heals() {
    seeds::run_all(async |seed| run(World::new(seed, 0).await).await);
}

#[test]
fn one_seed_gives_one_trace() {
    let trace_of = async |seed| {
        let world = World::new(seed, 0).await;
        let trace = world.trace.clone();
        trace.record();
        run(world).await;
        trace.lines()
    };
    for seed in seeds::given().unwrap_or(0..2) {
        let (first, second) = (simulate(trace_of(seed)), simulate(trace_of(seed)));
        assert_eq!(first.iter().zip(&second).find(|(first, second)| first != second), None, "seed {seed}");
        assert_eq!(first.len(), second.len(), "seed {seed}");
        assert!(first.len() > 1000, "seed {seed} did next to nothing");
    }
}
