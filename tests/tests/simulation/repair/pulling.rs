//! A bookie that a record lists as incomplete fetches what it lacks.

use daybook_ledger::EntryId;
use daybook_ledger::protocol::{Answer, Call, Holding};
use daybook_ledger::record::{Copy, State};
use tokio::time::Instant;

use super::{all_holders, change, cluster, holders, join, numbered, read, until_all_are, until_reported, write};
use crate::rig::{Path, append, config, pass, simulate, until, values};

#[test]
fn with_one_of_three_bookies_stopped_a_partition_moves_and_the_third_copies_follow_on_its_return() {
    simulate(async {
        let mut world = cluster("- - -").await;
        let first = world.successor("a", config(3, 2)).await;
        append(&first, "before").await.unwrap();
        world.cut_power(2);
        append(&first, "meanwhile").await.unwrap();
        let second = world.successor("b", config(3, 2)).await;
        append(&second, "after").await.unwrap();
        second.close().await;
        assert_eq!(all_holders(&world).await, ["CCI", "CC."]);
        let report = until_reported(&world, "both are short", |report| report.under_replicated.ledgers == 2).await;
        assert_eq!(report.under_replicated.examples, ["log"]);

        world.start(2).await;
        until_all_are(&world, "CCC").await;
        until_reported(&world, "all is well", |it| it.under_replicated.ledgers == 0 && it.bytes_to_copy == 0).await;
        world.cut_power(2);
        world.start(2).await;
        (0..2).for_each(|bookie| world.kill(bookie));
        assert_eq!(values(&world.successor("c", config(3, 2)).await).await, ["before", "meanwhile", "after"]);
    });
}

#[test]
fn a_copy_is_fenced_and_stops_at_the_end_whatever_its_source_has_beyond() {
    simulate(async {
        let mut world = cluster("-").await;
        let ledger = write(&mut world, 1, [&numbered(5)[..]]).await;
        change(&world, &ledger, |record| {
            let State::Closed(extent) = &mut record.state else { panic!("it is {:?}", record.state) };
            (extent.entries, record.copies) = (EntryId(3), 2);
        })
        .await;
        join(&mut world, "-").await;
        until_all_are(&world, "CC").await;
        assert_eq!(world.holding(1, ledger.id).await, Holding { entries: EntryId(3), fenced: true });
    });
}

#[test]
fn a_ledger_is_pieced_together_from_holders_of_which_none_is_whole() {
    simulate(async {
        let (mut world, written) = (cluster("- -").await, numbered(9));
        let ledger = write(&mut world, 2, [&written[..]]).await;
        // The third has only the tail, as a spare does, and the first two cannot mend each other.
        join(&mut world, "-").await;
        let (tail, spare) = (world.entry(0, ledger.id, 9).await.unwrap(), world.bookies[2].id);
        for (from, to) in [(0, 1), (0, 2), (1, 2)] {
            world.network.set(&format!("bookie-{from}"), &format!("bookie-{to}"), Path::Cut);
        }
        change(&world, &ledger, |record| record.holders.extend([(spare, Copy::Incomplete)])).await;
        change(&world, &ledger, |record| record.copies = 4).await;
        assert!(matches!(world.call(2, Call::Fill(vec![tail])).await, Ok(Answer::Holding(_))));
        [1, 4, 8].into_iter().for_each(|value| world.rot(0, &written[value]));
        [2, 5, 8].into_iter().for_each(|value| world.rot(1, &written[value]));

        join(&mut world, "-").await;
        let target = world.bookies[3].id;
        change(&world, &ledger, |record| record.holders.extend([(target, Copy::Incomplete)])).await;
        until("it is whole", async || holders(&world, &world.last_ledger().await).ends_with('C')).await;
        (0..3).for_each(|bookie| world.kill(bookie));
        assert_eq!(read(&mut world, 4).await, written);
    });
}

#[test]
fn ledgers_that_nobody_can_read_are_reported_and_hold_up_no_other() {
    simulate(async {
        let (mut world, written) = (cluster("-").await, numbered(40));
        write(&mut world, 1, written.chunks(1)).await;
        // More than a bookie is handed at once, and all ahead of the good ones.
        written[..36].iter().for_each(|value| world.rot(0, value));
        join(&mut world, "-").await;
        let _owner = world.successor("a", config(2, 1)).await;
        until("the rest are copied", async || all_holders(&world).await[36..] == ["CC"; 4]).await;
        until_reported(&world, "they are reported", |report| report.unreadable.ledgers == 36).await;
        assert!(all_holders(&world).await[..36].iter().all(|holders| holders.ends_with('I')));
    });
}

#[test]
fn repair_keeps_to_its_rate_and_serves_the_ledger_with_the_fewest_copies_first() {
    const RATE: usize = 16 << 10;
    simulate(async {
        let mut world = cluster("- -").await;
        let written: Vec<_> = numbered(72).into_iter().map(|value| value + &" ".repeat(2000)).collect();
        let youngest = write(&mut world, 2, written.chunks(8)).await;
        join(&mut world, "-").await;
        world.kill(2);
        let (ledgers, target) = (world.ledgers().await, world.bookies[2].id);
        for ledger in &ledgers {
            change(&world, ledger, |record| {
                record.copies = if ledger.id == youngest.id { 2 } else { 3 };
                record.holders.insert(target, Copy::Incomplete);
                record.holders.extend((ledger.id == youngest.id).then_some((world.bookies[1].id, Copy::Drop)));
            })
            .await;
        }

        world.bookies[2].config.repair_bytes_per_second = RATE as u64;
        let started = Instant::now();
        world.start(2).await;
        let done = async || all_holders(&world).await.iter().filter(|holders| holders.ends_with('C')).count();
        until("the youngest is copied", async || all_holders(&world).await[8].ends_with('C')).await;
        assert!(done().await <= 4, "it waited for others");
        until("all are copied", async || done().await == 9).await;
        let fair = written.concat().len() as f64 / RATE as f64;
        assert!((fair..fair * 1.3).contains(&started.elapsed().as_secs_f64()), "{:?} for {fair}", started.elapsed());
    });
}

#[test]
fn a_copy_is_called_complete_only_once_it_is_synced() {
    simulate(async {
        let mut world = cluster("- -").await;
        world.kill(1);
        let ledger = write(&mut world, 1, [&numbered(5)[..]]).await;
        world.network.set("bookie-0", "bookie-1", Path::Held);
        world.start(1).await;
        let target = world.bookies[1].id;
        change(&world, &ledger, |record| (record.copies, _) = (2, record.holders.insert(target, Copy::Incomplete)))
            .await;
        pass(500).await;
        world.bookies[1].disk.stall("/data/journal");
        world.network.clear();
        pass(10_000).await;
        assert_eq!(all_holders(&world).await, ["CI"]);
        world.bookies[1].disk.heal();
        until_all_are(&world, "CC").await;
    });
}
