//! What the records and the chains are to be, given a survey.

use std::collections::{BTreeMap, BTreeSet};

use daybook_metadata::{Revision, Txn, Write};

use super::lineage::{self, Candidate, Harm};
use super::survey::{Found, Survey};
use crate::chain::{self, Chain};
use crate::ids::{BookieId, EntryId, Epoch, Generation, LedgerId, LogId, Position};
use crate::record::{self, Copy, Ledger, Record, State};
use crate::registry::{self, Registration};

/// Holds the records of the ledgers that a restore deletes, by id, since two of them may claim one key or none.
const DROPPED: &str = "_dropped";
/// An owner that writes nothing leaves no trace of its epoch, though clients remember it. So each generation's epochs
/// start at a multiple of the first of these, and at least the second above any that is known.
const EPOCHS_PER_GENERATION: u32 = 1 << 20;
const EPOCH_MARGIN: u32 = 1 << 16;
/// Leaves a billion assignments below the largest epoch that a signed number holds.
const MAX_EPOCH_FLOOR: u32 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Plan {
    pub generation: Generation,
    pub logs: BTreeMap<LogId, RestoredLog>,
    pub heard: BTreeSet<BookieId>,
    pub given_up: Vec<Registration>,
    /// Ledgers that are deleted, entries and all, since they have no record and no first note that can be read.
    pub undescribed: Vec<LedgerId>,
    /// Ledgers that are deleted since another has their id. Each goes by the name in its first note, which may be all
    /// that is left of its log.
    pub rivals: Vec<(String, Harm)>,
    /// What is to be stored, where that is not what is. `None` deletes.
    pub(super) records: BTreeMap<String, Option<Record>>,
}

#[derive(Clone, Debug, Default)]
pub struct RestoredLog {
    pub newest: Option<Newest>,
    /// How many ledgers it keeps, and how many of those the store lacked.
    pub ledgers: usize,
    pub adopted: usize,
    /// Records whose ledgers no bookie holds.
    pub dropped: usize,
    pub harms: Vec<Harm>,
    pub(super) chain: Chain,
}

/// What the latest of a log's first notes says of it.
#[derive(Clone, Debug)]
pub struct Newest {
    pub ledger: LedgerId,
    pub name: String,
    pub copies: usize,
    pub minimum_copies: usize,
}

impl Plan {
    pub fn new(survey: &Survey) -> Self {
        let Survey { generation, heard, given_up, .. } = survey;
        let (logs, undescribed, records) = Default::default();
        let mut plan = Self {
            generation: *generation,
            logs,
            heard: heard.clone(),
            given_up: given_up.clone(),
            undescribed,
            rivals: rivals(survey),
            records,
        };
        for (log, chain) in &survey.chains {
            plan.include(log.clone()).chain = chain.clone();
        }
        let (mut wanted, nothing) = (BTreeMap::new(), Found::default());
        let (claims, stored) = plan.sort_into_logs(survey, &nothing);
        for (id, candidates) in claims {
            let log = plan.include(id.clone());
            for Candidate { id, number, record, found } in &candidates {
                log.chain.ledgers = log.chain.ledgers.max(number.saturating_add(1));
                log.chain.epoch = log.chain.epoch.max(record.epoch);
                log.dropped += usize::from(found.longest() == EntryId::FIRST && stored.contains(id));
            }
            let lineage = lineage::trace(candidates, heard);
            (log.ledgers, log.harms) = (lineage.kept.len(), lineage.harms);
            if let Some((_, last)) = lineage.kept.first() {
                log.chain.end = match last.state {
                    // Positions that were closed and are lost are not used again.
                    State::Closed(extent) => log.chain.end.max(extent.end),
                    _ => last.first,
                };
            }
            for (candidate, record) in lineage.kept {
                if let Some(note) = candidate.found.description.as_ref().filter(|_| log.newest.is_none()) {
                    let Record { copies, minimum_copies, .. } = note.record;
                    log.chain.name.clone_from(&note.name);
                    log.newest = Some(Newest { ledger: candidate.id, name: note.name.clone(), copies, minimum_copies });
                }
                log.adopted += usize::from(!stored.contains(&candidate.id));
                wanted.insert(candidate.id, (record::key(&id, candidate.number), record));
            }
        }
        order_drops(survey, &mut wanted);
        plan.records = differences(&survey.records, wanted);
        plan
    }

    /// Sees that the log has a chain, and so an epoch above any that it has had, even if nothing is known of it.
    pub fn include(&mut self, log: LogId) -> &mut RestoredLog {
        self.logs.entry(log).or_default()
    }

    /// The ledgers that claim a place in each log, and which of them have a record.
    fn sort_into_logs<'a>(
        &mut self,
        survey: &'a Survey,
        nothing: &'a Found,
    ) -> (BTreeMap<LogId, Vec<Candidate<'a>>>, BTreeSet<LedgerId>) {
        let (mut claims, mut stored) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        let dropped = record::prefix(&LogId::new(DROPPED));
        for ledger in &survey.records {
            let found = survey.found.get(&ledger.id).unwrap_or(nothing);
            // The record of another ledger that was given the same id says nothing of this one.
            if ledger.key.starts_with(&dropped) || found.description.as_ref().is_none_or(|it| it.describes(ledger)) {
                stored.insert(ledger.id);
                if let Some((log, number)) =
                    record::place(&ledger.key).filter(|_| ledger.record.state != State::Deleted)
                {
                    claims.entry(log).or_default().push(Candidate {
                        id: ledger.id,
                        number,
                        record: &ledger.record,
                        found,
                    });
                }
            }
        }
        for (&id, found) in survey.found.iter().filter(|(id, _)| !stored.contains(id)) {
            match found.description.as_ref().and_then(|it| Some((record::place(&it.key)?, &it.record))) {
                Some(((log, number), record)) => {
                    claims.entry(log).or_default().push(Candidate { id, number, record, found })
                }
                None if found.longest() > EntryId::FIRST => self.undescribed.push(id),
                None => {}
            }
        }
        (claims, stored)
    }

    pub(super) fn chains(&self) -> impl Iterator<Item = (&LogId, Chain)> {
        let floor = u32::from(self.generation.0).saturating_mul(EPOCHS_PER_GENERATION).min(MAX_EPOCH_FLOOR);
        self.logs.iter().map(move |(id, log)| {
            // An owner is known by a revision, and revisions will be used again.
            (
                id,
                Chain {
                    owner: None,
                    epoch: Epoch(floor.max(log.chain.epoch.0.saturating_add(EPOCH_MARGIN))),
                    ..log.chain.clone()
                },
            )
        })
    }

    /// The bookies go first, so that a later run does not wait for one whose ledgers this run has written off. The
    /// chains come next, since they remember the numbers and epochs of records that are about to go.
    pub(super) fn writes(&self) -> Vec<Write> {
        let mut txn = self.given_up.iter().fold(Txn::new(), |txn, bookie| txn.put(registry::key(bookie.id), bookie));
        txn = self.chains().fold(txn, |txn, (log, chain)| txn.put(chain::key(log), &chain));
        // A record that moves is written in its new place before it leaves the old.
        let dropped = record::prefix(&LogId::new(DROPPED));
        let (moved, rest): (Vec<_>, Vec<_>) = self.records.iter().partition(|(key, _)| key.starts_with(&dropped));
        for (key, record) in moved.into_iter().chain(rest) {
            txn = match record {
                Some(record) => txn.put(key, record),
                None => txn.delete(key),
            };
        }
        txn.writes
    }
}

fn rivals(survey: &Survey) -> Vec<(String, Harm)> {
    let mut harms = Vec::new();
    for (&ledger, found) in &survey.found {
        // A first note alone is no loss.
        for (note, entries) in found.rivals.iter().filter(|(_, entries)| *entries > EntryId::FIRST.next()) {
            harms.push((note.name.clone(), Harm::Displaced { ledger, first: note.record.first, entries: *entries }));
        }
    }
    harms
}

/// Tells every bookie to drop what it has and is not to keep. That includes a bookie that a record names and that has
/// nothing: it may be following that record just now, and create the ledger.
fn order_drops(survey: &Survey, wanted: &mut BTreeMap<LedgerId, (String, Record)>) {
    let named = survey.records.iter().flat_map(|ledger| ledger.record.holders.keys().map(|holder| (ledger.id, holder)));
    let found =
        survey.found.iter().flat_map(|(id, it)| it.copies.keys().chain(&it.impostors).map(|holder| (*id, holder)));
    // Dropping this ledger, which never was, takes each horizon into the new generation. From then on no writer from
    // before the restore can create a ledger, and a later restore finds that the generation has been used.
    let threshold = survey.heard.iter().map(|bookie| (LedgerId::at(survey.generation, Revision::ABSENT), bookie));
    for (id, holder) in named.chain(found).chain(threshold).filter(|(_, holder)| survey.heard.contains(holder)) {
        let (_, record) = wanted.entry(id).or_insert_with(|| (record::key(&LogId::new(DROPPED), id.0), deleted(id)));
        record.holders.entry(*holder).or_insert(Copy::Drop);
    }
}

fn deleted(id: LedgerId) -> Record {
    Record {
        generation: id.generation(),
        id: Some(id),
        epoch: Epoch::default(),
        first: Position::default(),
        ensemble: Vec::new(),
        quorum: 0,
        copies: 0,
        minimum_copies: 0,
        state: State::Deleted,
        holders: BTreeMap::new(),
        stalled: BTreeSet::new(),
        output: None,
    }
}

fn differences(stored: &[Ledger], wanted: BTreeMap<LedgerId, (String, Record)>) -> BTreeMap<String, Option<Record>> {
    let mut stored: BTreeMap<_, _> = stored.iter().map(|ledger| (&ledger.key, ledger)).collect();
    let mut changes = BTreeMap::new();
    for (id, (key, record)) in wanted {
        if !stored.remove(&key).is_some_and(|stored| stored.id == id && stored.record == record) {
            changes.insert(key, Some(Record { id: Some(id), ..record }));
        }
    }
    changes.extend(stored.into_keys().map(|key| (key.clone(), None)));
    changes
}
