//! Where the machine's memory is, by `/proc`. All sizes are in KiB.

use crate::capture::procfs;
use crate::event::memory::{Accounts, Part};
use crate::files::read_small;
use crate::message::Result;
use crate::sort::by_falling;
use crate::sys;
use crate::sys::perf::{Kernel, Linux};
use crate::text::{find, lines, number_after, parse_number, words};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

/// The others count as the rest.
const MOST_PARTS: usize = 32;
/// The kernel may take pages from a process that does not run, so every one is read this often.
const READINGS_PER_CENSUS: u32 = 64;
const MOST_PASSES: u32 = 4;
const SLAB: &[u8] = b"slab ";
const TMPFS: &[u8] = b"tmpfs ";

#[derive(Default)]
struct Account {
    pid: i32,
    name: Vec<u8>,
    at_start: i32,
    now: i32,
    /// A process's, when it was read. Zero once it has ended.
    clock: u64,
    /// A slab cache that the kernel empties when it needs the room.
    is_droppable: bool,
}

#[derive(Default)]
pub struct Accountant {
    /// The process that is watched, if there is one. Until its `exec`, a command is a copy of eprof.
    target: i32,
    is_command: bool,
    processes: Vec<Account>,
    others: Vec<Account>,
    /// Where the last of those was found. They are read in the same order each time.
    cursor: usize,
    listing: procfs::Listing,
    readings: u32,
    /// The sums of all slabs and of all shared memory, when their parts were read.
    sums: [i32; 2],
    /// What could be had at the start, with what eprof held.
    spare_at_start: i32,
}

fn page_kib() -> i32 {
    (Linux.page_size() >> 10) as i32
}

fn number(word: Option<&[u8]>) -> i32 {
    word.and_then(|word| parse_number(word, 10)).unwrap_or(0) as i32
}

/// Its resident pages that are neither a file's nor shared memory. `None` if it has ended.
fn own_memory(pid: i32) -> Option<i32> {
    let sizes = read_small(&format!("/proc/{pid}/statm"));
    let mut sizes = words(&sizes).skip(1);
    match number(Some(sizes.next()?)) {
        0 => procfs::other_thread(pid).filter(|&tid| tid != pid).map_or(Some(0), own_memory),
        resident => Some((resident - number(sizes.next())) * page_kib()),
    }
}

/// The name and the pages of a line of `/proc/slabinfo`.
pub fn parse_slab(line: &[u8]) -> Option<(&[u8], i32)> {
    let mut fields = words(line);
    let (name, pages_each) = (fields.next()?, parse_number(fields.nth(4)?, 10)?);
    Some((name, (pages_each * parse_number(fields.nth(8)?, 10)?) as i32))
}

impl Accountant {
    pub fn new(scope: &crate::capture::target::Scope) -> Accountant {
        let target = match scope.processes()[..] {
            [pid] if !scope.is_whole_cpus() => pid,
            _ => 0,
        };
        Accountant { target, is_command: scope.starts_at_exec, ..Accountant::default() }
    }

    /// The first reading is the one that the others are held against.
    pub fn read(&mut self, time: u32, emit: &mut dyn FnMut(Accounts) -> Result<()>) -> Result<()> {
        let (mut meminfo, mut of_processes, own_pid) =
            (read_small("/proc/meminfo"), 0, std::process::id() as i32);
        // A program may take or free a block while the processes are read. The first pass of all takes longest.
        for pass in u32::from(self.readings != 0)..MOST_PASSES {
            of_processes = self.read_processes(own_pid);
            let anonymous = |meminfo: &[u8]| number_after(meminfo, b"AnonPages:").unwrap_or(0) as u32;
            let before = anonymous(&std::mem::replace(&mut meminfo, read_small("/proc/meminfo")));
            if pass != 0 && anonymous(&meminfo).abs_diff(before) < 64 {
                break;
            }
        }
        if meminfo.is_empty() {
            return Err(failure!("cannot read /proc/meminfo\nRun `mount -t proc proc /proc`."));
        }
        const KEYS: &str =
            "MemFree: Active(file): Inactive(file): SReclaimable: MemAvailable: AnonPages: Shmem: \
            SUnreclaim: VmallocUsed: PageTables: Unevictable: Mlocked:";
        let mut values = [0; 12];
        for mut fields in lines(&meminfo).map(words) {
            let key = fields.next();
            if let Some(index) = words(KEYS.as_bytes()).position(|known| Some(known) == key) {
                values[index] = number(fields.next());
            }
        }
        let [free, active, inactive, reclaimable, available, anonymous, shared, slabs, vmalloc, tables, pinned, locked] =
            values;
        // Each CPU keeps free pages of its own, at times megabytes.
        let zones = read_small("/proc/zoneinfo");
        let at_hand: i32 = lines(&zones)
            .map(|line| number(line.trim_ascii().strip_prefix(b"count:").map(<[u8]>::trim_ascii)))
            .sum();
        let droppable = active + inactive + reclaimable;

        let own = own_memory(own_pid).unwrap_or(0);
        let own_locked = match locked {
            0 => 0,
            _ => Some(read_small("/proc/self/status"))
                .filter(|status| number_after(status, b"VmLck:") != Some(0))
                .map_or(0, |status| number_after(&status, b"RssFile:").unwrap_or(0) as i32),
        };
        if std::mem::replace(&mut self.sums[0], slabs) != slabs {
            let named = self.read_slabs();
            self.set(b"slab", if named == 0 { b"" } else { b", other" }, slabs - named);
        }
        if std::mem::replace(&mut self.sums[1], shared) != shared {
            let mounted = self.read_mounts();
            self.set(b"shared memory and other tmpfs", b"", shared - mounted);
        }
        // A fork counts in both processes until either writes.
        self.set(b"counted twice, or in no process", b"", anonymous - own - of_processes);
        self.set(b"vmalloc", b"", vmalloc);
        self.set(b"page tables", b"", tables);
        self.set(b"ramfs", b"", (pinned - locked).max(0));

        let spare = free + at_hand * page_kib() + droppable + own + own_locked;
        if self.readings == 0 {
            self.spare_at_start = spare;
        }
        self.readings += 1;
        // One that is ending has given its memory back, and the last reading stands.
        if self.target != 0
            && !self.processes.iter().any(|process| process.pid == self.target && process.now != 0)
        {
            return Ok(());
        }
        let all = || self.processes.iter().chain(&self.others);
        let (mut changed, mut parts) = (Vec::new(), Vec::new());
        changed.extend(all().filter(|account| account.now != account.at_start));
        for index in
            by_falling(&mut changed.iter().map(|account| account.now.abs_diff(account.at_start).into()))
                .take(MOST_PARTS)
        {
            let Account { pid, name, at_start, now, .. } = changed[index];
            Part { pid: *pid as u32, at_start: *at_start, now: *now, name }.append_to(&mut parts);
        }
        // Before Linux 3.14 the kernel gives no estimate of its own.
        let available = if available == 0 { free + droppable } else { available };
        emit(Accounts { time, available, growth: self.spare_at_start - spare, parts: &parts })
    }

    /// Returns the account, which is new if its clock is zero.
    fn set(&mut self, kind: &[u8], name: &[u8], now: i32) -> &mut Account {
        let (count, is_it) =
            (self.others.len(), |account: &Account| account.name.strip_prefix(kind) == Some(name));
        self.cursor = (0..count)
            .map(|step| (self.cursor + step) % count)
            .find(|&index| is_it(&self.others[index]))
            .unwrap_or(count);
        if self.cursor == count {
            let at_start = if self.readings == 0 { now } else { 0 };
            self.others.push(Account { name: [kind, name].concat(), at_start, ..Account::default() });
        }
        let account = &mut self.others[self.cursor];
        account.now = now;
        account
    }

    fn clear(&mut self, kind: &[u8]) {
        self.others.retain_mut(|account| {
            let is_of_kind = account.name.starts_with(kind);
            let is_kept = !is_of_kind || account.at_start != 0 || account.now != 0 || account.is_droppable;
            account.now *= i32::from(!is_of_kind);
            is_kept
        });
    }

    /// Returns their sum.
    fn read_processes(&mut self, own_pid: i32) -> i32 {
        for pid in self.listing.new_processes().into_iter().filter(|&pid| pid != own_pid) {
            self.processes.push(Account { pid, clock: u64::MAX, ..Account::default() });
        }
        let (mut sum, readings) = (0, self.readings);
        self.processes.retain_mut(|process| {
            let clock = if process.clock == 0 { 0 } else { sys::cpu_time_of(process.pid).max(1) };
            let is_ours = readings == 0 && self.is_command && process.pid == self.target;
            if clock != 0
                && !is_ours
                && (clock != process.clock || clock == 1 || (readings + 1) % READINGS_PER_CENSUS == 0)
            {
                let now = own_memory(process.pid);
                if now.is_some_and(|now| now != process.now) {
                    process.name = read_small(&format!("/proc/{}/comm", process.pid)).trim_ascii().to_vec();
                }
                (process.now, process.clock) = now.map_or((0, 0), |now| (now, clock));
                now.is_none().then(|| self.listing.forget(process.pid));
                process.at_start = if readings == 0 { process.now } else { process.at_start };
            }
            sum += process.now;
            process.clock != 0 || process.at_start != 0
        });
        sum
    }

    /// Returns the sum of those that have names and cannot be dropped.
    fn read_slabs(&mut self) -> i32 {
        self.clear(SLAB);
        let (table, mut sum) = (read_small("/proc/slabinfo"), 0);
        if table.is_empty() {
            note_once!("slab caches have no names: /proc/slabinfo needs root, and CONFIG_SLUB_DEBUG");
        }
        for (name, pages) in lines(&table).filter_map(parse_slab).filter(|slab| slab.1 != 0) {
            let account = self.set(SLAB, name, pages * page_kib());
            if std::mem::replace(&mut account.clock, 1) == 0 {
                let flag =
                    read_small(&format!("/sys/kernel/slab/{}/reclaim_account", crate::text::Escaped(name)));
                let by_name =
                    [&b"dentry"[..], b"inode_cache", b"-rcl-"].iter().any(|part| find(name, part).is_some());
                account.is_droppable = flag.first().map_or(by_name, |&flag| flag == b'1');
            }
            if account.is_droppable {
                (account.at_start, account.now) = (0, 0);
            }
            sum += account.now;
        }
        sum
    }

    /// Returns what all mounts of tmpfs hold.
    fn read_mounts(&mut self) -> i32 {
        self.clear(TMPFS);
        let (mounts, mut devices, mut sum) = (read_small("/proc/mounts"), Vec::new(), 0);
        for mut fields in lines(&mounts).map(words) {
            let (Some(point), Some(b"tmpfs" | b"rootfs")) = (fields.nth(1), fields.next()) else { continue };
            let mut point = point.to_vec();
            while let Some(at) = find(&point, b"\\040") {
                point[at] = b' ';
                point.drain(at + 1..at + 4);
            }
            let point = &point[..];
            let Ok(folder) = std::fs::File::open(OsStr::from_bytes(point)) else { continue };
            let device = folder.metadata().map_or(0, |found| found.dev());
            if !devices.contains(&device) {
                devices.push(device);
                sum += self
                    .set(TMPFS, point, (sys::machine::bytes_in_memory(&folder).unwrap_or(0) >> 10) as i32)
                    .now;
            }
        }
        sum
    }
}
