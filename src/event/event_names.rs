//! perf's names for the events that every kernel numbers alike.

use super::attr::{flag, kind, Attr};

pub const CYCLES: u64 = 0;
pub const CPU_CLOCK: u64 = 0;
pub const TASK_CLOCK: u64 = 1;
#[cfg(feature = "memory")]
pub const PAGE_FAULTS: u64 = 2;
#[cfg(feature = "waits")]
pub const CONTEXT_SWITCHES: u64 = 3;
/// Counts nothing, and only carries process records.
pub const DUMMY: u64 = 9;
pub const BPF_OUTPUT: u64 = 10;

/// By kind, then by `config`: a name and, after a space, its alias.
pub const GENERIC_EVENTS: [(u32, &[&str]); 2] = [
    (
        kind::HARDWARE,
        &[
            "cycles cpu-cycles",
            "instructions",
            "cache-references",
            "cache-misses",
            "branches branch-instructions",
            "branch-misses",
            "bus-cycles",
            "stalled-cycles-frontend idle-cycles-frontend",
            "stalled-cycles-backend idle-cycles-backend",
            "ref-cycles",
        ],
    ),
    (
        kind::SOFTWARE,
        &[
            "cpu-clock",
            "task-clock",
            "page-faults faults",
            "context-switches cs",
            "cpu-migrations migrations",
            "minor-faults",
            "major-faults",
            "alignment-faults",
            "emulation-faults",
            "dummy",
            "bpf-output",
            "cgroup-switches",
        ],
    ),
];

const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const CACHE_ACCESSES: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// The `config` of every cache event.
pub fn cache_configs() -> impl Iterator<Item = u64> {
    (0..CACHES.len() as u64 * 6).map(|n| (n / 6) | (n % 6 / 2) << 8 | (n % 2) << 16)
}

/// The name without modifiers.
pub fn base_name(event_kind: u32, config: u64) -> Option<String> {
    match event_kind {
        kind::RAW => Some(format!("r{config:x}")),
        kind::CACHE => {
            let access =
                CACHE_ACCESSES.get((config >> 8 & 0xff) as usize)?.get((config >> 16 & 0xff) as usize)?;
            Some(format!("{}-{access}", CACHES.get(config as usize & 0xff)?))
        }
        _ => {
            let names = GENERIC_EVENTS.get(event_kind as usize)?.1.get(usize::try_from(config).ok()?)?;
            names.split(' ').next().map(str::to_owned)
        }
    }
}

/// The kind and `config` for a name or alias.
pub fn lookup(name: &str) -> Option<(u32, u64)> {
    for (kind, events) in GENERIC_EVENTS {
        if let Some(config) = events.iter().position(|names| names.split(' ').any(|known| known == name)) {
            return Some((kind, config as u64));
        }
    }
    let raw = name.strip_prefix('r').and_then(|digits| crate::text::parse_number(digits.as_bytes(), 16));
    let cache =
        || cache_configs().find(|&config| base_name(kind::CACHE, config).is_some_and(|known| known == name));
    raw.map(|config| (kind::RAW, config)).or_else(|| Some((kind::CACHE, cache()?)))
}

impl Attr {
    /// The name with its modifiers, as far as the attribute alone tells it.
    pub fn name(&self) -> String {
        let base = base_name(self.kind, self.config)
            .unwrap_or_else(|| format!("event-{}-{}", self.kind, self.config));
        let side = match (self.has(flag::EXCLUDE_USER), self.has(flag::EXCLUDE_KERNEL)) {
            (false, true) => "u",
            (true, false) => "k",
            _ => "",
        };
        let colon = if side.is_empty() && self.precise == 0 { "" } else { ":" };
        format!("{base}{colon}{side}{}", &"ppp"[..self.precise.into()])
    }

    /// Whether the event counts nanoseconds.
    pub fn is_clock(&self) -> bool {
        self.kind == kind::SOFTWARE && matches!(self.config, CPU_CLOCK | TASK_CLOCK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lead_to_the_kernels_numbers() {
        assert_eq!(lookup("cs"), Some((kind::SOFTWARE, 3)));
        assert_eq!(lookup("ref-cycles"), Some((kind::HARDWARE, 9)));
        assert_eq!(lookup("r1a8"), Some((kind::RAW, 0x1a8)));
        assert_eq!(lookup("dTLB-store-misses"), Some((kind::CACHE, 0x1_01_03)));
        assert_eq!(lookup("r"), None);
        assert_eq!(Attr { flags: flag::EXCLUDE_KERNEL, precise: 2, ..Attr::default() }.name(), "cycles:upp");
    }
}
