//! Wherever an alert or the runbook points, there is something.

use std::fs;

use super::Monitoring;
use crate::charts::in_repository;
use crate::harness::command::text;

const BY_REASON: &str = "{{ $labels.reason | toLower }}";

fn page(name: &str) -> String {
    fs::read_to_string(in_repository("docs").join(name)).unwrap_or_else(|error| panic!("docs/{name}: {error}"))
}

/// The anchors of a page's headings, as GitHub and GitLab make them.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with("##")).map(|line| line.trim_start_matches(['#', ' ']));
    let is_kept = |c: &char| c.is_alphanumeric() || "-_".contains(*c);
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
}

fn reasons() -> Vec<String> {
    let source = fs::read_to_string(in_repository("operator/src/control/verdict.rs")).unwrap();
    let (variants, _) = source.split_once("enum Reason {").unwrap().1.split_once('}').unwrap();
    variants.lines().filter_map(|line| line.trim().strip_suffix(',')).map(str::to_owned).collect()
}

#[test]
#[ignore = "needs helm"]
fn every_alert_has_an_entry_and_a_row_and_every_entry_an_alert() {
    let (entries, table) = (anchors(&page("runbook.md")), page("monitoring.md"));
    let releases = [Monitoring::of_cluster("kafka", "main"), Monitoring::of_operator("system")];
    let mut names = Vec::new();
    for alert in releases.iter().flat_map(Monitoring::alerts) {
        let (name, severity) = (text(&alert["alert"]), text(&alert["labels"]["severity"]));
        let entry = text(&alert["annotations"]["runbook_url"]).strip_prefix("docs/runbook.md#").unwrap();
        assert!(entry == name.to_lowercase() || entry == BY_REASON, "{alert}");
        let row = format!("| [`{name}`](runbook.md#{}) | {severity} | {} |", name.to_lowercase(), text(&alert["for"]));
        assert!(table.contains(&row), "docs/monitoring.md lacks: {row}");
        names.push(name.to_lowercase());
    }
    let mut entries: Vec<_> = entries.into_iter().filter(|entry| entry.starts_with("daybook")).collect();
    entries.sort();
    names.sort();
    assert_eq!(entries, names);
}

#[test]
#[ignore = "needs helm"]
fn an_alert_names_only_reasons_that_the_operator_gives() {
    for query in Monitoring::of_operator("system").queries() {
        for matcher in query.selectors().iter().flat_map(|selector| &selector.matchers) {
            assert!(matcher.label != "reason" || reasons().iter().any(|reason| reason == matcher.value), "{matcher:?}");
        }
    }
}

/// The alert of a stalled resource links to its reason.
#[test]
fn every_reason_has_an_entry_or_is_said_never_to_stall() {
    let runbook = page("runbook.md");
    let (_, others) = runbook.split_once("## Reasons that never stall").unwrap();
    for reason in reasons() {
        let has_entry = anchors(&runbook).contains(&reason.to_lowercase());
        assert!(has_entry != others.contains(&format!("`{reason}`")), "{reason}");
    }
}

#[test]
fn every_link_of_the_runbook_leads_to_a_heading() {
    for name in ["runbook.md", "monitoring.md"] {
        for link in page(name).split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = page(if file.is_empty() { name } else { file });
            assert!(anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor), "{name}: {link}");
        }
    }
}
