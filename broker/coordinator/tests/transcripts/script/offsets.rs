//! The actions that concern offsets.
//!
//! A client that takes part in transactions says `uses producer=1`, and `epoch=` and `coordinator=` unless they are 0.
//! With `raising`, its markers are those of the second version of transactions.

use std::time::Duration;

use daybook_coordinator::{
    CommitRequest, Committed, Committer, FetchRequest, Offsets, PartitionCommit, Producer, ProducerId, Sweep,
};
use daybook_wire::{Marker, MarkerEpoch, Outcome};
use uuid::Uuid;

use super::{Player, Script, each_outcome, joined, outcome};

/// `offsets.retention.minutes`
const RETENTION: Duration = Duration::from_secs(100);

impl Player {
    fn producer(&self) -> Producer {
        Producer {
            id: ProducerId(self.options["producer"].parse().unwrap()),
            epoch: self.option("epoch", "0").parse().unwrap(),
        }
    }

    fn commit(&self, committer: Committer, words: &[&str]) -> CommitRequest {
        CommitRequest {
            group: self.group(),
            sender: self.identity(),
            generation: self.generation,
            committer,
            retention_ms: self.options.get("retention").map(|seconds| 1000 * seconds.parse::<i64>().unwrap()),
            offsets: words.iter().map(|word| partition_commit(word)).collect(),
        }
    }
}

impl Script {
    pub(super) fn offsets_request(&mut self, name: &str, verb: &str, words: &[&str]) -> Option<String> {
        let (player, now) = (self.clients[name].clone(), self.now);
        let group = player.group();
        match (verb, words) {
            ("commits", _) => {
                let held = self.coordinator.commit(now, &player.commit(Committer::Current, words));
                self.hold(name, held, |result| outcome(result, each_outcome));
            }
            // The first half of a transactional commit, to be followed by `pends`.
            ("asks", []) => {
                let guard = self.coordinator.guard(player.producer());
                self.clients.get_mut(name).unwrap().guard = guard.ok();
                let next = outcome(guard, |guard| if guard.is_open() { "is known" } else { "is checked" }.into());
                return Some(format!("{name}: {next}"));
            }
            ("pends", _) => {
                let asked = self.clients.get_mut(name).unwrap().guard.take();
                let guard = match asked.map_or_else(|| self.coordinator.guard(player.producer()), Ok) {
                    Ok(guard) => guard,
                    Err(error) => return Some(format!("{name}: {error:?}")),
                };
                let commit = player.commit(Committer::Transaction, words);
                let held = self.coordinator.commit_in_transaction(now, &commit, guard);
                self.hold(name, held, |result| outcome(result, each_outcome));
            }
            ("completes" | "aborts", []) => {
                let marker = Marker {
                    producer_id: player.producer().id.0,
                    producer_epoch: player.producer().epoch,
                    coordinator_epoch: player.option("coordinator", "0").parse().unwrap(),
                    outcome: if verb == "aborts" { Outcome::Abort } else { Outcome::Commit },
                };
                let raises = player.options.contains_key("raising");
                let epoch = if raises { MarkerEpoch::Later } else { MarkerEpoch::SameOrLater };
                let held = self.coordinator.end_transaction(now, marker, epoch);
                self.hold(name, held, |result| outcome(result, |()| "ok".into()));
            }
            ("fetches", _) => {
                let wanted: Vec<_> = words.iter().map(|word| partition(word)).collect();
                let wanted = Some(&wanted[..]).filter(|wanted| !wanted.is_empty());
                let held =
                    self.coordinator.fetch(&FetchRequest { group, member: None, epoch: player.generation, wanted });
                self.hold(name, held, |result| {
                    outcome(result, |fetched| match [&fetched.stable, &fetched.pending].map(show) {
                        [stable, pending] if pending.is_empty() => format!("offsets [{stable}]"),
                        [stable, pending] => format!("offsets [{stable}], pending [{pending}]"),
                    })
                });
            }
            ("deletes", ["the", "group"]) => {
                let held = self.coordinator.delete_group(now, &group);
                self.hold(name, held, |result| outcome(result, |()| "ok".into()));
            }
            ("deletes", _) => {
                let partitions: Vec<_> = words.iter().map(|word| partition(word)).collect();
                let held = self.coordinator.delete_offsets(now, &group, &partitions);
                self.hold(name, held, |result| outcome(result, each_outcome));
            }
            _ => panic!("unknown request `{verb}`"),
        }
        None
    }

    pub(super) fn sweep(&mut self, deleted_topics: &[&str]) -> Vec<String> {
        let (mut sweep, mut effects) = (Sweep::new(RETENTION), Vec::new());
        let is_deleted = |id| deleted_topics.iter().any(|topic| topic_id(topic) == id);
        loop {
            let finished = self.coordinator.sweep(self.now, &mut sweep, is_deleted);
            effects.extend(self.write());
            if finished.release(self.durable) {
                return effects;
            }
        }
    }
}

fn show(offsets: &Offsets) -> String {
    joined(offsets.topics().flat_map(|(topic, partitions)| {
        partitions.iter().map(move |(index, it)| format!("{topic}/{index}={}", it.offset))
    }))
}

/// `t'` is a later topic of the name `t`.
fn topic_id(topic: &str) -> Uuid {
    Uuid::from_u128(topic.bytes().fold(0, |id, byte| id << 8 | u128::from(byte)))
}

/// `topic/0`
fn partition(word: &str) -> (&str, i32) {
    word.split_once('/').map(|(topic, index)| (topic, index.parse().unwrap())).unwrap()
}

/// `topic/0=5` or `topic/0=5:metadata`
fn partition_commit(word: &str) -> PartitionCommit {
    let (word, offset) = word.split_once('=').unwrap();
    let ((topic, partition), (offset, metadata)) = (partition(word), offset.split_once(':').unwrap_or((offset, "")));
    let (offset, metadata) = (offset.parse().unwrap(), metadata.into());
    let committed = Committed { topic_id: topic_id(topic), offset, leader_epoch: -1, metadata };
    PartitionCommit { topic: topic.trim_end_matches('\'').into(), partition, committed }
}
