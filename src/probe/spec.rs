//! perf's syntax for a probe: `[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]...`.

use super::definition::{checked_name, is_name_byte, number};
use super::name::scan;
use super::split;
use crate::message::Result;
use crate::text::{escape, parse_number};

#[derive(Debug, Default, PartialEq)]
pub struct Spec<'a> {
    pub group: Option<&'a str>,
    pub event: Option<&'a str>,
    /// A name or an address; empty for `file.c:LINE`.
    pub function: &'a str,
    /// The end of a source file's path, or empty.
    pub file: &'a str,
    /// The address of the one function that is meant, among several of its name.
    pub at: Option<u64>,
    /// With a function, counted from its declaration.
    pub line: Option<u64>,
    pub offset: u64,
    pub is_return: bool,
    pub arguments: Vec<ArgumentSpec<'a>>,
}

#[derive(Debug, PartialEq)]
pub struct ArgumentSpec<'a> {
    pub name: String,
    /// As typed, without name and cast.
    pub text: &'a str,
    /// A variable or `$retval`; empty if `text` is in the kernel's syntax.
    pub variable: &'a str,
    pub accessors: Vec<Accessor<'a>>,
    pub cast: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accessor<'a> {
    /// `->` or `.`: the type tells which is meant.
    Member(&'a str),
    Index(i64),
}

pub const RESULT: &str = "$retval";

/// The words of a line. Nothing in them can end a line of tracefs, or is obeyed by a terminal.
pub fn checked_words(text: &str) -> Result<Vec<&str>> {
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    match words.iter().find(|word| escape(word.as_bytes()) != **word || split(word, b'#').is_some()) {
        Some(word) => Err(usage!("`{}` cannot be part of a probe", escape(word.as_bytes()))),
        None => Ok(words),
    }
}

/// The function that `text` starts with, and the rest. The name may be in quotes, or follow its result's type.
fn split_function(text: &str) -> (&str, &str) {
    if let Some(quoted) = text.strip_prefix('"').and_then(|rest| split(rest, b'"')) {
        return quoted;
    }
    let first = text.split_at(scan(text.as_bytes()).0);
    let (mut name, mut rest) = first;
    // No argument that starts with a letter has a parenthesis before its `=`.
    while split(name, b'(').is_none() {
        let next = rest.trim_ascii_start();
        if next.len() == rest.len() || !next.bytes().next().is_some_and(is_name_byte) {
            return first;
        }
        (name, rest) = next.split_at(scan(next.as_bytes()).0);
    }
    (name, rest)
}

impl<'a> Spec<'a> {
    pub fn parse(text: &'a str) -> Result<Spec<'a>> {
        let (mut text, mut spec) = (text.trim_ascii(), Spec::default());
        let is_event =
            |name: &str| scan(text.as_bytes()).0 <= name.len() && !name.contains(['(', '<', ' ', '"']);
        if let Some((name, rest)) = split(text, b'=').filter(|(name, _)| is_event(name)) {
            checked_words(name)?;
            let (group, event) =
                split(name, b':').map_or((None, name), |(group, event)| (Some(group), event));
            checked_name(group.unwrap_or(event))?;
            checked_name(event)?;
            (spec.group, spec.event, text) = (group, Some(event), rest);
        }
        let rest;
        (spec.function, rest) = split_function(text);
        if escape(spec.function.as_bytes()) != spec.function {
            return Err(usage!("`{}` cannot be part of a probe", escape(spec.function.as_bytes())));
        }
        let (marks, words) =
            rest.split_at(rest.bytes().take_while(|byte| !byte.is_ascii_whitespace()).count());
        checked_words(marks)?;
        let (point, words) = (&text[..text.len() - words.len()], checked_words(words)?);
        spec.parse_marks(marks).ok_or_else(|| {
            usage!(
                "`{}` is no probe point: write FUNC, FUNC+OFFSET, FUNC%return, FUNC:LINES or FILE:LINE",
                escape(point.as_bytes())
            )
        })?;
        for (word, position) in words.iter().zip(1..) {
            let wanted = ArgumentSpec::parse(word, position)?;
            if wanted.variable == RESULT && !spec.is_return {
                return Err(usage!(
                    "{RESULT} needs a return probe: write {}%return",
                    if spec.function.is_empty() { "FUNC" } else { spec.function }
                ));
            }
            if spec.arguments.iter().any(|other| other.name == wanted.name) {
                return Err(usage!(
                    "two arguments are called {}: write NAME={}",
                    wanted.name,
                    split(word, b'=').map_or(*word, |parts| parts.1)
                ));
            }
            spec.arguments.push(wanted);
        }
        Ok(spec)
    }

    fn parse_marks(&mut self, mut rest: &'a str) -> Option<()> {
        let next_mark =
            |text: &str| text.bytes().position(|byte| b"@:+%".contains(&byte)).unwrap_or(text.len());
        while !rest.is_empty() {
            let after = rest.get(1..)?;
            let (mark, value) = (rest.as_bytes()[0], &after[..next_mark(after)]);
            match mark {
                b'@' if value.starts_with("0x") => self.at = Some(number(value)? as u64),
                b'@' => self.file = value,
                b':' => self.line = Some(parse_number(value.as_bytes(), 10)?),
                b'+' => self.offset = number(value)?.try_into().ok()?,
                b'%' if value == "return" => self.is_return = true,
                _ => return None,
            }
            rest = &after[value.len()..];
        }
        let is_file = split(self.function, b'.').is_some() && !self.function.contains(['(', '<', ':']);
        if self.line.is_some() && self.file.is_empty() && is_file {
            self.file = std::mem::take(&mut self.function);
        }
        let refinements =
            u8::from(self.line.is_some()) + u8::from(self.offset != 0) + u8::from(self.is_return);
        let is_named = !self.function.is_empty() || (self.line.is_some() && !self.file.is_empty());
        (refinements <= 1 && is_named).then_some(())
    }

    pub fn address(&self) -> Option<u64> {
        parse_number(self.function.strip_prefix("0x")?.as_bytes(), 16)
    }
}

impl<'a> ArgumentSpec<'a> {
    pub fn parse(word: &'a str, position: usize) -> Result<ArgumentSpec<'a>> {
        let (name, rest) = split(word, b'=').map_or((None, word), |(name, rest)| (Some(name), rest));
        let (text, cast) = split(rest, b':').map_or((rest, None), |(text, cast)| (text, Some(cast)));
        let identifier = |text: &'a str| text.split_at(text.bytes().take_while(|&b| is_name_byte(b)).count());
        let (variable, mut rest) = text.strip_prefix(RESULT).map_or(identifier(text), |rest| (RESULT, rest));
        let (mut accessors, mut last_name) = (Vec::new(), variable);
        while !variable.is_empty() && !rest.is_empty() {
            let step = if let Some(after) = rest.strip_prefix("->").or(rest.strip_prefix(".")) {
                (last_name, rest) = identifier(after);
                Some(Accessor::Member(last_name)).filter(|_| !last_name.is_empty())
            } else {
                let index;
                (index, rest) =
                    rest.strip_prefix("[").and_then(|after| split(after, b']')).unwrap_or(("", ""));
                number(index).map(Accessor::Index)
            };
            accessors
                .push(step.ok_or_else(|| usage!("cannot make sense of `{text}`: write a->b, a.b or a[2]"))?);
        }
        let name = match name.unwrap_or(last_name) {
            "" | RESULT => format!("arg{position}"),
            name => checked_name(name)?,
        };
        Ok(ArgumentSpec { name, text, variable, accessors, cast })
    }
}
