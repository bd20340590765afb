mod memory;

use super::*;
use crate::analysis::syscalls::{Choice, Content, Tracer};
use crate::arch::{Abi, Isa, Writer};
use crate::event::syscall::{Layout, ENTER, EXIT, PATH};
use crate::event::tracepoint::Format;
use crate::event::{Body, Sample, Task};
use crate::testing::Take;

/// Feeds a tracer the events of a kernel, a millisecond apart.
struct Feed {
    tracer: Tracer<'static, TraceLines<'static>>,
    arch: Abi,
    time: u64,
    tid: u32,
    is_32_bit: bool,
}

impl Feed {
    fn new(arch: Abi, choice: Choice) -> Feed {
        let size = arch.word_size();
        let format = |first: &str, second: &str, second_size: usize, signed: u8| {
            let text = format!(
                "name: x\nID: 1\nfield:{first}; offset:0; size:{size}; signed:{signed};\n\
                 field:{second}; offset:{size}; size:{second_size}; signed:{signed};\n"
            );
            Format::parse(b"x", text.as_bytes()).unwrap()
        };
        let formats = [
            format("long id", "unsigned long args[6]", 6 * size, 0),
            format("long id", "long ret", size, 1),
            format("u64 pointer", "__data_loc char[] path", 4, 0),
            format("u64 pointer", "u32 none", 4, 0),
            format("u64 none", "__data_loc char[] path", 4, 0),
        ];
        let layout = Layout::new(&formats, arch.endian()).unwrap();
        let table = Box::leak(Box::new(Table::of(arch)));
        let mut tracer =
            Tracer::new(table, layout, choice, TraceLines::new(table, Box::new(std::io::sink()), u64::MAX));
        tracer.take(Body::Comm { pid: 7, tid: 7, name: b"cat", is_exec: false });
        Feed { tracer, arch, time: 0, tid: 7, is_32_bit: false }
    }

    fn of(arch: Abi) -> Feed {
        Feed::new(arch, Choice { lines: true, ..Choice::default() })
    }

    fn event(&mut self, event: usize, words: &[u64], tail: &[u8]) -> &mut Feed {
        let mut raw = Vec::new();
        let mut out = Writer::new(&mut raw, self.arch.endian());
        for &word in words {
            match self.arch.word_size() {
                4 => out.u32(word as u32),
                _ => out.u64(word),
            };
        }
        out.u32((tail.len() << 16 | (self.arch.word_size() + 4)) as u32).bytes(tail).bytes(&[0; 48]);
        self.time += 1_000_000;
        let mut sample =
            Sample { event, pid: 7, tid: self.tid, time: self.time, raw: &raw, ..Sample::default() };
        sample.user.is_32_bit = self.is_32_bit;
        self.tracer.take_sample(sample);
        self
    }

    fn number(&self, name: &str) -> u64 {
        Table::of(self.arch).calls.iter().find(|call| call.name == name).unwrap().number.into()
    }

    fn enter(&mut self, name: &str, registers: &[u64]) -> &mut Feed {
        self.event(ENTER, &[&[self.number(name)], registers, &[0; 6]].concat(), b"")
    }

    fn exit(&mut self, name: &str, result: i64) -> &mut Feed {
        self.event(EXIT, &[self.number(name), result as u64], b"")
    }

    fn item(&mut self, item: Body) -> &mut Feed {
        self.tracer.take(item);
        self
    }

    /// The lines so far, without time and thread.
    fn calls(&self) -> Vec<&str> {
        let lines = self.tracer.output.printer.text.lines();
        lines
            .map(|line| line.split_once("): ").map_or(line, |(_, rest)| rest.split_once(' ').unwrap().1))
            .collect()
    }
}

fn spelt(arch: Abi, name: &str, registers: &[u64], result: i64) -> String {
    Feed::of(arch).enter(name, registers).exit(name, result).calls().concat()
}

#[test]
fn a_line_has_time_duration_thread_and_paths() {
    for arch in [Isa::Ppc32.abi(), Isa::Arm.abi(), Isa::S390x.abi(), Isa::X86_64.abi()] {
        let mut feed = Feed::of(arch);
        feed.enter("openat", &[-100i64 as u64, 0x1000, 0, 0o666]).event(PATH, &[0x1000], b"/etc/x\0");
        feed.event(PATH, &[0x2000], b"/other\0").event(PATH, &[0x1000], b"").exit("openat", -2);
        assert_eq!(
            feed.tracer.output.printer.text,
            "     0.000 ( 4.000 ms): cat/7 openat(AT_FDCWD, \"/etc/x\", O_RDONLY) = -1 ENOENT (No such file or directory)\n"
        );
        feed.enter("rename", &[1, 2]).event(PATH, &[2], b"new\0").exit("rename", 0);
        assert_eq!(feed.calls()[1], "rename(0x1, \"new\") = 0");
    }
}

#[test]
fn a_path_whose_pointer_comes_apart_finds_its_argument() {
    let mut feed = Feed::of(Isa::Arm.abi());
    feed.enter("rename", &[1, 2]).event(PATH + 1, &[2], b"").event(PATH + 2, &[0], b"new\0");
    feed.event(PATH + 1, &[1], b"").event(PATH + 2, &[0], b"old\0").exit("rename", 0);
    assert_eq!(feed.calls(), [r#"rename("old", "new") = 0"#]);
    assert_eq!(feed.tracer.missed_paths, 0);
}

#[test]
fn a_path_that_no_probe_gave_is_counted() {
    let mut feed = Feed::of(Isa::Arm.abi());
    feed.enter("chdir", &[1]).exit("chdir", 0).enter("openat", &[3, 1]).exit("openat", 4);
    feed.enter("chdir", &[1]).exit("chdir", -14).enter("statx", &[3, 1, 0x1000]).exit("statx", 0);
    feed.enter("acct", &[0]).exit("acct", 0).enter("mount", &[1]).exit("mount", 0);
    assert_eq!(feed.tracer.missed_paths, 2);
}

#[test]
fn register_pairs_are_joined() {
    let pread = "pread64(3, 0x10, 8, 4294967298) = 8";
    assert_eq!(spelt(Isa::Ppc32.abi(), "pread64", &[3, 16, 8, 99, 1, 2], 8), pread);
    assert_eq!(spelt(Isa::Arm.abi(), "pread64", &[3, 16, 8, 99, 2, 1], 8), pread);
    assert_eq!(spelt(Isa::S390x.abi(), "pread64", &[3, 16, 8, 1 << 32 | 2], 8), pread);
    assert_eq!(
        spelt(Isa::Arm.abi(), "_llseek", &[3, 1, 2, 16, 1], 0),
        "_llseek(3, 4294967298, 0x10, SEEK_CUR) = 0"
    );
    assert_eq!(spelt(Isa::Ppc32.abi(), "preadv", &[3, 16, 1, 2, 1], 0), "preadv(3, 0x10, 1, 4294967298) = 0");
}

#[test]
fn constants_are_each_architectures_own() {
    let open = |arch, flags| spelt(arch, "open", &[0, flags, 0o644], 3);
    assert_eq!(open(Isa::Ppc32.abi(), 0o200101), "open(NULL, O_WRONLY|O_CREAT|O_LARGEFILE, 0644) = 3");
    assert_eq!(open(Isa::Arm.abi(), 0o200002), "open(NULL, O_RDWR|O_DIRECT) = 3");
    assert_eq!(open(Isa::S390x.abi(), 0o200000 | 1 << 30), "open(NULL, O_RDONLY|O_DIRECTORY|0x40000000) = 3");
    assert_eq!(open(Isa::X86_64.abi(), 0o24210002), "open(NULL, O_RDWR|O_SYNC|O_TMPFILE, 0644) = 3");
    assert_eq!(spelt(Isa::Ppc32.abi(), "ioctl", &[1, 0x5401, 0], 0), "ioctl(1, 0x5401, 0) = 0");
    assert_eq!(spelt(Isa::Arm.abi(), "kill", &[-5i64 as u64, 15], 0), "kill(-5, SIGTERM) = 0");
    assert_eq!(
        spelt(Isa::Ppc32.abi(), "mmap2", &[0, 4096, 3, 0x62, u64::MAX, 2], -0x1000_0000),
        "mmap2(NULL, 4096, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS|MAP_NORESERVE, -1, 0x2000) = 0xf0000000"
    );
    assert_eq!(spelt(Isa::S390x.abi(), "mmap", &[16, 1, 2], 4096), "mmap(0x10) = 0x1000");
    assert_eq!(
        spelt(Isa::Arm.abi(), "pause", &[], -514),
        "pause() = ? ERESTARTNOHAND (To be restarted if no handler)"
    );
}

#[test]
fn contents_are_in_straces_spelling() {
    let with = |name: &str, register, bytes: &[u8], is_cut| {
        let mut feed = Feed::of(Isa::Ppc32.abi());
        feed.enter(name, &[3, 16, 99])
            .tracer
            .add_content(7, Content { register, bytes: bytes.to_vec(), is_cut });
        feed.exit(name, 0).calls().concat()
    };
    assert_eq!(
        with("write", 1, b"a\"\n\x1b[\x001\xff", true),
        r#"write(3, "a\"\n\33[\0001\377"..., 99) = 0"#
    );
    assert_eq!(with("execve", 1, b"ls\0\0-l\0", false), r#"execve(0x3, ["ls", "", "-l"], 0x63) = 0"#);
    assert_eq!(with("execve", 1, b"ls\0lo", true), r#"execve(0x3, ["ls", "lo"..., ...], 0x63) = 0"#);
    assert_eq!(with("mount", 0, b"none", false), r#"mount("none", 0x10, 0x63, 0, NULL) = 0"#);
    let inet6 = [&[0, 10, 0, 80][..], &[0; 19], &[1, 0, 0, 0, 2]].concat();
    for (bytes, address) in [
        (&b"\0\x01/run/x\0junk"[..], r#"AF_UNIX, sun_path="/run/x""#),
        (b"\0\x01\0name", r#"AF_UNIX, sun_path=@"name""#),
        (b"\0\x02\0\x50\x7f\0\0\x01", r#"AF_INET, sin_port=htons(80), sin_addr=inet_addr("127.0.0.1")"#),
        (
            &inet6,
            r#"AF_INET6, sin6_port=htons(80), sin6_flowinfo=htonl(0), inet_pton(AF_INET6, "::1", &sin6_addr), sin6_scope_id=2"#,
        ),
        (b"\0\x02x", r#"2, sa_data="x""#),
    ] {
        assert_eq!(with("connect", 1, bytes, false), format!("connect(3, {{sa_family={address}}}, 99) = 0"));
    }
}

#[test]
fn an_exit_is_never_paired_with_another_calls_entry() {
    let mut feed = Feed::of(Isa::Ppc32.abi());
    feed.exit("poll", 1).enter("close", &[1]).item(Body::Lost(2)).exit("close", -9);
    // PowerPC reports whatever r0 holds as the number of a return from a signal handler.
    feed.enter("rt_sigreturn", &[]).exit("read", 5);
    let task = Task { pid: 7, parent_pid: 7, tid: 8, parent_tid: 7 };
    feed.item(Body::Fork { task, copies_maps: true }).tid = 8;
    feed.exit("clone", 0).enter("pause", &[]).item(Body::Exit(task)).enter("exit_group", &[3]);
    let expected = [
        "<... poll resumed>) = 1",
        "close(1 <unfinished ...>",
        "--- 2 events lost ---",
        "<... close resumed>) = -1 EBADF (Bad file descriptor)",
        "rt_sigreturn() = ?",
        "pause() = ?",
        "exit_group(3) = ?",
    ];
    assert_eq!(feed.calls(), expected);
}

#[test]
fn an_exec_by_a_second_thread_returns_in_the_first() {
    let mut feed = Feed::of(Isa::X86_64.abi());
    feed.tid = 8;
    feed.enter("execve", &[]).item(Body::Comm { pid: 7, tid: 7, name: b"new", is_exec: true }).tid = 7;
    assert!(feed
        .exit("execve", 0)
        .tracer
        .output
        .printer
        .text
        .ends_with(" new/7 execve(NULL, NULL, NULL) = 0\n"));
}

#[test]
fn a_process_of_another_word_size_gets_numbers() {
    let mut feed = Feed::of(Isa::X86_64.abi());
    feed.is_32_bit = true;
    assert_eq!(
        feed.enter("close", &[u64::MAX]).exit("close", 1).calls(),
        ["syscall_0x3(0xffffffff, 0, 0, 0, 0, 0) = 1"]
    );
    let mut feed = Feed::new(feed.arch, Choice { lines: true, is_selected: vec![true], ..Choice::default() });
    feed.is_32_bit = true;
    assert!(feed.enter("close", &[]).exit("close", 1).calls().is_empty());
}

#[test]
fn the_summary_counts_calls_errors_and_latency() {
    let mut feed = Feed::new(Isa::Arm.abi(), Choice { summary: true, ..Choice::default() });
    feed.enter("close", &[]).exit("close", 0).enter("read", &[]).exit("read", -4).enter("read", &[]).time +=
        2_000_000;
    feed.exit("read", 1);
    let mut table = String::new();
    summary::push_table(&mut table, feed.tracer.output.summary.as_ref().unwrap());
    let rows: Vec<_> =
        table.lines().skip(2).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, ["read 2 1 4.000 1.000 2.000 3.000", "close 1 0 1.000 1.000 1.000 1.000"]);
}
