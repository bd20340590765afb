//! Dates, and a recording's times as other logs give them.

use crate::event::SECOND;

/// The kernel's clock ends in 2262.
pub const LAST_SECOND: u64 = i64::MAX as u64 / SECOND;

/// From seconds since 1970, in UTC.
pub fn date(seconds: u64) -> String {
    let (mut day, mut year, mut month) = ((seconds / 86_400) as u32, 1970, 1);
    loop {
        let length = match month {
            2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if day < length {
            return format!(
                "{year}-{month:02}-{:02} {:02}:{:02}:{:02}",
                day + 1,
                seconds / 3600 % 24,
                seconds / 60 % 60,
                seconds % 60
            );
        }
        (day, year, month) = (day - length, year + month / 12, month % 12 + 1);
    }
}

/// From nanoseconds since 1970.
#[cfg(feature = "flight")]
pub fn time_of_day(wall: u64) -> String {
    format!("{}.{:06}", date(wall / SECOND), wall % SECOND / 1000)
}

/// As `dmesg` prints it.
#[cfg(feature = "flight")]
pub fn log_time(log: u64) -> String {
    format!("[{:5}.{:06}]", log / SECOND, log % SECOND / 1000)
}

/// For a recording that knows the other clocks: when the time that a profile covers lay on each.
#[cfg(feature = "flight")]
pub fn span_lines(profile: &crate::analysis::Profiler) -> String {
    let Some([start, end]) = profile.span_on_clocks() else { return String::new() };
    let line = format!("# From {} to {} UTC\n", time_of_day(start.wall), time_of_day(end.wall));
    match end.log {
        0 => line,
        _ => {
            line + &format!("# In the kernel's log: from {} to {}\n", log_time(start.log), log_time(end.log))
        }
    }
}

#[test]
fn dates_know_leap_years() {
    assert_eq!(date(0), "1970-01-01 00:00:00");
    assert_eq!(date(1_709_251_199), "2024-02-29 23:59:59");
    assert_eq!(date(2_208_988_800), "2040-01-01 00:00:00");
    assert_eq!(date(7_263_216_000), "2200-03-01 00:00:00");
}
