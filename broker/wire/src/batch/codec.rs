//! Kafka's four compression formats, under one limit. Output grows as it is produced, whatever size the input claims.

use std::io::{self, Read, Write};

use bytes::{Buf, BufMut, Bytes};
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use zstd::zstd_safe::{self, zstd_sys::ZSTD_ErrorCode};

use super::BatchError;

/// The most that the records of a producer's batch may expand to.
pub const MAX_EXPANDED_BYTES: usize = 64 << 20;
/// A stored batch may have a little more. A delete horizon lengthens a record's timestamp, and a lone record that had no
/// room for that would stop its partition's compaction.
pub(super) const MAX_PLAIN_BYTES: usize = MAX_EXPANDED_BYTES + 16;

/// How Java frames snappy: this, two version numbers, then blocks with their lengths.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK_BYTES: usize = 32 << 10;
/// Snappy's densest element turns 3 bytes into 64, so a block that claims more than this lies.
const SNAPPY_MAX_RATIO: usize = 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

/// How hard the codecs that have a choice try. The defaults are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Levels {
    /// Up to 9. A negative one stands for the codec's default.
    pub gzip: i32,
    pub zstd: i32,
}

impl Levels {
    pub const DEFAULT: Self = Self { gzip: -1, zstd: zstd::DEFAULT_COMPRESSION_LEVEL };
}

enum Failure {
    TooLarge,
    Malformed(String),
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl Codec {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_id(id: i16) -> Result<Self, BatchError> {
        Self::ALL.into_iter().find(|&codec| codec as i16 == id).ok_or(BatchError::UnknownCodec(id))
    }

    pub(super) fn expand(self, input: &Bytes) -> Result<Bytes, BatchError> {
        let expanded = match self {
            Self::None => return Ok(input.clone()),
            Self::Gzip => read_all(flate2::bufread::MultiGzDecoder::new(&input[..])),
            Self::Snappy => expand_snappy(input),
            Self::Lz4 => expand_lz4(input),
            Self::Zstd => expand_zstd(input),
        };
        expanded.map(Bytes::from).map_err(|failure| match failure {
            Failure::TooLarge => BatchError::ExpandsTooFar,
            Failure::Malformed(reason) => BatchError::BadCompression { codec: self, reason },
        })
    }

    pub(super) fn compress(self, plain: Bytes, levels: Levels) -> Bytes {
        let compressed = match self {
            Self::None => return plain,
            Self::Gzip => compress_gzip(&plain, levels.gzip),
            Self::Snappy => compress_snappy(&plain),
            Self::Lz4 => compress_lz4(&plain),
            Self::Zstd => zstd::bulk::compress(&plain, levels.zstd),
        };
        // Without its spare capacity, since caches count a batch by its length.
        compressed.expect("compressing into memory cannot fail").into_boxed_slice().into()
    }
}

fn read_all(decoder: impl Read) -> Result<Vec<u8>, Failure> {
    let mut output = Vec::new();
    decoder.take(MAX_PLAIN_BYTES as u64 + 1).read_to_end(&mut output)?;
    if output.len() > MAX_PLAIN_BYTES { Err(Failure::TooLarge) } else { Ok(output) }
}

fn expand_snappy(input: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut output = Vec::new();
    let Some(framed) = input.strip_prefix(XERIAL_MAGIC) else {
        expand_snappy_block(input, &mut output)?;
        return Ok(output);
    };
    let cut_short = || Failure::Malformed("it is cut short".into());
    let mut rest = framed.get(XERIAL_VERSIONS.len()..).ok_or_else(cut_short)?;
    while !rest.is_empty() {
        let length = rest.try_get_u32()? as usize;
        expand_snappy_block(rest.split_off(..length).ok_or_else(cut_short)?, &mut output)?;
    }
    Ok(output)
}

fn expand_snappy_block(block: &[u8], output: &mut Vec<u8>) -> Result<(), Failure> {
    let (start, claimed) = (output.len(), snap::raw::decompress_len(block)?);
    if claimed > block.len() * SNAPPY_MAX_RATIO {
        return Err(Failure::Malformed("a block claims more than it could hold".into()));
    }
    if start + claimed > MAX_PLAIN_BYTES {
        return Err(Failure::TooLarge);
    }
    output.resize(start + claimed, 0);
    snap::raw::Decoder::new().decompress(block, &mut output[start..])?;
    Ok(())
}

fn expand_lz4(input: &[u8]) -> Result<Vec<u8>, Failure> {
    /// The decoder takes the end of its input for the end of the frame. Consumers do not, and would be stuck on it.
    struct NeverEnding<'a>(&'a [u8]);

    impl Read for NeverEnding<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if self.0.is_empty() { Err(io::Error::other("it is cut short")) } else { self.0.read(buffer) }
        }
    }

    let mut input = NeverEnding(input);
    let output = read_all(FrameDecoder::new(&mut input))?;
    if input.0.is_empty() { Ok(output) } else { Err(Failure::Malformed("bytes follow its end".into())) }
}

/// Expands in one call, and again with more room if need be. A streaming decoder would reserve the window that the
/// input claims, which may be 128 MiB.
fn expand_zstd(input: &[u8]) -> Result<Vec<u8>, Failure> {
    const NO_ROOM: usize = (ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall as usize).wrapping_neg();
    const GROWTH: usize = 8;
    const LEAST_ROOM: usize = 16 << 10;

    let mut room = (input.len() * GROWTH).clamp(LEAST_ROOM, MAX_PLAIN_BYTES);
    loop {
        let mut output = Vec::with_capacity(room);
        match zstd_safe::decompress(&mut output, input) {
            Ok(_) => return Ok(output),
            Err(NO_ROOM) if room == MAX_PLAIN_BYTES => return Err(Failure::TooLarge),
            Err(NO_ROOM) => room = (room * GROWTH).min(MAX_PLAIN_BYTES),
            Err(code) => return Err(Failure::Malformed(zstd_safe::get_error_name(code).into())),
        }
    }
}

fn compress_gzip(plain: &[u8], level: i32) -> io::Result<Vec<u8>> {
    let level = u32::try_from(level).map(flate2::Compression::new).unwrap_or_default();
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    encoder.write_all(plain)?;
    encoder.finish()
}

fn compress_snappy(plain: &[u8]) -> io::Result<Vec<u8>> {
    let (mut encoder, mut output) = (snap::raw::Encoder::new(), [XERIAL_MAGIC, XERIAL_VERSIONS].concat());
    for chunk in plain.chunks(XERIAL_BLOCK_BYTES) {
        let block = encoder.compress_vec(chunk)?;
        output.put_u32(block.len() as u32);
        output.put_slice(&block);
    }
    Ok(output)
}

fn compress_lz4(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), Vec::new());
    encoder.write_all(plain)?;
    Ok(encoder.finish()?)
}
