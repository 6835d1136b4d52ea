//! Transactions from end to end: their coordinator, its markers, and what readers and groups then see.

mod describing;
mod late;
mod life_cycle;
mod moves;
pub(crate) mod producer;
pub(crate) mod reading;
mod versions;
mod writing;

/// Few partitions load quickly.
const FLAGS: [&str; 3] = [
    "--set=transaction.state.log.num.partitions=4",
    "--set=offsets.topic.num.partitions=4",
    "--set=group.initial.rebalance.delay.ms=0",
];

/// A server with a topic `t` of two partitions.
#[track_caller]
fn standalone(flags: &[&str]) -> daybook_tests::Server {
    daybook_tests::Server::standalone(&[&FLAGS[..], &["--topic=t:2"], flags].concat())
}
