//! Kafka Streams under `exactly_once_v2`, with a windowed join of streams, a join with a table, and a windowed sum.

use std::collections::BTreeMap;
use std::ops::Range;

use daybook_tests::{Cluster, Process, java, now_ms};
use tempfile::TempDir;

use super::{at_length, await_exactly, cluster, read, write};

const PARTITIONS: i32 = 2;
const CUSTOMERS: i64 = 7;
const REGIONS: i64 = 3;
const MINUTE_MS: i64 = 60_000;
const TOTALS_CHANGELOG: &str = "shop-totals-changelog";

/// Order number n is placed n seconds after the opening, and is paid with n coins.
struct Shop {
    bootstrap: String,
    opening_ms: i64,
}

impl Shop {
    fn open(cluster: &Cluster) -> Self {
        for topic in ["customers", "orders", "payments", "paid", "totals"] {
            cluster.client().create_topic(topic, PARTITIONS, -1, &[]);
        }
        let shop = Self { bootstrap: cluster.bootstrap(), opening_ms: (now_ms() / MINUTE_MS - 10) * MINUTE_MS };
        let customer = |n| format!("customer-{n} {},region-{}", shop.opening_ms - 1, n % REGIONS);
        shop.write("customers", 0..CUSTOMERS, customer);
        shop
    }

    fn time(&self, order: i64) -> i64 {
        self.opening_ms + order * 1000
    }

    fn order(&self, orders: Range<i64>) {
        self.write("orders", orders, |n| format!("order-{n} {},customer-{}", self.time(n), n % CUSTOMERS));
    }

    fn pay(&self, orders: Range<i64>) {
        self.write("payments", orders, |n| format!("order-{n} {},{n}", self.time(n)));
    }

    fn write(&self, topic: &str, numbers: Range<i64>, record: impl Fn(i64) -> String) {
        write(&self.bootstrap, topic, &numbers.map(record).collect::<Vec<_>>());
    }

    /// Its state starts out empty, so all of it must come from the changelogs.
    fn application(&self) -> (Process, TempDir) {
        let state = tempfile::tempdir().unwrap();
        (Process::spawn(java("streams", "WithStreams").arg(&self.bootstrap).arg(state.path())), state)
    }

    /// Waits until each of these orders has been joined once, and counted once.
    #[track_caller]
    fn await_results(&self, orders: Range<i64>) {
        let paid: Vec<_> = orders.clone().map(|n| format!("order-{n} customer-{},{n}", n % CUSTOMERS)).collect();
        await_exactly(&self.bootstrap, "paid", &paid);

        let mut expected = BTreeMap::new();
        for n in orders {
            let window = self.time(n) / MINUTE_MS * MINUTE_MS;
            *expected.entry(format!("region-{}@{window}", n % CUSTOMERS % REGIONS)).or_insert(0) += n;
        }
        at_length(&format!("the totals {expected:?}"), || {
            let updates = read(&self.bootstrap, "totals");
            let updates = updates.iter().map(|update| update.split_once(' ').unwrap());
            let latest: BTreeMap<_, i64> = updates.map(|(key, total)| (key.into(), total.parse().unwrap())).collect();
            (latest == expected).then_some(()).ok_or(latest)
        });
    }
}

#[test]
#[ignore = "needs etcd, kcat and Kafka Streams"]
fn joins_and_windows_count_each_record_once_across_a_crash() {
    let mut cluster = cluster();
    let shop = Shop::open(&cluster);
    shop.order(0..300);
    let (mut first, _state) = shop.application();
    for paid in [40, 80] {
        shop.pay(paid - 40..paid);
        shop.await_results(0..paid);
    }
    // Some totals were written twice, and 80 seconds lie in two windows.
    at_length("the changelog to be compacted", || {
        let records = read(&shop.bootstrap, TOTALS_CHANGELOG).len();
        (records == 2 * REGIONS as usize).then_some(()).ok_or(records)
    });

    shop.pay(80..200);
    first.kill();
    cluster.brokers[0].restart();
    // These payments find their orders, and add to their totals, only in restored state.
    let (mut second, _state) = shop.application();
    shop.pay(200..300);
    shop.await_results(0..300);

    at_length("Streams to delete what it has read from a repartition topic", || {
        let left = read(&shop.bootstrap, "shop-by-region-repartition").len();
        (left < 300).then_some(()).ok_or(left)
    });
    second.terminate();
    assert!(second.stdout().ends_with("NOT_RUNNING\n"), "{}", second.stdout());
}
