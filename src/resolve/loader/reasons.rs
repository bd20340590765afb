//! Tells the user why a DSO lacks names, and where the kernel's came from.

use super::Loader;
use crate::event::DsoId;
use crate::machine::{Machine, KERNEL};

impl Loader {
    pub fn explain(&self, machine: &Machine, id: DsoId) -> String {
        let (dso, places) = (&machine.dsos[id], self.files.places());
        let (reason, wants_file) = (dso.unnamed.reason(), dso.unnamed.wants_file() && !dso.kind.is_jit());
        match self.loaded.get(id).and_then(|loaded| loaded.found.rejected.as_ref()) {
            Some(other) if wants_file || dso.is_kernel() && !dso.has_file => {
                let mark = if dso.identity.build_id.is_empty() { "code" } else { "build ID" };
                format!("{reason}, and the {mark} differs in {other}; give the build that ran")
            }
            _ if !wants_file || places.is_empty() => format!("{reason}; {}", dso.unnamed.remedy(dso.kind)),
            _ if dso.has_file => format!("{reason}, and an unstripped copy is not found in {places}; add its build tree with --sysroot"),
            _ => format!("{reason}, and not found in {places}; add the tree that holds it with --sysroot"),
        }
    }

    pub fn kernel_source(&self, machine: &Machine) -> String {
        match &self.kernel.source[..] {
            _ if machine.run.is_polled() => "none when polling".to_owned(),
            "" if machine.frames.has_named(KERNEL) => "recorded on the board".to_owned(),
            "" if self.loaded.get(KERNEL).is_some_and(|loaded| loaded.is_loaded) => {
                format!("none, {}", machine.dsos[KERNEL].unnamed.reason())
            }
            "" => "not needed yet".to_owned(),
            source => source.to_owned(),
        }
    }
}
