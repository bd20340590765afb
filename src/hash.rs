//! Hash maps for the sample path. The standard hasher costs more than all else that a sample does.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::rc::Rc;

pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

/// Numbers each distinct slice, from zero up.
#[derive(Default)]
pub struct Interner<T> {
    ids: Map<Rc<[T]>, u32>,
    list: Vec<Rc<[T]>>,
}

impl<T: Copy + Eq + Hash> Interner<T> {
    #[inline(never)]
    pub fn intern(&mut self, slice: &[T]) -> u32 {
        if let Some(&id) = self.ids.get(slice) {
            return id;
        }
        let (id, slice) = (self.list.len() as u32, Rc::<[T]>::from(slice));
        self.ids.insert(slice.clone(), id);
        self.list.push(slice);
        id
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> &[T] {
        &self.list[id as usize]
    }

    /// The same, for a caller that goes on to change the interner's owner.
    pub fn share(&self, id: u32) -> Rc<[T]> {
        self.list[id as usize].clone()
    }
}

#[derive(Default)]
pub struct WordHasher(u32);

impl Hasher for WordHasher {
    #[inline]
    #[cfg_attr(board_build, optimize(speed))]
    fn write(&mut self, mut bytes: &[u8]) {
        while let Some((word, rest)) = bytes.split_first_chunk() {
            self.write_u32(u32::from_ne_bytes(*word));
            bytes = rest;
        }
        bytes.iter().for_each(|&byte| self.write_u32(byte.into()));
    }

    #[inline(always)]
    fn write_u32(&mut self, word: u32) {
        self.0 = (self.0.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1);
    }

    #[inline(always)]
    fn write_usize(&mut self, word: usize) {
        self.write_u32(word as u32);
    }

    /// The table takes its bucket from the lowest bits and its tag from the highest of a `usize`.
    #[inline(always)]
    fn finish(&self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0 ^ self.0 >> 16)
    }
}
