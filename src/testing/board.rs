//! A running machine for the resolver.

use super::fixture;
use crate::files::live::{Mapped, Missing, Stamp};
use crate::files::{Files, Found, LoadedModule, Trail, Wanted};
use crate::symbols::elf::Elf;
use std::cell::RefCell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

const KALLSYMS: &str = "c0000000 T _text\nc0000100 T schedule\nc0000200 T vfs_read\nc0000300 T _etext\n";

/// A board with two kernel functions, on which every mapped file is one program.
#[derive(Default)]
pub struct Board(pub Rc<RefCell<Kernel>>);

/// What a test may change while it runs.
#[derive(Default)]
pub struct Kernel {
    pub modules: Vec<LoadedModule>,
    /// The lines of kallsyms that follow the kernel's own.
    pub more_symbols: String,
    #[cfg(feature = "bpf")]
    pub programs: Vec<crate::files::BpfFunction>,
    /// How often it was asked for a function; `None` if it does not answer.
    #[cfg(feature = "bpf")]
    pub questions: Option<u32>,
}

pub fn program() -> Elf {
    Elf::parse(Box::new(fixture("unwind/fixtures/x86-gcc"))).unwrap()
}

impl Files for Board {
    fn find(&mut self, wanted: &Wanted, code: Option<Elf>, _: Option<&Path>) -> Found {
        Found { identity: wanted.identity.clone(), code, ..Found::default() }
    }
    fn open_plain(&self, _: &[u8], _: Option<&PathBuf>) -> Option<std::fs::File> {
        None
    }
    fn open_kallsyms(&self, _: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(io::Cursor::new(KALLSYMS.to_owned() + &self.0.borrow().more_symbols)))
    }
    fn places(&self) -> String {
        String::new()
    }
    fn uname(&self) -> crate::sys::machine::Names {
        crate::sys::machine::names()
    }
    fn begin_batch(&mut self) -> bool {
        false
    }
    fn open_mapped(&mut self, _: &Mapped, _: &Trail) -> std::result::Result<(Elf, Stamp), Missing> {
        Ok((program(), Stamp::default()))
    }
    fn stamp(&self, _: &Mapped) -> Option<Stamp> {
        None
    }
    fn copy_memory(&self, _: &Mapped) -> Option<Vec<u8>> {
        None
    }
    fn root_of(&self, _: u32) -> PathBuf {
        PathBuf::new()
    }
    fn open_jit_map(&self, _: u32) -> Option<std::fs::File> {
        None
    }
    fn kernel_build_id(&self, _: &[u8]) -> Vec<u8> {
        Vec::new()
    }
    fn kernel_landmark(&self) -> Option<(&'static str, u64)> {
        None
    }
    fn loaded_modules(&self) -> Vec<LoadedModule> {
        self.0.borrow().modules.clone()
    }
    fn module_text(&self, module: &LoadedModule) -> u64 {
        module.base
    }
    #[cfg(feature = "bpf")]
    fn bpf_functions(&self, _: &[crate::files::BpfFunction]) -> Option<Vec<crate::files::BpfFunction>> {
        Some(self.0.borrow().programs.clone())
    }
    #[cfg(feature = "bpf")]
    fn kernel_function(&self, address: u64) -> crate::files::Answer {
        use crate::files::Answer;
        use crate::symbols::kallsyms::{Function, Kallsyms};
        let kernel = &mut *self.0.borrow_mut();
        let Some(questions) = &mut kernel.questions else { return Answer::InList };
        *questions += 1;
        let mut list = Kallsyms::default();
        list.add_lines((KALLSYMS.to_owned() + &kernel.more_symbols).as_bytes());
        list.settle().unwrap();
        match list.find(address) {
            Some(Function { addresses, name, module: b"" }) => {
                Answer::Function(Function { addresses, name, module: b"" })
            }
            Some(_) => Answer::InList,
            None => Answer::NoSymbol,
        }
    }
}
