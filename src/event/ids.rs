//! Numbers that must not be mixed. Each but [`FileNumber`] indexes a vector.

use std::ops::{Index, IndexMut};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub u32);

        #[allow(dead_code, reason = "not every kind of ID needs both")]
        impl $name {
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            pub fn up_to(count: usize) -> impl Iterator<Item = $name> + Clone {
                (0..count as u32).map($name)
            }
        }

        impl<T> Index<$name> for Vec<T> {
            type Output = T;

            #[inline(always)]
            fn index(&self, id: $name) -> &T {
                &self[id.0 as usize]
            }
        }

        impl<T> IndexMut<$name> for Vec<T> {
            #[inline(always)]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0 as usize]
            }
        }
    )*};
}

ids! {
    /// Something that holds code: a file, the kernel, a module, or a process's anonymous memory.
    DsoId,
    /// A function, or the code of a DSO whose functions are not known.
    FrameId,
    /// The name of a symbol, a file or a source line. The default is the empty one.
    NameId,
    /// A thread's name. The default is the empty one.
    CommId,
    /// In a profile: an event with the threads that are counted together.
    ThreadId,
    /// In a profile: such a thread with one stack.
    EntryId,
}

/// What a recording of eprof calls a DSO. Unlike a [`DsoId`], it is never given out again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileNumber(pub u32);

impl NameId {
    pub const NONE: NameId = NameId(0);
}

impl CommId {
    pub const NONE: CommId = CommId(0);
}
