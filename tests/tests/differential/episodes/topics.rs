//! Creating, growing, describing and deleting topics.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::configs;
use super::topic::{TIMEOUT_MS, Topic, UNKNOWN_TOPIC_ID};
use crate::episode::{Episode, Step};
use crate::link::{items, succeeded};
use crate::protocol::NO_UUID;

struct Topics<'a> {
    e: &'a Episode<'a>,
    /// The latest id of each name, which outlives its topic.
    ids: BTreeMap<String, Value>,
    existing: Vec<String>,
    auto_created: u32,
}

pub(super) fn play(e: &Episode) -> Step {
    let first = Topic::create(e, "a", 2, &[])?;
    let ids = [(first.name.clone(), first.id)].into();
    let mut topics = Topics { e, ids, existing: vec![first.name], auto_created: 0 };
    for _ in 0..45 {
        match e.within(0..=15) {
            0..=2 => topics.create(),
            3 | 4 => topics.grow(),
            5 => topics.delete(),
            6..=8 => topics.metadata(),
            9 => topics.auto_create(),
            10 | 11 => topics.describe_partitions(),
            12 => topics.elect(),
            13 => topics.reassign(),
            14 => topics.list_reassignments(),
            _ => topics.describe_directories(),
        }?;
    }
    let by_name: Vec<_> = topics.existing.iter().map(|name| json!({"Name": name})).collect();
    e.ask("DeleteTopics", json!({"TopicNames": topics.existing, "Topics": by_name, "TimeoutMs": TIMEOUT_MS})).map(drop)
}

impl Topics<'_> {
    /// The last two collide.
    fn any_name(&self) -> String {
        let e = self.e;
        let invalid = [String::new(), "..".to_owned(), e.name("a b"), e.name(&"x".repeat(249))];
        e.usually(e.name(e.pick(&["a", "b", "c.d", "c_d"])), &invalid)
    }

    fn name(&self) -> String {
        if self.existing.is_empty() || self.e.one_in(6) { self.any_name() } else { self.e.pick(&self.existing) }
    }

    fn id(&self) -> Value {
        self.ids.get(&self.name()).cloned().unwrap_or_else(|| json!(UNKNOWN_TOPIC_ID))
    }

    fn partitions(&self) -> Vec<i64> {
        self.e.distinct(2, || self.e.usually(0, &[1, 2, 9, -1]))
    }

    fn replicas(&self) -> Value {
        self.e.usually(json!([1]), &[json!([]), json!([1, 1]), json!([2]), json!([-1])])
    }

    /// Learns what a change has left.
    fn look(&mut self) -> Step {
        self.e.await_controller()?;
        let all = self.e.ask_at("Metadata", 12, json!({"Topics": null}))?;
        self.existing.clear();
        for topic in items(&all["Topics"]).iter().filter(|topic| topic["IsInternal"] == false) {
            let name = topic["Name"].as_str().unwrap().to_owned();
            self.ids.insert(name.clone(), topic["TopicId"].clone());
            self.existing.push(name);
        }
        self.existing.sort();
        Ok(())
    }

    fn create(&mut self) -> Step {
        let e = self.e;
        let mut names = e.several(2, || self.any_name());
        // Kafka does not see a collision inside one request.
        if names.contains(&e.name("c.d")) {
            names.retain(|name| *name != e.name("c_d"));
        }
        let topic = |name: &String| {
            let configs = if e.one_in(3) { configs::settings(e) } else { Vec::new() };
            if e.one_in(4) {
                let assignment =
                    |index| json!({"PartitionIndex": e.usually(index, &[0, 5]), "BrokerIds": self.replicas()});
                let assignments: Vec<_> = (0..e.within(1..=2)).map(assignment).collect();
                let unset = || e.usually(-1, &[1]);
                return json!({
                    "Name": name, "NumPartitions": unset(), "ReplicationFactor": unset(), "Assignments": assignments,
                    "Configs": configs,
                });
            }
            json!({
                "Name": name, "NumPartitions": e.usually(e.pick(&[-1, 1, 2]), &[0, -2]),
                "ReplicationFactor": e.usually(e.pick(&[-1, 1]), &[0, -2, 0, -2, 3]), "Configs": configs,
            })
        };
        let topics: Vec<_> = names.iter().map(topic).collect();
        e.ask("CreateTopics", json!({"Topics": topics, "timeoutMs": TIMEOUT_MS, "validateOnly": e.one_in(4)}))?;
        self.look()
    }

    fn grow(&mut self) -> Step {
        let e = self.e;
        let topic = || {
            let assignments = e.one_in(4).then(|| e.several(2, || json!({"BrokerIds": self.replicas()})));
            json!({"Name": self.name(), "Count": e.usually(e.within(2..=4), &[0, -1]), "Assignments": assignments})
        };
        let topics = e.several(e.pick(&[1, 1, 2]), topic);
        e.ask("CreatePartitions", json!({"Topics": topics, "TimeoutMs": TIMEOUT_MS, "ValidateOnly": e.one_in(3)}))?;
        self.look()
    }

    fn delete(&mut self) -> Step {
        let e = self.e;
        let topic = || {
            let usual = e.pick(&[json!({"Name": self.name()}), json!({"TopicId": self.id()})]);
            e.usually(usual, &[json!({}), json!({"Name": self.name(), "TopicId": self.id()})])
        };
        let (names, topics) = (e.several(2, || self.name()), e.several(2, topic));
        e.ask("DeleteTopics", json!({"TopicNames": names, "Topics": topics, "TimeoutMs": TIMEOUT_MS}))?;
        self.look()
    }

    fn metadata(&self) -> Step {
        let e = self.e;
        let version = e.version("Metadata");
        let by_id = version >= 10 && e.one_in(3);
        let topic = || match version {
            // These versions create what they do not find.
            ..4 => json!({"Name": e.pick(&[&self.existing[..], &[e.name("a b")]].concat())}),
            _ if by_id => json!({"Name": null, "TopicId": self.id()}),
            _ => json!({"Name": self.name(), "TopicId": NO_UUID}),
        };
        let request = json!({
            "Topics": e.usually(json!(e.several(3, topic)), &[json!(null), json!([])]), "AllowAutoTopicCreation": false,
            "IncludeClusterAuthorizedOperations": e.flip(), "IncludeTopicAuthorizedOperations": e.flip(),
        });
        e.ask_at("Metadata", version, request).map(drop)
    }

    fn auto_create(&mut self) -> Step {
        self.auto_created += 1;
        let topics = json!([{"Name": self.e.name(&format!("auto-{}", self.auto_created))}]);
        self.e.ask("Metadata", json!({"Topics": topics, "AllowAutoTopicCreation": true}))?;
        self.e.wait("Metadata", 12, json!({"Topics": topics, "AllowAutoTopicCreation": false}), succeeded)?;
        self.look()
    }

    fn describe_partitions(&self) -> Step {
        let e = self.e;
        let names = e.several(3, || self.name());
        let start = e.usually(e.pick(&names), &[self.name()]);
        let cursor =
            e.one_in(3).then(|| json!({"TopicName": start, "PartitionIndex": e.usually(e.within(0..=2), &[-1])}));
        let topics: Vec<_> = names.iter().map(|name| json!({"Name": name})).collect();
        let limit = e.pick(&[2000, 2000, 1, 2, 3, 0]);
        e.ask("DescribeTopicPartitions", json!({"Topics": topics, "ResponsePartitionLimit": limit, "Cursor": cursor}))
            .map(drop)
    }

    /// All partitions, or some of a few topics.
    fn selection(&self, name_field: &str, partitions_field: &str) -> Option<Vec<Value>> {
        let topic = |name| json!({name_field: name, partitions_field: self.partitions()});
        (!self.e.one_in(3)).then(|| self.e.distinct(2, || self.name()).into_iter().map(topic).collect())
    }

    fn elect(&self) -> Step {
        let (kind, partitions) = (self.e.usually(self.e.within(0..=1), &[2]), self.selection("Topic", "Partitions"));
        let request = json!({"ElectionType": kind, "TopicPartitions": partitions, "TimeoutMs": TIMEOUT_MS});
        self.e.ask("ElectLeaders", request).map(drop)
    }

    fn reassign(&self) -> Step {
        let e = self.e;
        let partition = |index| json!({"PartitionIndex": index, "Replicas": (!e.one_in(5)).then(|| self.replicas())});
        let topic =
            |name| json!({"Name": name, "Partitions": self.partitions().into_iter().map(partition).collect::<Value>()});
        let topics: Value = e.distinct(2, || self.name()).into_iter().map(topic).collect();
        let request = json!({"Topics": topics, "AllowReplicationFactorChange": e.flip(), "TimeoutMs": TIMEOUT_MS});
        e.ask("AlterPartitionReassignments", request).map(drop)
    }

    fn list_reassignments(&self) -> Step {
        let request = json!({"Topics": self.selection("Name", "PartitionIndexes"), "TimeoutMs": TIMEOUT_MS});
        self.e.ask("ListPartitionReassignments", request).map(drop)
    }

    /// Never for all topics, since the size of the internal ones depends on other episodes.
    fn describe_directories(&self) -> Step {
        let topics = self.selection("Topic", "Partitions").unwrap_or_default();
        self.e.ask("DescribeLogDirs", json!({"Topics": topics})).map(drop)
    }
}
