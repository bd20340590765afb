//! Pairs the entries and exits of system calls.

mod call;
mod pieces;
mod stacks;
mod summary;
mod waiting;

pub use call::{Call, Content, Outcome};
pub use stacks::{CallStack, Level, Stacks};
pub use summary::Summary;

use crate::arch::syscalls::{Pointee, Returns, Syscall, Table};
use crate::event::syscall::{Layout, Piece, Step};
use crate::event::{Body, Record, Sample, Sink};
use crate::hash::Map;
use crate::message::Result;
use crate::text::escape;
use pieces::Early;

/// A call of which no more will be seen.
pub struct Finished<'a> {
    pub tid: u32,
    /// Safe to print.
    pub thread_name: &'a str,
    pub call: &'a Call,
    pub outcome: Outcome,
    /// Nanoseconds since the first event.
    pub began: u64,
    /// `None` unless both its entry and its exit were seen.
    pub duration: Option<u64>,
}

pub trait CallPrinter {
    fn call(&mut self, call: &Finished);
    fn lost(&mut self, events: u64);
    /// Called after each event.
    fn flush_if_due(&mut self) -> Result<()>;
}

/// Which calls to show, and how.
#[derive(Default)]
pub struct Choice {
    /// For each of the table's calls; empty for all. The kernel's filter goes by numbers, which mean other
    /// calls to a process of another word size.
    pub is_selected: Vec<bool>,
    /// A bit for each of the table's socket calls that is left out.
    pub hidden_socket_calls: u32,
    pub only_failures: bool,
    /// In nanoseconds.
    pub shortest: u64,
    pub lines: bool,
    pub summary: bool,
}

#[derive(Default)]
struct Thread {
    pid: u32,
    /// Safe to print.
    name: String,
    pending: Option<Call>,
    early: Early,
    /// The pointer from which the kernel is copying a path.
    copying: u64,
    /// An exit without an entry is then no call that began unseen, but a new thread's return from
    /// `clone`, or the return from a signal handler.
    is_followed: bool,
    /// Its next exit is that of an `execve`, by a number of the program that it was before.
    is_in_exec: bool,
}

pub struct Tracer<'a, Printer> {
    /// Processes whose calls are left out.
    pub hidden: Vec<i32>,
    pub lost: u64,
    /// Paths that the kernel must have copied, and that no probe gave.
    pub missed_paths: u64,
    pub output: Output<Printer>,
    /// If each call is to have its stack.
    pub stacks: Option<Box<Stacks>>,
    table: &'a Table,
    layout: Layout,
    threads: Map<u32, Thread>,
    has_met_foreigner: bool,
}

/// Where finished calls go.
pub struct Output<Printer> {
    pub printer: Printer,
    /// If it was chosen.
    pub summary: Option<Summary>,
    choice: Choice,
    /// The time of the first event.
    origin: Option<u64>,
}

impl<Printer: CallPrinter> Output<Printer> {
    fn call(&mut self, tid: u32, name: &str, call: &Call, outcome: Outcome, now: Option<u64>) {
        let duration = now.filter(|_| call.registers.is_some()).map(|now| now.saturating_sub(call.time));
        let has_failed = outcome.errno().is_some();
        // A call that is still blocked may be the very one that is looked for.
        let is_short = outcome != Outcome::Unfinished
            && !call.is_announced
            && duration.unwrap_or(0) < self.choice.shortest;
        if is_short || self.choice.only_failures && !has_failed {
            return;
        }
        if let Some(summary) = &mut self.summary {
            summary.add(&call.syscall, has_failed, duration);
        }
        if self.choice.lines && !(call.is_announced && outcome == Outcome::Unfinished) {
            let began = now
                .filter(|_| call.is_announced)
                .unwrap_or(call.time)
                .saturating_sub(self.origin.unwrap_or(0));
            self.printer.call(&Finished { tid, thread_name: name, call, outcome, began, duration });
        }
    }

    /// Shows a pending call whose exit will not come.
    #[inline(never)]
    fn abandon(&mut self, tid: u32, thread: &mut Thread, outcome: Outcome) {
        if let Some(call) = thread.pending.take() {
            self.call(tid, &thread.name, &call, outcome, None);
        }
    }
}

impl<'a, Printer: CallPrinter> Tracer<'a, Printer> {
    pub fn new(table: &'a Table, layout: Layout, choice: Choice, printer: Printer) -> Self {
        let output = Output { printer, summary: choice.summary.then(Summary::default), choice, origin: None };
        Tracer {
            hidden: Vec::new(),
            lost: 0,
            missed_paths: 0,
            output,
            stacks: None,
            table,
            layout,
            threads: Map::default(),
            has_met_foreigner: false,
        }
    }

    /// Gives the thread's pending call what one of its arguments points to. It replaces what an
    /// earlier source gave, and must come between the call's entry and its exit.
    pub fn add_content(&mut self, tid: u32, content: Content) {
        if let Some(call) = self.threads.get_mut(&tid).and_then(|thread| thread.pending.as_mut()) {
            call.contents.retain(|earlier| earlier.register != content.register);
            call.contents.push(content);
        }
    }

    /// Finishes every pending call, as unfinished.
    pub fn abandon_all(&mut self) {
        let mut order = Vec::new();
        for (&tid, thread) in &mut self.threads {
            (thread.is_followed, thread.early) = (false, Early::default());
            order.extend(thread.pending.as_ref().map(|call| (call.time, tid.into())));
        }
        crate::sort::sort_pairs(&mut order);
        for (_, tid) in order {
            self.output.abandon(tid as u32, thread(&mut self.threads, tid as u32), Outcome::Unfinished);
        }
    }

    /// `None` for a call that is left out.
    fn identify(&mut self, number: u32, word_size: usize) -> Option<Syscall> {
        let (table, is_selected) = (self.table, &self.output.choice.is_selected);
        if let Some(index) = table.find(number, word_size) {
            return is_selected.get(index).is_none_or(|&is| is).then(|| table.calls[index]);
        }
        let (abi, is_filtered) = (table.abi(word_size), !is_selected.is_empty());
        if abi.is_none() && !std::mem::replace(&mut self.has_met_foreigner, true) {
            let action = if is_filtered { "-e leaves them out" } else { "showing their numbers" };
            note!("this eprof has no names for the calls of {}-bit processes; {action}", 8 * word_size);
        }
        (!is_filtered).then(|| Syscall::unknown(abi.unwrap_or(table.arch), number))
    }

    /// The call that `socketcall` stands for, or any other as it is. `None` if that is left out.
    fn unwrap(&self, syscall: Syscall, registers: &[u64; 6]) -> Option<Syscall> {
        let Some(index) = self.table.socket_call(&syscall, registers) else { return Some(syscall) };
        (self.output.choice.hidden_socket_calls >> index & 1 == 0).then(|| self.table.socket_calls[index])
    }

    fn enter(&mut self, sample: &Sample, syscall: Syscall, registers: [u64; 6]) -> Result<()> {
        let unwrapped = self.unwrap(syscall, &registers);
        let mut thread = thread(&mut self.threads, sample.tid);
        if thread.pending.is_some() {
            self.resume(sample.tid, Some(sample.time));
            thread = self::thread(&mut self.threads, sample.tid);
            self.output.abandon(sample.tid, thread, Outcome::Unfinished);
        }
        (thread.pid, thread.is_followed, thread.is_in_exec) = (sample.pid, true, false);
        let mut contents = thread.early.take(syscall.number);
        // BPF has read what the number means to a process of our own word size.
        contents.retain(|_| syscall.abi == self.table.arch);
        let Some(syscall) = unwrapped else { return Ok(()) };
        let call =
            thread.pending.insert(Call { contents, ..Call::new(syscall, Some(registers), sample.time) });
        call.open_block();
        if let Some(stacks) = &mut self.stacks {
            call.stack = stacks.of(sample)?;
        }
        if matches!(syscall.returns, Returns::Never | Returns::Elsewhere) {
            self.output.abandon(sample.tid, thread, Outcome::NoResult);
        }
        Ok(())
    }

    fn exit(&mut self, sample: &Sample, number: u32, result: i64, word_size: usize) {
        let (tid, outcome) = (sample.tid, Outcome::Returned(result));
        let known = thread(&mut self.threads, tid);
        known.early = Early::default();
        let was_followed = std::mem::replace(&mut known.is_followed, true);
        let was_in_exec = std::mem::take(&mut known.is_in_exec);
        // An exec resets the registers, and on some machines the call's number with them.
        // Some kernels do not know the number of a call whose entry they did not trace.
        let is_same =
            |call: &Call| call.syscall.number == number || call.is_announced || result == 0 && is_exec(call);
        if let Some(call) = known.pending.take_if(|call| is_same(call)) {
            let expects_paths = result >= 0 && self.output.choice.lines && self.layout.has_paths();
            self.missed_paths += u64::from(expects_paths && lacks_path(&call));
            return self.output.call(tid, &known.name, &call, outcome, Some(sample.time));
        }
        self.output.abandon(tid, known, Outcome::Unfinished);
        let exec = self.table.calls.iter().filter(|_| was_in_exec && !was_followed);
        let exec = exec.filter(|call| call.abi.word_size() == word_size).find(|call| call.name == "execve");
        let number = exec.map_or(number, |call| call.number);
        if !was_followed && number != u32::MAX {
            if let Some(syscall) = self.identify(number, word_size) {
                let call = Call::new(syscall, None, sample.time);
                self.output.call(tid, &thread(&mut self.threads, tid).name, &call, outcome, None);
            }
        }
    }

    /// The kernel looks up names for many reasons, so a path counts only for the pointer it came from.
    fn path(&mut self, tid: u32, pointer: Option<u64>, path: &[u8]) {
        let pointer = pointer.unwrap_or(thread(&mut self.threads, tid).copying);
        let Some(Call { syscall, registers: Some(registers), .. }) = thread(&mut self.threads, tid).pending
        else {
            return;
        };
        for argument in &syscall.arguments(&registers) {
            if argument.value == pointer
                && matches!(argument.pointee(), Some(Pointee::Path | Pointee::String))
            {
                self.add_content(
                    tid,
                    Content { register: argument.register, bytes: path.to_vec(), is_cut: false },
                );
            }
        }
    }

    fn piece(&mut self, tid: u32, piece: &Piece) {
        let thread = thread(&mut self.threads, tid);
        if !piece.is_at_exit {
            thread.early.add(piece);
        } else if let Some(call) = thread
            .pending
            .as_mut()
            .filter(|call| (call.syscall.abi, call.syscall.number) == (self.table.arch, piece.number))
        {
            pieces::add(&mut call.contents, piece);
        }
    }

    fn rename(&mut self, pid: u32, tid: u32, name: &[u8], by_exec: bool) {
        // A thread that executes a program takes over the ID of its process.
        let is_heir = |(&other, thread): (&u32, &Thread)| {
            (other != tid && thread.pid == pid && thread.pending.as_ref().is_some_and(is_exec))
                .then_some(other)
        };
        let heir = if by_exec { self.threads.iter().find_map(is_heir) } else { None };
        let inherited = heir.and_then(|other| self.threads.remove(&other));
        let thread = thread(&mut self.threads, tid);
        if let Some(inherited) = inherited {
            *thread = inherited;
        }
        (thread.name, thread.is_in_exec) = (escape(name), thread.is_in_exec || by_exec);
    }

    fn sample(&mut self, sample: &Sample) -> Result<()> {
        // The threads outside our PID namespace all have ID 0, and cannot be told apart.
        if sample.tid == 0 || self.hidden.contains(&(sample.pid as i32)) {
            return Ok(());
        }
        self.output.origin.get_or_insert(sample.time);
        match self.layout.decode(sample) {
            Some(Step::Enter { number, registers, word_size }) => {
                if let Some(syscall) = self.identify(number, word_size) {
                    self.enter(sample, syscall, registers)?;
                }
            }
            Some(Step::Exit { number, result, word_size }) => self.exit(sample, number, result, word_size),
            Some(Step::Copying(pointer)) => thread(&mut self.threads, sample.tid).copying = pointer,
            Some(Step::Path { pointer, path }) => self.path(sample.tid, pointer, path),
            Some(Step::Piece(piece)) => self.piece(sample.tid, &piece),
            None => {}
        }
        self.output.printer.flush_if_due()
    }
}

/// For a call that succeeded. Other calls that take a folder first may be given an empty path, which
/// the kernel need not copy.
fn lacks_path(call: &Call) -> bool {
    let register = usize::from(call.syscall.name.starts_with("openat"));
    !call.contents.iter().any(|content| content.register == register)
        && call.registers.is_some_and(|registers| registers[register] != 0)
        && call.syscall.pointees().any(|pointee| pointee == (register, Pointee::Path))
}

fn is_exec(call: &Call) -> bool {
    call.syscall.name.starts_with("execve")
}

#[inline(never)]
fn thread(threads: &mut Map<u32, Thread>, tid: u32) -> &mut Thread {
    threads.entry(tid).or_default()
}

impl<Printer: CallPrinter> Sink for Tracer<'_, Printer> {
    fn begin_batch(&mut self) {
        self.stacks.iter_mut().for_each(|stacks| stacks.begin_batch());
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        if let Body::Sample(sample) = record.body {
            return self.sample(sample);
        }
        self.stacks.as_mut().map_or(Ok(()), |stacks| stacks.follow(record))?;
        match record.body {
            Body::Comm { pid, tid, name, is_exec } => self.rename(pid, tid, name, is_exec),
            Body::Fork { task, copies_maps: is_real } => {
                let name = self.threads.get(&task.parent_tid).map(|parent| parent.name.clone());
                if is_real {
                    *thread(&mut self.threads, task.tid) = Thread {
                        pid: task.pid,
                        name: name.unwrap_or_default(),
                        is_followed: true,
                        ..Thread::default()
                    };
                }
            }
            Body::Exit(task) => {
                self.resume(task.tid, Some(record.time));
                if let Some(mut thread) = self.threads.remove(&task.tid) {
                    self.output.abandon(task.tid, &mut thread, Outcome::NoResult);
                }
            }
            Body::Lost(count) | Body::LostSamples(count) => {
                // The next exit of any thread may belong to an entry that was lost.
                self.abandon_all();
                self.lost += count;
                if self.output.choice.lines {
                    self.output.printer.lost(count);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
