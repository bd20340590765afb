//! The one zstd stream that `perf record -z` spreads over many records.

use super::input::MOST_UNPACKED;
use crate::format::decoder::Fault;
use ruzstd::{BlockDecodingStrategy, FrameDecoder};

const CORRUPT: Fault = "its zstd data is corrupt";
const LARGEST_WINDOW: u64 = 1 << 27;
/// perf never ends its frame, and the decoder keeps a window's worth back until a frame ends.
const EMPTY_LAST_BLOCK: &[u8] = &[1, 0, 0];

#[derive(Default)]
pub struct Unpacker {
    frame: Option<FrameDecoder>,
    packed: Vec<u8>,
    total: u64,
    pub records: Vec<u8>,
}

impl Unpacker {
    pub fn feed(&mut self, packed: &[u8]) {
        self.packed.extend_from_slice(packed);
    }

    /// Makes the next blocks give up all that is held. False if a block was left incomplete.
    pub fn end(&mut self) -> bool {
        let was_whole = self.packed.is_empty();
        self.packed = if self.frame.is_some() { EMPTY_LAST_BLOCK.to_vec() } else { Vec::new() };
        was_whole
    }

    /// Unpacks one block into `records`. False if it has not all arrived.
    pub fn next_block(&mut self) -> Result<bool, Fault> {
        let mut rest = &self.packed[..];
        match (&mut self.frame, rest) {
            (None, _) => {
                let Ok((header, _)) = ruzstd::frame::read_frame_header(rest) else {
                    return if rest.len() < 18 { Ok(false) } else { Err(CORRUPT) };
                };
                if header.header.window_size().map_err(|_| CORRUPT)? > LARGEST_WINDOW {
                    return Err("its zstd window is over the limit of 128 MiB");
                }
                self.frame.insert(FrameDecoder::new()).init(&mut rest).map_err(|_| CORRUPT)?;
            }
            (Some(frame), &[low, middle, high, ref content @ ..]) => {
                let header = u32::from_le_bytes([low, middle, high, 0]);
                let is_one_repeated_byte = header >> 1 & 3 == 1;
                if content.len() < if is_one_repeated_byte { 1 } else { header as usize >> 3 } {
                    return Ok(false);
                }
                let ended = frame
                    .decode_blocks(&mut rest, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(|_| CORRUPT)?;
                self.total += frame.collect_to_writer(&mut self.records).map_err(|_| CORRUPT)? as u64;
                if ended {
                    self.frame = None;
                }
            }
            _ => return Ok(false),
        }
        self.packed = rest.to_vec();
        if self.total > MOST_UNPACKED {
            return Err("it unpacks to more than 64 GiB");
        }
        Ok(true)
    }
}
