//! Every view gives each function the share that the weights of its samples deserve.

use crate::analysis::tests::profile_of;
use crate::analysis::{Filter, Listing, SortKey};
use crate::arch::Writer;
use crate::event::attr::{field, flag, kind};
use crate::event::{Attr, Body, FileNumber, Mode, Note, Record, Sample, MILLISECOND};
use crate::format::{record, Encoder};
use crate::sys::ENDIAN;
use crate::testing::{read_into, Random};
use crate::view::*;

const FUNCTIONS: usize = 5;
type Weights = [u64; FUNCTIONS];

/// A `THROTTLE` or `UNTHROTTLE` of thread 1.
fn throttle(encoder: &mut Encoder, kind: u32, time: u64) {
    let mut out = Writer::new(&mut encoder.buffer, ENDIAN);
    let start = out.begin_record(kind, 0);
    out.u64(time).u64(3).u64(3).u32(1).u32(1).u64(time).end_record(start, &[]);
}

/// Each function has its own period, thinning and throttling, and a recording of them all.
fn recording(random: &mut Random, attr: Attr) -> (Vec<u8>, Weights) {
    let mut encoder = Encoder::new(ENDIAN, false);
    let write = |encoder: &mut Encoder, body: Body| encoder.record(&Record::new(0, body));
    write(&mut encoder, Body::Note(Note::Facts(b"arch=armv7l\n")));
    write(&mut encoder, Body::Attr { attr, ids: &[] });
    let (mut weights, mut time, mut samples) = (Weights::default(), 0, 0);
    for (function, weight) in weights.iter_mut().enumerate() {
        let (name, ip) = (format!("work{function}"), 0x1000 * (1 + function as u64));
        let symbol = Note::Symbol { file: FileNumber(0), start: ip, size: 16, name: name.as_bytes() };
        let (one_in, pause) = (1 + random.below(4), random.below(3) * 4 * MILLISECOND);
        write(&mut encoder, Body::Note(symbol));
        write(&mut encoder, Body::Note(Note::Thinning { one_in: one_in as u32, is_link_slow: true }));
        for _ in 0..100 + random.below(100) {
            let mut period = attr.period;
            if !attr.is_clock() {
                period = 1000 * function as u64 + 1000 + random.below(5000);
            } else if pause != 0 {
                throttle(&mut encoder, record::kind::THROTTLE, time);
                time += pause;
                throttle(&mut encoder, record::kind::UNTHROTTLE, time);
                *weight += pause * one_in;
            }
            (time, samples, *weight) = (time + MILLISECOND, samples + 1, *weight + period * one_in);
            let sample = Sample { mode: Mode::Kernel, ip, pid: 1, tid: 1, time, period, ..Sample::default() };
            write(&mut encoder, Body::Sample(&sample));
        }
    }
    write(&mut encoder, Body::Note(Note::End { samples, lost: 0 }));
    (encoder.buffer, weights)
}

/// Sums, by the function that a piece names, the number that `number` finds in it.
fn read(text: &[u8], separator: &str, number: &dyn Fn(&str) -> Option<&str>) -> Weights {
    let mut weights = Weights::default();
    for piece in std::str::from_utf8(text).unwrap().split(separator) {
        if let Some(function) = (0..FUNCTIONS).find(|function| piece.contains(&format!("work{function}"))) {
            weights[function] += number(piece).unwrap().replace(['.', ',', '%'], "").parse::<u64>().unwrap();
        }
    }
    weights
}

#[test]
fn all_views_have_the_same_shares() {
    let sample_type = field::IP | field::TID | field::TIME;
    let clock = Attr { kind: kind::SOFTWARE, period: MILLISECOND, sample_type, ..Attr::default() };
    let cycles =
        Attr { flags: flag::FREQ, period: 997, sample_type: sample_type | field::PERIOD, ..Attr::default() };
    for seed in 0..40 {
        let attr = [clock, cycles][seed as usize % 2];
        let (bytes, truth) = recording(&mut Random(seed), attr);
        let (profile, filter) = (profile_of(&bytes).unwrap(), Filter::default());
        let check = |view: &str, found: Weights| {
            let share = |all: Weights| all.map(|weight| weight * 10_000 / all.iter().sum::<u64>().max(1));
            let agree =
                share(found).iter().zip(share(truth)).all(|(found, truth)| found.abs_diff(truth) <= 3);
            assert!(agree, "{view}, seed {seed}: {:?}, not {:?}", share(found), share(truth));
        };
        let drawn = |draw: &dyn Fn(&mut Vec<u8>)| {
            let mut out = Vec::new();
            draw(&mut out);
            out
        };
        let first_word = |text: &[u8]| read(text, "\n", &|line| line.split_whitespace().next());

        let keys = vec![SortKey::Symbol];
        let top = Top::new(keys.clone(), Filter::default()).plain(&profile, 9);
        check("top", first_word(top.as_bytes()));
        let layout = Layout { keys, filter, shows_samples: false, shows_children: false, tree: None };
        check("table", first_word(&drawn(&|out| report(&profile, &layout, out).unwrap())));
        let stacks = drawn(&|out| folded(&profile, 0, &layout.filter, Default::default(), out).unwrap());
        check("folded", read(&stacks, "\n", &|line| line.rsplit(' ').next()));
        let script = drawn(&|out| {
            let script = Script::new("period,ip,sym".parse().unwrap(), out);
            read_into(&bytes, |resolver| Listing::new(resolver, Filter::default(), script)).unwrap();
        });
        check("script", first_word(&script));

        #[cfg(feature = "pc")]
        {
            let picture =
                drawn(&|out| flame_graph(&profile, 0, &layout.filter, Default::default(), out).unwrap());
            check("svg", read(&picture, "<title>", &|title| title.split([' ', '(']).nth(2)));
            let values = pprof::leaf_values(&drawn(&|out| pprof(&profile, 0, &layout.filter, out).unwrap()));
            let column = |column: usize| {
                let lines = values.iter().map(|(name, values)| format!("{} {name}", values[column]));
                first_word(lines.collect::<Vec<_>>().join("\n").as_bytes())
            };
            check("pprof", column(1));
            if attr.is_clock() {
                check("pprof's samples", column(0));
            }
        }
    }
}

#[test]
fn throttled_cycles_weigh_at_the_rate_from_before() {
    let sample_type = field::IP | field::TID | field::TIME | field::PERIOD;
    let attr = Attr { flags: flag::FREQ, period: 1000, sample_type, ..Attr::default() };
    let mut encoder = Encoder::new(ENDIAN, false);
    encoder.record(&Record::new(0, Body::Note(Note::Facts(b"arch=aarch64\n"))));
    encoder.record(&Record::new(0, Body::Attr { attr, ids: &[] }));
    // A cycle takes a nanosecond. The period halves at each tick, and gives one sample there.
    for tick in 0..100 {
        let (period, start) = ((MILLISECOND >> tick.min(19)), (1000 + 10 * tick) * MILLISECOND);
        throttle(&mut encoder, record::kind::UNTHROTTLE, start);
        throttle(&mut encoder, record::kind::THROTTLE, start + period);
        let sample = Sample { pid: 1, tid: 1, time: start + period, period, ..Sample::default() };
        encoder.record(&Record::new(0, Body::Sample(&sample)));
    }
    let profile = profile_of(&encoder.buffer).unwrap();
    let mut out = Vec::new();
    let layout = Layout {
        keys: vec![],
        filter: Filter::default(),
        shows_samples: false,
        shows_children: false,
        tree: None,
    };
    report(&profile, &layout, &mut out).unwrap();
    let out = String::from_utf8(out).unwrap();
    assert!(out.contains("(approx.): 990000001\n") && out.contains("throttled sampling for 1.0 s"), "{out}");
}
