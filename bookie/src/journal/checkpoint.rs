//! The file from which replay starts: the catalog as of the end of one journal file, and the name of the next.

use bytes::{Buf, BufMut};

use crate::format::envelope::{self, Unreadable};
use crate::format::{JournalId, LogName, Salt, Sequence, Span};
use crate::storage::Catalog;

pub(crate) const FILE: &str = "checkpoint";
const MAGIC: &[u8; 8] = b"DAYBOOKC";

pub(super) fn encode(next: LogName, catalog: &Catalog) -> Vec<u8> {
    envelope::wrap(MAGIC, |out| {
        out.put_u64_le(next.journal.0);
        out.put_u64_le(next.span.first.0);
        out.put_u64_le(next.salt.0);
        catalog.encode(out);
    })
}

pub(super) fn decode(bytes: &[u8]) -> Result<(LogName, Catalog), Unreadable> {
    let mut from = envelope::open(MAGIC, bytes)?;
    let next = LogName {
        journal: JournalId(from.try_get_u64_le()?),
        span: Span::only(Sequence(from.try_get_u64_le()?)),
        ledger: None,
        salt: Salt(from.try_get_u64_le()?),
    };
    Ok((next, Catalog::decode(from)?))
}
