//! What has really happened: every record, every entry that a writer sent, and all that each bookie has said.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use daybook_bookie::SimulatedDisk;
use daybook_ledger::era::Era;
use daybook_ledger::protocol::Holding;
use daybook_ledger::record::{Copy, Extent, Record, State};
use daybook_ledger::registry::{Registration, Service};
use daybook_ledger::{BookieId, Entry, EntryId, Epoch, LedgerId, LogId, Position};
use daybook_wire::Batch;

use crate::rig::model::Row;

pub(super) enum Event<'a> {
    /// A chain is written, or deleted.
    Chained {
        log: &'a LogId,
        epoch: Option<Epoch>,
    },
    /// A record sets out for the store. One that would open a ledger has no id yet.
    Proposed {
        by: &'a str,
        log: &'a LogId,
        ledger: Option<LedgerId>,
        record: &'a Record,
    },
    /// A record is written. One that is removed is given as deleted, and with no holders.
    Recorded {
        by: &'a str,
        log: &'a LogId,
        ledger: LedgerId,
        record: &'a Record,
    },
    /// All the writes of a transaction on a chain have been seen. It may have put an output in its inputs' place.
    Transacted {
        log: &'a LogId,
        swapped: bool,
    },
    /// A bookie that is starting says who it is. The store may never hear of it.
    Announced(&'a Registration),
    Registered(&'a Registration),
    EraChanged(&'a Era),

    SentAdd {
        by: &'a str,
        to: BookieId,
        entry: &'a Entry,
    },
    SentFence {
        by: &'a str,
        to: BookieId,
        ledger: LedgerId,
    },
    SentFill {
        by: &'a str,
        to: BookieId,
        entries: &'a [Entry],
    },
    SentRead {
        by: &'a str,
        to: BookieId,
        ledger: LedgerId,
    },
    ReceivedAdd {
        by: BookieId,
        entry: &'a Entry,
    },

    Synced {
        by: BookieId,
        ledger: LedgerId,
        entries: EntryId,
    },
    /// An add is turned away because the ledger is fenced.
    Rejected {
        by: BookieId,
        ledger: LedgerId,
    },
    /// A probe, a fence or a fill is answered.
    Answered {
        by: BookieId,
        question: &'a Question,
        holding: Holding,
    },
    Served {
        by: BookieId,
        entries: &'a [Entry],
    },

    /// A producer has been told that a batch is at this position, or a reader has found it there.
    Shown {
        log: &'a LogId,
        position: Position,
        batch: &'a Batch,
    },
    /// An owner is about to act on what it knows to be committed.
    Reached {
        log: &'a LogId,
        high_watermark: i64,
    },
    /// A consumer of committed records has fetched these offsets.
    Consumed {
        log: &'a LogId,
        offsets: Range<i64>,
        shown: &'a [Row],
        compacted: bool,
    },
}

/// A probe, a fence or a fill, and how the bookie stood when that reached it.
pub(super) struct Question {
    pub(super) ledger: LedgerId,
    /// Where a fill ends.
    pub(super) filled: EntryId,
    pub(super) before: Holder,
}

#[derive(Default)]
pub(super) struct Truth {
    /// Every ledger that there has been.
    pub(super) ledgers: BTreeMap<LedgerId, Story>,
    pub(super) logs: BTreeMap<LogId, Log>,
    pub(super) registry: BTreeMap<BookieId, Registration>,
    /// By address.
    pub(super) disks: BTreeMap<String, SimulatedDisk>,
    /// The id that each address last announced.
    pub(super) ids: BTreeMap<String, BookieId>,
    /// Ids that the run has ever wiped, rotted or retired, which are excused for what they then lack.
    pub(super) harmed: BTreeSet<BookieId>,
}

#[derive(Default)]
pub(super) struct Log {
    /// None once the chain is deleted.
    pub(super) epoch: Option<Epoch>,
    /// Those that its writers have opened, in order.
    pub(super) ledgers: Vec<LedgerId>,
    pub(super) outputs: Vec<LedgerId>,
    /// The members of ledgers that have been proposed since the chain last changed, and may yet be opened.
    pub(super) proposed: BTreeSet<BookieId>,
}

pub(super) struct Story {
    pub(super) log: LogId,
    /// The latest.
    pub(super) record: Record,
    /// Kept when the ledger is deleted. One that was deleted with its log while it was open has none.
    pub(super) end: Option<Extent>,
    /// A later owner chose that end.
    pub(super) recovered: bool,
    /// All that its writer has sent.
    pub(super) entries: Vec<Entry>,
    /// How many of them a client has been shown, or the writer has called committed.
    pub(super) committed: EntryId,
    /// Someone has set out to fence it.
    pub(super) contested: bool,
    /// Every bookie that it has ever listed.
    pub(super) holders: BTreeMap<BookieId, Holder>,
}

/// What one bookie has said of one ledger.
#[derive(Clone, Copy, Default)]
pub(super) struct Holder {
    /// Rises when it is told to drop its copy, and again when it has done so.
    pub(super) tenure: u32,
    /// The prefix that it has said it holds, in this tenure.
    pub(super) promised: EntryId,
    /// The prefix that it has ever said it took from the writer.
    pub(super) acknowledged: EntryId,
    /// Where all that it has ever said it holds ends, be there gaps or not.
    pub(super) reach: EntryId,
    /// It has said that it is fenced, or has dropped its copy.
    pub(super) fenced: bool,
    /// The most that it can have taken from the writer before that.
    pub(super) offered: EntryId,
}

impl Log {
    /// Whether to close this ledger now is to recover it. No output is, though it may have an old epoch.
    pub(super) fn recovers(&self, record: &Record) -> bool {
        self.epoch > Some(record.epoch) && record.output.is_none()
    }
}

impl Story {
    pub(super) fn members(&self) -> impl Iterator<Item = &Holder> {
        self.record.ensemble.iter().map(|member| &self.holders[member])
    }

    /// Worked out here, so that a record with too small a quorum does not vouch for itself.
    pub(super) fn quorum(&self) -> usize {
        self.record.quorum.max(self.record.ensemble.len() / 2 + 1)
    }

    /// The prefix that a quorum of members has acknowledged.
    pub(super) fn on_a_quorum(&self) -> EntryId {
        let mut prefixes: Vec<_> = self.members().map(|member| member.acknowledged).collect();
        prefixes.sort();
        prefixes[prefixes.len() - self.quorum()]
    }

    /// Whether the record wants this bookie to have a copy.
    pub(super) fn keeps(&self, bookie: BookieId) -> bool {
        self.record.holders.get(&bookie).is_some_and(|&copy| copy != Copy::Drop)
    }

    pub(super) fn entry_at(&self, position: Position) -> Option<&Entry> {
        self.entries.get(self.entries.partition_point(|entry| entry.header.end <= position))
    }
}

impl Truth {
    pub(super) fn story(&self, ledger: LedgerId) -> &Story {
        self.ledgers.get(&ledger).unwrap_or_else(|| panic!("ledger {ledger} has never had a record"))
    }

    pub(super) fn holder(&self, ledger: LedgerId, bookie: BookieId) -> Holder {
        self.story(ledger).holders.get(&bookie).copied().unwrap_or_default()
    }

    /// The ledgers that are not deleted.
    pub(super) fn live(&self) -> impl Iterator<Item = (LedgerId, &Story)> {
        self.ledgers.iter().map(|(&id, story)| (id, story)).filter(|(_, story)| story.record.state != State::Deleted)
    }

    /// The ledgers that make up a log now, in order.
    pub(super) fn linked(&self, log: &LogId) -> Vec<(LedgerId, &Story)> {
        let Log { ledgers, outputs, .. } = &self.logs[log];
        let all = ledgers.iter().chain(outputs).map(|&id| (id, self.story(id)));
        let mut linked: Vec<_> =
            all.filter(|(_, it)| it.record.state != State::Deleted && !it.record.is_unlinked()).collect();
        linked.sort_by_key(|&(id, story)| (story.record.first, story.end.map_or(Position(u64::MAX), |it| it.end), id));
        linked
    }

    /// The one ledger that may put anything at this position.
    pub(super) fn ledger_at(&self, log: &LogId, position: Position) -> LedgerId {
        let found = self.logs[log].ledgers.iter().rfind(|ledger| self.ledgers[ledger].record.first <= position);
        *found.unwrap_or_else(|| panic!("{log} has no ledger"))
    }

    pub(super) fn disk(&self, bookie: BookieId) -> &SimulatedDisk {
        &self.disks[&self.registry[&bookie].address]
    }

    pub(super) fn service(&self, bookie: BookieId) -> Option<Service> {
        self.registry.get(&bookie).map(|registration| registration.service)
    }

    /// Whether writing this record ends a ledger that was open, rather than deleting it with its log or giving an
    /// output up.
    pub(super) fn closing(&self, ledger: LedgerId, record: &Record) -> Option<Extent> {
        let story = self.ledgers.get(&ledger).filter(|story| story.record.state == State::Open)?;
        match record.state {
            State::Open => None,
            State::Closed(extent) => Some(extent),
            State::Deleted if record.output.is_some() => None,
            State::Deleted => self.logs[&story.log].epoch.map(|_| Extent::empty(record.first)),
        }
    }

    pub(super) fn learn(&mut self, event: &Event<'_>) {
        match *event {
            Event::Chained { log, epoch } => {
                let log = self.logs.entry(log.clone()).or_default();
                log.epoch = epoch;
                log.proposed.clear();
            }
            Event::Proposed { log, ledger: None, record, .. } => {
                self.logs.entry(log.clone()).or_default().proposed.extend(&record.ensemble);
            }
            Event::Recorded { by, log, ledger, record } => self.record(by, log, ledger, record),
            Event::Announced(registration) => drop(self.ids.insert(registration.address.clone(), registration.id)),
            Event::Registered(registration) => drop(self.registry.insert(registration.id, registration.clone())),
            Event::SentAdd { entry, .. } => {
                let story = self.story_mut(entry.header.ledger);
                story.committed = story.committed.max(entry.header.committed);
                if entry.header.id.0 as usize == story.entries.len() {
                    story.entries.push(entry.clone());
                }
            }
            Event::SentFence { ledger, .. } => self.story_mut(ledger).contested = true,
            Event::ReceivedAdd { by, entry } => {
                let holder = self.holder_mut(entry.header.ledger, by);
                if !holder.fenced {
                    holder.offered = holder.offered.max(entry.header.id.next());
                }
            }
            Event::Synced { by, ledger, entries } => self.hear(by, ledger, 0, Holding { entries, fenced: false }),
            Event::Rejected { by, ledger } => self.holder_mut(ledger, by).fenced = true,
            Event::Answered { by, question, holding } => {
                self.hear(by, question.ledger, question.before.tenure, holding);
                let holder = self.holder_mut(question.ledger, by);
                holder.reach = holder.reach.max(question.filled);
            }
            Event::Shown { log, position, .. } => {
                let story = self.story_mut(self.ledger_at(log, position));
                let entry = story.entry_at(position).expect("a check has found it");
                story.committed = story.committed.max(entry.header.id.next());
            }
            _ => {}
        }
    }

    fn record(&mut self, by: &str, log: &LogId, ledger: LedgerId, record: &Record) {
        let (closing, chain) = (self.closing(ledger, record), self.logs.get_mut(log).expect("it has had a chain"));
        let story = self.ledgers.entry(ledger).or_insert_with(|| {
            if record.output.is_some() { &mut chain.outputs } else { &mut chain.ledgers }.push(ledger);
            let (entries, committed, holders) = Default::default();
            let (log, record) = (log.clone(), record.clone());
            Story { log, record, end: None, recovered: false, entries, committed, contested: false, holders }
        });
        if closing.is_some() {
            (story.end, story.recovered) = (closing, chain.recovers(record));
        }
        for (id, was) in &story.record.holders {
            let (holder, is) = (story.holders.entry(*id).or_default(), record.holders.get(id));
            if is != Some(was) && matches!(is, None | Some(Copy::Drop)) {
                (holder.tenure, holder.promised) = (holder.tenure + 1, EntryId::FIRST);
                holder.fenced |= is.is_none() && self.registry[id].address == by;
            }
        }
        for id in record.holders.keys() {
            story.holders.entry(*id).or_default();
        }
        story.record = record.clone();
    }

    /// What a bookie says may have waited to be sent, and be of a copy that it has dropped since.
    fn hear(&mut self, bookie: BookieId, ledger: LedgerId, tenure: u32, holding: Holding) {
        let kept = self.story(ledger).keeps(bookie);
        let holder = self.holder_mut(ledger, bookie);
        holder.reach = holder.reach.max(holding.entries);
        if kept && holder.tenure == tenure {
            holder.promised = holder.promised.max(holding.entries);
            if holding.fenced && tenure == 0 {
                holder.offered = holder.offered.min(holding.entries);
            }
        }
        if holding.fenced {
            holder.fenced = true;
        } else {
            holder.acknowledged = holder.acknowledged.max(holding.entries);
        }
    }

    fn story_mut(&mut self, ledger: LedgerId) -> &mut Story {
        self.ledgers.get_mut(&ledger).expect("a check has found it")
    }

    fn holder_mut(&mut self, ledger: LedgerId, bookie: BookieId) -> &mut Holder {
        self.story_mut(ledger).holders.get_mut(&bookie).expect("only a holder is asked")
    }
}
