//! The topic settings that Kafka's own applications send, and read back.

use daybook_tests::{Server, batch_of, wait_until};

use super::configs::{APPEND, BY_DEFAULT, DELETE, FROM_BROKER, FROM_TOPIC, SET, SUBTRACT, TOPIC};
use super::configs::{alter, describe, setting};
use super::{create, new_topic};

/// Every topic key of Kafka 4.1 with its default, but that `min.insync.replicas` is 2 here.
const KAFKAS_KEYS: [(&str, &str); 33] = [
    ("cleanup.policy", "delete"),
    ("compression.gzip.level", "-1"),
    ("compression.lz4.level", "9"),
    ("compression.type", "producer"),
    ("compression.zstd.level", "3"),
    ("delete.retention.ms", "86400000"),
    ("file.delete.delay.ms", "60000"),
    ("flush.messages", "9223372036854775807"),
    ("flush.ms", "9223372036854775807"),
    ("follower.replication.throttled.replicas", ""),
    ("index.interval.bytes", "4096"),
    ("leader.replication.throttled.replicas", ""),
    ("local.retention.bytes", "-2"),
    ("local.retention.ms", "-2"),
    ("max.compaction.lag.ms", "9223372036854775807"),
    ("max.message.bytes", "1048588"),
    ("message.timestamp.after.max.ms", "3600000"),
    ("message.timestamp.before.max.ms", "9223372036854775807"),
    ("message.timestamp.type", "CreateTime"),
    ("min.cleanable.dirty.ratio", "0.5"),
    ("min.compaction.lag.ms", "0"),
    ("min.insync.replicas", "2"),
    ("preallocate", "false"),
    ("remote.log.copy.disable", "false"),
    ("remote.log.delete.on.disable", "false"),
    ("remote.storage.enable", "false"),
    ("retention.bytes", "-1"),
    ("retention.ms", "604800000"),
    ("segment.bytes", "1073741824"),
    ("segment.index.bytes", "10485760"),
    ("segment.jitter.ms", "0"),
    ("segment.ms", "604800000"),
    ("unclean.leader.election.enable", "false"),
];

/// Connect checks its topics this way whenever it finds that they exist.
#[test]
fn every_key_is_described_with_its_default_and_its_true_source_also_after_a_restart() {
    let mut server = Server::standalone(&["--set=log.cleaner.delete.retention.ms=1d"]);
    server.client().create_topic("connect-offsets", 1, 3, &[("cleanup.policy", "compact")]);
    let expected = KAFKAS_KEYS.map(|(name, default)| match name {
        "cleanup.policy" => (name, ("compact", FROM_TOPIC)),
        "delete.retention.ms" => (name, (default, FROM_BROKER)),
        _ => (name, (default, BY_DEFAULT)),
    });
    let first = describe(&mut server.connect(), TOPIC, "connect-offsets");
    assert_eq!(first.configs.iter().map(|it| (&*it.name, setting(&first, &it.name))).collect::<Vec<_>>(), expected);
    server.restart();
    assert_eq!(describe(&mut server.connect(), TOPIC, "connect-offsets"), first);
}

#[test]
fn every_key_can_be_set_and_deleting_one_succeeds_whether_it_is_set_unset_or_unknown() {
    let server = Server::standalone(&[]);
    let broker = &mut server.connect();
    server.client().create_topic("t", 1, 1, &KAFKAS_KEYS);
    let described = describe(broker, TOPIC, "t");
    assert!(KAFKAS_KEYS.iter().all(|&(name, value)| setting(&described, name) == (value, FROM_TOPIC)));

    // As MirrorMaker sets one.
    let others = KAFKAS_KEYS.iter().map(|key| key.0).filter(|&name| name != "segment.index.bytes");
    let mut edits: Vec<_> =
        others.chain(["message.format.version", "unheard.of"]).map(|it| (DELETE, it, None)).collect();
    edits.push((SET, "segment.index.bytes", Some("52428800")));
    for _ in 0..2 {
        assert_eq!(alter(broker, TOPIC, "t", &edits), None);
        let described = describe(broker, TOPIC, "t");
        assert_eq!(described.configs.iter().filter(|config| config.config_source == FROM_TOPIC).count(), 1);
        assert_eq!(setting(&described, "segment.index.bytes"), ("52428800", FROM_TOPIC));
    }
}

#[test]
fn a_list_is_added_to_and_taken_from_starting_with_the_value_in_force() {
    const THROTTLED: &str = "follower.replication.throttled.replicas";
    let server = Server::standalone(&["--topic=t"]);
    let broker = &mut server.connect();
    for (operation, name, items, expected) in [
        (APPEND, "cleanup.policy", "compact", "delete,compact"),
        (APPEND, "cleanup.policy", "compact,delete", "delete,compact"),
        (SUBTRACT, "cleanup.policy", "delete", "compact"),
        (SUBTRACT, "cleanup.policy", "compact", ""),
        (APPEND, THROTTLED, "0:1, 0:2", "0:1,0:2"),
        (SUBTRACT, THROTTLED, "0:1,7:7", "0:2"),
    ] {
        assert_eq!(alter(broker, TOPIC, "t", &[(operation, name, Some(items))]), None);
        assert_eq!(setting(&describe(broker, TOPIC, "t"), name), (expected, FROM_TOPIC));
    }
}

#[test]
fn a_higher_compression_level_stores_fewer_bytes() {
    let server = Server::standalone(&[]);
    let (broker, client) = (&mut server.connect(), server.client());
    let batch = batch_of(&(0..500).map(|n| format!("order {} of customer {}", n * n, n % 17)).collect::<Vec<_>>());
    for (codec, low, high) in [("gzip", "1", "9"), ("zstd", "-50", "15")] {
        let key = format!("compression.{codec}.level");
        create(broker, new_topic(codec, 1, 1));
        let stored_size = || {
            let offset = client.produce_batch(codec, 0, &batch).unwrap();
            client.fetch(codec, 0, offset).unwrap()[0].size()
        };
        let mut size = stored_size();
        for level in [low, high] {
            let edits = [(SET, "compression.type", Some(codec)), (SET, &*key, Some(level))];
            assert_eq!(alter(broker, TOPIC, codec, &edits), None);
            wait_until("batches to shrink", || stored_size() < size);
            size = stored_size();
        }
    }
}
