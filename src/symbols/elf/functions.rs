//! Turns an ELF file's symbols, which overlap, alias and lack sizes, into one name per address.

use super::{plt, Elf, ElfSymbol, Symtab};
use crate::arch::Facts;
use crate::sort::{sort_pairs, Pair};
use crate::symbols::table::{Entry, SymbolTable, GAP, MOST_NAME_BYTES};
use crate::text::find;
use object::elf;
use std::ops::Range;

/// Of the bytes of one table's names, so that every offset fits 32 bits.
const MOST_NAMES: usize = 1 << 29;
/// A function is cut here, so that its size packs with three flags.
const MOST_FUNCTION_BYTES: u64 = (1 << 29) - 1;

#[derive(Clone, Copy)]
struct Candidate {
    start: u64,
    /// For a symbol without a size, the end of its section.
    end: u64,
    name: u32,
    sized: bool,
    binding: u8,
}

/// Candidates are kept in the form that is sorted. An array of them beside it would set eprof's peak memory.
impl Candidate {
    #[inline(always)]
    fn pack(self) -> Pair {
        let size = self.end.wrapping_sub(self.start).min(MOST_FUNCTION_BYTES) as u32;
        let size_and_flags = size << 3 | u32::from(self.sized) << 2 | u32::from(self.binding.min(3));
        (self.start, u64::from(size_and_flags) << 32 | u64::from(self.name))
    }

    #[inline(always)]
    fn unpack((start, rest): Pair) -> Candidate {
        let size_and_flags = (rest >> 32) as u32;
        Candidate {
            start,
            end: start.wrapping_add((size_and_flags >> 3).into()),
            name: rest as u32,
            sized: size_and_flags & 4 != 0,
            binding: size_and_flags as u8 & 3,
        }
    }
}

#[derive(Default)]
struct Builder {
    table: SymbolTable,
    candidates: Vec<Pair>,
}

/// About the most memory that [`functions`] takes for a file's `.symtab`.
pub fn symtab_cost(file: &Elf) -> u64 {
    let Some(symtab) = file.sections.iter().find(|section| section.kind == elf::SHT_SYMTAB) else { return 0 };
    let names = file.sections.get(symtab.link as usize).map_or(0, |names| names.size);
    names.saturating_add(symtab.size.saturating_mul(4))
}

/// The functions of `file` by link-time address, with those of its separate `debug` file.
/// A kernel module's are by offset from the start of its `.text`.
pub fn functions(file: &Elf, debug: Option<&Elf>, with_symtab: bool) -> SymbolTable {
    let mut builder = Builder::default();
    let full = debug.unwrap_or(file);
    let (mut symtab, dynsym) = (with_symtab.then(|| full.symtab()).flatten(), file.dynsym());
    // The largest table of names becomes ours as it is, since it may be many megabytes.
    if let Some(symtab) = &mut symtab {
        builder.table.names = std::mem::take(&mut symtab.names);
        builder.table.names.truncate(MOST_NAMES);
        // Growing would copy it, and a sound table ends so already.
        if builder.table.names.last() != Some(&0) {
            builder.table.names.push(0);
        }
    }
    let symtab_names = 0..builder.table.names.len();
    if let Some(dynsym) = &dynsym {
        plt::stubs(file, dynsym, &mut |start, size, name| {
            let name = builder.table.add_name(&[name, b"@plt"]);
            let end = start.saturating_add(size);
            builder
                .candidates
                .push(Candidate { start, end, name, sized: true, binding: elf::STB_GLOBAL }.pack());
        });
    }
    // Prelinking moves a file but not its debug file.
    let first_load = |file: &Elf| file.segment(elf::PT_LOAD).map_or(0, |segment| segment.address);
    let shift = if full.segments.is_empty() { 0 } else { first_load(file).wrapping_sub(first_load(full)) };
    // `.symtab` repeats `.dynsym`, except in `.gnu_debugdata`.
    if let Some(dynsym) = dynsym.filter(|_| symtab.is_none() || debug.is_some()) {
        let start = builder.table.add_name(&[&dynsym.names[..dynsym.names.len().min(MOST_NAMES)]]) as usize;
        builder.add(file, &dynsym, start..builder.table.names.len(), 0, false);
    }
    if let Some(symtab) = symtab {
        let has_locals = symtab
            .iter()
            .any(|s| matches!(s.kind, elf::STT_FUNC | elf::STT_FILE) && s.binding == elf::STB_LOCAL);
        builder.add(full, &symtab, symtab_names, shift, has_locals);
    }
    builder.finish()
}

/// Where the kernel's loader puts each code section of a module, from the start of `.text`. It
/// keeps their order, puts `.init` sections elsewhere, and gives a PLT a size that only it knows.
fn module_layout(file: &Elf) -> Vec<Option<u64>> {
    let mut next: Option<u64> = None;
    let place = |section: &super::Section| {
        let name = file.section_name(section);
        let is_elsewhere =
            find(name, b".init").is_some_and(|at| at == 0 || file.arch.facts().kernel.module_init_is_infix);
        if name == b".text" {
            next = Some(0);
        }
        if !section.is_code() || is_elsewhere {
            return None;
        }
        let start = next?.checked_next_multiple_of(section.alignment.max(1))?;
        next = start.checked_add(section.size).filter(|_| !name.ends_with(b".plt"));
        Some(start)
    };
    file.sections.iter().map(place).collect()
}

impl Builder {
    /// Only in a `complete` table is the next symbol the next function, so that a symbol without a
    /// size can be said to reach it. Its `names` lie in our table already.
    #[cfg_attr(board_build, optimize(speed))]
    fn add(&mut self, file: &Elf, symtab: &Symtab, names: Range<usize>, shift: u64, complete: bool) {
        let layout = (file.kind == elf::ET_REL).then(|| module_layout(file));
        let facts = file.arch.facts();
        // Pages cost nothing until they are written, and growing would need the old and the new at once.
        self.candidates.reserve_exact(symtab.len());
        for symbol in symtab.iter() {
            let Some(name) = self.table.names[names.clone()].get(symbol.name as usize..) else { continue };
            let Some((start, end)) = extent(file, facts, &symbol, name, complete) else { continue };
            let shift = match &layout {
                None => shift,
                Some(layout) => match layout.get(usize::from(symbol.section)) {
                    Some(&Some(section_start)) => section_start,
                    _ => continue,
                },
            };
            let stub_target =
                facts.elf.stub_target.and_then(|of| of(&name[..name.len().min(MOST_NAME_BYTES)]));
            let name = match stub_target.map(<[u8]>::to_vec) {
                Some(_) if self.table.names.len() > 3 * MOST_NAMES => break,
                Some(target) => self.table.add_name(&[&target, b"@plt"]),
                None => names.start as u32 + symbol.name,
            };
            let (start, end) = (start.wrapping_add(shift), end.wrapping_add(shift));
            let candidate = Candidate { start, end, name, sized: symbol.size != 0, binding: symbol.binding };
            self.candidates.push(candidate.pack());
        }
    }

    /// Among aliases, the name that perf shows too: sized, not weak, global, with the fewest leading
    /// underscores, the longest.
    fn preference(&self, candidate: &Candidate) -> (bool, bool, bool, isize, usize) {
        let name = self.table.name_at(candidate.name);
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count() as isize;
        let binding = candidate.binding;
        (candidate.sized, binding != elf::STB_WEAK, binding == elf::STB_GLOBAL, -underscores, name.len())
    }

    #[cfg_attr(board_build, optimize(speed))]
    fn finish(mut self) -> SymbolTable {
        sort_pairs(&mut self.candidates);
        let mut entries = Vec::with_capacity(self.candidates.len() + 1);
        let mut open: Option<Candidate> = None;
        for aliases in self.candidates.chunk_by(|a, b| a.0 == b.0) {
            let mut best = Candidate::unpack(aliases[0]);
            for alias in &aliases[1..] {
                let alias = Candidate::unpack(*alias);
                if self.preference(&alias) > self.preference(&best) {
                    best = alias;
                }
            }
            match open {
                // A label inside a function does not end it.
                Some(outer)
                    if outer.sized && best.start < outer.end && (!best.sized || best.end < outer.end) =>
                {
                    continue
                }
                Some(previous) if previous.end < best.start => {
                    entries.push(Entry { start: previous.end, name: GAP })
                }
                _ => {}
            }
            if best.start < best.end {
                entries.push(Entry { start: best.start, name: best.name });
                open = Some(best);
            } else if open.take().is_some_and(|previous| previous.end >= best.start) {
                entries.push(Entry { start: best.start, name: GAP });
            }
        }
        entries.extend(open.map(|last| Entry { start: last.end, name: GAP }));
        self.table.entries = entries;
        self.table
    }
}

/// The code that a symbol names, if any. `name` runs on beyond its NUL.
fn extent(file: &Elf, facts: &Facts, symbol: &ElfSymbol, name: &[u8], complete: bool) -> Option<(u64, u64)> {
    // Mapping symbols, such as `$a` and `$d`, only tell a disassembler what follows.
    if symbol.section == elf::SHN_UNDEF || matches!(name, [] | [0 | b'$', ..] | [b'.', b'L', ..]) {
        return None;
    }
    let section = file.sections.get(usize::from(symbol.section)).filter(|section| section.is_code());
    let start = match symbol.kind {
        elf::STT_FUNC | elf::STT_GNU_IFUNC => facts.instructions.address(symbol.value),
        elf::STT_NOTYPE if section.is_some() => symbol.value,
        _ => return None,
    };
    match symbol.size {
        0 if complete => {
            section.map(|s| s.addresses()).filter(|s| s.contains(&start)).map(|s| (start, s.end))
        }
        0 => None,
        size => Some((start, start.checked_add(size)?)),
    }
}

#[test]
fn a_candidate_keeps_its_fields_when_packed() {
    let repacked = |start, end, sized, binding| {
        let back = Candidate::unpack(Candidate { start, end, name: u32::MAX - 1, sized, binding }.pack());
        assert_eq!((back.start, back.name, back.sized), (start, u32::MAX - 1, sized));
        (back.end, back.binding)
    };
    assert_eq!(repacked(1 << 63, (1 << 63) + 20, true, elf::STB_WEAK), ((1 << 63) + 20, elf::STB_WEAK));
    assert_eq!(repacked(u64::MAX, 3, false, elf::STB_GLOBAL), (3, elf::STB_GLOBAL));
    assert_eq!(repacked(8, 1 << 40, false, elf::STB_GNU_UNIQUE), (8 + MOST_FUNCTION_BYTES, 3));
}
