//! Why a group is behind, as far as one look at it shows.

use super::{Group, GroupPartition};

/// One holds most of the lag if it has over half, and this many times what the next has. Of two, one always has half.
const LEAD: i64 = 3;

impl Group {
    /// The likeliest cause, with the next step. `None` if the group is not behind, or nothing stands out.
    pub fn why_behind(&self) -> Option<String> {
        let cause = self.lag.records.filter(|&total| total > 0).and_then(|total| self.cause_of(total));
        self.commit_out_of_range().or(cause).or_else(|| self.unknown_lag())
    }

    fn commit_out_of_range(&self) -> Option<String> {
        const RESET: &str = "Move it with seek, or its consumers go where auto.offset.reset says.";
        self.partitions.iter().find_map(|it| {
            let (committed, start, end) = (it.committed?, it.start?, it.end?);
            let fault = if committed < start {
                format!("before the start at {start}, so records were deleted before it read them")
            } else if committed > end {
                format!("past the end at {end}")
            } else {
                return None;
            };
            Some(format!("Its commit in {} is {committed}, {fault}. {RESET}", name(it)))
        })
    }

    fn cause_of(&self, total: i64) -> Option<String> {
        if self.members.is_empty() {
            return Some("It has no members. Start its consumers, unless they choose their own partitions.".into());
        }
        if self.state.is_rebalancing() {
            let advice = "If that lasts, look for a member that keeps restarting or is slow to poll.";
            return Some(format!("It is rebalancing, and partitions wait for their new owners. {advice}"));
        }
        let share = |part: i64| format!("{}% of the lag", i128::from(part) * 100 / i128::from(total));
        let lagging = self.partitions.iter().filter_map(|it| Some((it, it.lag_records?)));
        let unowned = lagging.clone().filter(|(it, _)| it.owner.is_none());
        let unread = unowned.clone().map(|(_, lag)| lag).fold(0, i64::saturating_add);
        if let Some((largest, _)) = unowned.max_by_key(|&(_, lag)| lag).filter(|_| unread > total / 2) {
            let advice = "Check that the members still subscribe to that topic.";
            return Some(format!("{} is where no member reads, as in {}. {advice}", share(unread), name(largest)));
        }
        if let Some((partition, lag)) = holder_of_most(lagging, total) {
            let advice = "Look for a busy key there, or for a record that its consumer is stuck on.";
            return Some(format!("Partition {} holds {}. {advice}", name(partition), share(lag)));
        }
        let (member, lag) = holder_of_most(self.members.iter().filter_map(|it| Some((it, it.lag.records?))), total)?;
        let advice = "Look at that consumer: it is slower than the others, or has more to do.";
        Some(format!("The member {:?} at {} holds {}. {advice}", member.client_id, member.host, share(lag)))
    }

    fn unknown_lag(&self) -> Option<String> {
        if let Some(silent) = self.partitions.iter().find(|it| it.end.is_none()) {
            let advice = "See `daybook status`: its consumers may be waiting for that leader too.";
            return Some(format!(
                "The leader of {} does not answer, so the lag there is unknown. {advice}",
                name(silent)
            ));
        }
        let uncommitted = self.partitions.iter().find(|it| it.committed.is_none() && it.start < it.end)?;
        Some(format!("It has no commit in {}, so the records there are not counted as lag.", name(uncommitted)))
    }
}

fn holder_of_most<T: Copy>(lags: impl Iterator<Item = (T, i64)>, total: i64) -> Option<(T, i64)> {
    let mut lags: Vec<_> = lags.collect();
    lags.sort_by_key(|&(_, lag)| lag);
    let &[(_, next), (holder, most)] = lags.last_chunk()?;
    (most > total / 2 && most / LEAD >= next).then_some((holder, most))
}

fn name(partition: &GroupPartition) -> String {
    format!("{}:{}", partition.topic, partition.partition)
}
