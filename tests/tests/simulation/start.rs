//! Moving a partition's start on request.

use daybook_log::{Origin, Partition, ReadError};
use daybook_wire::BatchBuilder;
use daybook_wire::Outcome::Abort;

use crate::rig::{Path, World, append, config, pass, simulate, until, values, within};
use crate::transactions::{ALL, consume, end, write};

#[test]
fn a_start_is_neither_shown_nor_answered_before_it_would_survive_a_crash() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        for value in ["0", "1", "2"] {
            append(&old, value).await.unwrap();
        }
        assert_eq!(old.delete_before(Some(4)).await, Err(ReadError::OutOfRange));
        assert_eq!((old.delete_before(Some(1)).await, old.delete_before(Some(0)).await), (Ok(1), Ok(1)));
        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Cut));
        assert_eq!(within(1000, &mut Box::pin(old.delete_before(Some(2)))).await, None);
        assert_eq!(old.offsets().start, 1);
        drop(old);

        // Each owner hands it on, in the first note of a ledger of its own.
        for (name, expected) in [("b", &["1", "2"][..]), ("c", &["1", "2", "b"])] {
            let owner = world.successor(name, config(3, 2)).await;
            assert_eq!(values(&owner).await, expected);
            assert_eq!(owner.read(0, ALL).await, Err(ReadError::OutOfRange));
            append(&owner, name).await.unwrap();
        }
    });
}

#[test]
fn a_replaced_owner_deletes_nothing_and_calls_no_offset_out_of_range() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        append(&old, "0").await.unwrap();
        let owner = world.successor("b", config(3, 2)).await;
        append(&owner, "1").await.unwrap();
        for offset in [Some(2), None] {
            assert_eq!(old.delete_before(offset).await, Err(ReadError::NotLeader));
        }
        assert_eq!(values(&owner).await, ["0", "1"]);
    });
}

#[test]
fn ledgers_before_the_start_go_even_if_the_owner_dies_first() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        for name in ["a", "b"] {
            append(&world.successor(name, config(1, 1)).await, name).await.unwrap();
        }
        let broker = world.broker("c").await;
        let old = world.give_to(&broker, config(1, 1)).await;
        append(&old, "c").await.unwrap();
        broker.store.set_away(true);
        assert_eq!(old.delete_before(Some(2)).await, Ok(2));
        drop(old);
        assert_eq!(world.records().await.len(), 3);

        let owner = world.successor("d", config(1, 1)).await;
        until("two have gone", async || world.records().await.len() == 1).await;
        assert_eq!(values(&owner).await, ["c"]);
        assert_eq!(owner.delete_before(None).await, Ok(3));
        until("only a note is left", async || world.records().await.iter().all(|it| it.record.first.0 == 3)).await;
    });
}

#[test]
fn a_transaction_that_began_before_the_start_still_holds_readers_and_is_still_aborted() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let old = world.successor("a", config(1, 1)).await;
        drop((write(&old, 1, 0, "deleted"), write(&old, 1, 1, "aborted")));
        append(&old, "plain").await.unwrap();
        assert_eq!(old.delete_before(Some(1)).await, Ok(1));
        drop(old);

        let owner = world.successor("b", config(1, 1)).await;
        assert_eq!(owner.offsets().last_stable, 1);
        end(&owner, 1, Abort).await.unwrap();
        assert_eq!(consume(&owner, 1, ALL).await, ["plain"]);
    });
}

#[test]
fn look_ups_by_time_pass_over_deleted_records() {
    async fn stamped(partition: &Partition, timestamps: &[i64]) {
        let batch = timestamps.iter().fold(BatchBuilder::new(), |batch, &it| batch.record(it, None, None));
        partition.append(batch.build(), &Origin::new(0), 0).unwrap().await.unwrap();
    }
    simulate(async {
        let mut world = World::new(1, 1).await;
        let old = world.successor("a", config(1, 1)).await;
        for timestamps in [&[900][..], &[800, 200], &[100], &[500]] {
            stamped(&old, timestamps).await;
        }
        let owner = world.successor("b", config(1, 1)).await;
        stamped(&owner, &[600, 300]).await;
        let at = async |timestamp| owner.offset_for_time(timestamp).await.unwrap().map(|found| found.offset);
        let largest = async || owner.max_timestamp().await.unwrap().map(|found| (found.offset, found.timestamp));
        assert_eq!((at(0).await, largest().await), (Some(0), Some((0, 900))));

        owner.delete_before(Some(2)).await.unwrap();
        assert_eq!([at(0).await, at(201).await, at(501).await, at(601).await], [Some(2), Some(4), Some(5), None]);
        assert_eq!(largest().await, Some((5, 600)));
        owner.delete_before(Some(6)).await.unwrap();
        assert_eq!(largest().await, Some((6, 300)));
        owner.delete_before(None).await.unwrap();
        pass(1000).await;
        assert_eq!((at(0).await, largest().await), (None, None));
    });
}
