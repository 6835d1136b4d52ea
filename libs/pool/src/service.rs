//! Taking a bookie out of service: draining it, and retiring it.

use std::collections::{BTreeMap, BTreeSet};

use daybook_admin::{Bookie, Code, Error, Retirement};
use daybook_ledger::BookieId;
use daybook_ledger::audit::{self, Reach, Report};
use daybook_ledger::record::{Copy, Record, State};
use daybook_ledger::registry::{self, Registration, Service};

use crate::Pool;
use crate::names::Names;
use crate::records::Recorded;
use crate::terms::{store_failed, store_is_away};

const MAX_LAST_COPY_EXAMPLES: usize = 1000;

impl Pool {
    pub(crate) async fn bookie(&self, id: BookieId) -> Result<Bookie, Error> {
        let survey = self.survey().await?;
        survey.bookie(id).await.ok_or_else(if survey.metadata_available { unknown_bookie } else { store_is_away })
    }

    pub(crate) async fn drain(&self, id: BookieId, cancel: bool) -> Result<Bookie, Error> {
        self.check_is_a_cluster()?;
        self.set_service(id, if cancel { Service::Active } else { Service::Draining }).await?;
        self.bookie(id).await
    }

    pub(crate) async fn effect_of_retiring(&self, id: BookieId) -> Result<Retirement, Error> {
        self.check_is_a_cluster()?;
        let store = &*self.store;
        let (bookies, audit) = tokio::try_join!(registry::read(store), audit::read(store)).map_err(store_failed)?;
        let remains = |other| other != id && is_counted_on(other, &bookies, audit.as_ref());
        let (mut ledgers, mut at_stake) = (0, BTreeSet::new());
        self.scan(|Recorded { log, record, .. }| {
            if record.is_kept_by(id) {
                ledgers += 1;
                at_stake.extend((!survives(&record, remains)).then_some(log));
            }
        })
        .await?;
        let names = Names::read(store, at_stake.iter()).await.map_err(store_failed)?;
        at_stake.retain(|log| names.exists(log));
        let mut last_copy_examples = names.partitions(&at_stake);
        last_copy_examples.truncate(MAX_LAST_COPY_EXAMPLES);
        Ok(Retirement { bookie: self.bookie(id).await?, ledgers, last_copies: at_stake.len(), last_copy_examples })
    }

    pub(crate) async fn retire(&self, id: BookieId, accept_loss: bool) -> Result<Retirement, Error> {
        let effect = self.effect_of_retiring(id).await?;
        if effect.last_copies > 0 && !accept_loss {
            return Err(Error::new(
                Code::WouldLoseRecords,
                format!(
                    "the bookie may have the last copy of some records, in {} of the partitions",
                    effect.last_copies
                ),
                "Drain it instead, or look at the effect, and then send acceptLoss",
            ));
        }
        self.set_service(id, Service::Retired).await?;
        Ok(Retirement { bookie: self.bookie(id).await?, ..effect })
    }

    async fn set_service(&self, id: BookieId, service: Service) -> Result<(), Error> {
        let stored = registry::set_service(&*self.store, id, service).await.map_err(store_failed)?;
        if stored.ok_or_else(unknown_bookie)?.service != service {
            let hint = "If its disks are sound, start it again: it takes a new id";
            return Err(Error::new(Code::BookieRetired, "the bookie is retired, which is final", hint));
        }
        tracing::info!(bookie = %id, ?service, "changed a bookie's service");
        Ok(())
    }

    fn check_is_a_cluster(&self) -> Result<(), Error> {
        let message = "a standalone server has one bookie, which cannot be taken out of service";
        if self.is_standalone { Err(Error::new(Code::Unsupported, message, "This is for a cluster")) } else { Ok(()) }
    }
}

fn unknown_bookie() -> Error {
    Error::new(Code::UnknownBookie, "no such bookie is registered", "`daybook cluster nodes` lists those that are")
}

/// Whether a bookie can be expected to have its copies. A wiped one is not retired while anything depends on it.
fn is_counted_on(id: BookieId, bookies: &BTreeMap<BookieId, Registration>, audit: Option<&Report>) -> bool {
    let standing = audit.and_then(|report| report.bookies.get(&id));
    bookies.get(&id).is_some_and(|it| it.service != Service::Retired)
        && !standing.is_some_and(|it| matches!(it.reach, Reach::Lost | Reach::Superseded))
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
            is_counted_on(id, &bookies, audit.as_ref())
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
