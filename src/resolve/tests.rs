//! Crafted records, for what a board cannot be made to show at will.

use super::*;
use crate::arch::Endian;
use crate::event::attr::field;
use crate::event::{fact, Attr, Body, FileNumber, Mmap, Note};
use crate::machine::Origin;

/// The resolver of an eprof recording from that architecture.
fn recorded(arch: &str) -> Resolver {
    let mut resolver =
        Resolver::new(Machine::new(Endian::Big, Origin::Recording), Sources::default(), Detail::default());
    resolver.apply(&Record::new(
        0,
        Body::Note(Note::Facts(format!("arch={arch}\nhostname=a board\n").as_bytes())),
    ));
    resolver.apply(&Record::new(0, Body::Attr { attr: Attr::default(), ids: &[] }));
    resolver
}

fn map(resolver: &mut Resolver, file: u32, path: &str, start: u64, length: u64) {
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
    resolver.apply(&Record::new(0, Body::Mmap(map)));
}

fn name(resolver: &mut Resolver, file: u32, start: u64, size: u32, name: &str) {
    resolver.apply(&Record::new(
        0,
        Body::Note(Note::Symbol { file: FileNumber(file), start, size, name: name.as_bytes() }),
    ));
}

fn label(resolver: &mut Resolver, mode: Mode, ip: u64) -> String {
    let sample = Sample { mode, pid: 1, tid: 1, ip, ..Sample::default() };
    let frame = resolver.frame_at(&sample, sample.mode, ip);
    resolver.machine.label(frame)
}

#[test]
fn the_mode_and_not_the_address_tells_kernel_from_user() {
    let mut resolver = recorded("s390x");
    map(&mut resolver, 9, "/bin/app", 0x3ff_0010_0000, 0x1000);
    name(&mut resolver, 9, 0, 0x100, "in_user");
    name(&mut resolver, 0, 0x3ff_0010_0000, 0x100, "in_kernel");
    assert_eq!(label(&mut resolver, Mode::User, 0x3ff_0010_0010), "in_user");
    assert_eq!(label(&mut resolver, Mode::Kernel, 0x3ff_0010_0010), "in_kernel");
    assert_eq!(label(&mut resolver, Mode::Other, 0x3ff_0010_0010), "[unknown]+[unnamed]", "a hypervisor's");
    assert_eq!(label(&mut resolver, Mode::User, 0x0010_0010), "[unknown]+[unnamed]", "the low half alone");
}

#[test]
fn a_new_mapping_cuts_the_old_one() {
    let mut resolver = recorded("ppc");
    map(&mut resolver, 8, "/lib/a.so", 0x10000, 0x3000);
    name(&mut resolver, 8, 0, 0x3000, "in_a");
    assert_eq!(label(&mut resolver, Mode::User, 0x11000), "in_a");
    map(&mut resolver, 9, "/lib/b.so", 0x11000, 0x1000);
    assert_eq!(label(&mut resolver, Mode::User, 0x11000), "b.so+[unnamed]");
    assert_eq!(label(&mut resolver, Mode::User, 0x12000), "in_a");
    resolver.apply(&Record::new(0, Body::Comm { pid: 1, tid: 1, name: b"next", is_exec: true }));
    assert_eq!(label(&mut resolver, Mode::User, 0x12000), "[unknown]+[unnamed]");
}

#[test]
fn a_name_ends_with_its_size_and_bounds_group_the_rest() {
    let mut resolver = recorded("ppc");
    map(&mut resolver, 8, "/lib/a.so", 0x10000, 0x3000);
    name(&mut resolver, 8, 0x100, 0x10, "short");
    name(&mut resolver, 8, 0x200, 0x80, "");
    assert_eq!(label(&mut resolver, Mode::User, 0x1010f), "short");
    assert_eq!(label(&mut resolver, Mode::User, 0x10110), "a.so+[unnamed]");
    assert_eq!(label(&mut resolver, Mode::User, 0x1027c), "a.so+0x200");
}

#[test]
fn this_machines_files_and_kernel_never_name_a_boards_addresses() {
    let here = std::env::current_exe().unwrap();
    let text = crate::files::open_elf(&here).unwrap();
    let function = text.offset_of(text.symtab().unwrap().find(b"main").unwrap().value).unwrap();
    let names = crate::sys::machine::names();
    let label_for = |hostname: &[u8]| {
        let mut resolver = Resolver::new(
            Machine::new(Endian::Little, Origin::Recording),
            Sources::default(),
            Detail::default(),
        );
        for (key, value) in
            [(fact::HOSTNAME, hostname), (fact::RELEASE, &names.release), (fact::ARCH, &names.arch)]
        {
            resolver.machine.run.facts.set(key, value);
        }
        map(&mut resolver, 0, here.to_str().unwrap(), 0, 1 << 30);
        let kernel = crate::files::first_landmark().map_or(0, |landmark| landmark.1);
        assert!(label(&mut resolver, Mode::Kernel, kernel + 0x1000).starts_with("[kernel]+"));
        label(&mut resolver, Mode::User, function)
    };
    assert_eq!(label_for(&names.host), "main");
    assert!(label_for(b"a board").ends_with("+[unnamed]"));
}

#[test]
fn a_return_address_belongs_to_the_call_before_it() {
    let mut resolver = recorded("ppc");
    resolver.apply(&Record::new(0, Body::Note(Note::Facts(b"unwound=on the board\n"))));
    resolver.machine.run.events[0].attr.sample_type = field::CALLCHAIN;
    map(&mut resolver, 8, "/bin/app", 0, 0x3000);
    name(&mut resolver, 8, 0x100, 0x10, "ends_in_a_call");
    name(&mut resolver, 8, 0x110, 0x10, "next");
    let chain: Vec<u8> =
        [crate::event::CONTEXT_USER, 0x110, 0x110].iter().flat_map(|entry| entry.to_be_bytes()).collect();
    let mut stack = Stack::default();
    resolver.stack(
        &Sample { mode: Mode::User, pid: 1, tid: 1, ip: 0x110, chain: &chain, ..Sample::default() },
        &mut stack,
    );
    assert_eq!(
        stack.frames.iter().map(|&frame| resolver.machine.label(frame)).collect::<Vec<_>>(),
        ["next", "ends_in_a_call"]
    );
}

#[test]
fn unknown_code_is_one_frame_unless_addresses_are_asked_for() {
    for addresses in [false, true] {
        let mut resolver = recorded("ppc");
        resolver.loader.detail.addresses = addresses;
        map(&mut resolver, 8, "/lib/a.so", 0, 0x3000);
        name(&mut resolver, 8, 0x100, 0x10, "short");
        let sample = Sample { pid: 1, tid: 1, ..Sample::default() };
        let frames = [0x104, 0x108, 0x204, 0x208].map(|ip| resolver.frame_at(&sample, Mode::User, ip));
        assert_eq!([frames[0] != frames[1], frames[2] != frames[3]], [addresses; 2]);
        let machine = &mut resolver.machine;
        assert_eq!(frames.map(|frame| machine.symbol(frame)), ["short", "short", "[unnamed]", "[unnamed]"]);
        if addresses {
            let shown = frames.map(|frame| machine.symbol_and_offset(frame));
            assert_eq!(shown, ["short+0x4", "short+0x8", "0x00000204", "0x00000208"]);
            machine.frames.cache.clear();
            assert_eq!(resolver.frame_at(&sample, Mode::User, 0x104), frames[0]);
        }
    }
}

/// The names in the kernel chain of an ARM board whose functions have 0x100 bytes each.
fn kernel_stack(kind: u32, chain: &[u64]) -> Vec<String> {
    let mut resolver = recorded("armv7l");
    resolver.machine.run.events[0].attr = Attr { kind, sample_type: field::CALLCHAIN, ..Attr::default() };
    for (start, function) in
        (1..).zip(["cpu_ca15_reset", "ret_fast_syscall", "__irq_svc", "sys_exit", "sys_read"])
    {
        name(&mut resolver, 0, start << 8, 0x100, function);
    }
    let (ip, mut stack) = (chain[0], Stack::default());
    let chain: Vec<u8> = chain.iter().flat_map(|entry| entry.to_be_bytes()).collect();
    resolver.stack(&Sample { mode: Mode::Kernel, ip, chain: &chain, ..Sample::default() }, &mut stack);
    stack.frames.iter().map(|&frame| resolver.machine.label(frame)).collect()
}

#[test]
fn the_first_byte_of_a_kernel_function_is_its_own_where_no_call_leads_there() {
    assert_eq!(kernel_stack(0, &[0x510, 0x200]), ["sys_read", "ret_fast_syscall"]);
    assert_eq!(kernel_stack(0, &[0x310, 0x500, 0x201]), ["__irq_svc", "sys_read", "ret_fast_syscall"]);
    assert_eq!(kernel_stack(0, &[0x110, 0x500]), ["cpu_ca15_reset", "sys_exit"], "a call that never returns");
    assert_eq!(kernel_stack(0, &[0x110, 0x501]), ["cpu_ca15_reset", "sys_exit"], "the same in Thumb code");
}

#[test]
fn a_tracepoint_has_its_innermost_frame_once() {
    use crate::event::attr::kind;
    assert_eq!(kernel_stack(kind::TRACEPOINT, &[0x510, 0x510, 0x410]), ["sys_read", "sys_exit"]);
    assert_eq!(kernel_stack(kind::HARDWARE, &[0x510, 0x510]), ["sys_read"; 2], "it may call itself");
}

#[test]
fn a_32_bit_process_on_an_old_arm64_has_its_pc_in_register_32() {
    let mut resolver = recorded("aarch64");
    let (sample_type, user_registers) = (field::CALLCHAIN | field::REGS_USER, (1 << 33) - 1);
    resolver.machine.run.events[0].attr = Attr { sample_type, user_registers, ..Attr::default() };
    map(&mut resolver, 8, "/bin/app", 0, 0x3000);
    let registers: Vec<u8> =
        (0..33).flat_map(|number| if number == 32 { 0x120u64 } else { 0x500 }.to_be_bytes()).collect();
    let mut user = Sample::default().user;
    (user.is_32_bit, user.registers) = (true, &registers);
    let mut stack = Stack::default();
    resolver
        .stack(&Sample { mode: Mode::Kernel, pid: 1, tid: 1, ip: 7, user, ..Sample::default() }, &mut stack);
    assert_eq!(stack.addresses, [7, 0x120]);
}

#[test]
fn a_task_that_has_lost_its_id_is_called_exited() {
    let tasks = &mut recorded("ppc").machine.tasks;
    let context = tasks.context(&Sample { pid: u32::MAX, tid: u32::MAX, ..Sample::default() });
    assert_eq!([context.comm, context.process_comm].map(|comm| tasks.comm(comm)), [b"[exited]"; 2]);
}
