//! Starting a drain, and following it until it is done or gets no further.

use std::time::Duration;

use daybook_admin::{Bookie, CallError, Code, Drain, Obstacle, Server, Service};
use tokio::time::{Instant, sleep};

use super::outage::outlast;
use super::words::{self, counted};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::terminal::{OutputFlags, tell};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long an obstacle is waited out while nothing moves. A bookie may only be restarting.
const PATIENCE: Duration = Duration::from_secs(5);
/// A leader leaves a quiet ledger open for `replica.lag.time.max.ms`, which is 30 s by default.
const PATIENCE_WITH_LEADERS: Duration = Duration::from_secs(60);
/// Long enough for another bookie to be elected.
const PATIENCE_WITH_NO_AUDITOR: Duration = Duration::from_secs(30);

pub(super) async fn run(server: &Server, id: &str, output: &OutputFlags) -> Result<(), Failure> {
    let mut bookie = server.drain(id, Drain { cancel: false }).await?;
    tell(&[format!("Draining bookie {id}. That goes on if you stop waiting, until you run this with --cancel.")]);
    let (mut moving, mut told, mut most) = (Instant::now(), None, 0);
    let progress = Progress::bar("Moving ledgers");
    while bookie.service == Service::Draining && !is_stuck(&bookie, moving.elapsed()) {
        if let Some(count) = bookie.ledgers.filter(|&count| told.replace(count) != Some(count)) {
            most = count.max(most);
            progress.set(most - count, most);
            if !progress.is_drawn() {
                tell(&[format!("{} left", counted(count, "ledger"))]);
            }
        }
        sleep(POLL_INTERVAL).await;
        let may_repeat = |error: &CallError| matches!(error.code(), None | Some(Code::Unavailable));
        let now = outlast(Some(&progress), may_repeat, async || server.bookie(id).await).await?;
        let before = std::mem::replace(&mut bookie, now);
        if (bookie.ledgers, &bookie.blocked_by) != (before.ledgers, &before.blocked_by) {
            moving = Instant::now();
        }
    }
    drop(progress);
    let (lines, failure) = match bookie.service {
        Service::Drained => (vec![format!("Bookie {id} is drained. {}", words::after_a_drain(id))], None),
        Service::Draining if bookie.ledgers.is_none() => (Vec::new(), Some("waits for an auditor: see daybook status")),
        Service::Draining => (words::blockers(&bookie), Some("is blocked, and will go on once it can")),
        Service::Active => (Vec::new(), Some("has been cancelled")),
        Service::Retired => (Vec::new(), Some("has ended, since the bookie has been retired")),
    };
    output.show(&bookie, &lines)?;
    failure.map_or(Ok(()), |why| Err(Failure::Failed(format!("the drain of bookie {id} {why}"))))
}

fn is_stuck(bookie: &Bookie, unchanged_for: Duration) -> bool {
    let patience = |reason| if reason == Obstacle::Open { PATIENCE_WITH_LEADERS } else { PATIENCE };
    // With no count there is no auditor, and nothing moves until another is elected.
    let is_unaudited = bookie.ledgers.is_none() && unchanged_for > PATIENCE_WITH_NO_AUDITOR;
    is_unaudited || bookie.blocked_by.iter().any(|blocker| unchanged_for > patience(blocker.reason))
}
