//! Runs one subtest in a process and a folder of its own, and clears up after it.

use super::abilities::{one_line, OWN_FILE, PROCESSES};
use super::table::{Setup, Subtest};
use crate::arch::pt_regs::PtRegs;
use crate::bpf::{self, matcher};
use crate::capture::workload::Workload;
use crate::embedded::unpack;
use crate::files::read_small;
use crate::message::{Cause, Error, Result};
use crate::probe::events::Temporary;
use crate::probe::tracefs::Tracefs;
use crate::sys::native::TEST_PROGRAM;
use crate::sys::process::{self, Streams};
use crate::sys::{self, signals, Watch, SECOND};
use crate::text::{escape, find, lines, words, Escaped};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

const PROGRAM: &[u8] = packed!(TEST_PROGRAM);
/// `eprof test INSIDE NUMBER` is the process of one subtest.
pub const INSIDE: &str = "(inside)";
const TIME_LIMIT_SECONDS: u64 = 30;
const SUBJECT_FILE: &str = "subject";
const OUTPUT_FILE: &str = "output";

pub enum Verdict {
    Ok,
    Skip(Error),
    Fail(Error),
}

/// The current folder while this lives. Only its owner can enter it.
struct Folder(PathBuf);

impl Folder {
    /// Also returns the file for the subtest's output.
    fn enter() -> Result<(Folder, File)> {
        let parent = std::env::var_os("TMPDIR").map(PathBuf::from).filter(|path| path.is_absolute());
        let parent = parent.unwrap_or_else(|| "/tmp".into());
        let unusable = |error: io::Error| {
            failure!(
                "cannot run a program in {}: {}\nSet TMPDIR to a folder that allows it.",
                Escaped::path(&parent),
                Cause(&error)
            )
        };
        let path = parent.join(format!("eprof-selftest-{}-{}", std::process::id(), sys::now()));
        DirBuilder::new().mode(0o700).create(&path).map_err(unusable)?;
        let folder = Folder(path);
        let create = |name| File::options().write(true).create_new(true).mode(0o700).open(name);
        let fill = || {
            std::env::set_current_dir(&folder.0)?;
            create(SUBJECT_FILE)?.write_all(&unpack(PROGRAM))?;
            match process::can_execute(SUBJECT_FILE.as_ref()) {
                true => create(OUTPUT_FILE),
                false => Err(io::Error::from_raw_os_error(libc::EACCES)),
            }
        };
        let output = fill().map_err(unusable)?;
        Ok((folder, output))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        for name in [SUBJECT_FILE, OUTPUT_FILE, crate::format::DEFAULT_FILE] {
            let _ = fs::remove_file(self.0.join(name));
        }
        let _ = fs::remove_dir(&self.0);
    }
}

fn prepare(subtest: &Subtest) -> Result<(Folder, File)> {
    if PROGRAM.is_empty() && !subtest.commands.is_empty() {
        return Err(failure!("eprof has no test program for this architecture"));
    }
    (PROCESSES.attempt)()?;
    subtest.needs.iter().try_for_each(|ability| (ability.attempt)())?;
    Folder::enter()
}

/// Returns the verdict and all that the subtest printed. Signals must be caught by now.
pub fn try_subtest(subtest: &Subtest) -> (Verdict, Vec<u8>) {
    let (_folder, file) = match prepare(subtest) {
        Ok(prepared) => prepared,
        Err(reason) => return (Verdict::Skip(reason), Vec::new()),
    };
    let status = wait_for(subtest, &file);
    let output = read_small(OUTPUT_FILE);
    let outcome = status.and_then(|status| match status {
        0 => subtest.on(sys::machine::version()).judge(&output),
        _ => {
            let last = lines(output.trim_ascii()).last().unwrap_or_default();
            Err(failure!("it ended with status {status}: {}", escape(last)))
        }
    });
    // A process that was killed has left its probe.
    if let Some(tracefs) = outcome.is_err().then(Tracefs::find).and_then(Result::ok) {
        tracefs.remove_stale();
    }
    (outcome.map_or_else(Verdict::Fail, |()| Verdict::Ok), output)
}

fn wait_for(subtest: &Subtest, output: &File) -> Result<u8> {
    let words = [OWN_FILE, "test", INSIDE, subtest.number].map(OsString::from);
    let mut child = Workload::prepare(&words, Streams::Into(output.as_raw_fd()))?;
    child.start()?;
    let deadline = sys::now() + TIME_LIMIT_SECONDS * SECOND;
    while sys::now() < deadline && signals::stop_requests() == 0 {
        if let Some(status) = child.status() {
            return Ok(status);
        }
        sys::poll(&mut [Watch::readable(signals::wake_fd())], deadline);
        signals::clear_wakes();
    }
    Err(failure!("it took more than {TIME_LIMIT_SECONDS} seconds"))
}

fn with_register(section: &str) -> String {
    const FOURTH: &[u8] = b"FOURTH";
    match (find(section.as_bytes(), FOURTH), PtRegs::of(sys::ARCH)) {
        (Some(at), Some(regs)) => {
            format!("{}%{}{}", &section[..at], regs.name(regs.arguments[3]), &section[at + FOURTH.len()..])
        }
        _ => section.into(),
    }
}

/// The subtest's own process. `eprof` runs a command line.
pub fn run_inside(subtest: &Subtest, eprof: fn(Vec<OsString>) -> Result<u8>) -> Result<u8> {
    note!("running {}: {}", subtest.number, subtest.name);
    if read_small(SUBJECT_FILE) != unpack(PROGRAM) {
        return Err(usage!("only `eprof test` itself may run this"));
    }
    let (probe, filters);
    let event = match subtest.setup {
        Setup::Nothing => String::new(),
        Setup::Probe(section) => {
            probe = Temporary::add(bpf::resolve(&with_register(section), None)?)?;
            probe.format()?.full_name()
        }
        Setup::Filter(section, wanted) => {
            filters = matcher::keep_only(&with_register(section), *wanted)?;
            filters[0].format.full_name()
        }
        Setup::Checker => {
            for is_spoiled in [false, true] {
                let answer = matcher::check(is_spoiled)
                    .map_or_else(|error| one_line(&error), |()| "matcher.o is accepted".into());
                note!("{answer}");
            }
            return Ok(0);
        }
    };
    for command in lines(subtest.on(sys::machine::version()).commands.as_bytes()) {
        note!("running eprof {}", Escaped(command));
        let word =
            |word: &[u8]| OsString::from_vec(if word == b"EVENT" { event.as_bytes() } else { word }.to_vec());
        let status = eprof(words(command).map(word).collect())?;
        if status != 0 {
            return Ok(status);
        }
        // From here on, names can come only from the recording.
        let _ = fs::remove_file(SUBJECT_FILE);
    }
    Ok(0)
}
