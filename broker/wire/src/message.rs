//! Requests and responses to and from frames, for both ends of a connection.
//!
//! No function here that reaches a codec is generic to its caller, so each codec is compiled once, in this crate.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};

use crate::frame::{Frame, FrameBuilder};
use crate::guard::{self, MAX_REQUEST_FIELDS};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("the message is malformed: {0}")]
    Malformed(String),
    #[error("the message has more than {0} fields: ask for less at a time")]
    TooManyFields(usize),
    #[error("API key {0} is not one of Kafka's: check that the client speaks Kafka's protocol, without TLS")]
    UnknownApi(i16),
    /// A fault of the sender's code, such as setting a field that the version lacks.
    #[error("the message cannot be encoded: {0}")]
    Unencodable(String),
}

/// What comes before the body of every request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHead {
    pub api: ApiKey,
    pub version: i16,
    pub correlation_id: i32,
    /// Empty if the client gave none.
    pub client_id: StrBytes,
}

impl RequestHead {
    /// Takes the head off a frame that has lost its length prefix, and leaves the body.
    pub fn decode(frame: &mut Bytes) -> Result<Self, WireError> {
        let mut start = &frame[..];
        let (Ok(key), Ok(version)) = (start.try_get_i16(), start.try_get_i16()) else {
            return Err(WireError::Malformed("it is shorter than a header".into()));
        };
        let api = ApiKey::try_from(key).map_err(|_| WireError::UnknownApi(key))?;
        // A header has no arrays, so it needs no rehearsal.
        let header: RequestHeader =
            guard::decode(frame, api.request_header_version(version), true, MAX_REQUEST_FIELDS)?;
        Ok(Self {
            api,
            version,
            correlation_id: header.correlation_id,
            // A copy, since it outlives the body of a request that waits.
            client_id: header.client_id.unwrap_or_default().to_string().into(),
        })
    }
}

/// A request that Daybook serves or sends. Decoded strings and bytes share their frame, so copy what is kept for long.
pub trait Request: Sized + Send + 'static {
    const API: ApiKey;
    type Response: Response;

    /// Reads what [`RequestHead::decode`] left. As in Kafka, bytes after the last field are passed over.
    fn decode(body: Bytes, version: i16) -> Result<Self, WireError>;

    /// The client's side: a whole frame.
    fn encode(&self, version: i16, correlation_id: i32, client_id: &str) -> Result<Frame, WireError>;

    /// The client's side: the correlation id and the response, from a frame that has lost its length prefix.
    fn decode_response(frame: Bytes, version: i16) -> Result<(i32, Self::Response), WireError>;
}

pub trait Response: Send + 'static {
    const API: ApiKey;

    /// A whole frame.
    fn encode(&self, version: i16, correlation_id: i32) -> Result<Frame, WireError>;

    /// Tells the client how long a quota holds it back, if the API and the version have a field for that.
    fn set_throttle(&mut self, _milliseconds: i32) {}
}

macro_rules! messages {
    ($($api:ident: $request:ident => $response:ident $(.$throttle:ident)?,)*) => {
        /// Every API that has a [`Request`].
        pub const APIS: &[ApiKey] = &[$(ApiKey::$api),*];

        $(impl Request for $request {
            const API: ApiKey = ApiKey::$api;
            type Response = $response;

            fn decode(mut body: Bytes, version: i16) -> Result<Self, WireError> {
                guard::decode(&mut body, version, is_flexible(ApiKey::$api, version), MAX_REQUEST_FIELDS)
            }

            fn encode(&self, version: i16, correlation_id: i32, client_id: &str) -> Result<Frame, WireError> {
                finish(start_request(ApiKey::$api, version, correlation_id, client_id)?, self, version)
            }

            fn decode_response(frame: Bytes, version: i16) -> Result<(i32, $response), WireError> {
                decode_response(frame, ApiKey::$api, version)
            }
        }

        impl Response for $response {
            const API: ApiKey = ApiKey::$api;

            fn encode(&self, version: i16, correlation_id: i32) -> Result<Frame, WireError> {
                finish(start_response(ApiKey::$api, version, correlation_id)?, self, version)
            }

            $(fn set_throttle(&mut self, milliseconds: i32) {
                self.$throttle = milliseconds;
            })?
        })*
    };
}

messages! {
    AddOffsetsToTxn: AddOffsetsToTxnRequest => AddOffsetsToTxnResponse.throttle_time_ms,
    AddPartitionsToTxn: AddPartitionsToTxnRequest => AddPartitionsToTxnResponse.throttle_time_ms,
    AlterClientQuotas: AlterClientQuotasRequest => AlterClientQuotasResponse.throttle_time_ms,
    AlterConfigs: AlterConfigsRequest => AlterConfigsResponse.throttle_time_ms,
    AlterPartitionReassignments: AlterPartitionReassignmentsRequest => AlterPartitionReassignmentsResponse.throttle_time_ms,
    AlterUserScramCredentials: AlterUserScramCredentialsRequest => AlterUserScramCredentialsResponse.throttle_time_ms,
    ApiVersions: ApiVersionsRequest => ApiVersionsResponse.throttle_time_ms,
    ConsumerGroupDescribe: ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse.throttle_time_ms,
    ConsumerGroupHeartbeat: ConsumerGroupHeartbeatRequest => ConsumerGroupHeartbeatResponse.throttle_time_ms,
    CreateAcls: CreateAclsRequest => CreateAclsResponse.throttle_time_ms,
    CreatePartitions: CreatePartitionsRequest => CreatePartitionsResponse.throttle_time_ms,
    CreateTopics: CreateTopicsRequest => CreateTopicsResponse.throttle_time_ms,
    DeleteAcls: DeleteAclsRequest => DeleteAclsResponse.throttle_time_ms,
    DeleteGroups: DeleteGroupsRequest => DeleteGroupsResponse.throttle_time_ms,
    DeleteRecords: DeleteRecordsRequest => DeleteRecordsResponse.throttle_time_ms,
    DeleteTopics: DeleteTopicsRequest => DeleteTopicsResponse.throttle_time_ms,
    DescribeAcls: DescribeAclsRequest => DescribeAclsResponse.throttle_time_ms,
    DescribeClientQuotas: DescribeClientQuotasRequest => DescribeClientQuotasResponse.throttle_time_ms,
    DescribeCluster: DescribeClusterRequest => DescribeClusterResponse.throttle_time_ms,
    DescribeConfigs: DescribeConfigsRequest => DescribeConfigsResponse.throttle_time_ms,
    DescribeGroups: DescribeGroupsRequest => DescribeGroupsResponse.throttle_time_ms,
    DescribeLogDirs: DescribeLogDirsRequest => DescribeLogDirsResponse.throttle_time_ms,
    DescribeProducers: DescribeProducersRequest => DescribeProducersResponse.throttle_time_ms,
    DescribeTopicPartitions: DescribeTopicPartitionsRequest => DescribeTopicPartitionsResponse.throttle_time_ms,
    DescribeTransactions: DescribeTransactionsRequest => DescribeTransactionsResponse.throttle_time_ms,
    DescribeUserScramCredentials: DescribeUserScramCredentialsRequest => DescribeUserScramCredentialsResponse.throttle_time_ms,
    ElectLeaders: ElectLeadersRequest => ElectLeadersResponse.throttle_time_ms,
    EndTxn: EndTxnRequest => EndTxnResponse.throttle_time_ms,
    Fetch: FetchRequest => FetchResponse.throttle_time_ms,
    FindCoordinator: FindCoordinatorRequest => FindCoordinatorResponse.throttle_time_ms,
    Heartbeat: HeartbeatRequest => HeartbeatResponse.throttle_time_ms,
    IncrementalAlterConfigs: IncrementalAlterConfigsRequest => IncrementalAlterConfigsResponse.throttle_time_ms,
    InitProducerId: InitProducerIdRequest => InitProducerIdResponse.throttle_time_ms,
    JoinGroup: JoinGroupRequest => JoinGroupResponse.throttle_time_ms,
    LeaveGroup: LeaveGroupRequest => LeaveGroupResponse.throttle_time_ms,
    ListConfigResources: ListConfigResourcesRequest => ListConfigResourcesResponse.throttle_time_ms,
    ListGroups: ListGroupsRequest => ListGroupsResponse.throttle_time_ms,
    ListOffsets: ListOffsetsRequest => ListOffsetsResponse.throttle_time_ms,
    ListPartitionReassignments: ListPartitionReassignmentsRequest => ListPartitionReassignmentsResponse.throttle_time_ms,
    ListTransactions: ListTransactionsRequest => ListTransactionsResponse.throttle_time_ms,
    Metadata: MetadataRequest => MetadataResponse.throttle_time_ms,
    OffsetCommit: OffsetCommitRequest => OffsetCommitResponse.throttle_time_ms,
    OffsetDelete: OffsetDeleteRequest => OffsetDeleteResponse.throttle_time_ms,
    OffsetFetch: OffsetFetchRequest => OffsetFetchResponse.throttle_time_ms,
    OffsetForLeaderEpoch: OffsetForLeaderEpochRequest => OffsetForLeaderEpochResponse.throttle_time_ms,
    Produce: ProduceRequest => ProduceResponse.throttle_time_ms,
    SaslAuthenticate: SaslAuthenticateRequest => SaslAuthenticateResponse,
    SaslHandshake: SaslHandshakeRequest => SaslHandshakeResponse,
    SyncGroup: SyncGroupRequest => SyncGroupResponse.throttle_time_ms,
    TxnOffsetCommit: TxnOffsetCommitRequest => TxnOffsetCommitResponse.throttle_time_ms,
    WriteTxnMarkers: WriteTxnMarkersRequest => WriteTxnMarkersResponse,
}

/// Whether this version has varint lengths and tagged fields.
pub(crate) fn is_flexible(api: ApiKey, version: i16) -> bool {
    api.request_header_version(version) >= 2
}

fn start_request(api: ApiKey, version: i16, correlation_id: i32, client_id: &str) -> Result<FrameBuilder, WireError> {
    let header = RequestHeader::default()
        .with_request_api_key(api as i16)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(client_id.to_owned().into()));
    let mut frame = FrameBuilder::new();
    put(&mut frame, &header, api.request_header_version(version))?;
    Ok(frame)
}

pub(crate) fn start_response(api: ApiKey, version: i16, correlation_id: i32) -> Result<FrameBuilder, WireError> {
    let mut frame = FrameBuilder::new();
    let header = ResponseHeader::default().with_correlation_id(correlation_id);
    put(&mut frame, &header, api.response_header_version(version))?;
    Ok(frame)
}

fn finish(mut frame: FrameBuilder, body: &impl Encodable, version: i16) -> Result<Frame, WireError> {
    put(&mut frame, body, version)?;
    frame.finish()
}

fn put(frame: &mut FrameBuilder, message: &impl Encodable, version: i16) -> Result<(), WireError> {
    message.encode(&mut frame.copied, version).map_err(|error| WireError::Unencodable(error.to_string()))
}

/// A response comes from a broker and may describe a whole cluster, so only its length bounds its fields.
fn decode_response<T: Decodable>(mut frame: Bytes, api: ApiKey, version: i16) -> Result<(i32, T), WireError> {
    let header: ResponseHeader = guard::decode(&mut frame, api.response_header_version(version), true, usize::MAX)?;
    let response = guard::decode(&mut frame, version, is_flexible(api, version), usize::MAX)?;
    if !frame.is_empty() {
        return Err(WireError::Malformed(format!("{} bytes follow its last field", frame.len())));
    }
    Ok((header.correlation_id, response))
}
