use super::sysroot::below;
use crate::symbols::{Identity, Verdict};

use crate::symbols::elf::{functions, Elf};
use crate::testing::{Random, Scratch};
use std::os::unix::fs::symlink;

#[test]
fn no_path_climbs_out_of_a_sysroot() {
    let scratch = Scratch::new();
    let (secret, inside) = (scratch.write("secret", ""), scratch.write("root/usr/lib/libc.so", ""));
    let root = scratch.path().join("root");
    symlink("/usr/lib", root.join("lib")).unwrap();
    symlink("../../../secret", root.join("usr/up")).unwrap();
    symlink(&secret, root.join("absolute")).unwrap();
    symlink("loop", root.join("loop")).unwrap();
    for path in ["/lib/libc.so", "/../../usr/./lib//libc.so", "/lib/../lib/libc.so"] {
        assert_eq!(below(&root, path.as_bytes()).as_ref(), Some(&inside), "{path}");
    }
    for path in ["/../secret", "/usr/up", "/absolute", "/loop", "/lib/../../../secret", "/a\0b"] {
        assert_eq!(below(&root, path.as_bytes()), None, "{path}");
    }
}

/// Small programs of each architecture, from the unwinders' tests.
fn programs() -> Vec<Vec<u8>> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/unwind/fixtures")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let programs: Vec<_> = paths
        .iter()
        .filter_map(|path| std::fs::read(path).ok())
        .filter(|bytes| bytes.starts_with(b"\x7fELF"))
        .collect();
    assert!(programs.len() >= 4);
    programs
}

#[test]
fn one_changed_instruction_is_another_build() {
    for mut bytes in programs() {
        let file = Elf::parse(Box::new(bytes.clone())).unwrap();
        let identity = Identity::decode(&Identity::of(&file).encode()).unwrap();
        assert_eq!(identity.judge(&file), Verdict::Same);
        let mark = crate::text::find(&bytes, &identity.build_id).filter(|_| !identity.build_id.is_empty());
        bytes[mark.unwrap_or(file.section(".text").unwrap().offset as usize + 9)] ^= 1;
        assert_eq!(identity.judge(&Elf::parse(Box::new(bytes)).unwrap()), Verdict::Differs);
    }
}

#[test]
fn mutated_elf_files_give_ordered_tables_in_little_memory() {
    let programs = programs();
    for seed in 0..4000 {
        let mut random = Random(seed);
        let mut bytes = programs[seed as usize % programs.len()].clone();
        // The headers and tables lie at the two ends.
        let (length, part) = (bytes.len(), 64 << random.below(6));
        let range = if seed % 3 == 0 { 0..part.min(length) } else { length.saturating_sub(part * 2)..length };
        bytes.splice(range.clone(), random.mutate(&bytes[range]));
        crate::sys::fake::take_largest_allocation();
        let Some(file) = Elf::parse(Box::new(bytes)) else { continue };
        Identity::of(&file).judge(&file);
        let table = functions(&file, None, true);
        assert!(table.iter().all(|symbol| symbol.start < symbol.end), "seed {seed}");
        assert!(crate::sys::fake::take_largest_allocation() <= 1 << 20, "seed {seed}");
    }
}

#[test]
fn the_root_of_a_process_beside_us_outlasts_it() {
    let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let root = super::live::root_of(child.id());
    child.wait().unwrap();
    assert!(root.is_dir(), "{root:?}");
    assert_eq!(super::live::root_of(child.id()), root);
}
