//! How long clients go unacknowledged when a server fails. The figures are printed, and none is asserted.
//!
//! Every round has a new cluster and a new client, and watches for as long without the fault as with it.

mod load;
mod scenario;

use std::env;
use std::thread::sleep;
use std::time::Duration;

use self::load::Load;
use self::scenario::{SCENARIOS, Scenario};

const WARM_UP: Duration = Duration::from_secs(1);
/// Longer than a broker takes to give up on a silent bookie. A gap that is open by then is watched to its end.
const PERIOD: Duration = Duration::from_secs(5);

#[test]
#[ignore = "needs etcd and confluent-kafka, and is for tests/failover to run"]
fn gaps_are_measured() {
    let setting = |name, default: &str| env::var(name).ok().filter(|set| !set.is_empty()).unwrap_or(default.into());
    let rounds: u32 = setting("FAILOVER_ROUNDS", "5").parse().expect("the rounds are a number");
    assert!(rounds > 0, "there must be at least one round");
    let scenarios: Vec<_> = match setting("FAILOVER_SCENARIOS", "all").as_str() {
        "all" => SCENARIOS.iter().collect(),
        names => names.split_whitespace().map(Scenario::named).collect(),
    };

    println!("\nThe longest time without an acknowledgement, in seconds, over {rounds} rounds:");
    println!("{:<20}{:<12}{:>8}{:>8}{:>20}{:>8}", "fault", "client", "median", "worst", "no fault: median", "worst");
    for client in setting("FAILOVER_CLIENTS", "quick default").split_whitespace() {
        for scenario in &scenarios {
            // Leases and pings have a rhythm, which the rounds should meet at different points.
            let stagger = |round| Duration::from_secs(1) * round / rounds;
            let (calm, upset) = (0..rounds).map(|round| measure(scenario, client, stagger(round))).unzip();
            let [(calm_median, calm_worst), (median, worst)] = [calm, upset].map(median_and_worst);
            println!("{:<20}{client:<12}{median:>8.3}{worst:>8.3}{calm_median:>20.3}{calm_worst:>8.3}", scenario.name);
        }
    }
}

/// The longest gap without the fault, and with it.
fn measure(scenario: &Scenario, client: &str, stagger: Duration) -> (f64, f64) {
    let mut cluster = scenario.cluster();
    let mut load = Load::start(&scenario.load(&cluster, client));
    load.longest_gap();
    sleep(WARM_UP + stagger);
    load.longest_gap();

    sleep(PERIOD);
    let calm = load.longest_gap();
    scenario.strike(&mut cluster);
    sleep(PERIOD);
    let upset = load.longest_gap();

    if env::var_os("FAILOVER_LOGS").is_some() {
        for server in cluster.brokers.iter().chain(&cluster.bookies) {
            eprintln!("---- the server at {}\n{}", server.address(), server.log());
        }
        eprintln!("---- the client, which waited {upset} s\n{}", load.log());
    }
    (calm, upset)
}

fn median_and_worst(mut gaps: Vec<f64>) -> (f64, f64) {
    gaps.sort_by(f64::total_cmp);
    let last = gaps.len() - 1;
    (gaps[last / 2].midpoint(gaps[gaps.len() / 2]), gaps[last])
}
