//! What compaction does to one batch.

use daybook_wire::{
    Batch, BatchBuilder, BatchError, Codec, Filter, HEAD_BYTES, Header, MAX_EXPANDED_BYTES, Rules, TimestampType,
};

use crate::samples::{NOW, RULES, assert_checksum_holds, validate};

const ALL: Filter<'_> = Filter { keep: &[true; 4], horizon: None, max_bytes: usize::MAX };

/// Four records at offsets 100 to 103. The third is a tombstone, and the last is the latest.
fn stored(codec: Codec) -> Batch {
    let mut batch = BatchBuilder::new()
        .codec(codec)
        .producer(7, 3, i32::MAX - 1)
        .record(NOW - 5, Some(b"a"), Some(b"1"))
        .record_with_headers(NOW - 9, Some(b"b"), Some(b"2"), &[Header { key: b"h", value: None }; 2])
        .record(NOW - 7, Some(b"c"), None)
        .record(NOW, Some(b"d"), Some(b""))
        .build();
    batch.place(100, 12);
    batch
}

fn filtered(batch: &Batch, filter: Filter<'_>) -> Vec<Batch> {
    let parts = batch.filtered(&batch.records().unwrap(), filter).unwrap();
    parts.iter().for_each(assert_checksum_holds);
    parts.into_iter().map(|part| Batch::from_stored(part.into_parts()).unwrap()).collect()
}

/// All that a consumer learns of each record.
fn seen(batch: &Batch) -> Vec<String> {
    let records = batch.records().unwrap();
    let all = records.iter().map(Result::unwrap);
    all.map(|it| format!("{:?}", (it.offset, it.timestamp, it.key, it.value, Vec::from_iter(it.headers())))).collect()
}

fn identity(batch: &Batch) -> impl PartialEq + std::fmt::Debug {
    let producer = (batch.producer_id(), batch.producer_epoch(), batch.base_sequence(), batch.last_sequence());
    (batch.base_offset(), batch.next_offset(), batch.leader_epoch(), batch.timestamp_type(), producer)
}

#[test]
fn the_records_that_stay_are_as_they_were() {
    for codec in Codec::ALL {
        let batch = stored(codec);
        let [rest] = &filtered(&batch, Filter { keep: &[false, true, true, false], ..ALL })[..] else { panic!() };
        assert_eq!(seen(rest), seen(&batch)[1..3]);
        assert_eq!(identity(rest), identity(&batch));
        assert_eq!((rest.codec(), rest.max_timestamp(), rest.delete_horizon()), (Ok(codec), NOW - 7, None));
    }
}

#[test]
fn a_batch_that_loses_nothing_is_not_encoded_again() {
    let batch = stored(Codec::Gzip);
    let [same] = &batch.filtered(&batch.records().unwrap(), ALL).unwrap()[..] else { panic!() };
    assert_eq!(same, &batch);
    assert_eq!(same.clone().into_parts()[1].as_ptr(), batch.into_parts()[1].as_ptr());
}

#[test]
fn a_horizon_changes_no_timestamp_and_outlasts_later_filtering() {
    for horizon in [0, NOW + 86_400_000, i64::MAX] {
        let batch = stored(Codec::Lz4);
        let marked = filtered(&batch, Filter { horizon: Some(horizon), ..ALL }).remove(0);
        assert_eq!((marked.delete_horizon(), seen(&marked)), (Some(horizon), seen(&batch)));
        let later = filtered(&marked, Filter { keep: &[false, false, true, true], ..ALL }).remove(0);
        assert_eq!((later.delete_horizon(), &seen(&later)[..]), (Some(horizon), &seen(&batch)[2..]));
    }
}

#[test]
fn the_time_of_an_append_stays() {
    let mut sent = stored(Codec::None);
    sent.place(0, -1);
    let rules = Rules { timestamp_type: TimestampType::LogAppendTime, ..RULES };
    let batch = validate(sent.to_bytes().into(), &rules).unwrap();
    let rest = filtered(&batch, Filter { keep: &[false, false, true, false], horizon: Some(5), ..ALL }).remove(0);
    assert_eq!((rest.max_timestamp(), &seen(&rest)[..]), (NOW, &seen(&batch)[2..3]));
}

#[test]
fn an_emptied_batch_is_a_plain_header_over_the_last_offset() {
    let batch = filtered(&stored(Codec::Zstd), Filter { horizon: Some(NOW), ..ALL }).remove(0);
    assert_eq!(filtered(&batch, Filter { keep: &[false; 4], ..ALL }), []);
    let empty = Batch::from_stored(batch.emptied().into_parts()).unwrap();
    assert_checksum_holds(&empty);
    assert_eq!((empty.base_offset(), empty.next_offset(), empty.leader_epoch()), (103, 104, 12));
    assert_eq!((empty.producer_id(), empty.producer_epoch(), empty.base_sequence()), (-1, -1, -1));
    assert_eq!((empty.size(), empty.codec(), empty.delete_horizon()), (HEAD_BYTES, Ok(Codec::None), None));
    assert_eq!(seen(&empty), [""; 0]);
}

#[test]
fn the_longest_record_that_a_producer_may_send_has_room_for_a_horizon() {
    let tombstone = |codec, bytes| BatchBuilder::new().codec(codec).record(NOW, Some(&vec![0; bytes]), None).build();
    let framing = tombstone(Codec::None, 1 << 22).size() - HEAD_BYTES - (1 << 22);
    let sent = |bytes| validate(tombstone(Codec::Zstd, bytes - framing).to_bytes().into(), &RULES);
    assert_eq!(sent(MAX_EXPANDED_BYTES + 1), Err(BatchError::ExpandsTooFar));

    let filter = Filter { keep: &[true], horizon: Some(i64::MAX), ..ALL };
    let marked = filtered(&sent(MAX_EXPANDED_BYTES).unwrap(), filter).remove(0);
    assert_eq!(marked.records().unwrap().iter().map(|record| record.unwrap().timestamp).collect::<Vec<_>>(), [NOW]);
}

#[test]
fn a_batch_that_would_grow_too_large_is_split() {
    let batch = stored(Codec::None);
    let growing = Filter { horizon: Some(i64::MAX), max_bytes: batch.size() + 10, ..ALL };
    let parts = filtered(&batch, growing);
    assert_eq!(parts.iter().flat_map(seen).collect::<Vec<_>>(), seen(&batch));
    let places = parts.iter().map(|part| (part.base_offset(), part.next_offset(), part.base_sequence()));
    assert_eq!(places.collect::<Vec<_>>(), [(100, 102, i32::MAX - 1), (102, 104, 0)]);
    assert!(parts.iter().all(|part| part.size() <= growing.max_bytes));

    let hopeless = batch.filtered(&batch.records().unwrap(), Filter { max_bytes: HEAD_BYTES, ..growing });
    assert!(matches!(hopeless, Err(BatchError::TooLarge { .. })), "{hopeless:?}");
}

#[test]
fn a_compacted_topic_refuses_a_record_without_a_key() {
    let batch = BatchBuilder::new().record(NOW, Some(b""), None).record(NOW, None, Some(b"value")).build();
    let refusal = validate(batch.to_bytes().into(), &Rules { keyed: true, ..RULES }).unwrap_err();
    assert!(matches!(refusal, BatchError::InvalidRecord { index: 1, .. }), "{refusal}");
}
