//! A file of zeros that keeps the end of the reserve from whoever else writes to the filesystem.
//!
//! Freeing space takes space: a deletion is journaled, and collection writes before it unlinks. So when the filesystem
//! refuses, the ballast is given up, a piece at a time, and it is taken again as space returns. It holds nothing, so it
//! is never synced, and failing to change it is no failure of its directory.

use std::io;
use std::path::{Path, PathBuf};

use crate::disk::{BLOCK_BYTES, Caching, Disk, Mode};

pub(crate) const FILE: &str = "ballast";
/// A piece is at least this share of what is left, since a filesystem needs some room for itself too.
const MIN_PIECE_SHARE: u64 = 8;
const BLOCK: u64 = BLOCK_BYTES as u64;

pub(super) struct Ballast {
    path: PathBuf,
    bytes: u64,
}

impl Ballast {
    /// What an earlier process has left in `directory`, if anything.
    pub(super) fn find(disk: &dyn Disk, directory: &Path) -> Self {
        let path = directory.join(FILE);
        let bytes = disk.open(&path, Mode::Read, Caching::Cached).and_then(|file| file.length()).unwrap_or(0);
        Self { path, bytes }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Grows towards `wanted`, by no more than is free.
    pub(super) fn grow(&mut self, disk: &dyn Disk, wanted: u64, free_bytes: u64) {
        let length = wanted.min(self.bytes + free_bytes) / BLOCK * BLOCK;
        if length > self.bytes {
            self.resize(disk, length);
        }
    }

    /// Gives up at least `bytes`, or all that is left. Returns whether that was anything.
    pub(super) fn shed(&mut self, disk: &dyn Disk, bytes: u64) -> bool {
        let before = self.bytes;
        if before > 0 {
            let piece = bytes.max(before / MIN_PIECE_SHARE).max(BLOCK);
            self.resize(disk, before.saturating_sub(piece) / BLOCK * BLOCK);
        }
        self.bytes < before
    }

    fn resize(&mut self, disk: &dyn Disk, length: u64) {
        let mut resize = || {
            let file = match disk.open(&self.path, Mode::Write, Caching::Cached) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    self.bytes = 0;
                    disk.open(&self.path, Mode::Create, Caching::Cached)?
                }
                file => file?,
            };
            let outcome = if length > self.bytes { file.allocate(0, length) } else { file.truncate(length) };
            // An allocation may be done in part, or not at all on a filesystem that has no such thing.
            self.bytes = file.length()?;
            outcome
        };
        if let Err(error) = resize() {
            tracing::debug!(path = ?self.path, %error, "cannot resize the ballast");
        }
    }
}
