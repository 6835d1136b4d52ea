//! The driver's part in a [rewrite](super::rewrite): creating the output's record, and then swapping it in or deleting it.
//!
//! The swap is one transaction, which closes the output and deletes the inputs. It compares the output's record as well
//! as the chain's version, so it fails if anybody has given the output up.

use std::ops::Range;
use std::sync::{Arc, Weak};

use tokio::sync::oneshot;

use super::claim::{Changed, Lost};
use super::driver::Helm;
use super::note::Previous;
use super::rewrite::RewriteError;
use super::state::{Closed, State};
use super::{Machine, Segment};
use crate::client::Remote;
use crate::ids::{BookieId, LedgerId, Position};
use crate::protocol::Need;
use crate::record::{self, Extent, Ledger, Output, Record, Rewritten};

/// How often a swap is tried while holders and the auditor keep writing to its records.
const MAX_ATTEMPTS: usize = 5;

type Reply<T> = oneshot::Sender<Result<T, RewriteError>>;

pub(super) enum Errand {
    Open { inputs: Vec<Segment>, wanted: Weak<()>, reply: Reply<Opened> },
    Swap { finished: Finished, reply: Reply<()> },
}

pub(super) struct Opened {
    pub(super) ledger: Ledger,
    pub(super) ensemble: Vec<Arc<Remote>>,
    pub(super) need: Need,
    pub(super) previous: Option<Previous>,
}

pub(super) struct Finished {
    pub(super) inputs: Vec<Segment>,
    pub(super) output: LedgerId,
    pub(super) extent: Extent,
    pub(super) complete: Vec<BookieId>,
    pub(super) rewritten: Rewritten,
}

/// An output that is no part of the log. One that an earlier owner left is never wanted.
pub(super) struct Unlinked {
    pub(super) ledger: Ledger,
    pub(super) wanted: Weak<()>,
}

impl Unlinked {
    pub(super) fn is_abandoned(&self) -> bool {
        self.wanted.strong_count() == 0
    }
}

impl<M: Machine> Helm<'_, M> {
    pub(super) async fn run_errand(&mut self) -> Result<bool, Lost> {
        let errand = self.shared.lock().errands.pop_front();
        match errand {
            Some(Errand::Open { inputs, wanted, reply }) => _ = reply.send(self.open_output(&inputs, wanted).await?),
            Some(Errand::Swap { finished, reply }) => _ = reply.send(self.swap(&finished).await?),
            None => {}
        }
        Ok(true)
    }

    async fn open_output(
        &mut self,
        inputs: &[Segment],
        wanted: Weak<()>,
    ) -> Result<Result<Opened, RewriteError>, Lost> {
        let (policy, previous, replaces) = {
            let state = self.shared.lock();
            let Some(run) = state.run_of(inputs) else { return Ok(Err(RewriteError::Overtaken)) };
            let previous = run.start.checked_sub(1).map(|before| state.closed[before].as_previous());
            let [first, last] = [run.start, run.end - 1].map(|index| state.closed[index].ledger.ranks());
            (state.policy, previous, *first.start()..=*last.end())
        };
        let Segment { first, epoch, .. } = inputs[0];
        // A low minimum risks new entries to keep the log writable. It is no reason to give up the copies of old ones.
        let placed = self.place_for(first, &policy, policy.need()).filter(|(_, it)| it.len() > policy.copies / 2);
        let Some((record, ensemble)) = placed else { return Ok(Err(RewriteError::TooFewBookies)) };
        // With the earliest of its inputs' epochs, no epoch comes to end sooner than it did.
        // A restore takes the record as it is here, so it must claim nothing.
        let output = Some(Output { replaces, rewritten: Rewritten { through: Position(0), due: None } });
        let record = Record { epoch, output, ..record };
        let Changed::Yes(Some(ledger)) = self.claim.change(&mut [], self.claim.end(), Some(record)).await? else {
            return Ok(Err(RewriteError::Overtaken));
        };
        self.shared.lock().unlinked.push(Unlinked { ledger: ledger.clone(), wanted });
        Ok(Ok(Opened { ledger, ensemble, need: policy.need(), previous }))
    }

    async fn swap(&mut self, finished: &Finished) -> Result<Result<(), RewriteError>, Lost> {
        let (run, inputs, output) = {
            let state = self.shared.lock();
            let output = state.unlinked.iter().find(|it| it.ledger.id == finished.output);
            let Some((run, output)) = state.run_of(&finished.inputs).zip(output) else {
                return Ok(Err(RewriteError::Overtaken));
            };
            (run.clone(), state.closed.range(run).cloned().collect::<Vec<_>>(), output.ledger.clone())
        };
        for _ in 0..MAX_ATTEMPTS {
            let Some(mut output) = self.claim.find(&output).await?.filter(|it| it.record.is_unlinked()) else { break };
            output.record.close(finished.extent, finished.complete.iter().copied());
            output.record.output.iter_mut().for_each(|it| it.rewritten = finished.rewritten);
            let mut ledgers = self.refresh(&inputs).await?;
            ledgers.iter_mut().for_each(|input| input.record.delete());
            ledgers.push(output);

            self.shared.lock().swapping = true;
            let changed = self.claim.change(&mut ledgers, self.claim.end(), None).await?;
            let mut state = self.shared.lock();
            state.swapping = false;
            if let Changed::Yes(_) = changed {
                state.link(run, ledgers.pop().and_then(Closed::new).expect("an output has its notes"));
                return Ok(Ok(()));
            }
        }
        Ok(Err(RewriteError::Overtaken))
    }

    /// Deletes one output that nobody wants.
    pub(super) async fn sweep(&mut self) -> Result<bool, Lost> {
        let abandoned = self.shared.lock().unlinked.iter().find(|it| it.is_abandoned()).map(|it| it.ledger.clone());
        let Some(known) = abandoned else { return Ok(true) };
        if let Some(mut ledger) = self.claim.find(&known).await?.filter(|it| it.record.state == record::State::Open) {
            ledger.record.delete();
            if let Changed::RecordMoved = self.claim.change(&mut [ledger], self.claim.end(), None).await? {
                return Ok(false);
            }
        }
        self.shared.lock().unlinked.retain(|it| it.ledger.id != known.id);
        Ok(true)
    }
}

impl<M: Machine> State<M> {
    /// Where `inputs` lie among the closed ledgers, if they still stand side by side before the latest note's.
    fn run_of(&self, inputs: &[Segment]) -> Option<Range<usize>> {
        let start = self.index_of(inputs[0].ledger)?;
        let standing = self.rewritable().skip(start).take(inputs.len());
        standing.eq(inputs.iter().copied()).then_some(start..start + inputs.len())
    }

    fn link(&mut self, run: Range<usize>, output: Closed) {
        self.unlinked.retain(|it| it.ledger.id != output.ledger.id);
        self.may_misstate |= !self.policy.is_stated_in(&output.ledger.record);
        self.closed.drain(run.clone());
        self.closed.insert(run.start, output);
        self.rewrites += 1;
    }
}
