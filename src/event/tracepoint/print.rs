//! Prints an event as its `print fmt` says, or else field by field.

use super::evaluate::{Event, Value};
use super::expression::{self, is_word_byte, Node, Op, Type, Width};
use super::{extend, Field, Format, Shape, HIGH_HALF, LOW_HALF};
use crate::arch::Endian;
use crate::text::{escape, find, hex, lines, parse_number, until_nul, Escaped};
use std::fmt::Write;

const WIDEST: u64 = 256;

/// Literal text, and the conversion that follows it.
#[derive(Clone)]
pub struct Piece {
    text: String,
    conversion: Option<Conversion>,
}

#[derive(Clone)]
struct Conversion {
    flags: Vec<u8>,
    width: Option<Node>,
    precision: Option<Node>,
    size: Width,
    /// The letter, and after `p` the kernel's extension, such as `I4`.
    letters: Vec<u8>,
    value: Node,
}

pub fn compile(print: &[u8], fields: &[Field]) -> Option<Vec<Piece>> {
    let mut arguments = expression::parse_list(print, fields)?.into_iter();
    let Op::Text(template) = arguments.next()?.op else { return None };
    let mut rest = template.strip_suffix(b"\n").unwrap_or(&template);
    let mut pieces: Vec<Piece> = Vec::new();
    while !rest.is_empty() {
        let mut text = escape(take_while(&mut rest, |byte| byte != b'%')).replace("\\x09", "\t");
        let mut conversion = None;
        if let Some(after) = rest.strip_prefix(b"%%") {
            text.push('%');
            rest = after;
        } else if let Some(after) = rest.get(1..) {
            rest = after;
            conversion = Some(Conversion::parse(&mut rest, &mut arguments)?);
        }
        let piece = Piece { text, conversion };
        if pieces.last_mut().and_then(|high| high.join(&piece)).is_none() {
            pieces.push(piece);
        }
    }
    Some(pieces)
}

#[inline(never)]
fn take_while<'a>(rest: &mut &'a [u8], wanted: fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| wanted(byte)).count());
    taken
}

impl Piece {
    /// Makes one number of ` a__hi=%d a__lo=0x%x`.
    fn join(&mut self, low: &Piece) -> Option<()> {
        let name = low.text.strip_suffix("=0x")?.strip_suffix(LOW_HALF)?;
        let end = find(self.text.as_bytes(), format!("{name}{HIGH_HALF}=").as_bytes())? + name.len();
        let high = self.conversion.as_mut()?;
        high.value = Node::new(Op::Join, vec![high.value.clone(), low.conversion.as_ref()?.value.clone()])?;
        high.size = Width::Bytes(8);
        self.text = format!("{}{}", &self.text[..end], &self.text[end + HIGH_HALF.len()..]);
        Some(())
    }
}

impl Conversion {
    fn parse(rest: &mut &[u8], arguments: &mut dyn Iterator<Item = Node>) -> Option<Conversion> {
        let flags = take_while(rest, |byte| b"-+ #0".contains(&byte)).to_vec();
        let mut count = |rest: &mut &[u8]| match take_while(rest, |b| b == b'*' || b.is_ascii_digit()) {
            b"*" => arguments.next(),
            digits => {
                let int = Type { width: Width::Bytes(4), signed: true };
                Node::new(Op::Number(parse_number(digits, 10)?, int), Vec::new())
            }
        };
        let width = count(rest);
        let precision = if take_while(rest, |byte| byte == b'.').is_empty() { None } else { count(rest) };
        let size = match take_while(rest, |byte| b"hlLzZt".contains(&byte)) {
            b"" => Width::Bytes(4),
            b"hh" => Width::Bytes(1),
            b"h" => Width::Bytes(2),
            b"ll" | b"L" => Width::Bytes(8),
            _ => Width::Long,
        };
        let letters;
        match rest.first()? {
            b'p' => letters = take_while(rest, |byte| is_word_byte(byte) && byte != b'_'),
            _ => (letters, *rest) = rest.split_at(1),
        }
        Some(Conversion {
            flags,
            width,
            precision,
            size,
            letters: letters.to_vec(),
            value: arguments.next()?,
        })
    }

    fn print<'a>(&'a self, event: &Event<'a>, constants: &[u8], out: &mut String) -> Option<()> {
        let count = |node: &'a Option<Node>| match event.value(node.as_ref()?)? {
            Value::Integer(count) => Some(count.bits),
            _ => None,
        };
        let has = |flag: u8| self.flags.contains(&flag);
        let (precision, width) =
            (count(&self.precision), count(&self.width).unwrap_or(0).min(WIDEST) as usize);
        let (mut prefix, mut digits) = ("", 0);
        let body = match (&self.letters[..], event.value(&self.value)?) {
            (b"s", Value::Bytes(bytes)) => {
                let text = until_nul(&bytes);
                escape(&text[..precision.unwrap_or(u64::MAX).min(text.len() as u64) as usize])
            }
            ([b'p', extension @ ..], Value::Bytes(bytes)) => address(extension, &bytes, event.endian)?,
            (_, Value::Bytes(_)) => return None,
            (letters, Value::Integer(super::evaluate::Integer { bits, .. }) | Value::Pointer(bits)) => {
                let size = Type { width: self.size, signed: false }.size(event.long_size)?;
                let (number, pointer) = (extend(bits, size, false), extend(bits, event.long_size, false));
                digits = precision.unwrap_or(0).min(WIDEST) as usize;
                match letters {
                    b"d" | b"i" => {
                        let number = extend(bits, size, true) as i64;
                        prefix = [if has(b'+') { "+" } else { "" }, "-"][usize::from(number < 0)];
                        number.unsigned_abs().to_string()
                    }
                    b"u" => number.to_string(),
                    b"x" | b"X" | b"o" => {
                        if has(b'#') && number != 0 {
                            prefix = if letters == b"o" { "0" } else { "0x" };
                        }
                        match letters {
                            b"x" => format!("{number:x}"),
                            b"X" => format!("{number:X}"),
                            _ => format!("{number:o}"),
                        }
                    }
                    b"c" => escape(until_nul(&[bits as u8])),
                    b"s" if pointer == 0 => "(null)".into(),
                    b"s" => constant(constants, pointer).unwrap_or_else(|| format!("{pointer:x}")),
                    b"p" if pointer == 0 => "(nil)".into(),
                    [b'p', ..] => format!("{pointer:#x}"),
                    _ => return None,
                }
            }
        };
        if has(b'0') && !has(b'-') {
            digits = digits.max(width.saturating_sub(prefix.len()));
        }
        let text = format!("{prefix}{body:0>digits$}");
        if has(b'-') { write!(out, "{text:<width$}") } else { write!(out, "{text:>width$}") }.ok()
    }
}

/// Finds `0xc05cbe50 : "Start RCU core"`.
fn constant(constants: &[u8], pointer: u64) -> Option<String> {
    let key = format!("{pointer:#x} : \"");
    lines(constants).find_map(|line| line.strip_prefix(key.as_bytes())?.strip_suffix(b"\"")).map(escape)
}

/// The kernel's `%pM`, `%pI4`, `%pI6c` and `%pISpc`.
fn address(extension: &[u8], bytes: &[u8], endian: Endian) -> Option<String> {
    const AF_INET: u16 = 2;
    const AF_INET6: u16 = 10;
    let joined = |bytes: &[u8], each: fn(&[u8]) -> String, separator: char| {
        let mut text = String::new();
        for byte in bytes.chunks(1) {
            text.push_str(&each(byte));
            text.push(separator);
        }
        text.pop();
        text
    };
    let port = || Endian::Big.u16(bytes, 2);
    Some(match extension {
        b"M" => joined(bytes.get(..6)?, hex, ':'),
        b"I4" => joined(bytes.get(..4)?, |byte| byte[0].to_string(), '.'),
        b"I6" | b"I6c" => std::net::Ipv6Addr::from(*bytes.first_chunk::<16>()?).to_string(),
        b"ISpc" => match endian.u16(bytes, 0)? {
            AF_INET => format!("{}:{}", address(b"I4", bytes.get(4..)?, endian)?, port()?),
            AF_INET6 => format!("[{}]:{}", address(b"I6", bytes.get(8..)?, endian)?, port()?),
            _ => return None,
        },
        _ => return None,
    })
}

impl Format {
    /// Appends the event's text, which is safe for a terminal. `endian` and `long_size` are the kernel's.
    pub fn print(&self, raw: &[u8], endian: Endian, long_size: usize, out: &mut String) {
        let event = Event { fields: &self.fields, raw, endian, long_size };
        let start = out.len();
        if self.print_pieces(&event, out).is_none() {
            out.truncate(start);
            for field in self.fields.iter().filter(|field| !field.name.starts_with("common_")) {
                let _ = write!(out, "{}{}=", if out.len() > start { " " } else { "" }, field.name);
                if print_field(field, &event, out).is_none() {
                    out.push('?');
                }
            }
        }
    }

    fn print_pieces<'a>(&'a self, event: &Event<'a>, out: &mut String) -> Option<()> {
        for piece in self.pieces.as_ref()? {
            out.push_str(&piece.text);
            if let Some(conversion) = &piece.conversion {
                conversion.print(event, self.constants.as_deref().map_or(b"", |text| text), out)?;
            }
        }
        Some(())
    }
}

fn print_field(field: &Field, event: &Event, out: &mut String) -> Option<()> {
    let number = |out: &mut String, value: u64| {
        let _ = match field.signed {
            _ if field.element_type.ends_with(b"*") => write!(out, "{value:#x}"),
            true => write!(out, "{}", value as i64),
            false => write!(out, "{value}"),
        };
    };
    if field.is_string() {
        Escaped(field.string(event.raw, event.endian)?).push_to(out);
    } else if field.shape == Shape::Scalar {
        number(out, field.integer(event.raw, event.endian)?);
    } else {
        field.bytes(event.raw, event.endian)?;
        out.push('{');
        for index in 0.. {
            let Some(value) = field.element(event.raw, event.endian, event.long_size, index) else { break };
            out.push_str(if index == 0 { "" } else { "," });
            number(out, value);
        }
        out.push('}');
    }
    Some(())
}
