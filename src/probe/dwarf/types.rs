//! C's types: their sizes, members and names.

use super::{Die, Dwarf, Value, MOST_LINKS};
use crate::arch::Endian;
use crate::text::escape;
use gimli::constants as dw;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Signed,
    Unsigned,
    Pointer,
    Float,
    Array,
    Record,
    /// `void`, or a type that is not described here.
    Other,
}

#[derive(Clone, Copy)]
pub struct Type {
    pub class: Class,
    /// 0 if unknown.
    pub size: u64,
    /// Without typedefs and qualifiers.
    die: Option<Die>,
    /// How many of an array's dimensions have been indexed already.
    indexed: usize,
}

impl Type {
    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Signed | Class::Unsigned | Class::Pointer)
            && matches!(self.size, 1 | 2 | 4 | 8)
    }
}

pub struct Member {
    pub kind: Type,
    pub offset: u64,
    /// A bit-field's width, and its distance from the lowest bit of the integer at `offset`.
    pub bits: Option<(u64, u64)>,
}

impl Dwarf<'_> {
    /// The type of a variable or member, a function's result, or what a pointer points to.
    pub(super) fn kind_of(&self, typed: Die) -> Type {
        self.nested_kind(typed, MOST_LINKS)
    }

    fn nested_kind(&self, typed: Die, links_left: usize) -> Type {
        let other = Type { class: Class::Other, size: 0, die: None, indexed: 0 };
        let Some(die) = self.type_of(typed).filter(|_| links_left > 0) else { return other };
        let inner = || self.nested_kind(die, links_left - 1);
        let mut size = self.number(die, dw::DW_AT_byte_size).unwrap_or(0);
        let class = match (die.tag, self.number(die, dw::DW_AT_encoding).map(|code| gimli::DwAte(code as u8)))
        {
            (dw::DW_TAG_typedef | dw::DW_TAG_const_type | dw::DW_TAG_volatile_type, _) => return inner(),
            (dw::DW_TAG_restrict_type | dw::DW_TAG_atomic_type, _) => return inner(),
            (dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type, _) => {
                size = self.image.elf.word_size() as u64;
                Class::Pointer
            }
            (dw::DW_TAG_structure_type | dw::DW_TAG_union_type | dw::DW_TAG_class_type, _) => Class::Record,
            (dw::DW_TAG_array_type, _) => return self.array(die, 0, inner()),
            (_, Some(dw::DW_ATE_signed | dw::DW_ATE_signed_char)) => Class::Signed,
            (
                _,
                Some(dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_boolean | dw::DW_ATE_UTF),
            ) => Class::Unsigned,
            (_, Some(dw::DW_ATE_float)) => Class::Float,
            (dw::DW_TAG_enumeration_type, _) if inner().class == Class::Unsigned => Class::Unsigned,
            (dw::DW_TAG_enumeration_type, _) => Class::Signed,
            _ => Class::Other,
        };
        Type { class, size, die: Some(die), indexed: 0 }
    }

    /// What is left of an array of `element` after `indexed` subscripts.
    fn array(&self, die: Die, indexed: usize, element: Type) -> Type {
        let dimensions = self.children(die);
        let Some(left @ [_, ..]) = dimensions.get(indexed..) else { return element };
        let size = left.iter().try_fold(element.size, |size, &dimension| {
            let upper_bound = || self.number(dimension, dw::DW_AT_upper_bound)?.checked_add(1);
            size.checked_mul(self.number(dimension, dw::DW_AT_count).or_else(upper_bound)?)
        });
        Type { class: Class::Array, size: size.unwrap_or(0), die: Some(die), indexed }
    }

    /// What a pointer points to, or an array's element.
    pub(super) fn element(&self, outer: Type) -> Option<Type> {
        match (outer.class, outer.die?) {
            (Class::Pointer, die) => Some(self.kind_of(die)),
            (Class::Array, die) => Some(self.array(die, outer.indexed + 1, self.kind_of(die))),
            _ => None,
        }
    }

    /// Looks inside anonymous members and base classes too.
    pub(super) fn member(&self, record: Type, name: &str) -> Option<Member> {
        let (mut records, mut done) = (vec![(record, 0u64)], 0);
        while let Some(&(record, start)) = records.get(done).filter(|_| done < MOST_LINKS * MOST_LINKS) {
            done += 1;
            for die in self.children(record.die.filter(|_| record.class == Class::Record)?) {
                let is_stored = matches!(die.tag, dw::DW_TAG_member | dw::DW_TAG_inheritance)
                    && self.own(die, dw::DW_AT_declaration).is_none();
                let Some(offset) = self.member_offset(die).filter(|_| is_stored) else { continue };
                let (kind, offset) = (self.kind_of(die), start.checked_add(offset)?);
                match self.name(die) {
                    own if own == name.as_bytes() => return self.with_bits(die, kind, offset),
                    b"" if kind.class == Class::Record => records.push((kind, offset)),
                    _ => {}
                }
            }
        }
        None
    }

    fn member_offset(&self, member: Die) -> Option<u64> {
        match self.own(member, dw::DW_AT_data_member_location) {
            None => Some(0),
            Some(Value::Exprloc(mut code)) => {
                match gimli::Operation::parse(&mut code.0, self.units[member.unit].encoding()).ok()? {
                    gimli::Operation::PlusConstant { value } if code.0.is_empty() => Some(value),
                    _ => None,
                }
            }
            Some(value) => value.udata_value(),
        }
    }

    fn with_bits(&self, member: Die, kind: Type, offset: u64) -> Option<Member> {
        let Some(width) = self.number(member, dw::DW_AT_bit_size) else {
            return Some(Member { kind, offset, bits: None });
        };
        let unit_bits = 8 * Some(kind.size).filter(|_| kind.is_integer())?;
        let is_big = self.image.elf.endian == Endian::Big;
        // Counted in memory order. Before DWARF 5 it is from the highest bit of a storage unit.
        let position = match self.number(member, dw::DW_AT_bit_offset) {
            None => self.number(member, dw::DW_AT_data_bit_offset)?,
            Some(from_top) if is_big => from_top,
            Some(from_top) => {
                let storage = self.number(member, dw::DW_AT_byte_size).unwrap_or(kind.size);
                storage.wrapping_mul(8).wrapping_sub(from_top).wrapping_sub(width)
            }
        };
        // Starting at the field's own byte also suits a packed structure.
        let (byte, within) = match position % unit_bits {
            within if within.checked_add(width)? <= unit_bits => (position / unit_bits * kind.size, within),
            _ => (position / 8, position % 8),
        };
        let above = unit_bits.checked_sub(within + width)?;
        Some(Member {
            kind,
            offset: offset.checked_add(byte)?,
            bits: Some((width, if is_big { above } else { within })),
        })
    }

    /// As in a declaration, without qualifiers.
    pub fn type_name(&self, mut typed: Die) -> String {
        let mut suffix = String::new();
        for _ in 0..MOST_LINKS {
            let Some(die) = self.type_of(typed) else { break };
            let keyword = match die.tag {
                dw::DW_TAG_structure_type => "struct ",
                dw::DW_TAG_union_type => "union ",
                dw::DW_TAG_enumeration_type => "enum ",
                dw::DW_TAG_subroutine_type => "function",
                _ => "",
            };
            if !keyword.is_empty() || !self.name(die).is_empty() {
                return format!("{keyword}{}{suffix}", escape(self.name(die)));
            }
            suffix = match die.tag {
                dw::DW_TAG_pointer_type => format!("*{suffix}"),
                dw::DW_TAG_reference_type => format!("&{suffix}"),
                dw::DW_TAG_array_type => format!("[]{suffix}"),
                _ => suffix,
            };
            typed = die;
        }
        format!("void{suffix}")
    }
}
