//! Names and numbers as text, without floating point.

use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Bytes from the target, made safe for a terminal: anything that could move the cursor, reorder
/// text or is not UTF-8 becomes `\xNN`. Honours width and alignment.
#[derive(Clone, Copy)]
pub struct Escaped<'a>(pub &'a [u8]);

impl<'a> Escaped<'a> {
    pub fn path(path: &'a Path) -> Self {
        Escaped(path.as_os_str().as_bytes())
    }

    pub fn push_to(self, out: &mut String) {
        #[cfg(feature = "pc")]
        if let Some(plain) = std::str::from_utf8(self.0).ok().filter(|text| is_plain(text)) {
            return out.push_str(plain);
        }
        let escape = |out: &mut String, bytes: &[u8]| {
            for byte in bytes {
                let _ = write!(out, "\\x{byte:02x}");
            }
        };
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '\0'..='\x1f'
                    | '\x7f'..='\u{9f}'
                    | '\u{2028}'..='\u{202e}'
                    | '\u{2066}'..='\u{2069}'
                    | '\u{fffe}'
                    | '\u{ffff}' => {
                        escape(out, c.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                    _ => out.push(c),
                }
            }
            escape(out, chunk.invalid());
        }
    }
}

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&escape(self.0))
    }
}

/// It looks at every byte, so that the compiler can take many at a time.
#[cfg(feature = "pc")]
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte))
}

pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    Escaped(bytes).push_to(&mut text);
    text
}

/// `value / unit` with a fixed number of decimals, rounded. Honours width and alignment.
pub struct Decimal {
    pub value: u64,
    pub unit: u64,
    pub decimals: u32,
}

impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let scale = 10u64.pow(self.decimals);
        let scaled = mul_div(self.value, scale * 2, self.unit).div_ceil(2);
        out.pad(&match self.decimals as usize {
            0 => scaled.to_string(),
            decimals => format!("{}.{:0decimals$}", scaled / scale, scaled % scale),
        })
    }
}

/// `part` of `whole` in percent, without the sign.
pub fn percent(part: u64, whole: u64, decimals: u32) -> Decimal {
    Decimal { value: mul_div(part, 100_000_000, whole), unit: 1_000_000, decimals }
}

/// `value * numerator / denominator`, saturating; 0 when the denominator is.
#[inline(never)]
pub fn mul_div(value: u64, numerator: u64, denominator: u64) -> u64 {
    if let Some(product) = value.checked_mul(numerator) {
        return product.checked_div(denominator).unwrap_or(0);
    }
    // Long division, since that of `u128` would cost a board 3 KiB.
    let (mut rest, mut quotient) = (u128::from(value) * u128::from(numerator), 0);
    if (rest >> 64) as u64 >= denominator {
        return if denominator == 0 { 0 } else { u64::MAX };
    }
    let mut divisor = u128::from(denominator) << 64;
    for _ in 0..64 {
        (divisor, quotient) = (divisor >> 1, quotient << 1);
        if rest >= divisor {
            (rest, quotient) = (rest - divisor, quotient | 1);
        }
    }
    quotient
}

/// Reads `1`, `0.25` or `.5` as a count of 10^-`decimals`. Further decimals are dropped.
pub fn parse_decimal(text: &str, decimals: usize) -> Option<u64> {
    let mut parts = text.as_bytes().splitn(2, |&b| b == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or(b""));
    if whole.len() + fraction.len() == 0 || !fraction.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let mut digits = whole.to_vec();
    digits.extend((0..decimals).map(|place| fraction.get(place).unwrap_or(&b'0')));
    parse_number(&digits, 10)
}

/// Digits alone: no sign, prefix or space.
pub fn parse_number(digits: &[u8], radix: u32) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    // Most are the small decimals of `/proc`, and 64-bit arithmetic is slow on most boards.
    if radix == 10 && digits.len() <= 9 {
        let mut value = 0u32;
        for digit in digits {
            value = 10 * value + u32::from(Some(digit.wrapping_sub(b'0')).filter(|&digit| digit <= 9)?);
        }
        return Some(value.into());
    }
    digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    })
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// The bytes before the first NUL, or all of them.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

pub fn base_name(path: &[u8]) -> &[u8] {
    &path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..]
}

/// The runs of bytes between ASCII white space.
pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

/// The number on the line that begins with the word `key`.
pub fn number_after(text: &[u8], key: &[u8]) -> Option<u64> {
    lines(text).find_map(|line| {
        let mut words = words(line);
        (words.next()? == key).then(|| parse_number(words.next()?, 10))?
    })
}

pub fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    (0..=text.len().checked_sub(part.len())?).find(|&at| text[at..].starts_with(part))
}

#[cfg(feature = "explore")]
/// Whether the `<` or `>` at this place in a demangled name is a bracket, and not part of an operator.
pub fn is_bracket(name: &[u8], at: usize) -> bool {
    let (before, after) = name.split_at(at);
    let signs = before.iter().rev().take(3).take_while(|byte| b"<=>-".contains(byte)).count();
    let is_operator = before[..at - signs].ends_with(b"operator")
        && [&b"<<"[..], b">>", b"<=>", b"->", b"<", b">"]
            .iter()
            .any(|sign| sign.len() > signs && name[at - signs..].starts_with(sign));
    !(is_operator || before.ends_with(b"-") && after.starts_with(b">"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(escape(b"a) (\xff\x1b[2J"), r"a) (\xff\x1b[2J");
        assert_eq!(escape("é\u{9b}\u{202e}".as_bytes()), r"é\xc2\x9b\xe2\x80\xae");
        assert_eq!(format!("{:>6}", Escaped(b"\n")), r"  \x0a");
    }

    #[test]
    fn rounds_shares_without_overflow() {
        assert_eq!(percent(2, 3, 2).to_string(), "66.67");
        assert_eq!(percent(u64::MAX, u64::MAX, 1).to_string(), "100.0");
        assert_eq!(percent(1, 0, 0).to_string(), "0");
    }

    #[test]
    fn reads_decimals() {
        assert_eq!(parse_decimal("1.5", 3), Some(1500));
        assert_eq!(parse_decimal(".25", 1), Some(2));
        for bad in ["", ".", "1,5", "-1", "1.x", "1e3", "99999999999999999999"] {
            assert_eq!(parse_decimal(bad, 3), None, "{bad}");
        }
    }

    #[test]
    fn mul_div_is_exact_beyond_64_bits() {
        let values = [0, 1, 3, 1_000_000_007, 1 << 32, (1 << 63) - 25, 1 << 63, u64::MAX - 1, u64::MAX];
        for value in values {
            for numerator in values {
                for denominator in values {
                    let exact = (u128::from(value) * u128::from(numerator)).checked_div(denominator.into());
                    assert_eq!(
                        mul_div(value, numerator, denominator),
                        exact.unwrap_or(0).try_into().unwrap_or(u64::MAX)
                    );
                }
            }
        }
    }
}
