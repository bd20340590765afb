//! Holds each folder's imports against the table in `docs/architecture.md`.

use crate::testing::source_lines;
use std::collections::{BTreeMap, BTreeSet};

/// Anything may use these, and they use only each other.
const BASE: [&str; 7] = ["arch", "embedded", "glob", "hash", "message", "sort", "text"];
/// Standard error is written like any output, and the ABI check exists to compare two folders.
const EXCEPTIONS: [(&str, &str); 3] =
    [("message.rs", "sys"), ("sys/abi_check.rs", "event"), ("sys/abi_check.rs", "format")];

/// Each folder, from the top down, with those that it may use.
fn table() -> Vec<(&'static str, Vec<&'static str>)> {
    let rows = include_str!("../docs/architecture.md").lines().filter_map(|line| {
        let [_, folder, _, uses, _] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((folder.strip_prefix('`')?.strip_suffix("/`")?, uses.split('`').skip(1).step_by(2).collect()))
    });
    rows.collect()
}

/// The top-level modules that a line names.
fn imports(line: &str) -> Vec<&str> {
    let code = line.split("//").next().unwrap_or("");
    assert!(!code.contains("crate::{") && !code.contains("super::super"), "name each module in full: {line}");
    let names = code.split("crate::").skip(1);
    names.filter_map(|path| path.split(|letter: char| !letter.is_ascii_lowercase()).next()).collect()
}

#[test]
fn each_folder_uses_just_what_its_row_lists() {
    let mut used: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (file, _, line) in source_lines().into_iter().filter(|(file, ..)| file != "main.rs") {
        let folder = file.split(['/', '.']).next().unwrap();
        let is_top_level = !file.contains('/') || file == format!("{folder}/mod.rs");
        assert!(!(is_top_level && line.contains("super::")), "{file} must name other folders from `crate::`");
        let is_listed =
            |name: &&str| *name != folder && !BASE.contains(name) && !EXCEPTIONS.contains(&(&file, name));
        used.entry(folder.to_owned())
            .or_default()
            .extend(imports(&line).into_iter().filter(is_listed).map(str::to_owned));
    }
    let mut listed: BTreeMap<_, _> = BASE.iter().map(|name| (name.to_string(), BTreeSet::new())).collect();
    listed.extend(
        table()
            .iter()
            .map(|(folder, uses)| (folder.to_string(), uses.iter().map(|name| name.to_string()).collect())),
    );
    for folder in used.keys().chain(listed.keys()) {
        assert_eq!(used.get(folder), listed.get(folder), "what {folder} uses, and its row");
    }
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let table = table();
    assert!(table.len() > 10);
    for (index, (folder, uses)) in table.iter().enumerate() {
        for name in uses {
            assert!(
                table[index + 1..].iter().any(|row| row.0 == *name),
                "{folder} uses {name}, which is not below it"
            );
        }
    }
}

#[test]
fn the_machine_does_no_io() {
    for (file, number, line) in source_lines().iter().filter(|(file, ..)| file.starts_with("machine/")) {
        let modules = ["std::{", "std::fs", "std::io", "std::net", "std::process", "libc::", "nix::"];
        let messages = ["note!", "note_once!", "verbose!", "debug!", "print!", "println!", "message::say"];
        assert!(!modules.iter().chain(&messages).any(|io| line.contains(io)), "{file}:{number}");
    }
}
