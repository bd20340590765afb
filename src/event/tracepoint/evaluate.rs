//! Evaluates an expression of `print fmt` for one event, with the integer widths of its kernel.

use super::expression::{Function, Node, Op, Width};
use super::{extend, Field, Shape};
use crate::arch::Endian;
use crate::text::hex;
use std::borrow::Cow;
use std::fmt::Write;

#[derive(Clone, Copy)]
pub struct Integer {
    /// Extended to 64 bits as its sign says.
    pub bits: u64,
    size: usize,
    signed: bool,
}

impl Integer {
    /// With C's promotion of narrow types to `int`.
    #[inline(never)]
    fn new(bits: u64, size: usize, signed: bool) -> Integer {
        Integer { bits: extend(bits, size, signed), size: size.max(4), signed: signed || size < 4 }
    }
}

pub enum Value<'a> {
    Integer(Integer),
    /// Has no arithmetic, since the size of what it points to is unknown.
    Pointer(u64),
    Bytes(Cow<'a, [u8]>),
}

pub struct Event<'a> {
    pub fields: &'a [Field],
    pub raw: &'a [u8],
    pub endian: Endian,
    pub long_size: usize,
}

impl<'a> Event<'a> {
    /// `None` where the value cannot be known.
    pub fn value(&self, node: &'a Node) -> Option<Value<'a>> {
        let operand = |index: usize| self.integer(node.operands.get(index)?);
        Some(Value::Integer(match &node.op {
            Op::Number(bits, kind) => Integer::new(*bits, kind.size(self.long_size)?, kind.signed),
            Op::Text(text) => return Some(Value::Bytes(Cow::Borrowed(text))),
            Op::Field(index) => match &self.fields[*index] {
                field if field.shape == Shape::Scalar => {
                    Integer::new(field.integer(self.raw, self.endian)?, field.size, field.signed)
                }
                field => return Some(Value::Bytes(Cow::Borrowed(field.bytes(self.raw, self.endian)?))),
            },
            Op::Unknown | Op::Entry => return None,
            Op::Unary(operator) => {
                let Integer { bits, size, signed } = operand(0)?;
                match operator {
                    b'-' => Integer::new(bits.wrapping_neg(), size, signed),
                    b'~' => Integer::new(!bits, size, signed),
                    b'!' => truth(bits == 0),
                    _ => Integer::new(bits, size, signed),
                }
            }
            Op::Binary(operator) => binary(operator, operand(0)?, operand(1)?)?,
            Op::Choice => return self.value(&node.operands[if operand(0)?.bits != 0 { 1 } else { 2 }]),
            Op::Cast(to) => {
                let bits = match self.value(&node.operands[0])? {
                    value if to.width == Width::Unknown => return Some(value),
                    Value::Integer(Integer { bits, .. }) | Value::Pointer(bits) => bits,
                    bytes => return Some(bytes),
                };
                if to.width == Width::Pointer {
                    return Some(Value::Pointer(bits));
                }
                Integer::new(bits, to.size(self.long_size)?, to.signed)
            }
            Op::SizeOf(kind) => Integer::new(kind.size(self.long_size)? as u64, self.long_size, false),
            Op::Index => {
                let Op::Field(index) = node.operands[0].op else { return None };
                let field = self.fields.get(index).filter(|field| field.shape != Shape::Scalar)?;
                let at = operand(1)?.bits.try_into().ok()?;
                let bits = field.element(self.raw, self.endian, self.long_size, at)?;
                Integer::new(bits, field.element_size(self.long_size), field.signed)
            }
            Op::Join => Integer::new(operand(0)?.bits << 32 | operand(1)?.bits & 0xffff_ffff, 8, false),
            Op::Call(Function::Identity) => return self.value(node.operands.first()?),
            Op::Call(Function::Length) => truth(false).with(self.bytes(node.operands.first()?)?.len() as u64),
            Op::Call(function) => return Some(Value::Bytes(self.call(*function, &node.operands)?.into())),
        }))
    }

    #[inline(never)]
    fn integer(&self, node: &'a Node) -> Option<Integer> {
        match self.value(node)? {
            Value::Integer(integer) => Some(integer),
            _ => None,
        }
    }

    #[inline(never)]
    fn bytes(&self, node: &'a Node) -> Option<Cow<'a, [u8]>> {
        match self.value(node)? {
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    fn call(&self, function: Function, operands: &'a [Node]) -> Option<Vec<u8>> {
        let [first, second, rest @ ..] = operands else { return None };
        match function {
            Function::Flags => return self.names(first, Some(&self.bytes(second)?), rest),
            Function::Symbolic => return self.names(first, None, &operands[1..]),
            _ => {}
        }
        let size = if function == Function::Array { self.integer(rest.first()?)?.bits } else { 1 };
        let length = self.integer(second)?.bits.checked_mul(size).filter(|_| matches!(size, 1..=8))?;
        let bytes = self.bytes(first)?;
        let mut text = String::new();
        for element in bytes.get(..length.try_into().ok()?)?.chunks(size as usize) {
            if !text.is_empty() && function != Function::HexString {
                text.push(' ');
            }
            let _ = match function {
                Function::Array => write!(text, "{}", self.endian.uint(element)),
                _ => text.write_str(&hex(element)),
            };
        }
        Some(text.into_bytes())
    }

    /// With a `separator`, the names of the bits that are set; without, the name of the value.
    /// What has no name is shown in hexadecimal.
    fn names(&self, value: &'a Node, separator: Option<&[u8]>, table: &'a [Node]) -> Option<Vec<u8>> {
        let Integer { bits, size, .. } = self.integer(value)?;
        let mut left = extend(bits, size, false);
        let mut text = Vec::new();
        let mut add = |name: &[u8]| {
            text.extend_from_slice(separator.filter(|_| !text.is_empty()).unwrap_or(b""));
            text.extend_from_slice(name);
        };
        for entry in table {
            let [key, name] = &entry.operands[..] else { continue };
            let (Some(key), Some(name)) = (self.integer(key), self.bytes(name)) else { continue };
            let key = extend(key.bits, size.max(key.size * usize::from(!key.signed)), false);
            if separator.is_none() && key == left {
                return Some(name.into_owned());
            }
            if separator.is_some() && key != 0 && left & key == key {
                add(&name);
                left &= !key;
            }
        }
        if left != 0 || separator.is_none() {
            add(format!("{left:#x}").as_bytes());
        }
        Some(text)
    }
}

impl Integer {
    fn with(self, bits: u64) -> Integer {
        Integer::new(bits, self.size, self.signed)
    }
}

fn truth(is_true: bool) -> Integer {
    Integer::new(is_true.into(), 4, true)
}

fn binary(operator: &[u8; 2], left: Integer, right: Integer) -> Option<Integer> {
    let common = if (left.size, !left.signed) > (right.size, !right.signed) { left } else { right };
    let (a, b) = (common.with(left.bits).bits, common.with(right.bits).bits);
    let order = if common.signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) };
    Some(match operator {
        b"||" => truth(a != 0 || b != 0),
        b"&&" => truth(a != 0 && b != 0),
        b"==" => truth(order.is_eq()),
        b"!=" => truth(order.is_ne()),
        b"<=" => truth(order.is_le()),
        b">=" => truth(order.is_ge()),
        b"< " => truth(order.is_lt()),
        b"> " => truth(order.is_gt()),
        b"<<" | b">>" if right.bits >= 64 => return None,
        b"<<" => left.with(left.bits << right.bits),
        b">>" if left.signed => left.with((left.bits as i64 >> right.bits) as u64),
        b">>" => left.with(left.bits >> right.bits),
        b"| " => common.with(a | b),
        b"^ " => common.with(a ^ b),
        b"& " => common.with(a & b),
        b"+ " => common.with(a.wrapping_add(b)),
        b"- " => common.with(a.wrapping_sub(b)),
        b"* " => common.with(a.wrapping_mul(b)),
        _ => {
            let quotient = match common.signed {
                true => (a as i64).checked_div(b as i64)? as u64,
                false => a.checked_div(b)?,
            };
            common.with(if operator == b"/ " { quotient } else { a.wrapping_sub(quotient.wrapping_mul(b)) })
        }
    })
}
