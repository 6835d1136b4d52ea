//! One running `daybook` server of any role.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::binary::daybook;
use crate::client::Client;
use crate::connection::Connection;
use crate::process::Process;
use crate::wait::PATIENCE;

pub struct Server {
    process: Process,
    /// Those of earlier runs, kept so that a failed test shows their logs too.
    earlier: Vec<Process>,
    role: &'static str,
    flags: Vec<String>,
    ready_line: String,
    /// Its working directory. Declared last, so that it outlives the process.
    folder: TempDir,
}

impl Server {
    /// Starts `daybook standalone` with these flags, on free ports and in a folder of its own.
    #[track_caller]
    pub fn standalone(flags: &[&str]) -> Self {
        Self::start("standalone", flags)
    }

    /// The same for any role.
    #[track_caller]
    pub fn start(role: &'static str, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let flags: Vec<_> = flags.iter().map(ToString::to_string).collect();
        let (process, ready_line) = launch(role, &flags, &folder, "127.0.0.1:0");
        Self { process, earlier: Vec::new(), role, flags, ready_line, folder }
    }

    /// Starts it again with the same data and the same main address, after a `kill -9` if it still runs.
    #[track_caller]
    pub fn restart(&mut self) {
        self.restart_at(&self.address().to_string());
    }

    #[track_caller]
    pub fn restart_on_a_new_port(&mut self) {
        self.restart_at("127.0.0.1:0");
    }

    #[track_caller]
    pub fn restart_at(&mut self, address: &str) {
        self.kill();
        let (process, ready_line) = launch(self.role, &self.flags, &self.folder, address);
        self.earlier.push(std::mem::replace(&mut self.process, process));
        self.ready_line = ready_line;
    }

    /// A value from the line that it printed when it was ready.
    #[track_caller]
    pub fn announced(&self, name: &str) -> &str {
        let mut fields = self.ready_line.split(' ').filter_map(|field| field.split_once('='));
        fields.find(|field| field.0 == name).unwrap_or_else(|| panic!("no {name} in {:?}", self.ready_line)).1
    }

    /// The address of its first listener.
    pub fn address(&self) -> SocketAddr {
        self.announced("listen").split(',').next().unwrap().parse().unwrap()
    }

    pub fn broker_id(&self) -> i32 {
        self.announced("id").parse().unwrap()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("daybook-data")
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.address()).unwrap()
    }

    pub fn client(&self) -> Client {
        Client::new(vec![self.address()])
    }

    /// The status code and body of a GET on its HTTP port.
    pub fn http_get(&self, path: &str) -> (u16, String) {
        http_get(self.announced("http"), path)
    }

    /// The sum of the samples at `/metrics` whose name and labels start with `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        let (_, text) = self.http_get("/metrics");
        let samples = text.lines().filter(|line| line.starts_with(prefix));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// What the present run has logged.
    pub fn log(&self) -> String {
        self.process.stderr()
    }

    pub fn process(&mut self) -> &mut Process {
        &mut self.process
    }

    /// `kill -9`, and waits for the end.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// SIGTERM, and waits for the end.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.process.terminate()
    }

    /// Freezes it, with its sockets left open.
    pub fn pause(&mut self) {
        self.process.freeze();
    }

    pub fn resume(&mut self) {
        self.process.signal(Signal::CONT);
    }
}

/// The status code and the body.
pub fn http_get(address: impl ToSocketAddrs, path: &str) -> (u16, String) {
    try_http(address, "GET", path, "", PATIENCE).unwrap()
}

/// The same for any method, and for a server that may be down.
pub fn try_http(
    address: impl ToSocketAddrs,
    method: &str,
    path: &str,
    body: &str,
    timeout: Duration,
) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(timeout))?;
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.into()))
}

/// The addresses go in the environment, so that a test's own flags win over them.
#[track_caller]
fn launch(role: &str, flags: &[String], folder: &TempDir, address: &str) -> (Process, String) {
    let mut command = daybook();
    command.current_dir(folder).env("DAYBOOK_LISTEN", address).env("DAYBOOK_HTTP", "127.0.0.1:0");
    let mut process = Process::spawn(command.arg(role).args(flags));
    let ready_line = process.wait_for_line(|_| true);
    (process, ready_line)
}
