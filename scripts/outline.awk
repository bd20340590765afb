# Rewrites LLVM's PowerPC or s390x assembly so that a run of instructions which is repeated stands once, and is
# called. LLVM has no outliner for either. On PowerPC, which is slow, the functions that the file
# `hot` lists are left as they are. The copies that those in `listed` call get a section of their own, to lie beside them.
#
# A run can move only from where the link register holds nothing that is needed. One that ends in a call always
# can: its copy ends in a jump, and the target returns straight to the caller. One that ends in a shared epilogue, or
# in any other jump of PowerPC's, is jumped to.

function is_call(line) { return text[line] ~ /^\t(bl |brasl\t%r14, )[_A-Za-z]/ }
function is_jump(line) { return text[line] ~ /^\tb (__shared_epilogue_|\.LBB)/ }
function sets_link(line) { return text[line] ~ /^\t(bl |bctrl|mtlr |b __shared_epilogue_|brasl\t%r14,|basr\t%r14, %r[0-9]$|lmg\t%r[0-9]+, %r1[45],)/ }
function uses_link(line) { return text[line] ~ /^\t(mflr|stmg?\t|lmg?\t)|%r14/ }
function is_branch(line) { return text[line] ~ /^\t([bj]|cl?g?[ri][jb])/ }
function may_change(line) { return is_rust[line] && (is_s390x || is_cold[line]) }
function can_move(line) {
	return may_change(line) && text[line] ~ /^\t[a-z]/ && !is_branch(line) && !uses_link(line) && !sets_link(line) &&
		text[line] !~ /^\t(sc|svc|trap|tw|lwarx|stwcx|ex|[a-z]*sync)/
}

function bytes_of(line) {
	if (!is_s390x) return 4
	if (text[line] ~ /^\t(l|lt|a|s|c|cl|n|o|x|al|sl|lc)r\t/) return 2
	return text[line] ~ /^\t([a-z]*r|l|la|lh|st|stc|sth|ic|[a-z]*hi|mvi|cli|tm|[a-z]*[il][lh][lh]|tm[lh][lh]|s[lr][la]|[acnosx])\t/ &&
		text[line] !~ /^\t(mv[gh]*hi|cl[fgh]hsi)/ ? 4 : 6
}

# Sets needs_link for each line: whether the link register's value there may be read later.
function follow_link(line, needed, target, has_changed) {
	for (line = lines; line > 0; line--) {
		if (text[line] ~ /^\t\.size\t/) {
			needed = 0
		} else if (sets_link(line)) {
			needed = 0
		} else if (uses_link(line)) {
			needed = 1
		} else if (is_branch(line)) {
			target = text[line]
			sub(/.*[ \t]/, "", target)
			if (text[line] ~ /^\t(b |j\t|jg\t)/) needed = 0
			# A return, a tail call, or a jump whose target is not known. s390x traps by a jump into itself.
			needed = needed || target !~ /^\.Ltmp[0-9]+\+2$/ && (!(target in place) || needs_link[place[target]])
		}
		if (needed && !needs_link[line]) has_changed = needs_link[line] = 1
	}
	return has_changed
}

# Numbers the runs that end in each line. A run that is the only one of its kind is not made longer.
function number_runs(length_, line, key, first) {
	for (line = 1; line <= lines; line++) {
		first = line - length_ + 1
		if (length_ == 1) {
			if (!(may_change(line) && (is_call(line) || is_jump(line)) || can_move(line) && !needs_link[line])) continue
			key = text[line]
		} else {
			if (!((line, length_ - 1) in run) || seen[run[line, length_ - 1]] < 2 || !can_move(first)) continue
			key = run[line, length_ - 1] text[first]
		}
		if (!(key in number)) {
			number[key] = ++numbers
			size[numbers] = bytes_of(first) + (length_ > 1 ? size[run[line, length_ - 1]] : 0)
		}
		seen[run[line, length_] = number[key]]++
		ends[length_, ++count[length_]] = line
	}
}

function is_free(line, length_) {
	for (; length_ > 0; length_--) if (is_taken[line--]) return 0
	return 1
}

function move(line, length_, copy, last, call) {
	copy = run[line, length_]
	last = text[line]
	call = is_s390x ? "\tbrasl\t%r14, " : is_jump(line) ? "\tb " : "\tbl "
	if (!is_jump(line) && !sub(/^\tbl /, "\tb ", last) && !sub(/^\tbrasl\t%r14, /, "\tjg\t", last)) last = last (is_s390x ? "\n\tbr\t%r14" : "\n\tblr")
	if (!(copy in code)) copies[++made] = copy
	if (is_in_listed[line] && !is_s390x) serves_listed[copy] = 1
	for (code[copy] = ""; --length_ > 0; is_taken[line - length_] = 1) {
		code[copy] = code[copy] text[line - length_] "\n"
		text[line - length_] = ""
	}
	code[copy] = code[copy] last
	text[line] = call "__shared_" copy
	is_taken[line] = 1
}

# Moves the runs of one length that save at least so many bytes.
function move_runs(length_, least, each, line, copy, uses, latest, call) {
	split("", uses)
	split("", latest)
	# s390x-near-calls.awk shortens most of its calls from six bytes to four.
	call = is_s390x ? 4.5 : 4
	for (each = 1; each <= count[length_]; each++) {
		line = ends[length_, each]
		copy = run[line, length_]
		if (seen[copy] > 1 && latest[copy] <= line - length_ && is_free(line, length_)) {
			uses[copy]++
			latest[copy] = line
		}
	}
	for (each = 1; each <= count[length_]; each++) {
		line = ends[length_, each]
		copy = run[line, length_]
		if (uses[copy] * (size[copy] - call) - size[copy] - (is_call(line) || is_jump(line) ? 0 : 4) >= least && is_free(line, length_))
			move(line, length_)
	}
}

function print_copies(are_for_listed, each, label) {
	for (each = 1; each <= made; each++) {
		if ((copies[each] in serves_listed) != are_for_listed) continue
		label = "__shared_" copies[each]
		printf "\t.type\t%s,@function\n%s:\n%s\n\t.size\t%s, .-%s\n", label, label, code[copies[each]], label, label
	}
}

BEGIN {
	LONGEST = 20
	while ((getline name <hot) > 0) is_hot[name ":"] = 1
	while ((getline name <listed) > 0) is_listed[name ":"] = 1
}
/^[ \t]*#/ { next }
{ if (/^(\t[a-z]|\.LBB|_R)/) sub(/[ \t]*#.*/, "") }
/^_R.*:$/ {
	rust = 1
	cold = !($0 in is_hot)
	in_listed = $0 in is_listed
}
/^\t\.size\t/ { rust = 0 }
/^\.L.*:$/ { place[substr($0, 1, length($0) - 1)] = lines + 1 }
/^\tbrasl\t/ { is_s390x = 1 }
{
	text[++lines] = $0
	is_rust[lines] = rust
	is_cold[lines] = cold
	is_in_listed[lines] = in_listed
}

END {
	while (follow_link()) continue
	for (length_ = 1; length_ <= LONGEST; length_++) number_runs(length_)
	# What saves most goes first, or a long run with two uses would break up a short one with a hundred.
	for (least = 256; least >= 1; least /= 2)
		for (length_ = LONGEST; length_ > 1; length_--) move_runs(length_, least)
	for (line = 1; line <= lines; line++) if (text[line] != "") print text[line]
	print "\t.section\t.text.outlined,\"ax\",@progbits\n\t.p2align\t2"
	print_copies(0)
	if (is_s390x) exit
	print "\t.section\t.text.outlined.listed,\"ax\",@progbits\n\t.p2align\t2\n__shared_by_listed:"
	print_copies(1)
}
