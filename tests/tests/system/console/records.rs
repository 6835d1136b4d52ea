//! Searching records, reading one, and following them live.

use daybook_tests::{Server, eventually, now_ms};
use daybook_wire::{BatchBuilder, Header};

use super::{Console, HOSTILE, HOSTILE_SHOWN};

const DOCUMENT: &str = r#"{"id":12345678901234567890123,"price":1.10,"lines":[{"sku":"A-1","tags":[]}]}"#;

fn numbered(word: &str, numbers: impl Iterator<Item = usize>) -> Vec<String> {
    numbers.map(|number| format!("{word} {number}")).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn records_are_found_read_and_followed() {
    let mut server = Server::standalone(&["--topic=orders:2", "--topic=odd", "--topic=live"]);
    let console = Console::of(&server);
    search(&console, &server);
    read_odd_records(&console, &server);
    follow(&console, &mut server);
}

fn search(console: &Console, server: &Server) {
    let (browser, client) = (&console.browser, server.client());
    client.produce("orders", 0, &numbered("order", 0..120));
    let keyed = BatchBuilder::new().record(now_ms() + 1000, Some(b"k&=1"), Some(DOCUMENT.as_bytes()));
    client.produce_batch("orders", 1, &keyed.build()).unwrap();

    console.visit("/topics/orders/records", &["Newest first"]);
    assert_eq!(console.values()[..2], [DOCUMENT, "order 119"]);

    console.submit(&[("grep", "order")]);
    let mut found = console.values();
    console.shows(&["Searched", "more to go"]);
    while !browser.texts("[rel=next]").is_empty() {
        browser.follow("[rel=next]");
        found.extend(console.values());
    }
    console.shows(&["Searched 121 records. That is all."]);
    assert_eq!(found, numbered("order", (0..120).rev()));

    console.submit(&[("grep", "der 1"), ("partition", " 0 "), ("from", "18"), ("to", "102")]);
    assert_eq!(console.values(), ["order 18", "order 19", "order 100", "order 101"]);
    browser.photograph("busy-search");
    console.submit(&[("from", "yesterday")]);
    console.refuses(400, &["position is start, end"]);
    browser.photograph("broken-search");
    console.visit("/topics/orders/records?grep=nothing", &["No record matches"]);

    console.submit(&[("grep", ""), ("key", "k&=1"), ("from", "15m")]);
    assert_eq!(console.values(), [DOCUMENT]);
    browser.follow(".records a");
    assert_eq!(browser.url(), console.url("/topics/orders/records/1/0"));
    console.shows(&["k&=1", "{\n  \"id\": 12345678901234567890123,\n  \"price\": 1.10,\n"]);
    browser.photograph("busy-record");
    browser.follow("[href='?view=text']");
    assert_eq!(browser.texts("#value"), [DOCUMENT]);
    browser.follow("[href='?view=hex']");
    console.shows(&["000000  7b 22 69 64"]);
    console.visit("/topics/orders/records/1/7", &["no record at offset 7"]);
    browser.photograph("empty-record");
}

fn read_odd_records(console: &Console, server: &Server) {
    let (browser, hostile, now) = (&console.browser, HOSTILE.as_bytes(), now_ms());
    let headers = [Header { key: hostile, value: Some(hostile) }, Header { key: b"bare", value: None }];
    let batch = BatchBuilder::new()
        .record_with_headers(now, Some(hostile), Some(hostile), &headers)
        .record(now, Some(b"large"), Some(&[b'x'; 500_000]))
        .record(now, Some(&[0, 0, 0, 7]), Some(&Vec::from_iter(0..=u8::MAX)))
        .record(now, Some(b""), None);
    server.client().produce_batch("odd", 0, &batch.build()).unwrap();

    console.visit("/topics/odd/records", &["hex 00 00 00 07", "start of 500,000 bytes", "empty", "null"]);
    console.shows_hostile_text(2);
    browser.photograph("hostile-records");
    let markup = HOSTILE.split('\u{1b}').next().unwrap();
    console.submit(&[("grep", markup)]);
    console.shows_hostile_text(2);
    assert_eq!(browser.run("return document.querySelector('[name=grep]').value", &[]), markup);
    browser.follow(".records a");
    console.shows_hostile_text(4);
    browser.photograph("hostile-record");

    console.visit("/topics/odd/records/0/1", &["500,000 bytes", "the first 65,536 bytes"]);
    assert_eq!(browser.texts("#value")[0].len(), 65_536);
    browser.photograph("busy-record-cut");
    console.visit("/topics/odd/records/0/2", &["0000f0  f0 f1"]);
    browser.photograph("busy-record-hex");
    console.visit("/topics/odd/records/0/3", &["deletes its key"]);
}

fn follow(console: &Console, server: &mut Server) {
    let (browser, client) = (&console.browser, server.client());
    let await_rows = |wanted: &[String]| {
        eventually("the tail's rows", || Some(console.values()).filter(|rows| rows != wanted).map_or(Ok(()), Err));
    };
    console.visit("/topics/live/records", &[]);
    browser.follow("#live");
    console.shows(&["Waiting for records"]);
    browser.photograph("empty-tail");
    client.produce("live", 0, &[HOSTILE]);
    await_rows(&[HOSTILE_SHOWN.into()]);
    console.shows_hostile_text(1);

    client.produce("live", 0, &numbered("event", 0..250));
    await_rows(&numbered("event", (50..250).rev()));

    browser.click("#tail-pause");
    browser.sees(&["Paused"]);
    client.produce("live", 0, &numbered("flood", 0..5000));
    assert_eq!(console.values()[0], "event 249");
    browser.click("#tail-pause");
    await_rows(&[numbered("flood", (4950..5000).rev()), numbered("event", (101..250).rev())].concat());
    console.shows(&["passed over records here"]);

    console.submit(&[("grep", "flood 4999")]);
    client.produce("live", 0, &["other", "flood 49990"]);
    await_rows(&["flood 49990".into(), "flood 4999".into()]);
    console.shows(&[]);
    browser.photograph("busy-tail");

    server.kill();
    browser.sees(&["The server does not answer. Trying again."]);
    browser.photograph("broken-tail");
}
