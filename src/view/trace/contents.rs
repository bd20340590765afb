//! What arguments point to, in strace's spelling.

use super::call::{push_hex, push_signed};
use crate::analysis::syscalls::{Call, Content, Outcome};
use crate::arch::syscalls::{beyond, Argument, Pointee, Shape, Time, When};
use crate::arch::{Abi, Endian};
use crate::text::until_nul;
use std::fmt::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

/// As a C literal, which is also safe for a terminal.
#[inline(never)]
fn push_quoted(out: &mut String, bytes: &[u8], is_cut: bool) {
    out.push('"');
    for (index, &byte) in bytes.iter().enumerate() {
        let _ = match byte {
            b'"' | b'\\' => write!(out, "\\{}", char::from(byte)),
            b'\t'..=b'\r' => write!(out, "\\{}", char::from(b"tnvfr"[usize::from(byte - b'\t')])),
            b' '..=b'~' => out.write_char(byte.into()),
            _ if matches!(bytes.get(index + 1), Some(b'0'..=b'7')) => {
                write!(out, "\\{:03o}", u16::from(byte))
            }
            _ => write!(out, "\\{:o}", u16::from(byte)),
        };
    }
    out.push_str(if is_cut { "\"..." } else { "\"" });
}

/// What a sleep that a signal interrupts returns, once it has stored the time that is left.
const RESTART_RESTARTBLOCK: u32 = 516;
/// `WAIT`, `LOCK_PI`, `WAIT_BITSET`, `WAIT_REQUEUE_PI` and `LOCK_PI2`.
const FUTEX_WAITS: [u64; 5] = [0, 6, 9, 11, 13];
const UTIME_NOW: i64 = (1 << 30) - 1;
const UTIME_OMIT: i64 = (1 << 30) - 2;

/// `None`, with nothing written, if it was not read or the call left nothing there.
pub fn push_pointee(
    out: &mut String,
    call: &Call,
    argument: &Argument,
    outcome: Outcome,
    abi: Abi,
) -> Option<()> {
    if call.contents.is_empty() {
        return None;
    }
    let (endian, own) = (abi.endian(), call.content(argument.register));
    let has_succeeded = matches!(outcome, Outcome::Returned(0..));
    let length = |register| call.content(register)?.bytes.last_chunk::<4>().map(|bytes| endian.uint(bytes));
    let (room, returned) =
        (length(beyond::LENGTH_BEFORE), length(beyond::LENGTH_AFTER).filter(|_| has_succeeded));
    let push_lengths = |out: &mut String, room: u64, returned: Option<u64>| {
        push_signed(out, (room as i32).into());
        if let Some(returned) = returned.filter(|&returned| returned != room) {
            out.push_str(" => ");
            push_signed(out, (returned as i32).into());
        }
    };
    match argument.pointee()? {
        Pointee::Path | Pointee::String | Pointee::Buffer { .. } => {
            push_quoted(out, &own?.bytes, own?.is_cut)
        }
        Pointee::StringArray => {
            let Content { bytes, is_cut, .. } = own?;
            out.push('[');
            let (mut rest, mut separator) = (&bytes[..], "");
            while !rest.is_empty() {
                let string = until_nul(rest);
                out.push_str(std::mem::replace(&mut separator, ", "));
                push_quoted(out, string, string.len() == rest.len());
                rest = rest.get(string.len() + 1..).unwrap_or_default();
            }
            if *is_cut {
                out.push_str(separator);
                out.push_str("...");
            }
            out.push(']');
        }
        Pointee::SocketAddress { .. } => push_socket_address(out, own?, u64::MAX, endian)?,
        // The kernel writes no more than there is room for.
        Pointee::ReturnedAddress => push_socket_address(out, own?, room?.min(returned?), endian)?,
        Pointee::AddressLength => {
            let room = room?;
            out.push('[');
            push_lengths(out, room, returned);
            out.push(']');
        }
        Pointee::Message { is_received } => {
            let name = endian.uint(call.content(beyond::LENGTH_BEFORE)?.bytes.get(..abi.word_size())?);
            let (room, returned) = (room?, returned.filter(|_| is_received));
            let filled = if is_received { room.min(returned.unwrap_or(0)) } else { room };
            out.push_str("{msg_name=");
            let address = call.content(beyond::MESSAGE_ADDRESS);
            match address.and_then(|address| push_socket_address(out, address, filled, endian)) {
                None if name == 0 => out.push_str("NULL"),
                None => push_hex(out, name),
                Some(()) => {}
            }
            out.push_str(", msg_namelen=");
            push_lengths(out, room, returned);
            out.push_str(", ...}");
        }
        Pointee::Time(time) => {
            let is_there = match time.when {
                When::Given => true,
                When::GivenToWait => FUTEX_WAITS.contains(&(call.registers?[1] & 0x7f)),
                When::Returned => has_succeeded,
                When::Interrupted => outcome.errno() == Some(RESTART_RESTARTBLOCK),
            };
            push_time(
                out,
                &own.filter(|own| is_there && own.bytes.len() == usize::from(time.size()))?.bytes,
                time,
                abi,
            );
        }
    }
    Some(())
}

fn push_time(out: &mut String, bytes: &[u8], time: Time, abi: Abi) {
    let [before, between, after] = match time.shape {
        Shape::One => ["", "", ""],
        Shape::Timer => ["{it_interval=", ", it_value=", "}"],
        Shape::Two => ["[", ", ", "]"],
    };
    let size = usize::from(time.field_bytes);
    let signed = |bytes: &[u8], size: usize| match abi.endian().uint(bytes) {
        value if size == 4 => (value as i32).into(),
        value => value as i64,
    };
    for (pair, opening) in bytes.chunks(2 * size).zip([before, between]) {
        out.push_str(opening);
        // A 32-bit program's fraction is a `long`, with padding that may hold anything.
        match signed(&pair[size..], abi.word_size()) {
            fraction @ (UTIME_NOW | UTIME_OMIT) if time.shape == Shape::Two && !time.is_in_microseconds => {
                out.push_str(if fraction == UTIME_NOW { "UTIME_NOW" } else { "UTIME_OMIT" })
            }
            fraction => {
                out.push_str("{tv_sec=");
                push_signed(out, signed(&pair[..size], size));
                out.push_str(if time.is_in_microseconds { ", tv_usec=" } else { ", tv_nsec=" });
                push_signed(out, fraction);
                out.push('}');
            }
        }
    }
    out.push_str(after);
}

/// At most `length` bytes of it. `None` if those hold no family.
fn push_socket_address(out: &mut String, content: &Content, length: u64, endian: Endian) -> Option<()> {
    let bytes = &content.bytes[..length.min(content.bytes.len() as u64) as usize];
    let (family, data) = (endian.u16(bytes, 0)?, &bytes[2..]);
    let port = Endian::Big.u16(data, 0).unwrap_or(0);
    let word = Endian::Big.u32(data, 2).unwrap_or(0);
    let inet6 = data.get(6..).and_then(<[u8]>::first_chunk::<16>);
    out.push_str("{sa_family=");
    match (family, inet6) {
        (1, _) if data.is_empty() => out.push_str("AF_UNIX"),
        (1, _) => {
            out.push_str("AF_UNIX, sun_path=");
            let (mark, name) = if data[0] == 0 { ("@", &data[1..]) } else { ("", until_nul(data)) };
            out.push_str(mark);
            push_quoted(out, name, content.is_cut && name.len() + mark.len() == data.len());
        }
        (2, _) if data.len() >= 6 => {
            let _ = write!(
                out,
                "AF_INET, sin_port=htons({port}), sin_addr=inet_addr(\"{}\")",
                Ipv4Addr::from(word)
            );
        }
        (10, Some(&address)) => {
            let _ = write!(
                out,
                "AF_INET6, sin6_port=htons({port}), sin6_flowinfo=htonl({word}), \
                 inet_pton(AF_INET6, \"{}\", &sin6_addr)",
                Ipv6Addr::from(address)
            );
            if let Some(scope) = endian.u32(data, 22) {
                let _ = write!(out, ", sin6_scope_id={scope}");
            }
        }
        (16, _) if data.len() >= 10 => {
            let [pid, groups] = [2, 6].map(|at| endian.u32(data, at).unwrap_or(0));
            let _ = match groups {
                0 => write!(out, "AF_NETLINK, nl_pid={}, nl_groups=00000000", pid as i32),
                _ => write!(out, "AF_NETLINK, nl_pid={}, nl_groups={groups:#08x}", pid as i32),
            };
        }
        _ => {
            let _ = write!(out, "{family}, sa_data=");
            push_quoted(out, data, content.is_cut);
        }
    }
    out.push('}');
    Some(())
}
