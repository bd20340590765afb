//! Every unwinder against the true stack, at every instruction that the sample programs run.

mod cases;
#[cfg(feature = "pc")]
mod regions;
pub(super) mod trace;

use super::*;
use crate::arch::Isa;
use std::path::{Path, PathBuf};
use trace::{Sample, Trace};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    /// Registers and all of the stack.
    Copy,
    /// What `-g` asks for on PowerPC.
    BackChain,
    /// The PowerPC kernel's chain alone.
    ChainAlone,
    /// What `--call-graph fp` asks for on aarch64 and RISC-V.
    FrameRecords,
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/unwind/fixtures")
}

fn fixture(name: &str) -> Trace {
    Trace::read(&fixtures().join(format!("{name}.trace")))
}

fn unwind(
    unwinder: &mut Unwinder,
    arch: Abi,
    process: &mut dyn AddressSpace,
    sample: &Sample,
    method: Method,
) -> (Vec<u64>, Result<(), Cut>) {
    let (register_mask, stack, chain) = match method {
        Method::Copy => (arch.raw_register_mask(), &sample.stack[..], Vec::new()),
        Method::BackChain => {
            let request = arch.facts().call_graph.unwrap();
            (request.register_mask, &sample.stack[..request.stack_bytes as usize], sample.back_chain())
        }
        Method::ChainAlone => (0, &[][..], sample.back_chain()),
        Method::FrameRecords => {
            (arch.facts().call_graph.unwrap().chain_register_mask, &[][..], sample.frame_records(arch))
        }
    };
    let registers = &sample.registers(arch, register_mask);
    let snapshot =
        Snapshot { arch, endian: arch.endian(), register_mask, registers, pc: None, stack, chain: &chain };
    let mut frames = Vec::new();
    let result = unwinder.unwind(&snapshot, process, &mut frames);
    (frames, result)
}

/// A line for each sample that was cut, and for each that has a wrong frame or a wrong verdict.
#[derive(Default)]
struct Faults {
    cut: Vec<String>,
    wrong: Vec<String>,
}

fn replay(trace: &mut Trace, method: Method) -> Faults {
    let (mut unwinder, mut faults) = (Unwinder::default(), Faults::default());
    for sample in &trace.samples {
        let (frames, result) = unwind(&mut unwinder, trace.arch, &mut trace.process, sample, method);
        // The kernel leaves trampolines out of its chain.
        let is_listed =
            |&(depth, frame): &(usize, &(u64, bool))| method == Method::Copy || depth == 0 || !frame.1;
        let truth: Vec<u64> =
            sample.truth.iter().enumerate().filter(is_listed).map(|(_, frame)| frame.0).collect();
        let names =
            |frames: &[u64]| frames.iter().map(|&at| trace.process.name(at) + " ").collect::<String>();
        let same = frames.iter().zip(&truth).take_while(|(ours, true_one)| ours == true_one).count();
        let last = same.saturating_sub(1);
        let line = |ours| {
            format!(
                "{result:?} at {same}: {}.. {}| {}",
                names(&truth[..1]),
                names(&truth[last..truth.len().min(same + 1)]),
                names(ours)
            )
        };
        match result {
            Ok(()) if frames == truth => {}
            Err(_) if same == frames.len() && same < truth.len() => faults.cut.push(line(&[])),
            _ => faults.wrong.push(line(&frames[same..])),
        }
    }
    faults
}

fn methods(arch: Abi) -> &'static [Method] {
    match arch.isa() {
        Isa::Ppc32 => &[Method::Copy, Method::BackChain, Method::ChainAlone],
        _ => &[Method::Copy],
    }
}

/// No frame may be wrong, and 99% of stacks must be whole, with symbols and without.
fn check(name: &str) {
    let mut trace = fixture(name);
    assert!(trace.samples.len() > 400);
    assert!(trace.samples.iter().filter(|sample| sample.truth.iter().any(|frame| frame.1)).count() > 10);
    for (&method, has_symbols) in methods(trace.arch).iter().flat_map(|m| [(m, true), (m, false)]) {
        trace.process.has_symbols = has_symbols;
        let faults = replay(&mut trace, method);
        assert!(faults.wrong.is_empty(), "{method:?}, symbols {has_symbols}: {:#?}", faults.wrong);
        // Without registers, a return address that is only in r0 is out of reach.
        let percent = if method == Method::ChainAlone { 20 } else { 1 };
        let is_enough = faults.cut.len() * 100 <= trace.samples.len() * percent;
        assert!(is_enough, "{method:?}, symbols {has_symbols}: {:#?}", faults.cut);
    }
}

macro_rules! at_every_instruction {
    ($($(#[$only:meta])? $name:ident)*) => {$(
        #[test]
        $(#[$only])?
        fn $name() {
            check(&stringify!($name).replace('_', "-"));
        }
    )*};
}

at_every_instruction! {
    ppc_gcc ppc_clang thumb_gcc thumb_clang thumb_bare arm_gcc arm_clang arm_apcs
    #[cfg(feature = "dwarf")] s390x_gcc
    #[cfg(feature = "dwarf")] s390x_clang
    #[cfg(feature = "dwarf")] x86_gcc
    #[cfg(feature = "dwarf")] x86_clang
    aarch64_clang aarch64_gcc aarch64_bare aarch64_signed aarch64_old_clang thumb1_gcc thumb1_clang
    riscv_gcc riscv_bare riscv_clang mips_gcc mips_clang mips16_gcc mips16_small
}

/// Signal handlers aside, whose interrupted function no record names.
#[test]
fn frame_records_give_no_wrong_caller() {
    for (name, least_whole) in [
        ("aarch64-gcc", 85),
        ("aarch64-signed", 75),
        ("aarch64-bare", 0),
        ("riscv-gcc", 0),
        ("riscv-clang", 0),
    ] {
        let mut trace = fixture(name);
        trace.samples.retain(|sample| !sample.truth.iter().any(|frame| frame.1));
        let faults = replay(&mut trace, Method::FrameRecords);
        assert!(faults.wrong.is_empty(), "{name}: {:#?}", faults.wrong);
        assert!(
            faults.cut.len() * 100 <= trace.samples.len() * (100 - least_whole),
            "{name}: {:#?}",
            faults.cut
        );
    }
}

/// Prints how the traces in a folder fare. `tests/unwind/generate` says how to make them.
#[test]
#[ignore = "needs traces of programs that are not checked in"]
fn other_traces() {
    let folder = std::env::var_os("EPROF_TRACES").map_or_else(fixtures, PathBuf::from);
    let mut paths: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut wrong = 0;
    for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "trace")) {
        let mut trace = Trace::read(path);
        for (&method, has_symbols) in methods(trace.arch).iter().flat_map(|m| [(m, true), (m, false)]) {
            trace.process.has_symbols = has_symbols;
            let faults = replay(&mut trace, method);
            let (name, counts) =
                (path.file_stem().unwrap(), (trace.samples.len(), faults.cut.len(), faults.wrong.len()));
            println!("{name:?} {method:?} symbols={has_symbols}: (samples, cut, wrong) = {counts:?}");
            wrong += faults.wrong.len();
            for (label, mut lines) in [("wrong", faults.wrong), ("cut", faults.cut)] {
                lines.dedup_by(|a, b| a.split([':', '@']).nth(1) == b.split([':', '@']).nth(1));
                lines.iter().take(12).for_each(|line| println!("    {label} {line}"));
            }
        }
    }
    assert_eq!(wrong, 0);
}
