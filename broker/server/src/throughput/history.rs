//! One broker's samples, in a bounded space.

use std::cmp::Reverse;
use std::collections::VecDeque;

use daybook_cluster::TopicId;

use crate::partitions::Amounts;

const MAX_SAMPLES: usize = 180;
/// In one sample. With every sample full, the history takes under 2 MiB.
const MAX_TOPICS: usize = 200;

/// The newest last.
pub(super) type Series = Vec<Option<Amounts>>;

#[derive(Default)]
pub(super) struct History(VecDeque<Sample>);

struct Sample {
    total: Amounts,
    busiest: Box<[(TopicId, Amounts)]>,
    /// Whether a topic that is not among those was idle.
    is_whole: bool,
}

impl History {
    /// `moved` has the topics that were not idle.
    pub(super) fn push(&mut self, mut moved: Vec<(TopicId, Amounts)>) {
        let total = moved.iter().fold(Amounts::default(), |total, &(_, amounts)| total + amounts);
        let is_whole = moved.len() <= MAX_TOPICS;
        if !is_whole {
            moved.select_nth_unstable_by_key(MAX_TOPICS, |(_, it)| Reverse(it.produced_bytes + it.fetched_bytes));
            moved.truncate(MAX_TOPICS);
        }
        if self.0.len() == MAX_SAMPLES {
            self.0.pop_front();
        }
        self.0.push_back(Sample { total, busiest: moved.into(), is_whole });
    }

    pub(super) fn series(&self, topic: Option<TopicId>) -> Series {
        self.0.iter().map(|sample| topic.map_or(Some(sample.total), |topic| sample.of(topic))).collect()
    }
}

impl Sample {
    fn of(&self, topic: TopicId) -> Option<Amounts> {
        let kept = self.busiest.iter().find(|(id, _)| *id == topic).map(|&(_, amounts)| amounts);
        kept.or(self.is_whole.then(Amounts::default))
    }
}

/// A shorter series is that of a broker that started later, and had no traffic before.
pub(super) fn sum(all: impl Iterator<Item = Series>) -> Series {
    let add = |one: Series, other: Series| {
        let (mut longer, shorter) = if one.len() < other.len() { (other, one) } else { (one, other) };
        for (total, share) in longer.iter_mut().rev().zip(shorter.into_iter().rev()) {
            *total = total.zip(share).map(|(total, share)| total + share);
        }
        longer
    };
    all.fold(Series::new(), add)
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    fn topic(number: u64) -> TopicId {
        TopicId(Uuid::from_u128(number.into()))
    }

    fn bytes(produced_bytes: u64) -> Amounts {
        Amounts { produced_bytes, ..Amounts::default() }
    }

    #[test]
    fn the_oldest_samples_go() {
        let mut history = History::default();
        (1..=200).for_each(|count| history.push(vec![(topic(1), bytes(count))]));
        assert_eq!(history.series(None), (21..=200).map(|count| Some(bytes(count))).collect::<Series>());
    }

    #[test]
    fn a_topic_that_is_crowded_out_is_unknown_and_still_in_the_total() {
        let mut history = History::default();
        history.push((1..=1000).map(|number| (topic(number), bytes(number))).collect());
        history.push(Vec::new());
        assert_eq!(history.series(None), [Some(bytes(500_500)), Some(bytes(0))]);
        assert_eq!(history.series(Some(topic(801))), [Some(bytes(801)), Some(bytes(0))]);
        assert_eq!(history.series(Some(topic(800))), [None, Some(bytes(0))]);
    }

    #[test]
    fn series_are_added_from_their_newest_ends() {
        let (young, old) = (vec![None, Some(bytes(10))], vec![Some(bytes(1)), Some(bytes(2)), Some(bytes(3))]);
        assert_eq!(sum([young, old].into_iter()), [Some(bytes(1)), None, Some(bytes(13))]);
    }
}
