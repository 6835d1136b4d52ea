//! Commits frames in groups: one direct write and one sync for all that arrived during the last.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::{hint, io, iter, process, thread};

use bytes::Bytes;
use rustix::fs::{FallocateFlags, Mode, OFlags};

const FILE_BYTES: usize = 128 << 20;
/// A group takes no further frame once it is this large.
const GROUP_BYTES: usize = 4 << 20;
const BLOCK_BYTES: usize = 4096;

pub(crate) fn checksum(data: &[u8]) -> u32 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, data) as u32
}

/// After each sync, `synced` is told how many frames are on disk in all.
pub(crate) fn spawn(directory: PathBuf, frames: Receiver<Bytes>, synced: impl FnMut(u64) + Send + 'static) {
    thread::spawn(move || run(&directory, &frames, synced).expect("the journal failed"));
}

fn run(directory: &Path, frames: &Receiver<Bytes>, mut synced: impl FnMut(u64)) -> io::Result<()> {
    // Room for any frame. Only the pages that a group touches become resident.
    let mut space = vec![0u8; FILE_BYTES];
    let aligned = space.as_ptr().align_offset(BLOCK_BYTES);
    let buffer = &mut space[aligned..];
    let mut count = 0;
    for number in 0u64.. {
        let file = create(&directory.join(format!("{}-{number}", process::id())))?;
        let mut end = 0;
        while end < FILE_BYTES {
            let Ok(first) = frames.recv() else { return Ok(()) };
            let mut used = 0;
            for frame in iter::once(first).chain(frames.try_iter()) {
                buffer[used..used + frame.len()].copy_from_slice(&frame);
                hint::black_box(checksum(&frame));
                used += frame.len();
                count += 1;
                if used >= GROUP_BYTES {
                    break;
                }
            }
            let group = &buffer[..used.next_multiple_of(BLOCK_BYTES)];
            file.write_all_at(group, end as u64)?;
            file.sync_data()?;
            end += group.len();
            synced(count);
        }
    }
    Ok(())
}

fn create(path: &Path) -> io::Result<File> {
    let file = rustix::fs::open(path, OFlags::CREATE | OFlags::WRONLY | OFlags::DIRECT, Mode::RUSR | Mode::WUSR)?;
    rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, FILE_BYTES as u64)?;
    Ok(file.into())
}
