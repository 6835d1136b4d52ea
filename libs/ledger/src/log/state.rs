//! All that an owner knows of its log, under one lock. Nothing here waits: what takes time is the driver's.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use super::roll::{self, Lookout, Reason};
use super::writer::{Draft, Writer};
use super::{AsOf, Machine, Policy, Segment, note};
use crate::client::{Client, Source};
use crate::ids::{BookieId, EntryId, LedgerId, Position, Stamp};
use crate::protocol::Need;
use crate::record::{self, Copy, Extent, Ledger};

/// A takeover reads what follows the latest note, so one is written after this many bytes,
const NOTE_INTERVAL_BYTES: usize = 1 << 20;
/// or after this many times its own size if that is more, which keeps notes to a hundredth of the log.
const NOTE_INTERVAL_RATIO: usize = 100;

#[derive(Clone)]
pub(super) struct Closed {
    pub(super) ledger: Ledger,
    pub(super) extent: Extent,
}

impl Closed {
    pub(super) fn new(ledger: Ledger) -> Option<Self> {
        let record::State::Closed(extent) = ledger.record.state else { return None };
        Some(Self { ledger, extent })
    }

    pub(super) fn source(&self, client: &Client) -> Source {
        let holders = self.ledger.record.holders.iter().filter(|&(_, &copy)| copy != Copy::Drop);
        let holders = holders.map(|(&holder, &copy)| (holder, copy == Copy::Complete));
        Source::new(client, self.ledger.id, self.extent.entries, holders)
    }
}

pub(super) struct Open {
    pub(super) writer: Writer,
    pub(super) lookout: Lookout,
    /// A roll has begun, so new entries wait for the next ledger.
    pub(super) rolling: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Serving,
    Closing,
    Ended,
}

/// What the chain needs next.
pub(super) enum Step {
    Open,
    Roll(Reason),
    /// Delete this many ledgers from the front.
    Trim(usize),
    /// Write the policy into closed records that have another.
    Restate,
    End,
}

pub(super) struct State<M> {
    pub(super) client: Client,
    pub(super) machine: M,
    pub(super) policy: Policy,
    pub(super) life: Life,
    /// In order, and none is empty of entries.
    pub(super) closed: VecDeque<Closed>,
    pub(super) open: Option<Open>,
    /// Entries that wait for a ledger.
    waiting: VecDeque<Draft>,
    pub(super) committed: Position,
    pub(super) next: Position,
    /// This log's share of the client's count. Notes are left out.
    pub(super) uncommitted_bytes: usize,
    bytes_until_note: usize,
    pub(super) trim_before: Position,
    /// The driver is looking at the members often, so an append need not wake it.
    pub(super) tended: bool,
    /// A closed record may ask for other copies than the policy does.
    pub(super) may_misstate: bool,
}

impl<M: Machine> State<M> {
    pub(super) fn new(client: Client, machine: M, policy: Policy, closed: Vec<Closed>, end: Position) -> Self {
        Self {
            may_misstate: closed.iter().any(|closed| !policy.is_stated_in(&closed.ledger.record)),
            client,
            machine,
            policy,
            life: Life::Serving,
            closed: closed.into(),
            open: None,
            waiting: VecDeque::new(),
            committed: end,
            next: end,
            uncommitted_bytes: 0,
            bytes_until_note: NOTE_INTERVAL_BYTES,
            trim_before: Position(0),
            tended: false,
        }
    }

    /// Returns whether the chain now needs a step.
    pub(super) fn append(&mut self, draft: Draft) -> bool {
        let bytes = draft.payload.len();
        self.next.0 += draft.length;
        self.uncommitted_bytes += bytes;
        self.client.0.uncommitted_bytes.fetch_add(bytes, Relaxed);
        self.send(draft);

        self.bytes_until_note = self.bytes_until_note.saturating_sub(bytes);
        if self.bytes_until_note == 0 {
            let note = self.note(None, AsOf::Appended);
            self.send(note);
        }
        self.open.as_ref().is_none_or(|open| roll::is_full(&open.writer, &self.policy))
    }

    fn send(&mut self, draft: Draft) {
        match &mut self.open {
            Some(open) if !open.rolling => open.writer.send(draft),
            _ => self.waiting.push_back(draft),
        }
    }

    fn note(&mut self, description: Option<&note::Description>, as_of: AsOf) -> Draft {
        let state = self.machine.note(as_of);
        self.bytes_until_note = NOTE_INTERVAL_BYTES.max(NOTE_INTERVAL_RATIO * state.len());
        Draft::new(note::encode(description, state), 0, Stamp::NONE)
    }

    /// Starts a ledger with its first note. That stands at the commit point, before all that was waiting.
    pub(super) fn begin(&mut self, mut open: Open, name: &str) {
        let ledger = &open.writer.ledger;
        assert_eq!(ledger.record.first, self.committed, "a ledger starts where the last one ended");
        let previous = self.closed.back().map(|it| note::Previous { ledger: it.ledger.id, extent: it.extent });
        let (key, record) = (ledger.key.clone(), ledger.record.clone());
        let description = note::Description { name: name.into(), key, record, previous };
        let first = self.note(Some(&description), AsOf::Committed);
        open.writer.send(first);
        self.waiting.drain(..).for_each(|draft| open.writer.send(draft));
        self.open = Some(open);
    }

    pub(super) fn synced(&mut self, from: BookieId, entries: EntryId) {
        let Some(open) = &mut self.open else { return };
        let mut bytes = 0;
        open.writer.synced(from, entries, |entry| {
            if !entry.header.is_note() {
                bytes += entry.payload.len();
                self.machine.commit();
            }
        });
        if bytes > 0 {
            self.committed = open.writer.committed.end;
            self.uncommitted_bytes -= bytes;
            self.client.0.uncommitted_bytes.fetch_sub(bytes, Relaxed);
        }
    }

    /// Chooses the open ledger's end. Returns the ledger, its extent, and the members that have all of it.
    pub(super) fn seal(&mut self) -> Option<(Ledger, Extent, Vec<BookieId>)> {
        let Open { writer, rolling, .. } = self.open.as_mut()?;
        *rolling = true;
        writer.seal().into_iter().rev().for_each(|draft| self.waiting.push_front(draft));
        let complete = writer.committed.entries.previous().into_iter().flat_map(|last| writer.holders_of(last));
        Some((writer.ledger.clone(), writer.committed, complete.collect()))
    }

    pub(super) fn next_step(&self) -> Option<Step> {
        let finished = self.life == Life::Closing && self.committed == self.next;
        let has_room = |need| self.client.0.pool.writable(need) >= self.policy.minimum_copies;
        let placeable = has_room(self.policy.need());
        // The latest committed note must survive a trim. Failing another, a ledger is opened just to hold one.
        let mut segments = self.segments();
        let latest = segments.next_back();
        let trims_latest =
            latest.is_some_and(|latest| latest.first < latest.extent.end && latest.extent.end <= self.trim_before);
        let needs_note = trims_latest && has_room(Need::Essential);
        let trimmable = segments.take_while(|segment| segment.extent.end <= self.trim_before);
        let trimmable = trimmable.filter(|_| self.trim_before > Position(0)).count();

        let step = match &self.open {
            None if finished => Some(Step::End),
            None => (needs_note || (placeable && self.has_waiting())).then_some(Step::Open),
            Some(_) if finished => Some(Step::Roll(Reason::Closing)),
            Some(Open { writer, lookout, .. }) => {
                let full = roll::is_full(writer, &self.policy).then_some(Reason::Size);
                let trim = (needs_note && writer.committed.entries > EntryId::FIRST).then_some(Reason::Trim);
                lookout.verdict.or(full).filter(|reason| placeable || !reason.opens_another()).or(trim).map(Step::Roll)
            }
        };
        let step = step.or(self.may_misstate.then_some(Step::Restate));
        // A trim goes first, so that a log that rolls without pause is still trimmed.
        if trimmable > 0 && !finished { Some(Step::Trim(trimmable)) } else { step }
    }

    /// The ledgers that have a committed entry, which is to say a committed note.
    pub(super) fn segments(&self) -> impl DoubleEndedIterator<Item = Segment> {
        let closed = self.closed.iter().map(|closed| (&closed.ledger, closed.extent));
        let open = self.open.iter().map(|open| (&open.writer.ledger, open.writer.committed));
        let all = closed.chain(open.filter(|(_, extent)| extent.entries > EntryId::FIRST));
        all.map(|(ledger, extent)| segment(ledger, extent))
    }

    pub(super) fn start(&self) -> Position {
        self.segments().next().map_or(self.committed, |segment| segment.first)
    }

    /// The ledger at `index` among the segments.
    pub(super) fn source(&self, index: usize) -> Option<(Source, Segment)> {
        if let Some(closed) = self.closed.get(index) {
            return Some((closed.source(&self.client), segment(&closed.ledger, closed.extent)));
        }
        let Open { writer, .. } = self.open.as_ref().filter(|_| index == self.closed.len())?;
        Some((writer.source(), segment(&writer.ledger, writer.committed)))
    }

    pub(super) fn closed(&self, ledger: LedgerId) -> Option<&Closed> {
        self.closed.get(self.closed.binary_search_by_key(&ledger, |closed| closed.ledger.id).ok()?)
    }

    /// Takes in a closed ledger's record, if it is later than the one in memory.
    pub(super) fn update(&mut self, ledger: Ledger) {
        if let Ok(index) = self.closed.binary_search_by_key(&ledger.id, |closed| closed.ledger.id)
            && self.closed[index].ledger.revision < ledger.revision
        {
            self.closed[index].ledger = ledger;
        }
    }

    pub(super) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Stops for good. Whatever is uncommitted may or may not be in the log that the next owner finds.
    pub(super) fn end(&mut self) {
        if self.life != Life::Ended {
            self.life = Life::Ended;
            self.open = None;
            self.waiting.clear();
            self.client.0.uncommitted_bytes.fetch_sub(std::mem::take(&mut self.uncommitted_bytes), Relaxed);
            self.machine.end();
        }
    }
}

fn segment(ledger: &Ledger, extent: Extent) -> Segment {
    Segment { first: ledger.record.first, epoch: ledger.record.epoch, extent }
}
