//! Two transactional producers write records and offsets, each with one version of the protocol, and sometimes as a
//! zombie. Readers and administrators look on.

use serde_json::{Value, json};

use super::batch::{self, Producer};
use super::fetch::{self, EARLIEST, LATEST};
use super::group::{Group, Sender};
use super::topic::{TIMEOUT_MS, Topic};
use crate::episode::{Divided, Episode, Step};
use crate::link::{items, succeeded};

struct Writer<'a> {
    e: &'a Episode<'a>,
    group: &'a Group<'a>,
    topic: &'a Topic,
    id: String,
    /// In the second version, partitions add themselves, and each transaction has its own epoch.
    second_version: bool,
    producer: Producer,
    /// By partition.
    sequences: [i64; 3],
}

pub(super) fn play(e: &Episode) -> Step {
    let group = Group::new(e)?;
    let topic = &group.topics[0];
    let mut writers = [Writer::start(e, &group, "one")?, Writer::start(e, &group, "two")?];
    // The partition and the offset of the latest batch.
    let mut latest = (0, 0);
    for _ in 0..90 {
        let writer = &mut writers[e.pick(&[0, 0, 1])];
        match e.within(0..=30) {
            0..=6 => writer.produce().map(|stored| latest = stored.unwrap_or(latest)),
            7 => writer.add_partitions(&topic.or_missing(e), topic.some_partitions(e)),
            8 => writer.add_as_a_broker(),
            9..=11 => writer.commit_offsets(&Sender::outsider()),
            12..=15 => writer.end(),
            16 => writer.restart(),
            17..=20 => fetch::fetch(e, topic, latest.1 / 2),
            21 => fetch::list_offsets(e, topic, &[LATEST, LATEST, EARLIEST]),
            22 => fetch::describe_producers(e, topic),
            23 | 24 => group.fetch_offsets(&Sender::outsider()),
            25 => group.ask_anything(&Sender::outsider()),
            26 => writer.describe(),
            27 | 28 => writer.list(),
            // Inside an open transaction's batch, Kafka's last stable offset would stay behind the start.
            29 => topic.delete_records(e, &[latest]),
            _ => writer.abort_as_an_administrator(),
        }?;
    }
    group.delete()
}

/// A whole transaction with only offsets in it, from a member of a group.
pub(super) fn commit_offsets(group: &Group, sender: &Sender) -> Step {
    let mut writer = Writer::start(group.e, group, "member")?;
    writer.commit_offsets(sender)?;
    group.fetch_offsets(sender)?;
    writer.end()
}

impl<'a> Writer<'a> {
    fn start(e: &'a Episode, group: &'a Group, name: &str) -> Step<Self> {
        let id = e.name(name);
        let started = e.ask("InitProducerId", json!({"TransactionalId": id, "TransactionTimeoutMs": TIMEOUT_MS}))?;
        let producer = Producer::named_in(&started).ok_or(Divided)?;
        Ok(Self { e, group, topic: &group.topics[0], id, second_version: e.flip(), producer, sequences: [0; 3] })
    }

    /// Who it says that it is: its transactional id and its producer, now and then with one thing wrong.
    fn claim(&self) -> (String, Producer) {
        let (mut id, mut producer) = (self.id.clone(), self.producer);
        match self.e.within(0..=49) {
            0 => id = self.e.name("missing"),
            1 => id.clear(),
            2 => producer.id = Producer::UNKNOWN_ID,
            3 | 4 => producer.epoch = (producer.epoch - 1).max(0),
            5 => producer.epoch += 1,
            _ => {}
        }
        (id, producer)
    }

    /// A request with these fields, and its claim.
    fn signed(&self, mut request: Value) -> Value {
        let (id, producer) = self.claim();
        request["TransactionalId"] = json!(id);
        request["ProducerId"] = json!(producer.id);
        request["ProducerEpoch"] = json!(producer.epoch);
        request
    }

    /// One of the versions before `second`, or from it, as suits this writer.
    fn version(&self, api: &str, second: i16) -> i16 {
        let served = self.e.brokers().served(self.e.brokers().protocol.api(api));
        self.e.version_in(if self.second_version { second..=*served.end() } else { *served.start()..=second - 1 })
    }

    fn adopt(&mut self, answer: &Value) {
        if let Some(producer) = Producer::named_in(answer).filter(|&producer| producer != self.producer) {
            (self.producer, self.sequences) = (producer, [0; 3]);
        }
    }

    fn await_markers(&self) -> Step {
        let settled = |answer: &Value| {
            answer["TransactionStates"][0]["TransactionState"]
                .as_str()
                .is_some_and(|state| !state.starts_with("Prepare"))
        };
        self.e.wait("DescribeTransactions", 0, json!({"TransactionalIds": [self.id]}), settled)
    }

    /// Returns the partition and the offset, if the batch is stored.
    fn produce(&mut self) -> Step<Option<(i64, i64)>> {
        let (e, partition) = (self.e, self.e.within(0..=2));
        if !self.second_version && !e.one_in(8) {
            self.add_partitions(self.topic, vec![partition])?;
        }
        let (id, producer) = self.claim();
        let next = self.sequences[partition as usize];
        let sequence = e.usually(next, &[next + 5]);
        let mut batch = producer.sign(batch::plain(e), sequence);
        // A plain batch could raise the epoch in its partition, and Kafka would then never end the transaction.
        batch["Transactional"] = json!(!e.one_in(30) || sequence != next || producer != self.producer);
        let count = batch::record_count(&batch);
        let mut request = batch::produce(self.topic, &[(partition, batch)]);
        request["TransactionalId"] = json!((!e.one_in(30)).then_some(id));
        let answer = e.ask_at("Produce", self.version("Produce", 12), request)?;
        if succeeded(&answer) && producer == self.producer {
            self.sequences[partition as usize] = sequence + count;
        }
        let offset = answer["Responses"][0]["PartitionResponses"][0]["BaseOffset"].as_i64();
        Ok(offset.filter(|_| succeeded(&answer)).map(|offset| (partition, offset)))
    }

    fn add_partitions(&self, topic: &Topic, partitions: Vec<i64>) -> Step {
        let (id, producer) = self.claim();
        let request = json!({
            "V3AndBelowTransactionalId": id, "V3AndBelowProducerId": producer.id,
            "V3AndBelowProducerEpoch": producer.epoch,
            "V3AndBelowTopics": [{"Name": topic.name, "Partitions": partitions}],
        });
        self.e.ask_at("AddPartitionsToTxn", self.e.version_in(0..=3), request).map(drop)
    }

    fn add_as_a_broker(&self) -> Step {
        let (e, topic) = (self.e, self.topic.or_missing(self.e));
        let topics = json!([{"Name": topic.name, "Partitions": topic.some_partitions(e)}]);
        let transaction = self.signed(json!({"VerifyOnly": e.flip(), "Topics": topics}));
        e.ask_at("AddPartitionsToTxn", e.version_in(4..=5), json!({"Transactions": [transaction]})).map(drop)
    }

    fn commit_offsets(&self, sender: &Sender) -> Step {
        let e = self.e;
        if !self.second_version && !e.one_in(8) {
            e.ask("AddOffsetsToTxn", self.signed(json!({"GroupId": self.group.id})))?;
        }
        let sender = sender.or_mistaken(e);
        let request = json!({
            "GroupId": self.group.id, "MemberId": sender.member, "GroupInstanceId": sender.instance,
            "GenerationId": sender.generation, "Topics": self.group.offsets(),
        });
        self.group.after_commit(&e.ask_at(
            "TxnOffsetCommit",
            self.version("TxnOffsetCommit", 5),
            self.signed(request),
        )?)
    }

    /// Sometimes twice, as after a lost answer.
    fn end(&mut self) -> Step {
        let (e, version) = (self.e, self.version("EndTxn", 5));
        let mut request = self.signed(json!({"Committed": e.flip()}));
        for _ in 0..e.pick(&[1, 1, 2]) {
            self.adopt(&e.ask_at("EndTxn", version, request.clone())?);
            self.await_markers()?;
            request["Committed"] = e.usually(request["Committed"].clone(), &[json!(true), json!(false)]);
        }
        Ok(())
    }

    /// The first request aborts an open transaction, and the second gets the new epoch.
    fn restart(&mut self) -> Step {
        let e = self.e;
        let (id, claimed) = self.claim();
        let producer = e.pick(&[claimed, Producer { id: -1, epoch: -1 }]);
        let request = json!({
            "TransactionalId": if id.is_empty() { "" } else { &self.id }, "ProducerId": producer.id,
            "ProducerEpoch": e.usually(producer.epoch, &[-1]),
            "TransactionTimeoutMs": e.usually(TIMEOUT_MS, &[0, 900_001, 900_000]),
        });
        for _ in 0..2 {
            self.adopt(&e.ask("InitProducerId", request.clone())?);
            self.await_markers()?;
        }
        // A client may be upgraded, or rolled back, as it restarts.
        self.second_version ^= e.one_in(4);
        // Whatever came of it, it goes on as the present producer.
        let described = e.ask("DescribeTransactions", json!({"TransactionalIds": [self.id]}))?;
        self.adopt(&described["TransactionStates"][0]);
        Ok(())
    }

    fn describe(&self) -> Step {
        self.e.ask("DescribeTransactions", json!({"TransactionalIds": self.e.distinct(2, || self.claim().0)})).map(drop)
    }

    fn list(&self) -> Step {
        let e = self.e;
        let states = ["Ongoing", "Empty", "CompleteCommit", "CompleteAbort", "ongoing", "Asleep"];
        let pattern = e.pick(&[None, Some(e.name(".*")), Some(e.name("o.e")), Some(e.name("o")), Some(String::new())]);
        let request = json!({
            "StateFilters": if e.flip() { e.distinct(2, || e.pick(&states)) } else { Vec::new() },
            // Without this filter, the answer grows with the run.
            "ProducerIdFilters": if e.one_in(10) { Vec::new() } else { vec![self.claim().1.id] },
            "DurationFilter": e.usually(-1, &[TIMEOUT_MS]),
            "TransactionalIdPattern": e.usually(pattern, &[Some("(".to_owned())]),
        });
        e.ask("ListTransactions", request).map(drop)
    }

    /// As `kafka-transactions.sh abort` does, with the coordinator's epoch from DescribeProducers.
    fn abort_as_an_administrator(&self) -> Step {
        let (e, topic) = (self.e, self.topic.or_missing(self.e));
        let topics = json!([{"Name": topic.name, "PartitionIndexes": [topic.partition(e)]}]);
        let described = e.ask("DescribeProducers", json!({"Topics": topics}))?;
        let producers = items(&described["Topics"][0]["Partitions"][0]["ActiveProducers"]);
        let known = producers.iter().find(|producer| producer["ProducerId"] == self.producer.id);
        let epoch = known.map_or(json!(0), |producer| producer["CoordinatorEpoch"].clone());
        let marker = json!({
            "ProducerId": self.producer.id,
            "ProducerEpoch": self.producer.epoch - e.usually(0, &[self.producer.epoch.min(1)]),
            "TransactionResult": false, "CoordinatorEpoch": e.usually(epoch, &[json!(-1)]), "Topics": topics,
        });
        e.ask("WriteTxnMarkers", json!({"Markers": [marker]})).map(drop)
    }
}
