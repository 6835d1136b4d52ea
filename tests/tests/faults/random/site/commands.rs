//! How each node is run. Every wait is short, so that a fault of a few seconds outlasts it.

use std::process::Command;

use daybook_tests::{daybook, java, python};

use super::node::{Node, Port, Role};
use super::{PARTITIONS, PIPELINE_PARTITIONS, RECORDS_PER_SECOND, TOPIC};

const BOOKIE_SETTINGS: [&str; 2] = ["lostBookieRecoveryDelay=3s", "flushInterval=5s"];
const BROKER_SETTINGS: [&str; 15] = [
    "broker.session.timeout.ms=3s",
    "replica.lag.time.max.ms=3s",
    "log.segment.bytes=1MiB",
    "auto.create.topics.enable=false",
    "offsets.topic.num.partitions=1",
    "group.initial.rebalance.delay.ms=0",
    "group.min.session.timeout.ms=1s",
    "group.consumer.min.session.timeout.ms=3s",
    "group.consumer.session.timeout.ms=3s",
    "group.consumer.min.heartbeat.interval.ms=500",
    "group.consumer.heartbeat.interval.ms=500",
    "offsets.topic.segment.bytes=1MiB",
    "transaction.state.log.segment.bytes=1MiB",
    "transaction.state.log.num.partitions=2",
    "log.cleaner.backoff.ms=1s",
];

pub(super) fn command(node: Node, seed: u64) -> Command {
    match node.role {
        Role::Etcd => etcd(node),
        Role::Bookie => server("bookie", node, &BOOKIE_SETTINGS, &[format!("--data-dir={node:?}")]),
        Role::Broker => {
            server("broker", node, &BROKER_SETTINGS, &[format!("--peer-listen={}", node.address(Port::Peer))])
        }
        Role::Producer => {
            let mut producer = history("produce", node);
            producer.args([RECORDS_PER_SECOND.to_string(), format!("{seed} {node:?}")]);
            producer
        }
        Role::Consumer => history("consume", node),
        Role::First => client(java("java", "Transform"), &[], PIPELINE_PARTITIONS, node),
        Role::Second => pipeline("transform", node),
        Role::Observer => pipeline("observe", node),
        Role::Scanner if node.index == 0 => history("scan", node),
        Role::Scanner => pipeline("scan", node),
    }
}

fn etcd(node: Node) -> Command {
    let members = list(Role::Etcd, |member| format!("{member:?}={}", member.url(Port::PeerProxy)));
    let mut etcd = Command::new("etcd");
    etcd.args([format!("--name={node:?}"), format!("--data-dir={node:?}"), format!("--initial-cluster={members}")])
        .args(["--listen-client-urls", &node.url(Port::Main), "--advertise-client-urls", &node.url(Port::MainProxy)])
        .args([
            "--listen-peer-urls",
            &node.url(Port::Peer),
            "--initial-advertise-peer-urls",
            &node.url(Port::PeerProxy),
        ]);
    etcd
}

fn server(verb: &str, node: Node, settings: &[&str], flags: &[String]) -> Command {
    let mut server = daybook();
    server.args([verb, "--metadata-wait", "--metadata", &list(Role::Etcd, |member| member.url(Port::MainProxy))]);
    for (flag, port) in [("listen", Port::Main), ("advertise", Port::MainProxy), ("http", Port::Http)] {
        server.arg(format!("--{flag}={}", node.address(port)));
    }
    server.args(settings.iter().map(|setting| format!("--set={setting}"))).args(flags);
    server
}

fn history(verb: &str, node: Node) -> Command {
    client(python("history.py"), &[verb], PARTITIONS, node)
}

fn pipeline(verb: &str, node: Node) -> Command {
    client(python("pipeline.py"), &[verb], PIPELINE_PARTITIONS, node)
}

fn client(mut client: Command, verb: &[&str], partitions: usize, node: Node) -> Command {
    let bootstrap = list(Role::Broker, |broker| broker.address(Port::MainProxy).to_string());
    client.args(verb).args([&bootstrap, TOPIC, &partitions.to_string(), &node.index.to_string()]);
    client
}

fn list(role: Role, each: impl Fn(Node) -> String) -> String {
    role.nodes().map(each).collect::<Vec<_>>().join(",")
}
