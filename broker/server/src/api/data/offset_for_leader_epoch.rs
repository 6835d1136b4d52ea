//! OffsetForLeaderEpoch: where an epoch ended, by which a consumer checks its position after a change of leader.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_wire::messages::offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult};
use daybook_wire::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use crate::api::Context;
use crate::partitions::{Finder, Partitions, TopicRef};

pub(super) const VERSIONS: RangeInclusive<i16> = 2..=4;

pub(super) async fn handle(
    partitions: Partitions,
    context: Context,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let mut finder = Finder::new(&partitions);
    let mut topics = Vec::new();
    for asked in request.topics {
        let (topic, mut answers) = (TopicRef::Name(asked.topic.clone()), Vec::new());
        let resource = Resource::topic(&asked.topic);
        let allowed = context.access.require_unless(Operation::ClusterAction, Operation::Describe, resource).await;
        for asked in asked.partitions {
            let found = match allowed {
                Ok(()) => finder.find_in_epoch(&topic, asked.partition, asked.current_leader_epoch).await,
                Err(denied) => Err(denied.into()),
            };
            let answer = EpochEndOffset::default().with_partition(asked.partition);
            answers.push(match found {
                Ok(served) => {
                    let (epoch, end_offset) = served.log.epoch_end(asked.leader_epoch);
                    answer.with_leader_epoch(epoch).with_end_offset(end_offset)
                }
                Err(error) => answer.with_error_code(error.code()),
            });
        }
        topics.push(OffsetForLeaderTopicResult::default().with_topic(asked.topic).with_partitions(answers));
    }
    OffsetForLeaderEpochResponse::default().with_topics(topics)
}
