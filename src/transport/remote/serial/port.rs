//! A serial port that eprof has to itself.

use crate::message::{Cause, Result};
use crate::sys::{self, Watch};
use crate::text::Escaped;
use nix::fcntl::{Flock, FlockArg};
use nix::sys::termios::{self, BaudRate, ControlFlags, InputFlags, SetArg, Termios};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

const RATES: [(u32, BaudRate); 14] = [
    (9600, BaudRate::B9600),
    (19_200, BaudRate::B19200),
    (38_400, BaudRate::B38400),
    (57_600, BaudRate::B57600),
    (115_200, BaudRate::B115200),
    (230_400, BaudRate::B230400),
    (460_800, BaudRate::B460800),
    (500_000, BaudRate::B500000),
    (921_600, BaudRate::B921600),
    (1_000_000, BaudRate::B1000000),
    (1_500_000, BaudRate::B1500000),
    (2_000_000, BaudRate::B2000000),
    (3_000_000, BaudRate::B3000000),
    (4_000_000, BaudRate::B4000000),
];

pub struct Port {
    file: Flock<File>,
    /// The settings to put back.
    before: Termios,
    pub name: String,
}

/// Few terminal programs lock a port in the same way, but all have it open.
fn holder(device: &Path) -> Option<String> {
    let (device, own) = (device.canonicalize().ok()?, std::process::id().to_string());
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    let is_other = |name: &str| name.parse::<u32>().is_ok() && name != own;
    let process = entries("/proc".as_ref())
        .filter(|entry| entry.file_name().to_str().is_some_and(is_other))
        .find(|process| {
            entries(&process.path().join("fd"))
                .any(|fd| fd.path().read_link().is_ok_and(|target| target == device))
        })?;
    let name = std::fs::read(process.path().join("comm")).unwrap_or_default();
    Some(format!("{} (process {})", Escaped(name.trim_ascii()), Escaped::path(process.file_name().as_ref())))
}

impl Port {
    pub fn open(device: &Path, baud: u32) -> Result<Port> {
        let name = Escaped::path(device).to_string();
        let Some(&(_, rate)) = RATES.iter().find(|rate| rate.0 == baud) else {
            let rates = RATES.map(|rate| rate.0.to_string());
            return Err(usage!("{baud} is no baud rate that eprof sets; choose from {}", rates.join(", ")));
        };
        let held_by = |holder: &str| {
            failure!("{name} is held by {holder}, and each would get half of the bytes\nClose that first.")
        };
        let explain = |error: io::Error| match error.raw_os_error() {
            Some(libc::EBUSY | libc::EAGAIN) => held_by("another program"),
            Some(libc::ENOTTY) => failure!("{name} is not a serial port"),
            Some(libc::EACCES) => {
                let group = device
                    .metadata()
                    .ok()
                    .and_then(|found| nix::unistd::Group::from_gid(found.gid().into()).ok()?);
                failure!(
                    "cannot open {name}: {}\nJoin its group, {}.",
                    Cause(&error),
                    group.map_or("often dialout".into(), |group| group.name)
                )
            }
            _ => failure!("cannot open {name}: {}", Cause(&error)),
        };
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
            .open(device);
        let before = file.and_then(|file| Ok((termios::tcgetattr(&file)?, file)));
        let is_port =
            before.as_ref().map_or_else(|error| error.raw_os_error() == Some(libc::EBUSY), |_| true);
        if let Some(holder) = holder(device).filter(|_| is_port) {
            return Err(held_by(&holder));
        }
        let (before, file) = before.map_err(explain)?;
        let file =
            Flock::lock(file, FlockArg::LockExclusiveNonblock).map_err(|(_, errno)| explain(errno.into()))?;
        let mut raw = before.clone();
        termios::cfmakeraw(&mut raw);
        raw.input_flags -= InputFlags::IXOFF;
        raw.control_flags -= ControlFlags::CRTSCTS | ControlFlags::CSTOPB;
        raw.control_flags |= ControlFlags::CLOCAL | ControlFlags::CREAD;
        let set = termios::cfsetspeed(&mut raw, rate)
            .and_then(|()| termios::tcsetattr(&*file, SetArg::TCSAFLUSH, &raw));
        set.map_err(|errno| explain(errno.into()))?;
        Ok(Port { file, before, name: name.clone() })
    }

    /// What comes first before the deadline, without the eighth bit, which may be parity.
    pub fn read(&mut self, deadline: u64) -> Result<Vec<u8>> {
        let (mut watch, mut bytes) = ([Watch::readable(self.file.as_raw_fd())], [0; 4096]);
        sys::poll(&mut watch, deadline);
        match watch[0].is_ready().then(|| self.file.read(&mut bytes)) {
            Some(Ok(count @ 1..)) => Ok(bytes[..count].iter().map(|byte| byte & 0x7f).collect()),
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => Ok(Vec::new()),
            Some(_) => Err(failure!("{} has gone: was it unplugged?", self.name)),
            None => Ok(Vec::new()),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        sys::write_all(self.file.as_raw_fd(), bytes)
            .map_err(|error| failure!("cannot write to {}: {}", self.name, Cause(&error)))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // A port that has gone has no settings.
        let _ = termios::tcsetattr(&*self.file, SetArg::TCSADRAIN, &self.before);
    }
}
