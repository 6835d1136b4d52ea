//! A member never turns away the writer of an open ledger that nobody has set out to fence.

use daybook_ledger::record::State;

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    let (by, ledger) = match *event {
        Event::Rejected { by, ledger } => (by, ledger),
        Event::Answered { by, question, holding } if holding.fenced => (by, question.ledger),
        _ => return,
    };
    let story = truth.story(ledger);
    let rightful = story.record.state == State::Open && !story.contested && story.record.ensemble.contains(&by);
    assert!(!rightful, "bookie {by} refuses the rightful writer of ledger {ledger}");
}
