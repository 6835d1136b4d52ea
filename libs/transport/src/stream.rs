//! Frames over a stream of bytes, each behind its length as four big-endian bytes.

use std::io::{self, ErrorKind, IoSlice};

use bytes::{Buf, BufMut, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{Frame, within};

/// The most that is reserved on a frame's word. Past it, the buffer grows as bytes arrive.
const TRUSTED_BYTES: usize = 4 << 20;
/// Linux's `IOV_MAX`.
const MAX_WRITE_PIECES: usize = 1024;

pub(crate) async fn write(stream: &mut (impl AsyncWrite + Unpin), frame: Frame) -> io::Result<()> {
    let length = u32::try_from(frame.remaining()).map_err(io::Error::other)?.to_be_bytes();
    let pieces = (frame.pieces() + 1).min(MAX_WRITE_PIECES);
    let mut rest = Buf::chain(&length[..], frame);
    while rest.has_remaining() {
        let mut slots = vec![IoSlice::new(&[]); pieces];
        let filled = rest.chunks_vectored(&mut slots);
        let written = stream.write_vectored(&slots[..filled]).await?;
        rest.advance(written);
    }
    stream.flush().await
}

/// The length of the next frame, or `None` if the stream has ended.
pub(crate) async fn read_length(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<usize>> {
    let mut length = [0; 4];
    let first = match stream.read(&mut length).await {
        Ok(0) => return Ok(None),
        // TLS reports a close without its goodbye, which cuts nothing short if it falls between frames.
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    };
    stream.read_exact(&mut length[first..]).await?;
    Ok(Some(u32::from_be_bytes(length) as usize))
}

pub(crate) async fn read_body(stream: &mut (impl AsyncRead + Unpin), length: usize, limit: usize) -> io::Result<Frame> {
    within(limit, length)?;
    let mut body = BytesMut::with_capacity(length.min(TRUSTED_BYTES)).limit(length);
    while body.has_remaining_mut() {
        if stream.read_buf(&mut body).await? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(body.into_inner().freeze().into())
}
