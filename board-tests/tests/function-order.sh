# targets/function-order still lists what the commonest commands run. If this fails, run `make layout`.
# boards: e300
# boot: slow
cc_clang split split.c
program=$ROOT/dist/$MACHINE/eprof.debug
# The kernel maps 64 KiB around each fault. These are the first such window without a listed function, and the last with code.
last_listed=$(nm -n "$program" | awk -f "$ROOT/scripts/function-keys.awk" |
	awk 'NR == FNR { listed[$0]; next } $3 in listed { address = $1 } END { print address }' "$ROOT/targets/function-order" -)
first=$((0x$last_listed / 65536 + 1))
last=$((0x$(nm -n "$program" | awk '$2 ~ /^[tT]$/ { address = $1 } END { print address }') / 65536))
in_range 'the windows of code that is not listed' $((last - first)) 8 100

background split
background 'dd if=/dev/zero of=/dev/null bs=1'
for command in 'top --stdio -d 0.5' 'record -ag -o -'; do
	board -n "eprof $command --duration 4 >/dev/null 2>&1 & sleep 3
		dd if=/proc/\$!/pagemap bs=128 skip=$first count=$((last - first)) 2>/dev/null; wait" >pages
	equal 'the bytes that were read' "$(wc -c <pages)" $((128 * (last - first)))
	# A page's first bit says that it is present. One rare path, as of a lock that was held, is no sign of age.
	in_range "the windows that $command touches there" "$(od -An -v -tu1 -w128 pages | awk '$1 >= 128' | wc -l)" 0 1
done

# A function that has moved among those of a later command shows only here. The barest recorder's fill four windows.
code=$(board -n "eprof record -a --no-symbols -o - --duration 3 >/dev/null 2>&1 & sleep 2; cat /proc/\$!/smaps; wait" |
	awk '/^[0-9a-f]+-/ { is_code = $2 == "r-xp" && /eprof$/ } is_code && /^Rss:/ { print $2 }')
in_range 'the KiB of code that the barest recorder maps' "$code" 64 $((5 * 64))
