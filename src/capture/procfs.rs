//! Reading `/proc`. Any process may vanish at any moment, so nothing here fails: it finds nothing.

use crate::event::{Inode, Mmap, Mode};
use crate::files::read_small;
use crate::text::{number_after, parse_number};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

/// The numbered entries of a folder.
pub fn numbers_in(folder: &str) -> Vec<i32> {
    let failed = |error: &std::io::Error| crate::files::note_failure(folder.as_ref(), error);
    let entries = std::fs::read_dir(folder)
        .inspect_err(failed)
        .into_iter()
        .flatten()
        .map_while(|entry| entry.inspect_err(failed).ok());
    entries.filter_map(|entry| parse_number(entry.file_name().as_bytes(), 10)?.try_into().ok()).collect()
}

pub fn is_mounted() -> bool {
    std::fs::metadata("/proc/self").is_ok()
}

pub fn processes() -> Vec<i32> {
    numbers_in("/proc")
}

/// Finds the processes that have started.
#[cfg(feature = "poll")]
#[derive(Default)]
pub struct Listing {
    /// In order.
    pids: Vec<i32>,
    /// The last ID that the kernel had given out by then.
    last_id: Option<u64>,
}

#[cfg(feature = "poll")]
impl Listing {
    /// The first call gives all. Later ones are quick while no task starts.
    pub fn new_processes(&mut self) -> Vec<i32> {
        let last_id =
            crate::text::words(&read_small("/proc/loadavg")).nth(4).and_then(|id| parse_number(id, 10));
        if std::mem::replace(&mut self.last_id, last_id) == last_id && last_id.is_some() {
            return Vec::new();
        }
        let earlier = std::mem::replace(&mut self.pids, processes());
        self.pids.iter().copied().filter(|pid| earlier.binary_search(pid).is_err()).collect()
    }

    /// For one that has ended, whose ID may be another's before the next listing.
    pub fn forget(&mut self, pid: i32) {
        self.pids.retain(|&listed| listed != pid);
    }
}

pub fn threads(pid: i32) -> Vec<i32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

/// For a process whose first thread shows no memory, because that has ended: another of its threads.
#[cfg(feature = "memory")]
pub fn other_thread(pid: i32) -> Option<i32> {
    // The folder has a link for each thread, and two more.
    std::fs::metadata(format!("/proc/{pid}/task")).ok().filter(|folder| folder.nlink() > 3)?;
    threads(pid).get(1).copied()
}

pub fn owner(pid: i32) -> Option<u32> {
    std::fs::metadata(format!("/proc/{pid}")).ok().map(|folder| folder.uid())
}

/// Without `/proc`, every thread may be.
pub fn is_running(tid: u32) -> bool {
    owner(tid as i32).is_some() || !is_mounted()
}

/// The process that a thread belongs to.
pub fn process_of(tid: i32) -> Option<i32> {
    number_after(&read_small(&format!("/proc/{tid}/status")), b"Tgid:").map(|pid| pid as i32)
}

#[derive(Debug, PartialEq)]
pub struct Stat {
    pub comm: Vec<u8>,
    pub state: u8,
    pub parent: i32,
    pub is_kernel_thread: bool,
    /// It has begun to exit, or has done so.
    pub is_exiting: bool,
    /// Whether it has waited for the end of a child.
    pub has_had_children: bool,
    /// The clock ticks for which it has run.
    #[cfg(feature = "waits")]
    pub ticks: u64,
    pub threads: u64,
    /// With the ID, it tells a process from a later one.
    pub start_time: u64,
    /// Where it last ran.
    pub cpu: i32,
    /// Zero unless it runs under a real-time policy.
    pub realtime_priority: u64,
    #[cfg(feature = "poll")]
    pub usage: Usage,
}

#[cfg(feature = "poll")]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// In user space and in the kernel.
    pub ticks: [u64; 2],
    /// Of the children that it has waited for.
    pub childrens_ticks: u64,
    /// Of all mappings. Only changes of this and the next mean anything.
    pub size: u32,
    /// Where its code ends and its stack begins, which an `exec` changes.
    pub program: u32,
    /// It runs under `SCHED_DEADLINE`.
    pub has_deadlines: bool,
}

#[cfg(feature = "poll")]
impl Usage {
    pub fn own_ticks(&self) -> u64 {
        self.ticks[0] + self.ticks[1]
    }
}

impl Stat {
    /// With the times of all its threads.
    #[cfg(feature = "poll")]
    pub fn of_process(pid: i32) -> Option<Stat> {
        Stat::parse(&read_small(&format!("/proc/{pid}/stat")))
    }

    /// From a file that stays open, which takes half the time. Only the later fields, which are not used, may not fit.
    #[cfg(feature = "poll")]
    pub fn reread(file: &mut Option<std::fs::File>, path: std::fmt::Arguments) -> Option<Stat> {
        if file.is_none() {
            *file = std::fs::File::open(std::fmt::format(path)).ok();
        }
        let mut text = [0; 768];
        let length = std::os::unix::fs::FileExt::read_at(file.as_ref()?, &mut text, 0).ok()?;
        Stat::parse(&text[..length])
    }

    pub fn read(pid: i32, tid: i32) -> Option<Stat> {
        Stat::parse(&read_small(&format!("/proc/{pid}/task/{tid}/stat")))
    }

    /// The name may hold anything, so it ends at the last parenthesis.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn parse(text: &[u8]) -> Option<Stat> {
        const KERNEL_THREAD: u64 = 0x0020_0000;
        const EXITING: u64 = 4;
        let (open, close) = (memchr::memchr(b'(', text)?, memchr::memrchr(b')', text)?);
        // Where the space before each field is, by its number in proc(5).
        let (mut spaces, mut number, mut at) = ([0; 43], 3, close + 1);
        while at < text.len() && number < spaces.len() {
            if text[at] <= b' ' {
                (spaces[number], number) = (at, number + 1);
            }
            at += 1;
        }
        #[inline(never)]
        #[cfg_attr(board_build, optimize(speed))]
        fn between(text: &[u8], before: usize, after: usize) -> u64 {
            text.get(before + 1..after).and_then(|field| parse_number(field, 10)).unwrap_or(0)
        }
        let field = |number: usize| between(text, spaces[number], spaces[number + 1]);
        let flags = field(9);
        #[cfg(feature = "waits")]
        let ticks = [field(14), field(15)];
        Some(Stat {
            comm: text.get(open + 1..close)?.to_vec(),
            state: *text.get(close + 2)?,
            parent: field(4) as i32,
            is_kernel_thread: flags & KERNEL_THREAD != 0,
            is_exiting: flags & EXITING != 0,
            has_had_children: field(11) != 0,
            #[cfg(feature = "waits")]
            ticks: ticks[0] + ticks[1],
            threads: field(20),
            start_time: field(22),
            cpu: field(39) as i32,
            realtime_priority: field(40),
            #[cfg(feature = "poll")]
            usage: Usage {
                ticks,
                childrens_ticks: field(16) + field(17),
                size: field(23) as u32,
                program: (field(27) ^ field(28)) as u32,
                has_deadlines: field(41) == 6,
            },
        })
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.state, b'Z' | b'X')
    }
}

/// These processes and all below them, each with its start time.
pub fn with_descendants(mut wanted: Vec<i32>) -> Vec<(i32, u64)> {
    let mut rest: Vec<(i32, Stat)> =
        processes().into_iter().filter_map(|pid| Some((pid, Stat::read(pid, pid)?))).collect();
    let mut found = Vec::new();
    while let Some(ancestor) = wanted.pop() {
        rest.retain(|(pid, stat)| {
            let belongs = *pid == ancestor || stat.parent == ancestor;
            if belongs {
                found.push((*pid, stat.start_time));
                wanted.push(*pid);
            }
            !belongs
        });
    }
    found
}

/// A line of `/proc/PID/maps`, if it maps code.
pub fn parse_code_mapping(line: &[u8]) -> Option<Mmap<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (range, [_, _, b'x', sharing]) = (fields.next()?, fields.next()?) else { return None };
    let pair = |text: &[u8], separator: u8| {
        let (first, second) = text.split_at(memchr::memchr(separator, text)?);
        parse_number(first, 16).zip(parse_number(&second[1..], 16))
    };
    let (start, end) = pair(range, b'-')?;
    let (offset, (major, minor)) = (parse_number(fields.next()?, 16)?, pair(fields.next()?, b':')?);
    let inode = Inode { major: major as u32, minor: minor as u32, number: parse_number(fields.next()?, 10)? };
    let path = Some(fields.next().unwrap_or(b"").trim_ascii_start())
        .filter(|path| !path.is_empty())
        .unwrap_or(b"//anon");
    Some(Mmap {
        mode: Mode::User,
        start,
        length: end.checked_sub(start)?,
        offset,
        inode,
        is_shared: *sharing == b's',
        path,
        ..Mmap::default()
    })
}

/// A thread that is running under a real-time policy, and so keeps others off its CPU.
pub fn realtime_hog() -> Option<(i32, Stat)> {
    let others = processes().into_iter().filter(|&pid| pid != std::process::id() as i32);
    let threads = others
        .flat_map(|pid| threads(pid).into_iter().filter_map(move |tid| Some((tid, Stat::read(pid, tid)?))));
    threads
        .filter(|(_, stat)| stat.state == b'R' && stat.realtime_priority > 0)
        .max_by_key(|(_, stat)| stat.realtime_priority)
}
