//! Names PLT stubs. Each stub is decoded to the slot that it jumps through, and the slot's
//! relocation gives the name; counting entries instead goes wrong with every new linker layout.

use super::{Elf, Symtab};
use crate::arch::{Arch, Cursor, Endian};
use object::elf;

/// Takes a stub's address, its size and its slot's address.
type Found<'a> = &'a mut dyn FnMut(u64, u64, u64);

/// Calls `each` with the address, size and target of every stub.
pub fn stubs(file: &Elf, dynsym: &Symtab, each: &mut dyn FnMut(u64, u64, &[u8])) {
    let slots = slots(file);
    let found: Found = &mut |address, size, slot| {
        let Ok(index) = slots.binary_search_by_key(&slot, |&(slot, _)| slot) else { return };
        if let Some(symbol) = dynsym.get(slots[index].1).filter(|symbol| symbol.name != 0) {
            each(address, size, dynsym.name(&symbol));
        }
    };
    if file.arch == Arch::Ppc32 {
        powerpc(file, found);
        return;
    }
    for name in [".plt", ".plt.sec", ".plt.got"] {
        let Some((section, code)) = file.section(name).zip(file.data_of(name)) else { continue };
        let mut at = 0;
        while at < code.len() {
            let address = section.address.wrapping_add(at as u64);
            let (size, slot) = match file.arch {
                Arch::X86_64 => x86_64(&code[at..], address, name == ".plt.got"),
                Arch::Arm => arm(&code[at..], address).map_or((4, None), |(size, slot)| (size, Some(slot))),
                Arch::S390x => (32, s390x(&code[at..], address)),
                Arch::Aarch64 => aarch64(&code[at..], address).map_or((4, None), |slot| (16, Some(slot))),
                _ => return,
            };
            if let Some(slot) = slot {
                found(address, size, slot);
            }
            at += size as usize;
        }
    }
}

/// Each relocated slot and its symbol's index, in rising order.
fn slots(file: &Elf) -> Vec<(u64, usize)> {
    let has_addends = file.dynamic(elf::DT_PLTREL) == Some(elf::DT_RELA.into());
    // On x86-64 a function whose address is taken shares its slot with the data relocations.
    let shared = file.section(".plt.got").map(|_| (elf::DT_RELA, elf::DT_RELASZ, true));
    let mut slots = Vec::new();
    for (table, size, has_addends) in
        [(elf::DT_JMPREL, elf::DT_PLTRELSZ, has_addends)].into_iter().chain(shared)
    {
        let table =
            file.dynamic(table).zip(file.dynamic(size)).and_then(|(at, size)| file.read_address(at, size));
        let (table, word) = (table.unwrap_or_default(), file.word_size());
        for entry in table.chunks_exact(word * if has_addends { 3 } else { 2 }) {
            let symbol = file.endian.uint(&entry[word..2 * word]) >> if file.is_64 { 32 } else { 8 };
            if symbol != 0 {
                slots.push((file.endian.uint(&entry[..word]), symbol as usize));
            }
        }
    }
    crate::sort::sort_pairs(&mut slots);
    slots
}

/// `[endbr64] [bnd] jmp *slot(%rip)`
fn x86_64(code: &[u8], address: u64, may_be_short: bool) -> (u64, Option<u64>) {
    let unmarked = code.strip_prefix(b"\xf3\x0f\x1e\xfa");
    let size = if may_be_short && unmarked.is_none() { 8 } else { 16 };
    let jump = unmarked.unwrap_or(code);
    let operand = jump.strip_prefix(b"\xf2").unwrap_or(jump).strip_prefix(b"\xff\x25");
    let slot = operand.and_then(|operand| {
        let next = address.wrapping_add((code.len() - operand.len() + 4) as u64);
        Some(next.wrapping_add(Endian::Little.u32(operand, 0)? as i32 as u64))
    });
    (size, slot)
}

/// `[bx pc; nop] add ip, pc, #a; add ip, ip, #b…; ldr pc, [ip, #c]!`
fn arm(code: &[u8], address: u64) -> Option<(u64, u64)> {
    let rotated = |word: u32| (word & 0xff).rotate_right((word >> 8 & 15) * 2);
    let thumb_entry = if code.starts_with(b"\x78\x47") { 4 } else { 0 };
    let mut words = Cursor::new(code.get(thumb_entry..)?, Endian::Little);
    let first = words.u32().filter(|word| word >> 12 == 0xe28fc)?;
    let mut slot = (address as u32).wrapping_add(thumb_entry as u32 + 8).wrapping_add(rotated(first));
    for _ in 0..3 {
        let word = words.u32()?;
        match word >> 12 {
            0xe28cc => slot = slot.wrapping_add(rotated(word)),
            0xe5bcf => {
                return Some(((code.len() - words.rest.len()) as u64, slot.wrapping_add(word & 0xfff).into()))
            }
            _ => break,
        }
    }
    None
}

/// `larl %r1, slot`
fn s390x(code: &[u8], address: u64) -> Option<u64> {
    let halfwords = Endian::Big.u32(code.strip_prefix(b"\xc0\x10")?, 0)? as i32;
    Some(address.wrapping_add((i64::from(halfwords) * 2) as u64))
}

/// `adrp x16, page; ldr x17, [x16, #offset]`
fn aarch64(code: &[u8], address: u64) -> Option<u64> {
    let adrp = Endian::Little.u32(code, 0).filter(|word| word & 0x9f00_001f == 0x9000_0010)?;
    let load = Endian::Little.u32(code, 4).filter(|word| word & 0xffc0_03ff == 0xf940_0211)?;
    let pages = ((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) as i32 >> 11;
    let page = (address & !0xfff).wrapping_add((i64::from(pages) << 12) as u64);
    Some(page.wrapping_add(u64::from(load >> 10 & 0xfff) * 8))
}

/// The secure PLT is data. GNU ld puts its stubs just below the code that the first slot points to.
fn powerpc(file: &Elf, found: Found) -> Option<()> {
    const JUMP: &[u8] = b"\x7d\x69\x03\xa6\x4e\x80\x04\x20"; // mtctr r11; bctr
    let first_slot = file.dynamic(elf::DT_PLTGOT)?;
    let count = file.dynamic(elf::DT_PLTRELSZ)? / 12;
    let end = u64::from(file.endian.u32(&file.read_address(first_slot, 4)?, 0)?);
    let start = end.checked_sub(count.checked_mul(16)?)?;
    let code = file.read_address(start.checked_sub(16)?, 16 * (count + 1))?;
    let is_stub = |code: &[u8]| code[4..].starts_with(JUMP) || code[8..].starts_with(JUMP);
    // Position-independent stubs go by the caller's r30, which cannot be known. They are in the
    // slots' order, though, so that tells them unless some slot has several.
    let is_one_each = !is_stub(&code[..16]) && code[16..].chunks_exact(16).all(is_stub);
    for (stub, index) in code[16..].chunks_exact(16).zip(0..) {
        let half = |at| Endian::Big.u16(stub, at).map(|half| i64::from(half as i16));
        let slot = match stub {
            // lis r11, high; lwz r11, low(r11)
            [0x3d, 0x60, _, _, 0x81, 0x6b, ..] if is_stub(stub) => {
                u64::from(((half(2)? << 16) + half(6)?) as u32)
            }
            _ if is_one_each => first_slot.wrapping_add(4 * index),
            _ => continue,
        };
        found(start + 16 * index, 16, slot);
    }
    Some(())
}
