//! Tells who listens at a console, by what it shows.

#[derive(Debug, PartialEq)]
pub enum Listener {
    Shell,
    Login,
    BootLoader,
    Unknown,
}

/// The last line, as a terminal would show it.
pub fn last_line(text: &[u8]) -> String {
    let line = text.rsplit(|&byte| byte == b'\n').next().unwrap_or(text);
    let (mut shown, mut bytes) = (String::new(), line.iter());
    while let Some(&byte) = bytes.next() {
        match (byte, bytes.as_slice().first()) {
            (0x1b, Some(b'[')) => _ = bytes.by_ref().skip(1).find(|byte| byte.is_ascii_alphabetic()),
            (0x1b, Some(b']')) => _ = bytes.find(|&&byte| byte == 7),
            (8, _) => _ = shown.pop(),
            (b' '..=b'~', _) => shown.push(byte.into()),
            _ => {}
        }
    }
    shown.trim().to_owned()
}

pub fn listener(prompt: &str) -> Listener {
    let lower = prompt.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    if has(&["login:", "password:", "username:", "press enter to activate"]) {
        return Listener::Login;
    }
    if has(&["barebox", "autoboot"]) || lower.ends_with('>') {
        return Listener::BootLoader;
    }
    // Vendors end U-Boot's prompt in `#` too. A shell's shows a folder, a user or its own name, or nothing.
    match lower.strip_suffix(['#', '$']) {
        Some(start) if start.is_empty() || prompt.ends_with('$') || has(&["/", "~", "@", "sh-"]) => {
            Listener::Shell
        }
        Some(_) => Listener::BootLoader,
        None => Listener::Unknown,
    }
}

/// Whether a line shows that the shell is gone. A key that is typed from then on may stop the next boot.
pub fn shows_reset(line: &[u8]) -> bool {
    let line = last_line(line);
    let starts = ["U-Boot ", "barebox ", "Starting kernel", "Hit any key"];
    let kernels = ["Linux version ", "Booting Linux", "Kernel panic", "reboot: "];
    let message = line.split_once("] ").map_or(&line[..], |(_, message)| message);
    starts.iter().any(|start| line.starts_with(start))
        || kernels.iter().any(|start| message.starts_with(start))
}

#[test]
fn prompts_are_told_apart() {
    let of = |text: &str| listener(&last_line(text.as_bytes()));
    for shell in [
        "\r\n# \x1b[6n",
        "/ # ",
        "root@OpenWrt:~# ",
        "sh-5.2# ",
        "\x1b]0;a>\x07\x1b[01;32mpi\x1b[0m $ \x1b[?2004h",
    ] {
        assert_eq!(of(shell), Listener::Shell, "{shell}");
    }
    for loader in [
        "=> ",
        "U-Boot> ",
        "MT7621 # ",
        "(IPQ40xx) # ",
        "barebox@Board:/ ",
        "Hit any key to stop autoboot:  2",
    ] {
        assert_eq!(of(loader), Listener::BootLoader, "{loader}");
    }
    assert_eq!(["# \nbuildroot login: ", "Password: "].map(of), [Listener::Login, Listener::Login]);
    assert_eq!(
        ["", "# \n", "[ 1.0] eth0: up"].map(of),
        [Listener::Unknown, Listener::Unknown, Listener::Unknown]
    );
    assert!(shows_reset(b"[   9.1] reboot: Restarting system") && !shows_reset(b"[ 1.0] mtd0: U-Boot env"));
}
