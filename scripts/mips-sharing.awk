# Rewrites LLVM's MIPS assembly so that code which is repeated stands once. LLVM has no outliner for MIPS.
#
# Epilogues that restore the same registers jump to one copy, with the top of the frame in $1.
# Calls with the same target, delay slot and last few instructions before them go through one copy of
# those, which frees their own slot.

# shared(KIND, CODE): the name of a function with that code.
function shared(kind, code) {
	if (!(code in name)) {
		name[code] = "__shared_" kind "_" (++count)
		codes[count] = code
	}
	return name[code]
}

function is_restore(line) { return text[line] ~ /^\tlw\t\$(1[6-9]|2[0-3]|fp|ra), [0-9]+\(\$sp\)/ }

# A label may lie between a jump and its delay slot.
function is_jump(line) { return text[line] ~ /^[^\t]/ ? is_jump(line - 1) : text[line] ~ /^\t[bj]/ }

# The halves of an address with an offset must stay in one section, since each holds a part of the offset.
function can_move(line) { return text[line] !~ /\$ra|%(hi|lo)\([^)]*[-+]/ }

# How many of the instructions before this call can move: one into its delay slot, and the rest into a copy.
function movable(line, before) {
	if (text[line] !~ /^\tjal\t/ || text[line + 1] !~ /^\t[a-z]/ || !can_move(line + 1)) return 0
	for (before = 1; before <= 8 && can_move(line - before) && !is_jump(line - before - 1); before++)
		if (text[line - before] !~ /^\t(add(i?u)|andi?|lbu|lhu|lui|lw|move|ori?|s[bhw]|sll|sltu|srl|subu|xori?)\t/) break
	return before - 1
}

# The copy for a call and so many instructions before it.
function call_code(line, before, code) {
	for (; before > 0; before--) code = code text[line - before] "\n"
	return code "\tj" substr(text[line], 5) "\n" text[line + 1]
}

function share_call(line, before) {
	before = reach[line] - 1
	while (before >= 0 && calls[call_code(line, before)] <= (before ? 1 : 2)) before--
	if (before < 0) return
	text[line] = "\tjal\t" shared("call", call_code(line, before))
	text[line + 1] = text[line - before - 1]
	for (; before >= 0; before--) text[line - before - 1] = ""
}

function share_epilogue(jump, size, line, part, code) {
	split(text[jump + 1], part, ", ")
	size = part[3]
	for (line = jump - 1; is_restore(line) && !is_jump(line - 1); line--) {
		split(text[line], part, ", ")
		code = part[1] ", " (part[2] - size) "($1)\n" code
		text[line] = ""
	}
	text[jump] = "\tj\t" shared("epilogue", code "\tjr\t$ra\n\tmove\t$sp, $1")
	text[jump + 1] = "\taddiu\t$1, $sp, " size
}

# Comments would come between a jump and its delay slot.
/^[ \t]*#/ { next }
/^\t[a-z]/ { sub(/[ \t]*#.*/, "") }
{ text[++lines] = $0 }

END {
	for (line = 3; line < lines; line++) {
		reach[line] = movable(line)
		for (before = 0; before < reach[line]; before++) calls[call_code(line, before)]++
	}
	for (line = 3; line < lines; line++) {
		if (text[line] == "\tjr\t$ra" && is_restore(line - 1) && text[line + 1] ~ /^\taddiu\t\$sp, \$sp, [0-9]+$/) {
			share_epilogue(line++)
		} else if (reach[line]) {
			share_call(line)
		}
	}
	for (line = 1; line <= lines; line++) if (text[line] != "") print text[line]
	print "\t.section\t.text.shared,\"ax\",@progbits\n\t.p2align\t2\n\t.set\tnoreorder\n\t.set\tnoat"
	for (each = 1; each <= count; each++) {
		label = name[codes[each]]
		printf "\t.type\t%s,@function\n%s:\n%s\n\t.size\t%s, .-%s\n", label, label, codes[each], label, label
	}
}
