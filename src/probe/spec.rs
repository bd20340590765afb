//! perf's syntax for a probe: `[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]...`.

use super::definition::{checked_name, is_name_byte, number};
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

impl<'a> Spec<'a> {
    pub fn parse(text: &'a str) -> Result<Spec<'a>> {
        let words = checked_words(text)?;
        let mut point = words.first().copied().unwrap_or("");
        let mut spec = Spec::default();
        if let Some((name, rest)) = split(point, b'=') {
            let (group, event) =
                split(name, b':').map_or((None, name), |(group, event)| (Some(group), event));
            checked_name(group.unwrap_or(event))?;
            checked_name(event)?;
            (spec.group, spec.event, point) = (group, Some(event), rest);
        }
        spec.parse_point(point).ok_or_else(|| {
            usage!(
                "`{point}` is no probe point: write FUNC, FUNC+OFFSET, FUNC%return, FUNC:LINES or FILE:LINE"
            )
        })?;
        for (position, word) in words.iter().enumerate().skip(1) {
            let wanted = ArgumentSpec::parse(word, position)?;
            if wanted.variable == RESULT && !spec.is_return {
                return Err(usage!("{RESULT} needs a return probe: write {point}%return"));
            }
            if spec.arguments.iter().any(|other| other.name == wanted.name) {
                return Err(usage!("two arguments are called {}: write NAME={word}", wanted.name));
            }
            spec.arguments.push(wanted);
        }
        Ok(spec)
    }

    fn parse_point(&mut self, point: &'a str) -> Option<()> {
        let next_mark =
            |text: &str| text.bytes().position(|byte| b"@:+%".contains(&byte)).unwrap_or(text.len());
        let mut rest;
        (self.function, rest) = point.split_at(next_mark(point));
        while let Some(after) = rest.get(1..) {
            let (mark, value) = (rest.as_bytes()[0], &after[..next_mark(after)]);
            match mark {
                b'@' => self.file = value,
                b':' => self.line = Some(parse_number(value.as_bytes(), 10)?),
                b'+' => self.offset = number(value)?.try_into().ok()?,
                _ => self.is_return = (value == "return").then_some(true)?,
            }
            rest = &after[value.len()..];
        }
        if self.line.is_some() && self.file.is_empty() && split(self.function, b'.').is_some() {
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
