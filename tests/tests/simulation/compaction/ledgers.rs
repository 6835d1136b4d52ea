//! Which ledgers are rewritten, and how many there come to be.

use daybook_ledger::{LedgerId, MAX_REWRITTEN};
use daybook_log::Need;

use super::*;
use crate::rig::simulate;

impl Stage {
    async fn ledger_ids(&self) -> Vec<LedgerId> {
        self.world.ledgers().await.iter().map(|ledger| ledger.id).collect()
    }
}

#[test]
fn a_ledger_that_would_not_change_is_not_rewritten() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        for records in ["a=1", "b=1", "c=1", "d", "e=1", "b=2"] {
            stage.write(records).await;
        }
        let mut before = stage.ledger_ids().await;
        // The last one is rewritten to note how far the log is clean.
        for expected in [[false, true, false, true, false, true], [true, false, false, false, false, false]] {
            stage.clean().await;
            let after = stage.ledger_ids().await;
            assert_eq!(before.iter().zip(&after).take(6).map(|(old, new)| old != new).collect::<Vec<_>>(), expected);
            before = after;
            stage.write("a=2").await;
        }
    });
}

#[test]
fn a_clean_partition_costs_no_io_whoever_owns_it() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        for records in ["a=1", "a=2 b", "c=1"] {
            stage.write(records).await;
        }
        stage.clean().await;
        stage.take_over().await;
        pass(1000).await;
        stage.world.trace.record();
        let calls = stage.broker.store.calls();
        assert_eq!((stage.partition.need(stage.now_ms), stage.round().await), (None, 0));
        assert_eq!(stage.broker.store.calls(), calls);
        assert!(!stage.world.trace.lines().iter().any(|line| line.contains("broker-1 sends")));
    });
}

#[test]
fn takeovers_do_not_pile_ledgers_up_even_when_nothing_may_be_removed() {
    let never_dirty_enough = Compaction { min_dirty_ratio: 1.0, ..EAGER };
    for compaction in [never_dirty_enough, Compaction { min_lag: Duration::from_hours(1), ..EAGER }] {
        simulate(async {
            let mut stage = Stage::new(1, compacted(compaction)).await;
            for turn in 0..30 {
                stage.write(&format!("a={turn}")).await;
                stage.clean().await;
                assert!(stage.world.ledgers().await.len() <= 10);
                stage.take_over().await;
            }
            assert_eq!(model::rows(stage.stored().await.last().unwrap()), stage.model.latest());
        });
    }
}

#[test]
fn one_swap_replaces_a_bounded_run_of_ledgers() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(EAGER)).await;
        for turn in 0..2 * MAX_REWRITTEN + 1 {
            stage.write(&format!("a={turn}")).await;
            stage.roll().await;
        }
        assert_eq!((stage.round().await, stage.ledger_ids().await.len()), (3, 4));
        assert_eq!(stage.contents().await, "64:a=64");
    });
}

#[test]
fn merging_keeps_no_record_from_coming_of_age() {
    let waiting = compacted(Compaction { min_lag: milliseconds(8000), ..EAGER });
    let expiring = PartitionConfig { retention: Some(milliseconds(8000)), ..compacted(EAGER) };
    for config in [waiting, expiring] {
        simulate(async {
            let mut stage = Stage::new(1, config).await;
            stage.write(if config.retention.is_some() { "old=1" } else { "old=1 old=2" }).await;
            for turn in 0..50 {
                stage.now_ms += 200;
                stage.write(&format!("{turn}=1")).await;
                stage.roll().await;
                stage.partition.expire(stage.now_ms);
                pass(50).await;
                stage.clean().await;
            }
            assert!(stage.world.ledgers().await.len() <= 20);
            assert!(!stage.contents().await.contains("old=1"));
        });
    }
}

#[test]
fn ledgers_of_notes_alone_do_not_pile_up_behind_a_large_one() {
    simulate(async {
        let mut config = compacted(EAGER);
        config.policy.roll_bytes = 5000;
        let mut stage = Stage::new(1, config).await;
        stage.write(&["a=1"; 20].join(" ")).await;
        stage.write(&format!("b={}", "x".repeat(10_000))).await;
        pass(50).await;
        stage.clean().await;
        for start in 1..=9 {
            assert_eq!(stage.partition.need(stage.now_ms), None);
            stage.take_over().await;
            stage.partition.delete_before(Some(start)).await.unwrap();
            if start == 8 {
                assert_eq!(stage.partition.need(stage.now_ms), Some(Need::Crowded));
                stage.clean().await;
            }
        }
        assert_eq!(stage.ledger_ids().await.len(), 3);
    });
}
