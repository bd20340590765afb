//! A recording of eprof that a test makes up, record by record.

use super::{address_resolver, Take};
use crate::analysis::{Profiler, Selection, Settings, ThreadKeys};
use crate::arch::Endian;
use crate::event::attr::{field, kind};
use crate::event::{
    Attr, Body, FileNumber, Mmap, Mode, Note, Record, Sample, Sink, Task, CONTEXT_USER, MILLISECOND, SECOND,
};
use crate::symbols::Identity;

pub const PID: u32 = 5;
/// When every story begins.
pub const START: u64 = 100 * SECOND;
const FILE_BYTES: u64 = 1 << 20;
const FUNCTION_BYTES: u64 = 16;

/// Its process is called `app`, and each sample takes one period.
pub struct Story {
    pub profile: Profiler,
    pub time: u64,
    pub period: u64,
    pub cpu: u32,
    /// Each function's name, which starts with `?` if the recording lacks it, and its address.
    functions: Vec<(String, u64)>,
    files: u32,
}

impl Story {
    pub fn new(target: &str, choose: impl FnOnce(&mut Profiler)) -> Story {
        Story::with_period(MILLISECOND, target, choose)
    }

    fn with_period(period: u64, target: &str, choose: impl FnOnce(&mut Profiler)) -> Story {
        let settings = Settings { thread_keys: ThreadKeys::ALL, wants_stacks: true, decays: false };
        let mut profile = Profiler::new(address_resolver(Endian::Little), settings);
        choose(&mut profile);
        profile
            .take(Body::Note(Note::Facts(format!("arch=armv7l\nunwound=1\ntarget={target}\n").as_bytes())));
        let sample_type = field::CALLCHAIN | field::TIME | field::PERIOD;
        profile.take(Body::Attr {
            attr: Attr { kind: kind::SOFTWARE, period, sample_type, ..Attr::default() },
            ids: &[],
        });
        let mut story = Story { profile, time: START, period, cpu: 0, functions: Vec::new(), files: 0 };
        story.exec(PID, "app");
        story
    }

    pub fn of_command(period: u64) -> Story {
        Story::with_period(period, "the command", |profile| profile.select_by(Selection::default()))
    }

    pub fn tell(&mut self, body: Body) {
        self.profile.record(&Record::new(self.time, body)).unwrap()
    }

    pub fn fork(&mut self, parent: u32, pid: u32) {
        self.tell(Body::Fork {
            task: Task { pid, tid: pid, parent_pid: parent, parent_tid: parent },
            copies_maps: true,
        })
    }

    pub fn exec(&mut self, pid: u32, name: &str) {
        self.tell(Body::Comm { pid, tid: pid, name: name.as_bytes(), is_exec: true })
    }

    pub fn exit(&mut self, pid: u32) {
        self.tell(Body::Exit(Task { pid, tid: pid, parent_pid: 0, parent_tid: 0 }))
    }

    /// `functions` has spaces between its names.
    pub fn map(&mut self, path: &str, build_id: u8, functions: &str) {
        self.map_in_place(self.files + 1, path, build_id, functions)
    }

    /// The first file that is mapped has place 1.
    pub fn map_in_place(&mut self, place: u32, path: &str, build_id: u8, functions: &str) {
        self.files += 1;
        let (file, start) = (FileNumber(10 + self.files), u64::from(place) * FILE_BYTES);
        self.tell(Body::Mmap(Mmap {
            mode: Mode::User,
            pid: PID,
            start,
            length: FILE_BYTES,
            file,
            path: path.as_bytes(),
            ..Mmap::default()
        }));
        let identity = Identity::from_build_id(&[build_id; 20]).encode();
        self.tell(Body::Note(Note::File { file, jit_pid: 0, unnamed_code: 0, identity: &identity }));
        for (name, offset) in functions.split(' ').zip((1..).map(|index| index * FUNCTION_BYTES)) {
            let recorded = if name.starts_with('?') { "" } else { name };
            self.tell(Body::Note(Note::Symbol {
                file,
                start: offset,
                size: FUNCTION_BYTES as u32,
                name: recorded.as_bytes(),
            }));
            self.functions.push((name.to_owned(), start + offset));
        }
    }

    /// `stack` is folded, as in `main;work`.
    pub fn run(&mut self, stack: &str, samples: u64) {
        self.run_in((PID, PID), stack, samples)
    }

    pub fn chain(&self, stack: &str) -> Vec<u8> {
        let address =
            |name| self.functions.iter().find(|known| known.0 == name).map_or(0, |known| known.1 + 4);
        [CONTEXT_USER].into_iter().chain(stack.rsplit(';').map(address)).flat_map(u64::to_le_bytes).collect()
    }

    pub fn run_in(&mut self, (pid, tid): (u32, u32), stack: &str, samples: u64) {
        let chain = self.chain(stack);
        for _ in 0..samples {
            self.time += self.period;
            let (time, period, cpu, ip) =
                (self.time, self.period, self.cpu, Endian::Little.uint(&chain[8..16]));
            self.profile.take_sample(Sample {
                mode: Mode::User,
                ip,
                pid,
                tid,
                time,
                cpu,
                period,
                chain: &chain,
                ..Sample::default()
            });
        }
    }
}
