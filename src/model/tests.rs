//! Crafted records, for what a board cannot be made to show at will.

use super::*;
use crate::event::FileNumber;
use crate::event::{Mmap, Mode, Sample};

/// The model of an eprof recording from that architecture.
fn recorded(arch: &str) -> Model {
    let mut model = Model::new(Sources::default(), Endian::Big, false);
    model.apply(&Record::new(
        0,
        Body::Note(Note::Facts(format!("arch={arch}\nhostname=a board\n").as_bytes())),
    ));
    model.apply(&Record::new(0, Body::Attr { attr: Attr::default(), ids: &[] }));
    model
}

fn map(model: &mut Model, file: u32, path: &str, start: u64, length: u64) {
    let map = Mmap {
        mode: Mode::User,
        pid: 1,
        tid: 1,
        start,
        length,
        file: FileNumber(file),
        path: path.as_bytes(),
        ..Mmap::default()
    };
    model.apply(&Record::new(0, Body::Mmap(map)));
}

fn name(model: &mut Model, file: u32, start: u64, size: u32, name: &str) {
    model.apply(&Record::new(
        0,
        Body::Note(Note::Symbol { file: FileNumber(file), start, size, name: name.as_bytes() }),
    ));
}

fn label(model: &mut Model, mode: Mode, ip: u64) -> String {
    let sample = Sample { mode, pid: 1, tid: 1, ip, ..Sample::default() };
    let frame = model.frame_at(&sample, sample.mode, ip);
    model.label(frame)
}

#[test]
fn the_mode_and_not_the_address_tells_kernel_from_user() {
    let mut model = recorded("s390x");
    map(&mut model, 9, "/bin/app", 0x3ff_0010_0000, 0x1000);
    name(&mut model, 9, 0, 0x100, "in_user");
    name(&mut model, 0, 0x3ff_0010_0000, 0x100, "in_kernel");
    assert_eq!(label(&mut model, Mode::User, 0x3ff_0010_0010), "in_user");
    assert_eq!(label(&mut model, Mode::Kernel, 0x3ff_0010_0010), "in_kernel");
    assert_eq!(label(&mut model, Mode::Other, 0x3ff_0010_0010), "[unknown]+0x3ff00100010", "a hypervisor's");
    assert_eq!(label(&mut model, Mode::User, 0x0010_0010), "[unknown]+0x100010", "the low half alone");
}

#[test]
fn a_new_mapping_cuts_the_old_one() {
    let mut model = recorded("ppc");
    map(&mut model, 8, "/lib/a.so", 0x10000, 0x3000);
    name(&mut model, 8, 0, 0x3000, "in_a");
    assert_eq!(label(&mut model, Mode::User, 0x11000), "in_a");
    map(&mut model, 9, "/lib/b.so", 0x11000, 0x1000);
    assert_eq!(label(&mut model, Mode::User, 0x11000), "b.so+0x0");
    assert_eq!(label(&mut model, Mode::User, 0x12000), "in_a");
    model.apply(&Record::new(0, Body::Comm { pid: 1, tid: 1, name: b"next", is_exec: true }));
    assert_eq!(label(&mut model, Mode::User, 0x12000), "[unknown]+0x12000");
}

#[test]
fn a_name_ends_with_its_size_and_bounds_group_the_rest() {
    let mut model = recorded("ppc");
    map(&mut model, 8, "/lib/a.so", 0x10000, 0x3000);
    name(&mut model, 8, 0x100, 0x10, "short");
    name(&mut model, 8, 0x200, 0x80, "");
    assert_eq!(label(&mut model, Mode::User, 0x1010f), "short");
    assert_eq!(label(&mut model, Mode::User, 0x10110), "a.so+0x110");
    assert_eq!(label(&mut model, Mode::User, 0x1027c), "a.so+0x200");
}

#[test]
fn this_machines_files_and_kernel_never_name_a_boards_addresses() {
    let here = std::env::current_exe().unwrap();
    let text = crate::files::open_elf(&here).unwrap();
    let function = text.offset_of(text.symtab().unwrap().find(b"main").unwrap().value).unwrap();
    let names = crate::sys::machine::names();
    let label_for = |hostname: &[u8]| {
        let mut model = Model::new(Sources::default(), Endian::Little, false);
        for (key, value) in
            [(fact::HOSTNAME, hostname), (fact::RELEASE, &names.release), (fact::ARCH, &names.arch)]
        {
            model.facts.set(key, value);
        }
        map(&mut model, 0, here.to_str().unwrap(), 0, 1 << 30);
        let kernel = crate::files::first_landmark().map_or(0, |landmark| landmark.1);
        assert!(label(&mut model, Mode::Kernel, kernel + 0x1000).starts_with("[kernel]+0x"));
        label(&mut model, Mode::User, function)
    };
    assert_eq!(label_for(&names.host), "main");
    assert!(label_for(b"a board").ends_with(&format!("+{function:#x}")));
}

#[test]
fn a_return_address_belongs_to_the_call_before_it() {
    let mut model = recorded("ppc");
    model.apply(&Record::new(0, Body::Note(Note::Facts(b"unwound=on the board\n"))));
    model.events[0].attr.sample_type = field::CALLCHAIN;
    map(&mut model, 8, "/bin/app", 0, 0x3000);
    name(&mut model, 8, 0x100, 0x10, "ends_in_a_call");
    name(&mut model, 8, 0x110, 0x10, "next");
    let chain: Vec<u8> =
        [crate::event::CONTEXT_USER, 0x110, 0x110].iter().flat_map(|entry| entry.to_be_bytes()).collect();
    let mut stack = Stack::default();
    model.stack(
        &Sample { mode: Mode::User, pid: 1, tid: 1, ip: 0x110, chain: &chain, ..Sample::default() },
        &mut stack,
    );
    assert_eq!(
        stack.frames.iter().map(|&frame| model.label(frame)).collect::<Vec<_>>(),
        ["next", "ends_in_a_call"]
    );
}
