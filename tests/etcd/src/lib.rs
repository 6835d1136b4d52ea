//! A real etcd on loopback, for one test. It runs the `etcd` on the `PATH`, and panics if anything goes wrong.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const HTTP_TIMEOUT: Duration = Duration::from_secs(2);
/// Another test may take a port between its being picked here and etcd's binding it.
const START_ATTEMPTS: usize = 5;

/// Dropping it kills every member and deletes their data.
pub struct EtcdCluster {
    members: Vec<Member>,
    directory: TempDir,
}

struct Member {
    client_port: u16,
    peer_port: u16,
    process: Option<Child>,
}

impl EtcdCluster {
    /// Returns once every member is healthy.
    pub fn start(members: usize) -> Self {
        let mut failure = String::new();
        for _ in 0..START_ATTEMPTS {
            let members = free_ports(members * 2);
            let members =
                members.chunks(2).map(|ports| Member { client_port: ports[0], peer_port: ports[1], process: None });
            let mut cluster = Self { members: members.collect(), directory: TempDir::new().unwrap() };
            (0..cluster.members.len()).for_each(|member| cluster.spawn(member));
            match cluster.await_health() {
                Ok(()) => return cluster,
                Err(log) => failure = log,
            }
        }
        panic!("etcd did not start:\n{failure}");
    }

    /// Every member's client URL, whether or not it is running.
    pub fn urls(&self) -> Vec<String> {
        self.members.iter().map(|member| url(member.client_port)).collect()
    }

    /// Waits until some member says that it leads. No member may be paused.
    pub fn leader(&self) -> usize {
        let leads = |member: &Member| member.get("/metrics").contains("\netcd_server_is_leader 1");
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            if let Some(leader) = self.members.iter().position(leads) {
                return leader;
            }
            assert!(Instant::now() < deadline, "etcd has no leader");
            sleep(POLL_INTERVAL);
        }
    }

    pub fn kill(&mut self, member: usize) {
        self.members[member].kill();
    }

    /// Starts a killed member again, on its old data and ports. It does not wait, since there may be no quorum yet.
    pub fn restart(&mut self, member: usize) {
        self.kill(member);
        self.spawn(member);
    }

    pub fn save_snapshot(&self, file: &Path) {
        etcdctl(Command::new("etcdctl").args(["--endpoints", &self.urls()[0], "snapshot", "save"]).arg(file));
    }

    /// Starts a cluster of one member anew at the same address: empty, or from a snapshot.
    pub fn replace(&mut self, snapshot: Option<&Path>) {
        assert_eq!(self.members.len(), 1);
        self.kill(0);
        let (data, peer) = (self.directory.path().join("member-0"), url(self.members[0].peer_port));
        fs::remove_dir_all(&data).unwrap();
        if let Some(snapshot) = snapshot {
            let mut restore = Command::new("etcdctl");
            restore.args(["snapshot", "restore"]).arg(snapshot).arg("--data-dir").arg(&data);
            restore.args(["--name", "member-0", "--initial-cluster", &format!("member-0={peer}")]);
            etcdctl(restore.args(["--initial-advertise-peer-urls", &peer]));
        }
        self.spawn(0);
        self.await_health().unwrap();
    }

    /// Stops the process without closing its sockets.
    pub fn pause(&self, member: usize) {
        self.members[member].signal(Signal::STOP);
    }

    pub fn resume(&self, member: usize) {
        self.members[member].signal(Signal::CONT);
    }

    fn log(&self, member: usize) -> PathBuf {
        self.directory.path().join(format!("{member}.log"))
    }

    fn spawn(&mut self, index: usize) {
        let name = |member: usize| format!("member-{member}");
        let peers = self.members.iter().enumerate().map(|(i, member)| format!("{}={}", name(i), url(member.peer_port)));
        let (client, peer) = (url(self.members[index].client_port), url(self.members[index].peer_port));
        let process = Command::new("etcd")
            .args(["--name", &name(index), "--initial-cluster", &peers.collect::<Vec<_>>().join(",")])
            .args(["--listen-client-urls", &client, "--advertise-client-urls", &client])
            .args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer])
            .arg("--data-dir")
            .arg(self.directory.path().join(name(index)))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(self.log(index)).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run etcd ({error}): install it, or use tests/run"));
        self.members[index].process = Some(process);
    }

    /// Fails with the log of a member that has exited.
    fn await_health(&mut self) -> Result<(), String> {
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let healthy = self.members.iter().all(|member| member.get("/health").contains(r#""health":"true""#));
            if let Some(exited) = self.members.iter_mut().position(Member::has_exited) {
                return Err(fs::read_to_string(self.log(exited)).unwrap());
            }
            if healthy {
                return Ok(());
            }
            assert!(Instant::now() < deadline, "etcd is not healthy:\n{}", fs::read_to_string(self.log(0)).unwrap());
            sleep(POLL_INTERVAL);
        }
    }
}

impl Member {
    /// The whole HTTP response, or as much as arrived.
    fn get(&self, path: &str) -> String {
        let mut response = String::new();
        let _ = TcpStream::connect(("127.0.0.1", self.client_port)).and_then(|mut stream| {
            stream.set_read_timeout(Some(HTTP_TIMEOUT))?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())?;
            stream.read_to_string(&mut response)
        });
        response
    }

    fn has_exited(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().expect("the member is running")), signal).unwrap();
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.kill();
    }
}

fn etcdctl(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run etcdctl ({error}): install it"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

fn free_ports(count: usize) -> Vec<u16> {
    let held: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    held.iter().map(|listener| listener.local_addr().unwrap().port()).collect()
}
