# eprof test passes as root, skips with the cause as a user, can fail, and leaves nothing behind.
# timeout: 300
emulated_only
state="cat $TRACEFS/?probe_events; ls /tmp .; pidof subject exe || true"
board -n "$state" >before

board -n 'eprof test -v' | tee verbose
board -n 'eprof test list' >list
equal "the number of subtests" "$(wc -l <list)" 15
cp list possible
has_stack_copies || sed -i '/^4\.1/d' possible
has_bpf || sed -i '/^7\.[1-4]/d' possible
linux_from 3.15 || [ "$KERNEL_ARCH" != arm ] || sed -i '/^6\.2/d' possible
sed -n 's/  *: Ok$//p' verbose | diff possible - ||
	fail "not every subtest passed: $(grep -E ' : (FAIL|Skip)' verbose)"
sed -n 's/^    eprof: running \([0-9]\)/\1/p' verbose | diff possible - || fail "a subtest ran under another's name"
board -n 'eprof test 7.5 COUNT' >some
equal "the chosen subtests" "$(cut -d : -f 1 some | xargs)" '5.1 7.5'
exits 2 board -n 'eprof test 7.9' 2>err

needs_stack_copies
set_on_board /proc/sys/kernel/perf_event_paranoid 2
as_user 'eprof test' </dev/null | tee user
equal "a user's passes" "$(sed -n 's/:.* : Ok$//p' user | xargs)" '1.1 2.2 3.1 4.1 5.1 7.5'
equal "skips for want of privilege" "$(grep -c ' : Skip (.*\(root\|needs Linux\|no BPF\)' user)" 9
board -n 'TMPDIR=/no/such eprof test 5.1' >some
match some 'Skip .*/no/such.*TMPDIR'

needs_uprobes
# Stops the subject of a running subtest; then kills the subtest, interrupts eprof, or lets it hang.
cat >signal-subject <<'END'
eprof test 6.2 & top=$!
# Only built-in commands are quick enough, and they use up no process IDs.
step=0 tries=1
until subject=$((top + step)) && read -r _ name _ inside _ <"/proc/$subject/stat" && [ "$name" = '(subject)' ]; do
	step=$(((step + 1) % 12))
	kill -0 $top && continue
	# The subject is short, and may have run while this shell did not.
	[ $((tries += 1)) -le 10 ] || exit 9
	eprof test 6.2 2>&3 & top=$!
done 3>&2 2>/dev/null
kill -STOP "$subject"
case $1 in
kill) kill -KILL "$inside" "$subject" ;;
interrupt) kill -TERM $top ;;
esac
wait $top
END
exits 1 board 'sh -s kill' <signal-subject >some
match some '^6.2: .* FAIL \(it ended with status 137'
exits 1 board 'sh -s interrupt' <signal-subject 2>some
match some 'stopped in 6.2'
if [ "$BOARD" = e300 ]; then
	exits 1 board 'sh -s hang' <signal-subject >some
	match some '^6.2: .* FAIL \(it took more than 30 seconds'
fi

# At one sample a second, the subject is over before the first.
set_on_board /proc/sys/kernel/perf_event_max_sample_rate 1
exits 1 board -n 'eprof test 2.2 4 7.5' >some
equal "the verdicts without samples" "$(sed 's/.* : \(Ok\|FAIL\).*/\1/' some | xargs)" 'FAIL FAIL Ok'
board -n "$state" | diff before - || fail "something was left behind"
