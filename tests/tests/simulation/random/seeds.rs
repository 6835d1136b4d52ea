//! Which seeds are run, and what is said of them.
//!
//! | variable | meaning |
//! | --- | --- |
//! | `SIMULATION_SEEDS=FROM..TO` | These seeds, in place of the first few. `TO` may be left out. |
//! | `SIMULATION_SECONDS=N` | No seed is begun after this long. |
//! | `SIMULATION_TRACE=1` | Prints every event. |

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::rig::attempt;

const DEFAULT_SEEDS: Range<u64> = 0..12;
const PROGRESS_SEEDS: u64 = 500;

/// How often each thing happened, which shows that a clean run was not an idle one.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub(super) fn count(&mut self, what: impl Into<String>) {
        *self.0.entry(what.into()).or_default() += 1;
    }

    fn add(&mut self, other: Self) {
        for (what, count) in other.0 {
            *self.0.entry(what).or_default() += count;
        }
    }
}

pub(crate) fn given() -> Option<Range<u64>> {
    let parse = |text: &str| {
        let (from, to) = text.split_once("..")?;
        Some(from.parse().ok()?..if to.is_empty() { u64::MAX } else { to.parse().ok()? })
    };
    env::var("SIMULATION_SEEDS").ok().map(|text| parse(&text).expect("SIMULATION_SEEDS is FROM..TO"))
}

/// Goes on past a failure, and fails at the end with all of them.
pub(super) fn run_all(run: impl AsyncFn(u64) -> Tally) {
    let seconds = env::var("SIMULATION_SECONDS").ok().map(|text| text.parse().expect("SIMULATION_SECONDS is a number"));
    let seeds = given().unwrap_or(if seconds.is_some() { 0..u64::MAX } else { DEFAULT_SEEDS });
    let (began, limit) = (Instant::now(), seconds.map_or(Duration::MAX, Duration::from_secs));

    let (mut done, mut tally, mut failures) = (seeds.start..seeds.start, Tally::default(), Vec::new());
    for seed in seeds.take_while(|_| began.elapsed() < limit) {
        if seed % PROGRESS_SEEDS == 0 {
            println!("at seed {seed}, after {} s", began.elapsed().as_secs());
        }
        done.end += 1;
        match attempt(run(seed)) {
            Ok(more) => tally.add(more),
            Err(finding) => {
                println!("seed {seed} failed");
                failures.push(format!("seed {seed}: {finding}"));
            }
        }
    }
    tally.0.iter().for_each(|(what, count)| println!("{count:12} {what}"));
    let count = done.end - done.start;
    println!("{count} seeds ({done:?}) in {} s, and {} failed", began.elapsed().as_secs(), failures.len());
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
