# Time and memory grow no faster than the kernel's list of symbols.
. "$ROOT/board-tests/endurance/growth.sh"
start_board slow
cc_clang split split.c
get /proc/kallsyms real
# Beside an out-of-tree module eprof reads the list, and does not ask the kernel for single names.
load_module

growth_table "The board's own list and two longer ones, each a file mounted over \`/proc/kallsyms\`." Symbols
for total in "$(wc -l <real)" 100000 200000; do
	awk -v total="$total" -f "$HERE/names.awk" -f "$HERE/kallsyms.awk" real >list
	equal 'the length of the list' "$(wc -l <list)" "$total"
	put list
	board -n 'mount -o bind list /proc/kallsyms'
	background split
	background 'dd if=/dev/zero of=/dev/null bs=1'
	growth_row top "$total" vfs_
	match output '\[k\] vfs_(read|write)$'
	growth_row 'record -a -o -' "$total" vfs_
	board -n 'kill $(pidof split dd); umount /proc/kallsyms'
done
