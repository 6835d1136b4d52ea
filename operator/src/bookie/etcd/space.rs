//! Keeping etcd's database under its quota. Its file never shrinks by itself, and at the quota all writes stop.

use daybook_etcd::MemberStatus;

use super::call::{Action, Call};
use super::observed::{Roster, Survey};
use crate::control::{Finding, Reason, Verdict};
use crate::resources::Bookie;
use crate::workload::{Component, Group, quantity};

const GIB: u64 = 1 << 30;
/// The most that etcd recommends.
const MAX_QUOTA: u64 = 8 * GIB;
/// Beside the database, a volume holds the log, and a second database while one is defragmented or received.
const VOLUME_PER_QUOTA: u64 = 4;
/// Of the quota. Above this a database is defragmented for a smaller gain, and if that is no help a person is told.
const TIGHT_PERCENT: u64 = 80;
/// Below this, an alarm is cleared.
const ROOMY_PERCENT: u64 = 90;
/// A member serves nobody while it is defragmented, which is not worth a smaller gain than this.
const LEAST_GAIN_PERCENT: u64 = 5;

/// A full volume would crash a member, while one at its quota still serves reads and can be put right.
pub(super) fn quota(bookie: &Bookie) -> u64 {
    quantity::bytes(&bookie.spec.etcd.volume().size).map_or(MAX_QUOTA, |size| MAX_QUOTA.min(size / VOLUME_PER_QUOTA))
}

/// `is_whole` says that every member is a current voter, and `is_calm` that no other pod is stopping or starting.
pub(super) fn plan(
    bookie: &Bookie,
    survey: &Survey,
    roster: &Roster,
    is_whole: bool,
    is_calm: bool,
) -> (Option<Call>, Verdict) {
    let quota = quota(bookie);
    let share = |percent| quota / 100 * percent;
    let members = || survey.answers.iter().filter_map(|(&ordinal, status)| Some((ordinal, status.as_ref()?)));
    let is_worth_it = |status: &MemberStatus| {
        let gain = status.bytes.saturating_sub(status.bytes_in_use);
        gain >= share(LEAST_GAIN_PERCENT) && (gain >= status.bytes / 2 || status.bytes > share(TIGHT_PERCENT))
    };
    // The leader goes last, when the others have shown that it does no harm.
    let wasteful = members().filter(|(_, status)| is_worth_it(status)).min_by_key(|(_, status)| status.is_leader);
    let defragment = wasteful.map(|(to, _)| Call { to, action: Action::Defragment });
    let Some((fullest, status)) = members().max_by_key(|(_, status)| status.bytes) else { return Default::default() };
    let pod = Group::of(bookie, Component::Etcd).pod_name(fullest);
    let finding = |message: String| Some(Finding::new(Reason::DiskFull, message));

    let Some(&alarm) = roster.space_alarms.first() else {
        let message = format!("The database in pod {pod} is close to etcd's quota. {}.", remedy(quota));
        let degraded = finding(message).filter(|_| status.bytes_in_use > share(TIGHT_PERCENT));
        return (defragment.filter(|_| is_whole && is_calm), Verdict { degraded, ..Verdict::default() });
    };
    let full = format!("The database in pod {pod} has reached etcd's quota, so no metadata can be written");
    let stalled = |step: &str| Verdict { stalled: finding(format!("{full}. {step}.")), ..Verdict::default() };
    let freeing = Verdict { reconciling: finding(format!("{full}. Freeing space.")), ..Verdict::default() };
    let to_the_leader = |action| Some(Call { to: roster.leader, action });
    if !is_whole {
        (None, stalled("Space is freed once every member is healthy"))
    } else if defragment.is_some() {
        (defragment, freeing)
    } else if status.bytes < share(ROOMY_PERCENT) {
        (to_the_leader(Action::ClearSpaceAlarm(alarm)), freeing)
    } else {
        // The servers would get to it in minutes. A watch that is behind lists again.
        (to_the_leader(Action::Compact(status.revision)), stalled(&remedy(quota)))
    }
}

fn remedy(quota: u64) -> String {
    if quota == MAX_QUOTA {
        return "Shorten retention or raise segment.bytes, so that there are fewer ledgers to record".into();
    }
    let size = (MAX_QUOTA.min(2 * quota) * VOLUME_PER_QUOTA).div_ceil(GIB);
    format!("Raise spec.etcd.storage.size to {size}Gi")
}
