//! What a takeover knows of producers, and what it reads to know it.

use daybook_ledger::record::State;
use daybook_log::{AppendError, Appending, Origin, Partition, PartitionConfig};
use futures_util::future::try_join_all;

use crate::rig::{Path, World, append, batch, config, pass, simulate, until, values, within};

fn send(partition: &Partition, sequence: i32) -> Appending {
    partition.append(batch(7, sequence, &sequence.to_string()), &Origin::new(0), 0).unwrap()
}

async fn offsets_of_resending(partition: &Partition, sequences: std::ops::Range<i32>) -> Vec<i64> {
    let resent = try_join_all(sequences.map(|sequence| send(partition, sequence))).await.unwrap();
    resent.iter().map(|appended| appended.base_offset).collect()
}

#[test]
fn five_batches_in_flight_get_their_first_offsets_from_the_next_owner() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        append(&old, "plain").await.unwrap();
        world.bookies.iter().for_each(|bookie| world.network.set(&bookie.name, "a", Path::Cut));
        let _unanswered: Vec<_> = (0..5).map(|sequence| send(&old, sequence)).collect();
        pass(50).await;
        drop(old);

        let owner = world.successor("b", config(3, 2)).await;
        assert_eq!(owner.offsets().high_watermark, 6);
        assert_eq!(offsets_of_resending(&owner, 0..5).await, [1, 2, 3, 4, 5]);
        assert_eq!(values(&owner).await, ["plain", "0", "1", "2", "3", "4"]);
    });
}

#[test]
fn a_duplicate_of_an_uncommitted_batch_waits_for_it() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        send(&partition, 0).await.unwrap();
        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Held));
        let (original, mut duplicate) = (send(&partition, 1), send(&partition, 1));
        assert_eq!(within(500, &mut duplicate).await, None);
        world.network.clear();
        assert_eq!(duplicate.await, original.await);

        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Cut));
        let (_original, duplicate) = (send(&partition, 2), send(&partition, 2));
        drop(partition);
        assert_eq!(duplicate.await, Err(AppendError::OutcomeUnknown));
    });
}

#[test]
fn a_first_note_leaves_out_what_is_sent_again_after_it() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        // The batch waits for the first ledger, and is too large to share a frame with its note or to fit in the next.
        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Slow(300)));
        let large = append(&old, &"x".repeat(daybook_ledger::protocol::FRAME_TARGET_BYTES));
        let _lost = send(&old, 0);
        until("a ledger is open", async || !world.ledgers().await.is_empty()).await;
        let ledger = world.last_ledger().await.id;
        pass(20).await;
        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Cut));
        until("the note has arrived", async || world.entry(0, ledger, 0).await.is_some()).await;
        pass(100).await;
        drop((old, large));

        let owner = world.successor("b", config(3, 2)).await;
        assert_eq!(owner.offsets().high_watermark, 1);
        assert_eq!(offsets_of_resending(&owner, 0..1).await, [1]);
        assert_eq!(owner.offsets().high_watermark, 2, "the batch was taken for a duplicate of one that never arrived");
    });
}

#[test]
fn a_takeover_reads_no_more_of_a_long_log_than_of_a_short_one() {
    let bytes_read = |megabytes: usize| {
        simulate(async {
            let mut world = World::new(1, 1).await;
            let old = world.successor("a", config(1, 1)).await;
            assert_eq!(offsets_of_resending(&old, 0..2).await, [0, 1]);
            for _ in 0..megabytes * 10 {
                append(&old, &"x".repeat(100_000)).await.unwrap();
            }
            drop(old);
            let owner = world.successor("b", config(1, 1)).await;
            assert_eq!(offsets_of_resending(&owner, 0..2).await, [0, 1]);
            world.network.bytes("bookie", "b")
        })
    };
    for megabytes in [2, 8] {
        assert!(bytes_read(megabytes) < 1_300_000, "of {megabytes} MB");
    }
}

#[test]
fn a_large_note_is_written_more_rarely() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let old = world.successor("a", config(1, 1)).await;
        let first_of = |producer| old.append(batch(producer, 0, ""), &Origin::new(0), 0).unwrap();
        try_join_all((0..1000).map(first_of)).await.unwrap();
        for _ in 0..7 {
            append(&old, &"x".repeat(1 << 20)).await.unwrap();
        }
        let (ledger, mut notes) = (world.last_ledger().await.id, Vec::new());
        for id in 1001..world.holding(0, ledger).await.entries.0 {
            let header = world.entry(0, ledger, id).await.unwrap().header;
            notes.extend(header.is_note().then_some(header.size >> 20));
        }
        // A note of 55 KB follows the first MiB, and then the first entry to end a hundred times that further on.
        assert_eq!(notes, [1, 7]);
    });
}

#[test]
fn a_producer_is_remembered_after_its_batches_are_trimmed() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", PartitionConfig { retention_bytes: Some(0), ..config(3, 2) }).await;
        assert_eq!(offsets_of_resending(&old, 0..3).await, [0, 1, 2]);
        old.expire(0);
        until("all is trimmed", async || old.offsets().start == 3).await;
        drop(old);

        let owner = world.successor("b", config(3, 2)).await;
        assert_eq!(offsets_of_resending(&owner, 1..4).await, [1, 2, 3]);
        assert_eq!(values(&owner).await, ["3"]);
    });
}

#[test]
fn the_latest_note_is_not_trimmed_before_another_is_committed() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", PartitionConfig { retention_bytes: Some(0), ..config(3, 2) }).await;
        assert_eq!(offsets_of_resending(&old, 0..3).await, [0, 1, 2]);
        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Cut));
        old.expire(0);
        pass(2000).await;
        assert_eq!((world.ledgers().await.len(), old.offsets().start), (2, 0));
        drop(old);

        assert_eq!(offsets_of_resending(&world.successor("b", config(3, 2)).await, 0..3).await, [0, 1, 2]);
    });
}

#[test]
fn the_first_note_says_what_the_ledger_is() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        for name in ["a", "b"] {
            append(&world.successor(name, config(1, 1)).await, name).await.unwrap();
        }
        let ledgers = world.ledgers().await;
        let note = world.entry(0, ledgers[1].id, 0).await.unwrap().payload.joined();
        let description: serde_json::Value =
            serde_json::Deserializer::from_slice(&note[5..]).into_iter().next().unwrap().unwrap();
        assert_eq!((&description["key"], &description["name"]), (&ledgers[1].key.as_str().into(), &"orders:0".into()));
        assert_eq!(description["record"], serde_json::to_value(&ledgers[1].record).unwrap());
        let State::Closed(extent) = ledgers[0].record.state else { panic!("the ledger before is open") };
        assert_eq!((extent.entries.0, extent.end.0), (2, 1));
        assert_eq!(description["previous"], serde_json::json!({"ledger": ledgers[0].id, "extent": extent}));
    });
}
