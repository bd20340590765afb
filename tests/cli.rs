//! eprof from outside, on the PC. It profiles only the commands that it starts itself.

use std::path::Path;
use std::process::{Command, Output};

fn eprof(words: &[&str]) -> Output {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    Command::new(env!("CARGO_BIN_EXE_eprof")).args(words).current_dir(folder).output().unwrap()
}

fn text(words: &[&str]) -> String {
    let output = eprof(words);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Each was made by a released eprof, and every later one must read it whole.
#[test]
fn released_recordings_give_their_reports() {
    let expected = |name: &str| {
        std::fs::read_to_string(format!("{}/tests/recordings/{name}.txt", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    for board in ["e300", "armv7", "s390x"] {
        assert_eq!(
            text(&["report", "-n", "--header", "-i", &format!("{board}-v1.data")]),
            expected(&format!("{board}-v1"))
        );
        if cfg!(feature = "flight") {
            let ring = format!("{board}-ring-v1");
            assert_eq!(
                text(&[
                    "report",
                    "-n",
                    "--header",
                    "-gnone",
                    "--percent-limit=0.3",
                    "-i",
                    &format!("{ring}.data")
                ]),
                expected(&ring)
            );
        }
    }
}

#[test]
fn the_formats_agree_on_the_number_of_samples() {
    let samples = text(&["script", "-F", "time", "-i", "e300-v1.data"]).lines().count();
    let folded = text(&["report", "--format=folded", "-i", "e300-v1.data"]);
    assert_eq!(
        folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum::<usize>(),
        samples
    );
    assert!(folded.lines().any(|line| line.starts_with("stacks;") && line.contains(";main;calls;caller")));
    assert!(
        text(&["report", "--stats", "-i", "e300-v1.data"]).contains(&format!(" SAMPLE events: {samples}\n"))
    );
    if cfg!(feature = "pc") {
        assert!(text(&["report", "--format=svg", "-i", "e300-v1.data"])
            .contains(&format!("all ({samples} samples, 100%)")));
    }
}

#[test]
fn failures_exit_1_and_wrong_usage_2() {
    let cases: [(&[&str], i32, &str); 12] = [
        (&["report", "-i", "."], 1, "is a folder"),
        (&["report", "-i", "nothing"], 1, "No such file"),
        (&["report", "-i", "e300-v1.txt"], 1, "is text, not a recording"),
        (&["report", "-i", "e300-v1.data", "--sysroot", "nothing"], 1, "cannot use --sysroot"),
        (&["report", "-i", "e300-v1.data", "-o", "./e300-v1.data"], 2, "would overwrite the recording"),
        (&["report", "-i", "e300-v1.data", "-o", "flame.PNG"], 2, "End it in .svg"),
        (&["report", "-i", "e300-v1.data", "--format=svg", "-s", "sym"], 0, "--sort has no effect"),
        (&["report", "--sort", "size"], 2, "the keys are"),
        (&["record", "-F0", "true"], 2, "above zero"),
        (&["record", "-e", "cyles", "true"], 2, "is not an event"),
        (&["record", "-o", "tcp://nowhere", "true"], 2, "HOST:PORT"),
        (&["top", "-i", "e300-v1.data", "-F", "9"], 2, "the recorder chooses"),
    ];
    for (words, status, cause) in cases {
        let output = eprof(words);
        assert_eq!(output.status.code(), Some(status), "{words:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn a_workload_is_recorded_and_its_status_passed_on() {
    let output = eprof(&["record", "-g", "--per-task", "-o", "-", "sh", "-c", "echo said; exit 7"]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        output.status.code(),
        Some(7),
        "{said}Without the right to sample, run `make test NO_SAMPLING=1`."
    );
    assert!(output.stdout.starts_with(&u64::from_le_bytes(*b"PERFILE2").to_ne_bytes()));
    assert!(said.contains("said\n") && said.contains(&format!("{} bytes", output.stdout.len())), "{said}");
}
