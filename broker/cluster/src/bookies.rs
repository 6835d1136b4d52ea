//! What metadata says of the bookies. Brokers need it only when a person asks, so it is read then, and not mirrored.

use std::collections::{BTreeMap, BTreeSet};

use daybook_ledger::BookieId;
use daybook_ledger::audit::{self, Reach, Report};
use daybook_ledger::era::{self, Witness};
use daybook_ledger::record::{self, Copy, Record, State};
use daybook_ledger::registry::{self, Registration, Service};
use daybook_metadata::{Error, KeyRange, Value, list};

use crate::cluster::Cluster;
use crate::ids::PartitionId;

const RECORDS_PER_PAGE: usize = 2000;

#[derive(Default)]
pub struct Pool {
    /// Retired ones too.
    pub bookies: BTreeMap<BookieId, Registration>,
    /// `None` while no bookie is auditing.
    pub audit: Option<Report>,
    pub frozen: Option<Witness>,
}

impl Pool {
    /// Whether a bookie can be expected to have its copies. A wiped one is not retired while anything depends on it.
    fn counts_on(&self, id: BookieId) -> bool {
        let standing = self.audit.as_ref().and_then(|report| report.bookies.get(&id));
        self.bookies.get(&id).is_some_and(|it| it.service != Service::Retired)
            && !standing.is_some_and(|it| matches!(it.reach, Reach::Lost | Reach::Superseded))
    }
}

/// What depends on one bookie.
#[derive(Default)]
pub struct Stake {
    pub ledgers: u64,
    /// The partitions that have records which the other bookies may lack.
    pub last_copies: BTreeSet<PartitionId>,
}

impl Cluster {
    /// How many bookies are registered and not retired, whether or not they are up.
    pub async fn registered_bookies(&self) -> Result<usize, Error> {
        Ok(self.registrations().await?.values().filter(|bookie| bookie.service != Service::Retired).count())
    }

    pub async fn pool(&self) -> Result<Pool, Error> {
        let (bookies, audit, known) =
            tokio::try_join!(self.registrations(), audit::read(self.store()), era::read(self.store()))?;
        Ok(Pool { bookies, audit, frozen: known.era.frozen })
    }

    /// See [`registry::set_service`].
    pub async fn set_service(&self, id: BookieId, service: Service) -> Result<Option<Registration>, Error> {
        registry::set_service(self.store(), id, service).await
    }

    /// Reads every ledger's record, a page at a time. The auditor's report would be quicker, but may be a moment old.
    pub async fn stake(&self, id: BookieId) -> Result<Stake, Error> {
        let pool = self.pool().await?;
        let remains = |other: BookieId| other != id && pool.counts_on(other);
        let (mut stake, mut rest) = (Stake::default(), KeyRange::prefix(record::PREFIX));
        loop {
            let page = self.store().range(&rest, RECORDS_PER_PAGE, None).await?;
            for item in &page.items {
                let record = Record::decode(item)?.value;
                if record.holders.get(&id).is_some_and(|&copy| copy != Copy::Drop) {
                    stake.ledgers += 1;
                    stake.last_copies.extend(partition_of(&item.key).filter(|_| !survives(&record, remains)));
                }
            }
            let Some(last) = page.items.last().filter(|_| page.more) else { return Ok(stake) };
            rest = rest.after(&last.key);
        }
    }

    async fn registrations(&self) -> Result<BTreeMap<BookieId, Registration>, Error> {
        let items = list(self.store(), registry::PREFIX, None).await?.items;
        items.iter().map(|item| Ok(Registration::decode(item).map(|it| (it.value.id, it.value))?)).collect()
    }
}

/// Whether every committed entry is sure to be on a bookie that remains.
fn survives(record: &Record, remains: impl Fn(BookieId) -> bool) -> bool {
    match record.state {
        State::Open if record.is_unlinked() => true,
        State::Open => record.ensemble.iter().filter(|&&member| remains(member)).count() >= record.blocking_minority(),
        State::Closed(_) => record.holders.iter().any(|(&holder, &copy)| copy == Copy::Complete && remains(holder)),
        State::Deleted => true,
    }
}

fn partition_of(key: &str) -> Option<PartitionId> {
    record::place(key).and_then(|(log, _)| PartitionId::of_log(&log))
}

#[cfg(test)]
mod tests {
    use daybook_ledger::Position;
    use daybook_ledger::record::Extent;

    use super::*;

    /// Three members, a quorum of two, and the third's copy incomplete.
    fn survives_on(state: State, remaining: &[u64]) -> bool {
        let holders = [(1, Copy::Complete), (2, Copy::Complete), (3, Copy::Incomplete)];
        let holders: BTreeMap<_, _> = holders.into_iter().map(|(id, copy)| (BookieId(id), copy)).collect();
        let (generation, id, epoch, first, stalled, output) = Default::default();
        let (ensemble, quorum, copies, minimum_copies) = (holders.keys().copied().collect(), 2, 3, 2);
        let record = Record {
            generation,
            id,
            epoch,
            first,
            ensemble,
            quorum,
            copies,
            minimum_copies,
            state,
            holders,
            stalled,
            output,
        };
        survives(&record, |bookie| remaining.contains(&bookie.0))
    }

    #[test]
    fn a_bookie_that_the_auditor_has_given_up_is_not_counted_on() {
        let (id, service) = (BookieId(1), Service::Active);
        let counts = |reach| {
            let (under_replicated, badly_zoned, unreadable, bytes_to_copy, obstacles) = Default::default();
            let bookies = [(id, audit::Standing { service, reach, records: 1, obstacles })].into();
            let audit = Some(Report { auditor: id, under_replicated, badly_zoned, unreadable, bytes_to_copy, bookies });
            let bookies = [(id, Registration { id, address: "bookie".into(), zone: None, service })].into();
            Pool { bookies, audit, frozen: None }.counts_on(id)
        };
        assert_eq!(
            [Reach::Connected, Reach::Away, Reach::Lost, Reach::Superseded].map(counts),
            [true, true, false, false]
        );
    }

    #[test]
    fn an_open_ledger_needs_a_member_of_every_quorum_and_a_closed_one_a_complete_copy() {
        assert!(survives_on(State::Open, &[2, 3]) && !survives_on(State::Open, &[1]));
        let closed = State::Closed(Extent::empty(Position(0)));
        assert!(survives_on(closed, &[1]) && !survives_on(closed, &[3]));
    }
}
