use super::census::ShortLived;
use super::interrupts::parse_line;
use super::stop::is_handler_due;

#[test]
fn only_time_that_no_seen_process_explains_is_short_lived() {
    let mut account = ShortLived { reaped: 130, seen: [0, 100] };
    assert_eq!(account.settle(), 30);
    // The parent may be read a census after its child was missed.
    account.seen[1] = 500;
    assert_eq!(account.settle(), 0);
    account.reaped = 507;
    assert_eq!(account.settle(), 7);
    // One that was never reaped stops hiding others.
    account.seen[1] = 500;
    assert_eq!([account.settle(), account.settle()], [0, 0]);
    account.reaped = 9;
    assert_eq!(account.settle(), 9);
}

#[test]
fn interrupts_have_their_drivers_names() {
    let parse = |kind: &str, line: &str| {
        parse_line(kind.as_bytes(), line.as_bytes(), 2)
            .map(|(label, count)| (String::from_utf8(label).unwrap(), count))
    };
    assert_eq!(parse("[irq ", " 33:   70   7   GIC-0  79 Edge  eth0"), Some(("[irq 33: eth0]".into(), 77)));
    assert_eq!(parse("[irq ", "LOC: 5 6 Local timer interrupts"), Some(("[irq LOC]".into(), 11)));
    assert_eq!(parse("[irq ", "Err:          3"), Some(("[irq Err]".into(), 3)));
    assert_eq!(parse("[softirq ", "  NET_RX:  4294967295  2"), Some(("[softirq NET_RX]".into(), 1)));
    assert_eq!(parse("[irq ", "   CPU0  CPU1"), None);
}

#[test]
fn eintr_is_true_only_if_a_handler_will_run() {
    let status = |pending: u64, blocked: u64, caught: u64| {
        format!(
            "SigPnd:\t{:032x}\nShdPnd:\t{pending:032x}\nSigBlk:\t{blocked:016x}\nSigCgt:\t{caught:016x}\n",
            0
        )
    };
    assert!(is_handler_due(status(4, 0, 6).as_bytes(), 0));
    assert!(is_handler_due(status(0, 0, 1 << 63).as_bytes(), 1 << 63));
    for (pending, blocked, caught) in [(0, 0, 6), (4, 4, 6), (8, 0, 6)] {
        assert!(!is_handler_due(status(pending, blocked, caught).as_bytes(), 1));
    }
}
