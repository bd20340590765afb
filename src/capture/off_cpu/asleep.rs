//! The stack of a thread that is asleep, from `/proc`. The thread is neither stopped nor woken.

use crate::arch::syscalls::Table;
use crate::arch::Abi;
use crate::capture::target::Thread;
use crate::capture::waiting;
use crate::event::syscall::SleepingStack;
use crate::files::read_small;
use crate::sys;

const STACK_BYTES: usize = 16 << 10;

pub struct Asleep {
    /// When it had been read. It holds only if the thread has not run before then.
    pub time: u64,
    /// The system call's name, or else the kernel's function.
    pub call: Vec<u8>,
    pub stack: Option<SleepingStack>,
    /// It was read at a chance moment, and so stands for long waits of any length.
    pub stands_for_all: bool,
}

pub struct Reader {
    pub kernel: Abi,
    pub table: Table,
}

impl Reader {
    pub fn new() -> Reader {
        let kernel = Abi::from_uname(&sys::machine::names().arch, sys::ENDIAN);
        Reader { kernel, table: Table::of_names(sys::ARCH, kernel) }
    }

    pub fn read(&self, pid: u32, tid: u32, is_kernel_thread: bool, stands_for_all: bool) -> Asleep {
        let thread = Thread { pid: pid as i32, tid: tid as i32, inherits: false };
        let call = (!is_kernel_thread).then(|| waiting::call_of(&thread, &self.table)).flatten();
        let known = call.and_then(|call| self.table.find(call.number, call.word_size));
        let name = match known {
            Some(index) => self.table.calls[index].name.as_bytes().to_vec(),
            None => Some(read_small(&format!("/proc/{tid}/wchan")))
                .filter(|name| name != b"0")
                .unwrap_or_default(),
        };
        let stack = call.and_then(|call| {
            let memory = waiting::read_memory(tid, call.stack_pointer, STACK_BYTES);
            // If it has run meanwhile, the memory holds frames of another call.
            SleepingStack::new(&call, self.kernel, memory).filter(|_| !waiting::has_returned(&call))
        });
        Asleep { time: sys::now(), call: name, stack, stands_for_all }
    }
}
