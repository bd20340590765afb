//! The flags and the input that the commands that show samples share.

use super::args::{Args, Word};
use super::recording::Recording;
use crate::analysis::{Filter, Profiler, SortKey};
use crate::files::{open_elf, Host};
use crate::message::{Cause, Result};
use crate::resolve::{Detail, Sources};
use crate::text::Escaped;
use argh::{ArgsInfo, FromArgs};

/// What to read, and where names come from.
#[derive(FromArgs, ArgsInfo)]
pub struct InputFlags {
    /// read a recording: a file, - for standard input, or tcp://[ADDRESS]:PORT to accept one stream
    #[argh(option, short = 'i', arg_name = "FILE")]
    pub input: Option<Word>,
    /// find symbols in this root file system, Buildroot output/ or Yocto work folder; repeatable; also --symfs
    #[argh(option, arg_name = "DIR")]
    pub sysroot: Vec<Word>,
    /// the kernel's ELF file
    #[argh(option, short = 'k', arg_name = "FILE")]
    vmlinux: Option<Word>,
    /// a copy of /proc/kallsyms, or a System.map
    #[argh(option, arg_name = "FILE")]
    kallsyms: Option<Word>,
    /// show inlined functions, from DWARF (the PC's build)
    #[argh(switch)]
    inline: bool,
    /// only threads or processes with these names
    #[argh(option, arg_name = "NAMES")]
    comms: Vec<Word>,
    /// only these files, by name or path
    #[argh(option, arg_name = "NAMES")]
    dsos: Vec<Word>,
}

impl InputFlags {
    /// Fails now on what cannot be used, rather than with unnamed rows later.
    pub fn sources(&self) -> Result<Sources> {
        let sysroots: Vec<_> = self.sysroot.iter().map(Word::path).collect();
        let sources = Sources {
            vmlinux: self.vmlinux.as_ref().map(Word::path),
            kallsyms: self.kallsyms.as_ref().map(Word::path),
            ..Sources::of(Box::new(Host::new(sysroots.clone())))
        };
        for sysroot in &sysroots {
            std::fs::read_dir(sysroot).map_err(|error| {
                failure!("cannot use --sysroot {}: {}", Escaped::path(sysroot), Cause(&error))
            })?;
        }
        if let Some(vmlinux) = &sources.vmlinux {
            let remedy = "\nGive the vmlinux at the top of the kernel's build tree, or its System.map with --kallsyms.";
            if !open_elf(vmlinux).map_err(|error| failure!("{error}{remedy}"))?.has_symtab() {
                return Err(failure!("{} is stripped{remedy}", Escaped::path(vmlinux)));
            }
        }
        if let Some(kallsyms) = &sources.kallsyms {
            std::fs::metadata(kallsyms).map_err(|error| {
                failure!("cannot use --kallsyms {}: {}", Escaped::path(kallsyms), Cause(&error))
            })?;
        }
        Ok(sources)
    }

    pub fn detail(&self, keys: &[SortKey]) -> Result<Detail> {
        let detail = Detail {
            lines: keys.contains(&SortKey::SourceLine),
            inlines: self.inline,
            addresses: keys.contains(&SortKey::SymbolOffset),
            skips_bounds: false,
        };
        if (detail.lines || detail.inlines) && !cfg!(feature = "pc") {
            return Err(failure!("only the PC's build of eprof reads source lines and inlined functions"));
        }
        Ok(detail)
    }

    pub fn filter(&self) -> Filter {
        let names = |lists: &[Word]| {
            lists.iter().flat_map(|list| list.0.split(|&byte| byte == b',')).map(<[u8]>::to_vec).collect()
        };
        Filter { comms: names(&self.comms), dsos: names(&self.dsos), ..Filter::default() }
    }

    pub fn open(&self) -> Result<Recording> {
        match &self.input {
            Some(input) => Recording::at(&input.path(), ""),
            None => Recording::at(
                crate::format::DEFAULT_FILE.as_ref(),
                "
Make one with `eprof record`, or name another with -i.",
            ),
        }
    }

    /// Reads the recording once, for the time of its last sample.
    #[cfg(feature = "flight")]
    pub fn last_time(&self) -> Result<u64> {
        let path = self.input.as_ref().map(Word::path).unwrap_or_default();
        let is_pipe = |found: std::fs::Metadata| std::os::unix::fs::FileTypeExt::is_fifo(&found.file_type());
        if path.as_os_str() == "-" || path.starts_with("tcp:") || path.metadata().is_ok_and(is_pipe) {
            return Err(usage!("--last reads the recording twice; save the stream in a file first"));
        }
        self.open()?.last_time()
    }
}

/// Which rows.
#[derive(FromArgs, ArgsInfo)]
pub struct RowFlags {
    /// columns, from comm, pid, tid, cpu, dso, sym, symoff, srcline and waker; comm,dso,sym by default, and in diff dso,sym
    #[argh(option, short = 's', arg_name = "KEYS")]
    sort: Option<String>,
    /// leave out rows below this share
    #[argh(option, arg_name = "PERCENT")]
    percent_limit: Option<String>,
}

/// The sort keys, and the filter with the limit added.
pub fn rows(args: &Args, input: &InputFlags) -> Result<(Vec<SortKey>, Filter)> {
    let flags = args.group::<RowFlags>()?;
    let key = |name: &str| {
        SortKey::from_name(name.trim_ascii()).ok_or_else(|| {
            usage!(
                "cannot sort by `{}`; the keys are comm, pid, tid, cpu, dso, sym, symoff, srcline and waker",
                Escaped(name.as_bytes())
            )
        })
    };
    let keys = flags.sort.map_or(Ok(SortKey::DEFAULT.to_vec()), |list| list.split(',').map(key).collect())?;
    let limit = flags
        .percent_limit
        .map_or(Some(0), |limit| crate::text::parse_decimal(limit.strip_suffix('%').unwrap_or(&limit), 6));
    let least_share = limit.ok_or_else(|| usage!("--percent-limit takes a number such as 1 or 0.5"))?;
    Ok((keys, Filter { least_share, ..input.filter() }))
}

/// The event for a view that shows only one: the one that is named, or else the first with samples.
pub fn one_event(name: Option<&str>, profile: &Profiler, filter: &Filter) -> Result<usize> {
    let run = profile.run();
    let mut candidates = profile
        .shown_events()
        .filter(|&event| name.is_none_or(|name| name == run.events[event].name))
        .filter(|&event| profile.has_samples(event, filter));
    let names = run.events.iter().fold(String::new(), |text, event| text + " " + &event.name);
    let event = candidates.next().ok_or_else(|| {
        let flag = if name.is_some() { "-e and " } else { "" };
        failure!("no samples pass {flag}the filters; the recording's events are:{names}")
    })?;
    if candidates.next().is_some() {
        note!("showing only {}; -e picks one of:{names}", run.events[event].name);
    }
    Ok(event)
}
