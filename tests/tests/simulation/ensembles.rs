//! A writer keeps its open ledger on the best bookies that there are, and its closed records true to its policy.

use daybook_ledger::record::State;
use daybook_ledger::registry::{Service, set_service};

use crate::rig::{World, append, config, pass, simulate, until};

async fn members(world: &World) -> Vec<usize> {
    let mut members: Vec<_> = world.last_ledger().await.record.ensemble.iter().map(|&id| world.index_of(id)).collect();
    members.sort();
    members
}

#[test]
fn a_writer_leaves_a_draining_bookie_only_when_another_can_take_its_place() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        set_service(&*world.store, world.bookies[0].id, Service::Draining).await.unwrap();
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "record").await.unwrap();
        pass(15_000).await;
        assert_eq!((members(&world).await, world.ledgers().await.len()), (vec![0, 1, 2], 1));

        world.add_bookie(None).await;
        append(&partition, "record").await.unwrap();
        until("it rolls", async || members(&world).await == [1, 2, 3]).await;
    });
}

#[test]
fn a_writer_spreads_out_again_when_a_zone_comes_back_and_then_stays_put() {
    simulate(async {
        let mut world = World::new(1, 0).await;
        for zone in ["a", "a", "b", "c"] {
            world.add_bookie(Some(zone)).await;
        }
        world.kill(3);
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "record").await.unwrap();
        assert_eq!(members(&world).await, [0, 1, 2]);

        world.start(3).await;
        until("it rolls", async || members(&world).await[1..] == [2, 3]).await;
        for _ in 0..10 {
            append(&partition, "record").await.unwrap();
            pass(2000).await;
        }
        assert_eq!(world.ledgers().await.len(), 2);
    });
}

#[test]
fn a_quiet_ledger_that_has_lost_a_member_is_closed_so_that_repair_can_see_to_it() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "record").await.unwrap();
        pass(100).await;
        world.kill(0);
        pass(20_000).await;
        assert_eq!(world.last_ledger().await.record.state, State::Open);
        until("it is closed", async || world.last_ledger().await.record.state != State::Open).await;
        assert_eq!(world.ledgers().await.len(), 1);
        append(&partition, "record").await.unwrap();
    });
}

#[test]
fn a_change_of_copies_reaches_every_closed_record_also_across_a_change_of_owner() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let mut small_ledgers = config(1, 1);
        small_ledgers.policy.roll_bytes = 1;
        let partition = world.successor("a", small_ledgers).await;
        for _ in 0..40 {
            append(&partition, "record").await.unwrap();
            pass(50).await;
        }
        let all_say = async |world: &World, copies| {
            let ledgers = world.ledgers().await;
            assert!(ledgers.len() >= 40);
            ledgers.iter().all(|ledger| (ledger.record.copies, ledger.record.minimum_copies) == copies)
        };
        partition.configure(config(3, 2));
        until("the owner restates them", async || all_say(&world, (3, 2)).await).await;
        let _partition = world.successor("b", config(2, 1)).await;
        until("its successor does", async || all_say(&world, (2, 1)).await).await;
    });
}
