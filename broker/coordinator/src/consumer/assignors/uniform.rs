//! `uniform`: members keep what they had, and partitions move only to even out the load.
//!
//! At the end no partition could go from its member to a subscriber that has at least two fewer. If all subscribe
//! alike, their loads therefore differ by at most one, and no fewer moves would have done.
//!
//! Placing or moving a partition looks at each distinct subscription that includes it, never at each member.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use uuid::Uuid;

use super::{Partitions, Problem, Topic};

/// Equal subscriptions take one round. Where they only overlap in a long chain, load creeps along it a link or so
/// each round; what is still uneven after this many is left to the next rebalance.
const MAX_ROUNDS: usize = 64;

/// The topics that have the very same subscribers. To the balance, their partitions are all alike.
struct Pool {
    /// In order.
    subscriptions: Vec<usize>,
    topics: Vec<Topic>,
}

#[derive(Default)]
struct Share {
    load: usize,
    /// For each pool, with those that are best given away last.
    partitions: BTreeMap<usize, Vec<(Uuid, i32)>>,
}

struct Table<'a> {
    problem: &'a Problem<'a>,
    pools: &'a [Pool],
    /// For each member.
    shares: Vec<Share>,
    /// For each subscription, its members as `(load, member)`.
    ranks: Vec<BTreeSet<(usize, usize)>>,
}

pub(super) fn assign(problem: &Problem) -> Vec<Partitions> {
    let pools = pools(problem);
    let mut table = Table::new(problem, &pools);
    let kept = table.keep_previous();
    for (number, pool) in pools.iter().enumerate() {
        let all = pool.topics.iter().flat_map(|topic| (0..topic.partitions).map(|index| (topic.id, index)));
        for partition in all.filter(|partition| !kept.contains(partition)) {
            let (_, member) = table.lightest(number);
            table.give(member, number, partition);
        }
    }
    for _ in 0..MAX_ROUNDS {
        if !table.even_out() {
            break;
        }
    }
    table.shares.into_iter().map(|share| share.partitions.into_values().flatten().collect()).collect()
}

/// Those with the fewest takers first, while the takers still have room.
fn pools(problem: &Problem) -> Vec<Pool> {
    let mut subscribers = BTreeMap::<Topic, Vec<usize>>::new();
    for (subscription, topics) in problem.subscriptions.iter().enumerate() {
        for topic in topics {
            subscribers.entry(*topic).or_default().push(subscription);
        }
    }
    let mut pools = BTreeMap::<Vec<usize>, Vec<Topic>>::new();
    for (topic, subscriptions) in subscribers {
        pools.entry(subscriptions).or_default().push(topic);
    }
    let mut pools: Vec<_> = pools.into_iter().map(|(subscriptions, topics)| Pool { subscriptions, topics }).collect();
    pools.sort_by_key(|pool| pool.subscriptions.len());
    pools
}

impl<'a> Table<'a> {
    fn new(problem: &'a Problem<'a>, pools: &'a [Pool]) -> Self {
        let mut ranks = vec![BTreeSet::new(); problem.subscriptions.len()];
        for (number, member) in problem.members.iter().enumerate() {
            ranks[member.subscription].insert((0, number));
        }
        Self { problem, pools, shares: problem.members.iter().map(|_| Share::default()).collect(), ranks }
    }

    /// Gives each member what it had and may still have, and returns all of that.
    fn keep_previous(&mut self) -> BTreeSet<(Uuid, i32)> {
        let mut topics = BTreeMap::new();
        for (number, pool) in self.pools.iter().enumerate() {
            topics.extend(pool.topics.iter().map(|topic| (topic.id, (number, topic.partitions))));
        }
        let mut kept = BTreeSet::new();
        for (number, member) in self.problem.members.iter().enumerate() {
            // By index first, so that what a member gives away is some of each topic, and not all of one.
            let mut previous: Vec<_> = member.previous.0.iter().copied().collect();
            previous.sort_by_key(|&(_, index)| index);
            for (topic, index) in previous {
                if let Some(&(pool, partitions)) = topics.get(&topic)
                    && index < partitions
                    && self.pools[pool].subscriptions.binary_search(&member.subscription).is_ok()
                    && kept.insert((topic, index))
                {
                    self.give(number, pool, (topic, index));
                }
            }
        }
        kept
    }

    /// One round, in which the heaviest member that can gives to the lightest that may take. Says if any did.
    fn even_out(&mut self) -> bool {
        let floor = self.shares.iter().map(|share| share.load).min().unwrap_or(0);
        let mut givers: BinaryHeap<_> = self.shares.iter().map(|share| share.load).zip(0..).collect();
        let mut has_moved = false;
        while let Some((load, giver)) = givers.pop().filter(|(load, _)| *load >= floor + 2) {
            let pools = self.shares[giver].partitions.keys();
            let best = pools.map(|&pool| (self.lightest(pool), Reverse(pool))).min();
            if let Some(((lighter, taker), Reverse(pool))) = best
                && lighter + 2 <= self.shares[giver].load
            {
                let partition = self.take(giver, pool);
                self.give(taker, pool, partition);
                givers.push((load - 1, giver));
                has_moved = true;
            }
        }
        has_moved
    }

    /// Among the subscribers of `pool`, as `(load, member)`.
    fn lightest(&self, pool: usize) -> (usize, usize) {
        let each = self.pools[pool].subscriptions.iter().filter_map(|&subscription| self.ranks[subscription].first());
        *each.min().expect("some member has each subscription")
    }

    fn give(&mut self, member: usize, pool: usize, partition: (Uuid, i32)) {
        self.shares[member].partitions.entry(pool).or_default().push(partition);
        self.set_load(member, self.shares[member].load + 1);
    }

    fn take(&mut self, member: usize, pool: usize) -> (Uuid, i32) {
        let partitions = &mut self.shares[member].partitions;
        let partition = partitions.get_mut(&pool).and_then(Vec::pop).expect("a share lists no empty pool");
        if partitions[&pool].is_empty() {
            partitions.remove(&pool);
        }
        self.set_load(member, self.shares[member].load - 1);
        partition
    }

    fn set_load(&mut self, member: usize, load: usize) {
        let rank = &mut self.ranks[self.problem.members[member].subscription];
        rank.remove(&(self.shares[member].load, member));
        rank.insert((load, member));
        self.shares[member].load = load;
    }
}
