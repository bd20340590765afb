//! The flags and the input that `top`, `report` and `script` share.

use super::args::{Args, Word};
use crate::data::reader::{Ending, ReadAt, Reader};
use crate::files::open_elf;
use crate::message::{Cause, Result};
use crate::model::{Detail, Sources};
use crate::text::Escaped;
use crate::view::{Filter, SortKey};
use argh::{ArgsInfo, FromArgs};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;

/// What to read, and where names come from.
#[derive(FromArgs, ArgsInfo)]
pub struct InputFlags {
    /// read a recording: a file, - for standard input, or tcp://[ADDRESS]:PORT to accept one stream
    #[argh(option, short = 'i', arg_name = "FILE")]
    pub input: Option<Word>,
    /// find symbols in this root file system, Buildroot output/ or Yocto work folder; repeatable; also --symfs
    #[argh(option, arg_name = "DIR")]
    sysroot: Vec<Word>,
    /// the kernel's ELF file
    #[argh(option, short = 'k', arg_name = "FILE")]
    vmlinux: Option<Word>,
    /// a copy of /proc/kallsyms, or a System.map
    #[argh(option, arg_name = "FILE")]
    kallsyms: Option<Word>,
    /// show inlined functions, from DWARF (the PC's build)
    #[argh(switch)]
    inline: bool,
    /// only threads with these names
    #[argh(option, arg_name = "NAMES")]
    comms: Vec<Word>,
    /// only these files, by name or path
    #[argh(option, arg_name = "NAMES")]
    dsos: Vec<Word>,
}

impl InputFlags {
    /// Fails now on what cannot be used, rather than with unnamed rows later.
    pub fn sources(&self) -> Result<Sources> {
        let sources = Sources {
            sysroots: self.sysroot.iter().map(Word::path).collect(),
            vmlinux: self.vmlinux.as_ref().map(Word::path),
            kallsyms: self.kallsyms.as_ref().map(Word::path),
        };
        for sysroot in &sources.sysroots {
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
        let detail = Detail { lines: keys.contains(&SortKey::SourceLine), inlines: self.inline };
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

    /// The reader, and the descriptor that it reads from.
    pub fn open(&self) -> Result<(Reader, RawFd)> {
        let input = self.input.clone().unwrap_or_else(|| Word(crate::data::DEFAULT_FILE.into()));
        let mut name = Escaped(&input.0).to_string();
        let file = match (&input.0[..], name.strip_prefix("tcp://")) {
            (b"-", _) if io::stdin().is_terminal() => {
                return Err(usage!("standard input is a terminal; pipe a recording into `-i -`"))
            }
            (b"-", _) => {
                name = "standard input".to_owned();
                io::stdin().as_fd().try_clone_to_owned().map(File::from)
            }
            (_, Some(address)) => Ok(accept(address)?),
            _ => File::open(input.path()),
        };
        let file = file.map_err(|error| {
            let remedy = if self.input.is_none() {
                "\nMake one with `eprof record`, or name another with -i."
            } else {
                ""
            };
            failure!("cannot open {name}: {}{remedy}", Cause(&error))
        })?;
        let metadata = file.metadata().ok();
        if metadata.as_ref().is_some_and(|file| file.is_dir()) {
            return Err(failure!("{name} is a folder, not a recording\nName the file in it; a tree of symbols goes with --sysroot."));
        }
        let read_at = metadata.filter(|file| file.is_file()).zip(file.try_clone().ok()).map(
            |(metadata, file)| -> ReadAt {
                Box::new(move |offset, size| {
                    let mut bytes = vec![
                        0;
                        offset
                            .checked_add(size)
                            .filter(|&end| end <= metadata.len())
                            .map(|_| size as usize)?
                    ];
                    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
                })
            },
        );
        let fd = file.as_raw_fd();
        Ok((Reader::open(Box::new(file), read_at, name)?, fd))
    }
}

/// Waits for one connection. Without an address, only this machine can make it.
fn accept(address: &str) -> Result<File> {
    let address = match address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => checked_address(address)?.to_owned(),
    };
    let explain = |error: io::Error| failure!("cannot listen on {address}: {}", Cause(&error));
    let listener = crate::sys::net::resolve(&address)
        .and_then(|found| TcpListener::bind(&found[..]))
        .map_err(explain)?;
    let host = &address[..memchr::memrchr(b':', address.as_bytes()).unwrap_or(0)];
    note!("waiting for a stream on tcp://{host}:{}", listener.local_addr().map_err(explain)?.port());
    Ok(OwnedFd::from(listener.accept().map_err(explain)?.0).into())
}

/// What follows `tcp://`, if it has the form `HOST:PORT`.
pub fn checked_address(address: &str) -> Result<&str> {
    match memchr::memrchr(b':', address.as_bytes()) {
        Some(colon @ 1..) if address[colon + 1..].parse::<u16>().is_ok() => Ok(address),
        _ => Err(usage!("tcp://{} is not of the form tcp://HOST:PORT", Escaped(address.as_bytes()))),
    }
}

/// Says how a recording ended, after all that came before has been shown.
pub fn conclude(ending: Ending) -> Result<u8> {
    match ending {
        Ending::Whole => {}
        Ending::Cut(warning) => note!("warning: {warning}"),
        Ending::Damaged(fault) => {
            return Err(failure!("{fault}\nWhat came before is shown. Copy the file again if you can."))
        }
    }
    Ok(0)
}

/// Which rows.
#[derive(FromArgs, ArgsInfo)]
pub struct RowFlags {
    /// columns, from comm, pid, tid, cpu, dso, sym and srcline; comm,dso,sym by default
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
                "cannot sort by `{}`; the keys are comm, pid, tid, cpu, dso, sym and srcline",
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
