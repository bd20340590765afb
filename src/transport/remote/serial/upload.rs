//! Sends a file through the console, as commands that write it.

use super::{Link, Serial};
use crate::message::{Cause, Result};
use crate::sys::{self, SECOND};
use crate::transport::remote::shell::printf_format;
use base64::Engine;
use std::io::{IsTerminal, Write};

/// In a line, of which `printf` may need four characters each.
const MOST_BYTES: usize = 900;
const MOST_BASE64_BYTES: usize = 2700;
const FEWEST_BYTES: usize = 60;
const BAR_WIDTH: usize = 30;

fn show_progress(sent: usize, all: usize, began: u64) {
    let left = (sys::now() - began) / sent as u64 * (all - sent) as u64 / SECOND;
    let bar = "=".repeat(BAR_WIDTH * sent / all);
    let end = if sent == all { "\n" } else { "" };
    crate::message::pass_on(
        format!("\r[{bar:BAR_WIDTH$}] {:3}%, {left} s left  {end}", 100 * sent / all).as_bytes(),
    );
}

pub fn upload(serial: &mut Serial, bytes: &[u8]) -> Result<()> {
    let tools = serial.ask("r=$(echo Yg==|base64 -d 2>/dev/null);! type gunzip >/dev/null 2>&1||r=z$r")?;
    let (has_gunzip, has_base64) = (tools.contains('z'), tools.contains('b'));
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    let packed = packer
        .write_all(bytes)
        .and_then(|()| packer.finish())
        .map_err(|error| failure!("cannot compress: {}", Cause(&error)))?;
    let (bytes, most) =
        (if has_gunzip { &packed } else { bytes }, if has_base64 { MOST_BASE64_BYTES } else { MOST_BYTES });
    let is_long = bytes.len() > 16 << 10;
    if is_long {
        note!("sending {} KiB through {}", bytes.len() >> 10, serial.name());
    }
    let (began, mut sent, mut step) = (sys::now(), 0, most);
    while sent < bytes.len() {
        let (piece, repeats) = (&bytes[sent..bytes.len().min(sent + step)], serial.repeats);
        serial.ask(&match has_base64 {
            true => {
                format!(r#"r=;echo {}|base64 -d >>"$f.z""#, base64::prelude::BASE64_STANDARD.encode(piece))
            }
            false => format!(r#"r=;printf '{}' >>"$f.z""#, printf_format(piece)),
        })?;
        // On a noisy line, only short ones get through.
        step = if serial.repeats == repeats { most.min(step + step / 8) } else { FEWEST_BYTES.max(step / 2) };
        sent += piece.len();
        if is_long && std::io::stderr().is_terminal() {
            show_progress(sent, bytes.len(), began);
        }
    }
    serial
        .ask(&format!(r#"r=;{} <"$f.z" >"$f";rm -f "$f.z""#, if has_gunzip { "gunzip" } else { "cat" }))
        .map(drop)
}
