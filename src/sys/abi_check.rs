//! Holds our statement of the kernel's ABI against the generated bindings, at compile time. The
//! bindings themselves do not build for the boards.

use super::perf::{request, Control, CLOSE_ON_EXEC};
use super::ring::{HEAD_OFFSET, TAIL_OFFSET};
use crate::event::attr::{field, kind, read_format};
use crate::event::{event_names, Mode, CONTEXT_KERNEL, CONTEXT_USER, LOWEST_CONTEXT};
use crate::format::record::{kind as record, misc};
use crate::format::{ATTR_SIZE, SMALLEST_ATTR};
use perf_event_open_sys::bindings::*;
use std::mem::offset_of;

macro_rules! same {
    ($($ours:expr => $theirs:expr),* $(,)?) => { $(const _: () = assert!($ours as u64 == $theirs as u64);)* };
}

same! {
    ATTR_SIZE => PERF_ATTR_SIZE_VER7, SMALLEST_ATTR => PERF_ATTR_SIZE_VER0,
    24 => offset_of!(perf_event_attr, sample_type), 40 => offset_of!(perf_event_attr, _bitfield_1),
    72 => offset_of!(perf_event_attr, branch_sample_type), 80 => offset_of!(perf_event_attr, sample_regs_user),
    88 => offset_of!(perf_event_attr, sample_stack_user), 92 => offset_of!(perf_event_attr, clockid),
    HEAD_OFFSET => offset_of!(perf_event_mmap_page, data_head), TAIL_OFFSET => offset_of!(perf_event_mmap_page, data_tail),
    CLOSE_ON_EXEC => PERF_FLAG_FD_CLOEXEC,
    request(&Control::Enable) => ENABLE, request(&Control::Disable) => DISABLE,
    request(&Control::Period(&0)) => PERIOD,
    request(&Control::Redirect(0)) => SET_OUTPUT, request(&Control::Filter(c"")) => SET_FILTER,
    kind::HARDWARE => PERF_TYPE_HARDWARE, kind::SOFTWARE => PERF_TYPE_SOFTWARE, kind::TRACEPOINT => PERF_TYPE_TRACEPOINT,
    kind::CACHE => PERF_TYPE_HW_CACHE, kind::RAW => PERF_TYPE_RAW,
    event_names::CYCLES => PERF_COUNT_HW_CPU_CYCLES, event_names::CPU_CLOCK => PERF_COUNT_SW_CPU_CLOCK,
    event_names::TASK_CLOCK => PERF_COUNT_SW_TASK_CLOCK, event_names::DUMMY => PERF_COUNT_SW_DUMMY,
    field::IP => PERF_SAMPLE_IP, field::TID => PERF_SAMPLE_TID, field::TIME => PERF_SAMPLE_TIME,
    field::ADDR => PERF_SAMPLE_ADDR, field::READ => PERF_SAMPLE_READ, field::CALLCHAIN => PERF_SAMPLE_CALLCHAIN,
    field::ID => PERF_SAMPLE_ID, field::CPU => PERF_SAMPLE_CPU, field::PERIOD => PERF_SAMPLE_PERIOD,
    field::STREAM_ID => PERF_SAMPLE_STREAM_ID, field::RAW => PERF_SAMPLE_RAW,
    field::BRANCH_STACK => PERF_SAMPLE_BRANCH_STACK, field::REGS_USER => PERF_SAMPLE_REGS_USER,
    field::STACK_USER => PERF_SAMPLE_STACK_USER, field::IDENTIFIER => PERF_SAMPLE_IDENTIFIER,
    read_format::TIME_ENABLED => PERF_FORMAT_TOTAL_TIME_ENABLED, read_format::TIME_RUNNING => PERF_FORMAT_TOTAL_TIME_RUNNING,
    read_format::ID => PERF_FORMAT_ID, read_format::GROUP => PERF_FORMAT_GROUP, read_format::LOST => PERF_FORMAT_LOST,
    record::MMAP => PERF_RECORD_MMAP, record::LOST => PERF_RECORD_LOST, record::COMM => PERF_RECORD_COMM,
    record::EXIT => PERF_RECORD_EXIT, record::FORK => PERF_RECORD_FORK, record::SAMPLE => PERF_RECORD_SAMPLE,
    record::MMAP2 => PERF_RECORD_MMAP2, record::LOST_SAMPLES => PERF_RECORD_LOST_SAMPLES,
    record::THROTTLE => PERF_RECORD_THROTTLE, record::UNTHROTTLE => PERF_RECORD_UNTHROTTLE,
    Mode::Kernel => PERF_RECORD_MISC_KERNEL, Mode::User => PERF_RECORD_MISC_USER,
    misc::KERNEL => PERF_RECORD_MISC_KERNEL, misc::USER => PERF_RECORD_MISC_USER,
    misc::EXEC_OR_DATA => PERF_RECORD_MISC_COMM_EXEC, misc::MMAP_BUILD_ID => PERF_RECORD_MISC_MMAP_BUILD_ID,
    CONTEXT_KERNEL => PERF_CONTEXT_KERNEL, CONTEXT_USER => PERF_CONTEXT_USER, LOWEST_CONTEXT => PERF_CONTEXT_MAX,
}

#[cfg(feature = "bpf")]
same!(request(&Control::Program(0)) => SET_BPF, event_names::BPF_OUTPUT => PERF_COUNT_SW_BPF_OUTPUT);

/// The bindings set bit-fields through methods, which only a test can call.
#[test]
fn flags_are_where_the_bindings_put_them() {
    use crate::event::attr::flag::*;
    type Setter = fn(&mut perf_event_attr, u64);
    let flags: [(u64, Setter); 19] = [
        (DISABLED, perf_event_attr::set_disabled),
        (INHERIT, perf_event_attr::set_inherit),
        (EXCLUDE_USER, perf_event_attr::set_exclude_user),
        (EXCLUDE_KERNEL, perf_event_attr::set_exclude_kernel),
        (EXCLUDE_HV, perf_event_attr::set_exclude_hv),
        (EXCLUDE_IDLE, perf_event_attr::set_exclude_idle),
        (MMAP, perf_event_attr::set_mmap),
        (COMM, perf_event_attr::set_comm),
        (FREQ, perf_event_attr::set_freq),
        (ENABLE_ON_EXEC, perf_event_attr::set_enable_on_exec),
        (TASK, perf_event_attr::set_task),
        (EXCLUDE_GUEST, perf_event_attr::set_exclude_guest),
        (SAMPLE_ID_ALL, perf_event_attr::set_sample_id_all),
        (EXCLUDE_CALLCHAIN_KERNEL, perf_event_attr::set_exclude_callchain_kernel),
        (EXCLUDE_CALLCHAIN_USER, perf_event_attr::set_exclude_callchain_user),
        (MMAP2, perf_event_attr::set_mmap2),
        (COMM_EXEC, perf_event_attr::set_comm_exec),
        (USE_CLOCKID, perf_event_attr::set_use_clockid),
        (KSYMBOL, perf_event_attr::set_ksymbol),
    ];
    for (ours, set) in flags {
        let mut attr = perf_event_attr::default();
        set(&mut attr, 1);
        assert_eq!(attr._bitfield_1.get(0, 64), ours);
    }
}
