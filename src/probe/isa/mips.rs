//! Uprobes on MIPS.

use super::Hazards;
use crate::message::Result;
use crate::probe::image::{Image, Symbol};

pub const HAZARDS: Hazards = Hazards {
    refuses_entry: |_, function| function.has_mode_bit,
    check_point,
    of_return: |_, _| None,
    line_start,
};

/// A branch may run a copy of its target's first instruction in its delay slot, and land after it.
fn line_start(image: &Image, function: &Symbol, address: u64) -> u64 {
    let code = image.elf.read_address(function.start, function.size).filter(|_| !function.has_mode_bit);
    let words: Vec<u32> =
        code.unwrap_or_default().chunks_exact(4).map(|word| image.elf.endian.uint(word) as u32).collect();
    address + if is_skipped(&words, ((address - function.start) / 4) as usize) { 4 } else { 0 }
}

fn is_skipped(code: &[u32], index: usize) -> bool {
    code.windows(2).enumerate().any(|(at, pair)| {
        let is_relative = has_delay_slot(pair[0]) && !matches!(pair[0] >> 26, 0 | 2 | 3 | 29);
        is_relative
            && at.wrapping_add_signed((pair[0] as i16).into()) == index
            && code.get(index) == Some(&pair[1])
    })
}

fn check_point(image: &Image, function: &Symbol, address: u64) -> Result<()> {
    let (name, offset) = (function.text(), address - function.start);
    if function.has_mode_bit {
        return Err(failure!(
            "{name} is MIPS16 code, which a uprobe would corrupt: build it with -mno-mips16"
        ));
    }
    let before =
        image.elf.read_address(address.wrapping_sub(4), 4).filter(|_| offset >= 4 && offset % 4 == 0);
    // The trap would be reported at the jump, where the kernel knows of no probe.
    match before.is_some_and(|code| has_delay_slot(image.elf.endian.uint(&code) as u32)) {
        true => Err(failure!(
            "{name}+{offset} is in a delay slot, where a uprobe would end the program; probe {name}+{} instead",
            offset - 4
        )),
        false => Ok(()),
    }
}

fn has_delay_slot(word: u32) -> bool {
    match word >> 26 {
        0 => word & 0x3e == 8,
        1 => word >> 16 & 12 == 0,
        17 | 18 => word >> 21 & 31 == 8,
        operation => matches!(operation, 2..=7 | 20..=23 | 29),
    }
}

#[test]
fn a_loop_skips_the_instruction_that_its_delay_slot_repeats() {
    // move a0, s0; move t9, s1; bal; addiu s0; bnez s0 to the second; move a0, s0
    let mut code = [0x0200_2025, 0x0220_c825, 0x0411_ffe9, 0x2610_ffff, 0x1600_fffc, 0x0200_2025];
    assert_eq!([0, 1].map(|index| is_skipped(&code, index)), [true, false]);
    code[5] = 0;
    assert!(!is_skipped(&code, 0));
}

#[test]
fn knows_the_jumps() {
    // jr ra; jalr t9; bal; bltz; j; beqz; bnel; bc1t
    let jumps = [
        0x03e0_0008,
        0x0320_f809,
        0x0411_0001,
        0x0440_0003,
        0x0810_0000,
        0x1040_0002,
        0x5440_0002,
        0x4501_0002,
    ];
    // nop; addiu sp; lw ra; teqi; syscall; mfc1
    let others = [0, 0x27bd_ffe0, 0x8fbf_001c, 0x044c_0000, 0x0000_000c, 0x4402_0000];
    assert_eq!((jumps.map(has_delay_slot), others.map(has_delay_slot)), ([true; 8], [false; 6]));
}
