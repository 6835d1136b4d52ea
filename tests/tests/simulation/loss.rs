//! When too few bookies survive, a log waits and says why, until a person accepts the loss.

use daybook_ledger::registry::{Service, set_service};
use daybook_ledger::{Loss, Position};
use daybook_log::{OpenError, ReadLimit};

use crate::rig::{Broker, Path, World, append, config, pass, simulate, until, values};

async fn force(broker: &Broker, world: &World) -> Vec<Loss> {
    let accepted = broker.client.assess_loss(&world.log).await.unwrap();
    broker.client.force_close(&world.log, &accepted).await.unwrap()
}

#[test]
fn a_ledger_with_too_few_members_stays_open_even_once_they_are_retired_until_it_is_forced() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        append(&old, "on all three").await.unwrap();
        pass(100).await;
        world.network.set("a", "bookie-2", Path::Cut);
        append(&old, "on the two that are lost").await.unwrap();
        drop(old);
        let mut lost = vec![world.bookies[0].id, world.bookies[1].id];
        lost.sort();
        for bookie in 0..2 {
            world.kill(bookie);
            set_service(&*world.store, world.bookies[bookie].id, Service::Retired).await.unwrap();
            world.add_bookie(None).await;
        }

        let (broker, epoch, open) = (world.broker("b").await, world.assign().await, world.last_ledger().await);
        pass(60_000).await;
        let Err(OpenError::Unavailable(why)) = broker.open(epoch, config(3, 2)).await else { panic!("it opened") };
        assert!(lost.iter().all(|bookie| why.contains(&bookie.to_string())), "{why}");

        let loss = [Loss { ledger: open.id, from: Position(1), until: None, absent: lost }];
        assert_eq!(broker.client.assess_loss(&world.log).await.unwrap(), loss);
        assert!(broker.open(epoch, config(3, 2)).await.is_err() && !world.holding(3, open.id).await.fenced);
        assert_eq!(broker.client.force_close(&world.log, &loss).await.unwrap(), loss);
        let new = broker.open(epoch, config(3, 2)).await.unwrap();
        append(&new, "after").await.unwrap();
        assert_eq!(values(&new).await, ["on all three", "after"]);
    });
}

#[test]
fn a_log_that_can_be_recovered_is_neither_forced_nor_fenced() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "before").await.unwrap();
        world.kill(0);
        let (broker, open) = (world.broker("b").await, world.last_ledger().await);
        assert_eq!(broker.client.force_close(&world.log, &[]).await.unwrap(), []);
        append(&partition, "after").await.unwrap();
        assert_eq!(world.ledgers().await, [open]);
    });
}

#[test]
fn readers_skip_a_closed_ledger_only_once_its_holders_are_retired_and_it_is_forced() {
    simulate(async {
        let mut world = World::new(1, 2).await;
        for (value, away) in [("first", 1), ("second", 0), ("third", 1)] {
            world.kill(away);
            let broker = world.broker("a").await;
            // Only the takeover needs the bookie that has the ledger before.
            world.start(away).await;
            pass(1000).await;
            let partition = world.give_to(&broker, config(1, 1)).await;
            world.kill(away);
            pass(100).await;
            append(&partition, value).await.unwrap();
            partition.close().await;
            world.start(away).await;
        }
        world.kill(1);
        let broker = world.broker("b").await;
        let partition = world.give_to(&broker, config(1, 1)).await;
        let limit = ReadLimit { max_bytes: 1000, at_least_one: true };
        assert_eq!(broker.client.force_close(&world.log, &[]).await.unwrap(), []);

        set_service(&*world.store, world.bookies[1].id, Service::Retired).await.unwrap();
        pass(60_000).await;
        assert!(partition.read(1, limit).await.is_err());
        let losses = force(&broker, &world).await;
        assert_eq!(losses.iter().map(|it| (it.from, it.until)).collect::<Vec<_>>(), [(Position(1), Some(Position(2)))]);

        assert!(partition.read(1, limit).await.is_err());
        partition.ended().await;
        let partition = world.give_to(&broker, config(1, 1)).await;
        assert_eq!(partition.read(1, limit).await.unwrap().batches[0].base_offset(), 2);
        assert_eq!(append(&partition, "fourth").await.unwrap().base_offset, 3);
    });
}

#[test]
fn forcing_a_closed_ledger_whose_only_copy_has_rotted_keeps_what_comes_before_and_reuses_no_offset() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let old = world.successor("a", config(1, 1)).await;
        for value in ["kept", "rotten", "beyond"] {
            append(&old, value).await.unwrap();
        }
        old.close().await;
        world.rot(0, "rotten");

        let (broker, epoch) = (world.broker("b").await, world.assign().await);
        assert!(matches!(broker.open(epoch, config(1, 1)).await, Err(OpenError::Unavailable(_))));
        let losses = force(&broker, &world).await;
        assert_eq!(losses.iter().map(|it| (it.from, it.until)).collect::<Vec<_>>(), [(Position(1), Some(Position(3)))]);
        let new = broker.open(epoch, config(1, 1)).await.unwrap();
        assert_eq!(append(&new, "after").await.unwrap().base_offset, 3);
        let first = async |from| {
            new.read(from, ReadLimit { max_bytes: 1000, at_least_one: true }).await.unwrap().batches[0].base_offset()
        };
        assert_eq!([first(0).await, first(1).await, first(2).await], [0, 3, 3]);
    });
}

#[test]
fn nothing_is_forced_if_the_survivor_goes_away_after_the_loss_was_accepted() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        append(&world.successor("a", config(3, 2)).await, "record").await.unwrap();
        pass(100).await;
        world.kill(0);
        world.kill(1);
        let (broker, before) = (world.broker("b").await, world.ledgers().await);
        let accepted = broker.client.assess_loss(&world.log).await.unwrap();
        assert_eq!(accepted[0].from, Position(1));

        world.kill(2);
        pass(100).await;
        assert!(matches!(broker.client.force_close(&world.log, &accepted).await, Err(OpenError::Unavailable(_))));
        assert_eq!(world.ledgers().await, before);
    });
}

#[test]
fn an_earlier_ledger_of_which_only_a_part_survives_can_be_forced() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        append(&old, "kept").await.unwrap();
        pass(100).await;
        world.kill(2);
        append(&old, "lost").await.unwrap();
        old.close().await;
        let (broker, epoch) = (world.broker("b").await, world.assign().await);
        let partition = broker.open(epoch, config(3, 1)).await.unwrap();
        for bookie in 0..2 {
            world.kill(bookie);
            set_service(&*world.store, world.bookies[bookie].id, Service::Retired).await.unwrap();
        }
        world.start(2).await;
        until("it is writable", async || broker.client.writable_bookies() == 1).await;
        append(&partition, "later").await.unwrap();

        pass(30_000).await;
        let losses = force(&broker, &world).await;
        assert_eq!(losses.iter().map(|it| (it.from, it.until)).collect::<Vec<_>>(), [(Position(1), Some(Position(2)))]);
    });
}
