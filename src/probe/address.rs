//! Kprobes at bare addresses. From Linux 4.15 on the kernel lists such an address as a hash, so
//! eprof hands it over as a distance from a symbol, which the kernel lists as it is.

use super::definition::{number, Point};
use super::events::Installed;
use super::split;
use crate::files::{first_landmark, for_each_line, loaded_modules};
use crate::symbols::kallsyms::Line;
use crate::sys::machine::Version;
use crate::text::escape;
use std::fs::File;

/// Calls `each` for the running kernel's functions until it returns false.
pub(super) fn each_function(each: &mut dyn FnMut(&Line) -> bool) -> std::io::Result<()> {
    let mut visit = |line: &[u8]| Line::parse(line).filter(Line::is_code).is_none_or(|line| each(&line));
    for_each_line(&mut File::open("/proc/kallsyms")?, &mut visit)
}

pub(super) fn is_function_start(point: &Point) -> bool {
    let Point::Kernel { symbol, offset, .. } = point else { return false };
    let Some(address) = number(symbol) else { return *offset == 0 };
    let mut is_start = false;
    let _ = each_function(&mut |line| {
        is_start = line.address == (address as u64).wrapping_add(*offset);
        !is_start
    });
    is_start
}

/// The same place as `point`, if that is an address and a symbol can stand for it.
pub(super) fn anchored(point: &Point) -> Option<Point> {
    let Point::Kernel { symbol, offset, .. } = point else { return None };
    let address = (number(symbol)? as u64).wrapping_add(*offset);
    let (mut start, mut name, mut module) = (0, Vec::new(), Vec::new());
    each_function(&mut |line| {
        // A module lists its mapping symbols, such as `$a`, too.
        if !line.name.starts_with(b"$") && start < line.address && line.address <= address {
            (start, name, module) = (line.address, line.name.to_vec(), line.module.to_vec());
        }
        true
    })
    .ok()?;
    if module.is_empty() {
        let (landmark, base) = first_landmark().filter(|&(_, base)| 0 < base && base <= address)?;
        (start, name) = (base, landmark.into());
    } else {
        let mut namesakes = 0;
        each_function(&mut |line| {
            namesakes += usize::from(line.name == name && line.module == module);
            true
        })
        .ok()?;
        // Generated code has a module's brackets too.
        loaded_modules().iter().find(|loaded| loaded.name == module && namesakes == 1)?;
    }
    // The kernel keeps only 32 bits of an offset.
    let offset = Some(address - start).filter(|&offset| offset < 1 << 31)?;
    Some(Point::Kernel { module: escape(&module), symbol: escape(&name), offset })
}

impl Installed {
    pub(super) fn is_hashed(&self, running: Version) -> bool {
        self.rest.starts_with("0x") && running >= (4, 15)
    }

    /// The point and the arguments, for people. `landmark` is what [`first_landmark`] gives.
    pub fn place(&self, landmark: Option<(&str, u64)>, running: Version) -> String {
        let point = split(&self.rest, b' ').map_or(&self.rest[..], |(point, _)| point);
        let arguments = &self.rest[point.len()..];
        match (Point::parse(point), landmark) {
            _ if self.is_hashed(running) => format!("an address that the kernel hides{arguments}"),
            (Some(Point::Kernel { symbol, offset, .. }), Some((name, base @ 1..))) if symbol == name => {
                format!("{:#x}{arguments}", base.wrapping_add(offset))
            }
            _ => self.rest.clone(),
        }
    }
}
