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
