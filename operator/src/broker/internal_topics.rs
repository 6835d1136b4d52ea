//! Keeps the copies of the internal topics in step with the pool. No Topic can name them, and the brokers' settings
//! count only when they are created.

use daybook_admin::{Topic, TopicChange};

use super::broker_in;
use super::plan::{Backing, Observed};
use crate::bookie::{DEFAULT_COPIES, Pool};
use crate::control::{Context, Error, Failures};
use crate::resources::{Broker, is_paused};
use crate::workload::member::State;

const SETTINGS: [(&str, &str); 2] = [
    ("__consumer_offsets", "offsets.topic.replication.factor"),
    ("__transaction_state", "transaction.state.log.replication.factor"),
];

pub(super) async fn follow(context: &Context, broker: &Broker, observed: &Observed, failures: &mut Failures) {
    // A bookie that has not started is not registered, so the brokers would refuse more copies.
    let Backing::Pool(pool @ Pool { is_unfinished: false, .. }) = &observed.backing else { return };
    let ready = observed.brokers.pods.values().find(|pod| State::of(pod) == State::Ready);
    let Some(server) = ready.and_then(|pod| broker_in(context, broker, pod)).filter(|_| !is_paused(broker)) else {
        return;
    };
    // The status already tells of brokers that do not answer.
    let Ok(topics) = server.topics().await else { return };
    for (name, copies) in plan(broker, pool.bookies, &topics) {
        let change = TopicChange { replication_factor: Some(copies), ..TopicChange::default() };
        let changed = server.change_topic(name, &change).await;
        failures.note(format!("give {name} {copies} copies"), changed.map_err(Error::other));
    }
}

/// Copies are given up only when that is all that keeps the pool from shrinking, so a mistyped number costs none.
fn plan(broker: &Broker, bookies: usize, topics: &[Topic]) -> Vec<(&'static str, i16)> {
    let wanted = bookies.min(DEFAULT_COPIES) as i16;
    let fits = |topic: &Topic| topic.replication_factor as usize <= bookies;
    let do_others_fit = topics.iter().all(|topic| topic.internal || fits(topic));
    let is_due = |topic: &Topic| topic.replication_factor < wanted || !fits(topic) && do_others_fit;
    let ours = SETTINGS.into_iter().filter(|(_, setting)| !broker.spec.config.contains_key(*setting));
    let due = ours.filter(|(name, _)| topics.iter().any(|topic| topic.name == *name && is_due(topic)));
    due.map(|(name, _)| (name, wanted)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::workload::fixture::resource;

    /// What the offsets' topic gets.
    fn change(config: Value, bookies: usize, offsets: i16, orders: i16) -> Option<i16> {
        let topic = |(name, replication_factor): (&str, i16)| Topic {
            name: name.into(),
            id: String::new(),
            internal: name.starts_with("__"),
            partitions: 1,
            replication_factor,
            config: [].into(),
        };
        let broker = resource(json!({"bookieRef": {"name": "main"}, "config": config}));
        let mut changes = plan(&broker, bookies, &[("__consumer_offsets", offsets), ("orders", orders)].map(topic));
        assert!(changes.iter().all(|(name, _)| *name == "__consumer_offsets"));
        changes.pop().map(|(_, copies)| copies)
    }

    #[test]
    fn copies_grow_with_the_pool_up_to_the_default() {
        assert_eq!([1, 2, 3, 9].map(|bookies| change(json!({}), bookies, 1, 1)), [None, Some(2), Some(3), Some(3)]);
        assert_eq!(change(json!({}), 9, 5, 1), None);
        assert_eq!(change(json!({"offsets.topic.replication.factor": 1}), 3, 1, 1), None);
    }

    #[test]
    fn copies_are_given_up_only_after_those_of_every_other_topic() {
        assert_eq!([3, 2].map(|orders| change(json!({}), 2, 3, orders)), [None, Some(2)]);
    }
}
