//! Numbers that must not be mixed.

/// What a recording of eprof calls a DSO. It is never given out again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileNumber(pub u32);
