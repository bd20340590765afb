#[cfg(all(feature = "cpp", target_arch = "x86_64"))]
mod builds;

use super::definition::{Base, Kind, Point};
use super::spec::{checked_words, Accessor, Spec};
use super::tracefs::Tracefs;
use super::*;
use crate::arch::pt_regs::PtRegs;
use crate::arch::{Abi, Isa};
use crate::testing::{Random, Scratch};

fn definition(line: &str, arch: Abi) -> crate::message::Result<Definition> {
    Definition::parse(&checked_words(line)?, PtRegs::of(arch).unwrap())
}

#[test]
fn reads_perfs_syntax() {
    let spec = Spec::parse("g:e=seek@mem.c+0x10 file->f_mode n=a.b[2]:u8 %r3").unwrap();
    assert_eq!((spec.group, spec.event), (Some("g"), Some("e")));
    assert_eq!((spec.function, spec.file, spec.offset), ("seek", "mem.c", 16));
    let names: Vec<&str> = spec.arguments.iter().map(|wanted| &*wanted.name).collect();
    assert_eq!(names, ["f_mode", "n", "arg3"]);
    assert_eq!(spec.arguments[1].accessors, [Accessor::Member("b"), Accessor::Index(2)]);
    assert_eq!(spec.arguments[1].cast, Some("u8"));

    let spec = Spec::parse("char/mem.c:12").unwrap();
    assert_eq!((spec.function, spec.file, spec.line), ("", "char/mem.c", Some(12)));
    for bad in
        ["", "f%ret", "f+4%return", "f:x", "f $retval", "f a a", "f a->", "f a[", "1e=f", "f #", "f \x1b"]
    {
        assert_eq!(Spec::parse(bad).unwrap_err().status(), 2, "{bad}");
    }
}

#[test]
fn a_definition_survives_its_text() {
    let line =
        "p:probe/seek mod:seek+4 mode=+8(-4(%r2)):x32 at__hi=%r3:s32 at__lo=+0(%sp):x32 c=$comm:string";
    let parsed = definition(line, Isa::Arm.abi()).unwrap();
    assert_eq!(parsed.to_string(), line);
    assert_eq!(parsed.point, Point::Kernel { module: "mod".into(), symbol: "seek".into(), offset: 4 });
    let [mode, at, _] = &parsed.arguments[..] else { panic!("the halves were not joined") };
    assert_eq!((&mode.fetch.base, &mode.fetch.offsets[..]), (&Base::Register(2), &[-4, 8][..]));
    assert_eq!((&*at.name, &at.kind), ("at", &Kind::Integer { style: 's', size: 8 }));
}

#[test]
fn raw_registers_are_right_or_refused() {
    let result = definition("r:g/e f r=$retval:s32", Isa::Ppc32.abi()).unwrap();
    assert_eq!(result.to_string(), "r:g/e f r=%gpr3:s32");
    assert!(definition("p:g/e f a=%r3:s64", Isa::Ppc32.abi()).is_err());
    assert!(definition("p:g/e f a=%r3:s64", Isa::S390x.abi()).is_ok());
    assert!(definition("-:other/tool f", Isa::Arm.abi()).is_err());
}

#[test]
fn removes_only_what_is_meant() {
    const PROBES: &str = "p:probe/a f\np:probe/a g\np:other/a f\np:eprof_99999999/a f\np:eprof_1/a f\n";
    let scratch = Scratch::new();
    let control = scratch.write("kprobe_events", PROBES);
    let tracefs = Tracefs::at(scratch.path().to_str().unwrap());
    tracefs.remove_probes("*", &mut |name| assert_eq!(name, "probe:a")).unwrap();
    tracefs.remove_stale();
    let written = std::fs::read_to_string(control).unwrap();
    assert_eq!(written, format!("{PROBES}-:probe/a\n-:eprof_99999999/a\n"));
}

/// Resolves against programs from this machine's own C compiler; nothing is probed.
#[cfg(target_arch = "x86_64")]
mod compiled {
    use super::*;
    use std::path::PathBuf;

    fn compile(scratch: &Scratch, level: &str) -> PathBuf {
        let source = scratch.write("values.c", include_str!("../../../board-tests/programs/values.c"));
        let program = scratch.path().join("values");
        let mut compiler = std::process::Command::new("cc");
        assert!(compiler.args([level, "-g", "-o"]).args([&program, &source]).status().unwrap().success());
        program
    }

    #[test]
    fn parameters_are_taken_where_they_arrive() {
        for level in ["-O0", "-O2"] {
            let scratch = Scratch::new();
            let target = Target::file(&compile(&scratch, level), None, &[]).unwrap();
            for (spec, name, arguments) in [
                ("narrow c us", "narrow", "c=%di:s8 us=%cx:x16"),
                ("many ninth", "many", "ninth=+24(%sp):s16"),
                ("members o->next->big o->high", "members", "big=+8(+24(%di)):s64 high=+0(%di):b7@11/32"),
                ("wide%return $retval", "wide__return", "arg1=%ax:s64"),
            ] {
                let [definition] = &target.resolve(spec).unwrap()[..] else {
                    panic!("{spec}: several places")
                };
                assert_eq!(definition.name(), format!("probe_values:{name}"));
                assert!(definition.to_string().ends_with(arguments), "{level}: {definition}");
            }
            assert_eq!(target.resolve("inlined v").unwrap().len(), 2);
            for (spec, cause) in [
                ("members o->negative", "sign of a bit-field"),
                ("members o->inner", "no integer"),
                ("members o->nothing", "no member nothing"),
                ("narrow c:string", "does not suit"),
                ("lines local", "local"),
                ("inlined%return", "always inlined"),
                ("_start%return", "no caller"),
            ] {
                let error = target.resolve(spec).err().unwrap().to_string();
                assert!(error.contains(cause), "{level} {spec}: {error}");
            }
        }
    }

    #[test]
    fn damaged_debug_information_causes_no_panic() {
        let (scratch, mut random) = (Scratch::new(), Random(5));
        let program = compile(&scratch, "-O2");
        let (whole, elf) = (std::fs::read(&program).unwrap(), crate::files::open_elf(&program).unwrap());
        let sections: Vec<_> = elf.sections.iter().filter(|s| s.size > 0 && s.address == 0).collect();
        let mut resolved = 0;
        for _ in 0..400 {
            let section = sections[random.below(sections.len() as u64) as usize];
            let (mut bytes, start) = (whole.clone(), section.offset as usize);
            let damaged = random.mutate(&whole[start..start + section.size as usize]);
            bytes[start..start + damaged.len()].copy_from_slice(&damaged);
            let target = Target::file(&scratch.write("damaged", bytes), None, &[]).unwrap();
            for spec in ["members o->grid[1][2] o->low counter", "inlined v", "lines:5 local"] {
                resolved += target.resolve(spec).iter().count();
            }
            let _ = target.variables("members");
        }
        assert!(resolved > 100);
    }
}

#[test]
fn a_wide_value_splits_in_its_byte_order() {
    for (arch, fetch, halves) in [
        (Isa::Ppc32.abi(), "+8(%r1)", "v__hi=+8(%gpr1):s32 v__lo=+12(%gpr1):x32"),
        (Isa::Arm.abi(), "+8(%sp)", "v__hi=+12(%sp):s32 v__lo=+8(%sp):x32"),
        (Isa::Arm.abi(), r"\-2", r"v__hi=\0xffffffff:s32 v__lo=\0xfffffffe:x32"),
    ] {
        let mut parsed = definition(&format!("p:g/e f v={fetch}:s64"), arch).unwrap();
        dwarf::split_in_halves(&mut parsed.arguments[0], parsed.regs);
        assert_eq!(parsed.to_string(), format!("p:g/e f {halves}"));
    }
}
