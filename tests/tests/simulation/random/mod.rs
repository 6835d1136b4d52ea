//! Producers and readers against several would-be owners of one partition, while chance breaks things. Then all is
//! healed, and the log must take writes, hold exactly what clients were told, and leave nothing behind when deleted.
//!
//! `SIMULATION_SEEDS=FROM..TO` runs other seeds, and `SIMULATION_TRACE=1` prints every event.

mod clients;
mod faults;
mod history;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use daybook_ledger::chain;
use tokio::task::JoinSet;

use self::faults::Chaos;
use self::history::History;
use crate::rig::{World, pass, simulate, until, values};

const FAULTY_STEPS: usize = 60;
const PRODUCERS: i64 = 3;

/// Returns the trace.
async fn run(seed: u64) -> Vec<String> {
    let mut world = World::new(seed, 0).await;
    world.trace.record();
    for _ in 0..world.random.usize(3..=5) {
        world.add_bookie(None).await;
    }
    let history = Arc::new(Mutex::new(History::new(world.trace.clone())));
    let mut chaos = Chaos::new(world).await;
    let mut clients = JoinSet::new();
    for producer in 0..PRODUCERS {
        clients.spawn(clients::produce(producer, chaos.owners(), history.clone(), chaos.world.random.fork()));
    }
    clients.spawn(clients::read(chaos.owners(), history.clone(), chaos.world.random.fork()));
    let check_clients = |clients: &mut JoinSet<()>| clients.try_join_next().into_iter().for_each(Result::unwrap);

    for _ in 0..FAULTY_STEPS {
        chaos.strike().await;
        pass(chaos.world.random.u64(..600)).await;
        check_clients(&mut clients);
    }
    chaos.heal().await;
    let before: Vec<_> = (0..PRODUCERS).map(|producer| history.lock().unwrap().acknowledged(producer)).collect();
    until("every producer gets on", async || {
        check_clients(&mut clients);
        (0..).zip(&before).all(|(producer, before)| history.lock().unwrap().acknowledged(producer) > before + 10)
    })
    .await;
    clients.shutdown().await;

    let config = chaos.config;
    let mut world = chaos.finish();
    let partition = world.successor("last", config).await;
    let stored = values(&partition).await;
    history.lock().unwrap().check_final(partition.offsets().start, &stored);
    assert!(world.ledgers().await.is_sorted_by_key(|ledger| (ledger.record.epoch, ledger.record.first)));

    let _ = chain::destroy(&*world.store, &world.log, &[]).await.unwrap();
    until("every holder that still exists has dropped its copies", async || {
        let listed = world.records().await.into_iter().flat_map(|ledger| ledger.record.holders.into_keys());
        !listed.into_iter().any(|holder| world.bookies.iter().any(|bookie| bookie.id == holder))
    })
    .await;
    world.trace.lines()
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SIMULATION_SEEDS") else { return 0..24 };
    let (from, to) = range.split_once("..").expect("SIMULATION_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn nothing_acknowledged_is_lost_doubled_or_reordered() {
    for seed in seeds() {
        println!("seed {seed}");
        simulate(run(seed));
    }
}

#[test]
fn one_seed_gives_one_trace() {
    for seed in seeds().take(3) {
        let (first, second) = (simulate(run(seed)), simulate(run(seed)));
        assert_eq!(first.iter().zip(&second).find(|(first, second)| first != second), None, "seed {seed}");
        assert_eq!(first.len(), second.len(), "seed {seed}");
        assert!(first.len() > 1000, "seed {seed} did next to nothing");
    }
}
