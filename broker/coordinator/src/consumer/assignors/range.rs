//! `range`: each topic is cut into even runs, which go to its subscribers in order.
//!
//! So topics with the same subscribers and as many partitions are co-partitioned: partition 3 of each has one reader.

use std::collections::BTreeMap;

use super::{Partitions, Problem, Topic};

/// What is left of one topic.
#[derive(Default)]
struct Rest {
    first: i32,
    subscribers: u32,
}

pub(super) fn assign(problem: &Problem) -> Vec<Partitions> {
    let mut sizes = vec![0; problem.subscriptions.len()];
    for member in &problem.members {
        sizes[member.subscription] += 1;
    }
    let mut rests = BTreeMap::<Topic, Rest>::new();
    for (topics, size) in problem.subscriptions.iter().zip(sizes) {
        for topic in topics {
            rests.entry(*topic).or_default().subscribers += size;
        }
    }
    // A topic that has run out is dropped, so that a large group costs no more than its partitions.
    let mut subscriptions = problem.subscriptions.clone();
    let targets = problem.members.iter().map(|member| {
        let mut target = Vec::new();
        subscriptions[member.subscription].retain(|topic| {
            let rest = rests.get_mut(topic).expect("every subscribed topic was counted");
            let end = rest.first + topic.partitions.abs_diff(rest.first).div_ceil(rest.subscribers).cast_signed();
            target.extend((rest.first..end).map(|index| (topic.id, index)));
            *rest = Rest { first: end, subscribers: rest.subscribers - 1 };
            end < topic.partitions
        });
        target.into_iter().collect()
    });
    targets.collect()
}
