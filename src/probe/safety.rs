//! Refuses the uprobes that would harm their process. The kernel checks next to nothing here.

use super::arm_callers;
use super::dwarf::Dwarf;
use super::image::{Image, Symbol};
use crate::arch::Arch;
use crate::message::Result;
use object::elf;

/// These save their return address and come back to it later, when a return probe no longer expects them.
const RETURN_TWICE: &[&str] = &["setjmp", "sigsetjmp", "vfork", "getcontext", "swapcontext"];

pub fn check_point(image: &Image, dwarf: Option<&Dwarf>, function: &Symbol, address: u64) -> Result<()> {
    let (name, offset) = (function.text(), address - function.start);
    if image.elf.arch == Arch::Arm {
        // `$a`, `$t` and `$d` tell what follows them.
        let marks = image.symbols(&|s| s.name.starts_with(b"$") && s.start <= address);
        let mark = marks.iter().max_by_key(|mark| mark.start).and_then(|mark| mark.name.get(1));
        if function.is_thumb || mark == Some(&b't') {
            return Err(failure!("{name} is Thumb code, which a uprobe would corrupt: build it with -marm"));
        }
        if mark == Some(&b'd') {
            return Err(failure!("{name}+{offset} is data among the code, which a probe would corrupt"));
        }
        if mark.is_none() && offset != 0 {
            return Err(failure!("{name}+{offset} may be data among the code: use the unstripped file"));
        }
    }
    let instruction = image.elf.read_address(address, 4).and_then(|code| image.elf.endian.u32(&code, 0));
    if image.elf.arch == Arch::Ppc32 && address & 3 == 0 && instruction.is_some_and(writes_saved_register) {
        return Err(failure!(
            "the instruction at {name}+{offset} sets one of r13 to r31, which the kernel fails to do under a \
             uprobe; probe {name}+{} instead",
            offset + 4
        ));
    }
    let starts_instruction = match image.elf.arch {
        Arch::S390x => {
            let code = image.elf.read_address(function.start, offset).unwrap_or_default();
            let mut at = 0;
            while let Some(first_byte) = code.get(at) {
                at += [2, 4, 4, 6][usize::from(first_byte >> 6)];
            }
            at as u64 == offset
        }
        Arch::X86_64 => offset == 0 || dwarf.is_some_and(|dwarf| dwarf.starts_row(address)),
        _ => address & 3 == 0,
    };
    match starts_instruction {
        true => Ok(()),
        false => Err(failure!(
            "{name}+{offset} is not known to start an instruction, and a probe inside one would corrupt it: \
             probe a source line"
        )),
    }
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

pub fn check_return(image: &Image, function: &Symbol) -> Result<()> {
    let name = function.text();
    let bare_name = &name[name.bytes().take_while(|&byte| byte == b'_').count()..];
    let danger = if function.start == image.elf.entry {
        "it is the entry point and has no caller".into()
    } else if RETURN_TWICE.contains(&bare_name) {
        "it returns twice".into()
    } else if image.elf.section(".gopclntab").is_some() {
        "Go moves its stacks".into()
    } else if let Some(reason) = arm_callers::unknown_or_thumb(image, function) {
        format!("{reason}, and a Thumb caller would go on as ARM code; probe a static function whose callers are all built with -marm")
    } else {
        if image.elf.section(".gcc_except_table").is_some() && function.name.starts_with(b"_Z") {
            note!("a C++ exception that passes the return probe on {name} will end the program");
        }
        return Ok(());
    };
    Err(failure!("a return probe on {name} could crash the program: {danger}"))
}

pub fn check_not_ifunc(function: &Symbol) -> Result<()> {
    match function.kind {
        elf::STT_GNU_IFUNC => Err(failure!(
            "{} is an IFUNC: the symbol is the resolver, which runs once to pick an implementation; \
             probe that implementation (-F lists the functions)",
            function.text()
        )),
        _ => Ok(()),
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
