//! A log's one task. It is off the path of an append, and does what takes time: it steers the chain through the
//! metadata store, and beside that tends the members, which goes on while the store is away.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, timeout};

use super::claim::{Changed, Claim, Lost};
use super::roll::{Lookout, Pace, Reason};
use super::state::{Closed, Life, Open, Step};
use super::writer::Writer;
use super::{Machine, Policy, Shared};
use crate::client::{Remote, Sink};
use crate::ids::{EntryId, Position};
use crate::metrics;
use crate::protocol::{Call, Need};
use crate::record::{Copy, Ledger, Record, State};

/// How long a roll that is not forced waits for entries in flight, which saves writing them twice.
const DRAIN: Duration = Duration::from_millis(100);
/// The pause after a step that got nowhere.
const SETBACK: Duration = Duration::from_millis(200);
/// The most closed records that one transaction changes.
const MAX_RECORDS: usize = 32;

pub(super) async fn run<M: Machine>(shared: Arc<Shared<M>>, claim: Claim) {
    let mut helm = Helm { random: shared.client.random(), shared: &shared, claim };
    let ended = tokio::select! {
        biased;
        ended = helm.steer() => ended,
        never = tend(&shared) => match never {},
    };
    match ended {
        Ok(()) => {}
        Err(Lost::Displaced) => tracing::debug!(log = ?shared.identity.name, "a log has moved on"),
        Err(lost) => tracing::error!(log = ?shared.identity.name, "a log has stopped: {lost}"),
    }
    shared.end();
}

async fn tend<M: Machine>(shared: &Shared<M>) -> Infallible {
    let mut probes = FuturesUnordered::new();
    loop {
        let mut disconnected = pin!(shared.client.0.pool.disconnected.notified());
        let mut reshaped = pin!(shared.client.0.pool.reshaped.notified());
        let pace = {
            let state = &mut *shared.lock();
            let mut pace = if state.has_waiting() { Pace::Urgent } else { Pace::Quiet };
            if let Some(Open { writer, lookout, .. }) = &mut state.open {
                let (ledger, now) = (writer.ledger.id, Instant::now());
                let outlook = writer.tend(now, |probe| {
                    probes.push(async move { (probe.remote.holding(Call::Probe(ledger)).await.ok(), ledger, probe) });
                });
                pace = pace.max(lookout.look(writer, &outlook, &state.policy, &shared.client, now));
            }
            if state.next_step().is_some() {
                shared.steer.notify_one();
            }
            state.tended = pace != Pace::Quiet;
            pace
        };
        let mut tick = pin!(sleep(pace.tick()));
        loop {
            tokio::select! {
                biased;
                Some((answer, ledger, probe)) = probes.next() => {
                    // What a fenced member holds may be a recovery's copy of an entry that another recovery left out.
                    if let Some(holding) = answer.filter(|holding| !holding.fenced) {
                        shared.synced(ledger, probe.remote.id, holding.entries);
                    }
                    if let Some(open) = shared.lock().open.as_mut().filter(|open| open.writer.ledger.id == ledger) {
                        open.writer.probed(&probe, answer);
                    }
                }
                () = shared.tend.notified() => break,
                () = &mut disconnected, if pace == Pace::Steady => break,
                () = &mut reshaped => break,
                () = &mut tick => break,
            }
        }
    }
}

pub(super) struct Helm<'a, M> {
    pub(super) shared: &'a Arc<Shared<M>>,
    pub(super) claim: Claim,
    random: fastrand::Rng,
}

impl<M: Machine> Helm<'_, M> {
    async fn steer(&mut self) -> Result<(), Lost> {
        loop {
            let step = self.shared.lock().next_step();
            // Boxed, or every log's task would be the size of its largest step for as long as it lives.
            let progressed = match step {
                None => {
                    self.shared.steer.notified().await;
                    continue;
                }
                Some(Step::Open) => Box::pin(self.open()).await?,
                Some(Step::Roll(reason)) => Box::pin(self.roll(reason)).await?,
                Some(Step::Trim(count)) => Box::pin(self.trim(count)).await?,
                Some(Step::Restate) => Box::pin(self.restate()).await?,
                Some(Step::Errand) => Box::pin(self.run_errand()).await?,
                Some(Step::Sweep) => Box::pin(self.sweep()).await?,
                Some(Step::End) => return Ok(()),
            };
            if !progressed {
                sleep(SETBACK).await;
            }
        }
    }

    async fn open(&mut self) -> Result<bool, Lost> {
        let Some((record, ensemble)) = self.place(self.claim.end()) else { return Ok(false) };
        if let Changed::Yes(Some(ledger)) = self.claim.change(&mut [], self.claim.end(), Some(record)).await? {
            self.install(None, Some((ledger, ensemble)));
        }
        Ok(true)
    }

    async fn roll(&mut self, reason: Reason) -> Result<bool, Lost> {
        if reason != Reason::QuorumLost {
            // From the seal on, writes wait for the store. So a ledger that works is sealed only if the store does.
            match self.claim.check().await {
                Err(Lost::Metadata(error)) if error.is_transient() => return Ok(false),
                checked => checked?,
            }
            self.drain().await;
        }
        let Some((mut ledger, extent, complete)) = self.shared.lock().seal() else { return Ok(false) };
        loop {
            ledger.record.close(extent, complete.iter().copied());
            let (record, ensemble) = reason.opens_another().then(|| self.place(extent.end)).flatten().unzip();
            match self.claim.change(std::slice::from_mut(&mut ledger), extent.end, record).await? {
                Changed::Yes(opened) => {
                    metrics::ROLLS.with_label_values(&[reason.label()]).inc();
                    tracing::debug!(ledger = %ledger.id, entries = %extent.entries, ?reason, "closed a ledger");
                    self.install(Closed::new(ledger), opened.zip(ensemble));
                    return Ok(extent.entries > EntryId::FIRST);
                }
                Changed::RecordMoved => ledger = self.claim.refresh(&ledger).await?,
            }
            // The sealed entries may be sent again only if this writer's end is the one that stands.
            if ledger.record.state != State::Open {
                return Err(Lost::Displaced);
            }
        }
    }

    async fn drain(&self) {
        let settled = async {
            while self.shared.lock().open.as_mut().is_some_and(|open| {
                open.rolling = true;
                !open.writer.is_settled()
            }) {
                self.shared.steer.notified().await;
            }
        };
        let _ = timeout(DRAIN, settled).await;
    }

    fn place(&mut self, first: Position) -> Option<(Record, Vec<Arc<Remote>>)> {
        let policy = self.shared.lock().policy;
        // Full bookies still take the first note, which is all that a trim is waiting for.
        [policy.need(), Need::Essential].into_iter().find_map(|need| self.place_for(first, &policy, need))
    }

    pub(super) fn place_for(
        &mut self,
        first: Position,
        policy: &Policy,
        need: Need,
    ) -> Option<(Record, Vec<Arc<Remote>>)> {
        let pool = &self.shared.client.0.pool;
        let ensemble = pool.place(policy.copies, policy.minimum_copies, need, &[], &mut self.random)?;
        let record = Record {
            generation: self.claim.generation(),
            id: None,
            epoch: self.shared.identity.epoch,
            first,
            ensemble: ensemble.iter().map(|member| member.id).collect(),
            quorum: policy.minimum_copies.max(ensemble.len() / 2 + 1),
            copies: policy.copies,
            minimum_copies: policy.minimum_copies,
            state: State::Open,
            holders: ensemble.iter().map(|member| (member.id, Copy::Incomplete)).collect(),
            stalled: Default::default(),
            output: None,
        };
        Some((record, ensemble))
    }

    /// Brings memory into line with a transaction that has landed.
    fn install(&mut self, closed: Option<Closed>, opened: Option<(Ledger, Vec<Arc<Remote>>)>) {
        let (client, identity, now) = (&self.shared.client, &self.shared.identity, Instant::now());
        let mut state = self.shared.lock();
        // The log was dropped on another thread. Its machine has let go of appends that a note would still count.
        if state.life == Life::Ended {
            return;
        }
        state.open = None;
        state.may_misstate |= closed.as_ref().is_some_and(|closed| !state.policy.is_stated_in(&closed.ledger.record));
        state.closed.extend(closed);
        if let Some((ledger, ensemble)) = opened {
            let route = client.0.pool.route(ledger.id, Arc::downgrade(self.shared) as Weak<dyn Sink>);
            let writer = Writer::new(client.clone(), state.policy.need(), ledger, ensemble, route, now);
            let open = Open { lookout: Lookout::new(&writer, now, &mut self.random), writer, rolling: false };
            state.begin(open, &identity.name);
        }
        self.shared.tend.notify_one();
    }

    async fn trim(&mut self, count: usize) -> Result<bool, Lost> {
        let known: Vec<_> = self.shared.lock().closed.iter().take(count.min(MAX_RECORDS)).cloned().collect();
        let mut ledgers = self.refresh(&known).await?;
        ledgers.iter_mut().for_each(|ledger| ledger.record.delete());
        let Changed::Yes(_) = self.claim.change(&mut ledgers, self.claim.end(), None).await? else { return Ok(false) };
        let mut state = self.shared.lock();
        state.closed.drain(..ledgers.len());
        state.machine.trimmed();
        Ok(true)
    }

    async fn restate(&mut self) -> Result<bool, Lost> {
        let (policy, known) = {
            let state = &mut *self.shared.lock();
            let misstated = state.closed.iter().filter(|closed| !state.policy.is_stated_in(&closed.ledger.record));
            let known: Vec<_> = misstated.take(MAX_RECORDS).cloned().collect();
            state.may_misstate = !known.is_empty();
            (state.policy, known)
        };
        if known.is_empty() {
            return Ok(true);
        }
        let mut ledgers = self.refresh(&known).await?;
        for Ledger { record, .. } in &mut ledgers {
            (record.copies, record.minimum_copies) = (policy.copies, policy.minimum_copies);
        }
        let Changed::Yes(_) = self.claim.change(&mut ledgers, self.claim.end(), None).await? else { return Ok(false) };
        let mut state = self.shared.lock();
        for ledger in ledgers {
            state.update(ledger);
        }
        Ok(true)
    }

    /// Holders and the auditor write to closed records, so those in memory are likely to be stale.
    pub(super) async fn refresh(&self, known: &[Closed]) -> Result<Vec<Ledger>, Lost> {
        try_join_all(known.iter().map(|closed| self.claim.refresh(&closed.ledger))).await
    }
}
