//! Through one broker of the secured cluster. Each topic has a partition on every broker.

use std::io::{self, BufRead, BufReader, Write};
use std::process::Command;

use daybook_tests::{Process, eventually, now_ms};
use daybook_wire::{BatchBuilder, Header};

use super::{feed, numbers, start};
use crate::verbs::Run;
use crate::verbs::secured::{PASSWORD, Site};

const PARTITIONS: i32 = 3;

type Bytes = Option<Vec<u8>>;
/// A timestamp, a key, a value and headers.
type Stored = (i64, Bytes, Bytes, Vec<(Vec<u8>, Bytes)>);

fn verb(site: &Site, line: &str) -> Command {
    let mut command = site.command();
    command.args(line.split(' '));
    command
}

fn create(site: &Site, topic: &str) {
    site.client().create_topic(topic, PARTITIONS, 3, &[]);
}

/// As Kafka's protocol gives them, partition after partition.
fn stored(site: &Site, topic: &str) -> Vec<Stored> {
    let (client, owned, mut all) = (site.client(), |bytes: Option<&[u8]>| bytes.map(Vec::from), Vec::new());
    for batch in (0..PARTITIONS).flat_map(|partition| client.fetch(topic, partition, 0).unwrap()) {
        for record in batch.records().unwrap().iter().map(Result::unwrap) {
            let headers = record.headers().map(|header| (header.key.into(), owned(header.value))).collect();
            all.push((record.timestamp, owned(record.key), owned(record.value), headers));
        }
    }
    all
}

fn values(site: &Site, topic: &str) -> Vec<Vec<u8>> {
    stored(site, topic).into_iter().map(|record| record.2.unwrap()).collect()
}

#[test]
#[ignore = "needs etcd and kcat"]
fn records_pass_through_pipes() {
    let site = Site::shared();
    many_lines_keep_their_order(&site);
    a_line_keeps_its_bytes_and_its_key_decides_as_in_kcat(&site);
    json_copies_a_topic_exactly(&site);
    a_bad_line_is_named_and_all_before_it_is_written(&site);
    flags_choose_the_records(&site);
    a_slow_line_is_passed_on_at_once_until_nobody_reads(&site);
    each_verb_needs_its_right(&site);
}

fn many_lines_keep_their_order(site: &Site) {
    create(site, "pipe-many");
    let lines = numbers(0..25_000);
    feed(&mut verb(site, "produce pipe-many"), &lines).assert(0, &["Wrote 25000 records to pipe-many."]);
    assert!(values(site, "pipe-many").iter().eq(lines.lines().map(str::as_bytes)));
    let batches: usize = (0..PARTITIONS).map(|it| site.client().fetch("pipe-many", it, 0).unwrap().len()).sum();
    assert!(batches < 2_500, "{batches} batches");
    assert!(site.run("consume pipe-many").stdout == lines);
    assert!(site.run("consume pipe-many --limit 10001").stdout == numbers(0..10_001));
    assert_eq!(site.run("consume pipe-many --grep 24999").stdout, "24999\n");
}

fn a_line_keeps_its_bytes_and_its_key_decides_as_in_kcat(site: &Site) {
    create(site, "pipe-bytes");
    let line = "produce pipe-bytes --key shop-7 --header a=1=2 --header a= -o json";
    let summary = feed(&mut verb(site, line), b"\xef\xbb\xbfone\r\n\r\n \x1b\0\xff \r\n  \r\nlast").json();
    assert_eq!(summary, serde_json::json!({"records": 3, "blankLines": 2}));
    let headers = [(b"a".to_vec(), Some(b"1=2".to_vec())), (b"a".to_vec(), Some(Vec::new()))];
    assert!(stored(site, "pipe-bytes").iter().all(|it| it.1 == Some(b"shop-7".into()) && it.3 == headers));

    let mut kcat = Command::new("kcat");
    kcat.args(["-P", "-t", "pipe-bytes", "-k", "shop-7", "-b", &site.cluster.bootstrap()]);
    let login = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "sasl.username=admin"];
    for setting in login.into_iter().chain([format!("sasl.password={PASSWORD}").as_str(), "partitioner=murmur2"]) {
        kcat.args(["-X", setting]);
    }
    feed(&mut kcat, "of kcat\n").assert(0, &[]);
    assert_eq!(site.json("consume pipe-bytes --grep kcat")["offset"], 3);
    assert_eq!(verb(site, "consume pipe-bytes").output().unwrap().stdout, b"one\n \x1b\0\xff \nlast\nof kcat\n");
}

fn json_copies_a_topic_exactly(site: &Site) {
    create(site, "pipe-original");
    create(site, "pipe-copy");
    let (now, every_byte) = (now_ms(), Vec::from_iter(0..=u8::MAX));
    let headers = [("a", Some(&every_byte[..])), ("", None), ("a", Some(b""))];
    let headers = headers.map(|(key, value)| Header { key: key.as_bytes(), value });
    let odd = BatchBuilder::new()
        .record_with_headers(-1, Some(&every_byte), Some(&every_byte), &headers)
        .record(now - 4, Some(b"deleted"), None)
        .record(now - 3, Some(b""), Some(b""))
        .record(now - 2, None, Some("\u{feff} é\u{9b}\r\n{\"base64\": \"AA==\"}\r".as_bytes()));
    let large = BatchBuilder::new().record(now - 1, None, Some(&every_byte.repeat(4000)));
    site.client().produce_batch("pipe-original", 1, &odd.build()).unwrap();
    site.client().produce_batch("pipe-original", 2, &large.build()).unwrap();

    let printed = site.run("consume pipe-original -o json").stdout;
    feed(&mut verb(site, "produce pipe-copy --json"), printed).assert(0, &["Wrote 5 records"]);
    let mut copy = stored(site, "pipe-copy");
    copy.sort();
    assert!(copy == stored(site, "pipe-original"));
}

fn a_bad_line_is_named_and_all_before_it_is_written(site: &Site) {
    site.client().create_topic("pipe-bad", PARTITIONS, 3, &[("max.message.bytes", "1000")]);
    let produce = |flags: &str, input: String| feed(&mut verb(site, &format!("produce pipe-bad{flags}")), input);
    let too_large = format!("a\n\nb\n{}\nnever\n", "x".repeat(2000));
    produce(" --key k", too_large).assert(1, &["line 4:", "max.message.bytes", "Wrote 2 records before"]);
    let endless = format!("c\n{}\nnever\n", "x".repeat(5 << 20));
    produce(" --key k", endless).assert(1, &["line 2: it has over 4194304 bytes", "Wrote 1 record before"]);
    let torn = "{\"key\": \"k\", \"value\": \"d\"}\n{\"value\": \n{\"value\": \"never\"}\n";
    produce(" --json", torn.into()).assert(1, &["line 2:", "Wrote 1 record before"]);
    assert_eq!(values(site, "pipe-bad"), [b"a", b"b", b"c", b"d"]);
    produce(" --json --key k", String::new()).assert(2, &["cannot be used with"]);
    produce(" --header k", String::new()).assert(2, &["KEY=VALUE"]);
}

fn flags_choose_the_records(site: &Site) {
    create(site, "pipe-flags");
    let (now, hour) = (now_ms(), 3_600_000);
    let record = |batch: BatchBuilder, (age, key, value): (i64, &str, &str)| {
        batch.record(now - age * hour, Some(key.as_bytes()), Some(value.as_bytes()))
    };
    let batch = [(5, "k", "old"), (3, "kk", "middle"), (0, "k", "new")].into_iter().fold(BatchBuilder::new(), record);
    site.client().produce_batch("pipe-flags", 1, &batch.build()).unwrap();
    site.client().produce("pipe-flags", 2, &["other"]);
    for (flags, wanted) in [
        ("--partition 1", "old\nmiddle\nnew\n"),
        ("--partition 0", ""),
        ("--partition 1 --from 1 --to 2", "middle\n"),
        ("--partition 1 --from 4h", "middle\nnew\n"),
        ("--to 2h", "old\nmiddle\n"),
        ("--from end --to end", ""),
        ("--key k", "old\nnew\n"),
        ("--key k --grep ld", "old\n"),
        ("--key k --follow --limit 2", "old\nnew\n"),
    ] {
        let run = site.run(&format!("consume pipe-flags {flags}"));
        assert_eq!((run.code, &*run.stdout, &*run.stderr), (0, wanted, ""), "{flags}");
    }
    site.run("consume pipe-flags --partition 3").assert(1, &["partition 3"]);
    site.run("consume pipe-flags --from yesterday").assert(2, &["an age such as 15m"]);
    for verb in ["consume", "produce"] {
        site.run(&format!("{verb} pipe-flag")).assert(1, &["does not exist", "pipe-flags"]);
    }
}

fn a_slow_line_is_passed_on_at_once_until_nobody_reads(site: &Site) {
    create(site, "pipe-slow");
    let (producer, mut input) = start(&mut verb(site, "produce pipe-slow"));
    let (reader, writer) = io::pipe().unwrap();
    let mut head = verb(site, "consume pipe-slow --follow").stdout(writer).spawn().unwrap();
    let mut printed = BufReader::new(reader).lines();
    for line in ["a", "b"] {
        writeln!(input, "{line}").unwrap();
        assert_eq!(printed.next().unwrap().unwrap(), line);
    }
    drop(printed);
    assert!(eventually("the end of a reader that nobody reads", || head.try_wait().unwrap().ok_or(())).success());

    let mut newcomer = Process::spawn(&mut verb(site, "consume pipe-slow --from end --limit 1"));
    eventually("a record from after the end", || {
        input.write_all(b"new\n").unwrap();
        newcomer.status().ok_or(())
    });
    assert_eq!(newcomer.stdout(), "new\n");
    drop(input);
    Run::finish(producer).assert(0, &["Wrote"]);
}

fn each_verb_needs_its_right(site: &Site) {
    create(site, "pipe-rights");
    site.add_user("pipe-writer", &["allow pipe-writer Write Topic pipe-rights"]);
    site.add_user("pipe-reader", &["allow pipe-reader Read Topic pipe-rights"]);
    let produce = |user| feed(site.command_as(user).args(["produce", "pipe-rights"]), user);
    produce("pipe-reader").assert(1, &["Write"]);
    produce("pipe-writer").assert(0, &["Wrote 1 record"]);
    site.run_as("pipe-writer", "consume pipe-rights").assert(1, &["Read"]);
    assert_eq!(site.run_as("pipe-reader", "consume pipe-rights").stdout, "pipe-writer\n");
}
