//! The moments at which a fault does most harm. They last a few milliseconds, so chance alone would seldom hit one.

use daybook_ledger::record::{Copy, Record, State};
use daybook_ledger::{BookieId, LedgerId};
use tokio::sync::oneshot;

use super::truth::{Event, Truth};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// A new ledger's first entry is on its way.
    Opening,
    Adding,
    Acknowledging,
    /// A writer has chosen an end, and its transaction is on its way.
    Rolling,
    Fencing,
    /// A fence has just been answered.
    Fenced,
    Filling,
    /// A recovery's transaction is on its way: it lists a spare, or closes the ledger.
    Recovering,
    /// A bookie's change to a record is on its way.
    Reporting,
    /// A bookie is reading from another.
    Repairing,
    /// A holder of a ledger that lives on has been told to drop it.
    Dropping,
    Deleting,
    /// An entry of a compaction's output is on its way.
    Rewriting,
    /// The transaction that swaps an output in, or gives it up, is on its way.
    Swapping,
}

impl Moment {
    pub(super) const ALL: [Self; 14] = [
        Self::Opening,
        Self::Adding,
        Self::Acknowledging,
        Self::Rolling,
        Self::Fencing,
        Self::Fenced,
        Self::Filling,
        Self::Recovering,
        Self::Reporting,
        Self::Repairing,
        Self::Dropping,
        Self::Deleting,
        Self::Rewriting,
        Self::Swapping,
    ];
}

/// Who takes part in a moment.
pub(super) struct Scene {
    pub(super) ledger: LedgerId,
    /// The one that acts, unless that is `bookie`.
    pub(super) node: Option<String>,
    pub(super) bookie: Option<BookieId>,
}

pub(super) struct Ambush {
    pub(super) moment: Moment,
    pub(super) sprung: oneshot::Sender<Scene>,
}

impl Ambush {
    /// Gives itself back unless the event springs it.
    pub(super) fn notice(self, truth: &Truth, event: &Event<'_>) -> Option<Self> {
        match classify(truth, event) {
            Some((moment, ledger, node, bookie)) if moment == self.moment => {
                let _ = self.sprung.send(Scene { ledger, node: node.map(Into::into), bookie });
                None
            }
            _ => Some(self),
        }
    }
}

fn classify<'a>(truth: &Truth, event: &Event<'a>) -> Option<(Moment, LedgerId, Option<&'a str>, Option<BookieId>)> {
    let is_bookie = |node: &str| truth.disks.contains_key(node);
    Some(match *event {
        Event::SentAdd { by, to, entry } => {
            let moment = match entry.header.id.0 {
                _ if truth.story(entry.header.ledger).record.output.is_some() => Moment::Rewriting,
                0 => Moment::Opening,
                _ => Moment::Adding,
            };
            (moment, entry.header.ledger, Some(by), Some(to))
        }
        Event::Synced { by, ledger, .. } => (Moment::Acknowledging, ledger, None, Some(by)),
        Event::SentFence { by, to, ledger } => (Moment::Fencing, ledger, Some(by), Some(to)),
        Event::Answered { by, question, holding } if holding.fenced && !question.before.fenced => {
            (Moment::Fenced, question.ledger, None, Some(by))
        }
        Event::SentFill { by, to, entries } => (Moment::Filling, entries[0].header.ledger, Some(by), Some(to)),
        Event::SentRead { by, to, ledger } if is_bookie(by) => (Moment::Repairing, ledger, Some(by), Some(to)),
        Event::Proposed { by, ledger: Some(ledger), .. } => {
            let story = truth.story(ledger);
            let moment = match story.record.state {
                _ if is_bookie(by) => Moment::Reporting,
                State::Open if story.record.output.is_some() => Moment::Swapping,
                State::Open if story.contested => Moment::Recovering,
                State::Open => Moment::Rolling,
                State::Closed(_) | State::Deleted => return None,
            };
            (moment, ledger, Some(by), None)
        }
        Event::Recorded { ledger, record, .. } => {
            let dropped = newly_dropped(&truth.ledgers.get(&ledger)?.record, record)?;
            (
                if record.state == State::Deleted { Moment::Deleting } else { Moment::Dropping },
                ledger,
                None,
                Some(dropped),
            )
        }
        _ => return None,
    })
}

fn newly_dropped(before: &Record, after: &Record) -> Option<BookieId> {
    let dropped = |record: &Record, id| record.holders.get(id) == Some(&Copy::Drop);
    after.holders.keys().find(|id| dropped(after, *id) && !dropped(before, *id)).copied()
}
