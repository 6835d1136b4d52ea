//! What is left of a read: the offsets of each partition that it has yet to go through.
//!
//! A client holds it, so it is checked as any input is. It grants nothing: rights are checked for every page.

use std::fmt;
use std::ops::Range;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use daybook_admin::{Code, Error, Position, RecordQuery};
use daybook_cluster::Topic;
use daybook_server::Admin;

use crate::positions::{self, End};

const FORMAT: u8 = 1;
/// A cursor for this many still fits in the head of a request.
const MAX_PARTITIONS: usize = 1000;
/// Where the range of a read that follows ends.
pub(super) const NEVER: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    /// Forwards, with no end.
    Follow,
    Forward,
    Backward,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cursor {
    pub(super) topic: [u8; 16],
    pub(super) way: Way,
    /// With none, `ranges` has one for each partition.
    pub(super) partition: Option<i32>,
    pub(super) ranges: Vec<Range<i64>>,
}

impl Cursor {
    /// Where `query` begins. For one that begins to read backwards, also the cursor that follows on from the end.
    pub(super) async fn of(admin: &Admin, topic: &Topic, query: &RecordQuery) -> Result<(Self, Option<Self>), Error> {
        let &RecordQuery { from, to, partition, newest, .. } = query;
        if let Some(text) = &query.cursor {
            if from.is_some() || to.is_some() || partition.is_some() || newest {
                let message = "a cursor stands for from, to, partition and newest";
                return Err(Error::new(Code::BadRequest, message, "Leave those out"));
            }
            return Ok((Self::resume(text, topic)?, None));
        }
        let partitions = positions::chosen(topic, partition)?;
        check_width(partitions.len())?;
        let locate = |position| positions::locate(admin, topic, &partitions, position, End::Stable);
        let cursor = |way, ranges| Self { topic: topic.id.0.into_bytes(), way, partition, ranges };
        let firsts = locate(from.unwrap_or(Position::Start)).await?;
        let lasts: Vec<_> = match to {
            None if !newest => {
                return Ok((cursor(Way::Follow, firsts.iter().map(|first| first.offset..NEVER).collect()), None));
            }
            None | Some(Position::End) => firsts.iter().map(|first| first.end).collect(),
            Some(to) => locate(to).await?.iter().map(|last| last.offset).collect(),
        };
        let ranges = firsts.iter().zip(lasts).map(|(first, last)| first.offset..last.max(first.offset)).collect();
        let tail = newest.then(|| cursor(Way::Follow, firsts.iter().map(|first| first.end..NEVER).collect()));
        Ok((cursor(if newest { Way::Backward } else { Way::Forward }, ranges), tail))
    }

    fn resume(text: &str, topic: &Topic) -> Result<Self, Error> {
        let begin_again = |message| Error::new(Code::InvalidValue, message, "Begin again without it");
        let fits = |cursor: &Self| cursor.partitions().all(|index| topic.partition(index).is_some());
        let mut cursor = Self::parse(text).ok_or_else(|| begin_again("the cursor is not one that a page gave"))?;
        if cursor.topic != topic.id.0.into_bytes() || !fits(&cursor) {
            return Err(begin_again("the cursor is of another topic, or of one that has since been deleted"));
        }
        // Partitions that have been added since hold only what is new.
        if cursor.way == Way::Follow && cursor.partition.is_none() {
            cursor.ranges.resize(topic.partitions as usize, 0..NEVER);
        }
        check_width(cursor.ranges.len())?;
        Ok(cursor)
    }

    /// In the order of `ranges`.
    pub(super) fn partitions(&self) -> impl Iterator<Item = i32> + use<> {
        let first = self.partition.unwrap_or(0);
        (first..=i32::MAX).take(self.ranges.len())
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (&[FORMAT, way], rest) = bytes.split_first_chunk()? else { return None };
        let way = *[Way::Follow, Way::Forward, Way::Backward].get(usize::from(way))?;
        let (&topic, mut rest) = rest.split_first_chunk()?;
        let partition = Some(i32::try_from(take(&mut rest)? - 1).ok()?).filter(|&index| index >= 0);
        let mut ranges = Vec::new();
        while !rest.is_empty() {
            let start = take(&mut rest)?;
            ranges.push(start..if way == Way::Follow { NEVER } else { start.checked_add(take(&mut rest)?)? });
        }
        (ranges.len() == 1 || partition.is_none() && !ranges.is_empty()).then_some(Self {
            topic,
            way,
            partition,
            ranges,
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = [&[FORMAT, self.way as u8][..], &self.topic].concat();
        put(&mut bytes, self.partition.map_or(0, |index| i64::from(index) + 1));
        for range in &self.ranges {
            put(&mut bytes, range.start);
            if self.way != Way::Follow {
                put(&mut bytes, range.end - range.start);
            }
        }
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

fn check_width(partitions: usize) -> Result<(), Error> {
    if partitions > MAX_PARTITIONS {
        let message = format!("the topic has {partitions} partitions, and one read takes at most {MAX_PARTITIONS}");
        return Err(Error::new(Code::InvalidValue, message, "Give a partition"));
    }
    Ok(())
}

/// Seven bits to a byte, the lowest first. The number is not negative.
fn put(bytes: &mut Vec<u8>, mut number: i64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn take(rest: &mut &[u8]) -> Option<i64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let byte = *rest.split_off_first()?;
        number |= i64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
