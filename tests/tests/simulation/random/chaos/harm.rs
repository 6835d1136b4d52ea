//! Doing the harm that lasts, when the copies can bear it. Each gives `None`, and does nothing, when they cannot.

use std::path::PathBuf;

use daybook_ledger::{BookieId, LedgerId};

use super::Chaos;
use super::wounds::Rot;
use crate::random::actions::Node;

impl Chaos {
    pub(super) fn id(&self, bookie: usize) -> Option<BookieId> {
        let id = self.cluster.watch.lock().truth.ids.get(&Node::Bookie(bookie).name()).copied();
        id.filter(|_| !self.cluster.bookies[bookie].scrapped)
    }

    pub(super) fn wound(&mut self, bookie: usize, rot: Option<Rot>) -> Option<BookieId> {
        let (id, watched) = (self.id(bookie)?, &mut *self.cluster.watch.lock());
        (0..self.wounds.review(&watched.truth)).for_each(|_| watched.tally.count("wounds healed in time for another"));
        self.wounds.admit(&mut watched.truth, id, rot).then_some(id)
    }

    pub(super) fn wipe(&mut self, bookie: usize, path: PathBuf) -> Option<BookieId> {
        let only_indexes = self.cluster.world.bookies[bookie].config.index_directories.contains(&path);
        let id = if only_indexes { self.id(bookie) } else { self.wound(bookie, None) }?;
        self.cluster.world.trace.note(format_args!("{} of bookie-{bookie}, {id}, is wiped", path.display()));
        self.cluster.cut_power(bookie);
        self.cluster.world.bookies[bookie].disk.wipe(path);
        Some(id)
    }

    pub(super) fn rot(&mut self, bookie: usize, ledger: Option<LedgerId>) -> Option<()> {
        let disk = self.cluster.world.bookies[bookie].disk.clone();
        let rot = Rot::choose(&disk, self.id(bookie)?, ledger, &mut self.random)?;
        let (file, bit) = (rot.file.clone(), rot.bit);
        self.wound(bookie, Some(rot))?;
        self.cluster.world.trace.note(format_args!("bit {bit} of {} flips on bookie-{bookie}", file.display()));
        disk.flip_bit(file, bit);
        Some(())
    }
}
