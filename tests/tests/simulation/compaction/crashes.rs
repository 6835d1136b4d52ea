//! An owner that dies between the swaps of a round. What a death leaves on the disks is tested with the other leaks.

use daybook_wire::Outcome::{Abort, Commit};

use super::*;
use crate::rig::{simulate, within};

#[test]
fn nothing_deleted_or_aborted_comes_back_wherever_a_round_is_cut_short() {
    // Each turn lets the rounds get a little further, until they are not cut short at all.
    let cut_short = |after_ms| {
        simulate(async {
            let mut stage =
                Stage::new(1, ledger_per_batch(Compaction { delete_retention: Duration::ZERO, ..EAGER })).await;
            stage.write("a=1 b=1 c=1").await;
            stage.write_in(7, "b=2").await;
            stage.write_in(8, "c").await;
            stage.end(7, Abort).await;
            stage.end(8, Commit).await;
            stage.write("a").await;
            stage.write("d=1").await;
            let finished = within(after_ms, &mut Box::pin(stage.clean())).await.is_some();
            stage.take_over().await;
            stage.stored().await;
            stage.committed().await;
            stage.clean().await;
            assert_eq!(stage.contents().await, "1:b=1 8:d=1", "after {after_ms} ms");
            !finished
        })
    };
    let turns = (0..).step_by(20).take_while(|&after_ms| cut_short(after_ms)).count();
    assert!(turns > 10, "{turns} turns");
}
