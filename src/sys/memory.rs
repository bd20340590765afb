//! The one memory budget: eprof's heap and rings together take at most half of what would be
//! available without them. Whatever can grow asks [`has_room`] first.

use super::{now, MILLISECOND};
use crate::text::number_after;
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// What is available changes, so it is read again whenever eprof has grown by this much or an eighth.
const STEP_BYTES: usize = 512 << 10;
/// While the budget is spent, it is read no more often than this.
const RETRY: u64 = 200 * MILLISECOND;

/// The largest that boards with pages of 4 KiB have.
const PAGE_BLOCK_BYTES: u64 = 4 << 20;
/// Small rings, the kernel's names and an unwinder.
const LEAST_USEFUL_BYTES: u64 = 1100 << 10;

const OOM_SETTING: &str = "/proc/self/oom_score_adj";

static USED: AtomicUsize = AtomicUsize::new(0);
/// eprof may grow to this without another look at what is available.
static GRANTED: AtomicUsize = AtomicUsize::new(0);
/// The budget, and when it was worked out.
static LAST_LOOK: Mutex<(usize, u64)> = Mutex::new((0, 0));

pub(super) fn add_used(bytes: usize) {
    USED.fetch_add(bytes, Relaxed);
}

pub(super) fn remove_used(bytes: usize) {
    USED.fetch_sub(bytes, Relaxed);
}

/// Bytes of heap and rings.
pub fn used() -> usize {
    USED.load(Relaxed)
}

pub(super) fn read_start<'a>(path: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = std::fs::File::open(path).ok()?.read(buffer).ok()?;
    Some(&buffer[..length])
}

/// The budget of an eprof that has this much already; `None` without `/proc`.
fn read_budget(used: u64) -> Option<u64> {
    let mut info = [0; 1024];
    let boosts =
        || read_start("/proc/sys/vm/watermark_boost_factor", &mut [0]).is_some_and(|factor| factor != b"0");
    budget_in(read_start("/proc/meminfo", &mut info)?, used, &boosts)
}

/// From Linux 5.0, fragmentation makes the kernel raise its watermarks by a page block, and it kills
/// processes to keep that free. `MemAvailable` does not allow for it.
fn budget_in(info: &[u8], used: u64, boosts_watermarks: &dyn Fn() -> bool) -> Option<u64> {
    let total = available_in(info)? + used;
    let has_four_blocks =
        || number_after(info, b"MemTotal:").is_some_and(|kib| kib << 10 >= 4 * PAGE_BLOCK_BYTES);
    Some(match total < 2 * PAGE_BLOCK_BYTES && has_four_blocks() && boosts_watermarks() {
        true => total.saturating_sub(PAGE_BLOCK_BYTES).max(LEAST_USEFUL_BYTES).min(total / 2),
        false => total / 2,
    })
}

/// Bytes that can be had without swapping. Kernels before 3.14 do not estimate it. Like later ones, count half of the page cache.
fn available_in(info: &[u8]) -> Option<u64> {
    let kib = |key: &[u8]| number_after(info, key);
    let cache = || kib(b"Active(file):").unwrap_or(0) + kib(b"Inactive(file):").unwrap_or(0);
    Some(kib(b"MemAvailable:").or_else(|| Some(kib(b"MemFree:")? + cache() / 2))? << 10)
}

/// All that eprof may take, what it has now included.
pub fn budget() -> usize {
    #[cfg(test)]
    if let Some(budget) = super::fake::budget() {
        return budget;
    }
    let mut last = LAST_LOOK.lock().unwrap_or_else(PoisonError::into_inner);
    let (used, now) = (used(), now());
    if last.1 == 0 || now - last.1 >= RETRY {
        let budget = read_budget(used as u64).unwrap_or(u64::MAX);
        *last = (budget.min(usize::MAX as u64 / 4) as usize, now);
    }
    GRANTED.store(last.0.min(used.saturating_add(STEP_BYTES.max(used / 8))), Relaxed);
    last.0
}

/// Whether eprof may take that much more.
#[inline(never)]
pub fn has_room(bytes: usize) -> bool {
    // Tests share the process, and so what it has used.
    #[cfg(test)]
    if let Some(budget) = super::fake::budget() {
        return bytes < budget;
    }
    let wanted = used().saturating_add(bytes);
    wanted <= GRANTED.load(Relaxed) || wanted <= budget()
}

/// Ends a sentence that begins "it would take", for what [`has_room`] refused.
pub fn too_much() -> &'static str {
    match budget() as u64 >= PAGE_BLOCK_BYTES {
        true => "over half of the available memory",
        false => "more than is safe with so little memory available",
    }
}

/// Makes eprof the first process that the kernel kills when memory runs out. Returns the value that
/// it had, which a workload must get back.
pub fn prefer_as_oom_victim() -> Option<&'static [u8]> {
    static INHERITED: std::sync::OnceLock<Option<Vec<u8>>> = std::sync::OnceLock::new();
    let change = || {
        let inherited = read_start(OOM_SETTING, &mut [0; 16])?.to_vec();
        let written = std::fs::write(OOM_SETTING, "1000");
        written
            .inspect_err(|error| verbose!("cannot write {OOM_SETTING}: {}", crate::message::Cause(error)))
            .ok()
            .map(|()| inherited)
    };
    INHERITED.get_or_init(change).as_deref()
}

/// For a flight recorder, whose memory is fixed and whose record of a shortage is wanted.
#[cfg(feature = "flight")]
pub fn withdraw_as_oom_victim() {
    if let Some(Err(error)) = prefer_as_oom_victim().map(|inherited| std::fs::write(OOM_SETTING, inherited)) {
        note!(
            "eprof dies first if memory runs out: cannot write {OOM_SETTING}: {}",
            crate::message::Cause(&error)
        );
    }
}

/// Bytes; `None` without `/proc`.
#[cfg(feature = "flight")]
pub fn available() -> Option<u64> {
    available_in(read_start("/proc/meminfo", &mut [0; 1024])?)
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(pointer: *mut u8, size: usize, freed: usize) -> *mut u8 {
    #[cfg(test)]
    super::fake::see_allocation(size);
    if !pointer.is_null() {
        add_used(size.wrapping_sub(freed));
    }
    pointer
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        count(unsafe { System.alloc(layout) }, layout.size(), 0)
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        count(unsafe { System.alloc_zeroed(layout) }, layout.size(), 0)
    }

    #[inline(never)]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        count(unsafe { System.realloc(pointer, layout, size) }, size, layout.size())
    }

    #[inline(never)]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        remove_used(layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn an_old_kernels_page_cache_counts_half() {
    let old = b"MemTotal: 64000 kB\nMemFree:  1000 kB\nActive(file): 3000 kB\nInactive(file): 5000 kB\n";
    assert_eq!(available_in(old), Some(5000 << 10));
    assert_eq!(available_in(&[&old[..], b"MemAvailable: 7 kB\n"].concat()), Some(7 << 10));
    assert_eq!(available_in(b""), None);
}

#[test]
fn the_budget_is_half_unless_a_boost_of_the_watermarks_would_leave_less() {
    let kib = |total: u64, available: u64, boosts: bool| {
        let info = format!("MemTotal: {total} kB\nMemAvailable: {available} kB\n");
        budget_in(info.as_bytes(), 100 << 10, &|| boosts).unwrap() >> 10
    };
    assert_eq!(
        [kib(32_000, 19_900, true), kib(32_000, 5900, false), kib(12_000, 3900, true)],
        [10_000, 3000, 2000]
    );
    assert_eq!([kib(32_000, 5996, true), kib(32_000, 4900, true), kib(32_000, 900, true)], [2000, 1100, 500]);
}
