//! Uprobes on 32-bit PowerPC.

use super::Hazards;
use crate::message::Result;
use crate::probe::image::{Image, Symbol};

pub const HAZARDS: Hazards = Hazards {
    refuses_entry: |image, function| check_point(image, function, function.start).is_err(),
    check_point,
    line_start: |_, _, address| address,
    of_return: |_, _| None,
};

fn check_point(image: &Image, function: &Symbol, address: u64) -> Result<()> {
    let (name, offset) = (function.text(), address - function.start);
    let instruction = image.elf.read_address(address, 4).and_then(|code| image.elf.endian.u32(&code, 0));
    if address & 3 == 0 && instruction.is_some_and(writes_saved_register) {
        let is_harmless = |later: &u64| {
            let code = image.elf.read_address(function.start + later, 4);
            code.is_some_and(|code| !writes_saved_register(image.elf.endian.uint(&code) as u32))
        };
        let later = (offset..function.size).step_by(4).find(is_harmless);
        let remedy = later.map_or("its caller".into(), |later| format!("{name}+{later}"));
        return Err(failure!(
            "the instruction at {name}+{offset} sets one of r13 to r31, which the kernel fails to do under a \
             uprobe; probe {remedy} instead"
        ));
    }
    Ok(())
}

/// The kernel emulates a probed ppc32 instruction, and then returns without reloading these registers.
fn writes_saved_register(instruction: u32) -> bool {
    let (target, base) = (instruction >> 21 & 31 >= 13, instruction >> 16 & 31 >= 13);
    match (instruction >> 26, instruction >> 1 & 1023) {
        // Loads with update.
        (33 | 35 | 41 | 43, _) | (31, 55 | 119 | 311 | 375) => target || base,
        // Stores and floating-point loads with update, rotations and logic.
        (37 | 39 | 45 | 49 | 51 | 53 | 55 | 20 | 21 | 23..=29, _) => base,
        (31, 183 | 247 | 439 | 567 | 631 | 695 | 759) => base,
        (31, 24 | 26 | 28 | 60 | 124 | 284 | 316 | 412 | 444 | 476 | 536 | 792 | 824 | 922 | 954) => base,
        // Comparisons, traps, moves to special registers, and stores.
        (31, 0 | 4 | 32 | 144 | 467 | 150 | 151 | 215 | 407 | 662 | 918) => false,
        // Loads of several registers.
        (46, _) | (31, 533 | 597) => true,
        (7 | 8 | 12..=15 | 31 | 32 | 34 | 40 | 42, _) => target,
        _ => false,
    }
}

#[test]
fn knows_which_powerpc_instructions_set_a_saved_register() {
    // add r30,r3,r30; lwz r31,28(r1); mr r29,r3; li r27,0; lmw r30,8(r1); stwu r3,4(r30); mflr r30
    let setting = [0x7fc3_f214, 0x83e1_001c, 0x7c7d_1b78, 0x3b60_0000, 0xbbc1_0008, 0x947e_0004, 0x7fc8_02a6];
    // mr r3,r30; stw r31,28(r1); lwz r9,8(r31); stwu r1,-32(r1); cmpw r30,r31; mtlr r30; blr
    let others = [0x7fc3_f378, 0x93e1_001c, 0x813f_0008, 0x9421_ffe0, 0x7c1e_f800, 0x7fc8_03a6, 0x4e80_0020];
    assert_eq!(
        (setting.map(writes_saved_register), others.map(writes_saved_register)),
        ([true; 7], [false; 7])
    );
}
