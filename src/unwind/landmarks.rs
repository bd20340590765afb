//! Code that is known by its instructions: signal trampolines, and the starts of threads and coroutines.

use super::emulator::{Emulator, Flow};
use super::rule::{PcKind, Rule, Value};
use super::search::Site;
use super::text::Text;

/// An entry point's first run of code is no longer than this.
const ENTRY_BYTES: u64 = 160;

pub struct Landmark {
    code: &'static [u8],
    /// The offset of its second instruction, below 16.
    second: u8,
    kind: Kind,
}

/// Much smaller than the [`Rule`] that it stands for.
#[derive(Clone, Copy)]
enum Kind {
    Signal { offset: u16, indirect: bool },
    ThreadExit,
}

impl Landmark {
    /// A call of `sigreturn` or `rt_sigreturn`. The saved registers lie `offset` above the stack pointer.
    pub const fn signal(code: &'static [u8], second: u8, offset: u16) -> Landmark {
        Landmark { code, second, kind: Kind::Signal { offset, indirect: false } }
    }

    /// The same, where a pointer to the saved registers lies there.
    pub const fn signal_by_pointer(code: &'static [u8], second: u8, offset: u16) -> Landmark {
        Landmark { code, second, kind: Kind::Signal { offset, indirect: true } }
    }

    /// The `exit` system call, which only `clone` makes straight after a call.
    pub const fn thread_exit(code: &'static [u8]) -> Landmark {
        Landmark { code, second: 0, kind: Kind::ThreadExit }
    }
}

pub fn recognize(text: &mut Text, landmarks: &[Landmark], address: u64, pc_kind: PcKind) -> Option<Rule> {
    // Most are told by their first byte, and many are looked for at one place.
    let mut first_bytes = [None; 16];
    let mut is_at = |code: &[u8], back: u8| {
        let start = address.wrapping_sub(back.into());
        *first_bytes[usize::from(back)].get_or_insert_with(|| text.byte(start)) == Some(code[0])
            && text.matches(start, code)
    };
    let found = landmarks.iter().find(|&&Landmark { code, second, kind }| match (pc_kind, kind) {
        (PcKind::ReturnAddress, _) => is_at(code, 0),
        (PcKind::Interrupted, Kind::ThreadExit) => false,
        (PcKind::Interrupted, Kind::Signal { .. }) => is_at(code, 0) || is_at(code, second),
    });
    Some(match found?.kind {
        Kind::Signal { offset, indirect } => Rule::Signal { offset, indirect },
        Kind::ThreadExit => Rule::Outermost,
    })
}

/// Whether a return address that follows no call is where a coroutine ends: one of the `known` pieces of
/// code, or the start of a function that cannot have been called. A stray pointer to any other leads to
/// code that saves its return address before it calls, or uses it.
pub fn is_coroutine_exit(text: &mut Text, site: &Site, address: u64, known: &[&[u8]]) -> bool {
    known.iter().any(|code| text.matches(address, code))
        || text.space.function(address).is_some_and(|function| function.start == address)
            && is_in_decoded_entry(
                text,
                &Site { pc_kind: PcKind::Interrupted, function: None, ..*site },
                site.pc,
            )
}

fn distance(site: &Site, entry: u64) -> u64 {
    (site.pc & !1).wrapping_sub(entry & !1)
}

/// musl's entry begins with `start`, which clears the frame pointer. Its sixth instruction is the call.
pub fn is_in_musl_entry(text: &mut Text, site: &Site, entry: u64, start: &[u8]) -> bool {
    let distance = distance(site, entry);
    (distance < 22 || distance == 22 && site.pc_kind == PcKind::ReturnAddress) && text.matches(entry, start)
}

/// Whether the site is in the straight run of code at a program's `entry`. A library's entry point
/// may be any function, but that would save its return address before a call, or use it.
pub fn is_in_decoded_entry(text: &mut Text, site: &Site, entry: u64) -> bool {
    let Some(decoder) = site.decoder.filter(|_| distance(site, entry) <= ENTRY_BYTES) else { return false };
    let (mut cpu, mut is_reached, mut has_called) = (Emulator::new(site.regs, entry), false, false);
    cpu.set(site.regs.link, Value::Stale);
    for _ in 0..48 {
        is_reached |= site.pc_kind == PcKind::Interrupted && !has_called && cpu.pc & !1 == site.pc & !1;
        let flow = (decoder.execute)(text, &mut cpu).filter(|_| !cpu.is_lost);
        match flow {
            Some(Flow::Next) => {}
            Some(Flow::Call) if is_reached || site.pc_kind == PcKind::ReturnAddress && cpu.pc == site.pc => {
                return true
            }
            Some(Flow::Call) => {
                cpu.finish_call();
                has_called = true;
            }
            Some(Flow::Jump(target)) if target.wrapping_sub(cpu.pc) <= 8 => cpu.pc = target,
            Some(Flow::Jump(_)) => return is_reached && cpu.link() != Value::Stale,
            _ => break,
        }
    }
    false
}
