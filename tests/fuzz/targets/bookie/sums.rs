//! The checksums of headers and records. An input has a mark in the place of each that is to be right.

use daybook_ledger::{Header, checksum};

/// Followed by a byte that says how many bytes before the mark the checksum covers.
const MARK: [u8; 3] = *b"\xfd\xfd#";
const SUM_BYTES: usize = 4;
const ENTRY_SPAN: usize = Header::BYTES - SUM_BYTES;
/// Of a record that is no entry, of a group's header, and of an entry's.
const SPANS: [usize; 3] = [9, 28, ENTRY_SPAN];

/// Puts a checksum in the place of each mark. An entry's payload gets one too, unless the input has zeros there.
pub(super) fn fill(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for (at, &[mark @ .., span]) in input.array_windows::<SUM_BYTES>().enumerate() {
        let Some(start) = at.checked_sub(span.into()).filter(|_| mark == MARK) else { continue };
        if let (ENTRY_SPAN, [.., a, b, c, d, e, f, g, h]) = (span.into(), &input[..at])
            && let Some(payload) = input[at + SUM_BYTES..].get(..u32::from_le_bytes([*a, *b, *c, *d]) as usize)
            && [*e, *f, *g, *h] != [0; SUM_BYTES]
        {
            bytes[at - SUM_BYTES..at].copy_from_slice(&checksum(payload).to_le_bytes());
        }
        let sum = checksum(&bytes[start..at]);
        bytes[at..][..SUM_BYTES].copy_from_slice(&sum.to_le_bytes());
    }
    bytes
}

/// Puts a mark in the place of each checksum.
pub(super) fn mark(written: &[u8]) -> Vec<u8> {
    let mut bytes = written.to_vec();
    for (at, &sum) in written.array_windows::<SUM_BYTES>().enumerate().filter(|(_, sum)| **sum != [0; SUM_BYTES]) {
        let covers = |span: &usize| *span <= at && checksum(&written[at - span..at]).to_le_bytes() == sum;
        if let Some(span) = SPANS.into_iter().find(covers) {
            bytes[at..][..SUM_BYTES].copy_from_slice(&[&MARK[..], &[span as u8]].concat());
        }
    }
    bytes
}
