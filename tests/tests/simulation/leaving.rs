//! A bookie that is told to stop lets its writers move first, and waits for none that cannot.

use std::cell::Cell;
use std::time::Duration;

use daybook_ledger::record::{Copy, State};
use daybook_log::Partition;
use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use tokio::time::Instant;

use crate::rig::{Path, World, append, config, pass, simulate, until, values};

/// Two pings: one brings the news, and the next says farewell.
const NO_WAIT: Duration = Duration::from_millis(1100);
/// With the jitter of a roll.
const PROMPT: Duration = Duration::from_secs(3);

/// Appends one record after another until `meanwhile` is over. Gives its output, and the longest that an append took.
async fn under_load<T>(partition: &Partition, meanwhile: impl Future<Output = T>) -> (T, Duration) {
    let is_over = Cell::new(false);
    let load = async {
        let mut longest = Duration::ZERO;
        while !is_over.get() {
            let began = Instant::now();
            tokio::time::timeout(PROMPT, append(partition, "record")).await.expect("writes go on").unwrap();
            longest = longest.max(began.elapsed());
            pass(5).await;
        }
        longest
    };
    join(meanwhile.inspect(|_| is_over.set(true)), load).await
}

async fn open_ensemble(world: &World) -> Option<Vec<usize>> {
    let record = Some(world.last_ledger().await.record).filter(|record| record.state == State::Open)?;
    let mut members: Vec<_> = record.ensemble.iter().map(|&id| world.index_of(id)).collect();
    members.sort();
    Some(members)
}

async fn await_three_copies(world: &World) {
    until("every closed ledger has three copies", async || {
        let mut closed = world.ledgers().await.into_iter().filter(|ledger| ledger.record.state != State::Open);
        closed.all(|ledger| ledger.record.holders.values().filter(|&&copy| copy == Copy::Complete).count() == 3)
    })
    .await;
}

#[test]
fn of_three_bookies_each_stops_in_turn_while_the_writer_goes_to_the_other_two_and_back() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        let roll = async {
            pass(100).await;
            for bookie in 0..3 {
                assert!(world.terminate(bookie).await < PROMPT);
                assert_eq!(open_ensemble(&world).await, Some((0..3).filter(|&it| it != bookie).collect()));
                pass(5000).await;
                world.start(bookie).await;
                pass(PROMPT.as_millis() as u64).await;
                assert_eq!(open_ensemble(&world).await, Some(vec![0, 1, 2]));
                await_three_copies(&world).await;
            }
        };
        let ((), longest) = under_load(&partition, roll).await;
        assert!(longest < Duration::from_millis(150), "{longest:?}");
        assert_eq!(world.ledgers().await.len(), 7);
        assert!(values(&partition).await.len() > 1000);
    });
}

#[test]
fn a_log_whose_quorum_needs_the_bookie_moves_to_a_spare_without_noticing_a_loss() {
    simulate(async {
        let mut world = World::new(1, 2).await;
        let partition = world.successor("a", config(1, 1)).await;
        append(&partition, "record").await.unwrap();
        let holder = open_ensemble(&world).await.unwrap()[0];
        let stop = async {
            world.terminate(holder).await;
            pass(1000).await;
        };
        let ((), longest) = under_load(&partition, stop).await;
        assert!(longest < Duration::from_millis(150), "{longest:?}");
        assert_eq!(open_ensemble(&world).await, Some(vec![1 - holder]));
    });
}

#[test]
fn a_quiet_log_moves_as_promptly_and_makes_one_ledger_however_many_bookies_restart() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "record").await.unwrap();
        pass(2000).await;
        for bookie in 0..3 {
            assert!(world.terminate(bookie).await < PROMPT);
            assert!(open_ensemble(&world).await.is_none_or(|members| !members.contains(&bookie)));
            pass(2000).await;
            world.start(bookie).await;
            pass(PROMPT.as_millis() as u64).await;
            assert_eq!(open_ensemble(&world).await, None);
        }
        await_three_copies(&world).await;
        assert_eq!(world.ledgers().await.len(), 2);
    });
}

#[test]
fn a_writer_that_cannot_do_without_the_bookie_stays_and_does_not_hold_it_up() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 3)).await;
        append(&partition, "before").await.unwrap();
        assert!(world.terminate(0).await < NO_WAIT);
        world.start(0).await;
        pass(1000).await;
        append(&partition, "after").await.unwrap();
        assert_eq!(world.ledgers().await.len(), 1);

        // Once it can move, it is waited for again.
        world.add_bookie(None).await;
        pass(1000).await;
        world.terminate(0).await;
        assert_eq!(open_ensemble(&world).await, Some(vec![1, 2, 3]));
    });
}

#[test]
fn bookies_that_all_stop_at_once_wait_for_nobody() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "record").await.unwrap();
        let waits = join_all((0..3).map(|bookie| world.terminate(bookie))).await;
        assert!(waits.iter().all(|&waited| waited < NO_WAIT), "{waits:?}");
    });
}

#[test]
fn without_the_store_no_ledger_is_sealed_and_the_bookie_soon_goes() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker("a").await;
        let partition = world.give_to(&broker, config(3, 2)).await;
        append(&partition, "record").await.unwrap();
        broker.store.set_away(true);
        world.bookies[0].store.set_away(true);
        let stop = async {
            let waited = world.terminate(0).await;
            pass(1000).await;
            waited
        };
        let (waited, longest) = under_load(&partition, stop).await;
        assert!(waited < PROMPT && longest < Duration::from_millis(150), "{waited:?}, {longest:?}");
        assert_eq!(open_ensemble(&world).await, Some(vec![0, 1, 2]));
    });
}

#[test]
fn a_silent_writer_holds_a_bookie_for_ten_seconds_and_a_reader_not_at_all() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "record").await.unwrap();
        world.add_bookie(None).await;
        pass(1000).await;
        assert_eq!(world.terminate(3).await, Duration::ZERO);
        world.network.set("a", "bookie-0", Path::Held);
        assert_eq!(world.terminate(0).await.as_secs(), 10);
    });
}
