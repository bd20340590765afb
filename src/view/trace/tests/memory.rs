//! Arguments that lie in memory, and calls that began before the trace.

use super::Feed;
use crate::analysis::syscalls::{Choice, Content};
use crate::arch::syscalls::beyond;
use crate::arch::{Abi, Endian, Isa};
use crate::event::syscall::Waiting;

const ARCHES: [Abi; 4] = [Isa::Ppc32.abi(), Isa::Arm.abi(), Isa::S390x.abi(), Isa::X86_64.abi()];

fn packed(arch: Abi, size: usize, values: &[i64]) -> Vec<u8> {
    let bytes = |value: &i64| match arch.endian() {
        Endian::Big => value.to_be_bytes()[8 - size..].to_vec(),
        Endian::Little => value.to_le_bytes()[..size].to_vec(),
    };
    values.iter().flat_map(bytes).collect()
}

fn spelt(arch: Abi, name: &str, registers: &[u64], contents: &[(usize, &[u8])], result: i64) -> String {
    let mut feed = Feed::of(arch);
    feed.enter(name, registers);
    for &(register, bytes) in contents {
        feed.tracer.add_content(7, Content { register, bytes: bytes.to_vec(), is_cut: false });
    }
    feed.exit(name, result).calls().concat()
}

#[test]
fn times_have_their_calls_width_and_show_only_where_the_call_left_one() {
    for arch in ARCHES {
        let long = |values: &[i64]| packed(arch, arch.word_size(), values);
        let sleep =
            |result| spelt(arch, "nanosleep", &[8, 16], &[(0, &long(&[2, 5])), (1, &long(&[1, 7]))], result);
        assert_eq!(sleep(0), "nanosleep({tv_sec=2, tv_nsec=5}, 0x10) = 0");
        assert!(sleep(-516).starts_with("nanosleep({tv_sec=2, tv_nsec=5}, {tv_sec=1, tv_nsec=7}) = ?"));
        let now = |result| spelt(arch, "gettimeofday", &[8], &[(0, &long(&[-3, 4]))], result);
        assert_eq!(now(0), "gettimeofday({tv_sec=-3, tv_usec=4}, NULL) = 0");
        assert!(now(-14).starts_with("gettimeofday(0x8, NULL)"));
        assert_eq!(
            spelt(arch, "setitimer", &[0, 8], &[(1, &long(&[1, 2, 3, 4]))], 0),
            "setitimer(0, {it_interval={tv_sec=1, tv_usec=2}, it_value={tv_sec=3, tv_usec=4}}, NULL) = 0"
        );
        let times = long(&[0, (1 << 30) - 2, 3, 4]);
        assert!(spelt(arch, "utimensat", &[3, 0, 8], &[(2, &times)], 0)
            .contains("[UTIME_OMIT, {tv_sec=3, tv_nsec=4}]"));
        let futex = |operation| spelt(arch, "futex", &[4, operation, 1, 8], &[(3, &long(&[1, 2]))], 0);
        assert!(futex(128).contains("{tv_sec=1, tv_nsec=2}") && futex(129).contains(", 0x8, "));
    }
    for arch in &ARCHES[..2] {
        let padded = packed(*arch, 8, &[1 << 33, 0x55 << 32 | 9]);
        let line = spelt(*arch, "clock_gettime64", &[0, 8], &[(1, &padded)], 0);
        assert_eq!(line, "clock_gettime64(CLOCK_REALTIME, {tv_sec=8589934592, tv_nsec=9}) = 0");
    }
}

#[test]
fn a_returned_address_is_no_longer_than_its_room() {
    for arch in ARCHES {
        let int = |value| packed(arch, 4, &[value]);
        let local = [&packed(arch, 2, &[1])[..], b"socket\0"].concat();
        let name = |room, result| {
            let contents =
                [(1, &local[..]), (beyond::LENGTH_BEFORE, &int(room)), (beyond::LENGTH_AFTER, &int(9))];
            spelt(arch, "getsockname", &[3, 8, 16], &contents, result)
        };
        assert_eq!(name(110, 0), r#"getsockname(3, {sa_family=AF_UNIX, sun_path="socket"}, [110 => 9]) = 0"#);
        assert_eq!(name(5, 0), r#"getsockname(3, {sa_family=AF_UNIX, sun_path="soc"}, [5 => 9]) = 0"#);
        assert!(name(110, -9).starts_with("getsockname(3, 0x8, [110]) = -1"));

        let netlink = [packed(arch, 2, &[16, 0]), packed(arch, 4, &[77, 5])].concat();
        let header = [packed(arch, arch.word_size(), &[64]), int(12)].concat();
        assert_eq!(
            spelt(arch, "sendmsg", &[3, 8], &[(beyond::LENGTH_BEFORE, &header), (beyond::MESSAGE_ADDRESS, &netlink)], 1),
            "sendmsg(3, {msg_name={sa_family=AF_NETLINK, nl_pid=77, nl_groups=0x000005}, msg_namelen=12, ...}, 0) = 1"
        );
    }
}

/// Finds thread 7 in a call, with `memory` at address 0x100.
fn attach(feed: &mut Feed, arch: Abi, name: &str, first: &[u64], memory: &[u8]) {
    let mut registers = [0; 6];
    registers[..first.len()].copy_from_slice(first);
    let (number, word_size) = (feed.number(name) as u32, arch.word_size());
    let read = |address: u64, size| {
        memory.iter().skip(address.wrapping_sub(0x100) as usize).take(size).copied().collect()
    };
    feed.tracer
        .attach(&Waiting { pid: 7, tid: 7, number, registers, word_size, ..Waiting::default() }, None, &read)
        .unwrap();
}

#[test]
fn arguments_in_a_block_are_the_calls_own() {
    for arch in [Isa::Ppc32.abi(), Isa::S390x.abi()] {
        let block = packed(arch, arch.word_size(), &[5, 0x100 + 3 * arch.word_size() as i64, 4]);
        let mut feed = Feed::of(arch);
        attach(&mut feed, arch, "socketcall", &[3, 0x100], &[&block[..], b"\0\x01ab"].concat());
        feed.exit("socketcall", 0).enter("socketcall", &[4, 8]).exit("socketcall", 0);
        let expected = [
            r#"connect(5, {sa_family=AF_UNIX, sun_path="ab"}, 4 <unfinished ...>"#,
            "<... connect resumed>) = 0",
            "socketcall(SYS_LISTEN, 0x8) = 0",
        ];
        assert_eq!(feed.calls(), expected);

        let mut feed = Feed::new(
            arch,
            Choice { lines: true, summary: true, hidden_socket_calls: 1 << 3, ..Choice::default() },
        );
        feed.enter("socketcall", &[4]).exit("socketcall", 0).enter("socketcall", &[2]).exit("socketcall", 0);
        feed.enter("bind", &[]).exit("bind", 0);
        let rows: Vec<_> = feed
            .tracer
            .output
            .summary
            .as_ref()
            .unwrap()
            .rows()
            .map(|row| (row.syscall.name, row.calls))
            .collect();
        assert_eq!((feed.calls().len(), rows), (2, vec![("bind", 2)]));
    }
}

#[test]
fn a_waiting_call_is_shown_at_once_and_ends_once() {
    let arch = Isa::Arm.abi();
    let after = |then: &dyn Fn(&mut Feed)| {
        let mut feed = Feed::of(arch);
        attach(&mut feed, arch, "open", &[0x100], b"fifo\0");
        then(&mut feed);
        feed.tracer.abandon_all();
        assert_eq!(feed.calls()[0], r#"open("fifo", O_RDONLY <unfinished ...>"#);
        feed.calls()[1..].join("; ")
    };
    assert_eq!(after(&|_| {}), "");
    assert_eq!(after(&|feed| _ = feed.exit("open", 3)), "<... open resumed>) = 3");
    assert_eq!(after(&|feed| feed.tracer.resume(7, None)), "<... open resumed>) = ?");
    assert_eq!(after(&|feed| _ = feed.enter("exit", &[])), "<... open resumed>) = ?; exit(0) = ?");

    // The trace has seen this one begin.
    let mut feed = Feed::of(arch);
    attach(feed.enter("pause", &[]), arch, "pause", &[], b"");
    assert_eq!(feed.exit("pause", 0).calls(), ["pause() = 0"]);
}
