//! Decoding that reserves no memory on a message's say-so.
//!
//! `kafka-protocol` reserves room for an array as soon as it has read the count, so four bytes can ask for 150 GB. It
//! reads through a trait, though, and we sit behind that. We cannot tell a count from a length, so any number too
//! large to be an honest count is replaced by a stand-in that is only just too large. If it was a count, decoding runs
//! out of input having reserved little. If it was a length, the very next call asks for that many bytes, and we hand
//! over as many as the true number said.
//!
//! In flexible versions counts and lengths are varints, which nothing else of consequence is, so one pass does. In
//! older versions they are 32-bit integers like any other, so a rehearsal with stand-ins comes first.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

use crate::{WireError, varint};

/// The most fields in one request: enough to fetch 60,000 partitions. An element of two bytes can decode to a struct
/// of a hundred, so a limit on bytes alone would not bound memory.
pub const MAX_REQUEST_FIELDS: usize = 500_000;

/// Numbers up to this are never replaced, which keeps tags intact at the very end of a message. A larger tag may come out
/// as another that is also larger, so no field that we read may have one.
const ALWAYS_HONEST: usize = 128;

/// Decodes a `T` from the front of `input`.
pub(crate) fn decode<T: Decodable>(
    input: &mut Bytes,
    version: i16,
    flexible: bool,
    max_fields: usize,
) -> Result<T, WireError> {
    let pass = |bytes, suspects| {
        let mut guarded = Guarded { bytes, suspects, fields_left: max_fields, varint_rest: None, withheld: 0 };
        match T::decode(&mut guarded, version) {
            Ok(message) => Ok((message, guarded.bytes)),
            Err(_) if guarded.fields_left == 0 => Err(WireError::TooManyFields(max_fields)),
            Err(error) => Err(WireError::Malformed(error.to_string().trim_end().into())),
        }
    };
    if !flexible {
        pass(input.clone(), Suspects::Integers)?;
    }
    let (message, rest) = pass(std::mem::take(input), if flexible { Suspects::Varints } else { Suspects::None })?;
    *input = rest;
    Ok(message)
}

/// The numbers that may be counts, and have not been proved honest.
#[derive(Clone, Copy, PartialEq)]
enum Suspects {
    Varints,
    Integers,
    None,
}

struct Guarded {
    bytes: Bytes,
    suspects: Suspects,
    fields_left: usize,
    /// What the decoder has yet to be given of the varint that it is reading a byte at a time.
    varint_rest: Option<u32>,
    /// By how much the number just read exceeds its stand-in.
    withheld: usize,
}

impl Guarded {
    fn stand_in(&mut self, number: u32) -> u32 {
        // Every element has at least one field of at least one byte, and a varint gives the count plus one.
        let too_many = self.bytes.len().min(self.fields_left).max(ALWAYS_HONEST) + 2;
        self.withheld = (number as usize).saturating_sub(too_many);
        number - self.withheld as u32
    }

    fn take_varint(&mut self) -> Result<u32, TryGetError> {
        let mut rest = self.chunk();
        let number = varint::take_u32(&mut rest).ok_or(TryGetError { requested: 1, available: 0 })?;
        self.advance(self.remaining() - rest.len());
        Ok(self.stand_in(number))
    }
}

impl Buf for Guarded {
    fn remaining(&self) -> usize {
        self.chunk().len()
    }

    /// The input seems to end where the fields run out.
    fn chunk(&self) -> &[u8] {
        if self.fields_left == 0 { &[] } else { &self.bytes }
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        self.fields_left = self.fields_left.saturating_sub(1);
        self.withheld = 0;
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let number = self.chunk().try_get_i32()?;
        self.advance(size_of::<i32>());
        Ok(if self.suspects == Suspects::Integers && number > 0 { self.stand_in(number as u32) as i32 } else { number })
    }

    /// A boolean is read this way too. Its 0 or 1 is a varint, and comes through unchanged.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        if self.suspects != Suspects::Varints {
            return self.try_get_i8().map(i8::cast_unsigned);
        }
        let number = match self.varint_rest {
            Some(rest) => rest,
            None => self.take_varint()?,
        };
        self.varint_rest = Some(number >> 7).filter(|&rest| rest > 0);
        Ok(if self.varint_rest.is_some() { number as u8 | varint::MORE } else { number as u8 })
    }
}

impl ByteBuf for Guarded {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        let bytes = self.bytes.slice(..size);
        self.advance(size);
        bytes
    }

    fn try_get_bytes(&mut self, size: usize) -> Result<Bytes, NotEnoughBytesError> {
        let size = size + self.withheld;
        if size <= self.bytes.len() { Ok(self.get_bytes(size)) } else { Err(NotEnoughBytesError) }
    }
}
