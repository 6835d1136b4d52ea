//! The cluster puts the copies of closed ledgers right by itself.

mod auditing;
mod draining;
mod pulling;

use std::time::Duration;

use daybook_bookie::Config;
use daybook_ledger::audit::{self, Report};
use daybook_ledger::record::{Copy, Ledger, Record};
use daybook_metadata::{Outcome, Revision, Store, Txn, Value};

use crate::rig::{World, append, config, pass, until, values};

const LOST_MILLISECONDS: u64 = 20_000;

/// A bookie for each word, which is its zone, or `-` for none. The first is the auditor.
async fn cluster(zones: &str) -> World {
    let mut world = World::new(1, 0).await;
    for zone in zones.split(' ') {
        join(&mut world, zone).await;
    }
    world
}

async fn join(world: &mut World, zone: &str) {
    let bookie = world.add_machine(Config {
        zone: (zone != "-").then(|| zone.into()),
        file_bytes: 256 << 10,
        lost_delay: Duration::from_millis(LOST_MILLISECONDS),
        ..Config::new(&format!("bookie-{}", world.bookies.len()), "/data".as_ref())
    });
    world.start(bookie).await;
    pass(100).await;
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("value-{number:03}.")).collect()
}

/// Adds a closed ledger for each run of values, and returns the last.
async fn write<'a>(world: &mut World, copies: usize, runs: impl IntoIterator<Item = &'a [String]>) -> Ledger {
    let broker = world.broker("writer").await;
    for run in runs {
        let partition = world.give_to(&broker, config(copies, copies.min(2))).await;
        for value in run {
            append(&partition, value).await.unwrap();
        }
        pass(50).await;
        partition.close().await;
    }
    world.last_ledger().await
}

async fn read(world: &mut World, copies: usize) -> Vec<String> {
    values(&world.successor("reader", config(copies, copies.min(2))).await).await
}

async fn change(world: &World, ledger: &Ledger, change: impl FnOnce(&mut Record)) {
    let mut latest = Ledger::decode(&world.store.get(&ledger.key).await.unwrap().unwrap()).unwrap();
    change(&mut latest.record);
    assert_ne!(world.store.transact(&latest.write(Txn::new())).await.unwrap(), Outcome::Refused);
}

/// A letter for each machine: its copy is `C`omplete, `I`ncomplete or to be `D`ropped, or it has none. A `?` follows
/// for each other id.
fn holders(world: &World, ledger: &Ledger) -> String {
    let mut listed = ledger.record.holders.clone();
    let letter = |copy| match copy {
        Some(Copy::Complete) => 'C',
        Some(Copy::Incomplete) => 'I',
        Some(Copy::Drop) => 'D',
        None => '.',
    };
    let letters: String = world.bookies.iter().map(|machine| letter(listed.remove(&machine.id))).collect();
    letters + &"?".repeat(listed.len())
}

async fn all_holders(world: &World) -> Vec<String> {
    world.records().await.iter().map(|ledger| holders(world, ledger)).collect()
}

async fn until_all_are(world: &World, expected: &str) {
    until(expected, async || all_holders(world).await.iter().all(|found| found == expected)).await;
}

async fn report(world: &World) -> Option<Report> {
    world.store.get(audit::KEY).await.unwrap().map(|item| Report::decode(&item).unwrap().value)
}

async fn until_reported(world: &World, what: &str, holds: impl Fn(&Report) -> bool) -> Report {
    until(what, async || report(world).await.as_ref().is_some_and(&holds)).await;
    report(world).await.unwrap()
}

async fn revision(world: &World) -> Revision {
    daybook_metadata::list(&*world.store, audit::KEY, None).await.unwrap().revision
}
