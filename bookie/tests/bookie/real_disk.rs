//! Real files, threads, sockets and time.

use std::path::Path;
use std::sync::{Arc, RwLock};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use daybook_bookie::{Bookie, Caching, Config, Disk, File, Lock, Mode, RealDisk, SharedDisk, StartError, Volume};
use daybook_ledger::LedgerId;
use daybook_service::Probes;
use daybook_transport::Tcp;
use futures_util::future::BoxFuture;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::peer::{Peer, adds, fenced, synced};
use crate::rig::Rig;

const A: LedgerId = LedgerId(1000);
const B: LedgerId = LedgerId(1001);

/// Borrows the rig's metadata store and helpers, and not its disk.
struct Node {
    rig: Rig,
    data: TempDir,
    disk: SharedDisk,
}

impl Node {
    fn new() -> Self {
        let (mut rig, data) = (Rig::new(1), TempDir::new().unwrap());
        rig.config = Config { file_bytes: 256 << 10, ..Config::new("127.0.0.1:0", data.path()) };
        Self { rig, data, disk: Arc::new(RealDisk) }
    }

    async fn try_start(&mut self) -> Result<Bookie, StartError> {
        let Rig { config, store, health, random, .. } = &mut self.rig;
        Bookie::start(config.clone(), self.disk.clone(), store.clone(), Arc::new(Tcp), health, random.fork()).await
    }

    async fn start(&mut self) -> Peer {
        self.rig.bookie = Some(self.try_start().await.unwrap());
        self.connect().await
    }

    async fn connect(&self) -> Peer {
        let address = &self.rig.registrations().await[0].address;
        Peer::connect(&Tcp, address, self.rig.cluster().await, self.rig.id()).await
    }

    fn stored_bytes(&self) -> u64 {
        let files = fs::read_dir(self.data.path().join("ledgers").join(self.rig.id().to_string())).unwrap();
        files.filter_map(|file| file.unwrap().metadata().ok()).map(|file| file.len()).sum()
    }
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(Duration::from_secs(60), wait).await.expect("the condition never held");
}

#[tokio::test(flavor = "multi_thread")]
async fn entries_are_readable_all_through_checkpoints_collection_and_a_restart() {
    let mut node = Node::new();
    node.rig.config.flush_interval = Duration::from_millis(5);
    let mut writer = node.start().await;
    let (id, mut reader) = (node.rig.id(), node.connect().await);

    // Large entries are read past the page cache and small ones through it, from files that are being written,
    // renamed and rewritten.
    let (progress, mut written) = watch::channel(0);
    let write = async move {
        for id in 0..120 {
            writer.write(A, id..id + 1, 100).await;
            if id < 40 {
                writer.write(B, id..id + 1, 50_000).await;
            }
            progress.send_replace(id + 1);
        }
        writer
    };
    let read = async {
        while written.changed().await.is_ok() {
            let count = *written.borrow_and_update();
            reader.check(A, 0..count, 100).await;
            reader.check(B, count.min(40).saturating_sub(3)..count.min(40), 50_000).await;
        }
    };
    let (mut writer, ()) = tokio::join!(write, read);
    assert_eq!(writer.fence(A).await, fenced(120));

    node.rig.stop().await;
    let mut peer = node.start().await;
    assert_eq!((node.rig.id(), peer.probe(A).await), (id, fenced(120)));
    peer.check(A, 0..120, 100).await;
    peer.check(B, 0..40, 50_000).await;
    assert_eq!(node.rig.health.death(), None);
    node.rig.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deletion_gives_the_space_back() {
    let mut node = Node::new();
    let mut peer = node.start().await;
    let ledger = node.rig.open_ledger(node.rig.id()).await;
    peer.interleave(&[ledger.id], 0..3, 300_000).await;
    eventually(async || node.stored_bytes() > 900_000).await;
    assert!(node.stored_bytes() < 940_000, "reserved space was kept");

    node.rig.change(&ledger, daybook_ledger::record::Record::delete).await;
    eventually(async || node.stored_bytes() == 0).await;
    node.rig.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_directory_is_locked_while_its_bookie_runs() {
    let mut node = Node::new();
    node.start().await;
    assert!(matches!(node.try_start().await, Err(StartError::Locked(_))));
    node.rig.stop().await;
    node.try_start().await.unwrap().stop().await;
}

#[test]
fn discarding_a_large_file_spares_another_link_to_it() {
    let (data, contents) = (TempDir::new().unwrap(), vec![7; 3 << 20]);
    let (file, link) = (data.path().join("file"), data.path().join("link"));
    fs::write(&file, &contents).unwrap();
    fs::hard_link(&file, &link).unwrap();
    RealDisk.discard(&file).unwrap();
    assert!(!file.exists() && fs::read(&link).unwrap() == contents);

    let open = fs::File::open(&link).unwrap();
    RealDisk.discard(&link).unwrap();
    assert_eq!((link.exists(), open.metadata().unwrap().len()), (false, 0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_filesystem_without_direct_io_is_used_buffered() {
    let file = RealDisk.open(Path::new("/proc/self/status"), Mode::Read, Caching::Direct).unwrap();
    let mut start = [0; 5];
    assert_eq!((file.read_at(&mut start, 0).unwrap(), &start), (5, b"Name:"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hung_journal_fails_the_liveness_probe() {
    let (mut node, gate) = (Node::new(), Arc::new(RwLock::new(())));
    node.disk = Arc::new(Gated { inner: RealDisk, gate: gate.clone() });
    node.rig.config.hang_limit = Duration::from_millis(1);
    let probes = Probes::start(TcpListener::bind("127.0.0.1:0").await.unwrap(), &node.rig.health);
    let livez = async || {
        let (mut stream, mut response) = (TcpStream::connect(probes.address()).await.unwrap(), String::new());
        stream.write_all(b"GET /livez HTTP/1.0\r\n\r\n").await.unwrap();
        stream.read_to_string(&mut response).await.unwrap();
        response
    };
    let mut peer = node.start().await;
    peer.write(A, 0..1, 100).await;

    let (closed, has_closed) = tokio::sync::oneshot::channel();
    let (open, opened) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        let _held = gate.write().unwrap();
        closed.send(()).unwrap();
        opened.recv()
    });
    has_closed.await.unwrap();
    peer.send(adds(A, 1..2, 100)).await;
    let names_the_journal = |response: String| response.contains(" 503 ") && response.contains("journal in");
    eventually(async || names_the_journal(livez().await)).await;

    drop(open);
    assert_eq!(peer.next().await, Some(synced(A, 2)));
    eventually(async || livez().await.contains(" 200 ")).await;
    node.rig.stop().await;
}

/// The real disk, or one of its files, whose syncs wait while someone holds the gate.
struct Gated<T> {
    inner: T,
    gate: Arc<RwLock<()>>,
}

#[async_trait]
impl Disk for Gated<RealDisk> {
    fn open(&self, path: &Path, mode: Mode, caching: Caching) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Gated { inner: self.inner.open(path, mode, caching)?, gate: self.gate.clone() }))
    }
    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        self.inner.list(directory)
    }
    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        self.inner.create_directory(directory)
    }
    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        self.inner.sync_directory(directory)
    }
    fn lock(&self, directory: &Path) -> io::Result<Lock> {
        self.inner.lock(directory)
    }
    fn volume(&self, directory: &Path) -> io::Result<Volume> {
        self.inner.volume(directory)
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.inner.rename(from, to)
    }
    fn remove(&self, path: &Path) -> io::Result<()> {
        self.inner.remove(path)
    }
    fn remove_directory(&self, directory: &Path) -> io::Result<()> {
        self.inner.remove_directory(directory)
    }
    fn dedicate(&self, name: &str, task: BoxFuture<'static, ()>) -> io::Result<()> {
        self.inner.dedicate(name, task)
    }
    fn offload(&self, job: Box<dyn FnOnce() + Send>) {
        self.inner.offload(job);
    }
    async fn pause(&self, directory: &Path) {
        self.inner.pause(directory).await;
    }
}

impl File for Gated<Box<dyn File>> {
    fn sync(&self) -> io::Result<()> {
        drop(self.gate.read().unwrap());
        self.inner.sync()
    }
    fn length(&self) -> io::Result<u64> {
        self.inner.length()
    }
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.inner.read_at(buffer, offset)
    }
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.inner.write_at(bytes, offset)
    }
    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        self.inner.allocate(offset, length)
    }
    fn truncate(&self, length: u64) -> io::Result<()> {
        self.inner.truncate(length)
    }
}
