# shellcheck shell=sh
# What a case can call, beside all that a board test can. A case runs on the PC, under `sh -eu`,
# in an empty folder, and boots its own board.
. "$ROOT/board-tests/lib.sh"
. "$ROOT/board-tests/machine.sh"
prepare_board "$BOARD"
export HERE="$ROOT/board-tests/endurance"

# start_board [slow] [memory=MIB]: with `measure` on it.
start_board() {
	boot "$@"
	open_folder endurance
	cc_clang measure "$ROOT/board-tests/bench/measure.c"
}

# Figures

# number WHAT TEXT: prints TEXT, which must be one whole number.
number() {
	case $2 in '' | *[!0-9]*) fail "$1 is '$2', not a number" ;; esac
	echo "$2"
}

# figure FILE KEY: the value of its last KEY=VALUE.
figure() { number "$2 in $1" "$(tr ' ' '\n' <"$1" | sed -n "s/^$2=//p" | tail -n 1)"; }

# read_counts FILE...: sets samples and lost, from top's last screen or record's last words.
# shellcheck disable=SC2034 # for the case
read_counts() {
	counts=$(sed -n -e 's/.*samples \([0-9]*\)  lost \([0-9]*\).*/\1 \2/p' \
		-e 's/.*wrote \([0-9]*\) samples, \([0-9]*\) lost.*/\1 \2/p' "$@" | tail -n 1)
	[ -n "$counts" ] || { show "$1" && fail "there is no count of samples in $*"; }
	samples=${counts% *} lost=${counts#* }
}

# is_whole RECORDING SAMPLES: it ends as a finished recording does, and holds that many.
is_whole() {
	eprof report -i "$1" >/dev/null 2>"$1.complaints" && ! grep -q 'cut short' "$1.complaints" &&
		[ "$(samples_in "$1")" = "$2" ]
}

# Tables

# table TITLE COLUMN...
table() {
	printf '\n%s\n\n' "$1"
	shift
	row "$@"
	printf '|---|'
	shift
	for _; do printf '%s' '--:|'; done
	echo
}

row() {
	printf '| %s ' "$@"
	echo '|'
}

# whether COMMAND...: prints yes or no.
whether() { if "$@"; then echo yes; else echo no; fi; }

# verdict EXPRESSION: the same for the shell's arithmetic.
verdict() { whether test $(($1)) -ne 0; }
