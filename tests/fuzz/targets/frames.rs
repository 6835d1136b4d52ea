//! Kafka's frames: the head of a request, and every request and response at every version, behind the count guard.

use bytes::Bytes;
use daybook_wire::messages::*;
use daybook_wire::{APIS, ApiKey, Frame, Request, RequestHead, Response};

use super::input;

const REQUEST: u8 = 0;
/// Followed by the API's key and the version, which a response does not name.
const RESPONSE: u8 = 1;
/// The guard may turn a large unknown tag into another, but only in a message that is longer than this.
const EXACT_BYTES: usize = 128;

/// Decodes a message of some version, and gives its frame again, but for the length.
type Recode = fn(Bytes, i16) -> Option<Bytes>;

struct Api {
    key: ApiKey,
    request: Recode,
    response: Recode,
    seeds: fn(i16) -> Option<[Vec<u8>; 2]>,
}

macro_rules! served {
    ($($request:ty,)*) => {
        [$(Api {
            key: <$request>::API,
            request: request::<$request>,
            response: response::<$request>,
            seeds: defaults::<$request>,
        },)*]
    };
}

/// Its length makes sure that none is left out.
static SERVED: [Api; APIS.len()] = served! {
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, AlterClientQuotasRequest, AlterConfigsRequest,
    AlterPartitionReassignmentsRequest, AlterUserScramCredentialsRequest, ApiVersionsRequest,
    ConsumerGroupDescribeRequest, ConsumerGroupHeartbeatRequest, CreateAclsRequest, CreatePartitionsRequest,
    CreateTopicsRequest, DeleteAclsRequest, DeleteGroupsRequest, DeleteRecordsRequest, DeleteTopicsRequest,
    DescribeAclsRequest, DescribeClientQuotasRequest, DescribeClusterRequest, DescribeConfigsRequest,
    DescribeGroupsRequest, DescribeLogDirsRequest, DescribeProducersRequest, DescribeTopicPartitionsRequest,
    DescribeTransactionsRequest, DescribeUserScramCredentialsRequest, ElectLeadersRequest, EndTxnRequest, FetchRequest,
    FindCoordinatorRequest, HeartbeatRequest, IncrementalAlterConfigsRequest, InitProducerIdRequest, JoinGroupRequest,
    LeaveGroupRequest, ListConfigResourcesRequest, ListGroupsRequest, ListOffsetsRequest,
    ListPartitionReassignmentsRequest, ListTransactionsRequest, MetadataRequest, OffsetCommitRequest,
    OffsetDeleteRequest, OffsetFetchRequest, OffsetForLeaderEpochRequest, ProduceRequest, SaslAuthenticateRequest,
    SaslHandshakeRequest, SyncGroupRequest, TxnOffsetCommitRequest, WriteTxnMarkersRequest,
};

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let of = |api: &Api| (api.key.valid_versions().min..=api.key.valid_versions().max).filter_map(api.seeds);
    SERVED.iter().flat_map(of).flatten().collect()
}

pub(super) fn run(input: &[u8]) -> bool {
    let find = |key: i16| SERVED.iter().find(|api| api.key as i16 == key);
    match *input {
        [REQUEST, ref frame @ ..] => {
            let frame = Bytes::copy_from_slice(frame);
            let Ok(head) = RequestHead::decode(&mut frame.clone()) else { return false };
            find(head.api as i16).is_some_and(|api| survives(api.request, frame, head.version))
        }
        [RESPONSE, key, version, ref frame @ ..] => {
            find(key.into()).is_some_and(|api| survives(api.response, Bytes::copy_from_slice(frame), version.into()))
        }
        _ => false,
    }
}

/// What is accepted must mean the same when it is sent again.
fn survives(recode: Recode, frame: Bytes, version: i16) -> bool {
    let Some(once) = recode(frame.clone(), version) else { return false };
    let twice = recode(once.clone(), version).expect("what was encoded can be decoded");
    assert!(twice == once || (EXACT_BYTES < frame.len() && twice.len() <= once.len()), "{once:?} became {twice:?}");
    true
}

fn request<R: Request>(mut frame: Bytes, version: i16) -> Option<Bytes> {
    let head = RequestHead::decode(&mut frame).ok()?;
    let request = R::decode(frame, version).ok()?;
    Some(without_length(request.encode(version, head.correlation_id, &head.client_id).unwrap()))
}

fn response<R: Request>(frame: Bytes, version: i16) -> Option<Bytes> {
    let (correlation_id, response) = R::decode_response(frame, version).ok()?;
    Some(without_length(response.encode(version, correlation_id).unwrap()))
}

/// `None` for a version that has no codec.
fn defaults<R: Request<Response: Default> + Default>(version: i16) -> Option<[Vec<u8>; 2]> {
    let request = R::default().encode(version, 1, "fuzz").ok()?;
    let response = R::Response::default().encode(version, 1).unwrap();
    Some([
        input(&[REQUEST], [without_length(request)]),
        input(&[RESPONSE, R::API as u8, version as u8], [without_length(response)]),
    ])
}

fn without_length(frame: Frame) -> Bytes {
    frame.into_bytes().split_off(size_of::<i32>())
}
