//! A checkpoint, and then the rest of a recording, must give what the whole recording gives.

use super::{Machine, Origin};
use crate::event::{Body, Record, Sink};
use crate::message::Result;
use crate::resolve::{Resolver, Stack};
use crate::testing::{read_into, recordings, resolver, Take};

/// Describes each sample with all that is known of it.
struct Describer {
    resolver: Resolver,
    lines: Vec<String>,
    /// After how many records it goes on from a checkpoint alone, again and again.
    restart_after: usize,
    records: usize,
}

impl Describer {
    fn new(resolver: Resolver, restart_after: usize) -> Describer {
        Describer { resolver, lines: Vec::new(), restart_after, records: 0 }
    }
}

impl Sink for Describer {
    fn record(&mut self, record: &Record) -> Result<()> {
        self.records += 1;
        if self.records % self.restart_after == 0 {
            let mut fresh = Describer::new(resolver(self.resolver.machine.run.endian), usize::MAX);
            self.resolver.machine.checkpoint(&mut |body| fresh.take(body));
            self.resolver = fresh.resolver;
        }
        let Body::Sample(sample) = record.body else {
            self.resolver.apply(record);
            return Ok(());
        };
        let mut stack = Stack::default();
        self.resolver.stack(sample, &mut stack);
        let machine = &mut self.resolver.machine;
        let context = machine.tasks.context(sample);
        let describe = |&frame| {
            let dso = machine.dso_of(frame);
            format!(
                "{} {:?} {:?} {:?}",
                machine.label(frame),
                machine.names.get(dso.path),
                dso.unnamed,
                dso.identity
            )
        };
        let (comms, event) = (
            [context.comm, context.process_comm].map(|comm| machine.tasks.comm(comm)),
            &machine.run.events[sample.event],
        );
        self.lines.push(format!(
            "{comms:?} {} {:?}",
            event.name,
            stack.frames.iter().map(describe).collect::<Vec<_>>()
        ));
        Ok(())
    }
}

#[test]
fn a_stream_can_start_at_any_record() {
    for (board, bytes) in recordings() {
        let lines = |restart_after| {
            read_into(&bytes, |resolver| Describer::new(resolver, restart_after)).unwrap().lines
        };
        let whole = lines(usize::MAX);
        assert!(whole.len() >= 35 && whole.iter().any(|line| line.contains("recurse ")), "{board}");
        for restart_after in [1, 37] {
            assert!(lines(restart_after) == whole, "{board}, every {restart_after}");
        }
    }
}

#[test]
fn a_checkpoint_has_the_names_of_a_file_that_nothing_maps_now() {
    use crate::event::{FileNumber, Mmap, Mode, Note, Sample};
    let (file, endian) = (FileNumber(9), crate::arch::Endian::Big);
    let map = Mmap { mode: Mode::User, pid: 5, length: 0x1000, file, path: b"/bin/sed", ..Mmap::default() };
    let mut describer = Describer::new(resolver(endian), 1);
    describer.take(Body::Note(Note::Facts(b"arch=ppc\n")));
    describer.take(Body::Attr { attr: Default::default(), ids: &[] });
    describer.take(Body::Mmap(map));
    describer.take(Body::Note(Note::Symbol { file, start: 0, size: 16, name: b"substitute" }));
    describer.take(Body::Comm { pid: 5, tid: 5, name: b"other", is_exec: true });
    describer.take(Body::Mmap(Mmap { pid: 6, start: 0x8000, ..map }));
    describer.take_sample(Sample { mode: Mode::User, pid: 6, tid: 6, ip: 0x8004, ..Sample::default() });
    assert!(describer.lines[0].contains("substitute "), "{}", describer.lines[0]);

    let mut records = 0;
    Machine::new(endian, Origin::Recording).checkpoint(&mut |_| records += 1);
    assert_eq!(records, 0, "a machine that knows nothing");
}
