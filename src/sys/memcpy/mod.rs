//! `memcpy` for the 32-bit boards. Code that is built for size calls it to move each structure, and
//! every sample passes through it. Rust's own spends 45 instructions on a call and five on a word.
//! `board-tests/tests/memcpy.sh` tests these.

// It loads words from any address, which ARMv5 cannot.
#[cfg(all(target_arch = "arm", target_feature = "v7"))]
std::arch::global_asm!(include_str!("arm.s"), options(raw));
#[cfg(target_arch = "powerpc")]
std::arch::global_asm!(include_str!("powerpc.s"), options(raw));
