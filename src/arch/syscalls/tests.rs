use super::*;
use crate::arch::Isa;

const ARCHES: [Abi; 4] = [Isa::Ppc32.abi(), Isa::Arm.abi(), Isa::S390x.abi(), Isa::X86_64.abi()];

#[test]
fn numbers_are_each_architectures_own() {
    let names = |number| ARCHES.map(|arch| Table::of(arch).get(number).name);
    assert_eq!(names(407), ["clock_nanosleep_time64", "clock_nanosleep_time64", "", ""]);
    assert_eq!(names(3), ["read", "read", "read", "close"]);
    assert_eq!(names(102), ["socketcall", "", "socketcall", "getuid"]);
    assert_eq!(names(0xf0005), ["", "set_tls", "", ""]);
    assert_eq!(names(462), ["mseal"; 4]);
}

#[test]
fn a_64_bit_kernel_has_the_calls_of_both_widths_in_either_build() {
    let kernel = Isa::Aarch64.abi();
    for own in [Isa::Arm, Isa::Aarch64] {
        let table = Table::on(own.abi(), kernel);
        let name = |word_size| table.calls[table.find(0x73, word_size).unwrap()].name;
        assert_eq!([name(4), name(8)], ["swapoff", "clock_nanosleep"]);
    }
    assert_eq!(Table::on(Isa::Arm.abi(), Isa::Arm.abi()).abi(8), None);
    assert_eq!(Table::of(Isa::Mips.abi()).get(4004).name, "write");
    assert_eq!(Table::of(Isa::Riscv64.abi()).get(258).name, "riscv_hwprobe");
}

#[test]
fn tables_are_sorted_and_every_signature_fits_six_registers() {
    for arch in ARCHES.into_iter().chain([Isa::Aarch64, Isa::Riscv64, Isa::Mips].map(Isa::abi)) {
        let (table, sets) = (Table::of(arch), constants::sets(arch));
        assert!(table.calls.windows(2).all(|pair| pair[0].number < pair[1].number));
        for call in table.calls.iter().chain(&table.socket_calls).map(|call| call.opened()) {
            assert!(call.letters.len() <= 6, "{call:?}");
            for argument @ Argument { letter, register, .. } in call.arguments(&[0; 6]) {
                let is_known = b"dulzxpoqhwcg".contains(&letter)
                    || argument.pointee().is_some()
                    || sets.iter().any(|set| set.letter == letter);
                assert!(register < 6 && is_known, "{call:?}");
            }
        }
    }
}

#[test]
fn every_signature_belongs_to_one_real_call() {
    let tables = ARCHES.map(Table::of);
    let names: Vec<_> = signatures::COMMON.split(' ').filter(|word| !word.starts_with(':')).collect();
    for (index, name) in names.iter().enumerate() {
        assert!(tables.iter().flat_map(|table| &table.calls).any(|call| call.name == *name), "{name}");
        assert!(!names[..index].contains(name), "{name}");
    }
}

#[test]
fn says_which_registers_point_to_what() {
    let pointees = |arch, number| Table::of(arch).get(number).pointees().collect::<Vec<_>>();
    assert_eq!(pointees(Isa::Arm.abi(), 11), [(0, Pointee::Path), (1, Pointee::StringArray)]);
    let sendto = [(1, Pointee::Buffer { length: 2 }), (4, Pointee::SocketAddress { length: 5 })];
    assert_eq!(pointees(Isa::X86_64.abi(), 44), sendto);
    // fanotify_mark's mask takes two registers on a 32-bit machine.
    assert_eq!(pointees(Isa::Ppc32.abi(), 324), [(5, Pointee::Path)]);
    assert_eq!(pointees(Isa::X86_64.abi(), 301), [(4, Pointee::Path)]);
}

#[test]
fn error_numbers_are_the_c_librarys() {
    let errors = constants::errors(Isa::X86_64.abi());
    assert!(constants::errors(Isa::Mips.abi()).contains(&(145, "TIMEDOUT")));
    for pair in [(libc::ELOOP, "LOOP"), (libc::EBFONT, "BFONT"), (libc::EHWPOISON, "HWPOISON")] {
        assert!(errors.contains(&(pair.0 as u32, pair.1)), "{pair:?}");
    }
}
