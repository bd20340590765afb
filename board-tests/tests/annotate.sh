# annotate shows the instructions that objdump finds in the real file, with true shares, also once that is stripped.
# timeout: 200

# The address and the mnemonic of each instruction in annotate's first function.
instructions() { awk '/^ Percent/ && seen++ { exit } $2 == ":" && $1 ~ /^[0-9.]+$/ && $4 !~ /^\./ { print $3, $4 }' "$1"; }

case $KERNEL_ARCH in
arm) modes='-marm -mthumb' ;;
mips) modes='-mno-mips16 -mips16' ;;
*) modes=-O2 ;;
esac
mkdir -p src full stripped
cp "$ROOT/board-tests/programs/lines.c" src
for mode in $modes; do
	# With a literal pool, which ARMv7 could do without.
	[ "$mode" = -marm ] && pool=-mword-relocations || pool=-g
	cc_gcc lines src/lines.c -g "$mode" "$pool" -fdebug-prefix-map="$PWD"=/build
	cp lines full
	"$GNU-strip" -o stripped/lines lines
	"$GNU-objdump" -dz --no-show-raw-insn --disassemble=loops lines |
		awk '/^[0-9a-f]+ <__pool_/ { exit } $1 ~ /^[0-9a-f]+:$/ && $2 !~ /^\./ && $2 !~ /^[0-9a-f]+$|^$/ || $2 ~ /^(add|b|bc|bcc|dec)$/ { print $1, $2 }' >expected
	in_range "the instructions of loops" "$(wc -l <expected)" 15 200

	board -n 'eprof record -e cpu-clock:u -o - --duration 2 ./lines' >run.data
	eprof annotate -i run.data --sysroot full --source-prefix /build=. loops >shown
	instructions shown | diff - expected
	sed -n 's/^#//p' shown >hottest
	share_in_range hottest 'lines.c:19 .*three quarters' 65 85
	share_in_range hottest 'lines.c:21 .*one quarter' 15 35
	match shown ' <steady>$|jalr|t9'
	no_match shown '^# [A-Z]'
	case $mode in -marm | -mips16) match shown ':   \.word +0x' ;; esac

	put stripped/lines
	board -n 'eprof record -e cpu-clock:u -o - --duration 1 ./lines' >stripped.data
	start=$(head -n 1 expected | cut -d: -f1)
	text=$(($("$GNU-readelf" -lW lines | awk '$1 == "LOAD" && / R E / { print $3 " - " $2 }')))
	eprof annotate -i stripped.data --sysroot stripped "lines+$(printf 0x%x $((0x$start - text)))" >shown
	match shown '^# No source: there is no debug information'
	no_match shown 'inside these instructions'
	# Padding may follow the last instruction of either.
	grep -v 'nop' expected >wanted
	instructions shown | grep -v 'nop' | head -n "$(wc -l <wanted)" | diff - wanted
done

# Each thing that is missing is named, and the rest is shown.
eprof annotate -i run.data --sysroot full loops >shown
match shown '^# No source: cannot read /build/src/lines.c: .*--source-prefix'
match shown '^ +: lines.c:19$'
eprof annotate -i run.data >shown
match shown '^ Percent \| steady in lines '
match shown '^# No instructions and no source: .*/lines is not found; .*--sysroot'
eprof=$(command -v eprof)
PATH=/nowhere "$eprof" annotate -i run.data --sysroot full --source-prefix /build=. loops >shown
match shown '^# No instructions: no objdump for '
match shown '^ +: lines.c:19 .*three quarters'
mkdir -p output/host/bin output/target
cp full/lines output/target
ln -s "$(command -v "$GNU-objdump")" output/host/bin/board-linux-objdump
PATH=/nowhere "$eprof" annotate -i run.data --sysroot output/target loops >shown
instructions shown | diff - expected
exits 1 eprof annotate -i run.data loop 2>error
match error '^These have: loops$'
exits 1 board -n 'eprof annotate' 2>error
match error "only the PC's build"

in_terminal 'eprof top -i - --sysroot full --source-prefix /build=. <run.data'
on_screen 'stream has ended'
press / L O O P S Enter
off_screen steady
press a
on_screen '^ +[1-9][0-9.]+ :   [0-9a-f]+:   [a-z]'
press Home
on_screen '^ Percent \| loops in lines'
match screen 'lines.c:19 '
press a
on_screen '^Overhead'

[ -n "$KERNEL_DIR" ] || exit 0
board -n 'eprof record -e cpu-clock:k -o - --duration 1 dd if=/dev/zero of=/dev/null bs=1' >kernel.data
eprof annotate -i kernel.data >shown
match shown "^# No instructions and no source: .*vmlinux"
eprof annotate -i kernel.data -k "$KERNEL_DIR/vmlinux" >shown
no_match shown '^# No instructions'
name=$(sed -n '1s/^ Percent | \([^ ]*\) in .*/\1/p' shown)
address=$(instructions shown | head -n 1 | cut -d: -f1)
"$GNU-nm" "$KERNEL_DIR/vmlinux" | grep -F " $name" >symbols
# MIPS has its addresses sign-extended.
match symbols "^(0*|f{8})$address [tTwW] "
