//! What the verbs say of answers that are hard to bring about with real servers.

use daybook_admin::{Partition, PartitionCounts};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{effects, status};

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

fn bookie(changes: Value) -> Value {
    let well = json!({
        "id": "b1", "address": "host:3181", "connected": true, "writable": true, "service": "Active", "disks": [],
        "blockedBy": [],
    });
    with(well, changes)
}

fn disk(path: &str, percent: u64, state: &str) -> Value {
    json!({"path": path, "usedBytes": percent << 30, "totalBytes": 100_u64 << 30,
           "warningBytes": 90_u64 << 30, "fullBytes": 95_u64 << 30, "state": state})
}

fn tally(ledgers: u64, partitions: u64) -> Value {
    let examples: Vec<_> = (0..partitions.min(2)).map(|at| json!({"topic": "orders", "partition": at})).collect();
    json!({"ledgers": ledgers, "partitions": partitions, "examples": examples})
}

/// All that follows the summary.
fn problems(changes: Value) -> String {
    let none = tally(0, 0);
    let well = json!({
        "role": "Broker", "version": "1", "clusterId": "c", "id": 0, "metadataAvailable": true, "brokers": 1, "topics": 1,
        "bookies": {"registered": 3, "writable": 3, "troubled": 0, "troubledExamples": []},
        "copies": {"underReplicated": none, "badlyZoned": none, "unreadable": none, "bytesToCopy": 0},
        "partitions": PartitionCounts::default(),
    });
    status::text(&typed(with(well, changes))).join("\n").split_once("\n\n").unwrap().1.into()
}

fn problems_of(troubled: Value) -> String {
    problems(
        json!({"bookies": {"registered": 3, "writable": 2, "troubled": 1, "troubledExamples": [bookie(troubled)]}}),
    )
}

#[track_caller]
fn assert_says_in_order(text: &str, phrases: &[&str]) {
    let _ = phrases
        .iter()
        .fold(text, |rest, phrase| rest.split_once(phrase).unwrap_or_else(|| panic!("{phrase}: {text}")).1);
}

#[test]
fn all_is_well_only_if_that_is_known() {
    assert_eq!(problems(json!({})), "All is well.");
    assert!(problems(json!({"copies": null})).starts_with("No bookie is auditing"));
    let blind = problems(json!({"copies": null, "metadataAvailable": false}));
    assert!(blind.starts_with("This broker cannot reach etcd") && !blind.contains("auditing"), "{blind}");
}

#[test]
fn the_gravest_problem_comes_first_and_each_has_a_next_step() {
    let copies = json!({"underReplicated": tally(40, 9), "badlyZoned": tally(2, 2), "unreadable": tally(1, 1), "bytesToCopy": 2048});
    let text = problems(json!({"metadataFrozen": "a restore has begun", "copies": copies}));
    let expected = [
        "Metadata is frozen, since a restore has begun.",
        "Next: Stop the brokers, and run: daybook metadata restore",
        "No whole copy can be read: 1 ledger of orders:0.",
        "daybook cluster force-close",
        "Too few copies: 40 ledgers of orders:0, orders:1 and 7 more.",
        "Next: Wait for repair, which has 2.0 KiB to copy.",
        "Copies in too few zones: 2 ledgers of orders:0, orders:1.",
        "Next: ",
    ];
    assert_says_in_order(&text, &expected);
}

#[test]
fn partitions_that_take_no_writes_are_named() {
    let unwritable_examples = vec![Partition { topic: "orders".into(), partition: 0 }];
    let partitions = PartitionCounts { unwritable: 3, unwritable_examples, ..Default::default() };
    let text = problems(json!({"partitions": partitions}));
    assert_says_in_order(&text, &["Too few bookies take writes for 3 partitions: orders:0 and 2 more", "add some"]);
}

#[test]
fn only_the_disks_in_trouble_are_named() {
    let disks = [disk("/a", 96, "Full"), disk("/b", 10, "Fine"), disk("/c", 91, "Warning")];
    let text = problems_of(json!({"disks": disks}));
    let expected = ["Bookie b1 at host:3181 has a full disk", "/a is at 96% of 100.0 GiB", "/c is at 91%", "Make room"];
    assert_says_in_order(&text, &expected);
    assert!(!text.contains("/b"), "{text}");
    assert!(problems_of(json!({"disks": [disks[0]], "writable": false})).contains("read-only"));
    let failed = problems_of(json!({"disks": [disk("/a", 5, "Failed")]}));
    assert_says_in_order(&failed, &["/a has failed", "daybook cluster drain b1"]);
}

#[test]
fn a_bookie_that_is_stopped_after_its_drain_is_not_missed() {
    let stopped = |service| problems_of(json!({"connected": false, "writable": false, "service": service}));
    assert_says_in_order(&stopped("Active"), &["does not answer", "Start it"]);
    assert!(!stopped("Drained").contains("Start it") && stopped("Drained").contains("daybook cluster retire b1"));
}

#[test]
fn a_loss_is_named_by_its_offsets_and_a_last_copy_by_its_partition() {
    let losses = json!([{"from": 10, "until": 20, "bookies": []}, {"from": 35, "bookies": ["b1", "b2"]}]);
    let text =
        effects::of_force_closing(&typed(json!({"topic": "t", "partition": 2})), &typed(json!({"losses": losses})));
    let expected = ["MAY BE LOST from t:2", "offsets 10 to 19\n", "from offset 35 on, which may be on b1, b2", "again"];
    assert_says_in_order(&text.join("\n"), &expected);

    let retirement = json!({"bookie": bookie(json!({})), "ledgers": 9, "lastCopies": 3, "lastCopyExamples": tally(9, 3)["examples"]});
    let expected = ["MAY BE LOST", "3 partitions: orders:0, orders:1 and 1 more", "daybook cluster drain b1"];
    assert_says_in_order(&effects::of_retiring(&typed(retirement)).join("\n"), &expected);
}
