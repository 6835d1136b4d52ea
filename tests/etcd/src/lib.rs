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

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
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
    tls: Option<EtcdTls>,
    flags: Vec<String>,
}

/// PEM files. With them, etcd takes only clients whose certificates `ca` has signed.
#[derive(Clone)]
pub struct EtcdTls {
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
}

struct Member {
    client_port: u16,
    peer_port: u16,
    /// For `/health` and `/metrics`, which stay plain.
    metrics_port: u16,
    process: Option<Child>,
}

impl EtcdCluster {
    /// Returns once every member is healthy.
    pub fn start(members: usize) -> Self {
        Self::start_with(members, None)
    }

    pub fn start_with(members: usize, tls: Option<EtcdTls>) -> Self {
        Self::launch(members, tls, &[])
    }

    /// Every member gets these flags too.
    pub fn start_with_flags(members: usize, flags: &[String]) -> Self {
        Self::launch(members, None, flags)
    }

    fn launch(members: usize, tls: Option<EtcdTls>, flags: &[String]) -> Self {
        let mut failure = String::new();
        for _ in 0..START_ATTEMPTS {
            let (members, directory) = (Member::on_free_ports(members), TempDir::new().unwrap());
            let mut cluster = Self { members, directory, tls: tls.clone(), flags: flags.to_vec() };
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
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        self.members.iter().map(|member| format!("{scheme}://127.0.0.1:{}", member.client_port)).collect()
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

    /// Finds ports for one more member, and gives its index. It is neither started nor made known to the others.
    pub fn reserve(&mut self) -> usize {
        self.members.extend(Member::on_free_ports(1));
        self.members.len() - 1
    }

    pub fn peer_url(&self, member: usize) -> String {
        url(self.members[member].peer_port)
    }

    /// Kills a member, and deletes its data.
    pub fn wipe(&mut self, member: usize) {
        self.kill(member);
        fs::remove_dir_all(self.data(member)).unwrap();
    }

    /// As `restart`, with flags that overrule the usual ones. A member's name is `member-INDEX`.
    pub fn restart_with(&mut self, member: usize, flags: &[String]) {
        self.kill(member);
        self.spawn_with(member, flags);
    }

    /// Waits until every member is.
    pub fn await_healthy(&mut self) {
        self.await_health().unwrap_or_else(|log| panic!("a member has exited:\n{log}"));
    }

    /// Waits until a member exits by itself, and gives its log.
    pub fn await_exit(&mut self, member: usize) -> String {
        let deadline = Instant::now() + START_TIMEOUT;
        while !self.members[member].has_exited() {
            assert!(Instant::now() < deadline, "member {member} goes on running");
            sleep(POLL_INTERVAL);
        }
        self.members[member].process = None;
        fs::read_to_string(self.log(member)).unwrap()
    }

    pub fn save_snapshot(&self, file: &Path) {
        etcdctl(Command::new("etcdctl").args(["--endpoints", &self.urls()[0], "snapshot", "save"]).arg(file));
    }

    /// Starts a cluster of one member anew at the same address: empty, or from a snapshot.
    pub fn replace(&mut self, snapshot: Option<&Path>) {
        assert_eq!(self.members.len(), 1);
        self.wipe(0);
        let (data, peer) = (self.data(0), self.peer_url(0));
        if let Some(snapshot) = snapshot {
            let mut restore = Command::new("etcdctl");
            restore.args(["snapshot", "restore"]).arg(snapshot).arg("--data-dir").arg(&data);
            restore.args(["--name", "member-0", "--initial-cluster", &format!("member-0={peer}")]);
            etcdctl(restore.args(["--initial-advertise-peer-urls", &peer]));
        }
        self.spawn(0);
        self.await_healthy();
    }

    /// Stops the process without closing its sockets, and waits for that: on a busy machine some threads run on.
    pub fn pause(&self, member: usize) {
        let process = self.members[member].pid();
        kill_process(process, Signal::STOP).unwrap();
        waitid(WaitId::Pid(process), WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    }

    pub fn resume(&self, member: usize) {
        kill_process(self.members[member].pid(), Signal::CONT).unwrap();
    }

    fn log(&self, member: usize) -> PathBuf {
        self.directory.path().join(format!("{member}.log"))
    }

    fn data(&self, member: usize) -> PathBuf {
        self.directory.path().join(format!("member-{member}"))
    }

    fn spawn(&mut self, index: usize) {
        self.spawn_with(index, &[]);
    }

    fn spawn_with(&mut self, index: usize, flags: &[String]) {
        let name = |member: usize| format!("member-{member}");
        let peers = self.members.iter().enumerate().map(|(i, member)| format!("{}={}", name(i), url(member.peer_port)));
        let (client, peer) = (self.urls().remove(index), url(self.members[index].peer_port));
        let mut command = Command::new("etcd");
        if let Some(EtcdTls { ca, cert, key }) = &self.tls {
            command.arg("--client-cert-auth").arg("--trusted-ca-file").arg(ca);
            command.arg("--cert-file").arg(cert).arg("--key-file").arg(key);
        }
        let process = command
            .args(["--name", &name(index), "--initial-cluster", &peers.collect::<Vec<_>>().join(",")])
            .args(["--listen-client-urls", &client, "--advertise-client-urls", &client])
            .args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer])
            .args(["--listen-metrics-urls", &url(self.members[index].metrics_port)])
            .arg("--data-dir")
            .arg(self.data(index))
            .args(&self.flags)
            .args(flags)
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
    fn on_free_ports(count: usize) -> Vec<Self> {
        let member = |&[client_port, peer_port, metrics_port]: &[u16; 3]| Self {
            client_port,
            peer_port,
            metrics_port,
            process: None,
        };
        free_ports(count * 3).as_chunks().0.iter().map(member).collect()
    }

    /// The whole HTTP response, or as much as arrived.
    fn get(&self, path: &str) -> String {
        let mut response = String::new();
        let _ = TcpStream::connect(("127.0.0.1", self.metrics_port)).and_then(|mut stream| {
            stream.set_read_timeout(Some(HTTP_TIMEOUT))?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())?;
            stream.read_to_string(&mut response)
        });
        response
    }

    fn has_exited(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some())
    }

    fn pid(&self) -> Pid {
        Pid::from_child(self.process.as_ref().expect("the member is running"))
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
