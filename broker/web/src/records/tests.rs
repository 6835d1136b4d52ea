use std::ops::Range;

use daybook_admin::{Code, Placed, RecordQuery};
use daybook_server::{Refusal, Slice};
use daybook_wire::{Batch, BatchBuilder, ResponseError};

use super::append::unfinished;
use super::cursor::{Cursor, NEVER, Way};
use super::lane::{Filter, Lane, Room};

/// Batches of one to five records, with gaps such as compaction leaves. Every third record has the key `k`.
fn log() -> Vec<Batch> {
    let mut next = 3;
    let batch = |number: i64| {
        let offsets = next..next + 1 + number % 5;
        let key = |offset| if offset % 3 == 0 { &b"k"[..] } else { b"other" };
        let mut batch = offsets.clone().fold(BatchBuilder::new(), |it, at| it.record(at, Some(key(at)), None)).build();
        batch.place(next, 0);
        next = offsets.end + if number % 4 == 0 { 9 } else { 0 };
        batch
    };
    (0..30).map(batch).collect()
}

/// Reads `range` in pages of `limit`, from a leader that gives `batches` at a time.
fn read_all(
    way: Way,
    mut range: Range<i64>,
    query: &RecordQuery,
    limit: usize,
    batches: usize,
    bytes: usize,
) -> Vec<i64> {
    let (log, filter, mut given) = (log(), Filter::new(query), Vec::new());
    while !range.is_empty() {
        let mut lane = Lane::new(0, way, range, limit);
        for _ in 0..limit {
            while let Some(from) = lane.wants() {
                let batches = Vec::from_iter(log.iter().filter(|it| it.next_offset() > from).take(batches).cloned());
                let covers = Some(batches[0].base_offset()..batches[batches.len() - 1].next_offset());
                let slice = Slice { batches, covers, bytes: 0, readable: 0..NEVER };
                lane.take(from, &slice, &filter, Room { records: limit, bytes }, bytes).unwrap();
            }
            given.extend(lane.pop().map(|found| found.offset));
        }
        range = lane.rest();
    }
    given
}

#[test]
fn pages_give_each_record_once_and_in_order_whichever_way_they_go_and_however_they_are_cut() {
    let all = Vec::from_iter(log().iter().flat_map(|batch| batch.base_offset()..batch.next_offset()));
    let end = all[all.len() - 1] + 1;
    for (range, key) in [(0..end, None), (0..end, Some("k")), (16..end - 2, None), (5..12, None), (17..18, None)] {
        let query = RecordQuery { key: key.map(Into::into), ..RecordQuery::default() };
        let wanted =
            Vec::from_iter(all.iter().copied().filter(|at| range.contains(at) && (key.is_none() || at % 3 == 0)));
        for (limit, batches, bytes) in
            [(1, 1, 1), (2, 3, 400), (7, 1, 9999), (7, 99, 300), (500, 2, 9999), (500, 99, 1)]
        {
            let case = format!("{range:?} {key:?} {limit} {batches} {bytes}");
            assert_eq!(read_all(Way::Forward, range.clone(), &query, limit, batches, bytes), wanted, "{case}");
            let mut backward = read_all(Way::Backward, range.clone(), &query, limit, batches, bytes);
            backward.reverse();
            assert_eq!(backward, wanted, "{case}");
        }
    }
}

#[test]
fn a_cursor_survives_being_written_and_the_widest_fits_in_a_request() {
    let cursor = |way, partition, ranges| Cursor { topic: [7; 16], way, partition, ranges };
    let widest = cursor(Way::Backward, None, vec![1 << 34..1 << 35; 1000]);
    assert!(widest.to_string().len() < 14_000);
    for cursor in
        [widest, cursor(Way::Follow, Some(0), vec![128..NEVER; 1]), cursor(Way::Forward, None, vec![0..0, 5..NEVER])]
    {
        assert_eq!(Cursor::parse(&cursor.to_string()), Some(cursor));
    }
    for text in ["", "AQ", "not a cursor", &"_".repeat(80), &cursor(Way::Forward, Some(1), vec![0..1; 2]).to_string()] {
        assert_eq!(Cursor::parse(text), None, "{text}");
    }
}

#[test]
fn an_append_that_fails_says_what_can_be_sent_again() {
    let refusal = |error| (1, Refusal { error, message: "why".into() });
    let (sure, unsure) = (refusal(ResponseError::NotEnoughReplicas), refusal(ResponseError::NetworkException));
    let some = [Some(Placed { partition: 2, offset: 0 }), None];
    assert_eq!(unfinished(&[None], std::slice::from_ref(&sure)).code, Code::NotWritten);
    let partly = unfinished(&some, std::slice::from_ref(&sure));
    assert_eq!(partly.code, Code::PartlyWritten);
    assert!(partly.message.ends_with("partition 1: why. Written are the first 1 for partition 2"), "{partly}");
    assert_eq!(unfinished(&some, &[sure, unsure]).code, Code::OutcomeUnknown);
}
