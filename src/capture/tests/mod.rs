//! The fallbacks, against kernels and PMUs that no test board has.

mod changes;
mod mixed_cores;
#[cfg(feature = "pmu")]
mod pmu;

use super::event::Events;
use super::procfs::{parse_code_mapping, Stat};
use super::sampler::Sampler;
use super::target::{parse_list, Scope};
use super::{Rate, Sampling, Stacks};
use crate::event::attr::{field, flag, kind};
use crate::event::Attr;
use crate::message::{self, Result};
use crate::sys::fake::Fake;
use libc::{EACCES, EINVAL, ENOENT, ENOSYS, EOPNOTSUPP};

fn whole_cpu() -> Scope {
    Scope { cpus: vec![0], ..Scope::default() }
}

/// The outcome, and the lines that were said on the way.
fn open_with(kernel: Fake, names: &str, sampling: Sampling) -> (Result<Sampler>, String) {
    let mut events = Events::default();
    if !names.is_empty() {
        events.add(names).unwrap();
    }
    events.sample_all(sampling);
    message::hold();
    (Sampler::open(kernel.leak(), &events, None, whole_cpu()), message::take_held())
}

fn open(kernel: Fake) -> (Sampler, String) {
    let (sampler, said) = open_with(kernel, "", Sampling::default());
    (sampler.unwrap(), said)
}

fn refusal(kernel: Fake, names: &str) -> String {
    open_with(kernel, names, Sampling::default()).0.err().unwrap().to_string()
}

fn is_hardware(attr: &Attr) -> bool {
    attr.kind == kind::HARDWARE
}

#[test]
fn cycles_are_as_precise_as_the_pmu_allows() {
    let (sampler, said) = open(Fake::new(|attr, _, _| (attr.precise > 1).then_some(EOPNOTSUPP)));
    let event = &sampler.events[0];
    assert_eq!((&event.name[..], event.attr.period, &said[..]), ("cycles:p", 997, ""));
    assert_eq!(event.attr.sample_type, field::IP | field::TID | field::TIME | field::PERIOD);
}

#[test]
fn cpu_clock_stands_in_with_one_line_that_says_why() {
    let cases = [
        (Fake::new(|attr, _, _| is_hardware(attr).then_some(ENOENT)), "no PMU"),
        (
            Fake::new(|attr, _, _| (is_hardware(attr) && attr.period != 0).then_some(EOPNOTSUPP)),
            "can count but not sample",
        ),
        (Fake { fires: false, ..Fake::new(|_, _, _| None) }, "never fires"),
    ];
    for (kernel, why) in cases {
        let (sampler, said) = open(kernel);
        let event = &sampler.events[0];
        assert_eq!((&event.name[..], event.attr.period), ("cpu-clock", 1_003_009));
        assert_eq!(event.attr.sample_type, field::IP | field::TID | field::TIME, "32 bytes a sample");
        assert!(said.lines().count() == 1 && said.contains(why), "{said}");
    }
}

#[test]
fn a_named_event_is_never_swapped() {
    assert!(refusal(Fake::new(|attr, _, _| is_hardware(attr).then_some(ENOENT)), "cycles")
        .contains("Use -e cpu-clock"));
    assert!(refusal(Fake::new(|attr, _, _| (attr.precise > 1).then_some(EOPNOTSUPP)), "cycles:pp")
        .contains("modifiers"));
    let (silent, said) =
        open_with(Fake { fires: false, ..Fake::new(|_, _, _| None) }, "cycles", Sampling::default());
    assert_eq!(silent.unwrap().events[0].name, "cycles");
    assert!(said.contains("never fires"), "{said}");
}

#[test]
fn linux_3_10_gets_only_what_it_knows() {
    let old = Fake::new(|attr, _, flags| match () {
        () if flags != 0
            || attr.has(flag::MMAP2 | flag::COMM_EXEC | flag::USE_CLOCKID | flag::KSYMBOL)
            || attr.samples(field::IDENTIFIER) =>
        {
            Some(EINVAL)
        }
        () => attr.samples(field::REGS_USER).then_some(EINVAL),
    });
    let stacks = Some(Stacks { register_mask: 3, stack_bytes: 64, user_chain: false, default_frequency: 99 });
    let (sampler, said) = open_with(old, "cpu-clock,cs", Sampling { stacks, ..Sampling::default() });
    let events = sampler.unwrap().events;
    assert!(events[0].attr.has(flag::MMAP) && events[0].attr.samples(field::CALLCHAIN));
    assert!(!events[0].attr.has(flag::EXCLUDE_CALLCHAIN_USER));
    assert_eq!((&events[0].ids[..], &events[1].ids[..]), (&[100][..], &[101][..]));
    assert!(said.contains("cannot sample user registers"), "{said}");
}

#[test]
fn a_newer_kernel_loses_only_what_it_refuses() {
    let stacks = Some(Stacks { register_mask: 3, stack_bytes: 64, user_chain: false, default_frequency: 99 });
    let kernel = Fake::new(|attr, _, _| attr.samples(field::REGS_USER).then_some(EINVAL));
    let attr =
        open_with(kernel, "cpu-clock", Sampling { stacks, ..Sampling::default() }).0.unwrap().events[0].attr;
    assert!(attr.has(flag::MMAP2) && attr.has(flag::COMM_EXEC));
}

#[test]
fn without_privilege_what_is_allowed_is_measured() {
    let paranoid =
        Fake::new(|attr, slot, _| (slot.tid < 0 || !attr.has(flag::EXCLUDE_KERNEL)).then_some(EACCES));
    let (sampler, said) = open(Fake { settings: &[("perf_event_paranoid", 2)], ..paranoid });
    assert_eq!(
        (&sampler.events[0].name[..], &sampler.scope.description[..]),
        ("cycles:uppp", "your processes")
    );
    assert!(sampler.fds.iter().any(|(slot, _)| slot.tid as u32 == std::process::id()));
    assert!(said.contains("is 2; 0, or root") && said.contains("is 2; 1, or root"), "{said}");

    let (sampler, said) = open(Fake::new(|_, slot, _| (slot.tid < 0).then_some(EACCES)));
    assert!(!sampler.events[0].attr.has(flag::EXCLUDE_KERNEL) && !said.contains("user space only"), "{said}");
}

#[test]
fn a_kernel_without_perf_events_is_named_as_the_cause() {
    assert!(refusal(Fake::new(|_, _, _| Some(ENOSYS)), "").contains("CONFIG_PERF_EVENTS=y"));
    assert!(refusal(
        Fake { settings: &[("perf_event_paranoid", -1)], ..Fake::new(|_, _, _| Some(ENOSYS)) },
        ""
    )
    .contains("seccomp"));
}

#[test]
fn the_rate_keeps_to_the_kernels_cap() {
    let capped = Fake { settings: &[("perf_event_max_sample_rate", 100)], ..Fake::new(|_, _, _| None) };
    let (sampler, said) =
        open_with(capped, "cycles", Sampling { rate: Rate::Frequency(4000), ..Sampling::default() });
    assert_eq!(sampler.unwrap().events[0].attr.period, 100);
    assert!(said.contains("100 Hz, not 4000"), "{said}");
}

#[test]
fn rings_are_whole_pages_and_shrink_to_what_can_be_locked() {
    for page_size in [4 << 10, 16 << 10, 64 << 10] {
        let pages = open(Fake { page_size, ..Fake::new(|_, _, _| None) }).0.ring_bytes / page_size;
        assert!(pages >= 2 && pages.is_power_of_two(), "{page_size}");
    }
    let (sampler, said) = open(Fake { most_locked_pages: 3, ..Fake::new(|_, _, _| None) });
    assert_eq!(sampler.ring_bytes, 8192);
    assert!(said.contains("perf_event_mlock_kb"), "{said}");
}

#[test]
fn rings_shrink_to_their_part_of_the_memory_budget() {
    crate::sys::fake::set_budget(Some(800 << 10));
    let sampling = Sampling { rate: Rate::Frequency(20_000), ..Sampling::default() };
    let (sampler, said) = open_with(Fake::new(|_, _, _| None), "cpu-clock", sampling);
    assert_eq!(sampler.unwrap().ring_bytes, 128 << 10);
    assert!(said.contains("128 KiB, not 512: the board has little memory"), "{said}");
}

#[test]
fn each_event_has_its_own_rate_and_stacks() {
    let mut events = Events::default();
    events.add("cpu-clock,cs").unwrap();
    let stacks = Some(Stacks { register_mask: 3, stack_bytes: 64, user_chain: false, default_frequency: 99 });
    events.list[0].sampling.rate = Rate::Frequency(500);
    events.list[1].sampling = Sampling { rate: Rate::Period(7), stacks };
    let opened = Sampler::open(Fake::new(|_, _, _| None).leak(), &events, None, whole_cpu()).unwrap().events;
    let facts = |event: usize| (opened[event].attr.period, opened[event].attr.samples(field::CALLCHAIN));
    assert_eq!([facts(0), facts(1)], [(2_000_000, false), (7, true)]);
}

#[test]
fn cpu_lists_have_gaps() {
    assert_eq!(parse_list(b"0,2-3\n"), Some(vec![0, 2, 3]));
    for bad in ["", "3-2", "1,", "a", "0-4000000"] {
        assert_eq!(parse_list(bad.as_bytes()), None, "{bad}");
    }
}

#[test]
fn a_name_in_stat_may_hold_anything() {
    let stat = Stat::parse(b"7 (a) (\xff) R 1 7 7 0 -1 2097216 0 0 0 0 0 0 0 0 20 0 3 0 55 0 0\n").unwrap();
    assert_eq!(
        (&stat.comm[..], stat.state, stat.parent, stat.threads, stat.start_time),
        (&b"a) (\xff"[..], b'R', 1, 3, 55)
    );
    assert!(stat.is_kernel_thread);
}

#[test]
fn only_code_is_taken_from_maps() {
    let map =
        parse_code_mapping(b"10000000-10002000 r-xp 00001000 b3:02 77        /my dir/a b (deleted)").unwrap();
    assert_eq!((map.start, map.length, map.offset, map.inode.major), (0x1000_0000, 0x2000, 0x1000, 0xb3));
    assert_eq!(map.path, b"/my dir/a b (deleted)");
    assert_eq!(parse_code_mapping(b"7000-8000 rwxp 00000000 00:00 0 ").unwrap().path, b"//anon");
    assert_eq!(parse_code_mapping(b"7000-8000 rw-p 00000000 00:00 0 "), None);
}

#[test]
fn a_process_that_has_ended_keeps_its_mappings_when_proc_is_read_again() {
    let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let pid = child.id() as i32;
    let replaces = || {
        let mut replaces = None;
        let mut see = |body: crate::event::Body| {
            if let crate::event::Body::Comm { is_exec, .. } = body {
                replaces = Some(is_exec);
            }
            Ok(())
        };
        super::snapshot::process(pid, true, &mut see).unwrap();
        replaces
    };
    assert_eq!(replaces(), Some(true));
    drop(child.stdin.take());
    while !Stat::read(pid, pid).unwrap().has_exited() {
        std::thread::yield_now();
    }
    assert_eq!(replaces(), Some(false));
    child.wait().unwrap();
}
