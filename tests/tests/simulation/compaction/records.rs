//! Which records go, with any number of keys.

use daybook_log::{Fetched, Need};

use super::*;
use crate::rig::simulate;

#[test]
fn each_key_keeps_its_latest_value_at_its_offset() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(EAGER)).await;
        stage.append(BatchBuilder::new().record(1000, Some(b"a"), Some(b"1")).build()).await;
        stage.write("b=1 c=1 a=2").await;
        stage.write("b=2").await;
        stage.roll().await;
        stage.write("c=2").await;
        stage.clean().await;
        // From the owner that had them all in its tail cache, and from one that had none.
        for _ in 0..2 {
            assert_eq!(stage.contents().await, "2:c=1 3:a=2 4:b=2 5:c=2");
            stage.take_over().await;
        }
    });
}

#[test]
fn a_record_from_before_the_topic_needed_keys_goes() {
    simulate(async {
        let stage = Stage::new(1, compacted(EAGER)).await;
        crate::rig::append(&stage.partition, "no key").await.unwrap();
        stage.roll().await;
        stage.clean().await;
        assert_eq!(stage.stored().await.iter().map(Batch::record_count).collect::<Vec<_>>(), [0]);
    });
}

#[test]
fn a_tombstone_stays_until_its_horizon_and_then_goes_unprompted() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        stage.write("a=1 b=1").await;
        stage.write("a").await;
        stage.write("c=1").await;
        // The horizon counts from the round, not from the write.
        stage.now_ms += 10 * HORIZON_MS;
        stage.clean().await;
        stage.take_over().await;
        stage.now_ms += HORIZON_MS - 1;
        assert_eq!((stage.partition.need(stage.now_ms), &*stage.contents().await), (None, "1:b=1 2:a 3:c=1"));

        stage.now_ms += 1;
        assert_eq!((stage.partition.need(stage.now_ms), stage.clean().await), (Some(Need::Expired), 1));
        assert_eq!(stage.contents().await, "1:b=1 3:c=1");
        assert_eq!(stage.partition.need(i64::MAX), None);
    });
}

#[test]
fn the_last_batch_keeps_its_tombstones_until_another_follows_it() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(Compaction { delete_retention: Duration::ZERO, ..EAGER })).await;
        stage.write("a=1").await;
        for (write, expected) in [("b=1 a", "1:b=1 2:a"), ("c", "1:b=1 3:c")] {
            stage.write(write).await;
            stage.clean().await;
            assert_eq!((stage.partition.need(i64::MAX), &*stage.contents().await), (None, expected));
        }
    });
}

#[test]
fn a_horizon_that_a_producer_has_set_counts_for_nothing() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(EAGER)).await;
        let batch = stage.batch(BatchBuilder::new(), "a");
        let filter = daybook_wire::Filter { keep: &[true], horizon: Some(0), max_bytes: usize::MAX };
        stage.append(batch.filtered(&batch.records().unwrap(), filter).unwrap().remove(0)).await;
        stage.roll().await;
        stage.clean().await;
        assert_eq!(stage.stored().await[0].delete_horizon(), Some(stage.now_ms + HORIZON_MS));
    });
}

#[test]
fn one_batch_with_more_keys_than_the_map_holds_is_compacted_in_rounds() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(Compaction { delete_retention: Duration::ZERO, ..EAGER })).await;
        stage.allowance.key_map_bytes = 200;
        let all = |value: &str| (0..30).map(|key| format!("key-{key}{value}")).collect::<Vec<_>>().join(" ");
        stage.write(&[all("=old"), all(""), "key-7=new".into()].join(" ")).await;
        stage.write("z=1").await;
        stage.roll().await;
        let mut rounds = 0;
        while stage.round().await > 0 {
            stage.stored().await;
            rounds += 1;
        }
        assert!(rounds > 5, "{rounds} rounds");
        assert_eq!(stage.contents().await, "60:key-7=new 61:z=1");
    });
}

#[test]
fn a_batch_with_nothing_for_its_reader_is_given_only_to_reach_the_end() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(Compaction { delete_retention: Duration::ZERO, ..EAGER })).await;
        for records in ["a=1 b=1 b=2", "b=3 b=4", "b=5", "b=6", "c d"] {
            stage.write(records).await;
        }
        stage.write_in(7, "e=1").await;
        stage.clean().await;
        let first = |fetched: Fetched| (fetched.batches[0].base_offset(), fetched.batches[0].record_count());
        for max_bytes in [1, 1 << 20] {
            let (partition, limit) = (&stage.partition, ReadLimit { max_bytes, at_least_one: true });
            assert_eq!(first(partition.read(1, limit).await.unwrap()), (6, 1));
            assert_eq!(first(partition.read(7, limit).await.unwrap()), (9, 1));
            assert_eq!(first(partition.read_committed(1, limit).await.unwrap()), (6, 1));
            assert_eq!(first(partition.read_committed(7, limit).await.unwrap()), (8, 0));
        }
    });
}

#[test]
fn a_seek_by_time_passes_over_what_has_gone() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        for records in ["a=1", "b=1", "b=2"] {
            stage.now_ms += 10;
            stage.write(records).await;
        }
        stage.clean().await;
        let found = stage.partition.offset_for_time(1011).await.unwrap().unwrap();
        assert_eq!((found.offset, found.timestamp), (2, 1030));
    });
}

#[test]
fn a_producer_whose_batches_have_all_gone_is_still_known() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        let batch = stage.batch(BatchBuilder::new().producer(7, 0, 0), "a=1");
        let send = async |stage: &Stage| stage.partition.append(batch.clone(), &Origin::new(0), 0).unwrap().await;
        send(&stage).await.unwrap();
        stage.model.push(&batch);
        pass(50).await;
        stage.write("a=2").await;
        stage.clean().await;
        stage.take_over().await;
        assert_eq!((send(&stage).await.unwrap().base_offset, &*stage.contents().await), (0, "1:a=2"));
    });
}
