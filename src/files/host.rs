//! The one way in which names are looked for: [`Files`], and the machine that eprof runs on as one.

#[cfg(feature = "bpf")]
use super::kernel_lookup::{Answer, KernelLookup};
use super::live::{self, Mapped, Missing, Stamp};
#[cfg(feature = "pc")]
use super::split_dwarf::{Skeleton, SplitDwarf, SplitUnit};
use super::{kernel, reopen, ClockHistory, Finder, Found, LoadedModule, Trail, Wanted};
use crate::symbols::elf::Elf;
use crate::sys::machine::{names, Names};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub trait Files {
    /// The files of one build. `code` is the file itself, where the caller has it already, and `named`
    /// one that the user gave.
    fn find(&mut self, wanted: &Wanted, code: Option<Elf>, named: Option<&Path>) -> Found;
    /// Any regular file at a device path, such as a JIT's map.
    fn open_plain(&self, path: &[u8], local_root: Option<&PathBuf>) -> Option<File>;
    fn open_kallsyms(&self, path: &Path) -> io::Result<Box<dyn Read>>;
    /// The sysroots, for a message; empty if there is none.
    fn places(&self) -> String;
    #[cfg(feature = "pc")]
    fn split_unit(&mut self, program: &mut SplitDwarf, unit: &Skeleton) -> crate::message::Result<SplitUnit> {
        program.unit(unit, &mut |_| Vec::new())
    }

    // The rest ask the running machine.

    fn uname(&self) -> Names;
    /// Call it before each batch. Returns whether a file could not be read during the last.
    fn begin_batch(&mut self) -> bool;
    fn open_mapped(&mut self, mapped: &Mapped, trail: &Trail) -> Result<(Elf, Stamp), Missing>;
    fn stamp(&self, mapped: &Mapped) -> Option<Stamp>;
    fn copy_memory(&self, mapped: &Mapped) -> Option<Vec<u8>>;
    /// The folder that a process sees as `/`.
    fn root_of(&self, pid: u32) -> PathBuf;
    fn open_jit_map(&self, pid: u32) -> Option<File>;
    /// Of a module, or of the kernel itself for the empty name.
    fn kernel_build_id(&self, module: &[u8]) -> Vec<u8>;
    fn kernel_landmark(&self) -> Option<(&'static str, u64)>;
    fn loaded_modules(&self) -> Vec<LoadedModule>;
    fn module_text(&self, module: &LoadedModule) -> u64;
    /// `None` if the kernel does not tell. Programs that are `known` are not asked about again.
    #[cfg(feature = "bpf")]
    fn bpf_functions(&self, known: &[kernel::BpfFunction]) -> Option<Vec<kernel::BpfFunction>>;
    /// What the kernel says of an address without its list.
    #[cfg(feature = "bpf")]
    fn kernel_function(&self, address: u64) -> Answer;
}

#[derive(Default)]
pub struct Host {
    finder: Finder,
    clock: ClockHistory,
    #[cfg(feature = "search")]
    search: super::search::Search,
    #[cfg(feature = "bpf")]
    lookup: std::cell::OnceCell<Option<KernelLookup>>,
}

impl Host {
    pub fn new(sysroots: Vec<PathBuf>) -> Host {
        Host { finder: Finder::new(sysroots), ..Host::default() }
    }
}

impl Files for Host {
    fn find(&mut self, wanted: &Wanted, code: Option<Elf>, named: Option<&Path>) -> Found {
        self.finder.find(wanted, code, named)
    }

    fn open_plain(&self, path: &[u8], local_root: Option<&PathBuf>) -> Option<File> {
        self.finder.open_plain(path, local_root)
    }

    fn open_kallsyms(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(File::open(path)?))
    }

    fn places(&self) -> String {
        self.finder.places()
    }

    #[cfg(feature = "pc")]
    fn split_unit(&mut self, program: &mut SplitDwarf, unit: &Skeleton) -> crate::message::Result<SplitUnit> {
        program.unit(unit, &mut |name| self.finder.named(name))
    }

    fn uname(&self) -> Names {
        names()
    }

    fn begin_batch(&mut self) -> bool {
        self.clock.observe();
        reopen::take_failed_reopening()
    }

    fn open_mapped(&mut self, mapped: &Mapped, trail: &Trail) -> Result<(Elf, Stamp), Missing> {
        let located = mapped.locate();
        #[cfg(feature = "search")]
        let located = match located {
            Err(Missing::NotFound) => self.search.find(mapped),
            located => located,
        };
        mapped.open(located?, &mut self.clock, trail)
    }

    fn stamp(&self, mapped: &Mapped) -> Option<Stamp> {
        mapped.stamp()
    }

    fn copy_memory(&self, mapped: &Mapped) -> Option<Vec<u8>> {
        mapped.copy_memory()
    }

    fn root_of(&self, pid: u32) -> PathBuf {
        live::root_of(pid)
    }

    fn open_jit_map(&self, pid: u32) -> Option<File> {
        live::open_jit_map(pid)
    }

    fn kernel_build_id(&self, module: &[u8]) -> Vec<u8> {
        kernel::kernel_build_id(module)
    }

    fn kernel_landmark(&self) -> Option<(&'static str, u64)> {
        kernel::first_landmark()
    }

    fn loaded_modules(&self) -> Vec<LoadedModule> {
        kernel::loaded_modules()
    }

    fn module_text(&self, module: &LoadedModule) -> u64 {
        module.text_address()
    }

    #[cfg(feature = "bpf")]
    fn bpf_functions(&self, known: &[kernel::BpfFunction]) -> Option<Vec<kernel::BpfFunction>> {
        kernel::bpf_functions(known)
    }

    #[cfg(feature = "bpf")]
    fn kernel_function(&self, address: u64) -> Answer {
        // A PC reads the list in a moment.
        let open = || (!cfg!(feature = "pc")).then(KernelLookup::open)?;
        self.lookup.get_or_init(open).as_ref().map_or(Answer::InList, |lookup| lookup.function(address))
    }
}
