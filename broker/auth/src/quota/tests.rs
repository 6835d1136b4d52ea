use std::time::{Duration, Instant};

use super::*;
use crate::Directory;

/// `-` is no party, and `*` the default.
fn entity(user: &str, client_id: &str) -> Entity {
    let party =
        |name: &str| (name != "-").then(|| if name == "*" { Party::Default } else { Party::Named(name.into()) });
    Entity { user: party(user), client_id: party(client_id) }
}

fn limited(user: &str, client_id: &str, limit: f64) -> Directory {
    let mut directory = Directory::default();
    directory.set_limits(entity(user, client_id), [(Quota::ProducerByteRate, limit)].into());
    directory
}

fn rate(directory: &Directory, user: &str, client_id: &str) -> Rate {
    let [produce, ..] = directory.rates(&user.into(), client_id);
    produce.unwrap()
}

#[test]
fn the_most_particular_limit_holds_for_each_quota_by_itself() {
    let order = [("-", "*"), ("-", "c"), ("*", "-"), ("*", "*"), ("*", "c"), ("u", "-"), ("u", "*"), ("u", "c")];
    let mut directory = Directory::default();
    for (limit, (user, client_id)) in (1..).map(f64::from).zip(order) {
        let mut limits = Limits::from([(Quota::ProducerByteRate, limit)]);
        limits.extend((limit == 1.0).then_some((Quota::RequestPercentage, 50.0)));
        directory.set_limits(entity(user, client_id), limits);
        let rates = directory.rates(&"u".into(), "c").map(|rate| rate.map(|rate| rate.per_second));
        assert_eq!(rates, [Some(limit), None, Some(0.5)]);
    }
}

#[test]
fn a_bucket_is_shared_by_those_that_its_entity_does_not_tell_apart() {
    for (user, client_id, shared) in [("*", "-", [true, false]), ("-", "*", [false, true]), ("*", "*", [false, false])]
    {
        let (directory, now, mut buckets) = (limited(user, client_id, 10.0), Instant::now(), Buckets::default());
        assert_eq!(buckets.take(&rate(&directory, "u", "c"), 30.0, now), Duration::from_secs(2));
        let others = [rate(&directory, "u", "other"), rate(&directory, "other", "c")];
        assert_eq!(others.map(|other| !buckets.take(&other, 0.0, now).is_zero()), shared);
    }
}

#[test]
fn a_client_that_waits_as_told_gets_its_rate_and_saves_up_one_second() {
    let (rate, mut buckets) = (rate(&limited("u", "-", 1000.0), "u", "c"), Buckets::default());
    let mut now = Instant::now();
    for _ in 0..2 {
        now += Duration::from_secs(3600);
        let began = now;
        for _ in 0..100 {
            now += buckets.take(&rate, 310.0, now);
        }
        assert_eq!((now - began).as_secs_f64().round(), 30.0);
    }
}

#[test]
fn a_raised_limit_shortens_a_debt_and_the_least_limit_overflows_nothing() {
    let (now, mut buckets) = (Instant::now(), Buckets::default());
    assert!(buckets.take(&rate(&limited("u", "-", 1e-300), "u", "c"), 1e6, now) > Duration::from_secs(86400));
    assert_eq!(buckets.take(&rate(&limited("u", "-", 1e6), "u", "c"), 0.0, now), Duration::from_secs(1));
}

#[test]
fn buckets_that_are_full_again_are_forgotten_and_debts_are_not() {
    let (directory, began, mut buckets) = (limited("-", "*", 10.0), Instant::now(), Buckets::default());
    buckets.take(&rate(&directory, "u", "debtor"), 1e9, began);
    for id in 0..10_000 {
        buckets.take(&rate(&directory, "u", &id.to_string()), 1.0, began + Duration::from_secs(id));
    }
    assert!(buckets.count() <= 1024);
    assert!(!buckets.take(&rate(&directory, "u", "debtor"), 0.0, began + Duration::from_secs(10_000)).is_zero());
}
