//! What `/metrics` says, and that the manual and Prometheus agree with it.

mod bookies;
mod catalog;
mod cluster;
mod lag;

use std::collections::BTreeMap;

use daybook_tests::{Server, eventually, now_ms};
use daybook_wire::{Batch, BatchBuilder};

use crate::groups::requests::{Group, outcome};

const HOUR: f64 = 3600.0;
const FLAGS: &[&str] = &["--set=offsets.topic.num.partitions=4", "--set=group.initial.rebalance.delay.ms=0"];

/// The samples of some servers, by name and labels as they are written.
#[derive(Debug)]
struct Scrape(BTreeMap<String, Vec<f64>>);

impl Scrape {
    fn of<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Self {
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for server in servers {
            for line in server.http_get("/metrics").1.lines().filter(|line| !line.starts_with('#')) {
                let (series, value) = line.rsplit_once(' ').unwrap();
                samples.entry(series.to_owned()).or_default().push(value.parse().unwrap());
            }
        }
        Self(samples)
    }

    /// `None` unless exactly one of the servers has it.
    fn one(&self, series: &str) -> Option<f64> {
        self.0.get(series).filter(|values| values.len() == 1).map(|values| values[0])
    }

    fn sum(&self, series: &str) -> Option<f64> {
        self.0.get(series).map(|values| values.iter().sum())
    }

    fn mentions(&self, text: &str) -> bool {
        self.0.keys().any(|series| series.contains(text))
    }
}

/// Waits for one scrape in which each series has this sum, or for `None` is absent.
#[track_caller]
fn await_sums(servers: &[Server], wanted: &[(&str, Option<f64>)]) -> Scrape {
    eventually("the metrics", || {
        let scrape = Scrape::of(servers);
        let found = wanted.iter().map(|&(series, value)| (series, value, scrape.sum(series)));
        let wrong: Vec<_> = found.filter(|(_, wanted, found)| wanted != found).collect();
        if wrong.is_empty() { Ok(scrape) } else { Err(wrong) }
    })
}

#[track_caller]
fn commit(server: &Server, group: &str, topic: &str, offsets: &[(i32, i64)]) {
    let group = Group::new(server.address(), group);
    eventually("a commit", || {
        let response = group.connect().call(&group.commit(topic, offsets), 8);
        response.topics[0].partitions.iter().try_for_each(|partition| outcome(partition.error_code))
    });
}

/// One record for each of these ages.
fn hours_old(hours: &[i64]) -> Batch {
    let stamp = |hours| now_ms() - hours * 3_600_000;
    hours.iter().fold(BatchBuilder::new(), |batch, hours| batch.record(stamp(hours), None, Some(b"v"))).build()
}

/// In whole hours, so that the time that a test takes does not show.
fn lag_hours(scrape: &Scrape, group: &str, topic: &str) -> Option<f64> {
    Some((scrape.one(&format!(r#"daybook_group_lag_seconds{{group="{group}",topic="{topic}"}}"#))? / HOUR).floor())
}
