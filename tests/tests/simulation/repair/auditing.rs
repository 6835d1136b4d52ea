//! The auditor decides where copies belong.

use daybook_ledger::audit::{Reach, Report};
use daybook_ledger::era::{self, Era, Witness};
use daybook_ledger::protocol::{Answer, Call, Room};
use daybook_ledger::record::Copy;
use daybook_ledger::registry::{self, Registration, Service, set_service};
use daybook_metadata::{Store, Txn, Value};

use super::{
    LOST_MILLISECONDS, all_holders, change, cluster, join, numbered, read, report, revision, until_all_are,
    until_reported, write,
};
use crate::rig::{Mishap, Path, World, config, pass, simulate, until, values};

async fn registration(world: &World, key: &str) -> Option<Registration> {
    world.store.get(key).await.unwrap().map(|item| Registration::decode(&item).unwrap().value)
}

#[test]
fn a_bookie_is_replaced_only_after_the_delay_even_the_auditor_and_the_surplus_goes_when_it_is_back() {
    simulate(async {
        let (mut world, written) = (cluster("- - -").await, numbered(3));
        let last = write(&mut world, 3, written.chunks(1)).await;
        join(&mut world, "-").await;
        world.kill(0);
        pass(LOST_MILLISECONDS - 1000).await;
        assert_eq!(all_holders(&world).await, ["CCC."; 3]);
        let found = report(&world).await.unwrap();
        assert_eq!((found.auditor, found.under_replicated.ledgers), (world.bookies[1].id, 3));

        until_all_are(&world, "CCCC").await;
        let found = until_reported(&world, "all is well", |report| report.under_replicated.ledgers == 0).await;
        assert_eq!(found.bookies[&world.bookies[0].id].reach, Reach::Lost);
        assert!(world.entry(3, last.id, 1).await.is_some());

        world.start(0).await;
        until_all_are(&world, "CCC.").await;
        assert_eq!(world.entry(3, last.id, 1).await, None);
        assert_eq!(read(&mut world, 3).await, written);
    });
}

#[test]
fn two_copies_in_one_zone_are_reported_and_put_right_when_the_lost_zone_is_back() {
    simulate(async {
        let (mut world, written) = (cluster("a b c").await, numbered(4));
        write(&mut world, 3, written[..2].chunks(1)).await;
        join(&mut world, "a").await;
        world.kill(2);
        write(&mut world, 3, written[2..].chunks(1)).await;
        let repaired = |it: &Report| it.under_replicated.ledgers == 0 && it.badly_zoned.ledgers == 4;
        until_reported(&world, "all are repaired into two zones", repaired).await;
        assert_eq!(all_holders(&world).await, ["CCCC", "CCCC", "CC.C", "CC.C"]);

        world.start(2).await;
        until("each zone has one copy", async || {
            let all = all_holders(&world).await;
            assert!(all.iter().all(|holders| holders.matches('C').count() >= 3), "{all:?}");
            all.iter().all(|holders| ["CCC.", ".CCC"].contains(&&**holders))
        })
        .await;
        until_reported(&world, "all is well", |report| report.badly_zoned.ledgers == 0).await;
        assert_eq!(read(&mut world, 3).await, written);
    });
}

#[test]
fn old_ledgers_follow_the_replication_factor_up_and_down() {
    simulate(async {
        let (mut world, written) = (cluster("- - -").await, numbered(6));
        write(&mut world, 1, written.chunks(1)).await;
        let partition = world.successor("a", config(3, 2)).await;
        until_all_are(&world, "CCC").await;

        partition.configure(config(1, 1));
        until("one is left", async || all_holders(&world).await.iter().all(|it| it.replace('.', "") == "C")).await;
        for ledger in world.ledgers().await {
            for bookie in 0..3 {
                let is_listed = ledger.record.holders.contains_key(&world.bookies[bookie].id);
                assert_eq!(world.entry(bookie, ledger.id, 1).await.is_some(), is_listed);
            }
        }
        assert_eq!(values(&partition).await, written);
    });
}

#[test]
fn a_wiped_bookie_is_filled_without_the_delay_and_its_old_id_is_retired_only_when_nothing_needs_it() {
    simulate(async {
        let (mut world, written) = (cluster("- - -").await, numbered(2));
        let last = write(&mut world, 3, written.chunks(1)).await;
        let old = world.bookies[2].id;
        change(&world, &last, |record| {
            record.copies = 1;
            record.holders.iter_mut().filter(|(id, _)| **id != old).for_each(|(_, copy)| *copy = Copy::Drop);
        })
        .await;
        world.wipe(2);
        world.start(2).await;
        pass(LOST_MILLISECONDS - 5000).await;
        assert_eq!(all_holders(&world).await, ["CCC?", "...?"]);
        let found = report(&world).await.unwrap();
        assert_eq!((found.bookies[&old].service, found.unreadable.ledgers), (Service::Active, 1));

        change(&world, &last, |record| record.delete()).await;
        until_all_are(&world, "CCC").await;
        assert_eq!(registration(&world, &registry::key(old)).await.unwrap().service, Service::Retired);
    });
}

#[test]
fn a_holder_that_is_full_before_it_has_its_copy_is_replaced() {
    simulate(async {
        let mut world = cluster("- -").await;
        let ledger = write(&mut world, 1, [&numbered(1)[..]]).await;
        let full = 1 - world.index_of(ledger.record.ensemble[0]);
        world.bookies[full].disk.set_capacity("/data", 64 << 20);
        world.bookies[full].disk.fill("/data", 400 << 10);
        until("it is read-only", async || {
            matches!(world.call(full, Call::Ping).await, Ok(Answer::Health(health)) if health.room != Room::Plenty)
        })
        .await;
        change(&world, &ledger, |record| {
            record.copies = 2;
            record.holders.insert(world.bookies[full].id, Copy::Incomplete);
        })
        .await;
        pass(5000).await;
        assert_eq!(world.entry(full, ledger.id, 1).await, None, "repair has used the reserve");

        join(&mut world, "-").await;
        until_all_are(&world, [".CC", "C.C"][full]).await;
    });
}

#[test]
fn an_auditor_that_is_cut_off_with_a_spare_bookie_copies_nothing_and_gives_way() {
    simulate(async {
        let mut world = cluster("- - - -").await;
        write(&mut world, 4, numbered(2).chunks(1)).await;
        join(&mut world, "-").await;
        for (near, far) in [0, 4].into_iter().flat_map(|near| (1..4).map(move |far| (near, far))) {
            world.network.set(&format!("bookie-{near}"), &format!("bookie-{far}"), Path::Cut);
        }
        // With no delay at all, only its sense of isolation holds it back.
        world.bookies[0].config.lost_delay = Default::default();
        for bookie in [0, 4, 1, 2, 3] {
            world.kill(bookie);
            world.start(bookie).await;
            pass(100).await;
        }
        let is_auditor =
            async |bookie: usize| report(&world).await.is_some_and(|it| it.auditor == world.bookies[bookie].id);
        until("it is the auditor", async || is_auditor(0).await).await;
        let before = world.records().await;
        until("one of the majority takes over", async || is_auditor(1).await).await;
        assert_eq!(world.records().await, before);
    });
}

#[test]
fn a_write_of_an_auditor_that_lands_after_its_term_changes_nothing() {
    simulate(async {
        let mut world = cluster("- - -").await;
        let ledger = write(&mut world, 3, [&numbered(1)[..]]).await;
        until_all_are(&world, "CCC").await;
        pass(2000).await;
        world.bookies[0].store.plan([Mishap::LandsLate(15_000)]);
        change(&world, &ledger, |record| record.copies = 2).await;
        pass(100).await;
        // The drop that is on its way counts on two bookies that are then lost.
        (0..2).for_each(|bookie| world.kill(bookie));
        pass(20_000).await;
        assert_eq!(all_holders(&world).await, ["CCC"]);
    });
}

#[test]
fn while_metadata_is_frozen_no_copy_is_deleted_and_no_record_is_written() {
    simulate(async {
        let mut world = cluster("- - -").await;
        let last = write(&mut world, 3, numbered(2).chunks(1)).await;
        until_all_are(&world, "CCC").await;
        let freeze = era::read(&*world.store).await.unwrap().freeze(Witness::Restore);
        let _ = world.store.transact(&freeze).await.unwrap();
        pass(100).await;
        change(&world, &world.ledgers().await[0], |record| record.copies = 2).await;
        change(&world, &last, |record| record.delete()).await;
        pass(10_000).await;
        assert_eq!(all_holders(&world).await, ["CCC", "DDD"]);
        assert!(world.entry(0, last.id, 1).await.is_some());

        let _ = world.store.transact(&Txn::new().put(era::KEY, &Era::default())).await.unwrap();
        until("they catch up", async || all_holders(&world).await.concat().replace('.', "") == "CC").await;
    });
}

#[test]
fn an_idle_cluster_writes_no_metadata_and_a_bookie_that_is_alone_connects_to_nobody() {
    simulate(async {
        let mut world = cluster("-").await;
        write(&mut world, 1, [&numbered(1)[..]]).await;
        until_reported(&world, "it audits itself", |report| report.bookies[&report.auditor].records == 1).await;
        pass(30_000).await;
        assert_eq!(world.network.bytes("bookie-0", "bookie-0"), 0);

        join(&mut world, "-").await;
        join(&mut world, "-").await;
        let _owner = world.successor("a", config(3, 2)).await;
        until_all_are(&world, "CCC").await;
        pass(15_000).await;
        let activity = async || (revision(&world).await, world.network.bytes("bookie-1", "bookie-2"));
        let before = activity().await;
        pass(60_000).await;
        assert_eq!(activity().await, before);
    });
}

#[test]
fn a_registration_keeps_its_service_comes_back_if_it_vanishes_and_ends_the_process_when_retired() {
    simulate(async {
        let mut world = cluster("a").await;
        let (id, key) = (world.bookies[0].id, registry::key(world.bookies[0].id));
        set_service(&*world.store, id, Service::Draining).await.unwrap();
        world.kill(0);
        world.bookies[0].config.zone = Some("b".into());
        world.start(0).await;
        let moved = registration(&world, &key).await.unwrap();
        assert_eq!((moved.zone.as_deref(), moved.service), (Some("b"), Service::Draining));

        pass(100).await;
        let _ = world.store.transact(&Txn::new().delete(&key)).await.unwrap();
        until("it is back", async || registration(&world, &key).await.as_ref() == Some(&moved)).await;
        assert_eq!(world.bookies[0].health.death(), None);

        set_service(&*world.store, id, Service::Retired).await.unwrap();
        assert!(world.bookies[0].health.died().await.reason.contains("retired"));
    });
}
