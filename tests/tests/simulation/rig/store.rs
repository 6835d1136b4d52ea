//! One node's connection to the metadata store: slow, sometimes away, and unsure of what its transactions did.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use daybook_metadata::{Changes, Error, KeyRange, LeaseId, Outcome, Page, Revision, SharedStore, Store, Txn, Watch};

use super::{Sight, Trace, pass};

/// A way for a transaction to end in "outcome unknown".
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mishap {
    RequestLost,
    AnswerLost,
    /// It reaches the store this many milliseconds after the caller gave up.
    LandsLate(u64),
}

#[derive(Clone)]
pub(crate) struct FlakyStore {
    node: String,
    store: SharedStore,
    trace: Trace,
    state: Arc<Mutex<State>>,
}

struct State {
    random: fastrand::Rng,
    away: bool,
    paused: bool,
    /// One call in this many meets with a mishap.
    odds: Option<u32>,
    planned: VecDeque<Mishap>,
    calls: usize,
}

impl FlakyStore {
    pub(crate) fn new(node: &str, store: SharedStore, random: fastrand::Rng, trace: Trace) -> Self {
        let state = State { random, away: false, paused: false, odds: None, planned: VecDeque::new(), calls: 0 };
        Self { node: node.into(), store, trace, state: Arc::new(Mutex::new(state)) }
    }

    pub(crate) fn set_away(&self, away: bool) {
        self.state.lock().unwrap().away = away;
    }

    /// Holds every call and every answer, as a pause of the process would.
    pub(crate) fn set_paused(&self, paused: bool) {
        self.state.lock().unwrap().paused = paused;
    }

    pub(crate) fn set_odds_of_mishaps(&self, odds: Option<u32>) {
        self.state.lock().unwrap().odds = odds;
    }

    /// What happens to the next transactions that write.
    pub(crate) fn plan(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        self.state.lock().unwrap().planned.extend(mishaps);
    }

    pub(crate) fn calls(&self) -> usize {
        self.state.lock().unwrap().calls
    }

    async fn travel(&self) {
        let delay = self.state.lock().unwrap().random.u64(..4);
        pass(delay).await;
        while self.state.lock().unwrap().paused {
            pass(20).await;
        }
    }

    /// Makes a call that is no transaction.
    async fn call<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.travel().await;
        if self.mishap(false).is_some() {
            return Err(Error::Unavailable("simulated".into()));
        }
        let answer = call.await;
        self.travel().await;
        answer
    }

    fn mishap(&self, writes: bool) -> Option<Mishap> {
        let state = &mut *self.state.lock().unwrap();
        state.calls += 1;
        if state.away {
            return Some(Mishap::RequestLost);
        }
        let mishaps = [Mishap::RequestLost, Mishap::AnswerLost, Mishap::LandsLate(state.random.u64(..3000))];
        let by_chance = state.odds.filter(|&odds| state.random.u32(..odds) == 0).and(state.random.choice(mishaps));
        state.planned.pop_front_if(|_| writes).or(by_chance)
    }
}

#[async_trait]
impl Store for FlakyStore {
    async fn range(&self, range: &KeyRange, limit: usize, at: Option<Revision>) -> Result<Page, Error> {
        self.call(self.store.range(range, limit, at)).await
    }

    async fn ranges(&self, ranges: &[KeyRange], limit: usize) -> Result<Vec<Page>, Error> {
        self.call(self.store.ranges(ranges, limit)).await
    }

    async fn transact(&self, txn: &Txn) -> Result<Outcome, Error> {
        self.trace.show(Sight::Proposed { by: &self.node, txn });
        self.travel().await;
        let mishap = self.mishap(!txn.writes.is_empty());
        let (this, txn) = (self.clone(), txn.clone());
        let land = async move {
            let outcome = this.store.transact(&txn).await;
            match outcome {
                Ok(Outcome::Applied(revision)) => {
                    this.trace.show(Sight::Landed { by: &this.node, txn: &txn, revision })
                }
                _ => this.trace.note(format_args!("{} gets {outcome:?}", this.node)),
            }
            this.travel().await;
            outcome
        };
        match mishap {
            None => return land.await,
            Some(Mishap::RequestLost) => {}
            Some(Mishap::AnswerLost) => drop(land.await),
            Some(Mishap::LandsLate(after)) => drop(tokio::spawn(async move {
                pass(after).await;
                land.await
            })),
        }
        self.trace.note(format_args!("{} is left in doubt: {mishap:?}", self.node));
        Err(Error::OutcomeUnknown("simulated".into()))
    }

    fn watch(&self, prefix: &str, after: Revision) -> Box<dyn Watch> {
        Box::new(LateWatch { store: self.clone(), watch: self.store.watch(prefix, after), heard: None })
    }

    async fn grant(&self, ttl: Duration) -> Result<LeaseId, Error> {
        self.call(self.store.grant(ttl)).await
    }

    async fn renew(&self, lease: LeaseId) -> Result<(), Error> {
        self.call(self.store.renew(lease)).await
    }

    async fn revoke(&self, lease: LeaseId) -> Result<(), Error> {
        self.call(self.store.revoke(lease)).await
    }
}

struct LateWatch {
    store: FlakyStore,
    watch: Box<dyn Watch>,
    /// Kept here so that a cancelled call loses nothing.
    heard: Option<Changes>,
}

#[async_trait]
impl Watch for LateWatch {
    async fn next(&mut self) -> Result<Changes, Error> {
        if self.heard.is_none() {
            self.heard = Some(self.watch.next().await?);
        }
        self.store.travel().await;
        while self.store.state.lock().unwrap().away {
            pass(20).await;
        }
        Ok(self.heard.take().unwrap())
    }
}
