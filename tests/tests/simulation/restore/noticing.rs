//! What a bookie makes of a store that is empty, another cluster's or from the past, and of one that is none of these.

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::era::Witness;
use daybook_ledger::record::Copy;
use daybook_ledger::registry::{self, Service};
use daybook_ledger::{LedgerId, chain};
use daybook_log::{OpenError, PartitionConfig};
use daybook_metadata::{ClusterId, Embedded, Outcome, Store, Txn, Write, list};

use super::swappable::snapshot;
use super::{Stage, rolling};
use crate::rig::{append, config, pass, simulate, until};

/// The ledgers that have a record in them.
async fn with_data(stage: &Stage) -> Vec<LedgerId> {
    let mut ledgers: Vec<_> = stage.world.ledgers().await.iter().map(|ledger| ledger.id).collect();
    ledgers.truncate(stage.written.len());
    ledgers
}

async fn assert_held(stage: &Stage, ledgers: &[LedgerId]) {
    assert!(!ledgers.is_empty());
    for bookie in 0..stage.world.bookies.len() {
        for &ledger in ledgers {
            assert!(stage.world.entry(bookie, ledger, 1).await.is_some(), "bookie-{bookie} has lost ledger {ledger}");
        }
    }
}

#[test]
fn a_running_bookie_deletes_nothing_and_writes_nothing_for_an_empty_or_foreign_store() {
    for (founded, reason) in [(false, "it is empty"), (true, "it belongs to cluster")] {
        simulate(async {
            let mut stage = Stage::new(1, 2).await;
            stage.visit(rolling(2, 2), 2).await;
            let (ledgers, other) = (with_data(&stage).await, Arc::new(Embedded::in_memory()));
            if founded {
                ClusterId::read_or_found(&*other, &mut stage.world.random).await.unwrap();
            }
            let before = list(&*other, "", None).await.unwrap().revision;
            stage.swap(other.clone());
            pass(30_000).await;

            assert_eq!(list(&*other, "", None).await.unwrap().revision, before);
            assert_held(&stage, &ledgers).await;
            let death = stage.world.bookies[0].health.death().unwrap().to_string();
            assert!(death.contains(reason), "{death}");
            stage.world.kill(0);
            let refusal = stage.world.try_start(0).await.unwrap_err().to_string();
            assert!(refusal.contains(if founded { "store belongs to cluster" } else { "store is empty" }), "{refusal}");
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Meeting {
    AtStart,
    Running,
    /// Its revision has passed the old store's by the time that the bookie reaches it, so the watch resumes.
    AfterAnOutage,
}

#[test]
fn a_store_from_the_past_is_frozen_and_its_orders_to_delete_are_not_followed() {
    for meeting in [Meeting::AtStart, Meeting::Running, Meeting::AfterAnOutage] {
        simulate(async {
            let mut stage = Stage::new(2, 1).await;
            stage.visit(rolling(1, 1), 1).await;
            let (past, mut first) = (snapshot(&stage.world.store).await, stage.world.ledgers().await.remove(0));
            stage.visit(rolling(1, 1), 2).await;
            let ledgers: Vec<_> = stage.world.ledgers().await.iter().map(|ledger| ledger.id).collect();
            pass(2000).await;

            if meeting == Meeting::AfterAnOutage {
                stage.world.bookies[0].store.set_away(true);
                for filler in 0..100 {
                    let writes = vec![Write::Put { key: format!("filler/{filler}"), value: "{}".into(), lease: None }];
                    assert_ne!(past.transact(&Txn { guards: Vec::new(), writes }).await.unwrap(), Outcome::Refused);
                }
                pass(5000).await;
            }
            first.record.delete();
            assert_ne!(past.transact(&Txn::new().put(&first.key, &first.record)).await.unwrap(), Outcome::Refused);
            if meeting == Meeting::AtStart {
                stage.world.kill(0);
                stage.swap(past);
                stage.world.start(0).await;
            } else {
                stage.swap(past);
                stage.world.bookies[0].store.set_away(false);
            }
            pass(3000).await;

            let expected = Witness::Bookie { bookie: stage.world.bookies[0].id, ledger: *ledgers.last().unwrap() };
            assert_eq!(stage.witness().await, Some(expected), "{meeting:?}");
            pass(20_000).await;
            assert_held(&stage, &[first.id]).await;
            assert_eq!(stage.world.records().await[0].record.holders.values().collect::<Vec<_>>(), [&Copy::Drop]);
            assert_eq!(stage.world.bookies[0].health.death(), None);

            let (broker, epoch) = (stage.world.broker("late").await, stage.world.assign().await);
            let Err(OpenError::Unavailable(reason)) = broker.open(epoch, config(1, 1)).await else {
                panic!("it opened")
            };
            assert!(reason.contains("daybook metadata restore"), "{reason}");
        });
    }
}

#[test]
fn a_bookie_that_has_deleted_all_that_the_store_lacks_still_knows_that_it_is_behind() {
    simulate(async {
        let mut stage = Stage::new(3, 1).await;
        let past = snapshot(&stage.world.store).await;
        stage.visit(rolling(1, 1), 2).await;
        assert_ne!(chain::destroy(&*stage.world.store, &stage.world.log, &[]).await.unwrap(), Outcome::Refused);
        until("the records are gone", async || stage.world.records().await.is_empty()).await;
        stage.world.kill(0);
        stage.swap(past);
        stage.world.start(0).await;
        assert_eq!(stage.until_frozen().await, Witness::Behind { bookie: stage.world.bookies[0].id });
    });
}

#[test]
fn a_restore_between_two_looks_raises_no_alarm() {
    simulate(async {
        let mut stage = Stage::new(5, 1).await;
        let past = snapshot(&stage.world.store).await;
        stage.visit(rolling(1, 1), 10).await;
        pass(2000).await;
        let reached = list(&*stage.world.store, "", None).await.unwrap().revision;

        stage.world.bookies[0].store.set_away(true);
        stage.swap(past.clone());
        stage.restore_plainly(&[]).await;
        stage.world.bookies[0].store.set_away(false);
        pass(5000).await;
        assert!(list(&*past, "", None).await.unwrap().revision < reached);
        assert_eq!(stage.witness().await, None);
    });
}

#[test]
fn a_retired_bookie_is_no_witness() {
    simulate(async {
        let mut stage = Stage::new(4, 4).await;
        stage.visit(rolling(4, 2), 2).await;
        let gone = stage.world.bookies[0].id;
        stage.world.bookies[0].store.set_away(true);
        registry::set_service(&*stage.world.store, gone, Service::Retired).await.unwrap();
        let is_off = async || !stage.world.records().await[0].record.holders.contains_key(&gone);
        until("it is taken off a record", is_off).await;
        pass(5000).await;
        stage.world.bookies[0].store.set_away(false);
        pass(5000).await;
        assert_eq!(stage.witness().await, None);
    });
}

/// Each start and each outage is followed by a roll call, in the midst of first entries, fences and deletions.
#[test]
fn no_race_with_creations_fences_or_deletions_raises_an_alarm() {
    for seed in 0..3 {
        simulate(async {
            let mut stage = Stage::new(seed, 3).await;
            let expiring = PartitionConfig { retention: Some(Duration::from_millis(1)), ..rolling(3, 2) };
            let mut partition = stage.world.successor("broker", expiring).await;
            for round in 0..24 {
                let bookie = stage.world.random.usize(..3);
                let churn = async {
                    for _ in 0..3 {
                        append(&partition, "churn").await.unwrap();
                        partition.expire(1000);
                    }
                };
                let restart = async {
                    pass(stage.world.random.u64(..30)).await;
                    stage.world.kill(bookie);
                    stage.world.start(bookie).await;
                };
                tokio::join!(biased; churn, restart);
                pass(600).await;
                if round % 4 == 0 {
                    partition = stage.world.successor("broker", expiring).await;
                }
                assert_eq!(stage.witness().await, None, "seed {seed}, round {round}");
            }
            pass(3000).await;
            assert_eq!(stage.witness().await, None, "seed {seed}");
            assert!(stage.world.records().await.len() < 20, "ledgers are not being deleted");
        });
    }
}
