use super::interpreter::{bytes_of, Board};
use crate::arch::pt_regs::PtRegs;
use crate::arch::{Abi, Isa};
use crate::bpf::code::{op, Code};
use crate::bpf::prologue::wrap;
use crate::message::Result;
use crate::probe::Definition;

const BOARDS: [Abi; 4] = [Isa::Ppc32.abi(), Isa::Arm.abi(), Isa::S390x.abi(), Isa::X86_64.abi()];

/// `probe` is a point and arguments, in which `%A` to `%D` are the registers of a call's first four.
fn wrapped(arch: Abi, probe: &str, result: i32) -> Result<Code> {
    let regs = PtRegs::of(arch).unwrap();
    let mut line = format!("p:test/test {probe}");
    for (mark, &register) in ["%A", "%B", "%C", "%D"].into_iter().zip(regs.arguments) {
        line = line.replace(mark, &format!("%{}", regs.name(register)));
    }
    let mut body = Code::new(arch.endian());
    body.with_value(op::MOVE, 0, result);
    body.with_value(op::EXIT, 0, 0);
    wrap(&Definition::parse(&line.split(' ').collect::<Vec<_>>(), regs).unwrap(), &body)
}

/// The error flag and the arguments that a filter gets. `memory` has each value's address and size.
fn passed(arch: Abi, probe: &str, registers: &[i64], memory: &[(u64, i64, usize)]) -> [i64; 4] {
    let (regs, word) = (PtRegs::of(arch).unwrap(), arch.word_size());
    let mut context = vec![0x5a; 256];
    for (&value, &register) in registers.iter().zip(regs.arguments) {
        let at = usize::from(regs.offset(register).unwrap());
        context[at..at + word].copy_from_slice(&bytes_of(arch.endian(), value as u64, word));
    }
    let memory =
        memory.iter().map(|&(at, value, size)| (at, bytes_of(arch.endian(), value as u64, size))).collect();
    let board = Board { arch, context, memory, helper: if probe.starts_with('/') { 112 } else { 113 } };
    let at_exit = board.run(&wrapped(arch, probe, 1).unwrap().bytes);
    assert_eq!(at_exit[1], board.run(&[op::EXIT, 0, 0, 0, 0, 0, 0, 0])[1], "the context comes first");
    [2, 3, 4, 5].map(|register| at_exit[register].unwrap() as i64)
}

#[test]
fn null_lseek_on_s390x() {
    let probe = "null_lseek f_mode=+132(%r2):x32 offset=%r3:s64 orig=%r4:s32";
    let file = [(0x1084, 0x8002_001d, 4)];
    assert_eq!(passed(Isa::S390x.abi(), probe, &[0x1000, -3, 2], &file), [0, 0x8002_001d, -3, 2]);
    let registers = [0x1000, 5_000_000_000, 0x1234_5678_ffff_fffe];
    assert_eq!(passed(Isa::S390x.abi(), probe, &registers, &file), [0, 0x8002_001d, 5_000_000_000, -2]);
}

#[test]
fn a_register_pair_is_one_number() {
    for (arch, probe) in
        [(Isa::Ppc32.abi(), "f a__hi=%C:s32 a__lo=%D:x32"), (Isa::Arm.abi(), "f a__hi=%D:s32 a__lo=%C:x32")]
    {
        for value in [-3, 5_000_000_000, -5_000_000_000, 0x8000_0000, i64::MIN] {
            let [first, second] =
                if arch == Isa::Ppc32.abi() { [value >> 32, value] } else { [value, value >> 32] };
            assert_eq!(passed(arch, probe, &[0, 0, first, second], &[]), [0, value, 0, 0]);
        }
    }
}

#[test]
fn every_width_and_sign_from_registers_and_memory() {
    let pattern = 0x8182_8384_8586_8788u64 as i64;
    let cases = [
        ("u8", 0x88),
        ("s8", -0x78),
        ("x16", 0x8788),
        ("s16", -0x7878),
        ("u32", 0x8586_8788),
        ("s32", -0x7a79_7878),
        ("s64", pattern),
    ];
    for arch in BOARDS {
        for (kind, expected) in cases {
            let (size, word) = (kind[1..].parse::<usize>().unwrap() / 8, arch.word_size());
            let memory = [(0xc000_0ff8, 0xd000_0000, word), (0xd000_0010, pattern, size)];
            for point in ["f", "/bin/f:0x10"] {
                let probe = format!("{point} a=+16(-8(%A)):{kind}");
                assert_eq!(
                    passed(arch, &probe, &[0xc000_1000], &memory),
                    [0, expected, 0, 0],
                    "{arch:?} {kind}"
                );
            }
            if size <= word {
                let probe = format!("f a=\\-7:s32 b=%A:u8 c=%B:{kind}");
                assert_eq!(passed(arch, &probe, &[1, pattern], &[]), [0, -7, 1, expected], "{arch:?} {kind}");
            }
        }
    }
}

#[test]
fn a_failed_read_sets_the_flag_and_spares_the_other_arguments() {
    for arch in BOARDS {
        // Address 4 can be read, as on s390x, but a pointer that could not be read does not lead there.
        let memory = [(4, 99, 4), (0x2000, 7, 2)];
        let probe = "f a=%B:s32 b=+4(+0(%A)):u32 c=+0(%C):u16";
        assert_eq!(passed(arch, probe, &[0x1000, -1, 0x2000], &memory), [1, -1, 0, 7], "{arch:?}");
    }
}

#[test]
fn any_result_but_zero_keeps_the_hit() {
    for arch in BOARDS {
        let board = Board { arch, context: Vec::new(), memory: Vec::new(), helper: 0 };
        for (result, kept) in [(0, 0), (1, 1), (2, 1), (i32::MIN, 1)] {
            assert_eq!(board.run(&wrapped(arch, "f", result).unwrap().bytes)[0], Some(kept));
        }
    }
}

#[test]
fn refuses_what_it_cannot_pass() {
    for (probe, why) in [
        ("f a=%A:u8 b=%B:u8 c=%C:u8 d=%D:u8", "at most three"),
        ("f name=+0(%A):string", "cannot take `name`"),
        ("f global=@jiffies:u32", "cannot take `global`"),
        ("f far=+0x100000000(%A):u32", "cannot take `far`"),
    ] {
        let error = wrapped(Isa::S390x.abi(), probe, 1).err().unwrap().to_string();
        assert!(error.contains(why), "{error}");
    }
}
