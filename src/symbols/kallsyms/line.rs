//! One line of `/proc/kallsyms` or `System.map`.

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub address: u64,
    pub kind: u8,
    pub name: &'a [u8],
    /// Without its brackets; empty for the kernel itself.
    pub module: &'a [u8],
}

impl<'a> Line<'a> {
    /// Takes the first line off `text`, if it is just as the kernel writes one of its own symbols.
    /// Those are nearly all, and the time to the first name is spent on them.
    #[inline(always)]
    pub(super) fn take_plain(text: &mut &'a [u8]) -> Option<Line<'a>> {
        let (mut address, mut rest) = (u64::from(hex_word(text)?), &text[8..]);
        if *rest.first()? != b' ' {
            (address, rest) = (address << 32 | u64::from(hex_word(rest)?), &rest[8..]);
        }
        let [b' ', kind @ b'A'..=b'z', b' ', rest @ ..] = rest else { return None };
        let (name, rest) = rest.split_at_checked(word_length(rest)?)?;
        let ([.., b'0'..=b'Z' | b'_'..=b'z'], [b'\n', rest @ ..]) = (name, rest) else { return None };
        *text = rest;
        Some(Line { address, kind: *kind, name, module: b"" })
    }

    /// `None` for anything else that a terminal capture holds, such as a prompt or a blank line.
    #[inline(never)]
    #[cfg_attr(board_build, optimize(speed))]
    pub fn parse(line: &'a [u8]) -> Option<Line<'a>> {
        let line = line.trim_ascii();
        let digits = match line {
            [_, _, _, _, _, _, _, _, b' ' | b'\t', ..] => 8,
            _ => 16,
        };
        let (address, rest) = line.split_at_checked(digits)?;
        let address =
            address.chunks(8).try_fold(0, |high: u64, word| Some(high << 32 | u64::from(hex_word(word)?)))?;
        let [kind, b' ' | b'\t', rest @ ..] = rest.get(1..)?.trim_ascii_start() else { return None };
        let (name, module) = match rest {
            [named @ .., b']'] => {
                let bracket = memchr::memrchr(b'[', named)?;
                (named[..bracket].trim_ascii(), &named[bracket + 1..])
            }
            _ => (rest.trim_ascii_start(), &b""[..]),
        };
        (line[digits] <= b' ').then_some(Line { address, kind: *kind, name, module })
    }

    #[inline(always)]
    pub fn is_code(&self) -> bool {
        matches!(self.kind, b't' | b'T' | b'w' | b'W')
    }
}

/// Each hexadecimal digit's value, and -1 for any other byte.
static NIBBLES: [i8; 256] = {
    let (mut nibbles, mut byte) = ([-1; 256], 0);
    while byte < 128 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            nibbles[byte] = value as i8;
        }
        byte += 1;
    }
    nibbles
};

/// The value of the first eight digits.
#[inline(always)]
fn hex_word(digits: &[u8]) -> Option<u32> {
    let &[a, b, c, d, e, f, g, h] = digits.first_chunk()?;
    let nibble = |digit: u8| i32::from(NIBBLES[usize::from(digit)]);
    let high = nibble(a) << 12 | nibble(b) << 8 | nibble(c) << 4 | nibble(d);
    let low = nibble(e) << 12 | nibble(f) << 8 | nibble(g) << 4 | nibble(h);
    (high | low >= 0).then_some((high as u32) << 16 | low as u32)
}

/// How many bytes come before the first space or control character, looking at four at a time.
#[inline(always)]
fn word_length(text: &[u8]) -> Option<usize> {
    let mut rest = text;
    loop {
        let (four, after) = rest.split_first_chunk()?;
        let four = u32::from_le_bytes(*four);
        // A borrow can mark later bytes too, but never an earlier one.
        let marks = four.wrapping_sub(0x2121_2121) & !four & 0x8080_8080;
        if marks != 0 {
            return Some(text.len() - rest.len() + marks.trailing_zeros() as usize / 8);
        }
        rest = after;
    }
}

/// The addresses of `_text` and `_stext`, which tell how far KASLR moved the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Landmarks {
    pub text: Option<u64>,
    pub stext: Option<u64>,
}

impl Landmarks {
    #[inline(always)]
    pub fn see(&mut self, line: &Line) {
        match line.name {
            b"_text" if line.module.is_empty() => self.text = Some(line.address),
            b"_stext" if line.module.is_empty() => self.stext = Some(line.address),
            _ => {}
        }
    }
}

#[test]
fn the_quick_reading_agrees_with_the_general_one() {
    let mut taken = 0;
    for seed in 0..20_000 {
        let line = [&b"c0aF4000 T vfs_read\n"[..], b"ffffffff810000a0 t a.part.0\n"][seed as usize % 2];
        let text = [&crate::testing::Random(seed).mutate(line)[..], b"more"].concat();
        let mut rest = &text[..];
        if let Some(quick) = Line::take_plain(&mut rest) {
            let first = crate::text::lines(&text).next().unwrap();
            assert_eq!((Some(quick), rest), (Line::parse(first), &text[first.len() + 1..]), "seed {seed}");
            taken += 1;
        }
    }
    assert!(taken > 100, "{taken}");
}
