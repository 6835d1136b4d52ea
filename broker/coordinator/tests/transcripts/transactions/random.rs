//! Producers that fence each other and repeat old requests, on a log that stalls and a coordinator that moves.

use std::collections::{BTreeMap, BTreeSet};

use daybook_coordinator::Producer;

use super::script::{Script, producer, show_producer};

const SEEDS: u64 = 100;
const STEPS: usize = 150;

/// Draws actions. Each request has a name of its own, and comes from one of the latest producers that were given out.
struct Crowd {
    rng: fastrand::Rng,
    producers: Vec<Producer>,
}

impl Crowd {
    /// Half the runs begin just short of the last epoch.
    fn new(seed: u64) -> (Self, String) {
        println!("seed {seed}");
        let epoch = if seed.is_multiple_of(2) { 0 } else { 32763 };
        let crowd = Self { rng: fastrand::Rng::with_seed(seed), producers: vec![Producer::new(1, epoch)] };
        (crowd, format!("a starts, the epoch leaps to {epoch}"))
    }

    fn action(&mut self, name: &str) -> String {
        let age = self.rng.choice([0, 0, 0, 0, 1, 2]).unwrap();
        let sender = show_producer(self.producers[self.producers.len().saturating_sub(age + 1)]);
        match self.rng.u8(0..20) {
            0 => format!("{name} starts"),
            1 => format!("{name} bumps as={sender}"),
            2..8 => format!("{name} adds as={sender} t:{}", self.rng.u8(0..3)),
            8 => format!("{name} verifies as={sender} t:0 t:1"),
            9..12 => format!("{name} commits as={sender}"),
            12 | 13 => format!("{name} aborts as={sender}"),
            14..19 => "the markers land".into(),
            _ => format!("{}s pass", self.rng.choice([1, 30, 30, 60, 1000]).unwrap()),
        }
    }

    fn hear(&mut self, effects: &[String]) {
        for effect in effects {
            if let [_, given] = effect.split(' ').collect::<Vec<_>>()[..]
                && given.contains('/')
                && !self.producers.contains(&producer(given))
            {
                self.producers.push(producer(given));
            }
        }
    }
}

#[test]
fn a_coordinator_loaded_at_any_point_behaves_as_one_that_never_moved() {
    for seed in 0..SEEDS {
        let (mut crowd, history) = Crowd::new(seed);
        let (mut settled, mut restless) = (Script::given(&history), Script::given(&history));
        for _ in 0..STEPS {
            // Compaction may leave only the latest record.
            if crowd.rng.bool() {
                restless.log.drain(..restless.log.len() - 1);
                restless.act("the coordinator moves");
            }
            let name = crowd.rng.choice(["old", "new"]).unwrap();
            let action = crowd.action(name);
            let effects = settled.act(&action);
            assert_eq!(restless.act(&action), effects, "after `{action}`");
            assert_eq!(restless.log.last(), settled.log.last(), "after `{action}`");
            crowd.hear(&effects);
        }
    }
}

/// What the world has seen. In the second version, the producer that a transaction began under names it.
#[derive(Default)]
struct Witness {
    requests: BTreeMap<String, String>,
    outcomes: BTreeMap<String, bool>,
    added: BTreeSet<(String, String)>,
    marked: BTreeSet<(String, String)>,
    started: BTreeSet<String>,
}

impl Witness {
    fn see(&mut self, effect: &str) {
        match effect.split([' ', '[', ']']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            ["markers:", outcome, bumped, ref partitions @ ..] => {
                let bumped = producer(bumped);
                let transaction = format!("as={}", show_producer(Producer { epoch: bumped.epoch - 1, ..bumped }));
                let asked = self.requests.values().any(|it| it.ends_with(&format!("commits {transaction}")));
                assert!(outcome == "Abort" || asked, "nobody asked for `{effect}`");
                self.marked.extend(partitions.iter().map(|&partition| (transaction.clone(), partition.into())));
                self.decide(&transaction, outcome == "Commit");
            }
            [name, answer] if answer == "ok" || answer.contains('/') => {
                let request = self.requests[name.trim_end_matches(':')].clone();
                match request.split(' ').collect::<Vec<_>>()[1..] {
                    ["starts"] => assert!(self.started.insert(answer.into()), "two producers are {answer}"),
                    ["adds", transaction, partition] => _ = self.added.insert((transaction.into(), partition.into())),
                    [verb @ ("commits" | "aborts"), transaction] => self.decide(transaction, verb == "commits"),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn decide(&mut self, transaction: &str, committed: bool) {
        let before = self.outcomes.insert(transaction.into(), committed);
        assert_ne!(before, Some(!committed), "the transaction {transaction} has ended both ways");
    }
}

#[test]
fn a_transaction_ends_one_way_and_every_partition_that_was_added_hears_of_it() {
    let mut commits = 0;
    for seed in 0..SEEDS {
        let (mut crowd, history) = Crowd::new(seed);
        let (mut script, mut witness) = (Script::given(&history), Witness::default());
        for step in 0..STEPS {
            let name = format!("r{step}");
            let action = match crowd.rng.u8(0..16) {
                0 => "the log stalls".into(),
                1 | 2 => "the log catches up".into(),
                3 => "the coordinator moves".into(),
                _ => crowd.action(&name),
            };
            let effects = script.act(&action);
            witness.requests.insert(name, action);
            effects.iter().for_each(|effect| witness.see(effect));
            crowd.hear(&effects);
        }
        for action in ["the log catches up", "60s pass", "the markers land", "1000s pass", "the coordinator moves"] {
            script.act(action).iter().for_each(|effect| witness.see(effect));
        }
        assert_eq!(script.act("describe"), ["forgotten, 0 open"]);
        assert_eq!(witness.added.difference(&witness.marked).next(), None);
        commits += witness.outcomes.values().filter(|committed| **committed).count() as u64;
    }
    assert!(commits > SEEDS, "only {commits} transactions were committed");
}
