//! The text of a C, C++ or Rust function's name: where it ends, and what it is without matters of style.

use crate::probe::definition::is_name_byte;
use crate::text::find;

/// Each before those that it starts with.
const OPERATORS: &[u8] =
    b"<=> <<= >>= ->* () [] << >> <= >= == != && || ++ -- -> += -= *= /= %= ^= &= |= \"\" \
      + - * / % ^ & | ~ ! = < > ,";

/// In a key, the signs of an operator are their place here, from 1, and so pass for no bracket.
const SIGNS: &[u8] = b"+-*/%^&|~!=<>([,\")]";
const SIGN_WORDS: &[u8] = b"plus minus star slash mod xor and or compl not eq lt gt call index comma quote";

/// `FROM=TO`, applied to a key in this order.
const SYNONYMS: &[u8] = b"(anonymous namespace)::=;{anonymous}::=;__cxx11::=;__1::=;::<=<;(void)=();\
    long long unsigned=unsigned long long;long unsigned=unsigned long;short unsigned=unsigned short;\
    long int=long;short int=short;unsigned int=unsigned;std::string=std::basic_string<char>;> const=>const";

/// The kernel's limit for the name of a group or an event.
const LONGEST_EVENT: usize = 63;

pub fn word(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|&&byte| is_name_byte(byte)).count()]
}

#[inline(never)]
fn is_among(list: &[u8], word: &[u8]) -> bool {
    list.split(|&byte| byte == b' ').any(|known| known == word)
}

/// The sign that follows the word `operator`, and the text after it. A conversion and `new` have none.
fn operator_sign(text: &[u8]) -> (&[u8], &[u8]) {
    let rest = text.trim_ascii_start();
    let sign = OPERATORS.split(|&byte| byte == b' ').find(|sign| rest.starts_with(sign));
    sign.map_or((b"", text), |sign| rest.split_at(sign.len()))
}

/// How `text[at]` changes the depth of brackets.
#[inline(never)]
pub fn nesting(text: &[u8], at: usize) -> isize {
    match text[at] {
        b'(' | b'<' | b'[' | b'{' => 1,
        b'>' if text[..at].ends_with(b"-") => 0,
        b')' | b'>' | b']' | b'}' => -1,
        _ => 0,
    }
}

/// The length of the name that `text` starts with, and its last word outside brackets. A space ends it
/// only where an argument of a probe could follow.
pub fn scan(text: &[u8]) -> (usize, &[u8]) {
    let (mut at, mut depth, mut last, mut previous) = (0, 0, &text[..0], &text[..0]);
    let mut is_in_suffix = false;
    while let rest @ [byte, ..] = &text[at..] {
        let next = word(rest);
        if !next.is_empty() {
            at += next.len();
            if depth == 0 && !is_in_suffix && last != b"operator" && !is_among(b"const volatile", next) {
                last = next;
            }
            previous = next;
            if next == b"operator" {
                let (sign, after) = operator_sign(&text[at..]);
                (at, previous) = (text.len() - after.len(), if sign.is_empty() { next } else { sign });
            }
            continue;
        }
        depth += nesting(text, at);
        match byte {
            _ if depth > 0 => {}
            b':' if rest.starts_with(b"::") => at += 1,
            b'@' | b':' | b'+' | b'%' | b'=' => break,
            b'.' => is_in_suffix = true,
            b' ' | b'\t' | b'\n' | b'\r' => {
                let after = rest.trim_ascii_start();
                let goes_on = matches!(after, [b'(' | b'<' | b'[' | b'&' | b'*', ..])
                    || is_among(b"const volatile", word(after))
                    || last == b"operator"
                        && (is_among(b"operator \"\"", previous) && !text[..at].ends_with(b")")
                            || is_among(b"char short int long double signed unsigned", word(after)));
                if !goes_on {
                    break;
                }
            }
            _ => {}
        }
        at += 1;
    }
    (at, last)
}

/// A name with no needless space, with `const` behind its type, and with one word for each type.
pub fn key(text: &[u8]) -> Vec<u8> {
    let (mut key, mut rest) = (Vec::<u8>::new(), text);
    // A bit for each open bracket, the innermost lowest: whether a `const` waits for its type's end.
    let mut waiting = 0u32;
    let push_word = |key: &mut Vec<u8>, word: &[u8]| {
        if key.last().is_some_and(|&last| is_name_byte(last)) {
            key.push(b' ');
        }
        key.extend_from_slice(word);
    };
    while let [byte, after @ ..] = rest {
        let (at, next) = (text.len() - rest.len(), word(rest));
        rest = if next.is_empty() { after } else { &rest[next.len()..] };
        if next == b"const" && matches!(key.last(), Some(b'(' | b'<' | b',')) {
            waiting |= 1;
        } else if next == b"operator" {
            push_word(&mut key, next);
            let sign;
            (sign, rest) = operator_sign(rest);
            for byte in sign {
                key.push(memchr::memchr(*byte, SIGNS).unwrap_or(0) as u8 + 1);
            }
        } else if !next.is_empty() {
            push_word(&mut key, next);
        } else if *byte == b'[' && (rest.starts_with(b"abi:") || rest.starts_with(b"clone ")) {
            let end = memchr::memchr(b']', rest).unwrap_or(rest.len());
            key.extend_from_slice(rest[..end].strip_prefix(b"clone ").unwrap_or_default());
            rest = rest.get(end + 1..).unwrap_or_default();
        } else if *byte > b' ' {
            // A parameter's own `const` is no part of its function's type.
            if waiting & 1 == 1 && b"*&>".contains(byte) {
                push_word(&mut key, b"const");
            }
            waiting = match nesting(text, at) {
                1 => waiting << 1,
                -1 => waiting >> 1,
                _ => waiting & !u32::from(b"*&,".contains(byte)),
            };
            key.push(*byte);
        }
    }
    for synonym in SYNONYMS.split(|&byte| byte == b';') {
        let (from, to) = synonym.split_at(memchr::memchr(b'=', synonym).unwrap_or(0));
        while let Some(at) = find(&key, from) {
            key = [&key[..at], &to[1..], &key[at + from.len()..]].concat();
        }
    }
    key
}

/// Letters, digits and `_` that tell a function from its overloads, such as `Link_send_char_ptr`.
pub fn event_stem(text: &str) -> String {
    let (key, mut stem) = (key(text.as_bytes()), String::new());
    let mut rest = &key[..];
    while let [byte, after @ ..] = rest {
        let next = word(rest);
        rest = if next.is_empty() { after } else { &rest[next.len()..] };
        let part: &[u8] = match byte {
            1..b' ' => SIGN_WORDS.split(|&byte| byte == b' ').nth(usize::from(byte - 1)).unwrap_or_default(),
            b'*' => b"ptr",
            b'&' => b"ref",
            b'~' => b"dtor",
            b'(' if after == b")" => b"void",
            _ => next,
        };
        if part.first().is_some_and(|first| !stem.is_empty() || first.is_ascii_digit()) {
            stem.push('_');
        }
        part.iter().for_each(|&byte| stem.push(byte.into()));
    }
    stem
}

/// `stem` and `suffix` as a name that the kernel takes. One that is too long keeps a hash of the whole.
pub fn event_name(stem: &str, suffix: &str) -> String {
    if !stem.is_empty() && stem.len() + suffix.len() <= LONGEST_EVENT {
        return [stem, suffix].concat();
    }
    let hash =
        stem.bytes().fold(0x811c_9dc5u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x100_0193));
    format!("{}_{hash:08x}{suffix}", &stem[..stem.len().min(LONGEST_EVENT - 9 - suffix.len())])
}
