//! A uprobe reads a global with `@+OFFSET`. From Linux 4.20 the kernel adds that offset twice. The fix came
//! in 2026 and is backported, so eprof probes itself to tell which kind of kernel it is on.

use super::definition::{number, Argument, Base, Definition, Fetch, Kind, Point};
use super::events::Temporary;
use crate::files::read_small;
use crate::message::Result;
use crate::sys::perf::{Control, EventFd, Linux, Slot};
use crate::sys::{machine, ENDIAN};
use crate::text::{lines, parse_number, words};
use std::ffi::CStr;
use std::sync::OnceLock;

const OWN_FILE: &str = "/proc/self/exe";
static KNOWN: u32 = 1_701_868_143;
const FILTERS: [&CStr; 2] = [c"whole == 1701868143", c"half == 1701868143"];

#[inline(never)]
fn probed() {
    std::hint::black_box(&KNOWN);
}

fn own_file_offset(address: u64) -> Option<u64> {
    lines(&read_small("/proc/self/maps")).find_map(|line| {
        let mut words = words(line);
        let mut ends = words.next()?.split(|&byte| byte == b'-').map(|digits| parse_number(digits, 16));
        let (start, end, offset) = (ends.next()??, ends.next()??, parse_number(words.nth(1)?, 16)?);
        (start..end).contains(&address).then(|| address - start + offset)
    })
}

/// `None` if neither way gives the value.
fn is_added_twice(like: &Definition) -> Option<bool> {
    let code = probed as fn() as usize as u64;
    let offset = own_file_offset(code)?;
    let known = (&raw const KNOWN as usize as u64).wrapping_sub(code).wrapping_add(offset) as i64;
    let argument = |name: &str, at: i64| Argument {
        name: name.into(),
        fetch: Fetch::of(Base::Other(format!("@+{at}"))),
        low: None,
        kind: Kind::Integer { style: 's', size: 4 },
    };
    let trial = Definition {
        event: "file_offsets".into(),
        is_return: false,
        point: Point::File { path: OWN_FILE.into(), offset },
        arguments: vec![argument("whole", known), argument("half", known / 2)],
        ..like.clone()
    };
    let probe = Temporary::add(vec![trial]).inspect_err(|error| verbose!("{error}")).ok()?;
    // A `perf_event_attr` that counts a tracepoint.
    let mut attr = [0; 128];
    attr[..4].copy_from_slice(&2u32.to_ne_bytes());
    attr[8..16].copy_from_slice(&probe.format().ok()?.id.to_ne_bytes());
    [false, true].into_iter().find(|&is_twice| {
        let mut hits = [0];
        let counted = EventFd::open(&Linux, &attr, Slot { tid: 0, cpu: -1 }, 0).and_then(|event| {
            event.control(&Control::Filter(FILTERS[usize::from(is_twice)]))?;
            std::hint::black_box(probed as fn())();
            event.read(&mut hits)
        });
        counted.is_ok() && hits[0] > 0
    })
}

/// The offset that a fetch begins with, and the loads that follow.
fn file_offset(fetch: &Fetch) -> Option<(i64, &[i64])> {
    match (&fetch.base, &fetch.offsets[..]) {
        (Base::InFile(at), [first, rest @ ..]) => Some((first.wrapping_add(*at as i64), rest)),
        (Base::Other(text), all) => Some((number(text.strip_prefix("@+")?)?, all)),
        _ => None,
    }
}

fn halve(argument: &mut Argument) -> Result<()> {
    for fetch in [Some(&mut argument.fetch), argument.low.as_mut()].into_iter().flatten() {
        let Some((offset, loads)) = file_offset(fetch) else { continue };
        if offset % 2 != 0 {
            if !loads.is_empty() || !matches!(argument.kind, Kind::Integer { style: 'u' | 'x', size: 1 }) {
                let name = &argument.name;
                return Err(failure!(
                    "this kernel cannot fetch {name} from its odd address: it adds a global's offset twice\n\
                     Take a single byte with :u8, or update the kernel."
                ));
            }
            let shift = if ENDIAN == crate::arch::Endian::Big { 0 } else { 8 };
            argument.kind = Kind::Other(format!("b8@{shift}/16"));
        }
        *fetch = Fetch { base: Base::Other(format!("@+{}", offset >> 1)), offsets: loads.into() };
    }
    Ok(())
}

/// Makes a definition fetch its globals on the running kernel.
pub(super) fn adapt(definition: &mut Definition) -> Result<()> {
    static IS_TWICE: OnceLock<Option<bool>> = OnceLock::new();
    let Some(global) = definition.arguments.iter().find(|argument| file_offset(&argument.fetch).is_some())
    else {
        return Ok(());
    };
    let is_trial = matches!(&definition.point, Point::File { path, .. } if path == OWN_FILE);
    if is_trial || matches!(definition.point, Point::Kernel { .. }) || machine::version() < (4, 20) {
        return Ok(());
    }
    match IS_TWICE.get_or_init(|| is_added_twice(definition)) {
        Some(true) => definition.arguments.iter_mut().try_for_each(halve),
        Some(false) => Ok(()),
        None => Err(failure!(
            "cannot fetch {}: many kernels misplace a global, and eprof could not probe itself to test this one\n\
             Leave it out, or give its address as @0xADDRESS; -v may tell the cause.",
            global.name
        )),
    }
}

#[test]
fn a_halved_offset_leads_to_the_same_bytes() {
    let regs = super::target::regs_of(crate::sys::ARCH).unwrap();
    let halved = |fetch, kind| {
        let mut argument = Argument::raw("v".into(), fetch, Some(kind), regs).unwrap();
        halve(&mut argument).map(|()| argument).ok()
    };
    let expected = |fetch, kind| Argument::raw("v".into(), fetch, Some(kind), regs).ok();
    assert_eq!(halved("@+4100", "s16"), expected("@+2050", "s16"));
    assert_eq!(halved("+3(@+-16)", "s8"), expected("+3(@+-8)", "s8"));
    assert_eq!(halved("@+4101", "u8"), expected("@+2050", "b8@8/16"));
    assert_eq!(halved("@0x1004", "s32"), expected("@0x1004", "s32"));
    assert_eq!((halved("@+4101", "s8"), halved("+0(@+4101)", "u8")), (None, None));
}
