//! When a partition is compacted, and how fast.

use daybook_log::{CleanError, Need};
use tokio::time::Instant;

use super::*;
use crate::rig::{simulate, within};

#[test]
fn a_round_waits_until_enough_of_the_log_is_dirty() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(Compaction { min_dirty_ratio: 0.5, ..EAGER })).await;
        let large = |key| format!("{key}={}", "x".repeat(30_000));
        stage.write(&[large("a"), large("b")].join(" ")).await;
        assert_eq!((stage.partition.need(stage.now_ms), stage.clean().await), (Some(Need::Dirty(1000)), 1));
        stage.write(&large("a")).await;
        assert_eq!(stage.partition.need(stage.now_ms), None);
        stage.write(&[large("a"), large("c")].join(" ")).await;
        assert!(matches!(stage.partition.need(stage.now_ms), Some(Need::Dirty(550..650))));
    });
}

#[test]
fn a_record_younger_than_the_minimum_lag_neither_goes_nor_removes() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(Compaction { min_lag: milliseconds(100), ..EAGER })).await;
        stage.write("a=1 a=2").await;
        stage.now_ms += 50;
        stage.write("a=3").await;
        for (later, expected) in [(49, "0:a=1 1:a=2 2:a=3"), (1, "1:a=2 2:a=3"), (50, "2:a=3")] {
            stage.now_ms += later;
            stage.clean().await;
            assert_eq!(stage.contents().await, expected);
        }
    });
}

/// What happens to the last ledger of a partition that gets no more writes.
#[derive(Clone, Copy, Debug)]
enum Quiet {
    StaysOpen,
    ClosesForIdleness,
    IsTakenOver,
}

#[test]
fn the_maximum_lag_and_the_age_of_a_ledger_take_effect_on_a_quiet_partition() {
    for (quiet, lag) in [(Quiet::StaysOpen, 20), (Quiet::ClosesForIdleness, 1200), (Quiet::IsTakenOver, 20)] {
        let lag = Duration::from_secs(lag);
        let mut by_age = compacted(EAGER);
        by_age.policy.roll_age = lag;
        for config in [compacted(Compaction { max_lag: Some(lag), min_dirty_ratio: 1.0, ..EAGER }), by_age] {
            simulate(async {
                let mut stage = Stage::new(1, config).await;
                stage.write("a=1").await;
                stage.roll().await;
                stage.clean().await;
                stage.write("a=2").await;
                if let Quiet::IsTakenOver = quiet {
                    stage.take_over().await;
                }
                assert_eq!(stage.clean().await, 0, "{quiet:?}");
                pass(lag.as_millis() as u64 + 15_000).await;
                stage.now_ms += lag.as_millis() as i64 + 1;
                stage.clean().await;
                assert_eq!(stage.contents().await, "1:a=2", "{quiet:?} {config:?}");
                assert_eq!(stage.partition.need(i64::MAX), None);
            });
        }
    }
}

async fn a_hundred_kilobytes_at_fifty_a_second() -> Stage {
    let mut stage = Stage::new(1, compacted(EAGER)).await;
    for _ in 0..10 {
        stage.write(&format!("a={}", "x".repeat(10_000))).await;
    }
    stage.roll().await;
    stage.allowance.bytes_per_second = Some(50_000);
    stage
}

#[test]
fn reads_and_writes_are_throttled() {
    simulate(async {
        let stage = a_hundred_kilobytes_at_fifty_a_second().await;
        let began = Instant::now();
        stage.round().await;
        // It is read for the keys and again for the records, and a tenth of it is written.
        assert!((4200..4600).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());
    });
}

#[test]
fn a_round_removes_nothing_once_the_topic_is_no_longer_compacted() {
    simulate(async {
        let stage = a_hundred_kilobytes_at_fifty_a_second().await;
        let mut round = Box::pin(stage.partition.clean(stage.allowance, stage.now_ms));
        assert_eq!(within(3000, &mut round).await, None);
        stage.partition.configure(PartitionConfig { compaction: None, ..stage.config });
        assert_eq!(round.await, Err(CleanError::Interrupted));
        assert_eq!(stage.stored().await.len(), 10);
    });
}

#[test]
fn a_round_lets_other_tasks_run_in_the_middle_of_one_large_batch() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(EAGER)).await;
        stage.write(&["a=1"; 20_000].join(" ")).await;
        stage.roll().await;
        let (mut round, mut polls) = (Box::pin(stage.round()), 0);
        std::future::poll_fn(|context| {
            polls += 1;
            round.as_mut().poll(context)
        })
        .await;
        assert!(polls > 2 * 20_000 / 500, "it gave way {polls} times");
    });
}
