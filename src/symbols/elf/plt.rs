//! Names PLT stubs. Each stub is decoded to the slot that it jumps through, and the slot's
//! relocation gives the name; counting entries instead goes wrong with every new linker layout.

use super::{Elf, Symtab};
use crate::arch::{DynamicFile, EachStub, Plt};
use object::elf;

impl DynamicFile for Elf {
    fn tag(&self, tag: u32) -> Option<u64> {
        self.dynamic(tag)
    }

    fn bytes(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        self.read_address(address, size)
    }
}

/// Calls `each` with the address, size and target of every stub.
pub fn stubs(file: &Elf, dynsym: &Symtab, each: &mut dyn FnMut(u64, u64, &[u8])) {
    let slots = slots(file);
    let found: EachStub = &mut |address, size, slot| {
        let Ok(index) = slots.binary_search_by_key(&slot, |&(slot, _)| slot) else { return };
        if let Some(symbol) = dynsym.get(slots[index].1 as usize).filter(|symbol| symbol.name != 0) {
            each(address, size, dynsym.name(&symbol));
        }
    };
    let decode = match file.arch.facts().elf.plt {
        Plt::InSections(decode) => decode,
        Plt::ByDynamicTags(search) => return search(file, found).unwrap_or_default(),
        Plt::Unknown => return,
    };
    for name in [".plt", ".plt.sec", ".plt.got"] {
        let Some((section, code)) = file.section(name).zip(file.data_of(name)) else { continue };
        let mut at = 0;
        while at < code.len() {
            let address = section.address.wrapping_add(at as u64);
            let (size, slot) = decode(&code[at..], address, name);
            if let Some(slot) = slot {
                found(address, size, slot);
            }
            at += size as usize;
        }
    }
}

/// Each relocated slot and its symbol's index, in rising order.
fn slots(file: &Elf) -> Vec<crate::sort::Pair> {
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
                slots.push((file.endian.uint(&entry[..word]), symbol));
            }
        }
    }
    crate::sort::sort_pairs(&mut slots);
    slots
}
