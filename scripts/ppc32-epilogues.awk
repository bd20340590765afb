# Rewrites ppc32 assembly so that functions with the same epilogue jump to one copy of it.

function flush() {
	printf "%s", held
	held = ""
	size = 0
}

/^\t(lwz (0|1[4-9]|[23][0-9]), [0-9]+\(1\)|lmw |addi 1, 1, |mtlr 0)/ {
	sub(/[ \t]*#.*/, "")
	held = held $0 "\n"
	size++
	next
}
$1 == "blr" && size > 2 {
	if (!(held in number)) codes[number[held] = ++count] = held
	print "\tb __shared_epilogue_" number[held]
	held = ""
	size = 0
	next
}
{
	flush()
	print
}

END {
	print "\t.section\t.text.shared,\"ax\",@progbits\n\t.p2align\t2"
	for (each = 1; each <= count; each++) {
		label = "__shared_epilogue_" each
		printf "\t.type\t%s,@function\n%s:\n%s\tblr\n\t.size\t%s, .-%s\n", label, label, codes[each], label, label
	}
}
