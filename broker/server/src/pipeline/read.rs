//! Read: taking one frame at a time off a connection, into a buffer of exactly its size.

use std::future::pending;
use std::io::ErrorKind;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use daybook_wire::{ApiKey, RequestHead, StrBytes};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::time::{Instant, timeout};

use super::Pipeline;
use super::admit::{Admission, Charge};
use super::closed::Closed;
use crate::metrics;

/// Every connection keeps this, however idle. It takes most requests in one call, and the bulk of others bypasses it.
const BUFFER_BYTES: usize = 2 << 10;
/// A frame up to this size is taken at its word. Unless it is a Produce, it is not charged either, so that heartbeats
/// and Metadata get through while produces that wait for a slow bookie hold all the memory.
const SMALL_FRAME_BYTES: usize = 64 << 10;
/// A larger frame gets its full buffer once this share of it has arrived, so little is copied and little is risked.
const PROOF_SHARE: usize = 32;
/// The most that is charged ahead of its arrival.
const STEP_BYTES: usize = 256 << 10;
/// How long one step may take to arrive. Kafka's clients give a whole request as long.
const STEP_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Reader<'a, R> {
    socket: BufReader<R>,
    admission: &'a Admission,
    step_timeout: Duration,
}

/// The first step of a frame, for which nothing is charged yet.
pub(super) struct Begun {
    frame: Vec<u8>,
    size: usize,
    took: Duration,
}

impl Begun {
    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn api(&self) -> Option<ApiKey> {
        i16::from_be_bytes(*self.frame.first_chunk()?).try_into().ok()
    }

    /// Empty unless the whole head is here.
    pub(super) fn client_id(&self) -> StrBytes {
        RequestHead::decode(&mut Bytes::copy_from_slice(&self.frame)).map(|head| head.client_id).unwrap_or_default()
    }
}

impl<'a, R: AsyncRead + Unpin> Reader<'a, R> {
    pub(super) fn new(socket: R, pipeline: &'a Pipeline) -> Self {
        Self {
            socket: BufReader::with_capacity(BUFFER_BYTES, socket),
            admission: &pipeline.admission,
            step_timeout: STEP_TIMEOUT.min(pipeline.max_idle()),
        }
    }

    /// Waits for the size of the next frame.
    pub(super) async fn size(&mut self, limit: usize) -> Result<usize, Closed> {
        let size = self.socket.read_i32().await.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Closed::ByClient,
            _ => Closed::Io(error),
        })?;
        let allowed = usize::try_from(size).ok().filter(|&size| size <= limit);
        allowed.ok_or_else(|| Closed::bad_size(size, limit))
    }

    /// Returns if the client closes its end without sending more. It takes nothing, and may be cancelled.
    pub(super) async fn ended(&mut self) {
        if self.socket.fill_buf().await.is_ok_and(|more| !more.is_empty()) {
            pending().await
        }
    }

    pub(super) async fn begin(&mut self, size: usize) -> Result<Begun, Closed> {
        let began = Instant::now();
        let mut frame = Vec::with_capacity(capacity(size, 0));
        let first = frame.capacity();
        self.step(&mut frame, first).await?;
        Ok(Begun { frame, size, took: began.elapsed() })
    }

    pub(super) async fn finish(&mut self, begun: Begun) -> Result<(Bytes, Charge<'a>), Closed> {
        let (began, is_produce) = (Instant::now(), begun.api() == Some(ApiKey::Produce));
        let Begun { mut frame, size, took } = begun;
        let mut charge = self.admission.charge();
        if size > SMALL_FRAME_BYTES || is_produce {
            charge.grow(frame.len() as u32).await;
        }
        while frame.len() < size {
            let room = capacity(size, frame.len()) - frame.len();
            let step = room.min(STEP_BYTES);
            charge.grow(step as u32).await;
            frame.reserve_exact(room);
            self.step(&mut frame, step).await?;
        }
        metrics::READ_SECONDS.observe((took + began.elapsed()).saturating_sub(charge.waited()).as_secs_f64());
        Ok((frame.into(), charge))
    }

    async fn step(&mut self, frame: &mut Vec<u8>, bytes: usize) -> Result<(), Closed> {
        let mut room = frame.limit(bytes);
        let fill = async {
            while room.has_remaining_mut() {
                if self.socket.read_buf(&mut room).await? == 0 {
                    return Err(Closed::CutShort);
                }
            }
            Ok(())
        };
        timeout(self.step_timeout, fill).await.map_err(|_| Closed::RequestStalled(self.step_timeout))?
    }
}

/// The buffer that a frame which claims `size` has earned once `arrived` bytes of it are here.
fn capacity(size: usize, arrived: usize) -> usize {
    let mut capacity = size;
    while capacity > SMALL_FRAME_BYTES.max(arrived.saturating_mul(PROOF_SHARE)) {
        capacity = capacity.div_ceil(PROOF_SHARE);
    }
    capacity
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_grows_with_what_has_arrived_and_ends_at_the_exact_size() {
        for size in [1, SMALL_FRAME_BYTES, SMALL_FRAME_BYTES + 1, 1 << 20, 100 << 20, i32::MAX as usize] {
            let (mut arrived, mut copied) = (0, 0);
            while arrived < size {
                let next = capacity(size, arrived);
                assert!(next > arrived && next <= SMALL_FRAME_BYTES.max(arrived * PROOF_SHARE), "{size}, {arrived}");
                (arrived, copied) = (next, copied + arrived);
            }
            assert_eq!(arrived, size);
            assert!(copied <= size / 30, "{copied} of {size} bytes are copied");
        }
    }
}
