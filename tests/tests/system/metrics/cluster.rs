//! Series on a cluster: each from one broker, through moves, outages and deletions.

use daybook_tests::{Cluster, Server, eventually, topic_name};
use daybook_wire::messages::{DeleteGroupsRequest, DeleteTopicsRequest};

use super::{FLAGS, Scrape, await_sums, commit, hours_old, lag_hours};
use crate::groups::requests::{Group, outcome};

/// One for each partition of `__consumer_offsets`, so that every broker is a coordinator.
const GROUPS: [&str; 4] = ["a", "b", "c", "d"];
const PARTITIONS: i32 = 4;

/// Partition N has N + 2 records, and every group has committed the first.
#[track_caller]
fn await_every_series_once(brokers: &[Server]) {
    eventually("every series, once", || {
        let scrape = Scrape::of(brokers);
        let mut wanted = vec![("kafka_brokers".to_owned(), brokers.len() as i32)];
        wanted.push((r#"kafka_topic_partitions{topic="t"}"#.into(), PARTITIONS));
        for index in 0..PARTITIONS {
            let labels = format!(r#"topic="t",partition="{index}""#);
            wanted.push((format!("kafka_topic_partition_current_offset{{{labels}}}"), index + 2));
            let lag = |group| (format!(r#"kafka_consumergroup_lag{{consumergroup="{group}",{labels}}}"#), index + 1);
            wanted.extend(GROUPS.map(lag));
        }
        wanted.retain(|(series, value)| scrape.one(series) != Some((*value).into()));
        let repeated = scrape.0.iter().filter(|(series, values)| series.starts_with("kafka_") && values.len() > 1);
        let repeated: Vec<_> = repeated.map(|(series, _)| series.clone()).collect();
        let hours = GROUPS.map(|group| lag_hours(&scrape, group, "t"));
        let is_right = wanted.is_empty() && repeated.is_empty() && hours == [Some(4.0); 4];
        if is_right { Ok(()) } else { Err((wanted, repeated, hours)) }
    });
    await_sums(brokers, &[("daybook_controller", Some(1.0)), ("daybook_partitions_offline", Some(0.0))]);
}

fn start(flags: &[&str]) -> Cluster {
    let cluster = Cluster::start(3, 2, &[FLAGS, flags].concat());
    cluster.client().create_topic("t", PARTITIONS, 3, &[("min.insync.replicas", "2")]);
    for index in 0..PARTITIONS {
        let batch = hours_old(&vec![i64::from(index) + 1; index as usize + 2]);
        cluster.client().produce_batch("t", index, &batch).unwrap();
    }
    let first: Vec<_> = (0..PARTITIONS).map(|index| (index, 1)).collect();
    GROUPS.iter().for_each(|group| commit(&cluster.brokers[0], group, "t", &first));
    await_every_series_once(&cluster.brokers);
    cluster
}

#[test]
#[ignore = "needs etcd"]
fn each_series_comes_from_one_broker_follows_a_move_and_goes_with_its_topic_or_group() {
    let mut cluster = start(&[]);
    cluster.brokers.remove(0).terminate();
    await_every_series_once(&cluster.brokers);
    // The broker that stayed gives some back, and must drop their series.
    cluster.add_broker(&[]);
    eventually("a share for the newcomer", || {
        let scrape = Scrape::of(&cluster.brokers[1..]);
        (scrape.mentions(r#"offset{topic="t""#) && scrape.mentions("consumergroup=")).then_some(()).ok_or("none yet")
    });
    await_every_series_once(&cluster.brokers);

    let group = Group::new(cluster.brokers[0].address(), "a");
    let delete = DeleteGroupsRequest::default().with_groups_names(vec![group.id.clone()]);
    eventually("a deletion", || outcome(group.connect().call(&delete, 2).results[0].error_code));
    let scrape = Scrape::of(&cluster.brokers);
    assert!(!scrape.mentions(r#"group="a""#));

    let delete = DeleteTopicsRequest::default().with_topic_names(vec![topic_name("t")]).with_timeout_ms(60_000);
    assert_eq!(cluster.brokers[0].connect().call(&delete, 5).responses[0].error_code, 0);
    eventually("the topic's series to go", || {
        let scrape = Scrape::of(&cluster.brokers);
        (!scrape.mentions(r#"topic="t""#) && scrape.mentions(r#"group="b""#)).then_some(()).ok_or("some are left")
    });
}

#[test]
#[ignore = "needs etcd"]
fn a_scrape_says_what_is_away_and_does_not_wait_for_it() {
    let mut cluster = start(&["--set=broker.session.timeout.ms=600000"]);
    let (short, refusing) = ("daybook_partitions_under_replicated", "daybook_partitions_under_min_copies");
    await_sums(&cluster.brokers, &[(short, Some(0.0)), ("daybook_metadata_reachable", Some(2.0))]);

    // The lease is long, so the frozen broker stays the leader of half the partitions.
    cluster.brokers[1].pause();
    let scrape = await_sums(&cluster.brokers[..1], &[("daybook_group_lag_unknown_partitions", Some(4.0))]);
    assert_eq!(scrape.0.keys().filter(|series| series.starts_with("kafka_consumergroup_lag{")).count(), 4);
    cluster.brokers[1].resume();

    cluster.bookies.pop().unwrap().kill();
    let in_sync = r#"kafka_topic_partition_in_sync_replica{topic="t",partition="0"}"#;
    await_sums(&cluster.brokers, &[(short, Some(8.0)), (refusing, Some(0.0)), (in_sync, Some(2.0))]);
    let pool = |reach| format!(r#"daybook_bookie_pool_bookies{{reach="{reach}"}}"#);
    await_sums(&cluster.bookies, &[(&pool("connected"), Some(2.0)), (&pool("away"), Some(1.0))]);
    cluster.bookies.pop().unwrap().kill();
    await_sums(&cluster.brokers, &[(refusing, Some(8.0)), (in_sync, Some(1.0))]);

    cluster.etcd.pause(0);
    let lag = r#"kafka_consumergroup_lag_sum{consumergroup="a",topic="t"}"#;
    await_sums(&cluster.brokers, &[("daybook_metadata_reachable", Some(0.0)), (lag, Some(10.0))]);
    await_sums(&cluster.bookies, &[("daybook_metadata_reachable", Some(0.0))]);
    cluster.etcd.resume(0);
    await_sums(&cluster.brokers, &[("daybook_metadata_reachable", Some(2.0)), ("daybook_metadata_frozen", Some(0.0))]);
}
