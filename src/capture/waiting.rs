//! The calls that threads are asleep in when a trace begins. The threads are not stopped or woken.

use super::procfs::Stat;
use super::target::Thread;
use crate::arch::syscalls::Table;
use crate::arch::Abi;
use crate::event::syscall::Waiting;
use crate::files::{open_elf, read_small};
use crate::message::Cause;
use crate::sys;
use crate::text::{find, lines, parse_number, words};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

/// Up to `size` bytes of a thread's memory.
pub fn read_memory(tid: u32, address: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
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
            note_once!("calls that began earlier are not shown: cannot read {path}: {}", Cause(error))
        }
    });
    let mut call = parse(&text[..length.ok()?]).filter(|_| matches!(state, b'S' | b'D'))?;
    let kernel = Abi::from_uname(&sys::machine::names().arch, sys::ENDIAN);
    if let Some(since) = kernel.facts().tracing.and_then(|facts| facts.keeps_last_call_since) {
        let stack = read_small(&format!("/proc/{tid}/stack"));
        if sys::machine::version() < since {
            call.number = number_in_stack(&stack, table).or_else(|| {
                note!("this kernel does not tell which call thread {tid} waits in");
                None
            })?;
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
