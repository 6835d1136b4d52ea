//! A transport with weather: frames are delayed, held, reordered and lost, and connections break.
//!
//! A frame meets its fate at the receiving end, so it outlives a sender that crashes, and costs no task of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Buf;
use daybook_transport::{Connection, Frame, Listener, Receiver, Sender, SharedTransport, Transport};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout_at};

use super::wiretap::{Point, Wiretap};
use super::{Trace, pass};

/// Frames on their way in each direction: what socket buffers are to TCP.
const QUEUED_FRAMES: usize = 8;

/// What becomes of frames that go one way between two nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Path {
    #[default]
    Clear,
    /// They are lost, and nobody is told.
    Cut,
    /// They wait until the path changes.
    Held,
    /// Each takes this many milliseconds, one after another.
    Slow(u64),
}

/// From one node to another.
type Way = (String, String);

#[derive(Clone)]
pub(crate) struct Network {
    trace: Trace,
    state: Arc<Mutex<State>>,
    changed: Arc<Notify>,
}

struct State {
    random: fastrand::Rng,
    listeners: BTreeMap<String, mpsc::UnboundedSender<Connection>>,
    connections: u64,
    paths: BTreeMap<Way, Path>,
    paused: BTreeSet<String>,
    /// One frame in this many meets with an accident.
    odds: Option<u32>,
    bytes: BTreeMap<Way, usize>,
}

enum Fate {
    Arrives { after: u64 },
    Overtaken { after: u64 },
    Lost,
    BreaksTheConnection,
}

impl Network {
    /// Its connections meet with no accident, so what it hears can be trusted to come.
    pub(crate) const OBSERVER: &str = "observer";

    pub(crate) fn new(random: fastrand::Rng, trace: Trace) -> Self {
        let (listeners, paths, paused, bytes) = Default::default();
        let state = State { random, listeners, connections: 0, paths, paused, odds: None, bytes };
        Self { trace, state: Arc::new(Mutex::new(state)), changed: Arc::default() }
    }

    /// The network as `node` sees it. A node's name is also its address.
    pub(crate) fn from(&self, node: &str) -> SharedTransport {
        Arc::new(Endpoint { network: self.clone(), node: node.into() })
    }

    pub(crate) fn set(&self, from: &str, to: &str, path: Path) {
        self.trace.note(format_args!("the path from {from} to {to} is {path:?}"));
        self.change(|state| state.paths.insert((from.into(), to.into()), path));
    }

    /// Holds every frame to and from a node.
    pub(crate) fn set_paused(&self, node: &str, paused: bool) {
        self.change(|state| if paused { state.paused.insert(node.into()) } else { state.paused.remove(node) });
    }

    pub(crate) fn set_odds_of_accidents(&self, odds: Option<u32>) {
        self.state.lock().unwrap().odds = odds;
    }

    /// Clears every path.
    pub(crate) fn clear(&self) {
        self.change(|state| state.paths.clear());
    }

    /// The bytes sent so far between any nodes whose names start thus.
    pub(crate) fn bytes(&self, from: &str, to: &str) -> usize {
        let state = self.state.lock().unwrap();
        state.bytes.iter().filter(|((a, b), _)| a.starts_with(from) && b.starts_with(to)).map(|(_, n)| n).sum()
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) {
        change(&mut self.state.lock().unwrap());
        self.changed.notify_waiters();
    }

    async fn fate(&self, way: &Way, frame: &Frame) -> Fate {
        loop {
            if let Some(fate) = self.state.lock().unwrap().fate(way, frame) {
                return fate;
            }
            self.changed.notified().await;
        }
    }
}

impl State {
    /// None while the frame is held.
    fn fate(&mut self, way: &Way, frame: &Frame) -> Option<Fate> {
        let path = self.paths.get(way).copied().unwrap_or_default();
        if path == Path::Held || self.paused.contains(&way.0) || self.paused.contains(&way.1) {
            return None;
        }
        match self.bytes.get_mut(way) {
            Some(bytes) => *bytes += frame.remaining(),
            None => drop(self.bytes.insert(way.clone(), frame.remaining())),
        }
        let accident = self.odds.is_some_and(|odds| self.random.u32(..odds) == 0)
            && way.0 != Network::OBSERVER
            && way.1 != Network::OBSERVER;
        Some(match (path, accident.then(|| self.random.u8(..5))) {
            (Path::Cut, _) | (_, Some(0 | 1)) => Fate::Lost,
            (Path::Slow(after), _) => Fate::Arrives { after },
            (_, Some(2 | 3)) => Fate::Overtaken { after: self.random.u64(1..2000) },
            (_, Some(_)) => Fate::BreaksTheConnection,
            (_, None) => Fate::Arrives { after: self.random.u64(..2) },
        })
    }
}

struct Endpoint {
    network: Network,
    node: String,
}

#[async_trait]
impl Transport for Endpoint {
    async fn connect(&self, address: &str) -> io::Result<Connection> {
        let state = &mut *self.network.state.lock().unwrap();
        let listener = state.listeners.get(address).ok_or(io::ErrorKind::ConnectionRefused)?;
        state.connections += 1;
        let tap = |point| Wiretap::new(&self.network.trace, point, &self.node, state.connections);
        let pipe = |from: &str, to: &str, entrance, exit| {
            let (sender, frames) = mpsc::channel(QUEUED_FRAMES);
            let (network, way) = (self.network.clone(), (from.into(), to.into()));
            let inlet = Inlet { frames: sender, tap: tap(entrance) };
            (Box::new(inlet), Box::new(Outlet { network, way, frames, overtaken: Vec::new(), tap: tap(exit) }))
        };
        let (to_server, from_client) = pipe(&self.node, address, Point::LeavingClient, Point::ReachingBookie);
        let (to_client, from_server) = pipe(address, &self.node, Point::LeavingBookie, Point::ReachingClient);
        let far = Connection { sender: to_client, receiver: from_client, peer: self.node.clone() };
        listener.send(far).map_err(|_| io::ErrorKind::ConnectionRefused)?;
        Ok(Connection { sender: to_server, receiver: from_server, peer: address.into() })
    }

    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        let listeners = &mut self.network.state.lock().unwrap().listeners;
        if listeners.get(address).is_some_and(|listener| !listener.is_closed()) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let (listener, arrivals) = mpsc::unbounded_channel();
        listeners.insert(address.into(), listener);
        Ok(Box::new(Bound { address: address.into(), arrivals }))
    }
}

struct Bound {
    address: String,
    arrivals: mpsc::UnboundedReceiver<Connection>,
}

#[async_trait]
impl Listener for Bound {
    fn address(&self) -> String {
        self.address.clone()
    }

    async fn accept(&mut self) -> io::Result<Connection> {
        match self.arrivals.recv().await {
            Some(connection) => Ok(connection),
            None => std::future::pending().await,
        }
    }
}

struct Inlet {
    frames: mpsc::Sender<Frame>,
    tap: Wiretap,
}

#[async_trait]
impl Sender for Inlet {
    /// It never fails. So a bookie reads all that a dead client sent, and only then finds the connection closed.
    async fn send(&mut self, frame: Frame) -> io::Result<()> {
        self.tap.pass(&frame);
        let _ = self.frames.send(frame).await;
        Ok(())
    }
}

struct Outlet {
    network: Network,
    way: Way,
    frames: mpsc::Receiver<Frame>,
    /// With when each arrives, the soonest last.
    overtaken: Vec<(Instant, Frame)>,
    tap: Wiretap,
}

impl Outlet {
    async fn next(&mut self) -> Option<Frame> {
        loop {
            let frame = match self.overtaken.last() {
                None => self.frames.recv().await?,
                Some(&(due, _)) => match timeout_at(due, self.frames.recv()).await {
                    Ok(Some(frame)) => frame,
                    Ok(None) | Err(_) => {
                        tokio::time::sleep_until(due).await;
                        return self.overtaken.pop().map(|(_, frame)| frame);
                    }
                },
            };
            match self.network.fate(&self.way, &frame).await {
                Fate::Arrives { after: 0 } => return Some(frame),
                Fate::Arrives { after } => {
                    pass(after).await;
                    return Some(frame);
                }
                Fate::Overtaken { after } => {
                    let due = Instant::now() + Duration::from_millis(after);
                    self.overtaken.insert(self.overtaken.partition_point(|(other, _)| *other > due), (due, frame));
                }
                Fate::Lost => {}
                Fate::BreaksTheConnection => return None,
            }
        }
    }
}

#[async_trait]
impl Receiver for Outlet {
    async fn receive(&mut self, limit: usize) -> io::Result<Option<Frame>> {
        let Some(frame) = self.next().await else { return Ok(None) };
        assert!(frame.remaining() <= limit, "{} sent {} too large a frame", self.way.0, self.way.1);
        self.tap.pass(&frame);
        Ok(Some(frame))
    }
}
