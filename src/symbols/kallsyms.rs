//! `/proc/kallsyms` and `System.map`, fed line by line into one name arena and one sorted index.
//!
//! The list has no sizes. A function ends where the next symbol of any type begins, and the extent
//! of the kernel and of each module is that of its functions: no marker such as `_etext` is needed.

use super::table::{Entry, SymbolTable, GAP};
use super::{AddressMap, MOST_SYMBOLS};

/// Code is allocated in pages of at least this size, so the rest of a page has the same owner.
const PAGE: u64 = 4096;
/// Symbols further apart than this lie in separate areas of the kernel.
const LARGEST_FUNCTION: u64 = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub address: u64,
    pub kind: u8,
    pub name: &'a [u8],
    /// Without its brackets; empty for the kernel itself.
    pub module: &'a [u8],
}

impl<'a> Line<'a> {
    /// `None` for anything else that a terminal capture holds, such as a prompt or a blank line.
    #[inline(always)]
    pub fn parse(line: &'a [u8]) -> Option<Line<'a>> {
        // The kernel's own lines on a 32-bit board, which is where the time matters.
        if let [_, _, _, _, _, _, _, _, b' ', kind @ b'A'..=b'z', b' ', b'!'..=b'~', .., b'0'..=b'Z' | b'_'..=b'z'] =
            *line
        {
            return Some(Line { address: hex_word(line)?.into(), kind, name: &line[11..], module: b"" });
        }
        Line::parse_any(line)
    }

    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    fn parse_any(line: &'a [u8]) -> Option<Line<'a>> {
        let line = line.trim_ascii();
        let digits = match line {
            [_, _, _, _, _, _, _, _, b' ' | b'\t', ..] => 8,
            _ => 16,
        };
        let (address, rest) = line.split_at_checked(digits)?;
        let address = match digits {
            8 => u64::from(hex_word(address)?),
            _ => u64::from(hex_word(address)?) << 32 | u64::from(hex_word(&address[8..])?),
        };
        let [kind, b' ' | b'\t', rest @ ..] = rest.get(1..)?.trim_ascii_start() else { return None };
        let (name, module) = match rest {
            [named @ .., b']'] => {
                let bracket = memchr::memrchr(b'[', named)?;
                (named[..bracket].trim_ascii(), &named[bracket + 1..])
            }
            _ => (rest.trim_ascii_start(), &b""[..]),
        };
        (line[digits] <= b' ').then_some(Line { address, kind: *kind, name, module })
    }

    #[inline(always)]
    pub fn is_code(&self) -> bool {
        matches!(self.kind, b't' | b'T' | b'w' | b'W')
    }
}

#[inline(always)]
fn hex_word(digits: &[u8]) -> Option<u32> {
    let mut value = 0;
    for &digit in digits.first_chunk::<8>()? {
        let nibble = match digit {
            b'0'..=b'9' => digit - b'0',
            _ if matches!(digit | 0x20, b'a'..=b'f') => (digit & 7) + 9,
            _ => return None,
        };
        value = value << 4 | u32::from(nibble);
    }
    Some(value)
}

/// The addresses of `_text` and `_stext`, which tell how far KASLR moved the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Landmarks {
    pub text: Option<u64>,
    pub stext: Option<u64>,
}

impl Landmarks {
    #[inline(always)]
    pub fn see(&mut self, line: &Line) {
        match line.name {
            b"_text" if line.module.is_empty() => self.text = Some(line.address),
            b"_stext" if line.module.is_empty() => self.stext = Some(line.address),
            _ => {}
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Unusable {
    Empty,
    /// Every address is zero: `kptr_restrict`, or no privilege.
    Hidden,
    TooMany,
}

pub struct Kallsyms {
    pub table: SymbolTable,
    pub landmarks: Landmarks,
    /// Each extent's value is an index into `modules`.
    pub extents: AddressMap<u32>,
    /// The kernel itself has the empty name.
    pub modules: Vec<Vec<u8>>,
}

#[derive(Default)]
pub struct Builder {
    table: SymbolTable,
    landmarks: Landmarks,
    /// Each module's name, and where its symbols begin in the arena.
    owners: Vec<(u32, Vec<u8>)>,
    in_data: bool,
    hidden_lines: bool,
}

impl Builder {
    /// Returns false when more lines are of no use.
    #[inline(always)]
    pub fn add(&mut self, line: &Line) -> bool {
        self.landmarks.see(line);
        if line.address == 0
            || matches!(line.kind, b'a' | b'A' | b'U')
            || matches!(line.name, [b'$', ..] | [b'.', b'L', ..])
        {
            self.hidden_lines |= line.address == 0;
            return true;
        }
        let is_function = line.is_code() && !matches!(line.name, b"_etext" | b"_einittext");
        // The kernel's own symbols are sorted, so only the first of a run of data symbols ends anything.
        let follows = || self.table.entries.last().is_some_and(|last| last.start <= line.address);
        if !is_function && self.in_data && line.module.is_empty() && follows() {
            return true;
        }
        self.in_data = !is_function;
        if !matches!(self.owners.last(), Some((_, owner)) if owner.len() == line.module.len() && (owner.is_empty() || owner == line.module))
        {
            self.owners.push((self.table.names.len() as u32, line.module.to_vec()));
        }
        let name = if is_function { self.table.names.len() as u32 } else { GAP };
        if is_function {
            self.table.names.extend_from_slice(line.name);
            self.table.names.push(0);
        }
        self.table.entries.push(Entry { start: line.address, name });
        self.table.entries.len() <= MOST_SYMBOLS && self.table.names.len() < i32::MAX as usize
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn finish(mut self) -> Result<Kallsyms, Unusable> {
        if self.table.entries.len() > MOST_SYMBOLS || self.table.names.len() >= i32::MAX as usize {
            return Err(Unusable::TooMany);
        }
        if self.table.names.is_empty() {
            return Err(if self.hidden_lines { Unusable::Hidden } else { Unusable::Empty });
        }
        let mut entries = std::mem::take(&mut self.table.entries);
        sort(&mut entries);
        entries.dedup_by(|later, kept| {
            let is_alias = later.start == kept.start;
            if is_alias && self.rank(later.name) > self.rank(kept.name) {
                kept.name = later.name;
            }
            is_alias
        });

        let mut extents = AddressMap::default();
        let mut extent_start = None;
        let mut ends = Vec::new();
        for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.name != GAP) {
            let owner = self.owner(entry.name);
            let next = entries.get(index + 1).filter(|next| next.start - entry.start <= LARGEST_FUNCTION);
            let start = *extent_start.get_or_insert(entry.start);
            let page_end = (entry.start | (PAGE - 1)).saturating_add(1);
            let end = match next {
                Some(next) if next.name != GAP && self.owner(next.name) == owner => continue,
                // A module's data lies in another allocation, and what is between may be anyone's.
                Some(next) if next.name == GAP && self.owners[owner].1.is_empty() => next.start,
                Some(next) if next.start <= page_end => next.start,
                _ => {
                    ends.push(Entry { start: page_end, name: GAP });
                    page_end
                }
            };
            extents.insert(start, end, owner as u32);
            extent_start = None;
        }
        entries.append(&mut ends);
        sort(&mut entries);
        self.table.entries = entries;
        let modules = self.owners.into_iter().map(|(_, name)| name).collect();
        Ok(Kallsyms { table: self.table, landmarks: self.landmarks, extents, modules })
    }

    #[inline(always)]
    fn owner(&self, name: u32) -> usize {
        match self.owners[..] {
            [_] => 0,
            [_, (second, _), ..] if name < second => 0,
            _ => self.owners.partition_point(|&(first_name, _)| first_name <= name) - 1,
        }
    }

    /// Among aliases: a function over data, and over a linker's marker; then the plainest name.
    fn rank(&self, name: u32) -> Option<(bool, isize)> {
        let name = (name != GAP).then(|| self.table.name_at(name))?;
        let is_marker =
            name.ends_with(b"text_start") || name.ends_with(b"text_end") || name.ends_with(b"text");
        Some((
            !(is_marker && name.starts_with(b"_")),
            -(name.iter().take_while(|&&byte| byte == b'_').count() as isize),
        ))
    }
}

/// Sorts by address, and keeps aliases in their order. The kernel's own symbols come sorted, so only
/// what follows them is copied, and merged in from the top.
#[cfg_attr(board_build, optimize(speed))]
fn sort(entries: &mut [Entry]) {
    let mut sorted = entries.len().min(1);
    while sorted < entries.len() && entries[sorted - 1].start <= entries[sorted].start {
        sorted += 1;
    }
    let mut rest = entries[sorted..].iter().map(|entry| (entry.start, entry.name as usize)).collect();
    crate::sort::sort_pairs(&mut rest);
    while let Some((start, name)) = rest.pop() {
        while sorted > 0 && entries[sorted - 1].start > start {
            sorted -= 1;
            entries[sorted + rest.len() + 1] = entries[sorted];
        }
        entries[sorted + rest.len()] = Entry { start, name: name as u32 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Kallsyms, Unusable> {
        let mut builder = Builder::default();
        text.split('\n')
            .filter_map(|line| Line::parse(line.as_bytes()))
            .for_each(|line| assert!(builder.add(&line)));
        builder.finish()
    }

    /// `module:function`, where the table and the extents must agree.
    fn name(kallsyms: &Kallsyms, address: u64) -> Option<String> {
        let (symbol, extent) = (kallsyms.table.find(address), kallsyms.extents.find(address));
        assert_eq!(symbol.is_some(), extent.is_some(), "{address:x}");
        let module = &kallsyms.modules[extent?.value as usize];
        Some(format!("{}:{}", String::from_utf8_lossy(module), String::from_utf8_lossy(symbol?.name)))
    }

    const PPC32: &str =
        "c0000000 T _stext\nc0000000 T _start\nc0004000 T vfs_read\nc0400000 t last_function\n";

    #[test]
    fn the_kernels_extent_needs_no_marker() {
        for markers in
            ["c0400100 D _etext\n", "c0400100 T _etext\nc0500000 D _edata\n", "c0500000 D _edata\n", ""]
        {
            let kallsyms =
                read(&format!("{PPC32}c0004100 T vfs_write\nc0100000 T middle\n{markers}")).unwrap();
            assert_eq!(name(&kallsyms, 0xc000_0004).unwrap(), ":_start", "{markers}");
            assert_eq!(name(&kallsyms, 0xc000_40ff).unwrap(), ":vfs_read", "{markers}");
            assert_eq!(name(&kallsyms, 0xc040_00ff).unwrap(), ":last_function", "{markers}");
            assert_eq!(name(&kallsyms, 0xbfff_ffff), None);
            assert_eq!(name(&kallsyms, 0xc050_0000), None);
        }
    }

    #[test]
    fn init_code_beyond_etext_has_names() {
        let kallsyms =
            read(&format!("{PPC32}c0400100 D _etext\nc0500000 T start_kernel\nc0500100 T _einittext\n"))
                .unwrap();
        assert_eq!(name(&kallsyms, 0xc040_0100), None);
        assert_eq!(name(&kallsyms, 0xc050_0010).unwrap(), ":start_kernel");
        assert_eq!(name(&kallsyms, 0xc050_0100), None);
    }

    #[test]
    fn no_symbol_stretches_into_a_neighbour() {
        let modules =
            "bf008100 t b_last\t[b]\nbf008000 t $a\t[b]\nbf008000 t b_first\t[b]\nbf00c000 d b_data\t[b]\n\
                       bf000000 t a_only\t[a]\nbf004000 d a_data\t[a]\nbf008200 t packed\t[bpf]\n";
        let kallsyms = read(&format!("{PPC32}{modules}")).unwrap();
        assert_eq!(name(&kallsyms, 0xbeff_ffff), None);
        assert_eq!(name(&kallsyms, 0xbf00_0fff).unwrap(), "a:a_only");
        assert_eq!(name(&kallsyms, 0xbf00_1000), None);
        assert_eq!(name(&kallsyms, 0xbf00_7fff), None);
        assert_eq!(name(&kallsyms, 0xbf00_8000).unwrap(), "b:b_first");
        assert_eq!(name(&kallsyms, 0xbf00_81ff).unwrap(), "b:b_last");
        assert_eq!(name(&kallsyms, 0xbf00_8200).unwrap(), "bpf:packed");
        assert_eq!(name(&kallsyms, 0xbfff_ffff), None);
    }

    #[test]
    fn a_serial_capture_reads_like_a_clean_file() {
        let clean = "ffffffff81000000 T _text\nffffffff810000a0 t read_one\nffffffffc0000000 t spin\t[mod]\n";
        let captured =
            "# cat /proc/kallsyms\r\n\r\nFFFFFFFF81000000 T _text\r\n\r\nFFFFFFFF810000A0 t read_one \r\n\
                        FFFFFFFFC0000000 t spin     [mod]\r\n[root@board ~]# ";
        let (clean, captured) = (read(clean).unwrap(), read(captured).unwrap());
        assert_eq!(clean.table.count(), 3);
        assert!(clean.table.iter().eq(captured.table.iter()));
        assert_eq!((clean.modules, clean.landmarks), (captured.modules, captured.landmarks));
    }

    #[test]
    fn zeros_give_no_names() {
        assert_eq!(read("00000000 T _stext\n00000000 t vfs_read\n").err(), Some(Unusable::Hidden));
        assert_eq!(read("no such file\n").err(), Some(Unusable::Empty));
    }

    #[test]
    fn survives_mutation() {
        let text = format!("{PPC32}ffffffffffffffff t top\nbf000000 t a\t[a]\nbf004000 d b\t[a]\n");
        for seed in 0..3000 {
            let mutated = crate::testing::Random(seed).mutate(text.as_bytes());
            if let Ok(kallsyms) = read(&String::from_utf8_lossy(&mutated)) {
                assert!(kallsyms.table.iter().all(|symbol| symbol.start <= symbol.end), "seed {seed}");
            }
        }
    }
}
