# awk -v total=N -f names.awk -f kallsyms.awk LIST: a 32-bit kernel's list, grown to N lines.
# The new functions are spread evenly over the real ones, but vfs_* stay whole, to be looked for.
function value(hex,    i, sum) {
	for (i = 1; i <= length(hex); i++) sum = sum * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
	return sum
}

function name(    text, more) {
	text = (below(8) ? "" : "__") word()
	for (more = 1 + below(3); more > 0; more--) text = text "_" word()
	return text
}

{
	line[NR] = $0
	start[NR] = value($1)
	is_code = $2 ~ /^[tT]$/
	size = start[NR] - start[NR - 1]
	if (may_split && is_code && size > 4 && size < 65536) all_room += room[NR - 1] = int(size / 4) - 1
	may_split = is_code && $3 !~ /^vfs_/
}

END {
	if (total - NR > all_room) exit 1
	for (i = 1; i <= NR; i++) {
		print line[i]
		for (slot = 1; slot <= room[i]; slot++) {
			owed += total - NR
			if (owed < all_room) continue
			owed -= all_room
			at = start[i] + 4 * slot
			printf "%04x%04x %s %s\n", int(at / 65536), at % 65536, below(3) ? "t" : "T", name()
		}
	}
}
