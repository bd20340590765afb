//! Sorts what a console shows into frames and other text. The kernel writes its messages wherever the
//! line happens to be, so a frame's two halves are joined again.

use crate::transport::frame::{self, is_digit, Frame};
use std::collections::VecDeque;

/// More than the longest command, whose echo must not pass for a reply.
const LONGEST_LINE: usize = 8192;
const MOST_DIGITS: usize = 256;

#[derive(Debug, PartialEq)]
pub enum Shown {
    Frame(Frame),
    Text(Vec<u8>),
}

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    /// The digits that followed a `{` which its line did not close. The last few may be the message's.
    first_half: Vec<u8>,
    pub shown: VecDeque<Shown>,
}

fn digits_at_start(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| is_digit(byte)).count()
}

/// Nearly all of a damaged frame is digits, where words have spaces and late letters.
fn is_debris(text: &[u8]) -> bool {
    text.iter().filter(|&&byte| !is_digit(byte) && !b"{}".contains(&byte)).count() <= 1 + text.len() / 64
}

impl Lines {
    pub fn add(&mut self, bytes: &[u8]) {
        for &byte in bytes.iter().filter(|&&byte| byte != b'\r') {
            if byte == b'\n' || self.unfinished.len() == LONGEST_LINE {
                let line = std::mem::take(&mut self.unfinished);
                self.sort(&line);
            }
            self.unfinished.extend((byte != b'\n').then_some(byte));
        }
    }

    /// The line that has not ended yet, such as a prompt.
    pub fn unfinished(&self) -> &[u8] {
        &self.unfinished
    }

    fn add_text(&mut self, text: &[u8]) {
        if !text.is_empty() && (text.starts_with(b"@") || !is_debris(text)) {
            self.shown.push_back(Shown::Text(text.to_vec()));
        }
    }

    fn sort(&mut self, mut line: &[u8]) {
        if let (second_half, [b'}', rest @ ..]) = line.split_at(digits_at_start(line)) {
            let first_half = std::mem::take(&mut self.first_half);
            let join = |length| frame::decode(&[&first_half[..length], second_half].concat());
            self.shown.extend((0..=first_half.len()).rev().find_map(join).map(Shown::Frame));
            line = rest;
        }
        let mut text_start = 0;
        for open in memchr::memchr_iter(b'{', line) {
            let (digits, rest) = line[open + 1..].split_at(digits_at_start(&line[open + 1..]));
            if let Some(frame) = rest.starts_with(b"}").then(|| frame::decode(digits)).flatten() {
                self.add_text(&line[text_start..open]);
                self.shown.push_back(Shown::Frame(frame));
                (text_start, self.first_half) = (open + digits.len() + 2, Vec::new());
            } else if open == text_start && !rest.starts_with(b"}") {
                self.first_half = digits[..digits.len().min(MOST_DIGITS)].to_vec();
                // A message begins with its time, in a bracket. Without that, its first word cannot be told from digits.
                let kept = digits
                    .iter()
                    .rev()
                    .take(8)
                    .position(|&digit| digit == b'[')
                    .map_or(digits.len().min(12), |at| at + 1);
                text_start = open + 1 + digits.len() - kept;
            }
        }
        self.add_text(&line[text_start..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    fn frames(random: &mut Random) -> (Vec<Frame>, Vec<u8>) {
        let mut payload = |length| (0..length).map(|_| random.below(256) as u8).collect();
        let frames =
            [180, 0, 1, 2, 77].map(|length| Frame { channel: 1, offset: length, payload: payload(length) });
        let text = frames
            .iter()
            .flat_map(|frame| frame::encode(frame.channel, frame.offset, &frame.payload))
            .collect();
        (frames.into(), text)
    }

    fn sort(text: &[u8]) -> (Vec<Frame>, Vec<Vec<u8>>) {
        let (mut lines, mut sorted) = (Lines::default(), (Vec::new(), Vec::new()));
        text.chunks(7).for_each(|chunk| lines.add(chunk));
        for shown in lines.shown {
            match shown {
                Shown::Frame(frame) => sorted.0.push(frame),
                Shown::Text(text) => sorted.1.push(text),
            }
        }
        sorted
    }

    #[test]
    fn messages_at_any_place_cost_nothing_and_are_shown() {
        let (frames, text) = frames(&mut Random(1));
        let messages = [&b"[   12.345678] avc: denied { read } for x"[..], b"[12345.000000] eth0: link up"];
        let inserted = [messages[0], b"\r\n", messages[1], b"\r\n"].concat();
        for at in 0..=text.len() {
            let (found, shown) = sort(&[&text[..at], &inserted, &text[at..]].concat());
            assert!(found == frames && shown == messages, "{at}: {shown:?}");
        }
    }

    #[test]
    fn a_lost_or_changed_byte_costs_at_most_its_frame() {
        let mut random = Random(2);
        let (frames, text) = frames(&mut random);
        for at in 0..text.len() - 1 {
            for replacement in [&[][..], &[random.below(128) as u8]] {
                let (found, shown) = sort(&[&text[..at], replacement, &text[at + 1..]].concat());
                assert!(
                    found.len() >= frames.len() - 1 && found.iter().all(|frame| frames.contains(frame)),
                    "{at}"
                );
                assert!(shown.iter().all(|text| text.starts_with(b"@")), "{at}: {shown:?}");
            }
        }
    }
}
