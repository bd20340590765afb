//! A tracepoint's `format` file: where each field of an event lies, and how to print it.

mod evaluate;
mod expression;
mod print;
#[cfg(test)]
mod tests;
mod tracing_data;

pub use tracing_data::{Preamble, TracingData};

use crate::arch::Endian;
use crate::text::{escape, find, lines, parse_number, until_nul};
use std::sync::Arc;

/// A probe fetches a 64-bit value from two registers as `NAME__hi` and `NAME__lo`, in this order.
/// They print as one `NAME`.
pub const HIGH_HALF: &str = "__hi";
pub const LOW_HALF: &str = "__lo";

#[derive(Clone)]
pub struct Format {
    /// Both names are safe to print.
    pub system: String,
    pub name: String,
    /// The `config` of its perf event.
    pub id: u64,
    pub fields: Vec<Field>,
    /// The whole file, which travels in a recording.
    pub text: Vec<u8>,
    /// `None` if `print fmt` is beyond us.
    pieces: Option<Vec<print::Piece>>,
    /// The kernel's `printk_formats`: the constant strings that a `char *` field may point to.
    constants: Option<Arc<Vec<u8>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Scalar,
    /// With size 0, it lasts to the end of the event.
    Array,
    /// `__data_loc`: a length and an offset from the event's start.
    Dynamic,
    /// `__rel_loc`: a length and an offset from the field's end.
    Relative,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub offset: usize,
    pub size: usize,
    pub signed: bool,
    pub shape: Shape,
    /// The C type of the field, or of each element.
    element_type: Vec<u8>,
    /// The number between the brackets, or 0.
    count: usize,
}

impl Format {
    pub fn parse(system: &[u8], text: &[u8]) -> Option<Format> {
        // A newline may stand inside the quotes of `print fmt`, which is the last entry.
        let (head, print) = text.split_at(find(text, b"\nprint fmt: ").unwrap_or(text.len()));
        let (mut name, mut id, mut fields) = (None, None, Vec::new());
        for line in lines(head).map(<[u8]>::trim_ascii) {
            if let Some(value) = line.strip_prefix(b"name: ") {
                name = Some(escape(value));
            } else if let Some(value) = line.strip_prefix(b"ID: ") {
                id = parse_number(value, 10);
            } else if let Some(value) = line.strip_prefix(b"field:") {
                fields.push(Field::parse(value)?);
            }
        }
        let pieces = print.strip_prefix(b"\nprint fmt: ").and_then(|print| print::compile(print, &fields));
        let (system, text) = (escape(system), text.to_vec());
        Some(Format { system, name: name?, id: id?, fields, text, pieces, constants: None })
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    #[cfg(feature = "tracing")]
    pub fn is_probe(&self) -> bool {
        self.field("__probe_ip").or(self.field("__probe_func")).is_some()
    }

    /// `SUBSYSTEM:NAME`.
    pub fn full_name(&self) -> String {
        format!("{}:{}", self.system, self.name)
    }
}

impl Field {
    /// From `char comm[16]; offset:8; size:16; signed:0;`. Old kernels leave out the sign.
    fn parse(text: &[u8]) -> Option<Field> {
        let mut parts = text.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
        let mut declaration = parts.next()?;
        let mut number = |key: &[u8]| {
            parse_number(parts.next()?.strip_prefix(key)?, 10).filter(|&n| n < 1 << 20).map(|n| n as usize)
        };
        let (offset, size, signed) = (number(b"offset:")?, number(b"size:")?, number(b"signed:") == Some(1));
        let (mut shape, mut count) = (Shape::Scalar, 0);
        if let Some(open) = declaration.strip_suffix(b"]") {
            let bracket = memchr::memchr(b'[', open)?;
            count = parse_number(&open[bracket + 1..], 10).unwrap_or(0) as usize;
            (declaration, shape) = (&open[..bracket], Shape::Array);
        }
        let name_at = declaration.iter().rposition(|&byte| !expression::is_word_byte(byte))? + 1;
        let (mut element_type, name) = declaration.split_at(name_at);
        for (prefix, located) in [(&b"__data_loc "[..], Shape::Dynamic), (b"__rel_loc ", Shape::Relative)] {
            if let Some(rest) = element_type.strip_prefix(prefix) {
                (element_type, shape) = (rest, located);
            }
        }
        let element_type = element_type.split(|&byte| byte == b'[').next()?.trim_ascii().to_vec();
        if shape == Shape::Scalar && !matches!(size, 1 | 2 | 4 | 8) {
            shape = Shape::Array;
        }
        Some(Field { name: escape(name), offset, size, signed, shape, element_type, count })
    }

    /// The field's content, wherever it lies; `None` if the event is too short for it.
    pub fn bytes<'a>(&self, raw: &'a [u8], endian: Endian) -> Option<&'a [u8]> {
        let base = match self.shape {
            Shape::Array if self.size == 0 => return raw.get(self.offset..),
            Shape::Scalar | Shape::Array => return raw.get(self.offset..self.offset + self.size),
            Shape::Dynamic => 0,
            Shape::Relative => self.offset + self.size,
        };
        let location = endian.u32(raw, self.offset)? as usize;
        raw.get(base + (location & 0xffff)..)?.get(..location >> 16)
    }

    /// A scalar's value. A signed one is extended, so that `as i64` gives it.
    pub fn integer(&self, raw: &[u8], endian: Endian) -> Option<u64> {
        let bytes = self.bytes(raw, endian).filter(|_| self.shape == Shape::Scalar)?;
        Some(extend(endian.uint(bytes), self.size, self.signed))
    }

    /// An array's element, extended like [`Field::integer`].
    pub fn element(&self, raw: &[u8], endian: Endian, long_size: usize, index: usize) -> Option<u64> {
        let size = self.element_size(long_size);
        let bytes = self.bytes(raw, endian)?.get(index.checked_mul(size)?..)?.get(..size)?;
        Some(extend(endian.uint(bytes), size, self.signed))
    }

    /// A string of either fixed or varying length, without its NUL.
    pub fn string<'a>(&self, raw: &'a [u8], endian: Endian) -> Option<&'a [u8]> {
        self.bytes(raw, endian).filter(|_| self.shape != Shape::Scalar).map(until_nul)
    }

    fn is_string(&self) -> bool {
        self.shape != Shape::Scalar && matches!(&self.element_type[..], b"char" | b"const char")
    }

    /// 1 for elements that are no integers, which are then shown byte by byte.
    fn element_size(&self, long_size: usize) -> usize {
        let named = || expression::integer_type(&self.element_type)?.size(long_size);
        let size = self.size.checked_div(self.count).filter(|_| self.shape == Shape::Array).or_else(named);
        size.filter(|size| matches!(size, 1 | 2 | 4 | 8)).unwrap_or(1)
    }
}

/// The low `size` bytes of `value`, as 64 bits.
fn extend(value: u64, size: usize, signed: bool) -> u64 {
    let unused = 64 - 8 * size.clamp(1, 8);
    match signed {
        true => ((value << unused) as i64 >> unused) as u64,
        false => value << unused >> unused,
    }
}
