# Rewrites ppc32 assembly so that functions which restore the same registers jump to one epilogue. It finds
# the top of the frame by the back chain, and so serves frames of any size.

function flush() {
	printf "%s", held
	held = loads = ""
	is_popped = 0
}

/^[^.\t#].*:/ {
	may_change = $1 ~ /^_R/
	frame = 0
}
$1 == "stwu" && $2 == "1," && $3 ~ /^-[0-9]+\(1\)$/ && !frame { frame = -$3 }

may_change && frame && !is_popped && ($1 == "lmw" || $1 == "lwz" && $2 ~ /^(0|1[4-9]|[23][0-9]),$/) && $3 ~ /^[0-9]+\(1\)$/ {
	loads = loads "\t" $1 " " $2 " " ($3 - frame) "(11)\n"
	held = held $0 "\n"
	next
}
may_change && frame && !is_popped && $1 $2 $3 $4 == "addi1,1," frame {
	held = held $0 "\n"
	is_popped = 1
	next
}
is_popped && $1 $2 == "mtlr0" {
	loads = loads "\tmtlr 0\n"
	held = held $0 "\n"
	next
}
loads ~ /mtlr/ && $1 == "blr" {
	if (!(loads in number)) codes[number[loads] = ++count] = loads
	held = "\tb __shared_epilogue_" number[loads] "\n"
	flush()
	next
}
{
	flush()
	print
}

END {
	print "\t.section\t.text.shared,\"ax\",@progbits\n\t.p2align\t2\n__shared_epilogues:"
	for (each = 1; each <= count; each++) {
		label = "__shared_epilogue_" each
		printf "\t.type\t%s,@function\n%s:\n\tlwz 11, 0(1)\n%s\tmr 1, 11\n\tblr\n", label, label, codes[each]
		printf "\t.size\t%s, .-%s\n", label, label
	}
}
