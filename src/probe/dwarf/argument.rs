//! From `file->f_mode:u` to a fetch argument.

use super::location::{optimised_out, Location, Sum};
use super::types::{Class, Type};
use super::{Die, Dwarf, Site};
use crate::arch::pt_regs::PtRegs;
use crate::arch::Endian;
use crate::message::{Error, Result};
use crate::probe::definition::{Argument, Base, Fetch, Kind};
use crate::probe::image::Symbol;
use crate::probe::spec::{Accessor, ArgumentSpec, RESULT};
use crate::text::escape;
use gimli::constants as dw;

/// What can be seen from a site. Its errors give only the reason, with the variable as "it".
pub struct Scope<'s, 'a> {
    pub dwarf: &'s Dwarf<'a>,
    pub site: &'s Site,
    /// The function whose code holds the site.
    pub function: &'s Symbol<'a>,
    pub is_return: bool,
}

struct Object {
    location: Location,
    kind: Type,
    bits: Option<(u64, u64)>,
}

fn high_first<T>(first: T, second: T, regs: &PtRegs) -> (T, T) {
    match regs.abi.endian() {
        Endian::Big => (first, second),
        Endian::Little => (second, first),
    }
}

/// A 64-bit result on a 32-bit machine.
pub fn result_pair(name: String, kind: Kind, regs: &PtRegs) -> Argument {
    let (high, low) = high_first(regs.result, regs.result + 1, regs);
    Argument { name, fetch: Fetch::of(Base::Register(high)), low: Some(Fetch::of(Base::Register(low))), kind }
}

/// Fetches a 64-bit constant, or a 64-bit value in memory, as two halves.
pub fn split_in_halves(argument: &mut Argument, regs: &PtRegs) {
    if argument.low.is_some() || !matches!(argument.kind, Kind::Integer { size: 8, .. }) {
        return;
    }
    let mut second = argument.fetch.clone();
    let (high, low) = match (second.offsets.last_mut(), &argument.fetch.base) {
        (Some(offset), _) => {
            *offset = offset.wrapping_add(4);
            high_first(argument.fetch.clone(), second, regs)
        }
        (None, &Base::Constant(value)) => (Fetch::of(Base::Constant(value >> 32)), second),
        _ => return,
    };
    (argument.fetch, argument.low) = (high, Some(low));
}

impl Scope<'_, '_> {
    /// The function's variables in scope, innermost first, with the hidden ones left out.
    pub fn variables(&self) -> Vec<(String, Die)> {
        let (dwarf, mut found) = (self.dwarf, Vec::<(String, Die)>::new());
        for &scope in self.site.scopes.iter().rev() {
            // What a copy has lost is still in the original, and still hides a global of its name.
            for die in
                [Some(scope), dwarf.origin(scope)].into_iter().flatten().flat_map(|die| dwarf.children(die))
            {
                let name = escape(dwarf.name(die));
                let is_variable = matches!(die.tag, dw::DW_TAG_variable | dw::DW_TAG_formal_parameter);
                if is_variable && !name.is_empty() && !found.iter().any(|other| other.0 == name) {
                    found.push((name, die));
                }
            }
            if scope.is_function() {
                break;
            }
        }
        found
    }

    /// Why a variable cannot be fetched.
    pub fn problem(&self, variable: Die) -> Option<Error> {
        match self.locate(variable) {
            Ok(Location::Value(value)) => value.fetch().err(),
            other => other.err(),
        }
    }

    fn variable(&self, name: &str) -> Result<(Die, Location)> {
        let dwarf = self.dwarf;
        let function = self.site.function().ok_or_else(|| failure!("this function was not built with -g"))?;
        if let Some((_, local)) = self.variables().into_iter().find(|variable| variable.0 == name) {
            if dwarf.own(local, dw::DW_AT_declaration).is_none() {
                // A static variable's address is only in the original.
                let is_static = |(_, value): &(Die, _)| matches!(value, super::Value::Exprloc(code) if matches!(code.0.slice(), [0x03 | 0xa1 | 0xfb, ..]));
                let owner = dwarf
                    .inherited(local, dw::DW_AT_location)
                    .filter(is_static)
                    .map_or(local, |found| found.0);
                return Ok((local, self.locate(owner)?));
            }
        }
        let mut globals = dwarf.children(dwarf.root(dwarf.origin(function).unwrap_or(function).unit));
        globals.retain(|&die| die.tag == dw::DW_TAG_variable && dwarf.name(die) == name.as_bytes());
        if let Some(&defined) = globals.iter().find(|&&die| dwarf.own(die, dw::DW_AT_declaration).is_none()) {
            return Ok((defined, self.locate(defined)?));
        }
        let declared =
            *globals.first().ok_or_else(|| failure!("there is no variable {name} here; -V lists them"))?;
        let is_it =
            |s: &Symbol| s.kind == object::elf::STT_OBJECT && !s.is_local && s.name == name.as_bytes();
        let symbol =
            dwarf.image.symbols(&is_it).pop().ok_or_else(|| failure!("it is defined in another file"))?;
        Ok((declared, Location::Memory(self.static_address(symbol.start)?)))
    }

    fn result(&self) -> Result<Object> {
        let (dwarf, regs) = (self.dwarf, self.dwarf.regs);
        let function = self.site.function().ok_or_else(optimised_out)?;
        let kind = dwarf.kind_of(function);
        // A compiler drops a result that no caller uses, and then marks or renames the function.
        let is_changed = dwarf.number(function, dw::DW_AT_calling_convention)
            == Some(dw::DW_CC_nocall.0.into())
            || crate::text::find(self.function.name, b".isra").is_some();
        let location = match kind.size > regs.abi.word_size() as u64 {
            _ if !kind.is_integer() => return Err(failure!("the function returns no integer or pointer")),
            _ if is_changed => return Err(failure!("it may be optimised out of this copy of the function")),
            true => Location::pair(regs.result, regs.result + 1),
            false => Location::register(regs.result),
        };
        Ok(Object { location, kind, bits: None })
    }

    fn pointer(&self, location: Location) -> Result<Sum> {
        let word = self.dwarf.regs.abi.word_size() as u64;
        match location.part(0, word, word)? {
            Location::Value(value) => Ok(value),
            Location::Memory(address) => Ok(address.load()),
            Location::Pieces(_) => Err(optimised_out()),
        }
    }

    fn step(&self, Object { mut location, mut kind, .. }: Object, step: Accessor) -> Result<Object> {
        let (dwarf, whole) = (self.dwarf, kind.size);
        let element = dwarf.element(kind);
        if kind.class == Class::Pointer {
            location = Location::Memory(self.pointer(location)?);
        }
        let (offset, bits);
        (kind, offset, bits) = match step {
            Accessor::Index(index) => {
                let element = element.filter(|element| element.size != 0);
                let element = element
                    .ok_or_else(|| failure!("[{index}] needs an array or a pointer to a known type"))?;
                (element, (index as u64).wrapping_mul(element.size), None)
            }
            Accessor::Member(name) => {
                let record = element.unwrap_or(kind);
                let member = dwarf.member(record, name).ok_or_else(|| match (record.class, record.size) {
                    (Class::Record, 0) => {
                        failure!("the function's source file does not define that structure")
                    }
                    _ => failure!("there is no member {name}"),
                })?;
                (member.kind, member.offset, member.bits)
            }
        };
        Ok(Object { location: location.part(offset, kind.size, whole)?, kind, bits })
    }

    pub fn argument(&self, wanted: &ArgumentSpec) -> Result<Argument> {
        let mut object = if wanted.variable == RESULT {
            self.result()?
        } else {
            let (variable, location) = self.variable(wanted.variable)?;
            Object { location, kind: self.dwarf.kind_of(variable), bits: None }
        };
        for &step in &wanted.accessors {
            object = self.step(object, step)?;
        }
        let Object { location, kind, bits } = object;
        let (name, regs) = (wanted.name.clone(), self.dwarf.regs);
        let own_style = if kind.class == Class::Signed { "s" } else { "x" };
        let (style, size) = match (wanted.cast.unwrap_or(own_style), wanted.cast.map(Kind::parse)) {
            (style @ ("s" | "u" | "x"), _) => (char::from(style.as_bytes()[0]), kind.size),
            // Beyond the variable's own size lie other things.
            (_, Some(Kind::Integer { style, size })) => (style, kind.size.min(size.into())),
            (cast, _) => {
                let is_sequence = matches!(cast, "string" | "ustring") || cast.ends_with("]");
                let fetch = match (kind.class, location) {
                    (Class::Pointer, location) if is_sequence => self.pointer(location)?.load().fetch()?,
                    (Class::Pointer, location) if cast.starts_with("sym") => {
                        self.pointer(location)?.fetch()?
                    }
                    (Class::Array, Location::Memory(address)) if is_sequence => address.load().fetch()?,
                    _ => return Err(failure!("its type does not suit `:{cast}`")),
                };
                return Ok(Argument { name, fetch, low: None, kind: Kind::Other(cast.into()) });
            }
        };
        match kind.class {
            _ if kind.is_integer() => {}
            Class::Float
                if wanted.cast.is_some() && style == 'x' && size == kind.size && matches!(size, 4 | 8) => {}
            Class::Float if matches!(kind.size, 4 | 8) => {
                return Err(failure!("a probe cannot print floating point; `:x` shows its bits"))
            }
            Class::Array => return Err(failure!("it is an array: name an element, or cast to `:string`")),
            Class::Record => return Err(failure!("it is no integer or pointer: name a member")),
            _ => return Err(failure!("it is no integer or pointer that a probe can print")),
        }
        if let Some((width, shift)) = bits {
            if style == 's' {
                return Err(failure!("a probe cannot extend the sign of a bit-field; `:u` shows its bits"));
            }
            let kind_text = format!("b{width}@{shift}/{}", 8 * kind.size);
            return Ok(Argument {
                name,
                fetch: self.scalar(location, kind.size, kind.size)?,
                low: None,
                kind: Kind::Other(kind_text),
            });
        }
        let (whole, kind) = (kind.size, Kind::Integer { style, size: size as u8 });
        let location = location.part(0, whole, whole)?;
        if matches!(location, Location::Pieces(_)) && whole == 8 {
            let (high, low) = high_first(0, 4, regs);
            let half = |offset, size| self.scalar(location.clone().part(offset, 4, 8)?, size, 4);
            return Ok(match size {
                8 => Argument { name, fetch: half(high, 4)?, low: Some(half(low, 4)?), kind },
                _ => Argument { name, fetch: half(low, size)?, low: None, kind },
            });
        }
        let mut argument = Argument { name, fetch: self.scalar(location, size, whole)?, low: None, kind };
        if size > regs.abi.word_size() as u64 && argument.fetch.offsets.is_empty() {
            split_in_halves(&mut argument, regs);
        }
        Ok(argument)
    }

    /// The low `size` bytes of an integer of `whole` bytes.
    fn scalar(&self, location: Location, size: u64, whole: u64) -> Result<Fetch> {
        let regs = self.dwarf.regs;
        let word = regs.abi.word_size() as u64;
        let low_end = |whole: u64| high_first(0, whole - size, regs).1 as i64;
        match location {
            Location::Memory(address) => address.plus(low_end(whole)).load().fetch(),
            Location::Value(value) => {
                let mut fetch = value.fetch()?;
                if size > word && !(matches!(fetch.base, Base::Constant(_)) && fetch.offsets.is_empty()) {
                    return Err(optimised_out());
                }
                // DWARF has loaded a whole word here, and the probe will load only `size` bytes.
                if let Some(offset) = fetch.offsets.last_mut() {
                    *offset = offset.wrapping_add(low_end(word));
                }
                Ok(fetch)
            }
            Location::Pieces(_) => Err(optimised_out()),
        }
    }
}
