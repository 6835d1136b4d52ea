//! ListOffsets: the offset at a time, or at one of the places that negative timestamps stand for.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_log::{Found, Isolation, Partition, ReadError};
use daybook_wire::messages::list_offsets_request::ListOffsetsTopic;
use daybook_wire::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use daybook_wire::messages::{ListOffsetsRequest, ListOffsetsResponse, TopicName};
use daybook_wire::{NO_TIMESTAMP, ResponseError};
use futures_util::{StreamExt, stream};

use super::{isolation, read_failure};
use crate::api::Context;
use crate::partitions::{Finder, Partitions, Served, TopicRef};

pub(super) const VERSIONS: RangeInclusive<i16> = 1..=10;
const LEADER_EPOCH_FROM: i16 = 4;
/// How many of a request's partitions may be asking bookies at once.
const MAX_LOOK_UPS: usize = 256;

#[derive(Clone, Copy)]
enum Place {
    Time(i64),
    Latest,
    Earliest,
    LargestTimestamp,
    LatestTiered,
}

impl Place {
    fn of(timestamp: i64, version: i16) -> Result<Self, ResponseError> {
        match (timestamp, version) {
            (0.., _) => Ok(Self::Time(timestamp)),
            (-1, _) => Ok(Self::Latest),
            // The second is the earliest that is not in tiered storage, and nothing is.
            (-2, _) | (-4, 8..) => Ok(Self::Earliest),
            (-3, 7..) => Ok(Self::LargestTimestamp),
            (-5, 9..) => Ok(Self::LatestTiered),
            _ => Err(ResponseError::UnsupportedVersion),
        }
    }

    async fn find_in(self, log: &Partition, isolation: Isolation) -> Result<Option<Found>, ReadError> {
        let at = |offset, leader_epoch| Ok(Some(Found { offset, timestamp: NO_TIMESTAMP, leader_epoch }));
        let is_visible = |found: &Found| found.offset < isolation.end(log.offsets());
        match self {
            Self::Time(timestamp) => Ok(log.offset_for_time(timestamp).await?.filter(is_visible)),
            Self::LargestTimestamp => Ok(log.max_timestamp().await?.filter(is_visible)),
            Self::LatestTiered => Ok(None),
            Self::Earliest => {
                let start = log.offsets().start;
                at(start, log.epoch_at(start))
            }
            Self::Latest => {
                log.confirm().await?;
                at(isolation.end(log.offsets()), log.epoch())
            }
        }
    }
}

pub(super) async fn handle(
    partitions: Partitions,
    context: Context,
    request: ListOffsetsRequest,
) -> ListOffsetsResponse {
    let mut topics = request.topics;
    let repeated = take_out_repeats(&mut topics);
    let mut finder = Finder::new(&partitions);
    let mut look_ups = Vec::new();
    for ListOffsetsTopic { name, partitions, .. } in &topics {
        let topic = TopicRef::Name(name.clone());
        let allowed = context.access.require(Operation::Describe, Resource::topic(name)).await;
        for asked in partitions {
            let (index, epoch) = (asked.partition_index, asked.current_leader_epoch);
            let target = match Place::of(asked.timestamp, context.version) {
                _ if let Err(denied) = allowed => Err(denied.into()),
                _ if repeated.contains(&(name.clone(), index)) => Err(ResponseError::InvalidRequest),
                Ok(place) => finder.find_in_epoch(&topic, index, epoch).await.map(|served| (served, place)),
                Err(error) => Err(error),
            };
            look_ups.push((index, target));
        }
    }

    let isolation = isolation(request.isolation_level);
    let answers = stream::iter(look_ups).map(|(index, target)| answer(index, target, isolation, context.version));
    let mut answers = answers.buffered(MAX_LOOK_UPS).collect::<Vec<_>>().await.into_iter();
    let topics = topics.into_iter().map(|asked| {
        let answers = answers.by_ref().take(asked.partitions.len()).collect();
        ListOffsetsTopicResponse::default().with_name(asked.name).with_partitions(answers)
    });
    ListOffsetsResponse::default().with_topics(topics.collect())
}

type Target = Result<(Arc<Served>, Place), ResponseError>;

/// Leaves each partition's first mention, and returns those that had more. As in Kafka, they are refused, which also
/// keeps one request from asking the bookies about a partition again and again.
fn take_out_repeats(topics: &mut [ListOffsetsTopic]) -> HashSet<(TopicName, i32)> {
    let (mut seen, mut repeated) = (HashSet::new(), HashSet::new());
    for ListOffsetsTopic { name, partitions, .. } in topics {
        partitions.retain(|asked| {
            let again = seen.replace((name.clone(), asked.partition_index));
            let is_first = again.is_none();
            repeated.extend(again);
            is_first
        });
    }
    repeated
}

async fn answer(index: i32, target: Target, isolation: Isolation, version: i16) -> ListOffsetsPartitionResponse {
    let found = match target {
        Ok((served, place)) => {
            place.find_in(&served.log, isolation).await.map_err(|error| read_failure(&served, &error))
        }
        Err(error) => Err(error),
    };
    let nothing = ListOffsetsPartitionResponse::default().with_partition_index(index);
    match found {
        Ok(Some(Found { offset, timestamp, leader_epoch })) => {
            let found = nothing.with_offset(offset).with_timestamp(timestamp);
            if version >= LEADER_EPOCH_FROM { found.with_leader_epoch(leader_epoch) } else { found }
        }
        Ok(None) => nothing,
        Err(error) => nothing.with_error_code(error.code()),
    }
}
