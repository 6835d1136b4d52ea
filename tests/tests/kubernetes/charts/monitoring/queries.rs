//! Finds the metrics and the labels that a query names. promtool checks the grammar, so this need not.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Monitoring;
use crate::harness::command::{items, text};

/// PromQL's words that are neither a metric nor followed by a bracket.
const KEYWORDS: &[&str] = &["and", "or", "unless", "bool"];

pub(crate) type Labels = BTreeMap<String, String>;
/// The labels of each series, by the name of its metric.
pub(crate) type Served = BTreeMap<String, Vec<Labels>>;

pub(crate) struct Query {
    pub(super) expression: String,
    /// The labels that its legend or its annotations show.
    shown: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Selector<'a> {
    pub(super) metric: &'a str,
    pub(super) matchers: Vec<Matcher<'a>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Matcher<'a> {
    pub(crate) label: &'a str,
    operator: &'a str,
    pub(crate) value: &'a str,
}

impl Monitoring {
    pub(crate) fn queries(&self) -> Vec<Query> {
        let query = |holder: &Value, shower: &str, mark: &str| Query {
            expression: text(&holder["expr"]).replace("$__rate_interval", "2m"),
            shown: holder[shower].to_string().split(mark).skip(1).map(|rest| word(rest).0.to_owned()).collect(),
        };
        let dashboard = self.dashboard();
        let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
        let of_alerts = self.alerts().iter().map(|alert| query(alert, "annotations", "$labels."));
        of_alerts.chain(targets.map(|target| query(target, "legendFormat", "{{"))).collect()
    }
}

impl Query {
    pub(super) fn selectors(&self) -> Vec<Selector<'_>> {
        let (mut selectors, mut rest) = (Vec::new(), self.expression.as_str());
        while let Some(start) = rest.find(|c: char| c.is_alphabetic() || "\"[".contains(c)) {
            let (name, after) = word(&rest[start..]);
            let (next, past) = (after.trim_start(), |end| after[1..].split_once(end).unwrap());
            rest = match (name, after.chars().next()) {
                ("", Some('"')) => past('"').1,
                ("", _) => past(']').1,
                ("by", _) => past(')').1,
                (_, Some('{')) => {
                    selectors.push(Selector { metric: name, matchers: matchers(past('}').0) });
                    past('}').1
                }
                _ if KEYWORDS.contains(&name) || next.starts_with('(') || next.starts_with("by ") => after,
                _ => {
                    selectors.push(Selector { metric: name, matchers: Vec::new() });
                    after
                }
            };
        }
        selectors
    }

    /// The labels of each `by`.
    fn groupings(&self) -> impl Iterator<Item = Vec<&str>> {
        self.expression.split(" by (").skip(1).map(|rest| rest.split_once(')').unwrap().0.split(", ").collect())
    }

    /// What it names that is not served: a metric, a label, or a value that a label must have.
    pub(crate) fn lacks(&self, served: &Served) -> Vec<String> {
        let mut lacking = Vec::new();
        // Prometheus makes that one itself.
        for selector in self.selectors().iter().filter(|selector| selector.metric != "ALERTS") {
            let (metric, series) = (selector.metric, served.get(selector.metric).map_or(&[][..], Vec::as_slice));
            let has = |label: &str, value: Option<&str>| {
                series
                    .iter()
                    .filter_map(|labels| labels.get(label))
                    .any(|found| value.is_none_or(|value| value == found))
            };
            let grouped = self.groupings().flatten().map(|label| (label, None));
            let matched = selector.matchers.iter().flat_map(|Matcher { label, operator, value }| {
                // A reason is served only while it holds. A test of the charts looks those up.
                let is_due = !operator.starts_with('!') && *label != "reason";
                value.split('|').map(move |value| (*label, is_due.then_some(value)))
            });
            let absent = grouped.chain(matched).filter(|(label, value)| !has(label, *value));
            lacking
                .extend(absent.map(|(label, value)| format!("{metric} with {label}={}", value.unwrap_or("anything"))));
        }
        lacking
    }

    /// A label that is shown but was summed away would leave a gap in the text.
    pub(super) fn keeps_what_it_shows(&self) -> bool {
        self.shown.iter().all(|label| self.groupings().next().is_some_and(|kept| kept.contains(&label.as_str())))
    }
}

impl Selector<'_> {
    pub(super) fn demands(&self, label: &str, value: &str) -> bool {
        self.matchers.contains(&Matcher { label, operator: "=", value })
    }
}

/// Reads what is between braces, in a query or in what a server serves. No value here has a quote in it.
pub(crate) fn matchers(list: &str) -> Vec<Matcher<'_>> {
    let parts: Vec<_> = list.split('"').collect();
    let pairs = parts.chunks_exact(2).map(|pair| {
        let (label, operator) = word(pair[0].trim_start_matches([',', ' ', '\n']));
        Matcher { label, operator, value: pair[1] }
    });
    pairs.collect()
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}

#[test]
fn every_metric_of_a_query_is_found_with_or_without_labels() {
    let expression = r#"sum by (a, le) (rate(one{b="x", c!~"y|z"}[2m])) > 0.5 or f(two, "three") - time()"#;
    let query = Query { expression: expression.into(), shown: vec!["a".into()] };
    let [one, two] = &query.selectors()[..] else { panic!("{:?}", query.selectors()) };
    assert_eq!((one.metric, two.metric), ("one", "two"));
    assert!(one.demands("b", "x") && two.matchers.is_empty());
    assert_eq!(one.matchers[1], Matcher { label: "c", operator: "!~", value: "y|z" });
    assert_eq!(Vec::from_iter(query.groupings()), [["a", "le"]]);
    assert!(query.keeps_what_it_shows() && !Query { shown: vec!["b".into()], ..query }.keeps_what_it_shows());
}

#[test]
fn a_misspelt_metric_label_or_value_is_missed() {
    let served = Served::from([("errors".into(), vec![Labels::from([("api".into(), "Produce".into())])])]);
    let lacks = |expression: &str| Query { expression: expression.into(), shown: Vec::new() }.lacks(&served);
    assert_eq!(lacks(r#"sum by (api) (errors{api="Produce", api!="Fetch"})"#), [""; 0]);
    assert_eq!(lacks(r#"erors{api="Produce"}"#), ["erors with api=Produce"]);
    assert_eq!(lacks(r#"errors{api=~"Produce|Fech"}"#), ["errors with api=Fech"]);
    assert_eq!(lacks(r#"sum by (apis) (errors{api="Produce"})"#), ["errors with apis=anything"]);
}
