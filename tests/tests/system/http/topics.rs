//! Topics over HTTP are those of Kafka's clients, under the same rules.

use daybook_admin::{CallError, Client, Code, NewTopic, TopicChange};
use daybook_tests::{Cluster, Server};
use serde_json::json;

use super::{ask, tell};

#[test]
fn a_topic_is_created_changed_and_deleted() {
    let server = Server::standalone(&["--set=num.partitions=2"]);
    let wanted = json!({"name": "t", "config": {"retention.ms": "30d", "segment.bytes": "16MiB"}});
    let created = tell(&server, "POST /topics", wanted).of(201);
    let mut expected = json!({
        "name": "t", "id": created["id"].as_str().unwrap(), "internal": false, "partitions": 2, "replicationFactor": 1,
        "config": {"retention.ms": "2592000000", "segment.bytes": "16777216"},
    });
    assert_eq!(created, expected);
    assert_eq!(ask(&server, "GET /topics").of(200), json!({"topics": [expected]}));

    let config = json!({"retention.ms": null, "segment.ms": null, "retention.bytes": "10000000000"});
    let change = json!({"partitions": 3, "replicationFactor": 3, "config": config});
    expected["partitions"] = json!(3);
    expected["config"] = json!({"retention.bytes": "10000000000", "segment.bytes": "16777216"});
    for _ in 0..2 {
        assert_eq!(tell(&server, "PATCH /topics/t", change.clone()).of(200), expected);
    }
    assert_eq!(ask(&server, "GET /topics/t").of(200), expected);
    assert_eq!(server.client().produce("t", 2, &["one"]), 0);

    ask(&server, "DELETE /topics/t").of(204);
    for answer in
        [ask(&server, "GET /topics/t"), ask(&server, "DELETE /topics/t"), tell(&server, "PATCH /topics/t", change)]
    {
        answer.assert_refused(404, "UnknownTopic", "does not exist");
    }
}

#[test]
fn what_kafkas_clients_may_not_ask_is_refused_and_changes_nothing() {
    let server = Server::standalone(&["--topic=a.b:2", "--set=delete.topic.enable=false"]);
    let before = ask(&server, "GET /topics").of(200);
    for (topic, words) in [
        (json!({"name": "two words"}), "only ASCII letters"),
        (json!({"name": "a_b"}), "collides"),
        (json!({"name": "__consumer_offsets"}), "internal"),
        (json!({"name": "t", "partitions": 0}), "at least one partition"),
        (json!({"name": "t", "partitions": 10_001}), "too many"),
        (json!({"name": "t", "replicationFactor": 0}), "at least 1"),
        (json!({"name": "t", "config": {"retention.mss": "1"}}), "Did you mean retention.ms?"),
    ] {
        tell(&server, "POST /topics", topic).assert_refused(422, "InvalidValue", words);
    }
    for (change, words) in [
        (json!({"partitions": 10_001}), "too many"),
        (json!({"partitions": 3, "config": {"remote.storage.enable": "true"}}), "expected false"),
        (json!({"partitions": 3, "config": {"retention.mss": null}}), "Did you mean retention.ms?"),
    ] {
        tell(&server, "PATCH /topics/a.b", change).assert_refused(422, "InvalidValue", words);
    }
    let growth = json!({"partitions": 99});
    tell(&server, "PATCH /topics/__transaction_state", growth).assert_refused(422, "InvalidValue", "internal");
    tell(&server, "PATCH /topics/a.b", json!({"partitions": 1})).assert_refused(409, "CannotShrink", "has 2");
    tell(&server, "POST /topics", json!({"name": "a.b"})).assert_refused(409, "TopicExists", "exists");
    ask(&server, "DELETE /topics/a.b").assert_refused(403, "Forbidden", "delete.topic.enable");
    assert_eq!(ask(&server, "GET /topics").of(200), before);
}

#[test]
#[ignore = "needs etcd"]
fn any_broker_serves_the_cluster_and_none_denies_a_topic_while_etcd_is_away() {
    let mut cluster = Cluster::start(2, 2, &[]);
    let [one, other] = &cluster.brokers[..] else { unreachable!() };
    tell(one, "POST /topics", json!({"name": "t"})).assert_refused(409, "NotEnoughBookies", "the cluster has 2");
    let created = tell(one, "POST /topics", json!({"name": "t", "replicationFactor": 2})).of(201);
    assert_eq!(ask(other, "GET /topics").of(200), json!({"topics": [created]}));
    let change = json!({"partitions": 2, "replicationFactor": 3});
    tell(other, "PATCH /topics/t", change).assert_refused(409, "NotEnoughBookies", "the cluster has 2");

    cluster.etcd.kill(0);
    assert_eq!(ask(other, "GET /topics/t").of(200), created);
    assert_eq!(ask(other, "GET /status").of(200)["metadataAvailable"], false);
    for request in [
        "GET /topics",
        "GET /topics/unknown",
        "GET /users",
        "DELETE /topics/unknown",
        "DELETE /topics/t",
        "DELETE /users/u",
    ] {
        let answer = ask(other, request);
        answer.assert_refused(503, "Unavailable", "");
        let warns = answer.body["hint"].as_str().unwrap().contains("may have been made");
        assert_eq!(warns, !request.starts_with("GET"), "{request}: {answer:?}");
    }
}

#[tokio::test]
async fn the_client_reads_answers_and_refusals_and_escapes_names() {
    let mut standalone = Server::standalone(&[]);
    let server = Client::default().server(standalone.announced("http"));
    server.create_topic(&NewTopic { name: "t".into(), ..NewTopic::default() }).await.unwrap();
    let grown = server.change_topic("t", &TopicChange { partitions: Some(2), ..TopicChange::default() }).await.unwrap();
    for name in ["t?", "t#", "x/../t", "%74"] {
        assert_eq!(server.delete_topic(name).await.unwrap_err().code(), Some(Code::UnknownTopic), "{name}");
    }
    assert_eq!(server.topics().await.unwrap(), [grown]);
    assert_eq!(server.broker_status().await.unwrap().partitions.total, 2);
    assert_eq!((server.brokers().await.unwrap().len(), server.bookies().await.unwrap().len()), (1, 1));
    assert!(matches!(server.bookie_status().await, Err(CallError::Unfitting { .. })));
    server.delete_topic("t").await.unwrap();

    standalone.pause();
    assert!(matches!(server.topics().await, Err(CallError::NoAnswer { unsure: false, .. })));
}
