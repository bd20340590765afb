//! The call chains that a PowerPC kernel collects.
//!
//! A chain is the interrupted address, the link register, and then the slot for a return
//! address in each frame on the back chain but the first. After a signal frame or an interrupt, a
//! marker follows and that pattern starts again.

use super::decode::{LINK, LINK_SLOT};
use crate::unwind::chain::{ends_early, is_marker, FunctionBounds};
use crate::unwind::rule::{PcKind, Rule, Value};
use crate::unwind::stack::Frame;
use crate::unwind::{AddressSpace, Cut, Snapshot, Unwinder};
use std::ops::Range;

/// The runs of a chain between its markers.
fn runs(chain: &[u64]) -> impl Iterator<Item = &[u64]> {
    chain.split(|&entry| is_marker(entry)).filter(|run| !run.is_empty())
}

/// Kernel code cannot be read, so only the bounds of a `function` tell that the link register is
/// left over from a call that has returned.
pub fn clean_kernel_chain(chain: &[u64], function: FunctionBounds, frames: &mut Vec<u64>) {
    for (index, run) in runs(chain).enumerate() {
        frames.push(run[0].wrapping_add((index > 0).into()));
        let [pc, link, slots @ ..] = run else { continue };
        // The kernel has zeroed the first slot if it repeats the link register, or is not yet written.
        let is_caller = match slots.first() {
            Some(0) => true,
            Some(slot) if slot == link => false,
            _ => !function(*pc)
                .is_some_and(|bounds| bounds.contains(&link.wrapping_sub(1)) || bounds.start == *link),
        };
        frames.extend(run[if is_caller { 1 } else { 2 }..].iter().filter(|&&entry| entry != 0));
    }
}

pub fn follow(
    unwinder: &mut Unwinder,
    snapshot: &Snapshot,
    space: &mut dyn AddressSpace,
    frames: &mut Vec<u64>,
) -> Result<(), Cut> {
    let mut runs = runs(snapshot.chain).peekable();
    let (mut sampled, mut is_leaf) = (Frame::sampled(snapshot), true);
    while let Some(run) = runs.next() {
        frames.push(run[0].wrapping_add((!is_leaf).into()));
        let (frame, is_in_handler) = (sampled.take(), runs.peek().is_some());
        is_leaf = false;
        let rule = unwinder.rule(snapshot.arch, space, run[0], PcKind::Interrupted);
        let (link, slots) = match run {
            _ if matches!(rule, Rule::Outermost) => return Ok(()),
            [_, link, slots @ ..] => (*link, slots),
            _ => continue,
        };
        // The caller, unless it is in the first slot, and how many slots are the leaf's own.
        let (caller, own_frames) = match rule {
            Rule::BackChain { pc: Value::Load(..), own_frames: own_frames @ 1.., .. } => {
                (slots.first().copied(), own_frames)
            }
            Rule::BackChain { pc, fallback_pc, own_frames, .. } => {
                let place = |place| match (place, &frame) {
                    (Value::Reg(LINK, 0), _) => Some(link),
                    (LINK_SLOT, _) if own_frames > 0 => slots.first().copied(),
                    (LINK_SLOT, Some(frame)) => frame.evaluate(Value::Load(1, 4), 0).ok(),
                    (_, frame) => frame.as_ref()?.evaluate(place, 0).ok(),
                };
                (Some(place(pc).or_else(|| place(fallback_pc)).ok_or(Cut::NoRegisters)?), own_frames)
            }
            // Undecoded, the function has a frame if it has saved this link register, or made it.
            Rule::Cut(cut) => {
                let is_own = |bounds: Range<u64>| bounds.contains(&link.wrapping_sub(1));
                if slots.first() != Some(&link) && !space.function(run[0]).is_some_and(is_own) {
                    return Err(cut);
                }
                (slots.first().copied(), 1)
            }
            _ => return Err(Cut::BrokenChain),
        };
        let mut rest = slots.iter().copied().skip(own_frames.into());
        let (mut next, mut last) = (caller, None);
        while let Some(pc) = next {
            last = next;
            if pc != 0 {
                match unwinder.rule(snapshot.arch, space, pc, PcKind::ReturnAddress) {
                    // The kernel leaves trampolines out, but for one in the link register.
                    Rule::Signal { .. } if is_in_handler && rest.next().is_none() => break,
                    Rule::Signal { .. } => return Err(Cut::BrokenChain),
                    Rule::NoCall => return Err(Cut::BadReturnAddress),
                    rule => {
                        frames.push(pc.wrapping_add(rule.is_returned_to().into()));
                        match rule {
                            Rule::Outermost | Rule::CoroutineExit => return Ok(()),
                            Rule::Step(_) => return Err(Cut::BrokenChain),
                            Rule::BackChain { own_frames: 2, .. } => {
                                next = rest.next();
                                rest.next();
                                continue;
                            }
                            _ => {}
                        }
                    }
                }
            }
            next = rest.next();
        }
        // glibc's entry point jumps to its first function with a null link register.
        if last == Some(0) && !is_in_handler {
            return Ok(());
        }
    }
    Err(ends_early(snapshot.chain))
}
