//! Where the machine's memory went, as a picture with a line for each part.

use super::growth::label;
use super::svg::as_xml;
use crate::analysis::GrowthTable;
use std::io::{self, Write};

/// In pixels.
const LEFT: f64 = 80.0;
const TOP: f64 = 50.0;
const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 400.0;
/// The first is the total's, and the last that of the rest.
const COLOURS: [&str; 9] =
    ["#000", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#999"];

/// One, two or five times a power of ten, so that `span` has at most ten of them.
fn step(span: i64) -> i64 {
    let steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10i64.pow(power)));
    steps.into_iter().find(|step| span / step < 10).unwrap_or(i64::MAX)
}

pub fn growth_plot(table: &GrowthTable, host: &str, out: &mut dyn Write) -> io::Result<()> {
    // The smallest parts have no line.
    let (rest, others) = table.rows.split_last().ok_or(io::ErrorKind::InvalidData)?;
    let lines = others.iter().zip(&COLOURS[..COLOURS.len() - 1]).chain([(rest, &COLOURS[COLOURS.len() - 1])]);
    let values = || lines.clone().flat_map(|(row, _)| row.history.iter().copied());
    let (low, high) = (values().min().unwrap_or(0), values().max().unwrap_or(0).max(16));
    let end = i64::from(table.times.last().copied().unwrap_or(1));
    let x = |tenths: i64| LEFT + WIDTH * tenths as f64 / end as f64;
    let y = |kib: i64| TOP + HEIGHT * (high - kib) as f64 / (high - low) as f64;
    let (right, bottom) = (LEFT + WIDTH, TOP + HEIGHT);

    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1200 500" font-family="sans-serif" font-size="13">"#
    )?;
    writeln!(out, r##"<rect width="1200" height="500" fill="#fff"/>"##)?;
    let title =
        as_xml(&format!("Growth of the memory in use{}{host}", if host.is_empty() { "" } else { " on " }));
    writeln!(out, r#"<text x="{LEFT}" y="28" font-size="17">{title}</text>"#)?;
    let (kib_step, (unit, unit_name)) = (
        step(high - low),
        match end {
            ..6000 => (10, "s"),
            6000..360_000 => (600, "min"),
            _ => (36_000, "h"),
        },
    );
    for kib in (low / kib_step..=high / kib_step).map(|count| count * kib_step) {
        let (y, colour) = (y(kib), if kib == 0 { "#888" } else { "#eee" });
        writeln!(out, r#"<path d="M{LEFT} {y:.1}H{right}" stroke="{colour}"/>"#)?;
        writeln!(out, r#"<text x="{}" y="{:.1}" text-anchor="end">{kib} KiB</text>"#, LEFT - 6.0, y + 4.0)?;
    }
    for time in (0..=end / unit).step_by(step(end / unit) as usize) {
        let x = x(time * unit);
        writeln!(out, r##"<path d="M{x:.1} {TOP}V{bottom}" stroke="#eee"/>"##)?;
        writeln!(
            out,
            r#"<text x="{x:.1}" y="{}" text-anchor="middle">{time} {unit_name}</text>"#,
            bottom + 20.0
        )?;
    }
    for (index, (row, colour)) in lines.clone().enumerate() {
        let points = table
            .times
            .iter()
            .zip(&row.history)
            .map(|(&time, &kib)| format!("{:.1},{:.1}", x(time.into()), y(kib)));
        let (points, name) = (points.collect::<Vec<_>>().join(" "), as_xml(&label(row)));
        // A part that is all of the growth would hide the total.
        let width = if index == 0 { 5 } else { 2 };
        writeln!(
            out,
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"><title>{name}</title></polyline>"#
        )?;
        let (x, y) = (right + 20.0, TOP + 10.0 + 22.0 * index as f64);
        writeln!(out, r#"<path d="M{x} {y}h20" stroke="{colour}" stroke-width="4"/>"#)?;
        writeln!(out, r#"<text x="{}" y="{}">{name}: {:+} KiB</text>"#, x + 26.0, y + 4.0, row.growth)?;
    }
    writeln!(out, "</svg>")
}
