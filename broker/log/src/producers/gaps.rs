//! A batch that is out of order gets a second chance before its producer is told so.
//!
//! Nearly always the batch before it has just been refused for a reason that passes, and both will be sent again. But
//! at `OUT_OF_ORDER_SEQUENCE_NUMBER` librdkafka takes a new epoch, under which it sends again all that it has in flight
//! to any partition. What had been stored of that would be stored twice.

use std::collections::BTreeMap;

use daybook_wire::Batch;

use super::MAX_PRODUCERS;
use crate::error::AppendError;

/// For each producer, the epoch and sequence number of its first batch past a gap.
#[derive(Default)]
pub(crate) struct Gaps(BTreeMap<i64, (i16, i32)>);

impl Gaps {
    /// Passes on the `verdict` on a batch's order. A gap is real only once the batch just past it has come twice, with
    /// nothing in order in between, since a producer that still had the missing one would have sent that first.
    pub(crate) fn review<T>(&mut self, batch: &Batch, verdict: Result<T, AppendError>) -> Result<T, AppendError> {
        let (id, epoch) = (batch.producer_id(), batch.producer_epoch());
        match verdict {
            Err(AppendError::OutOfOrder { sent, expected }) => {
                match self.0.get(&id) {
                    Some(&first) if first == (epoch, sent) => return verdict,
                    Some(&first) if first.0 == epoch && first.1 < sent => {}
                    None if self.0.len() >= MAX_PRODUCERS => return verdict,
                    _ => drop(self.0.insert(id, (epoch, sent))),
                }
                Err(AppendError::Early { sent, expected })
            }
            Err(_) => verdict,
            Ok(_) => {
                self.0.remove(&id);
                verdict
            }
        }
    }
}
