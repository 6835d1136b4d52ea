//! The kinds of episode. Each makes its own topics and groups, takes random steps, right and wrong, and tidies up.
//!
//! A choice may depend on the dice and on what Kafka answered, but never on an id or a time, so that a seed replays.

mod batch;
mod classic_group;
mod cluster;
mod configs;
mod consumer_group;
mod fetch;
mod group;
mod records;
mod sessions;
mod topic;
mod topics;
mod transactions;

use crate::episode::{Episode, Step};

type Play = fn(&Episode) -> Step;

pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) play: Play,
    /// It changes what other episodes would see.
    pub(crate) alone: bool,
}

/// An episode that runs alone holds up the rest, so it is rare.
const ALONE_ONE_IN: u64 = 101;

const KINDS: [(&str, Play); 11] = [
    ("cluster", cluster::play),
    ("topics", topics::play),
    ("topic configs", configs::play_topic),
    ("records", records::play),
    ("transactions", transactions::play),
    ("fetch sessions", sessions::play),
    ("offsets", group::play),
    ("classic group", classic_group::play),
    ("consumer group", consumer_group::play),
    ("records", records::play),
    ("transactions", transactions::play),
];

pub(crate) fn kind(episode: u64) -> Kind {
    if episode.is_multiple_of(ALONE_ONE_IN) {
        return Kind { name: "broker configs", play: configs::play_broker, alone: true };
    }
    let (name, play) = KINDS[episode as usize % KINDS.len()];
    Kind { name, play, alone: false }
}
