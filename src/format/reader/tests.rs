//! Whole, cut, damaged and foreign recordings.

use super::*;
use crate::arch::Writer;
use crate::event::attr::{field, flag};
use crate::event::Attr;
use crate::testing::{recordings, Random};

/// The address of each sample, and how many other items there were before it.
#[derive(Default)]
struct Seen(Vec<(u64, usize)>, usize);

impl Sink for Seen {
    fn record(&mut self, record: &Record) -> Result<()> {
        match record.body {
            Body::Sample(sample) => self.0.push((sample.ip, self.1)),
            _ => self.1 += 1,
        }
        Ok(())
    }
}

fn read(bytes: &[u8]) -> Result<(Vec<(u64, usize)>, End)> {
    let mut seen = Seen::default();
    let ending = Reader::open(Box::new(std::io::Cursor::new(bytes.to_vec())), None, "it".into())?
        .read_all(&mut seen)?;
    Ok((seen.0, ending))
}

fn addresses(bytes: &[u8]) -> (Vec<u64>, End) {
    let (seen, ending) = read(bytes).unwrap();
    (seen.iter().map(|sample| sample.0).collect(), ending)
}

fn error(bytes: &[u8]) -> String {
    read(bytes).unwrap_err().to_string()
}

const ATTR: Attr = Attr {
    kind: 1,
    config: 0,
    more_config: [0; if cfg!(feature = "pmu") { 2 } else { 0 }],
    period: 1,
    sample_type: field::IP | field::TIME,
    read_format: 0,
    flags: flag::SAMPLE_ID_ALL,
    precise: 0,
    wakeup: 0,
    branch_sample_type: 0,
    user_registers: 0,
    user_stack_bytes: 0,
};

/// Samples 3, 1 and 2, each at that time, around a record of an unknown kind and an odd size.
fn records(endian: Endian) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut out = Writer::new(&mut bytes, endian);
    for time in [3, 1, 2] {
        out.u32(kind::SAMPLE).u16(2).u16(24).u64(time).u64(time).u32(200).u16(0).u16(11).bytes(b"new");
    }
    bytes
}

/// As perf 3.x writes it, with a 64-byte attribute and a host name.
fn file_form(endian: Endian, is_finished: bool) -> Vec<u8> {
    let (mut bytes, data) = (Vec::new(), records(endian));
    let mut out = Writer::new(&mut bytes, endian);
    let (data_at, size) = (104 + 80, data.len() as u64);
    out.u64(u64::from_le_bytes(*b"PERFILE2")).u64(104).u64(80).u64(104).u64(80);
    out.u64(data_at).u64(if is_finished { size } else { 0 }).bytes(&[0; 16]).u32(1 << 3).bytes(&[0; 28]);
    out.bytes(&ATTR.encode(endian)[..64]).u64(0).u64(0).bytes(&data);
    if is_finished {
        out.u64(data_at + size + 16).u64(8).u32(4).bytes(b"pc\0\0");
    }
    bytes
}

/// As `perf record -z` writes it: one frame that never ends, cut into records anywhere.
fn compressed() -> Vec<u8> {
    let (mut bytes, data) = (Vec::new(), records(Endian::Little));
    let frame = [b"\x28\xb5\x2f\xfd\x00\x50", &((data.len() as u32) << 3).to_le_bytes()[..3], &data].concat();
    let mut out = Writer::new(&mut bytes, Endian::Little);
    out.stream_header();
    out.event(&ATTR, &[]);
    for piece in frame.chunks(25) {
        out.u32(kind::COMPRESSED).u16(0).u16(8 + piece.len() as u16).bytes(piece).finished_round();
    }
    bytes
}

#[test]
fn the_file_form_reads_in_time_order_in_both_byte_orders() {
    for endian in [Endian::Little, Endian::Big] {
        assert_eq!(addresses(&file_form(endian, true)), (vec![1, 2, 3], End::Whole));
        let (killed, ending) = addresses(&file_form(endian, false));
        assert!(killed == [1, 2, 3] && matches!(ending, End::Cut(_)));
    }
}

#[test]
fn a_cut_at_any_byte_keeps_every_complete_sample() {
    for bytes in recordings().map(|recording| recording.1).chain([file_form(Endian::Big, true)]) {
        let (whole, ending) = read(&bytes).unwrap();
        assert_eq!(ending, End::Whole);
        let mut counts = Vec::new();
        for length in 1..bytes.len() {
            let (seen, ending) = read(&bytes[..length]).unwrap();
            assert!(matches!(ending, End::Cut(_)), "{length}: {ending:?}");
            // Each sample comes after all that named it.
            assert!(whole.len() == 3 || whole.starts_with(&seen), "{length}");
            counts.push(seen.len());
        }
        counts.dedup();
        assert!(counts.into_iter().eq(0..=whole.len()), "each sample counts from its last byte on");
    }
}

#[test]
fn zeros_after_a_reset_are_a_cut() {
    let bytes = recordings().next().unwrap().1;
    let (seen, ending) = read(&[&bytes[..bytes.len() - 32], &[0; 5000]].concat()).unwrap();
    assert!(seen == read(&bytes).unwrap().0 && matches!(ending, End::Cut(_)));
}

#[test]
fn damage_is_named_by_its_offset() {
    let mut bytes = file_form(Endian::Little, true);
    bytes[184 + 35 + 6] = 3;
    let (seen, ending) = addresses(&bytes);
    assert_eq!(seen, [3]);
    assert!(matches!(&ending, End::Damaged(text) if text.contains("byte 219")), "{ending:?}");

    for (_, mut bytes) in recordings() {
        let middle = bytes.len() / 2;
        bytes[middle..middle + 200].fill(0xee);
        assert!(matches!(read(&bytes).unwrap().1, End::Damaged(_)));
    }
}

#[test]
fn a_banner_and_a_farewell_are_skipped() {
    let bytes = recordings().next().unwrap().1;
    assert_eq!(read(&[b"Welcome\r\nto\r\nthe\r\nboard\r\n", &bytes[..], b"logout\n"].concat()), read(&bytes));
    assert_eq!(
        addresses(&[b"Welcome\n", &file_form(Endian::Big, true)[..]].concat()),
        (vec![1, 2, 3], End::Whole)
    );
}

#[test]
fn what_is_no_recording_is_named() {
    for (_, bytes) in recordings() {
        let through_terminal: Vec<u8> = bytes
            .iter()
            .flat_map(|&byte| if byte == b'\n' { vec![b'\r', byte] } else { vec![byte] })
            .collect();
        assert!(error(&through_terminal).contains("ssh -t"));
    }
    assert!(error(b"").contains("is empty"));
    assert!(error(b"\x7fELF\x01\x01\0\0 PERFILE2").contains("is an ELF file"));
    assert!(error(b"sh: eprof: not found\n").ends_with("it says: sh: eprof: not found"));
}

#[test]
fn a_later_format_is_refused_by_name() {
    let mut bytes = recordings().next().unwrap().1;
    bytes[28..30].fill(9);
    assert!(matches!(read(&bytes).unwrap().1, End::Damaged(text) if text.contains("newer than this eprof")));
}

#[test]
fn too_many_events_are_refused() {
    let mut bytes = Vec::new();
    let mut out = Writer::new(&mut bytes, Endian::Little);
    out.stream_header();
    (0..=crate::format::decoder::MOST_EVENTS).for_each(|_| out.event(&ATTR, &[]));
    assert!(matches!(read(&bytes).unwrap().1, End::Damaged(text) if text.contains("16,384 events")));
}

#[test]
#[cfg(feature = "pc")]
fn compressed_copies_and_records_open_as_they_are() {
    use std::io::Write;
    assert_eq!(addresses(&compressed()), (vec![1, 2, 3], End::Whole));

    let bytes = recordings().next().unwrap().1;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&bytes).unwrap();
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&bytes).unwrap();
    for packed in [gzip.finish().unwrap(), xz.finish().unwrap()] {
        assert_eq!(read(&packed), read(&bytes));
        let cut = read(&packed[..packed.len() * 9 / 10]).unwrap().1;
        assert!(matches!(cut, End::Cut(_)), "{cut:?}");
    }
}

#[test]
fn mutated_foreign_recordings_allocate_little() {
    let originals = [file_form(Endian::Little, true), file_form(Endian::Big, false), compressed()];
    for seed in 0..3000 {
        let bytes = Random(seed).mutate(&originals[seed as usize % originals.len()]);
        crate::sys::fake::take_largest_allocation();
        let _ = read(&bytes);
        assert!(crate::sys::fake::take_largest_allocation() <= 1 << 20, "seed {seed}");
    }
}
