//! All that an owner knows of its log, under one lock. Nothing here waits: what takes time is the driver's.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::oneshot;

use super::roll::{self, Lookout, Reason};
use super::swap::{Errand, Unlinked};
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

    pub(super) fn as_previous(&self) -> note::Previous {
        note::Previous { ledger: self.ledger.id, extent: self.extent }
    }

    pub(super) fn source(&self, client: &Client) -> Source {
        let holders = self.ledger.record.keepers().map(|(holder, copy)| (holder, copy == Copy::Complete));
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
    /// Do what a rewrite asks for.
    Errand,
    /// Delete an abandoned output.
    Sweep,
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
    /// One for each uncommitted note but a ledger's first, with whoever waits for it.
    notes: VecDeque<Option<oneshot::Sender<()>>>,
    pub(super) trim_before: Position,
    pub(super) settle_before: Position,
    pub(super) errands: VecDeque<Errand>,
    pub(super) unlinked: Vec<Unlinked>,
    /// A swap may have landed, and bookies may be deleting its inputs.
    pub(super) swapping: bool,
    pub(super) rewrites: u64,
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
            notes: VecDeque::new(),
            trim_before: Position(0),
            settle_before: Position(0),
            errands: VecDeque::new(),
            unlinked: Vec::new(),
            swapping: false,
            rewrites: 0,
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
            self.write_note(None);
        }
        self.open.as_ref().is_none_or(|open| roll::is_full(&open.writer, &self.policy))
    }

    pub(super) fn write_note(&mut self, committed: Option<oneshot::Sender<()>>) {
        let note = self.note(None, AsOf::Appended);
        self.notes.push_back(committed);
        self.send(note);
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
        let previous = self.closed.back().map(Closed::as_previous);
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
                return self.machine.commit();
            }
            self.machine.noted(note::state_as_encoded(&entry.payload));
            if entry.header.id != EntryId::FIRST
                && let Some(committed) = self.notes.pop_front().expect("each note is counted")
            {
                let _ = committed.send(());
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
        let only_notes = self.committed == self.next && !self.notes.is_empty();
        let placeable = has_room(if only_notes { Need::Essential } else { self.policy.need() });
        // The latest committed note must survive a trim or a rewrite. Failing another, a ledger is opened just to hold one.
        let mut segments = self.segments();
        let latest = segments.next_back();
        let must_go = |it: Segment| it.extent.end <= self.trim_before || it.first < self.settle_before;
        let needs_note = latest.is_some_and(|it| it.first < it.extent.end && must_go(it)) && has_room(Need::Essential);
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
        // What frees space goes first, so that it is still done in a log that rolls without pause.
        match () {
            () if finished => step,
            () if trimmable > 0 => Some(Step::Trim(trimmable)),
            () if !self.errands.is_empty() => Some(Step::Errand),
            () if self.unlinked.iter().any(Unlinked::is_abandoned) => Some(Step::Sweep),
            () => step,
        }
    }

    /// The ledgers that have a committed entry, which is to say a committed note.
    pub(super) fn segments(&self) -> impl DoubleEndedIterator<Item = Segment> {
        let closed = self.closed.iter().map(|closed| (&closed.ledger, closed.extent));
        let open = self.open.iter().map(|open| (&open.writer.ledger, open.writer.committed));
        let all = closed.chain(open.filter(|(_, extent)| extent.entries > EntryId::FIRST));
        all.map(|(ledger, extent)| segment(ledger, extent))
    }

    pub(super) fn rewritable(&self) -> impl Iterator<Item = Segment> {
        let mut segments = self.segments();
        segments.next_back();
        segments
    }

    /// Where a ledger stands among the segments.
    pub(super) fn index_of(&self, ledger: LedgerId) -> Option<usize> {
        let open = self.open.iter().map(|open| open.writer.ledger.id);
        self.closed.iter().map(|closed| closed.ledger.id).chain(open).position(|id| id == ledger)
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
        self.closed.get(self.index_of(ledger)?)
    }

    /// Takes in a closed ledger's record, if it is later than the one in memory.
    pub(super) fn update(&mut self, ledger: Ledger) {
        if let Some(known) = self.closed.iter_mut().find(|closed| closed.ledger.id == ledger.id)
            && known.ledger.revision < ledger.revision
        {
            known.ledger = ledger;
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
            self.notes.clear();
            self.errands.clear();
            self.client.0.uncommitted_bytes.fetch_sub(std::mem::take(&mut self.uncommitted_bytes), Relaxed);
            self.machine.end();
        }
    }
}

fn segment(ledger: &Ledger, extent: Extent) -> Segment {
    let rewritten = ledger.record.output.as_ref().map(|output| output.rewritten);
    Segment { ledger: ledger.id, first: ledger.record.first, epoch: ledger.record.epoch, extent, rewritten }
}
