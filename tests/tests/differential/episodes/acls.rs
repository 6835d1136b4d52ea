//! Creating, listing and deleting ACLs, and the two rules that random rights do not reach.

use serde_json::{Value, json};

use super::topic::{TIMEOUT_MS, Topic};
use crate::episode::{Episode, Step};
use crate::link::{items, succeeded};
use crate::rights::{ALL, ALLOW, CLUSTER, DENY, DESCRIBE, GROUP, LITERAL, PREFIXED, READ, TOPIC, WRITE, grant};

/// In every one of Kafka's lists.
const UNKNOWN: i8 = 0;
const ANY: i8 = 1;
/// The type of pattern in a filter that finds the ACLs which apply to a name.
const MATCH: i8 = 2;
const USERS: [&str; 2] = ["ann", "bob"];

pub(super) fn play(e: &Episode) -> Step {
    let played = (0..24).try_for_each(|_| match e.within(0..=7) {
        0..=2 => change(e, "CreateAcls", json!({"Creations": e.usually(e.several(4, || acl(e)), &[Vec::new()])})),
        3 => change(e, "DeleteAcls", json!({"Filters": e.usually(e.several(2, || filter(e)), &[Vec::new()])})),
        _ => e.ask("DescribeAcls", filter(e)).map(drop),
    });
    let all_of = |user| {
        json!({
            "ResourceTypeFilter": ANY, "ResourceNameFilter": null, "PatternTypeFilter": ANY,
            "PrincipalFilter": principal(e, user), "HostFilter": null, "Operation": ANY, "PermissionType": ANY,
        })
    };
    // Not compared, since the brokers may have parted ways.
    e.wait("DeleteAcls", 3, json!({"Filters": USERS.map(all_of)}), succeeded)?;
    played?;

    let topics = [Topic::create(e, "first", 1, &[])?, Topic::create(e, "second", 1, &[])?];
    let (group, seen) = (e.name("group"), e.pick(&topics));
    let on_topic = grant(e.user(), e.pick(&[DESCRIBE, READ, WRITE]), TOPIC, &seen.name);
    e.set_acls(vec![grant(e.user(), READ, GROUP, &group), on_topic])?;
    fetch_as_a_follower(e, &seen)?;
    subscribe_by_pattern(e, &group)?;
    topics.iter().try_for_each(|topic| topic.delete(e))
}

fn change(e: &Episode, api: &str, request: Value) -> Step {
    e.ask(api, request)?;
    e.await_controller()
}

fn principal(e: &Episode, user: &str) -> String {
    format!("User:{}", e.name(user))
}

fn name(e: &Episode) -> String {
    e.pick(&[e.name("x"), e.name("x"), e.name("xy"), "*".to_owned(), "kafka-cluster".to_owned()])
}

/// With at most one fault, since of several a broker may name any.
fn acl(e: &Episode) -> Value {
    let kind = e.usually(e.pick(&[TOPIC, TOPIC, GROUP]), &[CLUSTER, CLUSTER, 5, 6, 7]);
    let name = if kind == CLUSTER && e.flip() { "kafka-cluster".into() } else { name(e) };
    let mut acl = json!({
        "ResourceType": kind, "ResourceName": name,
        "ResourcePatternType": e.pick(&[LITERAL, PREFIXED]), "Principal": principal(e, e.pick(&USERS)),
        "Host": e.pick(&["*", "*", "192.0.2.1"]), "Operation": e.usually(e.pick(&[ALL, READ, WRITE]), &[9, 13, 15]),
        "PermissionType": e.pick(&[ALLOW, ALLOW, DENY]),
    });
    if e.one_in(12) {
        let (field, value) = e.pick(&[
            ("ResourceType", json!(e.pick(&[UNKNOWN, ANY, 99]))),
            ("ResourceName", json!("")),
            ("ResourcePatternType", json!(e.pick(&[UNKNOWN, ANY, MATCH]))),
            ("Principal", json!(e.pick(&[String::new(), e.name("ann"), format!("Group:{}", e.name("ann"))]))),
            ("Host", json!("host.example")),
            ("Operation", json!(e.pick(&[UNKNOWN, ANY, 99]))),
            ("PermissionType", json!(e.pick(&[UNKNOWN, ANY]))),
        ]);
        acl[field] = value;
    }
    acl
}

/// It names a user or a resource of the episode's, so that it finds nothing of another's.
fn filter(e: &Episode) -> Value {
    let or_any = |choices: &[i8]| if e.one_in(3) { e.pick(choices) } else { ANY };
    let mut filter = json!({
        "ResourceTypeFilter": or_any(&[TOPIC, GROUP, CLUSTER]), "ResourceNameFilter": e.flip().then(|| name(e)),
        "PatternTypeFilter": e.pick(&[ANY, MATCH, LITERAL, PREFIXED]), "PrincipalFilter": principal(e, e.pick(&USERS)),
        "HostFilter": e.one_in(4).then(|| e.pick(&["*", "192.0.2.1"])), "Operation": or_any(&[ALL, READ, DESCRIBE]),
        "PermissionType": or_any(&[ALLOW, DENY]),
    });
    if filter["PatternTypeFilter"] != MATCH && e.one_in(3) {
        (filter["PrincipalFilter"], filter["ResourceNameFilter"]) = (Value::Null, json!(e.name("x")));
    } else if e.one_in(12) {
        filter[e.pick(&["ResourceTypeFilter", "PatternTypeFilter", "Operation", "PermissionType"])] = json!(UNKNOWN);
    }
    filter
}

/// No right on a topic is enough for this.
fn fetch_as_a_follower(e: &Episode, topic: &Topic) -> Step {
    let topics = json!([{"Topic": topic.name, "TopicId": topic.id, "Partitions": [{"Partition": 0}]}]);
    let request = json!({"ReplicaId": 2, "ReplicaState": {"ReplicaId": 2}, "Topics": topics});
    e.ask_by(e.users_client(), "Fetch", e.version("Fetch"), request).map(drop)
}

/// The pattern matches two topics, of which the user may describe one. Kafka resolves it in the background.
fn subscribe_by_pattern(e: &Episode, id: &str) -> Step {
    let join = json!({
        "GroupId": id, "MemberId": "member", "MemberEpoch": 0, "RebalanceTimeoutMs": TIMEOUT_MS,
        "SubscribedTopicRegex": e.name(".*"), "TopicPartitions": [],
    });
    let assigned = |answer: &Value| !items(&answer["Assignment"]["TopicPartitions"]).is_empty();
    e.wait_by(e.users_client(), "ConsumerGroupHeartbeat", 1, join, assigned)?;
    e.ask_by(e.users_client(), "ConsumerGroupDescribe", 1, json!({"GroupIds": [id]}))?;
    e.ask("ConsumerGroupHeartbeat", json!({"GroupId": id, "MemberId": "member", "MemberEpoch": -1}))?;
    e.ask("DeleteGroups", json!({"GroupsNames": [id]})).map(drop)
}
