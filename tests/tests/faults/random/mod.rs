//! The fault run: real servers, etcd and clients under random faults, and a checker of what the clients saw.
//!
//! The seed fixes the faults and the records, but not the scheduling of the processes, so a failure keeps its evidence.
//! No step depends on the machine's speed: what the cluster owes is waited for.

mod checker;
mod history;
mod plan;
mod run;
mod site;

use std::env;
use std::time::{Duration, Instant};

use self::plan::Plan;
use self::run::Run;
use self::site::{RECORDS_PER_SECOND, Role};

/// A run that acknowledges less than one in this many of the records on offer has shown too little.
const SLIGHT: usize = 10;

#[test]
#[ignore = "needs etcd, confluent-kafka and Java"]
fn nothing_is_lost_doubled_or_reordered_and_the_cluster_heals() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let (seed, seconds) = (number("FAULTS_SEED", 1), number("FAULTS_SECONDS", 30));
    println!("seed {seed}, for {seconds} s");

    let (mut plan, mut run) = (Plan::new(seed), Run::start(seed));
    let end = Instant::now() + Duration::from_secs(seconds);
    while Instant::now() < end {
        run.play(&plan.next_round());
    }
    let under_faults: usize = run.checker().counts.acknowledged.values().sum();
    let ledgers = run.finish(&mut fastrand::Rng::with_seed(seed));

    let counts = run.checker().counts.clone();
    let [acknowledged, read] = [counts.acknowledged, counts.read].map(|counts| counts.values().sum::<usize>());
    println!("seed {seed}: {:?}", run.faults);
    println!("{acknowledged} records acknowledged, {under_faults} of them before the last fault ended");
    println!("{read} read by the group, and {} stored in {ledgers} ledgers", counts.stored);
    println!("{} commits acknowledged, and {} fetches of offsets checked", counts.commits, counts.fetches);
    println!("{:?} transactions acknowledged in the two stages", counts.transactions);
    println!("compaction left {} of the {} values and tombstones that were committed", counts.latest, counts.stored);
    let offered = seconds as usize * RECORDS_PER_SECOND * Role::Producer.nodes().len();
    assert!(under_faults >= offered / SLIGHT, "progress was slight: {offered} records were on offer");
}
