//! What each assignor promises, checked over random groups as they change.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::{Assignor, Candidate, Partitions, Problem, Topic};

const SEEDS: u64 = 300;

/// Each member's topics, and its last target.
struct Group(Vec<(Vec<Topic>, Partitions)>);

fn topic(id: u128, partitions: i32) -> Topic {
    Topic { id: Uuid::from_u128(id), partitions }
}

fn random_topics(rng: &mut fastrand::Rng) -> Vec<Topic> {
    (0..rng.u128(1..6)).map(|id| topic(id, rng.i32(1..20))).collect()
}

fn some_of(rng: &mut fastrand::Rng, topics: &[Topic]) -> Vec<Topic> {
    topics.iter().copied().filter(|_| rng.bool()).collect()
}

impl Group {
    fn of(subscriptions: impl IntoIterator<Item = Vec<Topic>>) -> Self {
        Self(subscriptions.into_iter().map(|topics| (topics, Partitions::default())).collect())
    }

    /// Checks that each partition goes to exactly one subscriber, and returns how many were taken from a member.
    fn assign(&mut self, assignor: Assignor) -> usize {
        let distinct: BTreeSet<_> = self.0.iter().map(|(topics, _)| topics.clone()).collect();
        let subscriptions: Vec<_> = distinct.into_iter().collect();
        let members = self.0.iter().map(|(topics, previous)| Candidate {
            subscription: subscriptions.binary_search(topics).unwrap(),
            previous,
        });
        let targets = assignor.assign(&Problem { members: members.collect(), subscriptions: subscriptions.clone() });

        let all = |topics: &[Topic]| -> BTreeSet<_> {
            topics.iter().flat_map(|topic| (0..topic.partitions).map(|index| (topic.id, index))).collect()
        };
        let mut given: Vec<_> = targets.iter().flat_map(|target| target.0.iter().copied()).collect();
        given.sort();
        assert_eq!(given, Vec::from_iter(all(&subscriptions.concat())));
        let mut taken = 0;
        for ((topics, previous), target) in self.0.iter_mut().zip(targets) {
            assert!(target.0.iter().all(|(id, _)| topics.iter().any(|topic| topic.id == *id)));
            taken += previous.0.difference(&target.0).count();
            *previous = target;
        }
        taken
    }

    fn loads(&self) -> Vec<usize> {
        self.0.iter().map(|(_, target)| target.0.len()).collect()
    }

    fn indexes(&self, topic: Topic) -> Vec<Vec<i32>> {
        let of = |target: &Partitions| BTreeMap::from_iter(target.by_topic()).remove(&topic.id).unwrap_or_default();
        self.0.iter().map(|(_, target)| of(target)).collect()
    }

    fn assert_balanced(&self) {
        for (_, giver) in &self.0 {
            for (topics, taker) in self.0.iter().filter(|(_, taker)| taker.0.len() + 2 <= giver.0.len()) {
                let movable = giver.0.iter().find(|(id, _)| topics.iter().any(|topic| topic.id == *id));
                assert_eq!(movable, None, "a member with {} could give to one with {}", giver.0.len(), taker.0.len());
            }
        }
    }
}

fn for_each_seed(test: impl Fn(&mut fastrand::Rng)) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        test(&mut fastrand::Rng::with_seed(seed));
    }
}

#[test]
fn uniform_evens_out_equal_subscriptions_with_the_fewest_moves() {
    for_each_seed(|rng| {
        let topics = random_topics(rng);
        let total = topics.iter().map(|topic| topic.partitions as usize).sum::<usize>();
        let mut group = Group::of([]);
        for _ in 0..5 {
            group.0.retain(|_| rng.u8(..4) > 0);
            group.0.extend(Group::of(vec![topics.clone(); rng.usize(1..4)]).0);
            // At best, the larger shares go to those that had the most.
            let mut before = group.loads();
            before.sort_by(|a, b| b.cmp(a));
            let share = |rank| total / before.len() + usize::from(rank < total % before.len());
            let fewest: usize = before.iter().enumerate().map(|(rank, load)| load.saturating_sub(share(rank))).sum();
            assert_eq!(group.assign(Assignor::Uniform), fewest);
            group.assert_balanced();
        }
    });
}

#[test]
fn uniform_balances_unequal_subscriptions_and_then_leaves_them_be() {
    for_each_seed(|rng| {
        let (topics, mut group) = (random_topics(rng), Group::of([]));
        for _ in 0..5 {
            group.0.retain(|_| rng.u8(..4) > 0);
            if let Some((subscription, _)) = group.0.first_mut() {
                *subscription = some_of(rng, &topics);
            }
            group.0.extend(Group::of((0..rng.usize(1..4)).map(|_| some_of(rng, &topics))).0);
            group.assign(Assignor::Uniform);
            group.assert_balanced();
            assert_eq!(group.assign(Assignor::Uniform), 0);
        }
    });
}

#[test]
fn uniform_passes_load_along_a_chain_of_subscriptions() {
    let [a, b] = [topic(1, 6), topic(2, 6)];
    let mut group = Group::of([vec![a], vec![a, b]]);
    group.assign(Assignor::Uniform);
    group.0.extend(Group::of([vec![b]]).0);
    group.assign(Assignor::Uniform);
    assert!(group.loads().iter().all(|load| (3..=5).contains(load)), "{:?}", group.loads());
}

#[test]
fn uniform_gives_a_newcomer_some_of_each_topic() {
    let topics = [topic(1, 4), topic(2, 4)];
    let mut group = Group::of([topics.to_vec()]);
    group.assign(Assignor::Uniform);
    group.0.extend(Group::of([topics.to_vec()]).0);
    group.assign(Assignor::Uniform);
    assert_eq!(topics.map(|topic| group.indexes(topic)), [[[0, 1], [2, 3]]; 2]);
}

#[test]
fn uniform_mends_previous_targets_that_overlap_or_name_what_is_gone() {
    let mut group = Group::of(vec![vec![topic(1, 4)]; 2]);
    let stale = [(1, 0), (1, 1), (1, 9), (7, 0)].map(|(id, index)| (Uuid::from_u128(id), index));
    for (_, previous) in &mut group.0 {
        *previous = stale.into_iter().collect();
    }
    group.assign(Assignor::Uniform);
    assert_eq!(group.indexes(topic(1, 4)), [[0, 1], [2, 3]]);
}

#[test]
fn range_cuts_each_topic_into_runs_with_the_longer_ones_first() {
    for_each_seed(|rng| {
        let topics = random_topics(rng);
        let mut group = Group::of((0..rng.usize(1..9)).map(|_| some_of(rng, &topics)));
        group.assign(Assignor::Range);
        for topic in topics {
            let runs = group.indexes(topic).into_iter().zip(&group.0);
            let runs: Vec<_> = runs.filter(|(_, (topics, _))| topics.contains(&topic)).map(|(run, _)| run).collect();
            assert!(runs.concat().is_sorted());
            assert!(runs.iter().rev().map(Vec::len).is_sorted());
            assert!(runs.iter().all(|run| run.len() + 1 >= runs[0].len()));
        }
    });
}

#[test]
fn range_keeps_like_topics_co_partitioned() {
    let [a, b, other] = [topic(1, 5), topic(2, 5), topic(3, 2)];
    let mut group = Group::of([vec![a, b], vec![a, b, other], vec![a, b]]);
    group.assign(Assignor::Range);
    assert_eq!(group.indexes(a), [vec![0, 1], vec![2, 3], vec![4]]);
    assert_eq!(group.indexes(b), group.indexes(a));
}
