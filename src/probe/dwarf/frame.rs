//! A function's frame: its base by the call frame information, and its parameters at entry.

use super::location::Location;
use super::types::Class;
use super::{bytes, Bytes, Die, Dwarf, Value};
use crate::arch::Endian;
use crate::text::words;
use crate::unwind::CfiStorage;
use gimli::{constants as dw, BaseAddresses, CfaRule, DebugFrame, EhFrame, UnwindContext, UnwindSection};
use object::elf;

const C_LANGUAGES: [u8; 12] = [0x01, 0x02, 0x04, 0x0c, 0x19, 0x1a, 0x1d, 0x21, 0x2a, 0x2b, 0x2c, 0x3e];

impl Dwarf<'_> {
    /// The canonical frame address at `address`, as a register and an offset.
    pub(super) fn cfa(&self, address: u64) -> Option<(u16, i64)> {
        fn find<'a, S: UnwindSection<Bytes<'a>>>(
            table: S,
            bases: &BaseAddresses,
            at: u64,
        ) -> Option<(u16, i64)> {
            let mut context = UnwindContext::<usize, CfiStorage>::new_in();
            match table.unwind_info_for_address(bases, &mut context, at, S::cie_from_offset).ok()?.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => Some((register.0, *offset)),
                CfaRule::Expression(_) => None,
            }
        }
        let file = &self.image.elf;
        let data = self.image.debug_section(".debug_frame");
        let mut table = DebugFrame::from(bytes(&data, file.endian));
        table.set_address_size(file.word_size() as u8);
        find(table, &BaseAddresses::default(), address).or_else(|| {
            let section = file.section(".eh_frame").filter(|_| file.kind != elf::ET_REL)?;
            let data = file.section_data(section)?;
            let mut table = EhFrame::from(bytes(&data, file.endian));
            table.set_address_size(file.word_size() as u8);
            find(table, &BaseAddresses::default().set_eh_frame(section.address), address)
        })
    }

    pub(super) fn is_gcc(&self, die: Die) -> bool {
        self.text(self.root(die.unit), dw::DW_AT_producer).starts_with(b"GNU ")
    }

    fn parameters(&self, function: Die) -> Vec<Die> {
        let mut parameters = self.children(function);
        parameters.retain(|die| die.tag == dw::DW_TAG_formal_parameter);
        parameters
    }

    /// Whether the prologue copies each parameter to a home for good, which is all that DWARF then tells.
    pub(super) fn is_unoptimised(&self, function: Die) -> bool {
        let is_gcc = self.is_gcc(function);
        let flags = words(self.text(self.root(function.unit), dw::DW_AT_producer));
        let has_home = |parameter: &Die| match self.own(*parameter, dw::DW_AT_location) {
            Some(Value::Exprloc(code)) => is_gcc || matches!(code.0.slice(), [0x70..=0x8f | 0x91, ..]),
            // Clang gives a list to a structure that it copies, and then marks the prologue's end too early.
            _ => false,
        };
        // Clang describes a function's calls only when it optimises.
        let describes_calls = [dw::DW_AT_call_all_calls, dw::DW_AT_GNU_all_call_sites]
            .map(|name| self.own(function, name).is_some());
        // It marks the prologue's end too early in a function that returns a structure, too.
        let result = self.kind_of(function);
        let returns_scalar =
            self.type_of(function).is_none() || result.is_integer() || result.class == Class::Float;
        (is_gcc || describes_calls == [false; 2] && returns_scalar)
            && flags.filter(|flag| flag.starts_with(b"-O")).last().is_none_or(|level| level == b"-O0")
            && self.parameters(function).iter().all(has_home)
    }

    /// Where the calling convention puts a parameter. Known only while the result and every parameter
    /// so far is an integer or pointer, and only if the compiler was not free to choose another.
    pub(super) fn passed_in(&self, function: Die, parameter: Die) -> Option<Location> {
        let language = self.number(self.root(function.unit), dw::DW_AT_language)?;
        let is_bound = self.is_gcc(function)
            || self.number(function, dw::DW_AT_external).is_some()
            || self.is_unoptimised(function);
        let result = self.kind_of(function);
        if !C_LANGUAGES.iter().any(|&known| language == u64::from(known))
            || !is_bound
            || self.number(function, dw::DW_AT_calling_convention).is_some_and(|convention| convention != 1)
            || self.type_of(function).is_some()
                && !result.is_integer()
                && (result.class != Class::Float || result.size > 8)
        {
            return None;
        }
        // A copy may list its parameters in any order; the entry that it is a copy of has them as declared.
        let abstract_of =
            |die| self.own(die, dw::DW_AT_abstract_origin).and_then(|to| self.follow(die, to)).unwrap_or(die);
        let (regs, word) = (self.regs, self.image.elf.word_size() as u64);
        let (mut next_register, mut next_slot) = (0usize, 0u64);
        for declared in self.parameters(abstract_of(function)) {
            let size = Some(self.kind_of(declared)).filter(|kind| kind.is_integer())?.size;
            let count = size.div_ceil(word);
            next_register = next_register.next_multiple_of(count as usize) + count as usize;
            let location = match regs.arguments.get(next_register - count as usize..next_register) {
                Some(&[only]) => Location::register(only),
                Some(&[first, second]) => Location::pair(first, second),
                _ => {
                    next_slot = next_slot.next_multiple_of(count * word) + count * word;
                    let length = if self.image.elf.endian == Endian::Big { size } else { count * word };
                    Location::stack(
                        regs.stack_pointer,
                        i64::from(regs.stack_arguments) + (next_slot - length) as i64,
                    )
                }
            };
            if declared == abstract_of(parameter) {
                return Some(location);
            }
        }
        None
    }
}
