//! A client that speaks the protocol message by message, and the entries that it writes.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use bytes::{Buf, Bytes};
use daybook_ledger::protocol::{
    self, Answer, Call, CallId, Holding, MAX_FRAME_BYTES, Need, Read, Refusal, Request, Response, Seek, VERSIONS,
};
use daybook_ledger::{BookieId, Entry, EntryId, Header, LedgerId, Payload, Position, Stamp};
use daybook_metadata::ClusterId;
use daybook_transport::{Connection, FrameBuilder, Transport};
use tokio::time::timeout;

/// A bookie that has said nothing for this long is not going to.
const PATIENCE: Duration = Duration::from_secs(30);

/// Entry 0 is a note at position 100. Each later one covers ten positions, and stamps rise with every second entry.
pub(crate) fn entry(ledger: LedgerId, id: u32, bytes: usize) -> Entry {
    let mut payload = vec![0; bytes];
    fastrand::Rng::with_seed(ledger.0 << 32 | u64::from(id)).fill(&mut payload);
    let payload = Payload::from(Bytes::from(payload));
    let header = Header {
        ledger,
        id: EntryId(id),
        committed: EntryId::FIRST,
        note: EntryId::FIRST,
        start: Position(100 + 10 * u64::from(id.saturating_sub(1))),
        end: Position(100 + 10 * u64::from(id)),
        stamp: Stamp(i64::from(id / 2) * 1000),
        size: u64::from(id + 1) * bytes as u64,
        payload_length: bytes as u32,
        payload_checksum: payload.checksum(),
    };
    Entry { header, payload }
}

pub(crate) fn entries(ledger: LedgerId, ids: Range<u32>, bytes: usize) -> Vec<Entry> {
    ids.map(|id| entry(ledger, id, bytes)).collect()
}

pub(crate) fn adds(ledger: LedgerId, ids: Range<u32>, bytes: usize) -> impl Iterator<Item = Request> {
    entries(ledger, ids, bytes).into_iter().map(|entry| Request::Add(entry, Need::Ordinary))
}

pub(crate) fn open(entries: u32) -> Holding {
    Holding { entries: EntryId(entries), fenced: false }
}

pub(crate) fn fenced(entries: u32) -> Holding {
    Holding { entries: EntryId(entries), fenced: true }
}

pub(crate) fn synced(ledger: LedgerId, entries: u32) -> Response {
    Response::Synced { ledger, entries: EntryId(entries) }
}

pub(crate) struct Peer {
    pub(crate) connection: Connection,
    /// What came while a call waited for its answer.
    unread: VecDeque<Response>,
    calls: u64,
}

impl Peer {
    pub(crate) async fn connect(transport: &dyn Transport, address: &str, cluster: ClusterId, id: BookieId) -> Self {
        let mut connection = transport.connect(address).await.unwrap();
        protocol::greet(&mut connection, VERSIONS, cluster, id).await.unwrap();
        Self::new(connection)
    }

    pub(crate) fn new(connection: Connection) -> Self {
        Self { connection, unread: VecDeque::new(), calls: 0 }
    }

    /// In one frame.
    pub(crate) async fn send(&mut self, requests: impl IntoIterator<Item = Request>) {
        let mut frame = FrameBuilder::default();
        requests.into_iter().for_each(|request| request.encode(&mut frame));
        self.connection.sender.send(frame.finish()).await.unwrap();
    }

    /// The responses of the next frame. None come from a bookie that is silent or has closed the connection.
    pub(crate) async fn frame(&mut self) -> Vec<Response> {
        let Ok(Ok(Some(mut frame))) = timeout(PATIENCE, self.connection.receiver.receive(MAX_FRAME_BYTES)).await else {
            return Vec::new();
        };
        std::iter::from_fn(|| frame.has_remaining().then(|| Response::decode(&mut frame).unwrap())).collect()
    }

    pub(crate) async fn next(&mut self) -> Option<Response> {
        if self.unread.is_empty() {
            self.unread = self.frame().await.into();
        }
        self.unread.pop_front()
    }

    pub(crate) async fn call(&mut self, call: Call) -> Result<Answer, Refusal> {
        self.calls += 1;
        let id = CallId(self.calls);
        self.send([Request::Call(id, call)]).await;
        loop {
            let frame = self.frame().await;
            assert!(!frame.is_empty(), "a call was not answered");
            let mut outcome = None;
            for response in frame {
                match response {
                    Response::Answer(answered, answer) if answered == id => outcome = Some(answer),
                    other => self.unread.push_back(other),
                }
            }
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
    }

    /// Adds the entries in one frame, and expects them to be acknowledged.
    pub(crate) async fn write(&mut self, ledger: LedgerId, ids: Range<u32>, bytes: usize) {
        self.send(adds(ledger, ids.clone(), bytes)).await;
        assert_eq!(self.next().await, Some(synced(ledger, ids.end)));
    }

    /// Adds one entry to each ledger in turn, and waits for each round, so that the ledgers share every group.
    pub(crate) async fn interleave(&mut self, ledgers: &[LedgerId], ids: Range<u32>, bytes: usize) {
        for id in ids {
            self.send(ledgers.iter().map(|ledger| Request::Add(entry(*ledger, id, bytes), Need::Ordinary))).await;
            for _ in ledgers {
                let response = self.next().await;
                assert!(ledgers.iter().any(|ledger| response == Some(synced(*ledger, id + 1))), "{response:?}");
            }
        }
    }

    pub(crate) async fn holding(&mut self, call: Call) -> Result<Holding, Refusal> {
        let Answer::Holding(holding) = self.call(call).await? else { panic!("the wrong kind of answer") };
        Ok(holding)
    }

    pub(crate) async fn probe(&mut self, ledger: LedgerId) -> Holding {
        self.holding(Call::Probe(ledger)).await.unwrap()
    }

    pub(crate) async fn fence(&mut self, ledger: LedgerId) -> Holding {
        self.holding(Call::Fence(ledger)).await.unwrap()
    }

    pub(crate) async fn fill(&mut self, ledger: LedgerId, ids: Range<u32>, bytes: usize) -> Result<Holding, Refusal> {
        self.holding(Call::Fill(entries(ledger, ids, bytes))).await
    }

    pub(crate) async fn read(
        &mut self,
        ledger: LedgerId,
        from: Seek,
        until: u32,
        max_bytes: u32,
    ) -> Result<Vec<Entry>, Refusal> {
        let read = Read { ledger, from, until: EntryId(until), max_bytes };
        let Answer::Entries(entries) = self.call(Call::Read(read)).await? else { panic!("the wrong kind of answer") };
        Ok(entries)
    }

    /// The id of the entry that a seek finds.
    pub(crate) async fn seek(&mut self, ledger: LedgerId, from: Seek, until: u32) -> Result<u32, Refusal> {
        Ok(self.read(ledger, from, until, 0).await?[0].header.id.0)
    }

    /// Expects these entries to read back as they were written.
    pub(crate) async fn check(&mut self, ledger: LedgerId, mut ids: Range<u32>, bytes: usize) {
        while !ids.is_empty() {
            let found = self.read(ledger, Seek::Entry(EntryId(ids.start)), ids.end, 1 << 20).await;
            for found in found.unwrap_or_else(|refusal| panic!("entry {} of ledger {ledger}: {refusal}", ids.start)) {
                let id = ids.next().expect("an entry past the bound was served");
                assert!(found == entry(ledger, id, bytes), "entry {id} of ledger {ledger} has changed");
            }
        }
    }
}
