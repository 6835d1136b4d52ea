//! Phrases that the command line and the console share.

use std::fmt::Display;

use bytesize::ByteSize;

use crate::{Bookie, Disk, Obstacle, Tally};

pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

pub fn listed(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Lists the first few of `count` items.
pub fn some_of(count: usize, first: &[impl Display]) -> String {
    match count.saturating_sub(first.len()) {
        0 => listed(first),
        rest => format!("{} and {rest} more", listed(first)),
    }
}

pub fn named(bookie: &Bookie) -> String {
    format!("Bookie {} at {}", bookie.id, bookie.address)
}

pub fn after_a_drain(id: &str) -> String {
    format!("Stop it, then run: daybook cluster retire {id}")
}

pub fn ledgers(tally: &Tally) -> String {
    let ledgers = counted(tally.ledgers, "ledger");
    // With no examples, their topics have just been deleted.
    if tally.examples.is_empty() { ledgers } else { format!("{ledgers} of {tally}") }
}

/// A line for each thing that holds up a drain.
pub fn blockers(bookie: &Bookie) -> Vec<String> {
    let advice = |reason| match reason {
        Obstacle::Open => {
            "still open. Its leader moves on once it is up, and another bookie can take this one's place."
        }
        Obstacle::NoTarget => "no other bookie can take a copy. Add one, or lower the replication factor.",
        Obstacle::Unreadable => "no whole copy can be read. Bring the other bookies back, or see force-close.",
        Obstacle::HolderAway => "a bookie that has a copy does not answer. Start it, or retire it.",
        Obstacle::Other => "a later release of daybook can say why.",
    };
    bookie.blocked_by.iter().map(|it| format!("{}: {}", ledgers(&it.tally), advice(it.reason))).collect()
}

pub fn usage(disk: &Disk) -> String {
    format!("{} is at {}% of {}", disk.path, disk.percent_used(), ByteSize(disk.total_bytes))
}
