//! Finds out which build a DSO is.

use super::Loader;
use crate::event::{DsoId, Mmap};
use crate::files::live::{Mapped, Missing};
use crate::machine::{DsoKind, Machine, Place, Unnamed};
use crate::resolve::kernel::unbracketed;
use crate::symbols::elf::Elf;
use crate::symbols::Identity;

impl Loader {
    /// Copying a new build over a program leaves its path and inode as they were.
    pub fn is_overwritten(&self, dso: DsoId, map: &Mmap) -> bool {
        let is_file = map.path.starts_with(b"/");
        let Some(loaded) = self.loaded.get(dso).filter(|loaded| is_file && loaded.is_identified) else {
            return false;
        };
        let addresses = map.start..map.start.saturating_add(map.length);
        let mapped =
            Mapped { pid: map.pid, addresses, path: map.path, inode: map.inode, generation: 0, time: 0 };
        self.files.stamp(&mapped).is_some_and(|now| Some(now) != loaded.stamp)
    }

    pub fn identify_only(&mut self, machine: &mut Machine, place: &Place) {
        if machine.dsos[place.dso].kind != DsoKind::Unmapped && self.identify(machine, place) {
            machine.mark_described(place.dso);
        }
    }

    /// On the running machine, opens the very file that is mapped. False if that was done before.
    pub(super) fn identify(&mut self, machine: &mut Machine, place: &Place) -> bool {
        let loaded = self.loaded.of(place.dso);
        if std::mem::replace(&mut loaded.is_identified, true) {
            return false;
        }
        let (is_live, recorded) =
            (machine.is_live(), machine.recorded_build_id(place.dso).map(Identity::from_build_id));
        let dso = &mut machine.dsos[place.dso];
        let path = machine.names.get(dso.path);
        let mapped = Mapped {
            pid: place.pid,
            addresses: place.mapped.clone(),
            path,
            inode: dso.inode,
            generation: dso.generation,
            time: dso.mapped_at,
        };
        match dso.kind {
            _ if !is_live => {
                if let Some(recorded) = recorded.filter(|_| dso.identity.build_id.is_empty()) {
                    dso.identity = recorded;
                }
            }
            DsoKind::Kernel => dso.identity = Identity::from_build_id(&self.files.kernel_build_id(b"")),
            DsoKind::Module if dso.is_unloaded => {}
            DsoKind::Module => {
                dso.identity = Identity::from_build_id(&self.files.kernel_build_id(unbracketed(path)))
            }
            DsoKind::Memory | DsoKind::Vectors => {
                dso.image = self.files.copy_memory(&mapped).unwrap_or_default()
            }
            DsoKind::File => match self.files.open_mapped(&mapped, &loaded.trail) {
                Ok((file, stamp)) => (loaded.found.code, loaded.stamp) = (Some(file), Some(stamp)),
                Err(Missing::Replaced) => dso.unnamed = Unnamed::Replaced,
                Err(Missing::NotFound) => dso.unnamed = Unnamed::NotFound,
                Err(Missing::Unmounted) => dso.unnamed = Unnamed::Unmounted,
                Err(Missing::Unreadable) => {
                    (dso.unnamed, loaded.stamp) = (Unnamed::Unreadable, self.files.stamp(&mapped))
                }
            },
            DsoKind::Jit(_) | DsoKind::Unmapped => {}
        }
        if !dso.image.is_empty() {
            loaded.found.code = Elf::parse(Box::new(dso.image.clone()));
        }
        if let Some(file) = &loaded.found.code {
            dso.identity = Identity::of(file);
        }
        true
    }
}
