//! `report`'s table for scripts.

use super::Layout;
use crate::analysis::{Profiler, SortKey, Table};
use crate::text::percent;
use std::fmt::{self, Write as _};
use std::io::{self, Write};

/// Text that is safe for a terminal, and so has no control characters, as a JSON string.
pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_char('"')?;
        for letter in self.0.chars() {
            if letter == '"' || letter == '\\' {
                out.write_char('\\')?;
            }
            out.write_char(letter)?;
        }
        out.write_char('"')
    }
}

/// What goes before the item with this index, in a list that has a line for each.
pub(super) fn before_item(index: usize) -> &'static str {
    if index == 0 {
        "\n"
    } else {
        ",\n"
    }
}

/// The members for a table's cell, each with a comma before it.
pub(super) fn write_cell(key: SortKey, cell: &str, out: &mut dyn Write) -> io::Result<()> {
    let name = key.name();
    match key {
        SortKey::Pid | SortKey::Tid => {
            let (id, comm) = cell.split_at(memchr::memchr(b':', cell.as_bytes()).unwrap_or(0));
            let owner = if key == SortKey::Pid { "process" } else { "thread" };
            write!(out, r#", "{name}": {}, "{owner}": {}"#, id.trim_ascii(), Quoted(&comm[1..]))
        }
        SortKey::Cpu => match crate::text::parse_number(cell.as_bytes(), 10) {
            Some(cpu) => write!(out, r#", "cpu": {cpu}"#),
            None => write!(out, r#", "cpu": null"#),
        },
        SortKey::Symbol | SortKey::SymbolOffset => {
            write!(out, r#", "{name}": {}, "kernel": {}"#, Quoted(&cell[4..]), cell.starts_with("[k]"))
        }
        _ => write!(out, r#", "{name}": {}"#, Quoted(cell)),
    }
}

/// The first members of a document about one recording.
pub(super) fn write_head(profile: &Profiler, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"lost_samples": {}, "remarks": ["#, profile.run().lost())?;
    for (index, remark) in super::remarks(profile).lines().enumerate() {
        write!(out, "{}{}", before_item(index), Quoted(remark))?;
    }
    write!(out, "], ")
}

pub fn report_json(profile: &Profiler, layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
    write_head(profile, out)?;
    write!(out, r#""events": ["#)?;
    let entries = profile.entries_by_event();
    for (index, event) in profile.shown_events().enumerate() {
        let (info, entries) = (&profile.run().events[event], &entries[event]);
        let has_children = layout.shows_children && profile.has_stacks(event);
        let table = Table::new(profile, entries, &layout.keys, has_children, &layout.filter, usize::MAX);
        let (name, samples) = (Quoted(&info.name), profile.sample_counts()[event]);
        write!(
            out,
            r#"{}{{"event": {name}, "samples": {samples}, "weight": {}, "rows": ["#,
            before_item(index),
            table.total
        )?;
        for (index, row) in table.rows.iter().enumerate() {
            let share = |weight| percent(weight, table.total, 4);
            write!(
                out,
                r#"{}  {{"percent": {}, "weight": {}, "samples": {}"#,
                before_item(index),
                share(row.own),
                row.own,
                row.samples
            )?;
            if has_children {
                write!(
                    out,
                    r#", "children_percent": {}, "children_weight": {}"#,
                    share(row.with_children),
                    row.with_children
                )?;
            }
            layout.keys.iter().try_for_each(|&key| write_cell(key, &table.cell(key, row), out))?;
            write!(out, "}}")?;
        }
        write!(out, "]}}")?;
    }
    writeln!(out, "]}}")
}
