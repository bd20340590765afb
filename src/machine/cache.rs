//! Recent addresses by address space, and their frames.

use crate::event::FrameId;

const SLOTS: usize = if cfg!(feature = "pc") { 1 << 16 } else { 1 << 11 };

/// Space zero marks an empty slot. What loses its slot moves to the one beside it.
#[derive(Default)]
pub struct Cache {
    slots: Vec<(u64, u32, FrameId)>,
    generation: u32,
}

#[inline(always)]
fn slot_of(space: u32, address: u64) -> usize {
    ((address as u32 ^ space << 20).wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.trailing_zeros())) as usize
}

impl Cache {
    pub fn clear(&mut self) {
        self.slots.clear();
        self.generation = self.generation.wrapping_add(1);
    }

    /// It changes whenever an address may have got another frame.
    pub fn generation(&self) -> u32 {
        self.generation
    }

    #[inline(always)]
    pub fn get(&self, space: u32, address: u64) -> Option<FrameId> {
        let slot = slot_of(space, address);
        match self.at(slot, space, address) {
            None => self.at(slot ^ 1, space, address),
            found => found,
        }
    }

    #[inline(always)]
    fn at(&self, slot: usize, space: u32, address: u64) -> Option<FrameId> {
        match self.slots.get(slot) {
            Some(&(known, known_space, frame)) if known == address && known_space == space => Some(frame),
            _ => None,
        }
    }

    pub fn put(&mut self, space: u32, address: u64, frame: FrameId) {
        if self.slots.is_empty() {
            self.slots = vec![(0, 0, FrameId(0)); SLOTS];
        }
        let slot = slot_of(space, address);
        let earlier = std::mem::replace(&mut self.slots[slot], (address, space, frame));
        if earlier.1 != 0 && slot_of(earlier.1, earlier.0) == slot {
            self.slots[slot ^ 1] = earlier;
        }
    }
}
