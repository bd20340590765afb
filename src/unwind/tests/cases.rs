//! Cut stacks, the kernel's chains, caching, and damaged input.

use super::trace::{File, USER_MARKER};
use super::*;
use crate::testing::Random;
use crate::unwind::rule::{PcKind, Rule, Value, CALLER_SP};

const KERNEL_MARKER: u64 = -128i64 as u64;

/// A sample at the first instruction of a function, at least four frames deep and in no handler.
fn at_entry(trace: &Trace) -> Sample {
    let is_at_entry = |sample: &&Sample| {
        sample.truth.len() > 4
            && trace.process.name(sample.truth[0].0).starts_with("fill@")
            && !sample.truth.iter().any(|frame| frame.1)
    };
    trace.samples.iter().find(is_at_entry).unwrap().clone()
}

fn addresses(sample: &Sample) -> Vec<u64> {
    sample.truth.iter().map(|frame| frame.0).collect()
}

fn kernel_frames(chain: &[u64]) -> Vec<u64> {
    let mut frames = Vec::new();
    clean_kernel_chain(
        Isa::Ppc32.abi(),
        chain,
        &mut |address| Some(address & !0xff..(address | 0xff) + 1),
        &mut frames,
    );
    frames
}

impl Unwinder {
    /// As [`Unwinder::unwind`], for a sample that has the kernel's chain and nothing else.
    fn clean_kernel_supplied_user_chain(
        &mut self,
        arch: Abi,
        chain: &[u64],
        space: &mut dyn AddressSpace,
        frames: &mut Vec<u64>,
    ) -> Result<(), Cut> {
        let snapshot = Snapshot {
            arch,
            endian: arch.endian(),
            register_mask: 0,
            registers: &[],
            pc: None,
            stack: &[],
            chain,
        };
        self.unwind(&snapshot, space, frames)
    }
}

#[test]
fn kernel_link_register_counts_only_as_a_caller() {
    assert_eq!(kernel_frames(&[0x110, 0x220, 0x330]), [0x110, 0x220, 0x330], "in a leaf");
    assert_eq!(kernel_frames(&[0x110, 0x220, 0, 0x330]), [0x110, 0x220, 0x330], "before a call");
    assert_eq!(kernel_frames(&[0x110, 0x108, 0x220, 0x330]), [0x110, 0x220, 0x330], "after a call");
    assert_eq!(kernel_frames(&[0x110, 0x220, 0x220, 0x330]), [0x110, 0x220, 0x330], "repeated");
}

#[test]
fn kernel_chain_goes_on_past_zeros_and_markers() {
    let chain = [KERNEL_MARKER, 0x110, 0, 0x220, KERNEL_MARKER, 0x300, 0x308, 0x440, 0];
    assert_eq!(kernel_frames(&chain), [0x110, 0x220, 0x301, 0x440]);
}

#[test]
fn back_chain_that_ends_early_is_cut() {
    let mut trace = fixture("ppc-clang");
    let sample = at_entry(&trace);
    let (chain, mut frames) = (sample.back_chain(), Vec::new());
    let mut clean = |chain: &[u64], frames: &mut Vec<u64>| {
        Unwinder::default().clean_kernel_supplied_user_chain(
            Isa::Ppc32.abi(),
            chain,
            &mut trace.process,
            frames,
        )
    };
    assert_eq!(clean(&chain[..4], &mut frames), Err(Cut::BrokenChain));
    assert_eq!(frames, addresses(&sample)[..3]);
    let deep = [&chain[..3], &[chain[2]; 125]].concat();
    assert_eq!(clean(&deep, &mut frames), Err(Cut::TooDeep));
}

#[test]
fn stack_beyond_the_copy_is_cut() {
    for name in ["ppc-gcc", "thumb-gcc", "thumb-bare", "s390x-gcc"] {
        let mut trace = fixture(name);
        let mut sample = trace.samples.iter().rfind(|sample| sample.stack.len() > 64 << 10).unwrap().clone();
        sample.registers =
            trace.samples.iter().filter(|s| s.stack.len() == sample.stack.len()).nth(2).unwrap().registers;
        sample.stack.truncate(16 << 10);
        let (frames, result) =
            unwind(&mut Unwinder::default(), trace.arch, &mut trace.process, &sample, Method::Copy);
        assert_eq!(result, Err(Cut::BeyondAnyCopy), "{name}");
        assert!(trace.process.name(frames[0]).starts_with("huge_frame@"), "{name}");
    }
}

#[test]
fn return_address_that_follows_no_call_is_no_frame() {
    let mut trace = fixture("thumb-gcc");
    let mut sample = at_entry(&trace);
    sample.registers[14] = sample.registers[15] + 3;
    let (frames, result) =
        unwind(&mut Unwinder::default(), Isa::Arm.abi(), &mut trace.process, &sample, Method::Copy);
    assert_eq!((frames, result), (vec![sample.registers[15]], Err(Cut::BadReturnAddress)));
}

#[test]
fn arm_chain_is_trusted_only_through_apcs_frames() {
    for (name, trusted) in [("arm-apcs", usize::MAX), ("thumb-gcc", 1), ("arm-gcc", 1)] {
        let mut trace = fixture(name);
        let is_in_body = |sample: &&Sample| trace.process.name(sample.truth[0].0).starts_with("recursive@");
        let truth = addresses(trace.samples.iter().filter(is_in_body).nth(5).unwrap());
        let thumb = u64::from(name.starts_with("thumb"));
        let chain: Vec<u64> =
            [USER_MARKER, truth[0]].into_iter().chain(truth[1..].iter().map(|at| at | thumb)).collect();
        let mut frames = Vec::new();
        let result = Unwinder::default().clean_kernel_supplied_user_chain(
            Isa::Arm.abi(),
            &chain,
            &mut trace.process,
            &mut frames,
        );
        assert_eq!(frames, truth[..trusted.min(truth.len())], "{name}");
        assert_eq!(result, if trusted == 1 { Err(Cut::BrokenChain) } else { Ok(()) }, "{name}");
    }
}

#[test]
fn s390x_chain_without_back_chain_is_cut() {
    let mut trace = fixture("s390x-gcc");
    let truth = addresses(&at_entry(&trace));
    for (chain, expected) in [(&truth[..], Ok(())), (&truth[..1], Err(Cut::BrokenChain))] {
        let mut frames = Vec::new();
        let result = Unwinder::default().clean_kernel_supplied_user_chain(
            Isa::S390x.abi(),
            chain,
            &mut trace.process,
            &mut frames,
        );
        assert_eq!((&frames[..], result), (chain, expected));
    }
}

/// Unreadable tables would go unnoticed, since the instructions are decoded in their place.
#[test]
fn exidx_serves_most_callers() {
    for name in ["thumb-gcc", "thumb-clang", "arm-gcc", "arm-clang"] {
        let mut trace = fixture(name);
        let mut callers: Vec<u64> =
            trace.samples.iter().filter_map(|sample| Some(sample.truth.get(1)?.0)).collect();
        callers.dedup();
        let has_rule = |&&at: &&u64| {
            trace
                .process
                .code(at - 1)
                .is_some_and(|code| code.tables.rule(code.address, rule::PcKind::ReturnAddress).is_some())
        };
        assert!(callers.iter().filter(has_rule).count() * 4 > callers.len() * 3, "{name}");
    }
}

#[test]
fn warm_samples_read_no_code() {
    for name in ["ppc-gcc", "thumb-bare"] {
        let (mut trace, mut unwinder) = (fixture(name), Unwinder::default());
        let sample = at_entry(&trace);
        unwind(&mut unwinder, trace.arch, &mut trace.process, &sample, Method::Copy).1.unwrap();
        assert!(trace.process.reads > 0);
        (trace.process.reads, unwinder.lines) = (0, Default::default());
        unwind(&mut unwinder, trace.arch, &mut trace.process, &sample, Method::Copy).1.unwrap();
        assert_eq!(trace.process.reads, 0);
    }
}

#[test]
fn cut_codes_round_trip() {
    assert!(Cut::ALL.iter().all(|&cut| Cut::from_code(cut.code()) == Some(cut)));
    assert_eq!([0, 14].map(Cut::from_code), [None, Some(Cut::Unknown)]);
}

#[test]
fn damaged_tables_code_and_stacks_end_in_bounds() {
    let mut random = Random(4);
    for name in ["ppc-clang", "thumb-bare", "arm-gcc", "s390x-clang", "x86-clang", "aarch64-clang"] {
        let (mut trace, original) = (fixture(name), std::fs::read(fixtures().join(name)).unwrap());
        let elf = trace.process.files[0].tables.elf();
        let targets = [".text", ".eh_frame", ".eh_frame_hdr", ".debug_frame", ".ARM.exidx", ".ARM.extab"];
        let targets: Vec<_> =
            targets.iter().filter_map(|name| elf.section(name).copied()).filter(|s| s.size > 0).collect();
        for _ in 0..150 {
            let mut bytes = original.clone();
            for section in &targets {
                let piece = &mut bytes[section.offset as usize..][..section.size as usize];
                let damaged = random.mutate(piece);
                piece[..damaged.len()].copy_from_slice(&damaged);
            }
            let bytes = if random.below(4) == 0 { random.mutate(&bytes) } else { bytes };
            let Some(file) = File::new(0, bytes) else { continue };
            (trace.process.files[0], trace.process.has_symbols) = (file, random.below(2) == 0);
            let mut unwinder = Unwinder::default();
            for _ in 0..12 {
                let mut sample = trace.samples[random.below(trace.samples.len() as u64) as usize].clone();
                if random.below(2) == 0 {
                    sample.stack = random.mutate(&sample.stack);
                    sample.registers[random.below(37) as usize] =
                        [0, u64::MAX, random.next()][random.below(3) as usize];
                }
                let (frames, _) =
                    unwind(&mut unwinder, trace.arch, &mut trace.process, &sample, Method::Copy);
                assert!((1..=MOST_FRAMES).contains(&frames.len()));
            }
        }
    }
}

/// Code outside any file, at 0x1000.
fn loose_powerpc_code(words: &[u32]) -> trace::Process {
    let bytes = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    trace::Process { files: Vec::new(), loose: (0x1000, bytes), has_symbols: false, reads: 0 }
}

#[test]
fn powerpc_vdso_wrapper_hides_its_stale_slot() {
    let mut process = loose_powerpc_code(&[
        0x4e80_0020, // 1000: blr
        0x9421_fff0, // 1004: stwu r1,-16(r1)
        0x7c08_02a6, // 1008: mflr r0
        0x9421_fff0, // 100c: stwu r1,-16(r1)
        0x9001_0014, // 1010: stw r0,20(r1)
        0x4bff_ffed, // 1014: bl 1000
        0x8001_0014, // 1018: lwz r0,20(r1)
        0x7c08_03a6, // 101c: mtlr r0
        0x3821_0020, // 1020: addi r1,r1,32
        0x4e80_0020, // 1024: blr
        0x4bff_ffdd, // 1028: bl 1004
        0x4bff_ffd5, // 102c: bl 1000
        0x4e80_0421, // 1030: bctrl, as in clone
        0x3800_0001, // 1034: li r0,1
        0x4400_0002, // 1038: sc
    ]);
    let cases: [(&[u64], &[u64]); 3] = [
        (&[0x1000, 0x1018, 0x102c, 0x1030, 0x1034], &[0x1000, 0x1018, 0x102c, 0x1034]),
        (&[0x1018, 0x1018, 0x102c, 0x1030, 0x1034], &[0x1018, 0x102c, 0x1034]),
        (&[0x1024, 0x102c, 0, 0x1034], &[0x1024, 0x102c, 0x1034]),
    ];
    for (chain, expected) in cases {
        let mut frames = Vec::new();
        let result = Unwinder::default().clean_kernel_supplied_user_chain(
            Isa::Ppc32.abi(),
            chain,
            &mut process,
            &mut frames,
        );
        assert_eq!((&frames[..], result), (expected, Ok(())));
    }
}

/// The rule at an offset of this code, which has no symbols or tables.
fn rule_in(abi: Abi, words: &[u32], pc_kind: PcKind, offset: u64) -> Rule {
    let mut code = Vec::new();
    let mut writer = crate::arch::Writer::new(&mut code, abi.endian());
    words.iter().for_each(|&word| _ = writer.u32(word));
    code.resize(4096, 0);
    let mut process =
        trace::Process { files: Vec::new(), loose: (0x1000, code), has_symbols: false, reads: 0 };
    Unwinder::default().rule(abi, &mut process, 0x1000 + offset, pc_kind)
}

#[test]
fn the_default_of_a_switch_may_lead_to_the_next_function() {
    // stp x29, x30, [sp, #-64]!; bl; cmp x8, #7; b.hi next; br x9; next: ret
    let code = [0xa9bc_7bfd, 0x9400_0100, 0xf100_1d1f, 0x5400_0048, 0xd61f_0120, 0xd65f_03c0];
    let Rule::Step(step) = rule_in(Isa::Aarch64.abi(), &code, PcKind::Interrupted, 8) else { panic!() };
    assert_eq!((step.sp, step.pc), (Value::Reg(31, 64), Value::Load(CALLER_SP, -56)));
}

#[test]
fn a_switch_after_a_tail_call_is_no_return() {
    // addiu sp, -224; sw ra, 220(sp); bal; nop; lw ra, 220(sp); b next; addiu sp, 224; next: addiu sp, -72; jr v0
    let code = [
        0x27bd_ff20,
        0xafbf_00dc,
        0x0411_0100,
        0,
        0x8fbf_00dc,
        0x1000_0001,
        0x27bd_00e0,
        0x27bd_ffb8,
        0x0040_0008,
    ];
    let Rule::Step(step) = rule_in(Isa::Mips.abi(), &code, PcKind::ReturnAddress, 16) else { panic!() };
    assert_eq!(step.sp, Value::Reg(29, 224));
}
