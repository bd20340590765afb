//! From an address to the function that holds it.

use super::dso::{ANONYMOUS, KERNEL, UNMAPPED, VECTORS};
use super::processes::{Context, RECENT_THREADS};
use super::{DsoId, Kind, Model, NameId, News, NO_NAME};
use crate::event::{Mode, Sample};
use crate::symbols::elf::address_of;
use crate::symbols::{demangle, MOST_SYMBOLS};
use crate::text::Escaped;
use std::ops::Range;

pub type FrameId = u32;

/// A function, or an address that has no name. With [`super::Detail`], a place in a function.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub dso: DsoId,
    /// File offsets.
    pub start: u64,
    pub end: u64,
    pub name: NameId,
    /// `file:line`.
    pub line: NameId,
    /// The frame that this one was inlined into.
    pub outer: Option<FrameId>,
}

/// Where an address lies.
#[derive(Clone)]
pub struct Place {
    pub dso: DsoId,
    pub offset: u64,
    pub pid: u32,
    /// The mapping's addresses.
    pub mapped: Range<u64>,
}

/// A recorder has nothing to say of an address without a name or bounds, so one frame, at this offset,
/// stands for all of a file's.
const BARE_ADDRESSES: u64 = u64::MAX;

impl Model {
    /// The names of the sample's thread and process at that time.
    #[inline(always)]
    pub fn context(&mut self, sample: &Sample) -> Context {
        match self.processes.recent[sample.tid as usize % RECENT_THREADS] {
            Some((pid, tid, context)) if pid == sample.pid && tid == sample.tid => context,
            _ => self.switch_context(sample.pid, sample.tid),
        }
    }

    #[inline(never)]
    fn switch_context(&mut self, pid: u32, tid: u32) -> Context {
        let mut context = self.processes.context(pid, tid);
        if context.comm == NO_NAME {
            context.comm = match tid {
                0 => self.processes.comm_id(b"swapper"),
                _ => self.processes.comm_id(format!(":{}", tid as i32).as_bytes()),
            };
        }
        if context.process_comm == NO_NAME {
            context.process_comm = context.comm;
        }
        self.processes.recent[tid as usize % RECENT_THREADS] = Some((pid, tid, context));
        context
    }

    /// The frame of an address of the sample's process or of the kernel.
    #[cfg_attr(board_build, optimize(speed))]
    pub fn frame_at(&mut self, sample: &Sample, mode: Mode, address: u64) -> FrameId {
        let context = self.context(sample);
        self.frame_in(sample.pid, &context, mode, address)
    }

    /// The same, for a caller that has the context at hand.
    #[inline(always)]
    pub fn frame_in(&mut self, pid: u32, context: &Context, mode: Mode, address: u64) -> FrameId {
        match self.cached_frame(context, mode, address) {
            Some(frame) => frame,
            None => self.look_up(pid, context.space_of(mode), mode, address),
        }
    }

    /// The same if it is at hand, which takes no call.
    #[inline(always)]
    pub fn cached_frame(&self, context: &Context, mode: Mode, address: u64) -> Option<FrameId> {
        self.cache.get(context.space_of(mode), address)
    }

    #[inline(never)]
    fn look_up(&mut self, pid: u32, space: u32, mode: Mode, address: u64) -> FrameId {
        if mode == Mode::Kernel && self.is_live {
            self.load_running_kernel(address);
        }
        let place = self.locate(pid, mode, address);
        let frame = self.named_function(&place).unwrap_or_else(|| self.unnamed_function(&place));
        #[cfg(feature = "pc")]
        let frame = self.add_detail(frame, &place);
        self.cache.put(space, address, frame);
        frame
    }

    #[cfg_attr(board_build, optimize(speed))]
    pub fn locate(&mut self, pid: u32, mode: Mode, address: u64) -> Place {
        let place = |dso, offset, mapped| Place { dso, offset, pid, mapped };
        match (mode, if mode == Mode::User { self.processes.find(pid, address) } else { None }) {
            (Mode::Kernel, _) => match self.kernel.modules.find(address) {
                Some(module) => place(module.value, address, module.start..module.end),
                None => place(KERNEL, address, self.kernel.modules.gap_around(address)),
            },
            (Mode::User, Some(span)) if span.value.dso == ANONYMOUS => {
                place(self.jit_of(pid), address, span.start..span.end)
            }
            (Mode::User, Some(span)) => {
                place(span.value.dso, address.wrapping_sub(span.value.bias), span.start..span.end)
            }
            (Mode::User, None) => match self.arch.facts().kernel.vectors.map(|page| &page.addresses) {
                Some(page) if page.contains(&address) => place(VECTORS, address - page.start, page.clone()),
                _ => place(UNMAPPED, address, 0..0),
            },
            _ => place(UNMAPPED, address, 0..0),
        }
    }

    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id as usize]
    }

    /// The name to show, safe for a terminal: the function's, or else the offset.
    pub fn symbol(&self, frame: &Frame) -> String {
        match (frame.name, frame.outer) {
            (NO_NAME, _) => format!("{:#01$x}", frame.start, 2 + 2 * self.arch.word_size()),
            (name, None) => demangle(self.names.get(name)),
            (name, Some(_)) => demangle(self.names.get(name)) + " (inlined)",
        }
    }

    /// The same where no column tells the file.
    pub fn label(&self, id: FrameId) -> String {
        match self.frame(id) {
            frame if frame.name == NO_NAME => {
                format!("{}+{:#x}", Escaped(self.names.get(self.dso(frame.dso).label)), frame.start)
            }
            frame => self.symbol(frame),
        }
    }

    /// A frame, and then those that it was inlined into.
    pub fn with_outer(&self, id: FrameId) -> impl Iterator<Item = FrameId> + '_ {
        std::iter::successors(Some(id), |&id| self.frame(id).outer)
    }

    /// The frame for time that a CPU spent idle without giving samples.
    pub fn idle_frame(&mut self) -> FrameId {
        let name = self.names.intern(b"[idle]");
        self.add_frame(Frame { dso: KERNEL, name, ..Frame::default() })
    }

    pub(super) fn add_frame(&mut self, frame: Frame) -> FrameId {
        if let Some(spare) = self.spare_frames.pop() {
            self.frames[spare as usize] = frame;
            return spare;
        }
        self.frames.push(frame);
        self.frames.len() as FrameId - 1
    }

    /// Forgets the frames without a name that are not in use, if they are many. A stripped program
    /// has one for each address that was ever hit.
    pub fn forget_unnamed_frames(&mut self, is_used: &[bool]) {
        const FEW: usize = 512;
        // With detail, other frames and caches refer to these.
        if self.detail.lines || self.detail.inlines {
            return;
        }
        let is_stale = |id: usize| !is_used[id] && self.frames[id].name == NO_NAME;
        let stale: Vec<FrameId> =
            (0..self.frames.len()).filter(|&id| is_stale(id)).map(|id| id as FrameId).collect();
        if stale.len() < self.spare_frames.len() + FEW {
            return;
        }
        for &id in &stale {
            let Frame { dso, start, .. } = self.frames[id as usize];
            let unnamed = &mut self.dsos[dso as usize].unnamed;
            if unnamed.get(&start) == Some(&id) {
                unnamed.remove(&start);
            }
        }
        self.spare_frames = stale;
        self.cache.clear();
    }

    pub(super) fn named_function(&mut self, place: &Place) -> Option<FrameId> {
        let known = self.dso(place.dso).named.range(..=place.offset).next_back().map(|(_, &frame)| frame);
        if let Some(frame) = known.filter(|&frame| place.offset < self.frame(frame).end) {
            return Some(frame);
        }
        self.load(place);
        let dso = &self.dsos[place.dso as usize];
        let address = match dso.kind {
            Kind::Vectors => {
                let (offsets, name) = self
                    .arch
                    .facts()
                    .kernel
                    .vectors?
                    .helpers
                    .iter()
                    .find(|(offsets, _)| offsets.contains(&place.offset))?;
                let name = self.names.intern(name.as_bytes());
                return self.add_function(place.dso, offsets.clone(), name);
            }
            Kind::Jit(_) => {
                let (addresses, name) = self.jit_function(place.dso, place.offset)?;
                return self.add_function(place.dso, addresses, name);
            }
            Kind::Kernel | Kind::Module if !dso.has_file => {
                let (address, function) = self.kernel.listed(self.names.get(dso.label), dso, place.offset)?;
                let name = self.names.intern(&function.name);
                return self.add_function(place.dso, offsets(place, address, function.addresses), name);
            }
            _ => self.link_address(place)?,
        };
        let symbol = dso.table.find(address)?;
        let offsets = offsets(place, address, symbol.start..symbol.end);
        let name = self.names.intern(symbol.name);
        self.add_function(place.dso, offsets, name)
    }

    /// The address that the file's symbols and tables know this place by.
    pub(super) fn link_address(&self, place: &Place) -> Option<u64> {
        let dso = self.dso(place.dso);
        match dso.is_kernel() {
            true => Some(place.offset.wrapping_sub(dso.shift)),
            false => address_of(&dso.identity.segments, place.offset),
        }
    }

    /// It replaces whatever it overlaps: a JIT reuses addresses.
    pub(super) fn add_function(&mut self, dso: DsoId, offsets: Range<u64>, name: NameId) -> Option<FrameId> {
        if offsets.is_empty() || self.dso(dso).named.len() > MOST_SYMBOLS {
            return None;
        }
        self.forget_functions(dso, offsets.clone());
        let frame =
            self.add_frame(Frame { dso, start: offsets.start, end: offsets.end, name, ..Frame::default() });
        self.dsos[dso as usize].named.insert(offsets.start, frame);
        self.tell(News::Function(frame));
        Some(frame)
    }

    pub(super) fn forget_functions(&mut self, dso: DsoId, offsets: Range<u64>) {
        let dso = &mut self.dsos[dso as usize];
        let overlaps = |(_, &frame): &(&u64, &FrameId)| self.frames[frame as usize].end > offsets.start;
        while let Some((&start, _)) = dso.named.range(..=offsets.end - 1).next_back().filter(overlaps) {
            dso.named.remove(&start);
            self.has_twin_frames = true;
            self.cache.clear();
        }
        let has_bare_addresses =
            matches!(dso.kind, Kind::Jit(_)) && dso.unnamed.remove(&BARE_ADDRESSES).is_some();
        if has_bare_addresses
            || dso.unnamed.range(..=offsets.end - 1).next_back().is_some_and(|last| overlaps(&last))
        {
            self.cache.clear();
        }
    }

    /// One frame for the whole function where its bounds are known, and else one for the address.
    fn unnamed_function(&mut self, place: &Place) -> FrameId {
        let recorded = self.dso(place.dso).bounds.find(place.offset).map(|span| span.start..span.end);
        let bounds = recorded.or_else(|| {
            let address = self.link_address(place)?;
            Some(offsets(place, address, self.tables(place)?.function_bounds(address)?))
        });
        let alone = if self.news.is_some() { BARE_ADDRESSES } else { place.offset };
        let Range { start, end } = bounds.clone().unwrap_or(alone..alone.saturating_add(1));
        if let Some(&frame) = self.dso(place.dso).unnamed.get(&start) {
            return frame;
        }
        let frame = self.add_frame(Frame { dso: place.dso, start, end, ..Frame::default() });
        self.dsos[place.dso as usize].unnamed.insert(start, frame);
        if bounds.is_some() {
            self.tell(News::Function(frame));
        }
        frame
    }
}

/// The offsets of the link-time `addresses`, of which `address` is at `place`.
fn offsets(place: &Place, address: u64, addresses: Range<u64>) -> Range<u64> {
    place.offset.saturating_sub(address.wrapping_sub(addresses.start))
        ..place.offset.saturating_add(addresses.end.wrapping_sub(address))
}
