//! When an entry counts as committed.

use daybook_log::{AppendError, Origin, ReadLimit};
use daybook_wire::ResponseError;

use crate::rig::{Path, World, append, batch, config, pass, simulate, until, values, within};

#[test]
fn a_write_waits_for_a_majority_and_for_the_minimum_copies() {
    for (copies, minimum, quorum) in
        [(1, 1, 1), (2, 1, 2), (3, 1, 2), (3, 2, 2), (3, 3, 3), (4, 2, 3), (5, 2, 3), (5, 4, 4)]
    {
        simulate(async {
            let mut world = World::new(1, copies).await;
            let partition = world.successor("a", config(copies, minimum)).await;
            append(&partition, "first").await.unwrap();

            world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Held));
            let mut second = append(&partition, "second");
            for bookie in &world.bookies[..quorum] {
                assert_eq!(within(200, &mut second).await, None, "{copies} copies, {minimum} at least");
                assert_eq!(values(&partition).await, ["first"]);
                world.network.set("a", &bookie.name, Path::Clear);
            }
            assert_eq!(within(200, &mut second).await.unwrap().unwrap().base_offset, 1);
        });
    }
}

#[test]
fn an_acknowledged_write_survives_a_power_cut_of_every_bookie_at_that_instant() {
    for seed in 0..20 {
        simulate(async {
            let mut world = World::new(seed, 3).await;
            let partition = world.successor("a", config(3, 2)).await;
            append(&partition, "first").await.unwrap();
            append(&partition, "second").await.unwrap();
            (0..3).for_each(|bookie| world.cut_power(bookie));
            drop(partition);

            for bookie in 0..3 {
                world.start(bookie).await;
            }
            assert_eq!(values(&world.successor("b", config(3, 2)).await).await, ["first", "second"], "seed {seed}");
        });
    }
}

#[test]
fn an_entry_past_the_commit_point_or_the_end_is_never_read() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker_with("a", Default::default(), 0).await;
        let partition = world.give_to(&broker, config(3, 2)).await;
        append(&partition, "committed").await.unwrap();
        pass(50).await;
        let ledger = world.last_ledger().await.id;
        for bookie in ["bookie-1", "bookie-2"] {
            world.network.set("a", bookie, Path::Cut);
        }
        let _stray = append(&partition, "stray");
        until("one bookie has the stray entry", async || world.entry(0, ledger, 2).await.is_some()).await;
        let all = ReadLimit { max_bytes: usize::MAX, at_least_one: true };
        assert_eq!(partition.read(0, all).await.unwrap().batches.len(), 1);
        drop(partition);

        world.kill(0);
        let successor = world.successor("b", config(3, 2)).await;
        append(&successor, "next").await.unwrap();
        world.start(0).await;
        world.network.set("c", "bookie-1", Path::Slow(600));
        world.network.set("c", "bookie-2", Path::Slow(600));
        successor.close().await;
        assert_eq!(values(&world.successor("c", config(3, 2)).await).await, ["committed", "next"]);
    });
}

#[test]
fn with_too_few_bookies_writes_are_refused_and_reads_go_on() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker_with("a", Default::default(), 0).await;
        let partition = world.give_to(&broker, config(3, 2)).await;
        append(&partition, "first").await.unwrap();
        pass(50).await;
        (0..2).for_each(|bookie| world.kill(bookie));
        until("the broker has noticed", async || broker.client.writable_bookies() == 1).await;

        let refused = partition.append(batch(1, 0, "refused"), &Origin::new(0), 0).err().map(AppendError::code);
        assert_eq!(refused, Some(ResponseError::NotEnoughReplicas));
        assert_eq!(values(&partition).await, ["first"]);

        world.start(0).await;
        until("the broker has noticed", async || broker.client.writable_bookies() == 2).await;
        let overtaking = partition.append(batch(1, 1, "behind the refused one"), &Origin::new(0), 0).err();
        assert_eq!(overtaking, Some(AppendError::Early { sent: 1, expected: 0 }));
        let retried = partition.append(batch(1, 0, "refused"), &Origin::new(0), 0).unwrap();
        assert_eq!(retried.await.unwrap().base_offset, 1);
    });
}

#[test]
fn uncommitted_bytes_are_bounded() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let limited = daybook_ledger::ClientConfig { max_uncommitted_bytes: 10_000, ..Default::default() };
        let broker = world.broker_with("a", limited, 0).await;
        let partition = world.give_to(&broker, config(1, 1)).await;
        world.network.set("a", "bookie-0", Path::Held);
        let send = |sequence| partition.append(batch(1, sequence, &"x".repeat(1000)), &Origin::new(0), 0);
        let taken: Vec<_> = (0..100).map_while(|sequence| send(sequence).ok()).collect();
        assert_eq!(taken.len(), 10);

        world.network.clear();
        futures_util::future::try_join_all(taken).await.unwrap();
        assert_eq!(send(10).unwrap().await.unwrap().base_offset, 10);
    });
}

#[test]
fn writes_and_reads_of_an_open_ledger_never_call_the_metadata_store() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker_with("a", Default::default(), 0).await;
        let partition = world.give_to(&broker, config(3, 2)).await;
        append(&partition, "0").await.unwrap();
        let calls = broker.store.calls();
        for n in 1..100 {
            append(&partition, &n.to_string()).await.unwrap();
            pass(100).await;
        }
        assert_eq!(values(&partition).await.len(), 100);
        partition.confirm().await.unwrap();
        assert_eq!(broker.store.calls(), calls);
    });
}
