//! Code that is known by its instructions: signal trampolines and the starts of threads.

use super::decode;
use super::machine::{Flow, Machine};
use super::rule::{Arrival, Rule, Step, Value};
use super::search::Site;
use super::text::Text;
use crate::arch::Arch;

const fn signal(offset: u16) -> Rule {
    Rule::Signal { offset, indirect: false }
}

const fn signal_by_pointer(offset: u16) -> Rule {
    Rule::Signal { offset, indirect: true }
}

/// The code, the offset of its second instruction, and its rule. Trampolines call `sigreturn` or
/// `rt_sigreturn`. Only `clone` makes the `exit` system call straight after a call.
const LANDMARKS: &[(Arch, &[u8], u8, Rule)] = &[
    (Arch::Ppc32, b"\x38\x00\x00\x77\x44\x00\x00\x02", 4, signal_by_pointer(92)),
    (Arch::Ppc32, b"\x38\x00\x00\xac\x44\x00\x00\x02", 4, signal_by_pointer(256)),
    (Arch::Ppc32, b"\x38\x00\x00\x01\x44\x00\x00\x02", 0, Rule::Outermost),
    (Arch::Arm, b"\x77\x70\xa0\xe3\x00\x00\x00\xef", 4, signal(32)),
    (Arch::Arm, b"\x77\x70\xa0\xe3\x77\x00\x90\xef", 4, signal(32)),
    (Arch::Arm, b"\x77\x27\x00\xdf", 2, signal(32)),
    (Arch::Arm, b"\x4f\xf0\x77\x07\x00\xdf", 4, signal(32)),
    (Arch::Arm, b"\xad\x70\xa0\xe3\x00\x00\x00\xef", 4, signal(160)),
    (Arch::Arm, b"\xad\x70\xa0\xe3\xad\x00\x90\xef", 4, signal(160)),
    (Arch::Arm, b"\xad\x27\x00\xdf", 2, signal(160)),
    (Arch::Arm, b"\x4f\xf0\xad\x07\x00\xdf", 4, signal(160)),
    (Arch::Arm, b"\x01\x70\xa0\xe3\x00\x00\x00\xef", 0, Rule::Outermost),
    (Arch::Arm, b"\x4f\xf0\x01\x07\x00\xdf", 0, Rule::Outermost),
    (Arch::Arm, b"\x01\x27\x00\xdf", 0, Rule::Outermost),
    (Arch::S390x, b"\x0a\x77", 0, signal_by_pointer(168)),
    (Arch::S390x, b"\x0a\xad", 0, signal(336)),
    (Arch::S390x, b"\x0a\x01", 0, Rule::Outermost),
    (Arch::X86_64, b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 7, signal(40)),
    (Arch::X86_64, b"\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", 0, Rule::Outermost),
    (Arch::Aarch64, b"\x68\x11\x80\xd2\x01\x00\x00\xd4", 4, signal(312)),
    (Arch::Aarch64, b"\xa8\x0b\x80\xd2\x01\x00\x00\xd4", 0, Rule::Outermost),
];

pub fn recognize(text: &mut Text, address: u64, arrival: Arrival) -> Option<Rule> {
    let arch = text.arch;
    let found =
        LANDMARKS.iter().filter(|landmark| landmark.0 == arch).find(
            |&&(_, code, second, rule)| match arrival {
                Arrival::Calling => text.matches(address, code),
                Arrival::Interrupted if rule == Rule::Outermost => false,
                Arrival::Interrupted => {
                    text.matches(address, code) || text.matches(address.wrapping_sub(second.into()), code)
                }
            },
        );
    found.map(|landmark| landmark.3)
}

/// Where a register lies among those that the kernel saves for a signal handler.
pub fn saved_register_offset(arch: Arch, register: u8) -> Option<u64> {
    let number = u64::from(register);
    Some(match (arch, register) {
        (Arch::Ppc32 | Arch::Arm, _) => 4 * number,
        (Arch::S390x, 0..=15) => 16 + 8 * number,
        (Arch::S390x, 16..=31) => 216 + 8 * (number - 16),
        (Arch::S390x, _) => 8,
        (Arch::X86_64, 16..) => 8 * (number - 16),
        (Arch::X86_64, _) => 8 * u64::from(*[13u8, 11, 14, 12, 9, 8, 10, 15, 16].get(usize::from(register))?),
        _ => 8 * number,
    })
}

/// Whether the site is in the straight run of code at a program's `entry`. A library's entry point
/// may be any function, but that would save its return address before a call, or use it.
pub fn is_in_entry(text: &mut Text, site: &Site, entry: u64) -> bool {
    let distance = (site.pc & !1).wrapping_sub(entry & !1);
    if distance > 160 {
        return false;
    }
    if !decode::knows(text.arch) {
        // musl's entry clears the frame pointer, and its sixth instruction is the call.
        let is_musl = text.matches(entry, b"\x48\x31\xed\x48\x89\xe7")
            || text.matches(entry, b"\x1d\x00\x80\xd2\x1e\x00\x80\xd2");
        return is_musl && (distance < 22 || distance == 22 && site.arrival == Arrival::Calling);
    }
    let (mut machine, mut is_reached, mut has_called) = (Machine::new(site.facts, entry), false, false);
    machine.set(site.facts.link, Value::Stale);
    for _ in 0..48 {
        is_reached |= site.arrival == Arrival::Interrupted && !has_called && machine.pc & !1 == site.pc & !1;
        let flow = decode::execute(text, &mut machine).filter(|_| !machine.is_lost);
        match flow {
            Some(Flow::Next) => {}
            Some(Flow::Call) if is_reached || site.arrival == Arrival::Calling && machine.pc == site.pc => {
                return true
            }
            Some(Flow::Call) => {
                machine.finish_call();
                has_called = true;
            }
            Some(Flow::Jump(target)) if target.wrapping_sub(machine.pc) <= 8 => machine.pc = target,
            Some(Flow::Jump(_)) => return is_reached && machine.link() != Value::Stale,
            _ => break,
        }
    }
    false
}

/// Rules for code that has no tables, or wrong ones.
pub fn stub(text: &mut Text, site: &Site) -> Option<Rule> {
    let (facts, pc) = (site.facts, site.pc);
    let frameless =
        |sp, pc| Rule::Step(Step { sp, pc, frame: facts.frame.map(|register| Value::Reg(register, 0)) });
    match (text.arch, site.arrival) {
        // Clang's tables miss that `lmg` has restored the stack pointer.
        (Arch::S390x, Arrival::Interrupted) => {
            let is_restored = matches!(text.word_before(pc, 6) & 0xff0f_f000, 0xeb0f_f000 | 0xeb0f_b000)
                && text.word_before(pc, 4) & 255 == 4;
            is_restored.then(|| frameless(Value::Reg(facts.sp, 0), Value::Reg(facts.link, 0)))
        }
        // `ret`, or a PLT entry's jump.
        (Arch::X86_64, Arrival::Interrupted)
            if text.matches(pc, b"\xc3") || text.matches(pc, b"\xff\x25") =>
        {
            let is_lazy_binding = text.matches(pc.wrapping_sub(6), b"\xff\x35");
            (!is_lazy_binding).then(|| frameless(Value::Reg(facts.sp, 8), Value::Load(facts.sp, 0)))
        }
        // `ret`, or the rest of a PLT entry, which uses x16 and x17 alone.
        (Arch::Aarch64, Arrival::Interrupted) => {
            let mut words = (0..4).map_while(|index| text.word(pc.wrapping_add(4 * index)));
            let end = words.find(|word| word & 0x1e != 16 || word >> 26 & 7 == 5)?;
            matches!(end, 0xd65f_03c0 | 0xd61f_0220)
                .then(|| frameless(Value::Reg(facts.sp, 0), Value::Reg(facts.link, 0)))
        }
        _ => None,
    }
}

/// Whether a call's result goes straight to another call, as in musl's `exit(main())`.
pub fn passes_result_on(text: &mut Text, pc: u64) -> bool {
    match text.arch {
        Arch::X86_64 => text.matches(pc, b"\x89\xc7\xe8") || text.matches(pc, b"\x48\x89\xc7\xe8"),
        Arch::Arm if pc & 1 == 1 => {
            text.word_before(pc, 2) & 0xff87 == 0x4780 && decode::follows_call(text, pc.wrapping_add(4))
        }
        Arch::Arm => {
            text.word_before(pc, 4) >> 4 == 0x0e12_fff3 && decode::follows_call(text, pc.wrapping_add(4))
        }
        _ => false,
    }
}
