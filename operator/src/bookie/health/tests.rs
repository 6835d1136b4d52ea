//! What the status makes of the bookies' answers.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use daybook_admin::{Audit, BookieStatus, Disk, DiskState, Obstacle, PoolStatus, Role, Service};
use serde_json::json;

use super::{Answers, Health};
use crate::control::{Reason, Verdict};
use crate::resources::Bookie;
use crate::workload::fixture::{assert_says, resource};

static BOOKIE: LazyLock<Bookie> = LazyLock::new(|| resource(json!({"storage": {"size": "10Gi"}})));
static NO_IDS: BTreeSet<String> = BTreeSet::new();

/// Three bookies, each with a disk of 10 GiB that is half full, which all tell of this audit.
pub(in crate::bookie) fn answers(audit: &Audit) -> Answers {
    let disk = |name| Disk {
        path: format!("/var/lib/daybook/{name}"),
        used_bytes: 5 << 30,
        total_bytes: 10 << 30,
        warning_bytes: 8 << 30,
        full_bytes: 9 << 30,
        state: DiskState::Fine,
    };
    let status = |at| BookieStatus {
        role: Role::Bookie,
        version: String::new(),
        cluster_id: String::new(),
        id: format!("id{at}"),
        writable: true,
        disks: vec![disk("journal/journal"), disk("ledgers-0/journal")],
        pool: Some(PoolStatus { metadata_frozen: None, audit: Some(audit.clone()) }),
    };
    (0..3).map(|at| (format!("main-bookie-{at}"), Some(status(at)))).collect()
}

fn bookie(answers: &mut Answers, at: usize) -> &mut BookieStatus {
    answers.values_mut().nth(at).unwrap().as_mut().unwrap()
}

fn pool(answers: &mut Answers, at: usize) -> &mut PoolStatus {
    bookie(answers, at).pool.as_mut().unwrap()
}

fn health(answers: &Answers) -> Health<'_> {
    Health { bookie: &BOOKIE, answers, largest_topics: &[], in_hand: &NO_IDS, total: 3, needed: 2 }
}

#[test]
fn a_percentage_that_wobbles_is_not_shown_anew() {
    let (mut answers, mut shown) = (answers(&Audit::default()), None);
    for (now, expected) in [(61, "61%"), (62, "61%"), (60, "61%"), (63, "63%"), (62, "63%"), (50, "50%")] {
        let disk = &mut bookie(&mut answers, 1).disks[0];
        (disk.used_bytes, disk.total_bytes) = (now, 100);
        shown = health(&answers).fullest(shown.as_deref());
        assert_eq!(shown.as_deref(), Some(expected));
    }
}

#[test]
fn a_full_volume_needs_a_person_once_too_few_bookies_are_writable() {
    let mut answers = answers(&Audit::default());
    let mut fill = |at, disk: usize| {
        let bookie = bookie(&mut answers, at);
        (bookie.writable, bookie.disks[disk].state) = (false, DiskState::Full);
        Health { largest_topics: &["logs".into(), "orders".into()], ..health(&answers) }.verdict()
    };
    let one = fill(2, 0);
    assert_says(&one.degraded, Reason::DiskFull, "pod main-bookie-2 is full. Raise spec.journal.size");
    assert_eq!(one.stalled, None);
    let two = fill(1, 1).stalled;
    assert_says(&two, Reason::DiskFull, "pod main-bookie-1 is full. Raise spec.storage.size to 20Gi");
    assert_says(&two, Reason::DiskFull, "the largest topics: logs, orders.");
}

#[test]
fn missing_copies_are_no_news_while_a_pod_is_away_or_has_only_just_returned() {
    let mut answers =
        answers(&Audit { under_replicated: 7, unreadable: 1, away: vec!["id2".into()], ..Audit::default() });
    let returned = health(&answers).verdict();
    assert_says(&returned.degraded, Reason::Repairing, "too few copies");
    assert_eq!(returned.stalled, None);
    answers.pop_last();
    assert_eq!((health(&answers).verdict(), health(&answers).under_replicated()), (Verdict::default(), Some(7)));
}

#[test]
fn a_lost_volume_names_the_next_step_and_stalls_if_it_had_a_last_copy() {
    let lost = Audit { under_replicated: 7, away: vec!["gone".into()], ..Audit::default() };
    let verdict = health(&answers(&lost)).verdict();
    assert_says(&verdict.degraded, Reason::VolumeLost, "daybook.dev/replace=gone");
    assert_eq!(verdict.stalled, None);
    let verdict = health(&answers(&Audit { unreadable: 1, ..lost })).verdict();
    assert_says(&verdict.stalled, Reason::VolumeLost, "daybook status");

    let mut answers = answers(&Audit::default());
    bookie(&mut answers, 1).disks[1].state = DiskState::Failed;
    assert_says(
        &health(&answers).verdict().degraded,
        Reason::VolumeLost,
        "main-bookie-1 has failed. Replace it with kubectl annotate dbookie main -n kafka --overwrite daybook.dev/replace=id1",
    );
}

#[test]
fn a_drain_is_under_way_then_blocked_or_done() {
    let verdict = |service, blocked_by: &[Obstacle]| {
        let mut answers = answers(&Audit::default());
        pool(&mut answers, 1).audit = Some(Audit { service, blocked_by: blocked_by.into(), ..Audit::default() });
        health(&answers).verdict()
    };
    let moving = verdict(Service::Draining, &[Obstacle::Open]);
    assert_says(&moving.reconciling, Reason::Draining, "pod main-bookie-1");
    assert_eq!(moving.stalled, None);
    assert_says(&verdict(Service::Draining, &[Obstacle::NoTarget]).stalled, Reason::Draining, "Raise spec.replicas");
    assert_says(&verdict(Service::Drained, &[]).degraded, Reason::Draining, "drain id1 --cancel");
}

#[test]
fn what_is_not_known_is_not_shown_as_nothing() {
    let mut answers = answers(&Audit::default());
    (0..3).for_each(|at| pool(&mut answers, at).audit = None);
    assert_eq!(health(&answers).under_replicated(), None);
    assert_says(&health(&answers).verdict().reconciling, Reason::Retrying, "No bookie is auditing");

    answers.values_mut().for_each(|answer| *answer = None);
    let health = health(&answers);
    assert_eq!((health.writable(), health.fullest(Some("50%")), health.verdict().stalled), (None, None, None));
    assert_says(&health.verdict().degraded, Reason::Retrying, "main-bookie-0 does not give its status on port 3282");
}
