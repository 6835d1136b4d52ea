//! A record that anyone has seen has one offset for ever, and is stored there once, in its producer's order.

use std::collections::BTreeMap;

use super::Violation;
use super::event::{ConsumerId, Offset, Partition, Record, RecordId};

#[derive(Default)]
pub(super) struct Records {
    sent: BTreeMap<RecordId, Fate>,
    /// Where each consumer must go on, until its next rebalance.
    positions: BTreeMap<(ConsumerId, Partition), Offset>,
    /// The offset after the last stored record.
    ends: BTreeMap<Partition, Offset>,
    /// The last stored record of each producer.
    latest: BTreeMap<(u8, Partition), RecordId>,
}

struct Fate {
    record: Record,
    /// As first told to a producer or a consumer.
    offset: Option<Offset>,
    acknowledged: bool,
    read: bool,
    stored: bool,
}

impl Records {
    pub(super) fn sent(&mut self, record: Record) {
        self.sent.insert(record.id, Fate { record, offset: None, acknowledged: false, read: false, stored: false });
    }

    /// Gives the record's partition.
    pub(super) fn acknowledged(&mut self, id: RecordId, offset: Option<Offset>) -> Result<Partition, Violation> {
        let fate = self.sent.get_mut(&id).expect("a producer is told only of its own records");
        fate.acknowledged = true;
        offset.map_or(Ok(()), |offset| fate.lies_at(offset))?;
        Ok(fate.record.partition)
    }

    pub(super) fn rebalanced(&mut self, consumer: ConsumerId) {
        self.positions.retain(|&(reader, _), _| reader != consumer);
    }

    pub(super) fn read(&mut self, consumer: ConsumerId, record: Record, offset: Offset) -> Result<(), Violation> {
        let expected = self.positions.insert((consumer, record.partition), offset + 1).unwrap_or(offset);
        let fate = self.fate_of(record)?;
        fate.read = true;
        fate.lies_at(offset)?;
        follows(record, offset, expected)
    }

    pub(super) fn stored(&mut self, record: Record, offset: Offset) -> Result<(), Violation> {
        let expected = self.ends.insert(record.partition, offset + 1).unwrap_or(0);
        let before = self.latest.insert((record.id.producer, record.partition), record.id);
        let fate = self.fate_of(record)?;
        if std::mem::replace(&mut fate.stored, true) {
            return Err(Violation::Doubled(record));
        }
        if let Some(after) = before.filter(|&before| before > record.id) {
            return Err(Violation::Reordered { record, after });
        }
        fate.lies_at(offset)?;
        follows(record, offset, expected)
    }

    /// How many have been acknowledged, but not yet read by the group.
    pub(super) fn unread(&self) -> usize {
        self.sent.values().filter(|fate| fate.acknowledged && !fate.read).count()
    }

    /// What is wrong once all that is stored has been told.
    pub(super) fn missing(&self) -> impl Iterator<Item = Violation> {
        self.sent.values().filter_map(|fate| match (fate.stored, fate.read) {
            (false, _) if fate.acknowledged || fate.read => Some(Violation::Lost(fate.record)),
            (true, false) => Some(Violation::Unread(fate.record)),
            _ => None,
        })
    }

    pub(super) fn all_stored(&self) -> impl Iterator<Item = RecordId> {
        self.sent.values().filter(|fate| fate.stored).map(|fate| fate.record.id)
    }

    fn fate_of(&mut self, record: Record) -> Result<&mut Fate, Violation> {
        self.sent.get_mut(&record.id).filter(|fate| fate.record == record).ok_or(Violation::Phantom(record))
    }
}

impl Fate {
    fn lies_at(&mut self, now: Offset) -> Result<(), Violation> {
        match *self.offset.get_or_insert(now) {
            was if was != now => Err(Violation::OffsetChanged { record: self.record, was, now }),
            _ => Ok(()),
        }
    }
}

fn follows(record: Record, offset: Offset, expected: Offset) -> Result<(), Violation> {
    if offset == expected { Ok(()) } else { Err(Violation::Jump { record, offset, expected }) }
}
