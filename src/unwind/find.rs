//! Chooses the rule for an address from the sources that are exact there.

use super::decode::{self, ppc};
use super::rule::{Arrival, Cache, Key, Rule, Step, Value, CALLER_SP};
use super::search::{SameFrame, Search, Site};
use super::text::Text;
use super::{landmarks, AddressSpace, Cut, Unwinder, S390X_FLOATS};
use crate::arch::Arch;

impl Unwinder {
    /// On ARM, bit 0 of a return address marks Thumb code.
    #[inline]
    pub(super) fn rule(
        &mut self,
        arch: Arch,
        space: &mut dyn AddressSpace,
        pc: u64,
        arrival: Arrival,
    ) -> Rule {
        let key = key(space, pc, arrival);
        key.and_then(|key| self.rules.get(key)).unwrap_or_else(|| {
            let text = &mut Text::new(arch, space, &mut self.lines);
            find_once(text, &mut self.search, &mut self.rules, pc, arrival)
        })
    }
}

/// A call may be the last instruction of its mapping, so a return address counts for the byte before.
#[inline(always)]
fn key(space: &mut dyn AddressSpace, pc: u64, arrival: Arrival) -> Option<Key> {
    let (file, offset) = space.key(pc.wrapping_sub((arrival == Arrival::Calling).into()))?;
    Some((file, offset << 1 | arrival as u64))
}

#[inline(never)]
fn find_once(text: &mut Text, search: &mut Search, rules: &mut Cache, pc: u64, arrival: Arrival) -> Rule {
    let key = key(text.space, pc, arrival);
    if let Some(rule) = key.and_then(|key| rules.get(key)) {
        return rule;
    }
    match arrival {
        _ if text.space.is_code(pc) => {}
        Arrival::Calling if text.space.is_code(pc.wrapping_sub(1)) => {}
        Arrival::Calling => return Rule::NoCall,
        Arrival::Interrupted => return Rule::Cut(Cut::NoCode),
    }
    let rule = find(text, search, rules, pc, arrival);
    if let Some(key) = key {
        rules.put(key, rule);
    }
    rule
}

/// The rule of a later call in the same frame, in terms of the registers at the site.
fn borrow_rule(rule: Rule, site: &Site, call: SameFrame) -> Option<Rule> {
    let translate = |value| match value {
        Value::Reg(base, _) | Value::Load(base, _) => {
            match site.facts.frame.iter().position(|&frame| frame == base) {
                Some(index) if call.frame[index] != Value::Reg(base, 0) => None,
                _ => (base == site.facts.sp || base == CALLER_SP || site.facts.frame.contains(&base))
                    .then_some(value),
            }
        }
        _ => None,
    };
    match rule {
        Rule::Step(Step { sp, pc, frame }) => {
            let frame = frame.map(|value| translate(value).unwrap_or(Value::Unknown));
            Some(Rule::Step(Step { sp: translate(sp)?, pc: translate(pc)?, frame }))
        }
        Rule::Linked { .. } => Some(rule),
        _ => None,
    }
}

fn find(text: &mut Text, search: &mut Search, rules: &mut Cache, mut pc: u64, arrival: Arrival) -> Rule {
    let (arch, is_calling) = (text.arch, arrival == Arrival::Calling);
    let Some(facts) = arch.registers() else { return Rule::Cut(Cut::NoTables) };
    let address = if arch == Arch::Arm { pc & !1 } else { pc };
    let inside = address.wrapping_sub(is_calling.into());
    if let Some(rule) = landmarks::recognize(text, address, arrival) {
        return rule;
    }
    let is_readable = text.byte(inside).is_some();
    if is_readable && is_calling && !decode::follows_call(text, pc) {
        return Rule::NoCall;
    }
    if arch == Arch::Arm && !is_calling {
        pc |= u64::from(decode::is_thumb(text, address));
    }
    let mut site = Site { facts, pc, arrival, function: None };
    let entry = text
        .space
        .code(inside)
        .map(|code| code.tables.elf().entry.wrapping_add(inside.wrapping_sub(code.address)));
    if entry.is_some_and(|entry| landmarks::is_in_entry(text, &site, entry)) {
        return Rule::Outermost;
    }
    if arch == Arch::Ppc32 && is_calling {
        let nearby = search.forward(text, &site, false);
        return ppc::calling(text, pc, nearby);
    }
    if let Some(rule) = landmarks::stub(text, &site) {
        return rule;
    }
    let decodes = is_readable && decode::knows(arch);
    let finish = |text: &mut Text, step: Step| match arch {
        Arch::Ppc32 => ppc::interrupted(text, pc, step),
        _ => Rule::Step(step),
    };
    // Clang's tables leave out epilogues, so a return that is near at hand knows better.
    let needs_floats = |step: &Step| {
        arch == Arch::S390x && matches!(step.sp, Value::Reg(base, _) if S390X_FLOATS.contains(&base))
    };
    let mut returns_through_floats = false;
    if decodes && !is_calling && arch == Arch::S390x {
        match search.forward(text, &site, false) {
            // GCC's tables are early in such an epilogue, so only the way from the entry can tell.
            Some(step) if needs_floats(&step) => returns_through_floats = true,
            Some(step) => return Rule::Step(step),
            None => {}
        }
    }
    if decodes && !is_calling && arch != Arch::S390x {
        match search.nearby(text, &site) {
            Ok(step) => return finish(text, step),
            Err(Some(call)) => {
                let rule = find_once(text, search, rules, call.return_address, Arrival::Calling);
                if let Some(rule) = borrow_rule(rule, &site, call) {
                    return rule;
                }
            }
            Err(None) => {}
        }
    }
    let by_tables =
        |text: &mut Text| text.space.code(inside).and_then(|code| code.tables.rule(code.address, arrival));
    // Clang does not save the link register in an ARM function that never returns, yet says it is intact.
    let is_sound = |rule: &Rule| !matches!(rule, Rule::Step(step) if step.pc == Value::Reg(facts.link, 0) && (is_calling || arch == Arch::Arm));
    let tables_first = is_calling || !(matches!(arch, Arch::Arm | Arch::Ppc32) || returns_through_floats);
    if let Some(rule) = tables_first.then(|| by_tables(text)).flatten().filter(is_sound) {
        return rule;
    }
    if decodes {
        site.function = text.space.function(inside).or_else(|| {
            let code = text.space.code(inside)?;
            let (bounds, bias) =
                (code.tables.function_bounds(code.address)?, inside.wrapping_sub(code.address));
            Some(bounds.start.wrapping_add(bias)..bounds.end.wrapping_add(bias))
        });
        if let Some(step) = search
            .forward(text, &site, true)
            .filter(|step| !needs_floats(step))
            .or_else(|| search.backward(text, &site))
        {
            return finish(text, step);
        }
    }
    match (!tables_first).then(|| by_tables(text)).flatten().filter(is_sound) {
        Some(Rule::Step(step)) => finish(text, step),
        Some(rule) => rule,
        None if !is_readable => Rule::Cut(Cut::NoCode),
        None if is_calling && landmarks::passes_result_on(text, pc) => Rule::Startup,
        None if tables_first => Rule::Cut(Cut::NoTables),
        None => Rule::Cut(Cut::Undecodable),
    }
}
