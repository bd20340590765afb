//! The time that belongs to no thread: interrupts and softirqs by name, and idle time.

use super::records::Records;
use crate::event::attr::flag;
use crate::event::{event_names, Attr, Sample, CLOCK_TICK};
use crate::files::read_small;
use crate::hash::Interner;
use crate::text::{lines, mul_div, parse_number, words};

/// Its samples weigh how often each interrupt came.
pub fn event(like: Attr) -> (&'static str, Attr) {
    ("poll/interrupts/", Attr { config: event_names::DUMMY, flags: like.flags & !flag::TRACKING, ..like })
}

/// The label and the count of a line of `/proc/interrupts` or `/proc/softirqs`.
pub fn parse_line(kind: &[u8], line: &[u8], cpus: usize) -> Option<(Vec<u8>, u32)> {
    let (name, rest) = line.split_at(memchr::memchr(b':', line)?);
    let (name, mut fields) = (name.trim_ascii(), words(&rest[1..]));
    let counts = fields.by_ref().take(cpus).filter_map(|count| parse_number(count, 10));
    let count = counts.fold(0u32, |sum, count| sum.wrapping_add(count as u32));
    // A numbered line ends in its driver's name.
    let driver = fields.last().filter(|_| parse_number(name, 10).is_some());
    let separator: &[u8] = if driver.is_some() { b": " } else { b"" };
    Some(([kind, name, separator, driver.unwrap_or_default(), b"]"].concat(), count))
}

#[derive(Default)]
pub struct Interrupts {
    labels: Interner<u8>,
    /// By label.
    counts: Vec<u32>,
    /// The first line of `/proc/stat`, once it has been read.
    ticks: Option<[u32; 7]>,
}

impl Interrupts {
    /// Writes what has changed since the last call.
    pub fn read(&mut self, records: &mut Records) {
        let mut now = [0; 7];
        for (ticks, text) in now.iter_mut().zip(words(&read_small("/proc/stat")).skip(1)) {
            *ticks = parse_number(text, 10).unwrap_or(0) as u32;
        }
        let before = self.ticks.replace(now);
        let time = |fields: &[usize]| {
            let gained =
                fields.iter().map(|&field| now[field].wrapping_sub(before.unwrap_or(now)[field]) as i32);
            gained.fold(0, i32::wrapping_add).max(0) as u64 * CLOCK_TICK
        };
        let idle = records.of_pseudo_process(b"swapper", time(&[3, 4]));
        records.kernel_sample(b"[idle]", &idle);

        for (path, kind, field) in
            [("/proc/interrupts", &b"[irq "[..], 5), ("/proc/softirqs", b"[softirq ", 6)]
        {
            let gains = self.count(&read_small(path), kind);
            let all = gains.iter().map(|gain| u64::from(gain.1)).sum();
            for (number, count) in gains.into_iter().filter(|_| before.is_some()) {
                // The kernel keeps only the sum of their times.
                let sample =
                    records.of_pseudo_process(b"[interrupts]", mul_div(time(&[field]), count.into(), all));
                records.kernel_sample(self.labels.get(number), &sample);
                records.kernel_sample(
                    self.labels.get(number),
                    &Sample { event: 1, period: count.into(), ..sample },
                );
            }
        }
    }

    /// The number of each label in a table, and how often it came since the last.
    fn count(&mut self, table: &[u8], kind: &[u8]) -> Vec<(u32, u32)> {
        let mut lines = lines(table);
        let cpus = lines.next().map_or(0, |heading| words(heading).count());
        let mut gains = Vec::new();
        for (label, count) in lines.filter_map(|line| parse_line(kind, line, cpus)) {
            let number = self.labels.intern(&label);
            self.counts.resize(self.labels.count(), count);
            // The sum falls when a CPU goes offline.
            if let gain @ 1.. =
                count.wrapping_sub(std::mem::replace(&mut self.counts[number as usize], count)) as i32
            {
                gains.push((number, gain as u32));
            }
        }
        gains
    }
}
