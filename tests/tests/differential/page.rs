//! `docs/kafka.md` says what the code does.

use std::collections::BTreeSet;
use std::fs;

use daybook_tests::{Server, repository};
use daybook_wire::ApiKey;

use crate::brokers::{advertised, served};
use crate::intended::INTENDED;

/// The rows of the table with this heading row.
fn table(heading: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/kafka.md")).unwrap();
    let rows = page.lines().skip_while(|line| *line != heading).skip(2);
    rows.take_while(|line| line.starts_with('|')).map(str::to_owned).collect()
}

#[test]
fn the_page_lists_the_apis_and_versions_that_are_served() {
    let describe = |(&key, advertised)| {
        let (api, versions) = (ApiKey::try_from(key).unwrap(), served(key, advertised));
        match versions.into_inner() {
            (oldest, newest) if oldest == newest => format!("{api:?} {oldest}"),
            (oldest, newest) => format!("{api:?} {oldest}–{newest}"),
        }
    };
    let served: BTreeSet<_> = advertised(&Server::standalone(&[])).iter().map(describe).collect();
    let rows = table("| area | APIs and versions |");
    let cells = rows.iter().map(|row| row.split('|').nth(2).unwrap().trim());
    assert_eq!(cells.flat_map(|cell| cell.split(", ")).map(str::to_owned).collect::<BTreeSet<_>>(), served);
}

#[test]
fn the_page_lists_the_intended_differences() {
    let rows: Vec<_> = INTENDED.iter().map(|intended| format!("| {} | {} |", intended.what, intended.why)).collect();
    assert!(table("| difference | why |") == rows, "its table should have these rows:\n{}", rows.join("\n"));
}
