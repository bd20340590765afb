//! Names for the kernel and its modules, from kallsyms or a `System.map`.

#[cfg(feature = "bpf")]
mod bpf;
mod modules;
#[cfg(test)]
mod tests;

use crate::event::DsoId;
#[cfg(feature = "bpf")]
use crate::files::Answer;
use crate::files::{Files, KallsymsError, UnreadKallsyms};
use crate::machine::{Dso, DsoKind, Machine, Place, Unnamed, KERNEL};
use crate::message::Cause;
use crate::symbols::kallsyms::{Function, Kallsyms, Unusable};
use crate::symbols::{Identity, MOST_SYMBOLS};
use crate::text::Escaped;
use std::path::{Path, PathBuf};

const RUNNING: &str = "/proc/kallsyms";

#[derive(Default)]
pub struct KernelSymbols {
    /// Where the names come from, once that is settled.
    pub source: String,
    vmlinux: Option<PathBuf>,
    kallsyms: Option<PathBuf>,
    list: Option<Kallsyms>,
    /// The rest of the running kernel's list, until an address needs it.
    unread: Option<UnreadKallsyms>,
    /// What the running kernel last answered. It is asked for as long as no list is needed.
    #[cfg(feature = "bpf")]
    answer: Option<Function<'static>>,
    /// An address less this is the one in `list`.
    shift: u64,
    has_read_list: bool,
    why_no_list: Unnamed,
    modules: modules::Modules,
    #[cfg(feature = "bpf")]
    programs: bpf::Programs,
    /// The modules whose extent was taken from the running kernel's own list.
    from_running_list: Vec<DsoId>,
}

/// `name` of `[name]`.
pub fn unbracketed(label: &[u8]) -> &[u8] {
    label.strip_prefix(b"[").and_then(|name| name.strip_suffix(b"]")).unwrap_or(label)
}

/// How far the kernel that ran lay from these link-time landmarks.
pub fn shift_from(machine: &Machine, text: Option<u64>, stext: Option<u64>) -> Option<u64> {
    let (is_text, recorded) = machine.kernel_landmark()?;
    Some(recorded.wrapping_sub(if is_text { text } else { stext }?))
}

impl KernelSymbols {
    pub fn new(vmlinux: Option<PathBuf>, kallsyms: Option<PathBuf>) -> KernelSymbols {
        KernelSymbols { vmlinux, kallsyms, ..KernelSymbols::default() }
    }

    pub fn vmlinux(&self) -> Option<PathBuf> {
        self.vmlinux.clone()
    }

    pub fn why_no_list(&self) -> Unnamed {
        self.why_no_list
    }

    pub fn list_for(&self, dso: &Dso) -> Option<&Kallsyms> {
        if dso.is_unloaded { &self.modules.earlier_list } else { &self.list }.as_ref()
    }

    /// Whether the kernel's own functions have names without its file.
    pub fn names_image(&self) -> bool {
        #[cfg(feature = "bpf")]
        if self.answer.is_some() {
            return true;
        }
        self.list.is_some()
    }

    /// The address that the list knows a place by, and its function, if the list gives that to the same DSO.
    pub fn function(&self, machine: &Machine, place: &Place) -> Option<(u64, Function<'_>)> {
        let dso = &machine.dsos[place.dso];
        #[cfg(feature = "bpf")]
        if let Some(answer) = self.answer.as_ref().filter(|answer| answer.addresses.contains(&place.offset)) {
            return (place.dso == KERNEL).then(|| (place.offset, answer.clone()));
        }
        let list = self.list_for(dso)?;
        let address = place.offset.wrapping_sub(if dso.kind == DsoKind::Kernel { self.shift } else { 0 });
        let function = list.find(address)?;
        let is_its_own = match dso.kind {
            DsoKind::Kernel => function.module.is_empty(),
            // In a list from another boot the module may lie elsewhere.
            _ => {
                let first =
                    list.extents.spans().find(|extent| list.module(extent.value) == function.module)?;
                function.module == unbracketed(machine.names.get(dso.label))
                    && (first.start >> 12 == dso.base >> 12 || self.from_running_list.contains(&place.dso))
            }
        };
        is_its_own.then_some((address, function))
    }

    /// Reads the list, or what is left of it.
    fn read_list(&mut self, path: &Path, machine: &Machine, files: &dyn Files, stops_after_text: bool) {
        let name = Escaped::path(path);
        let is_running = path == Path::new(RUNNING);
        let mut list = self.list.take().unwrap_or_default();
        let unread = self.unread.take().map_or_else(
            || files.open_kallsyms(path).map(UnreadKallsyms::new).map_err(KallsymsError::Unreadable),
            Ok,
        );
        match unread.and_then(|unread| unread.read_into(&mut list, stops_after_text)) {
            Ok(unread) => {
                let shift = shift_from(machine, list.landmarks.text, list.landmarks.stext);
                let is_wide = |address: u64| address >> 32 != 0;
                let is_signed = cfg!(feature = "pc") && machine.run.abi.facts().kernel.has_signed_map;
                let listed_wide =
                    is_wide(list.first_function) && !(is_signed && list.first_function >> 32 == 0xffff_ffff);
                let has_other_width = match machine.kernel_landmark() {
                    Some((_, base)) => {
                        is_wide(base) != listed_wide
                            && (listed_wide || !machine.run.abi.facts().kernel.is_linked_low)
                    }
                    None => listed_wide && machine.run.abi.word_size() == 4,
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
                self.why_no_list = Unnamed::Restricted;
                if !is_running {
                    note!("{name} is not used: its addresses are all zero; copy it again as root, with kernel.kptr_restrict below 2");
                }
            }
            Err(KallsymsError::Unreadable(error))
                if is_running && error.kind() == std::io::ErrorKind::PermissionDenied =>
            {
                self.why_no_list = Unnamed::Restricted
            }
            Err(KallsymsError::OverBudget) => {
                self.why_no_list = Unnamed::TooLarge;
                note!("{name} is not used: its symbols would take {}", crate::sys::memory::too_much());
            }
            Err(KallsymsError::Unreadable(error))
                if is_running && error.kind() == std::io::ErrorKind::NotFound =>
            {
                self.why_no_list = Unnamed::NoKallsyms
            }
            Err(KallsymsError::Unusable(Unusable::Empty)) if is_running => {
                self.why_no_list = Unnamed::NoKallsyms
            }
            Err(KallsymsError::Unreadable(error)) => note!("cannot read {name}: {}", Cause(&error)),
            Err(KallsymsError::Unusable(Unusable::Empty)) => {
                note!("{name} is not used: it has no line such as `c0008000 T _stext`")
            }
        }
    }

    /// Reads the list that the user gave, or this machine's if the same kernel runs here.
    pub fn read_for_recording(&mut self, machine: &Machine, files: &dyn Files, was_recorded_here: bool) {
        if !std::mem::replace(&mut self.has_read_list, true) {
            let running = || (was_recorded_here && is_running_kernel(machine, files)).then(|| RUNNING.into());
            if let Some(path) = self.kallsyms.clone().or_else(running) {
                self.read_list(&path, machine, files, false);
            }
        }
    }

    /// Whether the running kernel has told all that its list would of `address`.
    #[cfg(feature = "bpf")]
    pub fn ask_running(&mut self, machine: &mut Machine, files: &dyn Files, address: u64) -> bool {
        if self.list.is_some() || self.kallsyms.is_some() || self.vmlinux.is_some() {
            return false;
        }
        if self.answer.is_some() && machine.frames.named_at(KERNEL, address).is_some() {
            return true;
        }
        let answer = match files.kernel_function(address) {
            Answer::Function(function) => function,
            // The kernel does not know a module that has gone, or a BPF program that it was told not to list.
            Answer::NoSymbol if self.answer.is_some() && machine.modules().find(address).is_none() => {
                self.programs.name(machine, files, None, address);
                return true;
            }
            _ => return false,
        };
        if self.answer.replace(answer).is_none() {
            self.source = "the kernel, by BPF".to_owned();
            verbose!("kernel symbols: {}", self.source);
        }
        true
    }

    /// Reads as much of kallsyms as `address` needs, and takes each module's extent from its symbols.
    pub fn read_running(&mut self, machine: &mut Machine, files: &dyn Files, address: u64) {
        let is_first_time = !std::mem::replace(&mut self.has_read_list, true);
        if is_first_time && (self.vmlinux.is_none() || !self.modules.are_none()) {
            let named = self.kallsyms.clone();
            self.read_list(named.as_deref().unwrap_or(Path::new(RUNNING)), machine, files, named.is_none());
        }
        if self.unread.is_some() && self.list.as_ref().is_some_and(|list| !list.has_passed(address)) {
            self.read_list(Path::new(RUNNING), machine, files, false);
        } else if !is_first_time {
            return;
        }
        if self.unread.is_none() && self.kallsyms.is_none() {
            // The list is of a later moment than the samples that wait.
            self.modules.compare(machine, files);
            self.map_listed(machine, files, true);
        }
    }
}

/// Whether the recording's kernel is the build that runs here, and can be moved to where it lay.
fn is_running_kernel(machine: &Machine, files: &dyn Files) -> bool {
    let recorded = machine.recorded_build_id(KERNEL).map(Identity::from_build_id);
    let (recorded, landmark) =
        (recorded.as_ref().unwrap_or(&machine.dsos[KERNEL].identity), machine.kernel_landmark());
    match recorded.build_id.is_empty() {
        true => files
            .kernel_landmark()
            .is_some_and(|(name, address)| landmark == Some((name == "_text", address))),
        false => landmark.is_some() && recorded.has_build_id(&files.kernel_build_id(b"")),
    }
}
