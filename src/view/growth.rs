//! Where the machine's memory went, as text.

use crate::analysis::{GrowthRow, GrowthTable};
use crate::text::Decimal;
use std::io::{self, Write};

pub(super) fn label(row: &GrowthRow) -> String {
    match row.pid {
        0 => row.name.clone(),
        pid => format!("{} (process {pid})", row.name),
    }
}

fn signed(value: i64, unit: u64) -> String {
    let amount = Decimal { value: value.unsigned_abs(), unit, decimals: u32::from(unit != 1) };
    format!("{}{amount}", if value < 0 { "-" } else { "+" })
}

fn duration(seconds: u64) -> String {
    let units = [(86_400, "days"), (3600, "h"), (60, "min")];
    let (unit, name) = units.into_iter().find(|unit| seconds >= 2 * unit.0).unwrap_or((1, "s"));
    format!("{} {name}", Decimal { value: seconds, unit, decimals: 0 })
}

/// Without `has_stacks`, it says how to get those.
pub fn growth_text(table: &GrowthTable, has_stacks: bool, out: &mut dyn Write) -> io::Result<()> {
    let seconds = Decimal { value: table.time.into(), unit: 10, decimals: 1 };
    writeln!(
        out,
        "# Memory in use after {seconds} s, against the start. {} KiB were available then.",
        table.available
    )?;
    if table.ends_at_peak {
        writeln!(out, "# That was the peak. Most of it came back later, as when a process is killed.")?;
    }
    writeln!(out, "# Caches that can be dropped are not counted, nor is eprof.\n#")?;
    writeln!(out, "# Change KiB   KiB/min  Size KiB  Runs out in  Where\n#")?;
    for row in &table.rows {
        let cells = [
            signed(row.growth, 1),
            signed(row.per_minute, 10),
            row.size.map_or(
                String::new(),
                |size| if size < 0 { String::new() } else { (size as u64).to_string() },
            ),
            row.time_left.map_or(String::new(), duration),
            label(row),
        ];
        writeln!(out, "{:>12}{:>10}{:>10}{:>13}  {}", cells[0], cells[1], cells[2], cells[3], cells[4])?;
    }
    match table
        .rows
        .iter()
        .skip(1)
        .find(|row| row.time_left.is_some())
        .filter(|_| !has_stacks && !table.ends_at_peak)
    {
        Some(GrowthRow { pid: pid @ 1.., .. }) => {
            writeln!(out, "# For the code that holds it: eprof memory -p {pid}")
        }
        Some(row) if !row.name.contains("tmpfs") && row.name != "ramfs" => {
            writeln!(out, "# For the code that holds it: eprof memory --kernel")
        }
        _ => Ok(()),
    }
}
