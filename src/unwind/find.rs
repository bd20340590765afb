//! Chooses the rule for an address from the sources that are exact there.

use super::isa::{self, Lookahead};
use super::rule::{Cache, Key, PcKind, Rule, Step, Value, CALLER_SP};
use super::search::{SameFrame, Search, Site};
use super::text::Text;
use super::{landmarks, AddressSpace, Cut, Unwinder};
use crate::arch::Abi;

impl Unwinder {
    /// A return address carries the mode bit.
    #[inline]
    #[cfg_attr(roomy, optimize(speed))]
    pub(super) fn rule(&mut self, abi: Abi, space: &mut dyn AddressSpace, pc: u64, pc_kind: PcKind) -> Rule {
        let key = key(space, pc, pc_kind);
        key.and_then(|key| self.rules.get(key)).unwrap_or_else(|| {
            let text = &mut Text::new(abi, space, &mut self.lines);
            find_once(text, &mut self.search, &mut self.rules, pc, pc_kind)
        })
    }
}

/// A call may be the last instruction of its mapping, so a return address counts for the byte before.
#[inline(always)]
fn key(space: &mut dyn AddressSpace, pc: u64, pc_kind: PcKind) -> Option<Key> {
    let (file, offset) = space.key(pc.wrapping_sub((pc_kind == PcKind::ReturnAddress).into()))?;
    Some((file, offset << 1 | pc_kind as u64))
}

#[inline(never)]
fn find_once(text: &mut Text, search: &mut Search, rules: &mut Cache, pc: u64, pc_kind: PcKind) -> Rule {
    let key = key(text.space, pc, pc_kind);
    if let Some(rule) = key.and_then(|key| rules.get(key)) {
        return rule;
    }
    match pc_kind {
        _ if text.space.is_code(pc) => {}
        PcKind::ReturnAddress if text.space.is_code(pc.wrapping_sub(1)) => {}
        PcKind::ReturnAddress => return Rule::NoCall,
        PcKind::Interrupted => return Rule::Cut(Cut::NoCode),
    }
    let rule = find(text, search, rules, pc, pc_kind);
    if let Some(key) = key {
        rules.put(key, rule);
    }
    rule
}

/// The rule of a later call in the same frame, in terms of the registers at the site.
fn rule_from_later_call(rule: Rule, site: &Site, call: SameFrame) -> Option<Rule> {
    let translate = |value| match value {
        Value::Reg(base, _) | Value::Load(base, _) => {
            match site.regs.frame.iter().position(|&frame| frame == base) {
                Some(index) if call.frame[index] != Value::Reg(base, 0) => None,
                _ => (base == site.regs.sp || base == CALLER_SP || site.regs.frame.contains(&base))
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
        Rule::BackChain { .. } => Some(rule),
        _ => None,
    }
}

fn find(text: &mut Text, search: &mut Search, rules: &mut Cache, mut pc: u64, pc_kind: PcKind) -> Rule {
    let is_calling = pc_kind == PcKind::ReturnAddress;
    let Some((regs, backend)) = text.abi.registers().zip(isa::backend(text.abi)) else {
        return Rule::Cut(Cut::NoTables);
    };
    let address = text.abi.facts().instructions.address(pc);
    let inside = address.wrapping_sub(is_calling.into());
    if let Some(rule) = landmarks::recognize(text, backend.landmarks, address, pc_kind) {
        return rule;
    }
    let is_readable = text.byte(inside).is_some();
    if let Some(decoder) = backend.decoder.filter(|_| !is_calling) {
        pc |= u64::from((decoder.is_compressed)(text, address));
    }
    let mut site = Site { regs, decoder: backend.decoder, pc, pc_kind, function: None };
    if is_calling && is_readable && !(backend.follows_call)(text, pc) {
        let is_exit = landmarks::is_coroutine_exit(text, &site, address, backend.coroutine_exits);
        return if is_exit { Rule::CoroutineExit } else { Rule::NoCall };
    }
    let entry = text
        .space
        .code(inside)
        .map(|code| code.tables.elf().entry.wrapping_add(inside.wrapping_sub(code.address)));
    if entry.is_some_and(|entry| (backend.is_in_entry)(text, &site, entry)) {
        return Rule::Outermost;
    }
    if let Some(rule) = (backend.known_rule)(text, search, &site) {
        return rule;
    }
    let decoder = backend.decoder.filter(|_| is_readable);
    let finish = |text: &mut Text, step: Step| match backend.decoder {
        Some(decoder) => (decoder.rule)(text, pc, step),
        None => Rule::Step(step),
    };
    let is_unreliable =
        |step: &Step| matches!(step.sp, Value::Reg(base, _) if regs.unreliable.contains(&base));
    let mut tables_first = is_calling || backend.tables.are_asynchronous;
    match decoder.filter(|_| !is_calling).map(|decoder| decoder.lookahead) {
        Some(Lookahead::ToReturn) => match search.forward(text, &site, false) {
            // GCC's tables are early in such an epilogue, so only the way from the entry can tell.
            Some(step) if is_unreliable(&step) => tables_first = false,
            Some(step) => return finish(text, step),
            None => {}
        },
        Some(Lookahead::ToReturnOrCall) => match search.nearby(text, &site) {
            Ok(step) => return finish(text, step),
            Err(Some(call)) => {
                let rule = find_once(text, search, rules, call.return_address, PcKind::ReturnAddress);
                if let Some(rule) = rule_from_later_call(rule, &site, call) {
                    return rule;
                }
            }
            Err(None) => {}
        },
        None => {}
    }
    let by_tables =
        |text: &mut Text| text.space.code(inside).and_then(|code| code.tables.rule(code.address, pc_kind));
    let may_use_link = !is_calling && backend.tables.trust_link_register;
    let is_sound = |rule: &Rule| match *rule {
        // glibc's for lazy binding on aarch64 leave out what the PLT has pushed.
        Rule::Step(Step { pc: Value::Load(CALLER_SP, 0..), .. }) => {
            !decoder.is_some_and(|decoder| decoder.saves_after_opening)
        }
        Rule::Step(step) => may_use_link || step.pc != Value::Reg(regs.link, 0),
        _ => true,
    };
    if let Some(rule) = tables_first.then(|| by_tables(text)).flatten().filter(is_sound) {
        return rule;
    }
    if decoder.is_some() {
        site.function = text.space.function(inside).or_else(|| {
            let code = text.space.code(inside)?;
            let (bounds, bias) =
                (code.tables.function_bounds(code.address)?, inside.wrapping_sub(code.address));
            Some(bounds.start.wrapping_add(bias)..bounds.end.wrapping_add(bias))
        });
        if let Some(step) = search
            .forward(text, &site, true)
            .filter(|step| !is_unreliable(step))
            .or_else(|| search.backward(text, &site))
        {
            return finish(text, step);
        }
    }
    match (!tables_first).then(|| by_tables(text)).flatten().filter(is_sound) {
        Some(Rule::Step(step)) => finish(text, step),
        Some(rule) => rule,
        None if !is_readable => Rule::Cut(Cut::NoCode),
        None if is_calling && (backend.passes_result_on)(text, pc) => Rule::Startup,
        None if tables_first => Rule::Cut(Cut::NoTables),
        None => Rule::Cut(Cut::Undecodable),
    }
}
