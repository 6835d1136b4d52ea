//! The manual names nothing that does not exist: no page, heading, picture or source file.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use daybook_tests::repository;

/// Code that starts with one of these is a path from the top of the repository.
const FOLDERS: [&str; 11] =
    [".ci/", "bookie/", "broker/", "charts/", "cli/", "crds/", "docs/", "examples/", "libs/", "operator/", "tests/"];

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "tests/clients"].map(|folder| repository().join(folder).read_dir().unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn links(prose: &str) -> impl Iterator<Item = &str> {
    let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.filter(|target| !target.contains("://"))
}

/// As GitHub makes them from headings: one that is repeated gets a number.
fn anchors(prose: &str) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for heading in prose.lines().filter(|line| line.starts_with('#')) {
        let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let numbered = (1..).map(|number| format!("{anchor}-{number}"));
        let free = [anchor.clone()].into_iter().chain(numbered).find(|anchor| !anchors.contains(anchor));
        anchors.extend(free);
    }
    anchors
}

/// In code of either kind. Patterns and placeholders are left out.
fn source_paths(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split('`').skip(1).step_by(2).flat_map(str::split_whitespace);
    words.filter(|word| FOLDERS.iter().any(|folder| word.starts_with(folder)) && !word.contains(['*', '{', '$']))
}

#[test]
fn every_link_anchor_and_source_path_exists() {
    let mut missing = Vec::new();
    for page in pages() {
        for link in links(&prose(&page)) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            if !target.exists() || !(anchor.is_empty() || anchors(&prose(&target)).contains(anchor)) {
                missing.push(format!("{}: {link}", page.display()));
            }
        }
        let text = fs::read_to_string(&page).unwrap();
        let absent = source_paths(&text).filter(|path| !repository().join(path).exists());
        missing.extend(absent.map(|path| format!("{}: {path}", page.display())));
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = prose(&repository().join("README.md"));
    let listed: BTreeSet<_> = links(&readme).map(|link| repository().join(link)).collect();
    let mut unlisted = pages();
    unlisted.retain(|page| page.starts_with(repository().join("docs")) && !listed.contains(page));
    assert!(unlisted.is_empty(), "{unlisted:#?}");
}
