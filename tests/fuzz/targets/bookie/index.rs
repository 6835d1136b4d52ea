//! Index files, and a bookie's small files: its checkpoint, the identity of each directory, and the scrub's place.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use daybook_bookie::BLOCK_BYTES;
use daybook_ledger::checksum;

use super::machine::{self, DISK, START, without_padding};
use crate::targets::{input, pieces};

/// In the first byte: the file is just what the input says. Otherwise it is given its checksums.
const RAW: u8 = 0x40;
/// The cells of an index's page. After them come the file's salt, the page's number and a checksum.
const CELLS_BYTES: usize = BLOCK_BYTES - 32;

/// The rest of the first byte picks one.
static FILES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| machine::files(&[".index", "checkpoint", "identity", "scrub"]));

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let seeds_of = |(number, file): (u8, &PathBuf)| {
        let written = DISK.contents(file);
        let pieces = if is_index(file) {
            written.chunks(BLOCK_BYTES).map(|page| without_padding(&page[..CELLS_BYTES])).collect()
        } else {
            vec![&written[..written.len() - size_of::<u32>()]]
        };
        [number, number | START].map(|first| input(&[first], &pieces))
    };
    (0..).zip(&*FILES).flat_map(seeds_of).collect()
}

pub(crate) fn run(input: &[u8]) -> bool {
    let [first, ref rest @ ..] = *input else { return false };
    let Some(file) = FILES.get(usize::from(first & !(START | RAW))) else { return false };
    let contents = if first & RAW != 0 {
        rest.to_vec()
    } else if is_index(file) {
        let salt = &DISK.contents(file)[CELLS_BYTES..][..size_of::<u64>()];
        (0..).zip(pieces(rest)).map(|(number, cells)| page(cells, salt, number)).collect::<Vec<_>>().concat()
    } else {
        [rest, &checksum(rest).to_le_bytes()].concat()
    };
    // No log has changed, so none of these files may make the bookie serve what was not written.
    machine::try_file(file, contents, first & START != 0, |served| {
        assert_eq!(*served, machine::entry(served.header.ledger, served.header.id.0));
    })
}

fn is_index(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "index")
}

fn page(cells: &[u8], salt: &[u8], number: u64) -> Vec<u8> {
    let (mut page, length) = (vec![0; BLOCK_BYTES], cells.len().min(CELLS_BYTES));
    page[..length].copy_from_slice(&cells[..length]);
    let trailer = [salt, &number.to_le_bytes(), &checksum(&page[..CELLS_BYTES]).to_le_bytes()].concat();
    page[CELLS_BYTES..][..trailer.len()].copy_from_slice(&trailer);
    page
}
