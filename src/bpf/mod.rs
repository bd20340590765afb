//! BPF objects: check, prologue, load. Nothing else in eprof needs them.

/// One of our own objects, for this machine's byte order and word size.
macro_rules! prebuilt {
    ($name:literal) => {{
        #[cfg(all(target_endian = "little", target_pointer_width = "32"))]
        let bytes = packed!(include_bytes!(concat!("../../bpf-prebuilt/el32/", $name)));
        #[cfg(all(target_endian = "little", target_pointer_width = "64"))]
        let bytes = packed!(include_bytes!(concat!("../../bpf-prebuilt/el64/", $name)));
        #[cfg(all(target_endian = "big", target_pointer_width = "32"))]
        let bytes = packed!(include_bytes!(concat!("../../bpf-prebuilt/eb32/", $name)));
        #[cfg(all(target_endian = "big", target_pointer_width = "64"))]
        let bytes = packed!(include_bytes!(concat!("../../bpf-prebuilt/eb64/", $name)));
        $crate::embedded::unpack(bytes)
    }};
}

pub mod augmenter;
mod code;
mod filter;
mod load;
pub mod matcher;
mod object;
mod prologue;
mod refusal;
#[cfg(test)]
mod tests;

#[cfg(feature = "checks")]
pub use filter::resolve;
pub use filter::Filter;
#[allow(unused_imports)]
pub use load::{available, is_supported};
