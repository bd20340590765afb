//! `--ssh` and `--serial`: which part of a command runs on the board, and which here.

mod kernel_cache;
mod probes;
mod samples;

pub use samples::Feed;

use super::args::{flags, Args, Word};
use super::Command;
use crate::message::{Cause, Error, Result};
use crate::resolve::Fetch;
use crate::sys::signals;
use crate::text::{base_name, Escaped};
use crate::transport::remote::{quote, Board, Ending, Link, Serial, Ssh, EPROF};
use crate::transport::{Destination, Existing, Output};
use argh::{ArgsInfo, FromArgs};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const USUAL_BAUD: u32 = 115_200;
const MOST_FETCHED_BYTES: usize = 1 << 30;

/// How to reach a board.
#[derive(FromArgs, ArgsInfo)]
pub struct RemoteFlags {
    /// do it on this board, through your ssh; eprof is copied there
    #[argh(option, arg_name = "DESTINATION")]
    ssh: Option<Word>,
    /// shell text that replaces ssh, such as 'adb shell'; it is given the destination, if any, and `sh`
    #[argh(option, arg_name = "TEXT")]
    ssh_command: Option<Word>,
    /// do it through a console with a logged-in shell; 115200 baud by default
    #[argh(option, arg_name = "DEVICE[,BAUD]")]
    serial: Option<Word>,
    /// the folder with the boards' builds, such as dist/; by default the one around this program, or share/eprof/
    #[argh(option, arg_name = "DIR")]
    builds: Option<Word>,
}

pub struct Remote {
    flags: RemoteFlags,
    /// Private, and removed with this.
    folder: PathBuf,
}

impl Drop for Remote {
    fn drop(&mut self) {
        if let Err(error) = std::fs::remove_dir_all(&self.folder) {
            note!("cannot remove {}: {}", Escaped::path(&self.folder), Cause(&error));
        }
    }
}

fn is_in(group: super::args::Flags, flag: &str) -> bool {
    group.iter().any(|known| known.long == flag)
}

fn is_for_link(flag: &str) -> bool {
    flag != "--help" && is_in(flags::<RemoteFlags>(), flag)
}

pub fn is_wanted(args: &Args) -> bool {
    args.values().any(|(flag, _)| is_for_link(flag))
}

fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut output = Output::open(&Destination::File(path.to_owned()), Existing::OverwritePrivately, false)?;
    output.truncate()?;
    output
        .write_all(bytes)
        .and_then(|()| output.close())
        .map_err(|error| failure!("cannot write {}: {}", output.name, Cause(&error)))
}

impl Remote {
    fn new(args: &Args) -> Result<Rc<Remote>> {
        let flags = args.group::<RemoteFlags>()?;
        match (flags.ssh.is_some() || flags.ssh_command.is_some(), flags.serial.is_some()) {
            (true, true) => return Err(usage!("--ssh and --serial each name a way to the board; give one")),
            (false, false) => return Err(usage!("--builds goes with --ssh or --serial")),
            _ if flags.ssh.as_ref().is_some_and(|name| name.0.is_empty() || name.0[0] == b'-') => {
                return Err(usage!(
                    "--ssh takes a destination such as root@board; ssh's own flags go in --ssh-command"
                ))
            }
            _ => {}
        }
        // From here on a signal must leave time to clean up, here and there.
        signals::catch()?;
        let folder = nix::unistd::mkdtemp(&std::env::temp_dir().join("eprof.XXXXXX")).map_err(|errno| {
            failure!("cannot make a temporary folder: {}\nSet TMPDIR.", Cause(&errno.into()))
        })?;
        Ok(Rc::new(Remote { flags, folder }))
    }

    /// With `is_shared`, a second connection may follow while this one lasts.
    fn connect(&self, is_shared: bool) -> Result<Board> {
        let RemoteFlags { ssh, ssh_command, serial, builds } = &self.flags;
        let link: Box<dyn Link> = match serial {
            Some(Word(both)) => {
                let comma =
                    memchr::memrchr(b',', both).filter(|_| !Path::new(OsStr::from_bytes(both)).exists());
                let baud = comma.map_or(Some(USUAL_BAUD), |at| {
                    crate::text::parse_number(&both[at + 1..], 10)?.try_into().ok()
                });
                let baud = baud.ok_or_else(|| {
                    usage!("--serial takes a device and a baud rate, as in /dev/ttyUSB0,57600")
                })?;
                Box::new(Serial::connect(
                    OsStr::from_bytes(&both[..comma.unwrap_or(both.len())]).as_ref(),
                    baud,
                )?)
            }
            None => {
                let [destination, replacement] =
                    [ssh, ssh_command].map(|word| word.as_ref().map(|word| OsStr::from_bytes(&word.0)));
                Box::new(Ssh::connect(
                    destination,
                    replacement,
                    is_shared.then(|| self.folder.join("ssh")).as_deref(),
                )?)
            }
        };
        Board::open(link, builds.as_ref().map(Word::path).as_deref())
    }

    /// Connects when the first file is needed. With `is_in_use`, a first connection is busy.
    pub fn fetcher(self: &Rc<Remote>, is_in_use: bool) -> Fetch {
        let (remote, mut board, mut count) = (self.clone(), None, 0);
        let fetch = move |path: &[u8]| {
            let board = match &mut board {
                Some(board) => board,
                None if is_in_use && remote.flags.serial.is_some() => {
                    return Err(failure!("cannot fetch {} while the console carries samples", Escaped(path)))
                }
                None => board.insert(remote.connect(is_in_use)?),
            };
            count += 1;
            let copy = remote.folder.join(format!("fetched-{count}"));
            save(&copy, &board.fetch(path, MOST_FETCHED_BYTES)?).map(|()| copy)
        };
        Box::new(fetch)
    }

    /// Brings the board's recording here, where every format and the sysroot are.
    fn show_recording(&self, command: &Command, args: &Args) -> Result<u8> {
        let input = args.value("--input").unwrap_or_else(|| crate::format::DEFAULT_FILE.into());
        let (mut board, mut copy) =
            (self.connect(false)?, self.folder.join(OsStr::from_bytes(base_name(&input))));
        let named = copy.clone();
        let bytes = board.fetch(&input, MOST_FETCHED_BYTES).or_else(|error| {
            // The earlier ring of a device.
            let device =
                input.strip_suffix(b".old").filter(|device| device.starts_with(b"/dev/")).ok_or(error)?;
            copy.set_extension("");
            board.fetch(device, MOST_FETCHED_BYTES)
        })?;
        drop(board);
        save(&copy, &bytes)?;
        let mut words = args.flag_words(&|flag| flag != "--input" && !is_for_link(flag));
        words.extend([[b"--input=", named.as_os_str().as_bytes()].concat(), b"--".to_vec()]);
        words.extend(args.operands.iter().map(|word| word.as_bytes().to_vec()));
        let words: Vec<&[u8]> = words.iter().map(Vec::as_slice).collect();
        Args::split(command, &words)?.map_or(Ok(0), |args| (command.run)(&args))
    }

    /// The output of `trace` goes to a file here, apart from that of its command.
    fn trace_into(&self, path: &Path, args: &Args) -> Result<u8> {
        let destination = Destination::from_path(path);
        destination.check(Existing::OverwritePrivately)?;
        let mut board = self.connect(false)?;
        let line =
            command_line(&mut board, "trace --output=/proc/self/fd/3", args, &|flag| flag != "--output")?;
        let mut running = board.start(&format!(r#"sh -c 'exec "$@" 3>&1 >&2' sh {line}"#), &|| false)?;
        let copied = samples::copy_to(&mut running, &destination, Existing::OverwritePrivately, false);
        let status = conclude(running.finish());
        copied.and(status)
    }
}

/// eprof's command on the board, with those of the flags that are `wanted`. A BPF filter is brought there.
fn command_line(
    board: &mut Board,
    start: &str,
    args: &Args,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<String> {
    let mut line = format!("{EPROF} {start}");
    for word in args.flag_words(&|flag| !is_for_link(flag) && wanted(flag)) {
        line += " ";
        let Some(events) = word.strip_prefix(b"--event=") else {
            line += &quote(&word);
            continue;
        };
        line += "--event=";
        for (index, event) in events.split(|&byte| byte == b',').enumerate() {
            let path = Path::new(OsStr::from_bytes(event));
            let filter = (event.ends_with(b".o") && path.is_file()).then(|| std::fs::read(path));
            let filter = filter
                .transpose()
                .map_err(|error| failure!("cannot read {}: {}", Escaped(event), Cause(&error)))?;
            line += if index == 0 { "" } else { "," };
            line += &filter.map_or_else(|| Ok(quote(event)), |filter| board.lend(&filter, ".o"))?;
        }
    }
    Ok(args.operands.iter().fold(line + " --", |line, word| line + " " + &quote(word.as_bytes())))
}

fn conclude(ending: Result<Ending>) -> Result<u8> {
    let Ending { status, damaged_bytes } = ending?;
    if damaged_bytes != 0 {
        note!("warning: {damaged_bytes} bytes of output were damaged on the line, and are left out");
    }
    Ok(status)
}

fn show_output(board: &mut Board, line: &str) -> Result<u8> {
    let mut running = board.start(line, &|| false)?;
    let shown = running.show();
    // A reader that has left, such as `head`, must not hide the board's status.
    let status = conclude(running.finish());
    shown.or_else(|error: Error| if error.status() == 0 { Ok(()) } else { Err(error) }).and(status)
}

pub fn run(command: &Command, args: &Args) -> Result<u8> {
    let remote = Remote::new(args)?;
    match (command.name, args.value("--output")) {
        ("annotate", _) => super::annotate::show(args, Some(remote.fetcher(false))),
        ("report" | "script" | "convert", _) => remote.show_recording(command, args),
        _ if args.has("--input") => remote.show_recording(command, args),
        ("top", _) => samples::top(&remote, args),
        ("record", _) if !args.has("--keep") => samples::record(&remote, args),
        ("probe", _) => probes::run(&remote, args),
        ("trace", Some(path)) => remote.trace_into(&Word(path).path(), args),
        (name, _) => {
            let mut here = ["--sysroot", "--vmlinux", "--kallsyms"].into_iter().filter(|flag| args.has(flag));
            if let Some(flag) = here.next().filter(|_| name == "latency") {
                return Err(usage!("latency runs on the board, which lacks the files of {flag}\nUse `record --sched`, and then `latency -i` here."));
            }
            let mut here = ["--sysroot", "--vmlinux", "--kallsyms", "--output", "--format"].into_iter();
            if let Some(flag) = here.find(|flag| name == "memory" && args.has(flag)) {
                return Err(usage!("memory runs on the board, and {flag} is for the PC\nUse `record --memory`, and then `memory -i` here."));
            }
            let mut board = remote.connect(false)?;
            if args.has("--keep") {
                note!("the ring lies on {}, and is written for as long as this link lasts", board.name());
            }
            let line = command_line(&mut board, name, args, &|_| true)?;
            show_output(&mut board, &line)
        }
    }
}
