//! Replays what `tests/unwind/trace.py` wrote.

use crate::arch::{Abi, Isa};
use crate::symbols::elf::{functions, Elf};
use crate::symbols::SymbolTable;
use crate::unwind::{AddressSpace, Code, Tables};
use std::ops::Range;
use std::path::Path;

pub const USER_MARKER: u64 = -512i64 as u64;

pub struct File {
    pub bias: u64,
    pub tables: Tables,
    pub symbols: SymbolTable,
}

impl File {
    pub fn new(bias: u64, bytes: Vec<u8>) -> Option<File> {
        let elf = Elf::parse(Box::new(bytes))?;
        Some(File { bias, symbols: functions(&elf, None, true), tables: Tables::load(elf, None) })
    }
}

pub struct Process {
    pub files: Vec<File>,
    /// Code that is in no file, and its address.
    pub loose: (u64, Vec<u8>),
    pub has_symbols: bool,
    pub reads: usize,
}

impl Process {
    fn find(&self, address: u64) -> Option<(u32, &File, u64)> {
        self.files.iter().zip(0..).find_map(|(file, id)| {
            let address = address.checked_sub(file.bias)?;
            let mut code = file.tables.elf().segments.iter().filter(|segment| segment.is_code());
            code.any(|s| address.wrapping_sub(s.address) < s.file_size).then_some((id, file, address))
        })
    }

    pub fn name(&self, address: u64) -> String {
        let Some((id, file, address)) = self.find(address) else { return format!("{address:#x}") };
        let name = file.symbols.find(address).map_or(&b""[..], |symbol| symbol.name);
        format!("{}@{id}:{address:x}", String::from_utf8_lossy(name))
    }

    fn loose_code(&self, address: u64) -> Option<&[u8]> {
        self.loose.1.get(usize::try_from(address.checked_sub(self.loose.0)?).ok()?..)
    }
}

impl AddressSpace for Process {
    fn is_code(&mut self, address: u64) -> bool {
        self.find(address).is_some() || self.loose_code(address).is_some_and(|code| !code.is_empty())
    }

    fn code(&mut self, address: u64) -> Option<Code<'_>> {
        self.find(address).map(|(_, file, address)| Code { address, tables: &file.tables })
    }

    fn read_code(&mut self, address: u64, buffer: &mut [u8]) -> bool {
        self.reads += 1;
        if let Some(code) = self.loose_code(address) {
            return code.get(..buffer.len()).map(|code| buffer.copy_from_slice(code)).is_some();
        }
        self.find(address).is_some_and(|(_, file, address)| {
            file.tables
                .elf()
                .offset_of(address)
                .is_some_and(|offset| file.tables.elf().read_into(offset, buffer))
        })
    }

    fn function(&mut self, address: u64) -> Option<Range<u64>> {
        let (_, file, address) = self.find(address).filter(|_| self.has_symbols)?;
        file.symbols.find(address).map(|symbol| symbol.start + file.bias..symbol.end.wrapping_add(file.bias))
    }

    fn key(&mut self, address: u64) -> Option<(u32, u64)> {
        let loose = self.loose_code(address).map(|_| (99, address));
        self.find(address).map(|(id, _, address)| (id, address)).or(loose)
    }
}

#[derive(Clone)]
pub struct Sample {
    pub registers: [u64; 64],
    pub stack: Vec<u8>,
    /// Leaf first, each with whether it is a signal trampoline.
    pub truth: Vec<(u64, bool)>,
}

impl Sample {
    pub fn registers(&self, arch: Abi, mask: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut writer = crate::arch::Writer::new(&mut bytes, arch.endian());
        for number in (0..64).filter(|number| mask >> number & 1 == 1) {
            writer.u64(self.registers[number]);
        }
        bytes
    }

    /// The chain that an aarch64 or RISC-V kernel would collect, after the first has stripped signatures.
    pub fn frame_records(&self, arch: Abi) -> Vec<u64> {
        let (regs, is_riscv) = (arch.registers().unwrap(), arch.isa() == Isa::Riscv64);
        let [pc, link, sp, mut fp] =
            [regs.pc, regs.link, regs.sp, regs.frame[0]].map(|at| self.registers[usize::from(at)]);
        let read = |at: u64| arch.endian().u64(&self.stack, at.checked_sub(sp)? as usize);
        let mut chain = vec![USER_MARKER, pc];
        while chain.len() < 127 {
            let record = fp.wrapping_sub(if is_riscv { 16 } else { 0 });
            let (Some(next), Some(caller)) = (read(record), read(record.wrapping_add(8))) else { break };
            chain.push(if is_riscv && chain.len() == 2 { link } else { caller & u64::MAX >> 16 });
            fp = next;
        }
        chain
    }

    /// The chain that a PowerPC kernel would collect.
    pub fn back_chain(&self) -> Vec<u64> {
        let base = self.registers[1];
        let read = |at: u64| {
            Isa::Ppc32.abi().endian().u32(&self.stack, at.checked_sub(base)? as usize).map(u64::from)
        };
        let is_trampoline = |address: u64| {
            self.truth.iter().any(|&(frame, is)| is && [frame - 1, frame, frame - 4].contains(&address))
        };
        let mut chain = vec![USER_MARKER];
        let (mut pc, mut link, mut sp) = (self.registers[32], self.registers[36], base);
        'run: loop {
            chain.push(pc);
            for level in 0.. {
                let (Some(next), Some(slot)) = (read(sp), read(sp + 4)) else { return chain };
                let in_trampoline =
                    is_trampoline(if level == 0 { pc } else { slot }) || level < 2 && is_trampoline(link);
                // A signal frame points to the registers within it.
                let saved =
                    [92, 256].iter().find_map(|at| read(sp + at).filter(|&to| to > sp + at && to < sp + 500));
                if let Some(saved) = saved.filter(|_| in_trampoline && next.wrapping_sub(sp) > 1000) {
                    [pc, link, sp] = [32, 36, 1].map(|number| read(saved + 4 * number).unwrap());
                    chain.push(USER_MARKER);
                    continue 'run;
                }
                chain.push(if level == 0 { link } else { slot });
                sp = next;
            }
        }
    }
}

pub struct Trace {
    pub arch: Abi,
    pub process: Process,
    pub samples: Vec<Sample>,
}

struct Numbers<'a>(&'a [u8]);

impl Numbers<'_> {
    fn next(&mut self) -> u64 {
        let (number, rest) = self.0.split_at(self.0.iter().position(|&byte| byte < 128).unwrap() + 1);
        self.0 = rest;
        number.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 127))
    }

    fn bytes(&mut self) -> Vec<u8> {
        let length = self.next() as usize;
        let (bytes, rest) = self.0.split_at(length);
        self.0 = rest;
        bytes.to_vec()
    }

    fn change(&mut self, values: &mut [u64]) {
        for _ in 0..self.next() {
            let index = self.next() as usize;
            values[index] = self.next();
        }
    }
}

impl Trace {
    pub fn read(path: &Path) -> Trace {
        let bytes = std::fs::read(path).unwrap();
        let mut input = Numbers(&bytes);
        let file = |input: &mut Numbers| {
            let (bias, name) = (input.next(), String::from_utf8(input.bytes()).unwrap());
            File::new(bias, std::fs::read(path.parent().unwrap().join(name)).unwrap()).unwrap()
        };
        let files: Vec<File> = (0..input.next()).map(|_| file(&mut input)).collect();
        let arch = files[0].tables.elf().arch;
        let process = Process { files, loose: (input.next(), input.bytes()), has_symbols: true, reads: 0 };
        let (top, size, sp) = (input.next(), arch.word_size(), usize::from(arch.registers().unwrap().sp));
        let (mut registers, mut words, mut frames) = ([0; 64], vec![0; 1 << 16], [0; 256]);
        let mut samples = Vec::new();
        while !input.0.is_empty() {
            [&mut registers[..], &mut words, &mut frames].into_iter().for_each(|values| input.change(values));
            let truth =
                frames[..input.next() as usize].iter().rev().map(|&frame| (frame / 2, frame & 1 == 1));
            let mut stack = Vec::new();
            let mut writer = crate::arch::Writer::new(&mut stack, arch.endian());
            for &word in words[..(top - registers[sp]) as usize / size].iter().rev() {
                match size {
                    4 => writer.u32(word as u32),
                    _ => writer.u64(word),
                };
            }
            samples.push(Sample { registers, stack, truth: truth.collect() });
        }
        Trace { arch, process, samples }
    }
}
