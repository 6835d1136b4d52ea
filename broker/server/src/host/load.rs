//! Reads a coordinator's partition from its start.

use std::time::Duration;

use daybook_coordinator::RecordError;
use daybook_log::{Partition, ReadLimit};
use daybook_wire::{Batch, BatchError};

use super::Hosted;

const READ: ReadLimit = ReadLimit { max_bytes: 1 << 20, at_least_one: true };
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReplayError {
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error("at offset {0}, {1}")]
    Record(i64, RecordError),
}

/// Gives `replay` the key and value of each of the batch's records. A tombstone has no value.
pub(crate) fn each_record(
    batch: &Batch,
    mut replay: impl FnMut(&[u8], Option<&[u8]>) -> Result<(), RecordError>,
) -> Result<(), ReplayError> {
    for record in batch.records()?.iter() {
        let record = record?;
        replay(record.key.unwrap_or_default(), record.value)
            .map_err(|error| ReplayError::Record(record.offset, error))?;
    }
    Ok(())
}

/// Never gives up, and never passes over what it cannot read: a group that lost its offsets would start again.
pub(super) async fn load<M: Hosted>(index: i32, partition: &Partition) -> M::Loader {
    let (mut pass, mut retry) = (Pass::<M>::begin(partition), FIRST_RETRY);
    while pass.next < partition.offsets().end {
        let read = partition.read(pass.next, READ).await;
        // A value that has been read may since have gone along with the tombstone or the marker that undoes it. Nothing
        // is written during a load, so the cleaner runs out of work, and each pass is shorter than the last.
        if pass.shape != Shape::of(partition) {
            pass = Pass::begin(partition);
            continue;
        }
        let failure = match read.map(|read| pass.replay(&read.batches)) {
            Ok(Ok(())) => {
                retry = FIRST_RETRY;
                // Reads from memory never wait, and a long log must not keep the thread from other work.
                tokio::task::yield_now().await;
                continue;
            }
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        tracing::warn!(partition = index, ?retry, "cannot load {}: {failure}", M::NAME);
        tokio::time::sleep(retry).await;
        retry = SLOWEST_RETRY.min(retry * 2);
    }
    pass.loader
}

/// Changes whenever records leave the log.
#[derive(PartialEq, Eq)]
struct Shape {
    start: i64,
}

impl Shape {
    fn of(partition: &Partition) -> Self {
        Self { start: partition.offsets().start }
    }
}

/// One reading of the log.
struct Pass<M: Hosted> {
    shape: Shape,
    next: i64,
    loader: M::Loader,
}

impl<M: Hosted> Pass<M> {
    fn begin(partition: &Partition) -> Self {
        let shape = Shape::of(partition);
        Self { next: shape.start, shape, loader: M::Loader::default() }
    }

    /// After an error, only the batch that failed is replayed again. That does no harm: the latest value wins.
    fn replay(&mut self, batches: &[Batch]) -> Result<(), ReplayError> {
        for batch in batches {
            M::replay(&mut self.loader, batch)?;
            self.next = batch.next_offset();
        }
        Ok(())
    }
}
