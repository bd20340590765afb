//! Finds the addresses of functions, inlined copies and source lines, and the scopes around them.

use super::{Die, Dwarf};
use crate::message::Error;
use crate::probe::name::{Fit, Name};
use crate::text::{base_name, escape};
use gimli::constants as dw;

#[derive(Clone)]
pub struct Site {
    pub address: u64,
    /// How many bytes later the debug information lets the function begin.
    pub padding: u64,
    /// From the function that holds the code inwards. Empty without debug information.
    pub scopes: Vec<Die>,
    /// Whether the innermost scope is a function, and is being entered.
    pub is_entry: bool,
    pub is_inlined: bool,
}

struct Row {
    address: u64,
    file: u64,
    line: u64,
    is_statement: bool,
    ends_prologue: bool,
}

impl Die {
    pub(super) fn is_function(self) -> bool {
        matches!(self.tag, dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine)
    }
}

impl Dwarf<'_> {
    /// Visits each function and block of a unit, as the last of the scopes from its function inwards.
    fn each_scope(&self, unit: usize, visit: &mut dyn FnMut(&[Die])) {
        let mut path: Vec<Die> = Vec::new();
        self.walk(self.root(unit), &mut |die, depth| {
            path.truncate(depth - 1);
            path.push(die);
            if die.is_function() || die.tag == dw::DW_TAG_lexical_block {
                if let Some(outermost) = path.iter().rposition(|die| die.tag == dw::DW_TAG_subprogram) {
                    visit(&path[outermost..]);
                }
            }
        });
    }

    fn each_row(&self, unit: usize, visit: &mut dyn FnMut(Row)) -> Option<()> {
        let mut rows = self.units[self.source_of(unit).0].line_program.clone()?.rows();
        loop {
            let (_, row) = rows.next_row().ok()??;
            if !row.end_sequence() {
                visit(Row {
                    address: row.address(),
                    file: row.file_index(),
                    line: row.line().map_or(0, u64::from),
                    is_statement: row.is_stmt(),
                    ends_prologue: row.prologue_end(),
                });
            }
        }
    }

    fn unit_at(&self, address: u64) -> Option<usize> {
        self.own_units().find(|&unit| self.covers(self.root(unit), address)).map(|unit| self.full_unit(unit))
    }

    /// Why the split DWARF of this address could not be read.
    pub fn unread_at(&self, address: u64) -> Option<&Error> {
        self.unread.iter().find(|(unit, _)| self.covers(self.root(*unit), address)).map(|unread| unread.1)
    }

    /// A row of the line table always starts an instruction.
    pub fn starts_row(&self, address: u64) -> bool {
        let mut found = false;
        self.unit_at(address)
            .and_then(|unit| self.each_row(unit, &mut |row| found |= row.address == address));
        found
    }

    fn scopes_at(&self, address: u64) -> Vec<Die> {
        let mut scopes = Vec::new();
        if let Some(unit) = self.unit_at(address) {
            self.each_scope(unit, &mut |path| {
                if path.len() > scopes.len() && self.covers(path[path.len() - 1], address) {
                    scopes = path.to_vec();
                }
            });
        }
        scopes
    }

    /// For a site that a symbol gave. It sees that function's variables, not those of what is inlined there.
    pub fn find_scopes(&self, site: &mut Site, function_end: u64) {
        const MOST_PADDING: u64 = 20;
        site.scopes = self.scopes_at(site.address);
        // GCC leaves out the room for ftrace that `-fpatchable-function-entry` makes, as in arm64's kernel.
        if site.scopes.is_empty() && site.is_entry {
            let scopes = self.scopes_at((function_end - 1).min(site.address.saturating_add(MOST_PADDING)));
            let start = scopes.first().and_then(|&function| Some(self.ranges(function).first()?.start));
            if let Some(padding) = start.and_then(|start| start.checked_sub(site.address)) {
                (site.scopes, site.padding) = (scopes, padding);
            }
        }
        let own = site.scopes.iter().skip(1).take_while(|die| !site.is_entry && !die.is_function()).count();
        site.scopes.truncate(1 + own);
    }

    /// The entries of every copy of the functions that fit a name. One that is not inlined gives a site
    /// for each of its ranges, since only the symbols tell which is the start. A copy of what is at one
    /// of the `known` sites fits as well as they do.
    pub fn function_sites(&self, name: &Name, known: &[Site], known_fit: Fit) -> Vec<(Fit, Site)> {
        let (mut sites, mut judged) = (Vec::new(), Vec::<(Die, Fit)>::new());
        for function in known.iter().filter_map(Site::function) {
            judged.push((self.first_origin(function), known_fit));
        }
        for unit in self.own_units() {
            self.each_scope(self.full_unit(unit), &mut |scopes| {
                let die = scopes[scopes.len() - 1];
                if !die.is_function() || !name.may_be_in(self.name(die)) && !name.may_be_in(self.symbol(die))
                {
                    return;
                }
                let mut starts: Vec<u64> = self.ranges(die).iter().map(|range| range.start).collect();
                if starts.is_empty() {
                    return;
                }
                let origin = self.first_origin(die);
                let fit = judged.iter().find(|earlier| earlier.0 == origin).map(|earlier| earlier.1);
                let fit = fit.unwrap_or_else(|| {
                    judged.push((origin, self.fit(die, name)));
                    judged[judged.len() - 1].1
                });
                if fit == Fit::No {
                    return;
                }
                let is_inlined = scopes.len() > 1;
                if is_inlined {
                    // GCC splits a function and may inline the tail again, as a call from its own name.
                    let same = |call, declaration| self.number(die, call) == self.number(die, declaration);
                    if same(dw::DW_AT_call_line, dw::DW_AT_decl_line)
                        && same(dw::DW_AT_call_file, dw::DW_AT_decl_file)
                        && same(dw::DW_AT_call_column, dw::DW_AT_decl_column)
                    {
                        return;
                    }
                    starts = self
                        .address(die, dw::DW_AT_entry_pc)
                        .or(starts.first().copied())
                        .into_iter()
                        .collect();
                }
                for address in starts {
                    sites.push((
                        fit,
                        Site { address, padding: 0, scopes: scopes.to_vec(), is_entry: true, is_inlined },
                    ));
                }
            });
        }
        sites
    }

    fn file_path(&self, unit: usize, index: u64) -> Option<Vec<u8>> {
        let unit = self.source_of(unit).0;
        let header = self.units[unit].line_program.as_ref()?.header();
        let file = header.file(index)?;
        let folder = file.directory(header).map_or(&b""[..], |folder| self.string(unit, folder));
        let mut path = Vec::new();
        for part in
            [self.text(self.root(unit), dw::DW_AT_comp_dir), folder, self.string(unit, file.path_name())]
        {
            if part.starts_with(b"/") {
                path.clear();
            } else {
                path.push(b'/');
            }
            path.extend_from_slice(part);
        }
        Some(path)
    }

    /// The file and line of a function's declaration.
    fn declaration(&self, function: Die) -> Option<(Vec<u8>, u64)> {
        let owner = self.inherited(function, dw::DW_AT_decl_file)?.0;
        let path = self.file_path(owner.unit, self.number(owner, dw::DW_AT_decl_file)?)?;
        Some((path, self.number(function, dw::DW_AT_decl_line)?))
    }

    pub fn is_declared_in(&self, site: &Site, file: &str) -> bool {
        let declaration = site.function().and_then(|function| self.declaration(function));
        declaration.is_some_and(|(path, _)| ends_with_path(&path, file.as_bytes()))
    }

    pub fn function_name(&self, site: &Site) -> Option<String> {
        Some(escape(self.name(site.function()?))).filter(|name| !name.is_empty())
    }

    /// The first address, in each copy of these functions, of the line that many below its declaration.
    pub fn sites_below(&self, entries: &[Site], lines: u64) -> Vec<Site> {
        let (mut done, mut sites) = (Vec::new(), Vec::new());
        let is_wanted = |function| {
            let origin = self.first_origin(function);
            entries.iter().filter_map(Site::function).any(|wanted| self.first_origin(wanted) == origin)
        };
        for declared in entries.iter().filter_map(|entry| self.declaration(entry.function()?)) {
            if !done.contains(&declared) {
                sites.append(&mut self.line_sites(&declared.0, declared.1.saturating_add(lines), &is_wanted));
                done.push(declared);
            }
        }
        sites
    }

    /// The first address of a line in each copy of its function.
    pub fn line_sites(&self, file: &[u8], line: u64, is_wanted: &dyn Fn(Die) -> bool) -> Vec<Site> {
        let (mut sites, mut is_spread) = (Vec::<Site>::new(), false);
        for unit in self.own_units() {
            self.each_row(unit, &mut |row| {
                let in_file =
                    || self.file_path(unit, row.file).is_some_and(|path| ends_with_path(&path, file));
                if row.line != line || !row.is_statement || !in_file() {
                    return;
                }
                let Some(site) = self.line_site(row.address, file, line) else { return };
                match sites.iter().find(|first| first.function() == site.function()) {
                    None => sites.extend(site.function().is_some_and(is_wanted).then_some(site)),
                    Some(first) => {
                        is_spread |= first.address != site.address && !self.is_unoptimised(site.scopes[0])
                    }
                }
            });
        }
        if is_spread {
            note!(
                "line {line} starts in several places; only the first is probed, which may miss some passes"
            );
        }
        sites
    }

    /// A line's first instruction may belong to a function that the line calls. The line's own is the
    /// one declared last before it.
    fn line_site(&self, address: u64, file: &[u8], line: u64) -> Option<Site> {
        let mut scopes = self.scopes_at(address);
        let (mut owner, mut owner_line) = (None, 0);
        for (index, &die) in scopes.iter().enumerate().filter(|(_, die)| die.is_function()) {
            let Some((path, declared)) = self.declaration(die) else { continue };
            if base_name(&path) == base_name(file) && (owner_line..=line).contains(&declared) {
                (owner, owner_line) = (Some(index), declared);
            }
        }
        let owner = owner?;
        let is_entry =
            owner == 0 && self.ranges(scopes[0]).first()?.start == address && self.is_unoptimised(scopes[0]);
        let blocks = scopes[owner + 1..].iter().take_while(|die| !is_entry && !die.is_function()).count();
        scopes.truncate(owner + 1 + blocks);
        Some(Site { address, padding: 0, scopes, is_entry, is_inlined: owner > 0 })
    }

    /// Where the line table says that a function's frame is set up: at its mark, or else at its second row.
    pub(super) fn prologue_end(&self, function: Die) -> Option<u64> {
        let code = self.ranges(function).first()?.clone();
        let (mut marked, mut second) = (None, None);
        self.each_row(function.unit, &mut |row| {
            if code.contains(&row.address) {
                marked = marked.or(row.ends_prologue.then_some(row.address));
                second = second.or((row.address > code.start).then_some(row.address));
            }
        });
        marked.or(second)
    }

    /// An entry moved to where unoptimised code has stored its parameters.
    pub fn after_prologue(&self, site: &Site) -> Option<Site> {
        let function =
            site.function().filter(|&die| site.is_entry && !site.is_inlined && self.is_unoptimised(die))?;
        Some(Site { address: self.prologue_end(function)?, padding: 0, ..site.clone() })
    }
}

impl Site {
    /// The innermost function, which may be an inlined copy.
    pub(super) fn function(&self) -> Option<Die> {
        self.scopes.iter().copied().rfind(|die| die.is_function())
    }
}

fn ends_with_path(path: &[u8], end: &[u8]) -> bool {
    path.strip_suffix(end.strip_prefix(b"./").unwrap_or(end))
        .is_some_and(|rest| matches!(rest, [] | [.., b'/']))
}
