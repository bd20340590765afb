//! Only the table and its judge: nothing here touches the running kernel.

use super::abilities::{BPF, KPROBES, UPROBES};
use super::select;
use super::table::{Setup, SUBTESTS};

const COUNT_3: &str = "(c025a518) count=3\n(c025a518) count=3\n";
const VALUES: &str = "(100000b8) first=-300 small=-5 large=-5000000000
(100000b8) first=-300 small=-5 large=1
(100000b8) first=77 small=-5 large=-5000000000
(100000b8) first=0 small=6 large=1
";

/// A number, its name, a part of what it runs, a true output, and a fault in that as an edit.
#[rustfmt::skip]
const CASES: &[[&str; 6]] = &[
    ["1.1", "Event fallback", "--header", "# event : cpu-clock, 997 Hz\n    97.50%  subject\n", "cpu-clock", "dummy"],
    ["2.1", "Kernel names", "cs:k", "    60.00%  [k] schedule\n    40.00%  [k] preempt_schedule_irq\n", "preempt_schedule_irq", "0xc0012345"],
    ["2.2", "User names", "top", "user 93%  kernel 7%\n 100.00%  subject  subject   [.] inner\n", "inner", "middle"],
    ["3.1", "Recording round trip", "faults:u -c 1", "    95.24%        20  [.] touch\n", " 20 ", " 19 "],
    ["4.1", "Call stacks", "-g", "subject;_start;outer;middle;inner 58\n", "middle;", ""],
    ["5.1", "Counters", "stat", "21,,faults:u,193332992,100.00,108.620,/sec\n193.33,msec,task-clock,193332992,100.00,0.854,CPUs utilized\n", "21,", "0,"],
    ["5.2", "Tracepoints", "sched_process_exec", "filename=./subject pid=78 old_pid=78\n", "./subject", "/subject"],
    ["6.1", "Kernel probe arguments", "probe vfs_write", "(c0) count=3 position=5000000000\n(c0) count=5 position=5000000000\n(c0) count=3 position=7\n", "5000000000", "705032704"],
    ["6.2", "User probe arguments", "probe exec=", VALUES, "large=1", "large=4294967296"],
    ["7.1", "BPF filtering", "filter vfs_write count=$arg3:u32 [0, 3, 0, 0]", COUNT_3, "count=3\n", "count=3\n(c025a518) count=5\n"],
    ["7.2", "BPF prologue generation", "[0, 3, 5000000000, 0]", "(c0) count=3 position=5000000000\n", "\n", "\n(c0) count=3 position=7\n"],
    ["7.3", "BPF prologue widths and signs", "[0, -300, -5, -5000000000]", "(b8) first=-300 small=-5 large=-5000000000\n", "-300", "77"],
    ["7.4", "BPF prologue failed read", "[1, 0, 6, 1]", "(b8) first=0 small=6 large=1\n", "small=6", "small=-5"],
    ["7.5", "BPF relocation checker", "checker", "eprof: matcher.o is accepted\neprof: matcher.o: program `matches` has a relocation to `wanted` in section `.bss`, which\n", ": program `matches` has", " is accepted\n"],
    ["8.1", "System call trace", "trace", "0.000 ( 0.089 ms): subject/98 pwrite64(3, 0x1, 3, 5000000000) = 3\n0.1 ( 0.008 ms): subject/98 pwrite64(3, 0x2, 5, 5000000000) = 5\n0.2 ( 0.007 ms): subject/98 pwrite64(3, 0x3, 3, 7) = 3\n", ", 7)", ", 30064771072)"],
];

#[test]
fn a_number_leads_to_its_own_name_and_work() {
    assert_eq!(CASES.len(), SUBTESTS.len());
    for [number, name, work, ..] in CASES {
        let [subtest] = select(&[number.as_bytes()]).unwrap()[..] else { panic!("{number} is not unique") };
        let setup = match subtest.setup {
            Setup::Nothing => String::new(),
            Setup::Probe(probe) => format!("probe {probe}"),
            Setup::Filter(probe, wanted) => format!("filter {probe} {wanted:?}"),
            Setup::Checker => "checker".into(),
        };
        assert_eq!(subtest.name, *name);
        assert!(format!("{setup} {}", subtest.commands).contains(work), "{number}");
    }
}

#[test]
fn each_subtest_fails_on_a_fault_and_on_silence() {
    for (subtest, [number, _, _, output, right, wrong]) in SUBTESTS.iter().zip(CASES) {
        assert_eq!(subtest.judge(output.as_bytes()), Ok(()), "{number}");
        assert!(subtest.judge(output.replacen(right, wrong, 1).as_bytes()).is_err(), "{number}");
        assert!(subtest.judge(b"").is_err(), "{number}");
    }
}

#[test]
fn a_stray_first_sample_does_not_fail_user_names() {
    let screens = " 100.00%  subject  subject   [.] outer\n  95.12%  subject  subject   [.] inner\n";
    assert_eq!(select(&[b"2.2"]).unwrap()[0].judge(screens.as_bytes()), Ok(()));
}

#[test]
fn selects_by_test_subtest_or_word() {
    let numbers = |words: &[&[u8]]| select(words).map(|all| all.iter().map(|s| s.number).collect::<Vec<_>>());
    assert_eq!(numbers(&[b"7.2", b"NAMES", b"6"]).unwrap(), ["2.1", "2.2", "6.1", "6.2", "7.2"]);
    for wrong in [&b"7."[..], b"71", b"9", b"nothing"] {
        assert_eq!(numbers(&[b"1", wrong]).unwrap_err().status(), 2);
    }
}

#[test]
fn a_fragment_names_each_option_once_and_only_if_the_kernel_lacks_it() {
    let mut fragment = String::new();
    KPROBES.add_options(&failure!("it needs CONFIG_FTRACE"), (4, 11), &mut fragment);
    UPROBES.add_options(&failure!("it needs CONFIG_FTRACE"), (4, 11), &mut fragment);
    BPF.add_options(&failure!("not permitted\nRun eprof as root."), (4, 11), &mut fragment);
    assert_eq!(
        fragment,
        "CONFIG_MODULES=y\nCONFIG_KPROBES=y\nCONFIG_FTRACE=y\nCONFIG_KPROBE_EVENTS=y\nCONFIG_UPROBE_EVENTS=y\n\
         # BPF: not known: not permitted. Run eprof as root.\n"
    );
}

#[test]
fn an_old_kernels_fragment_has_only_options_that_it_knows() {
    let mut fragment = String::new();
    KPROBES.add_options(&failure!("it needs CONFIG_FTRACE"), (4, 10), &mut fragment);
    BPF.add_options(&failure!("it needs Linux 5.5"), (4, 10), &mut fragment);
    assert!(fragment.ends_with("\nCONFIG_KPROBE_EVENT=y\n# BPF: no option gives it: it needs Linux 5.5\n"));
}

#[test]
fn an_old_kernels_names_are_checked_at_a_page_fault() {
    let subtest = select(&[b"2.1"]).unwrap()[0];
    assert!(subtest.on((5, 5)).commands.contains("cs:k"));
    let old = subtest.on((3, 10));
    assert_eq!((old.number, old.name), (subtest.number, subtest.name));
    assert_eq!(old.judge(b"    50.00%  [k] __copy_to_user_std\n    50.00%  [k] create_elf_tables\n"), Ok(()));
    for wrong in
        ["", "   100.00%  [k] vfs_read\n", "  50.00%  [k] __copy_to_user_std\n  50.00%  [k] 0xc0012345\n"]
    {
        assert!(old.judge(wrong.as_bytes()).is_err(), "{wrong}");
    }
}
