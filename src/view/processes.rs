//! `report --tree`, as text and for scripts.

use super::json::{before_item, write_head, Quoted};
use crate::analysis::{Filter, ProcessRow, Profiler};
use crate::event::SECOND;
use crate::text::{escape, percent, Decimal, Escaped};
use std::io::{self, Write};

/// Deeper processes say their depth in a number.
const MOST_INDENT: usize = 40;

/// Its command line as a shell would take it, or else its name.
fn label(row: &ProcessRow) -> String {
    if row.command.is_empty() {
        return escape(if row.name.is_empty() { b"[unknown]" } else { row.name });
    }
    let mut label = String::new();
    // A program that sets its own title pads it with NULs.
    let end = row.command.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    for word in row.command[..end].split(|&byte| byte == 0) {
        let quote = if word.is_empty() || word.contains(&b' ') && end != word.len() { "'" } else { "" };
        label += if label.is_empty() { "" } else { " " };
        label += quote;
        Escaped(word).push_to(&mut label);
        label += quote;
    }
    label
}

pub fn process_tree(profile: &Profiler, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let Some(tree) = profile.process_tree() else { return writeln!(out, "# The recording has no event.") };
    writeln!(out, "# Total Lost Samples: {}", profile.run().lost())?;
    super::remarks(profile).lines().try_for_each(|line| writeln!(out, "# {line}"))?;
    let (name, is_time) = (&tree.event.name, tree.event.attr.is_clock());
    writeln!(out, "#\n# Samples: {} of event '{name}'", tree.samples)?;
    writeln!(out, "# Start and Life are in seconds. + marks a life that goes beyond the recording.")?;
    match is_time {
        true => writeln!(out, "# Own is CPU time in seconds, and Total is that with the descendants'.")?,
        false => writeln!(
            out,
            "# Own counts {name}, and Total adds the descendants'. -e cpu-clock records seconds."
        )?,
    }
    let width = if is_time { 9 } else { 13 };
    writeln!(
        out,
        "#\n# {:>7} {:>9}  {:>width$} {:>width$} {:>7} {:>7}  Command\n#",
        "Start", "Life", "Own", "Total", "Share", "Pid"
    )?;
    let seconds = |value| Decimal { value, unit: SECOND, decimals: 3 };
    let amount = |value| if is_time { seconds(value) } else { Decimal { value, unit: 1, decimals: 0 } };
    let mut is_empty = true;
    tree.for_each_row(filter, &mut |row| {
        is_empty = false;
        let start = row.start.map_or("before".to_owned(), |start| seconds(start).to_string());
        let (pid, count) = match row.count {
            1 => ((row.pid as i32).to_string(), String::new()),
            count => (String::new(), format!("{count} × ")),
        };
        let depth = if row.depth > MOST_INDENT { format!("[{}] ", row.depth) } else { String::new() };
        writeln!(
            out,
            "{start:>9} {:>9}{} {:>width$} {:>width$} {:>6}% {pid:>7}  {:indent$}{depth}{count}{}",
            seconds(row.life),
            if row.is_whole { ' ' } else { '+' },
            amount(row.own),
            amount(row.with_descendants),
            percent(row.with_descendants, tree.total, 1),
            "",
            label(&row),
            indent = 2 * row.depth.min(MOST_INDENT),
        )
    })?;
    if is_empty {
        writeln!(out, "# No process ran, or none passes the filters.")?;
    }
    tree.unmeasured.iter().try_for_each(|&(label, weight)| {
        let (amount, share) = (amount(weight), percent(weight, tree.total, 1));
        writeln!(out, "{:20} {amount:>width$} {amount:>width$} {share:>6}% {:7}  {label}", "", "")
    })
}

pub fn process_tree_json(profile: &Profiler, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    write_head(profile, out)?;
    let Some(tree) = profile.process_tree() else { return writeln!(out, r#""processes": []}}"#) };
    write!(
        out,
        r#""event": {}, "samples": {}, "weight": {}, "unmeasured": {{"#,
        Quoted(&tree.event.name),
        tree.samples,
        tree.total
    )?;
    for (index, (label, weight)) in tree.unmeasured.iter().enumerate() {
        write!(out, "{}{}: {weight}", before_item(index), Quoted(label))?;
    }
    write!(out, r#"}}, "processes": ["#)?;
    let mut index = 0..;
    tree.for_each_row(filter, &mut |row| {
        write!(
            out,
            r#"{}  {{"depth": {}, "count": {}, "pid": {}, "name": {}, "command": {}, "start_ns": {}, "life_ns": {}, "whole_life": {}, "weight": {}, "total_weight": {}}}"#,
            before_item(index.next().unwrap_or(0)),
            row.depth,
            row.count,
            row.pid as i32,
            Quoted(&escape(row.name)),
            if row.command.is_empty() { "null".to_owned() } else { Quoted(&label(&row)).to_string() },
            row.start.map_or("null".to_owned(), |start| start.to_string()),
            row.life,
            row.is_whole,
            row.own,
            row.with_descendants
        )
    })?;
    writeln!(out, "]}}")
}
