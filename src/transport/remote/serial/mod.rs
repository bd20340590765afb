//! A console with a logged-in shell, over a line that may lose and change bytes.
//!
//! One changed byte could make any command of a typed line. So eprof types only a short loop, and presses
//! Enter once its echo is right. That loop runs a line only if its checksum holds, and the lines begin with
//! `#`, in case the user's shell gets one. No setting of the board's terminal is changed.

mod lines;
mod port;
mod prompt;
mod stream;
mod upload;

use super::running::show_messages;
use super::{install, interrupted, quote, Link, Piece, EPROF};
use crate::message::{Error, Result};
use crate::sys::{self, signals, MILLISECOND, SECOND};
use crate::text::Escaped;
use lines::{Lines, Shown};
use port::Port;
use prompt::Listener;
use std::path::Path;
use stream::Stream;

/// The space keeps it out of the shell's history.
const FIRST_LOOP: &str = r#" sh -c 'while read -r h s l;do [ "$(printf %s "$l"|md5sum)" = "$s  -" ]&&eval "$l"||echo @""bad;done'"#;
/// It outlasts a byte that has become Ctrl-C or Ctrl-D. Three in a row end it, as does a silent PC.
const SECOND_LOOP: &str = concat!(
    r#"trap : INT QUIT TSTP;T=;[ -n "$(read -t 1 h 2>&1 </dev/null)" ]||T='-t 20';x=;while [ "$x" != ... ];do "#,
    r#"if read -r $T h s l;then x=;[ "$(printf %s "$l"|md5sum)" = "$s  -" ]&&eval "$l"||echo @""bad;else x=.$x;fi;done;exit"#,
);
const REFUSED: &[u8] = b"@bad";
/// Ctrl-Q undoes a byte that has become Ctrl-S, and Ctrl-U drops what stands on the line.
const CLEAR: &str = "\x11\x15";
/// A terminal's driver takes 4,095 bytes in a line.
const LONGEST_SCRIPT: usize = 3800;
const MOST_TRIES: usize = 12;

pub struct Serial {
    port: Port,
    baud: u32,
    lines: Lines,
    /// Of the last script.
    number: u64,
    is_in_loop: bool,
    /// How many lines had to be sent again.
    repeats: u64,
    stream: Stream,
}

impl Serial {
    pub fn connect(device: &Path, baud: u32) -> Result<Serial> {
        let (lines, stream) = Default::default();
        let mut serial = Serial {
            port: Port::open(device, baud)?,
            baud,
            lines,
            number: 0,
            is_in_loop: false,
            repeats: 0,
            stream,
        };
        serial.find_shell()?;
        serial.enter_loop()?;
        Ok(serial)
    }

    /// How long so many bytes take there and back, with room for a slow board.
    fn time_for(&self, bytes: usize) -> u64 {
        3 * SECOND + 30 * bytes as u64 * SECOND / u64::from(self.baud)
    }

    /// All that comes until `is_enough` says so and a pause follows, or the time is over.
    fn listen(&mut self, time: u64, is_enough: &dyn Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        let (deadline, mut text) = (sys::now() + time, Vec::new());
        while sys::now() < deadline {
            let bytes = self.port.read(deadline.min(sys::now() + 100 * MILLISECOND))?;
            if signals::stop_requests() > 0 && !self.is_in_loop {
                return Err(interrupted());
            }
            if bytes.is_empty() && is_enough(&text) {
                break;
            }
            text.extend(bytes);
        }
        Ok(text)
    }

    fn find_shell(&mut self) -> Result<()> {
        let name = self.port.name.clone();
        let is_known = |text: &[u8]| prompt::listener(&prompt::last_line(text)) != Listener::Unknown;
        let mut text = self.listen(200 * MILLISECOND, &|_| false)?;
        for round in 0..=MOST_TRIES {
            self.lines.add(&text);
            let is_ours =
                |shown: Shown| matches!(shown, Shown::Frame(_)) || shown == Shown::Text(REFUSED.into());
            if self.lines.shown.drain(..).any(is_ours) {
                note_once!("ending what an earlier eprof left running at {name}");
                self.type_line("exit")?;
                text = self.listen(2 * SECOND, &is_known)?;
                continue;
            }
            let prompt = prompt::last_line(&text);
            match prompt::listener(&prompt) {
                Listener::Shell if round != 0 => return Ok(()),
                Listener::Login => return Err(failure!("{name} shows `{prompt}`, and eprof types no name or password\nLog in with a terminal program, close that, and try again.")),
                Listener::BootLoader => return Err(failure!("{name} shows `{prompt}`, which is taken for a boot loader's prompt\nBoot Linux first. If it is a shell's, set PS1='# ' there.")),
                _ => {}
            }
            if crate::text::lines(&text).any(prompt::shows_reset) {
                return Err(failure!("the board at {name} is booting\nLog in once it is up, and try again."));
            }
            if round >= 3 {
                break;
            }
            // After an empty line, U-Boot repeats its last command.
            self.port.write(format!("{CLEAR} \r").as_bytes())?;
            text = self.listen(2 * SECOND, &is_known)?;
        }
        Err(match text.is_empty() {
            true => failure!("nothing answers at {name}\nCheck the cable, and that the board is on and has a shell at its console."),
            false => failure!("{name} shows no shell's prompt\nEnd the program that runs there, or give the baud rate, as in {name},57600."),
        })
    }

    fn enter_loop(&mut self) -> Result<()> {
        // Line editing and kernel messages add to an echo, and neither takes anything away.
        let is_echoed = |echo: &[u8]| {
            let mut echo = echo.iter();
            FIRST_LOOP.bytes().skip(1).all(|typed| echo.any(|&byte| byte == typed))
        };
        for _ in 0..MOST_TRIES {
            self.port.write(format!("{CLEAR}{FIRST_LOOP}").as_bytes())?;
            let echo =
                self.listen(2 * SECOND, &is_echoed).inspect_err(|_| _ = self.port.write(CLEAR.as_bytes()))?;
            if is_echoed(&echo) {
                self.port.write(b"\r")?;
                self.is_in_loop = true;
                // The user's shell may read ahead until it has started the loop.
                self.listen(300 * MILLISECOND, &|_| false)?;
                let entered =
                    self.exchange("r=", &format!(";[ -n \"$in_loop\" ]||{{ in_loop=1;{SECOND_LOOP};}}"));
                // Without md5sum, the first loop takes no `exit` either.
                if entered.is_err() && std::mem::take(&mut self.is_in_loop) {
                    self.port.write(b"\x03\x03\x03")?;
                }
                return entered.map(drop);
            }
        }
        self.port.write(CLEAR.as_bytes())?;
        Err(failure!(
            "what is typed at {} does not come back as it was\nCheck the cable, and turn on `stty echo`.",
            self.port.name
        ))
    }

    fn type_line(&mut self, script: &str) -> Result<()> {
        self.port.write(format!("{CLEAR}# {} {script}\r", install::digest(script.as_bytes())).as_bytes())
    }

    fn reset(&mut self) -> Error {
        self.is_in_loop = false;
        failure!("the board at {} has crashed or was reset", self.port.name)
    }

    /// The next frame or line of text. Those that are not eprof's own are shown.
    fn receive(&mut self, deadline: u64) -> Result<Option<Shown>> {
        if self.lines.shown.is_empty() {
            let bytes = self.port.read(deadline)?;
            self.lines.add(&bytes);
        }
        let shown = self.lines.shown.pop_front();
        if let Some(Shown::Text(line)) = &shown {
            // An echo may be in pieces, and the message that split it begins with its time.
            let is_own = line.starts_with(b"@") || line.starts_with(b"# ") || !self.stream.has_begun();
            let is_time =
                |&at: &usize| line.get(at + 6) == Some(&b'.') && line.get(at + 13..at + 15) == Some(b"] ");
            let start = if is_own { memchr::memchr_iter(b'[', line).find(is_time) } else { Some(0) };
            start.inspect(|&start| {
                show_messages(format!("console: {}\n", Escaped(&line[start..])).as_bytes())
            });
            if prompt::shows_reset(&line[start.unwrap_or(0)..]) {
                return Err(self.reset());
            }
        }
        if shown.is_none() && prompt::last_line(self.lines.unfinished()).ends_with(" login:") {
            return Err(self.reset());
        }
        Ok(shown)
    }

    /// A reply is the script's number and twice its text, since a sum would take another process.
    fn reply_in(&self, line: &[u8]) -> Option<String> {
        let twice = line.strip_prefix(format!("@{}=", self.number).as_bytes())?.strip_suffix(b"=")?;
        let (first, second) = twice.split_at(twice.len() / 2);
        (first == second).then(|| String::from_utf8_lossy(first).into_owned())
    }

    /// The script runs once, however often its line comes.
    fn line_for(&mut self, script: &str, tail: &str) -> Result<String> {
        if script.len() > LONGEST_SCRIPT {
            return Err(usage!("the command is too long for a console; put it in a script on the board"));
        }
        self.number += 1;
        let number = self.number;
        Ok(format!(
            r#"[ "$n" = {number} ]||{{ n={number};{script};}};printf '\n@%s=%s%s=\n' $n "$r" "$r"{tail}"#
        ))
    }

    /// Sends a line until `is_answer` takes something, for which it has `time`.
    fn insist(
        &mut self,
        line: &str,
        time: u64,
        is_answer: &dyn Fn(&Serial, &Shown) -> bool,
    ) -> Result<Shown> {
        let (mut silences, earlier) = (0, format!("@{}=", self.number - 1));
        for _ in 0..3 * MOST_TRIES {
            self.type_line(line)?;
            let mut deadline = sys::now() + time + self.time_for(line.len());
            silences += 1;
            while sys::now() < deadline {
                match self.receive(deadline)? {
                    Some(shown) if is_answer(self, &shown) => return Ok(shown),
                    // A line that was split in two is refused twice, so what follows is waited for.
                    Some(Shown::Text(text))
                        if text.starts_with(b"@") && !text.starts_with(earlier.as_bytes()) =>
                    {
                        (deadline, silences) = (deadline.min(sys::now() + 100 * MILLISECOND), 0)
                    }
                    _ if signals::stop_requests() > 0 => return Err(interrupted()),
                    _ => {}
                }
            }
            self.repeats += 1;
            if silences == 4 {
                self.is_in_loop = false;
                return Err(failure!("the shell at {} no longer answers", self.port.name));
            }
        }
        Err(failure!(
            "no command gets through {} unchanged\nCheck the cable, and that the board has md5sum.",
            self.port.name
        ))
    }

    fn exchange(&mut self, script: &str, tail: &str) -> Result<String> {
        let line = self.line_for(script, tail)?;
        let reply = |serial: &Serial, shown: &Shown| match shown {
            Shown::Text(line) => serial.reply_in(line),
            Shown::Frame(_) => None,
        };
        let answer = self.insist(&line, 0, &|serial, shown| reply(serial, shown).is_some())?;
        Ok(reply(self, &answer).unwrap_or_default())
    }
}

impl Link for Serial {
    fn name(&self) -> &str {
        &self.port.name
    }

    fn can_lose_bytes(&self) -> bool {
        true
    }

    fn ask(&mut self, script: &str) -> Result<String> {
        self.stream = Stream::default();
        self.exchange(script, "")
    }

    fn upload(&mut self, bytes: &[u8]) -> Result<()> {
        upload::upload(self, bytes)
    }

    fn start(&mut self, command: &str) -> Result<()> {
        // A line that is sent again would stop the relay, so the command comes first, and then a short one.
        self.ask(&format!("r=;C={}", quote(command.as_bytes())))?;
        let line = self.line_for(&format!(r#"eval '{EPROF} --relay lines '"$C";r=$?"#), "")?;
        let has_begun = |serial: &Serial, shown: &Shown| match shown {
            Shown::Text(line) => serial.reply_in(line).is_some(),
            Shown::Frame(_) => true,
        };
        let first = self.insist(&line, 2 * SECOND, &has_begun)?;
        self.lines.shown.push_front(first);
        self.stream = Stream::begin();
        Ok(())
    }

    fn next(&mut self, wants_stop: bool) -> Result<Piece> {
        self.next_piece(wants_stop)
    }
}

impl Drop for Serial {
    /// Gives the console back to the user's shell.
    fn drop(&mut self) {
        let is_silent = self.stream.has_fallen_silent();
        let is_back = |text: &[u8]| prompt::listener(&prompt::last_line(text)) == Listener::Shell;
        let is_over = |text: &[u8]| is_back(text) || text.trim_ascii().ends_with(REFUSED);
        for _ in 0..if self.is_in_loop && !is_silent { 4 } else { 0 } {
            let text = self.type_line("exit").and_then(|()| self.listen(self.time_for(0), &is_over));
            if text.map_or(true, |text| is_back(&text) || crate::text::lines(&text).any(prompt::shows_reset))
            {
                return;
            }
        }
    }
}
