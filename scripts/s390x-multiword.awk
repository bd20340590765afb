# Rewrites s390x assembly, after outline.awk, so that loads or stores of consecutive registers at consecutive
# addresses become one instruction, and so do copies that follow each other in memory. LLVM does neither.

# The held instructions have one operation and one base, which none changes, so their order does not matter.
function flush_words(each, last) {
	for (each = 0; each < 16; each++) {
		if (!(each in offset)) continue
		for (last = each; (last + 1) in offset && offset[last + 1] == offset[last] + 8; last++) continue
		if (last == each) printf "\t%s\t%%r%d, %d(%s)\n", operation, each, offset[each], base
		else printf "\t%s\t%%r%d, %%r%d, %d(%s)\n", (operation == "lg" ? "lmg" : "stmg"), each, last, offset[each], base
		each = last
	}
	split("", offset)
}

function flush_copy() {
	if (size) printf "\tmvc\t%d(%d,%s), %d(%s)\n", to, size, to_base, from, from_base
	size = 0
}

function overlaps_held(displacement, each) {
	for (each in offset) if (offset[each] - displacement < 8 && displacement - offset[each] < 8) return 1
	return 0
}

/^\t(lg|stg)\t%r([0-9]|1[0-3]), -?[0-9]+\(%r[0-9]+\)$/ {
	flush_copy()
	split($0, part, /[\t, ()]+/)
	register = substr(part[3], 3) + 0
	if (part[2] != operation || part[5] != base || register in offset || overlaps_held(part[4]) || part[3] == part[5]) flush_words()
	operation = part[2]
	base = part[5]
	offset[register] = part[4] + 0
	if (part[3] == base) flush_words()
	next
}
{ flush_words() }
/^\tmvc\t[0-9]+\([0-9]+,%r[0-9]+\), [0-9]+\(%r[0-9]+\)$/ {
	split($0, part, /[\t, ()]+/)
	joins = size && size + part[4] <= 256 && part[5] == to_base && part[7] == from_base && part[3] - to == part[6] - from
	# A copy goes from left to right. The left part may come second only if neither reads what the other writes.
	is_apart = to_base == from_base && (to - from >= size + part[4] || from - to >= size + part[4])
	if (!joins || part[3] != to + size && !(is_apart && part[3] + part[4] == to)) flush_copy()
	if (!size || part[3] + 0 < to) {
		to = part[3] + 0
		from = part[6] + 0
	}
	size += part[4]
	to_base = part[5]
	from_base = part[7]
	next
}
{
	flush_copy()
	print
}
