//! Records, partitions and trimming, through brokers that lead only some of what they are asked about.

use std::io::Write;
use std::process::{Command, Stdio};

use daybook_tests::{Cluster, Server, eventually, now_ms};
use daybook_wire::{BatchBuilder, Codec};
use serde_json::{Value, json};

use super::{ask, tell};
use crate::transactions::producer::{FIRST, Producer};

#[test]
#[ignore = "needs etcd and kcat"]
fn any_broker_reads_writes_and_trims_for_the_whole_cluster() {
    let flags = ["--set=transaction.state.log.num.partitions=1", "--set=broker.warmup.ms=0"];
    let mut cluster = Cluster::start(3, 3, &flags);
    bytes_survive(&cluster);
    keys_go_where_other_clients_put_them(&cluster);
    pages_give_every_record_once(&cluster);
    only_committed_records_are_read(&cluster);
    a_tail_waits_for_records(&cluster);
    a_batch_may_be_larger_than_a_call(&cluster);
    a_bad_request_writes_nothing(&cluster);
    a_trim_shows_its_effect_first(&cluster);
    failures_are_told_as_they_are(&mut cluster);
}

fn create(cluster: &Cluster, name: &str, partitions: i32, config: Value) {
    tell(&cluster.brokers[0], "POST /topics", json!({"name": name, "partitions": partitions, "config": config}))
        .of(201);
}

fn append(broker: &Server, topic: &str, records: Value) -> Value {
    tell(broker, &format!("POST /topics/{topic}/records"), json!({"records": records})).of(200)["records"].take()
}

fn page(broker: &Server, topic: &str, query: &str) -> Value {
    ask(broker, &format!("GET /topics/{topic}/records?{query}")).of(200)
}

fn cursor(page: &Value) -> String {
    format!("cursor={}", page["cursor"].as_str().unwrap())
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// One `field` of every record. Each page is asked of another broker.
fn read_all(cluster: &Cluster, topic: &str, first: &str, every: &str, field: &str) -> Value {
    let (mut query, mut all) = (first.to_string(), Vec::new());
    for broker in cluster.brokers.iter().cycle().take(1000) {
        let page = page(broker, topic, &format!("{query}&{every}"));
        all.append(column(&page["records"], field).as_array_mut().unwrap());
        if page["done"] == true {
            assert_eq!(page["remaining"], 0);
            return all.into();
        }
        query = cursor(&page);
    }
    panic!("the read of {topic} does not end");
}

fn bytes_survive(cluster: &Cluster) {
    create(cluster, "bytes", 1, json!({}));
    let binary = json!({"base64": "AP+A"});
    let headers = json!([{"key": "h", "value": null}, {"key": "h", "value": ""}, {"key": "", "value": binary}]);
    let sent = json!([
        {"key": null, "value": "", "headers": [], "timestamp": 5},
        {"key": "", "value": null, "headers": headers, "timestamp": 0},
        {"key": binary, "value": "\"é\"\r\n", "headers": [], "timestamp": 7},
    ]);
    assert_eq!(column(&append(&cluster.brokers[1], "bytes", sent.clone()), "offset"), json!([0, 1, 2]));
    for field in ["key", "value", "headers", "timestamp"] {
        assert_eq!(read_all(cluster, "bytes", "to=end", "limit=2", field), column(&sent, field));
    }
    let stored = cluster.client().fetch("bytes", 0, 0).unwrap()[0].records().unwrap();
    let keys: Vec<_> = stored.iter().map(|record| record.unwrap().key).collect();
    assert_eq!(keys, [None, Some(&[][..]), Some(&[0, 0xff, 0x80])]);
    assert_eq!(read_all(cluster, "bytes", "to=end", "key=", "offset"), json!([1]));
    assert_eq!(read_all(cluster, "bytes", "to=end", "grep=h", "offset"), json!([1]));
}

fn keys_go_where_other_clients_put_them(cluster: &Cluster) {
    create(cluster, "keys", 7, json!({}));
    let keys: Vec<_> = (1..30).map(|length| "kéy-ü0".chars().cycle().take(length).collect::<String>()).collect();
    let mut kcat = Command::new("kcat");
    kcat.args(["-P", "-b", &cluster.bootstrap(), "-t", "keys", "-K:", "-X", "partitioner=murmur2"]);
    let mut kcat = kcat.stdin(Stdio::piped()).spawn().unwrap();
    kcat.stdin.take().unwrap().write_all((keys.join(":kcat\n") + ":kcat\n").as_bytes()).unwrap();
    assert!(kcat.wait().unwrap().success());

    let theirs = page(&cluster.brokers[0], "keys", "to=end")["records"].take();
    let again: Vec<_> = theirs.as_array().unwrap().iter().map(|record| json!({"key": record["key"]})).collect();
    assert_eq!(again.len(), keys.len());
    assert_eq!(column(&append(&cluster.brokers[2], "keys", again.into()), "partition"), column(&theirs, "partition"));
}

/// The record stamped `n` seconds is the `n`th, and they are dealt to five partitions, each with a codec of its own.
fn pages_give_every_record_once(cluster: &Cluster) {
    create(cluster, "pages", 5, json!({"retention.ms": "-1"}));
    for (partition, codec) in (0..).zip(Codec::ALL) {
        for numbers in Vec::from_iter((i64::from(partition)..200).step_by(5)).chunks(7) {
            let batch = numbers.iter().fold(BatchBuilder::new().codec(codec), |batch, n| {
                batch.record(n * 1000, Some(format!("k{}", n % 3).as_bytes()), Some(format!("<{n}>").as_bytes()))
            });
            cluster.client().produce_batch("pages", partition, &batch.build()).unwrap();
        }
    }
    let minute = "from=1970-01-01T00:01:00Z&to=1970-01-01T01:02:00%2B01:00";
    let cases: [(&str, &str, Vec<i64>); 9] = [
        ("to=end", "limit=33", (0..200).collect()),
        ("newest=true", "limit=9", (0..200).rev().collect()),
        (minute, "limit=50", (60..120).collect()),
        (&format!("newest=true&partition=1&{minute}"), "key=k1&limit=3", vec![106, 91, 76, 61]),
        ("to=end", "grep=%3C19", [19].into_iter().chain(190..200).collect()),
        ("newest=true", "grep=%3C3%3E", vec![3]),
        ("partition=2&from=8&to=10", "limit=1", vec![42, 47]),
        ("partition=4&from=38&to=999", "", vec![194, 199]),
        ("from=15m&to=end", "", vec![]),
    ];
    for (first, every, numbers) in cases {
        let values: Value = numbers.iter().map(|n| format!("<{n}>")).collect();
        assert_eq!(read_all(cluster, "pages", first, every, "value"), values, "{first}&{every}");
    }
    let first = page(&cluster.brokers[0], "pages", "limit=10");
    assert_eq!(
        ["scanned", "remaining", "done"].map(|field| first[field].clone()),
        [json!(10), json!(190), json!(false)]
    );
    ask(&cluster.brokers[0], &format!("GET /topics/keys/records?{}", cursor(&first))).assert_refused(
        422,
        "InvalidValue",
        "another topic",
    );
}

fn only_committed_records_are_read(cluster: &Cluster) {
    create(cluster, "txn", 1, json!({}));
    let mut producer = Producer::start(cluster.brokers[0].address(), "writer", FIRST);
    for (value, ending) in [("no", false), ("one", true), ("never", false), ("two", true)] {
        eventually("the write", || producer.write("txn", 0, value));
        eventually("its end", || if ending { producer.commit() } else { producer.abort() });
    }
    eventually("the write", || producer.write("txn", 0, "open"));
    cluster.client().produce("txn", 0, &["behind"]);
    assert_eq!(read_all(cluster, "txn", "to=end", "", "value"), json!(["one", "two"]));
    assert_eq!(read_all(cluster, "txn", "newest=true", "limit=1", "value"), json!(["two", "one"]));
    assert_eq!(column(&page(&cluster.brokers[1], "txn", "")["records"], "value"), json!(["one", "two"]));
}

fn a_tail_waits_for_records(cluster: &Cluster) {
    let [reader, writer, _] = &cluster.brokers[..] else { unreachable!() };
    create(cluster, "tail", 2, json!({}));
    append(writer, "tail", json!([{"value": "old"}]));
    let tail = format!("cursor={}", page(reader, "tail", "newest=true")["tail"].as_str().unwrap());
    let quiet = page(reader, "tail", &format!("{tail}&waitMs=1"));
    assert_eq!((&quiet["records"], &quiet["done"], cursor(&quiet)), (&json!([]), &json!(false), tail.clone()));

    tell(writer, "PATCH /topics/tail", json!({"partitions": 3})).of(200);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| page(reader, "tail", &format!("{tail}&waitMs=10000")));
        append(writer, "tail", json!([{"value": "new", "partition": 2}]));
        assert_eq!(column(&waiting.join().unwrap()["records"], "value"), json!(["new"]));
    });
}

fn a_batch_may_be_larger_than_a_call(cluster: &Cluster) {
    create(cluster, "large", 1, json!({"max.message.bytes": "10MiB"}));
    cluster.client().produce("large", 0, &["x".repeat(9 << 20)]);
    let bomb = BatchBuilder::new().codec(Codec::Zstd).record(now_ms(), None, Some(&vec![0; 17 << 20])).build();
    cluster.client().produce_batch("large", 0, &bomb).unwrap();
    let (leader, _) = cluster.client().leader("large", 0);
    let other = cluster.brokers.iter().find(|broker| broker.broker_id() != leader).unwrap();
    let first = page(other, "large", "to=end");
    assert_eq!(first["records"][0]["value"].as_str().unwrap().len(), 9 << 20);
    ask(other, &format!("GET /topics/large/records?{}", cursor(&first))).assert_refused(422, "Unsupported", "offset 1");
}

fn a_bad_request_writes_nothing(cluster: &Cluster) {
    let broker = &cluster.brokers[0];
    create(cluster, "strict", 2, json!({"cleanup.policy": "compact", "max.message.bytes": "300"}));
    for (bad, status, code, words) in [
        (json!({"value": "no key"}), 422, "InvalidValue", "records[1]"),
        (json!({"key": "k", "value": "x".repeat(300)}), 422, "InvalidValue", "max.message.bytes is 300"),
        (json!({"key": "k", "timestamp": i64::MAX}), 422, "InvalidValue", "timestamp"),
        (json!({"key": "k", "partition": 2}), 404, "UnknownPartition", "partition 2"),
        (json!({"key": {"base64": "?"}}), 400, "BadRequest", "base64"),
        (json!({"key": "k", "value": {"a": 1}}), 400, "BadRequest", "expected a string"),
    ] {
        let records = json!({"records": [{"key": "fine", "partition": 0}, bad]});
        tell(broker, "POST /topics/strict/records", records).assert_refused(status, code, words);
    }
    tell(broker, "POST /topics/__transaction_state/records", json!({"records": [{"key": "k"}]})).assert_refused(
        422,
        "InvalidValue",
        "internal",
    );
    // These take several batches.
    let many: Value = (0..20).map(|n| json!({"key": "k", "value": format!("{n:50}")})).collect();
    assert_eq!(column(&append(broker, "strict", many.clone()), "offset"), Value::from_iter(0..20));
    assert_eq!(read_all(cluster, "strict", "to=end", "", "value"), column(&many, "value"));

    for (query, status, code, words) in [
        ("from=yesterday", 400, "BadRequest", "from: a position is"),
        ("form=start", 400, "BadRequest", "unknown field"),
        ("limit=0", 422, "InvalidValue", "limit"),
        ("cursor=AAAA", 422, "InvalidValue", "cursor"),
        ("cursor=AAAA&from=0", 400, "BadRequest", "cursor"),
    ] {
        ask(broker, &format!("GET /topics/strict/records?{query}")).assert_refused(status, code, words);
    }
    ask(broker, "GET /topics/strict/trim?before=end").assert_refused(422, "InvalidValue", "compacted");
}

fn a_trim_shows_its_effect_first(cluster: &Cluster) {
    let broker = &cluster.brokers[1];
    let starts = || column(&ask(broker, "GET /topics/pages/partitions").of(200)["partitions"], "start");
    let overtaken = cursor(&page(broker, "pages", "limit=5"));
    let effect = ask(broker, "GET /topics/pages/trim?before=1970-01-01T00:00:52Z").of(200);
    assert_eq!(column(&effect["partitions"], "to"), json!([11, 11, 10, 10, 10]));
    for (body, words) in [(json!({"before": "7"}), "offsets of its own"), (json!({"offsets": {"0": 1, "1": 41}}), "41")]
    {
        tell(broker, "POST /topics/pages/trim", body).assert_refused(422, "InvalidValue", words);
    }
    assert_eq!(starts(), json!([0, 0, 0, 0, 0]));
    assert_eq!(tell(broker, "POST /topics/pages/trim", json!({"before": "1970-01-01T00:00:52Z"})).of(200), effect);
    assert_eq!(starts(), json!([11, 11, 10, 10, 10]));
    let next = page(broker, "pages", &overtaken);
    assert_eq!((&next["skipped"], &next["records"][0]["value"]), (&json!(47), &json!("<52>")));
}

fn failures_are_told_as_they_are(cluster: &mut Cluster) {
    let partitions = |broker: &Server| ask(broker, "GET /topics/pages/partitions").of(200)["partitions"].take();
    let healthy = partitions(&cluster.brokers[2]);
    for (index, partition) in (0..).zip(healthy.as_array().unwrap()) {
        assert_eq!(partition["leader"], cluster.client().leader("pages", index).0);
        assert!(partition["end"] == 40 && partition["bytes"].as_u64().unwrap() > 0, "{partition}");
        assert_eq!((&partition["copies"]["wanted"], &partition["copies"]["fewest"]), (&json!(3), &json!(3)));
    }
    let leaders = column(&healthy, "leader");
    assert!(leaders.as_array().unwrap().iter().any(|leader| *leader != leaders[0]), "one broker leads them all");

    // The batch reaches one bookie, which is no quorum.
    cluster.bookies[..2].iter_mut().for_each(Server::pause);
    let write = |broker: &Server| tell(broker, "POST /topics/pages/records", json!({"records": [{"value": "?"}]}));
    write(&cluster.brokers[2]).assert_refused(504, "OutcomeUnknown", "may or may not");
    cluster.bookies[..2].iter_mut().for_each(Server::kill);
    eventually("the copies to be missed", || {
        let copies = column(&partitions(&cluster.brokers[2]), "copies");
        if column(&copies, "fewest") == json!([1, 1, 1, 1, 1]) { Ok(()) } else { Err(copies) }
    });
    create(cluster, "late", 1, json!({}));
    tell(&cluster.brokers[2], "POST /topics/late/records", json!({"records": [{"value": "!"}]})).assert_refused(
        503,
        "NotWritten",
        "no record was written",
    );
}
