//! The subtests. Each row holds a number, a name, what to run and what it must print, so that none
//! of them can stray from the others. `subject/subject.c` is what they watch.

use super::abilities::{
    Ability, BPF, KERNEL_NAMES, KERNEL_SAMPLES, KPROBES, PROBEABLE_SUBJECT, SAMPLING, STACKS, SYSTEM_CALLS,
    TRACEPOINTS, UPROBES,
};
use crate::glob::glob_matches;
use crate::message::Result;
use crate::sys::machine::Version;
use crate::text::{find, lines, Escaped};

pub struct Subtest {
    pub number: &'static str,
    pub name: &'static str,
    /// It is skipped for the first of these that is missing.
    pub(super) needs: &'static [&'static Ability],
    pub(super) setup: Setup,
    /// eprof's commands, one a line. `EVENT` stands for the one that `setup` made.
    pub(super) commands: &'static str,
    /// Patterns, one a line, that pick the lines of output to judge.
    pub(super) judged: &'static str,
    /// A pattern for each of those lines, in order. One that starts with `+` takes all that are left.
    pub(super) expected: &'static str,
}

pub(super) enum Setup {
    Nothing,
    /// As a filter's section names it. `FOURTH` stands for the register of the fourth argument.
    Probe(&'static str),
    /// A probe, and the error flag and arguments of the only hits to keep.
    Filter(&'static str, &'static [i64; 4]),
    /// Prints the checker's answers to a sound object and to a spoiled one.
    Checker,
}

const SHOW_HITS: &str = "record -e EVENT ./subject\nscript -F trace";
const HITS: &str = "*([0-9a-f]*) *=*";
const KERNEL_WRITE: &str = "vfs_write count=$arg3:u32 position=+0(FOURTH):s64";
const USER_VALUES: &str = "exec=subject;values first=pointer[0] small large";

pub(super) const SUBTESTS: &[Subtest] = &[
    Subtest {
        number: "1.1",
        name: "Event fallback",
        needs: &[&SAMPLING],
        setup: Setup::Nothing,
        commands: "record ./subject\nreport --header --sort comm --percent-limit 50",
        judged: "# event :*\n *%*",
        expected: "# event : c[yp][cu][l-][ec]*\n*% *subject*",
    },
    Subtest {
        number: "2.1",
        name: "Kernel names",
        needs: &[&KERNEL_NAMES, &KERNEL_SAMPLES],
        setup: Setup::Nothing,
        commands: "record -e cs:k -c 1 ./subject\nreport --sort sym",
        judged: " *%*",
        expected: "+*% *k] *sched*",
    },
    Subtest {
        number: "2.2",
        name: "User names",
        needs: &[&SAMPLING],
        setup: Setup::Nothing,
        commands: "top --stdio -d 60 -e cpu-clock:u --percent-limit 51 ./subject",
        // The first screen may rest on one sample from anywhere.
        judged: "*?.] inner",
        expected: "+*% *subject *.] inner",
    },
    Subtest {
        number: "3.1",
        name: "Recording round trip",
        needs: &[&SAMPLING],
        setup: Setup::Nothing,
        commands: "record -e faults:u -c 1 ./subject\nreport -n --sort sym --percent-limit 51",
        judged: " *%*",
        expected: "*% * 20 *.] touch",
    },
    Subtest {
        number: "4.1",
        name: "Call stacks",
        needs: &[&STACKS],
        setup: Setup::Nothing,
        commands: "record -g -e cpu-clock:u ./subject\nreport --format folded",
        judged: "*;inner [0-9]*",
        expected: "subject;_start;outer;middle;inner [0-9]*",
    },
    Subtest {
        number: "5.1",
        name: "Counters",
        needs: &[&SAMPLING],
        setup: Setup::Nothing,
        commands: "stat -x , -e faults:u,task-clock ./subject",
        judged: "*,*,*,*,*",
        expected: "2[0-9],,faults:u,*\n[1-9][0-9][0-9]*,msec,task-clock*",
    },
    Subtest {
        number: "5.2",
        name: "Tracepoints",
        needs: &[&TRACEPOINTS],
        setup: Setup::Nothing,
        commands: "record -e sched:sched_process_exec ./subject\nscript -F trace",
        judged: "*filename=*",
        expected: "*filename=./subject pid=[1-9]*",
    },
    Subtest {
        number: "6.1",
        name: "Kernel probe arguments",
        needs: &[&KPROBES, &TRACEPOINTS],
        setup: Setup::Probe(KERNEL_WRITE),
        commands: SHOW_HITS,
        judged: HITS,
        expected: "*) count=3 position=5000000000\n*) count=5 position=5000000000\n*) count=3 position=7",
    },
    Subtest {
        number: "6.2",
        name: "User probe arguments",
        needs: &[&UPROBES, &PROBEABLE_SUBJECT, &TRACEPOINTS],
        setup: Setup::Probe(USER_VALUES),
        commands: SHOW_HITS,
        judged: HITS,
        expected: "*) first=-300 small=-5 large=-5000000000\n*) first=-300 small=-5 large=1\n\
                   *) first=77 small=-5 large=-5000000000\n* small=6 large=1",
    },
    Subtest {
        number: "7.1",
        name: "BPF filtering",
        needs: &[&BPF, &KPROBES],
        setup: Setup::Filter("vfs_write count=$arg3:u32", &[0, 3, 0, 0]),
        commands: SHOW_HITS,
        judged: HITS,
        expected: "*) count=3\n*) count=3",
    },
    Subtest {
        number: "7.2",
        name: "BPF prologue generation",
        needs: &[&BPF, &KPROBES],
        setup: Setup::Filter(KERNEL_WRITE, &[0, 3, 5_000_000_000, 0]),
        commands: SHOW_HITS,
        judged: HITS,
        expected: "*) count=3 position=5000000000",
    },
    Subtest {
        number: "7.3",
        name: "BPF prologue widths and signs",
        needs: &[&BPF, &UPROBES],
        setup: Setup::Filter(USER_VALUES, &[0, -300, -5, -5_000_000_000]),
        commands: SHOW_HITS,
        judged: HITS,
        expected: "*) first=-300 small=-5 large=-5000000000",
    },
    Subtest {
        number: "7.4",
        name: "BPF prologue failed read",
        needs: &[&BPF, &UPROBES],
        setup: Setup::Filter(USER_VALUES, &[1, 0, 6, 1]),
        commands: SHOW_HITS,
        judged: HITS,
        expected: "* small=6 large=1",
    },
    Subtest {
        number: "7.5",
        name: "BPF relocation checker",
        needs: &[],
        setup: Setup::Checker,
        commands: "",
        judged: "*matcher.o*",
        expected: "*matcher.o is accepted\n*`matches` has a relocation to `wanted` in section `.bss`*",
    },
    Subtest {
        number: "8.1",
        name: "System call trace",
        needs: &[&SYSTEM_CALLS, &TRACEPOINTS],
        setup: Setup::Nothing,
        commands: "trace -e pwrite64 ./subject",
        judged: "* ms): *",
        expected:
            "* pwrite64(*, 3, 5000000000) = 3\n* pwrite64(*, 5, 5000000000) = 5\n* pwrite64(*, 3, 7) = 3",
    },
];

/// Some old kernels give a context switch no address: ARM's before Linux 4.2, s390's after that
/// too, and MIPS's to this day. A page fault always has one.
const OLD_KERNEL_NAMES: Subtest = Subtest {
    number: "2.1",
    name: "Kernel names",
    needs: &[&KERNEL_NAMES, &KERNEL_SAMPLES],
    setup: Setup::Nothing,
    commands: "record -e faults:k -c 1 ./subject\nreport --sort sym",
    judged: " *%*k] *copy*user*\n *%*k] 0x*",
    expected: "+*% *k] *copy*user*",
};

impl Subtest {
    /// The form that it takes on this kernel.
    pub(super) fn on(&self, running: Version) -> &Subtest {
        let places_events = crate::sys::ARCH.facts().tracing.is_none_or(|tracing| tracing.places_events);
        match self.number == OLD_KERNEL_NAMES.number && (running < (5, 5) || !places_events) {
            true => &OLD_KERNEL_NAMES,
            false => self,
        }
    }

    /// `word` is its number, the number of its test, or part of its name in any case.
    fn is_meant_by(&self, word: &[u8]) -> bool {
        match word {
            [b'0'..=b'9', ..] => matches!(self.number.as_bytes().strip_prefix(word), Some([] | [b'.', ..])),
            _ => find(&self.name.as_bytes().to_ascii_lowercase(), &word.to_ascii_lowercase()).is_some(),
        }
    }

    pub(super) fn judge(&self, output: &[u8]) -> Result<()> {
        let mut expected = lines(self.expected.as_bytes());
        let mut repeated = None;
        for line in lines(output).map(<[u8]>::trim_ascii_end) {
            if lines(self.judged.as_bytes()).any(|pattern| glob_matches(pattern, line)) {
                let next = expected.next().unwrap_or(b"no more");
                repeated = repeated.or(next.strip_prefix(b"+"));
                let pattern = repeated.unwrap_or(next);
                if !glob_matches(pattern, line) {
                    return Err(failure!("expected `{}`, not `{}`", Escaped(pattern), Escaped(line)));
                }
            }
        }
        expected.next().map_or(Ok(()), |pattern| Err(failure!("no line is like `{}`", Escaped(pattern))))
    }
}

/// The subtests that any of `words` means, in order; all of them for no words.
pub fn select(words: &[&[u8]]) -> Result<Vec<&'static Subtest>> {
    if let Some(word) = words.iter().find(|word| !SUBTESTS.iter().any(|subtest| subtest.is_meant_by(word))) {
        return Err(usage!("there is no test `{}`; see `eprof test list`", Escaped(word)));
    }
    let is_wanted =
        |subtest: &&Subtest| words.is_empty() || words.iter().any(|word| subtest.is_meant_by(word));
    Ok(SUBTESTS.iter().filter(is_wanted).collect())
}
