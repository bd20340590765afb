use crate::bpf::refusal::Environment;
use crate::sys::bpf::Refusal;

fn explained(errno: i32, is_root: bool, release: &str, log: Option<&str>) -> String {
    let refusal = Refusal { error: std::io::Error::from_raw_os_error(errno), is_locking_limited: true };
    Environment { is_root, release: release.as_bytes() }
        .explain("it", &refusal, log.map(str::as_bytes))
        .to_string()
}

#[test]
fn each_refusal_has_its_own_cause() {
    for (errno, is_root, release, log, cause) in [
        (libc::ENOSYS, false, "6.12.0", Some(""), "CONFIG_BPF_SYSCALL"),
        (libc::EINVAL, true, "6.12.0", Some(""), "CONFIG_BPF_EVENTS"),
        (libc::ENOSYS, true, "3.10.108", None, "Linux 5.5"),
        (libc::EINVAL, true, "5.4.210-rt", Some("invalid func unknown#113"), "Linux 5.5"),
        (libc::EINVAL, true, "5.10.1", Some("cannot call GPL-restricted function"), "section `license`"),
        (libc::EINVAL, true, "6.12.0", None, "Invalid argument"),
        (libc::EACCES, true, "6.12.0", Some("R1 invalid mem access"), "verifier rejects"),
        (libc::E2BIG, true, "6.12.0", Some("too large"), "too complex for the verifier"),
        (libc::E2BIG, true, "6.12.0", None, "too long"),
        (libc::EPERM, false, "5.10.1", None, "as root"),
        (libc::EPERM, true, "5.10.1", None, "ulimit -l"),
        (libc::EPERM, true, "5.11.0", None, "CAP_BPF"),
    ] {
        let text = explained(errno, is_root, release, log);
        assert!(text.contains(cause), "{text}");
    }
}

#[test]
fn shows_the_end_of_the_log_escaped() {
    let text = explained(libc::EACCES, true, "6.1", Some("1\n2\n3\n4\n5\n6\n7\n8\x1b\n"));
    assert!(text.ends_with("ends:\n  3\n  4\n  5\n  6\n  7\n  8\\x1b"), "{text}");
}
