use crate::arch::Endian;
use crate::bpf::matcher;
use crate::bpf::object::Object;
use crate::message::Result;
use crate::symbols::elf::Elf;
use crate::sys::bpf::MapShape;
use crate::text::find;

const LITTLE: &[u8] = include_bytes!("../../../bpf-prebuilt/el32/matcher.o");
const BIG: &[u8] = include_bytes!("../../../bpf-prebuilt/eb64/matcher.o");

fn parse(bytes: &[u8], endian: Endian) -> Result<Object> {
    let file = Elf::parse(Box::new(bytes.to_vec())).ok_or_else(|| failure!("no ELF file"))?;
    Object::parse("f.o", &file, endian)
}

fn refusal(bytes: &[u8], endian: Endian) -> String {
    parse(bytes, endian).err().unwrap().to_string()
}

#[test]
fn links_maps_in_either_byte_order() {
    for (bytes, endian, linked) in [
        (LITTLE, Endian::Little, [0x18, 0x11, 0, 0, 9, 0, 0, 0]),
        (BIG, Endian::Big, [0x18, 0x11, 0, 0, 0, 0, 0, 9]),
    ] {
        let mut object = parse(bytes, endian).unwrap();
        assert_eq!(object.license.to_bytes(), b"Dual MIT/GPL");
        assert_eq!(
            object.maps[0].shape,
            MapShape { kind: 2, key_size: 4, value_size: 32, entries: 1, flags: 0 }
        );
        let program = &mut object.programs[0];
        assert_eq!((&*program.name, &*program.section), ("matches", "matcher"));
        let [(instruction, 0)] = program.map_uses[..] else { panic!("one use of the map") };
        program.code.refer_to_map(instruction, 9);
        assert_eq!(program.code.bytes[8 * instruction..][..8], linked);
    }
}

#[test]
fn names_the_program_symbol_and_section_of_a_bad_relocation() {
    assert_eq!(matcher::check(false), Ok(()));
    let error = matcher::check(true).unwrap_err().to_string();
    assert!(error.contains("program `matches` has a relocation to `wanted` in section `.bss`"), "{error}");
}

#[test]
fn refuses_another_byte_order_or_machine() {
    assert!(refusal(LITTLE, Endian::Big)
        .contains("wrong byte order for this machine\nCompile it with `clang -O2 -target bpfeb"));
    assert!(refusal(BIG, Endian::Little).contains("-target bpfel"));
    let mut for_arm = LITTLE.to_vec();
    for_arm[18] = 40;
    assert!(refusal(&for_arm, Endian::Little).contains("not a BPF object"));
}

#[test]
fn refuses_a_relocation_that_is_not_at_a_wide_move() {
    let mut bytes = LITTLE.to_vec();
    let at = find(&bytes, &[0x18, 0x01, 0, 0, 0, 0, 0, 0]).unwrap();
    bytes[at] = 0xb7;
    assert!(refusal(&bytes, Endian::Little).contains("malformed: its relocations"));
}

#[test]
fn no_cut_passes_and_no_damage_panics() {
    for length in 0..BIG.len() {
        assert!(parse(&BIG[..length], Endian::Big).is_err(), "{length}");
        for byte in [0, 1, 0x18, 0x7f, 0xff] {
            let mut bytes = BIG.to_vec();
            bytes[length] = byte;
            for mut program in parse(&bytes, Endian::Big).map_or(Vec::new(), |object| object.programs) {
                program
                    .map_uses
                    .iter()
                    .for_each(|&(instruction, _)| program.code.refer_to_map(instruction, 3));
            }
        }
    }
}

/// PowerPC's 32-bit JIT folds a move into the next instruction on the same register. The result is wrong if
/// that one also has the register as its source, or if a jump leads to it.
#[test]
fn our_objects_have_nothing_that_the_ppc32_jit_folds_wrongly() {
    let augmenter = &include_bytes!("../../../bpf-prebuilt/eb32/augmenter.o")[..];
    for bytes in [augmenter, include_bytes!("../../../bpf-prebuilt/eb32/matcher.o")] {
        for program in parse(bytes, Endian::Big).unwrap().programs {
            let code: Vec<&[u8]> = program.code.bytes.chunks(8).collect();
            let jumps = code.iter().zip(1..).filter(|(instruction, _)| matches!(instruction[0] & 7, 5 | 6));
            let targets: Vec<i16> =
                jumps.map(|(jump, next)| next + i16::from_be_bytes([jump[2], jump[3]])).collect();
            for (pair, index) in code.windows(2).zip(1..) {
                let (register, next) = (pair[0][1] >> 4, pair[1]);
                if matches!(pair[0][0], 0xbc | 0xbf)
                    && matches!(next[0] & 7, 4 | 7)
                    && next[1] >> 4 == register
                {
                    let is_own_source = next[0] & 8 != 0 && next[1] & 15 == register;
                    assert!(!is_own_source && !targets.contains(&index), "{} at {index}", program.name);
                }
            }
        }
    }
}
