//! Turning a position into an offset of each partition, and saying why a partition has no answer.

use std::time::SystemTime;

use daybook_admin::{Code, Error, Position};
use daybook_cluster::Topic;
use daybook_server::{Admin, Answers, Place, Refusal};
use daybook_wire::ResponseError;

pub(crate) const SEE_STATUS: &str = "Ask again. If it lasts, `daybook status` says what is wrong";

#[derive(Clone, Copy)]
pub(crate) enum End {
    /// After the last record that is acknowledged.
    Written,
    /// Before the first transaction that is still open.
    Stable,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Located {
    pub(crate) partition: i32,
    pub(crate) start: i64,
    pub(crate) end: i64,
    /// From `start` to `end`. A position outside them is at the nearer.
    pub(crate) offset: i64,
}

/// In order of partition.
pub(crate) async fn locate(
    admin: &Admin,
    topic: &Topic,
    partitions: &[i32],
    position: Position,
    end: End,
) -> Result<Vec<Located>, Error> {
    let offsets = async |place| all(topic, admin.leaders().offsets(topic, partitions, place).await);
    let time = match position {
        Position::Time(time) => Some(time),
        Position::Age(age) => Some(now_ms().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX))),
        Position::Start | Position::End | Position::Offset(_) => None,
    };
    let starts = offsets(Place::Start).await?;
    // The end comes before the time. The other way round, a record that arrived between the two would be passed over.
    let ends = offsets(if matches!(end, End::Stable) { Place::StableEnd } else { Place::End }).await?;
    let found = match time {
        Some(time) => offsets(Place::Time(time)).await?,
        None => Vec::new(),
    };
    let located = starts.into_iter().zip(ends).enumerate().map(|(at, ((partition, start), (_, end)))| {
        let end = end.max(start);
        let offset = match position {
            Position::Start => start,
            Position::End => end,
            Position::Offset(offset) => offset,
            Position::Time(_) | Position::Age(_) => Some(found[at].1).filter(|&offset| offset >= 0).unwrap_or(end),
        };
        Located { partition, start, end, offset: offset.clamp(start, end) }
    });
    Ok(located.collect())
}

/// The one partition that is asked for, or else all.
pub(crate) fn chosen(topic: &Topic, partition: Option<i32>) -> Result<Vec<i32>, Error> {
    match partition {
        Some(index) => check_partition(topic, index).map(|()| vec![index]),
        None => Ok((0..topic.partitions).collect()),
    }
}

pub(crate) fn check_partition(topic: &Topic, index: i32) -> Result<(), Error> {
    topic.partition(index).map(drop).ok_or_else(|| {
        let hint = format!("Give one from 0 to {}", topic.partitions - 1);
        Error::new(Code::UnknownPartition, format!("{:?} has no partition {index}", topic.name), hint)
    })
}

/// Every answer, or the first refusal.
pub(crate) fn all<T>(topic: &Topic, answers: Answers<T>) -> Result<Vec<(i32, T)>, Error> {
    let answer = |(index, answer): (i32, Result<T, _>)| Ok((index, answer.map_err(|it| failed(topic, index, &it))?));
    answers.into_iter().map(answer).collect()
}

pub(crate) fn failed(topic: &Topic, index: i32, refusal: &Refusal) -> Error {
    use ResponseError::*;
    let (code, hint) = match refusal.error {
        UnknownTopicOrPartition | UnknownTopicId => (Code::UnknownTopic, "`daybook topic list` shows those that exist"),
        OffsetOutOfRange => (Code::InvalidValue, "Begin again from a position that it has"),
        error if error.is_retriable() && error != CorruptMessage => (Code::Unavailable, SEE_STATUS),
        _ => (Code::Internal, "Look in the log of its leader"),
    };
    Error::new(code, format!("partition {index} of {:?}: {refusal}", topic.name), hint)
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
