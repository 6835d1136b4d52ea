//! A restore takes an output for its inputs if it is whole, and passes over one that is not.

use daybook_ledger::record::{self, Record, State};
use daybook_ledger::{LogId, restore};
use daybook_metadata::{Outcome, Store, Txn};

use super::Stage;
use crate::rig::bare::{REWRITTEN, entries, keep_odd, write, write_ledgers};
use crate::rig::{pass, simulate, until, within};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Step {
    Nothing,
    Written,
    HalfRewritten,
    /// The output has its closing note, and its owner has not yet swapped it in.
    Finished,
    Swapped,
    /// Together with the ledger before it.
    RewrittenAgain,
}

const STEPS: [Step; 6] =
    [Step::Nothing, Step::Written, Step::HalfRewritten, Step::Finished, Step::Swapped, Step::RewrittenAgain];

#[test]
fn a_backup_from_any_step_of_a_rewrite_is_restored_at_any_later_one() {
    for lost_at in &STEPS[2..] {
        for backed_up_at in STEPS.iter().filter(|&step| step <= lost_at) {
            println!("backed up at {backed_up_at:?}, and lost at {lost_at:?}");
            simulate(restore_across(*backed_up_at, *lost_at));
        }
    }
}

#[test]
fn an_output_is_kept_though_a_broker_has_given_its_id_to_another_ledger() {
    simulate(async {
        let mut stage = Stage::new(1, 3).await;
        let (log, broker) = stage.world.bare_log("before").await;
        let ledgers = write_ledgers(&log, 3).await;
        let backup = stage.backup().await;
        keep_odd(&log, &ledgers).await.swap(REWRITTEN).await.unwrap();
        until("the inputs are gone", async || stage.world.records().await.len() == 2).await;
        let output = stage.world.ledgers().await.remove(0);
        drop((log, broker));

        restore::load(&stage.lose_store(), &backup).await.unwrap();
        let other = Record { id: Some(output.id), state: State::Open, output: None, ..output.record };
        let txn = Txn::new().put(record::key(&LogId::new("other"), 0), &other);
        assert_ne!(stage.world.store.transact(&txn).await.unwrap(), Outcome::Refused);
        stage.restart_bookies().await;
        stage.restore_plainly(&[]).await;
        assert_eq!(entries(&stage.world.bare_log("after").await.0).await, [1, 3, 5]);
    });
}

async fn restore_across(backed_up_at: Step, lost_at: Step) {
    let mut stage = Stage::new(1, 3).await;
    let (log, broker) = stage.world.bare_log("before").await;
    let mut backup = None;
    let mut reach = async |step| {
        pass(500).await;
        if step == backed_up_at {
            backup = Some(stage.backup().await);
        }
        (step != lost_at).then_some(())
    };
    let rewrite = async {
        reach(Step::Nothing).await?;
        let ledgers = write_ledgers(&log, 4).await;
        reach(Step::Written).await?;
        let rewrite = keep_odd(&log, &ledgers[1..3]).await;
        broker.store.set_paused(true);
        reach(Step::HalfRewritten).await?;
        let mut swap = Box::pin(rewrite.swap(REWRITTEN));
        assert_eq!(within(100, &mut swap).await, None);
        reach(Step::Finished).await?;
        broker.store.set_paused(false);
        swap.await.unwrap();
        reach(Step::Swapped).await?;
        let ledgers: Vec<_> = log.lock().rewritable().collect();
        keep_odd(&log, &ledgers[..2]).await.swap(REWRITTEN).await.unwrap();
        reach(Step::RewrittenAgain).await
    };
    assert_eq!(rewrite.await, None);
    drop((log, broker));

    restore::load(&stage.lose_store(), &backup.unwrap()).await.unwrap();
    stage.restart_bookies().await;
    assert_eq!(stage.restore_plainly(&[]).await.logs[&stage.world.log].harms, []);

    let (expected, ledgers) = match lost_at {
        Step::HalfRewritten => (vec![0, 1, 2, 3, 4, 5, 6, 7, 8], 6),
        Step::RewrittenAgain => (vec![1, 3, 5, 6, 7, 8], 4),
        _ => (vec![0, 1, 3, 5, 6, 7, 8], 5),
    };
    let (log, _) = stage.world.bare_log("after").await;
    write(&log, 1, 1).await;
    until("nothing else is left", async || stage.world.records().await.len() == ledgers).await;
    assert_eq!((entries(&log).await, stage.witness().await), (expected, None));
}
