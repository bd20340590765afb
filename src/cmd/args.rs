//! The step before argh. It rewrites what argh cannot parse (`-F99`, `-ag`, `--sort=sym`, words that
//! are not UTF-8) and deals the flags out to groups, so that commands can share a group.

use super::{Command, Operands};
use crate::message::{self, Result};
use crate::text::{escape, parse_decimal, Escaped};
use argh::{ArgsInfo, FlagInfo, FlagInfoKind, FromArgs};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::str::FromStr;

pub type Flags = &'static [FlagInfo<'static>];

pub fn flags<Group: ArgsInfo>() -> Flags {
    Group::get_args_info().flags
}

/// Other spellings that perf has taught people.
const ALIASES: &[(&[u8], &[u8])] = &[(b"--symfs", b"--sysroot")];

/// Flags of every command.
#[derive(FromArgs, ArgsInfo)]
struct CommonFlags {
    /// say what was chosen; twice, also what was tried
    #[argh(switch, short = 'v')]
    verbose: u8,
}

pub struct Args {
    command: &'static str,
    /// Each flag by its long name, with its value.
    given: Vec<(&'static str, Option<String>)>,
    pub operands: Vec<OsString>,
}

/// A command's flags, in the order that help lists them.
pub fn all_flags(command: &Command) -> Vec<&'static FlagInfo<'static>> {
    let mut all = Vec::new();
    for group in command.flags.iter().chain(&[flags::<CommonFlags> as fn() -> Flags]) {
        all.extend(group().iter().filter(|flag| flag.long != "--help"));
    }
    #[cfg(feature = "pc")]
    if command.name != "diff" {
        all.extend(flags::<super::remote::RemoteFlags>().iter().filter(|flag| flag.long != "--help"));
    }
    all
}

impl Args {
    /// `None` if the words ask for help.
    pub fn split(command: &Command, words: &[&[u8]]) -> Result<Option<Args>> {
        let known = all_flags(command);
        let name = command.name;
        let others = match (cfg!(feature = "explore"), cfg!(feature = "pc")) {
            (false, _) => "; the full eprof has more flags",
            (true, false) => "; the PC's build has more flags",
            (true, true) => "",
        };
        let unknown =
            |word: &[u8]| usage!("{name} has no flag {}; see `eprof {name} --help`{others}", Escaped(word));
        let mut args = Args { command: name, given: Vec::new(), operands: Vec::new() };
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            match word {
                b"-h" | b"--help" => return Ok(None),
                b"--" => break,
                [b'-', b'-', ..] => {
                    let mut parts = word.splitn(2, |&byte| byte == b'=');
                    let long = parts.next().unwrap_or(word);
                    let long = ALIASES.iter().find(|alias| alias.0 == long).map_or(long, |alias| alias.1);
                    let flag = known
                        .iter()
                        .find(|flag| flag.long.as_bytes() == long)
                        .ok_or_else(|| unknown(long))?;
                    args.add(flag, parts.next(), &mut words)?;
                }
                [b'-', letters @ ..] if !letters.is_empty() => {
                    for (index, &letter) in letters.iter().enumerate() {
                        let flag = known.iter().find(|flag| flag.short == Some(letter.into()));
                        let flag = flag.ok_or_else(|| unknown(&[b'-', letter]))?;
                        let takes_value = flag.kind != FlagInfoKind::Switch;
                        let attached =
                            Some(&letters[index + 1..]).filter(|rest| takes_value && !rest.is_empty());
                        // perf's `report -g` needs no value.
                        let is_bare = letter == b'g'
                            && takes_value
                            && words.clone().next().is_none_or(|next| next.starts_with(b"-"));
                        args.add(flag, attached.or(is_bare.then_some(b"graph")), &mut words)?;
                        if takes_value {
                            break;
                        }
                    }
                }
                _ => {
                    args.operands.push(OsString::from_vec(word.to_vec()));
                    if command.operands == Operands::Workload {
                        break;
                    }
                }
            }
        }
        args.operands.extend(words.map(|word| OsString::from_vec(word.to_vec())));
        if let (Operands::None, [extra, ..]) = (&command.operands, &args.operands[..]) {
            return Err(usage!(
                "{name} takes only flags, not `{}`; see `eprof {name} --help`",
                Escaped::path(extra.as_ref())
            ));
        }
        message::set_verbosity(args.group::<CommonFlags>()?.verbose);
        Ok(Some(args))
    }

    fn add<'a>(
        &mut self,
        flag: &FlagInfo<'static>,
        attached: Option<&'a [u8]>,
        words: &mut dyn Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let value = match (&flag.kind, attached) {
            (FlagInfoKind::Switch, None) => None,
            (FlagInfoKind::Switch, Some(_)) => return Err(usage!("{} takes no value", flag.long)),
            (FlagInfoKind::Option { arg_name }, _) => {
                let value = attached.or_else(|| words.next());
                Some(Word::encode(value.ok_or_else(|| usage!("{} needs a value: {arg_name}", flag.long))?))
            }
        };
        self.given.push((flag.long, value));
        Ok(())
    }

    /// Parses the flags that belong to one group.
    #[inline(never)]
    pub fn group<Group: FromArgs + ArgsInfo>(&self) -> Result<Group> {
        Group::from_args(&[self.command], &self.words_for(flags::<Group>()))
            .map_err(|exit| self.wrong(&exit.output))
    }

    pub fn has(&self, long: &str) -> bool {
        self.given.iter().any(|given| given.0 == long)
    }

    #[cfg(feature = "memory")]
    pub fn wants_memory(&self) -> bool {
        self.command == "memory" || self.has("--memory")
    }

    /// Each flag that has a value, by its long name, in the order given.
    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().filter_map(|(long, value)| Some((*long, value.as_deref()?)))
    }

    /// The last that the flag was given.
    #[cfg(feature = "pc")]
    pub fn value(&self, long: &str) -> Option<Vec<u8>> {
        Some(self.values().filter(|given| given.0 == long).last()?.1.parse::<Word>().ok()?.0)
    }

    /// Some of the flags, each with its value as one word that any eprof takes.
    #[cfg(feature = "pc")]
    pub fn flag_words(&self, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Vec<u8>> {
        let word = |(long, value): &(&str, Option<String>)| match value
            .as_ref()
            .and_then(|value| value.parse().ok())
        {
            Some(Word(value)) => [long.as_bytes(), b"=", &value].concat(),
            None => long.as_bytes().to_vec(),
        };
        self.given.iter().filter(|given| is_wanted(given.0)).map(word).collect()
    }

    /// The flags of `group` that were given, by their long names, each followed by its value.
    pub fn words_for(&self, group: Flags) -> Vec<&str> {
        let mut words = Vec::new();
        for (long, value) in self.given.iter().filter(|(long, _)| group.iter().any(|flag| flag.long == *long))
        {
            words.push(*long);
            words.extend(value.as_deref());
        }
        words
    }

    fn wrong(&self, complaint: &str) -> message::Error {
        usage!("{}; see `eprof {} --help`", escape(complaint.as_bytes().trim_ascii()), self.command)
    }
}

/// A flag's value that may be any bytes, such as a path or a thread's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Word(pub Vec<u8>);

impl Word {
    /// argh takes only UTF-8. Other words travel as one character per byte behind a NUL, which no
    /// real argument can hold.
    fn encode(bytes: &[u8]) -> String {
        match std::str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => [0].iter().chain(bytes).map(|&byte| char::from(byte)).collect(),
        }
    }

    pub fn path(&self) -> PathBuf {
        OsString::from_vec(self.0.clone()).into()
    }
}

impl FromStr for Word {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Word, Self::Err> {
        Ok(Word(match text.strip_prefix('\0') {
            Some(encoded) => encoded.chars().map(|c| c as u8).collect(),
            None => text.as_bytes().to_vec(),
        }))
    }
}

/// A time given in seconds, held in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seconds(pub u64);

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Seconds, Self::Err> {
        parse_decimal(text, 9)
            .filter(|&time| time > 0)
            .map(Seconds)
            .ok_or("expected seconds above zero, such as 2 or 0.5")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Flags for the tests.
    #[derive(FromArgs, ArgsInfo, Debug, PartialEq)]
    struct Sample {
        /// a switch
        #[argh(switch, short = 'a')]
        all: bool,
        /// a number
        #[argh(option, short = 'F')]
        freq: Option<u64>,
        /// a path
        #[argh(option, short = 'o')]
        output: Option<Word>,
    }

    fn split(words: &[&[u8]]) -> Result<Option<Args>> {
        let operands = Operands::Workload;
        Args::split(
            &Command {
                name: "x",
                summary: "",
                operands,
                flags: &[flags::<Sample>],
                examples: &[],
                run: |_| Ok(0),
            },
            words,
        )
    }

    #[test]
    fn takes_perfs_spellings() {
        let args = split(&[b"-aF99", b"-o", b"-", b"dd", b"-a", b"\xff"]).unwrap().unwrap();
        assert_eq!(args.group(), Ok(Sample { all: true, freq: Some(99), output: Some(Word(b"-".to_vec())) }));
        assert_eq!(args.operands, ["dd".into(), "-a".into(), OsString::from_vec(vec![0xff])]);

        let args = split(&[b"--output=a=\xff", b"--", b"-h"]).unwrap().unwrap();
        assert_eq!(args.group::<Sample>().unwrap().output, Some(Word(b"a=\xff".to_vec())));
        assert_eq!(args.operands, ["-h"]);
    }

    #[test]
    fn wrong_usage_exits_2() {
        for words in [&[&b"-x"[..]][..], &[b"-F"], &[b"--all=1"], &[b"--nothing"], &[b"-Ffast"]] {
            let parsed = split(words).and_then(|args| args.unwrap().group::<Sample>());
            assert_eq!(parsed.unwrap_err().status(), 2);
        }
        assert!(split(&[b"-a", b"-h"]).unwrap().is_none());
    }
}
