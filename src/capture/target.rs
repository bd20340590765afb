//! Which threads and CPUs to watch.

use super::procfs;
use crate::files::read_small;
use crate::message::Result;
use crate::sys::perf::Slot;
use crate::sys::process::user_id;
use crate::text::parse_number;

/// The largest CPU number or process ID that Linux allows.
const LARGEST_NUMBER: u64 = 1 << 22;

/// What the user asked for. With nothing, the workload if there is one, and else everything.
#[derive(Clone, Default)]
pub struct Targets {
    pub all: bool,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub cpus: Vec<i32>,
    /// Never pick the targets' samples from those of whole CPUs.
    pub per_task: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    /// Whether the threads and processes that it starts are watched too.
    pub inherits: bool,
}

/// The targets as they are now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub cpus: Vec<i32>,
    /// Those that belong to it too, if they come online.
    pub offline_cpus: Vec<i32>,
    /// Those were named.
    #[cfg(feature = "poll")]
    pub is_of_chosen_cpus: bool,
    /// Empty for whole CPUs.
    pub threads: Vec<Thread>,
    /// The threads that were asked for, where whole CPUs are watched for their sake.
    #[cfg(feature = "waits")]
    pub watched: Vec<Thread>,
    /// The one thread is a workload that has not been executed yet.
    pub starts_at_exec: bool,
    /// The threads are likely to start short tasks, whose samples are best picked from those of whole CPUs.
    pub starts_tasks: bool,
    /// A thread that may not be watched is passed over.
    pub is_best_effort: bool,
    pub description: String,
}

/// Reads a list such as `0,2-3`.
pub fn parse_list(text: &[u8]) -> Option<Vec<i32>> {
    let mut numbers = Vec::new();
    let number = |digits| parse_number(digits, 10).filter(|&number| number <= LARGEST_NUMBER);
    for part in text.trim_ascii().split(|&byte| byte == b',' || byte == b' ') {
        let mut ends = part.splitn(2, |&byte| byte == b'-');
        let first = number(ends.next()?)?;
        let last =
            ends.next().map_or(Some(first), number).filter(|&last| (first..first + 8192).contains(&last))?;
        for number in first as i32..=last as i32 {
            if !numbers.contains(&number) {
                numbers.push(number);
            }
        }
    }
    Some(numbers)
}

pub fn online_cpus() -> Vec<i32> {
    parse_list(&read_small("/sys/devices/system/cpu/online")).unwrap_or_else(|| {
        // A small root file system may not mount sysfs.
        let stat = read_small("/proc/stat");
        let names = crate::text::lines(&stat)
            .filter_map(|line| crate::text::words(line).next()?.strip_prefix(b"cpu"));
        let cpus: Vec<i32> =
            names.filter_map(|number| parse_number(number, 10)).map(|cpu| cpu as i32).collect();
        if cpus.is_empty() {
            vec![0]
        } else {
            cpus
        }
    })
}

/// Online or not.
pub fn present_cpus() -> Vec<i32> {
    parse_list(&read_small("/sys/devices/system/cpu/present")).unwrap_or_else(online_cpus)
}

fn list(numbers: &[i32]) -> String {
    numbers.iter().fold(String::new(), |text, number| {
        format!("{text}{}{number}", if text.is_empty() { "" } else { "," })
    })
}

fn threads_of(pid: i32) -> impl Iterator<Item = Thread> {
    procfs::threads(pid).into_iter().map(move |tid| Thread { pid, tid, inherits: true })
}

impl Targets {
    pub fn resolve(&self, workload: Option<i32>) -> Result<Scope> {
        let online = online_cpus();
        if let Some(cpu) = self.cpus.iter().find(|cpu| !online.contains(cpu)) {
            return Err(failure!("CPU {cpu} is offline or absent; online: {}", list(&online)));
        }
        let has_threads = !self.pids.is_empty() || !self.tids.is_empty();
        if self.all && has_threads {
            return Err(usage!("-a watches every process; leave it out to use -p or -t"));
        }
        let mut offline_cpus = present_cpus();
        offline_cpus.retain(|cpu| self.cpus.is_empty() && !online.contains(cpu));
        let (cpus, description) = match self.cpus.is_empty() {
            true => (online, "all CPUs".to_owned()),
            false => (self.cpus.clone(), format!("CPU {}", list(&self.cpus))),
        };
        let mut scope = Scope { cpus, offline_cpus, description, ..Scope::default() };
        #[cfg(feature = "poll")]
        {
            scope.is_of_chosen_cpus = !self.cpus.is_empty();
        }
        for (index, &id) in self.pids.iter().chain(&self.tids).enumerate() {
            let pid = procfs::process_of(id).ok_or_else(|| match procfs::is_mounted() {
                true => failure!("there is no process or thread {id}"),
                false => failure!(
                    "cannot find process {id}: /proc is not mounted\nRun `mount -t proc proc /proc`."
                ),
            })?;
            if scope.threads.iter().any(|thread| thread.tid == id) {
                continue;
            }
            match index < self.pids.len() {
                true => {
                    scope.threads.extend(threads_of(pid));
                    scope.starts_tasks |=
                        procfs::Stat::read(pid, pid).is_some_and(|stat| stat.has_had_children);
                }
                false => scope.threads.push(Thread { pid, tid: id, inherits: false }),
            }
        }
        if has_threads {
            let kind = if self.pids.is_empty() { "thread" } else { "process" };
            scope.description = format!("{kind} {}", list(&[&self.pids[..], &self.tids].concat()));
            if scope.threads.is_empty() {
                return Err(failure!("{} has exited", scope.description));
            }
        } else if let Some(pid) = workload.filter(|_| !self.all && self.cpus.is_empty()) {
            scope.threads.push(Thread { pid, tid: pid, inherits: true });
            (scope.starts_at_exec, scope.description) = (true, crate::event::fact::THE_COMMAND.to_owned());
        }
        scope.starts_tasks =
            (scope.starts_tasks || scope.starts_at_exec) && !self.per_task && self.tids.is_empty();
        Ok(scope)
    }
}

impl Scope {
    pub fn is_whole_cpus(&self) -> bool {
        self.threads.is_empty()
    }

    /// What delays a thread is other threads, so whole CPUs must be recorded. The facts say for whom.
    #[cfg(feature = "waits")]
    #[inline(never)]
    pub fn widen(&mut self, facts: &mut crate::event::Facts) {
        use crate::event::fact::{WATCHED_PIDS, WATCHED_TIDS};
        self.watched = std::mem::take(&mut self.threads);
        (self.starts_at_exec, self.starts_tasks) = (false, false);
        for (key, inherits) in [(WATCHED_PIDS, true), (WATCHED_TIDS, false)] {
            let chosen = self.watched.iter().filter(|thread| thread.inherits == inherits);
            let mut ids: Vec<i32> =
                chosen.map(|thread| if inherits { thread.pid } else { thread.tid }).collect();
            ids.dedup();
            if !ids.is_empty() {
                facts.set(key, list(&ids).as_bytes());
            }
        }
    }

    /// Those whose end is that of the session.
    pub fn targets(&self) -> &[Thread] {
        #[cfg(feature = "waits")]
        if !self.watched.is_empty() {
            return &self.watched;
        }
        &self.threads
    }

    pub fn all_cpus(&self) -> impl Iterator<Item = i32> + '_ {
        self.cpus.iter().chain(&self.offline_cpus).copied()
    }

    /// Whether a sample can come from any CPU but the first.
    pub fn has_several_cpus(&self) -> bool {
        self.all_cpus().any(|cpu| cpu != 0)
    }

    /// The most that is left of whole CPUs without privilege. eprof comes first, since the first
    /// thread settles what the kernel allows.
    #[inline(never)]
    pub fn own_processes(&self) -> Scope {
        let own = std::process::id() as i32;
        let others = procfs::processes()
            .into_iter()
            .filter(|&pid| pid != own && procfs::owner(pid) == Some(user_id()));
        let threads = [own].into_iter().chain(others).flat_map(threads_of).collect();
        Scope { threads, is_best_effort: true, description: "your processes".to_owned(), ..self.clone() }
    }

    /// Every pair of thread and CPU, and whether it is inherited. A thread needs one event on each
    /// CPU, because an inherited event for any CPU cannot have a ring.
    pub fn slots(&self) -> Vec<(Slot, bool)> {
        if self.is_whole_cpus() {
            return self.cpu_slots();
        }
        let mut slots = Vec::new();
        for thread in &self.threads {
            self.all_cpus().for_each(|cpu| slots.push((Slot { tid: thread.tid, cpu }, thread.inherits)));
        }
        slots
    }

    /// Unlike a thread's, the event of a whole CPU opens only while that is online.
    pub fn cpu_slots(&self) -> Vec<(Slot, bool)> {
        self.cpus.iter().map(|&cpu| (Slot { tid: -1, cpu }, false)).collect()
    }

    /// The processes whose state must be read from `/proc`.
    pub fn processes(&self) -> Vec<i32> {
        if self.is_whole_cpus() {
            return procfs::processes();
        }
        let mut pids: Vec<i32> = self.threads.iter().map(|thread| thread.pid).collect();
        pids.dedup();
        pids
    }
}
