//! The names, types and labels that are served, against the manual and against Prometheus's conventions.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Seek, Write};
use std::process::Command;

use daybook_tests::{Authority, Cluster, Process, Server, repository};

use super::{await_sums, commit, hours_old};

/// By name: the type, and the labels.
type Families = BTreeMap<String, (String, BTreeSet<String>)>;

const EVERY_SERVER: [&str; 2] = ["Every process", "Brokers and bookies"];
const ONE_SHARD: &str = "--set=offsets.topic.num.partitions=1";
/// All that the text format gives a meaning to, and some that a parser might.
const ODD_GROUP: &str = "a\"} 1\nforged{b=\"\\n,é#\t\r\0";

fn documented(sections: &[&str]) -> Families {
    let manual = std::fs::read_to_string(repository().join("docs/metrics.md")).unwrap();
    let is_wanted = |section: &&str| EVERY_SERVER.iter().chain(sections).any(|it| section.lines().next() == Some(it));
    let rows = manual.split("\n## ").filter(is_wanted).flat_map(str::lines).filter_map(|row| row.strip_prefix("| `"));
    let family = |row: &str| {
        let (series, rest) = row.split_once("` | ").unwrap();
        let mut words = series.split(['{', ',', '}']).filter(|word| !word.is_empty()).map(String::from);
        (words.next().unwrap(), (rest.split(' ').next().unwrap().to_owned(), words.collect()))
    };
    rows.map(family).collect()
}

fn served(page: &str) -> Families {
    let family = |text: &str| {
        let mut lines = text.lines();
        let (name, kind) = lines.next().unwrap().split_once(' ').unwrap();
        // The last sample, since the odd group sorts before the plain one.
        let sample = lines.rfind(|line| line.starts_with(name)).unwrap_or_default();
        let labels = sample.split_once('{').into_iter().flat_map(|(_, labels)| labels.split("\","));
        let labels = labels.map(|label| label.split('=').next().unwrap().to_owned());
        (name.to_owned(), (kind.to_owned(), labels.collect()))
    };
    page.split("\n# TYPE ").skip(1).map(family).collect()
}

#[track_caller]
fn assert_same<T: PartialEq + std::fmt::Debug>(served: &BTreeMap<String, T>, documented: &BTreeMap<String, T>) {
    let names: BTreeSet<_> = served.keys().chain(documented.keys()).collect();
    let pairs = names.into_iter().map(|name| (name, served.get(name), documented.get(name)));
    let different: Vec<_> = pairs.filter(|(_, served, documented)| served != documented).collect();
    assert!(different.is_empty(), "as served, and as in docs/metrics.md: {different:?}");
}

fn page(server: &Server) -> String {
    server.http_get("/metrics").1
}

#[track_caller]
fn assert_promtool_accepts(page: &str) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(page.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let mut promtool = Process::spawn_reading(Command::new("promtool").args(["check", "metrics"]), file);
    assert!(promtool.wait().success(), "{}{}", promtool.stdout(), promtool.stderr());
}

/// Gives every family a sample.
fn work(broker: &Server) {
    broker.client().create_topic("t", 1, 1, &[]);
    broker.client().produce_batch("t", 0, &hours_old(&[1])).unwrap();
    for group in [ODD_GROUP, "plain"] {
        commit(broker, group, "t", &[(0, 0)]);
    }
    let odd = "kafka_consumergroup_lag_sum{consumergroup=\"a\\\"} 1\\nforged{b=\\\"\\\\n,é#\t\r\0\",topic=\"t\"}";
    let plain = r#"kafka_consumergroup_lag_sum{consumergroup="plain",topic="t"}"#;
    let known = ("daybook_group_lag_unknown_partitions", Some(0.0));
    await_sums(std::slice::from_ref(broker), &[(odd, Some(1.0)), (plain, Some(1.0)), known]);
}

#[test]
fn the_manual_lists_exactly_what_is_served_and_every_family_is_there_from_the_start() {
    let authority = Authority::new("public");
    let issued = authority.issue("server");
    let (cert, key) = (issued.cert.display(), issued.key.display());
    let tls = [format!("--set=https.tls.cert={cert}"), format!("--set=https.tls.key={key}")];
    let server = Server::standalone(&[ONE_SHARD, "--https=127.0.0.1:0", &tls[0], &tls[1]]);
    let documented = documented(&["TLS", "Brokers", "Bookies"]);
    let types = |families: &Families| families.iter().map(|(name, it)| (name.clone(), it.0.clone())).collect();
    assert_same::<String>(&types(&served(&page(&server))), &types(&documented));

    work(&server);
    assert_same(&served(&page(&server)), &documented);
}

#[test]
#[ignore = "needs etcd and promtool"]
fn promtool_accepts_each_role_and_each_serves_its_own_part_of_the_manual() {
    let cluster = Cluster::start(1, 1, &[ONE_SHARD, "--set=offsets.topic.replication.factor=1"]);
    let standalone = Server::standalone(&[ONE_SHARD]);
    work(&cluster.brokers[0]);
    work(&standalone);
    let [broker, bookie, standalone] = [&cluster.brokers[0], &cluster.bookies[0], &standalone].map(page);
    [&broker, &bookie, &standalone].into_iter().for_each(|page| assert_promtool_accepts(page));

    assert_same(&served(&broker), &documented(&["Brokers"]));
    let mut own = served(&bookie);
    own.retain(|name, _| !name.starts_with("daybook_ledger_"));
    assert_same(&own, &documented(&["Bookies"]));
}
