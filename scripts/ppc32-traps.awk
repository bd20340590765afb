# Rewrites LLVM's ppc32 assembly so that a comparison and a branch to a trap become one conditional trap.
# Every bounds check is such a pair.

# Whether the first condition register is set again, after this line, before anything can read it.
function is_condition_dead(line, word) {
	while (++line <= NR) {
		if (text[line] !~ /^\t[a-z]/) continue
		if (text[line] ~ /^\t(bl |bctrl|blr$|trap|cmpl?wi?[ \t]+[0-9]+, -?[0-9]+$|[a-z]+\.[ \t])/) return 1
		if (text[line] ~ /^\t(b|cr|mfcr|mfocrf|mcrf|isel)/) return 0
	}
	return 0
}

BEGIN {
	# The bits of a trap's condition, after a signed and after an unsigned comparison.
	split("lt 16 2 le 20 6 eq 4 4 ge 12 5 gt 8 1 ne 24 24", table)
	for (each = 1; each in table; each += 3) {
		bits["cmpw", table[each]] = table[each + 1]
		bits["cmplw", table[each]] = table[each + 2]
	}
}
/^(\t[a-z]|\.LBB)/ { sub(/[ \t]*#.*/, "") }
{ text[NR] = $0 }
$0 == "\ttrap" && text[NR - 1] ~ /^\.LBB.*:$/ { trap_at[substr(text[NR - 1], 1, length(text[NR - 1]) - 1)] = NR }

END {
	for (line = 2; line <= NR; line++) {
		if (text[line] !~ /^\tb(lt|le|eq|ge|gt|ne)[-+]?[ \t]+0, \.LBB/) continue
		# The program ends at a trap, so it makes no difference whether these run before it.
		for (first = line - 1; text[first] ~ /^\t(lwz|lbz|lhz|stw|stb|sth|li|lis|la|mr|addi|add|sub|slwi|mulli)[ \t]/; first--) continue
		if (split(text[first], compare, /[ \t,]+/) != 4) continue
		target = text[line]
		sub(/.* /, "", target)
		kind = compare[2]
		is_immediate = sub(/i$/, "", kind)
		condition = substr(text[line], 3, 2)
		if (!(target in trap_at) || !((kind, condition) in bits) || compare[4] + 0 > 32767 || !is_condition_dead(line)) continue
		text[first] = (is_immediate ? "\ttwi " : "\ttw ") bits[kind, condition] ", " compare[3] ", " compare[4]
		text[line] = ""
	}
	for (line = 1; line <= NR; line++)
		if (text[line] ~ /^\t/ && match(text[line], /\.LBB[0-9_]+/)) delete trap_at[substr(text[line], RSTART, RLENGTH)]
	# What is left is no branch's target. It goes unless the code before it runs into it.
	for (target in trap_at) {
		for (line = trap_at[target] - 2; text[line] ~ /^[ \t]*(#|$)/; line--) continue
		if (text[line] ~ /^\t(b |blr$|bctr$)/) text[trap_at[target]] = ""
	}
	for (line = 1; line <= NR; line++) if (text[line] != "") print text[line]
}
