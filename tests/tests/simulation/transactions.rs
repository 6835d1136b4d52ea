//! Transactions in one partition: what holds readers back, and what a takeover knows.

use std::time::Duration;

use daybook_log::{AppendError, Appending, Origin, Partition, PartitionConfig, ReadLimit};
use daybook_wire::Outcome::{self, Abort, Commit};
use daybook_wire::{Batch, BatchBuilder, Marker, MarkerEpoch};

use crate::rig::{Path, World, append, config, pass, simulate, until, within};

pub(crate) const ALL: ReadLimit = ReadLimit { max_bytes: 1 << 20, at_least_one: true };

fn record(producer: i64, epoch: i16, sequence: i32, value: &str) -> Batch {
    let batch = BatchBuilder::new().producer(producer, epoch, sequence).transactional();
    batch.record(0, None, Some(value.as_bytes())).build()
}

fn marker(producer_id: i64, producer_epoch: i16, outcome: Outcome) -> Marker {
    Marker { producer_id, producer_epoch, coordinator_epoch: 5, outcome }
}

pub(crate) fn write(partition: &Partition, producer: i64, sequence: i32, value: &str) -> Appending {
    partition.append(record(producer, 0, sequence, value), &Origin::new(value.len()), 0).unwrap()
}

pub(crate) fn end(partition: &Partition, producer: i64, outcome: Outcome) -> Appending {
    partition.append_marker(marker(producer, 0, outcome), MarkerEpoch::SameOrLater, 0).unwrap()
}

/// What a consumer with `read_committed` makes of the partition. Like a real one, it knows of an abort only from the
/// response in hand, and drops a producer's records from the abort's first offset to that producer's next abort marker.
pub(crate) async fn consume(partition: &Partition, from: i64, limit: ReadLimit) -> Vec<String> {
    let (mut next, mut values) = (from, Vec::new());
    loop {
        let mut fetched = partition.read_committed(next, limit).await.unwrap();
        let Some(last) = fetched.batches.last() else { return values };
        next = last.next_offset();
        let mut aborting = Vec::new();
        for batch in &fetched.batches {
            let begun = fetched.aborts.extract_if(.., |abort| abort.first_offset < batch.next_offset());
            aborting.extend(begun.map(|abort| abort.producer_id));
            if let Some(marker) = batch.marker().unwrap() {
                aborting.retain(|&id| id != marker.producer_id || marker.outcome == Commit);
            } else if !aborting.contains(&batch.producer_id()) {
                let records = batch.records().unwrap();
                let value = records.iter().next().unwrap().unwrap().value.unwrap();
                // Long values are filler.
                values.extend((value.len() < 100).then(|| String::from_utf8(value.to_vec()).unwrap()));
            }
        }
    }
}

fn stable_and_high(partition: &Partition) -> (i64, i64) {
    (partition.offsets().last_stable, partition.offsets().high_watermark)
}

#[test]
fn readers_are_held_back_until_the_earliest_open_transactions_marker_is_committed() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        let _earlier = (append(&partition, "plain"), write(&partition, 1, 0, "one"), write(&partition, 2, 0, "two"));
        end(&partition, 2, Commit).await.unwrap();
        assert_eq!(stable_and_high(&partition), (1, 4));

        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Held));
        let mut ending = end(&partition, 1, Commit);
        assert_eq!(within(100, &mut ending).await, None);
        assert_eq!(consume(&partition, 0, ALL).await, ["plain"]);

        world.network.clear();
        ending.await.unwrap();
        assert_eq!(stable_and_high(&partition), (5, 5));
        assert_eq!(consume(&partition, 0, ALL).await, ["plain", "one", "two"]);
    });
}

#[test]
fn a_first_note_leaves_out_a_marker_that_is_sent_again_after_it() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let first = world.successor("a", config(3, 2)).await;
        write(&first, 1, 0, "kept").await.unwrap();
        first.close().await;
        let (old, closed) = (world.successor("b", config(3, 2)).await, world.last_ledger().await.id);
        // The marker waits for the next ledger, behind a batch that is too large to share a frame with it.
        world.bookies.iter().for_each(|bookie| world.network.set("b", &bookie.name, Path::Slow(300)));
        let large = append(&old, &"x".repeat(daybook_ledger::protocol::FRAME_TARGET_BYTES));
        let _lost = (end(&old, 1, Abort), write(&old, 2, 0, "lost"));
        until("a ledger is open", async || world.last_ledger().await.id != closed).await;
        let ledger = world.last_ledger().await.id;
        pass(20).await;
        world.bookies.iter().for_each(|bookie| world.network.set("b", &bookie.name, Path::Cut));
        until("the note has arrived", async || world.entry(0, ledger, 0).await.is_some()).await;
        pass(100).await;
        drop((old, large));

        let owner = world.successor("c", config(3, 2)).await;
        assert_eq!(stable_and_high(&owner), (0, 2), "the transaction is still open");
        let producers = owner.producers().into_iter().map(|it| (it.id, it.coordinator_epoch, it.transaction_from));
        assert_eq!(producers.collect::<Vec<_>>(), [(1, -1, Some(0))]);
        end(&owner, 1, Commit).await.unwrap();
        assert_eq!(stable_and_high(&owner), (3, 3));
        assert_eq!(owner.read_committed(0, ALL).await.unwrap().aborts, []);
    });
}

#[test]
fn a_marker_is_refused_for_either_stale_epoch_and_is_harmless_twice() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let old = world.successor("a", config(1, 1)).await;
        write(&old, 1, 0, "aborted").await.unwrap();
        for _ in 0..2 {
            old.append_marker(marker(1, 1, Abort), MarkerEpoch::Later, 0).unwrap().await.unwrap();
        }
        drop(old);

        let owner = world.successor("b", config(1, 1)).await;
        let refusal = |marker, epoch| owner.append_marker(marker, epoch, 0).err();
        let send = |epoch, sequence| owner.append(record(1, epoch, sequence, "next"), &Origin::new(0), 0).err();
        let fenced = Some(AppendError::StaleEpoch { sent: 0, current: 1 });
        assert_eq!((refusal(marker(1, 0, Commit), MarkerEpoch::SameOrLater), send(0, 1)), (fenced, fenced));
        let deposed = Marker { coordinator_epoch: 4, ..marker(1, 1, Commit) };
        assert_eq!(refusal(deposed, MarkerEpoch::Later), Some(AppendError::StaleCoordinator { sent: 4, current: 5 }));

        // The marker's epoch has started the sequence numbers again.
        assert_eq!((send(1, 1), send(1, 0)), (Some(AppendError::Early { sent: 1, expected: 0 }), None));
        assert_eq!(refusal(marker(1, 1, Abort), MarkerEpoch::Later), Some(AppendError::LateMarker));
        owner.append_marker(marker(1, 2, Commit), MarkerEpoch::Later, 0).unwrap().await.unwrap();
        assert_eq!(consume(&owner, 0, ALL).await, ["next"]);
    });
}

#[test]
fn a_marker_between_a_check_and_its_append_refuses_the_batch() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let partition = world.successor("a", config(1, 1)).await;
        let guard = |epoch, sequence| partition.guard(&record(1, epoch, sequence, ""), false, 0).unwrap();
        let send = |epoch, sequence, guard| {
            partition.append_guarded(record(1, epoch, sequence, ""), Some(guard), &Origin::new(0), 0).err()
        };

        let void = guard(0, 0);
        drop(end(&partition, 1, Abort));
        let fresh = guard(0, 0);
        assert_eq!((send(0, 0, void), send(0, 0, fresh)), (Some(AppendError::NotInTransaction), None));

        let open = guard(0, 1);
        assert!(fresh.needs_asking() && !open.needs_asking());
        // The producer has been given its next epoch, and is quicker than the marker.
        let next = guard(1, 0);
        drop(partition.append_marker(marker(1, 1, Commit), MarkerEpoch::Later, 0).unwrap());
        assert_eq!((send(0, 1, open), send(1, 0, next)), (Some(AppendError::StaleEpoch { sent: 0, current: 1 }), None));

        let open = guard(1, 1);
        drop(partition.append_marker(marker(1, 1, Commit), MarkerEpoch::SameOrLater, 0).unwrap());
        assert_eq!(send(1, 1, open), Some(AppendError::NotInTransaction));
    });
}

#[test]
fn a_batch_cannot_overtake_one_that_its_coordinator_turned_away() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let partition = world.successor("a", config(1, 1)).await;
        let send = |producer, sequence, restarts| {
            let batch = record(producer, 0, sequence, "");
            let guard = partition.guard(&batch, restarts, 0).unwrap();
            partition.append_guarded(batch, Some(guard), &Origin::new(0), 0).err()
        };
        partition.guard(&record(1, 0, 7, ""), false, 0).unwrap();
        assert_eq!(send(1, 8, false), Some(AppendError::Early { sent: 8, expected: 7 }));
        assert_eq!((send(1, 7, false), send(1, 8, false)), (None, None));
        // Its first batch may have gone to an earlier owner.
        assert_eq!(send(2, 1, true), Some(AppendError::Early { sent: 1, expected: 0 }));
    });
}

#[test]
fn an_open_transaction_outlives_its_records_and_its_producers_expiry() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let forgetful =
            PartitionConfig { retention_bytes: Some(0), producer_expiration: Duration::ZERO, ..config(1, 1) };
        let old = world.successor("a", forgetful).await;
        let _earlier = (write(&old, 1, 0, "trimmed"), write(&old, 2, 0, "trimmed"));
        end(&old, 2, Commit).await.unwrap();
        old.expire(1000);
        until("all is trimmed", async || old.offsets().start == 3).await;
        let _later = write(&old, 1, 1, "aborted");
        append(&old, "plain").await.unwrap();
        drop(old);

        let owner = world.successor("b", config(1, 1)).await;
        assert_eq!(owner.producers().iter().map(|producer| producer.id).collect::<Vec<_>>(), [1]);
        assert_eq!(stable_and_high(&owner), (3, 5));
        let outside = BatchBuilder::new().producer(1, 0, 2).record(0, None, None).build();
        assert_eq!(owner.append(outside, &Origin::new(0), 0).err(), Some(AppendError::InTransaction));
        end(&owner, 1, Abort).await.unwrap();
        assert_eq!(consume(&owner, 3, ALL).await, ["plain"]);
    });
}
