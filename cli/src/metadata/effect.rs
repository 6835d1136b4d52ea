//! What a restore is about to do, for a person or as JSON.

use daybook_cluster::{Restoration, TopicFate};
use daybook_ledger::BookieId;
use daybook_ledger::restore::Harm;
use daybook_metadata::ClusterId;
use serde::Serialize;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Effect {
    cluster: String,
    already_restored: bool,
    bookies_heard: Vec<BookieId>,
    bookies_given_up: Vec<BookieId>,
    ledgers_kept: usize,
    ledgers_adopted: usize,
    records_dropped: usize,
    topics_brought_back: Vec<String>,
    topics_grown: Vec<String>,
    topics_replaced: Vec<String>,
    pub(super) losses: Vec<String>,
}

fn loss(name: &str, harm: &Harm) -> String {
    match harm {
        Harm::Gap { from, until } => format!("{name}: no bookie has the offsets from {from} up to {until}"),
        Harm::Tail { from } => format!("{name}: offsets from {from} on may be lost, and are then used again"),
        Harm::Displaced { ledger, first, entries } => format!(
            "{name}: ledger {ledger}, with {entries} entries from offset {first}, is no part of the log and is deleted"
        ),
    }
}

impl Effect {
    pub(super) fn of_none(cluster: ClusterId) -> Self {
        Self { cluster: cluster.to_string(), already_restored: true, ..Self::default() }
    }

    pub(super) fn of(restoration: &Restoration) -> Self {
        let Restoration { cluster, plan, topics, .. } = restoration;
        let named = |fate| topics.iter().filter(|it| it.fate == fate).map(|it| it.topic.name.to_string()).collect();
        let mut effect = Self {
            cluster: cluster.to_string(),
            bookies_heard: plan.heard.iter().copied().collect(),
            bookies_given_up: plan.given_up.iter().map(|bookie| bookie.id).collect(),
            topics_brought_back: named(TopicFate::BroughtBack),
            topics_grown: named(TopicFate::Grown),
            topics_replaced: named(TopicFate::Replaced),
            ..Self::default()
        };
        for (name, log) in plan.logs.iter().filter_map(|(id, log)| Some((restoration.name_of(id)?, log))) {
            effect.ledgers_kept += log.ledgers;
            effect.ledgers_adopted += log.adopted;
            effect.records_dropped += log.dropped;
            effect.losses.extend(log.harms.iter().rev().map(|harm| loss(&name, harm)));
        }
        effect.losses.extend(plan.rivals.iter().map(|(name, harm)| loss(name, harm)));
        let undescribed = |ledger| format!("ledger {ledger} has no first note that can be read, and is deleted");
        effect.losses.extend(plan.undescribed.iter().map(undescribed));
        effect
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let ids = |ids: &[BookieId]| ids.iter().map(ToString::to_string).collect::<Vec<_>>();
        let Self { cluster, ledgers_kept, ledgers_adopted, records_dropped, .. } = self;
        let mut lines = vec![
            format!("Cluster {cluster} keeps {ledgers_kept} ledgers, of which metadata lacked {ledgers_adopted}."),
            format!("Records of ledgers that no bookie holds, which are dropped: {records_dropped}."),
        ];
        let lists = [
            ("Bookies heard. Any that is missing here must be started first", &ids(&self.bookies_heard)),
            ("Bookies retired for good. Ledgers that only they know of are lost unseen", &ids(&self.bookies_given_up)),
            ("Topics brought back, with retention off and default settings", &self.topics_brought_back),
            ("Topics that get their later partitions back", &self.topics_grown),
            ("Topics that were deleted and made again. What is left of the older is deleted", &self.topics_replaced),
            ("Data that is given up", &self.losses),
        ];
        for (heading, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            lines.push(format!("{heading}:"));
            lines.extend(list.iter().map(|item| format!("  {item}")));
        }
        lines
    }
}
