//! A resolved probe, and its line in `kprobe_events` or `uprobe_events`.

use super::split;
use crate::arch::pt_regs::PtRegs;
use crate::event::tracepoint::{HIGH_HALF, LOW_HALF};
use crate::message::Result;
use crate::text::parse_number;
use smallvec::SmallVec;
use std::fmt::{self, Write};

#[derive(Clone)]
pub struct Definition {
    pub group: String,
    pub event: String,
    pub is_return: bool,
    pub point: Point,
    pub arguments: Vec<Argument>,
    pub regs: &'static PtRegs,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Point {
    /// `symbol` may also be an address. `module` is empty for the kernel itself.
    Kernel { module: String, symbol: String, offset: u64 },
    /// `offset` is in the file, not an address.
    File { path: String, offset: u64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: String,
    pub fetch: Fetch,
    /// For a 64-bit value in two 32-bit halves. `fetch` is then the high one.
    pub low: Option<Fetch>,
    pub kind: Kind,
}

/// Starts with `base`; then, for each offset, adds it and loads from there. Every load but the last is
/// of a pointer. The last is as wide as the argument, or as its half.
#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub base: Base,
    pub offsets: SmallVec<[i64; 2]>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Base {
    /// By DWARF number; see [`PtRegs::offset`].
    Register(u16),
    Constant(u64),
    /// An address in the probed process, counted as the probe's own file offset is. Never without a load.
    InFile(u64),
    /// The address of a kernel symbol. Never without a load.
    Symbol(String),
    /// Left to the kernel, such as `$comm` or `%link`.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// `style` is `s` for signed, `u` for unsigned or `x` for hexadecimal; `size` is in bytes.
    Integer { style: char, size: u8 },
    /// Left to the kernel, such as `string`, `b3@4/32` or `u8[6]`.
    Other(String),
}

/// Decimal, or hexadecimal after `0x`, perhaps with a sign.
pub(super) fn number(text: &str) -> Option<i64> {
    let (negative, digits) = match text.as_bytes() {
        [sign @ (b'-' | b'+'), digits @ ..] => (*sign == b'-', digits),
        digits => (false, digits),
    };
    let value = match digits {
        [b'0', b'x', digits @ ..] => parse_number(digits, 16),
        _ => parse_number(digits, 10),
    }? as i64;
    Some(if negative { value.wrapping_neg() } else { value })
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// What the kernel takes as the name of a group, event or argument.
pub(super) fn checked_name(name: &str) -> Result<String> {
    match name.as_bytes() {
        [first, ..] if !first.is_ascii_digit() && name.bytes().all(is_name_byte) => Ok(name.into()),
        _ => Err(usage!("`{name}` cannot name an event or argument: use letters, digits and `_`")),
    }
}

impl Kind {
    pub(super) fn parse(text: &str) -> Kind {
        match text.as_bytes() {
            [style @ (b's' | b'u' | b'x'), bits @ ..] if matches!(bits, b"8" | b"16" | b"32" | b"64") => {
                Kind::Integer {
                    style: char::from(*style),
                    size: parse_number(bits, 10).unwrap_or(0) as u8 / 8,
                }
            }
            _ => Kind::Other(text.into()),
        }
    }
}

impl Fetch {
    pub fn of(base: Base) -> Fetch {
        Fetch { base, offsets: SmallVec::new() }
    }

    /// From the kernel's syntax, such as `+8(-4(%r2))`.
    pub(super) fn parse(mut text: &str, regs: &PtRegs) -> Option<Fetch> {
        let mut offsets = SmallVec::new();
        while let Some((offset, inner)) = split(text, b'(') {
            // `+u8(…)` reads user memory from a kprobe.
            let Some(offset) = number(offset) else { break };
            offsets.insert(0, offset);
            text = inner.strip_suffix(")")?;
        }
        let rest = text.get(1..)?;
        let base = match text.as_bytes()[0] {
            b'%' => regs.number(rest).map(Base::Register),
            b'\\' => number(rest).map(|value| Base::Constant(value as u64)),
            // PowerPC's own `$retval` takes any function for a system call, and negates its result
            // whenever a condition bit happens to be set.
            b'$' if rest == "retval" => Some(Base::Register(regs.result)),
            b'$' | b'@' | b'+' | b'-' => None,
            _ => return None,
        };
        Some(Fetch { base: base.unwrap_or_else(|| Base::Other(text.into())), offsets })
    }

    fn text(&self, regs: &PtRegs) -> String {
        let (mut text, offsets) = match (&self.base, &self.offsets[..]) {
            (Base::InFile(at), [first, rest @ ..]) => (format!("@+{}", first.wrapping_add(*at as i64)), rest),
            (Base::Symbol(name), [first, rest @ ..]) => (format!("@{name}{first:+}"), rest),
            (Base::Register(register), all) => (format!("%{}", regs.name(*register)), all),
            (Base::Constant(value) | Base::InFile(value), all) => {
                (format!("\\{:#x}", value & u64::MAX >> (64 - 8 * regs.abi.word_size())), all)
            }
            (Base::Other(text) | Base::Symbol(text), all) => (text.clone(), all),
        };
        for offset in offsets {
            text = format!("{offset:+}({text})");
        }
        text
    }
}

impl Argument {
    /// From `FETCH` and `TYPE` in the kernel's syntax. Without a type it is a word in hexadecimal.
    pub(super) fn raw(name: String, fetch: &str, kind: Option<&str>, regs: &PtRegs) -> Result<Argument> {
        let word = regs.abi.word_size() as u8;
        let kind = match kind.or((fetch == "$comm").then_some("string")).unwrap_or("x") {
            style @ ("s" | "u" | "x") => Kind::Integer { style: style.as_bytes()[0].into(), size: word },
            kind => Kind::parse(kind),
        };
        let parsed = Fetch::parse(fetch, regs).ok_or_else(|| usage!("cannot make sense of `{fetch}`"))?;
        let is_register = matches!(parsed.base, Base::Register(_)) && parsed.offsets.is_empty();
        if is_register && matches!(kind, Kind::Integer { size, .. } if size > word) {
            return Err(usage!(
                "{fetch} holds only 32 bits: write `{name}{HIGH_HALF}=%HIGH:s32 {name}{LOW_HALF}=%LOW:x32`"
            ));
        }
        Ok(Argument { name, fetch: parsed, low: None, kind })
    }

    /// Adds to a list, as the low half of the last one if the names say so.
    pub(super) fn push_to(self, list: &mut Vec<Argument>) {
        if let Some(high) = list.last_mut().filter(|high| high.low.is_none()) {
            if let (Some(name), Kind::Integer { style, size: 4 }, Kind::Integer { size: 4, .. }) =
                (self.name.strip_suffix(LOW_HALF), &high.kind, &self.kind)
            {
                if high.name.strip_suffix(HIGH_HALF) == Some(name) {
                    high.kind = Kind::Integer { style: *style, size: 8 };
                    (high.name, high.low) = (name.into(), Some(self.fetch));
                    return;
                }
            }
        }
        list.push(self);
    }
}

impl Definition {
    /// `GROUP:EVENT`, as `-e` takes it.
    pub fn name(&self) -> String {
        format!("{}:{}", self.group, self.event)
    }

    /// The inverse of `Display`.
    pub fn parse(words: &[&str], regs: &'static PtRegs) -> Result<Definition> {
        let malformed = || failure!("this is not a definition that `eprof probe -D` printed");
        let [head, point, raw_arguments @ ..] = words else { return Err(malformed()) };
        let Some((kind @ ("p" | "r"), name)) = split(head, b':') else { return Err(malformed()) };
        let (group, event) = split(name, b'/').ok_or_else(malformed)?;
        let mut arguments = Vec::new();
        for argument in raw_arguments {
            let (name, rest) = split(argument, b'=').ok_or_else(malformed)?;
            let (fetch, kind) = split(rest, b':').ok_or_else(malformed)?;
            Argument::raw(checked_name(name)?, fetch, Some(kind), regs)?.push_to(&mut arguments);
        }
        let (group, event) = (checked_name(group)?, checked_name(event)?);
        let point = Point::parse(point).ok_or_else(malformed)?;
        Ok(Definition { group, event, is_return: kind == "r", point, arguments, regs })
    }
}

impl Point {
    pub(super) fn parse(text: &str) -> Option<Point> {
        if text.starts_with("/") {
            let colon = memchr::memrchr(b':', text.as_bytes())?;
            return Some(Point::File {
                path: text[..colon].into(),
                offset: number(&text[colon + 1..])? as u64,
            });
        }
        let (module, rest) = split(text, b':').unwrap_or(("", text));
        let (symbol, offset) = split(rest, b'+').unwrap_or((rest, "0"));
        Some(Point::Kernel { module: module.into(), symbol: symbol.into(), offset: number(offset)? as u64 })
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Point::File { path, offset } => write!(out, "{path}:{offset:#x}"),
            Point::Kernel { module, symbol, offset } => {
                write!(out, "{module}{}{symbol}", if module.is_empty() { "" } else { ":" })?;
                if *offset == 0 {
                    return Ok(());
                }
                write!(out, "+{offset}")
            }
        }
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write(out, "x32")
    }
}

impl Definition {
    /// `low_kind` is the type of each low half.
    pub(super) fn write(&self, out: &mut dyn Write, low_kind: &str) -> fmt::Result {
        out.write_char(if self.is_return { 'r' } else { 'p' })?;
        write!(out, ":{}/{} {}", self.group, self.event, self.point)?;
        for Argument { name, fetch, low, kind } in &self.arguments {
            let fetch = fetch.text(self.regs);
            write!(out, " {name}{}={fetch}:", if low.is_some() { HIGH_HALF } else { "" })?;
            match kind {
                Kind::Integer { style, size } => {
                    write!(out, "{style}{}", if low.is_some() { 32 } else { 8 * size })
                }
                Kind::Other(kind) => out.write_str(kind),
            }?;
            if let Some(low) = low {
                write!(out, " {name}{LOW_HALF}={}:{low_kind}", low.text(self.regs))?;
            }
        }
        Ok(())
    }
}
