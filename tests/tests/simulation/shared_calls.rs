//! Many partitions share their calls to the metadata store.

use daybook_ledger::LogId;
use daybook_log::{OpenError, ReadError};
use futures_util::future::join_all;

use crate::rig::{Path, World, append, config, simulate, values, within};

#[test]
fn idle_partitions_share_a_round_and_only_the_one_that_has_moved_is_told_so() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let broker = world.broker("a").await;
        let mut partitions = Vec::new();
        for index in 0..100 {
            world.log = LogId::new(&format!("log-{index}"));
            partitions.push(world.give_to(&broker.for_log(&world.log), config(1, 1)).await);
        }
        let confirm_all = || join_all(partitions.iter().map(|partition| partition.confirm()));

        let calls = broker.store.calls();
        assert!(confirm_all().await.iter().all(Result::is_ok));
        assert!(broker.store.calls() - calls <= 2);

        world.assign().await;
        let mut answers = confirm_all().await;
        assert!(matches!(answers.pop(), Some(Err(ReadError::NotLeader))));
        assert!(answers.iter().all(Result::is_ok));
    });
}

#[test]
fn recoveries_share_their_transactions_and_one_that_is_refused_holds_up_no_other() {
    for displaced in [false, true] {
        simulate(async {
            let mut world = World::new(1, 1).await;
            let (old, new) = (world.broker("a").await, world.broker("b").await);
            let mut assigned = Vec::new();
            for index in 0..60 {
                world.log = LogId::new(&format!("log-{index}"));
                append(&world.give_to(&old.for_log(&world.log), config(1, 1)).await, "record").await.unwrap();
                assigned.push((new.for_log(&world.log), world.assign().await));
            }
            let calls = new.store.calls();
            // They read their chains, and then wait together for the bookie.
            world.network.set("b", "bookie-0", Path::Held);
            let mut opening = Box::pin(join_all(assigned.iter().map(|(broker, at)| broker.open(*at, config(1, 1)))));
            assert!(within(100, &mut opening).await.is_none());
            if displaced {
                world.assign().await;
            }
            world.network.clear();

            let mut opened = opening.await;
            assert!(displaced || new.store.calls() - calls < assigned.len(), "{} calls", new.store.calls() - calls);
            assert_eq!(opened.pop().unwrap().err(), displaced.then_some(OpenError::Displaced));
            for partition in opened {
                assert_eq!(values(&partition.unwrap()).await, ["record"]);
            }
        });
    }
}
