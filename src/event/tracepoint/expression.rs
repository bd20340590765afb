//! Parses the C expressions that follow the format string of `print fmt`.

use super::Field;
use crate::text::{parse_number, words};

/// Bounds the parser's recursion and each tree's height. The kernel's GFP flags nest about 20 deep.
const DEEPEST: u8 = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Bytes(u8),
    Long,
    Pointer,
    /// A typedef that only the kernel knows. A cast to it is taken to change nothing.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Type {
    pub width: Width,
    pub signed: bool,
}

impl Type {
    pub fn size(self, long_size: usize) -> Option<usize> {
        match self.width {
            Width::Bytes(size) => Some(size.into()),
            Width::Long | Width::Pointer => Some(long_size),
            Width::Unknown => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    /// Gives its argument as it is.
    Identity,
    Length,
    Flags,
    Symbolic,
    Hex,
    HexString,
    Array,
}

const FUNCTIONS: &[(&str, Function)] = &[
    ("__get_str", Function::Identity),
    ("__get_rel_str", Function::Identity),
    ("__get_dynamic_array", Function::Identity),
    ("__get_rel_dynamic_array", Function::Identity),
    ("__builtin_expect", Function::Identity),
    ("__get_dynamic_array_len", Function::Length),
    ("__get_rel_dynamic_array_len", Function::Length),
    ("__print_flags", Function::Flags),
    ("__print_flags_u64", Function::Flags),
    ("__print_symbolic", Function::Symbolic),
    ("__print_symbolic_u64", Function::Symbolic),
    ("__print_hex", Function::Hex),
    ("__print_hex_str", Function::HexString),
    ("__print_array", Function::Array),
];

/// Each operator with its precedence, longer spellings first.
#[rustfmt::skip]
const BINARY: &[([u8; 2], u8)] = &[
    (*b"||", 1), (*b"&&", 2), (*b"==", 6), (*b"!=", 6), (*b"<=", 7), (*b">=", 7), (*b"<<", 8), (*b">>", 8),
    (*b"| ", 3), (*b"^ ", 4), (*b"& ", 5), (*b"< ", 7), (*b"> ", 7), (*b"+ ", 9), (*b"- ", 9), (*b"* ", 10),
    (*b"/ ", 10), (*b"% ", 10),
];

#[derive(Clone)]
pub enum Op {
    Number(u64, Type),
    Text(Vec<u8>),
    Field(usize),
    /// A name that only the kernel knows, such as an enumerator or a variable.
    Unknown,
    Unary(u8),
    Binary([u8; 2]),
    Choice,
    Cast(Type),
    SizeOf(Type),
    Index,
    Call(Function),
    /// `{ value, "name" }`.
    Entry,
    /// The high and the low half of a 64-bit value.
    Join,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<Node>,
    height: u8,
}

impl Node {
    #[inline(never)]
    pub fn new(op: Op, operands: Vec<Node>) -> Option<Node> {
        let height = operands.iter().map(|operand| operand.height + 1).max().unwrap_or(0);
        (height < DEEPEST).then_some(Node { op, operands, height })
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// `None` unless `name` is surely a type.
pub fn integer_type(name: &[u8]) -> Option<Type> {
    if name.ends_with(b"*") {
        return Some(Type { width: Width::Pointer, signed: false });
    }
    let (mut width, mut signed) = (None, true);
    for word in words(name) {
        let word = word.strip_prefix(b"__").unwrap_or(word);
        width = Some(match word {
            b"const" | b"volatile" => continue,
            b"unsigned" | b"signed" | b"int" => {
                signed &= word != b"unsigned";
                width.unwrap_or(Width::Bytes(4))
            }
            b"char" => Width::Bytes(1),
            b"short" => Width::Bytes(2),
            b"long" if width == Some(Width::Long) => Width::Bytes(8),
            b"long" => Width::Long,
            b"loff_t" | b"ktime_t" | b"time64_t" | b"int64_t" => Width::Bytes(8),
            b"sector_t" | b"uint64_t" => return Some(Type { width: Width::Bytes(8), signed: false }),
            b"enum" | [.., b'_', b't'] => return Some(Type { width: Width::Unknown, signed }),
            [sign @ (b'u' | b's' | b'x'), bits @ ..] => {
                signed = *sign == b's';
                Width::Bytes(parse_number(bits, 10).filter(|n| matches!(n, 8 | 16 | 32 | 64))? as u8 / 8)
            }
            _ => return None,
        });
    }
    Some(Type { width: width?, signed })
}

/// Parses a list such as `"a=%d", REC->a`.
pub fn parse_list(text: &[u8], fields: &[Field]) -> Option<Vec<Node>> {
    let mut parser = Parser { rest: text, fields, depth: 0 };
    let list = parser.list(b"")?;
    parser.rest.is_empty().then_some(list)
}

struct Parser<'a> {
    rest: &'a [u8],
    fields: &'a [Field],
    depth: u8,
}

impl<'a> Parser<'a> {
    #[inline(never)]
    fn eat(&mut self, token: &[u8]) -> Option<()> {
        self.rest = self.rest.trim_ascii_start();
        self.rest = self.rest.strip_prefix(token)?;
        Some(())
    }

    fn word(&mut self) -> &'a [u8] {
        let rest = self.rest.trim_ascii_start();
        let word;
        (word, self.rest) = rest.split_at(rest.iter().take_while(|&&byte| is_word_byte(byte)).count());
        word
    }

    fn list(&mut self, end: &[u8]) -> Option<Vec<Node>> {
        let mut list = Vec::new();
        while end.is_empty() || self.eat(end).is_none() {
            list.push(self.expression(0)?);
            if self.eat(b",").is_none() {
                self.eat(end)?;
                break;
            }
        }
        Some(list)
    }

    /// An operand, and the operators after it that bind more tightly than `above`.
    fn expression(&mut self, above: u8) -> Option<Node> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < DEEPEST)?;
        let mut left = self.operand()?;
        loop {
            if self.eat(b"[").is_some() {
                left = Node::new(Op::Index, vec![left, self.list(b"]")?.pop()?])?;
                continue;
            }
            let next = BINARY.iter().find(|(spelling, _)| self.rest.starts_with(spelling.trim_ascii()));
            let Some(&(spelling, precedence)) = next.filter(|next| next.1 > above) else { break };
            self.eat(spelling.trim_ascii())?;
            left = Node::new(Op::Binary(spelling), vec![left, self.expression(precedence)?])?;
        }
        if above == 0 && self.eat(b"?").is_some() {
            let chosen = self.list(b":")?.pop()?;
            left = Node::new(Op::Choice, vec![left, chosen, self.expression(0)?])?;
        }
        self.depth -= 1;
        Some(left)
    }

    fn operand(&mut self) -> Option<Node> {
        let (&first, rest) = self.rest.trim_ascii_start().split_first()?;
        if is_word_byte(first) {
            return self.named();
        }
        self.rest = rest;
        let (op, operands) = match first {
            b'-' | b'~' | b'!' | b'+' => (Op::Unary(first), vec![self.expression(u8::MAX)?]),
            b'{' => (Op::Entry, self.list(b"}")?),
            b'(' => match self.type_name() {
                Some(to) => (Op::Cast(to), vec![self.expression(u8::MAX)?]),
                None => return self.list(b")")?.pop(),
            },
            b'"' => {
                let mut text = self.quoted(b'"')?;
                while self.eat(b"\"").is_some() {
                    text.extend_from_slice(&self.quoted(b'"')?);
                }
                (Op::Text(text), Vec::new())
            }
            b'\'' => {
                let int = Type { width: Width::Bytes(4), signed: true };
                (Op::Number((*self.quoted(b'\'')?.first()?).into(), int), Vec::new())
            }
            _ => return None,
        };
        Node::new(op, operands)
    }

    /// Takes a type and the parenthesis after it, or nothing.
    fn type_name(&mut self) -> Option<Type> {
        let end = self.rest.iter().position(|&byte| !is_word_byte(byte) && !b" *".contains(&byte))?;
        let named = integer_type(self.rest[..end].trim_ascii())?;
        self.rest = self.rest[end..].strip_prefix(b")")?;
        Some(named)
    }

    fn named(&mut self) -> Option<Node> {
        let mut word = self.word();
        if word == b"REC" {
            self.eat(b"->")?;
            word = self.word();
        }
        let op = if word.first()?.is_ascii_digit() {
            number(word)?
        } else if self.eat(b"(").is_none() {
            self.fields.iter().position(|field| field.name.as_bytes() == word).map_or(Op::Unknown, Op::Field)
        } else if word == b"sizeof" {
            Op::SizeOf(self.type_name()?)
        } else {
            let function = FUNCTIONS.iter().find(|function| function.0.as_bytes() == word)?;
            return Node::new(Op::Call(function.1), self.list(b")")?);
        };
        Node::new(op, Vec::new())
    }

    fn quoted(&mut self, quote: u8) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let byte;
            (byte, self.rest) = match self.rest {
                [b'\\', b'n', rest @ ..] => (b'\n', rest),
                [b'\\', b't', rest @ ..] => (b'\t', rest),
                [b'\\', b'0', rest @ ..] => (0, rest),
                [b'\\', byte, rest @ ..] => (*byte, rest),
                [byte, rest @ ..] if *byte == quote => {
                    self.rest = rest;
                    return Some(text);
                }
                [byte, rest @ ..] => (*byte, rest),
                [] => return None,
            };
            text.push(byte);
        }
    }
}

fn number(word: &[u8]) -> Option<Op> {
    let (digits, suffix) = word.split_at(word.iter().take_while(|byte| !b"uUlL".contains(byte)).count());
    let (digits, radix) = match digits {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    let value = parse_number(digits, radix)?;
    let longs = suffix.iter().filter(|byte| b"lL".contains(byte)).count();
    let width = match longs {
        0 if value >> 32 == 0 => Width::Bytes(4),
        1 if value >> 32 == 0 => Width::Long,
        _ => Width::Bytes(8),
    };
    let fills_sign_bit = value >> if width == Width::Bytes(8) { 63 } else { 31 } != 0;
    Some(Op::Number(value, Type { width, signed: longs == suffix.len() && !fills_sign_bit }))
}
