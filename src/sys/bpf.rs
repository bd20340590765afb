//! `bpf(2)`: maps and programs.

use super::checked;
use super::process::set_limit;
use nix::sys::resource::{getrlimit, Resource, RLIM_INFINITY};
use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

const MAP_CREATE: u32 = 0;
const MAP_LOOKUP: u32 = 1;
const MAP_UPDATE: u32 = 2;
const PROGRAM_LOAD: u32 = 5;
const PROGRAM_RUN: u32 = 10;
const PROGRAM_NEXT_ID: u32 = 11;
const PROGRAM_OPEN: u32 = 13;
const OBJECT_INFO: u32 = 15;
const MAP_FREEZE: u32 = 22;

/// That of eprof's own programs.
pub const LICENSE: &CStr = c"Dual MIT/GPL";

#[derive(Clone, Copy, PartialEq)]
pub enum ProgramKind {
    /// For uprobes too.
    Kprobe = 2,
    Tracepoint = 5,
}

/// The start of `bpf_attr` for a new map, which is also how an object defines one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct MapShape {
    pub kind: u32,
    pub key_size: u32,
    pub value_size: u32,
    pub entries: u32,
    pub flags: u32,
}

#[repr(C)]
struct Element {
    map: u32,
    padding: u32,
    key: u64,
    value: u64,
}

#[derive(Default)]
#[repr(C)]
struct Load {
    kind: u32,
    instruction_count: u32,
    instructions: u64,
    license: u64,
    log_level: u32,
    log_size: u32,
    log: u64,
    kernel_version: u32,
    flags: u32,
}

pub struct Refusal {
    pub error: io::Error,
    /// The limit on locked memory could not be lifted for a second try.
    pub is_locking_limited: bool,
}

/// Before Linux 5.11, maps and programs count as locked memory, and the usual limit holds few. It is
/// lifted only for the call, so that no workload inherits that.
///
/// # Safety
/// `attr` is `size` bytes of what `command` takes, and its pointers are good for what the kernel does.
unsafe fn call(command: u32, attr: *const u8, size: usize) -> Result<RawFd, Refusal> {
    // SAFETY: the caller's promise.
    let attempt = || checked(unsafe { libc::syscall(libc::SYS_bpf, command as usize, attr, size) });
    let (mut result, mut is_locking_limited) = (attempt(), false);
    if result.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EPERM)) {
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_MEMLOCK) {
            is_locking_limited = set_limit(Resource::RLIMIT_MEMLOCK, RLIM_INFINITY, RLIM_INFINITY).is_err();
            result = attempt();
            // Lowering a limit cannot fail.
            let _ = set_limit(Resource::RLIMIT_MEMLOCK, soft, hard);
        }
    }
    result.map(|fd| fd as RawFd).map_err(|error| Refusal { error, is_locking_limited })
}

pub struct Map {
    fd: OwnedFd,
    shape: MapShape,
}

impl Map {
    pub fn create(shape: MapShape) -> Result<Map, Refusal> {
        // SAFETY: the attribute holds no pointer, and the result is a new descriptor.
        let fd = unsafe {
            OwnedFd::from_raw_fd(call(MAP_CREATE, (&raw const shape).cast(), size_of::<MapShape>())?)
        };
        Ok(Map { fd, shape })
    }

    pub fn fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }

    /// Only for a hash, an array or an array of perf events, with keys of 32 bits.
    pub fn set(&self, key: u32, value: &[u8]) -> Result<(), Refusal> {
        // SAFETY: the kernel only reads the value.
        unsafe { self.access(MAP_UPDATE, key, value.as_ptr(), value.len()) }
    }

    /// The same. After a failure, `value` is as it was.
    pub fn get(&self, key: u32, value: &mut [u8]) {
        // SAFETY: the value may be written.
        let _ = unsafe { self.access(MAP_LOOKUP, key, value.as_mut_ptr(), value.len()) };
    }

    /// # Safety
    /// The `size` bytes at `value` are good for what `command` does with them.
    unsafe fn access(&self, command: u32, key: u32, value: *const u8, size: usize) -> Result<(), Refusal> {
        let MapShape { kind, key_size, value_size, .. } = self.shape;
        if !matches!(kind, 1 | 2 | 4) || key_size != 4 || value_size as usize != size {
            return Err(Refusal {
                error: io::Error::from_raw_os_error(libc::EINVAL),
                is_locking_limited: false,
            });
        }
        let (key, value) = (&raw const key as usize as u64, value as usize as u64);
        let attr = Element { map: self.fd() as u32, padding: 0, key, value };
        // SAFETY: the kernel takes a key and a value of the map's sizes, which these have.
        unsafe { call(command, (&raw const attr).cast(), size_of::<Element>()) }.map(drop)
    }

    /// Nothing can change it afterwards.
    pub fn freeze(&self) -> Result<(), Refusal> {
        // SAFETY: the attribute is one descriptor.
        unsafe { call(MAP_FREEZE, (&raw const self.fd).cast(), size_of::<RawFd>()) }.map(drop)
    }
}

/// The verifier writes a C string into `log`.
pub fn load(
    kind: ProgramKind,
    code: &[u8],
    license: &CStr,
    log_level: u32,
    log: &mut [u8],
) -> Result<OwnedFd, Refusal> {
    let log_size = log.len() as u32;
    let attr = Load {
        kind: kind as u32,
        log_level,
        log_size,
        log: log.as_mut_ptr() as usize as u64,
        ..Load::default()
    };
    // SAFETY: the log may be written, and has that size.
    unsafe { load_code(attr, code, license) }
}

/// # Safety
/// The log of `attr`, if it has one, is good for its size.
#[inline(always)]
unsafe fn load_code(mut attr: Load, code: &[u8], license: &CStr) -> Result<OwnedFd, Refusal> {
    (attr.instructions, attr.instruction_count) = (code.as_ptr() as usize as u64, (code.len() / 8) as u32);
    attr.license = license.as_ptr() as usize as u64;
    // SAFETY: the code comes with its length, the licence is a C string, and the result is a new descriptor.
    unsafe { Ok(OwnedFd::from_raw_fd(call(PROGRAM_LOAD, (&raw const attr).cast(), size_of::<Load>())?)) }
}

/// A program that is attached to nothing, and runs only when it is called.
pub struct Callable(OwnedFd);

impl Callable {
    pub fn load(code: &[u8]) -> Option<Callable> {
        const KIND: u32 = 31;
        const MAY_SLEEP: u32 = 1 << 4;
        let attr = Load { kind: KIND, flags: MAY_SLEEP, ..Load::default() };
        // SAFETY: it has no log.
        unsafe { load_code(attr, code, LICENSE) }.ok().map(Callable)
    }

    /// Whether it ran.
    pub fn call(&self) -> bool {
        let mut descriptor_and_result = [self.0.as_raw_fd(), 0];
        // SAFETY: the kernel reads the first number and writes the second.
        unsafe { call(PROGRAM_RUN, (&raw mut descriptor_and_result).cast(), 8) }.is_ok()
    }
}

/// The ID of the loaded program that follows this one, or of the first after zero.
pub fn next_program(id: u32) -> io::Result<Option<u32>> {
    let mut ids = [id, 0];
    // SAFETY: the kernel reads the first number and writes the second.
    match unsafe { call(PROGRAM_NEXT_ID, (&raw mut ids).cast(), size_of_val(&ids)) } {
        Ok(_) => Ok(Some(ids[1])),
        Err(Refusal { error, .. }) if error.raw_os_error() == Some(libc::ENOENT) => Ok(None),
        Err(Refusal { error, .. }) => Err(error),
    }
}

pub struct Compiled {
    pub name: [u8; 16],
    /// Each one's address, length and tag. The main one comes first.
    pub functions: Vec<(u64, u32, [u8; 8])>,
}

/// `bpf_prog_info`, as far as Linux 5.0 has it.
#[derive(Default)]
#[repr(C)]
struct ProgramInfo {
    kind_and_id: [u32; 2],
    tag: [u8; 8],
    code_and_maps: [u64; 6],
    name: [u8; 16],
    device: [u64; 3],
    address_count: u32,
    length_count: u32,
    addresses: u64,
    lengths: u64,
    source: [u32; 13],
    tag_count: u32,
    tags: u64,
}

#[repr(C)]
struct InfoRequest {
    fd: u32,
    size: u32,
    info: u64,
}

/// It has no functions if it is interpreted, if addresses are hidden, and mostly before Linux 4.20.
pub fn compiled(id: u32) -> Option<Compiled> {
    const MOST: usize = 257;
    // SAFETY: the attribute holds no pointer, and the result is a new descriptor.
    let program = unsafe { OwnedFd::from_raw_fd(call(PROGRAM_OPEN, (&raw const id).cast(), 4).ok()?) };
    let (mut addresses, mut lengths, mut tags) = ([0u64; MOST], [0u32; MOST], [[0u8; 8]; MOST]);
    // An older kernel refuses a field that it does not know, unless the size leaves it out.
    let info = [size_of::<ProgramInfo>(), std::mem::offset_of!(ProgramInfo, source)].into_iter().find_map(
        |size| {
            let mut info = ProgramInfo {
                address_count: MOST as u32,
                length_count: MOST as u32,
                tag_count: MOST as u32,
                addresses: addresses.as_mut_ptr() as usize as u64,
                lengths: lengths.as_mut_ptr() as usize as u64,
                tags: tags.as_mut_ptr() as usize as u64,
                ..ProgramInfo::default()
            };
            let (fd, size) = (program.as_raw_fd() as u32, size as u32);
            let mut request = InfoRequest { fd, size, info: &raw mut info as usize as u64 };
            // SAFETY: the kernel writes at most `size` bytes of `info`, and to each array at most its count.
            unsafe { call(OBJECT_INFO, (&raw mut request).cast(), size_of::<InfoRequest>()) }
                .ok()
                .map(|_| info)
        },
    )?;
    // With one function, the program's tag is its tag. Before Linux 5.0 the others have none here.
    tags[0] = if tags[0] == [0; 8] { info.tag } else { tags[0] };
    let functions = (0..MOST).map(|index| (addresses[index], lengths[index], tags[index]));
    Some(Compiled { name: info.name, functions: functions.take_while(|function| function.0 != 0).collect() })
}
