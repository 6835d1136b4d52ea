//! Frames with a length in front, between client and broker as between broker and bookie.

use std::io::{self, IoSlice};
use std::iter;

use bytes::{BufMut, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

/// One frame, in parts that are written with no copy.
pub(crate) type Pieces = Vec<Bytes>;

/// Gives nothing once the connection has ended.
pub(crate) async fn read(from: &mut BufReader<OwnedReadHalf>) -> Option<Bytes> {
    let size = from.read_u32().await.ok()? as usize;
    let mut body = BytesMut::with_capacity(size).limit(size);
    while body.has_remaining_mut() {
        if from.read_buf(&mut body).await.ok()? == 0 {
            return None;
        }
    }
    Some(body.into_inner().freeze())
}

pub(crate) async fn write(to: &mut OwnedWriteHalf, frames: &[Pieces]) -> io::Result<()> {
    let size = |frame: &Pieces| (frame.iter().map(Bytes::len).sum::<usize>() as u32).to_be_bytes();
    let sizes: Vec<_> = frames.iter().map(size).collect();
    let mut slices: Vec<_> = iter::zip(&sizes, frames)
        .flat_map(|(size, frame)| iter::once(&size[..]).chain(frame.iter().map(|piece| &piece[..])))
        .map(IoSlice::new)
        .collect();
    let mut left = &mut slices[..];
    while !left.is_empty() {
        let written = to.write_vectored(left).await?;
        IoSlice::advance_slices(&mut left, written);
    }
    Ok(())
}
