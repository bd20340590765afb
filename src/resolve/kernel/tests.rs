//! A running kernel whose modules and BPF programs come and go.

use crate::event::{Attr, Body, Mmap, Mode, Note, Record, Sample, Status};
use crate::files::LoadedModule;
use crate::machine::{Machine, Origin};
use crate::resolve::{Detail, Resolver, Sources};
use crate::testing::board::{Board, Kernel};
use std::cell::RefCell;
use std::rc::Rc;

const BASE: u64 = 0xbf00_0000;

struct Run {
    kernel: Rc<RefCell<Kernel>>,
    live: Resolver,
    /// It gets what a recording would hold.
    reader: Resolver,
}

impl Run {
    fn start(set_up: &dyn Fn(&mut Kernel)) -> Run {
        let (board, endian) = (Board::default(), crate::sys::ENDIAN);
        let (kernel, mut machine) = (board.0.clone(), Machine::new(endian, Origin::Live));
        set_up(&mut kernel.borrow_mut());
        machine.log_changes();
        let live = Resolver::new(
            machine,
            Sources { files: Box::new(board), ..Sources::default() },
            Detail::default(),
        );
        let mut run = Run { kernel, live, reader: crate::testing::resolver(endian) };
        run.take(Body::Note(Note::Facts(b"arch=armv7l\n")));
        run.take(Body::Attr { attr: Attr::default(), ids: &[] });
        run.take(Body::Note(Note::Status(Status::default())));
        run
    }

    fn take(&mut self, body: Body) {
        self.live.apply(&Record::new(0, body));
        self.reader.apply(&Record::new(0, body));
    }

    fn next_batch(&mut self, change: &dyn Fn(&mut Kernel)) {
        change(&mut self.kernel.borrow_mut());
        self.live.begin_batch();
    }

    fn name(&mut self, offset: u64) -> String {
        let label = |resolver: &mut Resolver| {
            let frame = resolver.frame_at(&Sample::default(), Mode::Kernel, BASE + offset);
            resolver.machine.label(frame)
        };
        let name = label(&mut self.live);
        self.live.machine.write_changes(&mut |body| _ = self.reader.apply(&Record::new(0, body)));
        assert_eq!(label(&mut self.reader), name);
        name
    }
}

fn load(name: &'static str, build: u8) -> impl Fn(&mut Kernel) {
    move |kernel| {
        let module = LoadedModule { name: name.into(), base: BASE, size: 4096, ..LoadedModule::default() };
        kernel.modules = vec![LoadedModule { is_out_of_tree: true, build_id: vec![build], ..module }];
        kernel.more_symbols = format!("{BASE:x} t {name}_{build}\t[{name}]\n");
    }
}

fn unload(kernel: &mut Kernel) {
    *kernel = Kernel::default();
}

#[cfg(feature = "bpf")]
#[test]
fn a_kernel_that_answers_is_asked_once_for_each_function_until_a_module_needs_the_list() {
    const OWN: u64 = 0xc000_0000 - BASE;
    let mut run = Run::start(&|kernel| {
        load("a", 1)(kernel);
        (kernel.modules[0].is_out_of_tree, kernel.questions) = (false, Some(0));
    });
    let names = [0x100, 0x204, 0x1ff, 0x200].map(|offset| run.name(OWN + offset));
    assert_eq!(names, ["schedule", "vfs_read", "schedule", "vfs_read"]);
    assert_eq!(run.name(OWN + 0x0fde_daa4), "[kernel]+[unnamed]");
    assert_eq!(
        (run.kernel.borrow().questions, &run.live.kernel_source()[..]),
        (Some(3), "the kernel, by BPF")
    );
    assert_eq!([run.name(4), run.name(OWN + 4), run.name(OWN + 0x208)], ["a_1", "_text", "vfs_read"]);
    assert!(run.live.kernel_source().starts_with("/proc/kallsyms"));
}

#[test]
fn a_module_keeps_its_names_for_the_samples_that_wait() {
    let mut run = Run::start(&load("a", 1));
    run.next_batch(&unload);
    assert_eq!(run.name(8), "a_1");
    run.next_batch(&load("b", 1));
    assert_eq!(run.name(8), "b_1");
    run.next_batch(&unload);
    run.next_batch(&unload);
    assert_eq!(run.name(8), "[reused]+[unnamed]");
}

#[test]
fn a_module_in_anothers_place_never_gets_its_names() {
    for (name, build) in [("b", 1), ("a", 2)] {
        let mut run = Run::start(&load("a", 1));
        assert_eq!(run.name(8), "a_1");
        run.next_batch(&load(name, build));
        assert_eq!(run.name(8), "[reused]+[unnamed]");
        run.next_batch(&|_| {});
        assert_eq!(run.name(8), format!("{name}_{build}"));
    }
}

#[test]
fn an_interpreted_bpf_program_maps_nothing() {
    let mut run = Run::start(&|_| {});
    run.take(Body::KernelCode { start: 0xc000_0100, length: 0, is_bpf: true, name: b"" });
    assert!(!run.live.machine.has_changes());
}

#[test]
fn generated_code_has_the_name_and_size_of_its_latest_record() {
    let mut run = Run::start(&|kernel| kernel.more_symbols = format!("{BASE:x} t stale\t[bpf]\n"));
    let code = |length, name| Body::KernelCode { start: BASE, length, is_bpf: true, name };
    assert_eq!(run.name(8), "[bpf]+[unnamed]", "kallsyms does not say when it changes");
    run.take(code(0x3000, b"old"));
    assert_eq!([8, 0x2fff, 0x3000].map(|offset| run.name(offset)), ["old", "old", "[kernel]+[unnamed]"]);
    run.take(code(0x3000, b""));
    run.take(code(0x10, b"new"));
    assert_eq!([8, 0x10].map(|offset| run.name(offset)), ["new", "[reused]+[unnamed]"]);
}

/// Every program has the same code, so the same tag, and the same place.
#[cfg(feature = "bpf")]
fn load_program(program: u32, name: &'static str) -> impl Fn(&mut Kernel) {
    move |kernel| {
        let (addresses, prefix) = (BASE..BASE + 0x3000, "bpf_prog_7a9".into());
        kernel.programs =
            vec![crate::files::BpfFunction { program, addresses, prefix, short_name: name.into() }];
        kernel.more_symbols = format!("{BASE:x} t bpf_prog_7a9{name}_in_full\t[bpf]\n");
    }
}

#[cfg(feature = "bpf")]
#[test]
fn programs_without_a_record_are_asked_for() {
    let mut run = Run::start(&load_program(1, "_old"));
    assert_eq!(run.name(0x2000), "bpf_prog_7a9_old_in_full");
    run.next_batch(&load_program(2, "_new"));
    assert_eq!(run.name(0x2000), "[reused]+[unnamed]");
    run.next_batch(&|_| {});
    assert_eq!(run.name(0x2000), "bpf_prog_7a9_new");
}

#[cfg(feature = "bpf")]
#[test]
fn a_listed_name_with_another_tag_is_not_taken() {
    let mut run = Run::start(&|kernel| {
        load_program(2, "_new")(kernel);
        kernel.more_symbols = format!("{BASE:x} t bpf_prog_1_old_in_full\t[bpf]\n");
    });
    assert_eq!(run.name(0x2000), "bpf_prog_7a9_new");
}

#[cfg(feature = "bpf")]
#[test]
fn a_program_in_the_very_place_of_another_keeps_its_name() {
    for (is_end_told, later_name) in [(true, "bpf_prog_7a9_new_in_full"), (false, "bpf_prog_7a9_new")] {
        let mut run = Run::start(&load_program(1, "_old"));
        let code = |name| Body::KernelCode { start: BASE, length: 0x3000, is_bpf: true, name };
        run.take(code(b"bpf_prog_7a9_old_in_full"));
        assert_eq!(run.name(8), "bpf_prog_7a9_old_in_full");
        run.next_batch(&load_program(2, "_new"));
        if is_end_told {
            run.take(code(b""));
        }
        run.take(code(b"bpf_prog_7a9_new_in_full"));
        assert_eq!(run.name(8), "bpf_prog_7a9_new_in_full");
        run.next_batch(&|_| {});
        assert_eq!(run.name(8), later_name);
    }
}

#[test]
fn a_kernel_address_is_named_though_arm_gave_it_the_wrong_mode() {
    let (mut run, text) = (Run::start(&|_| {}), 0xc000_0000);
    let path = b"[kernel.kallsyms]_text";
    let image = Mmap { mode: Mode::Kernel, start: text, length: 4096, offset: text, path, ..Mmap::default() };
    run.take(Body::Mmap(image));
    let frame = run.live.frame_at(&Sample::default(), Mode::User, text + 0x108);
    assert_eq!(run.live.machine.label(frame), "schedule");
}
