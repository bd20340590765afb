//! Finds tracefs and reads its tracepoints.

use crate::event::tracepoint::{Format, Preamble, TracingData};
use crate::glob::glob_matches;
use crate::message::{Cause, Error, Result};
use crate::sys;
use crate::sys::machine::{self, Version};
use crate::text::{escape, Escaped};
use nix::errno::Errno;
use nix::mount::{mount, umount2, MntFlags, MsFlags};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A kernel that keeps one place for each event gets further places as events of their own: the first
/// one's name, this, and a number. A pattern that matches the first matches those too.
pub const PLACE: &str = "__place";

/// A file system that holds the tracing files, its usual mount point, and their folder in it.
struct Home {
    kind: &'static str,
    point: &'static str,
    folder: &'static str,
}

const TRACEFS: Home = Home { kind: "tracefs", point: "/sys/kernel/tracing", folder: "" };
const DEBUGFS: Home = Home { kind: "debugfs", point: "/sys/kernel/debug", folder: "/tracing" };

impl Home {
    /// tracefs came with Linux 4.1, and some vendors backport it.
    fn of(running: Version, has_tracefs_point: bool) -> &'static Home {
        match running < (4, 1) && !has_tracefs_point {
            true => &DEBUGFS,
            false => &TRACEFS,
        }
    }

    fn unmounted(&self, why: &dyn std::fmt::Display) -> Error {
        let Home { kind, point, .. } = self;
        failure!("{kind} is not mounted, and mounting it failed: {why}; as root, run `mount -t {kind} none {point}`")
    }
}

pub struct Tracefs {
    root: String,
    /// Keeps alive a mount of ours that is attached nowhere, and so ends with this process.
    _detached: Option<File>,
}

/// The name of the event that `name` is a further place of, or else `name`.
pub(super) fn first_place(name: &str) -> &str {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    name[..name.len() - digits].strip_suffix(PLACE).filter(|_| digits > 0).unwrap_or(name)
}

impl Tracefs {
    pub fn find() -> Result<Tracefs> {
        let home = Home::of(machine::version(), Path::new(TRACEFS.point).exists());
        for usual in [&TRACEFS, &DEBUGFS] {
            let tracefs = Tracefs::at(&[usual.point, usual.folder].concat());
            match fs::metadata(tracefs.path("events")) {
                Ok(_) => return Ok(tracefs),
                // debugfs is closed to users whether or not it holds tracefs.
                Err(error) if error.kind() == ErrorKind::PermissionDenied && usual.kind == home.kind => {
                    return Err(tracefs.cannot("read", "events", &error))
                }
                Err(_) => {}
            }
        }
        let tracefs = Tracefs::mount_privately(home)?;
        fs::metadata(tracefs.path("events")).map_err(|error| match error.kind() {
            ErrorKind::NotFound if Path::new("/proc/self").exists() => no_tracing(),
            _ => home.unmounted(&"that takes /proc"),
        })?;
        Ok(tracefs)
    }

    /// The ranges that take no kprobe. Empty without debugfs, or for any user but root.
    #[cfg(feature = "tracing")]
    pub(super) fn kprobe_blacklist() -> Vec<u8> {
        let home = Home { folder: "/kprobes", ..DEBUGFS };
        let usual = Tracefs::at(&[home.point, home.folder].concat());
        let folder =
            if Path::new(&usual.root).exists() { Ok(usual) } else { Tracefs::mount_privately(&home) };
        folder.and_then(|folder| folder.read("blacklist")).unwrap_or_default()
    }

    pub(super) fn at(root: &str) -> Tracefs {
        Tracefs { root: root.into(), _detached: None }
    }

    fn mount_privately(home: &Home) -> Result<Tracefs> {
        // At the usual place, another tool could find the mount in the moment before it goes.
        let own = format!("/dev/.eprof-{}", std::process::id());
        let has_own = fs::create_dir(&own).is_ok();
        let tracefs = Tracefs::mount_and_detach(home, if has_own { &own } else { home.point });
        if let Some(Err(error)) = has_own.then(|| fs::remove_dir(&own)) {
            note!("cannot remove {own}: {}", Cause(&error));
        }
        tracefs
    }

    fn mount_and_detach(home: &Home, root: &str) -> Result<Tracefs> {
        match mount(Some("none"), root, Some(home.kind), MsFlags::empty(), None::<&str>) {
            Ok(()) => {}
            Err(Errno::ENODEV) => return Err(no_tracing()),
            Err(Errno::ENOENT) if Path::new("/sys/kernel").exists() => return Err(no_tracing()),
            Err(Errno::ENOENT) => {
                return Err(failure!("sysfs is not mounted: run `mount -t sysfs none /sys`"))
            }
            Err(errno) => return Err(home.unmounted(&Cause(&errno.into()))),
        }
        let folder = File::open(root);
        if let Err(errno) = umount2(root, MntFlags::MNT_DETACH) {
            note!("{} stays mounted on {root}: {}", home.kind, Cause(&errno.into()));
        }
        let folder = folder.map_err(|error| Tracefs::at(root).cannot("open", "", &error))?;
        verbose!("{} is not mounted; using a private mount", home.kind);
        Ok(Tracefs {
            root: format!("/proc/self/fd/{}{}", folder.as_raw_fd(), home.folder),
            _detached: Some(folder),
        })
    }

    pub fn path(&self, file: &str) -> String {
        format!("{}/{file}", self.root)
    }

    pub(super) fn cannot(&self, verb: &str, file: &str, error: &io::Error) -> Error {
        let remedy = if error.kind() == ErrorKind::PermissionDenied { "; tracing needs root" } else { "" };
        failure!("cannot {verb} {}: {}{remedy}", Escaped(self.path(file).as_bytes()), Cause(error))
    }

    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        // Some files, such as `header_page`, end after the first read, however little that asked for.
        let mut text = vec![0; 8192];
        let read = File::open(self.path(file)).and_then(|mut opened| {
            let length = opened.read(&mut text)?;
            text.truncate(length);
            opened.read_to_end(&mut text)
        });
        read.map(|_| text).map_err(|error| self.cannot("read", file, &error))
    }

    /// The folders in `folder` that match, sorted.
    fn folders(&self, folder: &str, pattern: &[u8]) -> Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        let unreadable = |error| self.cannot("read", folder, &error);
        for entry in fs::read_dir(self.path(folder)).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = escape(entry.file_name().as_bytes());
            let matches = |name: &str| glob_matches(pattern, name.as_bytes());
            if (matches(&name) || matches(first_place(&name)))
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
            {
                names.insert(names.partition_point(|other| *other < name), name);
            }
        }
        Ok(names)
    }

    /// The subsystem and name of each tracepoint that matches `SUBSYSTEM:NAME`, sorted; perhaps none.
    pub fn names(&self, pattern: &str) -> Result<Vec<(String, String)>> {
        let mut parts = pattern.as_bytes().splitn(2, |&byte| byte == b':');
        let (systems, events) = (parts.next().unwrap_or(b"*"), parts.next().unwrap_or(b"*"));
        let mut names = Vec::new();
        // `ftrace` holds the tracers' own records, which are no tracepoints.
        for system in
            self.folders("events", systems)?.iter().filter(|s| *s != "ftrace" || systems == b"ftrace")
        {
            for name in self.folders(&format!("events/{system}"), events)? {
                names.push((system.clone(), name));
            }
        }
        Ok(names)
    }

    pub fn format(&self, system: &str, name: &str) -> Result<Format> {
        let text = self.read(&format!("events/{system}/{name}/format"))?;
        let format = Format::parse(system.as_bytes(), &text);
        #[cfg(feature = "tracing")]
        let format = format.map(|format| self.mend(format));
        format.ok_or_else(|| failure!("the format file of {system}:{name} makes no sense"))
    }

    /// The formats of what matches `SUBSYSTEM:NAME`. It is an error if nothing does.
    pub fn events(&self, pattern: &str) -> Result<Vec<Format>> {
        let mut formats = Vec::new();
        for (system, name) in self.names(pattern)? {
            formats.push(self.format(&system, &name)?);
        }
        if formats.is_empty() {
            let remedy = match pattern.as_bytes() {
                [b'p', b'r', b'o', b'b', b'e', ..] => "add it with `eprof probe --add`",
                _ if pattern.starts_with("syscalls:")
                    && !Path::new(&self.path("events/syscalls")).exists() =>
                {
                    "the kernel needs CONFIG_FTRACE_SYSCALLS"
                }
                _ => "`eprof list` shows this kernel's",
            };
            return Err(failure!("there is no tracepoint {}: {remedy}", Escaped(pattern.as_bytes())));
        }
        Ok(formats)
    }

    /// The payload of a `TRACING_DATA` record, a multiple of eight bytes long.
    pub fn tracing_data(&self, formats: &[Format]) -> Result<Vec<u8>> {
        let page_size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok().flatten();
        let preamble = Preamble {
            header_page: self.read("events/header_page")?,
            header_event: self.read("events/header_event")?,
            printk_formats: self
                .read("printk_formats")
                .inspect_err(|error| verbose!("constant strings in tracepoints will be addresses: {error}"))
                .unwrap_or_default(),
            page_size: page_size.unwrap_or(4096) as u32,
        };
        let long_size = Preamble::long_size(&preamble.header_page).unwrap_or(size_of::<usize>());
        Ok(TracingData { endian: sys::ENDIAN, long_size, formats: formats.to_vec() }.encode(&preamble))
    }
}

fn no_tracing() -> Error {
    failure!("this kernel has no tracepoints: it needs CONFIG_FTRACE and CONFIG_ENABLE_DEFAULT_TRACERS")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn before_tracefs_the_remedy_is_debugfs() {
        let remedy = |running, has_point| Home::of(running, has_point).unmounted(&"no").to_string();
        assert!(remedy((4, 0), false).ends_with("`mount -t debugfs none /sys/kernel/debug`"));
        for tracefs in [remedy((4, 1), false), remedy((3, 18), true)] {
            assert!(tracefs.ends_with("`mount -t tracefs none /sys/kernel/tracing`"));
        }
    }

    #[test]
    fn finds_events_by_pattern() {
        let scratch = Scratch::new();
        for (id, name) in ["sched/wakeup", "sched/switch", "irq/entry", "ftrace/print"].iter().enumerate() {
            let text = format!("name: {}\nID: {id}\n", name.split('/').nth(1).unwrap());
            scratch.write(&format!("events/{name}/format"), text);
        }
        scratch.write("events/sched/enable", "0");
        let tracefs = Tracefs::at(scratch.path().to_str().unwrap());
        let names = |pattern| {
            tracefs.events(pattern).map(|all| all.iter().map(Format::full_name).collect::<Vec<_>>())
        };
        assert_eq!(names("*:*").unwrap(), ["irq:entry", "sched:switch", "sched:wakeup"]);
        assert_eq!(names("sched:w*").unwrap(), ["sched:wakeup"]);
        assert!(names("sched:../irq/entry").is_err());
        assert!(names("syscalls:x").unwrap_err().to_string().contains("CONFIG_FTRACE_SYSCALLS"));
    }
}
