//! Shows the calls that began before the trace, and their ends.

use super::{thread, Call, CallPrinter, Content, Finished, Outcome, Tracer};
use crate::arch::syscalls::{beyond, Pointee, When, ADDRESS_BYTES, BUFFER_BYTES};
use crate::event::syscall::{Memory, Waiting};
use crate::message::Result;
use crate::text::until_nul;

const LONGEST_PATH: usize = 4096;

/// Reads what the call was given. Its thread is asleep, so that is still there.
fn read_contents(call: &mut Call, memory: Memory) {
    let add = |call: &mut Call, register, address, size: u64, most: usize| {
        let bytes = if address == 0 { Vec::new() } else { memory(address, size.min(most as u64) as usize) };
        if bytes.len() as u64 == size.min(most as u64) {
            call.contents.push(Content { register, bytes, is_cut: size > most as u64 });
        }
    };
    let (word, endian, longest) =
        (call.syscall.abi.word_size(), call.syscall.abi.endian(), ADDRESS_BYTES.into());
    if let Some(((register, words), registers)) = call.syscall.block().zip(call.registers) {
        add(call, beyond::BLOCK, registers[register], (words * word) as u64, longest);
        call.open_block();
    }
    let registers = call.registers.unwrap_or_default();
    for argument in &call.syscall.arguments(&registers) {
        let (register, address) = (argument.register, argument.value);
        match argument.pointee() {
            Some(Pointee::Path | Pointee::String) => {
                let bytes = memory(address, LONGEST_PATH);
                let length = until_nul(&bytes).len();
                if length < bytes.len() {
                    call.contents.push(Content { register, bytes: bytes[..length].to_vec(), is_cut: false });
                }
            }
            Some(Pointee::Buffer { length }) => {
                add(call, register, address, registers[length], BUFFER_BYTES.into())
            }
            Some(Pointee::SocketAddress { length }) => {
                add(call, register, address, registers[length], longest)
            }
            Some(Pointee::AddressLength) => add(call, beyond::LENGTH_BEFORE, address, 4, longest),
            Some(Pointee::Message { is_received }) => {
                add(call, beyond::LENGTH_BEFORE, address, word as u64 + 4, longest);
                if let Some(header) = call.content(beyond::LENGTH_BEFORE).filter(|_| !is_received) {
                    let (name, length) = header.bytes.split_at(word);
                    let (name, length) = (endian.uint(name), endian.uint(length));
                    add(call, beyond::MESSAGE_ADDRESS, name, length, longest);
                }
            }
            Some(Pointee::Time(time)) if matches!(time.when, When::Given | When::GivenToWait) => {
                add(call, register, address, time.size().into(), longest)
            }
            _ => {}
        }
    }
}

impl<Printer: CallPrinter> Tracer<'_, Printer> {
    /// Call it after the events up to the time when `waiting` was found. If its thread had any, they
    /// tell the rest. `started` is when the trace began, if the events' clock can be read.
    pub fn attach(&mut self, waiting: &Waiting, started: Option<u64>, memory: Memory) -> Result<()> {
        let tid = waiting.tid;
        if self.threads.get(&tid).is_none_or(|thread| thread.is_followed) {
            return Ok(());
        }
        thread(&mut self.threads, tid).is_followed = true;
        let syscall = self.identify(waiting.number, waiting.word_size);
        let Some(syscall) = syscall.and_then(|syscall| self.unwrap(syscall, &waiting.registers)) else {
            return Ok(());
        };
        let output = &mut self.output;
        output.origin = output.origin.or(started);
        let mut call = Call::new(syscall, Some(waiting.registers), output.origin.unwrap_or(0));
        let thread = thread(&mut self.threads, tid);
        if output.choice.lines && !output.choice.only_failures {
            read_contents(&mut call, memory);
            if let Some(stacks) = &mut self.stacks {
                call.stack = stacks.of_waiting(waiting, memory)?;
            }
            let (thread_name, outcome) = (&thread.name[..], Outcome::Unfinished);
            output.printer.call(&Finished {
                tid,
                thread_name,
                call: &call,
                outcome,
                began: 0,
                duration: None,
            });
        }
        thread.pending = Some(Call { is_announced: true, ..Call::new(call.syscall, None, call.time) });
        Ok(())
    }

    /// Ends the call that a thread was found in, where the kernel has not traced its return. `time` is
    /// when the thread was seen elsewhere.
    #[inline(never)]
    pub fn resume(&mut self, tid: u32, time: Option<u64>) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        if let Some(call) = thread.pending.take_if(|call| call.is_announced) {
            self.output.call(tid, &thread.name, &call, Outcome::NoResult, time);
        }
    }
}
