//! `eprof probe`: defines tracepoints in the kernel and in programs.

use super::args::{flags, Args, Word};
use super::{print, Command, Operands};
use crate::capture::procfs;
use crate::message::{Cause, Result};
use crate::probe::tracefs::Tracefs;
use crate::probe::{build, Definition, Listing, Target};
use crate::sys::crash;
use crate::text::{escape, lines, parse_number, Escaped};
use argh::{ArgsInfo, FromArgs};
use std::fmt::Write;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

pub const COMMAND: Command = Command {
    name: "probe",
    summary: "Define tracepoints in the kernel or in a program",
    operands: Operands::Words("[PROBE]"),
    flags: &[flags::<ProbeFlags>],
    examples: &[
        ("Show each call's argument", "eprof probe -x ./dummy --add 'isprime a'"),
        ("Show each result", "eprof probe -x ./dummy --add 'isprime%return $retval'"),
        ("A C++ method", "eprof probe -x ./app --add 'radio::Link::send(int) bytes'"),
        (
            "Resolve on the PC for a stripped board",
            "eprof probe -k vmlinux -D 'null_lseek file->f_mode' | ssh board eprof probe --load",
        ),
        ("Remove them", "eprof probe --del '*'"),
    ],
    run,
};

const MOST_LOADED_BYTES: u64 = 1 << 20;

/// Flags of `probe`.
#[derive(FromArgs, ArgsInfo)]
struct ProbeFlags {
    /// add a probe: [NAME=]FUNC[+OFFSET|%return] or FILE:LINE, then its arguments
    #[argh(option, short = 'a', arg_name = "PROBE")]
    add: Vec<String>,
    /// remove the probes that match [GROUP:]EVENT
    #[argh(option, short = 'd', arg_name = "PATTERN")]
    del: Vec<String>,
    /// list the probes
    #[argh(switch, short = 'l')]
    list: bool,
    /// print a probe's definition for --load, and add nothing
    #[argh(option, short = 'D', arg_name = "PROBE")]
    definition: Vec<String>,
    /// add the definitions on standard input
    #[argh(switch)]
    load: bool,
    /// list the functions, or those that match a pattern
    #[argh(switch, short = 'F')]
    funcs: bool,
    /// with -F, also those that cannot be probed
    #[argh(switch)]
    all: bool,
    /// with -F, list C++ and Rust names as the symbols have them
    #[argh(switch)]
    no_demangle: bool,
    /// list the variables at a point
    #[argh(option, short = 'V', arg_name = "POINT")]
    vars: Option<String>,
    /// probe this program or library
    #[argh(option, short = 'x', arg_name = "FILE")]
    exec: Option<Word>,
    /// the path of that file on the board
    #[argh(option, arg_name = "PATH")]
    target_path: Option<Word>,
    /// look here for the file's libraries and split DWARF
    #[argh(option, arg_name = "DIR")]
    sysroot: Vec<Word>,
    /// the kernel's ELF file, for variables and lines
    #[argh(option, short = 'k', arg_name = "FILE")]
    vmlinux: Option<Word>,
    /// probe this module: a .ko file, or the name of a loaded one
    #[argh(option, short = 'm', arg_name = "MODULE")]
    module: Option<Word>,
}

impl ProbeFlags {
    fn target(&self) -> Result<Target> {
        let [exec, target_path, vmlinux, module] =
            [&self.exec, &self.target_path, &self.vmlinux, &self.module]
                .map(|word| word.as_ref().map(Word::path));
        let sysroots: Vec<_> = self.sysroot.iter().map(Word::path).collect();
        match exec {
            Some(_) if vmlinux.is_some() || module.is_some() => Err(usage!("-x does not go with -k or -m")),
            Some(file) => Target::file(&file, target_path.as_deref(), &sysroots),
            None if target_path.is_some() => Err(usage!("--target-path needs -x FILE")),
            None => Target::kernel(vmlinux.as_deref(), module.as_deref(), &sysroots),
        }
    }
}

/// With the operands as one text, which is a probe to add unless functions are listed.
#[inline(always)]
fn flags_and_operands(args: &Args) -> Result<(ProbeFlags, String)> {
    let mut flags: ProbeFlags = args.group()?;
    let mut operands = String::new();
    for operand in &args.operands {
        let _ =
            write!(operands, "{}{}", if operands.is_empty() { "" } else { " " }, Escaped(operand.as_bytes()));
    }
    if !operands.is_empty() && !flags.funcs {
        flags.add.push(operands.clone());
    }
    Ok((flags, operands))
}

fn portable(flags: &ProbeFlags, specs: &[String]) -> Result<String> {
    let (target, mut text) = (flags.target()?, String::new());
    let build = target.build()?;
    for definition in resolve_all(specs, &|spec| target.resolve(spec))? {
        text.push_str(&build::portable(&definition, &build));
    }
    Ok(text)
}

/// The probes that are to be added, as `--load` takes them.
#[cfg(feature = "pc")]
pub fn definitions(args: &Args) -> Result<String> {
    let (flags, _) = flags_and_operands(args)?;
    portable(&flags, &flags.add)
}

fn run(args: &Args) -> Result<u8> {
    let (flags, operands) = flags_and_operands(args)?;
    let changes = !flags.add.is_empty() || !flags.del.is_empty();
    let actions =
        [changes, flags.list, !flags.definition.is_empty(), flags.load, flags.funcs, flags.vars.is_some()];
    if actions.iter().filter(|&&given| given).count() != 1 {
        return Err(usage!(
            "give one of --add, --del, --list, -D, --load, -F and -V, with a probe and its arguments in quotes; \
             see `eprof probe --help`"
        ));
    }
    let mut text = String::new();
    if flags.list {
        let (landmark, running) = (crate::files::first_landmark(), crate::sys::machine::version());
        for probe in Tracefs::find()?.probes()? {
            let _ = write!(text, "  {:<20} (on {})", probe.name(), probe.place(landmark, running));
            let _ = match probe.missed {
                0 => writeln!(text),
                count => writeln!(text, " missed {count} hits"),
            };
        }
    } else if flags.load {
        let (tracefs, definitions) = (Tracefs::find()?, load()?);
        tracefs.remove_stale();
        tracefs.add_probes(&definitions)?;
        tracefs.note_limits(&definitions);
        text = added(&definitions);
    } else if flags.funcs {
        text = flags.target()?.functions(Listing::new(&operands, !flags.no_demangle, flags.all))?;
    } else if let Some(point) = &flags.vars {
        text = flags.target()?.variables(point)?;
    } else if changes {
        return change(&flags);
    } else {
        text = portable(&flags, &flags.definition)?;
    }
    print(&text)
}

fn resolve_all(
    specs: &[String],
    resolve: &dyn Fn(&str) -> Result<Vec<Definition>>,
) -> Result<Vec<Definition>> {
    let mut all: Vec<Definition> = Vec::new();
    for spec in specs {
        let mut places = resolve(spec)?;
        let name = places[0].name();
        if all.iter().any(|other| other.name() == name) {
            return Err(usage!("two probes would be called {name}: name one with NAME=POINT"));
        }
        let is_unlike = |place: &Definition| {
            place.arguments.iter().zip(&places[0].arguments).any(|(one, other)| one.kind != other.kind)
        };
        if places.iter().any(is_unlike) {
            return Err(failure!(
                "the values of {name} differ in type from place to place: name one function in full, or give \
                 each value a type such as :s8"
            ));
        }
        all.append(&mut places);
    }
    Ok(all)
}

/// Removes nothing unless the kernel takes the new probes.
fn change(flags: &ProbeFlags) -> Result<u8> {
    let target = flags.target()?;
    let definitions = resolve_all(&flags.add, &|spec| target.resolve_here(spec))?;
    let tracefs = Tracefs::find()?;
    // Not between the removal and the addition.
    crate::sys::signals::catch()?;
    if definitions.is_empty() {
        let mut text = String::new();
        let outcome = flags.del.iter().try_for_each(|pattern| {
            tracefs.remove_probes(pattern, &mut |name| _ = writeln!(text, "Removed event: {name}"))
        });
        return outcome.and(print(&text));
    }
    tracefs.remove_stale();
    let removed = tracefs.replace_probes(&flags.del, &definitions)?;
    tracefs.note_limits(&definitions);
    print(
        &(removed.iter().fold(String::new(), |text, name| text + "Removed event: " + name + "\n")
            + &added(&definitions)),
    )
}

/// What is left of an eprof that a signal ended while it had probes: see [`crash`].
#[inline(never)]
pub fn clean_up(signal: &[u8]) -> Result<u8> {
    let signal = parse_number(signal, 10).filter(|signal| (1..32).contains(signal));
    let signal = signal.ok_or_else(|| usage!("only eprof itself may run this"))?;
    // Kernels before 3.14 do not close an event's descriptor at an exec.
    for fd in procfs::numbers_in("/proc/self/fd").into_iter().filter(|&fd| fd > libc::STDERR_FILENO) {
        // That of the listing itself is closed already.
        let _ = nix::unistd::close(fd);
    }
    match Tracefs::find() {
        Ok(tracefs) => tracefs.remove_own(),
        Err(error) => note!("cannot remove eprof's probes: {error}"),
    }
    crash::die_of(signal as i32)
}

pub fn read_loaded() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    // `Stdin`'s own buffer would take 2 KiB of code.
    let stdin = std::os::fd::AsFd::as_fd(&std::io::stdin()).try_clone_to_owned().map(std::fs::File::from);
    let read = stdin.and_then(|stdin| stdin.take(MOST_LOADED_BYTES).read_to_end(&mut input));
    read.map(|_| input).map_err(|error| failure!("cannot read standard input: {}", Cause(&error)))
}

fn load() -> Result<Vec<Definition>> {
    let (input, mut definitions) = (read_loaded()?, Vec::new());
    for (number, line) in
        lines(input.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&input)).map(<[u8]>::trim_ascii).enumerate()
    {
        if !matches!(line, [] | [b'#', ..]) {
            definitions
                .push(build::load(&escape(line)).map_err(|error| failure!("line {}: {error}", number + 1))?);
        }
    }
    match input.len() as u64 {
        MOST_LOADED_BYTES => Err(failure!("standard input is too long for probe definitions")),
        _ if definitions.is_empty() => {
            Err(failure!("standard input has no definition; `eprof probe -D` prints them"))
        }
        _ => Ok(definitions),
    }
}

fn added(definitions: &[Definition]) -> String {
    let mut text = String::new();
    for places in definitions.chunk_by(|a, b| a.name() == b.name()) {
        let _ = write!(text, "Added new event: {} (on {}", places[0].name(), places[0].point);
        let _ = match places.len() {
            1 => writeln!(text, ")"),
            count => writeln!(text, " and {} more)", count - 1),
        };
    }
    if let Some(last) = definitions.last() {
        let _ = writeln!(text, "Record it with: eprof record -e {} -a sleep 1", last.name());
    }
    text
}
