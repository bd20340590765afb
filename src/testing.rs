//! What the unit tests of several modules share.

pub mod board;
#[cfg(feature = "explore")]
#[cfg_attr(not(feature = "pc"), allow(dead_code))]
pub mod story;

use crate::arch::Endian;
use crate::event::{Body, Record, Sample, Sink};
use crate::format::reader::Reader;
use crate::machine::{Machine, Origin};
use crate::resolve::{Detail, Resolver, Sources};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

/// SplitMix64: the same numbers from the same seed on every machine.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.next() % bound
    }

    /// A copy with a few bytes flipped, a few fields set to extremes, and sometimes the end cut.
    pub fn mutate(&mut self, original: &[u8]) -> Vec<u8> {
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(6) {
            let at = self.below(bytes.len() as u64) as usize;
            let width = 1 << self.below(4);
            let field = at / width * width..(at / width * width + width).min(bytes.len());
            match self.below(4) {
                0 => bytes[field].fill(0xff),
                1 => bytes[field].fill(0),
                2 => bytes[at] ^= 1 << self.below(8),
                _ => bytes[at] = self.next() as u8,
            }
        }
        if self.below(8) == 0 {
            bytes.truncate(self.below(bytes.len() as u64) as usize);
        }
        bytes
    }
}

/// A folder that is removed when the test ends.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Scratch {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("eprof-test-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = std::env::temp_dir().join(name);
        std::fs::create_dir(&path).unwrap();
        Scratch(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// The checked-in recordings, each with the name of its board.
pub fn recordings() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    ["e300", "armv7", "s390x"]
        .into_iter()
        .map(|board| (board, fixture(&format!("recordings/{board}-v1.data"))))
}

pub fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)).unwrap()
}

/// For tests that make their records by hand.
pub trait Take {
    fn take(&mut self, body: Body);

    /// With the weight of its period.
    fn take_sample(&mut self, sample: Sample) {
        self.take(Body::Sample(&Sample { weight: sample.period, ..sample }))
    }
}

impl<S: Sink + ?Sized> Take for S {
    fn take(&mut self, body: Body) {
        self.record(&Record::new(0, body)).unwrap()
    }
}

/// For a recording, with no sysroot.
pub fn resolver(endian: Endian) -> Resolver {
    Resolver::new(Machine::new(endian, Origin::Recording), Sources::default(), Detail::default())
}

/// The same with a frame for each address, as for `--sort symoff`.
pub fn address_resolver(endian: Endian) -> Resolver {
    let detail = Detail { addresses: true, ..Detail::default() };
    Resolver::new(Machine::new(endian, Origin::Recording), Sources::default(), detail)
}

/// `None` if the recording is refused.
pub fn read_into<S: Sink>(recording: &[u8], make: impl FnOnce(Resolver) -> S) -> Option<S> {
    let mut reader =
        Reader::open(Box::new(std::io::Cursor::new(recording.to_vec())), None, String::new()).ok()?;
    let mut sink = make(resolver(reader.endian()));
    reader.read_all(&mut sink).ok()?;
    Some(sink)
}

/// The numbered lines outside `#[test]` and `#[cfg(test)]` items, as rustfmt lays those out.
pub fn lines_outside_tests(source: &str) -> Vec<(usize, &str)> {
    let mut is_in_test = false;
    let is_outside = |&(_, line): &(usize, &str)| {
        is_in_test |= ["#[test]", "#[cfg(test)]", "#[cfg(all(test"].iter().any(|mark| line.starts_with(mark));
        let is_outside = !is_in_test;
        is_in_test &= line.starts_with(' ') || !line.ends_with(['}', ';']);
        is_outside
    };
    (1..).zip(source.lines()).filter(is_outside).collect()
}

/// The path below `src/`, the number and the text of every line that is not part of a test.
pub fn source_lines() -> Vec<(String, usize, String)> {
    const ONLY_FOR_TESTS: [&str; 4] = ["tests", "testing", "fake", "layers"];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut lines, mut pending) = (Vec::new(), vec![root.clone()]);
    while let Some(path) = pending.pop() {
        if ONLY_FOR_TESTS.iter().any(|name| path.file_stem().unwrap() == *name) {
            continue;
        } else if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let (file, source) = (
                path.strip_prefix(&root).unwrap().to_str().unwrap(),
                std::fs::read_to_string(&path).unwrap(),
            );
            lines.extend(
                lines_outside_tests(&source)
                    .into_iter()
                    .map(|(number, line)| (file.to_owned(), number, line.to_owned())),
            );
        }
    }
    assert!(lines.len() > 10_000);
    lines
}
