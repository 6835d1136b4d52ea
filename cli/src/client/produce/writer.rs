//! Writing lines in order, none of them twice.

use daybook_admin::{CallError, Code, NewRecord, NewRecords, Placed};

use super::Stop;
use super::input::Line;
use crate::client::outage::outlast;
use crate::client::words::counted;
use crate::failure::Failure;
use crate::progress::Progress;

pub(super) struct Writer<'a, A> {
    append: A,
    progress: Option<&'a Progress>,
    written: u64,
    /// Where the first record without a key went. The others follow it, since only a partition has an order.
    keyless_partition: Option<i32>,
}

/// What a failed request means for its records.
#[derive(PartialEq)]
enum Fate {
    /// None was written, and a repeat may succeed.
    Deferred,
    /// None was written, because of one of them.
    Faulted,
    /// None was written, and none would be.
    Refused,
    Unknown,
}

impl<'a, A: AsyncFn(&NewRecords) -> Result<Vec<Placed>, CallError>> Writer<'a, A> {
    pub(super) fn new(append: A, progress: Option<&'a Progress>) -> Self {
        Self { append, progress, written: 0, keyless_partition: None }
    }

    pub(super) fn written(&self) -> u64 {
        self.written
    }

    pub(super) async fn write(&mut self, mut lines: &[Line]) -> Result<(), Stop> {
        let mut size = lines.len();
        while !lines.is_empty() {
            let (batch, rest) = lines.split_at(size.min(lines.len()));
            let Err(error) = self.send(batch).await else {
                lines = rest;
                continue;
            };
            let (first, last) = (batch[0].number, batch[batch.len() - 1].number);
            match fate(&error) {
                // Halving finds the line that is at fault, and writes those before it.
                Fate::Faulted if batch.len() > 1 => size = batch.len() / 2,
                Fate::Unknown => return Err(Stop::Unsure { first, last, reason: error.to_string() }),
                _ => return Err(Stop::At { line: first, reason: reason(error) }),
            }
        }
        Ok(())
    }

    async fn send(&mut self, batch: &[Line]) -> Result<(), CallError> {
        let directed = |Line { record, .. }: &Line| NewRecord {
            partition: self.keyless_partition.filter(|_| record.key.is_none()),
            ..record.clone()
        };
        let request = NewRecords { records: batch.iter().map(directed).collect() };
        let may_repeat = |error: &CallError| fate(error) == Fate::Deferred;
        let placed = outlast(self.progress, may_repeat, async || (self.append)(&request).await).await?;
        if let Some((_, place)) = batch.iter().zip(placed).find(|(line, _)| line.record.key.is_none()) {
            self.keyless_partition = Some(place.partition);
        }
        self.written += batch.len() as u64;
        if let Some(progress) = self.progress {
            progress.say(&format!("Wrote {}", counted(self.written, "record")));
        }
        Ok(())
    }
}

/// A server speaks of one request, which whoever gave the lines knows nothing of.
fn reason(error: CallError) -> String {
    match error {
        CallError::Refused(error) if error.code == Code::InvalidValue => {
            error.message.replace("records[0]", "the record")
        }
        other => Failure::from(other).to_string(),
    }
}

/// Whatever is not known to have written nothing is unknown, a code of a later release too.
fn fate(error: &CallError) -> Fate {
    match (error, error.code()) {
        (CallError::NoAnswer { unsure: false, .. }, _) | (_, Some(Code::NotWritten)) => Fate::Deferred,
        (_, Some(Code::InvalidValue | Code::BodyTooLarge)) => Fate::Faulted,
        (_, Some(Code::BadRequest | Code::Unauthenticated | Code::Forbidden)) => Fate::Refused,
        (_, Some(Code::UnknownTopic | Code::UnknownPartition)) => Fate::Refused,
        _ => Fate::Unknown,
    }
}
