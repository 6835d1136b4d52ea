//! Every page of a cluster while it is busy, and then while it breaks.

use daybook_tests::{Cluster, Server, batch_of, eventually, wait_until};
use serde_json::json;

use super::Console;
use crate::groups::requests::{Group, commit};
use crate::http::ask;

const AMOUNTS: [&str; 4] = ["producedRecords", "producedBytes", "fetchedRecords", "fetchedBytes"];

#[test]
#[ignore = "needs etcd and Chromium"]
fn one_broker_shows_the_whole_cluster_busy_and_broken() {
    // A broker that is paused must stay registered, and one that is new must be given partitions.
    let flags =
        ["--set=offsets.topic.num.partitions=1", "--set=broker.session.timeout.ms=60000", "--set=broker.warmup.ms=0"];
    let mut cluster = Cluster::start(3, 2, &flags);
    let (client, batch) = (cluster.client(), batch_of(&[r#"{"item": "teapot", "quantity": 2}"#; 10]));
    client.create_topic("orders", 4, 3, &[("retention.ms", "604800000")]);
    client.create_topic("payments", 1, 3, &[]);
    for (topic, partition) in [("orders", 0), ("orders", 1), ("orders", 2), ("orders", 3), ("payments", 0)] {
        client.produce_batch(topic, partition, &batch).unwrap();
    }
    client.fetch("orders", 0, 0).unwrap();
    let group = Group::new(cluster.brokers[0].address(), "billing");
    assert_eq!(commit(&mut group.connect(), &group.commit("orders", &[(0, 4), (1, 10)]), 8), [Ok(()); 2]);
    let console = Console::of(&cluster.brokers[0]);
    let browser = &console.browser;

    let (server, size) = (&cluster.brokers[0], batch.size() as u64);
    assert!(cluster.brokers.iter().all(|broker| broker.metric("daybook_topic_produced_records_total") > 0.0));
    await_throughput(server, "GET /throughput", [50, 5 * size, 10, size]);
    await_throughput(server, "GET /topics/orders/throughput", [40, 4 * size, 10, size]);
    await_throughput(server, "GET /topics/payments/throughput", [10, size, 0, 0]);

    for (path, words, picture) in [
        ("/brokers", &["controller", "this one"][..], "busy-brokers"),
        ("/bookies", &["diskUsageThreshold"], "busy-bookies"),
        ("/topics", &["orders", "payments"], "busy-topics"),
        ("/topics/orders", &["broker 0", "broker 1", "3 of 3"], "busy-topic"),
        ("/topics/orders/records", &["teapot"], "busy-records"),
        ("/", &["3 writable", "billing"], "busy-health"),
    ] {
        console.await_page(path, words);
        browser.photograph(picture);
    }
    let heights = "return Array.from(document.querySelectorAll('.plot .line'), it => it.getBBox().y < 1000)";
    wait_until("each line to leave the floor", || {
        console.visit("/", &[]);
        browser.run(heights, &[]) == json!([true, true, true, true])
    });

    console.await_page("/groups", &["billing"]);
    browser.photograph("busy-groups");
    browser.follow("main a[href='/groups/billing']");
    assert_eq!(browser.url(), console.url("/groups/billing"));
    console.await_page("/groups/billing", &["Lag in records\n6\n"]);
    browser.photograph("busy-group");
    browser.follow("a[href*='from=4']");
    assert_eq!(browser.texts(".records td:nth-child(2)"), ["4", "5", "6", "7", "8", "9"]);

    cluster.bookies[2].kill();
    for (path, words, picture) in [
        ("/", "does not answer", "broken-health"),
        ("/bookies", "away", "broken-bookies"),
        ("/topics/orders", "away", "broken-topic"),
    ] {
        console.await_page(path, &[words]);
        browser.photograph(picture);
    }

    cluster.brokers[1].pause();
    let silent = ask(&cluster.brokers[0], "GET /throughput").of(200)["silentBrokers"].take();
    assert_eq!(silent, json!([cluster.brokers[1].broker_id()]));
    cluster.brokers[1].resume();

    drop(cluster.etcd);
    console.await_page("/brokers", &["cannot reach etcd"]);
    browser.photograph("broken-brokers");
    browser.open(&console.url("/topics"));
    console.refuses(503, &["Not available now"]);
    browser.photograph("broken-topics");
}

/// Until the samples add up to these [`AMOUNTS`].
#[track_caller]
fn await_throughput(server: &Server, request: &str, wanted: [u64; 4]) {
    eventually(request, || {
        let answer = ask(server, request).of(200);
        let samples = answer["samples"].as_array().unwrap();
        let sums = AMOUNTS.map(|amount| samples.iter().map(|sample| sample[amount].as_u64().unwrap()).sum::<u64>());
        if sums == wanted { Ok(()) } else { Err(sums) }
    });
}
