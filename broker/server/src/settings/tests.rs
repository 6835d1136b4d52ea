//! Kafka's settings mean here what they mean there, or say why not.

use std::collections::BTreeMap;
use std::path::Path;

use daybook_settings::broker::BROKER_TABLE;
use daybook_settings::topic::plain_value;
use daybook_settings::{Given, Source};
use daybook_wire::Codec;

use super::describe::{ConfigSource, ConfigType};
use super::*;

const BROKER: Role = Role::Broker { peer_listen: None };
const HOUR: Duration = Duration::from_secs(3600);

fn machine(memory_limit: Option<u64>) -> Machine {
    Machine { cores: 6, memory_limit, host_name: "box".into() }
}

fn fixture(name: &str) -> Vec<Given> {
    Given::from_file(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/settings/fixtures").join(name)).unwrap()
}

fn flags(assignments: &[&str]) -> Vec<Given> {
    assignments.iter().map(|text| Given::assignment(text, Source::Flag("--set".into())).unwrap()).collect()
}

fn load(role: &Role, given: Vec<Given>) -> Result<BrokerSettings, String> {
    let mut values = Values::resolve(&[&BROKER_TABLE], given).map_err(|errors| errors.to_string())?;
    BrokerSettings::new(&mut values, role, &machine(None)).map_err(|error| error.to_string())
}

fn addresses(settings: &BrokerSettings) -> Vec<String> {
    let all = settings.listeners.iter().chain(&settings.peer_listener);
    all.map(|listener| format!("{} {} as {}", listener.name, listener.bind, listener.advertised)).collect()
}

fn warned_keys(settings: &BrokerSettings) -> Vec<&str> {
    settings.layers.at_start.warnings().map(|warning| warning.split('"').nth(1).unwrap()).collect()
}

fn own(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), plain_value(name, value).unwrap())).collect()
}

#[test]
fn the_file_of_a_kafka_with_zookeeper_loads() {
    let settings = load(&Role::Standalone, fixture("zookeeper.properties")).unwrap();
    assert_eq!((settings.id, settings.network.threads), (Some(0), 3));
    assert_eq!(addresses(&settings), ["PLAINTEXT 127.0.0.1:9092 as 127.0.0.1:9092"]);
    let expected =
        ["num.io.threads", "num.recovery.threads.per.data.dir", "zookeeper.connect", "zookeeper.connection.timeout.ms"];
    assert_eq!(warned_keys(&settings), expected);
    assert!(
        settings
            .layers
            .at_start
            .warnings()
            .any(|warning| warning.contains("zookeeper") && warning.contains("--metadata"))
    );
}

#[test]
fn the_file_of_a_kafka_with_kraft_loads_without_its_controller_port() {
    let settings = load(&BROKER, fixture("kraft.properties")).unwrap();
    assert_eq!(settings.id, Some(1));
    assert_eq!(addresses(&settings), ["PLAINTEXT 0.0.0.0:9092 as localhost:9092", "PEER 0.0.0.0:0 as box:0"]);
    assert!(warned_keys(&settings).contains(&"log.dirs"), "a broker keeps no data");
}

#[test]
fn defaults_follow_the_role_and_the_machine() {
    let new = |role, limit| {
        BrokerSettings::new(&mut Values::resolve(&[&BROKER_TABLE], []).unwrap(), role, &machine(limit)).unwrap()
    };
    let (laptop, pod) = (new(&Role::Standalone, None), new(&BROKER, Some(4096 * MIB)));
    assert_eq!((laptop.log.tail_cache_bytes, laptop.network.queued_max_request_bytes), (64 << 20, 128 << 20));
    assert_eq!((pod.log.tail_cache_bytes, pod.network.queued_max_request_bytes), (1024 << 20, 512 << 20));
    assert_eq!(laptop.groups.initial_rebalance_delay, Duration::ZERO);
    assert_eq!(pod.groups.initial_rebalance_delay, Duration::from_secs(3));
    assert_eq!((pod.network.threads, pod.admin.default_replication_factor), (6, 3));
    assert_eq!(pod.topics.resolve(&own(&[])).unwrap().min_insync_replicas, 2);
}

#[test]
fn a_listener_on_all_addresses_advertises_a_name_that_can_be_reached() {
    let all = || flags(&["listeners=0.0.0.0"]);
    assert_eq!(addresses(&load(&Role::Standalone, all()).unwrap()), ["PLAINTEXT 0.0.0.0:9092 as localhost:9092"]);
    assert_eq!(addresses(&load(&BROKER, all()).unwrap())[0], "PLAINTEXT 0.0.0.0:9092 as box:9092");
}

#[test]
fn peers_use_the_inter_broker_listeners_host_and_never_what_clients_are_told() {
    let given = flags(&[
        "listeners=outside://:19092, INSIDE://:9092",
        "advertised.listeners=OUTSIDE://gateway:443,inside://kafka-0:9092",
        "inter.broker.listener.name=INSIDE",
    ]);
    let expected =
        ["OUTSIDE 0.0.0.0:19092 as gateway:443", "INSIDE 0.0.0.0:9092 as kafka-0:9092", "PEER 0.0.0.0:0 as box:0"];
    assert_eq!(addresses(&load(&BROKER, given.clone()).unwrap()), expected);
    let bound = [given.clone(), flags(&["listeners=OUTSIDE://:19092,INSIDE://10.0.0.8:9092"])].concat();
    assert_eq!(addresses(&load(&BROKER, bound).unwrap())[2], "PEER 10.0.0.8:0 as 10.0.0.8:0");
    let role = Role::Broker { peer_listen: Some(Address::parse("10.0.0.7:9093", 0).unwrap()) };
    assert_eq!(addresses(&load(&role, given).unwrap())[2], "PEER 10.0.0.7:9093 as 10.0.0.7:9093");
}

#[test]
fn port_and_host_name_set_the_listener() {
    let listener = |given| addresses(&load(&Role::Standalone, given).unwrap()).remove(0);
    assert_eq!(listener(flags(&["port=1"])), "PLAINTEXT 127.0.0.1:1 as 127.0.0.1:1");
    assert_eq!(listener(flags(&["host.name=box", "port=1"])), "PLAINTEXT box:1 as box:1");
    assert_eq!(listener(flags(&["listeners=a:2", "port=1"])), "PLAINTEXT a:2 as a:2");
}

#[test]
fn a_flag_overrides_an_id_that_the_file_gives_under_its_other_name() {
    assert_eq!(load(&BROKER, [fixture("kraft.properties"), flags(&["broker.id=7"])].concat()).unwrap().id, Some(7));
    assert_eq!(load(&BROKER, flags(&["broker.id=-1"])).unwrap().id, None);
}

#[test]
fn a_listener_has_its_own_keys_before_those_for_all() {
    let environment =
        Given::new("LISTENER_NAME_OUT_SIDE_SSL_KEYSTORE_LOCATION", "own", Source::Environment("X".into()));
    let given = flags(&[
        "listeners=SASL_PLAINTEXT://:1,SSL://:2,OUT-SIDE://:3",
        "listener.security.protocol.map=out-side:sasl_ssl",
        "ssl.keystore.location=shared",
        "ssl.truststore.location=clients",
        "ssl.client.auth=required",
        "listener.name.out-side.connections.max.reauth.ms=1h",
        "listener.name.out-side.scram-sha-512.sasl.jaas.config=ScramLoginModule required;",
    ]);
    let security = load(&Role::Standalone, [given, vec![environment]].concat()).unwrap().security;
    let shown = security.listeners.iter().map(|terms| {
        let login = match &terms.login {
            Login::None => "none".into(),
            Login::Certificate(_) => "certificate".into(),
            Login::Sasl(sasl) => format!("{} for {:?}", sasl.mechanisms[0].name(), sasl.lifetime),
        };
        format!("{:?} {:?} {login}", terms.tls.as_ref().map(|tls| &tls.identity.key), terms.client_ca())
    });
    let expected = [
        "None None SCRAM-SHA-256 for None",
        r#"Some("shared") Some("clients") certificate"#,
        r#"Some("own") None PLAIN for Some(3600s)"#,
    ];
    assert_eq!(shown.collect::<Vec<_>>(), expected);
}

#[test]
fn what_cannot_be_honoured_is_refused_with_the_next_step() {
    for (given, expected) in [
        (&["listeners=SSL://:9093"][..], "the listener SSL needs a certificate"),
        (&["listeners=SSL://:1", "ssl.keystore.location=a", "ssl.client.auth=required"], "needs the CAs"),
        (&["listeners=A://:1", "listener.security.protocol.map=A:TLS"], "NAME:PROTOCOL"),
        (&["listeners=OUT://:1", "listener.security.protocol.map=OUTSIDE:SASL_SSL"], "it lacks the listener OUT"),
        (&["listener.name.plaintext.ssl.client.auth=required"], "has no TLS"),
        (&["listener.name.plaintext.sasl.enabled.mechanisms=PLAIN"], "has no SASL"),
        (&["listeners=SSL://:1", "listener.name.ssl.ssl.truststore.location=a"], "asks for no certificate"),
        (&["listener.name.other.ssl.client.auth=required"], "no listener has that name"),
        (&["listeners=SASL_PLAINTEXT://:1"], "Set cluster.tls.ca, cluster.tls.cert and cluster.tls.key"),
        (&["ssl.keystore.password=hunter2"], "PEM files with no password"),
        (&["listener.name.a.ssl.keystore.key=hunter2"], "PEM files with no password"),
        (&["ssl.keystore.type=JKS"], "expected PEM"),
        (&["listener.name.a.plain.sasl.jaas.config=hunter2"], "users are not listed in settings"),
        (&["sasl.enabled.mechanisms=PLAIN,GSSAPI"], "any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512"),
        (&["sasl.kerberos.service.name=kafka"], "no Kerberos"),
        (&["authorizer.class.name=x"], "StandardAuthorizer"),
        (&["super.users=User:a,User:b"], "User:NAME;User:NAME"),
        (&["log.cleanup.policy=compact,tidy"], "any of compact, delete"),
        (&["group.consumer.session.timeout.ms=10s"], "group.consumer.min.session.timeout.ms is above"),
        (&["log.retention.hour=1"], "Did you mean log.retention.hours?"),
        (&["retention.ms=1"], "Did you mean log.retention.ms?"),
        (&["num.partitions=10001"], "10000"),
        (&["offsets.topic.num.partitions=10001"], "10000"),
        (&["security.inter.broker.protocol=SSL"], "secure their peers by cluster.tls.ca"),
        (&["listeners="], "none for clients"),
        (&["listeners=:1,:2"], "two addresses named PLAINTEXT"),
        (&["advertised.listeners=OTHER://a:1"], "no listener is named OTHER"),
        (&["advertised.listeners=0.0.0.0:1"], "clients cannot connect"),
        (&["inter.broker.listener.name=OTHER"], "no listener has that name"),
        (&["broker.id=1", "node.id=2"], "Remove one"),
        (&["max.connections.per.ip.overrides=somewhere"], "IP:COUNT"),
        (&["group.min.session.timeout.ms=1h"], "is above group.max.session.timeout.ms"),
    ] {
        let message = load(&BROKER, flags(given)).unwrap_err();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{given:?}: {message}");
    }
}

#[test]
fn a_topic_falls_back_on_the_broker_and_says_so() {
    let topics = load(&BROKER, flags(&["log.retention.minutes=120", "compression.type=ZSTD"])).unwrap().topics;
    let inherited = topics.resolve(&own(&[])).unwrap();
    assert_eq!((inherited.retention, inherited.segment_age), (Some(2 * HOUR), 168 * HOUR));
    assert_eq!(inherited.compression, Some(Codec::Zstd));

    let own = own(&[("retention.ms", "-1"), ("retention.bytes", "1GiB")]);
    let settings = topics.resolve(&own).unwrap();
    assert_eq!((settings.retention, settings.retention_bytes), (None, Some(1 << 30)));

    let described = topics.describe(&own);
    let shown = |name| {
        let key = described.iter().find(|key| key.name == name).unwrap();
        let synonyms = key.synonyms.iter().map(|synonym| format!("{}={}", synonym.name, synonym.value));
        (key.value.as_deref().unwrap(), key.source, synonyms.collect::<Vec<_>>().join(" "))
    };
    let chain = "retention.ms=-1 log.retention.minutes=120 log.retention.hours=168";
    assert_eq!(shown("retention.ms"), ("-1", ConfigSource::Topic, chain.into()));
    assert_eq!(shown("retention.bytes").0, "1073741824");
    assert_eq!(shown("compression.type").1, ConfigSource::StaticBroker);
    assert_eq!(shown("segment.ms"), ("604800000", ConfigSource::Default, String::new()));
}

#[test]
fn the_cleanup_policy_is_a_list() {
    let topics = load(&BROKER, vec![]).unwrap().topics;
    for (policy, expected) in [("compact", (true, false)), (" delete, Compact", (true, true)), ("", (false, false))] {
        let settings = topics.resolve(&own(&[("cleanup.policy", policy)])).unwrap();
        assert_eq!((settings.compact, settings.delete), expected, "{policy:?}");
    }
    let from_a_later_release = BTreeMap::from([("cleanup.policy".into(), "archive".into())]);
    assert!(topics.resolve(&from_a_later_release).is_err());
}

#[test]
fn a_live_value_wins_over_any_from_the_start_and_one_from_a_later_release_is_not_guessed_at() {
    let at_start = load(&BROKER, flags(&["log.retention.hours=1"])).unwrap();
    let with = |name: &str, value: &str| {
        let overrides = Overrides { cluster: [(name.into(), value.into())].into(), ..Overrides::default() };
        at_start.overridden(overrides).0.topics.resolve(&own(&[])).map(|settings| settings.retention)
    };
    assert_eq!(with("log.retention.ms", "7200000"), Ok(Some(2 * HOUR)));
    assert_eq!(with("not.yet.a.key", "1"), Ok(Some(HOUR)));
    assert!(with("log.cleanup.policy", "archive").is_err());
}

#[test]
fn a_broker_describes_the_values_in_force() {
    let described = load(&BROKER, flags(&["connections.max.idle.ms=1m", "listeners=box"])).unwrap().describe();
    let shown = |name| {
        let key = described.iter().find(|key| key.name == name).unwrap();
        (key.value.as_deref(), key.source, key.config_type)
    };
    assert_eq!(shown("connections.max.idle.ms"), (Some("60000"), ConfigSource::StaticBroker, ConfigType::Long));
    assert_eq!(shown("num.network.threads"), (Some("6"), ConfigSource::Default, ConfigType::Int));
    assert_eq!(shown("listeners").0, Some("PLAINTEXT://box:9092"));
    assert_eq!(shown("broker.rack"), (None, ConfigSource::Default, ConfigType::String));
}

#[test]
fn moving_the_listeners_from_under_an_advertised_address_is_warned_of() {
    let warns = |later: &[&str]| {
        let settings = load(&Role::Standalone, [fixture("kraft.properties"), flags(later)].concat()).unwrap();
        warned_keys(&settings).contains(&"advertised.listeners")
    };
    assert!(warns(&["listeners=127.0.0.1:0"]) && warns(&["port=1"]));
    assert!(!warns(&[]) && !warns(&["listeners=127.0.0.1:0", "advertised.listeners=box:1"]));
}

#[test]
fn a_setting_that_asks_for_what_is_always_so_is_accepted() {
    const UNCLEAN: &str = "unclean.leader.election.enable";
    let settings = load(&BROKER, flags(&["security.inter.broker.protocol=PLAINTEXT"])).unwrap();
    assert_eq!(settings.topics.resolve(&own(&[(UNCLEAN, "false")])), settings.topics.resolve(&own(&[])));
    assert!(plain_value("remote.storage.enable", "true").is_err());
}
