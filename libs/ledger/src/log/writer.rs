//! The writer of one open ledger: what each member has, and so what is committed. It never waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use crate::client::{Client, Remote, Route, Session, Source};
use crate::entry::{Entry, Header, Payload};
use crate::ids::{BookieId, EntryId, Position, Stamp};
use crate::protocol::{Holding, Need, Refusal};
use crate::record::{Extent, Ledger};

/// A member that owes an answer for this long is asked what it has, in case something was lost on the way.
const PROBE_AFTER: Duration = Duration::from_secs(1);

/// An entry that belongs to no ledger yet, or to none any more.
pub(super) struct Draft {
    pub(super) payload: Payload,
    pub(super) checksum: u32,
    /// How many positions it covers.
    pub(super) length: u64,
    pub(super) stamp: Stamp,
}

impl Draft {
    pub(super) fn new(payload: Payload, length: u64, stamp: Stamp) -> Self {
        Self { checksum: payload.checksum(), payload, length, stamp }
    }
}

pub(super) struct Writer {
    pub(super) ledger: Ledger,
    client: Client,
    need: Need,
    members: Vec<Member>,
    /// The last entries sent, back to the first that any member still needs, each with its own stamp.
    kept: VecDeque<(Entry, Stamp)>,
    pub(super) sent: Extent,
    pub(super) committed: Extent,
    /// An end has been chosen, so nothing more may be committed.
    sealed: bool,
    commit_wait: Wait,
    _route: Route,
}

struct Member {
    remote: Arc<Remote>,
    synced: EntryId,
    feed: Feed,
    /// This ledger's share of the bookie's `lag_bytes`.
    lag_bytes: usize,
    wait: Wait,
    probing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Feed {
    /// Every entry has been sent to it, in this session or before. If that is over, it must be probed.
    Since(Option<Session>),
    /// It is sent nothing more.
    Stopped,
}

/// A question to a member, and what had been sent to it by then.
pub(super) struct Probe {
    pub(super) remote: Arc<Remote>,
    session: Session,
    sent: EntryId,
}

/// How the quorum is doing.
pub(super) struct Outlook {
    /// How long the oldest uncommitted entry has waited, at least.
    pub(super) stalled_for: Duration,
    pub(super) connected: usize,
    /// Members that have not been given up on.
    pub(super) fed: usize,
}

impl Writer {
    pub(super) fn new(
        client: Client,
        need: Need,
        ledger: Ledger,
        ensemble: Vec<Arc<Remote>>,
        route: Route,
        now: Instant,
    ) -> Self {
        let (empty, wait) = (Extent::empty(ledger.record.first), Wait { entries: EntryId::FIRST, since: now });
        let member = |remote: Arc<Remote>| Member {
            feed: Feed::Since(remote.writes.session()),
            remote,
            synced: EntryId::FIRST,
            lag_bytes: 0,
            wait,
            probing: false,
        };
        Self {
            ledger,
            client,
            need,
            members: ensemble.into_iter().map(member).collect(),
            kept: VecDeque::new(),
            sent: empty,
            committed: empty,
            sealed: false,
            commit_wait: wait,
            _route: route,
        }
    }

    pub(super) fn send(&mut self, draft: Draft) {
        let (id, start) = (self.sent.entries, self.sent.end);
        let header = Header {
            ledger: self.ledger.id,
            id,
            committed: self.committed.entries,
            note: if draft.length == 0 { id } else { self.sent.note },
            start,
            end: Position(start.0 + draft.length),
            stamp: self.sent.stamp.max(draft.stamp),
            size: self.sent.size + draft.payload.len() as u64,
            payload_length: draft.payload.len() as u32,
            payload_checksum: draft.checksum,
        };
        let entry = Entry { header, payload: draft.payload };
        for member in &self.members {
            if let Feed::Since(Some(session)) = member.feed {
                member.remote.writes.add(session, &entry, self.need);
            }
        }
        self.sent = Extent::through(&header);
        self.kept.push_back((entry, draft.stamp));
    }

    /// Takes a member's word that it has synced `entries`, and calls `commit` with each entry that this commits.
    pub(super) fn synced(&mut self, from: BookieId, entries: EntryId, mut commit: impl FnMut(&Entry)) {
        let (first_kept, entries) = (self.first_kept(), entries.min(self.sent.entries));
        let Some(member) = self.members.iter_mut().find(|member| member.remote.id == from) else { return };
        if member.feed != Feed::Stopped {
            let caught_up = member.synced.0..entries.min(self.committed.entries).0;
            let bytes: usize = caught_up.map(|id| self.kept[(id - first_kept.0) as usize].0.encoded_length()).sum();
            member.set_lag(member.lag_bytes - bytes);
        }
        member.synced = member.synced.max(entries);

        while !self.sealed && self.holders_of(self.committed.entries).count() >= self.ledger.record.quorum {
            let (entry, _) = &self.kept[(self.committed.entries.0 - first_kept.0) as usize];
            self.committed = Extent::through(&entry.header);
            commit(entry);
            for member in self.members.iter_mut().filter(|m| m.feed != Feed::Stopped && m.synced <= entry.header.id) {
                member.set_lag(member.lag_bytes + entry.encoded_length());
                if self.client.is_too_far_ahead_of(&member.remote) {
                    self.client.0.pool.shun(&member.remote, "it has fallen too many bytes behind");
                }
                if member.remote.is_shunned() {
                    member.stop();
                }
            }
        }
        self.release();
    }

    pub(super) fn rejected(&mut self, from: BookieId, refusal: Refusal) {
        let Some(member) = self.members.iter_mut().find(|member| member.remote.id == from) else { return };
        match refusal {
            Refusal::Fenced => {}
            Refusal::Full => self.client.0.pool.deny_room(&member.remote, self.need),
            _ => self.client.0.pool.shun(&member.remote, &refusal.to_string()),
        }
        member.stop();
        self.release();
    }

    /// Looks at the members: gives up on those that have lagged too long, and says which to probe.
    pub(super) fn tend(&mut self, now: Instant, mut probe: impl FnMut(Probe)) -> Outlook {
        let (sent, shared) = (self.sent.entries, &self.client.0);
        let mut outlook =
            Outlook { stalled_for: self.commit_wait.update(self.committed.entries, sent, now), connected: 0, fed: 0 };
        for member in &mut self.members {
            let Feed::Since(fed_in) = member.feed else { continue };
            let waited = member.wait.update(member.synced, sent, now);
            if waited > shared.config.max_lag && member.lag_bytes > 0 {
                shared.pool.shun(&member.remote, "it has lagged for too long");
                member.stop();
                continue;
            }
            let Some(session) = member.remote.writes.session() else {
                if shared.pool.get(member.remote.id).is_some() {
                    outlook.fed += 1;
                } else {
                    member.stop();
                }
                continue;
            };
            (outlook.fed, outlook.connected) = (outlook.fed + 1, outlook.connected + 1);
            if !member.probing && (fed_in != Some(session) || waited >= PROBE_AFTER) {
                member.probing = true;
                probe(Probe { remote: member.remote.clone(), session, sent });
            }
        }
        self.release();
        outlook
    }

    /// Sends again what a probe shows never to have arrived. Call [`Self::synced`] first, unless it is fenced.
    pub(super) fn probed(&mut self, probe: &Probe, answer: Option<Holding>) {
        let first_kept = self.first_kept();
        let Some(member) = self.members.iter_mut().find(|member| member.remote.id == probe.remote.id) else { return };
        member.probing = false;
        let (Some(holding), Feed::Since(fed_in)) = (answer, member.feed) else { return };
        if holding.fenced {
            return self.rejected(probe.remote.id, Refusal::Fenced);
        }
        if fed_in != Some(probe.session) || member.synced < probe.sent {
            member.feed = Feed::Since(Some(probe.session));
            for (entry, _) in self.kept.range((member.synced.0 - first_kept.0) as usize..) {
                member.remote.writes.add(probe.session, entry, self.need);
            }
        }
    }

    /// Sends nothing more to the members that lack a committed entry.
    pub(super) fn leave_laggards(&mut self) {
        self.members.iter_mut().filter(|member| member.synced < self.committed.entries).for_each(Member::stop);
        self.release();
    }

    /// Chooses the commit point as the end. Returns the entries past it, which belong in the next ledger.
    pub(super) fn seal(&mut self) -> Vec<Draft> {
        self.sealed = true;
        let uncommitted = self.kept.range((self.committed.entries.0 - self.first_kept().0) as usize..);
        // The first note describes this ledger, and the next gets its own.
        let drafts = uncommitted.filter(|(entry, _)| entry.header.id != EntryId::FIRST).map(|(entry, stamp)| Draft {
            payload: entry.payload.clone(),
            checksum: entry.header.payload_checksum,
            length: entry.header.end.0 - entry.header.start.0,
            stamp: *stamp,
        });
        drafts.collect()
    }

    /// The members that have synced `entry`.
    pub(super) fn holders_of(&self, entry: EntryId) -> impl Iterator<Item = BookieId> {
        self.members.iter().filter(move |member| member.synced > entry).map(|member| member.remote.id)
    }

    /// The members that hold up the next commit.
    pub(super) fn laggards(&self) -> impl Iterator<Item = &Arc<Remote>> {
        self.members.iter().filter(|member| member.synced <= self.committed.entries).map(|member| &member.remote)
    }

    pub(super) fn ensemble(&self) -> impl Iterator<Item = &Arc<Remote>> {
        self.members.iter().map(|member| &member.remote)
    }

    /// Every member that is still fed has all that was sent.
    pub(super) fn is_settled(&self) -> bool {
        self.kept.is_empty()
    }

    pub(super) fn source(&self) -> Source {
        let until = self.committed.entries;
        let holders = self.members.iter().map(|member| (member.remote.id, member.synced >= until));
        Source::new(&self.client, self.ledger.id, until, holders)
    }

    fn first_kept(&self) -> EntryId {
        EntryId(self.sent.entries.0 - self.kept.len() as u32)
    }

    fn release(&mut self) {
        let fed = self.members.iter().filter(|member| member.feed != Feed::Stopped);
        let needed = fed.map(|member| member.synced).fold(self.committed.entries, EntryId::min);
        self.kept.drain(..(needed.0 - self.first_kept().0) as usize);
    }
}

impl Member {
    fn set_lag(&mut self, bytes: usize) {
        if bytes != self.lag_bytes {
            // Wrapping addition subtracts too.
            self.remote.lag_bytes.fetch_add(bytes.wrapping_sub(self.lag_bytes), Relaxed);
            self.lag_bytes = bytes;
        }
    }

    fn stop(&mut self) {
        self.feed = Feed::Stopped;
        self.set_lag(0);
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.set_lag(0);
    }
}

/// Times how long it takes to reach what had been sent, with no clock read for each entry.
#[derive(Clone, Copy)]
struct Wait {
    entries: EntryId,
    since: Instant,
}

impl Wait {
    fn update(&mut self, reached: EntryId, sent: EntryId, now: Instant) -> Duration {
        if reached >= self.entries {
            *self = Self { entries: sent, since: now };
        }
        now - self.since
    }
}
