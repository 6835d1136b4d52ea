//! How each node is run. Every wait is short, so that a fault of a few seconds outlasts it.

use std::process::Command;

use daybook_tests::{daybook, python};

use super::node::{Node, Port, Role};
use super::{PARTITIONS, RECORDS_PER_SECOND, TOPIC};

const BOOKIE_SETTINGS: [&str; 2] = ["lostBookieRecoveryDelay=3s", "flushInterval=5s"];
const BROKER_SETTINGS: [&str; 7] = [
    "broker.session.timeout.ms=3s",
    "replica.lag.time.max.ms=3s",
    "log.segment.bytes=1MiB",
    "auto.create.topics.enable=false",
    "offsets.topic.num.partitions=1",
    "group.initial.rebalance.delay.ms=0",
    "group.min.session.timeout.ms=1s",
];

pub(super) fn command(node: Node, seed: u64) -> Command {
    match node.role {
        Role::Etcd => etcd(node),
        Role::Bookie => server("bookie", node, &BOOKIE_SETTINGS, &[format!("--data-dir={node:?}")]),
        Role::Broker => {
            server("broker", node, &BROKER_SETTINGS, &[format!("--peer-listen={}", node.address(Port::Peer))])
        }
        Role::Producer => client("produce", node, &[RECORDS_PER_SECOND.to_string(), format!("{seed} {node:?}")]),
        Role::Consumer => client("consume", node, &[]),
        Role::Scanner => client("scan", node, &[]),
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

fn client(verb: &str, node: Node, rest: &[String]) -> Command {
    let bootstrap = list(Role::Broker, |broker| broker.address(Port::MainProxy).to_string());
    let mut client = python("history.py");
    client.args([verb, &bootstrap, TOPIC, &PARTITIONS.to_string(), &node.index.to_string()]).args(rest);
    client
}

fn list(role: Role, each: impl Fn(Node) -> String) -> String {
    role.nodes().map(each).collect::<Vec<_>>().join(",")
}
