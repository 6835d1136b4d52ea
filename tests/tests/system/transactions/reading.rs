//! What consumers that read only committed records, and only stable offsets, are shown.

use std::collections::BTreeSet;
use std::error::Error;
use std::net::SocketAddr;

use daybook_tests::{Client, eventually, fetch_request, topic_name};
use daybook_wire::messages::offset_fetch_request::OffsetFetchRequestTopic;
use daybook_wire::{Batch, ResponseError};

use crate::groups::requests::{Group, outcome};

const READ_COMMITTED: i8 = 1;

/// The values, once no transaction is open in the partition.
#[track_caller]
pub(crate) fn committed(bootstrap: SocketAddr, topic: &str, partition: i32) -> Vec<String> {
    let (mut next, mut values) = (0, Vec::new());
    eventually("the end of every transaction", || -> Result<_, Box<dyn Error>> {
        let request = fetch_request(topic, partition, next).with_isolation_level(READ_COMMITTED);
        let mut response = Client::new(vec![bootstrap]).leader(topic, partition).1.try_call(&request, 12)?;
        let fetched = response.responses[0].partitions.remove(0);
        outcome(fetched.error_code)?;
        let mut aborts = fetched.aborted_transactions.unwrap_or_default();
        let mut aborting = BTreeSet::new();
        for batch in Batch::split_fetched(fetched.records.unwrap_or_default())? {
            next = batch.next_offset();
            aborting.extend(aborts.extract_if(.., |it| it.first_offset < next).map(|it| it.producer_id.0));
            if batch.is_control() {
                aborting.remove(&batch.producer_id());
            } else if !aborting.contains(&batch.producer_id()) {
                let text = |value: Option<&[u8]>| String::from_utf8_lossy(value.unwrap_or_default()).into_owned();
                values.extend(batch.records().unwrap().iter().map(|record| text(record.unwrap().value)));
            }
        }
        let end = fetched.high_watermark;
        Ok((next >= end).then_some(()).ok_or(format!("read to {next} of {end}"))?)
    });
    values
}

/// The group's offset in partition 0 of `t`, or -1.
#[track_caller]
pub(crate) fn stable_offset(group: &Group) -> Result<i64, ResponseError> {
    let topic = OffsetFetchRequestTopic::default().with_name(topic_name("t"));
    let request =
        group.fetch_all().with_topics(Some(vec![topic.with_partition_indexes(vec![0])])).with_require_stable(true);
    eventually("an offset", || -> Result<_, Box<dyn Error>> {
        let response = group.connect().try_call(&request, 7)?;
        outcome(response.error_code)?;
        let partition = &response.topics[0].partitions[0];
        Ok(outcome(partition.error_code).map(|()| partition.committed_offset))
    })
}
