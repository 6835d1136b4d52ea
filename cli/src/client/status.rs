//! `daybook status`: what is wrong, the gravest first, and what to do about each.

use daybook_admin::{BrokerStatus, Problem};

use super::ClientFlags;
use super::words::{counted, usage};
use crate::failure::Failure;

pub(crate) fn run(flags: &ClientFlags) -> Result<(), Failure> {
    flags.with_server(async |server| {
        let status = server.broker_status().await?;
        flags.output.show(&status, &text(&status))
    })
}

pub(super) fn text(status: &BrokerStatus) -> Vec<String> {
    let problems = status.problems();
    let mut lines = summary(status);
    if problems.is_empty() {
        lines.extend([String::new(), "All is well.".into()]);
    }
    for Problem { what, details, next_step, .. } in problems {
        lines.extend([String::new(), what]);
        lines.extend(details.iter().map(|detail| format!("    {detail}")));
        lines.push(format!("  Next: {next_step}"));
    }
    lines
}

fn summary(status: &BrokerStatus) -> Vec<String> {
    let BrokerStatus { cluster_id, version, bookies, .. } = status;
    let mut lines = vec![
        format!("Cluster {cluster_id}, as broker {} (version {version}) sees it", status.id),
        format!(
            "{}, {} ({} writable), {}, {}",
            counted(status.brokers, "broker"),
            counted(bookies.registered, "bookie"),
            bookies.writable,
            counted(status.topics, "topic"),
            counted(status.partitions.total, "partition"),
        ),
    ];
    lines.extend(
        bookies.fullest_disk.iter().map(|it| format!("Fullest disk: {}, on bookie {}", usage(&it.disk), it.bookie)),
    );
    lines
}
