//! Uprobes on MIPS.

use super::Hazards;
use crate::message::Result;
use crate::probe::image::{Image, Symbol};

pub const HAZARDS: Hazards =
    Hazards { refuses_entry: |_, function| function.has_mode_bit, check_point, of_return: |_, _| None };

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
