//! The crate through its public API, under an allocator that tells what each test has asked for.

mod allocations;
mod batches;
mod compression;
mod fetch_responses;
mod filtering;
mod hostile_messages;
mod markers;
mod samples;

/// Seeded, so that a failure repeats. `PROPTEST_RNG_SEED` tries other cases.
fn cases(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};

    let default = Config::default();
    let rng_seed = if default.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { default.rng_seed };
    println!("seed: {rng_seed:?}");
    Config { cases, rng_seed, failure_persistence: None, ..default }
}
