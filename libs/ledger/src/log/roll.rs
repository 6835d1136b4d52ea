//! When a writer should close its ledger.

use std::time::Duration;

use tokio::time::Instant;

use super::Policy;
use super::writer::{Outlook, Writer};
use crate::client::{Client, Presence, Reliance, Spread};

/// A member that is back within this time resumes, and costs no roll.
const BLIP: Duration = Duration::from_millis(200);
/// Members that are connected but commit nothing for this long are replaced, if others can take their place.
const STALL: Duration = Duration::from_secs(3);
/// Causes that strike many logs at once are acted on over this long, to spare the metadata store.
const MAX_JITTER: Duration = Duration::from_secs(1);
/// Far enough below the last entry id that a roll can wait out any outage.
const MAX_ENTRIES: u32 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// Nothing can be committed until it rolls. Every other reason leaves the ledger usable.
    QuorumLost,
    Size,
    Age,
    MemberLost,
    /// A member is about to stop, and the log can do without it.
    MemberLeaving,
    /// More copies or more zones have become possible, a member is draining, or the policy asks for other copies.
    Ensemble,
    /// Only a closed ledger can be deleted or rewritten.
    Trim,
    Idle,
    Closing,
}

impl Reason {
    pub(super) fn opens_another(self) -> bool {
        !matches!(self, Self::Idle | Self::Closing)
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::QuorumLost => "quorum_lost",
            Self::Size => "size",
            Self::Age => "age",
            Self::MemberLost => "member_lost",
            Self::MemberLeaving => "member_leaving",
            Self::Ensemble => "ensemble",
            Self::Trim => "trim",
            Self::Idle => "idle",
            Self::Closing => "closing",
        }
    }
}

pub(super) fn is_full(writer: &Writer, policy: &Policy) -> bool {
    has_data(writer) && (writer.sent.size >= policy.roll_bytes || writer.sent.entries.0 >= MAX_ENTRIES)
}

/// A ledger of notes alone is not rolled for what can wait, or an idle log would make ledgers for ever.
fn has_data(writer: &Writer) -> bool {
    writer.sent.end > writer.ledger.record.first
}

/// How closely a log is watched. A broker may have thousands that are written to, so only trouble is watched closely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pace {
    /// An append ends the wait, and at every pace so does a bookie that comes or goes.
    Quiet,
    /// Entries are being committed. The loss of any connection ends the wait.
    Steady,
    Urgent,
}

impl Pace {
    pub(super) fn tick(self) -> Duration {
        match self {
            Self::Quiet => Duration::from_secs(10),
            Self::Steady => Duration::from_secs(1),
            Self::Urgent => BLIP,
        }
    }
}

/// Watches one ledger for the reasons that take time to show.
pub(super) struct Lookout {
    opened: Instant,
    jitter: Duration,
    /// The count of entries when last seen to change, and when that was.
    active: (u32, Instant),
    /// A reason that is waiting out the jitter, and since when.
    noticed: Option<Instant>,
    /// On every member, unless one is leaving and the log has nowhere else to go: that one would wait in vain.
    reliances: Vec<Reliance>,
    pub(super) verdict: Option<Reason>,
}

impl Lookout {
    pub(super) fn new(writer: &Writer, now: Instant, random: &mut fastrand::Rng) -> Self {
        let (jitter, reliances) = (MAX_JITTER.mul_f64(random.f64()), writer.ensemble().map(Reliance::on).collect());
        Self { opened: now, jitter, active: (0, now), noticed: None, reliances, verdict: None }
    }

    /// Returns how soon it wants to look again.
    pub(super) fn look(
        &mut self,
        writer: &Writer,
        outlook: &Outlook,
        policy: &Policy,
        client: &Client,
        now: Instant,
    ) -> Pace {
        let written = self.active.0 != writer.sent.entries.0;
        if written {
            self.active = (writer.sent.entries.0, now);
        }
        let (record, config) = (&writer.ledger.record, &client.0.config);
        let quiet_for = if writer.committed == writer.sent { now - self.active.1 } else { Duration::ZERO };
        let is_long_gone = |presence| matches!(presence, Presence::Away(since) if now - since >= config.max_lag);
        let lost = outlook.fed < record.ensemble.len() || writer.ensemble().any(|it| is_long_gone(it.presence()));
        let healthy = client.0.pool.healthy(policy.need());
        let improvable = healthy.improves_on(Spread::of(writer.ensemble()), policy.copies);
        let leaving = self.moves_off_a_leaver(writer, healthy.bookies >= policy.minimum_copies);
        // Repair works only on closed ledgers, and a quiet log has no use for another.
        let is_quiet = quiet_for >= config.max_lag && (lost || improvable || leaving);
        // A stop, or the next one, waits for this ledger to go. Rolling it would make one more for each restart.
        let is_short = improvable && record.ensemble.len() < policy.copies;
        let is_in_the_way = (leaving || is_short) && !has_data(writer);
        let optional = if quiet_for >= config.idle_close || is_quiet || is_in_the_way {
            Some(Reason::Idle)
        } else if lost {
            Some(Reason::MemberLost)
        } else if leaving {
            Some(Reason::MemberLeaving)
        } else if !policy.is_stated_in(record) || (improvable && has_data(writer)) {
            Some(Reason::Ensemble)
        } else if now - self.opened >= policy.roll_age && has_data(writer) {
            Some(Reason::Age)
        } else {
            None
        };
        self.noticed = optional.map(|_| self.noticed.unwrap_or(now));
        self.verdict = if has_lost_quorum(writer, outlook, policy, client) {
            Some(Reason::QuorumLost)
        } else {
            optional.filter(|_| self.noticed.is_some_and(|noticed| now - noticed >= self.jitter))
        };
        match () {
            () if optional.is_some() => Pace::Urgent,
            () if !written && writer.is_settled() => Pace::Quiet,
            () if outlook.connected == record.ensemble.len() && outlook.stalled_for.is_zero() => Pace::Steady,
            () => Pace::Urgent,
        }
    }

    fn moves_off_a_leaver(&mut self, writer: &Writer, can_move: bool) -> bool {
        let has_leaver = writer.ensemble().any(|member| member.is_leaving());
        if has_leaver && !can_move {
            self.reliances.clear();
        } else if self.reliances.is_empty() {
            self.reliances.extend(writer.ensemble().map(Reliance::on));
        }
        has_leaver && can_move
    }
}

fn has_lost_quorum(writer: &Writer, outlook: &Outlook, policy: &Policy, client: &Client) -> bool {
    let (quorum, pool) = (writer.ledger.record.quorum, &client.0.pool);
    if outlook.fed < quorum || (outlook.connected < quorum && outlook.stalled_for >= BLIP) {
        return true;
    }
    if outlook.stalled_for < STALL {
        return false;
    }
    // When every bookie is slow, sending everything again would only slow them further.
    let slow = writer.laggards().filter(|remote| remote.is_healthy(policy.need())).count();
    let replaceable = pool.healthy(policy.need()).bookies >= slow + policy.minimum_copies;
    if replaceable {
        writer.laggards().for_each(|remote| pool.shun(remote, "it has stopped syncing"));
    }
    replaceable
}
