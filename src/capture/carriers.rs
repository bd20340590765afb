//! Finds the processes that carry eprof's output. Tracing them would make each line cause more.

use super::procfs::{self, Stat};
use crate::files::{link_target, read_small};
use crate::text::parse_number;

/// Where a descriptor leads, as `/proc` spells it.
fn link(pid: i32, fd: i32) -> Vec<u8> {
    link_target(&format!("/proc/{pid}/fd/{fd}"))
}

fn descriptors(pid: i32) -> Vec<(i32, Vec<u8>)> {
    procfs::numbers_in(&format!("/proc/{pid}/fd")).into_iter().map(|fd| (fd, link(pid, fd))).collect()
}

fn terminal_number(link: &[u8]) -> Option<u64> {
    parse_number(link.strip_prefix(b"/dev/pts/")?, 10)
}

/// Whether what is written to `channel` comes out of this descriptor, which leads to `link`.
fn is_far_end(channel: &[u8], pid: i32, fd: i32, link: &[u8]) -> bool {
    let info = |key: &[u8]| crate::text::number_after(&read_small(&format!("/proc/{pid}/fdinfo/{fd}")), key);
    match terminal_number(channel) {
        // Older kernels do not tell which terminal a master belongs to.
        Some(number) => link.ends_with(b"/ptmx") && info(b"tty-index:").is_none_or(|index| index == number),
        // The last octal digit is the access mode, and 1 is for writing only.
        None => {
            channel.starts_with(b"pipe:") && link == channel && info(b"flags:").is_some_and(|f| f % 10 != 1)
        }
    }
}

/// eprof itself, whoever reads the pipe or terminal that `output` leads to, and so on from there.
pub fn carriers(output: i32) -> Vec<i32> {
    let own = std::process::id() as i32;
    let (mut found, mut channels) = (vec![own], vec![link(own, output)]);
    let mut others: Vec<_> = procfs::processes().into_iter().map(|pid| (pid, descriptors(pid))).collect();
    while let Some(channel) = channels.pop() {
        // `/proc` does not tell a socket's peer, but a login server is an ancestor.
        let mut ancestors = Vec::new();
        let mut pid = if channel.starts_with(b"socket:") { own } else { 1 };
        while pid > 1 && ancestors.len() < 64 {
            ancestors.push(pid);
            pid = Stat::read(pid, pid).map_or(0, |stat| stat.parent);
        }
        for (pid, links) in &mut others {
            let carries = |(fd, link): &(i32, Vec<u8>)| {
                let is_other_socket = link.starts_with(b"socket:") && *link != channel;
                is_other_socket && ancestors.contains(pid) || is_far_end(&channel, *pid, *fd, link)
            };
            if *pid != own && links.iter().any(carries) {
                found.push(*pid);
                // A terminal multiplexer writes to its clients' terminals.
                for (fd, link) in std::mem::take(links) {
                    if fd == 1 || fd > 2 && terminal_number(&link).is_some() {
                        channels.push(link);
                    }
                }
            }
        }
    }
    found
}
