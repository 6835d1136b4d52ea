//! `daybook group`, through one broker, about groups whose coordinators and partitions are on all of them.

use std::collections::BTreeSet;

use daybook_tests::{
    CLIENT_ID, Client, Cluster, Connection, PATIENCE, Server, eventually, now_ms, topic_name, try_http,
};
use daybook_wire::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use daybook_wire::messages::{ConsumerGroupHeartbeatRequest, DeleteRecordsRequest};
use daybook_wire::{BatchBuilder, ResponseError};
use serde_json::{Value, json};

use super::secured::Site;
use super::{Run, await_answer, run};
use crate::groups::requests::{Group, Member, commit, outcome, text};

const HOUR_MS: i64 = 3_600_000;

/// Three partitions of ten records each. Six are two hours old, and the rest are new.
fn fill(client: &Client, topic: &str, copies: i16) {
    client.create_topic(topic, 3, copies, &[]);
    let times = (0..10).map(|offset| now_ms() - if offset < 6 { 2 * HOUR_MS } else { 0 });
    let batch = times.fold(BatchBuilder::new(), |batch, time| batch.record(time, None, Some(b"value"))).build();
    for partition in 0..3 {
        assert_eq!(client.produce_batch(topic, partition, &batch), Ok(0));
    }
}

/// Commits an offset for each of the first partitions, from outside. Gives the group and its coordinator.
fn found(client: &Client, name: &str, topic: &str, offsets: &[i64]) -> (Group, i32, Connection) {
    let offsets: Vec<_> = (0..).zip(offsets.iter().copied()).collect();
    eventually("a commit", || {
        let (broker, mut connection) = client.coordinator(name);
        let group = Group::new(connection.stream().peer_addr().unwrap(), name);
        let outcomes = commit(&mut connection, &group.commit(topic, &offsets), 8);
        outcomes.into_iter().collect::<Result<(), ResponseError>>().map(|()| (group, broker, connection))
    })
}

/// One field of each of a group's partitions.
fn column(group: &Value, field: &str) -> Value {
    group["partitions"].as_array().unwrap().iter().map(|partition| partition[field].clone()).collect()
}

/// A description in which every figure is known. A leader may be slow to read a record's time.
fn measured(site: &Site, name: &str) -> Value {
    eventually("a whole description", || {
        let group = site.json(&format!("group describe {name}"));
        let has_ends = column(&group, "end").as_array().unwrap().iter().all(Value::is_i64);
        if has_ends && group["lag"]["partial"] == false { Ok(group) } else { Err(group.to_string()) }
    })
}

fn commits(site: &Site, name: &str) -> Value {
    column(&site.json(&format!("group describe {name}")), "committed")
}

/// Those that `user` is shown, and that begin with `prefix`. Other coordinators may still be loading.
fn listed(site: &Site, user: &str, prefix: &str) -> Vec<Value> {
    let list = eventually("a whole list", || match site.run_as(user, "group list -o json") {
        run if run.code == 0 => Ok(run.json()),
        run => Err(run.stderr),
    });
    let groups = list["groups"].as_array().unwrap().iter();
    groups.filter(|group| group["name"].as_str().unwrap().starts_with(prefix)).cloned().collect()
}

/// The only member of a classic group, which is assigned the three partitions of `topic`.
fn join(group: Group, connection: Connection, topic: &str) -> Member {
    let mut member = Member { connection, group, id: text(""), instance: Some(text("one")), generation: -1 };
    let consumer = text("consumer");
    let joined = member.connection.call(&member.join().with_protocol_type(consumer.clone()), 9);
    member.accept(&joined);
    // A version, one topic, three partitions and no user data.
    let partitions = [3, 0, 1, 2, -1].map(i32::to_be_bytes).concat();
    let assignment = [&[0, 0, 0, 0, 0, 1, 0, topic.len() as u8], topic.as_bytes(), &partitions].concat();
    let mut sync = member.sync(&[(&member.id, "")]).with_protocol_type(Some(consumer));
    sync.assignments[0].assignment = assignment.into();
    assert_eq!(outcome(member.connection.call(&sync, 5).error_code), Ok(()));
    member
}

/// The same under the consumer protocol.
fn join_by_heartbeat(group: &Group, connection: &mut Connection, topic: &str) {
    let heartbeat = ConsumerGroupHeartbeatRequest::default()
        .with_group_id(group.id.clone())
        .with_member_id(text("modern"))
        .with_rebalance_timeout_ms(600_000)
        .with_subscribed_topic_names(Some(vec![topic_name(topic)]))
        .with_topic_partitions(Some(Vec::new()));
    assert_eq!(outcome(connection.call(&heartbeat, 1).error_code), Ok(()));
}

#[test]
#[ignore = "needs etcd"]
fn the_groups_of_every_coordinator_are_listed_with_their_lag() {
    let site = Site::shared();
    fill(&site.client(), "listed", 3);
    let names: Vec<_> = (0..6).map(|number| format!("listed-{number}")).collect();
    let coordinators: Vec<_> = names.iter().map(|name| found(&site.client(), name, "listed", &[2, 9]).1).collect();
    assert!(BTreeSet::from_iter(&coordinators).len() > 1);
    measured(&site, "listed-0");

    let groups = listed(&site, "admin", "listed-");
    assert_eq!(groups.len(), names.len());
    for ((group, name), coordinator) in groups.iter().zip(&names).zip(coordinators) {
        let facts = json!([group["name"], group["coordinator"], group["members"], group["lag"]["records"]]);
        assert_eq!((facts, &group["topics"]), (json!([name, coordinator, 0, 9]), &json!(["listed"])));
    }
    site.run("group list").assert(0, &["BEHIND", "listed-5", "Empty", "2h"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_description_has_members_of_either_protocol_and_says_why_the_group_is_behind() {
    let site = Site::shared();
    let client = site.client();
    fill(&client, "described", 3);
    let (group, coordinator, connection) = found(&client, "laggard", "described", &[2, 10]);
    let empty = measured(&site, "laggard");
    let columns = ["committed", "end", "lagRecords"].map(|field| column(&empty, field));
    assert_eq!(columns, [json!([2, 10, null]), json!([10, 10, 10]), json!([8, 0, null])]);
    assert_eq!((empty["lag"]["seconds"].as_i64().unwrap() / 3600, &empty["coordinator"]), (2, &json!(coordinator)));
    site.run("group describe laggard").assert(0, &["It is 8 records and 2h", "It has no members."]);
    site.run("group describe lagard").assert(1, &[r#"Did you mean "laggard"?"#]);

    let classic = join(group, connection, "described");
    let (group, _, mut connection) = found(&client, "modern", "described", &[2, 10]);
    join_by_heartbeat(&group, &mut connection, "described");
    for (name, protocol, id) in [("laggard", "Classic", classic.id.as_str()), ("modern", "Consumer", "modern")] {
        let group = measured(&site, name);
        let member = &group["members"][0];
        let facts = json!([group["state"], group["protocol"], member["clientId"], member["host"]]);
        assert_eq!(facts, json!(["Stable", protocol, CLIENT_ID, "127.0.0.1"]));
        assert_eq!(member["assignment"][2], json!({"topic": "described", "partition": 2}));
        assert_eq!((column(&group, "owner"), &member["lag"]["records"]), (json!([id, id, id]), &json!(8)));
        site.run(&format!("group describe {name}")).assert(0, &[CLIENT_ID, "Partition described:0 holds 100%"]);
        site.run(&format!("group seek {name} --to end --yes")).assert(1, &["has members"]);
        site.run(&format!("group delete {name} --yes")).assert(1, &["has 1 member"]);
        assert_eq!(commits(&site, name), json!([2, 10, null]));
    }

    let partitions = vec![DeleteRecordsPartition::default().with_offset(5)];
    let topic = DeleteRecordsTopic::default().with_name(topic_name("described")).with_partitions(partitions);
    let trim = DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(30_000);
    assert_eq!(client.leader("described", 0).1.call(&trim, 2).topics[0].partitions[0].low_watermark, 5);
    site.run("group describe laggard").assert(0, &["Its commit in described:0 is 2, before the start at 5"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_group_is_moved_or_deleted_only_after_the_effect_is_shown_and_accepted() {
    let site = Site::shared();
    fill(&site.client(), "moved-a", 3);
    fill(&site.client(), "moved-b", 3);
    found(&site.client(), "mover", "moved-a", &[2, 9]);
    site.run("group seek mover --to 1h").assert(2, &["skips 4", "reads 3 again", "starts here", "Add --yes"]);
    site.run("group seek mover --to 11 --yes").assert(1, &["ends at 10"]);
    site.run("group seek mover --to end --topic moved-a --partition 3 --yes").assert(1, &["partition"]);
    site.run("group seek mover --to end --topic moved-c --yes").assert(1, &["Did you mean"]);
    site.run("group seek mower --to end --topic moved-a --yes").assert(1, &[r#"Did you mean "mover"?"#]);
    assert_eq!(commits(&site, "mover"), json!([2, 9, null]));

    for (flags, expected) in [
        ("--to 1h", json!([6, 6, 6])),
        ("--to end --topic moved-b", json!([6, 6, 6, 10, 10, 10])),
        ("--to 3 --topic moved-b --partition 1", json!([6, 6, 6, 10, 3, 10])),
        ("--to 2999-01-01T00:00:00Z", json!([10, 10, 10, 10, 10, 10])),
        ("--to start", json!([0, 0, 0, 0, 0, 0])),
    ] {
        site.run(&format!("group seek mover {flags} --yes")).assert(0, &["EFFECT", "was moved"]);
        assert_eq!(commits(&site, "mover"), expected, "{flags}");
    }

    site.run("group delete mover").assert(2, &["will lose 6 commits in moved-a, moved-b", "Add --yes"]);
    site.run("group delete mover --yes").assert(0, &["is deleted"]);
    site.run("group describe mover").assert(1, &["there is no group"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_name_may_hold_any_character() {
    let site = Site::shared();
    site.client().create_topic("named", 1, 3, &[]);
    let names = ["", ".", "..", "...", "odd\none", "oddone", "odd/../seek?to=end#%2F é", "\u{1b}[2Jodd"];
    for (offset, name) in (1..).zip(names) {
        found(&site.client(), name, "named", &[offset]);
    }
    assert!(!site.run("group list").stdout.contains('\u{1b}'));
    for (offset, name) in (1..).zip(names) {
        let run = |line: &str| Run::of(site.command().args(line.split(' ')).args(["-o", "json", name])).json();
        assert_eq!(run("group seek --to start --yes")["moves"][0]["from"], offset, "{name:?}");
        let deleted = run("group delete --yes");
        assert_eq!((&deleted["name"], column(&deleted, "committed")), (&json!(name), json!([0])));
    }
    assert_eq!(listed(&site, "admin", "odd"), [] as [Value; 0]);
}

#[test]
#[ignore = "needs etcd"]
fn a_user_sees_and_moves_only_what_kafkas_requests_would_let_it() {
    let site = Site::shared();
    let client = site.client();
    for topic in ["guarded-own", "guarded-seen", "guarded-secret"] {
        fill(&client, topic, 3);
        found(&client, "guarded-a", topic, &[1]);
    }
    found(&client, "guarded-b", "guarded-own", &[1]);
    let (group, _, mut connection) = found(&client, "guarded-modern", "guarded-own", &[1]);
    join_by_heartbeat(&group, &mut connection, "guarded-secret");
    let (group, _, connection) = found(&client, "guarded-old", "guarded-own", &[1]);
    join(group, connection, "guarded-secret");
    let on_groups = ["Read Group guarded-a", "Describe Group guarded-modern", "Describe Group guarded-old"];
    let others = ["Describe Group guarded-c", "Read Topic guarded-own", "Describe Topic guarded-seen"];
    let rules: Vec<_> = on_groups.iter().chain(&others).map(|rule| format!("allow gail {rule}")).collect();
    site.add_user("gail", &rules.iter().map(String::as_str).collect::<Vec<_>>());
    site.add_user("lister", &["allow lister Describe Cluster kafka-cluster"]);
    let members = |user| Value::from_iter(listed(&site, user, "guarded-").iter().map(|it| it["members"].clone()));
    assert_eq!((members("gail"), members("lister")), (json!([0, null, 1]), json!([null, null, null, null])));

    for (line, code, phrase) in [
        ("list -o json", 0, "guarded-seen"),
        ("describe guarded-a -o json", 0, "guarded-seen"),
        ("describe guarded-old -o json", 0, CLIENT_ID),
        ("describe guarded-modern", 1, "lacks Describe on a topic"),
        ("describe guarded-c", 1, r#"Did you mean "guarded-a"?"#),
        ("seek guarded-a --to end --yes", 1, r#"lacks Read on Topic "guarded-seen""#),
        ("seek guarded-a --to 5 --topic guarded-own --partition 0 --yes", 0, "was moved"),
        ("delete guarded-a --yes", 1, "lacks Delete on Group"),
    ] {
        let run = site.run_as("gail", &format!("group {line}"));
        run.assert(code, &[phrase]);
        assert!(["guarded-secret", "guarded-b"].iter().all(|name| !format!("{run:?}").contains(name)), "{run:?}");
    }
    assert_eq!(commits(&site, "guarded-a"), json!([5, null, null, 1, null, null, 1, null, null]));
}

#[test]
#[ignore = "needs etcd"]
fn a_broker_that_does_not_answer_is_named_and_its_lag_is_unknown() {
    let flags = ["--set=broker.session.timeout.ms=600000", "--set=offsets.topic.num.partitions=2"];
    let mut cluster = Cluster::start(1, 2, &[&flags[..], &["--set=offsets.topic.replication.factor=1"]].concat());
    let client = cluster.client();
    fill(&client, "t", 1);
    let groups = ["a", "b"].map(|name| (found(&client, name, "t", &[10, 10, 10]).1, name));
    let asked = cluster.brokers[0].broker_id();
    let [(_, near), (silent, far)] = if groups[0].0 == asked { groups } else { [groups[1], groups[0]] };
    assert_ne!(silent, asked);
    cluster.brokers[1].pause();

    let run = |line: &str| run(&cluster.brokers[0], line);
    std::thread::scope(|scope| {
        scope
            .spawn(|| run(&format!("group describe {far}")).assert(1, &[&format!("broker {silent}, gives no answer")]));
        scope.spawn(|| run(&format!("group describe {near}")).assert(0, &["?", "so the lag there is unknown"]));
        let list = run("group list -o json");
        list.assert(1, &[&format!("Broker {silent} has not told of all its groups")]);
        let list: Value = serde_json::from_str(&list.stdout).unwrap();
        assert_eq!((&list["groups"][0]["name"], &list["unanswered"][0]["broker"]), (&json!(near), &json!(silent)));
        assert_eq!(list["groups"][0]["lag"], json!({"records": null, "seconds": null, "partial": true}));
    });
}

/// There are more groups than a broker describes at once, and more askers than it lists for at once.
#[test]
fn each_of_several_askers_gets_the_whole_of_a_long_list() {
    let server = Server::standalone(&["--topic=t", "--set=offsets.topic.num.partitions=1"]);
    server.client().produce("t", 0, &["a", "b", "c"]);
    let names: Vec<_> = (0..600).map(|number| format!("g{number:03}")).collect();
    let (_, _, mut connection) = found(&server.client(), &names[0], "t", &[1]);
    for name in &names[1..] {
        assert_eq!(commit(&mut connection, &Group::new(server.address(), name).commit("t", &[(0, 1)]), 8), [Ok(())]);
    }
    let is_whole = |list: &Value| {
        let groups = list["groups"].as_array().unwrap().iter();
        let described = groups.filter(|group| group["members"] == 0 && group["lag"]["records"] == 2);
        list["unanswered"] == json!([]) && described.map(|group| group["name"].as_str().unwrap()).eq(&names)
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| await_answer(&server, "groups", is_whole));
        }
    });
}

/// The verbs send only what the routes take, and look for members themselves.
#[test]
fn the_routes_refuse_a_muddled_seek_and_any_change_to_a_group_with_members() {
    let server = Server::standalone(&[]);
    fill(&server.client(), "t", 1);
    let (group, _, connection) = found(&server.client(), "g", "t", &[2]);
    let ask = |method, path: &str, body| {
        try_http(server.announced("http"), method, &format!("/api/v1/groups/{path}"), body, PATIENCE).unwrap()
    };
    for (body, status) in [
        ("{}", 400),
        (r#"{"to": "end", "partition": 0}"#, 400),
        (r#"{"to": "end", "offsets": {"t": {"0": 1}}}"#, 400),
        (r#"{"offsets": {"t": {"0": 1, "3": 1}}}"#, 404),
        (r#"{"offsets": {"t": {"0": 1, "1": -1}}}"#, 422),
        (r#"{"to": "7", "topic": "t", "partition": 1}"#, 200),
    ] {
        let (answered, answer) = ask("POST", "g/seek", body);
        assert_eq!(answered, status, "{body}: {answer}");
    }
    let member = join(group, connection, "t");
    for (status, answer) in [ask("DELETE", "g", ""), ask("POST", "g/seek", r#"{"to": "end"}"#)] {
        assert!(status == 409 && answer.contains("GroupHasMembers"), "{answer}");
    }
    assert_eq!(member.group.offsets(), [(0, 2), (1, 7)]);
}
