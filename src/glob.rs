//! Shell patterns: `*`, `?` and `[a-z]` or `[!a-z]`.

pub fn glob_matches(pattern: &[u8], name: &[u8]) -> bool {
    let (mut at, mut taken) = (0, 0);
    // Only the last `*` ever needs to take more, so the time is at worst the product of the lengths.
    let mut last_star = None;
    loop {
        if pattern.get(at) == Some(&b'*') {
            at += 1;
            last_star = Some((at, taken));
            continue;
        }
        let Some(&byte) = name.get(taken) else { return at == pattern.len() };
        if let Some(length) = match_one(&pattern[at..], byte) {
            (at, taken) = (at + length, taken + 1);
        } else if let Some((after_star, from)) = last_star {
            (at, taken) = (after_star, from + 1);
            last_star = Some((at, taken));
        } else {
            return false;
        }
    }
}

/// The length of the pattern's first item, if it matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<usize> {
    let (b'[', Some(end)) = (*pattern.first()?, memchr::memchr(b']', pattern)) else {
        return (pattern[0] == b'?' || pattern[0] == byte).then_some(1);
    };
    let negated = matches!(pattern[1], b'!' | b'^');
    let (mut set, mut found) = (&pattern[1 + usize::from(negated)..end], false);
    while let [low, b'-', high, rest @ ..] | [low @ high, rest @ ..] = set {
        found |= (*low..=*high).contains(&byte);
        set = rest;
    }
    (found != negated).then_some(end + 1)
}

/// `list` holds patterns, with spaces between them.
#[cfg(feature = "waits")]
pub fn is_listed(list: &str, name: &[u8]) -> bool {
    list.split(' ').any(|pattern| glob_matches(pattern.as_bytes(), name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_a_shell_does() {
        for (pattern, name, expected) in [
            ("*", "", true),
            ("sys_*_open*", "sys_enter_openat", true),
            ("*ab", "aab", true),
            ("a?c", "ac", false),
            ("open", "openat", false),
            ("[a-c]x[!0-9]", "bxy", true),
            ("[!a]", "a", false),
            ("a[", "a[", true),
            ("*a*a*a*a*a*a*a*a*b", &"a".repeat(200), false),
        ] {
            assert_eq!(glob_matches(pattern.as_bytes(), name.as_bytes()), expected, "{pattern} {name}");
        }
    }
}
