//! A proxy in front of each server, which can hold up all that one node sends to another.
//!
//! A cut delays bytes and closes until it is mended, and tells neither end. So they arrive long after they were given up.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::thread;

use super::node::Node;

const CHUNK_BYTES: usize = 64 << 10;

/// From the first to the second.
pub(crate) type Way = (Node, Node);

#[derive(Default)]
pub(crate) struct Network {
    cuts: Mutex<BTreeSet<Way>>,
    mended: Condvar,
    process_ids: Mutex<BTreeMap<Node, u32>>,
}

struct Link {
    caller: OnceLock<Node>,
    callee: Node,
    to_caller: TcpStream,
    to_callee: TcpStream,
}

impl Network {
    pub(super) fn introduce(&self, node: Node, process_id: u32) {
        self.process_ids.lock().unwrap().insert(node, process_id);
    }

    pub(crate) fn cut(&self, ways: &[Way]) {
        self.cuts.lock().unwrap().extend(ways);
    }

    pub(crate) fn mend(&self, ways: &[Way]) {
        self.cuts.lock().unwrap().retain(|way| !ways.contains(way));
        self.mended.notify_all();
    }

    /// The proxy lasts as long as this process. While its server is down, it closes each connection at once.
    pub(super) fn proxy(self: &Arc<Self>, callee: Node, front: SocketAddr, back: SocketAddr) {
        let (network, listener) = (self.clone(), TcpListener::bind(front).unwrap());
        thread::spawn(move || {
            for to_caller in listener.incoming().flatten() {
                let network = network.clone();
                thread::spawn(move || -> io::Result<()> {
                    let link =
                        Link { caller: OnceLock::new(), callee, to_caller, to_callee: TcpStream::connect(back)? };
                    thread::scope(|scope| {
                        scope.spawn(|| network.carry(&link, &link.to_caller, &link.to_callee, |it| (it, callee)));
                        network.carry(&link, &link.to_callee, &link.to_caller, |it| (callee, it));
                    });
                    Ok(())
                });
            }
        });
    }

    /// One direction of a link, to its end. `way` takes the caller.
    fn carry(&self, link: &Link, mut from: &TcpStream, mut to: &TcpStream, way: impl Fn(Node) -> Way) {
        let mut chunk = vec![0; CHUNK_BYTES];
        let _ = to.set_nodelay(true);
        loop {
            let length = from.read(&mut chunk).unwrap_or(0);
            if let Some(caller) = self.caller_if_it_matters(link) {
                drop(self.mended.wait_while(self.cuts.lock().unwrap(), |cuts| cuts.contains(&way(caller))));
            }
            if length == 0 || to.write_all(&chunk[..length]).is_err() {
                let _ = to.shutdown(Shutdown::Both);
                return;
            }
        }
    }

    /// Finding it out is slow, so that waits until the callee has a cut.
    fn caller_if_it_matters(&self, link: &Link) -> Option<Node> {
        let is_cut = || self.cuts.lock().unwrap().iter().any(|&(from, to)| link.callee == from || link.callee == to);
        if link.caller.get().is_none() && is_cut() {
            let socket = socket_at_the_other_end(&link.to_caller)?;
            let process_ids = self.process_ids.lock().unwrap().clone();
            let (caller, _) = process_ids.into_iter().find(|&(_, process_id)| has_open(process_id, &socket))?;
            let _ = link.caller.set(caller);
        }
        link.caller.get().copied()
    }
}

/// Its name among a process's open files. Every caller comes from 127.0.0.1, so only the kernel can tell them apart.
fn socket_at_the_other_end(stream: &TcpStream) -> Option<String> {
    let shown = |address| match address {
        SocketAddr::V4(it) => format!("{:08X}:{:04X}", u32::from_ne_bytes(it.ip().octets()), it.port()),
        SocketAddr::V6(_) => unreachable!("every address is IPv4"),
    };
    let ends = format!("{} {}", shown(stream.peer_addr().ok()?), shown(stream.local_addr().ok()?));
    let table = fs::read_to_string("/proc/self/net/tcp").unwrap();
    let inode = table[table.find(&ends)?..].split_ascii_whitespace().nth(8)?;
    Some(format!("socket:[{inode}]"))
}

fn has_open(process_id: u32, name: &str) -> bool {
    let mut files = fs::read_dir(format!("/proc/{process_id}/fd")).into_iter().flatten().flatten();
    files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target.as_os_str() == name))
}

#[test]
fn a_cut_holds_one_direction_between_two_nodes_until_it_is_mended() {
    use std::time::Duration;

    use super::node::{Port, Role};

    // Neither has a part in the run, which may be going on in this process.
    let [caller, server, bystander] = [7, 8, 9].map(|index| Node { role: Role::Broker, index });
    let (network, listener) = (Arc::new(Network::default()), TcpListener::bind(server.address(Port::Main)).unwrap());
    network.introduce(caller, std::process::id());
    network.proxy(server, server.address(Port::MainProxy), server.address(Port::Main));
    let mut near = TcpStream::connect(server.address(Port::MainProxy)).unwrap();
    let mut far = listener.accept().unwrap().0;

    network.cut(&[(caller, server), (server, bystander)]);
    near.write_all(b"?").unwrap();
    far.write_all(b"!").unwrap();
    near.read_exact(&mut [0]).unwrap();
    far.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(far.read(&mut [0]).is_err());

    network.mend(&[(caller, server)]);
    far.set_read_timeout(Some(daybook_tests::PATIENCE)).unwrap();
    far.read_exact(&mut [0]).unwrap();
}
