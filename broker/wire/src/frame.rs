//! A frame on its way out: small fields are copied together, and large buffers are spliced in by reference.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::WireError;

/// A shorter buffer is cheaper to copy than to give a slot of its own in a vectored write.
const SPLICE_FROM_BYTES: usize = 2048;
const FIRST_CAPACITY: usize = 512;

/// Whole frames, length prefixes included, in pieces for a vectored write.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// None is empty.
    pieces: VecDeque<Bytes>,
    remaining: usize,
}

impl Frame {
    /// A short message with nothing around it but its length.
    pub fn bare(message: &[u8]) -> Self {
        let mut frame = FrameBuilder::new();
        frame.copied.put_slice(message);
        frame.finish().expect("the message is short")
    }

    /// Puts `next` behind this one, so that one write may take both.
    pub fn append(&mut self, mut next: Self) {
        self.remaining += next.remaining;
        self.pieces.append(&mut next.pieces);
    }

    /// Keeps `token` until the last of the frame has been taken, or the frame is dropped.
    pub fn hold(&mut self, token: impl Send + 'static) {
        struct Holding<T>(Bytes, T);

        impl<T> AsRef<[u8]> for Holding<T> {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        if let Some(last) = self.pieces.back_mut() {
            *last = Bytes::from_owner(Holding(std::mem::take(last), token));
        }
    }

    /// All of it, copied into one piece if it has several.
    pub fn into_bytes(mut self) -> Bytes {
        self.copy_to_bytes(self.remaining)
    }

    fn push(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.remaining += piece.len();
            self.pieces.push_back(piece);
        }
    }
}

impl Buf for Frame {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&[], |piece| piece)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        slices.iter_mut().zip(&self.pieces).map(|(slice, piece)| *slice = IoSlice::new(piece)).count()
    }

    fn advance(&mut self, mut count: usize) {
        self.remaining = self.remaining.checked_sub(count).expect("advanced past the end of a frame");
        while let Some(done) = self.pieces.pop_front_if(|piece| piece.len() <= count) {
            count -= done.len();
        }
        if let Some(piece) = self.pieces.front_mut() {
            piece.advance(count);
        }
    }
}

pub(crate) struct FrameBuilder {
    /// Everything that is copied, starting with room for the length.
    pub(crate) copied: BytesMut,
    /// Each with the length that `copied` had when it was added.
    spliced: Vec<(usize, Bytes)>,
}

impl FrameBuilder {
    pub(crate) fn new() -> Self {
        let mut copied = BytesMut::with_capacity(FIRST_CAPACITY);
        copied.put_i32(0);
        Self { copied, spliced: Vec::new() }
    }

    pub(crate) fn put_shared(&mut self, bytes: &Bytes) {
        if bytes.len() < SPLICE_FROM_BYTES {
            self.copied.put_slice(bytes);
        } else {
            self.spliced.push((self.copied.len(), bytes.clone()));
        }
    }

    pub(crate) fn finish(mut self) -> Result<Frame, WireError> {
        let spliced: usize = self.spliced.iter().map(|(_, bytes)| bytes.len()).sum();
        let length = i32::try_from(self.copied.len() - size_of::<i32>() + spliced)
            .map_err(|_| WireError::Unencodable("it is larger than 2 GiB".into()))?;
        (&mut self.copied[..]).put_i32(length);

        let mut frame = Frame { pieces: VecDeque::with_capacity(2 * self.spliced.len() + 1), remaining: 0 };
        let (mut copied, mut taken) = (self.copied.freeze(), 0);
        for (at, bytes) in self.spliced {
            frame.push(copied.split_to(at - taken));
            frame.push(bytes);
            taken = at;
        }
        frame.push(copied);
        Ok(frame)
    }
}
