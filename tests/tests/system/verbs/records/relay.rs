//! One address in front of a broker's HTTP port, as a Service is. It can lose an answer.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use daybook_tests::{Server, daybook};

pub(super) struct Relay {
    address: SocketAddr,
    plan: Arc<Mutex<Plan>>,
}

#[derive(Default)]
struct Plan {
    target: String,
    /// The next answer with these words is lost, with its connection.
    doomed: Option<&'static str>,
}

impl Relay {
    pub(super) fn to(broker: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), plan: Arc::default() };
        relay.turn_to(broker);
        let plan = relay.plan.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let plan = plan.clone();
                thread::spawn(move || {
                    let _ = carry(&client, &plan);
                    client.shutdown(Shutdown::Both)
                });
            }
        });
        relay
    }

    pub(super) fn turn_to(&self, broker: &Server) {
        self.plan.lock().unwrap().target = broker.announced("http").into();
    }

    pub(super) fn lose_an_answer_with(&self, words: &'static str) {
        self.plan.lock().unwrap().doomed = Some(words);
    }

    pub(super) fn has_lost_it(&self) -> bool {
        self.plan.lock().unwrap().doomed.is_none()
    }

    pub(super) fn verb(&self, line: &str) -> Command {
        let mut command = daybook();
        command.env("DAYBOOK_SERVER", format!("http://{}", self.address)).args(line.split(' '));
        command
    }
}

fn carry(mut client: &TcpStream, plan: &Mutex<Plan>) -> io::Result<()> {
    let target = plan.lock().unwrap().target.clone();
    let mut broker = TcpStream::connect(target)?;
    let (mut from, mut to) = (client.try_clone()?, broker.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = broker.read(&mut buffer)?;
        let answer = String::from_utf8_lossy(&buffer[..length]);
        if length == 0 || plan.lock().unwrap().doomed.take_if(|words| answer.contains(*words)).is_some() {
            return Ok(());
        }
        client.write_all(&buffer[..length])?;
    }
}
