//! DWARF call frame information: `.eh_frame` and `.debug_frame`.

use super::isa::{self, TableQuirks};
use super::rule::{Rule, Step, Value, CALLER_SP};
use crate::arch::registers::Registers;
use crate::arch::{Abi, Endian};
use crate::symbols::elf::Elf;
use gimli::{BaseAddresses, CfaRule, CieOrFde, Reader as _, RegisterRule, RunTimeEndian, UnwindSection};
use object::elf::{PT_GNU_EH_FRAME, PT_LOAD};
use std::ops::Range;

type Reader<'a> = gimli::EndianSlice<'a, RunTimeEndian>;
type Fde<'a> = gimli::FrameDescriptionEntry<Reader<'a>>;

/// How every linker starts `.eh_frame_hdr`: version 1, then 32-bit relative pointers and count.
const USUAL_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

/// Room for a row's rules without allocation. Functions save at most the registers of the ABI.
pub struct Storage;

impl gimli::UnwindContextStorage<usize> for Storage {
    type Rules = [(gimli::Register, RegisterRule<usize>); 48];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 4];
}

pub struct Cfi {
    abi: Abi,
    registers: &'static Registers,
    quirks: &'static TableQuirks,
    is_debug_frame: bool,
    address: u64,
    bytes: Vec<u8>,
    /// What the addresses in `index` count from.
    origin: u64,
    /// Sorted: a function's start in the high half, and the offset of its entry in the low half.
    index: Vec<u64>,
}

impl Cfi {
    fn new(file: &Elf, is_debug_frame: bool, address: u64, bytes: Vec<u8>) -> Option<Cfi> {
        let origin = file.segment(PT_LOAD).map_or(0, |segment| segment.address);
        Some(Cfi {
            abi: file.arch,
            registers: file.arch.registers()?,
            quirks: &isa::backend(file.arch)?.tables,
            is_debug_frame,
            address,
            bytes,
            origin,
            index: Vec::new(),
        })
    }

    pub fn eh_frame(file: &Elf) -> Option<Cfi> {
        Cfi::by_header(file).or_else(|| {
            let section = file.section(".eh_frame")?;
            let mut cfi = Cfi::new(file, false, section.address, file.section_data(section)?)?;
            cfi.index = cfi.list(&cfi.eh_section());
            Some(cfi)
        })
    }

    /// Only the PC's build reads it, since it is seldom on a board and doubles the code.
    pub fn debug_frame(file: &Elf) -> Option<Cfi> {
        if !cfg!(feature = "pc") {
            return None;
        }
        let mut cfi = Cfi::new(file, true, 0, file.data_of(".debug_frame")?)?;
        cfi.index = cfi.list(&cfi.debug_section());
        Some(cfi)
    }

    /// The header has the index ready, and needs no section headers.
    fn by_header(file: &Elf) -> Option<Cfi> {
        let segment = file.segment(PT_GNU_EH_FRAME)?;
        let header =
            file.read(segment.offset, segment.file_size).filter(|bytes| bytes.starts_with(&USUAL_HEADER))?;
        let pointer = |at| Some(segment.address.wrapping_add(file.endian.u32(&header, at)? as i32 as u64));
        let address = pointer(4)?.wrapping_add(4);
        let size = file.section(".eh_frame").map(|section| section.size).or_else(|| {
            let mut loads = file.segments.iter().filter(|segment| segment.kind == PT_LOAD);
            loads.find_map(|load| load.file_size.checked_sub(address.checked_sub(load.address)?))
        })?;
        let mut cfi = Cfi::new(file, false, address, file.read_address(address, size)?)?;
        let count = (file.endian.u32(&header, 8)? as usize).min(header.len() / 8);
        cfi.index.reserve_exact(count);
        for at in (12..).step_by(8).take(count) {
            cfi.index.extend(cfi.index_entry(pointer(at)?, pointer(at + 4)?.wrapping_sub(address)));
        }
        Some(cfi)
    }

    fn index_entry(&self, start: u64, offset: u64) -> Option<u64> {
        let start = u32::try_from(start.checked_sub(self.origin)?).ok()?;
        Some(u64::from(start) << 32 | u64::from(u32::try_from(offset).ok()?))
    }

    fn list<'a>(&self, section: &impl UnwindSection<Reader<'a>>) -> Vec<u64> {
        let (bases, mut index) = (self.bases(), Vec::new());
        let mut entries = section.entries(&bases);
        while let Ok(Some(entry)) = entries.next() {
            let CieOrFde::Fde(partial) = entry else { continue };
            // Linkers leave the entries of discarded functions at address zero.
            if let Some(fde) =
                partial.parse(UnwindSection::cie_from_offset).ok().filter(|f| f.initial_address() != 0)
            {
                index.extend(self.index_entry(fde.initial_address(), fde.offset() as u64));
            }
        }
        index.sort_unstable();
        index
    }

    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default().set_eh_frame(self.address)
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new(
            &self.bytes,
            if self.abi.endian() == Endian::Big { RunTimeEndian::Big } else { RunTimeEndian::Little },
        )
    }

    fn vendor(&self) -> gimli::Vendor {
        match self.quirks.have_signing_state {
            true => gimli::Vendor::AArch64,
            false => gimli::Vendor::Default,
        }
    }

    fn eh_section(&self) -> gimli::EhFrame<Reader<'_>> {
        let mut section = gimli::EhFrame::from(self.reader());
        section.set_address_size(self.abi.word_size() as u8);
        section.set_vendor(self.vendor());
        section
    }

    fn debug_section(&self) -> gimli::DebugFrame<Reader<'_>> {
        let mut section = gimli::DebugFrame::from(self.reader());
        section.set_address_size(self.abi.word_size() as u8);
        section.set_vendor(self.vendor());
        section
    }

    fn entry<'a, S: UnwindSection<Reader<'a>>>(&self, section: &S, address: u64) -> Option<Fde<'a>> {
        let key = self.index_entry(address, u32::MAX.into())?;
        let offset = self.index[self.index.partition_point(|&entry| entry <= key).checked_sub(1)?] as u32;
        let fde =
            section.fde_from_offset(&self.bases(), (offset as usize).into(), S::cie_from_offset).ok()?;
        fde.contains(address).then_some(fde)
    }

    pub fn function_bounds(&self, address: u64) -> Option<Range<u64>> {
        let fde = match cfg!(feature = "pc") && self.is_debug_frame {
            true => self.entry(&self.debug_section(), address)?,
            false => self.entry(&self.eh_section(), address)?,
        };
        Some(fde.initial_address()..fde.end_address())
    }

    pub fn rule(&self, address: u64) -> Option<Rule> {
        match cfg!(feature = "pc") && self.is_debug_frame {
            true => self.rule_in(&self.debug_section(), address),
            false => self.rule_in(&self.eh_section(), address),
        }
    }

    fn rule_in<'a>(&self, section: &impl UnwindSection<Reader<'a>>, address: u64) -> Option<Rule> {
        let (regs, fde) = (self.registers, self.entry(section, address)?);
        let mut context = gimli::UnwindContext::<usize, Storage>::new_in();
        let row = fde.unwind_info_for_address(section, &self.bases(), &mut context, address).ok()?;
        let cfa_offset = self.quirks.cfa_offset;
        let expression =
            |found: &gimli::UnwindExpression<usize>| self.evaluate(found.get(section).ok()?.0, address);
        let sp = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Value::Reg((regs.from_dwarf)(register.0)?, i32::try_from(*offset).ok()?)
            }
            CfaRule::Expression(found) => expression(found)?,
        };
        let place = |register: u8| {
            let found = row.registers().find(|rule| (regs.from_dwarf)(rule.0 .0) == Some(register));
            Some(match found.map(|rule| &rule.1) {
                None | Some(RegisterRule::SameValue) => Value::Reg(register, 0),
                Some(RegisterRule::Offset(offset)) => {
                    Value::Load(CALLER_SP, i32::try_from(*offset).ok()?.checked_add(cfa_offset)?)
                }
                Some(RegisterRule::Register(other)) => Value::Reg((regs.from_dwarf)(other.0)?, 0),
                Some(RegisterRule::Expression(found)) => match expression(found)? {
                    Value::Reg(base, offset) => Value::Load(base, offset),
                    _ => return None,
                },
                Some(_) => return None,
            })
        };
        let column = fde.cie().return_address_register();
        let return_register = (regs.from_dwarf)(column.0)?;
        let pc = place(return_register)?;
        // gimli does not tell a register that is declared undefined from one that is never mentioned.
        if pc == Value::Reg(return_register, 0) && self.undefines(section, &fde, column, address) {
            return Some(Rule::Outermost);
        }
        let frame = regs.frame.map(|register| place(register).unwrap_or(Value::Unknown));
        Some(Rule::Step(Step { sp: sp.plus(-cfa_offset), pc, frame }))
    }

    /// Whether the return address is declared undefined by `address`, as a thread's first frame does.
    fn undefines<'a>(
        &self,
        section: &impl UnwindSection<Reader<'a>>,
        fde: &Fde<'a>,
        column: gimli::Register,
        address: u64,
    ) -> bool {
        use gimli::CallFrameInstruction::{AdvanceLoc, Undefined};
        let (bases, mut reached) = (self.bases(), fde.initial_address());
        for mut instructions in [fde.cie().instructions(section, &bases), fde.instructions(section, &bases)] {
            while let (true, Ok(Some(instruction))) = (reached <= address, instructions.next()) {
                match instruction {
                    Undefined { register } if register == column => return true,
                    AdvanceLoc { delta } => {
                        reached = reached
                            .saturating_add(fde.cie().code_alignment_factor().saturating_mul(delta.into()))
                    }
                    _ => {}
                }
            }
        }
        false
    }

    /// The expressions that compilers and linkers write: a register plus an offset, perhaps loaded.
    fn evaluate(&self, mut code: Reader, address: u64) -> Option<Value> {
        if let Some(value) = self.quirks.expression.and_then(|evaluate| evaluate(code.slice(), address)) {
            return Some(value);
        }
        let register =
            code.read_u8().ok()?.checked_sub(gimli::DW_OP_breg0.0).filter(|&number| number < 32)?;
        let base = (self.registers.from_dwarf)(register.into())?;
        let offset = i32::try_from(code.read_sleb128().ok()?).ok()?;
        match *code.slice() {
            [] => Some(Value::Reg(base, offset)),
            [operation] if operation == gimli::DW_OP_deref.0 => Some(Value::Load(base, offset)),
            _ => None,
        }
    }
}
