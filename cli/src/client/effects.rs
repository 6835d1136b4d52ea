//! What a person is shown before something is given up for ever.

use daybook_admin::{Loss, Losses, Partition, Retirement};

use super::words::{counted, listed, named, some_of};

pub(super) fn of_retiring(Retirement { bookie, ledgers, last_copies, last_copy_examples }: &Retirement) -> Vec<String> {
    let mut lines = vec![format!("{} will never be used under this id again.", named(bookie))];
    lines.push(match (ledgers, last_copies) {
        (0, _) => "It holds nothing.".into(),
        (_, 0) => format!("It holds a copy of {}, none of them the last.", counted(ledgers, "ledger")),
        _ => format!(
            "RECORDS MAY BE LOST. It may hold the last copy of records in {}: {}.",
            counted(last_copies, "partition"),
            some_of(*last_copies, last_copy_examples)
        ),
    });
    if bookie.connected {
        lines.push("It is running, and will exit. If it is started again, it takes a new id.".into());
    }
    if bookie.connected && *ledgers > 0 {
        lines.push(format!("To move its copies first, run: daybook cluster drain {}", bookie.id));
    }
    lines
}

pub(super) fn of_force_closing(partition: &Partition, Losses { losses }: &Losses) -> Vec<String> {
    let mut lines = vec![format!("RECORDS MAY BE LOST from {partition}, though they were acknowledged:")];
    lines.extend(losses.iter().map(|loss| format!("  {}{}", offsets(loss), holders(loss))));
    if losses.iter().any(|loss| loss.until.is_none()) {
        lines.push("New records will be given those offsets again, and consumers may have read the old ones.".into());
    }
    if losses.iter().any(|loss| !loss.bookies.is_empty()) {
        lines.push("If those bookies can come back with their disks, wait for them instead.".into());
    }
    lines
}

pub(super) fn after_force_closing(partition: &Partition, Losses { losses }: &Losses) -> Vec<String> {
    if losses.is_empty() {
        return vec![format!("{partition} needs no force, and is left as it is.")];
    }
    let given_up: Vec<_> = losses.iter().map(offsets).collect();
    vec![format!("{partition} was closed by force, and its leader will now open it. Given up: {}.", listed(&given_up))]
}

fn offsets(loss: &Loss) -> String {
    match loss.until {
        Some(until) => format!("offsets {} to {}", loss.from, until.saturating_sub(1)),
        None => format!("any from offset {} on", loss.from),
    }
}

fn holders(loss: &Loss) -> String {
    if loss.bookies.is_empty() { String::new() } else { format!(", which may be on {}", listed(&loss.bookies)) }
}
