# Moves the constants that no function of the file `listed` can reach to a section of their own, behind the others.
# The kernel maps 64 KiB around each page fault, so constants that lie scattered all become resident.

function reach(name, is_from_code, each, count, names) {
	# A large table that only another constant points to, as those of system calls are, belongs to some other command.
	if (name in is_reached || !is_from_code && size[name] >= 1024) return
	is_reached[name] = 1
	count = split(points_to[name], names)
	for (each = 1; each <= count; each++) reach(names[each], 0)
}

BEGIN { while ((getline name <listed) > 0) is_listed[name ":"] = 1 }
{ text[++lines] = $0 }
/^_R[^ ]*:/ { in_listed = $1 in is_listed }
/^\t\.type\t.*,@object/ {
	object = substr($2, 1, index($2, ",") - 1)
	in_listed = 0
}
/^\t\.section\t/ { section = $2 }
/^\t\.(text|data|bss)$/ { section = $1 }
object != "" && $1 == object ":" && section ~ /^\.(rodata|data\.rel\.ro)/ { is_constant[object] = 1 }
object != "" && /^\t\.long\t[._]/ { points_to[object] = points_to[object] " " substr($2, 1, match($2 "+", /\+/) - 1) }
/^\t\.size\t/ {
	size[object] = $3 + 0
	object = ""
}
in_listed && match($0, /[._][A-Za-z0-9_.$]*(\+[0-9]+)?@ha/) {
	name = substr($0, RSTART, RLENGTH)
	sub(/[+@].*/, "", name)
	is_used[name] = 1
}

END {
	for (name in is_used) reach(name, 1)
	# The linker keeps the order in which it first meets them. Hand-written code comes next, and names no section.
	print "\t.section\t.rodata,\"a\",@progbits\n\t.text"
	for (line = 1; line <= lines; line++) {
		print $0 = text[line]
		if (/^\t\.type\t.*,@object/ && (object = substr($2, 1, index($2, ",") - 1)) in is_constant) {
			if (text[line + 1] ~ /^\t\.section\t/) line++
			# The program is linked at a fixed address, so no pointer among them is written to.
			printf "\t.section\t%s,\"a\",@progbits,unique,%d\n", object in is_reached ? ".rodata" : ".cold_constants", line
		}
	}
}
