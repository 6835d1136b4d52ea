//! Finds the id that a request or a deadline concerns, and turns each change of it into a record and its effects.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use daybook_wire::{Outcome, ResponseError};

use super::transaction::{Judged, Verdict};
use super::{EndRequest, InitRequest, Partitions, State, Transaction, Version, record};
use crate::config::Now;
use crate::deadlines::Deadlines;
use crate::ids::{Producer, ProducerId, TransactionalId};
use crate::outbox::{Held, Outbox, Write};
use crate::records::MAX_STRING_BYTES;

/// The largest record of an open transaction. That is room for 250,000 partitions, or 4,000 topics of the longest name.
const MAX_OPEN_RECORD_BYTES: usize = 1 << 20;
/// Leaves room for what the end of a transaction adds to its record, since that must never be refused.
const MAX_WRITE_BYTES: usize = 2 * MAX_OPEN_RECORD_BYTES;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// `transactional.id.expiration.ms`.
    pub id_expiration: Duration,
}

/// What came of a request.
#[derive(Debug)]
#[must_use]
pub enum Step<T> {
    /// It made a record. If that becomes durable, this coordinator had not been replaced when the request came.
    Wrote(Held<T>),
    /// It changed nothing, so nothing yet shows that this coordinator is still the current one.
    Read(Held<Result<T, ResponseError>>),
    /// Ask again once the id's markers are written.
    AwaitMarkers,
    /// Ask again, with a producer id that has never been used.
    NeedsProducerId,
}

/// A decided outcome, which each of the partitions has to be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Markers {
    pub id: TransactionalId,
    pub producer: Producer,
    /// In the second, the producer's epoch is later than that of the transaction's records.
    pub version: Version,
    pub outcome: Outcome,
    pub partitions: Partitions,
}

/// Made by a [`Loader`](super::Loader). After each call, take its effects with the `poll_*` methods.
pub struct Coordinator {
    config: Config,
    transactions: BTreeMap<TransactionalId, Transaction>,
    open: usize,
    /// When an ongoing transaction is aborted, or an idle id forgotten.
    deadlines: Deadlines<TransactionalId>,
    outbox: Outbox,
    /// At most one for each id.
    markers: VecDeque<(TransactionalId, Held<Markers>)>,
}

impl Coordinator {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config,
            transactions: BTreeMap::new(),
            open: 0,
            deadlines: Deadlines::new(),
            outbox: Outbox::new(MAX_WRITE_BYTES),
            markers: VecDeque::new(),
        }
    }

    /// InitProducerId.
    pub fn init(
        &mut self,
        now: Now,
        id: &TransactionalId,
        request: InitRequest,
        fresh: Option<ProducerId>,
    ) -> Step<Producer> {
        let judged = match self.transactions.get(id) {
            None => Ok(Transaction::create(request, fresh)),
            Some(open) if open.stands_in_the_way_of(request) => {
                self.store(now, id, open.prepared(Outcome::Abort));
                Ok(Verdict::AwaitMarkers)
            }
            Some(known) => known.init(request, fresh),
        };
        self.carry_out(now, id, judged)
    }

    /// AddPartitionsToTxn and AddOffsetsToTxn, for partitions that exist: the caller knows the topics.
    pub fn add(
        &mut self,
        now: Now,
        id: &TransactionalId,
        producer: Producer,
        partitions: &Partitions,
        version: Version,
    ) -> Step<()> {
        let judged = self.find(id).and_then(|known| match known.add(now.unix_ms, producer, partitions, version)? {
            Verdict::Change(next, ()) if next.encode().len() > MAX_OPEN_RECORD_BYTES => {
                Err(ResponseError::InvalidRequest)
            }
            verdict => Ok(verdict),
        });
        self.carry_out(now, id, judged)
    }

    /// AddPartitionsToTxn that only verifies: those of `partitions` that are in the transaction.
    pub fn verify(
        &mut self,
        now: Now,
        id: &TransactionalId,
        producer: Producer,
        partitions: &Partitions,
    ) -> Step<Partitions> {
        let judged = self.find(id).and_then(|known| known.verify(producer, partitions));
        self.carry_out(now, id, judged)
    }

    /// EndTxn. The answer is who the producer is from now on. It waits for the decision, but not for the markers.
    pub fn end(
        &mut self,
        now: Now,
        id: &TransactionalId,
        request: EndRequest,
        fresh: Option<ProducerId>,
    ) -> Step<Producer> {
        let judged = self.find(id).and_then(|known| known.end(now.unix_ms, request, fresh));
        self.carry_out(now, id, judged)
    }

    /// These partitions have their marker, or need none. Returns whether they were the last.
    pub fn markers_written(&mut self, now: Now, id: &TransactionalId, partitions: &Partitions) -> bool {
        let known = self.transactions.get_mut(id).expect("an id with markers under way does not expire");
        let State::Prepare(outcome) = known.state else { panic!("{id:?} has no markers under way") };
        for (topic, index) in partitions.iter() {
            known.partitions.remove(topic, index);
        }
        let all_written = known.partitions.is_empty();
        if all_written {
            let completed = known.completed(outcome);
            self.store(now, id, completed);
        }
        all_written
    }

    pub fn describe(&self, id: &TransactionalId) -> Held<Option<Transaction>> {
        self.outbox.hold(self.transactions.get(id).cloned())
    }

    pub fn list(&self) -> impl Iterator<Item = (&TransactionalId, &Transaction)> {
        self.transactions.iter()
    }

    /// How many transactions have begun, and do not have all their markers yet.
    pub fn open(&self) -> usize {
        self.open
    }

    /// Acts on every deadline that has passed. Returns how many transactions that aborted.
    pub fn handle_timeout(&mut self, now: Now) -> u64 {
        let mut aborted = 0;
        while let Some(id) = self.deadlines.pop_due(now.instant) {
            let known = &self.transactions[&id];
            if known.state == State::Ongoing {
                tracing::info!(?id, timeout_ms = known.timeout_ms, "aborting a transaction that has timed out");
                self.store(now, &id, known.prepared(Outcome::Abort));
                aborted += 1;
            } else {
                self.write(&id, None);
                self.transactions.remove(&id);
            }
        }
        aborted
    }

    /// When to call [`Self::handle_timeout`] next.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadlines.earliest()
    }

    /// The next records to append. Writes must reach the log in this order.
    pub fn poll_write(&mut self) -> Option<Write> {
        self.outbox.pop_write()
    }

    /// The next markers to send, and to report to [`Self::markers_written`] even if there are no partitions.
    pub fn poll_markers(&mut self) -> Option<(TransactionalId, Held<Markers>)> {
        self.markers.pop_front()
    }

    fn find(&self, id: &TransactionalId) -> Result<&Transaction, ResponseError> {
        self.transactions.get(id).ok_or(ResponseError::InvalidProducerIdMapping)
    }

    fn carry_out<T>(&mut self, now: Now, id: &TransactionalId, judged: Judged<T>) -> Step<T> {
        let answer = match judged {
            Ok(Verdict::AwaitMarkers) => return Step::AwaitMarkers,
            Ok(Verdict::NeedsProducerId) => return Step::NeedsProducerId,
            Ok(Verdict::Change(..)) if id.as_str().len() > MAX_STRING_BYTES => Err(ResponseError::InvalidRequest),
            Ok(Verdict::Change(..)) if self.outbox.is_full() => Err(ResponseError::CoordinatorNotAvailable),
            Ok(Verdict::Change(next, answer)) => {
                self.store(now, id, next);
                return Step::Wrote(self.outbox.hold(answer));
            }
            Ok(Verdict::Same(answer)) => Ok(answer),
            Err(error) => Err(error),
        };
        Step::Read(self.outbox.hold(answer))
    }

    fn store(&mut self, now: Now, id: &TransactionalId, mut transaction: Transaction) {
        transaction.updated_at = now.unix_ms;
        self.write(id, Some(&transaction));
        self.adopt(now, id, transaction);
    }

    fn write(&mut self, id: &TransactionalId, transaction: Option<&Transaction>) {
        let written = self.outbox.write([record::of(id, transaction)]);
        assert!(written.is_ok(), "the size of {id:?} was checked as it grew");
    }

    /// Takes on a state that is in the log, or on its way there, and starts whatever follows from it.
    pub(super) fn adopt(&mut self, now: Now, id: &TransactionalId, transaction: Transaction) {
        // Another broker's clock may have stamped the record. One that runs ahead must not put a deadline off for ever.
        let after = |since: i64, limit: Duration| {
            let passed = Duration::from_millis(now.unix_ms.saturating_sub(since).try_into().unwrap_or(0));
            now.instant + limit.saturating_sub(passed)
        };
        match transaction.state {
            State::Ongoing => {
                let timeout = Duration::from_millis(transaction.timeout_ms.try_into().unwrap_or(0));
                self.deadlines.set(id.clone(), after(transaction.started_at, timeout));
            }
            State::Prepare(outcome) => {
                self.deadlines.cancel(id);
                let (producer, partitions) = (transaction.producer, transaction.partitions.clone());
                let markers = Markers { id: id.clone(), producer, version: transaction.version, outcome, partitions };
                self.markers.push_back((id.clone(), self.outbox.hold(markers)));
            }
            State::Empty | State::Complete(_) => {
                self.deadlines.set(id.clone(), after(transaction.updated_at, self.config.id_expiration));
            }
        }
        self.open += usize::from(transaction.state.is_open());
        let before = self.transactions.insert(id.clone(), transaction);
        self.open -= usize::from(before.is_some_and(|before| before.state.is_open()));
    }
}
