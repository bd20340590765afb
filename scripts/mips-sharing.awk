# Rewrites LLVM's MIPS assembly so that code which is repeated stands once. LLVM has no outliner for MIPS.
#
# Epilogues that restore the same registers jump to one copy, with the top of the frame in $1.
# Calls with the same target and delay slot go through one jump, which frees their own slot.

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

# Whether the instruction before this call can take its delay slot.
function has_movable(line) {
	return text[line] ~ /^\tjal\t/ && text[line - 1] ~ /^\t(add(i?u)|andi?|lbu|lhu|lui|lw|move|ori?|s[bhw]|sll|sltu|srl|subu|xori?)\t/ && !is_jump(line - 2) &&
		(text[line - 1] text[line + 1]) !~ /\$ra/ && text[line + 1] ~ /^\t[a-z]/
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
	for (line = 3; line < lines; line++) if (has_movable(line)) calls[text[line] text[line + 1]]++
	for (line = 3; line < lines; line++) {
		if (text[line] == "\tjr\t$ra" && is_restore(line - 1) && text[line + 1] ~ /^\taddiu\t\$sp, \$sp, [0-9]+$/) {
			share_epilogue(line++)
		} else if (has_movable(line) && calls[text[line] text[line + 1]] > 2) {
			text[line] = "\tjal\t" shared("call", "\tj" substr(text[line], 5) "\n" text[line + 1])
			text[line + 1] = text[line - 1]
			text[line - 1] = ""
		}
	}
	for (line = 1; line <= lines; line++) if (text[line] != "") print text[line]
	print "\t.section\t.text.shared,\"ax\",@progbits\n\t.p2align\t2\n\t.set\tnoreorder\n\t.set\tnoat"
	for (each = 1; each <= count; each++) {
		label = name[codes[each]]
		printf "\t.type\t%s,@function\n%s:\n%s\n\t.size\t%s, .-%s\n", label, label, codes[each], label, label
	}
}
