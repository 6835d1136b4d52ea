//! The rules by which a bookie accepts entries, fences and deletions, and the one order in which it does.
//!
//! The state here runs ahead of the disk. Each decision is made, and queued for the ledger's journal together with its
//! answer, under one lock, and the journal lets the answer go only after a sync. So an answer counts everything that was
//! accepted before it, and is durable when it is heard.
//!
//! - A writer's entry is taken only if it extends the ledger's gapless prefix and the ledger is not fenced.
//! - At or below the horizon only a record creates a ledger, and an unknown one is as good as fenced. The horizon here
//!   is always one that has been synced.
//! - Only an entry is ever refused for want of room. Fences and deletions are how a full bookie is freed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry as MapEntry;
use std::sync::{Arc, Mutex};

use daybook_ledger::protocol::{Answer, CallId, Holding, Need, Refusal, Response, Room};
use daybook_ledger::{Entry, EntryId, LedgerId};
use tokio::sync::{Semaphore, oneshot};

use crate::format::group::Record;
use crate::journal::{Batch, Queue, Reply};
use crate::metrics;
use crate::outbox::Outbox;
use crate::storage::{EntrySet, Shelf, Storage};

/// What a request costs in memory besides its bytes.
const OVERHEAD_BYTES: usize = 256;

/// A request that goes by way of a journal. Its payloads have been verified.
pub(crate) enum Ask {
    Add(Entry, Need),
    Probe(CallId, LedgerId),
    Fence(CallId, LedgerId),
    Fill(CallId, Vec<Entry>, Need),
}

/// A journal has failed, or the bookie is stopping.
#[derive(Debug)]
pub(crate) struct Unwritable;

pub(crate) struct Admission {
    state: Mutex<State>,
    storage: Arc<Storage>,
    /// Bytes that may still be queued for the journals.
    memory: Arc<Semaphore>,
    capacity: u32,
}

struct State {
    ledgers: BTreeMap<LedgerId, Accepted>,
    horizon: LedgerId,
    /// Empty once the bookie is stopping.
    queues: Vec<Queue>,
    /// One for each journal: the batch that is being put together.
    drafts: Vec<Draft>,
    /// One for each journal: which entries its disks take.
    rooms: Vec<Room>,
    /// Takes the next new ledger, unless another has more room.
    next_journal: usize,
}

struct Accepted {
    journal: usize,
    entries: EntrySet,
    fenced: bool,
    /// Its deletion is not synced yet, so what is said of it must still wait for its journal.
    deleted: bool,
}

#[derive(Default)]
struct Draft {
    records: Vec<Record>,
    responses: Vec<Response>,
}

impl Ask {
    fn cost(&self) -> usize {
        let cost = |entry: &Entry| OVERHEAD_BYTES + entry.encoded_length();
        match self {
            Self::Add(entry, _) => cost(entry),
            Self::Fill(_, entries, _) => entries.iter().map(cost).sum(),
            Self::Probe(..) | Self::Fence(..) => OVERHEAD_BYTES,
        }
    }
}

impl Admission {
    /// `queues` are those of `shelves`, in order.
    pub(crate) fn new(shelves: &[Arc<Shelf>], queues: Vec<Queue>, queue_bytes: usize) -> Self {
        let drafts = queues.iter().map(|_| Draft::default()).collect();
        let mut state = State {
            ledgers: BTreeMap::new(),
            horizon: LedgerId::default(),
            queues,
            drafts,
            rooms: Vec::new(),
            next_journal: 0,
        };
        for (journal, shelf) in shelves.iter().enumerate() {
            shelf.with_catalog(|catalog| {
                state.horizon = state.horizon.max(catalog.horizon);
                state.ledgers.extend(catalog.ledgers.iter().map(|(ledger, held)| {
                    (*ledger, Accepted { journal, entries: held.entries.clone(), fenced: held.fenced, deleted: false })
                }));
            });
        }
        metrics::LEDGERS.set(state.ledgers.len() as i64);
        let storage = shelves[0].storage.clone();
        let capacity = (queue_bytes as u64).min(storage.directories.queue_bytes()).clamp(1, u32::MAX.into()) as u32;
        Self { state: state.into(), storage, memory: Arc::new(Semaphore::new(capacity as usize)), capacity }
    }

    /// Waits for memory, then acts on all of `asks` in order. What is larger than all the memory is admitted alone.
    pub(crate) async fn admit(&self, asks: &mut Vec<Ask>, outbox: &Arc<Outbox>) {
        let cost = asks.iter().map(Ask::cost).sum::<usize>();
        let share = self.memory.clone().acquire_many_owned(cost.min(self.capacity as usize) as u32).await;
        let share = Arc::new(share.expect("the semaphore is never closed"));

        let mut at_once = Vec::new();
        let state = &mut *self.state.lock().unwrap();
        self.find_room(state, cost.max(self.capacity as usize - self.memory.available_permits()));
        at_once.extend(asks.drain(..).filter_map(|ask| state.decide(ask)));
        for (Draft { records, responses }, queue) in state.drafts.iter_mut().map(std::mem::take).zip(&state.queues) {
            if !responses.is_empty() {
                let reply = Reply::Connection { outbox: outbox.clone(), responses, _memory: share.clone() };
                let _ = queue.send(Batch { records, reply });
            }
        }
        metrics::LEDGERS.set(state.ledgers.len() as i64);
        if !at_once.is_empty() {
            outbox.post(&mut at_once);
            outbox.wake();
        }
    }

    /// Journals this bookie's own copy of consecutive, verified entries of one ledger, as it would a fill.
    pub(crate) async fn copy(&self, entries: Vec<Entry>, need: Need) -> Result<Holding, Refusal> {
        let (outbox, mut responses) = (Arc::new(Outbox::default()), Vec::new());
        self.admit(&mut vec![Ask::Fill(CallId(0), entries, need)], &outbox).await;
        outbox.take(&mut responses).await;
        match responses.pop() {
            Some(Response::Answer(_, Ok(Answer::Holding(holding)))) => Ok(holding),
            Some(Response::Answer(_, Err(refusal))) => Err(refusal),
            other => unreachable!("a fill was answered with {other:?}"),
        }
    }

    /// Journals verified entries again that were accepted once and cannot be read. An entry's content is fixed by its
    /// ledger and id, so this changes nothing that the bookie has said, and the ledger's writer may go on.
    /// They take the place of what is damaged, so they may use the reserve.
    pub(crate) async fn mend(&self, entries: Vec<Entry>) -> Result<(), Refusal> {
        let mut outcome = Ok(());
        let synced = self.commit(|state| {
            for entry in entries {
                match state.ledgers.get(&entry.header.ledger).filter(|held| held.entries.contains(entry.header.id)) {
                    Some(held) if state.rooms[held.journal].admits(Need::Essential) => {
                        state.drafts[held.journal].records.push(Record::Entry(entry));
                        metrics::MENDED_ENTRIES.inc();
                    }
                    Some(_) => outcome = Err(Refusal::Full),
                    None => {}
                }
            }
        });
        synced.await.map_err(|Unwritable| Refusal::Unwritable).and(outcome)
    }

    /// Creates those that the bookie lacks of the ledgers whose records name it, each with whether its writer may add
    /// to it here. Returns once they exist durably, however they came to.
    pub(crate) async fn create(&self, ledgers: &[(LedgerId, bool)]) -> Result<(), Unwritable> {
        self.commit(|state| {
            for &(ledger, writable) in ledgers {
                if !state.ledgers.contains_key(&ledger) {
                    // At or below the horizon, someone may have been told that it is fenced.
                    let fenced = !writable || ledger <= state.horizon;
                    let (accepted, draft) = state.hold(ledger);
                    accepted.fenced = fenced;
                    draft.records.push(if fenced { Record::Fence(ledger) } else { Record::Create(ledger) });
                }
            }
        })
        .await
    }

    /// Deletes ledgers durably. Every ledger up to `followed` whose record names this bookie must have been created.
    pub(crate) async fn delete(&self, ledgers: &[LedgerId], followed: LedgerId) -> Result<(), Unwritable> {
        // The horizon passes a ledger first, or its writer could create it anew.
        let horizon = self.state.lock().unwrap().horizon;
        if ledgers.iter().any(|ledger| *ledger > horizon) {
            self.commit(|state| state.drafts[0].records.push(Record::Horizon(followed))).await?;
            self.state.lock().unwrap().horizon = horizon.max(followed);
        }
        self.commit(|state| {
            for ledger in ledgers {
                if let Some(accepted) = state.ledgers.get_mut(ledger) {
                    (accepted.entries, accepted.fenced, accepted.deleted) = (EntrySet::default(), true, true);
                    state.drafts[accepted.journal].records.push(Record::Delete(*ledger));
                }
            }
        })
        .await?;
        let mut state = self.state.lock().unwrap();
        ledgers.iter().for_each(|ledger| drop(state.ledgers.remove(ledger)));
        metrics::LEDGERS.set(state.ledgers.len() as i64);
        Ok(())
    }

    /// Makes a change, and waits until every journal has synced that and all before it.
    async fn commit(&self, change: impl FnOnce(&mut State)) -> Result<(), Unwritable> {
        let mut waits = Vec::new();
        {
            let state = &mut *self.state.lock().unwrap();
            self.find_room(state, 0);
            change(state);
            for (journal, draft) in state.drafts.iter_mut().map(std::mem::take).enumerate() {
                let (waiter, synced) = oneshot::channel();
                let batch = Batch { records: draft.records, reply: Reply::Waiter(waiter) };
                state.queues.get(journal).ok_or(Unwritable)?.send(batch).map_err(|_| Unwritable)?;
                waits.push(synced);
            }
            metrics::LEDGERS.set(state.ledgers.len() as i64);
        }
        for synced in waits {
            synced.await.map_err(|_| Unwritable)?;
        }
        Ok(())
    }

    fn find_room(&self, state: &mut State, queued_bytes: usize) {
        state.rooms.clear();
        state.rooms.extend(self.storage.directories.rooms(queued_bytes as u64));
    }

    /// Lets the journals finish. Nothing more reaches them, or is answered by them.
    pub(crate) fn close(&self) {
        self.state.lock().unwrap().queues.clear();
    }
}

impl State {
    /// Returns the response if it depends on nothing that is still to be synced.
    fn decide(&mut self, ask: Ask) -> Option<Response> {
        let holding = |call, entries, fenced| Response::Answer(call, Ok(Answer::Holding(Holding { entries, fenced })));
        let (call, ledger, fill) = match ask {
            Ask::Add(entry, need) => return self.add(entry, need),
            Ask::Probe(call, ledger) => {
                let Some(accepted) = self.ledgers.get(&ledger) else {
                    return Some(holding(call, EntryId::FIRST, ledger <= self.horizon));
                };
                self.drafts[accepted.journal].responses.push(holding(call, accepted.entries.prefix(), accepted.fenced));
                return None;
            }
            Ask::Fence(call, ledger) => (call, ledger, Vec::new()),
            Ask::Fill(call, entries, need) if self.lacks_room(&entries, need) => {
                return Some(Response::Answer(call, Err(Refusal::Full)));
            }
            Ask::Fill(call, entries, _) => (call, entries[0].header.ledger, entries),
        };
        let gone = match fill.is_empty() {
            true => holding(call, EntryId::FIRST, true),
            false => Response::Answer(call, Err(Refusal::Missing)),
        };
        if ledger <= self.horizon && !self.ledgers.contains_key(&ledger) {
            return Some(gone);
        }
        let (accepted, draft) = self.hold(ledger);
        if accepted.deleted {
            draft.responses.push(gone);
            return None;
        }
        if !std::mem::replace(&mut accepted.fenced, true) {
            draft.records.push(Record::Fence(ledger));
        }
        let new = fill.into_iter().filter(|entry| accepted.entries.insert(entry.header.id));
        draft.records.extend(new.map(Record::Entry));
        draft.responses.push(holding(call, accepted.entries.prefix(), true));
        None
    }

    fn add(&mut self, entry: Entry, need: Need) -> Option<Response> {
        let (ledger, id) = (entry.header.ledger, entry.header.id);
        let [fenced, full] = [Refusal::Fenced, Refusal::Full].map(|refusal| Response::Rejected { ledger, refusal });
        let lacks_room = self.lacks_room(std::slice::from_ref(&entry), need);
        let (accepted, draft) = match self.ledgers.get_mut(&ledger) {
            Some(accepted) => {
                let draft = &mut self.drafts[accepted.journal];
                (accepted, draft)
            }
            None if ledger <= self.horizon => return Some(fenced),
            None if lacks_room => return Some(full),
            None if id == EntryId::FIRST => self.hold(ledger),
            None => return None,
        };
        if accepted.fenced {
            draft.responses.push(fenced);
        } else if lacks_room {
            draft.responses.push(full);
        } else if id == accepted.entries.prefix() {
            accepted.entries.insert(id);
            draft.records.push(Record::Entry(entry));
            draft.responses.push(Response::Synced { ledger, entries: id.next() });
        }
        None
    }

    /// Whether these entries of one ledger have to be refused. Those that are here already need no room.
    fn lacks_room(&self, entries: &[Entry], need: Need) -> bool {
        if self.rooms.iter().all(|room| room.admits(need)) {
            return false;
        }
        let lacks = match self.ledgers.get(&entries[0].header.ledger) {
            Some(held) if entries.iter().all(|entry| held.entries.contains(entry.header.id)) => false,
            Some(held) => !self.rooms[held.journal].admits(need),
            None => !self.rooms.iter().any(|room| room.admits(need)),
        };
        metrics::FULL_REFUSALS.inc_by(lacks.into());
        lacks
    }

    /// The ledger, which is given a journal if it is new, and that journal's draft.
    fn hold(&mut self, ledger: LedgerId) -> (&mut Accepted, &mut Draft) {
        let accepted = match self.ledgers.entry(ledger) {
            MapEntry::Occupied(known) => known.into_mut(),
            MapEntry::Vacant(new) => {
                let in_turn = (self.next_journal..self.drafts.len()).chain(0..self.next_journal);
                let journal = in_turn.min_by_key(|journal| Reverse(self.rooms[*journal])).expect("there is a journal");
                self.next_journal = (journal + 1) % self.drafts.len();
                new.insert(Accepted { journal, entries: EntrySet::default(), fenced: false, deleted: false })
            }
        };
        let draft = &mut self.drafts[accepted.journal];
        (accepted, draft)
    }
}
