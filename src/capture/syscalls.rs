//! The events for a trace of system calls, and the filters that keep it small.

use super::event::{Event, Events};
use crate::arch::syscalls::{Pointee, Syscall, Table, SOCKETCALL};
use crate::event::attr::field;
use crate::event::syscall::Layout;
use crate::glob::glob_matches;
use crate::message::Result;
use crate::probe::events::Temporary;
use crate::sys::{self, ENDIAN};
use crate::text::Escaped;
use std::fmt::Write;

/// The kernel takes a filter of less than a page.
const LONGEST_FILTER: usize = 4000;
/// The programs and their maps take about 500 KiB in the kernel, where the budget cannot hold them back.
const LEAST_BUDGET_FOR_BPF: usize = 2 << 20;

/// Whether BPF reads what arguments point to.
#[derive(Clone, Copy, PartialEq)]
pub enum UseBpf {
    IfItWorks,
    Always,
    Never,
}

pub struct SyscallEvents {
    pub events: Events,
    pub layout: Layout,
    /// Must outlive the session that opens `events`.
    pub probe: Vec<Temporary>,
}

#[derive(Debug)]
pub struct Selection {
    /// In order. Empty for all.
    pub numbers: Vec<u32>,
    /// For each of the table's calls. Empty for all.
    pub is_selected: Vec<bool>,
    /// A bit for each of the table's socket calls that is left out.
    pub hidden_socket_calls: u32,
}

/// The calls that lists such as `open*,read` or `!futex` select.
pub fn select(table: &Table, lists: &[String]) -> Result<Selection> {
    let (mut is_selected, all) = (Vec::new(), || table.calls.iter().chain(&table.socket_calls));
    for list in lists {
        let list = list.strip_prefix("trace=").unwrap_or(list).as_bytes();
        let (wanted, list) = list.strip_prefix(b"!").map_or((true, list), |rest| (false, rest));
        is_selected.resize(table.calls.len() + table.socket_calls.len(), !wanted);
        for pattern in list.split(|&byte| byte == b',') {
            let mut matches_any = false;
            let matches = |name: &str| glob_matches(pattern, name.as_bytes());
            for (call, is_selected) in all().zip(&mut is_selected) {
                if matches(call.name) || call.is_socketcall() && matches(SOCKETCALL) {
                    (*is_selected, matches_any) = (wanted, true);
                }
            }
            if !matches_any {
                let wider = format!("*{}*", Escaped(pattern));
                let helps = !pattern.is_empty()
                    && all().any(|call| glob_matches(wider.as_bytes(), call.name.as_bytes()));
                let remedy = if helps {
                    ["try '", &wider, "'"].concat()
                } else {
                    "-s shows those that a program makes".into()
                };
                return Err(usage!(
                    "eprof knows no system call `{}` on {}; {remedy}",
                    Escaped(pattern),
                    table.arch.name()
                ));
            }
        }
    }
    let of_socket_calls = is_selected.split_off(table.calls.len().min(is_selected.len()));
    let hidden_socket_calls = of_socket_calls.iter().rfold(0, |bits, is_in| bits << 1 | u32::from(!is_in));
    let mut numbers = Vec::new();
    for (call, is_in) in table.calls.iter().zip(&mut is_selected) {
        *is_in |= call.is_socketcall() && of_socket_calls.contains(&true);
        if let (true, Err(place)) = (*is_in, numbers.binary_search(&call.number)) {
            numbers.insert(place, call.number);
        }
    }
    if numbers.is_empty() && !lists.is_empty() {
        return Err(usage!("-e leaves no system call to trace"));
    }
    Ok(Selection { numbers, is_selected, hidden_socket_calls })
}

/// `numbers` are in order.
fn number_filter(numbers: &[u32]) -> String {
    let mut filter = String::new();
    for run in numbers.chunk_by(|before, after| before + 1 == *after) {
        filter.push_str(if filter.is_empty() { "" } else { "||" });
        let _ = match run {
            [first, .., last] => write!(filter, "(id>={first}&&id<={last})"),
            _ => write!(filter, "id=={}", run[0]),
        };
    }
    filter
}

pub fn check_present(tracefs: &crate::probe::tracefs::Tracefs) -> Result<()> {
    if tracefs.names("raw_syscalls:*")?.is_empty() {
        return Err(failure!("this kernel has no raw_syscalls tracepoints: it needs CONFIG_FTRACE_SYSCALLS"));
    }
    Ok(())
}

/// Filters know a thread by its ID in the first PID namespace, which has this inode.
pub(super) fn sees_real_ids() -> bool {
    std::fs::read_link("/proc/self/ns/pid").map_or(true, |link| link.as_os_str() == "pid:[4026531836]")
}

/// Events for the calls with these `numbers`, or all if there are none, by any but the `hidden` threads.
pub fn events(table: &Table, numbers: &[u32], hidden: &[i32], bpf: UseBpf) -> Result<SyscallEvents> {
    let mut events = Events::default();
    let tracefs = events.tracefs()?;
    tracefs.remove_stale();
    check_present(tracefs)?;
    let mut formats =
        vec![tracefs.format("raw_syscalls", "sys_enter")?, tracefs.format("raw_syscalls", "sys_exit")?];
    let long_size = formats[0].field("id").map_or(0, |id| id.size);

    let has_path = |call: &Syscall| {
        numbers.contains(&call.number) && call.pointees().any(|(_, pointee)| pointee == Pointee::Path)
    };
    let (mut probe, mut no_paths) = (Vec::new(), None);
    if numbers.is_empty() || table.calls.iter().any(has_path) {
        let with_formats = |added: Vec<Temporary>| {
            added.iter().try_for_each(|probe| probe.format().map(|format| formats.push(format)))?;
            Ok(added)
        };
        match crate::probe::paths::add().and_then(with_formats).inspect_err(|_| formats.truncate(2)) {
            Ok(added) => probe = added,
            Err(error) => no_paths = Some(error),
        }
    }
    let contents = match bpf {
        UseBpf::Never => Ok(None),
        #[cfg(feature = "bpf")]
        UseBpf::IfItWorks if !crate::bpf::is_supported() => Ok(None),
        UseBpf::IfItWorks if cfg!(feature = "bpf") && sys::memory::budget() < LEAST_BUDGET_FOR_BPF => {
            Err(failure!("the board has little memory available; --bpf on uses it all the same"))
        }
        _ if long_size != table.arch.word_size() => Err(super::event::needs_kernels_build()),
        #[cfg(feature = "bpf")]
        _ => super::contents::event(tracefs, table, numbers, probe.is_empty() || bpf == UseBpf::Always),
        #[cfg(not(feature = "bpf"))]
        _ => Err(super::event::no_bpf()),
    };
    let contents = match contents {
        Err(error) if bpf == UseBpf::IfItWorks => {
            note!("going on without BPF: {error}");
            None
        }
        other => other?,
    };
    if let Some(error) = no_paths.filter(|_| contents.is_none()) {
        note!("showing pointers, not paths: {error}");
    }
    let layout = Layout::new(&formats, ENDIAN).filter(|_| matches!(long_size, 4 | 8));
    let layout = layout.ok_or_else(|| failure!("the format files of raw_syscalls make no sense"))?;

    for format in formats {
        let mut event = Event::tracepoint(format);
        if long_size == 8 {
            // Any one register comes with the word size of its process.
            (event.attr.sample_type, event.attr.user_registers) = (field::REGS_USER, 1);
        }
        events.list.push(event);
        if events.list.len() == 2 && !numbers.is_empty() {
            events.set_filter(0, number_filter(numbers).as_bytes())?;
        }
    }
    // The tracer leaves out whatever does not fit here.
    let room = LONGEST_FILTER.saturating_sub(number_filter(numbers).len()) / "&&common_pid!=4194304".len();
    let filter =
        hidden.iter().take(room).fold(String::new(), |text, tid| format!("{text}&&common_pid!={tid}"));
    if !filter.is_empty() && sees_real_ids() {
        events.set_filter(0, &filter.as_bytes()[2..])?;
    }
    events.list.extend(contents);
    Ok(SyscallEvents { events, layout, probe })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(lists: &[&str]) -> Result<String> {
        let lists: Vec<String> = lists.iter().map(|list| list.to_string()).collect();
        select(&Table::of(crate::arch::Isa::X86_64.abi()), &lists)
            .map(|selection| number_filter(&selection.numbers))
    }

    #[test]
    fn a_socket_call_selects_its_wrapper_too() {
        let select = |list: &str| select(&Table::of(crate::arch::Isa::S390x.abi()), &[list.into()]).unwrap();
        let connect = select("connect");
        assert_eq!((connect.numbers, connect.hidden_socket_calls), (vec![102, 362], 0xfffff & !4));
        assert_eq!(
            (select("socketcall").hidden_socket_calls, select("!connect").hidden_socket_calls),
            (0, 4)
        );
        assert!(!select("!socketcall").numbers.contains(&102));
    }

    #[test]
    fn names_become_a_filter_on_numbers() {
        assert_eq!(filter(&["read,write", "trace=openat*"]).unwrap(), "(id>=0&&id<=1)||id==257||id==437");
        assert!(filter(&["!write,open"]).unwrap().starts_with("id==0||(id>=3&&id<="));
        for wrong in ["opne", "", "!*"] {
            assert_eq!(filter(&[wrong]).unwrap_err().status(), 2);
        }
    }
}
