//! Finds the callers of a thread that is asleep in a function that keeps its return address in a register.
//!
//! `/proc` gives only the stack pointer and the program counter, so that function's caller cannot be known. The
//! caller's own return address lies just above, though. It is the first word from which the stack unwinds to its
//! outermost frame. An earlier call may have left frames there that do so too, and those are dropped where the
//! calls do not lead to them.

use super::isa::calls::{self, LinkSlot};
use super::rule::{PcKind, Rule};
use super::stack::Frame;
use super::text::Text;
use super::{AddressSpace, Cut, Snapshot, Unwinder};

/// The frame of the unknown function is at most this large.
const LARGEST_FRAME: u64 = 512;
/// So many frames of an earlier call may lie within it.
const MOST_STALE: usize = 4;

impl Unwinder {
    /// `frames` ends in the leaf, and gets the rest. `None` if it is as it was, and else how the stack ends.
    pub(super) fn pass_unknown_caller(
        &mut self,
        snapshot: &Snapshot,
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Option<Result<(), Cut>> {
        let (abi, leaf) = (snapshot.arch, frames.len());
        let (frame, slot) = Frame::sampled(snapshot).zip(calls::link_slot(abi.isa()))?;
        let (word, read) = (abi.word_size() as u64, |address| frame.read(address).ok());
        let (first, count) = match slot {
            LinkSlot::InOwnFrame(_) => (frame.sp, LARGEST_FRAME / word),
            // The slot in the lowest frame is for that function's callees.
            LinkSlot::InCallersFrame(offset) => {
                (frame.sp.wrapping_add(u64::from(offset) + word), LARGEST_FRAME / word)
            }
            LinkSlot::OnBackChain(offset) => {
                let has_frame = matches!(
                    self.rule(abi, space, frames[leaf - 1], PcKind::Interrupted),
                    Rule::BackChain { own_frames: 1.., .. }
                );
                let caller = read(frame.sp).and_then(|next| if has_frame { read(next) } else { Some(next) });
                (caller.unwrap_or(0).wrapping_add(offset.into()), 1)
            }
        };
        for address in (0..count).map(|index| first.wrapping_add(index * word)) {
            let Some(pc) = read(address).filter(|&pc| space.is_code(pc)) else { continue };
            // A frame pointer is saved next to the return address. It may point to the frame's bottom.
            let frame_pointer = read(address.wrapping_sub(word)).unwrap_or(0);
            // The caller's stack pointer is the nearest place, the frame pointer, or one of those further up.
            let (nearest, others) = match slot {
                LinkSlot::InOwnFrame(words) => (address + word, u64::from(words) + 1),
                LinkSlot::InCallersFrame(offset) | LinkSlot::OnBackChain(offset) => {
                    (address - u64::from(offset), 0)
                }
            };
            for turn in 0..others + 1 {
                let sp = if turn == 1 { frame_pointer } else { nearest + turn.saturating_sub(1) * word };
                if sp.wrapping_sub(frame.sp) >= 2 * LARGEST_FRAME + (address - frame.sp) {
                    continue;
                }
                let outcome = self.apply_rules(
                    frame.guessed(sp, frame_pointer),
                    pc,
                    PcKind::ReturnAddress,
                    space,
                    frames,
                );
                // A word that is no return address leads through hardly any frame.
                let least = match outcome {
                    Ok(()) => 2,
                    Err(Cut::NoTables | Cut::StackCopyTooSmall) => 3,
                    Err(_) => usize::MAX,
                };
                if frames.len() - leaf >= least {
                    let stale =
                        if count == 1 { 0 } else { self.count_stale(snapshot, space, &frames[leaf - 1..]) };
                    frames.drain(leaf..leaf + stale);
                    return Some(outcome);
                }
                frames.truncate(leaf);
            }
        }
        None
    }

    /// `frames` begins with the leaf. A tail call looks like a stale frame too, and costs true ones.
    fn count_stale(&mut self, snapshot: &Snapshot, space: &mut dyn AddressSpace, frames: &[u64]) -> usize {
        let text = &mut Text::new(snapshot.arch, space, &mut self.lines);
        let file = |text: &mut Text, address: u64| text.space.key(address.wrapping_sub(1)).map(|key| key.0);
        let leafs_file = file(text, frames[0]);
        for (count, pair) in frames[1..].windows(2).take(MOST_STALE).enumerate() {
            let (callee, caller) = (file(text, pair[0]), file(text, pair[1]));
            let modes = 0..=u64::from(snapshot.arch.facts().instructions.has_mode_bit);
            let is_reached = match modes.rev().find_map(|mode| calls::target(text, pair[1] | mode)) {
                // A call between files leads to a stub. Earlier calls into the C library are the likeliest remains.
                _ if callee != caller => return if callee == leafs_file { count + 1 } else { 0 },
                None => return 0,
                Some(target) => match text.space.function(pair[0] - 1) {
                    Some(function) => function.contains(&target),
                    None => target < pair[0],
                },
            };
            if !is_reached {
                return count + 1;
            }
        }
        0
    }
}
