//! Requests that are right in every way, so that only the want of a right can stop one.

use daybook_tests::{acl, batch_of, fetch_request, now_ms, produce_request};
use daybook_wire::messages::create_acls_request::AclCreation;
use daybook_wire::messages::*;
use daybook_wire::{BatchBuilder, StrBytes};
use uuid::Uuid;

/// A message with these fields, and defaults for the rest.
macro_rules! message {
    ($kind:ty { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut message = <$kind>::default();
        $(message.$field = $value;)*
        message
    }};
}
pub(super) use message;

const TIMEOUT_MS: i32 = 600_000;
const TOPIC_SETTINGS: i8 = 2;
/// What no user without rights may come to read.
pub(super) const SECRET: &str = "hush";

/// What requests are about. Each is for partition 0.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) topic: &'static str,
    pub(super) topic_id: Uuid,
    pub(super) group: &'static str,
    pub(super) transactional_id: &'static str,
    /// Its epoch is 0.
    pub(super) producer: ProducerId,
    pub(super) user: &'static str,
}

pub(super) fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from(text.to_owned()).into()
}

pub(super) fn create_topic(name: &str) -> CreateTopicsRequest {
    let topic =
        message!(create_topics_request::CreatableTopic { name: text(name), num_partitions: 1, replication_factor: 1 });
    message!(CreateTopicsRequest { topics: vec![topic], timeout_ms: TIMEOUT_MS })
}

pub(super) fn delete_acl(acl: AclCreation) -> DeleteAclsRequest {
    let filter = message!(delete_acls_request::DeleteAclsFilter {
        resource_type_filter: acl.resource_type,
        resource_name_filter: Some(acl.resource_name),
        pattern_type_filter: acl.resource_pattern_type,
        principal_filter: Some(acl.principal),
        host_filter: Some(acl.host),
        operation: acl.operation,
        permission_type: acl.permission_type,
    });
    message!(DeleteAclsRequest { filters: vec![filter] })
}

impl Target {
    pub(super) fn produce(&self) -> ProduceRequest {
        let mut request = produce_request(self.topic, 0, &batch_of(&[SECRET]));
        request.topic_data[0].topic_id = self.topic_id;
        request
    }

    pub(super) fn produce_in_transaction(&self) -> ProduceRequest {
        let batch = BatchBuilder::new().producer(self.producer.0, 0, 0).transactional();
        let batch = batch.record(now_ms(), None, Some(SECRET.as_bytes())).build();
        produce_request(self.topic, 0, &batch).with_transactional_id(Some(text(self.transactional_id)))
    }

    pub(super) fn fetch(&self) -> FetchRequest {
        let mut request = fetch_request(self.topic, 0, 0);
        request.topics[0].topic_id = self.topic_id;
        request
    }

    pub(super) fn list_offsets(&self) -> ListOffsetsRequest {
        let topic = message!(list_offsets_request::ListOffsetsTopic { name: text(self.topic), partitions: first() });
        message!(ListOffsetsRequest { topics: vec![topic] })
    }

    pub(super) fn epoch_end(&self) -> OffsetForLeaderEpochRequest {
        use offset_for_leader_epoch_request::OffsetForLeaderTopic as Topic;
        let topic = message!(Topic { topic: text(self.topic), partitions: first() });
        message!(OffsetForLeaderEpochRequest { topics: vec![topic] })
    }

    pub(super) fn delete_records(&self) -> DeleteRecordsRequest {
        use delete_records_request::*;
        let partitions = vec![message!(DeleteRecordsPartition { offset: 1 })];
        let topic = message!(DeleteRecordsTopic { name: text(self.topic), partitions: partitions });
        message!(DeleteRecordsRequest { topics: vec![topic] })
    }

    pub(super) fn describe_producers(&self) -> DescribeProducersRequest {
        use describe_producers_request::TopicRequest as Topic;
        let topic = message!(Topic { name: text(self.topic), partition_indexes: first() });
        message!(DescribeProducersRequest { topics: vec![topic] })
    }

    pub(super) fn metadata(&self) -> MetadataRequest {
        let topic = message!(metadata_request::MetadataRequestTopic { name: Some(text(self.topic)) });
        message!(MetadataRequest { topics: Some(vec![topic]), allow_auto_topic_creation: true })
    }

    pub(super) fn metadata_by_id(&self) -> MetadataRequest {
        let topic = message!(metadata_request::MetadataRequestTopic { name: None, topic_id: self.topic_id });
        message!(MetadataRequest { topics: Some(vec![topic]) })
    }

    pub(super) fn describe_partitions(&self) -> DescribeTopicPartitionsRequest {
        let topic = message!(describe_topic_partitions_request::TopicRequest { name: text(self.topic) });
        message!(DescribeTopicPartitionsRequest { topics: vec![topic] })
    }

    pub(super) fn grow(&self) -> CreatePartitionsRequest {
        use create_partitions_request::CreatePartitionsTopic as Topic;
        let topic = message!(Topic { name: text(self.topic), count: 2, assignments: None });
        message!(CreatePartitionsRequest { topics: vec![topic] })
    }

    pub(super) fn delete_topic(&self) -> DeleteTopicsRequest {
        let topic = message!(delete_topics_request::DeleteTopicState { name: Some(text(self.topic)) });
        message!(DeleteTopicsRequest { topics: vec![topic] })
    }

    pub(super) fn delete_topic_by_id(&self) -> DeleteTopicsRequest {
        let topic = message!(delete_topics_request::DeleteTopicState { name: None, topic_id: self.topic_id });
        message!(DeleteTopicsRequest { topics: vec![topic] })
    }

    pub(super) fn reassign(&self) -> AlterPartitionReassignmentsRequest {
        use alter_partition_reassignments_request::*;
        let partitions = vec![message!(ReassignablePartition { replicas: Some(vec![BrokerId(0)]) })];
        let topic = message!(ReassignableTopic { name: text(self.topic), partitions: partitions });
        message!(AlterPartitionReassignmentsRequest { topics: vec![topic] })
    }

    pub(super) fn describe_configs(&self) -> DescribeConfigsRequest {
        describe_configs(TOPIC_SETTINGS, self.topic)
    }

    pub(super) fn replace_configs(&self) -> AlterConfigsRequest {
        use alter_configs_request::*;
        let configs = vec![message!(AlterableConfig { name: text("retention.ms"), value: Some(text("1000000")) })];
        let resource = message!(AlterConfigsResource { resource_type: TOPIC_SETTINGS, configs: configs });
        message!(AlterConfigsRequest { resources: vec![resource.with_resource_name(text(self.topic))] })
    }

    pub(super) fn set_config(&self) -> IncrementalAlterConfigsRequest {
        set_config(TOPIC_SETTINGS, self.topic, "retention.ms")
    }

    pub(super) fn find_group(&self) -> FindCoordinatorRequest {
        message!(FindCoordinatorRequest { coordinator_keys: vec![text(self.group)] })
    }

    pub(super) fn find_transaction(&self) -> FindCoordinatorRequest {
        message!(FindCoordinatorRequest { key_type: 1, coordinator_keys: vec![text(self.transactional_id)] })
    }

    pub(super) fn join(&self) -> JoinGroupRequest {
        let protocols = vec![message!(join_group_request::JoinGroupRequestProtocol { name: text("range") })];
        let request = message!(JoinGroupRequest { group_id: text(self.group), protocols: protocols });
        request.with_protocol_type(text("connect")).with_session_timeout_ms(TIMEOUT_MS)
    }

    pub(super) fn join_consumers(&self) -> ConsumerGroupHeartbeatRequest {
        message!(ConsumerGroupHeartbeatRequest {
            group_id: text(self.group),
            member_id: text("member"),
            rebalance_timeout_ms: TIMEOUT_MS,
            subscribed_topic_regex: Some(text(".*")),
            topic_partitions: Some(Vec::new()),
        })
    }

    pub(super) fn describe_group(&self) -> DescribeGroupsRequest {
        message!(DescribeGroupsRequest { groups: vec![text(self.group)], include_authorized_operations: true })
    }

    pub(super) fn commit(&self, offset: i64) -> OffsetCommitRequest {
        use offset_commit_request::{OffsetCommitRequestPartition as Partition, OffsetCommitRequestTopic as Topic};
        let partition = message!(Partition { committed_offset: offset, committed_metadata: Some(text(SECRET)) });
        let topic = message!(Topic { name: text(self.topic), partitions: vec![partition] });
        message!(OffsetCommitRequest { group_id: text(self.group), topics: vec![topic] })
    }

    pub(super) fn fetch_offsets(&self) -> OffsetFetchRequest {
        let group =
            message!(offset_fetch_request::OffsetFetchRequestGroup { group_id: text(self.group), topics: None });
        message!(OffsetFetchRequest { groups: vec![group], require_stable: true })
    }

    pub(super) fn delete_offsets(&self) -> OffsetDeleteRequest {
        use offset_delete_request::OffsetDeleteRequestTopic as Topic;
        let topic = message!(Topic { name: text(self.topic), partitions: first() });
        message!(OffsetDeleteRequest { group_id: text(self.group), topics: vec![topic] })
    }

    pub(super) fn init_producer(&self) -> InitProducerIdRequest {
        let id = Some(text(self.transactional_id));
        message!(InitProducerIdRequest { transactional_id: id, transaction_timeout_ms: TIMEOUT_MS })
    }

    pub(super) fn add_partitions(&self) -> AddPartitionsToTxnRequest {
        use add_partitions_to_txn_request::AddPartitionsToTxnTopic as Topic;
        message!(AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: text(self.transactional_id),
            v3_and_below_producer_id: self.producer,
            v3_and_below_topics: vec![message!(Topic { name: text(self.topic), partitions: first() })],
        })
    }

    pub(super) fn add_partitions_as_a_broker(&self) -> AddPartitionsToTxnRequest {
        let transaction = message!(add_partitions_to_txn_request::AddPartitionsToTxnTransaction {
            transactional_id: text(self.transactional_id),
            producer_id: self.producer,
            topics: self.add_partitions().v3_and_below_topics,
        });
        message!(AddPartitionsToTxnRequest { transactions: vec![transaction] })
    }

    pub(super) fn add_offsets(&self) -> AddOffsetsToTxnRequest {
        let request = message!(AddOffsetsToTxnRequest { group_id: text(self.group), producer_id: self.producer });
        request.with_transactional_id(text(self.transactional_id))
    }

    pub(super) fn commit_in_transaction(&self) -> TxnOffsetCommitRequest {
        use txn_offset_commit_request::TxnOffsetCommitRequestTopic as Topic;
        message!(TxnOffsetCommitRequest {
            transactional_id: text(self.transactional_id),
            producer_id: self.producer,
            group_id: text(self.group),
            topics: vec![message!(Topic { name: text(self.topic), partitions: first() })],
        })
    }

    pub(super) fn abort(&self) -> EndTxnRequest {
        message!(EndTxnRequest { transactional_id: text(self.transactional_id), producer_id: self.producer })
    }

    pub(super) fn write_marker(&self) -> WriteTxnMarkersRequest {
        use write_txn_markers_request::*;
        let topic = message!(WritableTxnMarkerTopic { name: text(self.topic), partition_indexes: first() });
        let marker = message!(WritableTxnMarker { producer_id: self.producer, topics: vec![topic] });
        message!(WriteTxnMarkersRequest { markers: vec![marker] })
    }

    pub(super) fn describe_transaction(&self) -> DescribeTransactionsRequest {
        message!(DescribeTransactionsRequest { transactional_ids: vec![text(self.transactional_id)] })
    }

    pub(super) fn acl(&self, operation: &str) -> AclCreation {
        acl(&format!("allow {} {operation} Topic {}", self.user, self.topic))
    }

    pub(super) fn delete_password(&self) -> AlterUserScramCredentialsRequest {
        use alter_user_scram_credentials_request::ScramCredentialDeletion as Deletion;
        let deletion = message!(Deletion { name: text(self.user), mechanism: 1 });
        message!(AlterUserScramCredentialsRequest { deletions: vec![deletion] })
    }

    pub(super) fn set_quota(&self, bytes: f64) -> AlterClientQuotasRequest {
        use alter_client_quotas_request::*;
        let entity = vec![message!(EntityData { entity_type: text("user"), entity_name: Some(text(self.user)) })];
        let ops = vec![message!(OpData { key: text("producer_byte_rate"), value: bytes })];
        message!(AlterClientQuotasRequest { entries: vec![message!(EntryData { entity: entity, ops: ops })] })
    }
}

pub(super) fn describe_configs(kind: i8, name: &str) -> DescribeConfigsRequest {
    use describe_configs_request::DescribeConfigsResource as Resource;
    let resource = message!(Resource { resource_type: kind, resource_name: text(name), configuration_keys: None });
    message!(DescribeConfigsRequest { resources: vec![resource] })
}

pub(super) fn set_config(kind: i8, name: &str, key: &str) -> IncrementalAlterConfigsRequest {
    use incremental_alter_configs_request::*;
    let configs = vec![message!(AlterableConfig { name: text(key), value: Some(text("2000000")) })];
    let resource = message!(AlterConfigsResource { resource_type: kind, resource_name: text(name), configs: configs });
    message!(IncrementalAlterConfigsRequest { resources: vec![resource] })
}

pub(super) fn describe_acls() -> DescribeAclsRequest {
    const ANY: i8 = 1;
    message!(DescribeAclsRequest {
        resource_type_filter: ANY,
        pattern_type_filter: ANY,
        operation: ANY,
        permission_type: ANY,
        resource_name_filter: None,
        principal_filter: None,
        host_filter: None,
    })
}

/// Partition 0, in whatever form a request has for it.
fn first<T: Default>() -> Vec<T> {
    vec![T::default()]
}
