//! 64-bit ARM, which is unwound by `.eh_frame` alone.

use super::{Backend, TableQuirks, UserChain};
use crate::unwind::chain;
#[cfg(feature = "bounds")]
use crate::unwind::emulator::{Emulator, Flow};
use crate::unwind::landmarks::{self, Landmark};
use crate::unwind::rule::{PcKind, Rule, Value};
use crate::unwind::search::Site;
use crate::unwind::text::Text;

pub const BACKEND: Backend = Backend {
    landmarks: &[
        Landmark::signal(b"\x68\x11\x80\xd2\x01\x00\x00\xd4", 4, 312),
        Landmark::thread_exit(b"\xa8\x0b\x80\xd2\x01\x00\x00\xd4"),
    ],
    // `mov x0, x19`
    coroutine_exits: &[b"\xe0\x03\x13\xaa"],
    is_in_entry: |text, site, entry| {
        landmarks::is_in_musl_entry(text, site, entry, b"\x1d\x00\x80\xd2\x1e\x00\x80\xd2")
    },
    entry_has_null_link: false,
    // `bl`, or `blr` with or without authentication.
    follows_call: |text, pc| {
        let word = text.word_before(pc, 4);
        word >> 26 == 0x25 || word & 0xfeff_f000 == 0xd63f_0000
    },
    passes_result_on: |_, _| false,
    known_rule: |text, _, site| at_return_or_in_plt(text, site),
    decoder: None,
    tables: TableQuirks {
        load_own: |_| None,
        are_asynchronous: true,
        trust_link_register: true,
        name_popped_slots: false,
        have_signing_state: true,
        cfa_offset: 0,
        expression: None,
    },
    user_chain: UserChain::FramePointers(|_| true),
    clean_kernel_chain: chain::copy_addresses,
};

/// `ret`, or the rest of a PLT entry, which uses x16 and x17 alone.
fn at_return_or_in_plt(text: &mut Text, site: &Site) -> Option<Rule> {
    if site.pc_kind != PcKind::Interrupted {
        return None;
    }
    let mut words = (0..4).map_while(|index| text.word(site.pc.wrapping_add(4 * index)));
    let end = words.find(|word| word & 0x1e != 16 || word >> 26 & 7 == 5)?;
    matches!(end, 0xd65f_03c0 | 0xd61f_0220)
        .then(|| site.frameless(Value::Reg(site.regs.sp, 0), Value::Reg(site.regs.link, 0)))
}

/// Enough to tell where a function goes, and that it leaves the stack and its return address as they were.
#[cfg(feature = "bounds")]
pub fn execute(text: &mut Text, cpu: &mut Emulator) -> Option<Flow> {
    use super::signed;
    const SP: u32 = 31;
    let (at, word) = (cpu.pc, text.word(cpu.pc)?);
    cpu.pc = at.wrapping_add(4);
    let (t, n) = (word & 31, word >> 5 & 31);
    let target = |shift: u32, bits| Emulator::target(at, signed(word >> shift, bits) << 2);
    // Bit 26 selects vector registers. `index` is 1 to move the base after the access, and 3 before it.
    let mut transfer = |registers: &[u32], offset: i32, index: u32| {
        let address = cpu.get(SP).plus(if index == 1 { 0 } else { offset });
        for (slot, &register) in
            (0..).zip(registers).filter(|&(_, &register)| register != SP && word >> 26 & 1 == 0)
        {
            match word >> 22 & 1 {
                0 => cpu.store(register, address.plus(8 * slot)),
                _ => cpu.load(register, address.plus(8 * slot)),
            }
        }
        cpu.add(SP, SP, if index & 1 == 1 { offset } else { 0 });
    };
    match word >> 24 {
        0x14..=0x17 => return Some(Flow::Jump(target(0, 26))),
        0x94..=0x97 => return Some(Flow::Call),
        0x34 | 0x35 | 0x54 | 0xb4 | 0xb5 => return Some(Flow::Branch(target(5, 19))),
        0x36 | 0x37 | 0xb6 | 0xb7 => return Some(Flow::Branch(target(5, 14))),
        0xd6 | 0xd7 => {
            return Some(
                [Flow::Indirect, Flow::Call, Flow::Return(cpu.link()), Flow::Stop][word as usize >> 21 & 3],
            )
        }
        0x00 => return Some(Flow::Stop),
        0xd4 if word >> 21 & 7 == 1 => return Some(Flow::Stop),
        top @ (0x6c | 0x6d | 0xa8 | 0xa9 | 0xac | 0xad) if n == SP => transfer(
            &[t, word >> 10 & 31],
            signed(word >> 15, 7) << if top >= 0xac { 4 } else { 3 },
            word >> 23 & 3,
        ),
        0xf8 | 0xfc if n == SP && word >> 21 & 1 == 0 => {
            transfer(&[t], signed(word >> 12, 9), word >> 10 & 3)
        }
        0xf9 if n == SP && word >> 23 & 1 == 0 => transfer(&[t], (word >> 10 & 0xfff) as i32 * 8, 0),
        top @ (0x91 | 0xd1) => {
            let addend = ((word >> 10 & 0xfff) << (12 * (word >> 22 & 1))) as i32;
            cpu.add(t, n, if top == 0x91 { addend } else { -addend })
        }
        0x8b | 0xcb | 0x92 if t == SP => cpu.forget(SP),
        _ => {}
    }
    Some(Flow::Next)
}
