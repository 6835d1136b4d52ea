//! What every store promises. Each test runs in memory, on a file and on etcd.

use std::sync::Arc;
use std::time::Duration;

use daybook_etcd::Etcd;
use daybook_metadata::{
    Embedded, Error, Follower, Guard, KeyRange, MAX_REQUEST_BYTES, MAX_TXN_OPS, Outcome, Page, Revision, SharedStore,
    Txn, Update, list,
};
use daybook_test_etcd::EtcdCluster;
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{PREFIX, apply, delete, next, put, put_leased, unguarded, value};

enum Subject {
    Embedded(Arc<Embedded>),
    Etcd(Arc<Etcd>),
}

impl Subject {
    fn store(&self) -> SharedStore {
        match self {
            Self::Embedded(store) => store.clone(),
            Self::Etcd(store) => store.clone(),
        }
    }

    async fn compact(&self, keep: Revision) {
        match self {
            Self::Embedded(store) => store.compact(keep),
            Self::Etcd(store) => assert_eq!(store.compact(keep).await, Ok(true)),
        }
    }
}

macro_rules! on_every_store {
    ($($test:ident,)*) => {$(
        mod $test {
            use super::*;

            #[tokio::test(start_paused = true)]
            async fn in_memory() {
                $test(Subject::Embedded(Arc::new(Embedded::in_memory()))).await;
            }

            #[tokio::test]
            async fn on_a_file() {
                let directory = tempfile::tempdir().unwrap();
                $test(Subject::Embedded(Arc::new(Embedded::open(directory.path().join("metadata")).unwrap()))).await;
            }

            #[tokio::test]
            #[ignore = "needs etcd"]
            async fn on_etcd() {
                let etcd = EtcdCluster::start(1);
                $test(Subject::Etcd(Arc::new(Etcd::connect(&etcd.urls(), PREFIX).await.unwrap()))).await;
            }
        }
    )*};
}

on_every_store! {
    many_ranges_are_read_as_of_one_revision,
    a_change_takes_one_revision_and_no_change_takes_none,
    a_transaction_applies_only_if_every_guard_holds,
    of_racing_transactions_exactly_one_wins,
    a_request_past_a_limit_is_refused_whole,
    pages_come_in_key_order_and_say_when_there_is_more,
    the_past_can_be_read_until_it_is_compacted,
    a_watch_gives_whole_revisions_in_order_and_survives_cancellation,
    a_watch_behind_a_compaction_fails_and_a_follower_lists_again,
    a_lease_keeps_its_keys_until_it_goes_unrenewed,
    revoking_a_lease_deletes_the_keys_that_are_still_its_own,
}

fn keys(page: &Page) -> Vec<&str> {
    page.items.iter().map(|item| &*item.key).collect()
}

async fn a_change_takes_one_revision_and_no_change_takes_none(subject: Subject) {
    let store = &*subject.store();
    assert_eq!(list(store, "", None).await.unwrap().revision, Revision(1));
    assert_eq!(apply(store, [put("a", "1"), put("b", "1")]).await, Revision(2));
    assert_eq!(apply(store, [put("a", "2")]).await, Revision(3));
    assert_eq!(apply(store, [delete("missing")]).await, Revision(3));
    assert_eq!(apply(store, []).await, Revision(3));
    let item = store.get("a").await.unwrap().unwrap();
    assert_eq!((&item.value[..], item.created, item.modified), (&b"2"[..], Revision(2), Revision(3)));

    apply(store, [delete("a")]).await;
    assert_eq!(store.get("a").await, Ok(None));
    let again = apply(store, [put("a", "")]).await;
    assert_eq!(store.get("a").await.unwrap().unwrap().created, again);
}

async fn a_transaction_applies_only_if_every_guard_holds(subject: Subject) {
    let store = &*subject.store();
    let created = apply(store, [put("a", "1")]).await;
    let modified = apply(store, [put("a", "2")]).await;
    let holding = [
        Guard::Modified("a".into(), modified),
        Guard::Created("a".into(), created),
        Guard::Modified("b".into(), Revision::ABSENT),
        Guard::Created("b".into(), Revision::ABSENT),
    ];
    let failing = [
        Guard::Modified("a".into(), created),
        Guard::Created("a".into(), modified),
        Guard::Modified("a".into(), Revision::ABSENT),
        Guard::Modified("b".into(), modified),
    ];
    let txn = Txn { guards: holding.into(), writes: vec![put("c", "1"), delete("a")] };
    for guard in failing {
        assert_eq!(store.transact(&txn.clone().guard(guard.clone())).await, Ok(Outcome::Refused), "{guard:?}");
    }
    assert_eq!(store.transact(&txn).await, Ok(Outcome::Applied(Revision(modified.0 + 1))));
    assert_eq!((value(store, "a").await, value(store, "c").await), (None, Some("1".into())));
}

async fn of_racing_transactions_exactly_one_wins(subject: Subject) {
    let store = &*subject.store();
    let racers = (0..32).map(|racer| async move {
        let outcome = store.transact(&unguarded([put("prize", &racer.to_string())]).if_absent("prize")).await.unwrap();
        // A loser must be able to see what it lost to.
        (racer, outcome, value(store, "prize").await.unwrap())
    });
    let results = join_all(racers).await;
    let winners: Vec<_> = results.iter().filter(|(_, outcome, _)| *outcome != Outcome::Refused).collect();
    assert_eq!(winners.len(), 1);
    assert!(results.iter().all(|(_, _, seen)| *seen == winners[0].0.to_string()));
}

async fn a_request_past_a_limit_is_refused_whole(subject: Subject) {
    let store = &*subject.store();
    let puts = |count: usize, bytes: usize| unguarded((0..count).map(|n| put(&n.to_string(), &"x".repeat(bytes))));
    let guards = |count: usize| (0..count).fold(Txn::new(), |txn, n| txn.if_absent(n.to_string()));
    for txn in [
        puts(MAX_TXN_OPS + 1, 1),
        guards(MAX_TXN_OPS + 1),
        puts(1, MAX_REQUEST_BYTES),
        unguarded([put("a", "1"), put("a", "2")]),
        unguarded([put("a", "1"), delete("a")]),
    ] {
        assert!(matches!(store.transact(&txn).await, Err(Error::Invalid(_))));
    }
    let largest = Txn { guards: guards(MAX_TXN_OPS).guards, ..puts(MAX_TXN_OPS, 11_000) };
    assert_eq!(store.transact(&largest).await, Ok(Outcome::Applied(Revision(2))));
    assert_eq!(store.transact(&puts(1, MAX_REQUEST_BYTES - 1024)).await, Ok(Outcome::Applied(Revision(3))));
}

async fn pages_come_in_key_order_and_say_when_there_is_more(subject: Subject) {
    let store = &*subject.store();
    apply(store, ["t/é", "t/b", "t0", "t/a", "t/a/x", "t", "s/z"].map(|key| put(key, ""))).await;
    let first = store.range(&KeyRange::prefix("t/"), 2, None).await.unwrap();
    assert_eq!((keys(&first), first.more), (vec!["t/a", "t/a/x"], true));
    let rest = store.range(&KeyRange::prefix("t/").after("t/a/x"), 2, None).await.unwrap();
    assert_eq!((keys(&rest), rest.more), (vec!["t/b", "t/é"], false));
    let none = store.range(&KeyRange::prefix("t/"), 0, None).await.unwrap();
    assert_eq!((keys(&none), none.more), (vec![], true));
    let past_the_end = store.range(&KeyRange::prefix("t/").after("u"), 2, None).await.unwrap();
    assert_eq!((keys(&past_the_end), past_the_end.more), (vec![], false));
    assert_eq!(store.range(&KeyRange::prefix(""), usize::MAX, None).await.unwrap().items.len(), 7);
}

async fn the_past_can_be_read_until_it_is_compacted(subject: Subject) {
    let store = &*subject.store();
    let then = apply(store, ["a", "b", "c", "d"].map(|key| put(key, "old"))).await;
    let before = list(store, "", None).await.unwrap().items;
    apply(store, [delete("a"), put("b", "new"), put("bb", "new")]).await;
    let now = apply(store, [put("a", "again"), delete("b"), put("d", "new")]).await;

    assert_eq!(list(store, "", Some(then)).await.unwrap().items, before);
    let page = store.range(&KeyRange::prefix(""), 3, Some(then)).await.unwrap();
    assert_eq!((&page.items[..], page.more, page.revision), (&before[..3], true, then));

    subject.compact(then).await;
    assert_eq!(list(store, "", Some(then)).await.unwrap().items, before);
    subject.compact(now).await;
    for gone in [Revision::ABSENT, then, Revision(now.0 + 1)] {
        assert_eq!(list(store, "", Some(gone)).await.unwrap_err(), Error::Compacted);
    }
}

async fn a_watch_gives_whole_revisions_in_order_and_survives_cancellation(subject: Subject) {
    let store = &*subject.store();
    let start = apply(store, [put("w/a", "0")]).await;
    let first = apply(store, [put("w/a", "1"), put("other", "1"), put("w/b", "1")]).await;
    apply(store, [put("other", "2")]).await;
    let second = apply(store, [delete("w/a"), delete("w/missing")]).await;

    let mut watch = store.watch("w/", start);
    assert_eq!(next(&mut watch).await, Ok((first, vec!["w/a=1".into(), "w/b=1".into()])));
    assert_eq!(next(&mut watch).await, Ok((second, vec!["-w/a".into()])));
    for round in 0..20 {
        assert!(watch.next().now_or_never().is_none());
        let revision = apply(store, [put("w/c", &round.to_string())]).await;
        assert_eq!(next(&mut watch).await, Ok((revision, vec![format!("w/c={round}")])));
    }
}

async fn a_watch_behind_a_compaction_fails_and_a_follower_lists_again(subject: Subject) {
    let store = subject.store();
    let start = apply(&*store, [put("w/a", "1"), put("w/b", "1")]).await;
    let mut follower = Follower::new(store.clone(), "w/");
    assert!(matches!(follower.next().await, Update::Listed { items, .. } if items.len() == 2));

    // Compacting to a deletion is the case in which etcd can leave an event out without saying so.
    let deletion = apply(&*store, [delete("w/a")]).await;
    subject.compact(deletion).await;
    for after in [Revision::ABSENT, start, Revision(deletion.0 + 1)] {
        assert_eq!(next(&mut store.watch("w/", after)).await, Err(Error::Compacted));
    }
    assert!(matches!(follower.next().await, Update::Listed { items, first: true, .. } if items.len() == 1));
    let later = apply(&*store, [put("w/c", "1")]).await;
    assert!(matches!(follower.next().await, Update::Changed(changes) if changes.revision == later));
}

async fn a_lease_keeps_its_keys_until_it_goes_unrenewed(subject: Subject) {
    const TTL: Duration = Duration::from_secs(3);
    let store = &*subject.store();
    let granted = Instant::now();
    let (renewed, neglected) = (store.grant(TTL).await.unwrap(), store.grant(TTL).await.unwrap());
    let start = apply(store, [put_leased("a", renewed), put_leased("b", neglected), put_leased("c", neglected)]).await;

    let mut watch = store.watch("", start);
    let renewing = async {
        loop {
            sleep(TTL / 10).await;
            store.renew(renewed).await.unwrap();
        }
    };
    let (_, mut gone) =
        tokio::select! { change = next(&mut watch) => change.unwrap(), () = renewing => unreachable!() };
    gone.sort();
    assert_eq!(gone, ["-b", "-c"]);
    assert!(granted.elapsed() >= TTL);
    assert_eq!(store.renew(neglected).await, Err(Error::LeaseExpired));
    assert_eq!(store.transact(&unguarded([put("d", ""), put_leased("b", neglected)])).await, Err(Error::LeaseExpired));
    assert_eq!(value(store, "d").await, None);

    // Nothing but the watch is waiting now.
    assert_eq!(next(&mut watch).await.unwrap().1, ["-a"]);
}

async fn revoking_a_lease_deletes_the_keys_that_are_still_its_own(subject: Subject) {
    let store = &*subject.store();
    let ttl = Duration::from_secs(600);
    let (lease, other) = (store.grant(ttl).await.unwrap(), store.grant(ttl).await.unwrap());
    apply(store, ["freed", "kept", "moved"].map(|key| put_leased(key, lease))).await;
    apply(store, [put("freed", ""), put_leased("moved", other)]).await;

    assert_eq!((store.revoke(lease).await, store.revoke(lease).await), (Ok(()), Ok(())));
    assert_eq!(keys(&store.range(&KeyRange::prefix(""), 10, None).await.unwrap()), ["freed", "moved"]);
    assert_eq!(store.renew(lease).await, Err(Error::LeaseExpired));
}

async fn many_ranges_are_read_as_of_one_revision(subject: Subject) {
    let store = subject.store();
    let revision = apply(&*store, [put("a/1", "x"), put("a/2", "x"), put("a/3", "x"), put("b", "x")]).await;
    let mut ranges = vec![KeyRange::key("absent"); MAX_TXN_OPS];
    (ranges[0], ranges[2]) = (KeyRange::prefix("a/"), KeyRange::key("b"));
    let pages = store.ranges(&ranges, 2).await.unwrap();
    let shapes: Vec<_> = pages.iter().map(|page| (page.items.len(), page.more)).collect();
    assert_eq!((&shapes[..3], shapes.len()), (&[(2, true), (0, false), (1, false)][..], MAX_TXN_OPS));
    assert!(pages.iter().all(|page| page.revision == revision) && pages[2].items[0].key == "b");
}
