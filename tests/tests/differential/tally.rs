//! What a run has seen. Differences of one kind are counted together, with one example.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use crate::brokers::Brokers;
use crate::intended::{Case, INTENDED};

/// The most characters that a report shows of one value.
const SHOWN: usize = 900;
/// These need no right, or leave out in silence what a user may not see.
const NEVER_DENIED: [&str; 6] =
    ["ApiVersions", "DescribeCluster", "ListGroups", "ListTransactions", "SaslAuthenticate", "SaslHandshake"];

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) requests: u64,
    successes: u64,
    /// By API and version: whether any request succeeded on both brokers.
    asked: BTreeMap<(String, i16), bool>,
    /// By API and whether it was denied: how often a restricted user asked.
    restricted: BTreeMap<(String, bool), u64>,
    /// By place in the list.
    intended: BTreeMap<usize, u64>,
    failures: BTreeMap<String, (u64, String)>,
}

impl Tally {
    pub(crate) fn count(&mut self, api: &str, version: i16, succeeded: bool) {
        self.requests += 1;
        self.successes += u64::from(succeeded);
        *self.asked.entry((api.to_owned(), version)).or_default() |= succeeded;
    }

    pub(crate) fn count_restricted(&mut self, api: &str, denied: bool) {
        *self.restricted.entry((api.to_owned(), denied)).or_default() += 1;
    }

    pub(crate) fn excuse(&mut self, entry: usize) {
        *self.intended.entry(entry).or_default() += 1;
    }

    pub(crate) fn blame(&mut self, episode: &str, Case { api, version, request, difference, .. }: &Case) {
        let [kafka, daybook] = [difference.kafka, difference.daybook].map(|value| value.map_or("nothing".into(), show));
        let [around_kafka, around_daybook] =
            difference.within.last().unwrap().map(|around| show(&without_lists(around)));
        let mut kind = format!("{api} {}", difference.path);
        if difference.path.ends_with("ErrorCode") {
            write!(kind, " {kafka}/{daybook}").unwrap();
        }
        let example = format!(
            "{episode}\n    version {version} {}\n    Kafka   {kafka} in {around_kafka}\n    \
             Daybook {daybook} in {around_daybook}",
            show(request),
        );
        self.fail(kind, example);
    }

    pub(crate) fn fail(&mut self, kind: String, example: String) {
        self.failures.entry(kind).or_insert((0, example)).0 += 1;
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.successes += other.successes;
        other.asked.into_iter().for_each(|(key, succeeded)| *self.asked.entry(key).or_default() |= succeeded);
        other.restricted.into_iter().for_each(|(key, count)| *self.restricted.entry(key).or_default() += count);
        other.intended.into_iter().for_each(|(entry, count)| *self.intended.entry(entry).or_default() += count);
        for (kind, (count, example)) in other.failures {
            self.failures.entry(kind).or_insert((0, example)).0 += count;
        }
    }

    /// Prints the figures and the failures, and says whether there were none.
    pub(crate) fn report(&self) -> bool {
        let versions = self.asked.values().filter(|&&succeeded| succeeded).count();
        println!("{} requests, of which {} succeeded, at {versions} versions of APIs", self.requests, self.successes);
        let denied: u64 = self.restricted.iter().filter(|((_, denied), _)| *denied).map(|(_, count)| count).sum();
        println!("{} came from restricted users, of which {denied} were denied", self.restricted.values().sum::<u64>());
        for (entry, intended) in INTENDED.iter().enumerate() {
            println!("{:>8} intended: {}", self.intended.get(&entry).unwrap_or(&0), intended.what);
        }
        for (kind, (count, example)) in &self.failures {
            println!("\n{count} times: {kind}\n    {example}");
        }
        self.failures.is_empty()
    }

    /// The versions that are served and never succeeded, or advertised and never asked for, and the APIs that a
    /// restricted user was never allowed or never denied.
    pub(crate) fn uncovered(&self, brokers: &Brokers) -> Vec<String> {
        let mut uncovered = Vec::new();
        for api in brokers.protocol.apis() {
            for version in brokers.advertised(api) {
                if self.asked.get(&(api.name.clone(), version)) != Some(&brokers.served(api).contains(&version)) {
                    uncovered.push(format!("{} {version}", api.name));
                }
            }
            for (denied, outcome) in [(false, "allowed"), (true, "denied")] {
                if !NEVER_DENIED.contains(&&*api.name) && !self.restricted.contains_key(&(api.name.clone(), denied)) {
                    uncovered.push(format!("{} {outcome}", api.name));
                }
            }
        }
        uncovered
    }
}

fn without_lists(object: &Value) -> Value {
    let fields = object.as_object().unwrap().iter().filter(|(_, value)| !value.is_array());
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn show(value: &Value) -> String {
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(SHOWN) {
        text.replace_range(end.., "…");
    }
    text
}
