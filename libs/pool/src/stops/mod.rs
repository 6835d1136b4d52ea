//! Whether each bookie may stop now. This gathers the facts, and the `rules` judge them.
//!
//! The auditor's report would be cheaper, but it leaves out open ledgers, and lacks one that was closed a moment ago.

mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use daybook_admin::{Code, Error, Hazard, Risk, Stop, Stops, Tally};
use daybook_ledger::audit::MAX_EXAMPLES;
use daybook_ledger::protocol::Room;
use daybook_ledger::record::{Copy, State};
use daybook_ledger::registry::{self, Registration, Service};
use daybook_ledger::{BookieId, LogId, era};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use self::rules::{Condition, Member, Roster, Weight};
use crate::Pool;
use crate::names::Names;
use crate::records::Recorded;
use crate::terms::store_failed;

const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// Under load some member is always a few entries behind the rest. One that needs longer than this is not keeping up.
const CATCH_UP: Duration = Duration::from_millis(250);

/// The ledgers of one bookie that have one hazard.
#[derive(Default)]
struct Found<'a> {
    ledgers: u64,
    logs: BTreeSet<&'a LogId>,
    bookies: BTreeSet<BookieId>,
}

impl Pool {
    pub async fn stops(&self) -> Result<Stops, Error> {
        self.in_turn(async {
            let ledgers = self.ledgers_with_whole_copies().await?;
            // Last, so that a bookie that has begun to stop meanwhile is not counted on.
            let bookies = self.serving().await?;
            let roster: Roster = join_all(bookies.values().map(|it| self.member(it))).await.into_iter().collect();
            self.report(&bookies, &judge_all(&ledgers, &roster)).await
        })
        .await
    }

    /// Each with the bookies that have all that is committed in it.
    async fn ledgers_with_whole_copies(&self) -> Result<Vec<(Recorded, Vec<BookieId>)>, Error> {
        let (mut ledgers, mut open) = (Vec::new(), Vec::new());
        self.scan(|ledger| match ledger.record.state {
            State::Closed(_) => {
                let complete = ledger.record.holders.iter().filter(|&(_, &copy)| copy == Copy::Complete);
                let whole = complete.map(|(&holder, _)| holder).collect();
                ledgers.push((ledger, whole));
            }
            // A rewrite's output counts too: it may take its inputs' place between this answer and the stop.
            _ => open.push(ledger),
        })
        .await?;
        let wholes = join_all(open.iter().map(|ledger| self.keeping_up(ledger))).await;
        ledgers.extend(open.into_iter().zip(wholes));
        Ok(ledgers)
    }

    /// A member that has just come back is in the record, but may lack most of the ledger.
    async fn keeping_up(&self, ledger: &Recorded) -> Vec<BookieId> {
        let mut lengths = self.lengths(ledger).await;
        let committed = rules::committed_at_most(&ledger.record, &lengths);
        if lengths.values().any(|&length| length < committed) {
            sleep(CATCH_UP).await;
            lengths = self.lengths(ledger).await;
        }
        lengths.into_iter().filter(|&(_, length)| length >= committed).map(|(member, _)| member).collect()
    }

    /// The bookies that are not retired.
    async fn serving(&self) -> Result<BTreeMap<BookieId, Registration>, Error> {
        let store = &*self.store;
        let (mut bookies, known) = tokio::try_join!(registry::read(store), era::read(store)).map_err(store_failed)?;
        if let Some(witness) = known.era.frozen {
            let message = format!("the ledger records cannot be trusted: {witness}");
            return Err(Error::new(Code::Unavailable, message, "Restore the metadata, as docs/restore.md says"));
        }
        bookies.retain(|_, bookie| bookie.service != Service::Retired);
        Ok(bookies)
    }

    async fn member(&self, bookie: &Registration) -> (BookieId, Member) {
        let condition = match timeout(PING_TIMEOUT, self.client.health(bookie.id)).await {
            Ok(Ok(health)) if !health.leaving && health.room == Room::Plenty => Condition::Writable,
            Ok(Ok(health)) if !health.leaving => Condition::Full,
            _ => Condition::Away,
        };
        (bookie.id, Member { condition, is_draining: bookie.service == Service::Draining })
    }

    async fn report(
        &self,
        bookies: &BTreeMap<BookieId, Registration>,
        findings: &Findings<'_>,
    ) -> Result<Stops, Error> {
        let examples: Vec<_> = findings.values().flat_map(Found::examples).collect();
        let names = Names::read(&*self.store, examples.into_iter()).await.map_err(store_failed)?;
        let risks = |bookie, weight| -> Vec<Risk> {
            let own = findings.iter().filter(|&(&(id, its_weight, _), _)| (id, its_weight) == (bookie, weight));
            let risks = own.map(|(&(_, _, reason), found)| Risk {
                reason,
                tally: Tally {
                    ledgers: found.ledgers,
                    partitions: found.logs.len() as u64,
                    examples: names.partitions(found.examples()),
                },
                bookies: found.bookies.iter().map(|id| bookies[id].address.clone()).collect(),
            });
            risks.collect()
        };
        let stops = bookies.values().map(|Registration { id, address, .. }| {
            let (blocked_by, warnings) = (risks(*id, Weight::Blocks), risks(*id, Weight::Warns));
            Stop { id: id.to_string(), address: address.clone(), may_stop: blocked_by.is_empty(), blocked_by, warnings }
        });
        Ok(Stops { bookies: stops.collect() })
    }
}

type Findings<'a> = BTreeMap<(BookieId, Weight, Hazard), Found<'a>>;

fn judge_all<'a>(ledgers: &'a [(Recorded, Vec<BookieId>)], roster: &Roster) -> Findings<'a> {
    let mut findings = Findings::new();
    for (Recorded { log, record, .. }, whole) in ledgers {
        for &holder in record.holders.keys() {
            if let Some(finding) = rules::judge(holder, record, whole, roster) {
                let found = findings.entry((holder, finding.weight, finding.hazard)).or_default();
                found.ledgers += 1;
                found.logs.insert(log);
                found.bookies.extend(finding.bookies);
            }
        }
    }
    findings
}

impl<'a> Found<'a> {
    fn examples(&self) -> Vec<&'a LogId> {
        self.logs.iter().copied().take(MAX_EXAMPLES).collect()
    }
}
