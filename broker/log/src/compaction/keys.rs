//! The latest offset of each key, in a bounded amount of memory.
//!
//! Keys are kept whole. A digest would take less room, but two keys with one digest would cost one of them its value.

use std::hash::{BuildHasher, RandomState};

/// An entry is an offset, the key's length, and the key.
const HEAD_BYTES: usize = size_of::<i64>() + size_of::<u32>();
/// The slots take at most one part in this many of the memory.
const SLOTS_SHARE: usize = 4;
const VACANT: u32 = 0;

/// An open-addressed table that never grows, so that no insertion holds the thread up and dropping it is quick.
pub(super) struct KeyMap {
    hasher: RandomState,
    /// Each is vacant, or one more than the place of an entry. At least half stay vacant.
    slots: Vec<u32>,
    entries: Vec<u8>,
    max_entry_bytes: usize,
    keys: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Full;

impl KeyMap {
    /// It will be given no more than `most_keys`.
    pub(super) fn new(max_bytes: usize, most_keys: usize) -> Self {
        let max_bytes = max_bytes.min(u32::MAX as usize);
        let slots = (max_bytes / SLOTS_SHARE / size_of::<u32>()).min(most_keys.saturating_mul(2)).max(2);
        let max_entry_bytes = max_bytes.saturating_sub(slots * size_of::<u32>());
        Self { hasher: RandomState::new(), slots: vec![VACANT; slots], entries: Vec::new(), max_entry_bytes, keys: 0 }
    }

    /// The first key is taken however long it is, so that compaction always gets on.
    pub(super) fn insert(&mut self, key: &[u8], offset: i64) -> Result<(), Full> {
        let vacant = match self.find(key) {
            Ok(place) => {
                self.entries[place..][..size_of::<i64>()].copy_from_slice(&offset.to_ne_bytes());
                return Ok(());
            }
            Err(vacant) => vacant,
        };
        let (place, end) = (self.entries.len(), self.entries.len() + HEAD_BYTES + key.len());
        if self.keys > 0 && (self.keys == self.slots.len() / 2 || end > self.max_entry_bytes) {
            return Err(Full);
        }
        if end > self.entries.capacity() {
            // A vector's own doubling would pass the bound.
            self.entries.reserve_exact((2 * place).min(self.max_entry_bytes).max(end) - place);
        }
        self.entries.extend(offset.to_ne_bytes());
        self.entries.extend((key.len() as u32).to_ne_bytes());
        self.entries.extend(key);
        self.slots[vacant] = place as u32 + 1;
        self.keys += 1;
        Ok(())
    }

    pub(super) fn get(&self, key: &[u8]) -> Option<i64> {
        self.find(key).ok().map(|place| self.entry(place).0)
    }

    /// The place of the key's entry, or else the slot that it would take.
    fn find(&self, key: &[u8]) -> Result<usize, usize> {
        let mut slot = self.hasher.hash_one(key) as usize % self.slots.len();
        while self.slots[slot] != VACANT {
            let place = self.slots[slot] as usize - 1;
            if self.entry(place).1 == key {
                return Ok(place);
            }
            slot = (slot + 1) % self.slots.len();
        }
        Err(slot)
    }

    fn entry(&self, place: usize) -> (i64, &[u8]) {
        let (offset, rest) = self.entries[place..].split_first_chunk().expect("an entry is whole");
        let (length, rest) = rest.split_first_chunk().expect("an entry is whole");
        (i64::from_ne_bytes(*offset), &rest[..u32::from_ne_bytes(*length) as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_fills_within_its_bound_and_then_still_updates_what_it_has() {
        for (max_bytes, key_bytes) in [(4096, 1), (4096, 100), (100_000, 20)] {
            let key = |n: i64| format!("{n:0key_bytes$}").into_bytes();
            let mut map = KeyMap::new(max_bytes, usize::MAX);
            let taken = (0..).take_while(|&n| map.insert(&key(n), n).is_ok()).count() as i64;
            let used = map.entries.capacity() + size_of_val(&map.slots[..]);
            assert!((max_bytes / 2..=max_bytes).contains(&used), "{taken} keys take {used} of {max_bytes} bytes");
            assert!((0..taken).all(|n| map.get(&key(n)) == Some(n)));
            assert_eq!(map.get(&key(taken)), None);
            assert_eq!((map.insert(&key(0), -7), map.get(&key(0))), (Ok(()), Some(-7)));
        }
    }

    #[test]
    fn the_first_key_is_taken_however_little_room_there_is() {
        let mut map = KeyMap::new(0, 10);
        assert_eq!((map.insert(&[1; 1000], 5), map.insert(b"", 6)), (Ok(()), Err(Full)));
        assert_eq!((map.get(&[1; 1000]), map.get(&[1; 999]), map.get(b"")), (Some(5), None, None));
    }
}
