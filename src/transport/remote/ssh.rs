//! One connection by the user's own `ssh`, to a shell that reads its commands from it.

use super::running::show_messages;
use super::{interrupted, Link, Piece, EPROF};
use crate::message::{Cause, Error, Result};
use crate::sys::{self, signals, Watch, MILLISECOND, SECOND};
use crate::text::escape;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

const HEARTBEAT: Duration = Duration::from_secs(5);
const LONGEST_REPLY: usize = 4096;

/// One of ssh's outputs, in which a line that begins with a mark ends each command's part.
struct Marked {
    source: Box<dyn Read + Send>,
    /// Negative once it is closed.
    fd: RawFd,
    held: Vec<u8>,
}

impl Marked {
    fn new(source: impl Read + AsRawFd + Send + 'static) -> Marked {
        Marked { fd: source.as_raw_fd(), source: Box::new(source), held: Vec::new() }
    }

    fn fill(&mut self) {
        let mut bytes = [0; 1 << 16];
        match self.source.read(&mut bytes) {
            Ok(count @ 1..) => self.held.extend_from_slice(&bytes[..count]),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            _ => self.fd = -1,
        }
    }

    /// All that cannot be part of a mark's line.
    fn take_data(&mut self, mark: &[u8]) -> Vec<u8> {
        let may_begin = |&at: &usize| {
            self.held[at..].starts_with(mark) || self.fd >= 0 && mark.starts_with(&self.held[at..])
        };
        let end = memchr::memchr_iter(mark[0], &self.held).find(may_begin).unwrap_or(self.held.len());
        self.held.drain(..end).collect()
    }

    /// The rest of the line, if a mark comes next.
    fn take_reply(&mut self, mark: &[u8]) -> Option<String> {
        let rest = self.held.strip_prefix(mark)?;
        let end = memchr::memchr(b'\n', rest).or((rest.len() > LONGEST_REPLY).then_some(LONGEST_REPLY))?;
        let reply = String::from_utf8_lossy(&rest[..end]).into_owned();
        self.held.drain(..=mark.len() + end);
        Some(reply)
    }
}

pub struct Ssh {
    child: Child,
    name: String,
    /// Random, so that no output holds it.
    mark: String,
    output: Marked,
    errors: Marked,
    /// While a command runs. Its thread goes on while the PC's own output is blocked.
    heartbeat: Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>,
    next_stop: u64,
    has_answered: bool,
    /// Those of the last command, which may trail its output.
    have_messages_ended: bool,
}

/// What the user's configuration leaves open: noticing a dead link, and sharing the connection.
fn added_options(destination: &OsStr, control_socket: Option<&Path>) -> Vec<OsString> {
    let settings = Command::new("ssh").args(["-G", "--"]).arg(destination).stdin(Stdio::null()).output();
    let Some(settings) = settings.ok().filter(|settings| settings.status.success()) else {
        return Vec::new();
    };
    let has = |start: &[u8]| crate::text::lines(&settings.stdout).any(|line| line.starts_with(start));
    let mut options = Vec::new();
    if has(b"serveraliveinterval 0") {
        options.push("-oServerAliveInterval=20".into());
    }
    if has(b"remotecommand ") {
        options.push("-oRemoteCommand=none".into());
    }
    options.extend(sharing_options(control_socket.filter(|_| !has(b"controlpath "))));
    options
}

fn sharing_options(socket: Option<&Path>) -> Vec<OsString> {
    /// A socket's name has 107 bytes, and ssh adds 17 while it makes one.
    const LONGEST_PATH: usize = 90;
    let socket = socket.filter(|socket| socket.as_os_str().len() <= LONGEST_PATH);
    socket.map_or(Vec::new(), |socket| {
        vec!["-oControlMaster=auto".into(), "-oControlPersist=no".into(), "-S".into(), socket.into()]
    })
}

impl Ssh {
    /// `replacement` is shell text. Connections that name the same `control_socket` ask for one password.
    pub fn connect(
        destination: Option<&OsStr>,
        replacement: Option<&OsStr>,
        control_socket: Option<&Path>,
    ) -> Result<Ssh> {
        let mut command = Command::new(if replacement.is_some() { "sh" } else { "ssh" });
        match (replacement, destination) {
            (Some(text), _) => command
                .arg("-c")
                .arg([r#"trap '' INT; exec "#.as_ref(), text, r#" "$@""#.as_ref()].join(OsStr::new("")))
                .arg("sh")
                .args(sharing_options(
                    control_socket.filter(|_| destination.is_some() && text.as_bytes().starts_with(b"ssh ")),
                )),
            (None, destination) => command
                .args(added_options(destination.unwrap_or_default(), control_socket))
                .args(["-T", "--"]),
        };
        command
            .args(destination)
            .arg("sh")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Ctrl-C must leave the link up, for the recording's end.
        let mut child = signals::with_interrupt_blocked(|| command.spawn()).map_err(|error| {
            failure!("cannot run ssh: {}\nInstall it, or name another with --ssh-command.", Cause(&error))
        })?;
        let (Some(output), Some(errors)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(failure!("cannot read from ssh"));
        };
        Ok(Ssh {
            name: destination.map_or("the board".to_owned(), |name| escape(name.as_bytes())),
            mark: format!("~{}", super::install::digest(format!("{} {}", sys::now(), child.id()).as_bytes())),
            child,
            output: Marked::new(output),
            errors: Marked::new(errors),
            heartbeat: None,
            next_stop: 0,
            has_answered: false,
            have_messages_ended: false,
        })
    }

    fn broken(&mut self) -> Error {
        let give_up = sys::now() + SECOND;
        while self.errors.fd >= 0 && sys::now() < give_up {
            self.wait(give_up);
        }
        match self.has_answered {
            true => failure!("the link to {} has closed", self.name),
            false => failure!("cannot reach a shell on {}", self.name),
        }
    }

    fn input_fd(&self) -> RawFd {
        self.child.stdin.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        sys::write_all(self.input_fd(), bytes).map_err(|_| self.broken())
    }

    /// Takes in what has come, and shows the messages.
    fn wait(&mut self, until: u64) {
        let mut watches = [self.output.fd, self.errors.fd].map(Watch::readable);
        sys::poll(&mut watches, until);
        for (watch, stream) in watches.iter().zip([&mut self.output, &mut self.errors]) {
            if watch.is_ready() {
                stream.fill();
            }
        }
        show_messages(&self.errors.take_data(self.mark.as_bytes()));
        self.have_messages_ended |= self.errors.take_reply(self.mark.as_bytes()).is_some();
    }

    /// Output that nobody asked for, such as a login script's, is dropped.
    fn reply(&mut self) -> Result<String> {
        loop {
            self.output.take_data(self.mark.as_bytes());
            if let Some(reply) = self.output.take_reply(self.mark.as_bytes()) {
                self.has_answered = true;
                return Ok(reply);
            }
            if signals::stop_requests() > 0 {
                return Err(interrupted());
            }
            if self.output.fd < 0 {
                return Err(self.broken());
            }
            self.wait(sys::now() + SECOND);
        }
    }

    fn stop_heartbeat(&mut self) {
        if let Some((sender, thread)) = self.heartbeat.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Link for Ssh {
    fn name(&self) -> &str {
        &self.name
    }

    fn can_lose_bytes(&self) -> bool {
        false
    }

    fn ask(&mut self, script: &str) -> Result<String> {
        self.send(format!("{script};echo '{}'\"$r\"\n", self.mark).as_bytes())?;
        self.reply()
    }

    fn upload(&mut self, bytes: &[u8]) -> Result<()> {
        // The shell reads ahead, so the bytes wait for the first mark. It must never get to read one of them.
        let (length, mark) = (bytes.len(), &self.mark);
        let take = format!("if head -c 1 </dev/null 2>/dev/null;then head -c {length};else dd bs=1 count={length} 2>/dev/null;fi");
        self.send(
            format!("echo '{mark}';{{ {take}||kill $$;}}|{{ cat >\"$f\";cat >/dev/null;}};echo '{mark}'\n")
                .as_bytes(),
        )?;
        self.reply()?;
        self.send(bytes)?;
        self.reply().map(drop)
    }

    fn start(&mut self, command: &str) -> Result<()> {
        let mark = &self.mark;
        self.send(
            format!("{EPROF} --relay raw {command};r=$?;echo '{mark}' >&2;echo '{mark}'$r\n").as_bytes(),
        )?;
        let (fd, (sender, receiver)) = (self.input_fd(), mpsc::channel());
        let beat = move || {
            while receiver.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout)
                && sys::write_all(fd, b"\n").is_ok()
            {}
        };
        self.heartbeat = Some((sender, std::thread::spawn(beat)));
        (self.next_stop, self.have_messages_ended) = (0, false);
        Ok(())
    }

    fn next(&mut self, wants_stop: bool) -> Result<Piece> {
        if wants_stop && sys::now() >= self.next_stop {
            self.next_stop = sys::now() + SECOND;
            // If the link has gone, its output shows that.
            let _ = sys::write_all(self.input_fd(), b"#\n");
        }
        let data = self.output.take_data(self.mark.as_bytes());
        if !data.is_empty() {
            return Ok(Piece::Output(data));
        }
        if let Some(status) = self.output.take_reply(self.mark.as_bytes()) {
            self.stop_heartbeat();
            let give_up = sys::now() + 2 * SECOND;
            while !self.have_messages_ended && self.errors.fd >= 0 && sys::now() < give_up {
                self.wait(give_up);
            }
            return Ok(Piece::Exit(status.parse().unwrap_or(1)));
        }
        if self.output.fd < 0 {
            return Err(self.broken());
        }
        self.wait(sys::now() + 100 * MILLISECOND);
        Ok(Piece::Nothing)
    }
}

impl Drop for Ssh {
    /// The end of its input ends the shell, and whatever that runs.
    fn drop(&mut self) {
        self.stop_heartbeat();
        self.child.stdin = None;
        let give_up = sys::now() + if self.has_answered { SECOND } else { 0 };
        while self.output.fd >= 0 && sys::now() < give_up {
            self.wait(give_up);
            self.output.held.clear();
        }
        // Unlike SIGKILL, this lets a password prompt restore the terminal.
        let _ = sys::process::terminate(self.child.id() as i32, false);
        let _ = self.child.try_wait();
    }
}

#[test]
fn a_mark_is_found_however_it_is_split() {
    let whole = b"~a~~mar~mark12\nrest";
    for split in 0..whole.len() {
        let (mut stream, mut data) = (Marked::new(std::io::stdin()), Vec::new());
        let mut reply = None;
        for part in [&whole[..split], &whole[split..]] {
            stream.held.extend_from_slice(part);
            if reply.is_none() {
                data.extend(stream.take_data(b"~mark"));
                reply = stream.take_reply(b"~mark");
            }
        }
        assert_eq!(
            (&data[..], reply.as_deref(), &stream.held[..]),
            (&b"~a~~mar"[..], Some("12"), &b"rest"[..])
        );
    }
}
