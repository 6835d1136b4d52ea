//! Keeps the tables in `docs/settings.md` equal to those in the code.

use std::fmt::Write;
use std::path::Path;

use daybook_server::settings::is_live;
use daybook_settings::Table;
use daybook_settings::bookie::BOOKIE_TABLE;
use daybook_settings::broker::BROKER_TABLE;
use daybook_settings::topic::TOPIC_TABLE;

const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p daybook settings_page -->\n";

fn section(page: &mut String, title: &str, table: &Table, origin: &str) -> std::fmt::Result {
    let has_defaults = table.keys.iter().any(|key| key.default.is_some());
    let (heading, rule) = if has_defaults { (" default |", " --- |") } else { ("", "") };
    writeln!(page, "\n## {title} keys\n\n| key |{heading} meaning |\n| --- |{rule} --- |")?;
    for key in table.keys {
        let default =
            key.default.filter(|default| !default.is_empty()).map_or(" |".into(), |default| format!(" `{default}` |"));
        let choices = match key.kind {
            daybook_settings::Kind::Choice([_, _, ..]) | daybook_settings::Kind::Choices(_) => {
                format!(" It is {}.", key.kind)
            }
            _ => String::new(),
        };
        let (default, doc) = (if has_defaults { &*default } else { "" }, key.doc.replace("__", "\\_\\_"));
        let live = if title == "Broker" && is_live(key.name) { " (live)" } else { "" };
        writeln!(page, "| `{}`{live} |{default} {doc}{choices} |", key.name)?;
    }
    writeln!(page, "\n| {origin}'s keys that Daybook lacks | outcome | why |\n| --- | --- | --- |")?;
    for foreign in table.foreign {
        let outcome = if foreign.harmless { "warning" } else { "error" };
        writeln!(page, "| `{}` | {outcome} | {} |", foreign.names.join("`, `"), foreign.reason)?;
    }
    Ok(())
}

#[test]
fn the_page_lists_every_key() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/settings.md");
    let found = std::fs::read_to_string(&path).unwrap();
    let mut expected = found.split_once(MARK).expect("the page has its mark").0.to_owned() + MARK;
    section(&mut expected, "Broker", &BROKER_TABLE, "Kafka").unwrap();
    section(&mut expected, "Topic", &TOPIC_TABLE, "Kafka").unwrap();
    section(&mut expected, "Bookie", &BOOKIE_TABLE, "BookKeeper").unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(found == expected, "docs/settings.md is out of date. {MARK}");
}
