//! Writing and reading one topic, with plain, idempotent and faulty batches.

use serde_json::{Value, json};

use super::batch::{self, Producer};
use super::fetch::{self, EARLIEST, LATEST};
use super::topic::Topic;
use crate::episode::{Divided, Episode, Step};
use crate::link::{items, succeeded};
use crate::protocol::FAULTS;

const LATEST_STAMPED: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;

const APPEND_TIME: (&str, &str) = ("message.timestamp.type", "LogAppendTime");
const CONFIGS: [&[(&str, &str)]; 9] = [
    &[],
    &[],
    &[],
    &[APPEND_TIME],
    &[("cleanup.policy", "compact")],
    &[("compression.type", "lz4")],
    &[("compression.type", "uncompressed")],
    &[("max.message.bytes", "1000")],
    &[("message.timestamp.before.max.ms", "7200000"), ("message.timestamp.after.max.ms", "86400000")],
];

struct Records<'a> {
    e: &'a Episode<'a>,
    topic: Topic,
    /// Near enough to that of partition 0 to aim at.
    end: i64,
    producer: Producer,
    /// Of the producer, in partition 0.
    sequence: i64,
    stored: Vec<Value>,
    /// Whether to ask for the record with the largest timestamp.
    latest_stamped_is_certain: bool,
}

pub(super) fn play(e: &Episode) -> Step {
    let configs = e.pick(&CONFIGS);
    let topic = Topic::create(e, "topic", 2, configs)?;
    let started = e.ask("InitProducerId", json!({"TransactionalId": null}))?;
    let producer = Producer::named_in(&started).ok_or(Divided)?;
    // Two appends may or may not fall in one millisecond.
    let latest_stamped_is_certain = !configs.contains(&APPEND_TIME);
    let mut records =
        Records { e, topic, end: 0, producer, sequence: 0, stored: Vec::new(), latest_stamped_is_certain };
    for _ in 0..80 {
        match e.within(0..=23) {
            0..=3 => records.produce(),
            4 | 5 => records.produce_faulty(),
            6..=9 => records.produce_in_sequence(),
            10 => records.produce_unanswered(),
            11..=15 => fetch::fetch(e, &records.topic, records.end),
            16..=19 => records.list_offsets(),
            20 => fetch::epoch_ends(e, &records.topic),
            21 => fetch::describe_producers(e, &records.topic),
            22 => records.start_another_producer(),
            _ => records.delete_records(),
        }?;
    }
    records.topic.delete(e)
}

impl Records<'_> {
    fn send(&mut self, request: Value) -> Step<bool> {
        let answer = self.e.ask("Produce", request)?;
        let partitions = items(&answer["Responses"][0]["PartitionResponses"]);
        let offset =
            partitions.iter().find(|partition| partition["Index"] == 0).and_then(|first| first["BaseOffset"].as_i64());
        self.end = self.end.max(offset.unwrap_or(-1) + 1);
        Ok(succeeded(&answer))
    }

    fn produce(&mut self) -> Step {
        let (e, topic) = (self.e, self.topic.or_missing(self.e));
        let batch = |index| (index, if e.one_in(3) { batch::odd(e) } else { batch::plain(e) });
        let mut request = batch::produce(&topic, &topic.some_partitions(e).into_iter().map(batch).collect::<Vec<_>>());
        request["Acks"] = json!(e.pick(&[-1, 1]));
        if e.one_in(12) {
            request = batch::produce(&topic, &[(topic.partition(e), batch::plain(e))]);
            request["Acks"] = json!(e.pick(&[2, -2]));
        }
        self.send(request).map(drop)
    }

    fn produce_faulty(&mut self) -> Step {
        let mut batch = batch::plain(self.e);
        batch["Fault"] = json!(self.e.pick(&FAULTS).0);
        if batch["Fault"] == "record offset" {
            batch["Codec"] = json!(0);
        } else if batch["Fault"] == "append time" {
            // If Kafka recompresses such a batch, it gives all the records one time.
            batch["Records"].as_array_mut().unwrap().truncate(1);
        }
        self.send(batch::produce(&self.topic, &[(0, batch)])).map(drop)
    }

    fn produce_in_sequence(&mut self) -> Step {
        let (e, Producer { id, epoch }) = (self.e, self.producer);
        // A producer's last five batches are remembered.
        if !self.stored.is_empty() && e.one_in(4) {
            let again = e.pick(&self.stored[self.stored.len().saturating_sub(6)..]);
            return self.send(batch::produce(&self.topic, &[(0, again)])).map(drop);
        }
        let producer = Producer { id, epoch: e.usually(epoch, &[epoch + 1, epoch + 1, (epoch - 1).max(0)]) };
        let next = if producer == self.producer { self.sequence } else { 0 };
        let sequence = e.usually(next, &[next + 5, 0, -1]);
        let batch = producer.sign(batch::plain(e), sequence);
        let request = batch::produce(&self.topic, &[(0, batch.clone())]);
        if self.send(request.clone())? || self.send(request)? {
            (self.producer, self.sequence) = (producer, sequence + batch::record_count(&batch));
            self.stored.push(batch);
        }
        Ok(())
    }

    /// The next request finds the records, or a closed connection.
    fn produce_unanswered(&self) -> Step {
        let mut request = batch::produce(&self.topic, &[(self.topic.partition(self.e), batch::plain(self.e))]);
        request["Acks"] = json!(0);
        self.e.tell("Produce", self.e.version("Produce"), request);
        fetch::list_offsets(self.e, &self.topic, &[LATEST])
    }

    fn list_offsets(&self) -> Step {
        let special = [LATEST_STAMPED, LATEST, LATEST, EARLIEST, EARLIEST, EARLIEST_LOCAL, LATEST_TIERED, -6];
        fetch::list_offsets(self.e, &self.topic, &special[usize::from(!self.latest_stamped_is_certain)..])
    }

    /// With no transactional id, a producer gets a new id whatever it had.
    fn start_another_producer(&mut self) -> Step {
        let e = self.e;
        let (id, epoch) = e.pick(&[(-1, -1), (self.producer.id, self.producer.epoch), (self.producer.id, -1), (-1, 0)]);
        let request = json!({
            "TransactionalId": null, "ProducerId": id, "ProducerEpoch": epoch, "TransactionTimeoutMs": e.within(-1..=1),
        });
        if let Some(producer) = Producer::named_in(&e.ask("InitProducerId", request)?) {
            (self.producer, self.sequence) = (producer, 0);
        }
        Ok(())
    }

    fn delete_records(&mut self) -> Step {
        // Kafka may name a deleted record, until it gets round to removing the segment.
        self.latest_stamped_is_certain = false;
        let partitions = self.topic.some_partitions(self.e).into_iter();
        let offsets: Vec<_> = partitions.map(|index| (index, self.e.within(0..=self.end / 2))).collect();
        self.topic.delete_records(self.e, &offsets)
    }
}
