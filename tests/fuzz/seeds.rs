//! Keeps the fuzz targets in step with the formats, with no fuzzer: a seed that is refused would lead it nowhere.

mod targets;

const MUTANTS: usize = 200;

#[test]
fn every_target_accepts_its_seeds_and_survives_their_mutants() {
    for target in targets::TARGETS {
        let seeds = (target.seeds)();
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.run)(seed), "{} refuses its seed {number}: {}", target.name, seed.escape_ascii());
        }
        let mut random = fastrand::Rng::with_seed(1);
        let refused = (0..MUTANTS).filter(|_| {
            let mut mutant = seeds[random.usize(..seeds.len())].clone();
            let at = random.usize(..mutant.len());
            if random.u8(..4) == 0 {
                mutant.truncate(at)
            } else {
                mutant[at] = random.u8(..)
            }
            !(target.run)(&mutant)
        });
        let refused = refused.count();
        assert!((1..MUTANTS).contains(&refused), "{} refuses {refused} of {MUTANTS} mutants", target.name);
    }
}
