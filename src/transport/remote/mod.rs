//! A board at the far end of ssh or a serial console. Both lead to a shell, which is all that eprof asks for.
//!
//! The board is not trusted. Its paths stay in its shell's variables, and what it sends is only compared,
//! hashed or shown.

mod builds;
mod install;
mod running;
mod serial;
mod shell;
mod ssh;

pub use running::{Ending, Running};
pub use serial::Serial;
pub use shell::quote;
pub use ssh::Ssh;

use crate::message::{Error, Result};
use crate::text::Escaped;
use std::io::Read;
use std::path::Path;

/// On a link that loses bytes, a file is read in pieces of this size, each until it comes whole.
const PIECE_BYTES: usize = 8 << 10;
const MOST_TRIES: usize = 8;

/// What comes from a running command.
pub enum Piece {
    /// Empty if only messages came, which the link shows.
    Output(Vec<u8>),
    /// So many bytes of its output were damaged on the way.
    Gap(usize),
    Exit(u8),
    Nothing,
}

pub trait Link: Send {
    /// For messages.
    fn name(&self) -> &str;
    fn can_lose_bytes(&self) -> bool;
    /// Runs one line of shell, which may be run twice, and returns what that leaves in `$r`.
    fn ask(&mut self, script: &str) -> Result<String>;
    /// Writes the file `$f`, and may put others beside it whose names begin so.
    fn upload(&mut self, bytes: &[u8]) -> Result<()>;
    /// Starts a command, through the relay of the eprof in `$d`.
    fn start(&mut self, command: &str) -> Result<()>;
    /// Waits for a second at most.
    fn next(&mut self, wants_stop: bool) -> Result<Piece>;
}

fn interrupted() -> Error {
    Error::new(130, format_args!("interrupted"))
}

pub struct Board {
    link: Box<dyn Link>,
    /// Differs for each kernel, and for each of its boots.
    pub boot_digest: String,
}

/// The command for its eprof.
pub const EPROF: &str = r#""$d/eprof""#;

/// Sets `$r` to the kernel's architecture, the byte order of programs and what tells a boot.
const LOOK_AROUND: &str = concat!(
    r#"u=$(id -u);{ read -r h </proc/$$/exe;read -r b </proc/sys/kernel/random/boot_id;read -r v </proc/version;"#,
    r#"read -r k </proc/kallsyms;} 2>/dev/null;"#,
    r#"case $h in ?ELF?"$(printf '\2')"*)o=big;;*)o=little;;esac;r="$(uname -m):$o:$b $k $v""#,
);
/// A shell reads byte by byte, so this costs a slow board 4 ms, and is asked only where it matters.
const READ_FEATURES: &str =
    r#"r=;{ while read -r c o r;do [ "$c" != Features ]||break;done </proc/cpuinfo;} 2>/dev/null"#;

impl Board {
    /// Leaves the right eprof on it. `builds` is the user's folder of those.
    pub fn open(mut link: Box<dyn Link>, builds: Option<&Path>) -> Result<Board> {
        let reply = link.ask(&format!("{};{LOOK_AROUND}", shell::SET_UP))?;
        let [machine, order, boot] = reply.splitn(3, ':').collect::<Vec<_>>()[..] else {
            return Err(failure!("{} does not answer as a POSIX shell would", link.name()));
        };
        let features =
            if crate::arch::needs_features(machine) { link.ask(READ_FEATURES)? } else { String::new() };
        let build = crate::arch::build_for(machine, order == "big", &features).ok_or_else(|| {
            failure!(
                "eprof has no build for {}, which is {order}-endian `{}`",
                link.name(),
                Escaped(machine.as_bytes())
            )
        })?;
        let (program, boot_digest) = (builds::read(build, builds)?, install::digest(boot.as_bytes()));
        install::install(&mut *link, &program, &boot_digest)?;
        Ok(Board { link, boot_digest })
    }

    pub fn name(&self) -> &str {
        self.link.name()
    }

    pub fn can_lose_bytes(&self) -> bool {
        self.link.can_lose_bytes()
    }

    /// Copies a file there for as long as the link lasts. Returns the shell's word for it.
    pub fn lend(&mut self, bytes: &[u8], ending: &str) -> Result<String> {
        let word = format!(r#""$d/lent.$$.{}{ending}""#, install::digest(bytes));
        install::copy(&mut *self.link, bytes, &word).map(|()| word)
    }

    /// What a command writes; `None` if it fails, or some is lost.
    pub fn output_of(&mut self, command: &str, most_bytes: usize) -> Result<Option<Vec<u8>>> {
        let (mut running, mut bytes) = (Running::start(&mut *self.link, command, &|| false)?, Vec::new());
        let is_too_long = running
            .by_ref()
            .take(most_bytes as u64 + 1)
            .read_to_end(&mut bytes)
            .is_ok_and(|count| count > most_bytes);
        let Ending { status, damaged_bytes } = running.finish()?;
        if crate::sys::signals::stop_requests() > 0 {
            return Err(interrupted());
        }
        if is_too_long {
            return Err(failure!("{} sends more than {} MiB for one file", self.name(), most_bytes >> 20));
        }
        Ok((status == 0 && damaged_bytes == 0).then_some(bytes))
    }

    pub fn fetch(&mut self, path: &[u8], most_bytes: usize) -> Result<Vec<u8>> {
        let (word, name) = (quote(path), format!("{} from {}", Escaped(path), self.name()));
        if self.link.ask(&format!("g={word};r=;[ -r \"$g\" ]&&{{ [ -f \"$g\" ]||[ -b \"$g\" ];}}&&r=yes"))?
            != "yes"
        {
            return Err(failure!("cannot fetch {name}: no file that can be read is there"));
        }
        let unreadable = || failure!("cannot fetch {name}: reading it fails, or the link damages too much");
        if !self.can_lose_bytes() {
            return self.output_of(r#"cat -- "$g""#, most_bytes)?.ok_or_else(unreadable);
        }
        note!("fetching {name}");
        let mut bytes = Vec::new();
        while bytes.len() <= most_bytes {
            let script = format!(
                r#"dd if="$0" bs={PIECE_BYTES} skip={} count=1 2>/dev/null"#,
                bytes.len() / PIECE_BYTES
            );
            let mut tries =
                (0..MOST_TRIES).map(|_| self.output_of(&format!(r#"sh -c '{script}' "$g""#), PIECE_BYTES));
            let piece = tries.find_map(Result::transpose).ok_or_else(unreadable)??;
            bytes.extend_from_slice(&piece);
            if piece.len() < PIECE_BYTES {
                return Ok(bytes);
            }
        }
        Err(failure!("cannot fetch {name}: it has more than {} MiB", most_bytes >> 20))
    }

    /// The command is asked to stop once `wants_stop` says so, or a signal has come.
    pub fn start<'a>(&'a mut self, command: &str, wants_stop: &'a dyn Fn() -> bool) -> Result<Running<'a>> {
        Running::start(&mut *self.link, command, wants_stop)
    }
}
