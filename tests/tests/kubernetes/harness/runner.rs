//! Runs scenarios in a fixed order on shared installs, which Rust's own test harness cannot do, and chores on theirs.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;
use std::{env, thread};

use super::namespace::{Namespace, discard};
use super::site::Site;

pub(crate) struct Scenario<T> {
    pub(crate) name: &'static str,
    pub(crate) run: fn(&T),
}

/// A list of scenarios, named after their functions.
macro_rules! scenarios {
    ($($function:path),+ $(,)?) => {
        &[$($crate::harness::runner::Scenario { name: stringify!($function), run: $function }),+]
    };
}
pub(crate) use scenarios;

/// Scenarios that share one subject. The first to run sets it up, and after a failure it is trusted no more.
pub(crate) struct Lane<'a, T> {
    runner: &'a Runner,
    name: &'static str,
    /// What a failure shows.
    namespaces: &'static [Namespace],
    subject: LazyLock<T>,
    failed: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Runner {
    only: Vec<String>,
    skip: Vec<String>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: Vec<String>,
    abandoned: usize,
    filtered: usize,
}

impl Runner {
    /// `TEST_SCENARIOS` may hold filters, as `[FILTER | --skip FILTER]...`.
    pub(crate) fn from_environment() -> Self {
        let mut runner = Self::default();
        let filters = env::var("TEST_SCENARIOS").unwrap_or_default();
        let mut words = filters.split_whitespace().map(str::to_owned);
        while let Some(word) = words.next() {
            match word.as_str() {
                "--skip" => runner.skip.push(words.next().expect("--skip needs a filter")),
                _ => runner.only.push(word),
            }
        }
        runner
    }

    pub(crate) fn lane<T>(
        &self,
        name: &'static str,
        namespaces: &'static [Namespace],
        set_up: fn() -> T,
    ) -> Lane<'_, T> {
        Lane { runner: self, name, namespaces, subject: LazyLock::new(set_up), failed: AtomicBool::new(false) }
    }

    /// Runs the chores of one subject in turn. The namespaces of one that fails are left to be looked at.
    pub(crate) fn chores(&self, subject: &str, chores: &[Scenario<Site>]) {
        for chore in chores {
            let name = format!("chores::{subject}::{}", chore.name);
            if !self.wants(&name) {
                self.tally.lock().unwrap().filtered += 1;
                continue;
            }
            let site = Site::of(&format!("{subject}::{}", chore.name));
            println!("scenario {name} ... in namespace {}", site.home.0);
            let passed = thread::scope(|scope| {
                let thread = thread::Builder::new().name(name.clone());
                thread.spawn_scoped(scope, || self.passes(name, || (chore.run)(&site))).unwrap().join().unwrap()
            });
            if passed {
                discard(&site.namespaces());
            } else {
                describe(&site.namespaces());
            }
        }
    }

    fn passes(&self, name: String, scenario: impl FnOnce()) -> bool {
        let start = Instant::now();
        let passed = panic::catch_unwind(AssertUnwindSafe(scenario)).is_ok();
        println!("scenario {name} ... {} ({} s)", if passed { "ok" } else { "FAILED" }, start.elapsed().as_secs());
        let mut tally = self.tally.lock().unwrap();
        if passed {
            tally.passed += 1;
        } else {
            tally.failed.push(name);
        }
        passed
    }

    fn wants(&self, name: &str) -> bool {
        let matches = |filters: &[String]| filters.iter().any(|filter| name.contains(filter));
        (self.only.is_empty() || matches(&self.only)) && !matches(&self.skip)
    }

    /// Fails if any scenario failed, or if none ran.
    pub(crate) fn finish(&self) {
        let Tally { passed, failed, abandoned, filtered } = &*self.tally.lock().unwrap();
        println!("scenarios: {passed} passed; {} failed; {abandoned} not run; {filtered} filtered out", failed.len());
        assert!(failed.is_empty(), "failed: {failed:#?}");
        assert!(*passed > 0, "the filters match no scenario");
    }
}

impl<T: Send + Sync> Lane<'_, T> {
    pub(crate) fn in_turn(&self, scenarios: &[Scenario<T>]) {
        scenarios.chunks(1).for_each(|one| self.side_by_side(one));
    }

    pub(crate) fn side_by_side(&self, scenarios: &[Scenario<T>]) {
        let abandoned = self.failed.load(Ordering::Relaxed);
        thread::scope(|scope| {
            for scenario in scenarios {
                let name = format!("{}::{}", self.name, scenario.name);
                if !self.runner.wants(&name) {
                    self.runner.tally.lock().unwrap().filtered += 1;
                } else if abandoned {
                    println!("scenario {name} ... not run, after a failure");
                    self.runner.tally.lock().unwrap().abandoned += 1;
                } else {
                    let thread = thread::Builder::new().name(name.clone());
                    thread.spawn_scoped(scope, move || self.run(name, scenario.run)).unwrap();
                }
            }
        });
    }

    fn run(&self, name: String, scenario: fn(&T)) {
        let passed = self.runner.passes(name, || scenario(&self.subject));
        if !passed && !self.failed.swap(true, Ordering::Relaxed) {
            describe(self.namespaces);
        }
    }
}

fn describe(namespaces: &[Namespace]) {
    println!("{}", namespaces.iter().map(|namespace| namespace.describe()).collect::<String>());
}
