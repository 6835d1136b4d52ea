//! An output takes its inputs' place at one stroke or not at all, and nothing of the loser is left.

use daybook_ledger::record::Copy;
use daybook_ledger::registry::{self, Service};
use daybook_ledger::{Position, ReadError, RewriteError};

use crate::rig::bare::{REWRITTEN, entries, keep_odd, notes, write, write_ledgers};
use crate::rig::{Mishap, Path, World, config, pass, simulate, until, within};

const WHOLE: [u64; 6] = [0, 1, 2, 3, 4, 5];

async fn until_records(world: &World, count: usize) {
    until("only the log's own records are left", async || world.records().await.len() == count).await;
}

#[test]
fn an_output_keeps_its_place_among_older_ledgers_through_a_takeover() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (log, _) = world.bare_log("first").await;
        let ledgers = write_ledgers(&log, 4).await;
        keep_odd(&log, &ledgers[1..3]).await.swap(REWRITTEN).await.unwrap();
        assert_eq!((entries(&log).await, log.lock().rewrites()), (vec![0, 1, 3, 5, 6, 7], 1));
        until_records(&world, 4).await;

        let (log, _) = world.bare_log("second").await;
        let ledgers: Vec<_> = log.lock().rewritable().collect();
        assert_eq!(Vec::from_iter(ledgers.iter().map(|it| it.rewritten)), [None, Some(REWRITTEN), None]);
        keep_odd(&log, &ledgers[..2]).await.swap(REWRITTEN).await.unwrap();
        write(&log, 1, 1).await;

        let (log, _) = world.bare_log("third").await;
        assert_eq!(entries(&log).await, [1, 3, 5, 6, 7, 8]);
        assert_eq!(notes(&log, 0).await, [0, 2, 4, 6, 8, 8]);
        assert_eq!(log.lock().segments().next().unwrap().epoch, ledgers[0].epoch);
    });
}

#[test]
fn the_latest_note_and_ledgers_that_are_not_adjacent_are_never_rewritten() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (log, _) = world.bare_log("broker").await;
        let ledgers = write_ledgers(&log, 3).await;
        let latest = log.lock().segments().next_back().unwrap();
        for inputs in [vec![latest], vec![ledgers[2], latest], vec![ledgers[0], ledgers[2]]] {
            assert_eq!(log.rewrite(&inputs).await.err(), Some(RewriteError::Overtaken));
        }
    });
}

#[test]
fn a_swap_whose_outcome_is_unknown_is_settled_and_readers_outlast_it() {
    for mishap in [Mishap::RequestLost, Mishap::AnswerLost, Mishap::LandsLate(50), Mishap::LandsLate(2000)] {
        simulate(async {
            let mut world = World::new(1, 3).await;
            let (log, broker) = world.bare_log("broker").await;
            let rewrite = keep_odd(&log, &write_ledgers(&log, 3).await).await;
            broker.store.plan([mishap]);
            let read = async {
                while log.lock().rewrites() == 0 {
                    let read = log.read(Position(1), 0, Position(0)).await;
                    assert!(matches!(read, Ok(_) | Err(ReadError::Unavailable(_))), "{read:?}");
                    pass(1).await;
                }
            };
            assert_eq!(tokio::join!(biased; rewrite.swap(REWRITTEN), read).0, Ok(()));
            pass(3000).await;
            assert_eq!((entries(&log).await, world.records().await.len()), (vec![1, 3, 5], 2), "{mishap:?}");
        });
    }
}

#[test]
fn a_deposed_owner_swaps_nothing_and_its_successor_sweeps_the_output() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (deposed, _) = world.bare_log("first").await;
        let rewrite = keep_odd(&deposed, &write_ledgers(&deposed, 3).await).await;
        world.assign().await;
        assert_eq!(rewrite.swap(REWRITTEN).await, Err(RewriteError::Ended));
        assert_eq!(world.records().await.len(), 5);

        let (log, _) = world.bare_log("second").await;
        until_records(&world, 4).await;
        assert_eq!(entries(&log).await, WHOLE);
    });
}

#[test]
fn an_output_is_swept_when_it_is_dropped_or_its_inputs_are_trimmed() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (log, _) = world.bare_log("broker").await;
        let ledgers = write_ledgers(&log, 3).await;
        // While its record is being created, and after.
        assert!(within(0, &mut Box::pin(log.rewrite(&ledgers))).await.is_none());
        drop(keep_odd(&log, &ledgers).await);
        until_records(&world, 4).await;

        let rewrite = keep_odd(&log, &ledgers).await;
        log.lock().trim(Position(2));
        assert_eq!(rewrite.swap(REWRITTEN).await, Err(RewriteError::Overtaken));
        until_records(&world, 3).await;
        assert_eq!(entries(&log).await, WHOLE[2..]);
    });
}

#[test]
fn an_output_needs_its_quorum_and_repair_supplies_the_rest() {
    for (cut, outcome) in [(1, Ok(())), (2, Err(RewriteError::Stalled))] {
        simulate(async {
            let mut world = World::new(1, 3).await;
            let (log, _) = world.bare_log("broker").await;
            let rewrite = keep_odd(&log, &write_ledgers(&log, 3).await).await;
            (0..cut).for_each(|bookie| world.network.set("broker", &format!("bookie-{bookie}"), Path::Cut));
            assert_eq!(rewrite.swap(REWRITTEN).await, outcome);
            world.network.clear();
            let is_healed = async || {
                let outputs = world.records().await.into_iter().filter(|it| it.record.output.is_some());
                let copies = outputs.flat_map(|it| it.record.holders.into_values());
                copies.eq(outcome.map_or(vec![], |()| vec![Copy::Complete; 3]))
            };
            until("the output is whole or gone", is_healed).await;
        });
    }
}

#[test]
fn a_minimum_of_one_copy_does_not_put_the_whole_history_on_one_bookie() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (log, _) = world.bare_log("broker").await;
        log.lock().set_policy(config(3, 1).policy);
        let ledgers = write_ledgers(&log, 3).await;
        for (bookie, refusal) in [(0, None), (1, Some(RewriteError::TooFewBookies))] {
            world.kill(bookie);
            write(&log, 1, 1).await;
            assert_eq!(log.rewrite(&ledgers).await.err(), refusal);
        }
    });
}

#[test]
fn an_owner_that_slept_while_its_output_lost_a_holder_cannot_swap_it_in() {
    simulate(async {
        let mut world = World::new(1, 4).await;
        let (log, broker) = world.bare_log("broker").await;
        let mut swap = Box::pin(keep_odd(&log, &write_ledgers(&log, 3).await).await.swap(REWRITTEN));
        broker.store.set_paused(true);
        assert_eq!(within(1000, &mut swap).await, None);

        let output = world.records().await.into_iter().find(|it| it.record.is_unlinked()).unwrap();
        let lost = output.record.ensemble[0];
        world.kill(world.index_of(lost));
        registry::set_service(&*world.store, lost, Service::Retired).await.unwrap();
        until("the auditor gives it up", async || world.ledgers().await.iter().all(|it| it.id != output.id)).await;

        broker.store.set_paused(false);
        assert_eq!(swap.await, Err(RewriteError::Overtaken));
        assert_eq!(entries(&log).await, WHOLE);
    });
}

#[test]
fn notes_are_read_without_the_entries_between_them() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (log, _) = world.bare_log("broker").await;
        for _ in 0..3 {
            write(&log, 10, 20_000).await;
            let noting = log.lock().write_note();
            noting.await.unwrap();
        }
        write_ledgers(&log, 1).await;
        let received = || (0..3).map(|it| world.network.bytes(&format!("bookie-{it}"), "broker")).sum::<usize>();
        let before = received();
        assert_eq!(notes(&log, 0).await, [0, 10, 20, 30, 32]);
        assert!(received() - before < 20_000);
        assert_eq!((notes(&log, 10).await, notes(&log, 11).await), (vec![10, 20, 30, 32], vec![20, 30, 32]));
    });
}

#[test]
fn a_walk_through_the_notes_goes_on_in_an_output_and_fails_after_a_trim() {
    simulate(async {
        let mut world = World::new(1, 3).await;
        let (log, _) = world.bare_log("broker").await;
        let ledgers = write_ledgers(&log, 3).await;
        let mut cursor = log.notes(Position(1));
        let mut next = async || cursor.next().await.map(|note| note.unwrap().position.0);
        assert_eq!(next().await, Ok(2));

        keep_odd(&log, &ledgers).await.swap(REWRITTEN).await.unwrap();
        until_records(&world, 2).await;
        assert_eq!((next().await, next().await), (Ok(2), Ok(4)));

        log.lock().trim(Position(6));
        until_records(&world, 1).await;
        assert_eq!(next().await, Err(ReadError::Trimmed));
    });
}
