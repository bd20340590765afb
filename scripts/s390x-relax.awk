# Rewrites s390x assembly, after s390x-near-calls.awk, so that each remaining call or jump takes the short form if its
# target, or a relay to that, lies within reach.

function is_in_reach(line, name) { return name in place && address[place[name]] - address[line] < REACH && address[line] - address[place[name]] < REACH }

function shorten(line, name, count, list, each) {
	name = text[line]
	sub(/.*[ \t]/, "", name)
	# A relay's own jump must not lead to another relay, which may lead back.
	count = split(name (text[line - 1] ~ /^__shared_near_/ ? "" : relays[name]), list, " ")
	for (each = 1; each <= count; each++) {
		if (!is_in_reach(line, list[each])) continue
		text[line] = (text[line] ~ /^\tjg/ ? "\tj\t" : "\tbras\t%r14, ") list[each]
		return
	}
}

BEGIN { REACH = 65000 }
/^\t\.section\t\.text\.district/ { is_in_districts = 1 }
!is_in_districts {
	print
	next
}
{ text[++lines] = $0 }
/^(_R|__shared_).*:$/ { place[substr($0, 1, length($0) - 1)] = lines }
/^\tjg\t/ && text[lines - 1] ~ /^__shared_near_/ { relays[$2] = relays[$2] " " substr(text[lines - 1], 1, length(text[lines - 1]) - 1) }

END {
	# What one pass shortens brings more within reach.
	for (pass = 0; pass < 2; pass++) {
		for (line = 1; line <= lines; line++) address[line + 1] = address[line] + bytes_of(text[line])
		for (line = 1; line <= lines; line++) if (text[line] ~ /^\t(brasl\t%r14, |jg\t)[_A-Za-z]/) shorten(line)
	}
	for (line = 1; line <= lines; line++) print text[line]
}

# Never too few. The assembler lengthens a jump that does not reach, and none within a function is that far.
function bytes_of(line) {
	if (line !~ /^\t[a-z]/) return 0
	if (line ~ /^\t(br|lr|basr|nr|or|ar|sr|cr|lcr)\t/) return 2
	return line ~ /^\t(la|bras|lgr|j|jn?(e|l|h|lh|le|he)|[lacm]g?hi|l|lh|st|stc|sth|ic|[asncxo]gr|tmll|cli|mvi|lli[hl][hl]|llgfr|lgfr|llcr|ltgr|ipm|s[rl]l|brctg)\t/ ? 4 : 6
}
