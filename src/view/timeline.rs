//! A timeline as a picture that needs no script: a lane for each thread.

use super::svg::as_xml;
use crate::analysis::timeline::{Lane, Lanes, State, Stretch};
use crate::analysis::Profiler;
use crate::event::{fact, MILLISECOND, SECOND};
use crate::text::{mul_div, Decimal};
use std::io::{self, Write};
use std::ops::Range;

/// In pixels.
const LABEL_WIDTH: u64 = 190;
const LANES_WIDTH: u64 = 920;
const WIDTH: u64 = LABEL_WIDTH + LANES_WIDTH + 90;
const ROW: u64 = 16;
const BAR: u64 = 13;
const HEAD: u64 = 66;
/// Narrower stretches are drawn together, as a column in which each state has its share of the height.
const NARROWEST: u64 = 2;
/// The time axis is repeated after this many lanes, so that one is always in sight.
const LANES_PER_AXIS: usize = 40;
/// With more lanes than this, threads that slept all the time are left out.
const FEW_LANES: usize = 30;
const MOST_LANES: usize = 2000;
/// The letters of a label that fit, and the pixels for each.
const LABEL_LETTERS: usize = 26;
const LETTER_WIDTH: u64 = 7;

/// The class and the name of running, waiting for a CPU and blocked.
const STATES: [(&str, &str); 3] = [("r", "running"), ("w", "waiting for a CPU"), ("b", "blocked")];
const STYLE: &str = "text{font:11px monospace;fill:#222}.r{fill:#2b83ba}.w{fill:#e66101}.b{fill:#ddd}\
    .grid{stroke:#eee}.end{text-anchor:end}.mid{text-anchor:middle}.in{pointer-events:none}.on{fill:#fff}";

fn duration(time: u64) -> String {
    match time {
        0..SECOND => format!("{} ms", Decimal { value: time, unit: MILLISECOND, decimals: 3 }),
        _ => format!("{} s", Decimal { value: time, unit: SECOND, decimals: 3 }),
    }
}

struct Picture<'a> {
    profile: &'a Profiler,
    window: Range<u64>,
    out: &'a mut dyn Write,
}

impl Picture<'_> {
    fn length(&self) -> u64 {
        (self.window.end - self.window.start).max(1)
    }

    fn x(&self, time: u64) -> f64 {
        LABEL_WIDTH as f64 + (time - self.window.start) as f64 * LANES_WIDTH as f64 / self.length() as f64
    }

    /// Its lines reach down through that many lanes.
    fn axis(&mut self, y: u64, lanes: usize) -> io::Result<()> {
        let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let step = steps.into_iter().find(|step| self.length() / step < 12).unwrap_or(u64::MAX);
        let (unit, name) = if step < SECOND / 10 { (MILLISECOND, "ms") } else { (SECOND, "s") };
        for offset in (0..=self.length() / step).map(|count| count * step) {
            let (x, bottom) = (self.x(self.window.start + offset), y + ROW * (lanes as u64 + 1));
            writeln!(
                self.out,
                r#"<line class="grid" x1="{x:.1}" x2="{x:.1}" y1="{}" y2="{bottom}"/>"#,
                y + BAR
            )?;
            writeln!(
                self.out,
                r#"<text class="mid" x="{x:.1}" y="{}">{} {name}</text>"#,
                y + 11,
                offset as f64 / unit as f64
            )?;
        }
        Ok(())
    }

    fn bar(&mut self, times: &Range<u64>, y: f64, height: f64, class: &str) -> io::Result<()> {
        let (x, width) = (self.x(times.start), (self.x(times.end) - self.x(times.start)).max(0.5));
        write!(
            self.out,
            r#"<rect class="{class}" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}"/>"#
        )
    }

    fn column(&mut self, lane: &Lane, times: Range<u64>, y: u64) -> io::Result<()> {
        let (sums, mut bottom) = (lane.times(times.clone()), (y + BAR) as f64);
        let total: u64 = sums.iter().sum();
        let parts = sums.iter().zip(STATES).filter(|part| *part.0 != 0);
        let title: Vec<String> =
            parts.clone().map(|(&time, state)| format!("{} {}", duration(time), state.1)).collect();
        write!(self.out, "<g><title>{}</title>", title.join(", "))?;
        for (&time, (class, _)) in parts {
            // However short, a run stays visible.
            let height = (BAR as f64 * time as f64 / total as f64).max(1.5).min(bottom - y as f64);
            bottom -= height;
            self.bar(&times, bottom, height, class)?;
        }
        writeln!(self.out, "</g>")
    }

    fn stretch(
        &mut self,
        lane: &Lane,
        Stretch { times, state, detail, .. }: &Stretch,
        y: u64,
    ) -> io::Result<()> {
        let (class, name) = match state {
            State::Running => STATES[0],
            State::Runnable => STATES[1],
            State::Blocked => STATES[2],
            State::Switching(_) => return self.column(lane, times.clone(), y),
        };
        let entry = match state {
            State::Running => lane.commonest_sample(times.clone(), self.profile),
            _ => lane.wait_at(times.start + (times.end - times.start) / 2).and_then(|wait| wait.entry),
        };
        let function =
            entry.and_then(|entry| self.profile.frames_of(entry)[0]).map(|leaf| self.profile.label(leaf));
        let text = function.unwrap_or(if lane.tid.is_none() { detail.clone() } else { String::new() });
        let waker = if detail.is_empty() || lane.tid.is_none() {
            String::new()
        } else {
            format!(", woken by {detail}")
        };
        let from = Decimal { value: times.start, unit: SECOND, decimals: 6 };
        let title = format!("{name} for {} from {from}{waker}\n{text}", duration(times.end - times.start));
        write!(self.out, "<g><title>{}</title>", as_xml(title.trim_end()))?;
        self.bar(times, y as f64, BAR as f64, class)?;
        let room = (self.x(times.end) - self.x(times.start)) as usize / LETTER_WIDTH as usize;
        if room >= 6 && !text.is_empty() && *state != State::Runnable {
            let (x, ink) = (self.x(times.start) + 2.0, if *state == State::Running { " on" } else { "" });
            write!(
                self.out,
                r#"<text class="in{ink}" x="{x:.1}" y="{}">{}</text>"#,
                y + 10,
                as_xml(&format!("{text:.room$}"))
            )?;
        }
        writeln!(self.out, "</g>")
    }

    fn lane(&mut self, lane: &Lane, y: u64) -> io::Result<()> {
        let id = lane.tid.map_or(String::new(), |tid| format!("/{tid}"));
        let indent = if lane.tid.is_some_and(|tid| tid != lane.pid) { 14 } else { 0 };
        let (sums, room) = (lane.times(self.window.clone()), LABEL_LETTERS - id.len().min(12) - 2);
        let title: Vec<String> =
            sums.iter().zip(STATES).map(|(&time, state)| format!("{} {}", duration(time), state.1)).collect();
        let (name, whole) = (as_xml(&format!("{:.room$}", lane.name)), as_xml(&lane.name));
        writeln!(
            self.out,
            r#"<text x="{}" y="{}"><title>{whole}: {}</title>{name}{id}</text>"#,
            4 + indent,
            y + 10,
            title.join(", ")
        )?;
        writeln!(
            self.out,
            r#"<text class="end" x="{}" y="{}">{}</text>"#,
            WIDTH - 4,
            y + 10,
            duration(sums[0])
        )?;
        let narrowest = mul_div(self.length(), NARROWEST, LANES_WIDTH).max(1);
        let mut gathered: Option<Range<u64>> = None;
        for stretch in &lane.stretches {
            let is_narrow = stretch.times.end - stretch.times.start < narrowest;
            if let Some(times) =
                gathered.take_if(|times| !is_narrow || stretch.times.start - times.start >= narrowest)
            {
                self.narrow(lane, times, y)?;
            }
            match is_narrow {
                true => {
                    gathered =
                        Some(gathered.map_or(stretch.times.start, |times| times.start)..stretch.times.end)
                }
                false => self.stretch(lane, stretch, y)?,
            }
        }
        gathered.map_or(Ok(()), |times| self.narrow(lane, times, y))
    }

    fn narrow(&mut self, lane: &Lane, times: Range<u64>, y: u64) -> io::Result<()> {
        let first =
            &lane.stretches[lane.stretches.partition_point(|stretch| stretch.times.end <= times.start)];
        match first.times == times {
            true => self.stretch(lane, first, y),
            false => self.column(lane, times, y),
        }
    }
}

pub fn timeline(profile: &Profiler, lanes: &Lanes, out: &mut dyn Write) -> io::Result<()> {
    let (shown, window) = (lanes.busiest(FEW_LANES, MOST_LANES), lanes.window.clone());
    let height = HEAD + ROW * (shown.len() + shown.len().div_ceil(LANES_PER_AXIS) + 1) as u64;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
    )?;
    writeln!(out, r##"<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>"##)?;
    let from = Decimal { value: window.start, unit: SECOND, decimals: 6 };
    let host = as_xml(profile.run().facts.get(fact::HOSTNAME)).replace("(none)", "");
    writeln!(
        out,
        r#"<text x="4" y="16">{} from {from}  {host}</text>"#,
        duration(window.end - window.start)
    )?;
    for (index, (class, name)) in STATES.iter().enumerate().take(if lanes.knows_waits { 3 } else { 1 }) {
        let x = 4 + 170 * index;
        writeln!(
            out,
            r#"<rect class="{class}" x="{x}" y="25" width="20" height="{BAR}"/><text x="{}" y="35">{name}</text>"#,
            x + 26
        )?;
    }
    let mut remark = match lanes.knows_waits {
        true => "Hover for the figures; --time zooms in.",
        false => "Each bar is a sample. To see waits, record with --off-cpu or --sched.",
    }
    .to_owned();
    if shown.len() < lanes.lanes.len() {
        remark += &format!(
            " Left out are {} threads that ran least, or not at all.",
            lanes.lanes.len() - shown.len()
        );
    }
    writeln!(
        out,
        r#"<text x="4" y="54">{remark}</text><text class="end" x="{}" y="54">on the CPU</text>"#,
        WIDTH - 4
    )?;
    let (mut picture, mut y) = (Picture { profile, window, out }, HEAD);
    for group in shown.chunks(LANES_PER_AXIS) {
        picture.axis(y, group.len())?;
        for lane in group {
            y += ROW;
            picture.lane(lane, y)?;
        }
        y += ROW;
    }
    writeln!(picture.out, "</svg>")
}
