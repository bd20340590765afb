//! Takes the true frames from the chains that the kernel collects.
//!
//! On PowerPC a chain is the interrupted address, the link register, and then the slot for a return
//! address in each frame on the back chain but the first. After a signal frame or an interrupt, a
//! marker follows and that pattern starts again.

use super::decode::ppc::{LINK, LINK_SLOT};
use super::rule::{Arrival, Rule, Step, Value, CALLER_SP};
use super::stack::Frame;
use super::{AddressSpace, Cut, Snapshot, Unwinder};
use crate::arch::Arch;
use std::ops::Range;

/// A chain this long that does not end properly has met the kernel's limit, which is 127 by default
/// and counts kernel frames too.
const LONG_CHAIN: usize = 96;

pub fn is_marker(entry: u64) -> bool {
    entry >= -4095i64 as u64
}

/// The runs of a chain between its markers.
fn runs(chain: &[u64]) -> impl Iterator<Item = &[u64]> {
    chain.split(|&entry| is_marker(entry)).filter(|run| !run.is_empty())
}

fn ends_early(chain: &[u64]) -> Cut {
    if chain.len() >= LONG_CHAIN {
        Cut::TooDeep
    } else {
        Cut::BrokenChain
    }
}

/// Appends the frames of the kernel part of a PowerPC chain. Kernel code cannot be read, so only the
/// bounds of a `function` tell that the link register is left over from a call that has returned.
pub fn clean_powerpc_kernel_chain(
    chain: &[u64],
    function: &mut dyn FnMut(u64) -> Option<Range<u64>>,
    frames: &mut Vec<u64>,
) {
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

/// The same for s390x. After each interrupted address the kernel lists a saved link register, which
/// leads back into the same function unless that is a leaf.
pub fn clean_s390x_kernel_chain(
    chain: &[u64],
    function: &mut dyn FnMut(u64) -> Option<Range<u64>>,
    frames: &mut Vec<u64>,
) {
    let mut callee: Option<Range<u64>> = None;
    for &entry in chain.iter().filter(|&&entry| entry != 0 && !is_marker(entry)) {
        if !callee.take().is_some_and(|bounds| bounds.contains(&(entry - 1))) {
            callee = function(entry - u64::from(!frames.is_empty()));
            frames.push(entry);
        }
    }
}

impl Unwinder {
    pub(super) fn follow_back_chain(
        &mut self,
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
            let rule = self.rule(Arch::Ppc32, space, run[0], Arrival::Interrupted);
            let (link, slots) = match run {
                _ if rule == Rule::Outermost => return Ok(()),
                [_, link, slots @ ..] => (*link, slots),
                _ => continue,
            };
            // The caller, unless it is in the first slot, and how many slots are the leaf's own.
            let (caller, links) = match rule {
                Rule::Linked { pc: Value::Load(..), links: links @ 1.., .. } => {
                    (slots.first().copied(), links)
                }
                Rule::Linked { pc, spare, links, .. } => {
                    let place = |place| match (place, &frame) {
                        (Value::Reg(LINK, 0), _) => Some(link),
                        (LINK_SLOT, _) if links > 0 => slots.first().copied(),
                        (LINK_SLOT, Some(frame)) => frame.evaluate(Value::Load(1, 4), 0).ok(),
                        (_, frame) => frame.as_ref()?.evaluate(place, 0).ok(),
                    };
                    (Some(place(pc).or_else(|| place(spare)).ok_or(Cut::NoRegisters)?), links)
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
            let mut rest = slots.iter().copied().skip(links.into());
            let (mut next, mut last) = (caller, None);
            while let Some(pc) = next {
                last = next;
                if pc != 0 {
                    match self.rule(Arch::Ppc32, space, pc, Arrival::Calling) {
                        // The kernel leaves trampolines out, but for one in the link register.
                        Rule::Signal { .. } if is_in_handler && rest.next().is_none() => break,
                        Rule::Signal { .. } => return Err(Cut::BrokenChain),
                        Rule::NoCall => return Err(Cut::BadReturnAddress),
                        rule => {
                            frames.push(pc);
                            match rule {
                                Rule::Outermost => return Ok(()),
                                Rule::Step(_) => return Err(Cut::BrokenChain),
                                Rule::Linked { links: 2, .. } => {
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

    pub(super) fn follow_frame_pointers(
        &mut self,
        snapshot: &Snapshot,
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Result<(), Cut> {
        let (arch, mut arrival) = (snapshot.arch, Arrival::Interrupted);
        for &pc in snapshot.chain.iter().filter(|&&entry| entry != 0 && !is_marker(entry)) {
            let rule = self.rule(arch, space, pc, arrival);
            if rule == Rule::NoCall {
                return Err(Cut::BrokenChain);
            }
            frames.push(if arch == Arch::Arm { pc & !1 } else { pc });
            arrival = Arrival::Calling;
            match rule {
                Rule::Outermost => return Ok(()),
                // The kernel follows APCS frames, which alone save the stack pointer. After any other
                // function, what it finds belongs to some outer frame or is no address at all.
                Rule::Step(Step { sp: Value::Load(..), .. }) => {}
                Rule::Step(Step {
                    pc: Value::Load(CALLER_SP, -8),
                    frame: [_, Value::Load(CALLER_SP, -16)],
                    ..
                }) => {}
                _ if arch == Arch::Arm => return Err(Cut::BrokenChain),
                _ => {}
            }
        }
        Err(ends_early(snapshot.chain))
    }
}

#[test]
fn an_s390x_kernel_function_is_not_its_own_caller() {
    let mut frames = Vec::new();
    clean_s390x_kernel_chain(
        &[0x100, 0x140, 0x210, 0, 0x310, 0x320, 0x410],
        &mut |at| Some(at & !0xff..(at | 0xff) + 1),
        &mut frames,
    );
    assert_eq!(frames, [0x100, 0x210, 0x310, 0x410]);
}
