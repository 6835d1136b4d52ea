//! How a reader of committed records learns of aborts, and what that costs.

use daybook_log::{Partition, PartitionConfig, ReadLimit};
use daybook_wire::Outcome::{Abort, Commit};

use crate::rig::{Path, World, append, config, pass, simulate};
use crate::transactions::{ALL, consume, end, write};

const ONE_BATCH: ReadLimit = ReadLimit { max_bytes: 1, at_least_one: true };

fn rolling_at(bytes: u64, copies: usize) -> PartitionConfig {
    let mut config = config(copies, copies / 2 + 1);
    config.policy.roll_bytes = bytes;
    config
}

/// Has the partition forget its earlier aborts: only notes that are not the latest list them, and a takeover follows.
async fn bury(world: &mut World, partition: Partition, names: [&str; 2]) -> Partition {
    drop(partition);
    let mut partition = None;
    for name in names {
        append(partition.insert(world.successor(name, config(1, 1)).await), &"x".repeat(100)).await.unwrap();
    }
    drop(partition);
    world.successor("reader", config(1, 1)).await
}

#[test]
fn a_takeover_reads_no_more_after_many_aborts_than_after_few() {
    let bytes_read = |aborts: i32| {
        simulate(async {
            let mut world = World::new(1, 1).await;
            let old = world.successor("a", config(1, 1)).await;
            for sequence in 0..aborts {
                drop((write(&old, 1, sequence, "aborted"), end(&old, 1, Abort)));
            }
            append(&old, "plain").await.unwrap();
            assert_eq!(consume(&old, 0, ALL).await, ["plain"], "though memory has forgotten the earliest");
            old.close().await;
            let owner = world.successor("b", config(1, 1)).await;
            let bytes = world.network.bytes("bookie", "b");
            assert_eq!(consume(&owner, 0, ALL).await, ["plain"]);
            bytes
        })
    };
    // Each count is as far past a note.
    let (few, many) = (bytes_read(1024 + 100), bytes_read(3 * 1024 + 100));
    assert!(many < few + few / 10, "{many} bytes against {few}");
}

#[test]
fn a_crash_between_notes_loses_no_abort() {
    simulate(async {
        let mut world = World::new(1, 1).await;
        let old = world.successor("a", config(1, 1)).await;
        drop((write(&old, 1, 0, "aborted"), end(&old, 1, Abort), write(&old, 1, 1, "committed")));
        end(&old, 1, Commit).await.unwrap();
        drop(old);
        // This one writes no note either.
        let idle = world.successor("b", config(1, 1)).await;
        assert_eq!(consume(&idle, 0, ALL).await, ["committed"]);
        assert_eq!(consume(&bury(&mut world, idle, ["c", "d"]).await, 0, ALL).await, ["committed"]);
    });
}

#[test]
fn a_transaction_over_many_notes_and_ledgers_is_gathered_and_only_once() {
    const ROUNDS: i32 = 40;
    simulate(async {
        let mut world = World::new(1, 1).await;
        let old = world.successor("a", rolling_at(1, 1)).await;
        for sequence in 0..ROUNDS {
            drop(write(&old, 1, sequence, "aborted"));
            write(&old, 2, sequence, "committed").await.unwrap();
            pass(100).await;
        }
        drop(end(&old, 2, Commit));
        end(&old, 1, Abort).await.unwrap();
        let reader = bury(&mut world, old, ["b", "c"]).await;
        assert!(world.ledgers().await.len() > ROUNDS as usize);

        let cost = async |offset| {
            let before = world.network.bytes("bookie", "reader");
            let aborts = reader.read_committed(offset, ONE_BATCH).await.unwrap().aborts;
            assert_eq!(aborts.iter().map(|it| (it.producer_id, it.first_offset)).collect::<Vec<_>>(), [(1, 0)]);
            world.network.bytes("bookie", "reader") - before
        };
        let (first, next) = (cost(2).await, cost(4).await);
        assert!(next < first / 5, "{next} bytes after {first}");
        assert_eq!(consume(&reader, 0, ONE_BATCH).await, ["committed"; ROUNDS as usize]);
    });
}

#[test]
fn a_log_without_aborts_costs_a_reader_of_committed_records_nothing_more() {
    let bytes_read = |committed: bool| {
        simulate(async {
            let mut world = World::new(1, 1).await;
            let old = world.successor("a", config(1, 1)).await;
            drop((append(&old, "plain"), write(&old, 1, 0, "committed")));
            end(&old, 1, Commit).await.unwrap();
            let reader = bury(&mut world, old, ["b", "c"]).await;
            let read = if committed { reader.read_committed(0, ALL).await } else { reader.read(0, ALL).await };
            assert_eq!(read.unwrap().batches.len(), 3);
            world.network.bytes("bookie", "reader")
        })
    };
    assert_eq!(bytes_read(true), bytes_read(false));
}

/// Markers and notes are in flight when rolls and crashes come, and only what a takeover finds says how things went.
#[test]
fn a_reader_sees_exactly_what_was_committed_through_rolls_and_crashes() {
    for seed in 0..4 {
        println!("seed {seed}");
        simulate(async {
            let (mut world, mut random) = (World::new(seed, 3).await, fastrand::Rng::with_seed(seed));
            for owner in 0..5 {
                let name = format!("broker-{owner}");
                let partition = world.successor(&name, rolling_at(1500, 3)).await;
                let known = partition.producers();
                let mut sequences =
                    [0, 1, 2].map(|id| known.iter().find(|it| it.id == id).map_or(0, |it| it.last_sequence + 1));
                let from = random.i64(0..=partition.offsets().high_watermark);
                let limit = ReadLimit { max_bytes: random.usize(..1000), ..ALL };
                assert_eq!(consume(&partition, from, limit).await, committed(&partition, from).await);

                for step in 0..60 {
                    let id = random.usize(..3);
                    match random.u8(..10) {
                        0 => drop(end(&partition, id as i64, Commit)),
                        1 | 2 => drop(end(&partition, id as i64, Abort)),
                        3 | 4 => pass(random.u64(..30)).await,
                        5 => world.network.set(&name, &world.bookies[id].name, Path::Slow(random.u64(..200))),
                        _ => {
                            drop(write(&partition, id as i64, sequences[id], &format!("{owner}.{step}")));
                            sequences[id] += 1;
                        }
                    }
                }
            }
            let last = world.successor("last", config(3, 2)).await;
            for id in 0..3 {
                end(&last, id, Abort).await.unwrap();
            }
            let expected = committed(&last, 0).await;
            assert!(!expected.is_empty());
            assert_eq!(consume(&last, 0, ONE_BATCH).await, expected);
        });
    }
}

/// The committed values from `from` up to the first open transaction, worked out from the markers alone.
async fn committed(partition: &Partition, from: i64) -> Vec<String> {
    let mut batches: Vec<daybook_wire::Batch> = Vec::new();
    while (batches.len() as i64) < partition.offsets().high_watermark {
        batches.extend(partition.read(batches.len() as i64, ALL).await.unwrap().batches);
    }
    let mut values = Vec::new();
    for (offset, batch) in batches.iter().enumerate().filter(|(_, batch)| !batch.is_control()) {
        let mut markers = batches[offset..].iter().filter_map(|later| later.marker().unwrap());
        let Some(marker) = markers.find(|marker| marker.producer_id == batch.producer_id()) else { break };
        if marker.outcome == Commit && offset as i64 >= from {
            let records = batch.records().unwrap();
            values.push(String::from_utf8(records.iter().next().unwrap().unwrap().value.unwrap().to_vec()).unwrap());
        }
    }
    values
}
