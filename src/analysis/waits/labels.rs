//! Names a wait by the program's function and the call that it waits in.

use crate::event::{DsoId, FrameId, NameId};
use crate::glob::is_listed;
use crate::hash::Interner;
use crate::machine::{Machine, KERNEL};
use crate::symbols::{demangle, without_clone_suffix};
use crate::text::{escape, find};

pub const WAITING_FOR_CPU: &str = "[waiting for a CPU]";

/// The files whose functions only make the call.
const LIBRARIES: &str =
    "libc.so* libc-* libpthread* librt[.-]* ld-* libstdc++* libc++* libuClibc* libgcc* ?vdso?";
/// The same functions in a static program, beside those that begin with `_`.
const CALLS: &str = "*futex* pthread_* sem_* mtx_* cnd_* thrd_* epoll_* mq_* sig*wait* sigsuspend pause syscall sccp \
    sleep usleep nanosleep clock_nanosleep poll ppoll select pselect wait waitid waitpid wait3 wait4 system pclose \
    posix_spawn* read readv pread pread64 write writev pwrite pwrite64 open open64 openat close ioctl fcntl flock \
    sync fsync fdatasync msync accept accept4 connect recv recvfrom recvmsg send sendto sendmsg msgrcv semop \
    sched_yield fread fwrite fgets fgetc getc getchar getline getdelim fflush puts fputs printf fprintf vfprintf \
    *_unlocked new_do_write do_system std::* <std::* core::ops::*";

pub fn only_makes_the_call(machine: &Machine, frame: FrameId) -> bool {
    let name = demangle(without_clone_suffix(machine.names.get(machine.frames[frame].name)));
    is_listed(LIBRARIES, machine.names.get(machine.dso_of(frame).label))
        || name.starts_with('_')
        || is_listed(CALLS, name.as_bytes())
}

/// `__libc_read` is `read` to the program, and `__select_time64` is `select`.
fn as_called(name: &[u8]) -> &[u8] {
    match [&b"_"[..], b"libc_", b"GI_", b"IO_", b"new_"].iter().find_map(|prefix| name.strip_prefix(*prefix))
    {
        Some(rest) if !rest.is_empty() => as_called(rest),
        _ => name.strip_suffix(b"_time64").unwrap_or(name),
    }
}

fn function_name(machine: &Machine, frame: FrameId) -> String {
    match machine.frames[frame].name {
        NameId::NONE => machine.label(frame),
        name => demangle(without_clone_suffix(machine.names.get(name))),
    }
}

/// The label of a wait, and the frame of the function that it names. `frames` are leaf first.
fn describe(
    machine: &Machine,
    frames: &[FrameId],
    told_call: &[u8],
    is_runnable: bool,
) -> (String, Option<FrameId>) {
    let name = |frame: &FrameId| machine.names.get(machine.frames[*frame].name);
    let (kernel, user) =
        frames.split_at(frames.iter().take_while(|&&frame| machine.dso_of(frame).is_kernel()).count());
    let is_scheduler = |frame: &&FrameId| is_listed("*schedule* *perf_* *_resched*", name(frame));
    let depth = user.iter().position(|&frame| !only_makes_the_call(machine, frame));
    let function = match user {
        [] => kernel.iter().find(|frame| !is_scheduler(frame)),
        _ => depth.map(|depth| &user[depth]),
    };
    // One call's handler may use another's. `x64_sys_call` only picks it.
    let system_call = kernel.iter().rev().find_map(|frame| {
        Some(&name(frame)[find(name(frame), b"sys_")? + 4..]).filter(|&call| call != b"call")
    });
    let is_fault = kernel.iter().any(|frame| is_listed("*_fault *Abort *_exception", name(frame)));
    let library_call = match depth {
        Some(depth) => user[..depth].last(),
        // The stack is cut, most likely in a helper that makes all calls.
        None => user.first().filter(|_| system_call.unwrap_or(told_call).is_empty()),
    };
    let call = match library_call.filter(|&&frame| machine.frames[frame].name != NameId::NONE) {
        _ if user.is_empty() => escape(told_call),
        _ if is_fault && system_call.is_none() => "page fault".to_owned(),
        Some(frame) => demangle(as_called(without_clone_suffix(name(frame)))).replace("std::__1::", "std::"),
        None => escape(system_call.unwrap_or(told_call)),
    };
    let label = match (function.map(|&frame| function_name(machine, frame)), call.is_empty()) {
        (Some(function), _) if is_runnable => format!("{function} {WAITING_FOR_CPU}"),
        (None, _) if is_runnable => WAITING_FOR_CPU.to_owned(),
        (Some(function), false) => format!("{function} -> {call}"),
        (Some(function), true) => format!("{function} [blocked]"),
        (None, false) => call,
        (None, true) => "[blocked]".to_owned(),
    };
    (label, function.or(user.first()).copied())
}

/// The frames that stand for waits. Each is the leaf of its stacks, so that it names their row.
#[derive(Default)]
pub struct Labels {
    /// Each label's DSO and text, and by their number its frame and that of its function.
    texts: Interner<u8>,
    pub frames: Vec<(FrameId, Option<FrameId>)>,
    /// The stacks that have been described, and by their number the label's frame.
    stacks: Interner<u32>,
    of_stack: Vec<FrameId>,
}

impl Labels {
    pub fn of_text(
        &mut self,
        machine: &mut Machine,
        text: &str,
        function: Option<FrameId>,
        dso: Option<DsoId>,
    ) -> FrameId {
        let file = dso.map_or(&[][..], |dso| machine.names.get(machine.dsos[dso].path));
        let number = self.texts.intern(&[file, b"\0", text.as_bytes()].concat()) as usize;
        if number == self.frames.len() {
            self.frames.push((machine.add_placeholder(text, dso), function));
        }
        self.frames[number].0
    }

    pub fn of_wait(
        &mut self,
        machine: &mut Machine,
        frames: &[FrameId],
        call: &[u8],
        is_runnable: bool,
    ) -> FrameId {
        let mut key = vec![u32::from(is_runnable), frames.len() as u32];
        key.extend(frames.iter().map(|frame| frame.0).chain(call.iter().map(|&byte| byte.into())));
        let number = self.stacks.intern(&key) as usize;
        if number == self.of_stack.len() {
            let (label, function) = describe(machine, frames, call, is_runnable);
            let dso =
                function.map(|frame| machine.frames[frame].dso).or((!call.is_empty()).then_some(KERNEL));
            let frame = self.of_text(machine, &label, function, dso);
            self.of_stack.push(frame);
        }
        self.of_stack[number]
    }

    /// Call it when frames may be given out again.
    pub fn forget_stacks(&mut self) {
        (self.stacks, self.of_stack) = Default::default();
    }
}
