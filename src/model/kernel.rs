//! Names for the kernel and its modules: from kallsyms, a `System.map`, vmlinux and `.ko` files.

use super::dso::KERNEL;
use super::loader::unbracketed;
use super::{Dso, DsoId, Gap, Kind, Model, News};
use crate::arch::Abi;
use crate::event::{Mmap, Mode};
use crate::files::{self, KallsymsError, LoadedModule, UnreadKallsyms};
use crate::message::Cause;
use crate::symbols::kallsyms::{Function, Kallsyms, Unusable};
use crate::symbols::{AddressMap, MOST_SYMBOLS};
use crate::text::Escaped;
use std::path::{Path, PathBuf};

const RUNNING: &str = "/proc/kallsyms";

#[derive(Default)]
pub struct Kernel {
    /// Any other kernel address belongs to the kernel itself.
    pub modules: AddressMap<DsoId>,
    vmlinux: Option<PathBuf>,
    kallsyms: Option<PathBuf>,
    /// Whether the recorded base is `_text` rather than `_stext`, and its address.
    landmark: Option<(bool, u64)>,
    list: Option<Kallsyms>,
    /// The rest of the running kernel's list, until an address needs it.
    unread: Option<UnreadKallsyms>,
    /// An address less this is the one in `list`.
    shift: u64,
    has_read_list: bool,
    /// Why there is no list.
    gap: Gap,
    loaded: Vec<LoadedModule>,
    source: String,
}

impl Kernel {
    pub fn new(vmlinux: Option<PathBuf>, kallsyms: Option<PathBuf>) -> Kernel {
        Kernel { vmlinux, kallsyms, ..Kernel::default() }
    }

    /// Takes the record for the kernel's own image; false for any other.
    pub fn take_image(&mut self, map: &Mmap) -> bool {
        let is_text = map.path.ends_with(b"]_text");
        if is_text || map.path.ends_with(b"]_stext") {
            self.landmark = (map.offset != 0).then_some((is_text, map.offset));
        }
        is_text || map.path.ends_with(b"]_stext") || map.path.starts_with(b"[kernel.kallsyms")
    }

    /// The address that the list knows this one by, and its function, if the list gives that to `dso`.
    pub fn listed(&self, label: &[u8], dso: &Dso, address: u64) -> Option<(u64, Function<'_>)> {
        let list = self.list.as_ref()?;
        let address = if dso.kind == Kind::Kernel { address.wrapping_sub(self.shift) } else { address };
        let function = list.find(address)?;
        let is_its_own = match dso.kind {
            Kind::Kernel => function.module.is_empty(),
            // In a list from another boot the module may lie elsewhere.
            _ => {
                let first =
                    list.extents.spans().find(|extent| list.module(extent.value) == function.module)?;
                function.module == unbracketed(label)
                    && (dso.is_from_running_list || first.start >> 12 == dso.base >> 12)
            }
        };
        is_its_own.then_some((address, function))
    }

    /// How far the kernel that ran lay from these link-time landmarks.
    fn shift_from(&self, text: Option<u64>, stext: Option<u64>) -> Option<u64> {
        let (is_text, recorded) = self.landmark?;
        Some(recorded.wrapping_sub(if is_text { text } else { stext }?))
    }

    /// Reads the list, or what is left of it.
    fn read_list(&mut self, path: &Path, arch: Abi, stops_after_text: bool) {
        let name = Escaped::path(path);
        let is_running = path == Path::new(RUNNING);
        let mut list = self.list.take().unwrap_or_default();
        let unread = self.unread.take().map_or_else(|| UnreadKallsyms::open(path), Ok);
        match unread.and_then(|unread| unread.read_into(&mut list, stops_after_text)) {
            Ok(unread) => {
                let shift = self.shift_from(list.landmarks.text, list.landmarks.stext);
                let is_wide = |address: u64| address >> 32 != 0;
                let listed_wide = is_wide(list.first_function);
                let has_other_width = match self.landmark {
                    Some((_, base)) => {
                        is_wide(base) != listed_wide && (listed_wide || !arch.facts().kernel.is_linked_low)
                    }
                    None => listed_wide && arch.word_size() == 4,
                };
                if has_other_width || shift.is_some_and(|shift| shift % 4096 != 0) {
                    return note!("{name} is not used: its addresses are those of another kernel");
                }
                if !is_running {
                    let base = if shift.is_some() { "" } else { ", or where that kernel lay" };
                    note!("{name} is taken on trust: a list does not say which build it is of{base}; -k VMLINUX is checked");
                }
                self.shift = shift.unwrap_or(0);
                self.source = format!("{name} ({})", list.functions);
                verbose!("kernel symbols: {}, moved by {:#x}", self.source, self.shift);
                (self.list, self.unread) = (Some(list), unread);
            }
            Err(KallsymsError::Unusable(Unusable::TooMany)) => {
                note!("{name} is not used: it has more than {MOST_SYMBOLS} symbols")
            }
            Err(KallsymsError::Unusable(Unusable::Hidden)) => {
                self.gap = Gap::Restricted;
                if !is_running {
                    note!("{name} is not used: its addresses are all zero; copy it again as root, with kernel.kptr_restrict below 2");
                }
            }
            Err(KallsymsError::Unreadable(error))
                if is_running && error.kind() == std::io::ErrorKind::PermissionDenied =>
            {
                self.gap = Gap::Restricted
            }
            Err(KallsymsError::OverBudget) => {
                self.gap = Gap::TooLarge;
                note!("{name} is not used: its symbols would take over half of the available memory");
            }
            Err(KallsymsError::Unreadable(error))
                if is_running && error.kind() == std::io::ErrorKind::NotFound =>
            {
                self.gap = Gap::NoKallsyms
            }
            Err(KallsymsError::Unusable(Unusable::Empty)) if is_running => self.gap = Gap::NoKallsyms,
            Err(KallsymsError::Unreadable(error)) => note!("cannot read {name}: {}", Cause(&error)),
            Err(KallsymsError::Unusable(Unusable::Empty)) => {
                note!("{name} is not used: it has no line such as `c0008000 T _stext`")
            }
        }
    }
}

impl Model {
    /// Where the kernel's names come from, or why there are none.
    pub fn kernel_source(&self) -> String {
        let dso = self.dso(KERNEL);
        match &self.kernel.source[..] {
            "" if !dso.named.is_empty() => "recorded on the board".to_owned(),
            "" if dso.is_loaded => format!("none, {}", dso.gap.reason()),
            "" => "not needed yet".to_owned(),
            source => source.to_owned(),
        }
    }

    /// Reads as much of kallsyms as `address` needs, and takes each module's extent from its symbols.
    pub(super) fn load_running_kernel(&mut self, address: u64) {
        let kernel = &mut self.kernel;
        let is_first_time = !std::mem::replace(&mut kernel.has_read_list, true);
        if is_first_time {
            kernel.loaded = files::loaded_modules();
            if kernel.vmlinux.is_none() || !kernel.loaded.is_empty() {
                let named = kernel.kallsyms.clone();
                kernel.read_list(named.as_deref().unwrap_or(Path::new(RUNNING)), self.arch, named.is_none());
            }
        }
        if kernel.unread.is_some() && kernel.list.as_ref().is_some_and(|list| !list.has_passed(address)) {
            kernel.read_list(Path::new(RUNNING), self.arch, false);
        } else if !is_first_time {
            return;
        }
        let Some(list) = self.kernel.list.take() else { return };
        let mut modules = AddressMap::default();
        for extent in list.extents.spans() {
            let name = list.module(extent.value);
            // BPF programs and trampolines are listed like modules, and have no base.
            let base = self
                .kernel
                .loaded
                .iter()
                .find(|module| module.name == *name)
                .map_or(extent.start, LoadedModule::text_address);
            if !name.is_empty() {
                let path = [b"[", name, b"]"].concat();
                let map = Mmap { mode: Mode::Kernel, start: base, path: &path, ..Mmap::default() };
                let dso = self.dso_for(Kind::Module, &map);
                modules.insert(extent.start, extent.end, dso);
                self.dsos[dso as usize].is_from_running_list = self.kernel.kallsyms.is_none();
                self.tell(News::Module { start: extent.start, end: extent.end, dso });
            }
        }
        if self.kernel.kallsyms.is_none() {
            self.kernel.modules = modules;
        }
        self.kernel.list = Some(list);
    }

    /// A module that came or went makes the list wrong.
    pub(super) fn refresh_modules(&mut self) {
        if !self.kernel.has_read_list || self.kernel.list.is_none() {
            return;
        }
        let loaded = files::loaded_modules();
        if loaded == self.kernel.loaded {
            return;
        }
        // Another build may come back under the same name, at the same address.
        let is_loaded = |dso: &Dso| {
            loaded.iter().any(|module| {
                module.name == unbracketed(self.names.get(dso.label)) && self.kernel.loaded.contains(module)
            })
        };
        self.dso_by_key.retain(|_, id| {
            self.dsos[*id as usize].kind != Kind::Module || is_loaded(&self.dsos[*id as usize])
        });
        (self.kernel.has_read_list, self.kernel.list, self.kernel.unread) = (false, None, None);
        self.cache.clear();
    }

    pub(super) fn load_kernel_code(&mut self, id: DsoId) {
        let is_image = id == KERNEL;
        let named = self.kernel.vmlinux.clone().filter(|_| is_image);
        if !self.is_live && !std::mem::replace(&mut self.kernel.has_read_list, true) {
            let is_same_kernel = || self.local_root().is_some() && self.is_running_kernel();
            if let Some(path) =
                self.kernel.kallsyms.clone().or_else(|| is_same_kernel().then(|| RUNNING.into()))
            {
                self.kernel.read_list(&path, self.arch, false);
            }
        }
        let dso = &mut self.dsos[id as usize];
        let name = unbracketed(self.names.get(dso.label));
        let is_listed = self.kernel.list.as_ref().is_some_and(|list| is_image || list.has_module(name));
        if is_listed || dso.gap == Gap::Unread {
            dso.gap = if is_listed { Gap::BetweenSymbols } else { self.kernel.gap };
        }
        let needs_dwarf = is_image && (self.detail.lines || self.detail.inlines);
        if is_listed && named.is_none() && !needs_dwarf {
            return;
        }

        let file_name = if is_image { b"vmlinux".to_vec() } else { [name, b".ko"].concat() };
        self.find_files(id, &file_name, None, named.as_deref());
        let dso = &self.dsos[id as usize];
        if let Some(named) = named.filter(|_| dso.found.code.is_none() && dso.found.debug.is_none()) {
            let mark = if dso.found.rejected.is_some() { "build ID" } else { "architecture" };
            note!(
                "{} is not used: its {mark} differs from that of the kernel that ran",
                Escaped::path(&named)
            );
        }
        let Some(symtab) =
            dso.found.debug.as_ref().or(dso.found.code.as_ref()).and_then(|file| file.symtab())
        else {
            return;
        };
        let address = |name: &[u8]| symtab.find(name).map(|symbol| symbol.value);
        let shift = match is_image {
            true => self.kernel.shift_from(address(b"_text"), address(b"_stext")).or((!self
                .arch
                .facts()
                .kernel
                .moves_at_boot)
                .then_some(0)),
            false => Some(dso.base).filter(|&base| base != 0),
        };
        let Some(shift) = shift else {
            self.dsos[id as usize].gap = Gap::NoKernelBase;
            return;
        };
        self.dsos[id as usize].shift = shift;
        self.read_symbols(id);
        if is_image {
            self.kernel.source = format!("{} ({})", self.dso(id).found.origin, self.dso(id).table.count());
        }
    }

    /// Whether the recording's kernel is the build that runs here, and can be moved to where it lay.
    fn is_running_kernel(&self) -> bool {
        let recorded = self
            .build_ids
            .get(&self.dso(KERNEL).path.into())
            .map(|&id| files::Identity::from_build_id(self.names.get(id)));
        let recorded = recorded.as_ref().unwrap_or(&self.dso(KERNEL).identity);
        let is_same_base = || {
            files::first_landmark()
                .is_some_and(|(name, address)| self.kernel.landmark == Some((name == "_text", address)))
        };
        match recorded.build_id.is_empty() {
            true => is_same_base(),
            false => self.kernel.landmark.is_some() && recorded.has_build_id(&files::kernel_build_id(b"")),
        }
    }
}
