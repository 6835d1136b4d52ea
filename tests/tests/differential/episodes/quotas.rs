//! Setting, listing and deleting quotas. Each names a user or a client of the episode's, so none holds anyone back.

use serde_json::{Value, json};

use crate::episode::{Episode, Step};

const TYPES: [&str; 2] = ["user", "client-id"];
const KEYS: [&str; 3] = ["producer_byte_rate", "consumer_byte_rate", "request_percentage"];
const NAMES: [&str; 2] = ["a", "b"];

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const SPECIFIED: i8 = 2;

pub(super) fn play(e: &Episode) -> Step {
    let mut entities = Vec::new();
    for _ in 0..24 {
        if e.flip() { alter(e, &mut entities) } else { describe(e) }?;
    }
    let removals = KEYS.map(|key| json!({"Key": key, "Remove": true}));
    let entries: Vec<_> = entities.iter().map(|entity| json!({"Entity": entity, "Ops": removals})).collect();
    e.ask("AlterClientQuotas", json!({"Entries": entries})).map(drop)
}

/// The type that has one of the episode's names, and the other.
fn types(e: &Episode) -> [&'static str; 2] {
    if e.flip() { TYPES } else { [TYPES[1], TYPES[0]] }
}

fn entity(e: &Episode) -> Vec<Value> {
    let part = |kind, name: Option<String>| json!({"EntityType": kind, "EntityName": name});
    let [own, other] = types(e);
    let mut parts = vec![part(own, Some(e.name(e.pick(&NAMES))))];
    parts.extend(e.flip().then(|| part(other, e.flip().then(|| e.name(e.pick(&NAMES))))));
    parts.sort_by_key(Value::to_string);
    parts
}

/// Notes the entities that may have been given a quota.
fn alter(e: &Episode, entities: &mut Vec<Vec<Value>>) -> Step {
    let operation = |key| {
        let value = e.usually(e.pick(&[1.0, 50.0, 1e6]), &[0.0, -1.0, 1.5, 1e19]);
        json!({"Key": e.usually(key, &["no.such.key"]), "Value": value, "Remove": e.one_in(4)})
    };
    let entry = || {
        let mut entity = entity(e);
        if !entities.contains(&entity) {
            entities.push(entity.clone());
        }
        match e.within(0..=29) {
            0 => entity.clear(),
            1 => entity.push(json!({"EntityType": e.pick(&["other", "ip"]), "EntityName": null})),
            2 => entity = vec![json!({"EntityType": e.pick(&TYPES), "EntityName": ""})],
            _ => {}
        }
        let keys = e.usually(e.distinct(3, || e.pick(&KEYS)), &[vec![KEYS[0]; 2], Vec::new()]);
        json!({"Entity": entity, "Ops": keys.into_iter().map(operation).collect::<Value>()})
    };
    let mut entries = e.several(2, entry);
    // Of an entity that comes twice, Kafka makes the first change and reports only the second's refusal.
    entries.dedup_by_key(|entry| entry["Entity"].clone());
    e.ask("AlterClientQuotas", json!({"Entries": entries, "ValidateOnly": e.one_in(5)}))?;
    e.await_controller()
}

fn describe(e: &Episode) -> Step {
    let component = |kind, how, name: Option<String>| json!({"EntityType": kind, "MatchType": how, "Match": name});
    let [own, other] = types(e);
    let mut components = vec![component(own, EXACT, Some(e.name(e.pick(&NAMES))))];
    if e.flip() {
        let how = e.usually(e.pick(&[EXACT, DEFAULT, SPECIFIED]), &[3]);
        let name = ((how == EXACT) != e.one_in(12)).then(|| e.name(e.pick(&NAMES)));
        components.push(component(e.usually(other, &[own, "other", "ip", ""]), how, name));
    }
    e.ask("DescribeClientQuotas", json!({"Components": components, "Strict": e.flip()})).map(drop)
}
