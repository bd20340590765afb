//! Turns a variable's DWARF location into what a probe can do: take a register, add, and load.

use super::{Bytes, Die, Scope, Value};
use crate::message::Result;
use crate::probe::definition::{Base, Fetch};
use gimli::{constants as dw, Expression, Operation, RawLocListEntry as Entry};

/// `fetch + addend`.
#[derive(Clone)]
pub struct Sum {
    pub fetch: Fetch,
    pub addend: i64,
}

impl Sum {
    pub fn of(base: Base, addend: i64) -> Sum {
        Sum { fetch: Fetch::of(base), addend }
    }

    pub fn plus(mut self, more: i64) -> Sum {
        self.addend = self.addend.wrapping_add(more);
        self
    }

    /// What lies at this address.
    pub fn load(mut self) -> Sum {
        self.fetch.offsets.push(std::mem::take(&mut self.addend));
        self
    }

    fn constant(&self) -> Option<u64> {
        match self.fetch.base {
            Base::Constant(value) if self.fetch.offsets.is_empty() => {
                Some(value.wrapping_add(self.addend as u64))
            }
            _ => None,
        }
    }

    /// A probe cannot add to the value that it stores.
    pub fn fetch(self) -> Result<Fetch> {
        match (self.constant(), &self.fetch.base, self.fetch.offsets.is_empty()) {
            (Some(value), ..) => Ok(Fetch::of(Base::Constant(value))),
            (_, Base::InFile(_) | Base::Symbol(_), true) => Err(computed()),
            _ if self.addend == 0 => Ok(self.fetch),
            _ => Err(computed()),
        }
    }
}

#[derive(Clone)]
pub enum Location {
    Value(Sum),
    /// At this address.
    Memory(Sum),
    /// Sizes and parts, in memory order.
    Pieces(Vec<(u64, Option<Location>)>),
}

impl Location {
    pub fn register(register: u16) -> Location {
        Location::Value(Sum::of(Base::Register(register), 0))
    }

    pub fn pair(first: u16, second: u16) -> Location {
        Location::Pieces(vec![(4, Some(Location::register(first))), (4, Some(Location::register(second)))])
    }

    pub fn stack(register: u16, offset: i64) -> Location {
        Location::Memory(Sum::of(Base::Register(register), offset))
    }

    /// `size` bytes at `offset` of an object of `whole` bytes.
    pub fn part(self, offset: u64, size: u64, whole: u64) -> Result<Location> {
        match self {
            Location::Memory(address) => Ok(Location::Memory(address.plus(offset as i64))),
            Location::Value(_) if offset == 0 && size == whole => Ok(self),
            Location::Value(_) => Err(failure!("it shares a register with other members")),
            Location::Pieces(pieces) => {
                let (mut start, mut inside, mut covered) = (0u64, Vec::new(), 0u64);
                for (length, piece) in pieces {
                    let end = start.saturating_add(length);
                    if start <= offset && offset.saturating_add(size) <= end {
                        return piece.ok_or_else(optimised_out)?.part(offset - start, size, length);
                    }
                    if start == offset.saturating_add(covered) && covered < size {
                        covered = covered.saturating_add(length);
                        inside.push((length, piece));
                    }
                    start = end;
                }
                (covered == size).then_some(Location::Pieces(inside)).ok_or_else(optimised_out)
            }
        }
    }

    /// Whether `is_it` holds for any register that this reads, given that and whether it is an address.
    fn uses(&self, is_it: &dyn Fn(u16, bool) -> bool) -> bool {
        match self {
            Location::Pieces(pieces) => {
                pieces.iter().any(|piece| piece.1.as_ref().is_some_and(|p| p.uses(is_it)))
            }
            Location::Value(sum) | Location::Memory(sum) => {
                let is_address = matches!(self, Location::Memory(_)) || !sum.fetch.offsets.is_empty();
                matches!(sum.fetch.base, Base::Register(register) if is_it(register, is_address))
            }
        }
    }
}

pub fn optimised_out() -> crate::message::Error {
    failure!("it is optimised out here")
}

fn computed() -> crate::message::Error {
    failure!("it is optimised out here, into a computation that a probe cannot do")
}

impl<'a> Scope<'_, 'a> {
    /// Where a variable's value is at the site, if it is sure to be there.
    pub(super) fn locate(&self, variable: Die) -> Result<Location> {
        let (dwarf, site) = (self.dwarf, self.site);
        let (code, is_listed) = match dwarf.own(variable, dw::DW_AT_location) {
            Some(Value::Exprloc(code)) => (code, false),
            Some(list) => match self.listed(variable, list) {
                Some(code) => (code, true),
                // Clang's list for a parameter on the stack begins after the prologue.
                None if !dwarf.is_gcc(variable) => return self.passed(variable).ok_or_else(optimised_out),
                None => return Err(optimised_out()),
            },
            None => return self.constant(variable).ok_or_else(optimised_out),
        };
        let location = self.evaluate(variable, code, true);
        let is_static = location
            .as_ref()
            .is_ok_and(|found| matches!(found, Location::Memory(_)) && !found.uses(&|_, _| true));
        if is_static {
            return location;
        }
        if self.is_return {
            return Err(failure!("it is gone when the function returns; a return probe has $retval"));
        }
        if site.is_entry && variable.tag != dw::DW_TAG_formal_parameter {
            return Err(failure!("it has no value yet; probe a later line"));
        }
        let function = site.scopes[0];
        let (is_gcc, is_unoptimised) = (dwarf.is_gcc(function), dwarf.is_unoptimised(function));
        // Clang may list the halves of a parameter low first on a big-endian machine too.
        if let (false, Ok(found @ Location::Pieces(_)), Some(passed)) =
            (is_gcc, &location, self.passed(variable))
        {
            if !found.uses(&|register, _| !passed.uses(&|other, _| other == register)) {
                return Ok(passed);
            }
        }
        let is_split =
            matches!(&location, Ok(found @ Location::Pieces(_)) if found.uses(&|_, is_address| !is_address));
        let may_be_swapped =
            dwarf.regs.abi.facts().tracing.is_some_and(|facts| facts.clang_swaps_register_pairs);
        if is_split && !is_gcc && may_be_swapped {
            let unsure = || {
                failure!("Clang may describe its two registers in the wrong order here; probe the function's entry")
            };
            return self.passed(variable).ok_or_else(unsure);
        }
        // Only GCC's lists describe a prologue. Anything else tells where the value is after it, which
        // is where it was before only if that is a register that carries arguments.
        let arrives_there = |found: &Location| {
            !is_unoptimised
                && !found
                    .uses(&|register, is_address| is_address || !dwarf.regs.arguments.contains(&register))
        };
        if is_listed && is_gcc || location.as_ref().is_ok_and(arrives_there) {
            return location;
        }
        let too_early = || failure!("the prologue has not stored it yet; probe a line of the body");
        if site.address == self.function.start {
            return self.passed(variable).ok_or_else(too_early);
        }
        let is_in_frame =
            !is_listed || location.as_ref().is_ok_and(|found| found.uses(&|_, is_address| is_address));
        let prologue = self.function.start..dwarf.prologue_end(function).unwrap_or(u64::MAX);
        if is_in_frame && prologue.contains(&site.address) {
            return Err(too_early());
        }
        // Clang's frame base is a register, which its epilogue changes without a word in DWARF.
        if is_in_frame && !is_gcc && !dwarf.starts_row(site.address) {
            return Err(failure!("its frame may be gone by this instruction; probe a source line"));
        }
        if site.is_entry
            && site.is_inlined
            && !is_unoptimised
            && !is_listed
            && location.as_ref().is_ok_and(|l| matches!(l, Location::Memory(_)))
        {
            return Err(failure!("this inlined copy may not have stored it yet; probe a line of the body"));
        }
        location
    }

    /// Where the caller has put a parameter, if the site is the function's first instruction.
    fn passed(&self, parameter: Die) -> Option<Location> {
        let is_start = self.site.address == self.function.start && !self.site.is_inlined && !self.is_return;
        // `.isra` and `.constprop` copies have a convention of their own.
        let function = self.site.function().filter(|_| is_start && !self.function.name.contains(&b'.'))?;
        self.dwarf.passed_in(function, parameter)
    }

    fn listed(&self, variable: Die, list: Value<'a>) -> Option<Expression<Bytes<'a>>> {
        let (dwarf, address) = (self.dwarf, self.site.address + self.site.padding);
        let (file, unit) = (dwarf.source_of(variable.unit).1, &dwarf.units[variable.unit]);
        let mut entries = file.attr_locations(unit, list).ok()??;
        loop {
            let mut raw = entries.next_raw().ok()??;
            if let Entry::StartxEndx { begin, end, data } = raw {
                let (begin, end) = (file.address(unit, begin).ok()?, file.address(unit, end).ok()?);
                raw = Entry::StartEnd { begin, end, data };
            }
            // GCC gives an empty range to a value that changes before the first instruction has run,
            // and gimli would skip it.
            if let Entry::AddressOrOffsetPair { begin, end, .. }
            | Entry::OffsetPair { begin, end, .. }
            | Entry::StartEnd { begin, end, .. } = &mut raw
            {
                *end = end.saturating_add((self.site.is_entry && begin == end).into());
            } else if let Entry::StartLength { length, .. } | Entry::StartxLength { length, .. } = &mut raw {
                *length = (*length).max(self.site.is_entry.into());
            }
            let entry = entries.convert_raw(raw).ok()?;
            if let Some(entry) = entry.filter(|entry| (entry.range.begin..entry.range.end).contains(&address))
            {
                return Some(entry.data);
            }
        }
    }

    fn constant(&self, variable: Die) -> Option<Location> {
        let value = match self.dwarf.inherited(variable, dw::DW_AT_const_value)?.1 {
            Value::Block(data) if data.len() <= 8 => self.dwarf.image.elf.endian.uint(data.slice()),
            _ => self.dwarf.number(variable, dw::DW_AT_const_value)?,
        };
        Some(Location::Value(Sum::of(Base::Constant(value), 0)))
    }

    fn frame_base(&self) -> Result<Sum> {
        let function = *self.site.scopes.first().ok_or_else(computed)?;
        let code = match self.dwarf.own(function, dw::DW_AT_frame_base).ok_or_else(computed)? {
            Value::Exprloc(code) => code,
            list => self.listed(function, list).ok_or_else(computed)?,
        };
        match self.evaluate(function, code, false)? {
            Location::Value(base) | Location::Memory(base) => Ok(base),
            Location::Pieces(_) => Err(computed()),
        }
    }

    fn evaluate(
        &self,
        owner: Die,
        Expression(mut code): Expression<Bytes<'a>>,
        has_frame: bool,
    ) -> Result<Location> {
        let (dwarf, unit) = (self.dwarf, &self.dwarf.units[owner.unit]);
        let register = |register: u16, addend| match dwarf.regs.is_general(register) {
            true => Ok(Sum::of(Base::Register(register), addend)),
            false => {
                Err(failure!("it is in a floating-point or special register, which a probe cannot read"))
            }
        };
        let constant = |value: u64| Sum::of(Base::Constant(value), 0);
        let finish =
            |top: Option<Sum>, is_value| top.map(if is_value { Location::Value } else { Location::Memory });
        let (mut stack, mut is_value, mut pieces) = (Vec::<Sum>::new(), false, Vec::new());
        while !code.is_empty() {
            let operation = Operation::parse(&mut code, unit.encoding()).map_err(|_| computed())?;
            is_value |= matches!(operation, Operation::Register { .. } | Operation::ImplicitValue { .. });
            let mut pop = || stack.pop().ok_or_else(computed);
            let pushed = match operation {
                Operation::Register { register: number } => register(number.0, 0)?,
                Operation::RegisterOffset { register: number, offset, .. } => register(number.0, offset)?,
                Operation::FrameOffset { offset } if has_frame => self.frame_base()?.plus(offset),
                Operation::CallFrameCFA => {
                    let cfa = dwarf.cfa(self.site.address + self.site.padding);
                    let (number, offset) =
                        cfa.ok_or_else(|| failure!("no call frame information tells where its frame is"))?;
                    register(number, offset)?
                }
                Operation::Address { address } => self.static_address(address)?,
                Operation::AddressIndex { index } => {
                    self.static_address(dwarf.file.address(unit, index).map_err(|_| computed())?)?
                }
                Operation::UnsignedConstant { value } => constant(value),
                Operation::SignedConstant { value } => constant(value as u64),
                Operation::ImplicitValue { data } if data.len() <= 8 => {
                    constant(dwarf.image.elf.endian.uint(data.slice()))
                }
                Operation::PlusConstant { value } => pop()?.plus(value as i64),
                Operation::Plus | Operation::Minus => {
                    let amount = pop()?.constant().ok_or_else(computed)? as i64;
                    pop()?.plus(if operation == Operation::Plus { amount } else { amount.wrapping_neg() })
                }
                Operation::Deref { size, space: false, .. }
                    if usize::from(size) == dwarf.image.elf.word_size() =>
                {
                    pop()?.load()
                }
                Operation::StackValue => {
                    is_value = true;
                    continue;
                }
                Operation::Piece { size_in_bits, bit_offset: None } if size_in_bits % 8 == 0 => {
                    pieces.push((size_in_bits / 8, finish(stack.pop(), std::mem::take(&mut is_value))));
                    continue;
                }
                Operation::TLS => return Err(failure!("it is thread-local, which a probe cannot read")),
                _ => return Err(computed()),
            };
            stack.push(pushed);
        }
        match pieces.is_empty() {
            true => finish(stack.pop(), is_value).ok_or_else(optimised_out),
            false => Ok(Location::Pieces(pieces)),
        }
    }

    /// A link-time address, in a form that holds wherever the file is loaded.
    pub(super) fn static_address(&self, address: u64) -> Result<Sum> {
        let image = self.dwarf.image;
        if !self.dwarf.is_kernel {
            // Only a program has `DT_DEBUG`.
            if image.is_exported(address) && image.elf.dynamic(object::elf::DT_DEBUG).is_none() {
                return Err(failure!("the library exports it, so a program may use a copy of its own"));
            }
            let probe_offset =
                image.elf.offset_of(self.site.address).filter(|_| address != 0).ok_or_else(optimised_out)?;
            return Ok(Sum::of(
                Base::InFile(address.wrapping_sub(self.site.address).wrapping_add(probe_offset)),
                0,
            ));
        }
        let holder = image
            .symbols(&|s| s.kind == object::elf::STT_OBJECT && address.wrapping_sub(s.start) < s.size)
            .pop();
        let is_unique = |name: &[u8]| {
            image.elf.kind != object::elf::ET_REL && image.symbols(&|s| s.name == name).len() == 1
        };
        let holder = holder.filter(|holder| is_unique(holder.name));
        let holder = holder.ok_or_else(|| failure!("the kernel could take another symbol for it"))?;
        Ok(Sum::of(Base::Symbol(crate::text::escape(holder.name)), (address - holder.start) as i64))
    }
}
