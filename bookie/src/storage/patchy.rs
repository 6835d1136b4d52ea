//! Reading around the blocks that a device will not give back.

use std::io;
use std::sync::{Arc, Mutex};

use crate::disk::{BLOCK_BYTES, File};

/// A refusal can take seconds, so a device that is past saving is not asked for every block.
const MAX_REFUSALS: usize = 64;

/// A file to be read, in which a refused block shows as zeros. Checksums then tell what it has spoilt.
pub(super) struct Patchy {
    pub(super) file: Box<dyn File>,
    pub(super) refusals: Arc<Mutex<Vec<io::Error>>>,
}

impl File for Patchy {
    fn length(&self) -> io::Result<u64> {
        self.file.length()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut refusals = self.refusals.lock().unwrap();
        let whole = self.file.read_at(buffer, offset);
        if whole.is_ok() || refusals.len() >= MAX_REFUSALS {
            return whole;
        }
        let length = self.length()?.saturating_sub(offset).min(buffer.len() as u64) as usize;
        for (at, block) in (0..length).step_by(BLOCK_BYTES).zip(buffer.chunks_mut(BLOCK_BYTES)) {
            match self.file.read_at(block, offset + at as u64) {
                Ok(_) => {}
                Err(error) if refusals.len() >= MAX_REFUSALS => return Err(error),
                Err(error) => {
                    block.fill(0);
                    refusals.push(error);
                }
            }
        }
        Ok(length)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_at(bytes, offset)
    }

    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        self.file.allocate(offset, length)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.file.truncate(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }
}
