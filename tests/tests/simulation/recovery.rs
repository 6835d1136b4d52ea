//! What a new owner makes of the ledger that the old one left open.

use daybook_ledger::record::{Copy, State};
use daybook_ledger::{EntryId, Epoch};
use daybook_log::{AppendError, OpenError, Partition, ReadError};

use crate::rig::{Mishap, Path, World, append, config, pass, simulate, until, values, within};

/// A partition of three copies whose second record has reached only `bookies`. Its owner, "a", hears nothing more.
async fn second_record_on(bookies: &[usize]) -> (World, Partition) {
    let mut world = World::new(1, 3).await;
    let partition = world.successor("a", config(3, 2)).await;
    append(&partition, "first").await.unwrap();
    pass(50).await;
    for bookie in (0..3).filter(|bookie| !bookies.contains(bookie)) {
        world.network.set("a", &world.bookies[bookie].name, Path::Cut);
    }
    let acknowledged = within(50, &mut append(&partition, "second record")).await.is_some();
    assert_eq!(acknowledged, bookies.len() > 1);
    (world, partition)
}

async fn why_unavailable(world: &mut World, name: &str) -> String {
    match world.broker(name).await.open(world.assign().await, config(3, 2)).await.err() {
        Some(OpenError::Unavailable(reason)) => reason,
        other => panic!("the log is not unavailable: {other:?}"),
    }
}

#[test]
fn the_end_is_the_highest_answer_and_is_copied_before_the_ledger_closes() {
    simulate(async {
        let (mut world, old) = second_record_on(&[0, 1]).await;
        drop(old);
        world.kill(0);
        drop(world.successor("b", config(3, 2)).await);

        // The one holder that recovery heard from is lost at once.
        world.wipe(1);
        assert_eq!(values(&world.successor("c", config(3, 2)).await).await, ["first", "second record"]);
    });
}

#[test]
fn recovery_waits_for_the_only_member_that_still_has_an_acknowledged_entry() {
    simulate(async {
        let (mut world, old) = second_record_on(&[0, 1]).await;
        drop(old);
        world.wipe(0);
        world.start(0).await;
        world.kill(1);
        let reason = why_unavailable(&mut world, "b").await;
        assert!(reason.contains("needs 2 of its bookies to be recovered, and has 1"), "{reason}");
        assert_eq!(world.last_ledger().await.record.state, State::Open);

        world.start(1).await;
        assert_eq!(values(&world.successor("c", config(3, 2)).await).await, ["first", "second record"]);
    });
}

#[test]
fn a_fenced_writer_commits_nothing_even_after_the_bookies_lose_power() {
    simulate(async {
        let (mut world, old) = second_record_on(&[0, 1, 2]).await;
        world.bookies.iter().for_each(|bookie| world.network.set("a", &bookie.name, Path::Held));
        let mut stale = append(&old, "stale");
        let owner = world.successor("b", config(3, 2)).await;
        for bookie in 0..3 {
            world.cut_power(bookie);
            world.start(bookie).await;
        }
        world.network.clear();

        assert_eq!(within(10_000, &mut stale).await, Some(Err(AppendError::OutcomeUnknown)));
        assert_eq!(values(&owner).await, ["first", "second record"]);
    });
}

#[test]
fn an_unreadable_entry_that_cannot_have_been_committed_is_left_out() {
    simulate(async {
        let (mut world, old) = second_record_on(&[0]).await;
        drop(old);
        world.rot(0, "second record");
        assert_eq!(values(&world.successor("b", config(3, 2)).await).await, ["first"]);
    });
}

#[test]
fn an_unreadable_entry_that_may_have_been_committed_keeps_the_log_unavailable() {
    simulate(async {
        let (mut world, old) = second_record_on(&[0, 1]).await;
        drop(old);
        world.rot(0, "second record");
        world.kill(1);
        let reason = why_unavailable(&mut world, "b").await;
        assert!(reason.contains("damaged"), "{reason}");

        world.start(1).await;
        assert_eq!(values(&world.successor("c", config(3, 2)).await).await, ["first", "second record"]);
    });
}

#[test]
fn a_spare_is_listed_first_takes_only_the_tail_and_never_votes() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(2, 2)).await;
        for value in ["x", "y", "z"] {
            append(&old, value).await.unwrap();
        }
        drop(old);
        let open = world.last_ledger().await;
        let [lost, survivor] = [0, 1].map(|member| world.index_of(open.record.ensemble[member]));
        let spare = 3 - lost - survivor;

        // The first attempt lists the spare, and gets no further.
        world.kill(lost);
        world.bookies[spare].disk.stall("/data");
        assert!(why_unavailable(&mut world, "b").await.contains("needs 2 copies"));
        assert_eq!(world.last_ledger().await.record.holders[&world.bookies[spare].id], Copy::Incomplete);
        world.bookies[spare].disk.heal();
        world.kill(survivor);
        assert!(why_unavailable(&mut world, "c").await.contains("needs 1 of its bookies to be recovered, and has 0"));

        // Repair would give the spare the rest.
        world.network.set(&world.bookies[survivor].name, &world.bookies[spare].name, Path::Cut);
        world.start(survivor).await;
        assert_eq!(values(&world.successor("d", config(2, 2)).await).await, ["x", "y", "z"]);
        assert_eq!(world.last_ledger().await.record.holders[&world.bookies[spare].id], Copy::Incomplete);
        assert!(world.entry(spare, open.id, 3).await.is_some());
        assert!(world.entry(spare, open.id, 2).await.is_none());
        let holding = world.holding(spare, open.id).await;
        assert_eq!((holding.entries, holding.fenced), (EntryId(0), true));
    });
}

#[test]
fn a_recovery_that_loses_the_race_changes_nothing_and_its_copy_commits_nothing() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 2)).await;
        let (loser, winner) = (world.broker("b").await, world.broker("c").await);
        append(&old, "first").await.unwrap();
        pass(50).await;
        let ledger = world.last_ledger().await.id;
        ["bookie-1", "bookie-2"].iter().for_each(|bookie| world.network.set("a", bookie, Path::Cut));
        let mut stray = append(&old, "stray");
        pass(20).await;

        // The loser hears of the stray entry, but its copy of it is delayed. The winner never hears of it.
        world.network.set("b", "bookie-2", Path::Cut);
        world.network.set("bookie-0", "b", Path::Slow(100));
        let epoch = world.assign().await;
        let losing = tokio::spawn(async move { loser.open(epoch, config(3, 2)).await.err() });
        until("the loser has fenced", async || world.holding(1, ledger).await.fenced).await;
        world.network.set("b", "bookie-1", Path::Held);
        world.network.set("c", "bookie-0", Path::Cut);
        let owner = world.give_to(&winner, config(3, 2)).await;
        world.network.set("b", "bookie-1", Path::Clear);
        assert_eq!(losing.await.unwrap(), Some(OpenError::Displaced));

        // A quorum now holds the entry, and its writer finds that out.
        assert_eq!(world.holding(1, ledger).await.entries, EntryId(3));
        world.network.set("a", "bookie-1", Path::Clear);
        assert!(!matches!(within(10_000, &mut stray).await, Some(Ok(_))));
        world.network.clear();
        append(&owner, "second").await.unwrap();
        assert_eq!(values(&world.successor("d", config(3, 2)).await).await, ["first", "second"]);
    });
}

#[test]
fn recovery_waits_for_a_slow_member_whose_copy_it_needs() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        append(&world.successor("a", config(3, 3)).await, "first").await.unwrap();
        let broker = world.broker("b").await;
        world.network.set("bookie-2", "b", Path::Slow(200));
        assert_eq!(broker.open(world.assign().await, config(3, 3)).await.err(), None);
    });
}

#[test]
fn a_recovered_end_has_more_than_a_minimum_of_one_copy() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let old = world.successor("a", config(3, 1)).await;
        append(&old, "first").await.unwrap();
        ["bookie-1", "bookie-2"].iter().for_each(|bookie| world.network.set("a", bookie, Path::Cut));
        assert_eq!(within(50, &mut append(&old, "second")).await, None);
        drop(old);
        drop(world.successor("b", config(3, 1)).await);

        world.wipe(0);
        assert_eq!(values(&world.successor("c", config(3, 1)).await).await, ["first", "second"]);
    });
}

#[test]
fn an_owner_is_refused_at_an_epoch_that_has_passed() {
    simulate(async {
        let (mut world, owner) = second_record_on(&[0, 1, 2]).await;
        drop(owner);
        let owner = world.successor("b", config(3, 2)).await;
        append(&owner, "third").await.unwrap();

        assert_eq!(world.broker("c").await.open(Epoch(0), config(3, 2)).await.err(), Some(OpenError::Displaced));
        assert!(!world.holding(0, world.last_ledger().await.id).await.fenced);
    });
}

#[test]
fn a_deposed_owner_cannot_confirm_that_it_is_current() {
    for idle in [false, true] {
        simulate(async {
            let mut world = World::new(1, 3).await;
            let old = world.successor("a", config(3, 2)).await;
            if !idle {
                append(&old, "first").await.unwrap();
            }
            assert_eq!(old.confirm().await, Ok(()));
            // One member is never fenced.
            world.network.set("b", "bookie-0", Path::Cut);
            let _owner = world.successor("b", config(3, 2)).await;
            assert_eq!(old.confirm().await, Err(ReadError::NotLeader));
        });
    }
}

#[test]
fn an_owner_whose_roll_landed_unheard_cannot_confirm_by_the_closed_ledger() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let broker = world.broker("a").await;
        let old = world.give_to(&broker, config(3, 2)).await;
        append(&old, "first").await.unwrap();
        broker.store.plan([Mishap::AnswerLost].into_iter().chain([Mishap::RequestLost; 1000]));
        old.configure(config(3, 3));
        until("the roll has landed", async || world.ledgers().await.len() == 2).await;

        append(&world.successor("b", config(3, 2)).await, "second").await.unwrap();
        assert_eq!(old.confirm().await, Err(ReadError::NotLeader));
    });
}
