//! Spreading partitions over brokers evenly, with few moves.
//!
//! An even spread of one topic gives every broker the same *base* number of its partitions, and some brokers one
//! *extra*. Bases are equal by definition, so the spread is even overall exactly when the extras are. That leaves one
//! choice, which is who gets each topic's extras.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;

/// One topic's part in that choice. Brokers are indexes.
struct Share {
    base: usize,
    /// The extras that nobody has been given yet.
    spare: usize,
    has_extra: Vec<bool>,
    /// The broker already has more than the base, so giving it an extra saves a move.
    has_surplus: Vec<bool>,
}

/// The broker that each partition of each topic should have, given the one that it has now, if any. `loads` is how many
/// each broker has of other topics.
///
/// No broker gets two partitions more than another within any topic, nor overall if `loads` are equal. A spread that is
/// already so is left as it is. Time grows with the partitions, plus topics times brokers.
pub(super) fn spread(mut loads: Vec<usize>, topics: &[Vec<Option<usize>>]) -> Vec<Vec<usize>> {
    let mut shares: Vec<_> = topics.iter().map(|owners| Share::new(loads.len(), owners)).collect();

    // Extras go first where they save a move, and the rest wherever there are fewest. A topic with no choice in the
    // matter goes before one that can make up for it.
    for share in shares.iter_mut().filter(|share| share.surpluses() <= share.spare) {
        share.give_extras(&mut loads, true);
    }
    for only_surplus in [true, false] {
        shares.iter_mut().for_each(|share| share.give_extras(&mut loads, only_surplus));
    }

    // A broker over its quota has more extras than one under it, so some topic lets it pass one on. One sweep is
    // therefore enough, and a sweep before it passes on those that cost no move.
    let quotas = quotas(&loads);
    for even_surplus in [false, true] {
        shares.iter_mut().for_each(|share| share.pass_extras_on(&mut loads, &quotas, even_surplus));
    }
    shares.iter().zip(topics).map(|(share, owners)| share.place(owners)).collect()
}

/// Equal parts of the total, with what is left over going to the brokers that have most.
fn quotas(loads: &[usize]) -> Vec<usize> {
    let total: usize = loads.iter().sum();
    let mut quotas = vec![total / loads.len(); loads.len()];
    let mut fullest_first: Vec<_> = (0..loads.len()).collect();
    fullest_first.sort_by_key(|&broker| Reverse(loads[broker]));
    fullest_first.into_iter().take(total % loads.len()).for_each(|broker| quotas[broker] += 1);
    quotas
}

impl Share {
    fn new(brokers: usize, owners: &[Option<usize>]) -> Self {
        let base = owners.len() / brokers;
        let mut held = vec![0; brokers];
        owners.iter().flatten().for_each(|&broker| held[broker] += 1);
        let has_surplus = held.into_iter().map(|held| held > base).collect();
        Self { base, spare: owners.len() % brokers, has_extra: vec![false; brokers], has_surplus }
    }

    fn surpluses(&self) -> usize {
        self.has_surplus.iter().filter(|&&has| has).count()
    }

    fn give_extras(&mut self, loads: &mut [usize], only_surplus: bool) {
        if self.spare == 0 {
            return;
        }
        let may_take = |&broker: &usize| !self.has_extra[broker] && (self.has_surplus[broker] || !only_surplus);
        let mut takers: Vec<_> = (0..loads.len()).filter(may_take).collect();
        takers.sort_by_key(|&broker| loads[broker]);
        for broker in takers.into_iter().take(self.spare) {
            self.has_extra[broker] = true;
            self.spare -= 1;
            loads[broker] += 1;
        }
    }

    fn pass_extras_on(&mut self, loads: &mut [usize], quotas: &[usize], even_surplus: bool) {
        let may_give = |&broker: &usize| self.has_extra[broker] && (even_surplus || !self.has_surplus[broker]);
        let mut givers: Vec<_> = (0..loads.len()).filter(may_give).filter(|&b| loads[b] > quotas[b]).collect();
        let mut takers: Vec<_> = (0..loads.len()).filter(|&b| !self.has_extra[b] && loads[b] < quotas[b]).collect();
        givers.sort_by_key(|&broker| Reverse(loads[broker] - quotas[broker]));
        takers.sort_by_key(|&broker| Reverse(quotas[broker] - loads[broker]));
        for (giver, taker) in givers.into_iter().zip(takers) {
            (self.has_extra[giver], self.has_extra[taker]) = (false, true);
            loads[giver] -= 1;
            loads[taker] += 1;
        }
    }

    /// Leaves each partition where it is while that broker has room, and deals the others out in turn.
    fn place(&self, owners: &[Option<usize>]) -> Vec<usize> {
        let mut room: Vec<_> = self.has_extra.iter().map(|&extra| self.base + usize::from(extra)).collect();
        let mut take_room = |broker: usize| room[broker].checked_sub(1).map(|left| room[broker] = left).is_some();
        let kept: Vec<_> = owners.iter().map(|owner| owner.filter(|&broker| take_room(broker))).collect();

        let mut seats: Vec<_> =
            room.iter().enumerate().flat_map(|(broker, &room)| (0..room).map(move |turn| (turn, broker))).collect();
        seats.sort_unstable();
        let mut seats = seats.into_iter().map(|(_, broker)| broker);
        kept.into_iter().map(|owner| owner.or_else(|| seats.next()).expect("there is room for all")).collect()
    }
}
