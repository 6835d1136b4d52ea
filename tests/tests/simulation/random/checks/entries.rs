//! A ledger and an id name one entry for ever: whoever sends it again, copies it or serves it gives the same bytes.

use daybook_ledger::Entry;

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::SentAdd { by, entry, .. } => {
            let (header, written) = (entry.header, &truth.story(entry.header.ledger).entries);
            if header.id.0 as usize != written.len() {
                return same(truth, by, entry);
            }
            let end = written.last().map_or(truth.story(header.ledger).record.first, |last| last.header.end);
            assert_eq!(header.start, end, "{by} leaves a gap before {header:?}");
        }
        Event::SentFill { by, entries, .. } => entries.iter().for_each(|entry| same(truth, by, entry)),
        Event::Served { by, entries } => entries.iter().for_each(|entry| same(truth, by, entry)),
        _ => {}
    }
}

fn same(truth: &Truth, by: impl std::fmt::Display, entry: &Entry) {
    let header = entry.header;
    let written = truth.story(header.ledger).entries.get(header.id.0 as usize).map(|entry| entry.header);
    assert_eq!(Some(header), written, "{by} gives an entry that was not written");
    assert_eq!(entry.verify(), Ok(()), "{by} gives a damaged entry");
}
