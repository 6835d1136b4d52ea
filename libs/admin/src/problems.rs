//! What is wrong with a cluster, and what to do about it. `daybook status` and the console both say this.

use bytesize::ByteSize;

use crate::words::{self, counted, named, some_of, usage};
use crate::{Bookie, BrokerStatus, DiskState, PartitionCounts, Role, Service};

/// Its texts are whole sentences, for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub what: String,
    pub details: Vec<String>,
    pub next_step: String,
    /// Whether some work cannot be done now. If not, it only has less to spare.
    pub is_outage: bool,
}

impl BrokerStatus {
    /// Those of metadata come first, then those of partitions, bookies and copies.
    pub fn problems(&self) -> Vec<Problem> {
        [of_metadata(self), of_partitions(&self.partitions, self.role), of_bookies(self), of_copies(self)].concat()
    }
}

fn of_metadata(status: &BrokerStatus) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Some(cause) = &status.metadata_frozen {
        let what = format!("Metadata is frozen, since {cause}. No partition can be opened, and nothing is deleted.");
        problems.push(Problem::outage(what, "Stop the brokers, and run: daybook metadata restore"));
    }
    if !status.metadata_available {
        let what = "This broker cannot reach etcd. Open partitions are served, and what is shown here may be old.";
        problems.push(Problem::outage(what, "Check that etcd has a leader, and that the broker can connect to it."));
    }
    problems
}

fn of_partitions(partitions: &PartitionCounts, role: Role) -> Vec<Problem> {
    let mut problems = Vec::new();
    if partitions.unavailable > 0 {
        let what = format!("{} cannot be opened.", counted(partitions.unavailable, "partition"));
        let details = partitions.unavailable_examples.iter().map(|it| format!("{}: {}", it.partition, it.reason));
        let next_step = "Put that right, and it opens by itself. If its bookies are gone for good, see what would be \
                         lost with: daybook cluster force-close TOPIC:PARTITION";
        problems.push(Problem { details: details.collect(), ..Problem::outage(what, next_step) });
    }
    if partitions.offline > 0 {
        let (count, first) = (partitions.offline, &partitions.offline_examples);
        let what = format!("No broker leads {}: {}.", counted(count, "partition"), some_of(count, first));
        problems.push(Problem::outage(what, "If that lasts, read the log of the controller."));
    }
    if partitions.unwritable > 0 {
        let (count, first) = (partitions.unwritable, &partitions.unwritable_examples);
        let what =
            format!("Too few bookies take writes for {}: {}.", counted(count, "partition"), some_of(count, first));
        let next_step = match role {
            Role::Standalone => "Put its bookie right.",
            _ => "Put the bookies right, or add some. A topic needs as many as its min.insync.replicas.",
        };
        problems.push(Problem::outage(what, next_step));
    }
    problems
}

fn of_bookies(status: &BrokerStatus) -> Vec<Problem> {
    let (bookies, mut problems) = (&status.bookies, Vec::new());
    if bookies.registered == 0 {
        problems.push(Problem::outage("The cluster has no bookie, so it can store nothing.", "Start some."));
    }
    for bookie in &bookies.troubled_examples {
        problems.extend(of_presence(bookie).into_iter().chain(of_disks(bookie, status.role)).chain(of_drain(bookie)));
    }
    if let rest @ 1.. = bookies.troubled.saturating_sub(bookies.troubled_examples.len()) {
        let what = format!("There is more to say of {}.", counted(rest, "other bookie"));
        problems.push(Problem::new(what, "Run: daybook cluster nodes"));
    }
    problems
}

fn of_presence(bookie: &Bookie) -> Option<Problem> {
    let next_step = format!("Start it. If its disks are gone for good, run: daybook cluster retire {}", bookie.id);
    let is_missed = !bookie.connected && bookie.service != Service::Drained;
    is_missed.then(|| Problem::new(format!("{} does not answer.", named(bookie)), next_step))
}

fn of_disks(bookie: &Bookie, role: Role) -> Option<Problem> {
    let worst = bookie.disks.iter().map(|disk| disk.state).max()?;
    let add = if role == Role::Standalone { "" } else { ", add bookies" };
    let make_room = format!("Make room: grow the disk{add}, shorten retention or delete a topic.");
    let (what, next_step) = match (worst, bookie.writable) {
        (DiskState::Fine, true) => return None,
        (DiskState::Fine, false) => ("takes no writes", "Read its log.".into()),
        (DiskState::Failed, _) if role == Role::Standalone => ("has a failed disk", "Read its log.".into()),
        (DiskState::Failed, _) => {
            ("has a failed disk", format!("Before you replace the disk, run: daybook cluster drain {}", bookie.id))
        }
        (_, false) => ("is full, and read-only until it falls below diskUsageWarnThreshold", make_room),
        (DiskState::Full, true) => ("has a full disk, and writes to its others", make_room),
        (DiskState::Warning, true) => ("is nearly full", make_room),
    };
    let details = bookie.disks.iter().filter_map(|disk| match disk.state {
        DiskState::Fine => None,
        DiskState::Warning => Some(format!("{}, above diskUsageWarnThreshold", usage(disk))),
        DiskState::Full => Some(format!("{}, and has passed diskUsageThreshold", usage(disk))),
        DiskState::Failed => Some(format!("{} has failed", disk.path)),
    });
    Some(Problem { details: details.collect(), ..Problem::new(format!("{} {what}.", named(bookie)), next_step) })
}

fn of_drain(bookie: &Bookie) -> Option<Problem> {
    let (name, id) = (named(bookie), &bookie.id);
    match bookie.service {
        Service::Active | Service::Retired => None,
        Service::Drained => Some(Problem::new(format!("{name} is drained."), words::after_a_drain(id))),
        Service::Draining => {
            let left = bookie.ledgers.map(|count| format!(", with {} left", counted(count, "ledger")));
            let what = format!("{name} is draining{}.", left.unwrap_or_default());
            let next_step = format!("To wait for it, run: daybook cluster drain {id}");
            Some(Problem { details: words::blockers(bookie), ..Problem::new(what, next_step) })
        }
    }
}

fn of_copies(status: &BrokerStatus) -> Vec<Problem> {
    let Some(copies) = &status.copies else {
        let what = "No bookie is auditing, so copies are neither counted nor made again.";
        let problem = Problem::new(what, "If that lasts, check that a bookie is up and can reach etcd.");
        let is_news = status.metadata_available && status.bookies.registered > 0 && status.role != Role::Standalone;
        return is_news.then_some(problem).into_iter().collect();
    };
    let if_unreadable = "Bring their bookies back. If those are gone for good, retire them, and see what would be lost \
                         with: daybook cluster force-close TOPIC:PARTITION";
    let if_short = match copies.bytes_to_copy {
        0 => {
            "Start the bookies that are away, or add some. Repair gives them lostBookieRecoveryDelay to return.".into()
        }
        bytes => format!(
            "Wait for repair, which has {} to copy. It needs as many writable bookies as a topic has copies.",
            ByteSize(bytes)
        ),
    };
    let kinds = [
        ("No whole copy can be read", &copies.unreadable, if_unreadable, true),
        ("Too few copies", &copies.under_replicated, &if_short, false),
        (
            "Copies in too few zones",
            &copies.badly_zoned,
            "Wait for repair. It needs a writable bookie in each zone.",
            false,
        ),
    ];
    let found = kinds.into_iter().filter(|(_, tally, ..)| tally.ledgers > 0);
    found
        .map(|(what, tally, next_step, is_outage)| Problem {
            is_outage,
            ..Problem::new(format!("{what}: {}.", words::ledgers(tally)), next_step)
        })
        .collect()
}

impl Problem {
    fn new(what: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { what: what.into(), details: Vec::new(), next_step: next_step.into(), is_outage: false }
    }

    fn outage(what: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { is_outage: true, ..Self::new(what, next_step) }
    }
}
