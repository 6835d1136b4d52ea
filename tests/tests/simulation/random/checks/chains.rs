//! A log's ledgers follow each other with no gap, epochs never go back, and what a record has settled stays settled.

use daybook_ledger::record::{Record, State};
use daybook_ledger::{LedgerId, LogId, Position};

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::Chained { log, epoch: Some(epoch) } => {
            let Some(before) = truth.logs.get(log) else { return };
            assert!(before.epoch.is_some(), "{log} is back from its deletion");
            assert!(before.epoch <= Some(epoch), "the epoch of {log} goes back to {epoch}");
        }
        Event::Recorded { log, ledger, record, .. } if truth.ledgers.contains_key(&ledger) => {
            rewritten(truth, log, ledger, record);
        }
        Event::Recorded { log, ledger, record, .. } => opened(truth, log, ledger, record),
        _ => {}
    }
}

fn opened(truth: &Truth, log: &LogId, ledger: LedgerId, record: &Record) {
    let chain = &truth.logs[log];
    assert_eq!(Some(record.epoch), chain.epoch, "ledger {ledger} is opened by one who does not own {log}");
    let end = chain.ledgers.last().map_or(Some(Position(0)), |last| Some(truth.ledgers[last].end?.end));
    assert_eq!(Some(record.first), end, "ledger {ledger} does not start where {log} ended");
}

fn rewritten(truth: &Truth, log: &LogId, ledger: LedgerId, record: &Record) {
    let (chain, before) = (&truth.logs[log], &truth.story(ledger).record);
    let fixed = |record: &Record| (record.epoch, record.first, record.ensemble.clone(), record.quorum);
    assert_eq!(fixed(record), fixed(before), "ledger {ledger} is no longer what it was opened as");
    match (before.state, record.state) {
        (State::Open, _) => {}
        (State::Closed(_), State::Deleted) if chain.epoch.is_some() => {
            let live = |id: &&LedgerId| truth.ledgers[id].record.state != State::Deleted;
            assert_eq!(chain.ledgers.iter().find(live), Some(&ledger), "{log} is trimmed from its middle");
            assert_ne!(chain.ledgers.iter().rfind(live), Some(&ledger), "{log} is trimmed of its latest note");
        }
        (State::Closed(_), State::Deleted) => {}
        (was, is) => assert_eq!(was, is, "the state of ledger {ledger} was settled"),
    }
}
