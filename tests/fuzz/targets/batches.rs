//! Record batches: as a producer sends them, in each codec, as compaction filters them, and as storage returns them.

use std::ops::Range;

use bytes::Bytes;
use daybook_ledger::checksum;
use daybook_wire::{
    Batch, BatchBuilder, BatchError, Codec, Filter, HEAD_BYTES, Header, Levels, Marker, NO_TIMESTAMP, Outcome, Record,
    Records, Rules, TimestampType,
};

use super::input;

const NOW: i64 = 1_700_000_000_000;
const BASE_OFFSET: i64 = 1000;
const LENGTH: Range<usize> = 8..12;
const CHECKSUM: Range<usize> = 17..21;

// The bits of the first byte. The second picks the topic's codec, and the third which records compaction keeps.
const UNMENDED: u8 = 1;
const STORED: u8 = 2;
const APPEND_TIME: u8 = 4;
const KEYED: u8 = 8;
const NO_ZSTD: u8 = 16;
const HORIZON: u8 = 32;
const SPLIT: u8 = 64;

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let headers = [Header { key: b"header", value: Some(b"value") }, Header { key: b"", value: None }];
    let batch = |codec| {
        let builder = BatchBuilder::new().codec(codec).producer(7, 1, 5).transactional();
        let builder = builder.record_with_headers(NOW, Some(b"key"), Some(&[b'v'; 40]), &headers);
        builder.record(NOW - 9, Some(b""), None).record(NO_TIMESTAMP, Some(b"k"), Some(b"")).build().to_bytes()
    };
    let marker = Marker { producer_id: 7, producer_epoch: 1, coordinator_epoch: 3, outcome: Outcome::Commit };
    let mut seeds = vec![input(&[STORED, 0, 0], [marker.to_batch(NOW).to_bytes()])];
    for codec in Codec::ALL {
        let choices = [[0, u8::MAX, 0b101], [APPEND_TIME | KEYED, 0, 0], [STORED, 0, 0]];
        seeds.extend(choices.map(|first| input(&first, [batch(codec)])));
        seeds.push(input(&[HORIZON | SPLIT, codec as u8, u8::MAX], [batch(Codec::None)]));
    }
    seeds
}

pub(super) fn run(input: &[u8]) -> bool {
    let [flags, codec, keep, ref sent @ ..] = *input else { return false };
    let (has, mut sent) = (|flag| flags & flag != 0, sent.to_vec());
    if !has(UNMENDED) && sent.len() >= HEAD_BYTES {
        let (length, sum) = (sent.len() - LENGTH.end, checksum(&sent[CHECKSUM.end..]));
        sent[LENGTH].copy_from_slice(&(length as u32).to_be_bytes());
        sent[CHECKSUM].copy_from_slice(&sum.to_be_bytes());
    }
    if has(STORED) {
        return read_stored(sent.into(), keep.into());
    }
    let rules = Rules {
        max_bytes: 1 << 20,
        codec: Codec::ALL.get(usize::from(codec)).copied(),
        levels: Levels::DEFAULT,
        timestamp_type: if has(APPEND_TIME) { TimestampType::LogAppendTime } else { TimestampType::CreateTime },
        timestamp_before_max_ms: i64::MAX,
        timestamp_after_max_ms: 3_600_000,
        zstd_allowed: !has(NO_ZSTD),
        keyed: has(KEYED),
    };
    let claimed = Batch::transactional_producer(&sent);
    let Ok(mut batch) = Batch::validate(sent.into(), &rules, NOW) else { return false };
    assert_eq!(claimed, batch.is_transactional().then(|| (batch.producer_id(), batch.producer_epoch())));
    assert!(rules.codec.is_none_or(|wanted| batch.codec() == Ok(wanted)));
    batch.place(BASE_OFFSET, 0);
    let records = sound_records(&batch);
    assert!(listed(&records).map(|record| record.offset).eq(BASE_OFFSET..batch.next_offset()));

    let keep: Vec<_> = (0..batch.record_count()).map(|index| keep >> (index % 8) & 1 == 1).collect();
    let max_bytes = if has(SPLIT) { batch.size() } else { rules.max_bytes };
    check_filter(&batch, &records, Filter { keep: &keep, horizon: has(HORIZON).then_some(NOW << 1), max_bytes });
    true
}

/// Checks what holds of every batch in a log.
fn sound_records(batch: &Batch) -> Records {
    let (bytes, records) = (batch.to_bytes(), batch.records().unwrap());
    assert_eq!(bytes[CHECKSUM], checksum(&bytes[CHECKSUM.end..]).to_be_bytes());
    assert_eq!(Batch::split_fetched(bytes).unwrap(), std::slice::from_ref(batch));
    assert_eq!(listed(&records).map(|record| record.timestamp).fold(NO_TIMESTAMP, i64::max), batch.max_timestamp());
    assert!(listed(&records).all(|record| (batch.base_offset()..batch.next_offset()).contains(&record.offset)));
    records
}

fn listed(records: &Records) -> impl Iterator<Item = Record<'_>> {
    records.iter().map(Result::unwrap)
}

fn check_filter(batch: &Batch, records: &Records, filter: Filter<'_>) {
    let parts = match batch.filtered(records, filter) {
        Err(BatchError::TooLarge { .. }) => return,
        parts => parts.unwrap(),
    };
    assert!(parts.iter().all(|part| part.size() <= filter.max_bytes));
    assert!(parts.array_windows().all(|[before, part]| before.next_offset() == part.base_offset()));
    let left: Vec<_> = parts.iter().map(sound_records).collect();
    let kept = listed(records).zip(filter.keep).filter_map(|(record, keep)| keep.then_some(record));
    assert!(left.iter().flat_map(listed).eq(kept), "filtering has changed a record");
}

/// Storage checks only a batch's shape, so whatever reads one must expect anything inside.
fn read_stored(bytes: Bytes, cut: usize) -> bool {
    let fetched = Batch::split_fetched(bytes.clone());
    let cut = cut.min(bytes.len());
    let Ok(mut batch) = Batch::from_stored([bytes.slice(..cut), bytes.slice(cut..)]) else { return false };
    assert_eq!(fetched.unwrap(), std::slice::from_ref(&batch));
    batch.place(BASE_OFFSET, 0);
    let marker = batch.marker();
    if let Ok(Some(marker)) = marker {
        assert_eq!(marker.to_batch(NOW).marker(), Ok(Some(marker)));
    }
    if let Ok(Some(found)) = batch.first_at_or_after(NOW, BASE_OFFSET + 1) {
        assert!(found.timestamp >= NOW && found.offset > BASE_OFFSET);
    }
    assert_eq!(batch.emptied().next_offset(), batch.next_offset());
    let Ok(records) = batch.records() else { return false };
    let headers = records.iter().map(|record| record.map(|record| record.headers().count()));
    headers.sum::<Result<usize, _>>().is_ok() && marker.is_ok()
}
