//! Journal files and entry logs, which are both runs of groups: as replay, the scrub, reads and an inspection meet them.

use std::path::PathBuf;
use std::sync::LazyLock;

use daybook_bookie::BLOCK_BYTES;

use super::machine::{self, DISK, START, without_padding};
use super::sums;
use crate::targets::{input, pieces};

/// The first byte picks one. Each piece is a group, and the last one is not padded, so that a file may end anywhere.
static FILES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| machine::files(&[".journal", ".log"]));

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let seeds_of = |(number, file)| {
        let marked = sums::mark(&DISK.contents(file));
        let groups = || marked.chunks(BLOCK_BYTES).map(without_padding).filter(|group| !group.is_empty());
        [number, number | START].map(|first| input(&[first], groups().chain([&[][..]])))
    };
    (0..).zip(&*FILES).flat_map(seeds_of).collect()
}

pub(crate) fn run(input: &[u8]) -> bool {
    let [first, ref rest @ ..] = *input else { return false };
    let Some(file) = FILES.get(usize::from(first & !START)) else { return false };
    let mut contents = Vec::new();
    for group in pieces(rest) {
        contents.extend_from_slice(&[0; BLOCK_BYTES][..contents.len().wrapping_neg() % BLOCK_BYTES]);
        contents.append(&mut sums::fill(group));
    }
    machine::try_file(file, contents, first & START != 0, |_| {})
}
