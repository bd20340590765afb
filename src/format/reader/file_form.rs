//! The file form of perf.data: a header, the events, the records, and feature sections at the end.

use super::input::{Input, MOST_BUFFERED};
use super::Halt;
use crate::arch::{Cursor, Endian};
use crate::event::{Attr, Record, Sink};
use crate::format::features::{self, feature};
use crate::format::Decoder;

/// Reads from the file by offset, without moving its position.
pub type ReadAt = Box<dyn Fn(u64, u64) -> Option<Vec<u8>>>;

const HEADER_SIZE: u64 = 104;
const BAD_HEADER: Halt = Halt::Damaged("its header points outside itself");

pub struct Layout {
    /// Where the records end. `None` if the writer was killed before it could say.
    pub data_end: Option<u64>,
    pub lacks_features: bool,
}

/// Delivers the events and features, and leaves `input` at the first record.
pub fn read_head(
    input: &mut Input,
    read_at: Option<&ReadAt>,
    decoder: &mut Decoder,
    sink: &mut dyn Sink,
) -> Result<Layout, Halt> {
    let (endian, base) = (decoder.endian, input.offset);
    if !input.fill(HEADER_SIZE) {
        return Err(Halt::Cut);
    }
    let field = |at| endian.u64(input.available(), at).unwrap_or(0);
    let (entry_size, events_at, events_size, data_at, data_size) =
        (field(16), field(24), field(32), field(40), field(48));
    let present = feature_bits(&input.available()[72..104], endian);
    let data_end = data_at
        .checked_add(data_size)
        .filter(|end| end.checked_add(base + 4096).is_some())
        .ok_or(BAD_HEADER)?;
    if !(HEADER_SIZE..MOST_BUFFERED).contains(&data_at) || !(80..4096).contains(&entry_size) {
        return Err(BAD_HEADER);
    }
    if !input.fill(data_at) {
        return Err(Halt::Cut);
    }
    // The features come last but are needed first, so a stream that cannot seek is read whole.
    let read_at = read_at.filter(|_| !input.is_packed);
    if read_at.is_none() && data_size != 0 {
        input.fill(u64::MAX);
    }
    let read = |at: u64, size: u64| {
        let mut held = Cursor::new(input.available(), endian);
        let piece = held.take(at).and_then(|_| held.take(size)).map(<[u8]>::to_vec);
        piece.or_else(|| read_at.filter(|_| size <= MOST_BUFFERED)?(base.checked_add(at)?, size))
    };

    let mut id_bytes = 0u64;
    for entry in read(events_at, events_size).ok_or(BAD_HEADER)?.chunks_exact(entry_size as usize) {
        let (attr, ids) = entry.split_at(entry.len() - 16);
        let (ids_at, ids_size) = (endian.uint(&ids[..8]), endian.uint(&ids[8..]));
        id_bytes = id_bytes.saturating_add(ids_size);
        let ids = (id_bytes < 64 << 20).then(|| read(ids_at, ids_size)).flatten().ok_or(BAD_HEADER)?;
        let event =
            decoder.add_event(Attr::parse(attr, endian).ok_or(BAD_HEADER)?, &ids).map_err(Halt::Damaged)?;
        sink.record(&Record::new(0, event))?;
    }

    let mut lacks_features = false;
    let present = (0..64).filter(|number| data_size != 0 && present >> number & 1 == 1);
    for (number, entry_at) in present.zip((data_end..).step_by(16)) {
        let is_wanted = number <= feature::EVENT_NAMES;
        let section = read(entry_at, 16).and_then(|entry| {
            let (at, size) = (endian.uint(&entry[..8]), endian.uint(&entry[8..]));
            match is_wanted || size == 0 {
                true => read(at, size),
                false => read(at.checked_add(size - 1)?, 1),
            }
        });
        match section {
            Some(section) if is_wanted => features::deliver(number, Cursor::new(&section, endian), 0, sink)?,
            Some(_) => {}
            None => lacks_features = true,
        }
    }
    input.consume(data_at as usize);
    Ok(Layout { data_end: (data_size != 0).then_some(base + data_end), lacks_features })
}

/// The first 64 bits of a bitmap made of the writer's `long`. The host name is always there, which
/// tells how wide that was.
fn feature_bits(bitmap: &[u8], endian: Endian) -> u64 {
    let wide = endian.uint(&bitmap[..8]);
    let is_narrow = endian == Endian::Big && wide >> feature::HOSTNAME & 1 == 0;
    wide.rotate_left(if is_narrow { 32 } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bitmap_reads_alike_from_every_writer() {
        assert_eq!(feature_bits(&[0x0c, 0x10, 0, 0, 1, 0, 0, 0], Endian::Little), 0x1_0000_100c);
        assert_eq!(feature_bits(&[0, 0, 0, 1, 0, 0, 0x10, 0x0c], Endian::Big), 0x1_0000_100c);
        assert_eq!(feature_bits(&[0, 0, 0x10, 0x0c, 0, 0, 0, 1], Endian::Big), 0x1_0000_100c);
    }
}
