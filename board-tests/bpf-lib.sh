# shellcheck shell=sh
# What the tests of BPF filters share.

case $MACHINE in e300 | s390x | mips) BPF_TARGET=bpfeb ;; *) BPF_TARGET=bpfel ;; esac

# filter PROBE KEEP: puts filter.o on the board, whose section is PROBE and which returns KEEP.
filter() {
	"$("$ROOT/scripts/toolchain" zig)" clang --target="$BPF_TARGET" -O2 -g -nostdinc -DPROBE="\"$1\"" -DKEEP="$2" \
		-c "$ROOT/board-tests/programs/filter.bpf.c" -o filter.o
	put filter.o
}

no_probe_is_left() { equal 'probes left' "$(board -n 'eprof probe --list')" ''; }
