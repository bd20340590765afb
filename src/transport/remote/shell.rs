//! Words for the board's shell.

/// Sets `$N` to a newline, which no other form keeps at the end of a word.
pub const SET_UP: &str = r"N=$(printf '\nx');N=${N%x}";

/// One word, whatever it holds, in printable ASCII.
pub fn quote(word: &[u8]) -> String {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && *byte != b'\'';
    let is_odd = |byte: &u8| !is_plain(byte) && !b"'\n".contains(byte);
    let runs = word.chunk_by(|a, b| is_plain(a) && is_plain(b) || is_odd(a) && is_odd(b));
    let quoted = runs.map(|run| match run {
        b"'" => r"\'".to_owned(),
        b"\n" => "\"$N\"".to_owned(),
        _ if is_plain(&run[0]) => format!("'{}'", String::from_utf8_lossy(run)),
        _ => format!("\"$(printf '{}')\"", printf_format(run)),
    });
    Some(quoted.collect::<String>()).filter(|quoted| !quoted.is_empty()).unwrap_or_else(|| "''".to_owned())
}

/// What makes `printf` write these bytes, for use between single quotes.
pub fn printf_format(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (index, &byte) in bytes.iter().enumerate() {
        if byte.is_ascii_graphic() && !br"'%\-".contains(&byte) {
            text.push(byte.into());
        } else if bytes.get(index + 1).is_some_and(u8::is_ascii_digit) {
            text += &format!("\\{byte:03o}");
        } else {
            text += &format!("\\{byte:o}");
        }
    }
    text
}

#[test]
fn a_shell_gets_each_word_as_it_is() {
    let run = |script: String| {
        assert!(script.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout
    };
    let mut random = crate::testing::Random(3);
    let mut words: Vec<Vec<u8>> =
        ["", "a b", "$(exit)`exit`;exit", "it's\n", "-n", "é\t*"].map(Vec::from).into();
    words.extend((0..40).map(|_| (0..30).map(|_| 1 + random.below(255) as u8).collect()));
    let quoted: Vec<String> = words.iter().map(|word| quote(word)).collect();
    let printed = run(format!(r"{SET_UP};printf '%s\0' {}", quoted.join(" ")));
    assert_eq!(printed, [words.join(&0), vec![0]].concat());

    let bytes: Vec<u8> = (0..9000).map(|_| random.below(256) as u8).collect();
    assert_eq!(run(format!("printf '{}'", printf_format(&bytes))), bytes);
}
