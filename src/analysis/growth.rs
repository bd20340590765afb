//! Where the machine's memory went, over time. Sizes are in KiB, and times in tenths of a second.

use crate::arch::{Cursor, Endian};
use crate::event::memory::{Accounts, Part};
use crate::sort::by_falling;
use crate::text::escape;

/// With more, every second one is dropped.
const MOST_POINTS: usize = 256;
const MOST_PARTS: usize = 96;
const MOST_ROWS: usize = 12;
/// Less is part of the rest, and no growth to speak of.
const LEAST_SHOWN: u32 = 16;
const LEAST_STEADY: i64 = 64;
const SHORTEST_STEADY: u32 = 50;
/// If so much has come back, and most of what was taken, the growth is that up to the peak.
const LEAST_RETURN: i64 = 2048;

#[derive(Default)]
struct Series {
    pid: u32,
    name: Vec<u8>,
    at_start: i32,
    /// At each point.
    growth: Vec<i32>,
}

#[derive(Default)]
pub struct Growth {
    /// The time, what was available, and the growth of all.
    points: Vec<(u32, i32, i32)>,
    parts: Vec<Series>,
    /// Points but the last lie at least so far apart.
    spacing: u32,
}

pub struct GrowthRow {
    /// Safe to print.
    pub name: String,
    /// Zero unless it is a process.
    pub pid: u32,
    pub growth: i64,
    /// `None` for a sum whose size is not known.
    pub size: Option<i64>,
    /// In tenths of a KiB.
    pub per_minute: i64,
    /// For steady growth: the seconds until it has taken all that is available.
    pub time_left: Option<u64>,
    /// Its growth at each of the table's times.
    pub history: Vec<i64>,
}

pub struct GrowthTable {
    /// The end of the time that the rows are of, and what was available then.
    pub time: u32,
    pub available: i32,
    /// That is before the last reading, by which most of the memory had come back.
    pub ends_at_peak: bool,
    #[cfg(feature = "pc")]
    pub times: Vec<u32>,
    /// The total, then the parts by their change, and then the rest.
    pub rows: Vec<GrowthRow>,
}

impl Growth {
    pub fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    pub(super) fn add(&mut self, accounts: &Accounts) {
        if self.points.is_empty() {
            self.points.push((0, accounts.available, 0));
        }
        match self.points[..] {
            [.., last] if accounts.time <= last.0 => return,
            [.., before, last] if last.0 - before.0 < self.spacing => self.drop_point(self.points.len() - 1),
            _ => {}
        }
        self.points.push((accounts.time, accounts.available, accounts.growth));
        let (count, mut parts) = (self.points.len(), Cursor::new(accounts.parts, Endian::Little));
        self.parts.iter_mut().for_each(|series| series.growth.push(0));
        while let Some(Part { pid, at_start, now, name }) = Part::take(&mut parts) {
            let is_it = |series: &Series| series.pid == pid && (pid != 0 || series.name == name);
            let index = self.parts.iter().position(is_it).unwrap_or_else(|| {
                if self.parts.len() == MOST_PARTS {
                    let peak = |series: &Series| {
                        series.growth.iter().fold(0, |peak, kib| kib.unsigned_abs().max(peak))
                    };
                    let smallest =
                        by_falling(&mut self.parts.iter().map(|series| peak(series).into())).last();
                    self.parts.swap_remove(smallest.unwrap_or(0));
                }
                self.parts.push(Series { pid, growth: vec![0; count], ..Series::default() });
                self.parts.len() - 1
            });
            let series = &mut self.parts[index];
            (series.name, series.at_start, series.growth[count - 1]) =
                (name.to_vec(), at_start, now.saturating_sub(at_start));
        }
        if count > MOST_POINTS {
            (1..count - 1).rev().step_by(2).for_each(|point| self.drop_point(point));
            self.spacing = accounts.time / (MOST_POINTS / 2) as u32;
        }
    }

    fn drop_point(&mut self, point: usize) {
        self.points.remove(point);
        self.parts.iter_mut().for_each(|series| _ = series.growth.remove(point));
    }

    /// `None` before the first reading.
    pub fn table(&self) -> Option<GrowthTable> {
        let last = self.points.len().checked_sub(1).filter(|&last| last != 0)?;
        let mut rest: Vec<i64> = self.points.iter().map(|point| point.2.into()).collect();
        let peak = (1..=last).fold(last, |peak, point| if rest[point] > rest[peak] { point } else { peak });
        let end = if rest[peak] - rest[last] > LEAST_RETURN.max(rest[peak] / 2) { peak } else { last };
        let mut rows = vec![self.row("[total]".into(), rest.clone(), end)];
        let change = |series: &Series| series.growth[end].unsigned_abs();
        for index in by_falling(&mut self.parts.iter().map(|series| change(series).into())).take(MOST_ROWS) {
            let series = &self.parts[index];
            if change(series) >= LEAST_SHOWN {
                let row = self.row(
                    escape(&series.name),
                    series.growth.iter().map(|&kib| kib.into()).collect(),
                    end,
                );
                rest.iter_mut().zip(&row.history).for_each(|(rest, kib)| *rest -= kib);
                rows.push(GrowthRow {
                    pid: series.pid,
                    size: Some(i64::from(series.at_start) + row.growth),
                    ..row
                });
            }
        }
        rows.push(self.row("the rest".into(), rest, end));
        Some(GrowthTable {
            time: self.points[end].0,
            available: self.points[end].1,
            ends_at_peak: end != last,
            #[cfg(feature = "pc")]
            times: self.points.iter().map(|point| point.0).collect(),
            rows,
        })
    }

    /// Growth is steady if each third of the time has at least half its share of it.
    #[inline(never)]
    fn row(&self, name: String, history: Vec<i64>, end: usize) -> GrowthRow {
        let ((time, available, _), growth) = (self.points[end], history[end]);
        let at_third = |third: u32| {
            let when = time / 3 * third;
            let after = self.points.iter().position(|point| point.0 > when).unwrap_or(end);
            let (from, to) = (self.points[after - 1].0, self.points[after].0);
            history[after - 1]
                + (history[after] - history[after - 1]) * i64::from(when - from) / i64::from(to - from)
        };
        let marks = [0, at_third(1), at_third(2), growth];
        let is_steady = growth >= LEAST_STEADY
            && time >= SHORTEST_STEADY
            && end >= 4
            && marks.windows(2).all(|pair| 6 * (pair[1] - pair[0]) >= growth);
        let time_left = is_steady.then(|| available.max(0) as u64 * u64::from(time) / (10 * growth as u64));
        GrowthRow {
            name,
            pid: 0,
            growth,
            size: None,
            per_minute: growth * 6000 / i64::from(time),
            time_left,
            history,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One reading a second, of a process and of tmpfs, beside 5 KiB that neither has.
    fn table(seconds: i32, process: impl Fn(i32) -> i32, tmpfs: impl Fn(i32) -> i32) -> GrowthTable {
        let mut growth = Growth::default();
        for second in 1..=seconds {
            let mut parts = Vec::new();
            Part { pid: 9, at_start: 100, now: 100 + process(second), name: b"app" }.append_to(&mut parts);
            Part { pid: 0, at_start: 0, now: tmpfs(second), name: b"tmpfs /tmp" }.append_to(&mut parts);
            let all = process(second) + tmpfs(second) + 5;
            growth.add(&Accounts {
                time: 10 * second as u32,
                available: 900_005 - all,
                growth: all,
                parts: &parts,
            });
            assert!(growth.points.len() <= MOST_POINTS);
        }
        growth.table().unwrap()
    }

    #[test]
    fn the_parts_add_up_and_only_steady_growth_runs_out() {
        let table = table(3000, |second| 100 * second, |second| if second > 10 { 500 } else { 0 });
        let rows: Vec<_> =
            table.rows.iter().map(|row| (&row.name[..], row.growth, row.size, row.time_left)).collect();
        assert_eq!(
            rows,
            [
                ("[total]", 300_505, None, Some(5984)),
                ("app", 300_000, Some(300_100), Some(5995)),
                ("tmpfs /tmp", 500, Some(500), None),
                ("the rest", 5, None, None)
            ]
        );
        assert_eq!((table.rows[1].per_minute, table.ends_at_peak), (60_000, false));
    }

    #[test]
    fn a_process_that_was_killed_is_shown_at_its_peak() {
        let table = table(100, |second| if second <= 60 { 1000 * second } else { -100 }, |_| 0);
        assert_eq!((table.time, table.ends_at_peak, table.rows[1].growth), (600, true, 60_000));
    }
}
