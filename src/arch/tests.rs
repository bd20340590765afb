use super::*;
use crate::testing::lines_outside_tests;

/// Where code may name an architecture.
const PLACES: &[&str] = &["arch/", "probe/isa/", "sys/", "unwind/isa/"];

/// Paths and constants that select an architecture.
const PREFIXES: &[&str] = &["Isa::", "target_arch", "elf::EM_", "elf::R_"];
/// How the words begin that are an architecture's name, in identifiers and in strings.
const STEMS: &[&str] =
    &["aarch64", "arm64", "armv", "i386", "mips", "powerpc", "ppc", "riscv", "s390", "x86"];
const WORDS: &[&str] = &["arm", "thumb"];
/// gimli's name for a DWARF extension, and an ELF machine that is no processor.
const HARMLESS: &[&str] = &["gimli::Vendor::AArch64", "elf::EM_BPF"];

fn names_an_architecture(line: &str) -> bool {
    let code = line.split("// ").next().unwrap_or("");
    let code = HARMLESS.iter().fold(code.to_string(), |code, harmless| code.replace(harmless, ""));
    let is_name = |word: &str| WORDS.contains(&word) || STEMS.iter().any(|stem| word.starts_with(stem));
    !code.trim_start().starts_with("//")
        && (PREFIXES.iter().any(|prefix| code.contains(prefix))
            || code.to_lowercase().split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_name))
}

#[test]
fn only_their_own_places_name_architectures() {
    let mut found = crate::testing::source_lines();
    found.retain(|(file, _, line)| {
        !PLACES.iter().any(|place| file.starts_with(place)) && names_an_architecture(line)
    });
    assert!(found.is_empty(), "ask `Abi::facts` instead: {found:#?}");
}

#[test]
fn the_scan_sees_names_in_code_only() {
    for line in ["Isa::Other => 0,", "#[cfg(target_arch = \"m68k\")]", "let is_thumb;", "name == \"ppc64\""] {
        assert!(names_an_architecture(line), "{line}");
    }
    for line in ["/// On ARM", "//! x86", "alarm(); // s390x", "abi.facts()"] {
        assert!(!names_an_architecture(line), "{line}");
    }
    let source = "a;\n#[cfg(test)]\nmod tests;\nb;\n#[test]\nfn test() {\n    c;\n\n}\nd;";
    assert_eq!(lines_outside_tests(source), [(1, "a;"), (4, "b;"), (10, "d;")]);
}

#[test]
fn uname_and_elf_headers_lead_to_the_same_abi() {
    for &isa in Isa::ALL {
        let (abi, facts) = (isa.abi(), isa.facts());
        assert_eq!(abi.isa(), isa);
        assert_eq!(Abi::from_uname(facts.name.as_bytes(), abi.endian()), abi);
        assert_eq!(Abi::from_elf(facts.elf.machine, abi.word_size() == 8, abi.endian()), abi);
        assert!(facts.tracing.is_none_or(|tracing| tracing.pt_regs[0].abi == abi));
    }
    let names = ["armv7l", "arm64", "i686", "powerpc", "ppc64"];
    assert_eq!(
        names.map(|name| Abi::from_uname(name.as_bytes(), Endian::Little).isa()),
        [Isa::Arm, Isa::Aarch64, Isa::I386, Isa::Ppc32, Isa::Other]
    );
}

#[test]
fn a_process_has_its_own_abi() {
    let kernel = Abi::from_uname(b"aarch64", Endian::Big);
    let process = kernel.of_process(true);
    assert_eq!((process.isa(), process.word_size(), process.endian()), (Isa::Arm, 4, Endian::Big));
    assert_eq!(process.instruction_endian(), Endian::Little);
    assert!(kernel.runs(process) && !process.runs(kernel));
    assert_eq!((kernel.of_process(false), process.of_process(true)), (kernel, process));
}

#[test]
fn each_kernel_names_its_processor_in_its_own_way() {
    for (isa, cpuinfo, model) in [
        (Isa::Ppc32, "processor\t: 0\ncpu\t\t: e300c2\nclock\t\t: 333MHz\n", "e300c2"),
        (
            Isa::Arm,
            "model name\t: ARMv7 Processor\nCPU implementer\t: 0x41\nCPU part\t: 0xc07\n",
            "Cortex-A7",
        ),
        (Isa::Aarch64, "CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n", "ARM 0x41 part 0xd4f"),
        (Isa::Mips, "system type\t: MT7621\ncpu model\t\t: MIPS 1004Kc V2.15\n", "MIPS 1004Kc V2.15"),
        (Isa::Riscv64, "hart\t: 0\nisa\t\t: rv64imafdc_zicsr\n", "rv64imafdc"),
        (Isa::S390x, "processor 0: version = FF,  identification = 0,  machine = 8561\n", "IBM 8561"),
        (Isa::X86_64, "cpu family\t: 6\nmodel name\t: Atom\n", "Atom"),
    ] {
        assert_eq!(isa.abi().cpu_model(cpuinfo.as_bytes()), Some(model.into()));
    }
}
