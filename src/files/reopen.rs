//! An ELF file that is open only while it is being read: see [`held`]. It is read and never mapped,
//! since a mapped file that shrinks raises SIGBUS.

use super::live::{names_of_mapping, Stamp};
use super::{note_failure, open_regular};
use crate::symbols::elf::{Elf, Source};
use crate::sys::{held, memory};
use crate::text::Escaped;
use std::cell::{Cell, RefCell};
use std::fs::{File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

/// A smaller piece is read whatever the budget says.
const SMALL_PIECE_BYTES: usize = 128 << 10;

thread_local! {
static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a file could not be opened again, since the last call. Another process may lead to it later.
pub fn take_failed_reopening() -> bool {
    HAS_FAILED.take()
}

/// The process that needed a mapped file last, and the start and end of its mapping. They lead to a
/// file that was deleted, or that lies in another root.
pub type Trail = Rc<Cell<(u32, u64, u64)>>;

pub struct Reopening {
    file: RefCell<Weak<File>>,
    /// The name that led to it last.
    name: RefCell<PathBuf>,
    mapping: Option<(PathBuf, Trail)>,
    size: u64,
    version: (u64, u64, Stamp),
}

fn version(file: &Metadata) -> (u64, u64, Stamp) {
    (file.dev(), file.ino(), Stamp::of(file))
}

impl Reopening {
    /// `mapping` holds the file's path as its processes see it.
    pub fn elf(file: File, name: &Path, mapping: Option<(PathBuf, Trail)>) -> Option<Elf> {
        let metadata = file.metadata().inspect_err(|error| note_failure(name, error)).ok()?;
        let (file, name) = (held::hold(file).into(), name.to_owned().into());
        Elf::parse(Box::new(Reopening {
            file,
            name,
            mapping,
            size: metadata.len(),
            version: version(&metadata),
        }))
    }

    fn open(&self) -> Option<Rc<File>> {
        if let Some(file) = self.file.borrow().upgrade() {
            return Some(file);
        }
        let open = |name: &Path| {
            let file = open_regular(name).inspect_err(|error| note_failure(name, error)).ok()?;
            (version(&file.metadata().ok()?) == self.version).then_some(file)
        };
        let through_process = || {
            let (path, trail) = self.mapping.as_ref()?;
            let (pid, start, end) = trail.get();
            names_of_mapping(pid, start..end, path).into_iter().find_map(|name| {
                let file = open(&name)?;
                self.name.replace(name);
                Some(file)
            })
        };
        let by_last_name = open(&self.name.borrow());
        let Some(file) = by_last_name.or_else(through_process) else {
            HAS_FAILED.set(true);
            return None;
        };
        self.file.replace(held::hold(file));
        self.file.borrow().upgrade()
    }
}

impl Source for Reopening {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> bool {
        // The buffer is counted already, but takes no memory until it is written.
        if buffer.len() > SMALL_PIECE_BYTES && !memory::has_room(0) {
            note_once!(
                "names or stacks will be missing: a table of {} would take {}",
                Escaped::path(&self.name.borrow()),
                memory::too_much()
            );
            return false;
        }
        let read = self.open().map(|file| file.read_exact_at(buffer, offset));
        read.is_some_and(|read| read.inspect_err(|error| note_failure(&self.name.borrow(), error)).is_ok())
    }
}
