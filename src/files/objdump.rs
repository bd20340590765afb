//! Finds an objdump for an architecture, and runs it.

use crate::glob::glob_matches;
use crate::message::Cause;
use crate::text::{escape, find, lines, parse_number, Escaped};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where Buildroot, Yocto, its SDK and OpenWrt keep their toolchains.
const IN_BUILD_TREES: [&str; 8] = [
    "host/bin",
    "host/usr/bin",
    "recipe-sysroot-native/usr/bin/*",
    "sysroots-components/*/binutils-cross-*/usr/bin/*",
    "tmp*/sysroots-components/*/binutils-cross-*/usr/bin/*",
    "sysroots/*/usr/bin/*",
    "toolchain-*/bin",
    "staging_dir/toolchain-*/bin",
];
/// A sysroot with such a name lies in its build tree, this many levels down.
const INNER_FOLDERS: [(&str, usize); 9] = [
    ("*/target", 1),
    ("*/staging", 1),
    ("*/host/*/sysroot", 3),
    ("*/rootfs*", 1),
    ("*/image", 1),
    ("*/package", 1),
    ("*/sysroots/*", 2),
    ("*/staging_dir/target-*", 1),
    ("*/tmp*/work", 1),
];

/// An instruction's address, and its text, which is safe to print.
pub type Instruction = (u64, String);

#[derive(Default)]
pub struct Objdump {
    /// The user's choice, which is then the only one.
    given: Option<PathBuf>,
    sysroots: Vec<PathBuf>,
    /// The one that worked last comes first.
    candidates: Option<Vec<PathBuf>>,
}

/// The paths below `root` that match a pattern, in order.
fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![root.to_owned()], |folders, part| {
        let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let mut paths: Vec<PathBuf> = entries
            .filter(|entry| glob_matches(part.as_bytes(), entry.file_name().as_bytes()))
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        paths
    })
}

fn is_llvm(program: &Path) -> bool {
    program.file_name().is_some_and(|name| find(name.as_bytes(), b"llvm").is_some())
}

fn parse(listing: &[u8]) -> Vec<Instruction> {
    let instruction = |line: &[u8]| {
        let (address, text) = line.split_at(memchr::memchr(b':', line)?);
        let mut parts = text[1..]
            .split(|&byte| byte == b'\t')
            .map(<[u8]>::trim_ascii)
            .filter(|part| !part.is_empty())
            .map(escape);
        let text = format!("{:7} {}", parts.next()?, parts.collect::<Vec<_>>().join(" "));
        Some((parse_number(address.trim_ascii(), 16)?, text.trim_end().to_owned()))
    };
    lines(listing).filter_map(instruction).collect()
}

fn run(program: &Path, file: &[u8]) -> Result<Vec<Instruction>, String> {
    let output = crate::sys::file_in_memory(file)
        .and_then(|file| {
            Command::new(program)
                .args(["-d", "-z", "--no-show-raw-insn", "/dev/stdin"])
                .env("LC_ALL", "C")
                .stdin(file)
                .output()
        })
        .map_err(|error| Cause(&error).to_string())?;
    let instructions = parse(&output.stdout);
    match output.status.success() && !instructions.is_empty() {
        true => Ok(instructions),
        false => Err(lines(&output.stderr)
            .find(|line| !line.is_empty())
            .map_or("it printed no instruction".to_owned(), escape)),
    }
}

impl Objdump {
    pub fn new(given: Option<PathBuf>, sysroots: Vec<PathBuf>) -> Objdump {
        Objdump { given, sysroots, candidates: None }
    }

    /// Those of the build trees know the board's processor best. LLVM's is the last resort.
    fn search(&self) -> Vec<PathBuf> {
        let mut trees = self.sysroots.clone();
        for sysroot in self.sysroots.iter().filter_map(|sysroot| sysroot.canonicalize().ok()) {
            let inner = INNER_FOLDERS
                .iter()
                .filter(|inner| glob_matches(inner.0.as_bytes(), sysroot.as_os_str().as_bytes()));
            trees.extend(inner.filter_map(|inner| sysroot.ancestors().nth(inner.1)).map(Path::to_owned));
        }
        let in_trees =
            trees.iter().flat_map(|tree| IN_BUILD_TREES.iter().flat_map(|folder| matching(tree, folder)));
        let mut found: Vec<PathBuf> = in_trees.flat_map(|folder| matching(&folder, "*-objdump")).collect();
        found.extend(std::env::var_os("CROSS_COMPILE").map(|mut prefix| {
            prefix.push("objdump");
            prefix.into()
        }));
        let path = std::env::var_os("PATH").unwrap_or_default();
        for pattern in ["objdump", "*-objdump", "llvm-objdump-*"] {
            found.extend(
                std::env::split_paths(&path)
                    .filter(|folder| folder.is_absolute())
                    .flat_map(|folder| matching(&folder, pattern)),
            );
        }
        found.sort_by_key(|program| is_llvm(program));
        found
    }

    /// The instructions of an ELF file, and the program that gave them. The error has its remedy.
    pub fn disassemble(
        &mut self,
        file: &[u8],
        arch: &str,
        needs_gnu: bool,
    ) -> Result<(Vec<Instruction>, PathBuf), String> {
        if let Some(given) = &self.given {
            let outcome = if needs_gnu && is_llvm(given) {
                Err("this code takes GNU's".to_owned())
            } else {
                run(given, file)
            };
            return outcome.map(|instructions| (instructions, given.clone())).map_err(|cause| {
                format!("--objdump {} cannot disassemble this {arch} code: {cause}", Escaped::path(given))
            });
        }
        let found = self.candidates.take().unwrap_or_else(|| self.search());
        let candidates = self.candidates.insert(found);
        for index in 0..candidates.len() {
            if needs_gnu && is_llvm(&candidates[index]) {
                continue;
            }
            match run(&candidates[index], file) {
                Ok(instructions) => {
                    candidates[..=index].rotate_right(1);
                    return Ok((instructions, candidates[0].clone()));
                }
                Err(cause) => debug!("{} is not used: {cause}", Escaped::path(&candidates[index])),
            }
        }
        Err(format!("no objdump for {arch} is in the sysroots or on the PATH; install binutils for it, or name one with --objdump"))
    }
}

#[test]
fn a_build_trees_objdump_is_found_from_any_of_its_sysroots() {
    for (sysroot, program) in [
        ("output", "output/host/bin/x-linux-objdump"),
        ("output/target", "output/host/bin/x-linux-objdump"),
        ("output/host/x-linux/sysroot", "output/host/bin/x-linux-objdump"),
        ("work/1.0", "work/1.0/recipe-sysroot-native/usr/bin/x-poky/x-poky-objdump"),
        ("work/1.0/package", "work/1.0/recipe-sysroot-native/usr/bin/x-poky/x-poky-objdump"),
        ("build", "build/tmp/sysroots-components/pc/binutils-cross-x/usr/bin/x-poky/x-poky-objdump"),
        ("sdk/sysroots/board", "sdk/sysroots/pc/usr/bin/x-poky/x-poky-objdump"),
        ("wrt/staging_dir/target-x", "wrt/staging_dir/toolchain-x/bin/x-openwrt-objdump"),
    ] {
        let scratch = crate::testing::Scratch::new();
        let program = scratch.write(program, "").canonicalize().unwrap();
        std::fs::create_dir_all(scratch.path().join(sysroot)).unwrap();
        let found = Objdump::new(None, vec![scratch.path().join(sysroot)]).search();
        assert_eq!(found[0].canonicalize().unwrap(), program, "{sysroot}");
    }
}
