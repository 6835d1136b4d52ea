//! How large a simulated device is, and who has taken its space. A file takes whole blocks, and a name takes none.

use std::io;
use std::path::Path;

use super::{Machine, Node, SimulatedDisk};
use crate::disk::{BLOCK_BYTES, Volume};

const UNLIMITED_BYTES: u64 = 1 << 40;

#[derive(Clone, Copy)]
pub(super) struct Space {
    capacity: u64,
    /// Taken by files that the process cannot see.
    foreign: u64,
}

impl SimulatedDisk {
    /// Sets the size of the device under `path`. What would take a file past that fails, and changes nothing.
    pub fn set_capacity(&self, path: impl AsRef<Path>, bytes: u64) {
        self.machine().space(path.as_ref()).capacity = bytes;
    }

    /// Has someone else take all of that device that is free, but for `left` bytes.
    pub fn fill(&self, path: impl AsRef<Path>, left: u64) {
        let (mut machine, path) = (self.machine(), path.as_ref());
        machine.space(path);
        let taken = machine.volume(path).free_bytes.saturating_sub(left);
        machine.space(path).foreign += taken;
    }

    /// Gives back all that [`fill`](Self::fill) has taken of that device.
    pub fn vacate(&self, path: impl AsRef<Path>) {
        self.machine().space(path.as_ref()).foreign = 0;
    }

    pub fn free_bytes(&self, path: impl AsRef<Path>) -> u64 {
        self.machine().volume(path.as_ref()).free_bytes
    }
}

impl Machine {
    pub(super) fn volume(&self, path: &Path) -> Volume {
        let device = self.device(path);
        let Some(space) = self.spaces.get(&device) else {
            return Volume { device, total_bytes: UNLIMITED_BYTES, free_bytes: UNLIMITED_BYTES };
        };
        let sizes = self.names.under(Path::new("/")).map(|(path, node)| match node {
            Node::File { inode } if self.device(path) == device => self.size(*inode),
            _ => 0,
        });
        let free_bytes = space.capacity.saturating_sub(space.foreign + sizes.sum::<u64>());
        Volume { device, total_bytes: space.capacity, free_bytes }
    }

    /// Fails unless the file can grow to `length`.
    pub(super) fn check_room(&self, path: &Path, inode: u64, length: u64) -> io::Result<()> {
        let growth = length.next_multiple_of(BLOCK_BYTES as u64).saturating_sub(self.size(inode));
        let fits = growth == 0 || growth <= self.volume(path).free_bytes;
        if fits { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    }

    fn size(&self, inode: u64) -> u64 {
        self.inodes.get(&inode).map_or(0, |inode| inode.bytes.len().next_multiple_of(BLOCK_BYTES) as u64)
    }

    fn space(&mut self, path: &Path) -> &mut Space {
        let device = self.device(path);
        self.spaces.entry(device).or_insert(Space { capacity: UNLIMITED_BYTES, foreign: 0 })
    }
}
