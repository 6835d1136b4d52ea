//! A log with no partition on it, for the rules of the ledger layer itself.

use bytes::Bytes;
use daybook_ledger::{AsOf, Identity, Log, Machine, Position, Rewrite, Rewritten, Scanned, Segment, Stamp, Takeover};

use super::{Broker, World, config, until};

/// Each entry covers one position and holds its number. A note holds how many entries lie before it.
pub(crate) struct Counter {
    committed: u64,
    appended: u64,
}

pub(crate) type BareLog = Log<Counter>;

impl Machine for Counter {
    fn commit(&mut self) {
        self.committed += 1;
    }

    fn noted(&mut self, _: &[u8]) {}

    fn note(&mut self, as_of: AsOf) -> Bytes {
        if as_of == AsOf::Committed { self.committed } else { self.appended }.to_string().into()
    }

    fn end(&mut self) {}
}

fn number(bytes: &[u8]) -> u64 {
    str::from_utf8(bytes).unwrap().trim_end().parse().unwrap()
}

impl World {
    /// Gives the log to a new broker, with three copies and a minimum of two.
    pub(crate) async fn bare_log(&mut self, name: &str) -> (BareLog, Broker) {
        let broker = self.broker(name).await;
        let identity = Identity { log: self.log.clone(), name: "orders:0".into(), epoch: self.assign().await };
        let mut takeover = Takeover::begin(&broker.client, identity).await.unwrap();
        let mut count = takeover.note.take().map_or(0, |note| number(&note));
        while takeover.next_entry().await.unwrap().is_some() {
            count += 1;
        }
        (takeover.finish(Counter { committed: count, appended: count }, config(3, 2).policy), broker)
    }
}

/// Appends entries that are padded to this size, and waits for their commit.
pub(crate) async fn write(log: &BareLog, entries: usize, bytes: usize) {
    for _ in 0..entries {
        let mut log = log.lock();
        let payload = Bytes::from(format!("{:<bytes$}", log.next().0));
        log.machine().appended += 1;
        log.append(payload.into(), 1, Stamp(0));
    }
    let end = log.lock().next();
    until("they are committed", async || log.lock().committed() == end).await;
}

/// Writes ledgers of two entries, and one of a note alone after them. Gives all that may be rewritten.
pub(crate) async fn write_ledgers(log: &BareLog, ledgers: usize) -> Vec<Segment> {
    for _ in 0..ledgers {
        write(log, 2, 1).await;
        let end = log.lock().committed();
        log.lock().settle(end);
        until("it is settled", async || log.lock().rewritable().any(|it| it.extent.end == end)).await;
    }
    log.lock().rewritable().collect()
}

/// Writes an output with the notes and the odd entries of its inputs.
pub(crate) async fn keep_odd<'a>(log: &'a BareLog, inputs: &[Segment]) -> Rewrite<'a, Counter> {
    let (mut scan, mut rewrite) = (log.scan(inputs, Position(0)), log.rewrite(inputs).await.unwrap());
    while let Some(scanned) = scan.next().await.unwrap() {
        match scanned {
            Scanned::Note(note) => rewrite.note(note.state).await.unwrap(),
            Scanned::Entry(entry) if number(&entry.payload.joined()).is_multiple_of(2) => {}
            Scanned::Entry(entry) => rewrite.append(entry.payload, entry.header.end, Stamp(0)).await.unwrap(),
        }
    }
    rewrite
}

pub(crate) const REWRITTEN: Rewritten = Rewritten { through: Position(3), due: Some(Stamp(4)) };

/// What a reader gets, from the start to the commit point.
pub(crate) async fn entries(log: &BareLog) -> Vec<u64> {
    let (mut next, mut numbers) = (log.lock().start(), Vec::new());
    while let [.., last] = &log.read(next, 0, Position(0)).await.unwrap()[..] {
        numbers.push(number(&last.payload.joined()));
        next = last.header.end;
    }
    numbers
}

/// The state in each note from this position on.
pub(crate) async fn notes(log: &BareLog, from: u64) -> Vec<u64> {
    let (mut cursor, mut states) = (log.notes(Position(from)), Vec::new());
    while let Some(note) = cursor.next().await.unwrap() {
        states.push(number(&note.state));
    }
    states
}
