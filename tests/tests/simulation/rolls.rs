//! When a writer moves to a new ledger, and what becomes of the entries in flight.

use std::collections::BTreeSet;
use std::time::Duration;

use daybook_ledger::record::{Copy, State};
use daybook_ledger::{BookieId, ClientConfig, EntryId};
use daybook_log::{AppendError, PartitionConfig};
use daybook_metadata::{Outcome, Store, Txn};
use futures_util::future::try_join_all;

use crate::rig::{Mishap, Path, World, append, config, pass, simulate, until, values, within};

fn rolling_at(bytes: u64) -> PartitionConfig {
    let mut config = config(3, 2);
    config.policy.roll_bytes = bytes;
    config
}

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|n| n.to_string()).collect()
}

#[test]
fn ledgers_roll_for_size_with_no_gap_and_nothing_doubled() {
    simulate(async {
        let mut world = World::new(1, 4).await;
        let partition = world.successor("a", rolling_at(2000)).await;
        for chunk in numbers(300).chunks(7) {
            try_join_all(chunk.iter().map(|value| append(&partition, value))).await.unwrap();
        }
        assert!(world.ledgers().await.len() > 5);
        assert_eq!(values(&world.successor("b", config(3, 2)).await).await, numbers(300));
    });
}

#[test]
fn a_ledger_rolls_for_age_and_an_idle_one_is_closed_until_the_next_write() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let mut aging = config(3, 2);
        aging.policy.roll_age = Duration::from_secs(60);
        let idle_close = Duration::from_mins(10);
        let broker = world.broker_with("a", ClientConfig { idle_close, ..Default::default() }, 0).await;
        let partition = world.give_to(&broker, aging).await;
        assert_eq!(world.ledgers().await, []);
        append(&partition, "first").await.unwrap();
        let open = async || Vec::from_iter(world.ledgers().await.iter().map(|it| it.record.state == State::Open));

        pass(59_000).await;
        assert_eq!(open().await, [true]);
        pass(300_000).await;
        assert_eq!(open().await, [false, true], "a ledger with no records does not age");
        pass(400_000).await;
        assert_eq!(open().await, [false, false]);
        assert_eq!(append(&partition, "second").await.unwrap().base_offset, 1);
        assert_eq!(open().await, [false, false, true]);
    });
}

#[test]
fn a_member_that_reconnects_resumes_from_its_last_entry() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "before").await.unwrap();
        world.cut_power(2);
        try_join_all(numbers(50).iter().map(|value| append(&partition, value))).await.unwrap();
        pass(2000).await;
        world.start(2).await;

        let ledger = world.last_ledger().await.id;
        until("it has caught up", async || world.holding(2, ledger).await.entries == EntryId(52)).await;
        pass(60_000).await;
        assert_eq!(world.ledgers().await.len(), 1);
    });
}

#[test]
fn a_lost_quorum_moves_the_entries_in_flight_to_other_bookies() {
    simulate(async {
        let mut world = World::new(1, 5).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "before").await.unwrap();
        let first = world.last_ledger().await;
        first.record.ensemble[..2].iter().for_each(|&member| world.kill(world.index_of(member)));

        let mut in_flight = Box::pin(try_join_all(["x", "y"].map(|value| append(&partition, value))));
        within(1000, &mut in_flight).await.unwrap().unwrap();
        let second = world.last_ledger().await;
        assert_eq!((second.record.first.0, second.record.ensemble.len()), (1, 3));
        assert_eq!(values(&world.successor("b", config(3, 2)).await).await, ["before", "x", "y"]);
    });
}

#[test]
fn a_log_that_is_written_steadily_notices_a_lost_quorum_without_waiting_for_its_next_look() {
    for writes in 20..30 {
        simulate(async {
            let mut world = World::new(1, 5).await;
            let partition = world.successor("a", config(3, 2)).await;
            for value in numbers(writes) {
                append(&partition, &value).await.unwrap();
                pass(100).await;
            }
            let ensemble = world.last_ledger().await.record.ensemble;
            ensemble[..2].iter().for_each(|&member| world.kill(world.index_of(member)));
            within(700, &mut append(&partition, "after")).await.unwrap().unwrap();
        });
    }
}

#[test]
fn bookies_that_answer_but_do_not_sync_are_replaced() {
    simulate(async {
        let mut world = World::new(1, 4).await;
        let partition = world.successor("a", config(2, 2)).await;
        append(&partition, "before").await.unwrap();
        let hung = world.last_ledger().await.record.ensemble[0];
        world.bookies[world.index_of(hung)].disk.stall("/data");

        within(5000, &mut append(&partition, "after")).await.unwrap().unwrap();
        assert!(!world.last_ledger().await.record.ensemble.contains(&hung));
    });
}

#[test]
fn with_no_spare_the_ensemble_shrinks_and_grows_back() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "before").await.unwrap();
        world.kill(0);
        pass(20_000).await;
        append(&partition, "during").await.unwrap();
        until("the lagging member is out", async || world.last_ledger().await.record.ensemble.len() == 2).await;
        assert_eq!((world.last_ledger().await.record.quorum, partition.copies()), (2, 2));

        world.start(0).await;
        append(&partition, "after").await.unwrap();
        until("it is taken back", async || world.last_ledger().await.record.ensemble.len() == 3).await;
        assert_eq!(values(&partition).await, ["before", "during", "after"]);
    });
}

#[test]
fn a_member_past_its_byte_bound_is_sent_nothing_more_while_the_store_is_away() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker_with("a", ClientConfig { max_lag_bytes: 20_000, ..Default::default() }, 0).await;
        let partition = world.give_to(&broker, rolling_at(50_000)).await;
        append(&partition, "first").await.unwrap();
        broker.store.set_away(true);
        world.network.set("a", "bookie-2", Path::Slow(100));

        for _ in 0..500 {
            within(100, &mut append(&partition, &"x".repeat(1000))).await.unwrap().unwrap();
        }
        pass(10_000).await;
        assert!(world.network.bytes("a", "bookie-2") < 40_000);
        assert_eq!(world.ledgers().await.len(), 1);

        broker.store.set_away(false);
        until("the slow member is out", async || world.last_ledger().await.record.ensemble.len() == 2).await;
    });
}

#[test]
fn rolls_do_not_hide_how_far_behind_a_bookie_is() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker_with("a", ClientConfig { max_lag_bytes: 20_000, ..Default::default() }, 0).await;
        let partition = world.give_to(&broker, rolling_at(10_000)).await;
        world.network.set("a", "bookie-2", Path::Slow(400));
        for _ in 0..200 {
            append(&partition, &"x".repeat(1000)).await.unwrap();
        }
        assert_eq!(world.last_ledger().await.record.ensemble.len(), 2);
    });
}

#[test]
fn a_bookie_that_never_syncs_causes_few_rolls() {
    for (busy, most) in [(false, 2), (true, 14)] {
        simulate(async {
            let mut world = World::new(1, 3).await;
            let partition = world.successor("a", config(3, 2)).await;
            world.bookies[2].disk.stall("/data");
            for minute in 0..25 {
                if busy || minute == 0 {
                    append(&partition, "record").await.unwrap();
                }
                pass(60_000).await;
            }
            assert!(world.ledgers().await.len() <= most, "{} ledgers", world.ledgers().await.len());
        });
    }
}

#[test]
fn an_ensemble_spans_the_zones() {
    simulate(async {
        let mut world = World::new(1, 0).await;
        let zones = ["x", "x", "x", "y", "y", "z"];
        for zone in zones {
            world.add_bookie(Some(zone)).await;
        }
        let partition = world.successor("a", rolling_at(1)).await;
        for value in numbers(30) {
            append(&partition, &value).await.unwrap();
            pass(50).await;
        }
        let mut used = BTreeSet::new();
        for ledger in world.ledgers().await {
            let members: Vec<_> = ledger.record.ensemble.iter().map(|&member| world.index_of(member)).collect();
            assert_eq!(BTreeSet::from_iter(members.iter().map(|&member| zones[member])).len(), 3);
            used.extend(members);
        }
        assert_eq!(used.len(), zones.len());
    });
}

#[test]
fn a_roll_whose_outcome_is_unknown_happens_once() {
    let late = [Mishap::LandsLate(250), Mishap::RequestLost, Mishap::RequestLost, Mishap::RequestLost];
    for mishaps in [&[Mishap::RequestLost][..], &[Mishap::AnswerLost], &[Mishap::LandsLate(2000)], &late] {
        simulate(async {
            let mut world = World::new(1, 3).await;
            let broker = world.broker("a").await;
            let partition = world.give_to(&broker, rolling_at(5000)).await;
            append(&partition, "first").await.unwrap();
            broker.store.plan(mishaps.iter().copied());
            let mut expected = vec!["first".to_owned(), "x".repeat(5000)];
            append(&partition, &expected[1]).await.unwrap();
            for value in numbers(30) {
                append(&partition, &value).await.unwrap();
                expected.push(value);
                pass(100).await;
            }

            assert_eq!(world.ledgers().await.len(), 2, "{mishaps:?}");
            assert_eq!(values(&world.successor("b", config(3, 2)).await).await, expected, "{mishaps:?}");
        });
    }
}

#[test]
fn a_writer_that_has_chosen_an_end_commits_nothing_past_it() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker("a").await;
        let partition = world.give_to(&broker, config(3, 2)).await;
        append(&partition, "first").await.unwrap();

        // The roll finds an entry in flight, ends the ledger before it, and then waits for the store.
        world.bookies.iter().for_each(|bookie| world.network.set(&bookie.name, "a", Path::Held));
        broker.store.plan([Mishap::RequestLost; 10]);
        let mut second = append(&partition, "second");
        partition.configure(rolling_at(1));
        pass(300).await;
        partition.configure(config(3, 2));
        world.network.clear();
        assert_eq!(within(300, &mut second).await, None);

        assert_eq!(second.await.unwrap().base_offset, 1);
        assert_eq!(world.last_ledger().await.record.first.0, 1);
        assert_eq!(values(&world.successor("b", config(3, 2)).await).await, ["first", "second"]);
    });
}

#[test]
fn a_roll_keeps_what_another_has_written_to_the_record() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        append(&partition, "first").await.unwrap();
        let mut amended = world.last_ledger().await;
        amended.record.holders.insert(BookieId(7), Copy::Drop);
        assert_ne!(world.store.transact(&amended.write(Txn::new())).await.unwrap(), Outcome::Refused);

        partition.close().await;
        let record = world.last_ledger().await.record;
        assert!(matches!(record.state, State::Closed(_)));
        assert_eq!(record.holders.get(&BookieId(7)), Some(&Copy::Drop));
    });
}

#[test]
fn a_deposed_owner_can_neither_roll_nor_open_a_ledger() {
    for idle in [false, true] {
        simulate(async {
            let mut world = World::new(1, 3).await;
            let deposed = world.successor("a", config(3, 2)).await;
            if !idle {
                append(&deposed, "first").await.unwrap();
            }
            let owner = world.successor("b", config(3, 2)).await;
            let before = world.records().await.len();

            assert_eq!(append(&deposed, "stale").await, Err(AppendError::OutcomeUnknown));
            deposed.ended().await;
            assert_eq!(world.records().await.len(), before);
            assert!(!values(&owner).await.contains(&"stale".to_owned()));
        });
    }
}

#[test]
fn closing_settles_what_is_in_flight_and_leaves_nothing_to_recover() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let partition = world.successor("a", config(3, 2)).await;
        let in_flight = try_join_all(["x", "y"].map(|value| append(&partition, value)));
        partition.close().await;
        in_flight.await.unwrap();

        let ledger = world.last_ledger().await;
        assert!(matches!(ledger.record.state, State::Closed(extent) if extent.end.0 == 2));
        assert_eq!(values(&world.successor("b", config(3, 2)).await).await, ["x", "y"]);
        assert!(!world.holding(0, ledger.id).await.fenced);
    });
}
