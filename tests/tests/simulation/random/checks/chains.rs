//! A log's ledgers follow each other with no gap, epochs never go back, and what a record has settled stays settled.

use daybook_ledger::record::{Record, State};
use daybook_ledger::{EntryId, LedgerId, LogId, Position};

use crate::random::truth::{Event, Story, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::Chained { log, epoch: Some(epoch) } => {
            let Some(before) = truth.logs.get(log) else { return };
            assert!(before.epoch.is_some(), "{log} is back from its deletion");
            assert!(before.epoch <= Some(epoch), "the epoch of {log} goes back to {epoch}");
        }
        Event::Recorded { ledger, record, .. } if truth.ledgers.contains_key(&ledger) => {
            rewritten(truth, ledger, record)
        }
        Event::Recorded { log, ledger, record, .. } if record.output.is_none() => opened(truth, log, ledger, record),
        Event::Transacted { log, .. } if truth.logs[log].epoch.is_some() => whole(truth, log),
        _ => {}
    }
}

fn opened(truth: &Truth, log: &LogId, ledger: LedgerId, record: &Record) {
    let chain = &truth.logs[log];
    assert_eq!(Some(record.epoch), chain.epoch, "ledger {ledger} is opened by one who does not own {log}");
    let end = chain.ledgers.last().map_or(Some(Position(0)), |last| Some(truth.ledgers[last].end?.end));
    assert_eq!(Some(record.first), end, "ledger {ledger} does not start where {log} ended");
}

fn rewritten(truth: &Truth, ledger: LedgerId, record: &Record) {
    let before = &truth.story(ledger).record;
    let fixed = |record: &Record| (record.epoch, record.first, record.ensemble.clone(), record.quorum);
    assert_eq!(fixed(record), fixed(before), "ledger {ledger} is no longer what it was opened as");
    match (before.state, record.state) {
        (State::Open, _) | (State::Closed(_), State::Deleted) => {}
        (was, is) => assert_eq!(was, is, "the state of ledger {ledger} was settled"),
    }
}

/// Trims take from the front and swaps leave no seam, and neither touches the ledger of the latest committed note.
fn whole(truth: &Truth, log: &LogId) {
    let linked = truth.linked(log);
    for ((one, before), (next, after)) in linked.iter().zip(linked.iter().skip(1)) {
        assert_eq!(
            before.end.map(|it| it.end),
            Some(after.record.first),
            "in {log}, ledger {next} does not follow {one}"
        );
    }
    let has_a_note = |story: &&Story| story.end.map_or(story.on_a_quorum(), |end| end.entries) > EntryId::FIRST;
    let latest = truth.logs[log].ledgers.iter().map(|&id| truth.story(id)).rfind(has_a_note);
    assert!(latest.is_none_or(|story| story.record.state != State::Deleted), "{log} has lost its latest note");
}
