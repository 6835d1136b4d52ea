//! Deleting records on request. The start offset may fall anywhere, so notes keep it, and ledgers go once it has passed
//! their ends.

use daybook_ledger::{Locked, Position};

use crate::error::ReadError;
use crate::partition::{Offsets, Partition};
use crate::state::State;

impl Partition {
    /// Moves the start up to `offset`, or with `None` to the high watermark, and returns the start once no takeover
    /// can move it back. Dropping the future takes nothing back.
    pub async fn delete_before(&self, offset: Option<i64>) -> Result<i64, ReadError> {
        let (in_range, noting) = {
            let mut log = self.log.lock();
            let Offsets { start, high_watermark, .. } = Offsets::of(&mut log);
            let offset = offset.unwrap_or(high_watermark);
            let in_range = (0..=high_watermark).contains(&offset);
            let noting = (in_range && offset > start).then(|| {
                log.machine().next_start = offset.max(log.machine().next_start);
                log.write_note()
            });
            (in_range, noting)
        };
        match noting {
            Some(noting) => noting.await.map_err(|_| ReadError::NotLeader)?,
            // A later owner may have more records.
            None => self.confirm().await?,
        }
        let mut log = self.log.lock();
        trim_to_start(&mut log);
        if in_range { Ok(Offsets::of(&mut log).start) } else { Err(ReadError::OutOfRange) }
    }
}

pub(crate) fn trim_to_start(log: &mut Locked<'_, State>) {
    let start = Position(log.machine().start.cast_unsigned());
    if start > log.start() {
        log.trim(start);
    }
}
