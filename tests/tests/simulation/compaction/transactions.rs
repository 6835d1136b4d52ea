//! Transactions' records, their markers, and the lists of aborts.

use daybook_wire::Outcome::{Abort, Commit};

use super::*;
use crate::rig::simulate;

#[test]
fn an_aborted_record_goes_and_takes_no_committed_one_with_it() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        stage.write("a=1 b=1").await;
        stage.write_in(7, "a=2 b").await;
        stage.end(7, Abort).await;
        stage.clean().await;
        assert_eq!(stage.contents().await, "0:a=1 1:b=1 4:abort");
    });
}

#[test]
fn nothing_from_an_open_transaction_on_removes_or_is_removed() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        stage.write("a=1 a=2").await;
        stage.write_in(7, "a=3").await;
        stage.write("b=1 b=2").await;
        stage.clean().await;
        assert_eq!(stage.contents().await, "1:a=2 2:a=3 3:b=1 4:b=2");
        stage.end(7, Commit).await;
        stage.clean().await;
        assert_eq!(stage.contents().await, "2:a=3 4:b=2 5:commit");
    });
}

#[test]
fn a_marker_outlasts_its_last_record_by_the_horizon() {
    simulate(async {
        let mut stage = Stage::new(1, ledger_per_batch(EAGER)).await;
        stage.write_in(7, "a=1").await;
        stage.end(7, Commit).await;
        for (write, expected) in [("b=1", "0:a=1 1:commit 2:b=1"), ("a=2", "1:commit 2:b=1 3:a=2")] {
            stage.now_ms += 10 * HORIZON_MS;
            stage.clean().await;
            stage.write(write).await;
            stage.clean().await;
            assert_eq!(stage.contents().await, expected);
        }
        stage.now_ms += HORIZON_MS;
        stage.clean().await;
        assert_eq!(stage.contents().await, "2:b=1 3:a=2");
    });
}

/// The abort is listed in the first note of the latest ledger, which cannot be rewritten.
#[test]
fn an_abort_whose_marker_has_gone_hides_none_of_its_producers_later_records() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(EAGER)).await;
        stage.write("x=1").await;
        stage.write_in(7, "a=1").await;
        stage.write_in(8, "b=1").await;
        stage.end(8, Commit).await;
        stage.end(7, Abort).await;
        stage.roll().await;
        stage.write_in(7, "c=1").await;
        stage.end(7, Commit).await;
        for _ in 0..2 {
            stage.clean().await;
            assert_eq!(stage.committed().await, "0:x=1 2:b=1 5:c=1");
            stage.now_ms += HORIZON_MS;
        }
        assert_eq!(stage.contents().await, "0:x=1 2:b=1 3:commit 5:c=1 6:commit");
    });
}

#[test]
fn merged_ledgers_still_give_their_aborts_away() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(Compaction { min_lag: Duration::from_hours(1), ..EAGER })).await;
        let mut expected = Vec::new();
        for turn in 0..40 {
            // The transactions of two producers overlap, and each spans ledgers.
            let (producer, commits) = (turn % 2, turn % 3 == 0);
            expected.extend(commits.then(|| format!("{}:key={turn}", stage.model.end())));
            stage.write_in(producer, &format!("key={turn}")).await;
            stage.end(1 - producer, if (turn + 2) % 3 == 0 { Commit } else { Abort }).await;
            stage.roll().await;
            stage.clean().await;
        }
        stage.end(1, Commit).await;
        assert!(stage.world.ledgers().await.len() < 12);
        for _ in 0..2 {
            assert_eq!(stage.committed().await, expected.join(" "));
            stage.take_over().await;
        }
    });
}

#[test]
fn a_large_output_has_notes_along_its_length() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(Compaction { min_lag: Duration::from_hours(1), ..EAGER })).await;
        for turn in 0..10 {
            stage.write_in(7, &format!("key={}", "x".repeat(250_000))).await;
            stage.end(7, if turn % 2 == 0 { Commit } else { Abort }).await;
            stage.roll().await;
        }
        assert_eq!(stage.round().await, 1);
        // Twenty batches, two notes that describe the ledger, one at each end, and two between.
        let output = stage.world.ledgers().await.remove(0);
        assert!(matches!(output.record.state, daybook_ledger::record::State::Closed(it) if it.entries.0 == 26));
        assert_eq!(stage.consume(1).await.iter().map(|row| row.offset).collect::<Vec<_>>(), [0, 4, 8, 12, 16]);
    });
}

/// The first ledger is too large to be merged, and only the first note of the next lists the abort at its end.
#[test]
fn an_output_keeps_the_aborts_of_the_ledger_before_it() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(Compaction { min_lag: Duration::from_hours(1), ..EAGER })).await;
        for turn in 0..12 {
            stage.write_in(7, &format!("key={}", "x".repeat(if turn == 0 { 50_000 } else { 1 }))).await;
            stage.end(7, Abort).await;
            stage.roll().await;
        }
        stage.config.policy.roll_bytes = 40_000;
        stage.take_over().await;
        assert_eq!((stage.round().await, stage.world.ledgers().await.len()), (1, 3));
        assert_eq!(stage.committed().await, "");
    });
}

#[test]
fn a_consumer_reaches_an_open_transaction_though_all_before_it_has_gone() {
    simulate(async {
        let mut stage = Stage::new(1, compacted(Compaction { delete_retention: Duration::ZERO, ..EAGER })).await;
        stage.write("a").await;
        stage.roll().await;
        stage.write_in(7, "b=1").await;
        stage.roll().await;
        stage.clean().await;
        for _ in 0..8 {
            stage.write_in(7, "b=1").await;
            stage.roll().await;
        }
        assert_eq!((stage.round().await, stage.world.ledgers().await.len()), (1, 2));
        assert_eq!(stage.committed().await, "");
    });
}
