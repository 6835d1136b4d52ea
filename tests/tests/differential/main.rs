//! The differential test: the same seeded requests go to Daybook and to Apache Kafka, and the answers are compared.
//!
//! - A run is a series of episodes. A seed and a number fix an episode's requests, so it can be replayed alone.
//! - A difference fails the run unless `intended` lists it. The run goes on, and reports each kind once.
//! - Whatever a broker does in its own time is waited for, so no answer depends on the speed of the machine.

mod brokers;
mod compare;
mod dice;
mod episode;
mod episodes;
mod ids;
mod intended;
mod link;
mod page;
mod protocol;
mod rights;
mod tally;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, RwLock};
use std::time::Instant;
use std::{env, thread};

use brokers::{Brokers, USERS};
use episode::Episode;
use tally::Tally;

/// The slice that `tests/run` takes. It is enough for every version to succeed, and for every API to be denied.
const REQUESTS: u64 = 12_000;
const SEED: u64 = 1;

#[test]
#[ignore = "needs Kafka"]
fn daybook_answers_as_kafka_does() {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seed = number("DIFFERENTIAL_SEED").unwrap_or(SEED);
    let brokers = Brokers::start();
    let started = Instant::now();
    let replayed = number("DIFFERENTIAL_EPISODE");
    let tally = match replayed {
        Some(episode) => play(&brokers, seed, episode, USERS[0], true),
        None => run(&brokers, seed, number("DIFFERENTIAL_REQUESTS").unwrap_or(REQUESTS)),
    };
    println!("Seed {seed} took {:.0?}", started.elapsed());
    let uncovered = if replayed.is_some() { Vec::new() } else { tally.uncovered(&brokers) };
    assert!(tally.report(), "the answers differ. To replay an episode: tests/differential --episode EPISODE {seed}");
    assert!(uncovered.is_empty(), "these never happened: {uncovered:?}");
    assert!(!brokers.daybook_log().contains("panicked"), "a handler panicked");
}

fn run(brokers: &Brokers, seed: u64, requests: u64) -> Tally {
    let (tally, next, company) = (Mutex::new(Tally::default()), AtomicU64::new(0), RwLock::new(()));
    let work = |user| {
        while tally.lock().unwrap().requests < requests {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let alone = episodes::kind(number).alone;
            let _turn = (alone.then(|| company.write().unwrap()), (!alone).then(|| company.read().unwrap()));
            let played = play(brokers, seed, number, user, false);
            tally.lock().unwrap().add(played);
        }
    };
    thread::scope(|scope| USERS.into_iter().for_each(|user| drop(scope.spawn(move || work(user)))));
    tally.into_inner().unwrap()
}

fn play(brokers: &Brokers, seed: u64, number: u64, user: &str, traced: bool) -> Tally {
    let kind = episodes::kind(number);
    let episode = Episode::new(brokers, seed, number, kind.name, user, traced);
    // What divided the brokers is in the tally.
    let _ = if kind.restricted { episode.restricted(kind.play) } else { (kind.play)(&episode) };
    episode.finish()
}
