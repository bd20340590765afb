# Rewrites s390x assembly, after outline.awk, so that most calls take four bytes and not six. Such a call reaches
# 64 KiB each way. The functions are therefore dealt into districts, each with an island in its middle.
# An island holds the shared runs that its district uses most, the district's epilogues, and a jump to each other
# target that the district calls often. The assembler refuses a call that does not reach.

# Never too few.
function bytes_of(line) {
	return line !~ /^\t[a-z]/ ? 0 : line ~ /^\t(j|je|jlh|jh|jl|la|l|st|lgr|lr|agr|br|lhi|lghi|aghi)\t/ ? 4 : 6
}

# Each district has two halves, with the island between them.
function settle(name, line, key) {
	if (!(name in first) || name in half_of || name ~ /^__shared_/) return
	if (filled + bytes[name] > HALF_BYTES) {
		filled = 0
		halves++
	}
	filled += bytes[name]
	residents[half_of[name] = halves] = residents[halves] " " name
	for (line = first[name]; line <= last[name]; line++) {
		if (!(line in target)) continue
		key = int(halves / 2) SUBSEP target[line]
		if (!uses[key]++) keys[++key_count] = key
	}
	# A function follows its first caller, so that those calls are short.
	for (line = first[name]; line <= last[name]; line++) if (line in target) settle(target[line])
}

function is_near(name, half) { return name in half_of && half_of[name] == half }

function print_function(name, half, district, line, to) {
	district = int(half / 2)
	for (line = first[name]; line <= last[name]; line++) {
		to = line in target ? target[line] : ""
		if (to ~ /^\tlmg/)
			print (district, to) in label ? "\tj\t" label[district, to] : to "\n\tbr\t%r14"
		else if (is_near(to, half))
			print "\tbras\t%r14, " to
		else
			print (district, to) in label ? "\tbras\t%r14, " label[district, to] : text[line]
	}
}

function print_half(half, count, list, each) {
	count = split(residents[half], list, " ")
	for (each = 1; each <= count; each++) print_function(list[each], half)
}

function add_to_island(key, code, name) {
	name = label[key] = "__shared_near_" ++relays
	island[key + 0] = island[key + 0] sprintf("\t.type\t%s,@function\n%s:\n%s\n\t.size\t%s, .-%s\n", name, name, code, name, name)
}

function plan_islands(each, part, line) {
	for (each = 1; each <= key_count; each++) {
		split(keys[each], part, SUBSEP)
		if (part[2] ~ /^__shared_/ && (!(part[2] in home) || uses[keys[each]] > uses[home[part[2]]])) home[part[2]] = keys[each]
	}
	for (each = 1; each <= key_count; each++) {
		split(keys[each], part, SUBSEP)
		if (part[2] in home && home[part[2]] == keys[each]) {
			label[keys[each]] = part[2]
			for (line = first[part[2]]; line <= last[part[2]]; line++) island[part[1]] = island[part[1]] text[line] "\n"
		} else if (part[2] ~ /^\tlmg/) {
			if (uses[keys[each]] > 2) add_to_island(keys[each], part[2] "\n\tbr\t%r14")
		} else if (uses[keys[each]] > 3 && !is_near(part[2], 2 * part[1]) && !is_near(part[2], 2 * part[1] + 1)) {
			add_to_island(keys[each], "\tjg\t" part[2])
		}
	}
}

BEGIN {
	HALF_BYTES = 60000
	halves = 0
}
# The program is static, so a call needs no PLT.
{ sub(/@PLT$/, "") }
/^\t\.type\t(_R|__shared_).*,@function$/ {
	name = names[++functions] = substr($2, 1, length($2) - length(",@function"))
	first[name] = lines + 1
}
name == "" {
	print
	next
}
$0 == "\tbr\t%r14" && text[lines] ~ /^\tlmg\t%r[0-9]+, %r1[45],/ {
	target[lines] = text[lines]
	next
}
{
	text[last[name] = ++lines] = $0
	bytes[name] += bytes_of($0)
}
/^\tbrasl\t%r14, / {
	target[lines] = $3
	is_called[$3] = 1
}
/^\t\.size\t/ { name = "" }

END {
	while ((getline name <hot) > 0) settle(name)
	for (each = 1; each <= functions; each++) if (!(names[each] in is_called)) settle(names[each])
	for (each = 1; each <= functions; each++) settle(names[each])
	plan_islands()
	print "\t.section\t.text.districts,\"ax\",@progbits\n\t.p2align\t1"
	for (district = 0; 2 * district <= halves; district++) {
		print_half(2 * district)
		printf "%s", island[district]
		print_half(2 * district + 1)
	}
}
