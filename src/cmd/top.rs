//! `eprof top`.

use super::args::{flags, Args, Seconds};
use super::capture_flags::{open_session, EventFlags, SamplingFlags, TargetFlags};
use super::view_flags::{conclude, rows, InputFlags, Recording, RowFlags};
use super::{print, Command, Operands};
use crate::capture::{Session, Stop};
use crate::data::reader::Ending;
use crate::message::{self, Result};
use crate::model::Model;
use crate::sys::process::Streams;
use crate::sys::terminal::Terminal;
use crate::sys::{self, signals, Watch, ENDIAN, MILLISECOND, SECOND};
use crate::view::{Profile, Reaction, Screen, SortKey, ThreadKeys, Top};
use argh::{ArgsInfo, FromArgs};
use std::io::IsTerminal;
use std::os::fd::RawFd;

pub const COMMAND: Command = Command {
    name: "top",
    summary: "Show live where the CPU goes, by function",
    operands: Operands::Workload,
    flags: &[
        flags::<Flags>,
        flags::<RowFlags>,
        flags::<TargetFlags>,
        flags::<EventFlags>,
        flags::<SamplingFlags>,
        flags::<InputFlags>,
    ],
    examples: &[
        ("A command, as plain text", "eprof top --stdio sleep 1"),
        ("A whole board, with callers behind Enter", "ssh -t board /tmp/eprof top -g"),
        (
            "A board's stream, with the PC's symbols",
            "ssh -n board /tmp/eprof record -a -o - | eprof top -i - --sysroot output/",
        ),
    ],
    run,
};

/// How soon the first rows are looked for.
const FIRST_LOOK: u64 = 50 * MILLISECOND;

/// How to show it.
#[derive(FromArgs, ArgsInfo)]
struct Flags {
    /// time between screens; 2 by default
    #[argh(option, short = 'd', arg_name = "SECONDS", default = "Seconds(2 * SECOND)")]
    delay: Seconds,
    /// plain text, screen after screen, as into a pipe
    #[argh(switch)]
    stdio: bool,
    /// rows in a plain screen; 20 by default
    #[argh(option, short = 'E', arg_name = "N", default = "20")]
    entries: usize,
}

/// Where samples come from.
enum Feed {
    Live(Box<Session>),
    Stream { recording: Box<Recording>, is_ready: bool, deadline: u64 },
}

/// Why no more will come.
enum End {
    Stopped(Stop),
    Stream(Ending),
}

impl Feed {
    /// Takes in what has arrived. With `settles`, also the board's counters and idle time.
    fn pull(&mut self, profile: &mut Profile, settles: bool) -> Result<Option<End>> {
        let end = match self {
            Feed::Live(session) => match session.stopped() {
                Some(stop) => session.finish(profile).map(|()| Some(End::Stopped(stop)))?,
                None => {
                    session.deliver(profile)?;
                    if settles {
                        session.report_status(profile)?;
                    }
                    None
                }
            },
            Feed::Stream { recording, .. } if signals::stop_requests() > 0 => {
                let is_stream = recording.input.is_stream();
                while is_stream && recording.read_some(profile)?.is_none() {}
                Some(End::Stopped(Stop::Signal))
            }
            Feed::Stream { deadline, .. } if sys::now() >= *deadline => Some(End::Stopped(Stop::Duration)),
            Feed::Stream { recording, is_ready: true, .. } => recording.read_some(profile)?.map(End::Stream),
            Feed::Stream { .. } => None,
        };
        if settles || end.is_some() {
            profile.model.idle.settle_rest();
            profile.add_idle_time();
        }
        Ok(end)
    }

    fn wait(&mut self, until: u64, keyboard: &mut Watch) {
        match self {
            Feed::Live(session) => session.wait(until, keyboard),
            Feed::Stream { recording, is_ready, deadline } => {
                *is_ready = wait_for(recording.input.fd(), until.min(*deadline), keyboard)
                    || recording.input.check_silence()
            }
        }
    }
}

/// Whether `fd` became ready.
fn wait_for(fd: RawFd, until: u64, keyboard: &mut Watch) -> bool {
    let mut watches = [Watch::readable(fd), *keyboard, Watch::readable(signals::wake_fd())];
    sys::poll(&mut watches, until);
    *keyboard = watches[1];
    if watches[2].is_ready() {
        signals::clear_wakes();
    }
    watches[0].is_ready()
}

impl End {
    fn describe(&self) -> String {
        match self {
            End::Stopped(Stop::Signal | Stop::Duration) => String::new(),
            End::Stopped(Stop::Workload(status)) => format!("The command ended with status {status}."),
            End::Stopped(Stop::TargetsExited) => "The target has exited.".to_owned(),
            End::Stream(Ending::Whole) => "The stream has ended: the recorder finished.".to_owned(),
            End::Stream(Ending::Cut(_)) => {
                "The stream broke off: the recorder was killed, or the link closed or died.".to_owned()
            }
            End::Stream(Ending::Damaged(_)) => "The stream is damaged from here on.".to_owned(),
        }
    }
}

/// The full screen, while there is one.
struct Display {
    terminal: Terminal,
    screen: Screen,
    keyboard: Watch,
}

impl Display {
    fn draw(&mut self, top: &mut Top, profile: &Profile) -> Result<()> {
        let size = self.terminal.size();
        let (lines, highlighted) = top.full(profile, size);
        print(&self.screen.update(&lines, highlighted, size)).map(drop)
    }

    /// What keys and window changes since the last call ask for, if anything.
    fn react(&mut self, top: &mut Top, profile: &mut Profile) -> Option<Reaction> {
        let mut reaction = signals::take_redraw().then_some(Reaction::Repaint);
        if self.keyboard.is_ready() {
            let pressed = match self.terminal.read_keys(&mut [0; 64]) {
                [] => Reaction::Quit,
                keys => top.press(keys, profile.model.events.len()),
            };
            reaction = reaction.filter(|_| pressed != Reaction::Quit).or(Some(pressed));
            profile.is_paused = top.is_paused;
        }
        if reaction == Some(Reaction::Repaint) {
            self.screen.forget();
        }
        reaction
    }
}

fn open_feed(args: &Args, input: &InputFlags, is_full_screen: bool) -> Result<Feed> {
    if input.input.is_none() {
        return Ok(Feed::Live(Box::new(
            open_session(args, if is_full_screen { Streams::OffTerminal } else { Streams::Shared })?.0,
        )));
    }
    let groups = [flags::<TargetFlags>(), flags::<EventFlags>(), flags::<SamplingFlags>()];
    let mut given =
        groups.into_iter().flat_map(|group| args.words_for(group)).filter(|word| word.starts_with("--"));
    let extra = given.find(|flag| !matches!(*flag, "--duration" | "--stacks"));
    if let Some(extra) = extra.or((!args.operands.is_empty()).then_some("a command")) {
        return Err(usage!("with -i the recorder chooses what is sampled; give {extra} to it instead"));
    }
    let recording = Box::new(input.open()?);
    signals::catch()?;
    let deadline = args
        .group::<TargetFlags>()?
        .duration
        .map_or(u64::MAX, |duration| sys::now().saturating_add(duration.0));
    Ok(Feed::Stream { recording, is_ready: true, deadline })
}

fn run(args: &Args) -> Result<u8> {
    let (flags, input) = (args.group::<Flags>()?, args.group::<InputFlags>()?);
    let (keys, filter) = rows(args, &input)?;
    let (sources, detail) = (input.sources()?, input.detail(&keys)?);
    let is_full_screen = !flags.stdio
        && std::io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let mut feed = open_feed(args, &input, is_full_screen)?;

    let model = match &feed {
        Feed::Live(_) => Model::new(sources, ENDIAN, true),
        Feed::Stream { recording, .. } => Model::new(sources, recording.reader.endian(), false),
    };
    let mut profile = Profile::new(
        model,
        if is_full_screen {
            ThreadKeys { pid: true, tid: true, cpu: true }
        } else {
            SortKey::thread_keys(&keys)
        },
    );
    (profile.model.detail, profile.weight_scale, profile.wants_stacks) = (detail, 16, is_full_screen);
    if let Feed::Live(session) = &mut feed {
        // Reading /proc and kallsyms is done once, and would top the first screens of a quiet board.
        profile.ignored_pid = Some(std::process::id());
        session.start(&mut profile)?;
    }
    let mut top = Top::new(keys, filter);
    let mut display = is_full_screen.then(|| {
        message::hold();
        let terminal = Terminal::enter();
        Display { keyboard: Watch::readable(terminal.keyboard_fd()), terminal, screen: Screen::default() }
    });

    let Some(end) = watch(&mut feed, &mut profile, &mut top, &mut display, &flags)? else {
        drop(display);
        message::release();
        return Ok(0);
    };
    top.ending = end.describe();
    top.begin_interval(&profile);
    let stays = display
        .as_mut()
        .filter(|display| matches!(end, End::Stream(_)) && display.terminal.keyboard_fd() >= 0);
    let has_stayed = stays.map(|display| stay(display, &mut top, &mut profile)).transpose()?.is_some();
    drop(display);
    let was_seen = has_stayed || (is_full_screen && matches!(end, End::Stopped(Stop::Signal)));
    if !was_seen {
        print(&top.plain(&profile, flags.entries))?;
    }
    message::release();
    match end {
        End::Stopped(stop) => Ok(stop.exit_status()),
        End::Stream(ending) => conclude(ending),
    }
}

/// Draws screens until the feed ends. `None` if the user quit.
fn watch(
    feed: &mut Feed,
    profile: &mut Profile,
    top: &mut Top,
    display: &mut Option<Display>,
    flags: &Flags,
) -> Result<Option<End>> {
    let (started, delay) = (sys::now(), flags.delay.0.max(10 * MILLISECOND));
    let mut no_keyboard = Watch::closing(if display.is_none() { 1 } else { -1 });
    // The samples of the first moments set the loading of names going, while more are taken.
    if let Some(end) = feed.pull(profile, false)? {
        return Ok(Some(end));
    }
    let (mut next_screen, mut screens) = ((started + FIRST_LOOK).max(sys::now()), 0u32);
    loop {
        feed.wait(next_screen, display.as_mut().map_or(&mut no_keyboard, |display| &mut display.keyboard));
        let reaction = display.as_mut().and_then(|display| display.react(top, profile));
        if reaction == Some(Reaction::Quit) || no_keyboard.is_closed() {
            return Ok(None);
        }
        let is_due = sys::now() >= next_screen;
        if let Some(end) = feed.pull(profile, is_due || reaction.is_some())? {
            return Ok(Some(end));
        }
        if screens > 0 {
            profile.ignored_pid = None;
        }
        let has_rows = profile.samples.iter().any(|&samples| samples != 0);
        if is_due && !has_rows && screens == 0 && sys::now() - started < delay.min(SECOND) {
            next_screen = sys::now() + FIRST_LOOK;
            continue;
        }
        if is_due && !top.is_paused {
            top.begin_interval(profile);
        }
        match display {
            Some(display) if is_due || reaction.is_some() => display.draw(top, profile)?,
            None if is_due => _ = print(&top.plain(profile, flags.entries))?,
            _ => {}
        }
        if is_due {
            // The first screen rests on few samples, so the second follows soon.
            next_screen = sys::now().saturating_add(if screens == 0 { delay.min(SECOND) } else { delay });
            screens = screens.saturating_add(1);
            if !top.is_paused && sys::now() - started >= delay {
                profile.decay();
            }
        }
    }
}

/// Keeps a stream's last screen, and its keys, until the user leaves.
fn stay(display: &mut Display, top: &mut Top, profile: &mut Profile) -> Result<()> {
    while signals::stop_requests() == 0 {
        display.draw(top, profile)?;
        wait_for(-1, u64::MAX, &mut display.keyboard);
        if display.react(top, profile) == Some(Reaction::Quit) {
            break;
        }
    }
    Ok(())
}
