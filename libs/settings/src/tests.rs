//! From text in a file, the environment or a flag to checked values.

use std::time::Duration;

use crate::Kind::{Bool, Choice, Number, Text};
use crate::{Foreign, Given, Key, Source, Table, Unit, Values};

static TABLE: Table = Table {
    keys: &[
        Key::new("num.partitions", Number(Unit::Count, 1..=100), "1", ""),
        Key::new("segment.bytes", Number(Unit::Bytes, -1..=i64::MAX), "1GiB", ""),
        Key::optional("retention.ms", Number(Unit::MILLISECONDS, -1..=i64::MAX), ""),
        Key::new("retention.hours", Number(Unit::HOURS, -1..=1000), "168", ""),
        Key::new("delete.enable", Bool, "false", ""),
        Key::new("timestamp.type", Choice(&["CreateTime", "LogAppendTime"]), "CreateTime", ""),
        Key::optional("journalDirectories", Text, ""),
    ],
    foreign: &[Foreign::refused(&["ssl.*"], "there is no TLS"), Foreign::harmless(&["zookeeper.*"], "use etcd")],
};

fn file(content: impl AsRef<[u8]>) -> Vec<Given> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("f"), content).unwrap();
    let mut given = Given::from_file(&folder.path().join("f")).unwrap();
    for given in &mut given {
        let Source::File { path, .. } = &mut given.source else { panic!("{given:?}") };
        *path = "f".into();
    }
    given
}

fn environment(variables: &[(&str, &str)]) -> Vec<Given> {
    Given::from_environment(variables.iter().map(|(name, value)| (name.into(), value.into()))).unwrap()
}

fn flag(assignment: &str) -> Vec<Given> {
    vec![Given::assignment(assignment, Source::Flag("--set".into())).unwrap()]
}

fn resolve<const N: usize>(layers: [Vec<Given>; N]) -> Result<Values, String> {
    Values::resolve(&[&TABLE], layers.concat()).map_err(|errors| errors.to_string())
}

fn plain(values: &Values) -> Vec<Option<String>> {
    TABLE.keys.iter().map(|key| values.get(key.name).map(ToString::to_string)).collect()
}

#[test]
fn later_sources_win_and_each_value_knows_its_own() {
    let values = resolve([
        flag("num.partitions=4"),
        environment(&[("DAYBOOK_SET_NUM_PARTITIONS", "3"), ("DAYBOOK_SET_SEGMENT_BYTES", "30")]),
        file("num.partitions=2\nsegment.bytes=20\nretention.ms=1\nretention.ms=2"),
    ])
    .unwrap();
    let shown = |name| format!("{} from {}", values.get(name).unwrap(), values.source(name));
    assert_eq!(shown("num.partitions"), "4 from --set");
    assert_eq!(shown("segment.bytes"), "30 from DAYBOOK_SET_SEGMENT_BYTES");
    assert_eq!(shown("retention.ms"), "2 from f:4");
    assert_eq!(shown("retention.hours"), "168 from the default");
}

#[test]
fn of_two_keys_for_one_thing_the_later_source_decides_and_then_the_finer_key() {
    let deciding = |layers| resolve(layers).unwrap().deciding(&["retention.ms", "retention.hours"]);
    assert_eq!(deciding([vec![], vec![]]), "retention.hours");
    assert_eq!(deciding([file("retention.ms=1\nretention.hours=1"), vec![]]), "retention.ms");
    assert_eq!(deciding([file("retention.ms=1"), flag("retention.hours=1")]), "retention.hours");
}

#[test]
fn the_environment_is_matched_without_case_or_punctuation_and_other_names_are_passed_over() {
    let variables = [("DAYBOOK_SET_JOURNAL_DIRECTORIES", "a, b,"), ("DAYBOOK_PORT", "tcp://10.0.0.1:9092")];
    let values = resolve([environment(&variables)]).unwrap();
    assert_eq!(values.list("journalDirectories").collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn units_become_plain_numbers() {
    for (key, text, expected) in [
        ("segment.bytes", "1GiB", "1073741824"),
        ("segment.bytes", "10Mi", "10485760"),
        ("segment.bytes", "1.5 MB", "1500000"),
        ("segment.bytes", "-1", "-1"),
        ("retention.ms", "7d", "604800000"),
        ("retention.ms", "1h 30m", "5400000"),
        ("retention.ms", "9223372036854775807", "9223372036854775807"),
        ("retention.hours", "2d", "48"),
    ] {
        assert_eq!(TABLE.key(key).unwrap().parse(text).unwrap().to_string(), expected, "{key}={text}");
    }
    let values = resolve([flag("retention.ms=-1")]).unwrap();
    assert_eq!(values.duration("retention.hours"), Duration::from_secs(168 * 3600));
    assert_eq!(values.optional_duration("retention.ms"), None);
}

#[test]
fn a_value_that_would_have_to_be_guessed_or_rounded_is_refused() {
    for assignment in [
        "segment.bytes=1.024",
        "segment.bytes=1,024",
        "segment.bytes=1e+10",
        "segment.bytes=9EiB",
        "segment.bytes=7d",
        "segment.bytes=",
        "retention.ms=1GiB",
        "retention.ms=-2",
        "retention.ms=9223372036854775808",
        "retention.hours=90m",
        "num.partitions=0",
        "num.partitions=3 # a comment",
        "delete.enable=maybe",
        "journalDirectories=\"/data\"",
    ] {
        assert!(resolve([flag(assignment)]).is_err(), "{assignment}");
    }
}

#[test]
fn every_mistake_is_reported_with_its_place_and_the_next_step() {
    let errors = resolve([
        file("# one\nnum.partitons=3\nnum.partitions=many\ncolour=red\nssl.key.password=hunter2"),
        environment(&[("DAYBOOK_SET_SEGMENT_BYTE", "1")]),
        flag("num.partitions=3"),
    ]);
    let expected = [
        r#"f:2: "num.partitons" is not a setting. Did you mean num.partitions?"#,
        r#"f:3: num.partitions cannot be "many": expected a whole number from 1 to 100"#,
        r#"f:4: "colour" is not a setting. Remove it, or find its name in docs/settings.md"#,
        r#"f:5: "ssl.key.password" is not supported: there is no TLS"#,
        r#"DAYBOOK_SET_SEGMENT_BYTE: "SEGMENT_BYTE" is not a setting. Did you mean segment.bytes?"#,
    ];
    assert_eq!(errors.unwrap_err(), expected.join("\n"));
}

#[test]
fn a_harmless_foreign_key_gets_one_warning() {
    let values = resolve([file("zookeeper.connect=a\nzookeeper.connect=b")]).unwrap();
    assert_eq!(values.warnings().collect::<Vec<_>>(), [r#"f:2: "zookeeper.connect" has no effect: use etcd"#]);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = "num.partitions=3\ndelete.enable=true\ntimestamp.type=LogAppendTime\njournalDirectories=données,b\n";
    let expected = plain(&resolve([file(clean)]).unwrap());
    assert_eq!(expected[6].as_deref(), Some("données,b"));

    let untidy = "\n  num.partitions = 3 \t\n\n! note\ndelete.enable: TRUE\ntimestamp.type logappendtime\u{a0}\n\
                  journalDirectories=donn\\u00e9es,\\\n    b\\";
    let utf_16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for variant in [untidy.as_bytes(), windows.as_bytes(), clean.trim_end().as_bytes(), &utf_16] {
        assert_eq!(plain(&resolve([file(variant)]).unwrap()), expected, "{}", String::from_utf8_lossy(variant));
    }
}

#[test]
fn latin_1_may_be_in_a_comment_but_not_in_a_value() {
    assert!(resolve([file(b"# donn\xe9es\nnum.partitions=3")]).is_ok());
    assert!(resolve([file(b"journalDirectories=donn\xe9es")]).unwrap_err().contains("not UTF-8"));
}

#[test]
fn a_file_that_is_missing_or_endless_is_refused() {
    let error = |path: &str| Given::from_file(path.as_ref()).unwrap_err().to_string();
    assert!(error("/no/such/file").starts_with("/no/such/file: No such file"));
    assert!(error("/dev/zero").contains("over 1 MiB"));
}

#[test]
fn a_huge_key_or_value_is_not_repeated_whole() {
    let huge = "é".repeat(100_000);
    for assignment in [format!("{huge}=1"), format!("journalDirectories={huge}")] {
        assert!(resolve([flag(&assignment)]).unwrap_err().len() < 300);
    }
}

#[test]
fn a_files_value_may_name_variables() {
    let variable = |name: &str| match name {
        "IP" => Some("10.0.0.1".into()),
        "NESTED" => Some("${env:IP}".into()),
        "EMPTY" => Some(String::new()),
        "LONG" => Some("x".repeat(20_000)),
        _ => None,
    };
    let expand = |text| crate::given::expand(text, variable);
    assert_eq!(expand("A://[${env:IP}]:1,B://${env:IP}:2").unwrap(), "A://[10.0.0.1]:1,B://10.0.0.1:2");
    assert_eq!(expand("${env:NESTED} $IP ${IP}").unwrap(), "${env:IP} $IP ${IP}");
    for (text, expected) in [
        ("${env:UNSET}", "no value for \"UNSET\""),
        ("${env:EMPTY}:1", "no value for \"EMPTY\""),
        ("${env:IP", "not closed"),
        ("${env:LONG}${env:LONG}", "over 32767 bytes"),
    ] {
        assert!(expand(text).unwrap_err().contains(expected), "{text}");
    }
}

#[test]
fn pairs_are_checked_as_a_server_would_check_them() {
    use crate::{bookie, broker, topic};

    let warnings = broker::check("spec.config", [("log.retention.ms", "3d"), ("num.io.threads", "8")]).unwrap();
    assert!(matches!(&warnings[..], [only] if only.starts_with("spec.config: \"num.io.threads\" has no effect")));
    assert_eq!(bookie::check("spec.config", [("flushInterval", "5s")]), Ok(Vec::new()));
    assert_eq!(topic::check("spec.config", [("retention.ms", "30d")]).unwrap()["retention.ms"], "2592000000");
    for (errors, expected) in [
        (broker::check("f", [("num.partitons", "1")]).err(), "Did you mean num.partitions?"),
        (broker::check("f", [("group.min.session.timeout.ms", "1h")]).err(), "is above"),
        (broker::check("f", [("max.connections.per.ip.overrides", "a")]).err(), "IP:COUNT"),
        (bookie::check("f", [("diskUsageThreshold", "0.8")]).err(), "must not be above"),
        (
            topic::check("f", [("retention.ms", "soon"), ("message.format.version", "1")]).err(),
            "7d\nf: \"message.format.version\"",
        ),
    ] {
        let message = errors.unwrap().to_string();
        assert!(message.starts_with("f: ") && message.contains(expected), "{message}");
    }
}
