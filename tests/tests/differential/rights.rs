//! Random ACLs for an episode's user. None bears on another episode's user, so that each episode replays alone.

use serde_json::{Value, json};

use crate::episode::Episode;

pub(crate) const TOPIC: i8 = 2;
pub(crate) const GROUP: i8 = 3;
pub(crate) const CLUSTER: i8 = 4;
pub(crate) const TRANSACTIONAL_ID: i8 = 5;

pub(crate) const LITERAL: i8 = 3;
pub(crate) const PREFIXED: i8 = 4;

pub(crate) const DENY: i8 = 2;
pub(crate) const ALLOW: i8 = 3;

pub(crate) const ALL: i8 = 2;
pub(crate) const READ: i8 = 3;
pub(crate) const WRITE: i8 = 4;
const CREATE: i8 = 5;
const DELETE: i8 = 6;
const ALTER: i8 = 7;
pub(crate) const DESCRIBE: i8 = 8;
const CLUSTER_ACTION: i8 = 9;
const DESCRIBE_CONFIGS: i8 = 10;
const ALTER_CONFIGS: i8 = 11;
const IDEMPOTENT_WRITE: i8 = 12;

/// A type of resource, the names that episodes give those, and the operations that mean something for one.
type Kind = (i8, &'static [&'static str], &'static [i8]);

const TOPICS: Kind = (
    TOPIC,
    &["topic", "first", "second", "missing", "a", "b", "auto-1"],
    &[ALL, READ, WRITE, CREATE, DELETE, ALTER, DESCRIBE, DESCRIBE_CONFIGS, ALTER_CONFIGS],
);
const GROUPS: Kind = (
    GROUP,
    &["group", "changing", "missing", "a"],
    &[ALL, READ, READ, DELETE, DESCRIBE, DESCRIBE_CONFIGS, ALTER_CONFIGS],
);
const TRANSACTIONAL_IDS: Kind = (TRANSACTIONAL_ID, &["one", "two", "member", "missing", "a"], &[ALL, WRITE, DESCRIBE]);
const THE_CLUSTER: Kind = (
    CLUSTER,
    &[],
    &[ALL, CREATE, DELETE, ALTER, DESCRIBE, CLUSTER_ACTION, DESCRIBE_CONFIGS, ALTER_CONFIGS, IDEMPOTENT_WRITE],
);

/// For any host.
pub(crate) fn grant(user: &str, operation: i8, kind: i8, name: &str) -> Value {
    json!({
        "ResourceType": kind, "ResourceName": name, "ResourcePatternType": LITERAL,
        "Principal": format!("User:{user}"), "Host": "*", "Operation": operation, "PermissionType": ALLOW,
    })
}

/// Under these, about half of all requests are denied.
pub(crate) fn random(e: &Episode) -> Vec<Value> {
    e.several(30, || random_acl(e))
}

fn random_acl(e: &Episode) -> Value {
    let (kind, names, operations) = e.pick(&[TOPICS, TOPICS, TOPICS, GROUPS, GROUPS, TRANSACTIONAL_IDS, THE_CLUSTER]);
    let operation = e.usually(e.pick(operations), &[e.within(ALL.into()..=IDEMPOTENT_WRITE.into()) as i8]);
    let (pattern, name) = match e.within(0..=7) {
        _ if kind == CLUSTER => (LITERAL, "kafka-cluster".to_owned()),
        0 | 1 => (LITERAL, "*".to_owned()),
        2 | 3 => (PREFIXED, e.name("")),
        4 => (PREFIXED, e.name(&e.pick(names)[..1])),
        5 => (e.pick(&[LITERAL, PREFIXED]), e.pick(&[e.name(e.pick(names)), e.name("*"), e.name("")])),
        _ => (LITERAL, e.name(e.pick(names))),
    };
    // The right to write to any one topic lets a user have a producer id.
    let concerns_others = !name.starts_with(&e.name("")) || kind == TOPIC && [ALL, WRITE].contains(&operation);
    let user = match e.within(0..=9) {
        0 | 1 if !concerns_others => "*".to_owned(),
        2 => e.name("stranger"),
        _ => e.user().to_owned(),
    };
    let mut acl = grant(&user, operation, kind, &name);
    acl["ResourcePatternType"] = json!(pattern);
    acl["PermissionType"] = json!(if e.one_in(7) { DENY } else { ALLOW });
    acl["Host"] = json!(e.pick(&["*", "*", "*", "*", "127.0.0.1", "192.0.2.1"]));
    acl
}

/// The filter of DeleteAcls that matches just this ACL.
pub(crate) fn filter_for(acl: &Value) -> Value {
    json!({
        "ResourceTypeFilter": acl["ResourceType"], "ResourceNameFilter": acl["ResourceName"],
        "PatternTypeFilter": acl["ResourcePatternType"], "PrincipalFilter": acl["Principal"], "HostFilter": acl["Host"],
        "Operation": acl["Operation"], "PermissionType": acl["PermissionType"],
    })
}
