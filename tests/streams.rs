//! Streams that stop without an end, as that of a board that hangs does.

use nix::sys::signal::{kill, Signal};
use nix::unistd::Pid;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

fn first_half() -> Vec<u8> {
    let whole = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/e300-v1.data")).unwrap();
    whole[..whole.len() / 2].to_vec()
}

fn start(words: &[&str], input: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eprof"));
    command
        .args(words)
        .args(["-i", input])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// It catches SIGINT once it has seen the start of a recording.
fn interrupt(child: &Child) {
    let is_caught = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() >> (Signal::SIGINT as u32 - 1) & 1 == 1
    };
    assert!((0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        is_caught()
    }));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
}

/// What the same bytes give when the stream is closed after them.
fn when_closed(words: &[&str]) -> Vec<u8> {
    let mut child = start(words, "-");
    let mut input = child.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(&first_half()).unwrap());
    let output = child.wait_with_output().unwrap().stdout;
    assert!(output.len() > 200, "{words:?}");
    output
}

#[test]
fn ctrl_c_on_a_silent_pipe_shows_what_came_in_every_view() {
    for words in [&["report"][..], &["report", "--format", "folded"], &["script", "-F", "time"]] {
        let mut child = start(words, "-");
        let mut input = child.stdin.take().unwrap();
        input.write_all(&first_half()).unwrap();
        interrupt(&child);
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(output.stdout, when_closed(words), "{words:?}");
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("cut short: a signal ended it"),
            "{output:?}"
        );
    }
}

#[test]
fn ctrl_c_on_a_silent_connection_shows_what_came() {
    let mut child = start(&["report"], "tcp://127.0.0.1:0");
    let (mut said, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    said.read_line(&mut line).unwrap();
    let mut sender = TcpStream::connect(line.trim_end().rsplit("tcp://").next().unwrap()).unwrap();
    sender.write_all(&first_half()).unwrap();
    interrupt(&child);
    let output = child.wait_with_output().unwrap();
    said.read_to_string(&mut line).unwrap();
    assert!(output.status.success() && line.contains("cut short"), "{line}");
    assert_eq!(output.stdout, when_closed(&["report"]));
}

#[test]
fn an_output_that_cannot_be_made_is_refused_before_the_stream_is_taken() {
    let output = start(&["report", "-o", "/no/such/folder"], "tcp://127.0.0.1:0").wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("eprof: cannot create"), "{output:?}");
}
