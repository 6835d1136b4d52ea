//! One term of an auditor: it follows metadata and the bookies, writes the steps, and publishes the report.

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::Client;
use daybook_ledger::audit::{self, Report};
use daybook_ledger::era::{self, Era};
use daybook_ledger::record::{self, Ledger};
use daybook_ledger::registry::{self, Registration, Service};
use daybook_metadata::{Change, Error, Follower, Outcome, Revision, Txn, Update};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until};

use super::Auditor;
use super::census::Census;
use super::election::{Candidacy, LEASE};
use super::plan::Step;
use super::roster::{Roster, Sight};
use crate::metrics;
use crate::mirror::Mirror;

/// How often it looks at the bookies, tries again what has failed, and may publish.
const TICK: Duration = Duration::from_secs(1);
/// Bookies that have just died count as running until their leases end, so it outwaits those before it gives way.
const MAX_CUT_OFF: Duration = LEASE.saturating_mul(2);

pub(super) struct Driver<'a> {
    auditor: &'a Auditor,
    candidacy: Candidacy,
    registry: Mirror<Registration>,
    era: Mirror<Era>,
    /// A bookie that is alone has nobody to connect to.
    client: Option<Arc<Client>>,
    census: Census,
    /// The census has every record.
    listed: bool,
    watching_since: Instant,
    cut_off_since: Option<Instant>,
    published: Option<Report>,
}

impl<'a> Driver<'a> {
    pub(super) async fn start(auditor: &'a Auditor, candidacy: Candidacy) -> Self {
        Self {
            auditor,
            candidacy,
            registry: Mirror::start(auditor.store.clone(), registry::PREFIX).await,
            era: Mirror::start(auditor.store.clone(), era::KEY).await,
            client: None,
            census: Census::default(),
            listed: false,
            watching_since: Instant::now(),
            cut_off_since: None,
            published: None,
        }
    }

    /// Returns once the term is over.
    pub(super) async fn run(mut self) {
        let mut records = Follower::new(self.auditor.store.clone(), record::PREFIX);
        self.look().await;
        let (mut next_tick, mut may_act, mut settled) = (Instant::now(), false, false);
        while self.candidacy.stands() {
            if self.cut_off_since.is_some_and(|since| since.elapsed() >= MAX_CUT_OFF) {
                return tracing::warn!("this bookie cannot reach most of the others, so it resigns as the auditor");
            }
            tokio::select! {
                biased;
                () = self.candidacy.line.advance() => {}
                () = self.registry.advance() => {}
                () = self.era.advance() => self.census.plan_all(self.census.roster().clone()).await,
                // A bookie that is alone and idle has no timer.
                () = sleep_until(next_tick), if self.listed && (!settled || self.client.is_some()) => {
                    settled = self.tick().await;
                    (next_tick, may_act) = (Instant::now() + TICK, true);
                    continue;
                }
                update = records.next() => self.absorb(update),
                () = async {}, if self.listed && may_act => {
                    let acted = self.act().await.inspect_err(complain);
                    may_act = acted == Ok(true);
                    settled &= acted == Ok(false);
                    continue;
                }
            }
            (may_act, settled) = (true, false);
        }
    }

    fn absorb(&mut self, update: Update) {
        let changes = match update {
            Update::Changed(changes) => changes.changes,
            Update::Listed { items, first, last, .. } => {
                if first {
                    self.census.clear();
                }
                self.listed = last;
                items.into_iter().map(Change::Put).collect()
            }
        };
        for change in changes {
            match change {
                Change::Put(item) => match Ledger::decode(&item) {
                    Ok(ledger) => self.census.put(ledger),
                    // The follower logs it.
                    Err(_) => self.census.remove(&item.key),
                },
                Change::Delete { key } => self.census.remove(&key),
            }
        }
    }

    /// Brings the roster up to date.
    async fn look(&mut self) {
        let (me, registry) = (self.auditor.me, self.registry.values().map(|stored| &stored.value));
        let has_company = registry.clone().any(|bookie| bookie.id != me && bookie.service != Service::Retired);
        self.client = if has_company { Some(self.auditor.peers.client().await) } else { None };
        let known = self.client.iter().flat_map(|client| client.bookies());
        let presences = known.map(|bookie| (bookie.registration.id, bookie.presence)).collect();
        let sight = Sight { me, presences, watching_since: self.watching_since, now: Instant::now() };
        let roster = Roster::take(registry, &sight, self.auditor.lost_delay);

        let running = self.candidacy.running().map(|id| roster.get(id)).filter(|it| it.service != Service::Retired);
        let (reached, missed): (Vec<_>, Vec<_>) = running.partition(|member| member.is_connected());
        if reached.len() > missed.len() {
            self.cut_off_since = None;
        } else {
            self.cut_off_since.get_or_insert(sight.now);
            self.watching_since = sight.now;
        }
        if roster != *self.census.roster() {
            for (id, member) in roster.members().filter(|(_, member)| member.service != Service::Retired) {
                let before = self.census.roster().get(id);
                if !member.is_connected() && before.reach != member.reach {
                    tracing::warn!(bookie = %id, reach = ?member.reach, "the auditor cannot reach a bookie");
                }
            }
            self.census.plan_all(roster).await;
        }
    }

    /// The guards of every change, unless nothing may be changed now.
    fn authority(&self) -> Option<Txn> {
        let era = self.era.get(era::KEY);
        let may_write = self.cut_off_since.is_none() && era.is_none_or(|era| era.value.frozen.is_none());
        let txn = Txn::new().if_unchanged(era::KEY, era.map_or(Revision::ABSENT, |era| era.modified));
        may_write.then(|| txn.guard(self.candidacy.guard()))
    }

    /// Returns whether it had any step to take.
    async fn act(&mut self) -> Result<bool, Error> {
        self.look().await;
        let Some(authority) = self.authority() else { return Ok(false) };
        let steps = self.census.next_steps(|targets| self.client.as_ref()?.choose(targets));
        let txns: Vec<_> = steps.iter().map(|(_, ledger)| ledger.write(authority.clone())).collect();
        let outcomes = join_all(txns.iter().map(|txn| self.auditor.store.transact(txn))).await;
        let mut result = Ok(!steps.is_empty());
        for ((step, ledger), outcome) in steps.into_iter().zip(outcomes) {
            match outcome {
                Ok(Outcome::Applied(revision)) => {
                    tracing::debug!(record = ?ledger.key, ?step, "the auditor has changed a record");
                    match step {
                        Step::Add(_) => metrics::COPIES_ADDED.inc(),
                        Step::Drop(surplus) => metrics::COPIES_DROPPED.inc_by(surplus.len() as u64),
                        Step::Strike(_) | Step::Abandon => {}
                    }
                    self.census.put(Ledger { revision, ..ledger });
                }
                // Whichever guard failed, the news of that is on its way.
                Ok(Outcome::Refused) => self.census.set_aside(&ledger.key),
                Err(error) => result = Err(error),
            }
        }
        if result.is_err() {
            tokio::time::sleep(TICK).await;
        }
        result
    }

    /// Returns whether nothing is left to try again.
    async fn tick(&mut self) -> bool {
        self.look().await;
        let retired = self.retire().await.inspect_err(complain);
        let published = self.publish().await.inspect_err(complain);
        retired.is_ok() && published == Ok(true)
    }

    async fn retire(&mut self) -> Result<(), Error> {
        let Some(authority) = self.authority() else { return Ok(()) };
        for id in self.census.to_retire().collect::<Vec<_>>() {
            let key = registry::key(id);
            let stored = self.registry.get(&key).expect("the roster is made from the registry");
            let retired = Registration { service: Service::Retired, ..stored.value.clone() };
            let txn = authority.clone().if_unchanged(&key, stored.modified).put(&key, &retired);
            if self.auditor.store.transact(&txn).await? != Outcome::Refused {
                tracing::info!(bookie = %id, "retired a superseded bookie, whose copies nothing needs");
            }
        }
        Ok(())
    }

    /// Returns whether the store has the present report.
    async fn publish(&mut self) -> Result<bool, Error> {
        let report = self.census.report(self.auditor.me);
        if self.published.as_ref() != Some(&report) {
            metrics::set_audit(Some(&report));
            self.published = None;
            // Without this guard, an older report whose outcome was unknown could land on top of this one.
            let current = self.auditor.store.get(audit::KEY).await?.map_or(Revision::ABSENT, |item| item.modified);
            let txn = Txn::new().guard(self.candidacy.guard()).if_unchanged(audit::KEY, current);
            let txn = txn.put_leased(audit::KEY, &report, self.candidacy.lease);
            self.published = (self.auditor.store.transact(&txn).await? != Outcome::Refused).then_some(report);
        }
        Ok(self.published.is_some())
    }
}

fn complain(error: &Error) {
    if error.is_transient() || *error == Error::LeaseExpired {
        tracing::debug!(%error, "the auditor cannot write to metadata yet");
    } else {
        tracing::error!(%error, "the auditor cannot write to metadata");
    }
}
