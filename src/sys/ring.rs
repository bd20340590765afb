//! The ring that the kernel writes records into.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU32, Ordering};

pub(super) const HEAD_OFFSET: usize = 1024;
pub(super) const TAIL_OFFSET: usize = 1032;

/// A header page, then a power of two of data pages.
pub struct Ring {
    base: *mut u8,
    page_size: usize,
    data_size: usize,
}

// SAFETY: the mapping belongs to this value alone, and no thread is special to the kernel.
unsafe impl Send for Ring {}

impl Ring {
    /// Without an event, plain memory for tests.
    pub(super) fn map(event: Option<RawFd>, page_size: usize, pages: usize) -> io::Result<Ring> {
        let data_size =
            page_size.checked_mul(pages).filter(|size| size.is_power_of_two() && *size <= 1 << 30);
        let data_size = data_size.ok_or(io::Error::from_raw_os_error(libc::ENOMEM))?;
        let flags = libc::MAP_SHARED | if event.is_none() { libc::MAP_ANONYMOUS } else { 0 };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice overlaps nothing.
        let base = unsafe {
            libc::mmap(std::ptr::null_mut(), page_size + data_size, access, flags, event.unwrap_or(-1), 0)
        };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        super::memory::add_used(page_size + data_size);
        Ok(Ring { base: base.cast(), page_size, data_size })
    }

    /// The low half of `data_head` or `data_tail`. It is all that matters for a ring below 4 GiB, all
    /// that a 32-bit kernel counts, and all that ppc32 can access atomically.
    fn position(&self, offset: usize) -> &AtomicU32 {
        let low_half = if cfg!(target_endian = "big") { 4 } else { 0 };
        // SAFETY: it is aligned, inside the header page, and accessed only atomically.
        unsafe { AtomicU32::from_ptr(self.base.add(offset + low_half).cast()) }
    }

    /// Shows `read` all waiting records, in two parts if they wrap around the ring's end, and then
    /// gives their room back to the kernel.
    pub fn drain(&mut self, read: &mut dyn FnMut([&[u8]; 2])) {
        let head = self.position(HEAD_OFFSET).load(Ordering::Acquire);
        let tail = self.position(TAIL_OFFSET).load(Ordering::Relaxed);
        let length = (head.wrapping_sub(tail) as usize).min(self.data_size);
        let start = tail as usize & (self.data_size - 1);
        let before_wrap = length.min(self.data_size - start);
        // SAFETY: each lies inside the data pages, between tail and head, where the kernel does not write.
        let part = |start: usize, length| unsafe {
            std::slice::from_raw_parts(self.base.add(self.page_size + start), length)
        };
        read([part(start, before_wrap), part(0, length - before_wrap)]);
        self.position(TAIL_OFFSET).store(head, Ordering::Release);
    }

    /// Plays the kernel's part.
    #[cfg(test)]
    pub fn write(&mut self, bytes: &[u8]) {
        let head = self.position(HEAD_OFFSET).load(Ordering::Relaxed) as usize;
        for (index, &byte) in bytes.iter().enumerate() {
            // SAFETY: the masked position is inside the data pages.
            unsafe {
                self.base.add(self.page_size + (head.wrapping_add(index) & (self.data_size - 1))).write(byte)
            };
        }
        self.position(HEAD_OFFSET).fetch_add(bytes.len() as u32, Ordering::Release);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.position(HEAD_OFFSET).load(Ordering::Relaxed)
            == self.position(TAIL_OFFSET).load(Ordering::Acquire)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        super::memory::remove_used(self.page_size + self.data_size);
        // SAFETY: this is our mapping, and no reference into it outlives `self`.
        unsafe { libc::munmap(self.base.cast(), self.page_size + self.data_size) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_survive_the_rings_end_and_the_counters_wrap() {
        for page_size in [4 << 10, 16 << 10, 64 << 10] {
            let mut ring = Ring::map(None, page_size, 2).unwrap();
            for offset in [HEAD_OFFSET, TAIL_OFFSET] {
                ring.position(offset).store(u32::MAX - 4000, Ordering::Relaxed);
            }
            for round in 0..60u32 {
                let written: Vec<u8> = (0..3000).map(|n| (n * 7 + round) as u8).collect();
                let mut read = Vec::new();
                ring.write(&written);
                ring.drain(&mut |parts| read = parts.concat());
                assert_eq!(read, written, "{page_size} {round}");
            }
        }
    }
}
