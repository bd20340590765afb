//! The kernel's chains on aarch64 and RISC-V. A function links a record of its caller's frame pointer and
//! its return address into a list, but a leaf need not, and then its caller is only in the link register.

use super::chain::addresses;
use super::rule::{PcKind, Rule, Step, Value, CALLER_SP};
use super::{AddressSpace, Cut, Snapshot, Unwinder};

/// Whether the function saves the frame pointer beside its return address. Code that cannot be read is
/// taken to.
fn makes_record(rule: &Rule) -> bool {
    match *rule {
        Rule::Step(Step { pc: Value::Load(base, link), frame: [saved, _], .. }) => {
            saved == Value::Load(base, link.wrapping_sub(8))
        }
        Rule::Step(_) => false,
        _ => true,
    }
}

/// Where the sampled function stands.
enum First {
    /// It returns by the link register, and has kept the frame pointer or not.
    Leaf {
        keeps_pointer: bool,
    },
    /// It has made its record, and the frame pointer does not lead there, or not yet.
    Unlinked,
    Linked,
}

/// A frame pointer lies `bias` bytes above its record. Without registers, a record is taken to be linked.
fn first(unwinder: &mut Unwinder, snapshot: &Snapshot, space: &mut dyn AddressSpace, bias: i32) -> First {
    let Some((pc, regs)) = addresses(snapshot.chain).next().zip(snapshot.arch.registers()) else {
        return First::Linked;
    };
    let Rule::Step(step) = unwinder.rule(snapshot.arch, space, pc, PcKind::Interrupted) else {
        return First::Linked;
    };
    let fp = regs.frame[0];
    if step.pc == Value::Reg(regs.link, 0) {
        return First::Leaf { keeps_pointer: step.frame[0] == Value::Reg(fp, 0) };
    }
    let (base, offset) = match (step.frame[0], step.sp) {
        (Value::Load(CALLER_SP, offset), Value::Reg(base, size)) => (base, offset.wrapping_add(size)),
        (Value::Load(base, offset), _) => (base, offset),
        _ => return First::Linked,
    };
    match snapshot.register(base).zip(snapshot.register(fp)) {
        Some((base, pointer)) if base.wrapping_add_signed(offset.wrapping_add(bias).into()) != pointer => {
            First::Unlinked
        }
        _ => First::Linked,
    }
}

/// For a chain of the records' return addresses, with the link register sampled beside it.
pub fn follow_without_link(
    unwinder: &mut Unwinder,
    snapshot: &Snapshot,
    space: &mut dyn AddressSpace,
    frames: &mut Vec<u64>,
) -> Result<(), Cut> {
    let link = snapshot.arch.registers().and_then(|regs| snapshot.register(regs.link));
    let mut chain = addresses(snapshot.chain);
    let trusted = match (first(unwinder, snapshot, space, 0), link) {
        (First::Leaf { keeps_pointer }, Some(link)) => {
            frames.extend(chain.next());
            let callers = &mut [link].into_iter().chain(chain.filter(|_| keeps_pointer));
            return unwinder.follow_entries(
                makes_record,
                snapshot,
                callers,
                PcKind::ReturnAddress,
                space,
                frames,
            );
        }
        (First::Linked, _) => usize::MAX,
        _ => 1,
    };
    unwinder.follow_entries(
        makes_record,
        snapshot,
        &mut chain.take(trusted),
        PcKind::Interrupted,
        space,
        frames,
    )
}

/// For a chain that has the link register in the place of the first record's return address.
pub fn follow_after_link(
    unwinder: &mut Unwinder,
    snapshot: &Snapshot,
    space: &mut dyn AddressSpace,
    frames: &mut Vec<u64>,
) -> Result<(), Cut> {
    let mut chain = addresses(snapshot.chain);
    let trusted = match first(unwinder, snapshot, space, 16) {
        // The kernel has skipped the caller's record, or misread a leaf's that holds no return address.
        First::Leaf { .. } => {
            frames.extend(chain.next());
            return unwinder.follow_entries(
                |_| false,
                snapshot,
                &mut chain,
                PcKind::ReturnAddress,
                space,
                frames,
            );
        }
        First::Linked if !is_link_stale(snapshot, space) => usize::MAX,
        _ => 1,
    };
    unwinder.follow_entries(
        makes_record,
        snapshot,
        &mut chain.take(trusted),
        PcKind::Interrupted,
        space,
        frames,
    )
}

/// After a call, the link register still leads into the function that made it.
fn is_link_stale(snapshot: &Snapshot, space: &mut dyn AddressSpace) -> bool {
    let mut chain = addresses(snapshot.chain);
    chain.next().zip(chain.next()).is_some_and(|(pc, link)| {
        space.function(pc).is_none_or(|function| function.contains(&link.wrapping_sub(1)))
    })
}
