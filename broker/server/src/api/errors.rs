//! Where each response has its error codes, so that they are counted once, around the handlers.

use daybook_wire::messages::*;
use daybook_wire::{Fetched, Response, ResponseError};

use crate::metrics;

pub(crate) trait Errors: Response {
    fn each_code(&self, visit: &mut impl FnMut(i16));

    /// Counts each error once, however many partitions have it. A response with none costs only the walk.
    fn count_errors(&self) {
        let mut seen = Vec::new();
        self.each_code(&mut |code| {
            if code != 0 && !seen.contains(&code) {
                seen.push(code);
            }
        });
        for error in seen.into_iter().filter_map(ResponseError::try_from_code) {
            metrics::request_errors(Self::API, error).inc();
        }
    }
}

/// In a path, every field but the last is a list.
macro_rules! errors {
    ($($response:ident: $($($field:ident).+),+;)*) => {
        $(impl Errors for $response {
            fn each_code(&self, visit: &mut impl FnMut(i16)) {
                $(errors!(@walk visit, self, $($field).+);)+
            }
        })*
    };
    (@walk $visit:ident, $from:expr, $code:ident) => {
        $visit($from.$code)
    };
    (@walk $visit:ident, $from:expr, $list:ident.$($rest:ident).+) => {
        for item in &$from.$list {
            errors!(@walk $visit, item, $($rest).+);
        }
    };
}

errors! {
    AddOffsetsToTxnResponse: error_code;
    AddPartitionsToTxnResponse: error_code,
        results_by_transaction.topic_results.results_by_partition.partition_error_code,
        results_by_topic_v3_and_below.results_by_partition.partition_error_code;
    AlterClientQuotasResponse: entries.error_code;
    AlterConfigsResponse: responses.error_code;
    AlterPartitionReassignmentsResponse: error_code, responses.partitions.error_code;
    AlterUserScramCredentialsResponse: results.error_code;
    ApiVersionsResponse: error_code;
    ConsumerGroupDescribeResponse: groups.error_code;
    ConsumerGroupHeartbeatResponse: error_code;
    CreateAclsResponse: results.error_code;
    CreatePartitionsResponse: results.error_code;
    CreateTopicsResponse: topics.error_code;
    DeleteAclsResponse: filter_results.error_code, filter_results.matching_acls.error_code;
    DeleteGroupsResponse: results.error_code;
    DeleteRecordsResponse: topics.partitions.error_code;
    DeleteTopicsResponse: responses.error_code;
    DescribeAclsResponse: error_code;
    DescribeClientQuotasResponse: error_code;
    DescribeClusterResponse: error_code;
    DescribeConfigsResponse: results.error_code;
    DescribeGroupsResponse: groups.error_code;
    DescribeLogDirsResponse: error_code, results.error_code;
    DescribeProducersResponse: topics.partitions.error_code;
    DescribeTopicPartitionsResponse: topics.error_code, topics.partitions.error_code;
    DescribeTransactionsResponse: transaction_states.error_code;
    DescribeUserScramCredentialsResponse: error_code, results.error_code;
    ElectLeadersResponse: error_code, replica_election_results.partition_result.error_code;
    EndTxnResponse: error_code;
    Fetched: error_code, topics.partitions.error_code;
    FindCoordinatorResponse: error_code, coordinators.error_code;
    HeartbeatResponse: error_code;
    IncrementalAlterConfigsResponse: responses.error_code;
    InitProducerIdResponse: error_code;
    JoinGroupResponse: error_code;
    LeaveGroupResponse: error_code, members.error_code;
    ListConfigResourcesResponse: error_code;
    ListGroupsResponse: error_code;
    ListOffsetsResponse: topics.partitions.error_code;
    ListPartitionReassignmentsResponse: error_code;
    ListTransactionsResponse: error_code;
    MetadataResponse: error_code, topics.error_code, topics.partitions.error_code;
    OffsetCommitResponse: topics.partitions.error_code;
    OffsetDeleteResponse: error_code, topics.partitions.error_code;
    OffsetFetchResponse: error_code, topics.partitions.error_code, groups.error_code,
        groups.topics.partitions.error_code;
    OffsetForLeaderEpochResponse: topics.partitions.error_code;
    ProduceResponse: responses.partition_responses.error_code;
    SaslAuthenticateResponse: error_code;
    SaslHandshakeResponse: error_code;
    SyncGroupResponse: error_code;
    TxnOffsetCommitResponse: topics.partitions.error_code;
    WriteTxnMarkersResponse: markers.topics.partitions.error_code;
}
