//! Whether a bookie may stop is answered from the records and the members as they are, with no help from the auditor.

use daybook_admin::Hazard;
use daybook_ledger::record::State;
use daybook_pool::Pool;

use crate::rig::bare::{REWRITTEN, keep_odd, write_ledgers};
use crate::rig::{Path, World, append, config, pass, simulate, until};

async fn pool(world: &mut World) -> Pool {
    Pool::new(world.broker("asker").await.client, false)
}

/// What blocks each of three bookies first.
async fn blocks(world: &World, pool: &Pool) -> [Option<Hazard>; 3] {
    let stops = pool.stops().await.unwrap();
    [0, 1, 2].map(|bookie| {
        let stop = stops.of(&world.bookies[bookie].id.to_string()).unwrap();
        assert_eq!(stop.may_stop, stop.blocked_by.is_empty());
        assert!(stop.blocked_by.iter().all(|risk| risk.to_string().contains("orders:0")), "{stop:?}");
        stop.blocked_by.first().map(|risk| risk.reason)
    })
}

#[test]
fn the_next_bookie_may_not_stop_at_any_stage_before_the_last_one_has_its_copies_back() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (pool, broker) = (pool(&mut world).await, world.broker("a").await);
        let partition = world.give_to(&broker, config(3, 2)).await;
        append(&partition, "on three").await.unwrap();
        assert_eq!(blocks(&world, &pool).await, [None; 3]);
        let only_the_last = |hazard| [Some(hazard), Some(hazard), None];

        let stopping = tokio::spawn(world.terminate(2));
        pass(1).await;
        assert_eq!(blocks(&world, &pool).await, only_the_last(Hazard::BookieAway));
        stopping.await.unwrap();
        append(&partition, "on two").await.unwrap();
        assert_eq!(blocks(&world, &pool).await, only_the_last(Hazard::BookieAway));

        broker.store.set_away(true);
        (0..2).for_each(|source| world.network.set("bookie-2", &format!("bookie-{source}"), Path::Cut));
        world.start(2).await;
        pass(5000).await;
        assert_eq!(blocks(&world, &pool).await, only_the_last(Hazard::Open));

        broker.store.set_away(false);
        until("it rolls", async || world.last_ledger().await.record.ensemble.len() == 3).await;
        assert_eq!(blocks(&world, &pool).await, only_the_last(Hazard::Repairing));

        world.network.clear();
        until("all may stop", async || blocks(&world, &pool).await == [None; 3]).await;
        assert!(world.stores(2, "on two"));
    });
}

#[test]
fn a_member_that_is_back_from_a_crash_counts_only_once_it_has_caught_up() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (pool, partition) = (pool(&mut world).await, world.successor("a", config(3, 2)).await);
        append(&partition, "seen").await.unwrap();
        world.kill(2);
        append(&partition, "missed").await.unwrap();
        world.network.set("a", "bookie-2", Path::Cut);
        world.start(2).await;
        pass(1000).await;
        assert_eq!(blocks(&world, &pool).await, [Some(Hazard::Open), Some(Hazard::Open), None]);

        world.network.clear();
        until("all may stop", async || blocks(&world, &pool).await == [None; 3]).await;
        assert!(world.stores(2, "missed"));
        assert_eq!(world.ledgers().await.iter().map(|it| it.record.state).collect::<Vec<_>>(), [State::Open]);
    });
}

#[test]
fn an_output_that_lacks_a_copy_blocks_before_it_is_swapped_in() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (pool, (log, _)) = (pool(&mut world).await, world.bare_log("a").await);
        let ledgers = write_ledgers(&log, 3).await;
        world.kill(2);
        pass(100).await;
        let rewrite = keep_odd(&log, &ledgers).await;
        world.start(2).await;
        pass(5000).await;
        assert_eq!(blocks(&world, &pool).await, [Some(Hazard::Open), Some(Hazard::Open), None]);

        rewrite.swap(REWRITTEN).await.unwrap();
        until("all may stop", async || blocks(&world, &pool).await == [None; 3]).await;
    });
}

#[test]
fn a_member_that_is_only_a_little_slower_than_the_rest_blocks_nothing() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (pool, partition) = (pool(&mut world).await, world.successor("a", config(3, 2)).await);
        world.network.set("a", "bookie-2", Path::Slow(40));
        for _ in 0..10 {
            append(&partition, "record").await.unwrap();
            assert_eq!(blocks(&world, &pool).await, [None; 3]);
        }
    });
}
