//! Sizes and maps one ring for each CPU, which all its events share.

use super::sampler::Sampler;
use crate::event::attr::{field, flag};
use crate::event::{Attr, SECOND};
use crate::message::{Cause, Result};
use crate::sys::memory;
use crate::sys::perf::{Control, Kernel};

const SMALLEST_RING: u64 = 32 << 10;
/// What a plain user may lock for each CPU, unless told otherwise.
const LARGEST_RING: u64 = 512 << 10;

impl Sampler {
    pub(super) fn map_rings(&mut self, kernel: &dyn Kernel, pages: Option<usize>) -> Result<()> {
        let bytes_per_second =
            self.events.iter().map(|event| bytes_per_second(&event.attr)).fold(0, u64::saturating_add);
        // A ring holds about half a second, up to 512 KiB, and is drained when it is half full.
        let suitable = (bytes_per_second / 2).clamp(SMALLEST_RING, LARGEST_RING).next_power_of_two() as usize;
        let owner = |cpu: i32| self.fds.iter().find(|(slot, _)| slot.cpu == cpu).map(|(_, event)| event.fd);
        let owners: Vec<_> = self.scope.all_cpus().filter_map(|cpu| Some((cpu, owner(cpu)?))).collect();
        let stack_bytes =
            self.events.iter().map(|event| event.attr.user_stack_bytes as usize).max().unwrap_or(0);
        // A flood of switches must fit until eprof has seen it, and asks for fewer stacks.
        #[cfg(feature = "waits")]
        let suitable = match self.events.iter().any(|event| event.attr.has(flag::CONTEXT_SWITCH)) {
            true => (128 * stack_bytes).next_power_of_two().clamp(LARGEST_RING as usize, 2 << 20),
            // So do page faults come in bursts.
            false if self.events[0].attr.samples(field::ADDR) => {
                (256 * stack_bytes).next_power_of_two().max(suitable)
            }
            false => suitable,
        };
        let wanted_pages = pages.unwrap_or((suitable / kernel.page_size()).max(2));
        let wanted_pages = within_budget(wanted_pages, kernel.page_size(), owners.len(), stack_bytes);
        let mut pages = wanted_pages;
        self.rings = loop {
            match owners
                .iter()
                .map(|&(cpu, fd)| Ok((cpu, kernel.map(fd, pages)?)))
                .collect::<std::io::Result<_>>()
            {
                Ok(rings) => break rings,
                Err(error)
                    if pages > 1 && matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) =>
                {
                    pages /= 2
                }
                Err(error) => {
                    return Err(failure!(
                        "cannot map a sample buffer: {}\nRaise `ulimit -l` or kernel.perf_event_mlock_kb.",
                        Cause(&error)
                    ))
                }
            }
        };
        self.ring_bytes = pages * kernel.page_size();
        if pages < wanted_pages {
            note!(
                "using buffers of {} KiB, not {}: no more can be locked; see `ulimit -l` and kernel.perf_event_mlock_kb",
                self.ring_bytes >> 10,
                (wanted_pages as u64 * kernel.page_size() as u64) >> 10
            );
        }
        for (slot, event) in &self.fds {
            if let Some(&(_, owner)) =
                owners.iter().find(|&&(cpu, owner)| cpu == slot.cpu && owner != event.fd)
            {
                let shared = event.control(&Control::Redirect(owner));
                shared.map_err(|error| {
                    failure!("cannot share the buffer of CPU {}: {}", slot.cpu, Cause(&error))
                })?;
            }
        }
        Ok(())
    }
}

/// The rings get a fifth of the memory budget. Each must hold a few copies of a stack all the same.
fn within_budget(wanted_pages: usize, page_size: usize, rings: usize, stack_bytes: usize) -> usize {
    let most_pages =
        1 << ((memory::budget() / 5 / rings.max(1)).max(4 * stack_bytes) / page_size).max(2).ilog2();
    if wanted_pages > most_pages {
        let kib = |pages: usize| (pages as u64 * page_size as u64) >> 10;
        note!(
            "using buffers of {} KiB, not {}: the board has little memory available",
            kib(most_pages),
            kib(wanted_pages)
        );
    }
    wanted_pages.min(most_pages)
}

/// A guess at one CPU's output.
fn bytes_per_second(attr: &Attr) -> u64 {
    let samples = match attr.has(flag::FREQ) {
        true => attr.period,
        false if attr.is_clock() => SECOND / attr.period,
        false => return u64::MAX,
    };
    let stack = u64::from(attr.user_stack_bytes + 8 * attr.user_registers.count_ones());
    samples
        * (8 + 8 * u64::from(attr.sample_type.count_ones())
            + stack
            + if attr.samples(field::CALLCHAIN) { 128 } else { 0 })
}
