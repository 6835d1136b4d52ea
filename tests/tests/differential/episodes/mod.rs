//! The kinds of episode. Each makes its own topics and groups, takes random steps, right and wrong, and tidies up.
//!
//! A choice may depend on the dice and on what Kafka answered, but never on an id or a time, so that a seed replays.

mod acls;
mod batch;
mod classic_group;
mod cluster;
mod configs;
mod consumer_group;
mod fetch;
mod group;
mod quotas;
mod records;
mod sessions;
mod topic;
mod topics;
mod transactions;
mod users;

use crate::episode::{Episode, Step};

type Play = fn(&Episode) -> Step;

pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) play: Play,
    /// It changes what other episodes would see.
    pub(crate) alone: bool,
    /// Its requests come from a user with random rights.
    pub(crate) restricted: bool,
}

/// An episode that runs alone holds up the rest, so it is rare.
const ALONE_ONE_IN: u64 = 101;

const KINDS: [(&str, Play); 14] = [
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
    ("ACLs", acls::play),
    ("users", users::play),
    ("quotas", quotas::play),
];

pub(crate) fn kind(episode: u64) -> Kind {
    let restricted = episode / KINDS.len() as u64 % 2 == 1;
    if episode.is_multiple_of(ALONE_ONE_IN) {
        return Kind { name: "broker configs", play: configs::play_broker, alone: true, restricted };
    }
    let (name, play) = KINDS[episode as usize % KINDS.len()];
    Kind { name, play, alone: false, restricted }
}
