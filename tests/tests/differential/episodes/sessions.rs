//! Incremental fetches, and fetches that wait.

use serde_json::{Value, json};

use super::batch;
use super::fetch::PLENTY_OF_BYTES;
use super::topic::{TIMEOUT_MS, Topic};
use crate::episode::{Episode, Step};
use crate::link::items;

const OPEN: i64 = 0;
const CLOSE: i64 = -1;
/// No broker hands out a negative one.
const UNKNOWN_SESSION: i64 = -7;

struct Session<'a> {
    e: &'a Episode<'a>,
    topic: Topic,
    version: i16,
    id: i64,
    epoch: i64,
    /// How far each partition has been read.
    positions: [i64; 3],
}

pub(super) fn play(e: &Episode) -> Step {
    let topic = Topic::create(e, "topic", 3, &[])?;
    let mut session = Session { e, topic, version: e.version_in(7..=18), id: 0, epoch: OPEN, positions: [0; 3] };
    session.wait_for_a_record()?;
    for _ in 0..45 {
        match e.within(0..=11) {
            0..=3 => session.produce(e.within(0..=2)),
            4 => session.fetch_wrongly(),
            5 => session.fetch(session.id, e.pick(&[session.epoch, OPEN, CLOSE])),
            _ => session.fetch(session.id, session.epoch),
        }?;
    }
    session.fetch(session.id, CLOSE)?;
    session.topic.delete(e)
}

impl Session<'_> {
    fn produce(&self, partition: i64) -> Step {
        self.e.ask("Produce", batch::produce(&self.topic, &[(partition, batch::plain(self.e))])).map(drop)
    }

    /// Whichever of the two requests is first, the answer has the record.
    fn wait_for_a_record(&self) -> Step {
        let (e, consumer) = (self.e, self.e.client("consumer"));
        let partitions = json!([{"Partition": 0, "PartitionMaxBytes": PLENTY_OF_BYTES}]);
        let topics = json!([{"Topic": self.topic.name, "TopicId": self.topic.id, "Partitions": partitions}]);
        let request = json!({"MaxWaitMs": TIMEOUT_MS, "MinBytes": 1, "Topics": topics});
        let waiting = e.send(&consumer, "Fetch", e.version("Fetch"), request);
        self.produce(0)?;
        e.receive(&consumer, waiting).map(drop)
    }

    fn request(&self, id: i64, epoch: i64) -> Value {
        let (e, topic) = (self.e, self.topic.or_missing(self.e));
        let partition = |index: i64| {
            let position = self.positions.get(index as usize).copied().unwrap_or(0);
            let offset = e.usually(position, &[0, 1000]);
            json!({
                "Partition": index, "FetchOffset": offset,
                "PartitionMaxBytes": e.pick(&[PLENTY_OF_BYTES, PLENTY_OF_BYTES, 300]),
            })
        };
        let named = |partitions: Value| json!([{"Topic": topic.name, "TopicId": topic.id, "Partitions": partitions}]);
        let wanted = named(topic.some_partitions(e).into_iter().map(partition).collect());
        let forgotten = named(json!([topic.partition(e)]));
        json!({
            "SessionId": id, "SessionEpoch": epoch,
            // In a session, each broker has its own way of taking turns when there is no room for all.
            "MaxBytes": if epoch > OPEN { PLENTY_OF_BYTES } else { e.usually(PLENTY_OF_BYTES, &[1]) },
            "Topics": if epoch > OPEN && e.one_in(3) { json!([]) } else { wanted },
            "ForgottenTopicsData": if e.one_in(6) { forgotten } else { json!([]) },
        })
    }

    fn fetch(&mut self, id: i64, epoch: i64) -> Step {
        let answer = self.e.ask_at("Fetch", self.version, self.request(id, epoch))?;
        self.id = answer["SessionId"].as_i64().unwrap_or(0);
        self.epoch = if self.id == 0 { OPEN } else { epoch + 1 };
        for partition in items(&answer["Responses"]).iter().flat_map(|topic| items(&topic["Partitions"])) {
            if let Some(last) = items(&partition["Records"]).last() {
                let number = |value: &Value| value.as_i64().unwrap();
                let next = number(&last["BaseOffset"]) + number(&last["LastOffsetDelta"]) + 1;
                self.positions[number(&partition["PartitionIndex"]) as usize] = next;
            }
        }
        Ok(())
    }

    /// None of these disturbs the session.
    fn fetch_wrongly(&self) -> Step {
        let (id, epoch) = self.e.pick(&[(UNKNOWN_SESSION, 1), (self.id, self.epoch + 2), (0, 3), (self.id, -2)]);
        self.e.ask_at("Fetch", self.version, self.request(id, epoch)).map(drop)
    }
}
