//! Paths as users name them, and TCP peers on loopback. Other users' files need root, and are in the
//! board test `output-safety`.

use super::*;
use crate::testing::Scratch;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{symlink, MetadataExt};
use std::path::Path;

fn write(path: &Path, existing: Existing, text: &str) -> crate::message::Result<()> {
    let mut output = Output::open(&Destination::from_path(path), existing, false)?;
    output.truncate()?;
    output.write_all(text.as_bytes()).and_then(|()| output.close()).unwrap();
    Ok(())
}

fn read(scratch: &Scratch, name: &str) -> String {
    fs::read_to_string(scratch.path().join(name)).unwrap()
}

#[test]
fn ones_own_links_are_followed_however_they_are_spelt() {
    let scratch = Scratch::new();
    let (target, top) = (scratch.write("deep/er/target", "a long earlier text"), scratch.path());
    symlink("deep/er", top.join("folder")).unwrap();
    symlink("../er/target", top.join("deep/er/relative")).unwrap();
    symlink(&target, top.join("absolute")).unwrap();
    symlink("folder/new", top.join("dangling")).unwrap();
    for name in ["absolute", "folder/relative", "folder//./target", "folder/../er/target"] {
        write(&top.join(name), Existing::Overwrite, name).unwrap();
        assert_eq!(read(&scratch, "deep/er/target"), name);
    }
    write(&top.join("dangling"), Existing::OverwritePrivately, "made").unwrap();
    assert_eq!(read(&scratch, "deep/er/new"), "made");
    assert_eq!(fs::metadata(top.join("dangling")).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn what_is_no_file_is_refused_with_its_cause() {
    let scratch = Scratch::new();
    scratch.write("file", "kept");
    symlink("loop", scratch.path().join("loop")).unwrap();
    for (name, cause) in [
        ("loop", "symbolic link"),
        (".", "Is a directory"),
        ("file/", "Not a directory"),
        ("no/file", "No such"),
    ] {
        let destination = Destination::File(scratch.path().join(name));
        let error = destination.check(Existing::Overwrite).unwrap_err().to_string();
        assert!(error.contains(cause), "{name}: {error}");
    }
    assert_eq!(read(&scratch, "file"), "kept");
}

#[test]
fn a_recording_keeps_what_had_its_name() {
    let scratch = Scratch::new();
    let (file, link) = (scratch.write("file", "first"), scratch.path().join("link"));
    symlink("file", &link).unwrap();
    write(&link, Existing::KeepAsOld, "by the link").unwrap();
    write(&file, Existing::KeepAsOld, "second").unwrap();
    assert_eq!(
        ["link", "file", "file.old"].map(|name| read(&scratch, name)),
        ["by the link", "second", "first"]
    );
}

#[test]
fn a_trace_does_not_reach_a_files_other_names() {
    let scratch = Scratch::new();
    let other = scratch.path().join("other");
    fs::hard_link(scratch.write("precious", "kept"), &other).unwrap();
    write(&other, Existing::OverwritePrivately, "a trace").unwrap();
    assert_eq!([read(&scratch, "precious"), read(&scratch, "other")], ["kept", "a trace"]);
}

#[test]
fn an_inherited_file_is_added_to() {
    let scratch = Scratch::new();
    let file = fs::File::open(scratch.write("log", "earlier, ")).unwrap();
    for existing in [Existing::KeepAsOld, Existing::Overwrite] {
        write(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref(), existing, "more ").unwrap();
    }
    assert_eq!(read(&scratch, "log"), "earlier, more more ");
}

/// Sends 4 MiB to a peer that does this with its socket, and returns the peer's result.
fn send_to(peer: fn(std::net::TcpStream) -> usize) -> (std::io::Result<()>, usize) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let destination = Destination::Tcp(listener.local_addr().unwrap().to_string());
    let peer = std::thread::spawn(move || peer(listener.accept().unwrap().0));
    let mut output = Output::open(&destination, Existing::KeepAsOld, false).unwrap();
    let result = output.write_all(&vec![7; 4 << 20]).and_then(|()| output.close());
    drop(output);
    (result, peer.join().unwrap())
}

#[test]
fn a_peer_that_talks_back_still_gets_everything() {
    let (result, received) = send_to(|mut socket| {
        let (mut buffer, mut total) = ([0; 4096], 0);
        while let Ok(count @ 1..) = socket.write_all(b"thanks\n").and_then(|()| socket.read(&mut buffer)) {
            total += count;
        }
        total
    });
    assert_eq!((result.ok(), received), (Some(()), 4 << 20));
}

#[test]
fn a_peer_that_leaves_before_the_end_is_a_failure() {
    let (result, _) = send_to(|mut socket| socket.read_exact(&mut vec![0; 2 << 20]).map_or(0, |()| 1));
    assert!(result.is_err());
}
