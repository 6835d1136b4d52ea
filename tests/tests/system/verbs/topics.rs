//! `daybook topic`, through one broker, on partitions that the others lead.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Run;
use super::secured::Site;

fn column(site: &Site, topic: &str, field: &str) -> Vec<Value> {
    let description = site.json(&format!("topic describe {topic}"));
    description["partitions"].as_array().unwrap().iter().map(|partition| partition[field].clone()).collect()
}

#[test]
#[ignore = "needs etcd"]
fn a_topic_is_made_and_changed_and_loses_records_only_with_consent() {
    let site = Site::shared();
    site.run("topic create invoices --partitions 3 --set retention.ms=30d").assert(0, &["retention.ms=30d"]);
    for partition in 0..3 {
        site.client().produce("invoices", partition, &["a", "b", "c"]);
    }
    let leaders: BTreeSet<_> = column(&site, "invoices", "leader").iter().map(Value::to_string).collect();
    assert!(leaders.len() > 1, "one broker leads them all");
    site.run("topic describe invoices").assert(0, &["3/3", site.cluster.bookies[2].announced("id")]);

    site.add_user("auditor", &["allow auditor Read Topic invoices"]);
    assert_eq!(site.run_as("auditor", "topic list -o json").json()["topics"].as_array().unwrap().len(), 1);
    site.run_as("auditor", "topic describe invoices").assert(0, &["LEADER"]);
    for line in ["topic trim invoices --before end --yes", "topic delete invoices --yes"] {
        site.run_as("auditor", line).assert(1, &["auditor"]);
    }
    for (line, effect) in [
        ("topic alter invoices --set retention.ms=1s", "retention.ms, from 30d to 1s"),
        ("topic trim invoices --before end", "Up to 9 records"),
        ("topic delete invoices", "up to 9 records"),
    ] {
        Run::of(site.command().env("DAYBOOK_YES", "true").args(line.split(' '))).assert(2, &[effect, "Add --yes"]);
    }
    for (line, code, words) in [
        ("topic list", 0, "retention.ms=30d"),
        ("topic describe invocies", 1, r#"Did you mean "invoices"?"#),
        ("cluster force-close invocies:0", 1, r#"Did you mean "invoices"?"#),
        ("topic create invoices", 1, "Change it with `daybook topic alter`"),
        ("topic alter invoices --partitions 2", 1, "can only be given more"),
        ("topic alter invoices", 2, "say what to change"),
        ("topic trim invoices --before 2 --yes", 1, "Give a partition"),
        ("topic trim invoices --before 1h", 0, "left as it is"),
    ] {
        site.run(line).assert(code, &[words]);
    }
    assert_eq!(column(&site, "invoices", "start"), [0, 0, 0]);

    site.run("topic trim invoices --before 1 --partition 2 --yes").assert(0, &["Deleted 1 offset of"]);
    assert_eq!(column(&site, "invoices", "start"), [0, 0, 1]);
    site.run("topic trim invoices --before end --yes").assert(0, &["1 to 2", "Deleted 8 offsets"]);
    assert_eq!(column(&site, "invoices", "start"), [3, 3, 3]);

    let altered = site.json("topic alter invoices --partitions 4 --set segment.bytes=64MiB --unset retention.ms --yes");
    assert_eq!((&altered["partitions"], &altered["config"]), (&json!(4), &json!({"segment.bytes": "67108864"})));
    site.run("topic delete invoices --yes").assert(0, &["is deleted"]);
    site.run("topic describe invoices").assert(1, &["does not exist"]);
}
