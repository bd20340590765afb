//! Says a definition in the words that this kernel knows, and explains what it has no words for.

use super::definition::{Definition, Kind, Point};
use super::tracefs::{Tracefs, PLACE};
use crate::event::tracepoint::{Format, Shape};
use crate::files::read_small;
use crate::message::Error;
use crate::sys::machine::{self, Version};
use crate::text::{find, parse_number, words};
use std::fmt::Write;

/// tracefs's README tells these. Vendors backport them, so the kernel's version does not.
pub struct Dialect {
    /// The types `x8` to `x64`, from Linux 4.9. Without them, unsigned types print in hexadecimal.
    has_hex: bool,
    /// `rN:`, from Linux 4.12. Other kernels take that for a probe without a name.
    pub has_slots: bool,
    /// Several places under one name, from Linux 5.4. Other kernels keep only the last.
    pub has_places: bool,
}

/// What a line may hold, the first Linux that takes it, and its name for the user.
const ADDITIONS: [(&str, Version, &str); 7] = [
    ("\\", (5, 4), "a constant, such as an argument that the compiler knew,"),
    (":ustring", (5, 3), "ustring"),
    ("=+u", (5, 3), "+u"),
    ("]", (4, 20), "an array"),
    ("$arg", (4, 20), "$argN"),
    (":symbol", (4, 20), "the type symbol"),
    ("$comm", (4, 8), "$comm"),
];

fn has(text: &[u8], part: &str) -> bool {
    find(text, part.as_bytes()).is_some()
}

impl Dialect {
    pub fn of(tracefs: &Tracefs) -> Dialect {
        let readme = read_small(&tracefs.path("README"));
        Dialect {
            has_hex: has(&readme, "x8/"),
            // The first kernels to have it do not say so.
            has_slots: has(&readme, "maxactive") || matches!(machine::version(), (4, 12..=14)),
            has_places: has(&readme, "Create/append"),
        }
    }

    /// The line for `definition`, which is that of its event's places with this `index`.
    pub fn line(&self, mut definition: Definition, index: usize) -> String {
        if index > 0 && !self.has_places {
            let _ = write!(definition.event, "{PLACE}{}", index + 1);
        }
        for argument in definition.arguments.iter_mut().filter(|_| !self.has_hex) {
            match &mut argument.kind {
                Kind::Integer { style: style @ 'x', .. } => *style = 'u',
                // A bit-field of the full width, which [`Tracefs::mend`] prints in decimal.
                &mut Kind::Integer { style: 'u', size } => {
                    let bits = if argument.low.is_some() { 32 } else { 8 * size };
                    argument.kind = Kind::Other(format!("b{bits}@0/{bits}"));
                }
                _ => {}
            }
        }
        let mut line = String::new();
        let _ = definition.write(&mut line, if self.has_hex { "x32" } else { "u32" });
        if definition.is_return && self.has_slots && matches!(definition.point, Point::Kernel { .. }) {
            line = format!("r{}{}", slots(&read_small("/proc/loadavg")), &line[1..]);
        }
        line
    }
}

/// A thread holds a slot for as long as it is in the function, asleep or not. This leaves room for
/// recursion and for more threads. A slot takes about 64 bytes, and the kernel gives at most 4096.
fn slots(loadavg: &[u8]) -> u64 {
    let threads = words(loadavg).nth(3).and_then(|counts| counts.split(|&byte| byte == b'/').nth(1));
    threads.and_then(|digits| parse_number(digits, 10)).unwrap_or(0).saturating_mul(4).clamp(512, 4096)
}

/// The first Linux that takes `line`, and what in it needs that; `None` if `running` is no older.
pub(super) fn too_new(line: &str, is_uprobe: bool, running: Version) -> Option<(Version, &'static str)> {
    let mut parts = line.as_bytes().splitn(3, |&byte| byte == b' ').skip(1);
    let (point, arguments) = (parts.next()?, parts.next().unwrap_or_default());
    let is_unnamed_return =
        !is_uprobe && line.starts_with("r") && (has(point, "+") || point.starts_with(b"0x"));
    let reads_memory = is_uprobe && arguments.iter().any(|byte| b"(@$".contains(byte));
    match ADDITIONS.iter().find(|(text, since, _)| running < *since && has(arguments, text)) {
        Some(&(_, since, what)) => Some((since, what)),
        None if is_unnamed_return && running < (4, 12) => Some(((4, 12), "a return probe at an address")),
        None if reads_memory && running < (3, 14) => Some(((3, 14), "reading a program's memory")),
        None => None,
    }
}

/// `KPROBE_EVENTS` and `UPROBE_EVENTS` got their last letter in Linux 4.11.
pub fn option_name(option: &str, running: Version) -> &str {
    &option[..option.len() - usize::from(option.ends_with("PROBE_EVENTS") && running < (4, 11))]
}

/// Why there is no file for this kind of probe.
pub(super) fn no_probes(is_uprobe: bool, running: Version) -> Error {
    let (kind, options) = match is_uprobe {
        true => ("uprobes", "CONFIG_UPROBE_EVENTS"),
        false => ("kprobes", "CONFIG_KPROBES and CONFIG_KPROBE_EVENTS"),
    };
    match crate::sys::ARCH.facts().tracing.map(|facts| facts.probes_since[usize::from(is_uprobe)]) {
        Some((major, minor)) if running < (major, minor) => {
            failure!("this kernel has no {kind}: this architecture needs Linux {major}.{minor} for them")
        }
        _ => failure!("this kernel has no {kind}: it needs {}", option_name(options, running)),
    }
}

impl Tracefs {
    /// Makes a probe print as on later kernels: bit-fields in decimal, and the rest after `0x`. Before
    /// Linux 3.14 nothing shows that an unsigned value is in hexadecimal.
    pub(super) fn mend(&self, format: Format) -> Format {
        if !format.is_probe() || Dialect::of(self).has_hex {
            return format;
        }
        let name = format!(":{}/{} ", format.system, format.name);
        let probes = self.probes().unwrap_or_default();
        let Some(probe) = probes.iter().find(|probe| has(probe.line.as_bytes(), &name)) else {
            return format;
        };
        let mut text = format.text.clone();
        for field in format.fields.iter().filter(|field| !field.signed && field.shape == Shape::Scalar) {
            let key = format!(" {}=", field.name);
            let (Some(at), Some(argument)) = (
                find(&text, key.as_bytes()),
                words(probe.rest.as_bytes()).find(|word| word.starts_with(&key.as_bytes()[1..])),
            ) else {
                continue;
            };
            let start = at + key.len();
            let end = start + text[start..].iter().take_while(|byte| !b" \"".contains(byte)).count();
            let conversion =
                ["0x%x", "0x%Lx", "%u", "%Lu"][2 * usize::from(has(argument, ":b")) + field.size / 8];
            text = [&text[..start], conversion.as_bytes(), &text[end..]].concat();
        }
        Format::parse(format.system.as_bytes(), &text).unwrap_or(format)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_follow_the_number_of_threads() {
        let for_threads = |count| slots(format!("0.00 0.01 0.05 1/{count} 77\n").as_bytes());
        assert_eq!(
            [for_threads(40), for_threads(300), for_threads(9000), slots(b"")],
            [512, 1200, 4096, 512]
        );
    }

    #[test]
    fn a_refusal_is_blamed_on_age_only_where_that_is_the_cause() {
        for (line, is_uprobe, since) in [
            (r"p:g/e /a:0x4 v=\0x5:s32", true, (5, 4)),
            ("p:g/e f v=+0(%r0):ustring", false, (5, 3)),
            ("p:g/e f v=+0(%r0):u8[6]", false, (4, 20)),
            ("p:g/e f c=$comm:string", false, (4, 8)),
            ("r:g/e _text+64", false, (4, 12)),
            ("p:g/e /a:0x4 v=+8(%r1):s32", true, (3, 14)),
        ] {
            assert_eq!(too_new(line, is_uprobe, (3, 10)).unwrap().0, since, "{line}");
            assert_eq!(too_new(line, is_uprobe, since), None, "{line}");
        }
        assert_eq!(too_new("p:g/e f+4 v=+8(%r1):s32", false, (3, 10)), None);
        assert_eq!(too_new("r:g/e /a[1]/b+c:0x4 v=%r1:s32", true, (3, 10)), None);
    }

    #[test]
    fn options_have_the_names_of_their_kernel() {
        assert!(no_probes(false, (4, 10)).to_string().ends_with("CONFIG_KPROBES and CONFIG_KPROBE_EVENT"));
        assert!(no_probes(true, (4, 11)).to_string().ends_with("CONFIG_UPROBE_EVENTS"));
        assert!(no_probes(true, (3, 0)).to_string().contains("needs Linux"));
        assert_eq!(option_name("BPF_EVENTS", (4, 9)), "BPF_EVENTS");
    }
}
