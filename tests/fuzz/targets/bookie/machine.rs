//! A stopped bookie with a few entries in each kind of file. Every input gets a copy of its disk to spoil.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use daybook_bookie::{Bookie, Config, SimulatedDisk, inspect};
use daybook_ledger::protocol::{
    self, Answer, Call, CallId, MAX_FRAME_BYTES, Need, Read, Request, Response, Seek, VERSIONS,
};
use daybook_ledger::{Entry, EntryId, Header, LedgerId, Payload, Position, Stamp};
use daybook_metadata::{ClusterId, Embedded};
use daybook_service::Health;
use daybook_transport::{Connection, Frame, FrameBuilder, Memory, Transport};
use tokio::time::sleep;

use crate::targets::simulate;

/// They take turns. The second also has the entry [`STRAY`], after a gap, and is fenced.
pub(super) const LEDGERS: [LedgerId; 2] = [LedgerId(10), LedgerId(11)];
const ENTRIES: u32 = 7;
const STRAY: u32 = 9;
/// In a byte that picks a file, this bit has a bookie start on it. An inspection is much quicker, but looks nothing up.
pub(super) const START: u8 = 0x80;

const DATA: &str = "/data";
const ADDRESS: &str = "bookie";
const SCRUB_PERIOD: Duration = Duration::from_secs(4);
/// Long enough for the scrub to go round, and for collection to have its turn.
const LIFETIME: Duration = Duration::from_secs(7);

pub(super) static DISK: LazyLock<SimulatedDisk> = LazyLock::new(|| {
    let disk = SimulatedDisk::new(1);
    simulate(async {
        let mut running = Running::start(&disk).await.unwrap();
        for id in 0..ENTRIES {
            running.send(frame(LEDGERS.map(|ledger| Request::Add(entry(ledger, id), Need::Ordinary)))).await;
            running.call(Call::Probe(LEDGERS[1])).await.unwrap();
        }
        running.call(Call::Fill(vec![entry(LEDGERS[1], STRAY)])).await.unwrap();
        sleep(LIFETIME).await;
        running.bookie.stop().await;
    });
    disk
});

/// Entry 0 is a note, and each later one covers ten positions.
pub(super) fn entry(ledger: LedgerId, id: u32) -> Entry {
    let payload = Payload::from(Bytes::from(format!("{ledger}/{id}")));
    let header = Header {
        ledger,
        id: EntryId(id),
        committed: EntryId::FIRST,
        note: EntryId::FIRST,
        start: Position(10 * u64::from(id.saturating_sub(1))),
        end: Position(10 * u64::from(id)),
        stamp: Stamp(id.into()),
        size: u64::from(id + 1) * payload.len() as u64,
        payload_length: payload.len() as u32,
        payload_checksum: payload.checksum(),
    };
    Entry { header, payload }
}

pub(super) fn frame(requests: impl IntoIterator<Item = Request>) -> Frame {
    let mut frame = FrameBuilder::default();
    requests.into_iter().for_each(|request| request.encode(&mut frame));
    frame.finish()
}

/// A read by each kind of seek, and one that begins after the gap.
pub(super) fn reads(ledger: LedgerId) -> [Read; 5] {
    let [first, stray] = [0, STRAY].map(EntryId);
    [Seek::Entry(first), Seek::Entry(stray), Seek::Position(Position(15)), Seek::Stamp(Stamp(4)), Seek::Note(stray)]
        .map(|from| Read { ledger, from, until: EntryId(u32::MAX), max_bytes: u32::MAX })
}

/// The files on [`DISK`] whose paths end with any of these.
pub(super) fn files(endings: &[&str]) -> Vec<PathBuf> {
    let of = |ending: &&str| {
        let mut files = DISK.files(DATA);
        files.retain(|file| file.to_string_lossy().ends_with(ending));
        assert!(!files.is_empty(), "no file ends with {ending}");
        files
    };
    endings.iter().flat_map(of).collect()
}

/// Whether all is well with `contents` in `file`. If a bookie is to `start`, each entry that it serves is `check`ed.
pub(super) fn try_file(file: &Path, contents: Vec<u8>, start: bool, check: impl Fn(&Entry)) -> bool {
    let disk = DISK.duplicate(1);
    disk.tamper(file, |bytes| *bytes = contents);
    if !start {
        return inspect(&*disk.boot(), &[DATA.into()], |_, _| ()).is_ok_and(|inspection| inspection.damage.is_empty());
    }
    simulate(async {
        let Some(mut running) = Running::start(&disk).await else { return false };
        // Once as the file is, and once when the bookie has mended what it can.
        running.read_all(&check).await;
        sleep(LIFETIME).await;
        running.read_all(&check).await
    })
}

pub(super) struct Running {
    bookie: Bookie,
    connection: Connection,
    calls: u64,
}

impl Running {
    /// `None` if the bookie refuses to start.
    pub(super) async fn start(disk: &SimulatedDisk) -> Option<Self> {
        let config = Config {
            file_bytes: 32 << 10,
            file_entries: 6,
            scrub_period: SCRUB_PERIOD,
            measure_interval: LIFETIME,
            ..Config::new(ADDRESS, Path::new(DATA))
        };
        let (store, network) = (Arc::new(Embedded::in_memory()), Arc::new(Memory::default()));
        let cluster = ClusterId::read_or_found(&*store, &mut fastrand::Rng::with_seed(1)).await.unwrap();
        // A bookie that has to take a new id must not draw its old one again.
        let random = fastrand::Rng::with_seed(disk.counts().operations);
        let bookie =
            Bookie::start(config, disk.boot(), store, network.clone(), &Health::default(), random).await.ok()?;
        let mut connection = network.connect(ADDRESS).await.unwrap();
        protocol::greet(&mut connection, VERSIONS, cluster, bookie.id()).await.unwrap();
        Some(Self { bookie, connection, calls: 0 })
    }

    pub(super) async fn send(&mut self, frame: Frame) {
        // A closed connection shows in the next call.
        let _ = self.connection.sender.send(frame).await;
    }

    /// `None` if the call is refused, or the connection is closed.
    pub(super) async fn call(&mut self, call: Call) -> Option<Answer> {
        self.calls += 1;
        // Far from the ids that an input is likely to use.
        let id = CallId(fastrand::Rng::with_seed(self.calls).u64(..));
        self.send(frame([Request::Call(id, call)])).await;
        loop {
            let mut frame = self.connection.receiver.receive(MAX_FRAME_BYTES).await.unwrap()?;
            while frame.has_remaining() {
                match Response::decode(&mut frame).expect("a client can decode all that a bookie sends") {
                    Response::Answer(answered, answer) if answered == id => return answer.ok(),
                    _ => {}
                }
            }
        }
    }

    /// Whether each ledger is served from its first entry up to its end or its gap.
    pub(super) async fn read_all(&mut self, check: impl Fn(&Entry)) -> bool {
        let mut whole = 0;
        for read in LEDGERS.into_iter().flat_map(reads) {
            let Some(Answer::Entries(entries)) = self.call(Call::Read(read)).await else { continue };
            assert!(entries.iter().all(|entry| entry.header.ledger == read.ledger && entry.verify().is_ok()));
            assert!(!matches!(read.from, Seek::Entry(id) if id != entries[0].header.id), "another entry was served");
            entries.iter().for_each(&check);
            whole += usize::from(read.from == Seek::Entry(EntryId::FIRST) && entries.len() >= ENTRIES as usize);
        }
        whole == LEDGERS.len()
    }
}

/// So that an input need not spell out the padding of a block.
pub(super) fn without_padding(block: &[u8]) -> &[u8] {
    &block[..block.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
}
