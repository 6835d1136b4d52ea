use daybook_wire::BatchBuilder;

use super::*;

/// Two records, placed at ten times their first sequence number.
fn batch(id: i64, epoch: i16, sequence: i32) -> Batch {
    let builder = BatchBuilder::new().producer(id, epoch, sequence);
    let mut batch = builder.record(1, None, None).record(2, None, None).build();
    batch.place(i64::from(sequence) * 10, 0);
    batch
}

fn after(batches: impl IntoIterator<Item = Batch>) -> Producers {
    let mut producers = Producers::default();
    for batch in batches {
        assert_eq!(producers.check(&batch), Ok(None));
        producers.record(&batch, None, 1000, |_| false);
    }
    producers
}

#[test]
fn the_last_five_batches_are_known_by_their_first_offsets() {
    let producers = after((0..6).map(|n| batch(7, 0, n * 2)));
    for sequence in [2, 4, 6, 8, 10] {
        let earlier = producers.check(&batch(7, 0, sequence)).unwrap().unwrap();
        assert_eq!(earlier.base_offset, i64::from(sequence) * 10);
    }
    assert_eq!(producers.check(&batch(7, 0, 0)), Err(AppendError::OutOfOrder { sent: 0, expected: 12 }));
    assert_eq!(producers.check(&batch(7, 0, 13)), Err(AppendError::OutOfOrder { sent: 13, expected: 12 }));
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old() {
    let mut producers = after([batch(7, 0, 0)]);
    assert_eq!(producers.check(&batch(7, 1, 2)), Err(AppendError::OutOfOrder { sent: 2, expected: 0 }));
    assert_eq!(producers.check(&batch(7, 1, 0)), Ok(None));
    producers.record(&batch(7, 1, 0), None, 1000, |_| false);
    assert_eq!(producers.check(&batch(7, 0, 2)), Err(AppendError::StaleEpoch { sent: 0, current: 1 }));
}

#[test]
fn sequence_numbers_wrap() {
    assert_eq!(after([batch(7, 0, i32::MAX - 1)]).check(&batch(7, 0, 0)), Ok(None));
    assert_eq!(after([batch(7, 0, i32::MAX)]).check(&batch(7, 0, 1)), Ok(None));
}

#[test]
fn a_producer_whose_state_has_expired_goes_on() {
    let mut producers = after([batch(7, 0, 0)]);
    producers.expire(999, |_| false);
    assert!(producers.check(&batch(7, 0, 40)).is_err());
    producers.expire(1000, |_| false);
    assert_eq!(producers.check(&batch(7, 0, 40)), Ok(None));
}

#[test]
fn undoing_gives_back_the_earlier_state() {
    let earlier = after([batch(7, 0, 0)]);
    let mut producers = earlier.clone();
    let undos = [batch(7, 0, 2), batch(8, 0, 0), batch(7, 1, 0)]
        .map(|batch| producers.record(&batch, None, 2000, |_| false).unwrap());
    undos.iter().rev().for_each(|undo| producers.undo(undo));
    assert_eq!(producers, earlier);
}

#[test]
fn past_the_limit_the_longest_silent_are_forgotten_unless_needed() {
    let mut producers = Producers::default();
    let silent_since = |id: i64| Producer { active_ms: -id, ..Producer::default() };
    producers.0.extend((1..=MAX_PRODUCERS as i64).map(|id| (id, silent_since(id))));
    producers.record(&batch(0, 0, 0), None, 0, |id| id == 100_000);
    assert!(producers.in_order().map(|(&id, _)| id).eq((0..90_000).chain([100_000])));
    assert!(crate::note::Note::default().encode(&producers).len() < daybook_ledger::MAX_PAYLOAD_BYTES);
}
