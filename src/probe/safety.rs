//! Refuses the uprobes that would harm their process. The kernel checks next to nothing here.

use super::dwarf::Dwarf;
use super::image::{Image, Symbol};
use super::isa;
use crate::arch::InstructionLength;
use crate::message::Result;
use object::elf;

/// These save their return address and come back to it later, when a return probe no longer expects them.
const RETURN_TWICE: &[&str] = &["setjmp", "sigsetjmp", "vfork", "getcontext", "swapcontext"];

pub fn check_point(image: &Image, dwarf: Option<&Dwarf>, function: &Symbol, address: u64) -> Result<()> {
    let (name, offset) = (function.text(), address - function.start);
    isa::hazards(image.elf.arch).map_or(Ok(()), |hazards| (hazards.check_point)(image, function, address))?;
    let facts = image.elf.arch.facts();
    let starts_instruction = match facts.tracing.map(|facts| &facts.instruction_length) {
        Some(InstructionLength::ByFirstByte(length)) => {
            let code = image.elf.read_address(function.start, offset).unwrap_or_default();
            let mut at = 0;
            while let Some(&first_byte) = code.get(at) {
                at += length(first_byte);
            }
            at as u64 == offset
        }
        Some(InstructionLength::Unknown) | None => {
            offset == 0 || dwarf.is_some_and(|dwarf| dwarf.starts_row(address))
        }
        Some(InstructionLength::Fixed) => address & u64::from(facts.instructions.alignment - 1) == 0,
    };
    match starts_instruction {
        true => Ok(()),
        false => Err(failure!(
            "{name}+{offset} is not known to start an instruction, and a probe inside one would corrupt it: \
             probe a source line"
        )),
    }
}

/// Whether a probe at a function's entry is sure to be refused.
pub fn refuses_entry(image: &Image, function: &Symbol) -> bool {
    function.kind == elf::STT_GNU_IFUNC
        || image.elf.offset_of(function.start).is_none()
        || isa::hazards(image.elf.arch).is_some_and(|hazards| (hazards.refuses_entry)(image, function))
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
    } else if let Some(reason) =
        isa::hazards(image.elf.arch).and_then(|hazards| (hazards.of_return)(image, function))
    {
        reason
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
             probe that implementation, which -F lists unless the file is stripped",
            function.text()
        )),
        _ => Ok(()),
    }
}
