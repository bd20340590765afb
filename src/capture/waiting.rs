//! The calls that threads are asleep in when a trace begins. The threads are not stopped or woken.

use super::procfs::Stat;
use super::target::Thread;
use crate::arch::syscalls::Table;
use crate::arch::Abi;
use crate::event::syscall::Waiting;
use crate::files::{for_each_line, open_elf, read_small};
use crate::message::Cause;
use crate::sys;
use crate::text::{find, lines, parse_number, words};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// The number of a call that the kernel does not name. The thread's registers are still true.
pub const UNKNOWN_CALL: u32 = u32::MAX;

/// The addresses of a line of `/proc/PID/maps`, unless they are a device's: the kernel would read its registers
/// for us, and that may change them.
pub fn readable_range(line: &[u8]) -> Option<Range<u64>> {
    let mut ends = line.splitn(3, |byte| b"- ".contains(byte)).map(|end| parse_number(end, 16));
    let has = |part: &[u8]| find(line, part).is_some();
    let is_device = has(b" /sys/") || has(b" /dev/") && !has(b" /dev/shm/") && !has(b" /dev/zero");
    Some(ends.next()??..ends.next()??).filter(|_| !is_device)
}

/// How many bytes may be read from `address` on, by the text of `/proc/PID/maps`.
fn readable_bytes(maps: &mut dyn Read, address: u64) -> u64 {
    let mut readable = 0;
    let _ = for_each_line(maps, &mut |line| {
        let range = readable_range(line).unwrap_or(0..0);
        readable = if range.contains(&address) { range.end - address } else { 0 };
        range.end <= address
    });
    readable
}

/// Up to `size` bytes of a thread's memory.
pub fn read_memory(tid: u32, address: u64, size: usize) -> Vec<u8> {
    let readable =
        File::open(format!("/proc/{tid}/maps")).map_or(0, |mut maps| readable_bytes(&mut maps, address));
    let mut bytes = vec![0; readable.min(size as u64) as usize];
    let count = File::open(format!("/proc/{tid}/mem")).and_then(|memory| memory.read_at(&mut bytes, address));
    bytes.truncate(count.unwrap_or(0));
    bytes
}

/// `None` for `running`, for a thread that is in no call, and for one of the kernel's.
fn parse(text: &[u8]) -> Option<Waiting> {
    let mut words = words(text);
    let (number, mut values) = (parse_number(words.next()?, 10)?.try_into().ok()?, [0; 8]);
    for value in &mut values {
        *value = parse_number(words.next()?.strip_prefix(b"0x")?, 16)?;
    }
    let [registers @ .., stack_pointer, program_counter] = values;
    (program_counter != 0).then(|| Waiting {
        number,
        registers,
        stack_pointer,
        program_counter,
        ..Waiting::default()
    })
}

/// That of a thread that is not running.
#[cfg(feature = "poll")]
pub fn read_call(tid: i32) -> Option<Waiting> {
    parse(&read_small(&format!("/proc/{tid}/syscall")))
}

/// By the outermost handler of a call in the text of `/proc/PID/stack`.
fn number_in_stack(stack: &[u8], table: &Table) -> Option<u32> {
    let mut number = None;
    for line in lines(stack) {
        let Some(start) = find(line, b"sys_").or(find(line, b"SyS_")) else { continue };
        let name = line[start + 4..].split(|&byte| byte == b'+').next()?;
        let is_it = |known: &str| known.strip_prefix("_new").unwrap_or(known).as_bytes() == name;
        number = table.calls.iter().find(|call| is_it(call.name)).map(|call| call.number).or(number);
    }
    number
}

/// Call it once tracing has begun: a thread that then gives no event was in its call before.
pub fn call_of(&Thread { pid, tid, .. }: &Thread, table: &Table) -> Option<Waiting> {
    let state = Stat::read(pid, tid)?.state;
    let (path, mut text) = (format!("/proc/{tid}/syscall"), [0; 256]);
    let length = File::open(&path).and_then(|mut file| file.read(&mut text)).inspect_err(|error| {
        if Stat::read(pid, tid).is_some() {
            note_once!(
                "the calls that threads already wait in are not shown: cannot read {path}: {}",
                Cause(error)
            )
        }
    });
    let mut call = parse(&text[..length.ok()?]).filter(|_| matches!(state, b'S' | b'D'))?;
    let kernel = Abi::from_uname(&sys::machine::names().arch, sys::ENDIAN);
    if let Some(since) = kernel.facts().tracing.and_then(|facts| facts.keeps_last_call_since) {
        let stack = read_small(&format!("/proc/{tid}/stack"));
        if sys::machine::version() < since {
            call.number = number_in_stack(&stack, table).unwrap_or(UNKNOWN_CALL);
        } else if state == b'D' && find(&stack, b"sys_").or(find(&stack, b"_syscall")).is_none() {
            // It waits for a page, and the number is that of its last call.
            return None;
        }
    }
    let program = open_elf(format!("/proc/{tid}/exe").as_ref());
    let word_size = program.map_or(table.arch.word_size(), |program| program.word_size());
    Some(Waiting { pid: pid as u32, tid: tid as u32, word_size, ..call })
}

/// Whether the thread is known to have left that call.
pub fn has_returned(call: &Waiting) -> bool {
    let text = read_small(&format!("/proc/{}/syscall", call.tid));
    let place = |call: &Waiting| (call.registers, call.stack_pointer, call.program_counter);
    !text.is_empty() && parse(&text).is_none_or(|now| place(&now) != place(call))
}

#[test]
fn memory_is_read_within_one_mapping_and_never_from_a_device() {
    let maps = b"1000-3000 rw-p 00000000 00:00 0\n3000-4000 rw-s 44e07000 00:05 7   /dev/mem\n5000-6000 rw-s 00000000 00:05 8   /dev/shm/a\n";
    let readable = |address| readable_bytes(&mut &maps[..], address);
    assert_eq!([0x2f00, 0x3000, 0x4000, 0x5800, 0x9000].map(readable), [0x100, 0, 0, 0x800, 0]);
}

#[test]
fn reads_what_the_kernel_says_of_a_thread() {
    let call = parse(b"3 0x4 0x10 0x1 0x0 0x0 0x6 0xbe000 0x10400\n").unwrap();
    assert_eq!((call.number, call.registers, call.program_counter), (3, [4, 16, 1, 0, 0, 6], 0x10400));
    for text in ["running\n", "-1 0xbe000 0x10400\n", "0 0x0 0x0 0x0 0x0 0x0 0x0 0x0 0x0\n", ""] {
        assert_eq!(parse(text.as_bytes()), None);
    }
    let table = Table::of(crate::arch::Isa::Arm.abi());
    let stack =
        b"[<c01>] core_sys_select+0x1/0x2\n[<c02>] SyS_select+0x8/0x9\n[<c03>] ret_fast_syscall+0x0/0x30\n";
    assert_eq!(number_in_stack(stack, &table), Some(142));
    assert_eq!(number_in_stack(b"[<c01>] do_DataAbort+0x1/0x2\n", &table), None);
}
