//! Descriptions of the machine and the run.

use crate::text::lines;

/// By the names in [`fact`]. Values are escaped text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts(Vec<(String, String)>);

pub mod fact {
    pub const TOOL: &str = "tool";
    pub const HOSTNAME: &str = "hostname";
    pub const RELEASE: &str = "os release";
    pub const ARCH: &str = "arch";
    pub const CPU_MODEL: &str = "cpu model";
    pub const CPUS: &str = "cpus online";
    pub const MEMORY: &str = "memory kib";
    pub const STARTED: &str = "started";
    pub const COMMAND: &str = "cmdline";
    pub const TARGET: &str = "target";
    /// Its value where only a command and its descendants are sampled.
    pub const THE_COMMAND: &str = "the command";
    /// Present only when whole CPUs are sampled: how many.
    pub const WHOLE_CPUS: &str = "whole cpus";
    /// Present when the targets' samples were picked from those of whole CPUs.
    pub const SAMPLED_BY: &str = "sampled by";
    /// With `--sched`, whole CPUs are recorded. These are the processes, and the single threads, that were asked for.
    #[cfg(feature = "waits")]
    pub const WATCHED_PIDS: &str = "watched pids";
    #[cfg(feature = "waits")]
    pub const WATCHED_TIDS: &str = "watched tids";
    /// Present where there were no perf events: how eprof sampled by itself.
    pub const POLLED: &str = "polled";
    /// Its value where no thread was stopped.
    #[cfg(feature = "poll")]
    pub const FROM_PROC: &str = "from /proc";
    /// Why the event is not the default.
    pub const FALLBACK: &str = "fallback";
    /// How stacks were taken.
    pub const STACKS: &str = "stacks";
    /// Present when user registers were wanted for that, and could not be had.
    pub const NO_REGISTERS: &str = "no registers";
    /// Present when the recorder unwound them, so that a chain holds nothing but true frames.
    pub const UNWOUND: &str = "unwound";
}

impl Facts {
    /// Replaces an earlier value.
    pub fn set(&mut self, key: &str, value: &[u8]) {
        const MOST_FACTS: usize = 256;
        const LONGEST_VALUE: usize = 2048;
        let value = crate::text::escape(&value[..value.len().min(LONGEST_VALUE)]);
        let count = self.0.len();
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some(fact) => fact.1 = value,
            None if count < MOST_FACTS => self.0.push((key.to_owned(), value)),
            None => {}
        }
    }

    /// Empty if it is not known.
    pub fn get(&self, key: &str) -> &str {
        self.0.iter().find(|(known, _)| known == key).map_or("", |(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter()
    }

    pub fn read(&mut self, text: &[u8]) {
        for line in lines(text) {
            if let Some(equals) = memchr::memchr(b'=', line) {
                self.set(&crate::text::escape(&line[..equals]), &line[equals + 1..]);
            }
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.iter().fold(String::new(), |text, (key, value)| text + key + "=" + value + "\n").into_bytes()
    }
}
