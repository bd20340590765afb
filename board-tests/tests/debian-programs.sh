# Debian's stripped programs: libc's own functions are named from libc6-dbg, as perf names them,
# and the stacks reach the entry point.
# boards: armv7 s390x aarch64 armv5 riscv64 mipsel
# needs: debian
# timeout: 300
. "$ROOT/board-tests/sqlite.sh"
profile sqlite "$work" --sysroot "$DEBIAN_ROOT" -n --sort dso,sym
profile xz 'sh -c "xz -1 </usr/bin/strace | xz -d >/dev/null"' --sysroot "$DEBIAN_ROOT" -n --sort dso,sym
match sqlite 'libc\.so\.6 +\[\.\] _int_(malloc|free)$'

# aliases DSO NAME: a pattern for every symbol at that function's address.
aliases() {
	file=$(find "$DEBIAN_ROOT" -type f -name "$1" | head -n 1)
	debug=$DEBIAN_ROOT/usr/lib/debug/.build-id/$("$GNU-readelf" -n "$file" | sed -n 's|.*Build ID: \(..\)|\1/|p').debug
	{ "$GNU-nm" -D "$file" && "$GNU-nm" "$debug"; } 2>/dev/null | sed 's/@.*//' |
		awk -v name="${2%%@*}" '{ all[$1] = all[$1] "|" $3 } $3 == name { found[$1] } END { for (at in found) printf "%s", all[at] }'
}

for program in sqlite xz; do
	perf report -i - --symfs "$DEBIAN_ROOT" -n --stdio --sort dso,sym <$program.data >by-perf 2>/dev/null
	awk '$4 == "[.]" && $5 !~ /^0x|^\[unnamed\]$|@plt$/ && $3 ~ /\.so/ && rows++ < 5 { print $2, $3, $5 }' $program >ours
	while read -r samples dso name; do
		match by-perf "% +$samples +$dso +\[\.\] ($name$(aliases "$dso" "$name"))(@.*)? *$"
	done <ours
	match ours .
done

# Each drain of the ring preempts sqlite3. On a busy PC many samples land in that context switch,
# where the s390x kernel cannot copy the stack, so a large ring keeps the PC's load out of the share.
needs_stack_copies
profile stacks "-g -F 499 -m 2048 $work" --sysroot "$DEBIAN_ROOT" --format folded
whole=$(whole_stacks stacks)
echo "whole stacks of sqlite3: $whole%"
in_range "the percentage of whole stacks" "$whole" 95 100

# The default ring holds 31 such samples on armv7 and 21 on s390x, and is drained when half full.
# No sample in user code lies in a context switch, so for those the bound holds on a busy PC too.
# debian-stacks-slow counts the kernel's as well.
profile user-stacks "-g -F 499 -e cpu-clock:u $work" --sysroot "$DEBIAN_ROOT" --format folded
whole=$(whole_stacks user-stacks)
echo "whole stacks of sqlite3's user code, with the default ring: $whole%"
in_range "the percentage of whole stacks with the default ring" "$whole" 95 100
