//! Every process of a run, and the network between them.
//!
//! They share one folder, where each has its data under its name, and one log for all its lives. Starting one waits for
//! nothing, since what it needs may be down.

mod commands;
mod ledgers;
mod members;
mod network;
mod node;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use daybook_ledger::BookieId;
use daybook_tests::{Client, Signal};
use rustix::process::{Pid, kill_process};
use tempfile::TempDir;

pub(super) use self::ledgers::Ledgers;
use self::network::Network;
pub(super) use self::network::Way;
use self::node::Port;
pub(super) use self::node::{Node, Role};

pub(super) const TOPIC: &str = "t";
pub(super) const PARTITIONS: usize = 6;
/// Of each of the pipeline's topics.
pub(super) const PIPELINE_PARTITIONS: usize = 2;
/// Of each producer.
pub(super) const RECORDS_PER_SECOND: usize = 100;

pub(super) struct Site {
    pub(super) network: Arc<Network>,
    seed: u64,
    processes: BTreeMap<Node, Process>,
    folder: TempDir,
}

struct Process {
    child: Child,
    may_end: bool,
}

impl Site {
    pub(super) fn new(seed: u64) -> Self {
        let network = Arc::new(Network::default());
        for node in Role::SERVERS.into_iter().flat_map(Role::nodes) {
            network.proxy(node, node.address(Port::MainProxy), node.address(Port::Main));
        }
        for node in Role::Etcd.nodes() {
            network.proxy(node, node.address(Port::PeerProxy), node.address(Port::Peer));
        }
        Self { network, seed, processes: BTreeMap::new(), folder: TempDir::with_prefix("daybook-faults-").unwrap() }
    }

    pub(super) fn history(&self) -> PathBuf {
        self.folder.path().join("history")
    }

    pub(super) fn client(&self) -> Client {
        Client::new(Role::Broker.nodes().map(|broker| broker.address(Port::Main)).collect())
    }

    pub(super) fn start(&mut self, node: Node) {
        self.spawn(node, &mut commands::command(node, self.seed));
    }

    fn spawn(&mut self, node: Node, command: &mut Command) {
        let append = |path| File::options().append(true).create(true).open(path).unwrap();
        let is_server = Role::SERVERS.contains(&node.role);
        let stdout = if is_server { File::create(self.file(node, "out")).unwrap() } else { append(self.history()) };
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(stdout).stderr(append(self.file(node, "log")));
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run {node:?} ({error}): use tests/run"));
        self.network.introduce(node, child.id());
        let earlier = self.processes.insert(node, Process { child, may_end: node.role == Role::Scanner });
        assert!(earlier.is_none(), "{node:?} was running");
    }

    pub(super) fn signal(&mut self, node: Node, signal: Signal) {
        self.assert_none_has_ended();
        let process = self.processes.get_mut(&node).unwrap();
        process.may_end |= signal == Signal::TERM;
        kill_process(Pid::from_child(&process.child), signal).unwrap();
    }

    pub(super) fn kill(&mut self, node: Node) {
        self.assert_none_has_ended();
        self.processes.remove(&node);
    }

    /// How it ended, if it has. Then it may be started again.
    pub(super) fn reap(&mut self, node: Node) -> Option<ExitStatus> {
        let status = self.processes.get_mut(&node).unwrap().child.try_wait().unwrap()?;
        self.processes.remove(&node);
        Some(status)
    }

    pub(super) fn wipe(&mut self, node: Node) {
        self.kill(node);
        fs::remove_dir_all(self.folder.path().join(format!("{node:?}"))).unwrap();
    }

    /// The id in a broker's or a bookie's ready line, once its present life has printed that.
    pub(super) fn id(&self, node: Node) -> Result<String, String> {
        let output = fs::read_to_string(self.file(node, "out")).unwrap();
        let id = output.split_once(" id=").and_then(|(_, rest)| rest.split_once(' '));
        id.map(|(id, _)| id.to_owned()).ok_or_else(|| format!("{node:?} is not ready"))
    }

    pub(super) fn bookie_id(&self, node: Node) -> Result<BookieId, String> {
        self.id(node).map(|id| id.try_into().unwrap())
    }

    pub(super) fn assert_none_has_ended(&mut self) {
        for (node, process) in self.processes.iter_mut().filter(|(_, process)| !process.may_end) {
            if let Some(status) = process.child.try_wait().unwrap() {
                panic!("{node:?} ended by itself, with {status}");
            }
        }
    }

    /// A panic in a request's handler does not end the process.
    pub(super) fn assert_none_has_panicked(&self) {
        for node in Role::Bookie.nodes().chain(Role::Broker.nodes()) {
            let mut lines = BufReader::new(File::open(self.file(node, "log")).unwrap()).lines().map(Result::unwrap);
            assert_eq!(lines.find(|line| line.contains("panic")), None, "in the log of {node:?}");
        }
    }

    fn file(&self, node: Node, extension: &str) -> PathBuf {
        self.folder.path().join(format!("{node:?}.{extension}"))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("The seed was {}. The history, logs and data are in {}", self.seed, self.folder.path().display());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
