//! Reading ahead of the request that is under way, by no more than the next request can carry.

use std::io::BufRead;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use daybook_admin::{MAX_APPEND_BYTES, MAX_APPEND_RECORDS, NewRecord};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Stop;
use super::form::Form;
use super::lines::Lines;

/// Of the records that wait, as JSON. A larger record waits alone.
pub(super) const MAX_WAITING_BYTES: usize = 512 << 10;
/// What a request may add to a record: its partition, and the brackets around it.
const WRAPPING_BYTES: usize = 48;

pub(super) struct Line {
    pub(super) number: u64,
    pub(super) record: NewRecord,
}

/// A line, and the room that it takes until it leaves the queue.
type Waiting = (Line, OwnedSemaphorePermit);

pub(super) struct Input {
    queue: mpsc::UnboundedReceiver<Waiting>,
    reader: JoinHandle<Result<u64, Stop>>,
}

impl Input {
    /// It reads on a thread of its own, since a read of stdin cannot be cancelled.
    pub(super) fn start<R: BufRead>(open: impl FnOnce() -> R + Send + 'static, form: Form) -> Self {
        let ((sender, queue), runtime) = (mpsc::unbounded_channel(), Handle::current());
        Self { queue, reader: thread::spawn(move || read(open(), &form, &sender, &runtime)) }
    }

    /// All the lines that wait, once there is one. `None` at the end of the input, or at a bad line.
    pub(super) async fn next_batch(&mut self) -> Option<Vec<Line>> {
        let mut waiting = Vec::new();
        self.queue.recv_many(&mut waiting, MAX_APPEND_RECORDS).await;
        (!waiting.is_empty()).then(|| waiting.into_iter().map(|(line, _room)| line).collect())
    }

    /// After the last batch: how many lines were blank, or what was wrong with the next.
    pub(super) fn finish(self) -> Result<u64, Stop> {
        self.reader.join().expect("a panic ends the process")
    }
}

fn read(
    input: impl BufRead,
    form: &Form,
    queue: &mpsc::UnboundedSender<Waiting>,
    runtime: &Handle,
) -> Result<u64, Stop> {
    let mut lines =
        Lines::new(input, MAX_APPEND_BYTES).map_err(|error| Stop::At { line: 1, reason: error.to_string() })?;
    let (room, mut blank_lines) = (Arc::new(Semaphore::new(MAX_WAITING_BYTES)), 0);
    loop {
        let (line, number) = (lines.read(), lines.number());
        let stop = |reason| Stop::At { line: number, reason };
        let Some(line) = line.map_err(|error| stop(error.to_string()))? else { return Ok(blank_lines) };
        if line.trim_ascii().is_empty() {
            blank_lines += 1;
            continue;
        }
        let record = form.record(line).map_err(stop)?;
        let bytes = serde_json::to_vec(&record).expect("a record is plain data").len() + WRAPPING_BYTES;
        if bytes > MAX_APPEND_BYTES {
            return Err(stop(format!("as JSON it takes {bytes} bytes, and a request has at most {MAX_APPEND_BYTES}")));
        }
        let taken = runtime.block_on(room.clone().acquire_many_owned(bytes.min(MAX_WAITING_BYTES) as u32));
        if queue.send((Line { number, record }, taken.expect("it is never closed"))).is_err() {
            return Ok(blank_lines);
        }
    }
}
