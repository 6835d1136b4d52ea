//! Every record, and what their plans add up to. A change of one record costs a few look-ups, however many there are.

use std::collections::{BTreeMap, BTreeSet};

use daybook_ledger::BookieId;
use daybook_ledger::audit::{MAX_EXAMPLES, Reach, Report, Standing, Tally};
use daybook_ledger::record::{self, Copy, Ledger};
use daybook_ledger::registry::Service;

use super::plan::{Plan, Problem, Step, plan};
use super::roster::Roster;

/// A bookie is handed no more copies while it is making this many, so that what is more urgent can still go first and
/// little is to be undone if a lost bookie comes back.
pub(super) const MAX_PULLING: u64 = 32;
/// How far down the queue to look for steps whose targets are not busy.
const MAX_CONSIDERED: usize = 256;
pub(super) const MAX_STEPS: usize = 32;
/// Records that are planned before other tasks get their turn.
const SLICE: usize = 256;

#[derive(Default)]
pub(super) struct Census {
    roster: Roster,
    ledgers: BTreeMap<String, Ledger>,
    sums: Sums,
}

#[derive(Default)]
struct Sums {
    /// The keys of the records that have a step, the most urgent first.
    queue: BTreeSet<(Option<usize>, String)>,
    problems: BTreeMap<Problem, Logs>,
    loads: BTreeMap<BookieId, Load>,
    bytes_to_copy: u64,
}

#[derive(Default)]
struct Logs {
    ledgers: u64,
    by_log: BTreeMap<String, u64>,
}

/// Counts of the records that name one bookie.
#[derive(Clone, Copy, Default)]
struct Load {
    records: u64,
    pulling: u64,
    /// Those that are open, or short of copies.
    dependent: u64,
}

impl Census {
    pub(super) fn roster(&self) -> &Roster {
        &self.roster
    }

    pub(super) fn clear(&mut self) {
        (self.ledgers, self.sums) = Default::default();
    }

    /// Passes over a version that is already known, as the auditor's own writes are when the watch brings them.
    pub(super) fn put(&mut self, ledger: Ledger) {
        if self.ledgers.get(&ledger.key).is_some_and(|known| known.revision >= ledger.revision) {
            return;
        }
        self.remove(&ledger.key);
        self.sums.count(&ledger, &self.roster, 1);
        self.ledgers.insert(ledger.key.clone(), ledger);
    }

    pub(super) fn remove(&mut self, key: &str) {
        if let Some(ledger) = self.ledgers.remove(key) {
            self.sums.count(&ledger, &self.roster, -1);
        }
    }

    /// Leaves a record out of the queue until it changes, or all are planned again.
    pub(super) fn set_aside(&mut self, key: &str) {
        if let Some(ledger) = self.ledgers.get(key) {
            self.sums.queue.remove(&(urgency(&plan(ledger, &self.roster)), key.into()));
        }
    }

    pub(super) async fn plan_all(&mut self, roster: Roster) {
        (self.roster, self.sums) = (roster, Sums::default());
        for (index, ledger) in self.ledgers.values().enumerate() {
            self.sums.count(ledger, &self.roster, 1);
            if index % SLICE == SLICE - 1 {
                tokio::task::yield_now().await;
            }
        }
    }

    /// The most urgent steps, each with its record as the step leaves it. `choose` picks one of some targets.
    pub(super) fn next_steps(&self, mut choose: impl FnMut(&[BookieId]) -> Option<BookieId>) -> Vec<(Step, Ledger)> {
        let mut handed = BTreeMap::<BookieId, u64>::new();
        let steps = self.sums.queue.iter().take(MAX_CONSIDERED).filter_map(|(_, key)| {
            let mut ledger = self.ledgers[key].clone();
            let mut step = plan(&ledger, &self.roster).step.expect("only records with a step are queued");
            let holders = &mut ledger.record.holders;
            match &mut step {
                Step::Strike(retired) => holders.retain(|id, _| !retired.contains(id)),
                Step::Drop(surplus) => holders.extend(surplus.iter().map(|&id| (id, Copy::Drop))),
                Step::Abandon => {
                    ledger.record.delete();
                    return Some((step, ledger));
                }
                Step::Add(targets) => {
                    targets.retain(|id| self.load(*id).pulling + handed.get(id).unwrap_or(&0) < MAX_PULLING);
                    let target = (!targets.is_empty()).then(|| choose(targets))??;
                    *handed.entry(target).or_default() += 1;
                    *targets = vec![target];
                    holders.insert(target, Copy::Incomplete);
                    ledger.record.stalled.remove(&target);
                }
            }
            ledger.record.stalled.retain(|id| holders.get(id) == Some(&Copy::Incomplete));
            Some((step, ledger))
        });
        steps.take(MAX_STEPS).collect()
    }

    /// Superseded ids on which nothing depends.
    pub(super) fn to_retire(&self) -> impl Iterator<Item = BookieId> {
        let superseded = self.roster.members().filter(|(_, member)| member.reach == Reach::Superseded);
        superseded.map(|(id, _)| id).filter(|&id| self.load(id).dependent == 0)
    }

    pub(super) fn report(&self, auditor: BookieId) -> Report {
        let serving = self.roster.members().filter(|(_, member)| member.service != Service::Retired).map(|(id, _)| id);
        let standing = |id| {
            let (member, records) = (self.roster.get(id), self.load(id).records);
            (id, Standing { service: member.service, reach: member.reach, records, obstacles: BTreeMap::new() })
        };
        let mut report = Report {
            auditor,
            under_replicated: Tally::default(),
            badly_zoned: Tally::default(),
            unreadable: Tally::default(),
            bytes_to_copy: self.sums.bytes_to_copy,
            bookies: serving.chain(self.sums.loads.keys().copied()).map(standing).collect(),
        };
        for (problem, Logs { ledgers, by_log }) in &self.sums.problems {
            let tally = match *problem {
                Problem::UnderReplicated => &mut report.under_replicated,
                Problem::BadlyZoned => &mut report.badly_zoned,
                Problem::Unreadable => &mut report.unreadable,
                Problem::Blocks(id, obstacle) => {
                    report.bookies.get_mut(&id).expect("a record names it").obstacles.entry(obstacle).or_default()
                }
            };
            let examples = by_log.keys().take(MAX_EXAMPLES).cloned().collect();
            *tally = Tally { ledgers: *ledgers, logs: by_log.len() as u64, examples };
        }
        report
    }

    fn load(&self, id: BookieId) -> Load {
        self.sums.loads.get(&id).copied().unwrap_or_default()
    }
}

impl Sums {
    /// Adds a record's plan, or with a `sign` of -1 takes it away. Under one roster a record always gets the same plan.
    fn count(&mut self, ledger: &Ledger, roster: &Roster, sign: i64) {
        let plan = plan(ledger, roster);
        let add = |sum: &mut u64, amount: u64| *sum = sum.wrapping_add_signed(sign.wrapping_mul(amount as i64));
        if plan.step.is_some() {
            let place = (urgency(&plan), ledger.key.clone());
            if sign > 0 {
                self.queue.insert(place)
            } else {
                self.queue.remove(&place)
            };
        }
        add(&mut self.bytes_to_copy, plan.bytes_to_copy);
        for (id, &copy) in &ledger.record.holders {
            let load = self.loads.entry(*id).or_default();
            add(&mut load.records, 1);
            add(&mut load.pulling, plan.pulling.contains(id).into());
            add(&mut load.dependent, (!plan.is_safe && copy != Copy::Drop).into());
            if load.records == 0 {
                self.loads.remove(id);
            }
        }
        let place = record::place(&ledger.key);
        let log = place.as_ref().map_or(ledger.key.as_str(), |(log, _)| log.as_str());
        for problem in plan.problems {
            let logs = self.problems.entry(problem).or_default();
            let of_log = logs.by_log.entry(log.into()).or_default();
            add(&mut logs.ledgers, 1);
            add(of_log, 1);
            if *of_log == 0 {
                logs.by_log.remove(log);
            }
            if logs.ledgers == 0 {
                self.problems.remove(&problem);
            }
        }
    }
}

/// Steps that copy nothing come first, and then the ledgers with the fewest copies.
fn urgency(plan: &Plan) -> Option<usize> {
    matches!(plan.step, Some(Step::Add(_))).then_some(plan.reachable)
}
