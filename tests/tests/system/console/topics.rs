//! A newcomer's first visit: empty pages, a first topic and its settings.

use daybook_tests::Server;
use serde_json::json;

use super::{Console, HOSTILE};
use crate::groups::requests::{Group, commit};
use crate::http::ask;

#[test]
#[ignore = "needs Chromium"]
fn a_topic_is_created_and_changed_in_an_empty_server() {
    let server = Server::standalone(&["--set=offsets.topic.num.partitions=1"]);
    let console = Console::of(&server);
    let browser = &console.browser;
    for (path, words, picture) in [
        ("/", "No topics yet", "empty-health"),
        ("/brokers", "controller", "empty-brokers"),
        ("/bookies", "In this process", "empty-bookies"),
        ("/groups", "No groups to show", "empty-groups"),
        ("/topics", "No topics to show", "empty-topics"),
    ] {
        console.visit(path, &[words]);
        browser.photograph(picture);
    }

    browser.follow("a.primary");
    browser.photograph("empty-new-topic");
    console.submit(&[("name", "<img src=x>"), ("partitions", "3"), ("settings", "retention.ms=30d")]);
    console.refuses(422, &["New topic"]);
    assert_eq!((browser.texts("[role=alert]").len(), browser.texts("main img").len()), (1, 0));
    browser.photograph("broken-new-topic");
    // The other fields have kept what was typed.
    console.submit(&[("name", "orders")]);
    console.shows(&["orders", "Size of one copy"]);
    browser.photograph("empty-topic");
    let topic = || ask(&server, "GET /topics/orders").of(200);
    assert_eq!((&topic()["partitions"], &topic()["config"]), (&json!(3), &json!({"retention.ms": "2592000000"})));

    browser.follow(".tabs a[href$=records]");
    console.shows(&["No records yet"]);
    browser.photograph("empty-records");

    browser.follow(".tabs a[href$=settings]");
    console.submit(&[("key", "retention.sm"), ("value", "1h")]);
    console.refuses(422, &["retention.sm"]);
    browser.photograph("broken-settings");
    console.submit(&[("key", "segment.ms")]);
    console.shows(&["segment.ms", "3600000"]);
    browser.photograph("busy-settings");
    browser.follow("button[value='retention.ms']");
    assert_eq!(topic()["config"], json!({"segment.ms": "3600000"}));

    browser.open(&console.url("/topics/oders"));
    console.refuses(404, &["No such topic", "orders"]);
    browser.photograph("broken-unknown-topic");

    // A topic's name is tame, but a group's may be anything.
    let group = Group::new(server.address(), HOSTILE);
    assert_eq!(commit(&mut group.connect(), &group.commit("orders", &[(0, 0)]), 8), [Ok(())]);
    console.await_page("/groups", &["orders"]);
    console.shows_hostile_text(1);
    browser.follow("main a[href^='/groups/']");
    console.shows(&["Coordinator"]);
    console.shows_hostile_text(1);
    browser.photograph("hostile-group");
}
