//! What a recording and `top`'s header say about this machine.

use super::target::online_cpus;
use crate::event::{fact, Facts, Status};
use crate::files::{for_each_line, read_small};
use crate::sys::{machine, ARCH};
use crate::text::{number_after, parse_number, words};
use std::os::unix::ffi::OsStrExt;

pub fn machine() -> Facts {
    let mut facts = Facts::default();
    let names = machine::names();
    facts.set(fact::TOOL, concat!("eprof ", env!("CARGO_PKG_VERSION")).as_bytes());
    facts.set(fact::HOSTNAME, &names.host);
    facts.set(fact::RELEASE, &names.release);
    facts.set(fact::ARCH, &names.arch);
    facts.set(
        fact::CPU_MODEL,
        &ARCH.cpu_model(&read_small("/proc/cpuinfo")).unwrap_or_else(|| b"unknown CPU".to_vec()),
    );
    facts.set(fact::CPUS, online_cpus().len().to_string().as_bytes());
    facts.set(
        fact::MEMORY,
        number_after(&read_small("/proc/meminfo"), b"MemTotal:").unwrap_or(0).to_string().as_bytes(),
    );
    facts.set(fact::STARTED, (crate::sys::wall_clock() / crate::sys::SECOND).to_string().as_bytes());
    let mut command = Vec::new();
    for word in std::env::args_os() {
        command.extend_from_slice(word.as_bytes());
        command.push(b' ');
    }
    facts.set(fact::COMMAND, command.trim_ascii());
    facts
}

/// The counters since boot, without those of the session. `each_cpu` gets the ticks of each that is online.
pub fn status(page_size: usize, each_cpu: &mut dyn FnMut(usize, [u32; 4])) -> Status {
    let resident_pages =
        words(&read_small("/proc/self/statm")).nth(1).and_then(|pages| parse_number(pages, 10));
    let own_kib = ((resident_pages.unwrap_or(0) * page_size as u64) >> 10) as u32;
    let mut status = Status {
        clock: crate::sys::now(),
        own_cpu: crate::sys::own_cpu_time(),
        own_kib,
        ..Status::default()
    };
    let mut add = |line: &[u8]| {
        if let Some(rest) = line.strip_prefix(b"cpu") {
            let (number, times) = rest.split_at(memchr::memchr(b' ', rest).unwrap_or(0));
            let mut ticks = [0u32; 4];
            // user, nice, system, idle, iowait, irq and softirq
            for (time, share) in words(times).zip([0, 0, 1, 3, 3, 2, 2]) {
                ticks[share] = ticks[share].wrapping_add(parse_number(time, 10).unwrap_or(0) as u32);
            }
            match parse_number(number, 10) {
                Some(number) => each_cpu(usize::from(number as u16), ticks),
                None => status.ticks = ticks,
            }
        } else if let Some(forks) = line.strip_prefix(b"processes ") {
            status.forks = parse_number(forks, 10).unwrap_or(0) as u32;
            return false;
        }
        true
    };
    if let Err(error) =
        std::fs::File::open("/proc/stat").and_then(|mut stat| for_each_line(&mut stat, &mut add))
    {
        crate::files::note_failure("/proc/stat".as_ref(), &error);
    }
    status
}
