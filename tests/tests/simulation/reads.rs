//! Reading by offset, time and epoch.

use daybook_ledger::ClientConfig;
use daybook_log::{Isolation, News, Origin, ReadError, ReadLimit};
use daybook_wire::BatchBuilder;
use tokio::time::Instant;

use crate::rig::{Path, World, append, config, pass, simulate, values, within};

#[test]
fn a_read_moves_on_from_a_holder_that_is_silent_or_damaged() {
    for healthy in 0..3 {
        simulate(async {
            let mut world = World::new(1, 3).await;
            let broker = world.broker_with("a", ClientConfig::default(), 0).await;
            let partition = world.give_to(&broker, config(3, 3)).await;
            append(&partition, "the record").await.unwrap();
            world.rot((healthy + 1) % 3, "the record");
            world.network.set(&world.bookies[(healthy + 2) % 3].name, "a", Path::Cut);
            assert_eq!(within(1000, &mut Box::pin(values(&partition))).await.unwrap(), ["the record"]);
        });
    }
}

#[test]
fn a_reader_of_old_batches_finds_the_next_ones_waiting_and_nothing_is_read_twice() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let broker = world.broker_with("a", ClientConfig::default(), 0).await;
        let partition = world.give_to(&broker, config(1, 1)).await;
        for _ in 0..60 {
            append(&partition, &"x".repeat(50_000)).await.unwrap();
        }
        world.network.set("bookie-0", "a", Path::Slow(20));

        let (mut next, mut waits) = (0, 0);
        while next < 60 {
            let asked = Instant::now();
            let fetched = partition.read(next, ReadLimit { max_bytes: 160_000, at_least_one: true }).await.unwrap();
            waits += usize::from(Instant::now() > asked);
            assert!((1..=3).contains(&fetched.batches.len()) && fetched.batches[0].base_offset() == next);
            next += fetched.batches.len() as i64;
            pass(100).await;
        }
        assert_eq!(waits, 1);
        assert!(world.network.bytes("bookie-0", "a") < 3_100_000);
    });
}

#[test]
fn looking_at_the_record_where_a_reader_stands_leaves_it_what_was_read_ahead() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let broker = world.broker_with("a", ClientConfig::default(), 0).await;
        let partition = world.give_to(&broker, config(1, 1)).await;
        for _ in 0..10 {
            append(&partition, "record").await.unwrap();
        }
        world.network.set("bookie-0", "a", Path::Slow(20));
        let one = ReadLimit { max_bytes: 0, at_least_one: true };
        partition.read(0, one).await.unwrap();
        pass(1000).await;

        assert_eq!(partition.first_record(1..10).await.unwrap().unwrap().offset, 1);
        let asked = Instant::now();
        assert_eq!(partition.read(1, one).await.unwrap().batches[0].base_offset(), 1);
        assert_eq!(Instant::now(), asked, "it had to go to the bookie");
    });
}

#[test]
fn many_readers_of_old_batches_share_the_memory_for_reading_ahead() {
    const MEMORY: usize = 2 << 20;
    simulate(async {
        let mut world = World::new(1, 1).await;
        let broker = world.broker_with("a", ClientConfig { read_ahead_bytes: MEMORY, ..Default::default() }, 0).await;
        let partition = world.give_to(&broker, config(1, 1)).await;
        for _ in 0..400 {
            append(&partition, &"x".repeat(20_000)).await.unwrap();
        }
        world.network.set("bookie-0", "a", Path::Slow(20));

        let (mut readers, mut served): (Vec<i64>, _) = ((0..400).step_by(40).collect(), 0);
        for round in 0..4 {
            for next in &mut readers {
                let asked = Instant::now();
                let fetched =
                    partition.read(*next, ReadLimit { max_bytes: 130_000, at_least_one: true }).await.unwrap();
                assert_eq!((fetched.batches[0].base_offset(), Instant::now() > asked), (*next, round == 0));
                *next += fetched.batches.len() as i64;
                served += fetched.batches.iter().map(|batch| batch.size()).sum::<usize>();
            }
            pass(1000).await;
            assert!(world.network.bytes("bookie-0", "a") < served + MEMORY);
        }
    });
}

#[test]
fn a_time_finds_the_first_record_that_is_no_earlier_across_ledgers_and_disorder() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let ledgers: [&[&[i64]]; 3] = [&[&[10, 30, 20], &[15]], &[&[25], &[50, 40], &[35]], &[&[50, 45]]];
        for batches in ledgers {
            let partition = world.successor("a", config(3, 2)).await;
            for timestamps in batches {
                let batch = timestamps.iter().fold(BatchBuilder::new(), |batch, &at| batch.record(at, None, None));
                partition.append(batch.build(), &Origin::new(0), 0).unwrap().await.unwrap();
            }
        }
        let partition = world.successor("b", config(3, 2)).await;
        let timestamps = ledgers.concat().concat();
        for time in 0..55 {
            let expected = (0..).zip(timestamps.iter().copied()).find(|&(_, timestamp)| timestamp >= time);
            let found = partition.offset_for_time(time).await.unwrap();
            assert_eq!(found.map(|found| (found.offset, found.timestamp)), expected, "at {time}");
        }
        let largest = partition.max_timestamp().await.unwrap().unwrap();
        assert_eq!((largest.offset, largest.timestamp, largest.leader_epoch), (5, 50, 1));
    });
}

#[test]
fn every_past_epoch_has_an_end() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        for records in [0, 2, 0, 3] {
            let partition = world.successor("a", config(1, 1)).await;
            for _ in 0..records {
                append(&partition, "record").await.unwrap();
            }
        }
        let partition = world.successor("b", config(1, 1)).await;
        let ends: Vec<_> = (0..=5).map(|epoch| partition.epoch_end(epoch)).collect();
        assert_eq!(ends, [(0, 0), (1, 2), (1, 2), (3, 5), (4, 5), (-1, -1)]);
        assert_eq!([1, 2, 5].map(|offset| partition.epoch_at(offset)), [1, 3, 4]);
    });
}

#[test]
fn a_watcher_is_woken_by_a_commit_and_by_the_end_but_not_by_an_append() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let partition = world.successor("a", config(1, 1)).await;
        let news = News::default();
        let (watcher, limit) = (news.watcher(7), ReadLimit { max_bytes: 1000, at_least_one: true });
        let woken = async || within(100, &mut Box::pin(news.arrived())).await.is_some() && news.take() == [7];

        assert_eq!(partition.read_tail(0, limit, Isolation::Uncommitted, Some(&watcher)).unwrap().unwrap().batches, []);
        world.network.set("a", "bookie-0", Path::Held);
        let _appending = append(&partition, "record");
        assert!(!woken().await);
        world.network.clear();
        assert!(woken().await);

        assert_eq!(
            partition.read_tail(0, limit, Isolation::Uncommitted, Some(&watcher)).unwrap().unwrap().batches.len(),
            1
        );
        drop(partition);
        assert!(woken().await);
    });
}

#[test]
fn a_reader_is_sent_away_as_soon_as_a_partition_begins_to_close() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let partition = world.successor("a", config(1, 1)).await;
        let news = News::default();
        let (watcher, limit) = (news.watcher(7), ReadLimit { max_bytes: 1000, at_least_one: true });
        let read = || partition.read_tail(0, limit, Isolation::Uncommitted, Some(&watcher));
        read().unwrap();

        world.network.set("a", "bookie-0", Path::Held);
        let _appending = append(&partition, "record");
        assert!(within(100, &mut Box::pin(partition.close())).await.is_none());
        assert_eq!(news.take(), [7]);
        assert!(matches!(read(), Err(ReadError::NotLeader)));
    });
}
