# shellcheck shell=sh
# What a test can call. It runs on the PC, under `sh -eu`, in an empty folder of its own.
# `board` and `board-ssh` are programs in bin/. docs/testing.md has the overview.
. "$ROOT/scripts/lib.sh"

PATH=$ROOT/dist/host:$PATH
export BOARD LC_ALL=C
# What eprof keeps of a board must not pass to another test. The toolchains stay where they are.
export EPROF_CACHE="$CACHE" XDG_CACHE_HOME="$TEST_STATE/cache"

# Verdicts go through files, so that they count inside a pipeline or $(...) too.
fail() {
	printf '%s\n' "$*" | tee -a "$TEST_STATE/failed" >>"$TEST_LOG"
	exit 1
}

skip() {
	printf '%s\n' "$*" >"$TEST_STATE/skipped"
	exit 77
}

# For a test that needs $KERNEL_DIR or $MODULE, or would harm a device in use.
emulated_only() { [ -z "${SSH-}" ] || skip "needs an emulated board"; }

# What the board's kernel has. Our own kernels have all of it, and there a lack fails the test.

# linux_from VERSION: whether the board runs that Linux, such as 5.5, or a later one.
linux_from() {
	printf '%s\n' "$1" "$LINUX" | sort -CV && return
	[ -n "${KERNEL-}${SSH-}$STOCK_KERNEL" ] || fail "the board runs Linux $LINUX, not $1 or later"
	return 1
}

# needs_linux VERSION WHAT
needs_linux() { linux_from "$1" || skip "$2 needs Linux $1"; }

# Whether samples can hold a process's registers and stack. Without them, -g needs frame pointers.
has_stack_copies() {
	case $KERNEL_ARCH in
	arm) linux_from 3.13 ;;
	powerpc) linux_from 4.7 ;;
	s390) linux_from 4.15 ;;
	mips) linux_from 5.13 ;;
	esac
}
needs_stack_copies() { has_stack_copies || skip "the kernel cannot sample a process's registers and stack"; }

has_bpf() { [ "$KERNEL_ARCH" != mips ] && linux_from 5.5; }
needs_bpf() { has_bpf || skip "eprof has no BPF on MIPS or before Linux 5.5"; }

has_kernel_return_probes() { [ "$BOARD" != riscv64 ]; }
needs_kernel_return_probes() { has_kernel_return_probes || skip "Debian's kernel for RISC-V refuses return probes"; }

needs_uprobes() { board -n "test -e $TRACEFS/uprobe_events" || skip "the kernel has no uprobes"; }

needs_vmlinux() {
	emulated_only
	[ -n "$KERNEL_DIR" ] || skip "needs vmlinux and System.map beside the kernel's image"
}

needs_module() {
	emulated_only
	[ -n "$MODULE" ] || skip "needs eprof_test.ko beside the kernel's image"
}

# The tracing files, the file system that holds them, and its mount point.
# shellcheck disable=SC2034 # for the test
if [ -z "${LINUX-}" ] || linux_from 4.1; then
	TRACEFS=/sys/kernel/tracing TRACEFS_TYPE=tracefs TRACEFS_POINT=/sys/kernel/tracing
else
	TRACEFS=/sys/kernel/debug/tracing TRACEFS_TYPE=debugfs TRACEFS_POINT=/sys/kernel/debug
fi

# The system call that musl's rename makes. Newer architectures have only the later forms.
case ${KERNEL_ARCH-} in arm64) RENAME=renameat ;; riscv) RENAME=renameat2 ;; *) RENAME=rename ;; esac

# rename_call OLD NEW: a pattern for it in a trace.
rename_call() {
	case $RENAME in
	rename) printf 'rename\\("%s", "%s"\\)' "$1" "$2" ;;
	*) printf '%s\\(AT_FDCWD, "%s", AT_FDCWD, "%s"(, 0)?\\)' $RENAME "$1" "$2" ;;
	esac
}

# The board

# quote WORD: WORD as the board's shell must be given it.
quote() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }

# put FILE [NAME]: copies a file to the test's folder on the board, executable.
put() {
	set -- "$1" "$(quote "${2:-${1##*/}}")"
	board "rm -f $2 && cat >$2 && chmod 755 $2" <"$1"
}

# get NAME [FILE]
get() { board -n "cat $(quote "$1")" >"${2:-${1##*/}}"; }

# board_scp ARG...: real `scp -O`. The board's side is "$BOARD_HOST:$BOARD_DIR/NAME".
board_scp() { scp -O -S "$ROOT/board-tests/bin/board-ssh" "$@"; }

# background COMMAND: starts it on the board and sets PID. It is ended with the test, and its
# output goes to background.log there. A single program keeps that PID.
background() {
	# shellcheck disable=SC2034 # for the test
	PID=$(board -n "sh -c $(quote "$1") </dev/null >>background.log 2>&1 & echo \$!")
}

# undo COMMAND: runs on the board after the test, however that ends, last one first.
undo() { printf '%s\n' "$1" >>"$TEST_STATE/undo"; }

# set_on_board FILE VALUE: changes a setting in /proc or /sys until the test ends.
set_on_board() {
	undo "echo $(quote "$(board -n "cat $1")") >$1"
	board -n "echo $(quote "$2") >$1"
}

# as_user COMMAND: `board`, without privilege.
as_user() { board "su -s /bin/sh nobody -c \"PATH=\$PATH; \"$(quote "$1")"; }

# reach_pc PORT: makes 127.0.0.1:PORT on the board lead to the same on the PC. See free_port.
reach_pc() { board-ssh -O forward -R "127.0.0.1:$1:127.0.0.1:$1" "$BOARD_HOST"; }

# load_module: then `echo MS >$BURN` on the board spends MS milliseconds in eprof_test_burn.
# shellcheck disable=SC2034 # for the test
BURN=/sys/module/eprof_test/parameters/burn
load_module() {
	needs_module
	put "$MODULE"
	board -n 'insmod eprof_test.ko'
	undo '[ ! -d /sys/module/eprof_test ] || rmmod eprof_test'
}

# kernel_load ROUNDS: prints a command for the board, whose `cat` spends its time in $KERNEL_LOAD_NAMES.
# Short system calls will not do: QEMU may deliver every tick at their entry.
# shellcheck disable=SC2034 # for the test
KERNEL_LOAD_NAMES='(vsnprintf|format_decode|number)'
kernel_load() { echo "sh -c 'exec cat \$(yes /proc/kallsyms | head -n $1) >/dev/null'"; }

# start_kernel_load: runs that in the background, and sets PID. An exec with so many words can take seconds.
start_kernel_load() {
	background "exec $(kernel_load 2000)"
	eventually 20 board -n "grep -qx cat /proc/$PID/comm"
}

# Programs

# cc_clang OUTPUT ARG... and cc_gcc OUTPUT ARG...: build at -O2 unless told otherwise, keep
# OUTPUT here and put it on the board. A source that is not here is taken from programs/.
# Static, unless ARG has -pie, -dynamic or -shared, which want the header "# needs: loader".
cc_clang() { compile clang "$@"; }
cc_gcc() { compile gcc "$@"; }

# cc_glibc OUTPUT ARG...: Debian's GCC with its own C library. Add -static, or install_debian.
cc_glibc() {
	[ -n "$DEBIAN_ARCH" ] || skip "Debian has no C library for $MACHINE without an FPU"
	compile glibc "$@"
}

compile() (
	compiler=$1 output=$2
	shift 2
	for argument; do
		shift
		case $argument in
		*.c | *.cc | *.S) [ -e "$argument" ] || argument=$ROOT/board-tests/programs/$argument ;;
		-pie | -dynamic)
			if [ "$compiler" != glibc ] && [ ! -e libc.so ]; then
				cp "$("$ROOT/scripts/userland" loader "$BOARD")/libc.so" .
				put libc.so
			fi
			;;
		esac
		set -- "$@" "$argument"
	done
	if [ "$compiler" = glibc ]; then
		"$GNU-gcc" -O2 -o "$output" "$@"
	else
		LOADER=$BOARD_DIR/libc.so "$ROOT/scripts/cc" "$BOARD" "$compiler" -O2 -o "$output" "$@"
	fi
	put "$output"
)

# debian_root: prints the folder on the PC that holds Debian's programs for this board, with
# libc's debug files. This and install_debian want the header "# needs: debian".
debian_root() {
	[ -n "$DEBIAN_ARCH" ] || skip "Debian has no programs for $MACHINE without an FPU"
	"$ROOT/scripts/debian" "$DEBIAN_SUITE/$DEBIAN_ARCH" libc6 libc6-dbg sqlite3 strace xz-utils
}

# install_debian: puts xz, sqlite3, strace and their libraries where Debian has them, and
# sets DEBIAN_ROOT. The debug files stay on the PC.
install_debian() {
	emulated_only
	DEBIAN_ROOT=$(debian_root)
	if board -n 'test -e /usr/bin/xz'; then return; fi
	(cd "$DEBIAN_ROOT" && find . -name '*.so*' ! -path '*/gconv/*' ! -path './etc/*' &&
		printf './usr/bin/%s\n' sqlite3 strace xz) | tar -c -C "$DEBIAN_ROOT" --no-recursion -T - |
		board 'tar -x -C / && { [ -e /lib ] || ln -s usr/lib /lib; }'
}

# Assertions. PATTERN is an extended regular expression.

show() { head -n 25 "$1" | sed "s|^|${1##*/}: |" >>"$TEST_LOG"; }

# match FILE PATTERN
match() {
	grep -aqE -e "$2" "$1" && return
	show "$1"
	fail "no line of $1 matches: $2"
}

# no_match FILE PATTERN
no_match() {
	[ -r "$1" ] || fail "there is no file $1"
	grep -aE -m 10 -e "$2" "$1" >>"$TEST_LOG" || return 0
	fail "a line of $1 matches: $2"
}

# equal WHAT ACTUAL EXPECTED
equal() { [ "$2" = "$3" ] || fail "$1 is '$2', not '$3'"; }

# in_range WHAT NUMBER LOW HIGH
in_range() {
	awk 'BEGIN { n = ARGV[1]; exit !(n ~ /^-?[0-9]+(\.[0-9]+)?$/ && n + 0 >= ARGV[2] + 0 && n + 0 <= ARGV[3] + 0) }' \
		"$2" "$3" "$4" || fail "$1 is '$2', not from $3 to $4"
}

# exits STATUS COMMAND...
exits() (
	expected=$1 actual=0
	shift
	"$@" || actual=$?
	equal "the status of '$*'" "$actual" "$expected"
)

# eventually SECONDS COMMAND...: tries COMMAND until it succeeds.
eventually() (
	deadline=$(($(date +%s) + $1))
	shift
	until "$@"; do
		[ "$(date +%s)" -le $deadline ] || fail "'$*' never succeeded"
		sleep 0.2
	done
)

# shares FILE PATTERN: the leading percentage of each matching row, as in "17.18%  dd  [k] vfs_read".
shares() { grep -aE -e "$2" "$1" | awk '$1 ~ /^[0-9.]+%$/ { print $1 + 0 }'; }

# share FILE PATTERN: that of the last matching row, so of top's last screen with such a row.
share() { shares "$1" "$2" | tail -n 1; }

# total_share FILE PATTERN: the sum over all matching rows; 0 if there is none.
total_share() { shares "$1" "$2" | awk '{ sum += $1 } END { printf "%.2f\n", sum }'; }

# share_in_range FILE PATTERN LOW HIGH
share_in_range() {
	(in_range "the share of '$2' in $1" "$(share "$1" "$2")" "$3" "$4") && return
	show "$1"
	exit 1
}

# splits_60_30_10 FILE: its last table shows `split` as it is, within 3 points.
splits_60_30_10() {
	share_in_range "$1" '\[\.\] sixty$' 57 63
	share_in_range "$1" '\[\.\] thirty$' 27 33
	share_in_range "$1" '\[\.\] ten$' 7 13
}

# mostly FILE PATTERN [PERCENT]: the matching rows of a report hold at least 80%, or PERCENT.
mostly() {
	(in_range "the share of '$2' in $1" "$(total_share "$1" "$2")" "${3:-80}" 101) && return
	show "$1"
	exit 1
}

# named FILE DSO SYMBOL [PERCENT]: that symbol has at least 75%, or PERCENT, of the user samples in
# that file. Unlike a share of the whole, this does not depend on how busy the PC is.
named() {
	set -- "$1" "$2" "$3" "${4:-75}" "$(total_share "$1" " $2 +\[\.\] $3\$") $(total_share "$1" " $2 +\[\.\] ")"
	(in_range "the part of $2 that is '$3' in $1" "$(echo "$5" | awk '{ print $2 ? 100 * $1 / $2 : 0 }')" "$4" 101) && return
	show "$1"
	exit 1
}

# profile NAME 'FLAGS AND COMMAND' [REPORT_FLAG...]: records on the board into NAME.data, with its
# messages in NAME.log, and reports that on the PC into NAME.
profile() {
	name=$1
	board -n "eprof record -o - $2" >"$name.data" 2>"$name.log" || fail "record $2: $(cat "$name.log")"
	shift 2
	eprof report -i "$name.data" "$@" >"$name"
}

# interrupt_when FILE COMMAND...: runs it on the PC, and presses Ctrl-C three seconds after FILE has begun.
interrupt_when() {
	awaited=$1
	shift
	# timeout passes the signal to all of the command's processes, as a terminal does.
	timeout 100 "$@" &
	eventually 60 test -s "$awaited"
	sleep 3
	kill -INT $!
	wait $!
}

# samples_in FILE: how many a recording holds.
samples_in() { eprof report --stats -i "$1" | sed -n 's/^ *SAMPLE events: //p'; }

# A terminal

# in_terminal 'COMMAND': runs it in an 80x24 terminal on the PC, which `press` and `on_screen` reach.
in_terminal() {
	printf '%s\n' "$1" 'echo "ended with $?"' 'exec sleep 60' >terminal.sh
	terminal -f /dev/null new-session -d -x 80 -y 24 'sh terminal.sh'
	trap 'terminal kill-server' EXIT
}
terminal() { tmux -S "$TEST_STATE/tmux" "$@"; }
press() { terminal send-keys "$@"; }

# on_screen PATTERN and off_screen PATTERN: wait for that, and leave the screen in the file `screen`.
screen_has() { terminal capture-pane -p >screen && grep -qE -e "$1" screen; }
screen_lacks() { ! screen_has "$1"; }
on_screen() { (eventually 20 screen_has "$1") || { show screen && exit 1; }; }
off_screen() { (eventually 20 screen_lacks "$1") || { show screen && exit 1; }; }
