//! A drain finishes, or names the logs that block it.

use daybook_ledger::audit::{Obstacle, Report};
use daybook_ledger::registry::{Service, set_service};
use daybook_ledger::{BookieId, LogId, chain};

use super::{all_holders, cluster, join, numbered, read, until_all_are, until_reported, write};
use crate::rig::{Path, append, config, pass, simulate, until, values};

fn obstacles(report: &Report, bookie: BookieId) -> Vec<(Obstacle, String)> {
    let obstacles = report.bookies.get(&bookie).into_iter().flat_map(|standing| &standing.obstacles);
    obstacles.map(|(&obstacle, tally)| (obstacle, tally.examples.join(" "))).collect()
}

#[test]
fn a_drain_moves_open_empty_and_deleted_ledgers_and_names_the_unreadable_and_the_ownerless() {
    simulate(async {
        let mut world = cluster("-").await;
        let drained = world.bookies[0].id;
        for log in ["rotten", "closed", "deleted"] {
            world.log = LogId::new(log);
            write(&mut world, 1, [&[format!("{log} value")][..]]).await;
        }
        world.rot(0, "rotten value");
        world.log = LogId::new("open");
        let open = world.successor("a", config(1, 1)).await;
        append(&open, "first").await.unwrap();
        // Its owner opens a ledger, and is gone before a single entry has arrived.
        world.log = LogId::new("empty");
        let owner = world.broker("b").await;
        let empty = world.give_to(&owner, config(1, 1)).await;
        world.network.set("b", "bookie-0", Path::Held);
        let _unanswered = append(&empty, "never");
        pass(100).await;
        owner.store.set_away(true);

        join(&mut world, "-").await;
        let _ = chain::destroy(&*world.store, &LogId::new("deleted"), &[]).await.unwrap();
        set_service(&*world.store, drained, Service::Draining).await.unwrap();
        append(&open, "second").await.unwrap();
        let blocked = [(Obstacle::Open, "empty".to_owned()), (Obstacle::Unreadable, "rotten".to_owned())];
        let is_blocked =
            |report: &Report| report.bookies[&drained].records == 2 && obstacles(report, drained) == blocked;
        until_reported(&world, "only those two are left", is_blocked).await;

        let _successor = world.successor("c", config(1, 1)).await;
        let _ = chain::destroy(&*world.store, &LogId::new("rotten"), &[]).await.unwrap();
        until_reported(&world, "it is drained", |report| report.bookies[&drained].is_drained()).await;
        world.wipe(0);
        world.log = LogId::new("open");
        assert_eq!(read(&mut world, 1).await, ["first", "second"]);
        world.log = LogId::new("closed");
        assert_eq!(read(&mut world, 1).await, ["closed value"]);
    });
}

#[test]
fn a_drain_with_nowhere_to_go_drops_nothing_and_goes_on_when_a_bookie_is_added() {
    simulate(async {
        let (mut world, written) = (cluster("- - -").await, numbered(2));
        write(&mut world, 3, written.chunks(1)).await;
        let (drained, reader) = (world.bookies[1].id, world.successor("a", config(3, 2)).await);
        set_service(&*world.store, drained, Service::Draining).await.unwrap();
        until_reported(&world, "it is blocked", |it| obstacles(it, drained) == [(Obstacle::NoTarget, "log".into())])
            .await;
        assert_eq!(all_holders(&world).await, ["CCC"; 2]);

        join(&mut world, "-").await;
        until_reported(&world, "it is drained", |report| report.bookies[&drained].is_drained()).await;
        assert_eq!(all_holders(&world).await, ["C.CC"; 2]);
        assert_eq!(values(&reader).await, written);
    });
}

#[test]
fn a_cancelled_drain_leaves_the_copies_where_they_were() {
    simulate(async {
        let mut world = cluster("- -").await;
        write(&mut world, 2, numbered(2).chunks(1)).await;
        join(&mut world, "-").await;
        // The auditor reaches the new bookie, whose journal takes nothing.
        world.bookies[2].disk.stall("/data/journal");
        set_service(&*world.store, world.bookies[1].id, Service::Draining).await.unwrap();
        until_all_are(&world, "CCI").await;
        set_service(&*world.store, world.bookies[1].id, Service::Active).await.unwrap();
        until("the new copies are called off", async || all_holders(&world).await == ["CCD"; 2]).await;
        world.bookies[2].disk.heal();
        until_all_are(&world, "CC.").await;
    });
}

#[test]
fn a_retired_bookie_is_replaced_at_once_and_no_record_waits_for_it() {
    simulate(async {
        let mut world = cluster("- - -").await;
        write(&mut world, 3, [&numbered(1)[..]]).await;
        world.log = LogId::new("other");
        write(&mut world, 3, [&numbered(1)[..]]).await;
        join(&mut world, "-").await;
        world.kill(2);
        let _ = chain::destroy(&*world.store, &world.log, &[]).await.unwrap();
        pass(2000).await;
        assert_eq!(all_holders(&world).await, ["CCC.", "..D."]);
        set_service(&*world.store, world.bookies[2].id, Service::Retired).await.unwrap();
        pass(2000).await;
        assert_eq!(all_holders(&world).await, ["CC.C"]);
    });
}
