# Turns the lines of on-board.sh or on-pc.sh into a table of eprof against perf.
{ for (i = 2; i <= NF; i++) if (split($i, pair, "=") == 2) value[$1, pair[1]] = pair[2] }
$1 ~ /^eprof|^with|^perf-(report|trees|pc)/ && value[$1, "status"] != "0" { print $1 " failed"; failed = 1 }

function row(title, perf, eprof, key, goal,    ratio) {
	ratio = value[eprof, key] / value[perf, key]
	printf "| %s | %d | %d | %.3f | %.3f | %s |\n", title, value[perf, key], value[eprof, key], ratio, goal, \
		(ratio > 0 && ratio <= goal ? "yes" : "no")
}

function slowdown(title, watched, alone) {
	printf "%s by %.1f%% (%d ms, from %d).\n", title, \
		100 * (value[watched, "wall_ms"] / value[alone, "wall_ms"] - 1), value[watched, "wall_ms"], value[alone, "wall_ms"]
}

function kept(title, name) {
	printf "`record -ag -F 99 --keep` beside %s: %.2f%% of the CPU (goal 1), %d KiB (2560), %.1f bytes a sample (24).\n", title, \
		100 * value[name, "cpu_ms"] / value[name, "wall_ms"], value[name, "rss_kib"], (value[name, "ring_bytes"] - 4096) / value[name, "samples"]
	complete(name, 5800)
}

function check(holds, complaint) {
	if (!holds) {
		print complaint
		failed = 1
	}
}

function complete(name, fewest) {
	check(value[name, "lost"] == "0" && value[name, "samples"] >= fewest, \
		name " took " value[name, "samples"] " samples of at least " fewest ", and lost " value[name, "lost"])
}

END {
	print "| Work | perf | eprof | Ratio | Goal | Met |\n|---|--:|--:|--:|--:|---|"
	if (("recording", "samples") in value) {
		row("`report --no-children -g none`: ms", "perf-pc", "eprof-pc", "wall_ms", 1 / 3)
		row("`report` with callers and trees: ms", "perf-pc-trees", "eprof-pc-trees", "wall_ms", 1 / 3)
		printf "\nThe recording has %d samples.\n", value["recording", "samples"]
		check(value["recording", "samples"] >= 1000000, "That is under a million.")
		exit failed
	}
	row("`top`: first kernel name, ms", "perf-top", "eprof-top", "first_ms", 1 / 5)
	row("`top`: CPU, ms", "perf-top", "eprof-top", "cpu_ms", 1 / 7)
	row("`top`: peak memory, KiB", "perf-top", "eprof-top", "rss_kib", 1 / 5)
	row("`record -a -o -` with names: CPU, ms", "perf-record", "eprof-record", "cpu_ms", 0.6)
	row("The same: bytes", "perf-record", "eprof-record", "bytes", 0.75)
	row("With `--no-symbols`: CPU, ms", "perf-record", "eprof-bare", "cpu_ms", 1 / 10)
	row("With `--no-symbols`: peak memory, KiB", "perf-record", "eprof-bare", "rss_kib", 1 / 4)
	row("`record -a --no-symbols -o - true`: ms", "perf-start", "eprof-start", "wall_ms", 1 / 8)
	row("`report --no-children -g none`, 35,000 stacks: ms", "perf-report", "eprof-report", "wall_ms", 1 / 3)
	row("The same: peak memory, KiB", "perf-report", "eprof-report", "rss_kib", 1 / 3)
	row("`report` with callers and trees: ms", "perf-trees", "eprof-trees", "wall_ms", 1 / 3)
	row("The same: peak memory, KiB", "perf-trees", "eprof-trees", "rss_kib", 1 / 3)
	row("A second `top --ssh`: first kernel name, ms", "perf-top", "eprof-ssh", "first_ms", 1 / 20)
	row("The same: CPU, ms", "perf-top", "eprof-ssh", "cpu_ms", 1 / 20)
	row("The same: peak memory of the largest process, KiB", "perf-top", "eprof-ssh", "rss_kib", 1 / 8)
	printf "\nDropbear meanwhile: %d ms of CPU, %d KiB.\n", value["dropbear", "cpu_ms"], value["dropbear", "rss_kib"]
	printf "`record --serial -ag -F 299`: %d bytes a second, and the board's 20 s took %d on the PC.\n", \
		value["eprof-serial", "bytes"] / 20, value["eprof-serial", "pc_s"]
	complete("eprof-serial", 5900)
	complete("eprof-ssh", 39500)
	printf "The floor: %d ms of CPU, %d KiB, %d bytes.\n", value["floor", "cpu_ms"], value["floor", "rss_kib"], value["floor", "bytes"]
	slowdown("`record -g` slows `split`", "with-stacks", "alone")
	slowdown(sprintf("`record --off-cpu -g` slows %d switches a second", 30000000 / value["paced", "wall_ms"]), "with-waits", "paced")
	slowdown(sprintf("It slows %d a second", 600000000 / value["flood", "wall_ms"]), "with-flood", "flood")
	kept("`split`", "eprof-keep")
	if (("eprof-keep-sqlite", "status") in value) kept("`sqlite3`", "eprof-keep-sqlite")
	complete("with-waits", 1000)
	complete("with-flood", 1000)
	# top leaves out its own samples until its first screen.
	complete("eprof-top", 38500)
	complete("eprof-record", 39500)
	complete("eprof-bare", 39500)
	complete("eprof-stacks", 34900)
	complete("with-stacks", 2000)
	check(split(value["eprof-rows", "rows"], rows, ":") == 6 && value["eprof-rows", "rows"] == value["perf-rows", "rows"], \
		"eprof counts " value["eprof-rows", "rows"] " where perf counts " value["perf-rows", "rows"])
	exit failed
}
