//! Input as numbered lines of bytes, whichever system saved it.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::terminal::tell;

/// The bytes that the byte order marks of UTF-8 and UTF-16 start with.
const MARK_STARTS: [u8; 3] = [0xef, 0xfe, 0xff];

pub(super) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    max_bytes: usize,
    number: u64,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum LineError {
    #[error("it has over {0} bytes")]
    TooLong(usize),
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
}

impl<'a> Lines<'a> {
    /// Waits for the first byte.
    pub(super) fn new(mut input: impl BufRead + 'a, max_bytes: usize) -> Result<Self, LineError> {
        if matches!(input.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            tell(&["The input starts with the mark of UTF-16, and is read as that. Send binary data as base64, with --json.".into()]);
        }
        // The decoder waits for three bytes, which would hold up a first line of one letter.
        let input: Box<dyn BufRead> = if input.fill_buf()?.first().is_some_and(|byte| MARK_STARTS.contains(byte)) {
            Box::new(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)))
        } else {
            Box::new(input)
        };
        Ok(Self { input, max_bytes, number: 0 })
    }

    /// That of the line last asked for, from 1.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// The next line, without its LF or CRLF. One that is too long is refused without being read to its end.
    pub(super) fn read(&mut self) -> Result<Option<Vec<u8>>, LineError> {
        self.number += 1;
        let mut line = Vec::new();
        if self.input.by_ref().take((self.max_bytes + b"\r\n".len()) as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        line.pop_if(|byte| *byte == b'\n');
        line.pop_if(|byte| *byte == b'\r');
        if line.len() > self.max_bytes { Err(LineError::TooLong(self.max_bytes)) } else { Ok(Some(line)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(input: &[u8]) -> Vec<Vec<u8>> {
        let mut lines = Lines::new(input, 8).unwrap();
        std::iter::from_fn(|| lines.read().unwrap()).collect()
    }

    #[test]
    fn a_file_gives_the_same_lines_however_it_was_saved() {
        let utf16 = |order: fn(u16) -> [u8; 2]| "\u{feff}a\r\n é \r\n".encode_utf16().flat_map(order).collect();
        let utf8 = ["a\n é \n", "a\n é ", "a\r\n é \r\n", "\u{feff}a\r\n é "].map(Vec::from);
        for file in utf8.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
            assert_eq!(lines_of(&file), ["a", " é "].map(str::as_bytes), "{file:?}");
        }
    }

    #[test]
    fn bytes_that_are_not_text_pass_whole() {
        assert_eq!(lines_of(b"\xff\0\r\x80\n\xff\xfe"), [&b"\xff\0\r\x80"[..], b"\xff\xfe"]);
        assert_eq!(lines_of(b"\xef\xbb\xbfcaf\xe9"), [b"caf\xe9"]);
        assert_eq!(lines_of(b"\xef"), [b"\xef"]);
    }

    #[test]
    fn an_endless_line_is_refused_and_the_limit_leaves_out_the_ending() {
        let mut lines = Lines::new(BufReader::new(b"12345678\r\n".chain(io::repeat(b'x'))), 8).unwrap();
        assert_eq!(lines.read().unwrap().unwrap(), b"12345678");
        assert!(matches!(lines.read(), Err(LineError::TooLong(8))));
        assert_eq!(lines.number(), 2);
    }
}
