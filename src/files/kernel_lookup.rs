//! Asks the running kernel for one function at a time, through a small BPF program that prints `%pS`.
//!
//! To write all of `/proc/kallsyms` takes the kernel as long as several thousand such answers, and a
//! profile needs a few hundred.

use crate::symbols::kallsyms::{is_marker, Function};
use crate::sys::bpf::{Callable, Map, MapShape};
use crate::sys::ENDIAN;
use crate::text::{parse_number, until_nul};
use std::ops::Range;

/// The kernel's longest name, and two numbers.
const TEXT_BYTES: usize = 560;
/// A text, and an address after that.
type Exchange = [u8; TEXT_BYTES + 8];
const FORMAT: &[u8] = b"%pS\0";
const READ_ONLY: u32 = 1 << 7;

const fn instruction(operation: u8, target: u8, source: u8, offset: i16, value: i32) -> [u8; 8] {
    let registers = if cfg!(target_endian = "big") { target << 4 | source } else { source << 4 | target };
    let ([a, b], [c, d, e, f]) = (offset.to_ne_bytes(), value.to_ne_bytes());
    [operation, registers, a, b, c, d, e, f]
}

/// It fills in the [`Exchange`]'s address if that is zero, and else its text. Each map's descriptor goes
/// into the instruction that takes its address.
const PROGRAM: [[u8; 8]; 17] = [
    instruction(0x18, 1, 2, 0, 0), // r1 = the exchange
    instruction(0, 0, 0, 0, 0),
    instruction(0xbf, 4, 1, 0, 0),
    instruction(0x07, 4, 0, 0, TEXT_BYTES as i32), // r4 = the place of the address
    instruction(0x79, 0, 4, 0, 0),
    instruction(0x55, 0, 0, 4, 0), // skip four unless that is zero
    instruction(0xb7, 2, 0, 0, 16),
    instruction(0xb7, 3, 0, 0, 0),
    instruction(0x85, 0, 0, 0, 179), // bpf_kallsyms_lookup_name
    instruction(0x95, 0, 0, 0, 0),   // exit
    // ppc32's compiler would take 2 MiB for its first program. It leaves a 64-bit division to the interpreter.
    instruction(0x3f, 0, 0, 0, 0),
    instruction(0xb7, 2, 0, 0, TEXT_BYTES as i32),
    instruction(0x18, 3, 2, 0, 0), // r3 = the format
    instruction(0, 0, 0, 0, 0),
    instruction(0xb7, 5, 0, 0, 8),
    instruction(0x85, 0, 0, 0, 165), // bpf_snprintf
    instruction(0x95, 0, 0, 0, 0),   // exit
];

pub enum Answer {
    /// One of the kernel's own.
    Function(Function<'static>),
    /// As for a stray word in a call chain.
    NoSymbol,
    /// Only the list can tell.
    InList,
}

pub struct KernelLookup {
    program: Callable,
    exchange: Map,
    /// The kernel's own code, and its start-up code. Elsewhere it would name data too.
    code: [Range<u64>; 2],
}

impl KernelLookup {
    /// `None` before Linux 5.16, without BPF or the privilege for it, and where addresses are hidden.
    pub fn open() -> Option<KernelLookup> {
        let array = |bytes: usize, flags| {
            Map::create(MapShape { kind: 2, key_size: 4, value_size: bytes as u32, entries: 1, flags }).ok()
        };
        let (exchange, format) = (array(size_of::<Exchange>(), 0)?, array(FORMAT.len(), READ_ONLY)?);
        format.set(0, FORMAT).and_then(|()| format.freeze()).ok()?;
        let mut code = PROGRAM;
        code[0][4..].copy_from_slice(&exchange.fd().to_ne_bytes());
        code[12][4..].copy_from_slice(&format.fd().to_ne_bytes());
        let mut lookup =
            KernelLookup { program: Callable::load(code.as_flattened())?, exchange, code: [0..0, 0..0] };
        let address = |name: &[u8]| ENDIAN.u64(&lookup.ask(name, 0), TEXT_BYTES).unwrap_or(0);
        lookup.code =
            [address(b"_stext")..address(b"_etext"), address(b"_sinittext")..address(b"_einittext")];
        lookup.code.iter().all(|code| code.start != 0).then_some(lookup)
    }

    /// After a failure, the answer is the question.
    #[inline(never)]
    fn ask(&self, name: &[u8], address: u64) -> Exchange {
        let mut bytes = [0; size_of::<Exchange>()];
        bytes[..name.len()].copy_from_slice(name);
        bytes[TEXT_BYTES..].copy_from_slice(&address.to_ne_bytes());
        if self.exchange.set(0, &bytes).is_ok() && self.program.call() {
            self.exchange.get(0, &mut bytes);
        }
        bytes
    }

    pub fn function(&self, address: u64) -> Answer {
        let text = self.ask(b"", address);
        match parse(until_nul(&text), address) {
            Some(function) if self.code.iter().any(|code| code.contains(&address)) => {
                Answer::Function(function)
            }
            _ if text.starts_with(b"0x") => Answer::NoSymbol,
            _ => Answer::InList,
        }
    }
}

/// Such as `vfs_read+0x1c/0x2a0`. The kernel gives a linker's marker where the list has a better alias.
fn parse(text: &[u8], address: u64) -> Option<Function<'static>> {
    let mut fields = text.split(|&byte| byte == b'+' || byte == b'/');
    let name = fields.next().filter(|name| !is_marker(name))?.to_vec();
    let mut number = || parse_number(fields.next()?.get(2..)?, 16);
    let start = address.wrapping_sub(number()?);
    let addresses = start..start.wrapping_add(number()?);
    addresses.contains(&address).then_some(Function { addresses, name, module: b"" })
}

#[test]
fn only_a_function_of_the_kernel_itself_is_taken() {
    let parsed = |text: &str| parse(text.as_bytes(), 0xc000_101c).map(|found| (found.addresses, found.name));
    assert_eq!(parsed("a.part.0+0x1c/0x2a0"), Some((0xc000_1000..0xc000_12a0, b"a.part.0".to_vec())));
    for text in ["", "0xc000101c", "_stext+0x1c/0x2a0", "burn+0x1c/0x2a0 [module]", "a+0x1c/0x1c", "a+0x1c"] {
        assert_eq!(parsed(text), None, "{text}");
    }
}
