//! A journal whose disk stops answering fails `/livez`. No flag makes a disk hang, so the bookie runs in this process.

use std::io;
use std::path::Path;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use async_trait::async_trait;
use daybook_bookie::{Bookie, Caching, Config, Disk, File, Lock, Mode, RealDisk, Volume};
use daybook_ledger::LedgerId;
use daybook_ledger::protocol::{self, Call, CallId, Request, VERSIONS};
use daybook_metadata::{ClusterId, Embedded};
use daybook_service::{Health, Probes};
use daybook_tests::{http_get, wait_until};
use daybook_transport::{FrameBuilder, Memory, Transport};
use futures_util::future::BoxFuture;

/// A real disk or file, on which a sync blocks for as long as the gate is locked.
struct Gated<T> {
    real: T,
    gate: Arc<RwLock<()>>,
}

#[test]
fn livez_fails_while_a_sync_hangs() {
    let (runtime, folder) = (tokio::runtime::Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let (gate, health, network) = (Arc::new(RwLock::new(())), Health::default(), Arc::new(Memory::default()));
    let (probes, _bookie, mut connection) = runtime.block_on(async {
        let probes = Probes::start(daybook_service::listen("127.0.0.1:0", "").await.unwrap(), &health);
        let config = Config { hang_limit: Duration::from_secs(1), ..Config::new("bookie", folder.path()) };
        let (disk, store) = (Arc::new(Gated { real: RealDisk, gate: gate.clone() }), Arc::new(Embedded::in_memory()));
        let random = fastrand::Rng::with_seed(1);
        let bookie = Bookie::start(config, disk, store.clone(), network.clone(), &health, random).await.unwrap();
        let mut connection = network.connect("bookie").await.unwrap();
        let cluster = ClusterId::read(&*store).await.unwrap().unwrap();
        protocol::greet(&mut connection, VERSIONS, cluster, bookie.id()).await.unwrap();
        (probes, bookie, connection)
    });
    let livez = || http_get(probes.address(), "/livez");
    wait_until("a live bookie", || livez().0 == 200);

    let hang = gate.write().unwrap();
    let mut frame = FrameBuilder::default();
    Request::Call(CallId(1), Call::Fence(LedgerId(1000))).encode(&mut frame);
    runtime.block_on(connection.sender.send(frame.finish())).unwrap();
    wait_until("/livez to name the journal", || matches!(livez(), (503, reason) if reason.starts_with("the journal")));

    drop(hang);
    wait_until("/livez to recover", || livez().0 == 200);
}

#[async_trait]
impl Disk for Gated<RealDisk> {
    fn open(&self, path: &Path, mode: Mode, caching: Caching) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Gated { real: self.real.open(path, mode, caching)?, gate: self.gate.clone() }))
    }
    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        self.real.list(directory)
    }
    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        self.real.create_directory(directory)
    }
    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        self.real.sync_directory(directory)
    }
    fn lock(&self, directory: &Path) -> io::Result<Lock> {
        self.real.lock(directory)
    }
    fn volume(&self, directory: &Path) -> io::Result<Volume> {
        self.real.volume(directory)
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.real.rename(from, to)
    }
    fn remove(&self, path: &Path) -> io::Result<()> {
        self.real.remove(path)
    }
    fn remove_directory(&self, directory: &Path) -> io::Result<()> {
        self.real.remove_directory(directory)
    }
    fn dedicate(&self, name: &str, task: BoxFuture<'static, ()>) -> io::Result<()> {
        self.real.dedicate(name, task)
    }
    fn offload(&self, job: Box<dyn FnOnce() + Send>) {
        self.real.offload(job);
    }
    async fn pause(&self, _: &Path) {}
}

impl File for Gated<Box<dyn File>> {
    fn sync(&self) -> io::Result<()> {
        drop(self.gate.read());
        self.real.sync()
    }
    fn length(&self) -> io::Result<u64> {
        self.real.length()
    }
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.real.read_at(buffer, offset)
    }
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.real.write_at(bytes, offset)
    }
    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        self.real.allocate(offset, length)
    }
    fn truncate(&self, length: u64) -> io::Result<()> {
        self.real.truncate(length)
    }
}
