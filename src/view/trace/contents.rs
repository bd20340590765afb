//! What arguments point to, in strace's spelling.

use crate::analysis::syscalls::Content;
use crate::arch::syscalls::Pointee;
use crate::arch::Endian;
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

pub fn push_content(out: &mut String, content: &Content, pointee: Pointee, endian: Endian) {
    let Content { bytes, is_cut, .. } = content;
    match pointee {
        Pointee::Path | Pointee::String | Pointee::Buffer { .. } => push_quoted(out, bytes, *is_cut),
        Pointee::StringArray => {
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
        Pointee::SocketAddress { .. } => match endian.u16(bytes, 0) {
            Some(family) => push_socket_address(out, family, content, endian),
            None => push_quoted(out, bytes, *is_cut),
        },
    }
}

fn push_socket_address(out: &mut String, family: u16, content: &Content, endian: Endian) {
    let data = &content.bytes[2..];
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
        _ => {
            let _ = write!(out, "{family}, sa_data=");
            push_quoted(out, data, content.is_cut);
        }
    }
    out.push('}');
}
