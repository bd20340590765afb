//! A checksum, and hash maps for the sample path. The standard hasher costs more than all else that a
//! sample does.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

const FEWEST_SLOTS: usize = 16;

/// Numbers each distinct slice, from zero up. They lie end to end, so that none costs an allocation.
#[derive(Default)]
pub struct Interner<T> {
    items: Vec<T>,
    /// For each slice, where it starts and ends in `items`.
    places: Vec<(usize, usize)>,
    /// Hashes and one more than their slices' numbers, by open addressing. At least a quarter are zero.
    slots: Vec<(u32, u32)>,
}

impl<T: Copy + Eq + Into<u32>> Interner<T> {
    /// For about this many slices of a few items.
    pub fn with_room(slices: usize) -> Interner<T> {
        let slots = vec![(0, 0); (slices + slices / 3 + 1).next_power_of_two().max(FEWEST_SLOTS)];
        Interner { items: Vec::with_capacity(6 * slices), places: Vec::with_capacity(slices), slots }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn intern(&mut self, slice: &[T]) -> u32 {
        if self.places.len() * 4 >= self.slots.len() * 3 {
            grow(&mut self.slots);
        }
        let mut hasher = WordHasher(slice.len() as u32);
        for &item in slice {
            hasher.write_u32(item.into());
        }
        let hash = hasher.finish() as u32;
        let mut at = hash as usize;
        loop {
            at &= self.slots.len() - 1;
            match self.slots[at] {
                (_, 0) => return self.add(slice, hash, at),
                (known, id) if known == hash && is_same(self.get(id - 1), slice) => return id - 1,
                _ => at += 1,
            }
        }
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn add(&mut self, slice: &[T], hash: u32, slot: usize) -> u32 {
        self.places.push((self.items.len(), self.items.len() + slice.len()));
        self.items.extend_from_slice(slice);
        self.slots[slot] = (hash, self.places.len() as u32);
        self.places.len() as u32 - 1
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.places[..]) + size_of_val(&self.slots[..])
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> &[T] {
        let (start, end) = self.places[id as usize];
        &self.items[start..end]
    }
}

#[inline(never)]
#[cfg_attr(board_build, optimize(speed))]
fn grow(slots: &mut Vec<(u32, u32)>) {
    let size = (2 * slots.len()).max(FEWEST_SLOTS);
    for slot in std::mem::replace(slots, vec![(0, 0); size]) {
        let mut at = slot.0 as usize & (size - 1);
        while slot.1 != 0 && slots[at].1 != 0 {
            at = (at + 1) & (size - 1);
        }
        if slot.1 != 0 {
            slots[at] = slot;
        }
    }
}

/// musl's `memcmp`, which `==` would call, goes byte by byte.
#[inline(always)]
fn is_same<T: Eq>(a: &[T], b: &[T]) -> bool {
    let mut same = 0;
    while same < a.len() && a.len() == b.len() && a[same] == b[same] {
        same += 1;
    }
    same == b.len() && a.len() == b.len()
}

#[derive(Default)]
pub struct WordHasher(u32);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32(byte.into()));
    }

    #[inline(always)]
    fn write_u32(&mut self, word: u32) {
        self.0 = (self.0.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1);
    }

    #[inline(always)]
    fn write_u64(&mut self, words: u64) {
        self.write_u32((words >> 32) as u32);
        self.write_u32(words as u32);
    }

    /// The table takes its bucket from the lowest bits and its tag from the highest of a `usize`.
    #[inline(always)]
    fn finish(&self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0 ^ self.0 >> 16)
    }
}

/// zlib's CRC-32. A crate's tables would add 16 KB to every board's binary.
#[cfg_attr(board_build, optimize(speed))]
pub fn crc32(sum: u32, bytes: &[u8]) -> u32 {
    static TABLE: [u32; 256] = {
        let (mut table, mut step) = ([0; 256], 0);
        while step < 256 * 8 {
            let value = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
            table[step / 8] = value >> 1 ^ if value & 1 == 1 { 0xedb8_8320 } else { 0 };
            step += 1;
        }
        table
    };
    let step = |sum: u32| sum >> 8 ^ TABLE[usize::from(sum as u8)];
    let (mut sum, mut rest) = (!sum, bytes);
    while let Some((word, after)) = rest.split_first_chunk() {
        (sum, rest) = (step(step(step(step(sum ^ u32::from_le_bytes(*word))))), after);
    }
    !rest.iter().fold(sum, |sum, &byte| step(sum ^ u32::from(byte)))
}

#[test]
fn the_checksum_is_zlibs() {
    assert_eq!(crc32(crc32(0, b"1234"), b"56789"), 0xcbf4_3926);
}

#[test]
fn slices_are_numbered_as_by_a_standard_map() {
    let (mut interner, mut expected) = (Interner::<u8>::default(), HashMap::new());
    let mut random = crate::testing::Random(1);
    for _ in 0..20_000 {
        let slice: Vec<u8> = (0..random.below(7)).map(|_| random.below(4) as u8).collect();
        let (id, next) = (interner.intern(&slice), expected.len() as u32);
        assert_eq!(interner.get(id), slice);
        assert_eq!(id, *expected.entry(slice).or_insert(next));
    }
}
