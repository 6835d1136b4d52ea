//! Topics, from logs that are made up.

use std::collections::BTreeMap;

use daybook_ledger::LedgerId;
use daybook_ledger::restore::{Newest, RestoredLog};
use daybook_metadata::Write;

use super::catalog::{Catalog, TopicFate};
use crate::ids::TopicId;
use crate::keys;
use crate::records::{Tombstone, Topic};

fn topic(name: &str, partitions: i32) -> Topic {
    let config = [("retention.ms".into(), "5".into())].into();
    Topic {
        name: name.into(),
        id: TopicId::random(),
        partitions,
        replication_factor: 3,
        config,
        assignment: Default::default(),
    }
}

fn tombstone(topic: &Topic) -> Tombstone {
    Tombstone { name: topic.name.clone(), id: topic.id, partitions: topic.partitions }
}

/// Each of `written` is a topic, one of its partitions, and that partition's newest ledger. Also gives the keys
/// written.
fn catch_up(mut catalog: Catalog, written: &[(&Topic, i32, u64)]) -> (Vec<(Topic, TopicFate)>, Vec<String>) {
    let mut logs = BTreeMap::<_, RestoredLog>::new();
    for &(topic, index, ledger) in written {
        let newest = Newest { ledger: LedgerId(ledger), name: topic.log_name(index), copies: 3, minimum_copies: 2 };
        logs.entry(topic.partition(index).unwrap().log_id()).or_default().newest = Some(newest);
    }
    let (changes, txn) = catalog.catch_up(&logs);
    let keys = txn.writes.into_iter().map(|(Write::Put { key, .. } | Write::Delete { key })| key);
    (changes.into_iter().map(|change| (change.topic, change.fate)).collect(), keys.collect())
}

#[test]
fn a_topic_comes_back_with_the_partitions_that_were_never_written_and_keeps_everything() {
    let lost = topic("a-3-3", 50);
    let (changes, _) = catch_up(Catalog::new(vec![], vec![]), &[(&lost, 3, 10)]);
    let config =
        [("cleanup.policy", "delete"), ("min.insync.replicas", "2"), ("retention.bytes", "-1"), ("retention.ms", "-1")];
    let config = config.map(|(key, value)| (key.into(), value.into())).into();
    assert_eq!(changes, [(Topic { config, ..lost }, TopicFate::BroughtBack)]);
}

#[test]
fn a_topic_that_the_store_has_keeps_its_settings_and_only_grows() {
    let (same, before) = (topic("same", 4), topic("grown", 2));
    let (earlier, after) = (Topic { partitions: 1, ..same.clone() }, Topic { partitions: 6, ..before.clone() });
    let catalog = Catalog::new(vec![same, before.clone()], vec![]);
    let (changes, _) = catch_up(catalog, &[(&earlier, 0, 5), (&before, 0, 30), (&after, 3, 20)]);
    assert_eq!(changes, [(after, TopicFate::Grown)]);
}

#[test]
fn of_the_topics_that_had_one_name_the_newest_stays_however_far_an_earlier_run_got() {
    let [first, second, third] = [(); 3].map(|()| topic("orders", 2));
    let written = [(&first, 0, 10), (&second, 1, 20), (&third, 0, 30)];
    let (key, buried) = (keys::topic("orders"), |topic: &Topic| keys::tombstone(topic.id));
    let keys = |stored: &Topic, tombstones| catch_up(Catalog::new(vec![stored.clone()], tombstones), &written).1;
    assert_eq!(keys(&first, vec![]), [buried(&first), buried(&second), key.clone()]);
    assert_eq!(keys(&first, vec![tombstone(&first)]), [buried(&second), key]);
    assert_eq!(keys(&third, vec![tombstone(&first), tombstone(&second)]), [""; 0]);

    // Nothing need be left of the one that the store has.
    let (changes, _) = catch_up(Catalog::new(vec![first.clone()], vec![]), &written[2..]);
    let fates: Vec<_> = changes.iter().map(|(topic, fate)| (topic.id, *fate)).collect();
    assert_eq!(fates, [(first.id, TopicFate::Replaced), (third.id, TopicFate::BroughtBack)]);
}
