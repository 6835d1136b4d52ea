//! The dashboard is one that Grafana can lay out and Prometheus can answer.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Monitoring, promtool};
use crate::harness::command::{items, text};

/// Each panel has an id and a place of its own, within Grafana's 24 columns, and no heading is left without a panel.
#[track_caller]
pub(super) fn assert_is_tiled(dashboard: &Value) {
    let panels = items(&dashboard["panels"]);
    let (mut ids, mut cells) = (BTreeSet::new(), BTreeSet::new());
    for (index, panel) in panels.iter().enumerate() {
        let [x, y, w, h] = ["x", "y", "w", "h"].map(|field| panel["gridPos"][field].as_u64().unwrap());
        let is_free = (x..x + w).all(|column| (y..y + h).all(|line| cells.insert((column, line))));
        assert!(ids.insert(panel["id"].as_u64().unwrap()) && is_free && x + w <= 24, "{panel}");
        let with_queries = if panel["type"] == "row" { &panels[index + 1] } else { panel };
        assert!(!items(&with_queries["targets"]).is_empty(), "{panel}");
    }
}

#[test]
#[ignore = "needs helm"]
fn each_panel_has_its_place_its_explanation_and_the_chosen_data_source() {
    let ours = Monitoring::of_cluster("kafka", "main");
    assert_eq!(ours.object("ConfigMap")["metadata"]["labels"], json!({"grafana_dashboard": "1"}));
    let dashboard = ours.dashboard();
    assert_is_tiled(&dashboard);
    let source = format!("${{{}}}", text(&dashboard["templating"]["list"][0]["name"]));
    for panel in items(&dashboard["panels"]).iter().filter(|panel| panel["type"] != "row") {
        assert!(panel["datasource"]["uid"] == source && text(&panel["description"]).ends_with('.'), "{panel}");
    }
}

#[test]
#[ignore = "needs helm and promtool"]
fn every_query_parses_and_keeps_the_labels_that_it_shows() {
    let releases = [Monitoring::of_cluster("kafka", "main"), Monitoring::of_operator("system")];
    let mut rules = Vec::new();
    for query in releases.iter().flat_map(Monitoring::queries) {
        assert!(query.keeps_what_it_shows(), "{}", query.expression);
        rules.push(json!({"record": format!("query_{}", rules.len()), "expr": query.expression}));
    }
    promtool("check rules queries", &[("queries", &json!({"groups": [{"name": "all", "rules": rules}]}))]);
}
