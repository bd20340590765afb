//! The bounds that are found without symbols, against the symbols.

use super::Bounds;
use crate::symbols::elf::{functions, Elf};
use crate::testing::{fixture, Random};

/// Of a file's functions: how many have the right start, how many have none, and a line for each that has
/// bounds which begin elsewhere or run into another. Then the percentage of bytes within right bounds.
fn judge(bytes: Vec<u8>) -> Option<(usize, usize, Vec<String>, u64)> {
    let file = Elf::parse(Box::new(bytes))?;
    let (truth, mut bounds) = (functions(&file, None, true), Bounds::default());
    let (mut right, mut missed, mut wrong, mut covered, mut all) = (0, 0, Vec::new(), 0, 1);
    for symbol in truth.iter().filter(|symbol| !symbol.name.ends_with(b"@plt")) {
        let found: Vec<_> = (symbol.start..symbol.end)
            .step_by(4)
            .filter_map(|at| bounds.function(&file, 0..u64::MAX, at))
            .collect();
        let is_right = |found: &std::ops::Range<u64>| {
            found.start == symbol.start && (symbol.end..found.end).all(|at| truth.find(at).is_none())
        };
        all += symbol.end - symbol.start;
        match found.iter().find(|found| !is_right(found)) {
            Some(found) => wrong.push(format!(
                "{} {:x?}: {found:x?}",
                String::from_utf8_lossy(symbol.name),
                symbol.start..symbol.end
            )),
            None if found.is_empty() => missed += 1,
            None => (right, covered) = (right + 1, covered + 4 * found.len() as u64),
        }
    }
    Some((right, missed, wrong, 100 * covered / all))
}

const PROGRAMS: [&str; 11] = [
    "ppc-gcc",
    "ppc-clang",
    "thumb-gcc",
    "thumb-clang",
    "thumb-bare",
    "arm-gcc",
    "arm-clang",
    "arm-apcs",
    "s390x-gcc",
    "s390x-clang",
    "aarch64-clang",
];

#[test]
fn most_functions_are_found_and_none_wrongly() {
    for name in PROGRAMS {
        let (right, missed, wrong, _) = judge(fixture(&format!("unwind/fixtures/{name}"))).unwrap();
        assert!(wrong.is_empty(), "{name}: {wrong:#?}");
        assert!(right >= 4 * missed, "{name}: {right} found, {missed} not");
    }
}

#[test]
fn damaged_files_give_bounds_that_hold_their_address() {
    let mut random = Random(9);
    for name in PROGRAMS {
        let original = fixture(&format!("unwind/fixtures/{name}"));
        let text = *Elf::parse(Box::new(original.clone())).unwrap().section(".text").unwrap();
        for _ in 0..40 {
            let bytes =
                (0..4).fold(
                    original.clone(),
                    |bytes, _| if bytes.is_empty() { bytes } else { random.mutate(&bytes) },
                );
            let (Some(file), mut bounds) = (Elf::parse(Box::new(bytes)), Bounds::default()) else { continue };
            for at in text.addresses().step_by(50) {
                assert!(bounds.function(&file, 0..u64::MAX, at).is_none_or(|found| found.contains(&at)));
            }
        }
    }
}

/// Prints how the unstripped programs in the folder `EPROF_PROGRAMS` fare.
#[test]
#[ignore = "needs programs that are not checked in"]
fn other_programs() {
    let (mut all_right, mut all_wrong) = (0, 0);
    for entry in std::fs::read_dir(std::env::var_os("EPROF_PROGRAMS").unwrap()).unwrap() {
        let path = entry.unwrap().path();
        let Some((right, missed, wrong, covered)) = judge(std::fs::read(&path).unwrap()) else { continue };
        println!(
            "{}: {right} right, {missed} without bounds, {} wrong; {covered}% of bytes",
            path.display(),
            wrong.len()
        );
        wrong.iter().for_each(|line| println!("    {line}"));
        (all_right, all_wrong) = (all_right + right, all_wrong + wrong.len());
    }
    assert!(all_wrong * 200 < all_right);
}
