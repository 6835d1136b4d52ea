//! Two answers, field by field.
//!
//! Two values are the same if they are equal, or paired ids, or both readings of the clock during the episode. The
//! items of a list are matched by what they are about, except where their order has a meaning.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::ids::{Ids, Kind, Side};
use crate::link::{NO_RESPONSE, items};

/// The fields that say what an item of a list is about.
const KEYS: [&str; 26] = [
    "ApiKey",
    "Entity",
    "EntityType",
    "FirstOffset",
    "GroupId",
    "GroupInstanceId",
    "Host",
    "Index",
    "Key",
    "Mechanism",
    "MemberId",
    "Name",
    "Operation",
    "Partition",
    "PartitionId",
    "PartitionIndex",
    "PatternType",
    "PermissionType",
    "Principal",
    "ProducerId",
    "ResourceName",
    "ResourceType",
    "Topic",
    "TopicId",
    "TransactionalId",
    "User",
];

/// The lists whose order has a meaning.
const ORDERED: [&str; 6] = ["Attributes", "Headers", "IsrNodes", "Records", "ReplicaNodes", "Synonyms"];

const CLOCKS: [&str; 5] = ["LastTimestamp", "LogAppendTimeMs", "MaxTimestamp", "Timestamp", "TransactionStartTimeMs"];

pub(crate) struct Difference<'a> {
    /// The names of the fields that lead to it, such as `Topics.Partitions.ErrorCode`.
    pub(crate) path: String,
    /// `None` is an item that a list lacks.
    pub(crate) kafka: Option<&'a Value>,
    pub(crate) daybook: Option<&'a Value>,
    /// Kafka's and Daybook's structures around it, from the whole answer inwards.
    pub(crate) within: Vec<[&'a Value; 2]>,
}

struct Walk<'a, 'b> {
    ids: &'b mut Ids,
    clock: RangeInclusive<i64>,
    path: Vec<&'a str>,
    within: Vec<[&'a Value; 2]>,
    found: Vec<Difference<'a>>,
}

pub(crate) fn compare<'a>(answers: &'a [Value; 2], ids: &mut Ids, clock: RangeInclusive<i64>) -> Vec<Difference<'a>> {
    let mut walk = Walk { ids, clock, path: Vec::new(), within: Vec::new(), found: Vec::new() };
    match answers.each_ref().map(|answer| answer.get(NO_RESPONSE)) {
        [None, None] => walk.values(&answers[0], &answers[1]),
        // Silence is never right, not even from both.
        [Some(kafka), Some(daybook)] if kafka == "closed" && daybook == "closed" => {}
        [kafka, daybook] => {
            walk.path.push(NO_RESPONSE);
            walk.within.push(answers.each_ref());
            walk.differ(kafka, daybook);
        }
    }
    walk.found
}

/// A Fetch response names a topic again whenever another's partitions come between its own, which is a matter of order.
pub(crate) fn join_topics(answer: &mut Value) {
    let Some(topics) = answer.get_mut("Responses").and_then(Value::as_array_mut) else { return };
    for topic in std::mem::take(topics) {
        match topics.iter_mut().find(|first| ["Topic", "TopicId"].iter().all(|key| first[key] == topic[key])) {
            Some(first) => first["Partitions"].as_array_mut().unwrap().extend_from_slice(items(&topic["Partitions"])),
            None => topics.push(topic),
        }
    }
}

/// A quota's entity is its key, and the order of its parts means nothing.
pub(crate) fn sort_entities(answer: &mut Value) {
    for entry in answer.get_mut("Entries").and_then(Value::as_array_mut).into_iter().flatten() {
        entry["Entity"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    }
}

impl Difference<'_> {
    /// Whether one broker did what the other refused, after which they hold different things.
    pub(crate) fn divides(&self) -> bool {
        let succeeded = |code: Option<&Value>| code.is_some_and(|code| *code == 0);
        self.path == NO_RESPONSE || self.path.ends_with("ErrorCode") && succeeded(self.kafka) != succeeded(self.daybook)
    }
}

impl<'a> Walk<'a, '_> {
    fn values(&mut self, kafka: &'a Value, daybook: &'a Value) {
        let field = self.path.last().copied().unwrap_or_default();
        match (kafka, daybook) {
            (Value::Object(fields), Value::Object(_)) => {
                self.within.push([kafka, daybook]);
                for (name, value) in fields {
                    self.path.push(name);
                    self.values(value, &daybook[name]);
                    self.path.pop();
                }
                self.within.pop();
            }
            (Value::Array(kafka), Value::Array(daybook)) if ORDERED.contains(&field) => {
                (0..kafka.len().max(daybook.len())).for_each(|at| self.items(kafka.get(at), daybook.get(at)));
            }
            (Value::Array(kafka), Value::Array(daybook)) => self.unordered(field, kafka, daybook),
            _ if self.same(field, kafka, daybook) => {}
            _ => self.differ(Some(kafka), Some(daybook)),
        }
    }

    fn unordered(&mut self, field: &str, kafka: &'a [Value], daybook: &'a [Value]) {
        let [kafka, mut daybook] = [(Side::Kafka, kafka), (Side::Daybook, daybook)]
            .map(|(side, items)| items.iter().map(|item| (self.key(side, field, item), item)).collect::<Vec<_>>());
        for (key, item) in kafka {
            // Two items may be about one thing, of which only one is an error. Those with no key go by their order.
            let candidates = daybook.iter().enumerate().filter(|(_, (other, _))| *other == key);
            let nearest =
                candidates.min_by_key(|(_, (_, other))| !key.is_empty() && other["ErrorCode"] != item["ErrorCode"]);
            let other = nearest.map(|(at, _)| at).map(|at| daybook.remove(at).1);
            self.items(Some(item), other);
        }
        daybook.into_iter().for_each(|(_, item)| self.items(None, Some(item)));
    }

    fn key(&self, side: Side, field: &str, item: &Value) -> Vec<String> {
        let Value::Object(fields) = item else { return vec![self.ids.label(side, field, item)] };
        // A topic that one broker has made, and the other refused, has an id on one side only.
        let is_named = item["Name"].as_str().is_some_and(|name| !name.is_empty());
        let keys = fields.iter().filter(|(name, _)| KEYS.contains(&name.as_str()) && !(is_named && *name == "TopicId"));
        keys.map(|(name, value)| self.ids.label(side, name, value)).collect()
    }

    fn items(&mut self, kafka: Option<&'a Value>, daybook: Option<&'a Value>) {
        match (kafka, daybook) {
            (Some(kafka), Some(daybook)) => self.values(kafka, daybook),
            _ => self.differ(kafka, daybook),
        }
    }

    fn same(&mut self, field: &str, kafka: &Value, daybook: &Value) -> bool {
        let is_now = |value: &Value| value.as_i64().is_some_and(|time| self.clock.contains(&time));
        match (Kind::of(field, kafka), Kind::of(field, daybook)) {
            (Some(kind), Some(_)) => self.ids.pair(kind, kafka, daybook),
            _ => kafka == daybook || CLOCKS.contains(&field) && is_now(kafka) && is_now(daybook),
        }
    }

    fn differ(&mut self, kafka: Option<&'a Value>, daybook: Option<&'a Value>) {
        self.found.push(Difference { path: self.path.join("."), kafka, daybook, within: self.within.clone() });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(ids: &mut Ids, kafka: Value, daybook: Value) -> Vec<String> {
        compare(&[kafka, daybook], ids, 100..=200).into_iter().map(|difference| difference.path).collect()
    }

    #[test]
    fn an_id_stands_for_one_other_and_never_for_none() {
        let ids = &mut Ids::default();
        let mut differs =
            |kafka, daybook| !paths(ids, json!({"ProducerId": kafka}), json!({"ProducerId": daybook})).is_empty();
        assert!(!differs(0, 7) && !differs(0, 7) && !differs(1, 8));
        assert!(differs(0, 8) && differs(2, 7) && differs(1, 1) && differs(3, -1));
    }

    #[test]
    fn lists_are_matched_by_key_but_records_by_place() {
        let ids = &mut Ids::default();
        let [a, b] = [json!({"Name": "a", "Size": 1}), json!({"Name": "b", "Size": 1})];
        assert!(paths(ids, json!({"Topics": [a, b]}), json!({"Topics": [b, a]})).is_empty());
        assert_eq!(paths(ids, json!({"Topics": [a]}), json!({"Topics": [a, a]})), ["Topics"]);
        assert_eq!(paths(ids, json!({"Topics": [a]}), json!({"Topics": [{"Name": "a", "Size": 2}]})), ["Topics.Size"]);
        assert_eq!(paths(ids, json!({"Records": [a, b]}), json!({"Records": [b, a]})), ["Records.Name"; 2]);
    }

    #[test]
    fn times_may_differ_only_if_both_are_from_the_clock() {
        let ids = &mut Ids::default();
        assert!(paths(ids, json!({"Timestamp": 110}), json!({"Timestamp": 120})).is_empty());
        assert_eq!(paths(ids, json!({"Timestamp": 110}), json!({"Timestamp": -1})), ["Timestamp"]);
        assert_eq!(paths(ids, json!({"Offset": 110}), json!({"Offset": 120})), ["Offset"]);
    }
}
