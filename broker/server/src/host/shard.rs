//! One loaded coordinator, tied to its partition, the clock, and the answers that wait for its writes.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_coordinator::{Held, Now, Write, WriteId, WriteKind};
use daybook_log::{AppendError, Appending, Origin, Partition, ReadError};
use daybook_wire::{Batch, BatchBuilder, ResponseError};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Hosted;

/// While this many writes wait for their quorum, further records gather into the next.
const MAX_WRITES_IN_FLIGHT: usize = 4;
/// How soon a write is offered again to a partition that had too few bookies or no room for it.
const REFUSED_WRITE_RETRY: Duration = Duration::from_millis(100);
/// What Kafka puts in the transactional batches that a coordinator writes for a producer.
const UNCHECKED_SEQUENCE: i32 = 0;

pub(crate) struct Shard<M> {
    /// `None` once the shard is closed.
    machine: Mutex<Option<M>>,
    partition: Arc<Partition>,
    durable: watch::Receiver<WriteId>,
    patience: Duration,
    maybe_a_write: Notify,
    earlier_deadline: Notify,
}

pub(super) fn now() -> Now {
    Now { instant: Instant::now().into_std(), unix_ms: crate::clock::now_ms() }
}

/// For requests. Once the shard is closed, each of these gives `NOT_COORDINATOR`.
impl<M: Hosted> Shard<M> {
    pub(crate) fn read<T>(&self, read: impl FnOnce(&M) -> T) -> Result<T, ResponseError> {
        self.machine.lock().unwrap().as_ref().map(read).ok_or(ResponseError::NotCoordinator)
    }

    /// Gives the coordinator something to do, and passes on the effects.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut M, Now) -> T) -> Result<T, ResponseError> {
        let mut machine = self.machine.lock().unwrap();
        let machine = machine.as_mut().ok_or(ResponseError::NotCoordinator)?;
        let deadline = machine.poll_timeout();
        let result = change(machine, now());
        machine.changed();
        if machine.poll_timeout().is_some_and(|new| deadline.is_none_or(|old| new < old)) {
            self.earlier_deadline.notify_one();
        }
        self.maybe_a_write.notify_one();
        Ok(result)
    }

    /// Opens an answer once the log has caught up with it, if that is soon enough for a client.
    pub(crate) async fn release<T>(&self, held: Held<T>) -> Result<T, ResponseError> {
        timeout(self.patience, self.durable(held)).await.map_err(|_| ResponseError::CoordinatorNotAvailable)?
    }

    /// Opens an answer once the log has caught up with it, however long that takes.
    pub(crate) async fn durable<T>(&self, held: Held<T>) -> Result<T, ResponseError> {
        let (mut durable, until) = (self.durable.clone(), held.until());
        let durable = durable.wait_for(|durable| *durable >= until).await;
        Ok(held.release(*durable.map_err(|_| ResponseError::NotCoordinator)?))
    }

    /// Fencing stops only writes, so an answer that writes nothing and would do harm if stale asks this too.
    pub(crate) async fn confirm(&self) -> Result<(), ResponseError> {
        match timeout(self.patience, self.partition.confirm()).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(ReadError::NotLeader)) => Err(ResponseError::NotCoordinator),
            Ok(Err(_)) | Err(_) => Err(ResponseError::CoordinatorNotAvailable),
        }
    }
}

/// The work in the background.
impl<M: Hosted> Shard<M> {
    pub(super) fn new(
        machine: M,
        partition: Arc<Partition>,
        durable: watch::Receiver<WriteId>,
        patience: Duration,
    ) -> Self {
        let machine = Mutex::new(Some(machine));
        Self { machine, partition, durable, patience, maybe_a_write: Notify::new(), earlier_deadline: Notify::new() }
    }

    /// Runs until the partition ends. Dropping `durable` then turns away every answer that is still held.
    pub(super) async fn drive(&self, durable: watch::Sender<WriteId>) {
        tokio::select! {
            Err(error) = self.keep_writing(durable) => {
                assert_eq!(error.code(), ResponseError::NotLeaderOrFollower, "a coordinator's write was rejected: {error}");
            }
            never = self.keep_time() => match never {},
        }
    }

    /// Drops the coordinator, and with it every request that waits there.
    pub(super) fn close(&self) {
        self.machine.lock().unwrap().take();
    }

    async fn keep_time(&self) -> Infallible {
        loop {
            let woken = self.earlier_deadline.notified();
            match self.read(M::poll_timeout) {
                Ok(Some(deadline)) => _ = timeout_at(deadline.into(), woken).await,
                _ => woken.await,
            }
            _ = self.change(M::handle_timeout);
        }
    }

    async fn keep_writing(&self, durable: watch::Sender<WriteId>) -> Result<Infallible, AppendError> {
        // Writes start one after another and are reported in that order, so each vouches for all before it.
        let started = stream::repeat(()).then(|()| async {
            let write = self.next_write().await;
            let id = write.id;
            self.append(write).await.map(|appending| appending.map_ok(move |_| id))
        });
        let mut finished = started.try_buffered(MAX_WRITES_IN_FLIGHT).boxed();
        loop {
            durable.send_replace(finished.next().await.expect("the stream is endless")?);
        }
    }

    async fn next_write(&self) -> Write {
        loop {
            let write = self.machine.lock().unwrap().as_mut().and_then(M::poll_write);
            match write {
                Some(write) => return write,
                None => self.maybe_a_write.notified().await,
            }
        }
    }

    /// A write that is refused on the spot has left no trace, so it keeps its turn and memory stays true.
    async fn append(&self, write: Write) -> Result<Appending, AppendError> {
        let unix_ms = now().unix_ms;
        let batch = to_batch(write, unix_ms);
        let origin = Origin::new(batch.size());
        loop {
            match self.partition.append_own(batch.clone(), &origin, unix_ms) {
                Err(error) if error.code() == ResponseError::NotEnoughReplicas => sleep(REFUSED_WRITE_RETRY).await,
                outcome => return outcome,
            }
        }
    }
}

fn to_batch(write: Write, unix_ms: i64) -> Batch {
    let batch = match write.kind {
        WriteKind::Plain => BatchBuilder::new(),
        WriteKind::Transactional(producer) => {
            BatchBuilder::new().producer(producer.id.0, producer.epoch, UNCHECKED_SEQUENCE).transactional()
        }
        WriteKind::Marker(marker) => return marker.to_batch(unix_ms),
    };
    write.records.iter().fold(batch, |batch, it| batch.record(unix_ms, Some(&it.key), it.value.as_deref())).build()
}
