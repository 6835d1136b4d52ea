//! Reads a coordinator's partition from its start.

#[cfg(test)]
mod tests;

use std::time::Duration;

use daybook_coordinator::RecordError;
use daybook_log::{Partition, ReadError, ReadLimit};
use daybook_wire::{Batch, BatchError};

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

/// What a load needs of a partition.
pub(super) trait Source: Sync {
    fn shape(&self) -> Shape;

    /// From the batch that holds `offset`, or the next if compaction has left a gap there.
    fn batches(&self, offset: i64) -> impl Future<Output = Result<Vec<Batch>, ReadError>> + Send;
}

/// Nothing is written during a load, so this changes only when records leave the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    start: i64,
    end: i64,
    rewrites: u64,
}

impl Source for Partition {
    fn shape(&self) -> Shape {
        let offsets = self.offsets();
        Shape { start: offsets.start, end: offsets.end, rewrites: self.rewrites() }
    }

    async fn batches(&self, offset: i64) -> Result<Vec<Batch>, ReadError> {
        Ok(self.read(offset, READ).await?.batches)
    }
}

/// Never gives up, and never passes over what it cannot read: a group that lost its offsets would start again.
pub(super) async fn load<L: Default>(
    (topic, partition): (&str, i32),
    source: &impl Source,
    replay: fn(&mut L, &Batch) -> Result<(), ReplayError>,
) -> L {
    let mut retry = FIRST_RETRY;
    'pass: loop {
        let shape = source.shape();
        let (mut loader, mut next) = (L::default(), shape.start);
        while next < shape.end {
            let read = source.batches(next).await;
            // A value that has been read may since have gone along with the tombstone or the marker that undoes it.
            // With nothing being written the cleaner runs out of work, so this does not go on for ever.
            if source.shape() != shape {
                continue 'pass;
            }
            // The last offsets were given up in a forced close.
            if read.as_ref().is_ok_and(Vec::is_empty) {
                break;
            }
            // After an error, only the batch that failed is replayed again. That does no harm: the latest value wins.
            let replayed = read.map_err(|error| error.to_string()).and_then(|batches| {
                batches.iter().try_for_each(|batch| {
                    replay(&mut loader, batch).map(|()| next = batch.next_offset()).map_err(|error| error.to_string())
                })
            });
            match replayed {
                Ok(()) => {
                    retry = FIRST_RETRY;
                    // Reads from memory never wait, and a long log must not keep the thread from other work.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    tracing::warn!(topic, partition, ?retry, "cannot load a coordinator: {error}");
                    tokio::time::sleep(retry).await;
                    retry = SLOWEST_RETRY.min(retry * 2);
                }
            }
        }
        return loader;
    }
}
