//! What is accepted from a producer, what is patched, and what is refused with which code.

use bytes::Bytes;
use daybook_wire::ResponseError::{
    CorruptMessage, InvalidRecord, InvalidTimestamp, MessageTooLarge, UnsupportedCompressionType,
};
use daybook_wire::{Batch, BatchBuilder, Codec, HEAD_BYTES, Header, Rules, Stamped, TimestampType};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::{option, sample};

use crate::allocations;
use crate::samples::*;

fn three() -> Vec<u8> {
    stamped(Codec::None, &[NOW, NOW + 2, NOW + 1])
}

#[test]
fn each_fault_gets_kafkas_code() {
    let with = |at, bytes: &[u8]| patched(three(), &[(at, bytes)]);
    let counted = |codec, count: i32| {
        let fields = [(RECORD_COUNT, &count.to_be_bytes()[..]), (LAST_OFFSET_DELTA, &(count - 1).to_be_bytes())];
        patched(stamped(codec, &[NOW; 3]), &fields)
    };
    let mut flipped = three();
    *flipped.last_mut().unwrap() ^= 1;
    let mut headless = three()[..40].to_vec();
    headless[LENGTH..][..4].copy_from_slice(&28_i32.to_be_bytes());

    let faults = [
        ("a flipped bit", flipped, CorruptMessage),
        ("a length within the header", headless, CorruptMessage),
        ("a format from the future", with(MAGIC, &[3]), CorruptMessage),
        ("format 0", with(MAGIC, &[0]), InvalidRecord),
        ("format 1", with(MAGIC, &[1]), InvalidRecord),
        ("nothing", vec![], InvalidRecord),
        ("a batch cut short", three()[..70].to_vec(), InvalidRecord),
        ("two batches", [three(), three()].concat(), InvalidRecord),
        ("a base offset", with(BASE_OFFSET, &5_i64.to_be_bytes()), InvalidRecord),
        ("a last offset beyond the count", with(LAST_OFFSET_DELTA, &3_i32.to_be_bytes()), InvalidRecord),
        ("no records", counted(Codec::None, 0), InvalidRecord),
        ("a negative count", counted(Codec::None, -1), InvalidRecord),
        ("too low a count", counted(Codec::None, 2), InvalidRecord),
        ("too high a count", counted(Codec::None, i32::MAX), InvalidRecord),
        ("too low a count, compressed", counted(Codec::Lz4, 2), InvalidRecord),
        ("too high a count, compressed", counted(Codec::Gzip, 4), InvalidRecord),
        ("a record of the wrong length", with(HEAD_BYTES, &[2]), InvalidRecord),
        ("a record out of sequence", with(HEAD_BYTES + 3, &[2]), InvalidRecord),
        ("a header without a key", with_body(Codec::None, &[16, 0, 0, 0, 1, 1, 2, 1, 1]), InvalidRecord),
        ("a negative number of headers", with_body(Codec::None, &[12, 0, 0, 0, 1, 1, 1]), InvalidRecord),
        ("a control batch", with(ATTRIBUTES, &[0, 0x20]), InvalidRecord),
        ("a producer without a sequence", with(PRODUCER_ID, &7_i64.to_be_bytes()), InvalidRecord),
        ("an unknown codec", with(ATTRIBUTES, &[0, 5]), UnsupportedCompressionType),
    ];
    for (what, batch, code) in faults {
        assert_eq!(validate(batch, &RULES).map_err(|error| error.code()), Err(code), "{what}");
    }
    assert!(validate(with_body(Codec::None, &[16, 0, 0, 0, 1, 1, 2, 0, 1]), &RULES).is_ok());
}

#[test]
fn the_topics_limits_hold_to_the_byte_and_the_millisecond() {
    let verdict =
        |batch, rules| validate(batch, &rules).map(drop).map_err(|error| (error.code(), error.record_index()));
    assert_eq!(verdict(three(), Rules { max_bytes: three().len(), ..RULES }), Ok(()));
    assert_eq!(verdict(three(), Rules { max_bytes: three().len() - 1, ..RULES }), Err((MessageTooLarge, None)));

    let rules = Rules { timestamp_before_max_ms: 10, ..RULES };
    assert_eq!(verdict(stamped(Codec::None, &[NOW - 10, -1, NOW + HOUR]), rules), Ok(()));
    assert_eq!(verdict(stamped(Codec::None, &[NOW, NOW - 11]), rules), Err((InvalidTimestamp, Some(1))));
    assert_eq!(verdict(stamped(Codec::Zstd, &[NOW + HOUR + 1]), rules), Err((InvalidTimestamp, Some(0))));

    let early = Rules { zstd_allowed: false, ..RULES };
    assert_eq!(verdict(stamped(Codec::Zstd, &[NOW]), early), Err((UnsupportedCompressionType, None)));
}

#[test]
fn a_wrong_largest_timestamp_is_put_right_without_touching_the_records() {
    for codec in Codec::ALL {
        for claim in [-1, NOW, NOW + 365 * 24 * HOUR] {
            let honest = stamped(codec, &[NOW, NOW + 2, NOW + 1]);
            let sent = Bytes::from(patched(honest.clone(), &[(MAX_TIMESTAMP, &claim.to_be_bytes())]));
            let batch = Batch::validate(sent.clone(), &RULES, NOW).unwrap();
            assert_eq!(batch.to_bytes(), honest);
            assert_eq!(batch.into_parts()[1].as_ptr(), sent[HEAD_BYTES..].as_ptr());
        }
    }
}

#[test]
fn log_append_time_stands_for_every_records_own() {
    let rules = Rules { timestamp_type: TimestampType::LogAppendTime, ..RULES };
    let batch = validate(stamped(Codec::Snappy, &[5, NOW + 9 * HOUR]), &rules).unwrap();
    assert_checksum_holds(&batch);
    assert_eq!((batch.timestamp_type(), batch.max_timestamp()), (TimestampType::LogAppendTime, NOW));
    let timestamps: Vec<_> = batch.records().unwrap().iter().map(|record| record.unwrap().timestamp).collect();
    assert_eq!(timestamps, [NOW, NOW]);
}

#[test]
fn a_producer_cannot_choose_log_append_time() {
    assert_eq!(validate(patched(three(), &[(ATTRIBUTES, &[0, 8])]), &RULES).unwrap().to_bytes(), three());
}

#[test]
fn records_are_found_by_time_in_offset_order() {
    let mut batch = validate(stamped(Codec::Lz4, &[10, 30, 20, 30]), &RULES).unwrap();
    batch.place(100, 7);
    assert_checksum_holds(&batch);
    assert_eq!((batch.base_offset(), batch.next_offset(), batch.leader_epoch()), (100, 104, 7));

    let found = |offset, timestamp| Ok(Some(Stamped { offset, timestamp }));
    assert_eq!(batch.first_at_or_after(10, 0), found(100, 10));
    assert_eq!(batch.first_at_or_after(15, 0), found(101, 30));
    assert_eq!(batch.first_at_or_after(15, 102), found(102, 20));
    assert_eq!(batch.first_at_or_after(31, 0), Ok(None));
}

#[test]
fn sequence_numbers_wrap_to_zero() {
    let batch = BatchBuilder::new().producer(1, 0, i32::MAX).record(0, None, None).record(0, None, None).build();
    assert_eq!(batch.last_sequence(), 0);
}

#[test]
fn a_stored_batch_comes_back_wherever_it_is_cut() {
    let (batch, whole) = (validate(three(), &RULES).unwrap(), Bytes::from(three()));
    for cut in 0..=whole.len() {
        let stored = Batch::from_stored([whole.slice(..cut), whole.slice(cut..)]).unwrap();
        assert_eq!(stored, batch);
        if cut <= HEAD_BYTES || cut == whole.len() {
            assert_eq!(stored.into_parts()[1].as_ptr(), whole[HEAD_BYTES..].as_ptr(), "a cut at {cut} copies");
        }
        assert_eq!(Batch::from_stored([whole.slice(..cut), Bytes::new()]).is_ok(), cut == whole.len());
    }
}

#[test]
fn checking_an_uncompressed_batch_allocates_nothing() {
    let sent = Bytes::from(stamped(Codec::None, &[NOW; 1000]));
    let shared = sent.clone();
    let (batch, asked) = allocations::during(|| Batch::validate(shared, &RULES, NOW));
    assert_eq!((batch.unwrap().record_count(), asked.times), (1000, 0));
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..200)
}

proptest! {
    #![proptest_config(crate::cases(200))]

    #[test]
    fn records_survive_validation_and_any_change_of_codec(
        sent in vec((0..NOW, option::of(bytes()), option::of(bytes()), vec((bytes(), option::of(bytes())), 0..3)), 1..8),
        from in sample::select(&Codec::ALL[..]),
        to in option::of(sample::select(&Codec::ALL[..])),
    ) {
        let sent: Vec<_> = sent.iter().map(|(timestamp, key, value, headers)| {
            let headers: Vec<_> = headers.iter().map(|(key, value)| Header { key, value: value.as_deref() }).collect();
            (*timestamp, key.as_deref(), value.as_deref(), headers)
        }).collect();
        let mut builder = BatchBuilder::new().codec(from).producer(7, 3, 40);
        for (timestamp, key, value, headers) in &sent {
            builder = builder.record_with_headers(*timestamp, *key, *value, headers);
        }
        let batch = Batch::validate(builder.build().to_bytes(), &Rules { codec: to, ..RULES }, NOW).unwrap();

        assert_checksum_holds(&batch);
        prop_assert_eq!(batch.codec(), Ok(to.unwrap_or(from)));
        prop_assert_eq!((batch.producer_id(), batch.producer_epoch(), batch.base_sequence()), (7, 3, 40));
        prop_assert_eq!(Batch::from_stored(batch.clone().into_parts()), Ok(batch.clone()));
        let records = batch.records().unwrap();
        let read = records.iter().map(Result::unwrap).map(|r| (r.timestamp, r.key, r.value, r.headers().collect()));
        prop_assert_eq!(read.collect::<Vec<_>>(), sent);
    }
}

proptest! {
    #![proptest_config(crate::cases(5000))]

    /// The checksum is made right, or it would hide every other check.
    #[test]
    fn a_spoiled_batch_is_refused_or_reads_back_in_full(
        codec in sample::select(&Codec::ALL[..]),
        spoils in vec((any::<sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut sent = stamped(codec, &[NOW, NOW + 2, NOW + 1]);
        for (at, byte) in spoils {
            *at.get_mut(&mut sent) = byte;
        }
        if let Ok(batch) = validate(patched(sent, &[]), &RULES) {
            assert_checksum_holds(&batch);
            let records = batch.records().unwrap();
            let (offsets, timestamps): (Vec<_>, Vec<_>) =
                records.iter().map(Result::unwrap).map(|record| (record.offset, record.timestamp)).unzip();
            prop_assert_eq!(offsets, (0..batch.next_offset()).collect::<Vec<_>>());
            prop_assert_eq!(timestamps.into_iter().fold(-1, i64::max), batch.max_timestamp());
        }
    }
}
