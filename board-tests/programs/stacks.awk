# Judges the folded stacks of stacks.c. Prints the percentage that is true from the leaf to main, the
# samples with a wrong frame, and how many of the five kinds of stack were seen.
BEGIN {
	own = "^(main|calls|caller|middle|leaf|recursion|recurse|bottom|library|in_library|called_back|interrupted|handler|in_handler|ends_in_a_call|never_returns)$"
	r = ";recurse"
	count = split("main main;calls main;calls;caller main;calls;caller;middle main;recursion main;library " \
		"main;library;in_library main;interrupted main;interrupted;handler main;ends_in_a_call " \
		"main;recursion" r " main;recursion" r r " main;recursion" r r r " main;recursion" r r r r " main;recursion" r r r r r, list, " ")
	for (i = 1; i <= count; i++) is_true[list[i]] = 1
	count = split("main;calls;caller;middle;leaf main;recursion" r r r r r ";bottom main;library;in_library;called_back " \
		"main;interrupted;handler;in_handler main;ends_in_a_call;never_returns", list, " ")
	for (i = 1; i <= count; i++) is_true[list[i]] = is_kind[list[i]] = 1
	# The signal may come before main has left setitimer.
	is_true["main;handler"] = is_true["main;handler;in_handler"] = 1
}
{
	samples = $NF
	sub(/ [0-9]+$/, "")
	depth = split($0, frames, ";")
	stack = ""
	others = has_stranger = 0
	for (i = 2; i <= depth; i++) {
		if (frames[i] !~ own) {
			others++
			continue
		}
		# Between two of ours stands at most a signal's trampoline.
		if (stack != "" && others > (frames[i] == "handler") && stack ";" frames[i] != "main;handler") has_stranger = 1
		stack = stack (stack == "" ? "" : ";") frames[i]
		others = 0
	}
	is_cut = frames[2] == "[cut]"
	# Start-up, in the loader or the kernel.
	if (stack == "" && (!is_cut || /execve/ || frames[3] ~ /^(libc\.so|_|do_reloc|find_sym|gnu_|map_library|load_)/)) next
	total += samples
	if (stack in is_true && !has_stranger) {
		whole += samples
		if (stack in is_kind && !seen[stack]++) kinds++
	} else {
		if (!is_cut) wrong += samples
		print "not the true stack:", $0, samples >"/dev/stderr"
	}
}
END { printf "%.2f %d %d\n", 100 * whole / total, wrong, kinds }
