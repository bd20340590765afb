//! What is the same file and the same function in two builds.

use super::Side;
use crate::event::{DsoId, FrameId, NameId};
use crate::machine::{DsoKind, Machine};
use crate::symbols::{demangle, without_clone_suffix, Identity};
use crate::text::{escape, find};
use std::collections::{BTreeMap, HashMap};

/// The name of a file without its version.
fn plain_file_name(name: &[u8]) -> Vec<u8> {
    let is_version = |part: &[u8]| part.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
    let (stem, ending) = match find(name, b".so").filter(|&at| is_version(&name[at + 3..])) {
        Some(at) => (&name[..at], &b".so"[..]),
        None => return name.to_vec(),
    };
    // A bare number is part of the name, as in `libpcre2-8`.
    let dash = memchr::memrchr(b'-', stem)
        .filter(|&dash| is_version(&stem[dash + 1..]) && stem[dash..].contains(&b'.'));
    [&stem[..dash.unwrap_or(stem.len())], ending].concat()
}

/// Without its symbol's version, and without what a compiler adds to a clone or a Rust function.
fn plain_function_name(symbol: &[u8]) -> String {
    let (name, suffix) = symbol.split_at(memchr::memchr(b'@', symbol).unwrap_or(symbol.len()));
    demangle(without_clone_suffix(name)) + if suffix == b"@plt" { "@plt" } else { "" }
}

fn is_same_build(a: &Identity, b: &Identity) -> bool {
    a.has_build_id(&b.build_id) || b.has_build_id(&a.build_id) || a.code.is_some() && a.code == b.code
}

/// The files of one name in one recording.
#[derive(Default)]
struct File<'a> {
    builds: Vec<&'a Identity>,
    /// By name, each with the weight of the stacks that it is in.
    functions: HashMap<String, f64>,
    unnamed: f64,
}

impl File<'_> {
    fn named(&self) -> f64 {
        self.functions.values().sum()
    }

    /// Even a stripped file names its stubs, and the functions that it exports.
    fn lacks_names_of(&self, other: &File) -> bool {
        let [own, others] = [self, other].map(|file| {
            file.functions
                .iter()
                .filter(|function| !function.0.ends_with("@plt"))
                .map(|function| function.1)
                .sum::<f64>()
        });
        own == 0.0 && self.unnamed > 0.0 && others > other.unnamed
            || own < self.unnamed && others > 20.0 * other.unnamed
    }
}

/// What a file is in the comparison.
#[derive(Clone)]
struct Match {
    name: String,
    /// Its addresses mean the same in both recordings.
    is_one_build: bool,
    /// Only one recording has its names, so all of it is one row.
    is_summed: bool,
}

pub(super) struct Matching {
    /// For each recording, by [`file_name`].
    files: [BTreeMap<String, Match>; 2],
    /// Files whose functions have names in only one recording, and which is the other.
    pub nameless: Vec<(String, usize)>,
}

fn file_name(machine: &Machine, dso: DsoId) -> String {
    match machine.dsos[dso].kind {
        DsoKind::Jit(_) => "[JIT]".to_owned(),
        _ => escape(&plain_file_name(machine.names.get(machine.dsos[dso].label))),
    }
}

fn files_of<'a>(side: &Side<'a>) -> BTreeMap<String, File<'a>> {
    let machine = side.profiler.machine();
    let mut weights = vec![0.0; machine.frames.count()];
    for entry in side.entries() {
        entry.frames().for_each(|frame| weights[frame] += entry.sum.weight as f64);
    }
    let mut files = BTreeMap::<String, File>::new();
    for id in FrameId::up_to(weights.len()).filter(|&id| weights[id] > 0.0) {
        let (frame, build) = (&machine.frames[id], &machine.dso_of(id).identity);
        let file = files.entry(file_name(machine, frame.dso)).or_default();
        if !file.builds.contains(&build) {
            file.builds.push(build);
        }
        match frame.name {
            NameId::NONE => file.unnamed += weights[id],
            name => {
                *file.functions.entry(plain_function_name(machine.names.get(name))).or_default() +=
                    weights[id]
            }
        }
    }
    files
}

/// Files that only one recording has are the same under two names, such as `app-1` and `app-2`, if they
/// are one build or most of the time in one is in functions that the other has too.
fn renamed<'a>([old, new]: &'a [BTreeMap<String, File>; 2]) -> Vec<[&'a String; 2]> {
    let is_alone =
        |name: &str, others: &BTreeMap<String, File>| !others.contains_key(name) && !name.starts_with('[');
    let mut candidates = Vec::new();
    for (old_name, old_file) in old.iter().filter(|file| is_alone(file.0, new)) {
        for (new_name, new_file) in new.iter().filter(|file| is_alone(file.0, old)) {
            let shared = |a: &File, b: &File| {
                let weight: f64 = a
                    .functions
                    .iter()
                    .filter(|function| b.functions.contains_key(function.0))
                    .map(|function| function.1)
                    .sum();
                weight / a.named().max(f64::MIN_POSITIVE)
            };
            let likeness = match is_same_build(old_file.builds[0], new_file.builds[0]) {
                true => 2.0,
                false => shared(old_file, new_file).max(shared(new_file, old_file)),
            };
            if likeness > 0.5 {
                candidates.push((likeness, [old_name, new_name]));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut pairs: Vec<[&String; 2]> = Vec::new();
    for (_, names) in candidates {
        if pairs.iter().all(|pair| pair[0] != names[0] && pair[1] != names[1]) {
            pairs.push(names);
        }
    }
    pairs
}

impl Matching {
    pub fn new(sides: &[Side; 2]) -> Matching {
        let files = [files_of(&sides[0]), files_of(&sides[1])];
        let mut matching = Matching { files: Default::default(), nameless: Vec::new() };
        for (matches, files) in matching.files.iter_mut().zip(&files) {
            let alone = |(name, file): (&String, &File)| {
                (
                    name.clone(),
                    Match { name: name.clone(), is_one_build: file.builds.len() == 1, is_summed: false },
                )
            };
            matches.extend(files.iter().map(alone));
        }
        let shared = files[0].keys().filter(|&name| files[1].contains_key(name)).map(|name| [name, name]);
        for names in shared.chain(renamed(&files)) {
            let pair = [&files[0][names[0]], &files[1][names[1]]];
            let name =
                if names[0] == names[1] { names[0].clone() } else { format!("{} -> {}", names[0], names[1]) };
            let is_one_build = pair
                .iter()
                .flat_map(|file| &file.builds)
                .all(|build| is_same_build(build, pair[0].builds[0]));
            let nameless = (0..2).find(|&side| pair[side].lacks_names_of(pair[1 - side]));
            matching.nameless.extend(nameless.map(|side| (names[side].clone(), side)));
            for (matches, own_name) in matching.files.iter_mut().zip(names) {
                matches.insert(
                    own_name.clone(),
                    Match { name: name.clone(), is_one_build, is_summed: nameless.is_some() },
                );
            }
        }
        matching
    }

    fn of(&self, side: usize, machine: &Machine, frame: FrameId) -> Match {
        let name = file_name(machine, machine.frames[frame].dso);
        self.files[side].get(&name).cloned().unwrap_or(Match { name, is_one_build: false, is_summed: false })
    }

    pub fn file(&self, side: usize, machine: &Machine, frame: FrameId) -> String {
        self.of(side, machine, frame).name
    }

    /// As [`Machine::label`], in a form that both recordings share. Offsets of different builds are left out.
    pub fn function(&self, side: usize, machine: &Machine, id: FrameId, with_offset: bool) -> String {
        let (frame, file) = (&machine.frames[id], self.of(side, machine, id));
        // The kernel's offsets are addresses, which change with each boot.
        let (is_file, offset) =
            (machine.dso_of(id).kind == DsoKind::File, frame.place.wrapping_sub(frame.start));
        match frame.name {
            _ if file.is_summed => format!("{}+[all]", file.name),
            NameId::NONE if file.is_one_build && is_file && with_offset => {
                format!("{}+{:#x}", file.name, frame.place)
            }
            NameId::NONE if file.is_one_build && is_file && frame.end != 0 => {
                format!("{}+{:#x}", file.name, frame.start)
            }
            NameId::NONE => format!("{}+[unnamed]", file.name),
            name if file.is_one_build && with_offset && frame.end != 0 => {
                format!("{}+{offset:#x}", demangle(machine.names.get(name)))
            }
            name => plain_function_name(machine.names.get(name)),
        }
    }
}

#[test]
fn versions_and_suffixes_are_left_out() {
    for (name, plain) in [
        ("libz.so.1.2.13", "libz.so"),
        ("libc-2.31.so", "libc.so"),
        ("libglib-2.0.so.0.7400.6", "libglib.so"),
        ("ld-linux.so.3", "ld-linux.so"),
        ("libpcre2-16.so.0", "libpcre2-16.so"),
        ("app-1.2", "app-1.2"),
        ("my.socket", "my.socket"),
    ] {
        assert_eq!(plain_file_name(name.as_bytes()), plain.as_bytes());
    }
    for (symbol, plain) in [
        ("parse.isra.0.cold", "parse"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("memcpy@plt", "memcpy@plt"),
        ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.77", "core::fmt::write"),
    ] {
        assert_eq!(plain_function_name(symbol.as_bytes()), plain);
    }
}
