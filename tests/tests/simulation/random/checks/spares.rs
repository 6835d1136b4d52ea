//! A log is unavailable while it is recovered, so a spare is sent only the tail. And it has no vote.

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::SentFill { by, to, entries } => {
            let (first, last) = (entries[0].header, entries[entries.len() - 1].header);
            let member = truth.story(first.ledger).record.ensemble.contains(&to);
            assert!(member || first.id >= last.committed, "{by} sends a spare what is committed: {first:?}");
        }
        Event::Recorded { by, log, ledger, record } if truth.closing(ledger, record).is_some() => {
            let story = truth.story(ledger);
            let unfenced = story.members().filter(|member| !member.fenced).count();
            let recovered = truth.logs[log].recovers(record);
            assert!(
                !recovered || unfenced < story.quorum(),
                "{by} closes ledger {ledger} while its writer has a quorum"
            );
        }
        _ => {}
    }
}
