//! Mistakes that no schema can catch. They show in the status, harm nothing else, and go with a revert.

use serde_json::json;

use crate::harness::command::{Run, condition, text};
use crate::harness::install::{BOOKIE, BROKER, BROKERS, Install, listeners};
use crate::harness::namespace::resource;
use crate::harness::pods::{SERVERS, Watch, await_up};
use crate::harness::wait::eventually;

pub(crate) fn a_missing_reference_is_named(install: &Install) {
    let home = install.home;
    home.apply(&[
        resource("Broker", "orphan", json!({"bookieRef": {"name": "absent"}})),
        resource("Topic", "orphan", json!({"brokerRef": {"name": "absent"}})),
    ]);
    for object in ["dbroker/orphan", "dtopic/orphan"] {
        let message = home.await_reason(object, "RefNotReady");
        assert!(message.contains("absent"), "{message}");
        assert_eq!(condition(&home.get(object), "Ready")["status"], "False");
    }
    home.delete("dbroker/orphan dtopic/orphan");
}

pub(crate) fn a_second_broker_on_one_bookie_gets_no_pods(install: &Install) {
    let home = install.home;
    // Its name sorts first, so only its age can make it lose.
    home.apply(&[resource("Broker", "another", json!({"replicas": 1, "bookieRef": {"name": "main"}}))]);
    let message = home.await_stalled("dbroker/another", "Conflict");
    assert!(message.contains("main"), "{message}");
    assert!(home.list("statefulsets --selector=daybook.dev/name=another").is_empty());
    home.await_settled(BROKER);
    home.delete("dbroker/another");
}

pub(crate) fn a_topic_that_cannot_be_made_says_why_until_it_is_mended(install: &Install) {
    let home = install.home;
    home.apply(&[
        install.topic("misspelt", json!({"config": {"retention.mss": "1d"}})),
        install.topic("three-copies", json!({"replicationFactor": 3})),
    ]);
    let message = home.await_stalled("dtopic/misspelt", "InvalidSpec");
    assert!(message.contains("retention.mss"), "{message}");
    let message = home.await_reason("dtopic/three-copies", "NotEnoughBookies");
    assert!(message.contains("Lower its replicationFactor"), "{message}");
    eventually("an event", || {
        let events = home.kubectl("events --for=topics.daybook.dev/misspelt --types=Warning").run();
        if events.contains("retention.mss") { Ok(()) } else { Err(events) }
    });

    install.create_topic("misspelt", json!({"config": {"retention.ms": "1d"}}));
    install.create_topic("three-copies", json!({"replicationFactor": 1}));
}

pub(crate) fn an_unknown_setting_restarts_no_pod(install: &Install) {
    let home = install.home;
    let watch = Watch::start(home);
    let mistakes = [(BROKER, "log.retention.mss"), (BOOKIE, "diskUsageTreshold")];
    for (object, key) in mistakes {
        home.patch(object, json!({"spec": {"config": {key: 1}}}));
        let message = home.await_stalled(object, "InvalidSpec");
        assert!(message.contains(key), "{message}");
    }
    install.assert_serves(&install.inside(), "despite-a-setting");

    for (object, key) in mistakes {
        home.patch(object, json!({"spec": {"config": {key: null}}}));
    }
    install.await_settled();
    assert_eq!(watch.catch_up().deleted, [""; 0]);
}

pub(crate) fn a_service_that_is_refused_blocks_no_other_step(install: &Install) {
    let home = install.home;
    let mut clashing = listeners();
    clashing[1]["expose"]["bootstrap"] = json!({"nodePort": install.node_port("main-outside-0")});
    home.patch(BROKER, json!({"spec": {"replicas": BROKERS + 1, "listeners": clashing}}));
    await_up(home, SERVERS, install.servers());
    home.await_status(BROKER, "to name the Service", |found| {
        let stalled = condition(found, "Stalled");
        stalled["status"] == "True" && text(&stalled["message"]).contains("main-outside-bootstrap")
    });

    home.patch(BROKER, json!({"spec": {"replicas": BROKERS, "listeners": listeners()}}));
    install.await_settled();
    home.await_none(&format!("service/main-outside-{BROKERS}"));
}
