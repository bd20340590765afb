//! Probes against a fake tracefs that looks like that of an old kernel.

use crate::arch::pt_regs::PtRegs;
use crate::arch::{Endian, Isa};
use crate::message;
use crate::probe::misses::Misses;
use crate::probe::spec::checked_words;
use crate::probe::tracefs::Tracefs;
use crate::probe::Definition;
use crate::testing::Scratch;

/// What the README of each version has of the words that eprof looks for.
const LINUX_3_10: &str = "tracing mini-HOWTO";
const LINUX_4_9: &str = "Add/remove/show x8/16/32/64";
const LINUX_4_19: &str = "Add/remove/show r[maxactive] x8/16/32/64";
const LINUX_5_4: &str = "Create/append/remove/show r[maxactive] x8/16/32/64";

struct Fake(Scratch);

impl Fake {
    fn new(readme: &str, kprobes: &str) -> Fake {
        let scratch = Scratch::new();
        for (name, content) in [("README", readme), ("kprobe_events", kprobes), ("uprobe_events", "")] {
            scratch.write(name, content);
        }
        Fake(scratch)
    }

    fn tracefs(&self) -> Tracefs {
        Tracefs::at(self.0.path().to_str().unwrap())
    }

    fn add(&self, lines: &[&str]) -> message::Result<()> {
        let regs = PtRegs::of(Isa::Arm.abi()).unwrap();
        let parse = |line: &&str| Definition::parse(&checked_words(line).unwrap(), regs).unwrap();
        self.tracefs().add_probes(&lines.iter().map(parse).collect::<Vec<_>>())
    }

    fn written(&self) -> String {
        ["kprobe_events", "uprobe_events"]
            .map(|name| std::fs::read_to_string(self.0.path().join(name)).unwrap())
            .concat()
    }

    /// `fields` are unsigned and four bytes each.
    fn event(&self, group: &str, event: &str, fields: &[&str]) {
        let mut text = format!("name: {event}\nID: 1\nformat:\n");
        let (mut template, mut values) = (String::from("(%lx)"), String::from(", REC->__probe_ip"));
        for (index, name) in ["__probe_ip"].iter().chain(fields).enumerate() {
            text += &format!("\tfield:u32 {name};\toffset:{};\tsize:4;\tsigned:0;\n", 4 * index);
        }
        for name in fields {
            template += &format!(" {name}=%lx");
            values += &format!(", REC->{name}");
        }
        self.0.write(
            &format!("events/{group}/{event}/format"),
            format!("{text}\nprint fmt: \"{template}\"{values}\n"),
        );
    }
}

#[test]
fn values_print_alike_without_the_hexadecimal_types() {
    const LINE: &str = "p:g/e f x=%r0:x32 u=%r1:u32 w__hi=%r3:u32 w__lo=%r2:x32";
    let new = Fake::new(LINUX_4_9, "");
    new.add(&[LINE]).unwrap();
    assert_eq!(new.written().trim_end(), LINE);

    let old = Fake::new(LINUX_3_10, "");
    old.add(&[LINE]).unwrap();
    assert_eq!(old.written(), "p:g/e f x=%r0:u32 u=%r1:b32@0/32 w__hi=%r3:b32@0/32 w__lo=%r2:u32\n");
    old.event("g", "e", &["x", "u", "w__hi", "w__lo"]);
    let (raw, mut printed) =
        ([0xc0, 16, 16, 1, 705_032_704u32].map(u32::to_le_bytes).concat(), String::new());
    old.tracefs().format("g", "e").unwrap().print(&raw, Endian::Little, 4, &mut printed);
    assert_eq!(printed, "(c0) x=0x10 u=16 w=5000000000");
}

#[test]
fn every_place_is_kept_where_a_second_would_replace_the_first() {
    let places = ["p:probe/a f", "p:probe/a g+4", "p:probe/a h+8", "p:probe/b f"];
    let new = Fake::new(LINUX_5_4, "");
    new.add(&places).unwrap();
    assert_eq!(new.written().lines().collect::<Vec<_>>(), places);

    let old = Fake::new(LINUX_4_19, "");
    old.add(&places).unwrap();
    let added = "p:probe/a f\np:probe/a__place2 g+4\np:probe/a__place3 h+8\np:probe/b f\n";
    assert_eq!(old.written(), added);
    for event in ["a", "a__place2", "a__place3", "a__place", "b"] {
        old.event("probe", event, &[]);
    }
    let selected = |pattern| {
        old.tracefs().events(pattern).unwrap().into_iter().map(|format| format.name).collect::<Vec<_>>()
    };
    assert_eq!(selected("probe:a"), ["a", "a__place2", "a__place3"]);
    assert_eq!(selected("probe:*").len(), 5);
    assert_eq!(old.add(&["p:probe/b__place2 f"]).unwrap_err().status(), 2);

    let mut removed = Vec::new();
    old.tracefs().remove_probes("a", &mut |name| removed.push(name.to_owned())).unwrap();
    assert_eq!(removed, ["probe:a"]);
    assert_eq!(old.written(), format!("{added}-:probe/a\n-:probe/a__place2\n-:probe/a__place3\n"));
}

#[test]
fn slots_are_asked_for_only_where_the_kernel_understands() {
    let lines = ["r:g/kernel f", "p:g/entry f", "r:g/user /bin/a:0x4"];
    let old = Fake::new(LINUX_4_9, "");
    old.add(&lines).unwrap();
    assert_eq!(old.written().lines().collect::<Vec<_>>(), lines);

    let new = Fake::new(LINUX_4_19, "");
    new.add(&lines).unwrap();
    let written = new.written();
    let (slots, rest) = written[1..].split_once(':').unwrap();
    assert!((512..=4096).contains(&slots.parse::<u32>().unwrap()));
    assert_eq!(rest, "g/kernel f\np:g/entry f\nr:g/user /bin/a:0x4\n");
}

#[test]
fn misses_are_those_of_the_right_group_during_the_run() {
    let fake = Fake::new(LINUX_5_4, "r9:other/e f\nr9:probe/e f\nr9:probe/e g\nr9:probe/quiet h\n");
    let profile = |[other, f, g]: [u32; 3]| {
        fake.0.write("kprobe_profile", format!("  e 1 {other}\n  e 1 {f}\n  e 1 {g}\n  quiet 70 5\n"));
    };
    profile([1, 10, 20]);
    fake.event("probe", "e", &[]);
    fake.event("probe", "quiet", &[]);
    let misses = Misses::of(fake.tracefs(), &fake.tracefs().events("probe:*").unwrap());
    profile([500, 13, 24]);
    message::hold();
    drop(misses);
    let said = message::take_held();
    assert!(said.starts_with("eprof: probe:e missed 7 hits") && said.lines().count() == 1, "{said}");
}

#[test]
fn a_hash_is_never_listed_as_an_address() {
    let fake = Fake::new(LINUX_5_4, "p:g/a 0x28102be3 v=%r0:x32\np:g/b _text+256 v=%r0:x32\np:g/c f+4\n");
    let places = |landmark, running| {
        fake.tracefs()
            .probes()
            .unwrap()
            .iter()
            .map(|probe| probe.place(landmark, running))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        places(Some(("_text", 0xc000_8000)), (4, 15)),
        ["an address that the kernel hides v=%r0:x32", "0xc0008100 v=%r0:x32", "f+4"]
    );
    assert_eq!(places(Some(("_text", 0)), (4, 14)), ["0x28102be3 v=%r0:x32", "_text+256 v=%r0:x32", "f+4"]);
}
