//! When `top` draws, and what it does between screens.

use crate::analysis::Profiler;
use crate::cmd::print;
use crate::event::{Consumer, Demand, End, Sink};
use crate::message::{self, Result};
use crate::sys::terminal::Terminal;
use crate::sys::{self, signals, Watch, MILLISECOND, SECOND};
use crate::view::{Reaction, Screen, Top};

/// How soon the first rows are looked for.
const FIRST_LOOK: u64 = 50 * MILLISECOND;

/// The full screen, while there is one.
struct Display {
    terminal: Terminal,
    screen: Screen,
    keyboard: Watch,
}

impl Display {
    fn draw(&mut self, top: &mut Top, profile: &Profiler) -> Result<()> {
        let size = self.terminal.size();
        let (lines, highlighted) = top.full(profile, size);
        print(&self.screen.update(&lines, highlighted, size)).map(drop)
    }

    /// What keys and window changes since the last call ask for, if anything.
    fn react(&mut self, top: &mut Top, profile: &mut Profiler) -> Option<Reaction> {
        let mut reaction = signals::take_redraw().then_some(Reaction::Repaint);
        if self.keyboard.is_ready() {
            let pressed = match self.terminal.read_keys(&mut [0; 64]) {
                [] => Reaction::Quit,
                keys => top.press(keys, profile.run().events.len()),
            };
            reaction = reaction.filter(|_| pressed != Reaction::Quit).or(Some(pressed));
            profile.is_paused = top.is_paused;
            #[cfg(feature = "pc")]
            top.read_code(profile);
        }
        if reaction == Some(Reaction::Repaint) {
            self.screen.forget();
        }
        reaction
    }
}

pub struct Settings {
    pub is_full_screen: bool,
    /// Between screens.
    pub delay: u64,
    pub plain_rows: usize,
    /// When to stop, on the monotonic clock.
    pub deadline: u64,
}

pub struct Screens {
    profile: Profiler,
    top: Top,
    settings: Settings,
    display: Option<Display>,
    started: u64,
    /// `None` until the first round is over. Its samples set the loading of names going, while more are taken.
    next_screen: Option<u64>,
    drawn: u32,
    /// What the round that is under way ends with.
    is_due: bool,
    has_reacted: bool,
}

impl Screens {
    pub fn new(profile: Profiler, top: Top, mut settings: Settings) -> Screens {
        settings.delay = settings.delay.max(10 * MILLISECOND);
        let (display, started, next_screen, drawn, is_due, has_reacted) = Default::default();
        Screens { profile, top, settings, display, started, next_screen, drawn, is_due, has_reacted }
    }

    /// Shows the last screen, unless the user has seen it or has left.
    pub fn finish(mut self, end: &End) -> Result<()> {
        self.top.ending = match end {
            End::Stopped => return Ok(()),
            End::Signal | End::Duration => String::new(),
            End::Workload(status) => format!("The command ended with status {status}."),
            End::TargetsExited => "The target has exited.".to_owned(),
            End::Whole => "The stream has ended: the recorder finished.".to_owned(),
            End::Cut(_) => {
                "The stream broke off: the recorder was killed, or the link closed or died.".to_owned()
            }
            End::Damaged(_) => "The stream is damaged from here on.".to_owned(),
        };
        self.profile.add_unmeasured();
        self.top.begin_interval(&self.profile);
        let is_stream = matches!(end, End::Whole | End::Cut(_) | End::Damaged(_));
        match self.display.take() {
            Some(display) if is_stream && display.terminal.keyboard_fd() >= 0 => self.stay(display),
            Some(_) if matches!(end, End::Signal) => Ok(()),
            display => {
                drop(display);
                print(&self.top.plain(&self.profile, self.settings.plain_rows)).map(drop)
            }
        }
    }

    /// Keeps a stream's last screen, and its keys, until the user leaves.
    fn stay(&mut self, mut display: Display) -> Result<()> {
        while signals::stop_requests() == 0 {
            display.draw(&mut self.top, &self.profile)?;
            let mut watches = [display.keyboard, Watch::readable(signals::wake_fd())];
            sys::poll(&mut watches, u64::MAX);
            signals::clear_wakes();
            display.keyboard = watches[0];
            if display.react(&mut self.top, &mut self.profile) == Some(Reaction::Quit) {
                break;
            }
        }
        Ok(())
    }
}

impl Consumer for Screens {
    fn sink(&mut self) -> &mut dyn Sink {
        &mut self.profile
    }

    fn begin(&mut self) -> Result<()> {
        self.display = self.settings.is_full_screen.then(|| {
            message::hold();
            let terminal = Terminal::enter();
            Display { keyboard: Watch::readable(terminal.keyboard_fd()), terminal, screen: Screen::default() }
        });
        self.started = sys::now();
        Ok(())
    }

    fn next_wake(&mut self) -> (u64, Watch) {
        let watch =
            self.display.as_ref().map_or(Watch::closing(libc::STDOUT_FILENO), |display| display.keyboard);
        (self.next_screen.unwrap_or(self.started).min(self.settings.deadline), watch)
    }

    fn wake(&mut self, watch: Watch) -> Demand {
        let reaction = match &mut self.display {
            Some(display) => {
                display.keyboard = watch;
                display.react(&mut self.top, &mut self.profile)
            }
            None => watch.is_closed().then_some(Reaction::Quit),
        };
        if reaction == Some(Reaction::Quit) || sys::now() >= self.settings.deadline {
            return Demand::Quit;
        }
        self.is_due = self.next_screen.is_some_and(|due| sys::now() >= due);
        self.has_reacted = reaction.is_some();
        match self.is_due || self.has_reacted {
            true => Demand::RecordsAndStatus,
            false => Demand::Records,
        }
    }

    fn end_round(&mut self) -> Result<()> {
        let Screens { profile, top, started, is_due, .. } = self;
        let (delay, is_due) = (self.settings.delay, *is_due);
        self.next_screen.get_or_insert((*started + FIRST_LOOK).max(sys::now()));
        if self.drawn > 0 {
            profile.ignored_pid = None;
        }
        if !is_due && !self.has_reacted {
            return Ok(());
        }
        profile.add_unmeasured();
        if is_due
            && profile.total_samples() == 0
            && self.drawn == 0
            && sys::now() - *started < delay.min(SECOND)
        {
            self.next_screen = Some(sys::now() + FIRST_LOOK);
            return Ok(());
        }
        if is_due && !top.is_paused {
            top.begin_interval(profile);
        }
        match &mut self.display {
            Some(display) => display.draw(top, profile)?,
            None => _ = print(&top.plain(profile, self.settings.plain_rows))?,
        }
        if is_due {
            // The first screen rests on few samples, so the second follows soon.
            self.next_screen =
                Some(sys::now().saturating_add(if self.drawn == 0 { delay.min(SECOND) } else { delay }));
            self.drawn = self.drawn.saturating_add(1);
            if !top.is_paused && sys::now() - *started >= delay {
                profile.decay();
            }
        }
        Ok(())
    }
}
