//! One line of the history.

use std::str::{FromStr, SplitAsciiWhitespace};

/// Each producer numbers its records from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RecordId {
    pub(super) producer: u8,
    pub(super) number: u32,
}

pub(super) type ConsumerId = u8;
pub(super) type Partition = u16;
pub(super) type Offset = i64;
pub(super) type TransactionId = u64;
/// Of the pipeline, from zero.
pub(super) type Stage = usize;
/// In the compacted topic of latest values.
pub(super) type Key = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub(super) id: RecordId,
    pub(super) partition: Partition,
    pub(super) checksum: u32,
}

/// A client writes that it will do a thing before it does, and what came of it afterwards.
pub(super) enum Event {
    Sent(Record),
    Acknowledged(RecordId, Option<Offset>),
    Read(ConsumerId, Record, Offset),
    Rebalanced(ConsumerId),
    Committing(ConsumerId, Vec<(Partition, Offset)>),
    /// A slow commit may have been sent twice, and the other copy may take effect at any later time.
    Committed {
        consumer: ConsumerId,
        slowly: bool,
    },
    Fetching(ConsumerId),
    /// The offset is negative where the group has none.
    Fetched(ConsumerId, Vec<(Partition, Offset)>),
    /// Found by the reading of everything, after the run.
    Stored(Record, Offset),
    /// Its commit is about to be asked for.
    Proposed {
        id: TransactionId,
        stage: Stage,
        results: usize,
        values: Vec<(Key, Offset)>,
    },
    /// Its producer was told that it is committed.
    Decided(TransactionId),
    /// A reader of committed records was given one of its records.
    Seen(TransactionId),
    /// Found by the reading of everything, as is the next.
    Result(TransactionId, RecordId),
    Latest(TransactionId, Key, Option<Offset>),
    /// What the run did to the cluster, for a person to read.
    Remark,
}

impl Event {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = Words(line.split_ascii_whitespace());
        Some(match words.0.next()? {
            "sent" => Self::Sent(words.record()?),
            "acknowledged" => Self::Acknowledged(words.id()?, words.offset()?),
            "read" => Self::Read(words.number()?, words.record()?, words.number()?),
            "rebalanced" => Self::Rebalanced(words.number()?),
            "committing" => Self::Committing(words.number()?, words.offsets()?),
            "committed" => Self::Committed { consumer: words.number()?, slowly: false },
            "committed-slowly" => Self::Committed { consumer: words.number()?, slowly: true },
            "fetching" => Self::Fetching(words.number()?),
            "fetched" => Self::Fetched(words.number()?, words.offsets()?),
            "stored" => Self::Stored(words.record()?, words.number()?),
            "proposed" => Self::Proposed {
                id: words.number()?,
                stage: words.number()?,
                results: words.number()?,
                values: words.offsets()?,
            },
            "decided" => Self::Decided(words.number()?),
            "seen" => Self::Seen(words.number()?),
            "result" => Self::Result(words.number()?, words.id()?),
            "latest" => Self::Latest(words.number()?, words.number()?, words.offset()?),
            "#" => Self::Remark,
            _ => return None,
        })
    }
}

struct Words<'a>(SplitAsciiWhitespace<'a>);

impl Words<'_> {
    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.0.next()?.parse().ok()
    }

    /// A negative number stands for none.
    fn offset(&mut self) -> Option<Option<Offset>> {
        self.number().map(|offset| (offset >= 0).then_some(offset))
    }

    fn id(&mut self) -> Option<RecordId> {
        Some(RecordId { producer: self.number()?, number: self.number()? })
    }

    fn record(&mut self) -> Option<Record> {
        Some(Record { id: self.id()?, partition: self.number()?, checksum: self.number()? })
    }

    fn offsets(&mut self) -> Option<Vec<(Partition, Offset)>> {
        let mut offsets = Vec::new();
        while let Some(partition) = self.0.next() {
            offsets.push((partition.parse().ok()?, self.number()?));
        }
        Some(offsets)
    }
}
