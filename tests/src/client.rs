//! The few things that most tests need of a Kafka client. It follows leaders, and retries what Kafka calls retriable.

use std::error::Error;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, SystemTime};

use daybook_wire::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use daybook_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use daybook_wire::messages::metadata_request::MetadataRequestTopic;
use daybook_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use daybook_wire::messages::{
    CreateTopicsRequest, FetchRequest, FindCoordinatorRequest, MetadataRequest, MetadataResponse, ProduceRequest,
    TopicName,
};
use daybook_wire::{Batch, BatchBuilder, ResponseError};

use crate::connection::Connection;
use crate::wait::eventually;

/// The newest version of Metadata, Produce and Fetch alike that still takes topics by name.
const VERSION: i16 = 12;
const REQUEST_TIMEOUT_MS: i32 = 30_000;
/// A broker that is silent for this long may be paused, so the next one is asked.
const BOOTSTRAP_TIMEOUT: Duration = Duration::from_secs(2);

/// A failure that is worth another try.
type Attempt<T> = Result<T, Box<dyn Error>>;

pub struct Client {
    bootstrap: Vec<SocketAddr>,
    /// A user and a password.
    login: Option<(String, String)>,
}

pub fn topic_name(name: &str) -> TopicName {
    TopicName(name.to_owned().into())
}

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// A plain batch of these values, stamped now.
pub fn batch_of(values: &[impl AsRef<[u8]>]) -> Batch {
    let now = now_ms();
    values.iter().fold(BatchBuilder::new(), |batch, value| batch.record(now, None, Some(value.as_ref()))).build()
}

/// With `acks=all`.
pub fn produce_request(topic: &str, partition: i32, batch: &Batch) -> ProduceRequest {
    let partition = PartitionProduceData::default().with_index(partition).with_records(Some(batch.to_bytes()));
    let topic = TopicProduceData::default().with_name(topic_name(topic)).with_partition_data(vec![partition]);
    ProduceRequest::default().with_acks(-1).with_timeout_ms(REQUEST_TIMEOUT_MS).with_topic_data(vec![topic])
}

/// With no session and no wait.
pub fn fetch_request(topic: &str, partition: i32, offset: i64) -> FetchRequest {
    let partition = FetchPartition::default().with_partition(partition).with_fetch_offset(offset);
    let partitions = vec![partition.with_partition_max_bytes(1 << 20)];
    FetchRequest::default()
        .with_topics(vec![FetchTopic::default().with_topic(topic_name(topic)).with_partitions(partitions)])
}

impl Client {
    pub fn new(bootstrap: Vec<SocketAddr>) -> Self {
        Self { bootstrap, login: None }
    }

    /// It logs in on every connection.
    pub fn as_user(self, user: &str, password: &str) -> Self {
        Self { login: Some((user.into(), password.into())), ..self }
    }

    /// From the first broker that answers. It creates no topic.
    #[track_caller]
    pub fn metadata(&self, topics: &[&str]) -> MetadataResponse {
        eventually("metadata", || self.try_metadata(topics).map(|(response, _)| response))
    }

    /// Returns once every partition is served.
    #[track_caller]
    pub fn create_topic(&self, name: &str, partitions: i32, copies: i16, settings: &[(&str, &str)]) {
        let setting = |&(name, value): &(&str, &str)| {
            CreatableTopicConfig::default().with_name(name.to_owned().into()).with_value(Some(value.to_owned().into()))
        };
        let topic = CreatableTopic::default()
            .with_name(topic_name(name))
            .with_num_partitions(partitions)
            .with_replication_factor(copies)
            .with_configs(settings.iter().map(setting).collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(REQUEST_TIMEOUT_MS);
        let (_, broker) = eventually("a broker", || self.try_metadata(&[]));
        let result = self.open(broker).unwrap().call(&request, 7).topics.remove(0);
        assert_eq!(result.error_code, 0, "cannot create {name}: {:?}", result.error_message);
        eventually(&format!("every leader of {name}"), || -> Attempt<_> {
            let (metadata, _) = self.try_metadata(&[name])?;
            let mut served = 0;
            for broker in &metadata.brokers {
                let mut connection = self.open((broker.host.as_str(), broker.port as u16))?;
                for led in metadata.topics[0].partitions.iter().filter(|each| each.leader_id == broker.node_id) {
                    serves(&mut connection, name, led.partition_index)?;
                    served += 1;
                }
            }
            Ok((served == partitions).then_some(()).ok_or("some have none")?)
        });
    }

    /// The id of the broker that is named as the group's coordinator, and a new connection to it.
    #[track_caller]
    pub fn coordinator(&self, group: &str) -> (i32, Connection) {
        let request = FindCoordinatorRequest::default().with_key(group.to_owned().into());
        eventually(&format!("a coordinator of {group}"), || -> Attempt<_> {
            let found = self.open(self.try_metadata(&[])?.1)?.try_call(&request, 3)?;
            settled(found.error_code)??;
            Ok((found.node_id.0, self.open((found.host.as_str(), found.port as u16))?))
        })
    }

    /// The id of the broker that serves the partition, once one does, and a new connection to it.
    #[track_caller]
    pub fn leader(&self, topic: &str, partition: i32) -> (i32, Connection) {
        eventually(&format!("a leader of {topic}:{partition}"), || -> Attempt<_> {
            let (id, mut connection) = self.try_leader(topic, partition)?;
            serves(&mut connection, topic, partition)?;
            Ok((id, connection))
        })
    }

    /// The offset of the first value. A retry may store the values twice.
    #[track_caller]
    pub fn produce(&self, topic: &str, partition: i32, values: &[impl AsRef<[u8]>]) -> i64 {
        self.produce_batch(topic, partition, &batch_of(values)).unwrap()
    }

    /// The batch's offset, or the first error that is not retriable.
    #[track_caller]
    pub fn produce_batch(&self, topic: &str, partition: i32, batch: &Batch) -> Result<i64, ResponseError> {
        let request = produce_request(topic, partition, batch);
        eventually(&format!("a write to {topic}:{partition}"), || -> Attempt<_> {
            let response = self.try_leader(topic, partition)?.1.try_call(&request, VERSION)?;
            let result = &response.responses[0].partition_responses[0];
            Ok(settled(result.error_code)?.map(|()| result.base_offset))
        })
    }

    /// The batches from the one that holds `offset` to the end, or the first error that is not retriable.
    #[track_caller]
    pub fn fetch(&self, topic: &str, partition: i32, offset: i64) -> Result<Vec<Batch>, ResponseError> {
        let mut batches: Vec<Batch> = Vec::new();
        eventually(&format!("a read of {topic}:{partition}"), || -> Attempt<_> {
            let (_, mut leader) = self.try_leader(topic, partition)?;
            loop {
                let next = batches.last().map_or(offset, Batch::next_offset);
                let mut response = leader.try_call(&fetch_request(topic, partition, next), VERSION)?;
                let result = response.responses[0].partitions.remove(0);
                let outcome = settled(result.error_code)?;
                if outcome.is_err() || next >= result.high_watermark {
                    return Ok(outcome);
                }
                let fetched = Batch::split_fetched(result.records.unwrap_or_default()).unwrap();
                if fetched.is_empty() {
                    return Err(format!("nothing at {next}, below the end at {}", result.high_watermark).into());
                }
                batches.extend(fetched);
            }
        })?;
        Ok(batches)
    }

    /// Every value from offset 0, as text.
    #[track_caller]
    pub fn values(&self, topic: &str, partition: i32) -> Vec<String> {
        let mut values = Vec::new();
        for batch in self.fetch(topic, partition, 0).unwrap() {
            for record in batch.records().unwrap().iter() {
                values.push(String::from_utf8_lossy(record.unwrap().value.unwrap_or_default()).into_owned());
            }
        }
        values
    }

    fn open(&self, address: impl ToSocketAddrs) -> Attempt<Connection> {
        let mut connection = Connection::open(address)?;
        if let Some((user, password)) = &self.login {
            connection.log_in(user, password)?;
        }
        Ok(connection)
    }

    /// Also gives the broker that answered.
    fn try_metadata(&self, topics: &[&str]) -> Attempt<(MetadataResponse, SocketAddr)> {
        let topics = topics.iter().map(|name| MetadataRequestTopic::default().with_name(Some(topic_name(name))));
        let request =
            MetadataRequest::default().with_topics(Some(topics.collect())).with_allow_auto_topic_creation(false);
        let ask = |&broker: &SocketAddr| {
            let mut connection = self.open(broker).ok()?;
            connection.stream().set_read_timeout(Some(BOOTSTRAP_TIMEOUT)).ok()?;
            Some((connection.try_call(&request, VERSION).ok()?, broker))
        };
        Ok(self.bootstrap.iter().find_map(ask).ok_or("no broker answers")?)
    }

    fn try_leader(&self, topic: &str, partition: i32) -> Attempt<(i32, Connection)> {
        let (metadata, _) = self.try_metadata(&[topic])?;
        let leader = (metadata.topics[0].partitions.iter().find(|found| found.partition_index == partition))
            .and_then(|found| metadata.brokers.iter().find(|broker| broker.node_id == found.leader_id))
            .ok_or_else(|| format!("no leader in {metadata:?}"))?;
        Ok((leader.node_id.0, self.open((leader.host.as_str(), leader.port as u16))?))
    }
}

fn serves(broker: &mut Connection, topic: &str, partition: i32) -> Attempt<()> {
    let response = broker.try_call(&fetch_request(topic, partition, 0), VERSION)?;
    // Offset 0 may have been deleted, and a broker that says so is serving.
    settled(response.responses[0].partitions[0].error_code).map(drop)
}

/// Sorts an error code into success, a final error and one to retry. A bad batch would only be bad again.
fn settled(code: i16) -> Attempt<Result<(), ResponseError>> {
    match ResponseError::try_from_code(code) {
        None => Ok(Ok(())),
        Some(error) if error.is_retriable() && error != ResponseError::CorruptMessage => Err(error.into()),
        Some(error) => Ok(Err(error)),
    }
}
