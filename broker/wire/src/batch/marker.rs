//! The control batch that ends a transaction in one partition.
//!
//! It has one record. The key is a version and the outcome, and the value is a version and the coordinator's epoch.

use bytes::{Buf, TryGetError};

use super::{Batch, BatchBuilder, BatchError, attribute};

const VERSION: i16 = 0;
const NO_SEQUENCE: i32 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Abort = 0,
    Commit = 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub coordinator_epoch: i32,
    pub outcome: Outcome,
}

/// How a marker's producer epoch stands to that of the records which it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerEpoch {
    /// It is the same, or later if the producer has been fenced.
    SameOrLater,
    /// It is later, as in the second version of transactions. So a copy of the marker that was held up on its way can
    /// be told from the marker of the producer's next transaction.
    Later,
}

impl Marker {
    pub fn to_batch(self, timestamp: i64) -> Batch {
        let key = [VERSION.to_be_bytes(), (self.outcome as i16).to_be_bytes()].concat();
        let value = [&VERSION.to_be_bytes()[..], &self.coordinator_epoch.to_be_bytes()].concat();
        BatchBuilder::new()
            .producer(self.producer_id, self.producer_epoch, NO_SEQUENCE)
            .attribute(attribute::TRANSACTIONAL | attribute::CONTROL)
            .record(timestamp, Some(&key), Some(&value))
            .build()
    }
}

impl Batch {
    /// `None` for any other kind of batch.
    pub fn marker(&self) -> Result<Option<Marker>, BatchError> {
        if !self.is_control() {
            return Ok(None);
        }
        let records = self.records()?;
        let Some(record) = records.iter().next().transpose()? else { return Ok(None) };
        let (outcome, coordinator_epoch) = fields(record.key.unwrap_or_default(), record.value.unwrap_or_default())
            .map_err(|_| BatchError::Corrupt("its marker is cut short"))?;
        let outcome = [Outcome::Abort, Outcome::Commit].into_iter().find(|&known| known as i16 == outcome);
        let outcome = outcome.ok_or(BatchError::Corrupt("its control record is of an unknown kind"))?;
        Ok(Some(Marker {
            producer_id: self.producer_id(),
            producer_epoch: self.producer_epoch(),
            coordinator_epoch,
            outcome,
        }))
    }
}

/// Later versions may only add fields, so the versions themselves are passed over.
fn fields(mut key: &[u8], mut value: &[u8]) -> Result<(i16, i32), TryGetError> {
    key.try_get_i16()?;
    value.try_get_i16()?;
    Ok((key.try_get_i16()?, value.try_get_i32()?))
}
