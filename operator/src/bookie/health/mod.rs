//! What the bookies say of their disks and their copies, as a part of the status. It needs no broker.

#[cfg(test)]
pub(super) mod tests;

use std::collections::{BTreeMap, BTreeSet};

use daybook_admin::{Audit, BookieStatus, Disk, DiskState, Obstacle, Server, Service};

use super::plan::MIN_COPIES;
use super::removal::replace_command;
use super::stateful_set::{HTTPS_PORT, is_on_the_journal_volume};
use crate::control::{Finding, Reason, Verdict};
use crate::resources::{Bookie, REPLACE_ANNOTATION};

/// The fullest disk is shown anew only once it has moved this far, since each new figure is a write.
const PERCENT_STEP: u8 = 2;
const MAX_TOPICS_NAMED: usize = 3;
const GIB: u64 = 1 << 30;
const SEE_STATUS: &str = "Run daybook status in a broker's pod";

/// By the name of each Ready pod. `None` for one that was asked in vain.
pub(super) type Answers = BTreeMap<String, Option<BookieStatus>>;

pub(super) struct Health<'a> {
    pub(super) bookie: &'a Bookie,
    pub(super) answers: &'a Answers,
    pub(super) largest_topics: &'a [String],
    /// The ids that the operator is itself draining or retiring.
    pub(super) in_hand: &'a BTreeSet<String>,
    /// How many bookies there should be, and with how few the pool still takes writes.
    pub(super) total: usize,
    pub(super) needed: usize,
}

/// It takes a read of every ledger's record, so it is asked only of a pool that is too full to take writes.
pub(super) async fn largest_topics(spokesman: Option<&Server>, answers: &Answers) -> Vec<String> {
    let heard = || answers.values().flatten();
    let is_full = heard().flat_map(|bookie| &bookie.disks).any(|disk| disk.state == DiskState::Full)
        && heard().filter(|bookie| bookie.writable).count() < MIN_COPIES;
    let Some(server) = spokesman.filter(|_| is_full) else { return Vec::new() };
    let usage =
        server.usage().await.inspect_err(|error| tracing::debug!(%error, "a bookie does not tell what fills it"));
    usage.unwrap_or_default().largest_topics.into_iter().take(MAX_TOPICS_NAMED).map(|it| it.topic).collect()
}

impl Health<'_> {
    pub(super) fn writable(&self) -> Option<usize> {
        let is_unknown = !self.answers.is_empty() && self.heard().next().is_none();
        (!is_unknown).then(|| self.heard().filter(|(_, bookie)| bookie.writable).count())
    }

    pub(super) fn fullest(&self, before: Option<&str>) -> Option<String> {
        let now = self.heard().flat_map(|(_, bookie)| &bookie.disks).map(Disk::percent_used).max()?;
        let before = before.and_then(|text| text.strip_suffix('%')?.parse::<u8>().ok());
        Some(format!("{}%", before.filter(|before| before.abs_diff(now) < PERCENT_STEP).unwrap_or(now)))
    }

    pub(super) fn under_replicated(&self) -> Option<u64> {
        self.audits().next().map(|(_, audit)| audit.under_replicated)
    }

    pub(super) fn verdict(&self) -> Verdict {
        let full = self.full();
        let is_too_full = self.writable().is_some_and(|writable| writable < self.needed) && self.is_all_heard();
        let stalled =
            (full.clone().filter(|_| is_too_full)).or_else(|| self.unreadable()).or_else(|| self.blocked_drain());
        let degraded = (self.failed_volume().or_else(|| self.lost_bookie()).or(full))
            .or_else(|| self.repairing())
            .or_else(|| self.drained())
            .or_else(|| self.silent());
        Verdict { serving: false, reconciling: self.draining().or_else(|| self.unaudited()), stalled, degraded }
    }

    fn heard(&self) -> impl Iterator<Item = (&String, &BookieStatus)> {
        self.answers.iter().filter_map(|(pod, answer)| Some((pod, answer.as_ref()?)))
    }

    /// While a pod is away, that explains missing copies, and its own condition says so.
    fn is_all_heard(&self) -> bool {
        self.heard().count() >= self.total
    }

    fn audits(&self) -> impl Iterator<Item = (&String, &Audit)> {
        self.heard().filter_map(|(pod, bookie)| Some((pod, bookie.pool.as_ref()?.audit.as_ref()?)))
    }

    /// The drains that a person began.
    fn drains(&self) -> impl Iterator<Item = (&String, &str, &Audit)> {
        let audited = self.heard().filter_map(|(pod, it)| Some((pod, &*it.id, it.pool.as_ref()?.audit.as_ref()?)));
        audited.filter(|(_, id, audit)| audit.service != Service::Active && !self.in_hand.contains(*id))
    }

    fn settled_audit(&self) -> Option<&Audit> {
        self.audits().next().map(|(_, audit)| audit).filter(|_| self.is_all_heard())
    }

    fn is_a_pod(&self, id: &str) -> bool {
        self.heard().any(|(_, bookie)| bookie.id == id)
    }

    fn disk_that_is(&self, state: DiskState) -> Option<(&String, &BookieStatus, &Disk)> {
        self.heard().find_map(|(pod, bookie)| Some((pod, bookie, bookie.disks.iter().find(|it| it.state == state)?)))
    }

    fn full(&self) -> Option<Finding> {
        let (pod, _, disk) = self.disk_that_is(DiskState::Full)?;
        let field = if is_on_the_journal_volume(&disk.path) { "spec.journal.size" } else { "spec.storage.size" };
        let size = disk.total_bytes.div_ceil(GIB).saturating_mul(2);
        let topics = match self.largest_topics {
            [] => String::new(),
            topics => format!(" on the largest topics: {}", topics.join(", ")),
        };
        let step = format!("Raise {field} to {size}Gi, add bookies, or shorten retention{topics}");
        Some(Finding::new(Reason::DiskFull, format!("The volume of {} in pod {pod} is full. {step}.", disk.path)))
    }

    fn failed_volume(&self) -> Option<Finding> {
        let (pod, BookieStatus { id, .. }, Disk { path, .. }) = self.disk_that_is(DiskState::Failed)?;
        let step = format!("Replace it with {}", replace_command(self.bookie, id));
        Some(Finding::new(Reason::VolumeLost, format!("The volume of {path} in pod {pod} has failed. {step}")))
    }

    fn lost_bookie(&self) -> Option<Finding> {
        let id = self.settled_audit()?.away.iter().find(|id| !self.is_a_pod(id) && !self.in_hand.contains(*id))?;
        let step = format!("If they are gone for good, run: {}", replace_command(self.bookie, id));
        Some(Finding::new(Reason::VolumeLost, format!("No pod has the volumes of bookie {id}. {step}")))
    }

    fn unreadable(&self) -> Option<Finding> {
        // The audit may be a moment behind a pod that has just come back.
        self.settled_audit().filter(|audit| audit.unreadable > 0 && !audit.away.iter().any(|id| self.is_a_pod(id)))?;
        let message = format!("No bookie has a whole copy of some records. {SEE_STATUS} to see which partitions.");
        Some(Finding::new(Reason::VolumeLost, message))
    }

    fn repairing(&self) -> Option<Finding> {
        let what = match self.settled_audit()? {
            Audit { under_replicated: 1.., .. } => "too few copies",
            Audit { badly_zoned: 1.., .. } => "their copies in too few zones",
            _ => return None,
        };
        let message = format!("Some ledgers have {what}, which repair puts right. {SEE_STATUS} if that lasts.");
        Some(Finding::new(Reason::Repairing, message))
    }

    fn draining(&self) -> Option<Finding> {
        let (pod, ..) = self.drains().find(|(.., audit)| audit.service == Service::Draining)?;
        Some(Finding::new(Reason::Draining, format!("The copies in pod {pod} are being moved to other bookies.")))
    }

    fn blocked_drain(&self) -> Option<Finding> {
        self.settled_audit().filter(|audit| audit.away.is_empty())?;
        let (pod, ..) = self.drains().find(|(.., audit)| audit.blocked_by.contains(&Obstacle::NoTarget))?;
        let step = format!("Raise spec.replicas, or cancel the drain. {SEE_STATUS} to see which partitions");
        Some(Finding::new(Reason::Draining, format!("No bookie can take some of the copies in pod {pod}. {step}.")))
    }

    fn drained(&self) -> Option<Finding> {
        let (pod, id, _) = self.drains().find(|(.., audit)| audit.service == Service::Drained)?;
        let step =
            format!("Set {REPLACE_ANNOTATION}={id}, or run daybook cluster drain {id} --cancel in a broker's pod");
        Some(Finding::new(Reason::Draining, format!("Pod {pod} is drained, and takes no new ledgers. {step}.")))
    }

    fn unaudited(&self) -> Option<Finding> {
        let message = "No bookie is auditing the copies. If that lasts, check that etcd has a leader.";
        (self.is_all_heard() && self.audits().next().is_none()).then(|| Finding::new(Reason::Retrying, message))
    }

    fn silent(&self) -> Option<Finding> {
        let (pod, _) = self.answers.iter().find(|(_, answer)| answer.is_none())?;
        let step = "Let the operator reach that port, if a network policy is in the way";
        Some(Finding::new(
            Reason::Retrying,
            format!("Pod {pod} does not give its status on port {HTTPS_PORT}. {step}."),
        ))
    }
}
