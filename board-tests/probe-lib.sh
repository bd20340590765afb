# shellcheck shell=sh
# What the probe tests share. Loading it removes a test's probes when the test ends.

undo "eprof probe --del '*' >/dev/null 2>&1 || true"

# The flag for code that uprobes can handle.
# shellcheck disable=SC2034 # for the tests
case $KERNEL_ARCH in arm) PROBEABLE=-marm ;; *) PROBEABLE=-fno-common ;; esac

# hits COMMAND: records every probe while COMMAND runs, removes the probes, and writes the file
# `hits` with a line like "isprime a=2" for each hit. COMMAND's output goes to `output`.
hits() {
	board -n "eprof record -e 'probe*:*' -o hits.data $1 && eprof probe --del '*' >/dev/null" >output
	get hits.data
	eprof script -i hits.data >printed
	sed -n 's/.* probe[a-z_0-9]*:\([^ :]*\): *([0-9a-f <-]*)/\1/p' printed |
		sed 's/__place[0-9]*//' >hits
}

# hits_are WHAT: compares `hits` with standard input.
hits_are() { diff - hits >>"$TEST_LOG" || fail "wrong hits for $1"; }

# refused PATTERN ARG...: `eprof probe ARG...` fails on the board, says PATTERN and adds nothing.
refused() (
	pattern=$1 command='eprof probe'
	shift
	for word; do command="$command $(quote "$word")"; done
	board "eprof probe --list >before; $command 2>&1; echo status \$?; eprof probe --list | cmp before" >refusal ||
		fail "'$command' changed the probes"
	match refusal '^status 1$'
	match refusal "$pattern"
)

# line_of MARK FILE: the number of the line with that comment, in a file of programs/.
line_of() { grep -n "/\* $1 \*/" "$ROOT/board-tests/programs/$2" | cut -d: -f1; }
