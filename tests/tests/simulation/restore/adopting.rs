//! A restore finds all that was acknowledged after the backup, and leaves a cluster that works.

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::record::{Copy, State};
use daybook_ledger::registry::{self, Service};
use daybook_ledger::restore::{self, Harm, Loaded, RestoreError};
use daybook_ledger::{Generation, Position};
use daybook_log::PartitionConfig;
use daybook_metadata::{Backup, ClusterId, Embedded, SharedStore};

use super::swappable::snapshot;
use super::{Stage, rolling};
use crate::rig::{Mishap, Path, append, config, pass, simulate, until, values, within};

impl Stage {
    pub(super) async fn backup(&self) -> Backup {
        Backup::take(&*self.world.store).await.unwrap()
    }

    /// Empties the store, with every bookie stopped.
    pub(super) fn lose_store(&mut self) -> SharedStore {
        (0..self.world.bookies.len()).for_each(|bookie| self.world.kill(bookie));
        self.swap(Arc::new(Embedded::in_memory()));
        self.world.store.clone()
    }

    /// Everything acknowledged can be read, new writes work, nothing is left over, and no bookie objects.
    async fn assert_whole(&mut self, config: PartitionConfig) {
        let partition = self.world.successor("after", config).await;
        assert_eq!(values(&partition).await, self.written);
        self.write(&partition, 1).await;
        let settled = async || {
            let records = self.world.records().await;
            records.iter().all(|ledger| ledger.record.holders.values().all(|copy| *copy != Copy::Drop))
        };
        until("every drop is carried out", settled).await;
        for bookie in 0..self.world.bookies.len() {
            if self.world.bookies[bookie].is_running() {
                self.world.kill(bookie);
                self.world.start(bookie).await;
            }
        }
        pass(1500).await;
        assert_eq!(self.witness().await, None);
        assert_eq!(values(&self.world.successor("last", config).await).await, self.written);
    }
}

#[test]
fn what_was_written_after_the_backup_is_adopted_under_its_old_ids() {
    simulate(async {
        let mut stage = Stage::new(1, 4).await;
        stage.visit(rolling(3, 2), 2).await;
        let backup = stage.backup().await;
        stage.visit(rolling(3, 2), 3).await;
        stage.visit(config(3, 2), 2).await;
        let (before, epoch) = (stage.world.ledgers().await, stage.world.assign().await);

        let store = stage.lose_store();
        assert_eq!(restore::load(&store, &backup).await.unwrap(), Loaded::Frozen);
        stage.restart_bookies().await;
        let plan = stage.restore_plainly(&[]).await;
        assert_eq!((plan.generation, &plan.logs[&stage.world.log].harms), (Generation(1), &vec![]));
        let after = stage.world.ledgers().await;
        let outline = |ledger: &daybook_ledger::record::Ledger| (ledger.id, ledger.key.clone(), ledger.record.state);
        assert_eq!(after.iter().map(outline).collect::<Vec<_>>(), before.iter().map(outline).collect::<Vec<_>>());
        assert_eq!(after.last().unwrap().record.state, State::Open);
        assert!(stage.world.assign().await > epoch);

        stage.assert_whole(config(3, 2)).await;
        assert_eq!(stage.world.last_ledger().await.id.generation(), Generation(1));
        assert_eq!(restore::load(&store, &backup).await.unwrap(), Loaded::AlreadyRestored);
    });
}

#[test]
fn running_bookies_are_heard_after_a_snapshot_and_those_that_joined_since_are_awaited() {
    simulate(async {
        let mut stage = Stage::new(2, 1).await;
        stage.visit(rolling(1, 1), 1).await;
        let past = snapshot(&stage.world.store).await;
        stage.add_bookie().await;
        stage.visit(rolling(2, 2), 2).await;
        stage.world.kill(1);
        stage.swap(past);
        stage.until_frozen().await;

        let mut restoring = Box::pin(stage.restore(stage.world.store.clone(), &[]));
        assert!(within(10_000, &mut restoring).await.is_none());
        stage.world.start(1).await;
        assert_eq!(restoring.await.unwrap().heard.len(), 2);
        stage.assert_whole(config(2, 2)).await;
    });
}

#[test]
fn a_restore_that_is_killed_at_any_step_can_be_run_again() {
    let mut finished = false;
    for milliseconds in (0..).step_by(7) {
        simulate(async {
            let mut stage = Stage::new(milliseconds, 2).await;
            stage.visit(rolling(2, 2), 1).await;
            let backup = stage.backup().await;
            stage.visit(rolling(2, 2), 2).await;
            let store = stage.lose_store();
            let slow: SharedStore = Arc::new(stage.world.flaky_store("restore"));

            within(milliseconds / 3, &mut Box::pin(restore::load(&slow, &backup))).await;
            let founded = ClusterId::read(&*store).await.unwrap().is_some();
            assert!(!founded || stage.witness().await.is_some());
            assert_eq!(restore::load(&store, &backup).await.unwrap(), Loaded::Frozen);
            stage.restart_bookies().await;
            finished = within(milliseconds, &mut Box::pin(stage.restore(slow, &[]))).await.is_some();
            stage.restore_plainly(&[]).await;
            stage.assert_whole(config(2, 2)).await;
        });
        if finished {
            break;
        }
    }
}

#[test]
fn transactions_with_unknown_outcomes_neither_stop_a_restore_nor_undo_it() {
    for mishap in [Mishap::AnswerLost, Mishap::LandsLate(100), Mishap::LandsLate(3000)] {
        simulate(async {
            let mut stage = Stage::new(3, 2).await;
            stage.visit(rolling(2, 2), 1).await;
            let backup = stage.backup().await;
            stage.visit(rolling(2, 2), 2).await;
            stage.lose_store();
            let flaky = stage.world.flaky_store("restore");
            flaky.set_odds_of_mishaps(Some(5));
            flaky.plan([mishap; 3]);
            restore::load(&(Arc::new(flaky.clone()) as SharedStore), &backup).await.unwrap();
            stage.restart_bookies().await;
            flaky.plan([mishap; 3]);
            stage.restore(Arc::new(flaky), &[]).await.unwrap();
            stage.assert_whole(config(2, 2)).await;
        });
    }
}

#[test]
fn entries_past_a_ledgers_end_stay_out_of_the_log() {
    simulate(async {
        let mut stage = Stage::new(4, 3).await;
        let first = stage.world.successor("first", config(3, 2)).await;
        stage.write(&first, 1).await;
        let backup = stage.backup().await;
        // One bookie alone gets a record, and is away when the ledger is recovered.
        stage.world.network.set("first", "bookie-1", Path::Held);
        stage.world.network.set("first", "bookie-2", Path::Held);
        let unacknowledged = append(&first, "phantom");
        pass(100).await;
        stage.world.kill(0);
        drop((unacknowledged, first));
        stage.visit(config(3, 2), 2).await;
        assert!(stage.world.stores(0, "phantom"));

        restore::load(&stage.lose_store(), &backup).await.unwrap();
        stage.restart_bookies().await;
        stage.restore_plainly(&[]).await;
        stage.assert_whole(config(3, 2)).await;
    });
}

#[test]
fn records_of_ledgers_that_retention_has_deleted_since_are_dropped() {
    simulate(async {
        let mut stage = Stage::new(5, 2).await;
        let expiring = PartitionConfig { retention: Some(Duration::from_millis(1)), ..rolling(2, 2) };
        let partition = stage.world.successor("broker", expiring).await;
        stage.write(&partition, 3).await;
        let backup = stage.backup().await;
        partition.expire(1000);
        until("only a note is left", async || stage.world.records().await.len() == 1).await;
        stage.written.clear();
        stage.write(&partition, 2).await;
        drop(partition);

        restore::load(&stage.lose_store(), &backup).await.unwrap();
        stage.restart_bookies().await;
        let log = stage.restore_plainly(&[]).await.logs.remove(&stage.world.log).unwrap();
        assert_eq!((log.dropped, log.harms), (3, vec![]));
        stage.assert_whole(config(2, 2)).await;
        assert_eq!(stage.world.ledgers().await[0].record.first, Position(3));
    });
}

#[test]
fn a_last_ledger_that_was_closed_and_moved_after_the_backup_keeps_its_records() {
    simulate(async {
        let mut stage = Stage::new(6, 1).await;
        let partition = stage.world.successor("broker", config(1, 1)).await;
        stage.write(&partition, 2).await;
        let backup = stage.backup().await;
        partition.close().await;
        stage.add_bookie().await;
        let drained = stage.world.bookies[0].id;
        registry::set_service(&*stage.world.store, drained, Service::Draining).await.unwrap();
        until("it has moved", async || !stage.world.last_ledger().await.record.holders.contains_key(&drained)).await;

        restore::load(&stage.lose_store(), &backup).await.unwrap();
        stage.restart_bookies().await;
        stage.restore_plainly(&[]).await;
        stage.assert_whole(config(1, 1)).await;
    });
}

#[test]
fn a_bookie_is_given_up_only_by_name_and_what_may_go_with_it_is_named() {
    for (copies, harms) in [(3, vec![]), (1, vec![Harm::Tail { from: Position(0) }])] {
        simulate(async {
            let mut stage = Stage::new(7, 3).await;
            let config = config(copies, copies.min(2));
            stage.visit(config, 2).await;
            let backup = stage.backup().await;
            let lost = stage.world.index_of(stage.world.last_ledger().await.record.ensemble[0]);
            let store = stage.lose_store();
            restore::load(&store, &backup).await.unwrap();
            stage.restart_bookies().await;
            assert!(matches!(stage.restore(store.clone(), &[lost]).await, Err(RestoreError::Answers(_))));

            stage.world.kill(lost);
            assert!(within(10_000, &mut Box::pin(stage.restore(store, &[]))).await.is_none());
            assert_eq!(stage.restore_plainly(&[lost]).await.logs[&stage.world.log].harms, harms);
            stage.written.retain(|_| harms.is_empty());
            stage.assert_whole(config).await;
            // It is retired, so the next restore does not wait for it.
            assert_eq!(stage.restore_plainly(&[]).await.heard.len(), 2);
        });
    }
}

#[test]
fn a_bookie_that_comes_up_during_a_restore_is_not_given_up() {
    simulate(async {
        let mut stage = Stage::new(10, 2).await;
        stage.visit(config(2, 2), 1).await;
        let (backup, store) = (stage.backup().await, stage.lose_store());
        restore::load(&store, &backup).await.unwrap();
        let mut preparing = Box::pin(stage.prepare(store.clone(), &[0]));
        assert!(within(5000, &mut preparing).await.is_none());
        stage.world.start(0).await;
        assert!(matches!(within(10_000, &mut preparing).await, Some(Err(RestoreError::Answers(_)))));

        stage.world.kill(0);
        stage.world.start(1).await;
        let (restore, client, plan) = stage.prepare(store, &[0]).await.unwrap();
        stage.world.start(0).await;
        until("it answers", async || client.bookies().iter().all(|bookie| bookie.is_connected())).await;
        assert!(matches!(restore.finish(&client, &plan, Vec::new()).await, Err(RestoreError::Answers(_))));
        assert_eq!(stage.restore_plainly(&[]).await.heard.len(), 2);
        stage.assert_whole(config(2, 2)).await;
    });
}

#[test]
fn a_bookie_that_registers_after_the_survey_stops_the_thaw() {
    simulate(async {
        let mut stage = Stage::new(11, 1).await;
        let backup = stage.backup().await;
        stage.world.kill(0);
        stage.add_bookie().await;
        stage.visit(config(1, 1), 2).await;
        let store = stage.lose_store();
        restore::load(&store, &backup).await.unwrap();
        stage.world.start(0).await;
        let (restore, client, plan) = stage.prepare(store, &[]).await.unwrap();

        stage.world.start(1).await;
        let outcome = restore.finish(&client, &plan, Vec::new()).await;
        assert!(matches!(outcome, Err(RestoreError::Unheard(id)) if id == stage.world.bookies[1].id));
        assert!(stage.witness().await.is_some());
        stage.restore_plainly(&[]).await;
        stage.assert_whole(config(1, 1)).await;
    });
}

#[test]
fn one_backup_restored_twice_uses_no_generation_or_epoch_again() {
    simulate(async {
        let mut stage = Stage::new(8, 1).await;
        stage.visit(rolling(1, 1), 1).await;
        let (backup, mut epochs) = (stage.backup().await, Vec::new());
        for generation in 1..=2 {
            restore::load(&stage.lose_store(), &backup).await.unwrap();
            stage.restart_bookies().await;
            assert_eq!(stage.restore_plainly(&[]).await.generation, Generation(generation));
            // Nothing is written in between, so only the horizon remembers.
            epochs.push(stage.world.assign().await);
            pass(5000).await;
        }
        assert!(epochs[0] < epochs[1]);
        stage.assert_whole(config(1, 1)).await;
    });
}

#[test]
fn a_backup_goes_into_no_store_that_holds_anything_else() {
    simulate(async {
        let mut stage = Stage::new(9, 1).await;
        let (backup, own): (_, SharedStore) = (stage.backup().await, stage.world.store.clone());
        assert!(matches!(restore::load(&own, &backup).await, Err(RestoreError::NotEmpty(_))));
        assert_eq!(stage.witness().await, None);

        let other = stage.lose_store();
        ClusterId::read_or_found(&*other, &mut stage.world.random).await.unwrap();
        assert!(matches!(restore::load(&other, &backup).await, Err(RestoreError::OtherCluster { .. })));
        assert_eq!(stage.backup().await.items().len(), 1);
    });
}
