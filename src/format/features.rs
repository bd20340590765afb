//! perf's feature sections: the few that describe the machine, the events and the files.

use super::record::{kind, misc, take_record};
use crate::arch::{Cursor, Endian, Writer};
use crate::event::{fact, Body, Facts, Mode, Record, Sink};
use crate::message::Result;
use crate::text::until_nul;

pub mod feature {
    pub const TRACING_DATA: u64 = 1;
    pub const BUILD_IDS: u64 = 2;
    pub const HOSTNAME: u64 = 3;
    pub const OS_RELEASE: u64 = 4;
    pub const VERSION: u64 = 5;
    pub const ARCH: u64 = 6;
    pub const CPUS: u64 = 7;
    pub const CPU_MODEL: u64 = 8;
    pub const MEMORY: u64 = 10;
    pub const COMMAND: u64 = 11;
    pub const EVENT_NAMES: u64 = 12;
}

/// Features that are one string, and the fact that each states.
const STRINGS: [(u64, &str); 4] = [
    (feature::HOSTNAME, fact::HOSTNAME),
    (feature::OS_RELEASE, fact::RELEASE),
    (feature::ARCH, fact::ARCH),
    (feature::CPU_MODEL, fact::CPU_MODEL),
];

fn string<'a>(section: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = section.u32()?;
    section.take(size.into()).map(until_nul)
}

/// Hands on what a section says. One that is cut short says no more than its whole entries do.
pub fn deliver(number: u64, section: Cursor, time: u64, sink: &mut dyn Sink) -> Result<()> {
    let mut outcome = Ok(());
    let mut each = |body: Body| {
        if outcome.is_ok() {
            outcome = sink.record(&Record::new(time, body));
        }
    };
    match number {
        feature::TRACING_DATA => each(Body::TracingData(section.rest)),
        feature::EVENT_NAMES => _ = read_event_names(section, &mut each),
        feature::BUILD_IDS => _ = read_build_ids(section, &mut each),
        _ => _ = read_fact(number, section, &mut each),
    }
    outcome
}

fn read_fact(number: u64, mut section: Cursor, each: &mut dyn FnMut(Body)) -> Option<()> {
    let (key, value) = match number {
        feature::VERSION => (fact::TOOL, [b"perf ", string(&mut section)?].concat()),
        feature::CPUS => (fact::CPUS, section.endian.u32(section.rest, 4)?.to_string().into_bytes()),
        feature::MEMORY => (fact::MEMORY, section.u64()?.to_string().into_bytes()),
        feature::COMMAND => {
            let mut line = Vec::new();
            for _ in 0..section.u32()? {
                line.extend_from_slice(string(&mut section)?);
                line.push(b' ');
            }
            (fact::COMMAND, line)
        }
        _ => (STRINGS.iter().find(|known| known.0 == number)?.1, string(&mut section)?.to_vec()),
    };
    each(Body::Fact { key, value: value.trim_ascii() });
    Some(())
}

fn read_event_names(mut section: Cursor, each: &mut dyn FnMut(Body)) -> Option<()> {
    let (count, attr_size) = (section.u32()?, section.u32()?);
    for event in 0..count as usize {
        section.take(attr_size.into())?;
        let ids = section.u32()?;
        each(Body::EventName { event, name: string(&mut section)? });
        section.take(8 * u64::from(ids))?;
    }
    Some(())
}

/// Those of the host's files. perf pads short IDs with zeros.
fn read_build_ids(mut section: Cursor, each: &mut dyn FnMut(Body)) -> Option<()> {
    loop {
        let (header, record) = take_record(&mut section.rest, section.endian)?;
        let (id, path) = record.get(12..)?.split_at_checked(24)?;
        let size = if header.misc & misc::BUILD_ID_SIZE != 0 { id[20].min(20) } else { 20 };
        if Mode::of(header.misc) != Mode::Other {
            let is_kernel = Mode::of(header.misc) == Mode::Kernel;
            each(Body::BuildId { is_kernel, path: until_nul(path), build_id: &id[..size.into()] });
        }
    }
}

impl Writer<'_> {
    /// Lets perf find a file's debug file, and refuse another build.
    pub fn build_id(&mut self, is_kernel: bool, path: &[u8], build_id: &[u8]) {
        if let size @ 1..=20 = build_id.len() {
            let start = self.begin_record(
                kind::BUILD_ID,
                misc::BUILD_ID_SIZE | if is_kernel { misc::KERNEL } else { misc::USER },
            );
            self.u32(u32::MAX).bytes(build_id).bytes(&[0; 20][size..]).bytes(&[size as u8, 0, 0, 0]);
            self.c_string(path).end_record(start, &[]);
        }
    }

    /// Tells perf about the machine, except in a big-endian stream: perf 6.1 cannot read it then.
    pub fn features(&mut self, facts: &Facts) {
        if self.endian == Endian::Big {
            return;
        }
        for (number, key) in STRINGS {
            let value = facts.get(key).as_bytes();
            let start = self.begin_record(kind::FEATURE, 0);
            self.u64(number).u32(value.len() as u32 + 1).c_string(value).end_record(start, &[]);
        }
    }
}
